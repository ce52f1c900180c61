"""Empirical lower and upper bounds (ELUB): the strongest LRs that a validation supports."""

from __future__ import annotations

import numpy as np

from bayes_fvc.evaluation.pav import sorted_classes

_STEPS_PER_LOG10 = 100

type Speakers = tuple[np.ndarray, np.ndarray]


def empirical_bounds(
    log10_lr: np.ndarray, same_speaker: np.ndarray, speakers: Speakers | None = None
) -> tuple[float, float]:
    """Return the lower and upper bound in log10 units (Vergeer et al. 2016).

    Each class gains one misleading LR. Moving out from 0 in steps of 0.01, a bound is the last
    threshold at which deciding by the system costs no more than deciding by LR = 1. Given each
    trial's known and questioned `speakers`, repeated trials of the same two count as one.
    """
    return bounds_of_sorted(*sorted_classes(log10_lr, same_speaker), speakers)


def bounds_of_sorted(
    same: np.ndarray, different: np.ndarray, speakers: Speakers | None
) -> tuple[float, float]:
    """Return the bounds from each class's ascending log10 LRs."""
    n_same, n_different = (len(same), len(different)) if speakers is None else _pairings(*speakers)
    # This far out, the added misleading LR alone costs more than LR = 1 does.
    n_steps = int(np.log10(max(n_same, n_different) + 1) * _STEPS_PER_LOG10) + 2

    def bound(direction: int) -> float:
        log10_threshold = direction * np.arange(n_steps + 1) / _STEPS_PER_LOG10
        misses = np.searchsorted(same, log10_threshold, side="right")
        false_alarms = len(different) - np.searchsorted(different, log10_threshold, side="right")
        threshold = 10.0**log10_threshold
        miss_rate = (misses * n_same / len(same) + 1) / (n_same + 1)
        false_alarm_rate = (false_alarms * n_different / len(different) + 1) / (n_different + 1)
        cost = miss_rate + threshold * false_alarm_rate
        first_worse = int(np.argmax(cost > np.minimum(threshold, 1.0)))
        return direction * max(first_worse - 1, 0) / _STEPS_PER_LOG10

    return bound(-1), bound(1)


def _pairings(known: np.ndarray, questioned: np.ndarray) -> tuple[int, int]:
    """Count the distinct same-speaker and different-speaker pairings of the two sides."""
    names, numbers = np.unique([known, questioned], return_inverse=True)
    first, second = numbers.reshape(2, -1)
    first, second = np.divmod(np.unique(first * len(names) + second), len(names))
    return int((first == second).sum()), int((first != second).sum())
