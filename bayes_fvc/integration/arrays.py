"""One set of array functions over NumPy and over PyTensor, so that a density is written once.

Models receive one of these as `xp`. Sampling passes PyTensor's, and scoring passes NumPy's, which
waits for no compiler. Names that are not defined here fall through to the library.
"""

from threading import RLock
from typing import Any

import numpy as np
from scipy import sparse, special

from bayes_fvc import integration
from bayes_fvc.lazy import Library
from bayes_fvc.threads import blocks

pt = Library("pytensor.tensor")

type Array = Any  # a NumPy array or a PyTensor variable
type Arrays = NumPyArrays | TensorArrays


class NumPyArrays:
    """NumPy, with the few functions that PyTensor has and NumPy lacks."""

    gammaln = staticmethod(special.gammaln)
    sigmoid = staticmethod(special.expit)

    def __getattr__(self, name: str) -> Any:
        return getattr(np, name)

    @staticmethod
    def softplus(x: Array) -> Array:
        return np.logaddexp(0.0, x)

    @staticmethod
    def logsumexp(x: Array, axis: int | tuple[int, ...], keepdims: bool = False) -> Array:
        # Several times as fast as SciPy's, which also serves signs and complex numbers.
        peak = np.maximum(x.max(axis=axis, keepdims=True), np.finfo(float).min)
        shifted = x - peak
        with np.errstate(divide="ignore"):
            total = np.log(np.exp(shifted, out=shifted).sum(axis=axis, keepdims=True)) + peak
        return total if keepdims else total.squeeze(axis)

    @staticmethod
    def take_rows(values: Array, rows: Array) -> Array:
        return values[rows]

    @staticmethod
    def sum_by(values: Array, group: Array, rows: Array | None = None) -> Array:
        """Sum `values[rows]` along the first axis by `group`, which runs 0, ..., 0, 1, ..."""
        if group[-1] + 1 == len(group):
            return values if rows is None else values[rows]
        # A sparse product is many times as fast as `np.add.reduceat` on wide rows.
        rows = np.arange(len(group)) if rows is None else rows
        members = sparse.csr_array(
            (np.ones(len(group)), (group, rows)), (group[-1] + 1, len(values))
        )
        return (members @ values.reshape(len(values), -1)).reshape(-1, *values.shape[1:])


class TensorArrays:
    """PyTensor, imported when it is first used."""

    def __getattr__(self, name: str) -> Any:
        return getattr(pt, name)

    def equal(self, left: Array, right: Array) -> Array:
        return self.eq(left, right)

    def take_rows(self, values: Array, rows: Array) -> Array:
        return self.sum_by(values, self.arange(rows.shape[0]), rows, rows.shape[0])

    def sum_by(
        self, values: Array, group: Array, rows: Array | None = None, size: Array | None = None
    ) -> Array:
        rows = self.arange(group.shape[0]) if rows is None else rows
        size = group[-1] + 1 if size is None else size
        return integration.kernel_ops.MoveRows()(
            values.astype(float), rows, group, size.astype("int64")
        )

    def logsumexp(self, x: Array, axis: int | tuple[int, ...], keepdims: bool = False) -> Array:
        for each in np.atleast_1d(axis).tolist():
            if x.type.shape[each] != 1:
                totals: Any = integration.kernel_ops.LogSumExp()(x.swapaxes(each, -1))
                x = totals[0].swapaxes(each, -1)
        return x if keepdims else x.squeeze(axis)


NUMPY = NumPyArrays()
TENSOR = TensorArrays()
# A PyTensor function keeps its inputs in itself, and a Dask worker may run several tasks at once.
PYTENSOR_LOCK = RLock()


def log_dot(left: np.ndarray, right: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return `logsumexp(left[x] + right[y])` along the rows, by one matrix product."""
    left_peak, right_peak = left.max(axis=1), right.max(axis=1)
    scaled_left, scaled_right = left - left_peak[:, None], right - right_peak[:, None]
    product = np.exp(scaled_left, out=scaled_left) @ np.exp(scaled_right, out=scaled_right).T
    sums = product[x, y]
    underflowed = np.flatnonzero(sums < 1e-280)
    result = np.log(np.maximum(sums, 1e-280)) + left_peak[x] + right_peak[y]
    for block in blocks(len(underflowed), left.shape[1]):
        pairs = underflowed[block]
        result[pairs] = NUMPY.logsumexp(left[x[pairs]] + right[y[pairs]], axis=1)
    return result
