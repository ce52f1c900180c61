"""The `data` that a PyMC model is declared on: coordinates, index arrays and columns."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import xarray as xr

from bayes_fvc.data import columns
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest

ROW = "row"
# A free variable with one of these dimensions is a speaker's own. Each lies within those before it.
OWN_DIMS = (columns.SPEAKER, columns.OCCASION, columns.RECORDING, ROW)


def variable_name(feature: str) -> str:
    """Return a feature's name without the marks that PyMC and netCDF keep for nesting."""
    return feature.replace("/", "_").replace(":", "_")


def observed_dataset(recordings: Recordings, values: np.ndarray, *leading: str) -> xr.Dataset:
    """Lay out (..., row, feature) values as ArviZ takes observed data and predictions of it."""
    values = values.astype(recordings.dtype)
    return xr.Dataset(
        {
            variable_name(feature): ((*leading, ROW), values[..., column])
            for column, feature in enumerate(recordings.features)
        }
    )


class ModelData:
    """A corpus as `def model(data)` sees it.

    `data[name]` is a column, with a value for each row. `data.a_of_b` gives, for each `b`, its
    position in `data.coords["a"]`. New recordings are given the reference's `conditions`, so
    that a condition's position means the same as in the fit.
    """

    def __init__(self, recordings: Recordings, conditions: Sequence[str] | None = None) -> None:
        self.recordings = recordings
        self.conditions = recordings.conditions if conditions is None else tuple(conditions)
        self.columns_read: dict[str, None] = {}  # in the order of first use

    def __repr__(self) -> str:
        sizes = ", ".join(f"{dim}: {len(labels)}" for dim, labels in self.coords.items())
        return f"<ModelData ({sizes}) with the columns {', '.join(self._columns)}>"

    def __contains__(self, name: str) -> bool:
        return name in self._columns

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self._columns:
            raise RefusalError(f"There is no column '{name}'. {suggest(name, self._columns)}")
        self.columns_read[name] = None
        return self._columns[name].copy()

    @property
    def features(self) -> tuple[str, ...]:
        """The columns that are evidence."""
        return self.recordings.features

    @property
    def coords(self) -> dict[str, list[str] | list[int]]:
        """The labels of each dimension, for `pm.Model(coords=...)`."""
        recordings = self.recordings
        # Speakers may share a recording's id, as in a meeting.
        labels = np.char.add(np.char.add(recordings.speaker, "/"), recordings.recording)
        coords = {columns.SPEAKER: recordings.speakers.tolist()}
        if self._has_occasions:
            first = self._first_recording_of_occasion
            days = zip(recordings.speaker[first], recordings.occasion[first] + 1, strict=True)
            coords[columns.OCCASION] = [f"{speaker}/{day}" for speaker, day in days]
        coords |= {columns.RECORDING: labels.tolist(), ROW: list(range(len(recordings.values)))}
        if self.conditions != ("",):
            coords[columns.CONDITION] = list(self.conditions)
        return coords

    @property
    def speaker_of_occasion(self) -> np.ndarray:
        return self.speaker_of_recording[self._first_recording_of_occasion]

    @property
    def speaker_of_recording(self) -> np.ndarray:
        return self.recordings.speaker_index.copy()

    @property
    def speaker_of_row(self) -> np.ndarray:
        return self.speaker_of_recording[self.recording_of_row]

    @property
    def occasion_of_recording(self) -> np.ndarray:
        if not self._has_occasions:
            raise RefusalError(
                "The model needs occasions, and the table has no 'occasion' column. Add one with "
                "each recording's date."
            )
        days = np.column_stack([self.speaker_of_recording, self.recordings.occasion])
        return np.unique(days, axis=0, return_inverse=True)[1].ravel()

    @property
    def occasion_of_row(self) -> np.ndarray:
        return self.occasion_of_recording[self.recording_of_row]

    @property
    def recording_of_row(self) -> np.ndarray:
        return self.recordings.row_recording.copy()

    @property
    def condition_of_recording(self) -> np.ndarray:
        """Each recording's condition. It is 0 throughout if the table names none."""
        for name in sorted(set(self.recordings.conditions) - set(self.conditions)):
            raise RefusalError(
                f"The reference has no condition '{name}'. {suggest(name, self.conditions)}"
            )
        position = {name: at for at, name in enumerate(self.conditions)}
        return np.array([position[name] for name in self.recordings.condition.tolist()])

    @property
    def condition_of_row(self) -> np.ndarray:
        return self.condition_of_recording[self.recording_of_row]

    def speaker_of(self, dim: str) -> np.ndarray:
        """Return the speaker of each position along one of `OWN_DIMS`."""
        if dim == columns.SPEAKER:
            return np.arange(len(self.recordings.speakers))
        return getattr(self, f"speaker_of_{dim}")

    @property
    def _has_occasions(self) -> bool:
        return bool(self.recordings.occasion.max() >= 0)

    @property
    def _first_recording_of_occasion(self) -> np.ndarray:
        return np.unique(self.occasion_of_recording, return_index=True)[1]

    @cached_property
    def _columns(self) -> dict[str, np.ndarray]:
        recordings, row = self.recordings, self.recordings.row_recording
        values: np.ndarray = recordings.values.astype(recordings.dtype)
        found = dict(zip(recordings.features, values.T, strict=True)) | dict(recordings.covariates)
        if recordings.unit != "rows":
            name = columns.SECONDS if recordings.unit == "seconds" else columns.EXPOSURE_WORDS
            found[name] = recordings.exposure
        if self.conditions != ("",):
            found[columns.CONDITION] = recordings.condition[row]
        return found
