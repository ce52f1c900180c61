"""Numba kernels as PyTensor operations, and the two sums that every count model is built from.

PyTensor's own indexing and reductions are several times slower, both to compile and to run.
"""

import inspect
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import register_funcify_and_cache_key

from bayes_fvc.integration.kernels import kernel, source_key

# A term this far below the largest, in natural logs, is lost in rounding.
_NEGLIGIBLE = -37.0


class KernelOp(Op):
    """Runs `function`. Only its first output has a gradient, by its first `n_smooth` inputs."""

    __props__ = ()
    function: ClassVar[Any]
    n_smooth: ClassVar[int] = 1

    def output_shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        """Return the outputs' static shapes."""
        raise NotImplementedError

    def gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        """Return the gradient by each smooth input."""
        raise NotImplementedError

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor_variable(each) for each in inputs]
        shapes = self.output_shapes(*tensors)
        return Apply(self, tensors, [pt.tensor(dtype="float64", shape=each) for each in shapes])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        results = type(self).function(*inputs)
        if len(output_storage) == 1:
            results = [results]
        for cell, value in zip(output_storage, results, strict=True):
            cell[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        others = [False] * (len(node.outputs) - 1)
        return [[position < self.n_smooth, *others] for position in range(len(node.inputs))]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        constant = [disconnected_type() for _ in inputs[self.n_smooth :]]
        return [*self.gradients(inputs, outputs, cotangents[0]), *constant]


@register_funcify_and_cache_key(KernelOp)
def _for_numba(op: KernelOp, node: Apply, **kwargs: Any) -> tuple[Callable, str]:
    function = type(op).function
    return function, source_key(inspect.getfile(function.py_func), function.__name__)


@kernel
def _move_rows(
    values: np.ndarray, source: np.ndarray, target: np.ndarray, size: np.ndarray
) -> np.ndarray:
    sums = np.zeros((size.item(), *values.shape[1:]))
    width = values.size // max(len(values), 1)
    given, flat = values.ravel(), sums.ravel()
    if len(source) != len(target):
        raise ValueError("each row needs one group")
    for row in range(len(source)):
        if not (0 <= source[row] < len(values) and 0 <= target[row] < len(sums)):
            raise IndexError("a row or a group is out of range")
        start, end = np.uintp(source[row] * width), np.uintp(target[row] * width)
        for column in range(np.uintp(width)):
            flat[end + column] += given[start + column]
    return sums


class MoveRows(KernelOp):
    """Add row `source[k]` of the values to row `target[k]` of `size` empty rows, for every k."""

    function = _move_rows

    def output_shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        return [(None, *inputs[0].type.shape[1:])]

    def infer_shape(self, node: Apply, shapes: Any) -> list[tuple]:
        return [(node.inputs[3], *shapes[0][1:])]

    def gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        values, source, target, _ = inputs
        return [self(cotangent, target, source, values.shape[0])]


@kernel
def _log_sum_exp(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    totals, shares = np.empty((*terms.shape[:-1], 1)), np.empty(terms.shape)
    given, flat_totals, flat_shares = terms.ravel(), totals.ravel(), shares.ravel()
    rows, width = np.uintp(totals.size), np.uintp(terms.shape[-1])
    for row in range(rows):
        peak = -1e300
        for at in range(row * width, row * width + width):
            peak = max(peak, given[at])
        total = 0.0
        for at in range(row * width, row * width + width):
            gap = given[at] - peak
            flat_shares[at] = 0.0 if gap < _NEGLIGIBLE else np.exp(gap)
            total += flat_shares[at]
        scale = 1 / total
        for at in range(row * width, row * width + width):
            flat_shares[at] *= scale
        flat_totals[row] = peak + np.log(total)
    return totals, shares


class LogSumExp(KernelOp):
    """Sum in logs along the last axis, which stays. The second output is each term's share."""

    function = _log_sum_exp

    def output_shapes(self, *inputs: Any) -> list[tuple[int | None, ...]]:
        shape = inputs[0].type.shape
        return [(*shape[:-1], 1), shape]

    def infer_shape(self, node: Apply, shapes: Any) -> list[tuple]:
        return [(*shapes[0][:-1], 1), shapes[0]]

    def gradients(self, inputs: Any, outputs: Any, cotangent: Any) -> list[Any]:
        return [cotangent * outputs[1]]
