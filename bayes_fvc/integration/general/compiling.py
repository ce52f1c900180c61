"""One compiled function for a model, whatever the corpus.

A model's data are constants in its graph, so each corpus would be compiled anew. Here all that
depends only on the data is computed once and becomes an input. The cache is keyed by the graph that
is left, which is to say by what the function does.
"""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any

import numpy as np
import pytensor
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.basic import MakeVector
from pytensor.tensor.math import All

from bayes_fvc.integration.arrays import PYTENSOR_LOCK
from bayes_fvc.integration.general.variables import AS_WRITTEN

# A length or a whole number from here up may be the corpus's. Smaller ones stay in the graph.
MANY = 8
MODE = "NUMBA"
_MOST_KEPT = 32
_functions: OrderedDict[Hashable, Any] = OrderedDict()

type Derive = Callable[[list[Any], list[Any]], list[Any]]


class Graph:
    """Outputs as a function of `arguments` and of `data`, which are a corpus's arrays."""

    def __init__(self, arguments: Sequence[Any], outputs: Sequence[Any], by_speaker: Any) -> None:
        """`by_speaker` is the argument that holds the speakers' own values."""
        varying, nodes = set(arguments), []
        for node in toposort(outputs):
            are_arrays = all(isinstance(each.type, pt.TensorType) for each in node.outputs)
            if not (are_arrays and varying.isdisjoint(node.inputs)):
                varying.update(node.outputs)
                nodes.append(node)
        checks = {
            node: list(_conditions(node.inputs[1:], varying))
            for node in nodes
            if isinstance(node.op, CheckParameterValue)
        }
        used = (each for node in nodes for each in (*node.inputs, *checks.get(node, ())))
        self._fixed = _evaluated([each for each in dict.fromkeys(used) if each not in varying])
        self._arguments = list(arguments)
        self._inputs: list[Any] = []
        self.data: list[np.ndarray] = []
        self._rebuilt = {each: each for each in arguments}
        of_speakers = {by_speaker}
        for node in nodes:
            if not of_speakers.isdisjoint(node.inputs):
                of_speakers.update(node.outputs)
            if node in checks:
                new = [self._checked(node.inputs[0], checks[node], of_speakers)]
            else:
                new = node.op.make_node(*map(self._stand_in, node.inputs)).outputs
            self._rebuilt |= {
                old: _like(old, each) for old, each in zip(node.outputs, new, strict=True)
            }
        self._outputs = [self._rebuilt[each] for each in outputs]
        self._key = _structure([*self._arguments, *self._inputs], self._outputs)

    def function(self, derive: Derive) -> Callable[..., list[np.ndarray]]:
        """Return a function of the arguments that gives `derive(arguments, outputs)`."""
        key, data = (MODE, derive, self._key), self.data
        with PYTENSOR_LOCK:
            if key not in _functions:
                _functions[key] = pytensor.function(
                    [*self._arguments, *self._inputs],
                    derive(self._arguments, self._outputs),
                    mode=MODE,
                    on_unused_input="ignore",
                    trust_input=True,
                )
            _functions.move_to_end(key)
            compiled = _functions[key]
            if len(_functions) > _MOST_KEPT:
                _functions.popitem(last=False)

        def call(*arguments: np.ndarray) -> list[np.ndarray]:
            with PYTENSOR_LOCK:
                return compiled(*arguments, *data)

        return call

    def _stand_in(self, variable: Any) -> Any:
        """Each use of an array gets an input, since two may be equal in one corpus alone."""
        if variable not in self._fixed:
            return self._rebuilt.get(variable, variable)
        value = self._fixed[variable]
        is_long = max(value.shape, default=0) >= MANY
        if not (is_long or (value.dtype.kind in "iu" and (value >= MANY).any())):
            return pt.constant(value, dtype=value.dtype)
        # PyTensor gives a whole number the smallest type that holds it.
        value = np.array(value, "int64" if value.dtype.kind in "iu" else None, order="C")
        shape = tuple(length if length < MANY else None for length in value.shape)
        self._inputs.append(pt.tensor(dtype=value.dtype.name, shape=shape))
        self.data.append(value)
        return self._inputs[-1]

    def _checked(self, density: Any, conditions: list[Any], of_speakers: set[Any]) -> Any:
        """Make a density zero where its parameters are invalid. PyMC does so for all speakers."""
        checked = self._stand_in(density)
        for condition in conditions:
            first = density.ndim if condition in of_speakers else 0
            holds = self._stand_in(condition)
            if condition.ndim > first:
                holds = holds.all(axis=tuple(range(first, condition.ndim)))
            checked = pt.switch(holds, checked, -np.inf)
        return checked


def _conditions(conditions: Sequence[Any], varying: set[Any]) -> Iterator[Any]:
    """Yield the conditions as they were before they were reduced to one truth value."""
    for each in conditions:
        op = each.owner.op if each.owner else None
        if each in varying and (
            isinstance(op, MakeVector) or (isinstance(op, All) and not each.ndim)
        ):
            yield from _conditions(each.owner.inputs, varying)
        else:
            yield each


def _evaluated(variables: list[Any]) -> dict[Any, np.ndarray]:
    arrays = [each for each in variables if isinstance(each.type, pt.TensorType)]
    with np.errstate(all="ignore"):  # a branch that is not taken may be undefined
        values = pytensor.function([], arrays, mode=AS_WRITTEN)()
    return {each: np.asarray(value, each.dtype) for each, value in zip(arrays, values, strict=True)}


def _like(old: Any, new: Any) -> Any:
    """Keep an axis of length 1 known as such, since only then does it broadcast."""
    if not isinstance(old.type, pt.TensorType):
        return new
    axes = [at for at, n in enumerate(old.type.shape) if n == 1 and new.type.shape[at] != 1]
    return pt.specify_broadcastable(new, *axes) if axes else new


def _structure(inputs: list[Any], outputs: list[Any]) -> Hashable:
    """Return a key that is equal for two graphs only if they compute the same."""
    number = {each: at for at, each in enumerate(inputs)}
    steps: list[Hashable] = [each.type for each in inputs]
    for node in toposort(outputs):
        given = (
            each.signature() if isinstance(each, Constant) else number[each] for each in node.inputs
        )
        steps.append((node.op, *given))
        number |= {each: len(number) + at for at, each in enumerate(node.outputs)}
    return (*steps, *(number[each] for each in outputs))
