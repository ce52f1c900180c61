"""A long table of periods or replicates, checked on the way in."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data import timing
from bayes_fvc.data.cells import numbers, plain_cells, refuse_first
from bayes_fvc.data.files import header_key, read_frame, tidy_frame
from bayes_fvc.data.ordering import natural_rank, occasion_rank
from bayes_fvc.data.recordings import Kind, Recordings, Unit
from bayes_fvc.errors import RefusalError, suggest

type TableLike = Table | pd.DataFrame | str | Path

_KEY = [names.SPEAKER, names.RECORDING]
_DEFAULT_PERIOD_SECONDS = 60.0
MAX_COUNT = 10_000_000


@dataclass(frozen=True, eq=False)
class Table:
    """Checked rows in order of speaker, occasion, recording and time. `read_table` makes one.

    The index of `rows` is each row's number in its source, for messages.
    """

    rows: pd.DataFrame
    source: str
    files: tuple[str, ...] = ()  # that `read_table` read it from
    usual: timing.Usual | None = None  # a reference's; None for a table that is its own

    @classmethod
    def checked(cls, frame: pd.DataFrame, source: str) -> Table:
        """Check and sort a frame whose headers are already tidy."""
        return cls(_checked(frame, source), source)

    def __repr__(self) -> str:
        n_recordings = len(self.rows.drop_duplicates(_KEY))
        return (
            f"<Table {self.source}: {self.rows[names.SPEAKER].nunique()} speakers, "
            f"{n_recordings} recordings, {len(self.rows)} rows>"
        )

    def _repr_html_(self) -> str:
        return self.rows.to_html(max_rows=12, index=False)

    @property
    def sha256(self) -> str:
        """A hash of the table's content, whatever its file format or row order."""
        return hashlib.sha256(self.rows.to_csv(index=False).encode()).hexdigest()

    def against(self, reference: Recordings) -> Table:
        """Return the table of new speech, which must take what is usual from the `reference`."""
        return replace(self, usual=reference.usual)

    def default_features(self, kind: Kind) -> tuple[str, ...]:
        """Return the columns with known feature names. No other is evidence unless named."""
        known: tuple[str, ...] = names.F0_FEATURES
        if kind == "counts":
            known = names.vocabulary_features(self.rows) or names.COUNT_FEATURES
            if names.EXPOSURE_WORDS in self.rows:
                known = tuple(name for name in known if name != names.SPEECH_RATE)
        elif set(names.RECOMMENDED_F0_FEATURES) <= set(self.rows):
            known = names.RECOMMENDED_F0_FEATURES
        elif timing.holds_tallies(self.rows):
            return timing.Tallies(self.rows, self.source).measurable()
        elif set(names.TIMING_FEATURES) & set(self.rows):
            known = names.TIMING_FEATURES
        return tuple(name for name in known if name in self.rows)

    def has(self, feature: str) -> bool:
        """Say whether this is a column, or a feature that follows from the columns."""
        return feature in self.rows or (
            feature in timing.FEATURES and timing.holds_tallies(self.rows)
        )

    def recordings(
        self,
        kind: Kind,
        features: str | Sequence[str] | None = None,
        covariates: Mapping[str, np.ndarray] | None = None,
    ) -> Recordings:
        """Return the chosen features as arrays. For counts, `"um+uh"` is their total.

        The columns named in `covariates`, such as a reference's, are read as numbers where those
        are numbers, and otherwise as text.
        """
        chosen = parse_features(features) or self.default_features(kind)
        if not chosen:
            known = names.COUNT_FEATURES if kind == "counts" else names.F0_FEATURES
            raise RefusalError(
                f"{self.source} has no column of {kind} with a known name ({', '.join(known)}). "
                "Name its columns with --features, or choose a model for its kind of data."
            )
        self._refuse_double_use(chosen)
        levels, learnt = {}, dict[str, float]()
        if derived := [name for name in chosen if name not in self.rows and self.has(name)]:
            if kind == "counts":
                raise RefusalError(
                    f"'{derived[0]}' is a measurement, and no count. Use hierarchical-timing."
                )
            tallies = timing.Tallies(self.rows, self.source, self.usual)
            tallies.refuse_other_alignment()
            levels, learnt = {name: tallies.level(name) for name in derived}, dict(tallies.usual)
        values = np.column_stack(
            [levels[name] if name in levels else self._feature(name, kind) for name in chosen]
        )
        starts = np.flatnonzero(~self.rows.duplicated(_KEY).to_numpy())
        first = self.rows.iloc[starts]
        unit, exposure = self._exposure(kind)
        return Recordings(
            kind=kind,
            features=chosen,
            unit=unit,
            speaker=_text(first, names.SPEAKER),
            recording=_text(first, names.RECORDING),
            condition=_text(first, names.CONDITION),
            occasion=_occasions(first, self.source),
            n_rows=np.diff(starts, append=len(self.rows)),
            values=values,
            exposure=exposure,
            extraction=str(_text(first, names.EXTRACTION)[0]),
            covariates={
                name: self._covariate(name, like) for name, like in (covariates or {}).items()
            },
            usual=learnt,
        )

    def assumptions(self, kind: Kind) -> list[str]:
        """Say what was taken for granted because a column is absent."""
        if kind != "counts" or {names.SECONDS, names.EXPOSURE_WORDS} & set(self.rows):
            return []
        return [f"{self.source} has no 'seconds' column, so every row counts as 60 s of speech."]

    def column(self, name: str) -> pd.Series:
        """Return a column, or say which there are."""
        if name not in self.rows:
            raise RefusalError(f"{self.source} has no column '{name}'. {suggest(name, self.rows)}")
        return self.rows[name]

    def _terms(self, feature: str) -> list[str]:
        return [feature] if feature in self.rows else [term.strip() for term in feature.split("+")]

    def _refuse_double_use(self, features: tuple[str, ...]) -> None:
        terms = [term for feature in features for term in self._terms(feature)]
        for term in terms:
            if terms.count(term) > 1:
                raise RefusalError(
                    f"The features {','.join(features)} use '{term}' twice, which would count its "
                    "evidence twice. Name each column once."
                )
            if term in names.STRUCTURE_COLUMNS:
                raise RefusalError(f"'{term}' describes the rows, so it cannot be a feature.")

    def _feature(self, feature: str, kind: Kind) -> np.ndarray:
        total = np.zeros(len(self.rows))
        for term in self._terms(feature):
            cells = self.column(term)
            values = numbers(cells, self.source, "Fill it in, or remove the row.")
            if kind == "counts":
                wrong = (values < 0) | (values != np.round(values)) | (values > MAX_COUNT)
                cure = f"Counts are whole numbers from 0 to {MAX_COUNT:,}, not rates."
                refuse_first(cells, wrong, self.source, "is not a count", cure)
            total += values
        return total

    def _covariate(self, name: str, like: np.ndarray) -> np.ndarray:
        cure = "The model reads this column. Fill it in, or remove the row."
        if like.dtype.kind == "f":
            return numbers(self.column(name), self.source, cure)
        cells = self.column(name).astype(str).fillna("").str.strip()
        refuse_first(cells, (cells == "").to_numpy(), self.source, "", cure)
        return cells.to_numpy(dtype=str)

    def _exposure(self, kind: Kind) -> tuple[Unit, np.ndarray]:
        if names.SECONDS in self.rows:
            return "seconds", self.rows[names.SECONDS].to_numpy(dtype=float)
        if names.EXPOSURE_WORDS in self.rows:
            return "words", self.rows[names.EXPOSURE_WORDS].to_numpy(dtype=float)
        if kind == "counts":
            return "seconds", np.full(len(self.rows), _DEFAULT_PERIOD_SECONDS)
        return "rows", np.ones(len(self.rows))


