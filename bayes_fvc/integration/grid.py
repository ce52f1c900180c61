"""Evenly spaced quadrature nodes, and how fine and wide they must be.

The trapezoid rule converges geometrically on smooth densities, and one set of nodes serves every
speaker, which is what lets a matrix product score all pairs.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.arrays import Array, Arrays

MAX_NODES = 40_000
_START_REACH, _START_STEP = 3.6, 0.9
# Below this cube root of the relative rate, Gamma nodes turn to even steps in the log.
_GAMMA_KNEE = 0.2


@dataclass(frozen=True)
class Axis:
    """The nodes of one latent value. `z` is on the scale of a standard normal."""

    xp: Arrays
    z: Array
    position: int

    def normal(self) -> tuple[Array, Array]:
        """Return the nodes and log weights of a standard normal value."""
        return self.z, self._normalised(-0.5 * self.z**2)

    def log_gamma(self, shape: Array) -> tuple[Array, Array]:
        """Return the nodes and log weights of the log of a Gamma value with mean 1."""
        xp = self.xp
        # A Gamma's cube root is nearly normal, and softplus keeps that root positive.
        unbounded = (1 + self.z / (3 * xp.sqrt(shape))) / _GAMMA_KNEE
        root = xp.softplus(xp.maximum(unbounded, -200.0))
        log_value = 3 * xp.log(root / np.logaddexp(0.0, 1 / _GAMMA_KNEE))
        log_slope = -xp.softplus(-unbounded) - xp.log(root)
        return log_value, self._normalised(shape * (log_value - xp.expm1(log_value)) + log_slope)

    def _normalised(self, log_weight: Array) -> Array:
        return log_weight - self.xp.logsumexp(log_weight, axis=self.position, keepdims=True)


def starting_nodes() -> np.ndarray:
    """Return the coarsest nodes that are ever used."""
    return _nodes(-_START_REACH, _START_REACH, _START_STEP)


def refine(
    grid: dict[str, np.ndarray],
    evaluate: Callable[[dict[str, np.ndarray]], np.ndarray],
    tolerance: float,
) -> dict[str, np.ndarray]:
    """Widen and tighten each axis until doing more moves no log density by `tolerance`.

    The same object comes back if it was good enough.
    """
    while True:
        value = evaluate(grid)
        better = dict(grid)
        for name, z in grid.items():
            low, high, step = z[0], z[-1], z[1] - z[0]
            trials = [(2 * low, high, step), (low, 2 * high, step), (low, high, step / 2)]
            errors = np.array(
                [np.abs(evaluate(grid | {name: _nodes(*each)}) - value).max() for each in trials]
            )
            if not np.isfinite(errors).all():
                raise RefusalError(
                    "The model's density is not finite for these data. Check its priors and, if "
                    "it is your own, its likelihood."
                )
            growth = np.select([errors > 0.3, errors > tolerance], [1.6, 1.2], 1.0)
            if growth.max() > 1:
                better[name] = _nodes(low * growth[0], high * growth[1], step / growth[2])
        if all(better[name] is grid[name] for name in grid):
            return grid
        if np.prod([len(z) for z in better.values()]) > MAX_NODES:
            raise RefusalError(
                f"The integral over a speaker's rate needs more than {MAX_NODES:,} nodes. Some "
                "counts are far from all the others for their duration: check counts and seconds."
            )
        grid = better


def _nodes(low: float, high: float, step: float) -> np.ndarray:
    # The margin keeps rounding from adding a node when a limit is already a multiple of the step.
    return step * np.arange(np.floor(low / step + 1e-6), np.ceil(high / step - 1e-6) + 1)
