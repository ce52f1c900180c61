"""The Poisson-Gamma estimates, on simulated and on awkward counts."""

import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.optimize import minimize
from scipy.stats import nbinom

from bayes_fvc.closed_form.poisson_gamma import PoissonGamma
from bayes_fvc.closed_form.rising import digamma_rise, log_relative_rise
from bayes_fvc.data.design import design
from bayes_fvc.errors import RefusalError
from tests.closed_form import brute_force
from tests.closed_form.corpora import as_strangers, counts, from_totals, sides

STRANGERS = as_strangers(from_totals([0, 3, 40], [1, 2, 2]))


def assert_matches_refits(corpus, known, questioned):
    found = PoissonGamma().fit(corpus).score(known, questioned).log10_lr
    expected = brute_force.score("poisson-gamma", corpus, known, questioned)
    assert_allclose(found, expected, rtol=0, atol=1e-6, equal_nan=False)
    return found


def test_estimates_maximise_the_negative_binomial_likelihood_of_speakers_totals():
    corpus = counts(0, speakers=40, alpha=[2], mean=[5])
    totals = corpus.to_frame().groupby("speaker")[["c1", "seconds"]].sum()

    def cost(logs):
        alpha, beta = np.exp(logs)
        return -nbinom.logpmf(totals["c1"], alpha, beta / (beta + totals["seconds"] / 60)).sum()

    best = minimize(cost, [0, 0], method="Nelder-Mead", options={"xatol": 1e-8, "fatol": 1e-12})
    figures = PoissonGamma().fit(corpus).diagnostics()
    assert_allclose([*figures["alpha"], *figures["beta"]], np.exp(best.x), rtol=1e-6)


def test_known_parameters_are_recovered_and_simulated_again():
    alpha, mean = [0.5, 6], [2, 10]
    fitted = PoissonGamma().fit(counts(1, speakers=2000, alpha=alpha, mean=mean))
    layout = design("counts", ["c1", "c2"], 2000, seconds=30.0)
    refitted = PoissonGamma().fit(fitted.simulate(layout, np.random.default_rng(2)))
    first, second = fitted.diagnostics(), refitted.diagnostics()
    # Standard errors are at most 4.5% at this size.
    for name, truth in (("alpha", alpha), ("mean_per_minute", mean)):
        assert_allclose(first[name], truth, rtol=0.14)
        assert_allclose(second[name], first[name], rtol=0.14)


def test_leave_pair_out_is_exact_for_a_corpus_of_usual_size():
    corpus = counts(3, speakers=127, alpha=[0.1, 2, 1e6, 20], mean=[0.05, 4, 2, 180])
    assert_matches_refits(corpus, *sides(corpus.of_speakers(corpus.speakers[:3])))


@pytest.mark.parametrize("seed", range(25))
def test_leave_pair_out_is_exact_for_small_and_uneven_references(seed):
    rng = np.random.default_rng(seed)
    minutes = rng.lognormal(0, rng.choice([0, 0.5, 2]), rng.choice([5, 8, 20]))
    alpha, mean = 10 ** rng.uniform([-1, -1], [3, 1.5])
    corpus = from_totals(
        rng.poisson(rng.gamma(alpha, mean / alpha, len(minutes)) * minutes), minutes
    )
    assert_matches_refits(corpus, corpus.take([0, 1]), corpus.take([0, 2]))


@pytest.mark.parametrize(("short_count", "varies"), [(9, False), (10, True)])
def test_the_higher_of_two_maxima_is_chosen(short_count, varies):
    # The long recordings agree on one rate, which makes infinite alpha a local maximum.
    # The short ones disagree, which makes another.
    corpus = from_totals([500] * 3 + [0, 0, 0, short_count, short_count], [100] * 3 + [0.5] * 5)
    assert assert_matches_refits(corpus, STRANGERS, STRANGERS).any() == varies


@pytest.mark.parametrize(
    ("totals", "note"),
    [([0, 0, 0, 0, 0], "no reference speaker uses it"), ([4, 5, 4, 5, 4], "than chance")],
)
def test_a_feature_that_shows_no_variation_gives_an_lr_of_one(totals, note):
    fitted = PoissonGamma().fit(from_totals(totals, [2] * 5))
    scores = fitted.score(STRANGERS, STRANGERS)
    assert_array_equal(scores.log10_lr, 0)
    assert len(scores.notes) == 1
    assert scores.notes[0].startswith("'um' in 9 of 9 trials") and note in scores.notes[0]
    figures = json.loads(json.dumps(fitted.diagnostics(), allow_nan=False))
    assert (figures["alpha"], figures["beta"]) == ([None], [None])
    assert_allclose(figures["mean_per_minute"], sum(totals) / 10)
    simulated = fitted.simulate(design("counts", ["um"], 2000), np.random.default_rng(0)).values
    assert_allclose([simulated.mean(), simulated.var()], sum(totals) / 10, rtol=0.05)


def test_a_feature_with_one_user_is_finite_and_noted():
    corpus = from_totals([7, 0, 0, 0, 0, 0], [2, 1, 3, 2, 2, 1])
    fitted = PoissonGamma().fit(corpus)
    found = assert_matches_refits(corpus, corpus.take([0, 1]), corpus.take([0, 1, 2]))
    assert_array_equal(found[0], 0)
    assert found[1, 2] > 0
    notes = fitted.score(corpus, corpus).notes
    assert "11 of 36 trials: no reference speaker" in notes[1]
    assert "25 of 36 trials: only one reference speaker" in notes[2]
    draws = fitted.examine(STRANGERS.take([1]), STRANGERS.take([2]), seed=0).log10_lr_draws
    assert np.isfinite(draws).all()
    # The resamples that miss the one user.
    assert (draws == 0).mean() == pytest.approx((5 / 6) ** 6, abs=0.08)


def test_a_left_out_speaker_with_a_huge_count_leaves_no_trace():
    corpus = from_totals([10_000_000, 0, 3, 9, 1, 22, 5], [60, 1, 2, 0.1, 2, 3, 1])
    assert_matches_refits(corpus, replace(corpus.take([0]), values=np.array([[4.0]])), STRANGERS)


def test_rates_per_word_are_not_compared_with_rates_per_minute():
    corpus = counts(0)
    with pytest.raises(RefusalError, match="speech in words, and the reference in seconds"):
        PoissonGamma().fit(corpus).score(corpus, replace(corpus, unit="words"))


@pytest.mark.parametrize("shape", [1e-6, 0.3, 19.5, 20.5, 1e4, 1e12])
@pytest.mark.parametrize("count", [0, 1, 7, 3000])
def test_rising_factorials_match_their_products(shape, count):
    steps, arguments = np.arange(count), (np.array([shape]), np.array([count]))
    assert_allclose(digamma_rise(*arguments), (1 / (shape + steps)).sum(), rtol=1e-13)
    assert_allclose(
        log_relative_rise(*arguments), np.log1p(steps / shape).sum(), rtol=1e-13, atol=1e-11
    )
