"""Coordinates in which the posterior of theta and of all speakers' own values is nearly round."""

from __future__ import annotations

import numpy as np
from scipy import sparse

from bayes_fvc.integration.general.density import Density
from bayes_fvc.integration.general.modes import times
from bayes_fvc.integration.general.proposals import Landscape, peak_at

# In standard deviations of a parameter: where the own values' response to it is measured.
_REACH = 1.5
_LEAST_BEND, _MOST_BEND = 1e-3, 2.0


class Frame:
    """A map from z to theta and the own values. Its Jacobian is constant, so no density changes.

    Own values follow theta, and each speaker's are decorrelated, so NUTS needs few steps. They
    follow each parameter along an exponential, as they do a spread that is sampled as its log.
    """

    def __init__(
        self,
        theta: np.ndarray,
        root: np.ndarray,
        own: np.ndarray,
        own_root: sparse.csr_array,
        response: np.ndarray,
        bend: np.ndarray,
    ) -> None:
        self._theta, self._root, self._own, self._response = theta, root, own, response
        self._own_root, self._transposed = own_root, sparse.csr_array(own_root.T)
        self._bend, self.size = bend, len(theta) + len(own)

    @classmethod
    def plain(cls, theta: np.ndarray, own: np.ndarray) -> Frame:
        """PyMC's own coordinates, in which chains start within 1 of its initial point."""
        own_root, still = (
            sparse.eye_array(len(own), format="csr") / 2,
            np.zeros((len(own), len(theta))),
        )
        return cls(theta, np.eye(len(theta)) / 2, own, own_root, still, np.zeros(len(theta)))

    @classmethod
    def around(cls, density: Density, theta: np.ndarray, root: np.ndarray) -> Frame:
        """Suit a posterior in which theta has this centre and this root of its covariance."""
        peak = peak_at(density, theta, Landscape(density, theta, np.random.default_rng(0)).peaks[0])
        slope, reach = (
            density.with_slope(theta, peak.centre)[1],
            _REACH * np.linalg.norm(root, axis=1),
        )
        response, bend = np.empty((len(density.own), len(theta))), np.empty(len(theta))
        for number, step in enumerate(np.diag(reach)):
            up, down = (
                times(peak.root.mT, density.with_slope(theta + each, peak.centre)[1] - slope)
                for each in (step, -step)
            )
            ratio = np.log((np.linalg.norm(up) + 1e-6) / (np.linalg.norm(down) + 1e-6))
            rate = np.copysign(np.clip(abs(ratio), _LEAST_BEND, _MOST_BEND), ratio)
            response[:, number] = times(peak.root, up - down)[density.present] / (2 * np.sinh(rate))
            bend[number] = rate / reach[number]
        sized = zip(peak.root, density.sizes, strict=True)
        blocks = [sparse.coo_array(each[:size, :size]) for each, size in sized]
        own_root = sparse.csr_array(sparse.block_diag(blocks))
        return cls(theta, root, peak.centre[density.present], own_root, response, bend)

    def point(self, z: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return theta and the own values."""
        offset = self._root @ z[: len(self._theta)]
        followed = self._response @ np.expm1(self._bend * offset)
        return self._theta + offset, self._own + followed + self._own_root @ z[len(offset) :]

    def slope(self, theta: np.ndarray, by_theta: np.ndarray, by_own: np.ndarray) -> np.ndarray:
        """Turn the gradients by theta and by the own values into that by z."""
        following = self._bend * np.exp(self._bend * (theta - self._theta))
        total = by_theta + following * (by_own @ self._response)
        return np.concatenate([total @ self._root, self._transposed @ by_own])


def spread_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of (draw, value) points and a root of their covariance, a little shrunk."""
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    ridge = 0.02 * np.diag(covariance) + 1e-12
    return points.mean(axis=0), np.linalg.cholesky(covariance + np.diag(ridge))
