"""Which columns a model takes as evidence, and which as covariates."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Kind, Recordings
from bayes_fvc.data.table import Table, parse_features
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.general.variables import (
    Declare,
    UndefinedObservationError,
    build,
    observed_values,
)

_NUMBERS, _TEXT = np.empty(0), np.empty(0, str)
_NO_FEATURE = "\0"


class _WholeTable(ModelData):
    """Offers every column, and reads each only when it is asked for. One may be `disturbed`."""

    def __init__(self, table: Table, offered: tuple[str, ...], disturbed: str = "") -> None:
        self._table = Table(table.rows.assign(**{_NO_FEATURE: 0}), table.source)
        super().__init__(self._table.recordings("counts", [_NO_FEATURE]))
        self._offered, self._disturbed = offered, disturbed
        self.read: dict[str, np.ndarray] = {}

    @property
    def features(self) -> tuple[str, ...]:
        if not self._offered:
            raise RefusalError("No column has a known feature name. Name some with --features.")
        return self._offered

    def __contains__(self, name: str) -> bool:
        return name in self._table.rows

    def __getitem__(self, name: str) -> np.ndarray:
        if name in (names.SPEAKER, names.RECORDING, names.OCCASION):
            raise RefusalError(f"A model does not see the ids in '{name}'. Use data.{name}_of_row.")
        if name in (names.CONDITION, names.SECONDS, names.EXPOSURE_WORDS):
            return super().__getitem__(name)
        if name not in self.read:
            self.read[name] = self._column(name)
        column = self.read[name]
        return 2 * column + 1 if name == self._disturbed else column.copy()

    def _column(self, name: str) -> np.ndarray:
        if name in self._offered:
            return self._table.recordings("measurements", [name]).values[:, 0]
        # By the majority, so that a slip in a column of numbers is refused by its cell.
        parsed = pd.to_numeric(self._table.column(name), errors="coerce")
        like = _NUMBERS if parsed.notna().mean() > 0.5 else _TEXT
        return self._table.recordings("counts", [_NO_FEATURE], {name: like}).covariates[name]


def select(declare: Declare, table: Table, features: str | Sequence[str] | None) -> Recordings:
    """Read the columns that the model reads. Those that change what it observes are features."""
    asked = parse_features(features)
    offered = asked or table.default_features("counts") or table.default_features("measurements")
    data = _WholeTable(table, offered)
    with np.errstate(all="ignore"):
        model = build(declare, data)
        usual = observed_values(model)

        def is_observed(name: str) -> bool:
            try:
                disturbed = build(declare, _WholeTable(table, offered, name))
            except UndefinedObservationError:
                return True
            return not all_equal(usual, observed_values(disturbed))

        found = [
            name for name, each in data.read.items() if each.dtype.kind == "f" and is_observed(name)
        ]
    if not found:
        raise RefusalError(
            'The model observes no column of numbers. Give a variable observed=data["NAME"].'
        )
    if asked and set(asked) != set(found):
        raise RefusalError(
            f"The model observes {','.join(found)}, and the features asked for are "
            f"{','.join(asked)}. Leave out --features, or have the model loop over data.features."
        )
    are_whole = all(np.median(data.read[name] % 1) == 0 for name in found)
    are_discrete = not any(rv.dtype.startswith("float") for rv in model.observed_RVs)
    is_counts = (are_whole and are_discrete) or set(found) <= set(names.COUNT_FEATURES)
    kind: Kind = "counts" if is_counts else "measurements"
    covariates = {name: column for name, column in data.read.items() if name not in found}
    return table.recordings(kind, asked or found, covariates)


def refuse_traits(reference: Recordings) -> None:
    """Refuse a covariate that belongs to the speaker, since to give it is to say who spoke."""
    speaker = reference.speaker[reference.row_recording]
    for name, column in reference.covariates.items():
        values = pd.Series(column)
        if values.nunique() > 1 and values.groupby(speaker).nunique().max() == 1:
            raise RefusalError(
                f"The model reads '{name}', which differs between speakers and never within one. "
                "A covariate must be knowable without knowing who spoke. Choose the population "
                "with --where instead."
            )


def refuse_unseen(samples: Recordings, reference: Recordings) -> None:
    """Refuse a covariate's label that the reference lacks, or a number far outside its range."""
    for name, seen in reference.covariates.items():
        if name not in samples.covariates:
            raise RefusalError(f"The model reads '{name}', and the recordings have no such column.")
        column = samples.covariates[name].astype(seen.dtype.kind)
        if seen.dtype.kind == "f":
            unseen = np.abs(column - np.clip(column, seen.min(), seen.max())) > np.ptp(seen)
            known = f"values from {seen.min():g} to {seen.max():g}"
        else:
            unseen, known = ~np.isin(column, seen), ", ".join(np.unique(seen))
        for row in np.flatnonzero(unseen)[:1]:
            raise RefusalError(
                f"Recording '{samples.recording[samples.row_recording[row]]}' has {column[row]} "
                f"for '{name}', and the reference has only {known}. Correct it, or fit a reference "
                "that has such recordings."
            )


def all_equal(first: Mapping[str, np.ndarray], second: Mapping[str, np.ndarray]) -> bool:
    return first.keys() == second.keys() and all(
        np.array_equal(first[name], second[name], equal_nan=True) for name in first
    )