def read_table(
    source: TableLike | Sequence[TableLike], columns: Mapping[str, str] | None = None
) -> Table:
    """Read and check a table from a file or a data frame, or stack several.

    `columns` maps the table's own column names to the package's.
    """
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        numbered = source.set_axis(range(1, len(source) + 1))
        return Table.checked(tidy_frame(numbered, "The data frame", columns), "The data frame")
    if isinstance(source, str | Path):
        table = Table.checked(read_frame(source, tuple(_KEY), columns), str(source))
        return replace(table, files=(str(source),))
    tables = [read_table(each, columns) for each in source]
    return replace(_stacked(tables), files=tuple(files_among(tables)))


def files_among(given: object) -> list[str]:
    """Return the paths in an argument, or in lists of them, with those behind any `Table`."""
    if isinstance(given, list | tuple):
        return [path for each in given for path in files_among(each)]
    if isinstance(given, Mapping):
        return files_among(list(given.values()))
    if isinstance(given, Table):
        return list(given.files)
    return [str(given)] if isinstance(given, str | Path) else []


def parse_features(features: str | Sequence[str] | None) -> tuple[str, ...]:
    """Turn `"um,uh"` or `["um", "uh"]` into a tuple of column names."""
    listed = features.split(",") if isinstance(features, str) else features or ()
    if not all(isinstance(feature, str) for feature in listed):
        raise RefusalError(f"Features are column names, such as um,uh, and not {features!r}.")
    return tuple(header_key(feature) for feature in listed if feature.strip())


