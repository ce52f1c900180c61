"""The modes of many independent densities at once, and the spread around each."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

# Gives each unit's log density and its gradient at (unit, value).
type Target = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]

_ROUNDS, _STEPS_A_ROUND = 8, 10
# Twice the rise in log density that is still to be had.
_CLOSE_ENOUGH = 0.01
# In one measurement, a spread may grow threefold or shrink a thousandfold.
_CURVATURE_RANGE = (0.1, 1e6)


@dataclass(frozen=True)
class Peak:
    """One mode of each unit. `root` times its transpose is the covariance around it."""

    centre: np.ndarray  # (unit, value)
    root: np.ndarray  # (unit, value, value), zero in the rows and columns of what is not free
    height: np.ndarray  # (unit,)

    @property
    def full_root(self) -> np.ndarray:
        """`root` with ones on the diagonal where it is empty, so that it has an inverse."""
        return self.root + diagonal(~self.root.any(axis=2))

    @property
    def log_volume(self) -> np.ndarray:
        return np.linalg.slogdet(self.full_root)[1]


def diagonal(values: np.ndarray) -> np.ndarray:
    """Turn (unit, value) into diagonal matrices."""
    return values[:, :, None] * np.eye(values.shape[1])


def times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Multiply each unit's vector by its matrix."""
    return np.einsum("uij,uj->ui", matrices, vectors)


def climb(target: Target, centre: np.ndarray, root: np.ndarray) -> Peak:
    """Go uphill from `centre`. Only the values for which `root` has a spread can move."""
    height, slope = target(centre)
    for _ in range(_ROUNDS):
        root = _reshaped(root, lambda step: (slope - target(centre + 1e-3 * step)[1]) / 1e-3)  # noqa: B023
        centre, height, slope, arrived = _quasi_newton(target, centre, height, slope, root)
        if arrived:
            break
    return Peak(centre, root, height)


def widened(target: Target, peak: Peak, passes: int) -> Peak:
    """Measure the curvature across a standard deviation, since a mode may be flat or a cusp."""
    centre, root = peak.centre, peak.root
    for _ in range(passes):
        before = np.linalg.norm(root, axis=2)
        root = _reshaped(
            root, lambda step: (target(centre - step)[1] - target(centre + step)[1]) / 2
        )
        if np.allclose(np.linalg.norm(root, axis=2), before, rtol=0.3, atol=0):
            break
    return Peak(centre, root, peak.height)


def _reshaped(root: np.ndarray, fall_in_slope: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Return the root under which the curvature, measured along `root`'s columns, is 1."""
    free = root.any(axis=1)
    falls = np.zeros_like(root)
    for column in np.flatnonzero(free.any(axis=0)):
        falls[:, column] = fall_in_slope(root[:, :, column])
    with np.errstate(all="ignore"):
        hessian = np.clip(np.nan_to_num(falls @ root), -1e100, 1e100) + diagonal(~free)
    curvature, axes = np.linalg.eigh((hessian + hessian.mT) / 2)
    # With its sign dropped, the curvature still gives a step uphill where a tail is convex.
    scale = np.clip(np.abs(curvature), *_CURVATURE_RANGE) ** -0.5
    return root @ (axes * scale[:, None]) @ axes.mT * free[:, None]


def _quasi_newton(
    target: Target, centre: np.ndarray, height: np.ndarray, slope: np.ndarray, root: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, bool]:
    """Take BFGS steps, each unit with a step length of its own. Say whether all have arrived."""
    covariance, length = root @ root.mT, np.ones(len(centre))
    for count in range(_STEPS_A_ROUND):
        direction = times(covariance, slope)
        promise = np.einsum("ui,ui->u", direction, slope)
        if count and not np.any(promise * length > _CLOSE_ENOUGH):
            return centre, height, slope, not np.any(promise > 1)
        step = length[:, None] * direction
        new_height, new_slope = target(centre + step)
        better = new_height >= height + 0.1 * length * promise
        better &= np.isfinite(new_height)
        fall = np.where(better[:, None], slope - new_slope, 0.0)
        bend = np.einsum("ui,ui->u", step, fall)
        weight = np.divide(1, bend, out=np.zeros_like(bend), where=bend > 1e-8)
        moved = times(covariance, fall) * weight[:, None]
        half = step * (weight * (1 + np.einsum("ui,ui->u", moved, fall)) / 2)[:, None] - moved
        covariance += half[:, :, None] * step[:, None] + step[:, :, None] * half[:, None]
        centre = np.where(better[:, None], centre + step, centre)
        slope = np.where(better[:, None], new_slope, slope)
        height = np.where(better, new_height, height)
        length = np.where(better, np.minimum(4 * length, 1), length / 4)
    return centre, height, slope, False
