import math

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import (
    DEFAULT_METHOD,
    METHODS,
    MIN_SPEAKERS,
    calibrate_leaving_pairs_out,
    fit_calibration,
)
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.scored import ScoredTrials
from tests.evaluation.simulated_scores import (
    all_pairs,
    golden_rows,
    golden_scores,
    population,
    rescored,
    simulate,
)

every_method = pytest.mark.parametrize("method", METHODS)


@pytest.mark.parametrize("row", golden_rows("logistic_slope", "logistic_intercept"))
def test_logistic_matches_golden(row):
    scores, same = golden_scores(row["set"])
    known = np.arange(len(same))
    calibration = fit_calibration(ScoredTrials(known, known + ~same, scores[:, None]), "logistic")
    at_0, at_1 = calibration.apply(np.array([[0.0], [1.0]]))
    found = at_1 - at_0 if row["metric"] == "logistic_slope" else at_0 * np.log(10)
    assert found == pytest.approx(float(row["value"]), abs=float(row["tolerance"]))


def documented_bayesian(trials):
    """Follow the manual's account of the method, with a general optimiser."""
    x, same = trials.log10_lr, trials.same_speaker
    n, k = len(set(trials.known_speaker[same])), x.shape[1]
    trimmed = math.ceil(same.sum() / min(n, 10))
    low, high = np.sort(x[same], axis=0)[[trimmed, -1 - trimmed]]
    u = (x - (low + high) / 2) / (high - low)
    weight = 4 / np.maximum(np.mean(u**2, axis=1), 4)

    def minus_log_posterior(line):
        cost = weight * np.logaddexp(0, np.where(same, -1, 1) * (line[0] + u @ line[1:]))
        return n * (cost[same].mean() + cost[~same].mean()) + np.sum((line[1:] * k / 10) ** 2) / 2

    bounds = [(None, None)] + [(0, None)] * k
    best = minimize(minus_log_posterior, np.zeros(k + 1), bounds=bounds, method="SLSQP", tol=1e-14)
    lr, p, q = np.exp(best.x[0] + u @ best.x[1:]), 1 / (4 * n), 1 / (4 * n**2)
    return np.log10(((1 - p) * lr + p) / (1 - q + q * lr))


@pytest.mark.parametrize("ratios", [(3.0,), (2.0, 1.0, 0.1, 0.1, 0.1, 0.1)], ids=len)
@pytest.mark.parametrize("n_speakers", [7, 15, 32])
def test_bayesian_is_the_documented_method(n_speakers, ratios):
    once, again = (simulate(n_speakers, ratios, seed) for seed in (1, 2))
    once.log10_lr[0, 0] -= 8
    twice = ScoredTrials(
        *np.tile(all_pairs(n_speakers), 2), np.vstack([once.log10_lr, again.log10_lr])
    )
    subset = twice.take(np.random.default_rng(0).random(2 * n_speakers**2) < 0.9)
    for trials in (once, subset):
        found = fit_calibration(trials, "bayesian").apply(trials.log10_lr)
        np.testing.assert_allclose(found, documented_bayesian(trials), atol=1e-4)


@pytest.mark.parametrize("ratios", [(2.0,), (2.0, 1.0, 1.0)], ids=len)
@pytest.mark.parametrize("n_speakers", [10, 20, 120])
@pytest.mark.parametrize("spoilt", ["one trial", "one recording"])
def test_a_far_score_does_not_flatten_the_default(spoilt, n_speakers, ratios):
    new, losses = population(ratios, 3000), []
    for seed in range(8):
        trials = simulate(n_speakers, ratios, seed)
        rows = 0 if spoilt == "one trial" else trials.known_speaker == 0
        costs = []
        for shift in (0, 3, 10, 100, 1e4, 1e9):
            scores = trials.log10_lr.copy()
            scores[rows, 0] -= shift
            found = fit_calibration(rescored(trials, scores)).apply(new.log10_lr)
            costs.append(cllr(found, new.same_speaker))
        losses.append(np.subtract(costs[1:], costs[0]))
    # A flat line would lose 0.2 or more. The harm is greatest nearby, and fades with distance.
    loss = np.mean(losses, axis=0)
    assert loss.max() < 1 / n_speakers
    assert loss[-2:].max() < 0.02


@pytest.mark.parametrize("ratios", [(3.0,) * 4, (10.0,) * 4, (2.5,) * 6, (300.0,)], ids=str)
def test_strong_systems_keep_their_strength(ratios):
    new = population(ratios, 20_000)
    costs = [
        cllr(fit_calibration(simulate(120, ratios, seed)).apply(new.log10_lr), new.same_speaker)
        for seed in range(5)
    ]
    assert np.mean(costs) < 1.05 * cllr(new.raw_log10_lr, new.same_speaker) + 0.01


