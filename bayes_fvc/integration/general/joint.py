"""A declared model's joint density of rows and own values, compiled for flat vectors."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import clone_replace

from bayes_fvc.data import columns
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.general.centring import location_and_scale, uncentred
from bayes_fvc.integration.general.compiling import Graph
from bayes_fvc.integration.general.declaration import Declaration, Point
from bayes_fvc.integration.general.units import Units
from bayes_fvc.integration.general.variables import Place

# Enough for a pair of samples with 20 each, or for a speaker with many recordings.
MAX_OWN_VALUES = 64
WITH_ROWS, WITHOUT_ROWS = np.array(1.0), np.array(0.0)


class Layout:
    """All units' own values in one vector: unit after unit, each with its speaker level first."""

    def __init__(self, declaration: Declaration, data: ModelData) -> None:
        self._declaration = declaration
        shapes, owners = {}, []
        for name, place in declaration.roles.own.items():
            owner, shape = data.speaker_of(place.dim), list(declaration.start[name].shape)
            shape[place.axis] = len(owner)
            along = owner.reshape([-1 if axis == place.axis else 1 for axis in range(len(shape))])
            shapes[name] = shape
            owners.append(np.broadcast_to(along, shape).ravel())
        position = np.argsort(np.argsort(np.concatenate(owners), kind="stable"))
        pieces = np.split(position, np.cumsum([len(each) for each in owners])[:-1])
        self.index = {
            name: piece.reshape(shapes[name]) for name, piece in zip(shapes, pieces, strict=True)
        }
        self.sizes = np.bincount(np.concatenate(owners))
        self.n_speaker_level = sum(
            self.index[name].size // len(self.sizes)
            for name, place in declaration.roles.own.items()
            if place.dim == columns.SPEAKER
        )
        if self.sizes.max() > MAX_OWN_VALUES:
            name = max(self.index, key=lambda name: self.index[name].size)
            raise RefusalError(
                f"A speaker or a pair has {self.sizes.max()} values of its own, most of them in "
                f"'{name}', and at most {MAX_OWN_VALUES} can be integrated out. Use fewer "
                "features, recordings or rows, or a distribution that has that level built in, as "
                "the negative binomial has a Gamma's."
            )

    def flat(self, point: Point) -> np.ndarray:
        own = np.empty(self.sizes.sum())
        for name, index in self.index.items():
            own[index] = point[name]
        return own

    @property
    def entry_shapes(self) -> dict[str, tuple[int, ...]]:
        """Each variable's shape with one entry along its speakers' axis."""
        places = self._declaration.roles.own
        return {name: self.index[name].take([0], places[name].axis).shape for name in places}

    def filled(self, point: Point) -> Point:
        """Give every unit the values that come first in a point of the reference."""
        return point | {
            name: np.broadcast_to(point[name].take([0], place.axis), self.index[name].shape)
            for name, place in self._declaration.roles.own.items()
        }


class Joint:
    """The compiled densities of one declared model, at flat theta and flat own values."""

    def __init__(self, declaration: Declaration, units: Units) -> None:
        model, data = declaration.on(units)
        self.layout = layout = Layout(declaration, data)
        theta, own, informed = pt.dvectors(3)
        row_weight, is_uncentred = pt.dscalars(2)
        roles, jacobians, declared = declaration.roles, {}, pt.zeros_like(own)
        information = _pieces(informed, layout.entry_shapes)
        given = {
            model.rvs_to_values[model[name]]: value
            for name, value in _pieces(theta, declaration.shapes).items()
        }
        for rv in (each for each in model.free_RVs if each.name in roles.own):  # parents first
            index = layout.index[rv.name]
            value = own[index.ravel()].reshape(index.shape)
            if frame := location_and_scale(model, rv.name):
                location, scale = clone_replace(frame, given)
                known = information[rv.name]
                value, jacobians[rv.name] = uncentred(value, location, scale, known, is_uncentred)
            given[model.rvs_to_values[rv]] = value
            declared = declared[index.ravel()].set(value.ravel())
        variables = [*model.basic_RVs, *model.potentials]
        graphs: Any = clone_replace(model.logp(variables, sum=False), given)
        terms = {variable.name: graph for variable, graph in zip(variables, graphs, strict=True)}

        def by_unit(places: dict[str, Place]) -> Any:
            total = pt.zeros(len(layout.sizes))
            for name, place in places.items():
                term = _along(terms.pop(name), place.axis)
                term += _along(jacobians[name], place.axis) if name in jacobians else 0.0
                total = total[data.speaker_of(place.dim)].inc(term)
            return total

        log_joint = by_unit(roles.own) + row_weight * by_unit(roles.observed)
        log_prior = sum(term.sum() for term in terms.values())
        arguments = [theta, own, row_weight, informed, is_uncentred]
        self._graph = Graph(arguments, [log_joint, log_prior, declared], own)
        self._initial, self.uncentred_names = layout.filled(declaration.start), list(jacobians)
        self.use(None)

    def use(self, information: Point | None) -> None:
        """Uncentre own values as far as `information` allows, or with None not at all."""
        shapes, point = self.layout.entry_shapes, self._initial
        known = information or {name: np.zeros(shape) for name, shape in shapes.items()}
        flat = np.concatenate([known[name].ravel() for name in shapes])
        self._coordinates = (flat, np.array(float(information is not None)))
        if information is not None:
            point = point | dict.fromkeys(self.uncentred_names, np.zeros(()))
        self.start = self.layout.flat(point)

    def value(self, theta: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return each unit's log density."""
        return self._value(theta, own, WITH_ROWS, *self._coordinates)[0]

    def slopes(
        self, theta: np.ndarray, own: np.ndarray, row_weight: np.ndarray = WITH_ROWS
    ) -> list[np.ndarray]:
        """Return that, the log posterior, and the latter's gradients by theta and by own values."""
        return self._slopes(theta, own, row_weight, *self._coordinates)

    def declared(self, theta: np.ndarray, own: np.ndarray) -> np.ndarray:
        """Return own values as the model declared them, on PyMC's unconstrained scale."""
        return self._declared(theta, own, WITH_ROWS, *self._coordinates)[0]

    @cached_property
    def _value(self) -> Callable[..., list[np.ndarray]]:
        return self._graph.function(_value)

    @cached_property
    def _slopes(self) -> Callable[..., list[np.ndarray]]:
        return self._graph.function(_slopes)

    @cached_property
    def _declared(self) -> Callable[..., list[np.ndarray]]:
        return self._graph.function(_declared)


def _pieces(flat: Any, shapes: Mapping[str, tuple[int, ...]]) -> dict[str, Any]:
    pieces, start = {}, 0
    for name, shape in shapes.items():
        pieces[name] = flat[start : start + prod(shape)].reshape(shape)
        start += prod(shape)
    return pieces


def _along(term: Any, axis: int) -> Any:
    return term.sum(axis=[each for each in range(term.ndim) if each != axis])


def _value(arguments: list[Any], outputs: list[Any]) -> list[Any]:
    return outputs[:1]


def _slopes(arguments: list[Any], outputs: list[Any]) -> list[Any]:
    log_joint, log_prior = rewrite_pregrad(outputs[:2])
    total = log_joint.sum() + log_prior
    gradients: Any = pt.grad(total, arguments[:2])
    return [log_joint, total, *gradients]


def _declared(arguments: list[Any], outputs: list[Any]) -> list[Any]:
    return outputs[2:]
