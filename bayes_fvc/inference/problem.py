"""One factor with its data, and the normal approximation that the sampler starts from."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from scipy.optimize import minimize
from threadpoolctl import threadpool_limits

from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.compiled import Posterior, compiled
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.factor import Coords, Data, Factor

# The quadrature error allowed in one speaker's natural log density, at the posterior's edges.
GRID_TOLERANCE = 0.01


@dataclass(frozen=True)
class Omission:
    """A likelihood that is the sum of exp(`log_share`) times that without each set of speakers."""

    sets: Sequence[Sequence[int] | np.ndarray] = ((),)
    log_share: np.ndarray = field(default_factory=lambda: np.zeros(1))

    def data(self) -> Data:
        """Return the sets' members end to end."""
        return {
            "member": np.concatenate([np.asarray(each, dtype=int) for each in self.sets]),
            "set": np.repeat(np.arange(len(self.sets)), list(map(len, self.sets))),
            "log_share": self.log_share,
        }


@dataclass(frozen=True)
class Approximation:
    """Nodes that suit a posterior, its mode, and a root of its covariance there."""

    grid: Data
    mode: np.ndarray
    root: np.ndarray


@dataclass(frozen=True)
class Problem:
    """What is sampled."""

    label: str
    factor: Factor
    data: Data
    coords: Coords
    n_speakers: int
    omission: Omission = field(default_factory=Omission)

    def without(self, speakers: Sequence[int] | np.ndarray) -> Problem:
        return replace(self, omission=Omission([speakers]))

    def posterior(self, grid: Data) -> Posterior:
        data = self.data | grid | self.omission.data()
        return compiled(self.factor, data, self.coords).bind(data, self.coords)

    @threadpool_limits.wrap(1)
    def approximate(self) -> Approximation:
        factor, grid, mode = self.factor, self.factor.grid(), None
        self._check_shapes(grid)
        for _ in range(20):
            posterior = self.posterior(grid)
            mode = _mode(posterior, mode, self.label)
            root = _covariance_root(posterior, mode)
            *_, records = posterior.evaluate(mode + 2.5 * np.vstack([0 * mode, root.T, -root.T]))
            _, nearby, _ = posterior.unpack(records)
            needed = factor.grid(nearby, [self.data], None, GRID_TOLERANCE / 3)
            was_enough = not grid or factor.grid(nearby, [self.data], grid, GRID_TOLERANCE) is grid
            grid = needed
            if was_enough:
                break
        return Approximation(grid, np.asarray(mode), root)

    def _check_shapes(self, grid: Data) -> None:
        """Try the density in NumPy, whose errors say more than compiled code's."""
        theta = {
            name: np.full((2, *(len(self.coords[dim]) for dim in prior.dims)), 0.3)
            for name, prior in self.factor.priors_in_force().items()
        }
        try:
            with np.errstate(all="ignore"):
                shape = self.factor.log_marginal(NUMPY, theta, self.data | grid).shape
            if shape != (self.n_speakers, 2):
                raise ValueError(
                    f"it has the shape {shape} for {self.n_speakers} speakers, 2 draws"
                )
        except (ValueError, IndexError) as error:
            raise RefusalError(
                f"The model's density for '{self.label}' is not one value for each speaker and "
                f"draw: {error}. Check its formulas, and the dims of its priors."
            ) from error


def _costs(posterior: Posterior, points: np.ndarray) -> np.ndarray:
    """Return minus the log density and its gradient, with a flat wall where they are not finite."""
    costs = -np.column_stack(posterior.evaluate(points)[:2])
    costs[~np.isfinite(costs).all(axis=1)] = [1e300, *np.zeros(posterior.size)]
    return costs


def _mode(posterior: Posterior, start: np.ndarray | None, label: str) -> np.ndarray:
    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        (row,) = _costs(posterior, point[None])
        return row[0], row[1:]

    # Not 0, where a folded scale has no slope.
    mode = np.full(posterior.size, 0.3) if start is None else start
    if cost(mode)[0] == 1e300:
        raise RefusalError(
            f"The density of '{label}' is not finite where sampling starts. Check that the "
            "priors' parameters are valid, and that a scale's prior allows only positive values."
        )
    # Short legs keep the line search away from extreme values, where densities overflow.
    for _ in range(30):
        limits = np.column_stack([mode - 2, mode + 2])
        previous, mode = mode, minimize(cost, mode, jac=True, method="L-BFGS-B", bounds=limits).x
        if np.abs(mode - previous).max() < 1.99:
            break
    return mode


def _covariance_root(posterior: Posterior, mode: np.ndarray) -> np.ndarray:
    # Curvature is measured across a standard deviation, since a scale's mode may be flat or a cusp.
    # It starts narrow, so that no step leaps from a small scale to its mirror image.
    root = 0.002 * np.eye(posterior.size)
    for _ in range(9):
        slopes = (_costs(posterior, mode + root.T) - _costs(posterior, mode - root.T))[:, 1:]
        hessian = slopes @ root / 2
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        root = root @ (axes * np.maximum(curvature, 0.08) ** -0.35) @ axes.T
    return root