@pytest.mark.parametrize("seed", range(4))
def test_scores_that_pile_up_at_a_limit_are_calibrated(seed):
    trials = simulate(20, (100.0, 1.5), seed)
    probabilities = rescored(trials, expit(10 * trials.log10_lr))
    assert cllr(calibrate_leaving_pairs_out(probabilities), trials.same_speaker) < 0.5


def test_an_input_whose_same_speaker_scores_are_tied_is_still_used():
    known, questioned = all_pairs(20)
    agrees = (known % 5 == questioned % 5) + 0.0
    found = fit_calibration(ScoredTrials(known, questioned, agrees[:, None])).apply([[0], [1]])
    assert found[0] < -1
    assert found[1] == pytest.approx(np.log10(19 / 3), abs=0.05)


def test_bi_gaussian_undoes_a_warp_of_normal_scores():
    known, step = np.divmod(np.arange(40_000), 2)
    ln_lr = np.random.default_rng(0).normal(np.where(step == 0, 2.0, -2.0), 2.0)
    trials = ScoredTrials(known, known + step, (ln_lr + np.maximum(ln_lr, 0) / 2)[:, None])
    found = fit_calibration(trials, "bi-gaussian").apply(trials.log10_lr)
    central = np.abs(ln_lr) < 5
    np.testing.assert_allclose(found[central], ln_lr[central] / np.log(10), atol=0.05)


@every_method
def test_overconfident_inputs_fuse_to_nearly_the_true_lr(method):
    ratios, distort = (1.5, 1.0), lambda trials: trials.log10_lr * [5, 0.2] + 3
    trials, new = simulate(150, ratios), population(ratios, 10_000)
    found = fit_calibration(rescored(trials, distort(trials)), method).apply(distort(new))
    assert cllr(found, new.same_speaker) < cllr(new.raw_log10_lr, new.same_speaker) + 0.03


@every_method
def test_scale_offset_row_order_sides_and_names_change_nothing(method):
    trials, rng = simulate(14, (1.5, 1.0)), np.random.default_rng(1)
    order, names = rng.permutation(196), rng.permutation(100)
    scores = trials.log10_lr * [1e4, 1e-5] + [-8000, 2]
    other = ScoredTrials(names[trials.questioned_speaker], names[trials.known_speaker], scores)
    expected = calibrate_leaving_pairs_out(trials, method)[order]
    found = calibrate_leaving_pairs_out(other.take(order), method)
    np.testing.assert_allclose(found, expected, atol=1e-6)


@every_method
def test_classes_weigh_equally(method):
    trials = simulate(12)
    more = trials.take(np.repeat(np.arange(144), np.where(trials.same_speaker, 1, 3)))
    found, expected = (fit_calibration(t, method).apply(trials.log10_lr) for t in (more, trials))
    np.testing.assert_allclose(found, expected, atol=1e-8)


@every_method
def test_constant_and_repeated_inputs_add_nothing(method):
    trials = simulate(15)
    x = trials.log10_lr
    expected = calibrate_leaving_pairs_out(trials, method)
    # A repeated input takes half the prior's scale, which tightens the prior on the two together.
    for extra, tolerance in [
        (0 * x + 0.1, 1e-6),
        (3 * x - 1, 1e-6 if method == "logistic" else 0.1),
    ]:
        found = calibrate_leaving_pairs_out(rescored(trials, np.hstack([x, extra])), method)
        np.testing.assert_allclose(found, expected, atol=tolerance)


@every_method
def test_constant_or_reversed_scores_give_an_lr_of_one(method):
    trials = simulate(15, (2.0,))
    for scores in (0 * trials.log10_lr - 7, -trials.log10_lr):
        found = calibrate_leaving_pairs_out(rescored(trials, scores), method)
        np.testing.assert_allclose(found, 0, atol=1e-9)


@pytest.mark.parametrize("n_inputs", [1, 10, 20])
def test_noise_does_not_become_evidence(n_inputs):
    rng, costs = np.random.default_rng(n_inputs), []
    for _ in range(20):
        trials = ScoredTrials(*all_pairs(20), rng.normal(size=(400, n_inputs)))
        found = calibrate_leaving_pairs_out(trials, DEFAULT_METHOD)
        assert np.mean(np.abs(found) > 1) < 0.01
        costs.append(cllr(found, trials.same_speaker))
    assert 0.98 < np.mean(costs) < 1.05


