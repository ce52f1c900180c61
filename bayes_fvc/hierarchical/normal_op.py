"""The three-level normal density as a PyTensor operation, so that NUTS runs the scoring kernel."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import disconnected_type
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import numba_njit, register_funcify_and_cache_key

from bayes_fvc.hierarchical import normal_kernels

_N_LEVELS = 4


def _evaluate(*arrays: np.ndarray) -> tuple:
    mean, root, recording, replicate, centre, scatter, weight, freedom, condition, sample, kept = (
        arrays
    )
    levels = (mean.copy(), root.copy(), recording.copy(), replicate.copy())  # now contiguous
    data = (centre, scatter, weight, freedom, condition)
    return normal_kernels.value_and_gradient(levels, data, sample, kept)


class NormalMarginal(Op):
    """Each sample's log m. The last input weighs the samples in the four gradient outputs."""

    __props__ = ()

    def make_node(self, *inputs: Any) -> Apply:
        tensors = [pt.as_tensor_variable(each) for each in inputs]
        return Apply(self, tensors, [pt.dvector(), *(pt.dtensor3() for _ in range(_N_LEVELS))])

    def perform(self, node: Apply, inputs: Any, output_storage: Any) -> None:
        for cell, value in zip(output_storage, _evaluate(*inputs), strict=True):
            cell[0] = value

    def connection_pattern(self, node: Apply) -> list[list[bool]]:
        return [
            [position < _N_LEVELS, *[False] * _N_LEVELS] for position in range(len(node.inputs))
        ]

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        # When the cotangent is the weights themselves, PyTensor merges this with the forward call.
        gradients: Any = self(*inputs[:-1], cotangents[0])
        return [*gradients[1:], *(disconnected_type() for _ in inputs[_N_LEVELS:])]


@register_funcify_and_cache_key(NormalMarginal)
def _for_numba(op: NormalMarginal, node: Apply, **kwargs: Any) -> tuple[Callable, str]:
    # PyTensor's cache never looks at source code, so the key must.
    sources = (Path(name).read_bytes() for name in (normal_kernels.__file__, __file__))
    return numba_njit(_evaluate), hashlib.sha256(b"".join(sources)).hexdigest()
