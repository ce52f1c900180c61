"""Leaving speakers out by weights and by stored refits, against real refits."""

import numpy as np
import pytest
from scipy.special import logsumexp

import bayes_fvc as fvc
from bayes_fvc.evaluation.trials import TrialRules, make_trials
from bayes_fvc.inference import leave_out, mixtures, weights


def refitted(fit, trials, x, y):
    """Score one trial with a model that never saw its speakers."""
    known = trials.known[0].of_speakers(trials.known[0].speakers[[x]])
    questioned = trials.questioned[0].take([y])
    others = np.setdiff1d(fit.reference.speakers, [*known.speakers, *questioned.speakers])
    refit = fit.model.fit(
        fit.reference.of_speakers(others), seed=9, leave_out=False, constants=fit.constants
    )
    scores = refit.score(known, questioned)
    return scores.log10_lr.item(), scores.mcse.item()


def assert_matches_refits(fit, trials, pairs):
    scores = fit.score(trials.known[0], trials.questioned[0])
    for x, y in pairs:
        expected, error = refitted(fit, trials, x, y)
        tolerance = 4.5 * np.hypot(error, scores.mcse[x, y]) + 0.003  # the last for quadrature
        assert scores.log10_lr[x, y].item() == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize("system", ["count_system", "f0_system"])
def test_reweighting_matches_real_refits(system, request):
    fit = request.getfixturevalue(system).fits[0]
    trials = make_trials((fit.reference,), TrialRules("call", "interview"))
    assert_matches_refits(fit, trials, [(0, 0), (3, 17), (41, 8)])


@pytest.fixture(scope="module")
def with_outliers():
    """Twelve speakers, two of whom are so unusual that weights cannot remove them."""
    truth = {"rate": 8.0, "speaker_cv": 0.25, "recording_cv": 0.1}
    table = fvc.simulate(
        "hierarchical-poisson", fvc.design("counts", ["um"], 12, rows=4), truth, seed=4
    )
    table.loc[table["speaker"] == "sim01", "um"] *= 6
    table.loc[(table["speaker"] == "sim02") & (table["recording"] == "r2"), "um"] *= 4
    with pytest.MonkeyPatch.context() as patch:  # learn from the odd recording, as `rank` does
        patch.setattr("bayes_fvc.systems.corpus.outlying_recordings", lambda _: ())
        return fvc.fit(table, "hierarchical-poisson", seed=2)


def test_influential_speakers_are_refitted_and_match_real_refits(with_outliers):
    fit = with_outliers.fits[0]
    assert {0, 1} <= {speaker for refit in fit.fits["um"].refits for speaker in refit.left_out}
    trials = make_trials((fit.reference,), TrialRules())
    assert_matches_refits(fit, trials, [(0, 0), (1, 1), (0, 5), (7, 1)])
    # A few draws decide the LR of the two against each other, so their posterior is compared.
    (both,) = (refit for refit in fit.fits["um"].refits if set(refit.left_out) == {0, 1})
    others = fit.reference.of_speakers(fit.reference.speakers[2:])
    expected = fit.model.fit(others, seed=9, leave_out=False).fits["um"].draws.theta
    for name in ("rate", "speaker_cv", "recording_cv"):
        spread = expected[name].std()
        assert both.theta[name].mean() == pytest.approx(expected[name].mean(), abs=0.25 * spread)
    assert "so they use refits" in fit.score(trials.known[0], trials.questioned[0]).notes[0]


@pytest.fixture(scope="module")
def with_mixtures():
    """Many parameters for so few speakers, so that many pairs' weights fail."""
    design = fvc.design("measurements", ["mean", "mode", "sd"], 16, rows=5)
    truth = {"mean": 0.0, "speaker_sd": 0.7, "recording_sd": 0.4, "replicate_sd": 0.6}
    return fvc.fit(fvc.simulate("hierarchical-ltf0", design, truth, seed=1), "hierarchical-ltf0")


def test_pairs_served_by_a_mixture_match_real_refits(with_mixtures):
    fit = with_mixtures.fits[0]
    pooled = next(refit for refit in fit.fits["measurements"].refits if not len(refit.left_out))
    assert len(pooled.pairs) > 5
    chosen = np.random.default_rng(0).choice(pooled.pairs, 4, replace=False)
    assert_matches_refits(fit, make_trials((fit.reference,), TrialRules()), chosen)


def test_pooled_draws_follow_the_posterior_and_each_pairs_own():
    """Theta is standard normal and log m_i is -slope_i theta, so every answer is known."""
    rng, slopes = np.random.default_rng(0), np.array([1.5, 1.0, -2.0])
    pairs = np.array([[0, 1], [2, 2]])  # their posteriors have means 2.5 and -2
    mixture = mixtures._Mixture(pairs, np.log([3.0, 1.0]) - np.array([2.5, -2.0]) ** 2 / 2)
    thetas = [rng.normal(size=8000), rng.normal(rng.choice([2.5, -2.0], 16000, p=[0.75, 0.25]))]
    theta = np.concatenate(thetas)
    log_weight = mixtures._pooled_log_weight([8000, 16000], [mixture], -theta[:, None] * slopes)
    for shift in (0.0, 2.5, -2.0):
        weight = np.exp(log_weight + shift * theta)
        assert np.average(theta, weights=weight) == pytest.approx(shift, abs=0.05)
        assert np.average((theta - shift) ** 2, weights=weight) == pytest.approx(1, abs=0.07)


