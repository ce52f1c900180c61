"""Coordinates in which the posterior of theta and of all speakers' own values is nearly round."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse, stats

from bayes_fvc.inference.problem import Approximation
from bayes_fvc.integration.general.density import Density
from bayes_fvc.integration.general.modes import times
from bayes_fvc.integration.general.proposals import Landscape, peak_at

# In standard deviations of a parameter: where the own values' response to it is measured.
_REACH = 1.5
_LEAST_BEND, _MOST_BEND = 1e-3, 2.0
# The share of a typical spread above which it is sampled as itself, and below which as its log.
_KNEE = 0.3
# A log that varies less than this is nearly a straight line already.
_WIDE = 0.25
# Further below its median than both this and so many standard deviations, a log spread leaves a
# density that is rounding error. Its false peaks would trap a chain, so that is a divergence.
_ABYSS, _ABYSS_IN_SDS = 12.0, 8.0

# Gives the log density at theta and the own values, and its gradients by each.
type Slopes = Callable[[np.ndarray, np.ndarray], tuple[float, np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Pilot(Approximation):
    """Rough draws of theta, with their mean and a root of their covariance."""

    points: np.ndarray

    @classmethod
    def of(cls, points: np.ndarray) -> Pilot:
        return cls({}, points.mean(axis=0), _root(points), points)


class Frame:
    """A map from z to theta and the own values, under which NUTS needs few steps.

    The log of a spread that may be near zero has an endless tail, which chains cross slowly, so
    such a parameter is straightened. Own values follow each parameter along an exponential, as
    they do that log, and each speaker's are decorrelated.
    """

    def __init__(self, density: Density, pilot: Pilot) -> None:
        self._straighten(pilot.points)
        theta, reach = self._theta, _REACH * pilot.points.std(axis=0) + 1e-6
        peak = peak_at(density, theta, Landscape(density, theta, np.random.default_rng(0)).peaks[0])
        slope = density.with_slope(theta, peak.centre)[1]
        self._response, self._bend = np.empty((len(density.own), len(theta))), np.empty(len(theta))
        for number, step in enumerate(np.diag(reach)):
            up, down = (
                times(peak.root.mT, density.with_slope(theta + each, peak.centre)[1] - slope)
                for each in (step, -step)
            )
            ratio = np.log((np.linalg.norm(up) + 1e-6) / (np.linalg.norm(down) + 1e-6))
            rate = np.copysign(np.clip(abs(ratio), _LEAST_BEND, _MOST_BEND), ratio)
            moved = times(peak.root, up - down)[density.present]
            self._response[:, number] = moved / (2 * np.sinh(rate))
            self._bend[number] = rate / reach[number]
        sized = zip(peak.root, density.sizes, strict=True)
        blocks = sparse.block_diag([sparse.coo_array(each[:size, :size]) for each, size in sized])
        self._own_root, self._transposed = sparse.csr_array(blocks), sparse.csr_array(blocks.T)
        self._own = peak.centre[density.present]
        self._floor = theta - np.maximum(_ABYSS, _ABYSS_IN_SDS * pilot.points.std(axis=0))

    def at(self, z: np.ndarray, slopes: Slopes) -> tuple[float, np.ndarray, np.ndarray]:
        """Return the log density of z, its gradient, and theta."""
        size, chosen = len(self._theta), self._straightened
        theta, straight, spread = self._unfolded(z[:size])
        if (theta < self._floor).any():
            return -np.inf, np.zeros_like(z), theta
        steepness = np.exp(straight - spread) / spread  # of theta, by the straightened value
        growth = np.expm1(self._bend * (theta - self._theta))
        own = self._own + self._response @ growth + self._own_root @ z[size:]
        height, by_theta, by_own = slopes(theta, own)
        by_theta = by_theta + self._bend * (growth + 1) * (by_own @ self._response)
        by_theta[chosen] = (by_theta[chosen] - 1) * steepness + np.exp(-spread)
        gradient = np.concatenate([by_theta @ self._root, self._transposed @ by_own])
        return float(height + np.log(steepness).sum()), gradient, theta

    def sides(self) -> np.ndarray:
        """Return theta one step up each of its axes in z, and then one step down each."""
        axes = np.eye(len(self._theta))
        return np.array([self._unfolded(each)[0] for each in (*axes, *-axes)])

    def _unfolded(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return theta, with the straightened values and their softplus."""
        theta, chosen = self._centre + self._root @ z, self._straightened
        straight = theta[chosen]
        spread = np.logaddexp(0, straight)
        theta[chosen] = self._theta[chosen] + np.log(_KNEE * spread)
        return theta, straight, spread

    def _straighten(self, points: np.ndarray) -> None:
        """Take the inverse softplus of each parameter's exponential, where that is less skew."""
        self._theta = np.median(points, axis=0)
        spread = np.exp(np.clip(points - self._theta, -30, 30)) / _KNEE
        straight = spread + np.log(-np.expm1(-spread))
        wide = np.flatnonzero(points.std(axis=0) > _WIDE)
        before, after = (np.abs(stats.skew(each[:, wide])) for each in (points, straight))
        self._straightened, points = wide[after < before], points.copy()
        points[:, self._straightened] = straight[:, self._straightened]
        self._centre, self._root = points.mean(axis=0), _root(points)


def _root(points: np.ndarray) -> np.ndarray:
    """Return a root of the covariance of (draw, value) points, a little shrunk to its diagonal."""
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    return np.linalg.cholesky(covariance + np.diag(0.02 * np.diag(covariance) + 1e-12))
