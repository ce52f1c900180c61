"""A PyTensor graph as a C function that nutpie calls directly, cached on disk for any data.

nutpie's own PyMC front end builds a wrapper that numba cannot cache, which costs seconds in every
process, and it fixes the parameters' sizes. Its Python front end holds the GIL at every step.
Here each array's address and shape are read from a table, so new data compile nothing.
"""

from __future__ import annotations

import ctypes
import gc
import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any

import numba
import numpy as np
import pytensor
from numba.extending import intrinsic
from pytensor.compile.mode import Mode
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_funcify_and_cache_key, numba_njit
from pytensor.link.numba.linker import NumbaLinker

from bayes_fvc.inference.rewrites import FOR_NUMBA
from bayes_fvc.integration.kernels import kernel, source_key
from bayes_fvc.threads import blocks, in_threads

_DOUBLES = numba.types.CPointer(numba.double)
# nutpie's: the number of parameters, the point, the gradient, the log density, and our table.
_SIGNATURE = numba.int64(numba.uint64, _DOUBLES, _DOUBLES, _DOUBLES, numba.types.voidptr)
_PLAIN_CALL = ctypes.CFUNCTYPE(ctypes.c_int64, ctypes.c_uint64, *[ctypes.c_void_p] * 4)
_POINTS_IN_PART = 60


