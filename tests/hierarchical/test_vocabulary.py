"""`hierarchical-vocabulary` against its declaration, brute force, refits and known truth."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import logsumexp

import bayes_fvc as fvc
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.inference.vocabulary import pooling
from bayes_fvc.inference.vocabulary.dependence import Weights
from bayes_fvc.inference.vocabulary.fitted import ITEM_PARAMETERS
from bayes_fvc.inference.vocabulary.items import Counts, Items
from bayes_fvc.integration.general import compiling
from bayes_fvc.integration.general.importance import log_marginal
from bayes_fvc.integration.item_rates import Profiles, Tally
from tests.spoken_words import item_table, recordings_of, word_corpus

MODEL = fvc.HierarchicalVocabulary()


@pytest.fixture(scope="module")
def fit():
    return MODEL.fit(recordings_of(item_table(60)))


def sides(table):
    recordings = recordings_of(table)
    return [recordings.take(recordings.recording == name) for name in ("r0", "r1")]


def log10_lrs(fit, table):
    return fit.score(*sides(table)).log10_lr[..., 0]


def true_log10_lrs(table, sd=0.5, cv=0.3):
    z, weight = np.polynomial.hermite_e.hermegauss(40)
    sd, shape = (np.broadcast_to(each, 30)[:, None] for each in (sd, cv**-2.0))
    mean = 400 * np.geomspace(0.002, 0.04, 30)[:, None] * np.exp(sd * z - sd**2 / 2)
    counts = table.filter(like="w_item").to_numpy()[..., None]
    each, weight = stats.nbinom.pmf(counts, shape, shape / (shape + mean)), weight / weight.sum()
    each /= (each @ weight)[..., None]
    return np.log10(np.einsum("xiz,yiz,z->xyi", each[::2], each[1::2], weight)).sum(axis=2)


def cost(log10_lr):
    return cllr(log10_lr.ravel(), np.eye(len(log10_lr), dtype=bool).ravel())


def test_the_integrated_form_is_the_declaration(monkeypatch):
    monkeypatch.setattr(compiling, "MODE", "FAST_COMPILE")
    table = item_table(4, items=2, recordings=3, words=800).iloc[1:]
    table = table.assign(condition=np.where(table["recording"] == "r2", "b", "a"))
    corpus = recordings_of(table).by_speaker()
    items = Items(corpus.features[1:], corpus.conditions, np.array([[0.7, 1.4], [1.1, 0.8]]))
    theta, counts = np.array([[-6.0, -0.3, -0.8], [-3.3, -0.9, -1.2]]), Counts(items, corpus)
    integrated = 0.0
    for item, own in enumerate(theta):
        tally = counts.tally(item)
        constant = stats.poisson.logpmf(tally.count, tally.words) + tally.words
        integrated += Profiles.of(own[None], [tally])[0].log_m[0] + tally.by_sample(constant)
    given = dict(zip(ITEM_PARAMETERS, theta.T[:, None], strict=True))
    given |= {name: np.array([0.5]) for name in pooling.POOLING}
    declared, error = log_marginal(lambda data: MODEL.declare(data, items), corpus, given)
    assert error.max() < 0.02
    np.testing.assert_array_less(np.abs(declared[:, 0] - integrated), 4 * error[:, 0] + 2e-3)


def test_the_pooling_is_the_declarations(fit):
    model = MODEL.declare(ModelData(fit.reference), fit.items)
    names = (*pooling.POOLING, *ITEM_PARAMETERS)
    density = model.compile_logp([model[name] for name in names], mode="FAST_COMPILE")
    point, found = model.initial_point(0), fit.posterior
    mean, sd = pooling._normals(MODEL.priors_in_force())
    gaps = []
    for node, mode in enumerate(found.mode + np.random.default_rng(0).normal(0, 0.2, (3, 8))):
        theta = found.theta[:, 7 * node]
        values = zip(names, (*mode, *theta.T), strict=True)
        point |= {model.rvs_to_values[model[name]].name: value for name, value in values}
        ours = pooling._log_prior(theta, mode).sum() + stats.norm.logpdf(mode, mean, sd).sum()
        gaps.append(density(point) - ours)
    assert np.ptp(gaps) < 1e-6


@pytest.mark.parametrize(
    ("count", "words", "theta"),
    [
        ([0, 0], 400, (-8, 0.3, 0.3)),
        ([9, 6], 400, (-8, 0.0, -0.3)),
        ([0, 60], 400, (-4, 0.2, -1.5)),
        ([4100, 3800], 60_000, (-3, -1.5, -3.5)),
    ],
)
def test_the_grid_against_a_very_fine_one(count, words, theta):
    count, (log_rate, sd, cv) = np.array(count, float), (theta[0], *np.exp(theta[1:]))
    z = np.linspace(-10, 10, 40_001)
    mean, shape = words * np.exp(log_rate + sd * z - sd**2 / 2), cv**-2
    by_z = stats.nbinom.logpmf(count[:, None], shape, shape / (shape + mean)).sum(axis=0)
    exact = logsumexp(by_z + stats.norm.logpdf(z), b=z[1] - z[0])
    (ours,) = Profiles.of(np.array([theta]), [Tally(count, np.full(2, words), np.zeros(1, int))])
    constant = (stats.poisson.logpmf(count, words) + words).sum()
    assert ours.log_m.item() + constant == pytest.approx(exact, abs=0.01)


def test_an_items_posterior_against_importance_sampling(fit):
    found, rng = fit.posterior, np.random.default_rng(0)
    counts = Counts(fit.items, fit.reference.by_speaker())
    for item in (0, 29):
        weight = np.exp(found.log_weight[item])
        mean = weight @ found.theta[item]
        spread = np.sqrt(weight @ (found.theta[item] - mean) ** 2)
        proposal = stats.multivariate_t(mean, np.diag(1.5 * spread**2), df=8, seed=rng)
        theta = proposal.rvs(2000)
        logs = Profiles.of(theta, [counts.tally(item)])[0].log_m.sum(axis=1)
        logs += pooling._log_prior(theta, found.mode) - proposal.logpdf(theta)
        weight = np.exp(logs - logsumexp(logs))
        np.testing.assert_array_less(np.abs(weight @ theta - mean), 0.12 * spread)
        np.testing.assert_allclose(np.sqrt(weight @ (theta - mean) ** 2), spread, rtol=0.1)


def test_known_spreads_are_found_and_lrs_are_calibrated(fit):
    weight = np.exp(fit.posterior.log_weight)[..., None]
    _, sd, cv = np.exp((weight * fit.posterior.theta).sum(axis=1).mean(axis=0))
    assert (sd, cv) == pytest.approx((0.5, 0.3), abs=0.05)
    new = item_table(200, seed=1)
    assert cost(log10_lrs(fit, new)) < cost(true_log10_lrs(new)) + 0.04


def test_copies_of_items_do_not_count_again(fit):
    def tripled(table):
        items = table.filter(like="w_item")
        return pd.concat([table, items.add_suffix("b"), items.add_suffix("c")], axis="columns")

    new = item_table(30, seed=1)
    thrice = log10_lrs(MODEL.fit(recordings_of(tripled(item_table(60)))), tripled(new))
    assert np.polyfit(log10_lrs(fit, new).ravel(), thrice.ravel(), 1)[0] == pytest.approx(
        1, abs=0.1
    )


def test_weights_by_hand():
    leanings = np.random.default_rng(0).normal(size=(2000, 3))[:, [0, 1, 1, 2, 2]]
    elsewhere = np.array([False, False, False, True, False])
    weights = Weights.of(leanings, np.arange(2000) // 2, elsewhere).estimate()
    np.testing.assert_allclose(weights, [1, 0.5, 0.5, 0, 0], atol=0.01)


def test_a_pairs_speakers_are_left_out():
    table = item_table(12, items=40)
    known, questioned = sides(table)
    whole = MODEL.fit(recordings_of(table))
    # Under other names, the same speech is scored with itself in the reference.
    strangers = [replace(side, speaker=np.char.add("x", side.speaker)) for side in sides(table)]
    left_in, left_out = (whole.score(*each).log10_lr for each in (strangers, (known, questioned)))
    errors = []
    for x, y in [(0, 0), (1, 1), (2, 2), (3, 3), (0, 1), (2, 3)]:
        rest = whole.reference.of_speakers(np.delete(known.speakers, [x, y]))
        refit = MODEL.fit(rest)
        exact = refit.score(known.take([x]), questioned.take([y])).log10_lr.item()
        errors.append([left_out[x, y, 0] - exact, left_in[x, y, 0] - exact])
    ours, naive = np.abs(errors).mean(axis=0)
    assert ours < 0.6 * naive


def test_the_interval_is_as_wide_as_the_error():
    sd, cv = np.random.default_rng(0).lognormal([[-0.7], [-1.0]], 0.4, (2, 30))
    errors = []
    for seed in range(4):
        fit = MODEL.fit(recordings_of(item_table(40, seed, sd=sd, cv=cv)))
        new = item_table(10, 100 + seed, sd=sd, cv=cv)
        (known, questioned), truth = sides(new), true_log10_lrs(new, sd, cv)
        for x, y in zip(range(10), np.arange(10) // 2 * 2, strict=True):
            draws = fit.examine(known.take([x]), questioned.take([y]), 0).log10_lr_draws
            errors.append((truth[x, y] - draws.mean()) / draws.std())
    assert 0.6 < np.sqrt(np.mean(np.square(errors))) < 1.3


def test_a_case_is_scored_as_a_trial_is(fit):
    known, questioned = sides(item_table(3, seed=1))
    evidence = fit.examine(known.take([1]), questioned.take([2]), 0)
    assert evidence.log10_lr == pytest.approx(fit.score(known, questioned).log10_lr[1, 2], abs=2e-3)


def test_a_shift_between_conditions_is_allowed_for():
    def shifted(table):
        later, thinned = table["recording"] == "r1", table.columns[4::2]
        table.loc[later, thinned] = np.random.default_rng(0).binomial(
            table.loc[later, thinned], 0.3
        )
        return table.assign(condition=np.where(later, "interview", "call"))

    reference, new = shifted(item_table(60)), shifted(item_table(150, seed=1))
    costs = [
        cost(
            log10_lrs(
                MODEL.fit(recordings_of(reference.drop(columns=less))), new.drop(columns=less)
            )
        )
        for less in ([], ["condition"])
    ]
    assert costs[0] < costs[1]
    call, interview = MODEL.fit(recordings_of(reference)).items.condition_factor.T
    assert np.median((interview / call).reshape(-1, 2), axis=0) == pytest.approx([0.3, 1], rel=0.2)


def test_what_another_part_counts_is_not_counted_again():
    renamed = {"w_item29": "um", "w_item28": "w_like", "w_item27": "w_like_that"}
    reference, new = (item_table(n, n).rename(columns=renamed) for n in (40, 5))
    whole = MODEL.fit(recordings_of(reference))
    counts = replace(whole.reference, features=("um+uh", "like"))
    view, changed = MODEL.beside(whole, [counts]), new.assign(**dict.fromkeys(renamed.values(), 0))
    np.testing.assert_array_equal(log10_lrs(view, new), log10_lrs(view, changed))
    assert np.abs(log10_lrs(whole, new) - log10_lrs(whole, changed)).max() > 0.3
    assert MODEL.beside(whole, [replace(counts, features=("well",))]) is whole


def test_an_item_that_few_reference_speakers_use_is_no_evidence():
    reference = item_table(20).assign(w_rare=[5] * 4 + [0] * 36)
    fit, new = MODEL.fit(recordings_of(reference)), item_table(3, seed=1)
    without, both_use_it = (log10_lrs(fit, new.assign(w_rare=count)) for count in (0, 9))
    np.testing.assert_array_equal(without, both_use_it)


def test_simulated_speakers_are_like_the_reference(fit):
    simulated = fit.simulate(fit.reference, np.random.default_rng(0))
    for summary in (np.mean, np.std):
        ratio = summary(simulated.values[:, 1:], axis=0) / summary(
            fit.reference.values[:, 1:], axis=0
        )
        assert np.median(ratio) == pytest.approx(1, abs=0.1)


@pytest.mark.parametrize("shape", [(5, 1, 2), (5, 30, 1), (8, 3, 6)])
def test_small_references_settle(shape):
    speakers, items, recordings = shape
    fit = MODEL.fit(recordings_of(item_table(speakers, 0, items, recordings, words=2000)))
    assert np.isfinite(log10_lrs(fit, item_table(3, 1, items))).all()


def test_other_tables_and_priors_are_refused():
    with pytest.raises(fvc.RefusalError, match="not a table of vocabulary"):
        fvc.fit(fvc.example("ami-men-120s"), MODEL)
    with pytest.raises(fvc.RefusalError, match="too many items"):
        fvc.check(item_table(9))
    with pytest.raises(fvc.RefusalError, match="must be a Normal"):
        MODEL.configured({}, {"speaker_level": {"distribution": "HalfNormal", "sigma": 1}})
    with pytest.raises(fvc.RefusalError, match="another language"):
        fvc.fit(item_table(9, words=400, items=1).assign(w_item0=0), MODEL)


def test_from_transcripts_to_a_saved_systems_case(tmp_path):
    word_corpus(30).to_csv(tmp_path / "words.csv", index=False)
    table = fvc.extract_vocabulary(tmp_path / "words.csv").complete_table()
    system = fvc.fit(table)
    system.save(tmp_path / "system.nc")
    files = [tmp_path / "known.csv", tmp_path / "questioned.csv"]
    for path, (_, words) in zip(
        files, word_corpus(1, seed=1, n=700).groupby("recording"), strict=True
    ):
        words[["word", "start", "end"]].to_csv(path, index=False)
    fresh, stored = (
        fvc.compare(each, *files, topic="different") for each in (system, tmp_path / "system.nc")
    )
    assert stored.log10_lr == fresh.log10_lr > 0
    contributions = fresh.to_dict()["contributions"]
    assert len(contributions) == 11
    assert sum(contributions.values()) == pytest.approx(fresh.to_dict()["raw_log10_lr"])
    assert "mara" not in str(system.to_xarray())
    assert "log_speaker_sd" in system.pymc_model().named_vars
