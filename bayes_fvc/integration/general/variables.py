"""Which of a PyMC model's variables are population parameters, a speaker's own, or evidence."""

from __future__ import annotations

import traceback
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pymc as pm
from pymc.distributions import transforms
from pymc.exceptions import ImputationWarning
from pytensor.compile.mode import Mode
from pytensor.graph import ancestors

from bayes_fvc.data import columns
from bayes_fvc.data.model_data import OWN_DIMS, ROW, ModelData
from bayes_fvc.errors import RefusalError

type Declare = Callable[[ModelData], pm.Model]

# Evaluates a graph as it was written, and waits for no compiler.
AS_WRITTEN = Mode("py", "None")
_IMPROPER = (pm.Flat, pm.HalfFlat)


class UndefinedObservationError(RefusalError):
    """What the model observes is not a number for some row."""


@dataclass(frozen=True)
class Place:
    """The axis along which a variable belongs to speakers, and that axis's dimension."""

    dim: str
    axis: int


@dataclass(frozen=True)
class Roles:
    """The variables by name. Those of a speaker's own begin with the speaker level."""

    population: tuple[str, ...]
    own: dict[str, Place]
    observed: dict[str, Place]


def build(declare: Declare, data: ModelData) -> pm.Model:
    """Run a user's function, and say in which of its lines it failed, if it does."""
    try:
        # PyMC would take an observation that is NaN as missing, and so drop evidence.
        with warnings.catch_warnings(action="error", category=ImputationWarning):
            model = declare(data)
    except ImputationWarning as warning:
        raise UndefinedObservationError(
            f"{str(warning).partition(' and will')[0]}, as after the log of a negative number. "
            "Correct the rows, or observe what is defined for all of them."
        ) from warning
    except Exception as error:
        _, *frames = traceback.extract_tb(error.__traceback__)
        own = [each for each in frames if each.filename == frames[0].filename]
        where = f"{Path(own[-1].filename).name}, line {own[-1].lineno}" if own else "The model"
        kind = "" if isinstance(error, RefusalError) else f"{type(error).__name__}: "
        raise RefusalError(f"{where}: {kind}{error}") from error
    if not isinstance(model, pm.Model):
        raise RefusalError(
            f"model(data) returned {type(model).__name__}. It must return its pm.Model."
        )
    return model


def observed_values(model: pm.Model) -> dict[str, np.ndarray]:
    """Return what each observed variable observes."""
    values = {rv.name: model.rvs_to_values[rv] for rv in model.observed_RVs}
    return {
        name: np.asarray(value.data if hasattr(value, "data") else value.eval(mode=AS_WRITTEN))
        for name, value in values.items()
    }


def read_roles(model: pm.Model, data: ModelData) -> Roles:
    """Sort the variables, and refuse by name any that stands in the way of an LR."""
    if not model.observed_RVs:
        raise RefusalError('The model observes nothing. Give a variable observed=data["NAME"].')
    places = {rv.name: _place(model, rv) for rv in model.free_RVs}
    for rv in model.free_RVs:
        _check_free(model, rv, is_own=places[rv.name] is not None)
    own = {name: place for name, place in places.items() if place}
    own = dict(sorted(own.items(), key=lambda each: OWN_DIMS.index(each[1].dim)))
    population = tuple(name for name in places if name not in own)
    if not any(place.dim == columns.SPEAKER for place in own.values()):
        raise RefusalError(
            'No free variable of the model has dims="speaker", so nothing tells speakers apart. '
            f"Give that dimension to their own values. It has {', '.join(places) or 'none'}."
        )
    if not population:
        raise RefusalError("The model has no population parameter. Give it one, with a prior.")
    values = observed_values(model)
    observed = {
        rv.name: _observed_place(model, rv, values[rv.name], data) for rv in model.observed_RVs
    }
    of_speakers = {model[name] for name in (*own, *observed)}
    for variable in (*(model[name] for name in population), *model.potentials):
        for parent in of_speakers.intersection(ancestors([variable])):
            raise RefusalError(
                f"'{variable.name}' depends on '{parent.name}', which belongs to speakers, so it "
                "cannot be integrated out. Give it a speaker's dimension, or, if it is a "
                "Potential, write it as a distribution, such as a pm.CustomDist."
            )
    return Roles(population, own, observed)


def _place(model: pm.Model, rv: Any) -> Place | None:
    dims = model.named_vars_to_dims.get(rv.name, ())
    places = [Place(dim, axis) for axis, dim in enumerate(dims) if dim in OWN_DIMS]
    if len(places) > 1:
        raise RefusalError(
            f"'{rv.name}' has the dimensions '{places[0].dim}' and '{places[1].dim}', so its "
            "values belong to no one speaker. Keep one of them, and index with "
            "data.speaker_of_recording or its like."
        )
    return places[0] if places else None


def _check_free(model: pm.Model, rv: Any, is_own: bool) -> None:
    if not rv.dtype.startswith("float"):
        raise RefusalError(
            f"'{rv.name}' is discrete, and only continuous values can be sampled and integrated "
            "out. Sum over it, as pm.Mixture and the zero-inflated distributions do."
        )
    transform = model.rvs_to_transforms[rv]
    steps = getattr(transform, "transform_list", [transform])
    is_ordered = any(isinstance(each, transforms.Ordered) for each in steps)
    if is_own and (is_ordered or isinstance(rv.owner.op, _IMPROPER)):
        raise RefusalError(
            f"'{rv.name}' is {'ordered' if is_ordered else 'flat'}, so its density does not "
            "integrate to 1, and an LR would be off by an unknown factor. Give it a proper "
            "distribution."
        )


def _observed_place(model: pm.Model, rv: Any, value: np.ndarray, data: ModelData) -> Place:
    """Go by the variable's dims, and without them by the length of what it observes."""
    allowed = (ROW, columns.RECORDING)
    by_length = (
        Place(dim, axis)
        for dim in allowed
        for axis, length in enumerate(value.shape)
        if length == len(data.speaker_of(dim))
    )
    place = _place(model, rv) or next(by_length, None)
    if place is None or place.dim not in allowed:
        raise RefusalError(
            f"'{rv.name}' must observe a value for each row or for each recording. Give it "
            'dims="row" or dims="recording".'
        )
    return place
