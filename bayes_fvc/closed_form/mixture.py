"""The LR of two samples' means, when speakers' true means follow a mixture of normal kernels."""

import numpy as np

from bayes_fvc.closed_form.covariances import Estimates, Means

# Kernels this far below the nearest add nothing, and exp is slow where it underflows.
_NEGLIGIBLE = -100.0
# Stands for ln 0 in a matrix product, where minus infinity could give NaN.
_LOG_ZERO = -1e300


class Mixture:
    """Each reference's distribution of true means.

    `centres` is (reference, kernel, feature), or has one reference that stands for all. `weights`
    is (reference, kernel). A kernel's covariance is the between-speaker one times the square of
    `bandwidth` (reference,).
    """

    def __init__(
        self, estimates: Estimates, centres: np.ndarray, weights: np.ndarray, bandwidth: np.ndarray
    ) -> None:
        self._estimates = estimates
        self._variance = bandwidth[:, None] ** 2 * estimates.between
        self._log_total_weight = np.log(weights.sum(axis=1, keepdims=True))
        # This is by far the largest array, so its parts are computed in place.
        n_references, n_axes = self._variance.shape
        self._kernels = np.empty((n_references, 2 * n_axes + 1, weights.shape[1]))
        self._centres, squares = self._kernels[:, :n_axes], self._kernels[:, n_axes:-1]
        self._log_weights = self._kernels[:, -1]
        estimates.project(centres, out=self._centres)
        np.square(self._centres, out=squares)
        self._log_weights[:] = _LOG_ZERO
        np.log(weights, out=self._log_weights, where=weights > 0)

    def log10_lr(self, known: Means, questioned: Means) -> np.ndarray:
        """Score samples (reference, known) against (reference, questioned), all with all."""
        x, y = self._estimates.project(known.mean), self._estimates.project(questioned.mean)
        apart = (
            self._log_density(x, known.n_rows)[:, :, None]
            + self._log_density(y, questioned.n_rows)[:, None, :]
        )
        n_references, n_axes, _ = x.shape
        x, y = x[:, :, :, None], y[:, :, None, :]
        n_x, n_y = known.n_rows[:, :, None], questioned.n_rows[:, None, :]
        pooled_mean = (n_x[:, None] * x + n_y[:, None] * y) / (n_x + n_y)[:, None]
        together = self._log_density(
            pooled_mean.reshape(n_references, n_axes, -1), (n_x + n_y).reshape(n_references, -1)
        ).reshape(apart.shape)
        variance = 1 / n_x + 1 / n_y
        similarity = -(n_axes * np.log(variance) + ((x - y) ** 2).sum(axis=1) / variance) / 2
        return (similarity + together - apart) / np.log(10)

    def draw(self, n_speakers: int, rng: np.random.Generator) -> np.ndarray:
        """Draw true means (speaker, axis) from the first reference's mixture."""
        shares = np.exp(self._log_weights[0] - self._log_total_weight[0])
        centres = rng.choice(self._centres[0].T, n_speakers, p=shares)
        return rng.normal(centres, np.sqrt(self._variance[0]))

    def _log_density(self, means: np.ndarray, n_rows: np.ndarray) -> np.ndarray:
        """Return ln f (reference, sample) of means (reference, axis, sample), but for 2 pi."""
        precision = 1 / (1 / n_rows[:, None, :] + self._variance[:, :, None])
        pull = precision * means
        # Expanding the squared distances makes them one matrix product. No digits are lost,
        # because the kernels are nearly as wide as their centres are spread about zero.
        factors = np.concatenate([pull, -precision / 2, np.ones_like(pull[:, :1])], axis=1)
        exponent = self._kernels.mT @ factors
        peak = exponent.max(axis=1)
        exponent -= peak[:, None, :]
        np.exp(np.maximum(exponent, _NEGLIGIBLE, out=exponent), out=exponent)
        own = (np.log(precision) - pull * means).sum(axis=1) / 2
        return own + peak + np.log(exponent.sum(axis=1)) - self._log_total_weight
