"""Draws from a PyMC model in which some of the variables are given."""

from __future__ import annotations

from collections.abc import Callable, Collection, Hashable, Mapping
from typing import Any

import numpy as np

from bayes_fvc.lazy import Library

pm, graph = Library("pymc"), Library("pytensor.graph")
traversal, random_type = Library("pytensor.graph.traversal"), Library("pytensor.tensor.random.type")

_MOST_KEPT = 16
# Checks simulate one layout hundreds of times. An entry holds its owner, whose id so stays unique.
_kept: dict[Hashable, tuple[object, _Drawing]] = {}


def draw(
    owner: object,
    layout: Hashable,
    declare: Callable[[], Any],
    given: Mapping[str, np.ndarray],
    rng: np.random.Generator,
) -> dict[str, np.ndarray]:
    """Draw every random variable of the model that `owner` declares for a `layout`."""
    key = (id(owner), layout, tuple(given))
    # Taken out while in use, because a function holds its inputs and two threads would mix them.
    kept = _kept.pop(key, None)
    drawing = kept[1] if kept else _Drawing(declare(), given)
    drawn = drawing(given, rng)
    if len(_kept) >= _MOST_KEPT:
        _kept.clear()
    _kept[key] = (owner, drawing)
    return drawn


class _Drawing:
    """Passes the caller's generator through a model's variables, in the order declared."""

    def __init__(self, model: Any, given: Collection[str]) -> None:
        inputs = {rv: rv.type(rv.name) for rv in model.free_RVs if rv.name in given}
        variables = graph.clone_replace(model.basic_RVs, inputs)
        nodes = dict.fromkeys(node for each in variables for node in traversal.toposort([each]))
        position = {node: at for at, node in enumerate(nodes)}
        updates = pm.pytensorf.collect_default_updates(variables)
        whole = graph.FunctionGraph(outputs=[*variables, *updates.values()], clone=False)
        first = last = random_type.random_generator_type()
        for own, after in sorted(updates.items(), key=lambda each: position[each[1].owner]):
            whole.replace(own, last, import_missing=True)
            last = after
        self._given, self._names = [rv.name for rv in inputs], [rv.name for rv in model.basic_RVs]
        self._function = pm.compile(
            [first, *inputs.values()],
            [last, *variables],
            mode="FAST_COMPILE",  # which waits for no compiler
            on_unused_input="ignore",
        )

    def __call__(
        self, given: Mapping[str, np.ndarray], rng: np.random.Generator
    ) -> dict[str, np.ndarray]:
        after, *values = self._function(rng, *(given[name] for name in self._given))
        rng.bit_generator.state = after.bit_generator.state
        return dict(zip(self._names, values, strict=True))