@intrinsic
def _pointer(context: Any, address: Any) -> tuple[Any, Callable]:
    def cast(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.inttoptr(arguments[0], context.get_value_type(numba.types.voidptr))

    return numba.types.voidptr(address), cast


@kernel
def _to_point(z: np.ndarray, centre: np.ndarray, axes: np.ndarray, point: np.ndarray) -> None:
    for i in range(len(z)):
        point[i] = centre[i]
    for k in range(len(z)):
        for i in range(len(z)):
            point[i] += z[k] * axes[k, i]


@kernel
def _from_point(record: np.ndarray, root: np.ndarray, result: np.ndarray) -> int:
    """Write the gradient by z, and as much more of the record as fits. Return nutpie's status."""
    size, total = len(root), record[0]
    for k in range(len(result)):
        result[k] = 0.0 if k < size else record[1 + k]
    for i in range(size):
        total += record[1 + i]
        for k in range(size):
            result[k] += record[1 + i] * root[i, k]
    return 0 if np.isfinite(total) else 3  # a positive status makes the step a divergence


@numba_njit
def _append(record: np.ndarray, at: int, values: np.ndarray) -> int:
    for index in np.ndindex(values.shape):  # numba's `flat` misreads a strided array of no axes
        if at < len(record):
            record[at] = values[index]
        at += 1
    return at


class _KeepingLinker(NumbaLinker):
    """Hands back the graph's Python function and its cache key, with nothing compiled yet."""

    def fgraph_convert(self, fgraph: Any, *ignored: Any, **kwargs: Any) -> Any:
        return numba_funcify_and_cache_key(fgraph, **kwargs)

    def jit_compile(self, fn_and_cache: Any) -> Any:
        return fn_and_cache


class NativeFunction:
    """`outputs` are the log density, its gradient by each of `values`, and anything to record."""

    @pytensor.config.change_flags(numba__fastmath=False)  # see `kernels.kernel`
    def __init__(self, values: Sequence[Any], fixed: Sequence[Any], outputs: Sequence[Any]) -> None:
        inputs = [*values, *fixed]
        given: Any = [pytensor.In(each, borrow=True) for each in inputs]
        wanted: Any = [pytensor.Out(each, borrow=True) for each in outputs]
        mode = Mode(_KeepingLinker(), FOR_NUMBA)
        graph, key = pytensor.function(given, wanted, mode=mode, on_unused_input="ignore").vm.jit_fn
        source = _entry_source(graph.py_func, inputs)
        names = globals() | graph.py_func.__globals__ | {"np": np}
        kinds = [(each.type.ndim, each.type.dtype) for each in inputs]
        stamp = source_key(__file__, f"{key}{kinds}")
        entry = compile_numba_function_src(source, "entry", names, cache_key=stamp)
        gc.disable()  # compiling makes millions of objects, and a tenth of its time would go here
        try:
            self.entry: Any = numba.cfunc(_SIGNATURE, cache=key is not None)(entry)
        finally:
            gc.enable()


def _entry_source(graph: Any, inputs: Sequence[Any]) -> str:
    """Write the function that reads a `Call`'s table, and runs the graph.

    The graph's body is pasted in, because numba optimises all that a function calls once more for
    each caller. No name that PyTensor chooses has two underscores together.
    """
    _, *body, returned = graph.__source__.splitlines()
    views, at = [], 5
    for name, each in zip(inspect.signature(graph).parameters, inputs, strict=True):
        shape = "".join(f"table__[{at + 2 + axis}], " for axis in range(each.type.ndim))
        address = f"_pointer(table__[{at}] + table__[{at + 1}] * here__)"
        views.append(f"{name} = numba.carray({address}, ({shape}), np.{each.type.dtype})")
        at += 2 + each.type.ndim
    outputs = returned.strip().removeprefix("return ").split(", ")
    lines = [
        "def entry(size__, z__, result__, density__, given__):",
        "density__[0] = np.nan",  # what remains if the graph raises
        f"table__, n__ = numba.carray(given__, ({at},), np.int64), np.int64(size__)",
        "centre__ = numba.carray(_pointer(table__[2]), (n__,), np.float64)",
        "root__ = numba.carray(_pointer(table__[3]), (n__, n__), np.float64)",
        "axes__ = numba.carray(_pointer(table__[4]), (n__, n__), np.float64)",
        "point__, record__, at__ = np.empty(n__), np.empty(1 + table__[0]), np.int64(0)",
        "_to_point(numba.carray(z__, (n__,)), centre__, axes__, point__)",
        "here__ = np.int64(point__.ctypes.data)",
        *views,
        *map(str.strip, body),
        *(f"at__ = _append(record__, at__, {name})" for name in outputs),
        "if at__ != len(record__): return 3",
        "density__[0] = record__[0] + 0 * point__[0]",  # numba frees an array after its last use
        "return _from_point(record__, root__, numba.carray(result__, (table__[1],)))",
    ]
    return "\n    ".join(lines)


@dataclass(frozen=True, eq=False)
class Call:
    """A native function with its data, as a function of z, where the point is centre + root z."""

    function: NativeFunction
    value_shapes: tuple[tuple[int, ...], ...]
    fixed: tuple[np.ndarray, ...]
    n_recorded: int
    centre: np.ndarray
    root: np.ndarray

    @property
    def size(self) -> int:
        return len(self.centre)

    @cached_property
    def gradient_table(self) -> np.ndarray:
        """The table that asks for the gradient alone. It is valid while this object lives."""
        entries = [self.size + self.n_recorded, self.size]
        entries += [each.ctypes.data for each in self._frame]
        offset = 0
        for shape in self.value_shapes:
            entries += [8 * offset, 1, *shape]
            offset += prod(shape)
        for array in self.fixed:
            entries += [array.ctypes.data, 0, *array.shape]
        return np.array(entries, dtype=np.int64)

    def evaluate(self, points: np.ndarray) -> np.ndarray:
        """Return a row for each z: the log density, then its gradient, then what is recorded."""
        points, table = np.ascontiguousarray(points, dtype=float), self.gradient_table.copy()
        table[1] = table[0]
        rows = np.full((len(points), 1 + table[0]), np.nan)
        entry = _PLAIN_CALL(self.function.entry.address)
        source, target, given = points.ctypes.data, rows.ctypes.data, table.ctypes.data

        def fill(block: slice) -> None:
            for row in range(len(points))[block]:
                start = target + row * rows.strides[0]
                entry(self.size, source + 8 * row * self.size, start + 8, start, given)

        in_threads(fill, blocks(len(points), 1, _POINTS_IN_PART))
        return rows

    @cached_property
    def _frame(self) -> list[np.ndarray]:
        return [np.array(each, float, order="C") for each in (self.centre, self.root, self.root.T)]
