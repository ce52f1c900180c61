"""A model's function with its reference: what it declares, and its population parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.graph import vectorize_graph

from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.factor import Theta, flatten, unflatten
from bayes_fvc.integration.general.compiling import MANY
from bayes_fvc.integration.general.units import Units
from bayes_fvc.integration.general.variables import AS_WRITTEN, Declare, build, read_roles

# Values on the scale that PyMC samples on, by the name of their variable.
type Point = dict[str, np.ndarray]


class Declaration:
    """`declare`, read on a reference. A flat vector holds theta on PyMC's unconstrained scale."""

    def __init__(
        self, declare: Declare, reference: Recordings, conditions: Sequence[str] | None = None
    ) -> None:
        self.declare, self.reference = declare, reference.by_speaker()
        self.conditions = reference.conditions if conditions is None else tuple(conditions)
        self.speakers = Units.of(self.reference)
        self.data = ModelData(self.reference, self.conditions)
        self.model = build(declare, self.data)
        self.roles = read_roles(self.model, self.data)
        initial = self.model.initial_point(random_seed=0)
        self.start: Point = {
            rv.name: initial[self._value(rv.name).name] for rv in self.model.free_RVs
        }
        self.shapes = {name: self.start[name].shape for name in self.roles.population}

    def on(self, units: Units) -> tuple[pm.Model, ModelData]:
        """Declare the model with a speaker for each unit."""
        corpus = units.corpus()
        if self.reference.occasion.max() < 0:
            corpus = replace(corpus, occasion=np.full(len(corpus), -1))
        data = ModelData(corpus, self.conditions)
        return build(self.declare, data), data

    def flat(self, point: Point) -> np.ndarray:
        """Return a point's population parameters as one vector."""
        return np.concatenate([point[name].ravel() for name in self.shapes]).astype(float)

    def unconstrained(self, theta: Mapping[str, np.ndarray]) -> np.ndarray:
        """Turn draws of the free population variables into (draw, value) vectors."""
        variables = [self.model[name] for name in self.shapes]
        for name in self.shapes.keys() - theta.keys():
            raise RefusalError(f"There is no value for the model's parameter '{name}'.")
        mapped = [
            transform.forward(rv, *rv.owner.inputs) if transform else rv
            for rv in variables
            for transform in [self.model.rvs_to_transforms[rv]]
        ]
        values = over_draws(mapped, {rv: theta[rv.name] for rv in variables})
        return flatten(dict(zip(self.shapes, values, strict=True)))

    def natural(
        self, points: np.ndarray, own: Point | None = None, names: Sequence[str] = ()
    ) -> Theta:
        """Return the named variables, by default the free population ones, at each draw."""
        names = names or list(self.shapes)
        graphs = self.model.replace_rvs_by_values([self.model[name] for name in names])
        return dict(zip(names, self._at(graphs, points, own), strict=True))

    def log_prior(self, points: np.ndarray) -> np.ndarray:
        """Return each draw's log prior density, on the scale on which it was declared."""
        terms = [*(self.model[name] for name in self.shapes), *self.model.potentials]
        return self._at([self.model.logp(terms, jacobian=False)], points)[0]

    def coords_of(self, name: str, shape: tuple[int, ...]) -> dict[str, list[Any]]:
        """Label a variable's axes by its dims, and number those that have none."""
        dims = dict(enumerate(self.model.named_vars_to_dims.get(name, ())))
        named = (dims.get(axis) or f"{name}_dim_{axis}" for axis in range(len(shape)))
        return {
            dim: list(self.model.coords.get(dim) or range(length))
            for dim, length in zip(named, shape, strict=True)
        }

    @cached_property
    def trial_point(self) -> Point:
        """A point near the start, at which no two values are alike by accident."""
        rng = np.random.default_rng(0)
        return {
            name: value + rng.uniform(-0.2, 0.2, value.shape) for name, value in self.start.items()
        }

    @cached_property
    def witnesses(self) -> Units:
        """A few recordings that every corpus includes, to show that their density is constant."""
        recordings = self.speakers.apart()
        return recordings.take(np.linspace(0, len(recordings) - 1, MANY).astype(int))

    def _value(self, name: str) -> Any:
        return self.model.rvs_to_values[self.model[name]]

    def _at(
        self, graphs: Sequence[Any], points: np.ndarray, own: Point | None = None
    ) -> list[np.ndarray]:
        given = unflatten(points, self.shapes) | (own or {})
        return over_draws(graphs, {self._value(name): values for name, values in given.items()})


def over_draws(graphs: Sequence[Any], draws: Mapping[Any, np.ndarray]) -> list[np.ndarray]:
    """Evaluate graphs for variables' values that have a leading axis of draws."""
    n_draws = len(next(iter(draws.values())))
    given = {
        variable: pt.constant(np.asarray(values, variable.dtype))
        for variable, values in draws.items()
    }
    with np.errstate(all="ignore"):
        values = pytensor.function([], vectorize_graph(list(graphs), given), mode=AS_WRITTEN)()
    return [
        np.broadcast_to(value, (n_draws, *value.shape[value.ndim - graph.ndim :])).copy()
        for graph, value in zip(graphs, values, strict=True)
    ]
