"""How good a set of LRs is. Scores are log10 LRs, and the two classes weigh equally."""

from __future__ import annotations

import numpy as np
from scipy.special import rel_entr

from bayes_fvc.evaluation.bounds import Speakers, bounds_of_sorted
from bayes_fvc.evaluation.pav import checked, pav_curve, pool_sorted, sorted_classes

LN_10 = float(np.log(10.0))


def cllr(log10_lr: np.ndarray, same_speaker: np.ndarray) -> float:
    """Return the log-likelihood-ratio cost in bits: 0 is perfect, and LR = 1 throughout gives 1."""
    scores, labels = checked(log10_lr, same_speaker)
    return _cllr(scores[labels], scores[~labels])


def cllr_min_and_eer(log10_lr: np.ndarray, same_speaker: np.ndarray) -> tuple[float, float]:
    """Return the Cllr after the best monotone calibration, and the ROC convex hull's EER."""
    return _cllr_min_and_eer(*sorted_classes(log10_lr, same_speaker))


def summarise(
    log10_lr: np.ndarray, same_speaker: np.ndarray, speakers: Speakers | None = None
) -> dict[str, float]:
    """Return every metric. Rates are fractions, and a figure that is undefined is NaN.

    The bounds need each trial's known and questioned `speakers` if any two meet more than once.
    """
    same, different = sorted_classes(log10_lr, same_speaker)
    cost, (least_cost, eer) = _cllr(same, different), _cllr_min_and_eer(same, different)
    error_same, error_different = misleading(same).mean(), misleading(-different).mean()
    weight = float(expected_weight_decibans(error_same, error_different))
    lower, upper = bounds_of_sorted(same, different, speakers)
    return {
        "cllr": cost,
        "cllr_min": least_cost,
        "cllr_cal": max(cost - least_cost, 0.0),
        "eer": eer,
        "error_same": float(error_same),
        "error_different": float(error_different),
        "expected_weight_decibans": weight if np.isfinite(weight) else float("nan"),
        "devpav": _devpav(same, different),
        "elub_lower_log10": lower,
        "elub_upper_log10": upper,
        "n_same": len(same),
        "n_different": len(different),
    }


def cost_bits(log10_lr_for_truth: np.ndarray) -> np.ndarray:
    """Return each trial's cost, from its log10 LR in favour of whichever proposition is true."""
    ln_lr = LN_10 * log10_lr_for_truth
    return (np.log1p(np.exp(-np.abs(ln_lr))) - np.minimum(ln_lr, 0.0)) / np.log(2.0)


def misleading(log10_lr_for_truth: np.ndarray) -> np.ndarray:
    """Return 1 where an LR points the wrong way. LR = 1 decides nothing, and is half an error."""
    return (1.0 - np.sign(log10_lr_for_truth)) / 2


def expected_weight_decibans(error_same: np.ndarray, error_different: np.ndarray) -> np.ndarray:
    """Return the weight that the side of 1 an LR falls on is expected to have, given one speaker.

    This is Rose & Zhang's equation 2, with a plus between its terms as their table needs.
    """
    nats = rel_entr(1 - error_same, error_different) + rel_entr(error_same, 1 - error_different)
    return 10 * nats / LN_10


def _cllr(same: np.ndarray, different: np.ndarray) -> float:
    return float(cost_bits(same).mean() + cost_bits(-different).mean()) / 2


def _cllr_min_and_eer(same: np.ndarray, different: np.ndarray) -> tuple[float, float]:
    blocks = pool_sorted(same, different)
    return float(blocks.cllr_min()[0]), float(blocks.eer()[0])


def _devpav(same: np.ndarray, different: np.ndarray) -> float:
    """Return the mean distance of the PAV curve from the identity, in log10 units.

    It is NaN when the classes separate, or when the curve's finite part has no finite width.
    """
    scores, pooled = pav_curve(same, different)
    finite = np.isfinite(pooled)
    scores, pooled = scores[finite], pooled[finite]
    if len(scores) == 0 or not np.isfinite(scores).all():
        return float("nan")
    gap = pooled - scores
    if scores[0] == scores[-1]:
        return float(abs(gap[0]))
    left, right = np.abs(gap[:-1]), np.abs(gap[1:])
    height = (left + right) / 2
    # A segment that crosses the identity encloses two triangles instead of a trapezium.
    crosses = gap[:-1] * gap[1:] < 0
    height[crosses] -= (left * right)[crosses] / (left + right)[crosses]
    return float(height @ np.diff(scores) / (scores[-1] - scores[0]))
