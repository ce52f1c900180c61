"""Bi-Gaussianised calibration: warp scores to a perfectly calibrated system of the same Cllr.

In that system ln LR is normal in each class, with variance s^2 and means +s^2/2 and -s^2/2.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache

import numpy as np
from scipy.special import ndtr, ndtri

from bayes_fvc.evaluation.fusion import Lines, WholeFit
from bayes_fvc.evaluation.logistic import Design
from bayes_fvc.evaluation.metrics import LN_10, cost_bits

# Refits take their ranks from this many trials, which keeps their cost linear.
_RANKED_TRIALS = 2048


def warp(lines: Lines, design: Design, weights: np.ndarray, xs: Sequence[np.ndarray]) -> np.ndarray:
    """Return the ln LRs of each fit's own (trial, coefficient) array in `xs`, end to end.

    `weights` are (fit, trial), for the trials of `design`, and add up to a half in each class.
    """
    ln_lr = lines.coefficients @ design.x.T
    cllr = np.vecdot(weights, cost_bits(lines.level_off(ln_lr) * (design.sign / LN_10)))
    spread = np.interp(-cllr, *_spread_by_cllr())
    ranks = [
        _mid_rank(scores[weight > 0], weight[weight > 0], x @ coefficients)
        for scores, weight, x, coefficients in zip(
            ln_lr, weights, xs, lines.coefficients, strict=True
        )
    ]
    return _mixture_quantile(np.concatenate(ranks), np.repeat(spread, [len(x) for x in xs]))


def ranked_trials(whole: WholeFit) -> Design:
    """Thin the trials evenly by rank in each class, keeping more of them in both tails."""
    design, n_same = whole.design, int(whole.design.same.sum())
    importance = np.empty(len(design))
    for trials in (whole.order[:n_same], whole.order[n_same:]):
        rank = (np.arange(len(trials)) + 0.5) / len(trials)
        importance[trials] = (rank * (1 - rank)) ** -0.75 / len(trials)
    return design.thinned(_RANKED_TRIALS, importance, whole.order)


def _mid_rank(scores: np.ndarray, weights: np.ndarray, at: np.ndarray) -> np.ndarray:
    """Return the weight below `at` plus half that tied with it, flat beyond the last scores."""
    order = np.argsort(scores)
    scores, below = scores[order], np.cumsum(weights[order])
    # Equal scores can come out of a matrix product a rounding error apart.
    last = np.append(scores[1:] - scores[:-1] > 1e-10, True)
    scores, below = scores[last], below[last]
    return np.interp(at, scores, (below + np.append(0.0, below[:-1])) / (2 * below[-1]))


@cache
def _spread_by_cllr() -> tuple[np.ndarray, np.ndarray]:
    """Tabulate minus the Cllr of the target system, which rises with s, against s."""
    spread = np.linspace(0.0, 12.0, 601)
    normal = np.linspace(-9.0, 9.0, 241)
    density = np.exp(-(normal**2) / 2)
    ln_lr = spread[:, None] * (spread[:, None] / 2 + normal)
    return -cost_bits(ln_lr / LN_10) @ density / density.sum(), spread


def _mixture_quantile(rank: np.ndarray, spread: np.ndarray) -> np.ndarray:
    """Return the ln LR below which `rank` of the target system's two classes lie."""
    centre = ndtri(np.clip(rank, 1e-15, 1 - 1e-15))
    low, high = centre - spread / 2, centre + spread / 2
    for _ in range(36):
        middle = (low + high) / 2
        under = ndtr(middle - spread / 2) + ndtr(middle + spread / 2) < 2 * rank
        low, high = np.where(under, middle, low), np.where(under, high, middle)
    return np.where(rank == 0.5, 0.0, spread * (low + high) / 2)
