import numpy as np
import pytest

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.bounds import empirical_bounds
from bayes_fvc.evaluation.metrics import cllr, cllr_min_and_eer, summarise
from tests.evaluation.simulated_scores import golden_rows, golden_scores

FUNCTIONS = {
    "cllr": cllr,
    "cllr_min": lambda *trials: cllr_min_and_eer(*trials)[0],
    "rocch_eer": lambda *trials: cllr_min_and_eer(*trials)[1],
    "devpav": lambda *trials: summarise(*trials)["devpav"],
    "elub_lower_log10": lambda *trials: empirical_bounds(*trials)[0],
    "elub_upper_log10": lambda *trials: empirical_bounds(*trials)[1],
}


@pytest.mark.parametrize("row", golden_rows(*FUNCTIONS), ids=lambda r: r["set"] + "-" + r["metric"])
def test_golden_values(row):
    trials = golden_scores(row["set"])
    tolerance = 0 if "elub" in row["metric"] else float(row["tolerance"] or 0)
    expected = pytest.approx(float(row["value"] or "nan"), abs=tolerance, nan_ok=True)
    assert FUNCTIONS[row["metric"]](*trials) == expected
    assert summarise(*trials)[row["metric"].removeprefix("rocch_")] == expected


def tied_trials(seed):
    rng = np.random.default_rng(seed)
    same = np.append(rng.random(rng.integers(1, 40)) < rng.choice([0.1, 0.5, 0.9]), [True, False])
    scores = np.round(rng.normal(same * rng.uniform(-1, 3)), rng.integers(3))
    if seed % 3 == 0:
        scores[rng.integers(len(same), size=2)] = -np.inf, np.inf
    return scores, same


@pytest.mark.parametrize("seed", range(60))
def test_pooled_metrics_match_their_definitions(seed):
    scores, same = tied_trials(seed)
    levels, level = np.unique(scores, return_inverse=True)
    below_same, below_different = (
        np.append(0, np.cumsum(np.bincount(level[chosen], minlength=len(levels)))) / chosen.sum()
        for chosen in (same, ~same)
    )

    def share(start, stop):
        mass = below_same[stop] - below_same[start]
        return mass / (mass + below_different[stop] - below_different[start])

    # Isotonic regression by its max-min formula.
    ends = range(len(levels) + 1)
    fitted = [
        max(min(share(a, b) for b in ends[k + 1 :]) for a in ends[: k + 1]) for k in ends[:-1]
    ]
    posterior = np.array(fitted)[level]
    bits = -(np.log2(posterior[same]).mean() + np.log2(1 - posterior[~same]).mean()) / 2
    assert cllr_min_and_eer(scores, same)[0] == pytest.approx(bits, abs=1e-12)

    # The hull's EER is the worst, over priors, of the best error rate over thresholds.
    prior = np.linspace(0, 1, 10_001)[:, None]
    minimax = (prior * below_same + (1 - prior) * (1 - below_different)).min(axis=1).max()
    assert cllr_min_and_eer(scores, same)[1] == pytest.approx(minimax, abs=1e-4)


@pytest.mark.parametrize("seed", range(20))
def test_bounds_match_a_walk_over_thresholds(seed):
    rng = np.random.default_rng(seed)
    same = np.arange(300) < rng.integers(5, 150)
    scores = np.round(rng.normal(np.where(same, 1, -1) * rng.uniform(0, 2)), 1)

    def holds(step):
        missed = np.append(scores[same] <= step / 100, True).mean()
        accepted = np.append(scores[~same] > step / 100, True).mean()
        return missed + 10 ** (step / 100) * accepted <= min(1, 10 ** (step / 100))

    expected = []
    for direction in (-1, 1):
        step = 0
        while holds(step) and holds(step + direction):
            step += direction
        expected.append(step / 100)
    assert empirical_bounds(scores, same) == tuple(expected)


def test_more_trials_of_the_same_speakers_do_not_widen_the_bounds():
    known, questioned = np.divmod(np.arange(100), 10)
    same = known == questioned
    scores = np.random.default_rng(0).normal(np.where(same, 4.0, -4.0))
    once = empirical_bounds(scores, same)
    assert once == pytest.approx((-np.log10(11), np.log10(91)), abs=0.06)
    assert empirical_bounds(scores, same, (known, questioned)) == once
    scores, same, *speakers = (np.tile(each, 20) for each in (scores, same, known, questioned))
    assert empirical_bounds(scores, same, speakers) == once
    assert empirical_bounds(scores, same)[1] > once[1] + 0.5


def test_expected_weight_matches_rose_and_zhang():
    # Their fax-fax row: errors of 11.1% and 23.5% give 4.2 decibans.
    scores = np.repeat([-1.0, 1.0, 1.0, -1.0], [111, 889, 235, 765])
    summary = summarise(scores, np.arange(2000) < 1000)
    assert (summary["error_same"], summary["error_different"]) == (0.111, 0.235)
    assert summary["expected_weight_decibans"] == pytest.approx(4.2, abs=0.05)


def test_a_system_that_always_says_one_knows_nothing():
    summary = summarise(np.zeros(10), np.arange(10) < 3)
    assert summary == pytest.approx(
        dict.fromkeys(summary, 0)
        | dict.fromkeys(["cllr", "cllr_min"], 1)
        | dict.fromkeys(["eer", "error_same", "error_different"], 0.5)
        | {"n_same": 3, "n_different": 7}
    )


def test_infinite_and_extreme_lrs():
    labels = [1, 1, 0, 0]
    right = summarise([np.inf, 0, 0, -np.inf], labels)
    assert (right["cllr"], right["cllr_min"], right["eer"]) == pytest.approx((0.5, 0.5, 0.25))
    wrong = summarise([-np.inf, 1, -1, -2], labels)
    assert wrong["cllr"] == wrong["cllr_cal"] == np.inf
    assert np.isnan(wrong["devpav"])
    assert cllr([-8000, -8000], [1, 0]) == pytest.approx(4000 * np.log2(10))


def test_expected_weight_is_undefined_without_false_alarms():
    assert np.isnan(summarise(*golden_scores("separated"))["expected_weight_decibans"])


@pytest.mark.parametrize("function", [cllr, cllr_min_and_eer, summarise, empirical_bounds])
@pytest.mark.parametrize(
    ("scores", "labels", "message"),
    [
        ([0, np.nan], [1, 0], "NaN.*trial 2"),
        ([0, 1], [1, 1], "no different-speaker"),
        ([0, 1], [0, 0], "no same-speaker"),
        ([], [], "no same-speaker"),
        ([0, 1], [1, 2], "1 and 0"),
        ([0, 1], ["yes", "no"], "1 and 0"),
        (["high", 1], [1, 0], "must be numbers"),
        ([0, 1, 2], [1, 0], "one label for each"),
    ],
)
def test_refusals(function, scores, labels, message):
    with pytest.raises(RefusalError, match=message):
        function(scores, labels)
