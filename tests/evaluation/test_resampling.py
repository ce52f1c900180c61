import numpy as np
import pytest

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation import resampling
from bayes_fvc.evaluation.metrics import cllr, summarise
from bayes_fvc.evaluation.resampling import cllr_difference, metric_intervals
from tests.evaluation.simulated_scores import all_pairs, population, simulate


def arrays(trials):
    return trials.raw_log10_lr, trials.known_speaker, trials.questioned_speaker


def test_a_resample_is_the_trials_of_its_speakers_repeated():
    trials = simulate(12)
    # Ties, repeated trials, and speakers who are only ever questioned.
    trials = trials.take(np.r_[0:120, 5:40])
    scores, same = np.round(trials.raw_log10_lr, 1), trials.same_speaker
    resamples = resampling._resample(*arrays(trials)[1:], seed=3)
    least, eer = resampling._pooled_metrics(scores, resamples)
    cost = resamples.cllr(resamples.for_truth(scores))
    for index in range(0, len(cost), 25):
        drawn = resamples.multiplicity[:, index].astype(int)
        assert (drawn[:10].sum(), drawn[10:].sum()) == (10, 2)
        copies = drawn[trials.known_speaker] * np.where(same, 1, drawn[trials.questioned_speaker])
        expected = summarise(np.repeat(scores, copies), np.repeat(same, copies))
        assert (cost[index], least[index], eer[index]) == pytest.approx(
            (expected["cllr"], expected["cllr_min"], expected["eer"]), abs=1e-12
        )


def test_intervals_cover_the_population_figures():
    everyone = population()
    truth = summarise(2 * everyone.raw_log10_lr, everyone.same_speaker)
    truth["difference"] = truth["cllr"] - cllr(everyone.raw_log10_lr, everyone.same_speaker)
    covered = []
    for seed in range(200):
        scores, *speakers = arrays(simulate(40, seed=seed))
        intervals = metric_intervals(2 * scores, *speakers, seed)
        intervals["difference"] = cllr_difference(2 * scores, scores, *speakers, seed)["interval"]
        covered.append([low <= truth[name] <= high for name, (low, high) in intervals.items()])
    assert len(intervals) == 8
    # Three standard errors below 95%, or below 92% for a difference, whose cost is more skewed.
    assert (np.mean(covered, axis=0) > [0.90] * 7 + [0.86]).all()
    assert np.mean(covered) < 0.985


def test_more_trials_of_the_same_speakers_narrow_nothing():
    trials = simulate(20)
    once = metric_intervals(*arrays(trials), seed=1)
    repeated = metric_intervals(*arrays(trials.take(np.tile(np.arange(400), 5))), seed=1)
    np.testing.assert_allclose(list(repeated.values()), list(once.values()), atol=1e-9)


def test_seed_fixes_the_answer_whatever_the_row_order_or_codes():
    scores, known, questioned = arrays(simulate(20))
    first = metric_intervals(scores, known, questioned, seed=1)
    again = metric_intervals(scores[::-1], 7 * known[::-1] - 3, 7 * questioned[::-1] - 3, seed=1)
    np.testing.assert_allclose(list(again.values()), list(first.values()), atol=1e-9)
    assert metric_intervals(scores, known, questioned, seed=2) != first
    low, high = metric_intervals(scores, known, questioned, seed=1, level=0.5)["cllr"]
    assert first["cllr"][0] < low < high < first["cllr"][1]


def test_seeing_no_errors_does_not_prove_there_are_none():
    known, questioned = all_pairs(20)
    intervals = metric_intervals(np.where(known == questioned, 2.0, -2.0), known, questioned, 0)
    for name in ("cllr_min", "eer", "error_same", "error_different"):
        assert intervals[name] == pytest.approx((0, 0.1684), abs=1e-4)  # Clopper-Pearson, 0 of 20
    assert np.isnan(intervals["expected_weight_decibans"]).all()


def test_a_misleading_infinite_lr_leaves_cllr_unbounded():
    scores, *speakers = arrays(simulate(20))
    wrong = np.append(-np.inf, scores[1:])
    intervals = metric_intervals(wrong, *speakers, seed=0)
    assert 0 < intervals["cllr"][0] < intervals["cllr"][1] == np.inf
    assert np.isfinite(intervals["cllr_min"]).all()
    assert np.isnan(cllr_difference(wrong, scores, *speakers, seed=0)["interval"]).all()


def test_difference_is_paired_and_its_error_is_the_spread_between_studies():
    results = []
    for seed in range(150):
        trials = simulate(40, seed=seed)
        scores, *speakers = arrays(trials)
        results.append(cllr_difference(0.5 * scores, scores, *speakers, seed))
    same = trials.same_speaker
    assert results[-1]["difference"] == pytest.approx(cllr(0.5 * scores, same) - cllr(scores, same))
    typical_error = np.sqrt(np.mean([result["standard_error"] ** 2 for result in results]))
    assert typical_error == pytest.approx(np.std([r["difference"] for r in results]), rel=0.2)
    assert cllr_difference(scores, scores, *speakers, seed=0)["interval"] == (0, 0)


def test_one_speaker_gives_no_interval_and_two_give_one():
    assert np.isnan(list(metric_intervals([1, -1], [0, 0], [0, 1], seed=0).values())).all()
    assert np.isfinite(metric_intervals([1, -1, 0.5, 2], *all_pairs(2), seed=0)["cllr"]).all()


def test_refusals():
    scores, known, questioned = arrays(simulate(5))
    with pytest.raises(RefusalError, match="fraction"):
        metric_intervals(scores, known, questioned, 0, level=95)
    with pytest.raises(RefusalError, match="both speakers"):
        metric_intervals(scores, known, questioned[1:], 0)
    with pytest.raises(RefusalError, match="no same-speaker"):
        metric_intervals(scores, known, questioned + 5, 0)
    with pytest.raises(RefusalError, match="for each trial"):
        cllr_difference(scores, scores[1:], known, questioned, 0)
