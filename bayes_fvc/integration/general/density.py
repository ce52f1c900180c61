"""The joint density of each unit's rows and own values, given theta."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rewrite_pregrad
from pytensor.graph import clone_replace

from bayes_fvc.data import columns
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.general.compiling import Graph
from bayes_fvc.integration.general.declaration import Declaration, Point
from bayes_fvc.integration.general.independence import CURE, log_terms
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

    def filled(self, point: Point) -> Point:
        """Give every unit the values that come first in a point of the reference."""
        return point | {
            name: np.broadcast_to(point[name].take([0], place.axis), self.index[name].shape)
            for name, place in self._declaration.roles.own.items()
        }


class Joint:
    """The compiled densities of one declared model, at flat theta and flat own values."""

    def __init__(self, declaration: Declaration, model: pm.Model, data: ModelData) -> None:
        self.layout, roles = Layout(declaration, data), declaration.roles
        theta, own, row_weight = pt.dvector("theta"), pt.dvector("own"), pt.dscalar("row_weight")
        given, start = {}, 0
        for name, shape in declaration.shapes.items():
            given[name] = theta[start : start + prod(shape)].reshape(shape)
            start += prod(shape)
        given |= {
            name: own[index.ravel()].reshape(index.shape)
            for name, index in self.layout.index.items()
        }
        variables = [*model.basic_RVs, *model.potentials]
        values = {model.rvs_to_values[rv]: given[rv.name] for rv in model.free_RVs}
        graphs: Any = clone_replace(model.logp(variables, sum=False), values)
        terms = {variable.name: graph for variable, graph in zip(variables, graphs, strict=True)}

        def by_unit(places: dict[str, Place]) -> Any:
            total = pt.zeros(len(self.layout.sizes))
            for name, place in places.items():
                others = [axis for axis in range(terms[name].ndim) if axis != place.axis]
                total = total[data.speaker_of(place.dim)].inc(terms.pop(name).sum(axis=others))
            return total

        log_joint = by_unit(roles.own) + row_weight * by_unit(roles.observed)
        log_prior = sum(term.sum() for term in terms.values())
        self._graph = Graph([theta, own, row_weight], [log_joint, log_prior], own)

    @cached_property
    def value(self) -> Callable[..., list[np.ndarray]]:
        """Gives each unit's log density."""
        return self._graph.function(_value)

    @cached_property
    def slopes(self) -> Callable[..., list[np.ndarray]]:
        """Gives that, the log posterior, and the latter's gradients by theta and by own values."""
        return self._graph.function(_slopes)


class Density:
    """The joint densities of some units, declared together with the reference's witnesses.

    The witnesses' densities are known. If they change, so has the model, or else it looks across
    speakers in a way that only these rows bring out.
    """

    def __init__(self, witnessed: Witnessed, units: Units) -> None:
        declaration = witnessed.declaration
        model, data = declaration.on(units + declaration.witnesses)
        self._joint = joint = Joint(declaration, model, data)
        self.sizes, self.n_speaker_level = (
            joint.layout.sizes[: len(units)],
            joint.layout.n_speaker_level,
        )
        self._own = joint.layout.flat(joint.layout.filled(declaration.trial_point))
        # The units' part of the vector, to be written in place.
        self.own = self._own[: self.sizes.sum()]
        self.present = np.arange(self.sizes.max()) < self.sizes[:, None]
        self.start = self.padded(joint.layout.flat(joint.layout.filled(declaration.start)))
        try:
            (found,) = joint.value(declaration.flat(declaration.trial_point), self._own, WITH_ROWS)
        except (ValueError, IndexError, AssertionError):
            found = np.full(len(joint.layout.sizes), np.nan)
        if not np.allclose(found[len(units) :], witnessed.log_density, rtol=1e-7, atol=1e-7):
            raise RefusalError(
                f"Beside these recordings, the reference's density under '{', '.join(declaration.roles.observed)}' "
                "is not what it was. Either something that the model's function reads has been "
                f"changed, so fit again, or it looks across speakers. {CURE}"
            )

    def padded(self, flat: np.ndarray) -> np.ndarray:
        """Return own values as (unit, value), with zeros where a unit has fewer."""
        values = np.zeros(self.present.shape)
        values[self.present] = flat[: len(self.own)]
        return values

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """Return each unit's log density at the values in `own`."""
        return self._joint.value(theta, self._own, WITH_ROWS)[0][: len(self.sizes)]

    def with_slope(
        self, theta: np.ndarray, values: np.ndarray, row_weight: np.ndarray = WITH_ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each unit's log density and gradient at (unit, value), or -inf and zeros."""
        self.own[:] = values[self.present]
        log_density, _, _, slope = self._joint.slopes(theta, self._own, row_weight)
        log_density, slope = log_density[: len(self.sizes)], self.padded(slope)
        failed = ~np.isfinite(log_density + slope.sum(axis=1))
        log_density[failed], slope[failed] = -np.inf, 0.0
        return log_density, slope


class Witnessed:
    """A declaration with its witnesses' log densities, as PyMC itself computes them."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        model, data = declaration.on(declaration.witnesses)
        terms = log_terms(model, Layout(declaration, data).filled(declaration.trial_point))
        self.log_density = np.zeros(len(declaration.witnesses))
        for name, place in (declaration.roles.own | declaration.roles.observed).items():
            term = np.moveaxis(terms[name], place.axis, 0)
            self.log_density += np.bincount(
                data.speaker_of(place.dim), term.reshape(len(term), -1).sum(axis=1)
            )


def _value(arguments: list[Any], outputs: list[Any]) -> list[Any]:
    return outputs[:1]


def _slopes(arguments: list[Any], outputs: list[Any]) -> list[Any]:
    log_joint, log_prior = rewrite_pregrad(outputs)
    total = log_joint.sum() + log_prior
    gradients: Any = pt.grad(total, arguments[:2])
    return [log_joint, total, *gradients]
