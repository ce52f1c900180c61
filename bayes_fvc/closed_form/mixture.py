"""The LR of two samples' means, when speakers' true means follow a mixture of normal kernels."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_fvc.closed_form.covariances import Estimates, Means

# Kernels this far below the nearest add nothing, and exp is slow where it underflows.
_NEGLIGIBLE = -100.0


@dataclass(frozen=True)
class Mixture:
    """Each reference's distribution of true means, on the axes of its `Estimates`."""

    centres: np.ndarray  # (reference, axis, kernel)
    weights: np.ndarray  # (reference, kernel), each row summing to one
    variance: np.ndarray  # (reference, axis), the same for all kernels

    def log_density(self, means: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
        """Return ln f (reference, sample) of means (reference, axis, sample), but for 2 pi."""
        precision = 1 / (1 / n_rows[:, None, :] + self.variance[:, :, None])
        pull = precision * means
        # Expanding the squared distances makes them one matrix product. No digits are lost,
        # because the kernels are nearly as wide as their centres are spread about zero.
        exponent = self._powers @ np.concatenate([pull, -precision / 2], axis=1)
        exponent += self._log_weights
        peak = exponent.max(axis=1)
        exponent -= peak[:, None, :]
        np.exp(np.maximum(exponent, _NEGLIGIBLE, out=exponent), out=exponent)
        own = (np.log(precision) - pull * means).sum(axis=1) / 2
        return own + peak + np.log(exponent.sum(axis=1))

    def draw(self, n_speakers: int, rng: np.random.Generator) -> np.ndarray:
        """Draw true means (speaker, axis) from the first reference's mixture."""
        centres = rng.choice(self.centres[0].T, n_speakers, p=self.weights[0])
        return rng.normal(centres, np.sqrt(self.variance[0]))

    @cached_property
    def _powers(self) -> np.ndarray:
        return np.concatenate([self.centres, self.centres**2], axis=1).mT

    @cached_property
    def _log_weights(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log(self.weights)[:, :, None]


def log10_lr(estimates: Estimates, mixture: Mixture, known: Means, questioned: Means) -> np.ndarray:
    """Score samples (reference, known) against (reference, questioned), all with all."""
    x, y = estimates.project(known.mean), estimates.project(questioned.mean)
    apart = (
        mixture.log_density(x, known.n_rows)[:, :, None]
        + mixture.log_density(y, questioned.n_rows)[:, None, :]
    )
    n_references, n_axes, _ = x.shape
    x, y = x[:, :, :, None], y[:, :, None, :]
    n_x, n_y = known.n_rows[:, :, None], questioned.n_rows[:, None, :]
    pooled_mean = (n_x[:, None] * x + n_y[:, None] * y) / (n_x + n_y)[:, None]
    together = mixture.log_density(
        pooled_mean.reshape(n_references, n_axes, -1), (n_x + n_y).reshape(n_references, -1)
    ).reshape(apart.shape)
    variance = 1 / n_x + 1 / n_y
    similarity = -(n_axes * np.log(variance) + ((x - y) ** 2).sum(axis=1) / variance) / 2
    return (similarity + together - apart) / np.log(10)