@pytest.mark.parametrize("method", ["bayesian", "bi-gaussian"])
def test_lrs_keep_their_order_and_stay_moderate_far_out(method):
    scores = np.concatenate([-np.logspace(4, -2, 200), np.logspace(-2, 4, 200)])
    found = fit_calibration(simulate(20, (5.0,)), method).apply(scores[:, None])
    assert (np.diff(found) >= 0).all()
    assert -5 < found[0] < -1 < 1 < found[-1] < 5


@pytest.mark.parametrize("noise", [0.0, 0.1])
def test_separated_classes(noise):
    known, questioned = all_pairs(15)
    scores = np.random.default_rng(0).normal(4.0 * (known == questioned), noise)
    trials = ScoredTrials(known, questioned, scores[:, None])
    with pytest.raises(RefusalError, match=r"separate.*'bayesian'"):
        fit_calibration(trials, "logistic")
    for method in ("bayesian", "bi-gaussian"):
        found = calibrate_leaving_pairs_out(trials, method) * np.where(known == questioned, 1, -1)
        # Ranks put the scores next to the gap near LR = 1, however wide the gap is.
        low, high = (0.5, 4) if method == "bayesian" else (0, np.inf)
        assert low < found.min() <= found.max() < high
        assert np.isfinite(fit_calibration(trials, method).draws(scores[:2, None], 20, 0)).all()


def test_logistic_refuses_classes_that_only_touch_or_overlap_through_one_speaker():
    known, questioned = all_pairs(10)
    scores = np.where(known == questioned, 1.0, -1.0)[:, None]
    scores[:2] = 0
    with pytest.raises(RefusalError, match="separate"):
        fit_calibration(ScoredTrials(known, questioned, scores), "logistic")
    scores[0] = -2
    calibration = fit_calibration(ScoredTrials(known, questioned, scores), "logistic")
    assert np.diff(calibration.apply(np.array([[0.0], [1.0]]))) > 0
    with pytest.raises(RefusalError, match="once a pair of speakers is left out"):
        calibrate_leaving_pairs_out(ScoredTrials(known, questioned, scores), "logistic")


@every_method
def test_draws_spread_as_calibrations_do_between_sets_of_speakers(method):
    case, fitted, variances = np.array([[-1.0], [0.4]]), [], []
    for seed in range(100):
        calibration = fit_calibration(simulate(50, seed=seed), method)
        fitted.append(calibration.apply(case))
        if seed < 30:
            variances.append(calibration.draws(case, 60, seed).var(axis=0))
    ratio = np.sqrt(np.mean(variances, axis=0)) / np.std(fitted, axis=0)
    assert ((ratio > 0.7) & (ratio < 1.4)).all()


@every_method
def test_draws_count_speakers_and_not_trials(method):
    trials, case = simulate(25), np.array([[0.4]])
    calibration = fit_calibration(trials, method)
    once = calibration.draws(case, 200, seed=1)
    repeated = fit_calibration(trials.take(np.tile(np.arange(625), 8)), method).draws(case, 200, 1)
    assert once.shape == (200, 1)
    assert repeated.std() == pytest.approx(once.std(), rel=0.1)
    assert abs(np.median(once) - calibration.apply(case)[0]) < once.std() / 2
    np.testing.assert_array_equal(calibration.draws(case, 200, seed=1), once)


def test_refusals():
    trials = simulate(MIN_SPEAKERS)
    assert np.isfinite(calibrate_leaving_pairs_out(trials, DEFAULT_METHOD)).all()
    star = trials.same_speaker | (trials.known_speaker == 0)
    for bad, message in [
        (simulate(MIN_SPEAKERS - 1), f"at least {MIN_SPEAKERS} speakers"),
        (trials.take(trials.same_speaker), "no different-speaker"),
        (trials.take(star), "Leaving out one pair"),
        (rescored(trials, trials.log10_lr - np.inf), "missing or infinite"),
        (rescored(trials, trials.raw_log10_lr), "a column for each input"),
        (rescored(trials, trials.log10_lr[1:]), "one row of scores"),
    ]:
        with pytest.raises(RefusalError, match=message):
            calibrate_leaving_pairs_out(bad, DEFAULT_METHOD)
    with pytest.raises(RefusalError, match="Did you mean 'bi-gaussian'"):
        fit_calibration(trials, "bigaussian")
    with pytest.raises(RefusalError, match="same inputs"):
        fit_calibration(trials).apply(np.zeros((1, 2)))
    with pytest.raises(RefusalError, match="at least one"):
        fit_calibration(trials).draws(np.zeros((1, 1)), 0, seed=0)
