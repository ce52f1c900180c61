"""Chosen features of a set of recordings, as the plain arrays that models work on."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from scipy.special import bdtrik

from bayes_fvc.data import columns

type Kind = Literal["counts", "measurements", "scores"]
type Unit = Literal["seconds", "words", "rows"]

# A typical speech rate, so that priors on rates per minute also suit rates per word.
_UNITS_PER_MINUTE = {"seconds": 60.0, "words": 180.0, "rows": 1.0}
# Durations are often rounded: two rows of 59.99 s count as two minutes.
_DURATION_TOLERANCE = 0.005
_PER_RECORDING = ("speaker", "recording", "condition", "occasion", "n_rows")
_COVARIATE = "covariate_"


@dataclass(frozen=True, eq=False)
class Recordings:
    """Recordings in order of speaker, occasion and recording, and their rows in order of time.

    A *sample* is one side of a comparison. It is one recording, or, after `by_speaker`, all the
    recordings of one speaker.
    """

    kind: Kind
    features: tuple[str, ...]
    unit: Unit  # of `exposure`; "rows" for measurements without `seconds`
    speaker: np.ndarray  # (recording,) text
    recording: np.ndarray  # (recording,) text
    condition: np.ndarray  # (recording,) text; "" when the table has none
    occasion: np.ndarray  # (recording,) rank in time; -1 when the table has none
    n_rows: np.ndarray  # (recording,)
    values: np.ndarray  # (row, feature)
    exposure: np.ndarray  # (row,)
    extraction: str = ""
    pooled: bool = False
    # Other columns that the model reads, each (row,): numbers, or else text.
    covariates: Mapping[str, np.ndarray] = field(default_factory=dict)
    # What the values were set against, if that was learnt from a reference: see `data.timing`.
    usual: Mapping[str, float] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.recording)

    @cached_property
    def speakers(self) -> np.ndarray:
        """The distinct speakers, sorted."""
        return np.unique(self.speaker)

    @cached_property
    def speaker_index(self) -> np.ndarray:
        """Each recording's position in `speakers`."""
        return np.searchsorted(self.speakers, self.speaker)

    @cached_property
    def conditions(self) -> tuple[str, ...]:
        """The distinct conditions, sorted."""
        return tuple(np.unique(self.condition).tolist())

    @cached_property
    def row_recording(self) -> np.ndarray:
        """Each row's recording."""
        return np.repeat(np.arange(len(self)), self.n_rows)

    @cached_property
    def row_speaker(self) -> np.ndarray:
        """Each row's position in `speakers`."""
        return self.speaker_index[self.row_recording]

    @cached_property
    def first_row(self) -> np.ndarray:
        """Each recording's first row."""
        return np.cumsum(self.n_rows) - self.n_rows

    @cached_property
    def sample(self) -> np.ndarray:
        """Each recording's sample. It never decreases."""
        return self.speaker_index if self.pooled else np.arange(len(self))

    @property
    def sample_speaker(self) -> np.ndarray:
        """Each sample's speaker."""
        return self.speakers if self.pooled else self.speaker

    @property
    def sample_name(self) -> np.ndarray:
        """Each sample's recording ids, joined by "+"."""
        if not self.pooled:
            return self.recording
        return pd.Series(self.recording).groupby(self.sample).agg("+".join).to_numpy(dtype=str)

    @property
    def dtype(self) -> type:
        """The type of the values in a table."""
        return int if self.kind == "counts" else float

    @property
    def minutes(self) -> np.ndarray:
        """Each row's exposure in minutes, on which rates are defined."""
        return self.exposure / _UNITS_PER_MINUTE[self.unit]

    @property
    def rate_unit(self) -> str:
        """What follows a rate in a sentence. Measurements are no rates."""
        if self.kind != "counts":
            return ""
        return " a minute" if self.unit == "seconds" else " in 180 words"

    @property
    def duration(self) -> np.ndarray:
        """Each recording's total exposure."""
        return self.sum_rows(self.exposure)

    @cached_property
    def elapsed(self) -> np.ndarray:
        """Each row's end, counted from the start of its recording."""
        ends = np.cumsum(self.exposure)
        return ends - (ends - self.exposure)[self.first_row][self.row_recording]

    def positions(self, speakers: np.ndarray) -> np.ndarray:
        """Return where these are in `speakers`, and -1 for a stranger."""
        return pd.Index(self.speakers).get_indexer(speakers)

    def sum_rows(self, per_row: np.ndarray) -> np.ndarray:
        """Sum an array along its first axis, from rows to recordings."""
        return np.add.reduceat(per_row, self.first_row, axis=0)

    def by_speaker(self) -> Recordings:
        """Make each speaker's recordings one sample."""
        return replace(self, pooled=True)

    def relabelled(self, conditions: ArrayLike) -> Recordings:
        """Give the recordings other conditions: one each, or one for all."""
        return replace(self, condition=np.broadcast_to(conditions, len(self)).copy())

    def take(self, chosen: np.ndarray | Sequence[int]) -> Recordings:
        """Keep the recordings in a mask or an array of positions, in their present order."""
        keep = np.zeros(len(self), dtype=bool)
        keep[chosen] = True
        return self.take_rows(keep[self.row_recording])

    def take_rows(self, keep: np.ndarray) -> Recordings:
        """Keep the rows in a mask, and the recordings that still have a row."""
        n_rows = np.bincount(self.row_recording[keep], minlength=len(self))
        left = n_rows > 0
        return replace(
            self,
            speaker=self.speaker[left],
            recording=self.recording[left],
            condition=self.condition[left],
            occasion=self.occasion[left],
            n_rows=n_rows[left],
            values=self.values[keep],
            exposure=self.exposure[keep],
            covariates={name: column[keep] for name, column in self.covariates.items()},
        )

    def gathered(self, groups: Sequence[np.ndarray]) -> Recordings:
        """Make a recording of each group of rows, labelled as the group's first row is."""
        rows, like = np.concatenate(groups), self.row_recording[[group[0] for group in groups]]
        return replace(
            self,
            speaker=self.speaker[like],
            recording=self.recording[like],
            condition=self.condition[like],
            occasion=self.occasion[like],
            n_rows=np.array([len(group) for group in groups]),
            values=self.values[rows],
            exposure=self.exposure[rows],
            covariates={name: column[rows] for name, column in self.covariates.items()},
        )

    @classmethod
    def stacked(cls, each: Sequence[Recordings]) -> Recordings:
        """Put sets of recordings with the same features one after another."""
        arrays: dict[str, Any] = {
            name: np.concatenate([getattr(own, name) for own in each])
            for name in (*_PER_RECORDING, "values", "exposure")
        }
        covariates = {
            name: np.concatenate([own.covariates[name] for own in each])
            for name in each[0].covariates
        }
        return replace(each[0], covariates=covariates, **arrays)

    def thinned(self, shares: np.ndarray, luck: np.ndarray) -> Recordings:
        """Keep that share of each row. Each counted token stays with that probability.

        `luck` is (row, feature), and gives each cell's quantile of that binomial.
        """
        values, cut = self.values.copy(), (shares > 0) & (shares < 1)
        quantile = np.ceil(bdtrik(luck[cut], values[cut], shares[cut, None]))
        values[cut] = np.fmin(quantile, values[cut])
        return replace(self, values=values, exposure=self.exposure * shares).take_rows(shares > 0)

    def of_speakers(self, speakers: np.ndarray) -> Recordings:
        """Keep these speakers' recordings."""
        return self.take(np.isin(self.speaker, speakers))

    def with_features(self, features: tuple[str, ...]) -> Recordings:
        """Keep these features, in this order."""
        positions = [self.features.index(feature) for feature in features]
        return replace(self, features=features, values=self.values[:, positions])

    def reaches(self, duration: float | np.ndarray) -> np.ndarray:
        """Say which recordings last `duration` and have a whole row within it."""
        long_enough = self.duration >= duration * (1 - _DURATION_TOLERANCE)
        return long_enough & self.rows_within(duration)[self.first_row]

    def cut(self, duration: float | np.ndarray) -> Recordings:
        """Keep the whole rows in the first `duration` of each recording that reaches it."""
        return self.take_rows(
            self.rows_within(duration) & self.reaches(duration)[self.row_recording]
        )

    def rows_within(self, duration: float | np.ndarray) -> np.ndarray:
        """Mark the rows that end within the first `duration` of their recording."""
        limit = np.broadcast_to(duration, len(self))[self.row_recording]
        return self.elapsed <= limit * (1 + _DURATION_TOLERANCE)

    def to_frame(self) -> pd.DataFrame:
        """Return the long table that `read_table` reads."""
        row = self.row_recording
        table = {columns.SPEAKER: self.speaker[row], columns.RECORDING: self.recording[row]}
        if self.conditions != ("",):
            table[columns.CONDITION] = self.condition[row]
        if self.occasion.max() >= 0:
            table[columns.OCCASION] = self.occasion[row] + 1
        order = "period" if self.kind == "counts" else "replicate"
        table[order] = np.arange(len(row)) - self.first_row[row] + 1
        if self.unit != "rows":
            name = columns.SECONDS if self.unit == "seconds" else columns.EXPOSURE_WORDS
            table[name] = self.exposure
        values: np.ndarray = self.values.astype(self.dtype)
        table |= self.covariates
        frame = pd.DataFrame(table | dict(zip(self.features, values.T, strict=True)))
        return frame.assign(**{columns.EXTRACTION: self.extraction}) if self.extraction else frame

    def to_dataset(self) -> xr.Dataset:
        """Return the same data with named dimensions."""
        variables = {name: ("recording_index", getattr(self, name)) for name in _PER_RECORDING}
        # Numbered, since a column's name may not be a valid one in netCDF.
        covariates = {
            f"{_COVARIATE}{number}": ("row", column, {"column": name})
            for number, (name, column) in enumerate(self.covariates.items())
        }
        return xr.Dataset(
            {
                **variables,
                **covariates,
                "values": (("row", "feature"), self.values),
                "exposure": ("row", self.exposure),
            },
            coords={"feature": list(self.features)},
            attrs={"kind": self.kind, "unit": self.unit, "extraction": self.extraction}
            | ({"usual": json.dumps(self.usual)} if self.usual else {}),
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Recordings:
        """Reverse `to_dataset`."""
        return cls(
            kind=dataset.attrs["kind"],
            features=tuple(dataset["feature"].to_numpy().tolist()),
            unit=dataset.attrs["unit"],
            speaker=dataset["speaker"].to_numpy().astype(str),
            recording=dataset["recording"].to_numpy().astype(str),
            condition=dataset["condition"].to_numpy().astype(str),
            occasion=dataset["occasion"].to_numpy(),
            n_rows=dataset["n_rows"].to_numpy(),
            values=dataset["values"].to_numpy(),
            exposure=dataset["exposure"].to_numpy(),
            extraction=dataset.attrs["extraction"],
            usual=json.loads(dataset.attrs.get("usual", "{}")),
            covariates={
                column.attrs["column"]: column.to_numpy().astype(
                    float if column.dtype.kind == "f" else str
                )
                for name, column in dataset.items()
                if str(name).startswith(_COVARIATE)
            },
        )