def _stacked(tables: list[Table]) -> Table:
    if not tables:
        raise RefusalError("No table was given.")
    first = tables[0]
    for table in tables[1:]:
        for name in set(names.STRUCTURE_COLUMNS) & (set(first.rows) ^ set(table.rows)):
            raise RefusalError(
                f"Only one of {first.source} and {table.source} has the column '{name}', so they "
                "cannot be one table. Give them the same layout and the same kind of exposure."
            )
    if len(tables) == 1:
        return first
    if not set(names.ORDER_COLUMNS) & set(first.rows):
        keys = pd.concat(table.rows[_KEY].drop_duplicates() for table in tables)
        for speaker, recording in keys[keys.duplicated()].head(1).to_numpy():
            raise RefusalError(
                f"More than one table has recording '{recording}' of '{speaker}'. Give it once, or "
                "number its rows in a 'period' or 'replicate' column."
            )
    numbered = [
        table.rows.set_axis([f"{row} of {table.source}" for row in table.rows.index])
        for table in tables
    ]
    return Table.checked(pd.concat(numbered), " with ".join(table.source for table in tables))


def _checked(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    for name in _KEY:
        if name not in frame:
            raise RefusalError(
                f"{source} has no column '{name}'; it has {', '.join(frame.columns) or 'none'}. "
                f"Add it, or say which column it is with --columns YOURS={name}."
            )
    if frame.empty:
        raise RefusalError(f"{source} has a header but no rows.")
    frame = _with_checked_text(frame, source)
    frame = _with_checked_numbers(frame, source)
    _refuse_inconsistent_recordings(frame, source)
    order = [name for name in names.ORDER_COLUMNS if name in frame]
    if order:
        repeated = frame.duplicated(_KEY + order).to_numpy()
        cure = "Remove the repeated row, or number the recording's rows 1, 2, 3."
        problem = "repeats an earlier row of this speaker and recording"
        refuse_first(frame[order[0]], repeated, source, problem, cure)
    keys = [
        *(frame[name].to_numpy() for name in reversed(order)),
        natural_rank(frame[names.RECORDING]),
        _occasions(frame, source),
        _text(frame, names.SPEAKER),
    ]
    return frame.iloc[np.lexsort(keys)]


def _with_checked_text(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    for name in names.TEXT_COLUMNS:
        if name not in frame:
            continue
        cells = plain_cells(frame[name].astype(str).fillna(""))
        blank = (cells == "").to_numpy()
        if blank.all() and name not in _KEY:
            frame = frame.drop(columns=name)
            continue
        refuse_first(cells, blank, source, "", f"Every row needs its {name}.")
        frame = frame.assign(**{name: cells})
    for name in (names.SPEAKER, names.CONDITION):
        if name in frame:
            cells = frame[name]
            respelt = cells != cells.groupby(cells.str.casefold().to_numpy()).transform("first")
            problem = f"differs from an earlier {name} only in letter case"
            cure = f"Spell each {name} one way, and different ones differently."
            refuse_first(cells, respelt.to_numpy(), source, problem, cure)
    if names.EXTRACTION in frame:
        cells = frame[names.EXTRACTION]
        problem = f"differs from the settings of the first row, '{cells.iloc[0]}'"
        cure = "Extract every recording with the same settings."
        refuse_first(cells, (cells != cells.iloc[0]).to_numpy(), source, problem, cure)
    return frame


def _with_checked_numbers(frame: pd.DataFrame, source: str) -> pd.DataFrame:
    if names.SECONDS in frame and names.EXPOSURE_WORDS in frame:
        raise RefusalError(
            f"{source} has both '{names.SECONDS}' and '{names.EXPOSURE_WORDS}'. Timed and untimed "
            "transcripts cannot share a table: extract them all with words as the exposure."
        )
    for name in (names.SECONDS, names.EXPOSURE_WORDS):
        if name in frame:
            cure = "Give the amount of speech in the row, or remove the row."
            values = numbers(frame[name], source, cure)
            refuse_first(frame[name], values <= 0, source, "is not above zero", cure)
            frame = frame.assign(**{name: values})
    for name in names.ORDER_COLUMNS:
        if name in frame:
            cells = frame[name].astype(str).fillna("")
            cure = "Number each recording's rows 1, 2, 3."
            refuse_first(cells, (cells == "").to_numpy(), source, "", cure)
            parsed = pd.to_numeric(cells, errors="coerce")
            frame = frame.assign(**{name: parsed if parsed.notna().all() else natural_rank(cells)})
    return frame


def _refuse_inconsistent_recordings(frame: pd.DataFrame, source: str) -> None:
    for name in (names.CONDITION, names.OCCASION):
        if name in frame:
            differs = frame[name] != frame.groupby(_KEY)[name].transform("first")
            problem = f"is a second {name} for this speaker's recording"
            cure = "Give each of a speaker's recordings its own id."
            refuse_first(frame[name], differs.to_numpy(), source, problem, cure)


def _text(frame: pd.DataFrame, name: str) -> np.ndarray:
    return frame[name].to_numpy(dtype=str) if name in frame else np.full(len(frame), "")


def _occasions(frame: pd.DataFrame, source: str) -> np.ndarray:
    if names.OCCASION not in frame:
        return np.full(len(frame), -1)
    return occasion_rank(frame[names.OCCASION], source)
