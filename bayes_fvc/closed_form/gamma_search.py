"""The compiled search for the highest maximum of each reference's Poisson-Gamma likelihood.

Given beta, the likelihood is stationary in beta at one mean rate, known in closed form. That leaves
one equation in one unknown. With unequal durations it can have several roots, so every piece of
ln beta is searched, and the maxima are compared.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit

# The curves of alpha: alpha digamma_rise(alpha, t), and log_relative_rise(alpha, t).
_RISE, _LOG_RISING = range(2)
# The curves of beta: t w, k w, beta g and t g, with w = beta / (beta + k) and g = ln(1 + k / beta).
_COUNT, _MINUTES, _GROWTH, _COUNT_GROWTH = range(4)
_TOLERANCE = 1e-11  # in ln beta
_MOST_STEPS = 100

# Rows of a table: a total, and the two speakers to take from it.
type _Reference = tuple[int, int, int]


# Inlining removes the reference counting of each call, which would take most of the time.
_inlined = njit(forceinline=True, error_model="numpy")


class Curves(NamedTuple):
    """Polynomials on consecutive pieces of a logarithm, each piece one unit long."""

    start: float
    coefficients: np.ndarray  # (row, piece, curve, power)


@njit(cache=True, nogil=True, error_model="numpy")
def maximise(
    by_alpha: Curves, by_beta: Curves, references: np.ndarray, counts: np.ndarray, found: np.ndarray
) -> None:
    """Write alpha and the mean of each reference (reference, 3) into `found` (reference, 2)."""
    n_pieces = by_beta.coefficients.shape[1]
    for index in range(len(references)):
        reference = (references[index, 0], references[index, 1], references[index, 2])
        best = -math.inf
        log_beta = by_beta.start + 0.5
        slope = _slope(by_alpha, by_beta, reference, log_beta)
        for piece in range(1, n_pieces + 1):
            peak = math.nan
            if piece < n_pieces:
                next_slope = _slope(by_alpha, by_beta, reference, log_beta + 1)
                if slope > 0 >= next_slope:
                    peak = _root(by_alpha, by_beta, reference, log_beta, slope, next_slope)
                log_beta, slope = log_beta + 1, next_slope
            elif slope > 0:
                peak = log_beta
            if not math.isnan(peak):
                height = _log_likelihood(by_alpha, by_beta, reference, counts[index], peak)
                if height > best:
                    best = height
                    mean = _mean(by_beta, reference, peak)
                    found[index, 0] = mean * math.exp(peak) if piece < n_pieces else math.inf
                    found[index, 1] = mean


@_inlined
def _root(
    by_alpha: Curves,
    by_beta: Curves,
    reference: _Reference,
    start: float,
    start_slope: float,
    end_slope: float,
) -> float:
    """Find where the slope is zero within one unit after `start`, by Anderson and Bjorck's rule."""
    far, far_slope, near, near_slope = start, start_slope, start + 1, end_slope
    for _ in range(_MOST_STEPS):
        step = near_slope * (far - near) / (near_slope - far_slope)
        if abs(step) < _TOLERANCE:
            return near + step
        slope = _slope(by_alpha, by_beta, reference, near + step)
        if slope * near_slope < 0:
            far, far_slope = near, near_slope
        else:
            shrink = 1 - slope / near_slope
            far_slope *= shrink if shrink > 0 else 0.5
        near, near_slope = near + step, slope
    return near


@_inlined
def _slope(by_alpha: Curves, by_beta: Curves, reference: _Reference, log_beta: float) -> float:
    """Return the derivative of the log-likelihood in ln alpha."""
    mean = _mean(by_beta, reference, log_beta)
    rise = _value(by_alpha, _RISE, reference, log_beta + math.log(mean))
    return rise - mean * _value(by_beta, _GROWTH, reference, log_beta)


@_inlined
def _log_likelihood(
    by_alpha: Curves, by_beta: Curves, reference: _Reference, count: float, log_beta: float
) -> float:
    mean = _mean(by_beta, reference, log_beta)
    return (
        _value(by_alpha, _LOG_RISING, reference, log_beta + math.log(mean))
        + count * math.log(mean)
        - mean * _value(by_beta, _GROWTH, reference, log_beta)
        - _value(by_beta, _COUNT_GROWTH, reference, log_beta)
    )


@_inlined
def _mean(by_beta: Curves, reference: _Reference, log_beta: float) -> float:
    count = _value(by_beta, _COUNT, reference, log_beta)
    return count / _value(by_beta, _MINUTES, reference, log_beta)


@_inlined
def _value(curves: Curves, curve: int, reference: _Reference, logarithm: float) -> float:
    table = curves.coefficients
    total, first, second = reference
    position = min(max(logarithm - curves.start, 0.0), table.shape[1])
    piece = min(int(position), table.shape[1] - 1)
    distance = position - piece - 0.5
    value = 0.0
    # The scan stops at the pieces' middles, where only the constant term counts.
    for power in range(table.shape[3] - 1 if distance else 0, -1, -1):
        value = value * distance + (
            table[total, piece, curve, power]
            - table[first, piece, curve, power]
            - table[second, piece, curve, power]
        )
    return value
