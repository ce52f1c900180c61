"""Covariances within and between speakers, by Morrison's estimator, for many references at once.

A reference is a weight for each speaker of a corpus: one, zero for a speaker left out, or the
number of times that a resample drew them. Nothing is ever subtracted from a total, so a speaker
who is left out leaves no trace, however wild their values.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.closed_form.reference import sum_by_sample
from bayes_fvc.data.degeneracy import deviations, is_degenerate
from bayes_fvc.data.recordings import Recordings


@dataclass(frozen=True)
class Means:
    """Samples reduced to all that a two-level model uses of them. Leading axes are free."""

    mean: np.ndarray  # (..., feature)
    n_rows: np.ndarray  # (...)

    @classmethod
    def of(cls, recordings: Recordings) -> Means:
        """Pool the rows of each sample."""
        n_rows = sum_by_sample(recordings, np.ones(len(recordings.values)))
        return cls(sum_by_sample(recordings, recordings.values) / n_rows[:, None], n_rows)

    def __getitem__(self, samples: np.ndarray) -> Means:
        return Means(self.mean[samples], self.n_rows[samples])


@dataclass(frozen=True)
class Estimates:
    """Each reference's mean and covariances, held as the axes that make both diagonal.

    On those axes the within-speaker covariance is the identity.
    """

    n_speakers: np.ndarray  # (reference,)
    mean: np.ndarray  # (reference, feature), of the speakers' means
    axes: np.ndarray  # (reference, axis, feature)
    estimated_between: np.ndarray  # (reference, axis) variances, which may be negative

    def __getitem__(self, references: np.ndarray) -> Estimates:
        return Estimates(
            self.n_speakers[references],
            self.mean[references],
            self.axes[references],
            self.estimated_between[references],
        )

    @property
    def between(self) -> np.ndarray:
        """The between-speaker variance on each axis, with negative estimates raised to zero."""
        return np.maximum(self.estimated_between, 0)

    @property
    def repaired(self) -> np.ndarray:
        """Which references' between-speaker covariance was not positive definite."""
        return (self.estimated_between <= 0).any(axis=1)

    def project(self, points: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        """Turn points (reference, point, feature) into coordinates (reference, axis, point)."""
        coordinates = np.matmul(self.axes, np.ascontiguousarray(points.mT), out=out)
        coordinates -= self.axes @ self.mean[:, :, None]
        return coordinates


class SpeakerSums:
    """What each speaker of a corpus adds to the estimates."""

    def __init__(self, corpus: Recordings) -> None:
        pooled = corpus.by_speaker()
        self.means = Means.of(pooled)
        spread = deviations(corpus.values, corpus.row_speaker)
        self._scatter = sum_by_sample(pooled, _outer(spread))
        self._covariance = self._scatter / np.maximum(self.means.n_rows - 1, 1)[:, None, None]
        # Products of means lose digits unless the origin is among the speakers.
        self._origin = np.median(self.means.mean, axis=0)
        self._offset = self.means.mean - self._origin
        self._products = _outer(self._offset)

    def degenerate(self, weights: np.ndarray) -> np.ndarray:
        """Say which references (reference, speaker) have a singular within-speaker covariance."""
        return is_degenerate(_weighted(weights, self._scatter))

    def estimate(self, weights: np.ndarray) -> Estimates:
        """Estimate each reference (reference, speaker). None may be degenerate."""
        n_speakers = weights.sum(axis=1)
        n_rows = (weights @ self.means.n_rows)[:, None, None]
        n_single = (weights @ (self.means.n_rows == 1))[:, None, None]
        m = n_speakers[:, None, None]
        within = _weighted(weights, self._scatter) / (n_rows - m)
        offset = weights @ self._offset / n_speakers[:, None]
        of_means = (_weighted(weights, self._products) - m * _outer(offset)) / (m - 1)
        # A speaker with one row has no covariance of their own, so the pooled one stands in.
        between = of_means - (_weighted(weights, self._covariance) + n_single * within) / n_rows
        whitening = _inverse_root(within)
        variances, rotation = np.linalg.eigh(whitening @ between @ whitening.mT)
        return Estimates(n_speakers, self._origin + offset, rotation.mT @ whitening, variances)


def _inverse_root(covariance: np.ndarray) -> np.ndarray:
    # Inverting on the scale of correlations keeps features of very different sizes accurate.
    scale = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2))
    root = np.linalg.cholesky(covariance) / scale[:, :, None]
    return np.linalg.inv(root) / scale[:, None, :]


def _weighted(weights: np.ndarray, matrices: np.ndarray) -> np.ndarray:
    return np.tensordot(weights, matrices, axes=1)


def _outer(vectors: np.ndarray) -> np.ndarray:
    return vectors[:, :, None] * vectors[:, None, :]