def test_pairs_whose_mixture_does_not_mix_get_refits_of_their_own(with_mixtures, monkeypatch):
    def refuse(*arguments, **options):
        raise fvc.RefusalError("no mixing")

    monkeypatch.setattr(mixtures, "sample", refuse)
    monkeypatch.setattr(leave_out, "_MAX_GROUP_REFITS", 3)
    usual = with_mixtures.fits[0]
    fit = usual.model.fit(usual.reference, seed=0)
    served, expected = (
        sorted(tuple(pair) for refit in each.fits["measurements"].refits for pair in refit.pairs)
        for each in (fit, usual)
    )
    assert served == expected
    assert not any(refit.log_weight.any() for refit in fit.fits["measurements"].refits)


@pytest.mark.parametrize("fixture", ["with_outliers", "with_mixtures"])
def test_stored_refits_give_the_same_scores(fixture, request, tmp_path):
    fitted = request.getfixturevalue(fixture)
    fitted.save(tmp_path / "system.nc")
    trials = make_trials(fitted.corpus, TrialRules())
    before, after = (
        system.fits[0].score(trials.known[0], trials.questioned[0]).log10_lr
        for system in (fitted, fvc.load_system(tmp_path / "system.nc"))
    )
    np.testing.assert_array_equal(before, after)


def test_the_lr_is_a_ratio_of_weighted_means(count_system):
    fit = count_system.fits[0]
    trials = make_trials((fit.reference,), TrialRules())
    known, questioned = (
        trials.known[0].of_speakers(["sim03"]),
        trials.questioned[0].of_speakers(["sim03", "sim08"]),
    )
    expected = np.zeros(len(questioned))
    for feature, each in fit.fits.items():
        factor, theta = fit.model, each.draws.theta
        sides = [
            factor.observe(side.with_features((feature,)), fit.reference.conditions)
            for side in (known, questioned)
        ]
        grid = {"speaker_nodes": np.linspace(-12, 12, 200)}
        pairing = factor.pairing(theta, *(side | grid for side in sides))
        for y, speaker in enumerate(questioned.speaker):
            weight = -each.draws.log_likelihood[:, [2] if speaker == "sim03" else [2, 7]].sum(
                axis=1
            )
            together = pairing.log_joint(np.array([0]), np.array([y]))[0]
            apart = pairing.known[0] + pairing.questioned[y]
            expected[y] += logsumexp(weight + together) - logsumexp(weight + apart)
    np.testing.assert_allclose(
        fit.score(known, questioned).log10_lr[0, :, 0], expected / np.log(10), atol=0.003
    )


def test_monte_carlo_errors_describe_the_spread_between_seeds(simulated_counts, count_system):
    trials = make_trials(count_system.corpus, TrialRules())
    first, second = (
        system.fits[0].score(trials.known[0], trials.questioned[0])
        for system in (count_system, fvc.fit(simulated_counts, "hierarchical-poisson", seed=2))
    )
    z = (first.log10_lr - second.log10_lr)[..., 0] / np.hypot(first.mcse, second.mcse)
    assert 0.5 < np.sqrt(np.mean(z**2)) < 2


def test_weights_fail_for_heavy_tails_and_pass_for_light_ones():
    rng = np.random.default_rng(0)
    log_likelihood = rng.normal(0, 0.3, (4000, 5))
    log_likelihood[:, 3] = -1.1 * rng.exponential(size=4000)  # Pareto weights with k = 1.1
    failed = weights.unreliable(log_likelihood, np.ones((5, 5), dtype=bool))
    np.testing.assert_array_equal(failed, (np.arange(5) == 3)[:, None] | (np.arange(5) == 3))


@pytest.mark.parametrize(
    ("speakers", "share"), [(6, 1.0), (15, 0.9), (40, 0.9), (40, 0.01), (200, 0.02)]
)
def test_groups_cover_every_failed_pair_and_keep_most_speakers(speakers, share):
    failed = np.triu(np.random.default_rng(speakers).random((speakers, speakers)) < share)
    failed |= failed.T
    groups, left = leave_out._smallest_groups(failed), failed.copy()
    for group in groups:
        left[np.ix_(group, group)] = False
    assert not left.any()
    assert len(groups) <= 21
    assert max(map(len, groups)) <= (2 if np.triu(failed).sum() <= 20 else max(2, speakers // 3))


def test_a_pair_is_served_by_the_fold_that_removes_least_else():
    failed, influence = np.eye(4, dtype=bool), np.array([1.0, 9.0, 1.0, 1.0])
    groups = [np.array([0, 1]), np.array([0, 2]), np.array([2, 3]), np.array([0, 3])]
    served = leave_out._assign(failed, groups, influence)
    assert [(group.tolist(), pairs.tolist()) for group, pairs in served] == [
        ([0, 2], [[0, 0], [2, 2]]),
        ([2, 3], [[3, 3]]),
        ([0, 1], [[1, 1]]),
    ]
