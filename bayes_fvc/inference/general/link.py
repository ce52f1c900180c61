"""From a row's features to what a model observes of them, and back."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
import pymc as pm
from pytensor.graph import graph_inputs
from pytensor.tensor import TensorConstant

from bayes_fvc.data.model_data import ROW, ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.general.columns import all_equal
from bayes_fvc.integration.general.variables import (
    Declare,
    UndefinedObservationError,
    build,
    observed_values,
    read_roles,
)

_NEWTON_STEPS = 100


class Link:
    """The map from each row's features to what the model observes of it, such as their logs."""

    def __init__(self, declare: Declare, recordings: Recordings, conditions: Sequence[str]) -> None:
        # As measurements, so that counts can be nudged.
        self._declare, self._recordings = declare, replace(recordings, kind="measurements")
        self._conditions, self._is_counts = conditions, recordings.kind == "counts"
        data = ModelData(recordings, conditions)
        model = build(declare, data)
        self._places = read_roles(model, data).observed
        self._as_given = observed_values(model)
        self._discrete = {
            name: each for name, each in self._as_given.items() if each.dtype.kind != "f"
        }

    def log_jacobian(self) -> np.ndarray | None:
        """Return each row's log Jacobian, or None if the density is not one of the features."""
        if not self._is_one_to_one():
            return None
        log_jacobian = np.linalg.slogdet(self._slopes(self._recordings.values))[1]
        return log_jacobian if np.isfinite(log_jacobian).all() else None

    def invert(self, drawn: Mapping[str, np.ndarray]) -> np.ndarray:
        """Return the (row, feature) values of which `drawn` are the observations."""
        values = self._recordings.values.astype(float)
        if not self._is_one_to_one() or self._reads_features_as_given():
            raise self._no_inverse()
        wanted, length = self._matrix(drawn), np.ones((len(values), 1))
        miss = self._observed(values) - wanted
        for _ in range(_NEWTON_STEPS):
            if np.all(np.abs(miss) <= 1e-9 * (1 + np.abs(wanted))):
                return np.where(self._counted(), np.round(values), values)
            inverse = np.linalg.pinv(np.nan_to_num(self._slopes(values)))
            tried, observed = self._step(values, length * np.einsum("rij,rj->ri", inverse, -miss))
            better = (np.abs(observed - wanted).sum(axis=1) <= np.abs(miss).sum(axis=1))[:, None]
            values, miss = (
                np.where(better, tried, values),
                np.where(better, observed - wanted, miss),
            )
            length = np.where(better, 1.0, length / 4)
        raise self._no_inverse()

    def _step(self, values: np.ndarray, step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the values after as much of a step as can be observed, and what is observed."""
        for share in 0.5 ** np.arange(_NEWTON_STEPS):
            with suppress(UndefinedObservationError):
                return values + share * step, self._observed(values + share * step)
        raise self._no_inverse()

    def _no_inverse(self) -> RefusalError:
        return RefusalError(
            f"The model cannot simulate {','.join(self._recordings.features)}: they do not follow "
            f"from '{"', '".join(self._places)}' alone. To be simulated, a model must observe each "
            "feature of each row, as it is or transformed, and use features nowhere else."
        )

    def _is_one_to_one(self) -> bool:
        if any(place.dim != ROW for place in self._places.values()):
            return False
        if self._matrix(self._as_given).shape != self._recordings.values.shape:
            return False
        counted = self._counted()
        n_discrete = sum(each.size for each in self._discrete.values()) // len(
            self._recordings.values
        )
        return bool(counted.sum() == n_discrete and (counted.all() or not self._is_counts))

    def _counted(self) -> np.ndarray:
        """Mark the features that a discrete variable observes just as they are."""
        values = self._recordings.values
        counts = self._matrix(self._discrete) if self._discrete else values[:, :0]
        return (values[:, :, None] == counts[:, None]).all(axis=0).any(axis=1)

    def _reads_features_as_given(self) -> bool:
        """Say whether a feature is also in some distribution's parameters."""
        nudge = np.where(self._counted(), 1, 1e-7 * (1 + np.abs(self._recordings.values)))
        constants = [
            {
                str(number): each.data
                for number, each in enumerate(graph_inputs(model.basic_RVs))
                if isinstance(each, TensorConstant)
            }
            for model in (self._built(self._recordings.values + shift) for shift in (0, nudge))
        ]
        return not all_equal(*constants)

    def _built(self, values: np.ndarray) -> pm.Model:
        with np.errstate(all="ignore"):
            data = ModelData(replace(self._recordings, values=values), self._conditions)
            return build(self._declare, data)

    def _observed(self, values: np.ndarray) -> np.ndarray:
        return self._matrix(observed_values(self._built(values)))

    def _matrix(self, observed: Mapping[str, np.ndarray]) -> np.ndarray:
        by_row = (
            np.moveaxis(observed[name], place.axis, 0)
            for name, place in self._places.items()
            if name in observed
        )
        return np.hstack([each.reshape(len(each), -1) for each in by_row]).astype(float)

    def _slopes(self, values: np.ndarray) -> np.ndarray:
        """Return the (row, observed, feature) derivatives. A count moves by a whole step."""
        here, slopes = self._observed(values), []
        for number, is_counted in enumerate(self._counted()):
            step = np.zeros_like(values)
            step[:, number] = (
                1.0 if is_counted else 1e-7 * np.maximum(np.abs(values[:, number]), 1e-3)
            )
            slopes.append((self._observed(values + step) - here) / step[:, number, None])
        return np.stack(slopes, axis=2)
