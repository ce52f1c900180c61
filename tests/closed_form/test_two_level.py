"""The estimates and rules that `mvkd` and `two-level-normal` share, on simulated speakers."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.closed_form.two_level_normal import TwoLevelNormal
from bayes_fvc.data.design import design
from bayes_fvc.errors import RefusalError
from tests.closed_form import brute_force
from tests.closed_form.corpora import as_strangers, measurements, row_speaker, sides

both_models = pytest.mark.parametrize(
    "model", [Mvkd(), TwoLevelNormal()], ids=lambda model: model.name
)
MIXING = np.array([[1, 0.5, 0], [0, 2, -1], [0.3, 0, 1]])


def assert_matches_refits(model, corpus, known, questioned):
    scores = model.fit(corpus).score(known, questioned)
    expected = brute_force.score(model.name, corpus, known, questioned)
    assert_allclose(scores.log10_lr, expected, rtol=0, atol=1e-8, equal_nan=False)
    return scores


def varying_only_in(corpus, speakers):
    """Make the last feature constant within every other speaker."""
    values, speaker = corpus.values.copy(), row_speaker(corpus)
    values[:, -1] = np.where(np.isin(speaker, speakers), values[:, -1], 0.1 * speaker)
    return replace(corpus, values=values)


@both_models
@pytest.mark.parametrize("n_features", [1, 2, 9])
def test_any_number_of_features_and_speakers_with_one_row(model, n_features):
    rows = np.tile([1, 4, 1, 7], 4)
    corpus = measurements(0, speakers=16, between_sd=[2] * n_features, recordings=1, rows=rows)
    assert_matches_refits(model, corpus, corpus.take([0, 1]), corpus.take([0, 2, 3]))


def test_known_covariances_are_recovered_when_many_speakers_have_one_row():
    rows = np.tile([1, 2], 10_000)
    corpus = measurements(1, speakers=20_000, between_sd=[2, 1, 0.5], recordings=1, rows=rows)
    figures = Mvkd().fit(replace(corpus, values=corpus.values @ MIXING + 100)).diagnostics()
    unmix = np.linalg.inv(MIXING)
    assert_allclose(figures["mean"], 100, atol=0.07)
    assert_allclose(unmix.T @ figures["within_covariance"] @ unmix, np.eye(3), atol=0.05)
    # Morrison's estimator takes out U / mean(n), where the means carry U mean(1 / n).
    between = np.diag([4, 1, 0.25]) + np.eye(3) * ((1 / rows).mean() - 1 / rows.mean())
    found = unmix.T @ figures["between_covariance"] @ unmix
    assert_allclose(found, between, rtol=0.03, atol=0.05)


@both_models
def test_simulated_speakers_follow_the_fitted_model(model):
    corpus = measurements(2, speakers=20, rows=3)
    corpus = replace(corpus, values=corpus.values @ MIXING + 100)
    fitted = model.fit(corpus)
    layout = design("measurements", corpus.features, 10_000)
    found = model.fit(fitted.simulate(layout, np.random.default_rng(3))).diagnostics()
    figures = fitted.diagnostics()
    between = np.array(figures["between_covariance"])
    if model.name == "mvkd":
        means = corpus.values.reshape(20, 6, 3).mean(axis=1)
        between = figures["bandwidth"] ** 2 * between + np.cov(means.T, ddof=0)
    assert_allclose(found["mean"], figures["mean"], atol=0.2)
    for name, expected in (("within", figures["within_covariance"]), ("between", between)):
        scale = np.sqrt(np.outer(np.diag(expected), np.diag(expected)))
        assert_allclose(found[f"{name}_covariance"] / scale, expected / scale, atol=0.05)


@both_models
@pytest.mark.parametrize("speakers", [5, 30])
def test_an_indefinite_between_covariance_is_repaired_in_any_coordinates(model, speakers):
    corpus = measurements(4, speakers=speakers, between_sd=[2, 1, 0, 0, 0, 0], rows=3)
    known, questioned = sides(corpus.of_speakers(corpus.speakers[:3]))
    scores = assert_matches_refits(model, corpus, known, questioned)
    assert "not positive definite for 9 of 9 trials" in scores.notes[-1]
    figures = model.fit(corpus).diagnostics()
    assert figures["between_repaired"] and min(figures["between_to_within_ratios"]) < 0

    mixing = np.random.default_rng(5).normal(size=(6, 6)) * np.logspace(-6, 6, 6)
    mixed = [replace(one, values=one.values @ mixing) for one in (corpus, known, questioned)]
    found = model.fit(mixed[0]).score(*mixed[1:]).log10_lr
    assert_allclose(found, scores.log10_lr, rtol=0, atol=1e-8)


def test_speakers_who_do_not_differ_give_the_normal_model_an_lr_of_one():
    corpus = measurements(6, between_sd=[0], recordings=1, rows=2)
    corpus = replace(corpus, values=np.tile([[-1.0], [1.0]], (12, 1)))
    strangers = as_strangers(measurements(7, between_sd=[3]))
    assert_allclose(
        TwoLevelNormal().fit(corpus).score(strangers, strangers).log10_lr, 0, atol=1e-12
    )


@both_models
def test_a_left_out_speaker_with_wild_values_leaves_no_trace(model):
    corpus = measurements(8, rows=3)
    values = corpus.values.copy()
    values[0, 1] = 1e30
    assert_matches_refits(model, replace(corpus, values=values), corpus.take([1]), corpus.take([4]))


@both_models
def test_values_that_would_overflow_are_refused(model):
    corpus = measurements(8)
    huge = replace(corpus, values=corpus.values * [1, 1e300, 1])
    for reference, known in ((huge, corpus), (corpus, huge)):
        with pytest.raises(RefusalError, match=r"values beyond 1e\+100 in 'f2'"):
            model.fit(reference).score(known, corpus)


@both_models
def test_a_degenerate_reference_is_refused_when_it_is_fitted(model):
    with pytest.raises(RefusalError, match="'f3' is constant within speakers"):
        model.fit(varying_only_in(measurements(9), []))
    with pytest.raises(RefusalError, match="12 rows of 12 speakers, and needs at least 15"):
        model.fit(measurements(9, recordings=1, rows=1))


@both_models
def test_degeneracy_without_a_pair_is_refused_and_names_the_pair(model):
    corpus = measurements(10, rows=3)
    constant = varying_only_in(corpus, [1, 4])
    collinear = replace(constant, values=constant.values @ [[1, 0, 2], [0, 1, 0], [0, 0, 1]])
    for reference, cause in ((constant, "'f3' is constant"), (collinear, "'f1' and 'f3' are coll")):
        fitted = model.fit(reference)
        assert np.isfinite(fitted.score(reference.take([0]), reference).log10_lr).all()
        with pytest.raises(RefusalError, match=f"A trial of 'sim02' and 'sim05' .* {cause}"):
            fitted.score(*sides(reference))


def test_degeneracy_in_the_conditions_compared_blames_no_speaker():
    corpus = measurements(11, recordings=1, rows=1, conditions=("call", "interview"))
    calls = corpus.take(corpus.condition == "call")
    with pytest.raises(RefusalError, match=r"^The reference has 12 rows of 12 speakers"):
        Mvkd().fit(corpus).score(calls, calls)


@both_models
def test_degenerate_resamples_are_dropped_unless_they_are_the_majority(model):
    strangers = as_strangers(measurements(12))
    case = strangers.take([0]), strangers.take([1])
    fitted = model.fit(varying_only_in(measurements(13, rows=3), [0, 1]))
    draws = fitted.examine(*case, seed=0).log10_lr_draws
    assert np.isfinite(draws).all()
    assert len(draws) / 400 == pytest.approx(1 - (10 / 12) ** 12, abs=0.05)

    sparse = measurements(14, recordings=1, rows=np.array([2] * 3 + [1] * 9))
    with pytest.raises(RefusalError, match="most resamples of them give no LR"):
        model.fit(sparse).examine(*case, seed=0)
