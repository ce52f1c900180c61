"""Changes to a PyTensor graph that make it quicker to compile and to run."""

import hashlib
from collections.abc import Callable
from typing import Any

import numpy as np
from pytensor.compile.mode import get_mode
from pytensor.graph import Apply, Constant, FunctionGraph, node_rewriter, rewrite_graph
from pytensor.graph.rewriting.basic import in2out
from pytensor.link.numba.cache import compile_numba_function_src
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key
from pytensor.tensor.math import Sum
from pytensor.tensor.shape import Shape, Shape_i

# `log1p` takes three times as long as `log`, so a density that asks for `log` gets it.
_NEVER = "local_log1p"


def simplified(graph: Any, *further: str) -> Any:
    """Return the graph in PyTensor's stable form, without PyMC's checks of parameters."""
    included = ["canonicalize", "stabilize", "local_remove_check_parameter", *further]
    return rewrite_graph(graph, include=included, exclude=[_NEVER])


def fixed_inputs(outputs: list[Any], values: list[Any]) -> list[Any]:
    """Return the variables that depend only on data and sizes, where they meet the `values`."""
    varying, fixed = set(values), []
    for node in FunctionGraph(outputs=outputs, clone=False).toposort():
        is_size = isinstance(node.op, Shape | Shape_i) and node.inputs[0] in values
        if not is_size and not varying.isdisjoint(node.inputs):
            varying.update(node.outputs)
            fixed += node.inputs
    unique = dict.fromkeys([*fixed, *outputs])
    return [each for each in unique if each not in varying and not isinstance(each, Constant)]


class _LoopSum(Sum):
    """One nest of loops. PyTensor writes one for each memory layout, which takes seconds a sum."""


@register_funcify_and_cache_key(_LoopSum)
def _for_numba(op: _LoopSum, node: Apply, **kwargs: Any) -> tuple[Callable, str]:
    axes = range(node.inputs[0].type.ndim)
    kept = [] if op.axis is None else [axis for axis in axes if axis not in op.axis]
    lines = [
        "def total(x):",
        f" sums = np.zeros(({''.join(f'x.shape[{axis}], ' for axis in kept)}))",
        *(f"{' ' * axis} for i{axis} in range(x.shape[{axis}]):" for axis in axes),
        f"{' ' * len(axes)} sums[({''.join(f'i{axis}, ' for axis in kept)})]"
        f" += x[({''.join(f'i{axis}, ' for axis in axes)})]",
        " return sums",
    ]
    source = "\n".join(lines)
    function = compile_numba_function_src(source, "total", {"np": np})
    return numba_njit(function), hashlib.sha256(source.encode()).hexdigest()


@node_rewriter([Sum])
def _sum_by_loops(graph: FunctionGraph, node: Apply) -> list[Any] | None:
    if type(node.op) is not Sum or node.outputs[0].type.dtype != "float64":
        return None
    return [_LoopSum(node.op.axis, "float64")(*node.inputs)]


FOR_NUMBA: Any = (
    get_mode("NUMBA")
    .including("local_remove_check_parameter", "local_remove_all_assert")
    .excluding(_NEVER)
    .register((in2out(_sum_by_loops), 1000))  # last, for the sums that no fusion has absorbed
    .provided_optimizer
)
