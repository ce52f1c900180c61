"""The test that a speaker's density, given theta, depends on nothing but their own rows.

The model is declared again on parts of the reference, and with every recording given a speaker of
its own. Each term of its log density must be the same as in the whole.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import pytensor
from pymc.logprob.utils import ParameterValueError

from bayes_fvc.data import columns
from bayes_fvc.data.model_data import ROW, ModelData
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.general.declaration import Declaration, Point
from bayes_fvc.integration.general.units import Units
from bayes_fvc.integration.general.variables import AS_WRITTEN, Place

CURE = (
    "A statistic of the table, such as data[NAME].mean() or np.unique(data[NAME]), does this, and "
    "so does one of all speakers' values. Write the number itself, or make it a parameter."
)


def check_independence(declaration: Declaration) -> None:
    """Refuse, by name, a variable whose density changes with other speakers' rows."""
    whole = log_terms(declaration.model, declaration.trial_point)
    places = declaration.roles.own | declaration.roles.observed
    for name, term in whole.items():
        place = places.get(name)
        n_places = len(declaration.data.speaker_of(place.dim)) if place else 0
        if place and term.shape[place.axis : place.axis + 1] != (n_places,):
            raise RefusalError(
                f"'{name}' has one joint density along '{place.dim}', which ties speakers "
                "together, so it cannot be integrated out one speaker at a time. Make its "
                "values independent along that dimension."
            )
        if not np.isfinite(term).all():
            raise RefusalError(
                f"The density of '{name}' is not finite where sampling starts. Check that its "
                "distribution allows every value that it observes, and that its parameters are "
                "valid."
            )
    for units, others in _regroupings(declaration):
        model, data = declaration.on(units)
        origin = _origins(declaration, units, data)
        point = _taken(declaration.trial_point, places, origin)
        _check_shapes(model, point)
        terms, expected = log_terms(model, point), _taken(whole, places, origin)
        for name in (*places, *whole.keys() - places.keys()):
            if not _same(terms.get(name), expected[name]):
                what = "density" if name in places else "prior"
                raise RefusalError(
                    f"The {what} of '{name}' changes with {others}, so no speaker can be compared "
                    f"or left out on their own. {CURE}"
                )


def log_terms(model: pm.Model, point: Point) -> dict[str, np.ndarray]:
    """Return each variable's log density, just as PyMC gives it."""
    variables = [*model.basic_RVs, *model.potentials]
    values = [model.rvs_to_values[rv] for rv in model.free_RVs]
    graphs: Any = model.logp(variables, sum=False)
    function = pytensor.function(values, graphs, mode=AS_WRITTEN, on_unused_input="ignore")
    try:
        with np.errstate(all="ignore"):
            terms = function(*(point[rv.name].astype(rv.dtype) for rv in model.free_RVs))
    except (ParameterValueError, ValueError, IndexError, TypeError) as error:
        reason = str(error).partition("\n")[0]
        raise RefusalError(f"The model's density cannot be computed: {reason}") from error
    return {variable.name: term for variable, term in zip(variables, terms, strict=True)}


def _regroupings(declaration: Declaration) -> Iterator[tuple[Units, str]]:
    speakers, others = declaration.speakers, "other speakers' rows"
    for first in (0, 1):
        yield speakers.take(np.arange(first, len(speakers), 2)), others
    # Halves may share a median or a set of labels. One speaker, repeated, seldom does.
    totals = np.bincount(declaration.data.speaker_of_row, declaration.reference.values.sum(axis=1))
    for speaker in (totals.argmin(), totals.argmax()):
        yield speakers.take(np.full(3, speaker)), others
    yield speakers.apart(), "the speaker's other recordings"
    yield speakers.apart().take(np.full(3, len(speakers.members) - 1)), others


def _origins(declaration: Declaration, units: Units, data: ModelData) -> dict[str, np.ndarray]:
    """Return where each speaker, occasion, recording and row of `units` is in the reference."""
    whole = declaration.data
    origin = {
        ROW: units.rows,
        columns.RECORDING: units.members,
        columns.SPEAKER: whole.speaker_of_recording[units.members[units.starts]],
    }
    if columns.OCCASION in data.coords:
        first = np.unique(data.occasion_of_recording, return_index=True)[1]
        origin[columns.OCCASION] = whole.occasion_of_recording[units.members[first]]
    return origin


def _taken(arrays: Point, places: dict[str, Place], origin: dict[str, np.ndarray]) -> Point:
    return arrays | {
        name: arrays[name].take(origin[place.dim], place.axis)
        for name, place in places.items()
        if name in arrays
    }


def _check_shapes(model: pm.Model, point: Point) -> None:
    shapes = model.eval_rv_shapes()
    found = {rv.name: tuple(shapes[model.rvs_to_values[rv].name]) for rv in model.free_RVs}
    for name in (*point, *found):
        if name not in point or found.get(name) != point[name].shape:
            raise RefusalError(
                f"The size of '{name}' changes with other speakers' rows. If it is a speaker's "
                'own, give it dims="speaker", "occasion", "recording" or "row". If it has a value '
                "for each label of a column, list the labels in the model."
            )


def _same(term: np.ndarray | None, expected: np.ndarray) -> bool:
    return (
        term is not None
        and term.shape == expected.shape
        and np.allclose(term, expected, rtol=1e-9, atol=1e-9)
    )
