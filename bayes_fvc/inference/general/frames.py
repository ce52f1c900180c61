"""Coordinates in which the posterior of theta and of all speakers' own values is nearly round."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from bayes_fvc.integration.general.density import Density
from bayes_fvc.integration.general.proposals import Landscape, peak_at, response


@dataclass(frozen=True)
class Frame:
    """A linear map from z to theta followed by the own values, which changes no density.

    Own values follow theta, and each speaker's are decorrelated. NUTS then needs a few steps where
    it would need a hundred.
    """

    centre: np.ndarray
    with_theta: np.ndarray  # (value, parameter)
    own_root: sparse.csr_array  # (own value, own value), with a block for each speaker

    @classmethod
    def plain(cls, theta: np.ndarray, own: np.ndarray) -> Frame:
        """PyMC's own coordinates, in which chains start within 1 of its initial point."""
        centre = np.concatenate([theta, own])
        return cls(
            centre,
            np.eye(len(centre), len(theta)) / 2,
            sparse.eye_array(len(own), format="csr") / 2,
        )

    @classmethod
    def around(cls, density: Density, theta: np.ndarray, root: np.ndarray) -> Frame:
        """Suit a posterior in which theta has this centre and this root of its covariance."""
        peak = peak_at(density, theta, Landscape(density, theta, np.random.default_rng(0)).peaks[0])
        follows = response(density, theta, peak, root.T)[density.present]
        blocks = [each[:size, :size] for each, size in zip(peak.root, density.sizes, strict=True)]
        centre = np.concatenate([theta, peak.centre[density.present]])
        return cls(centre, np.vstack([root, follows]), sparse.csr_array(sparse.block_diag(blocks)))

    def point(self, z: np.ndarray) -> np.ndarray:
        size = self.with_theta.shape[1]
        point = self.centre + self.with_theta @ z[:size]
        point[size:] += self.own_root @ z[size:]
        return point


def spread_of(points: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of (draw, value) points and a root of their covariance, a little shrunk."""
    covariance = np.atleast_2d(np.cov(points, rowvar=False))
    ridge = 0.02 * np.diag(covariance) + 1e-12
    return points.mean(axis=0), np.linalg.cholesky(covariance + np.diag(ridge))
