"""Empirical lower and upper bounds (ELUB): the strongest LRs that a validation supports."""

from __future__ import annotations

import numpy as np

from bayes_fvc.evaluation.pav import sorted_classes

_STEPS_PER_LOG10 = 100


def empirical_bounds(log10_lr: np.ndarray, same_speaker: np.ndarray) -> tuple[float, float]:
    """Return the lower and upper bound in log10 units (Vergeer et al. 2016).

    Each class gains one misleading LR. Moving out from 0 in steps of 0.01, a bound is the last
    threshold at which deciding by the system costs no more than deciding by LR = 1.
    """
    return bounds_of_sorted(*sorted_classes(log10_lr, same_speaker))


def bounds_of_sorted(same: np.ndarray, different: np.ndarray) -> tuple[float, float]:
    """Return the bounds from each class's ascending log10 LRs."""
    # This far out, the added misleading LR alone costs more than LR = 1 does.
    n_steps = int(np.log10(max(len(same), len(different)) + 1) * _STEPS_PER_LOG10) + 2

    def bound(direction: int) -> float:
        log10_threshold = direction * np.arange(n_steps + 1) / _STEPS_PER_LOG10
        misses = np.searchsorted(same, log10_threshold, side="right")
        false_alarms = len(different) - np.searchsorted(different, log10_threshold, side="right")
        threshold = 10.0**log10_threshold
        cost = (misses + 1) / (len(same) + 1) + threshold * (false_alarms + 1) / (
            len(different) + 1
        )
        first_worse = int(np.argmax(cost > np.minimum(threshold, 1.0)))
        return direction * max(first_worse - 1, 0) / _STEPS_PER_LOG10

    return bound(-1), bound(1)
