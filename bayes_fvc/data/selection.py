"""Choosing rows and durations, with an account of everything left out."""

import operator
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from pandas.api.typing import SeriesGroupBy

from bayes_fvc.data import columns
from bayes_fvc.data.files import header_key
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.table import Table
from bayes_fvc.errors import RefusalError

type Where = str | Sequence[str] | Mapping[str, object] | None

_ORDERINGS = {"<=": operator.le, ">=": operator.ge, "<": operator.lt, ">": operator.gt}
_IDS = (columns.SPEAKER, columns.RECORDING, columns.OCCASION, "file", *columns.ORDER_COLUMNS)
_CLAUSE = re.compile(r"(.+?)(!=|<=|>=|==|=|<|>)(.+)", re.DOTALL)


@dataclass(frozen=True)
class LeftOut:
    """What one step of a selection removed."""

    reason: str
    speakers: int
    recordings: int

    def __str__(self) -> str:
        speakers, recordings = (
            _count(self.speakers, "speaker"),
            _count(self.recordings, "recording"),
        )
        return f"Left out {speakers} and {recordings}: {self.reason}."


def left_out(reason: str, before: np.ndarray, after: np.ndarray) -> list[LeftOut]:
    """Account for a step, given each recording's speaker before and after it."""
    if len(before) == len(after):
        return []
    return [LeftOut(reason, len(set(before) - set(after)), len(before) - len(after))]


def where_clauses(where: Where) -> list[str]:
    """Turn `"sex=M"`, a list of such, or `{"sex": "M"}` into a list of clauses."""
    if isinstance(where, Mapping):
        return [
            f"{name}={','.join(map(str, value)) if isinstance(value, list | tuple) else value}"
            for name, value in where.items()
        ]
    return [where] if isinstance(where, str) else list(where or ())


def clause_column(clause: str) -> str:
    """Return the column that a clause tests."""
    return _parse(clause)[0]


def select_rows(table: Table, clauses: Sequence[str]) -> tuple[Table, list[LeftOut]]:
    """Keep the rows that meet every clause, such as `sex=M`, `site!=E,I` or `age>=30`."""
    account = []
    for clause in clauses:
        name, sign, value = _parse(clause)
        kept = Table(table.rows[_meets(table, name, sign, value)], table.source)
        if kept.rows.empty:
            examples = ", ".join(map(str, table.rows[name].unique()[:12]))
            raise RefusalError(
                f"No row of {table.source} has {clause}. Column '{name}' has: {examples}."
            )
        before, after = (_recording_speakers(each) for each in (table, kept))
        if lost := len(table.rows) - len(kept.rows):
            reason = f"{_count(lost, 'row')} without {clause}"
            account += left_out(reason, before, after) or [LeftOut(reason, 0, 0)]
        table = kept
    return table, account


def is_about_ids(clause: str) -> bool:
    """Say whether a clause picks by id or position, and so says nothing of any other speech."""
    return clause_column(clause) in _IDS


def cuts_recordings(table: Table, clause: str) -> bool:
    """Say whether one recording has rows that meet a clause, and rows that say they do not."""
    meets, contradicts = (_by_recording(table, each).any() for each in judge_rows(table, clause))
    return bool((meets & contradicts).any())


def judge_rows(table: Table, clause: str) -> tuple[np.ndarray, np.ndarray]:
    """Mark the rows that meet a clause, and those that contradict it. A blank does neither."""
    meets, cells = _meets(table, *_parse(clause)), table.column(clause_column(clause))
    return meets, ~meets & (cells.astype(str).fillna("").str.strip() != "").to_numpy()


def _by_recording(table: Table, marks: np.ndarray) -> SeriesGroupBy:
    keys = [table.rows[name].to_numpy() for name in (columns.SPEAKER, columns.RECORDING)]
    return pd.Series(marks).groupby(keys)


def first_seconds(recordings: Recordings, seconds: float, option: str) -> Recordings:
    """Cut each recording to the whole rows in its first `seconds`. Shorter ones are left out."""
    if recordings.unit != "seconds":
        raise RefusalError(f"{option} needs a table with a 'seconds' column, and this has none.")
    if not 0 < seconds < np.inf:
        raise RefusalError(f"{option} must be above zero, not {seconds:g}.")
    if not recordings.reaches(seconds).any():
        raise RefusalError(
            f"{option} {seconds:g} leaves no recording. Recordings are cut to whole rows, which "
            f"typically last {np.median(recordings.exposure):g} s here, and the longest recording "
            f"has {recordings.duration.max():g} s."
        )
    return recordings.cut(seconds)


def too_short(seconds: float) -> str:
    """Say why `first_seconds` left recordings out."""
    return f"under {seconds:g} s of speech, or a first row longer than that"


def _parse(clause: str) -> tuple[str, str, str]:
    if not (match := _CLAUSE.fullmatch(clause)):
        raise RefusalError(f"--where '{clause}' is not a test such as sex=M, site!=E or age>=30.")
    return header_key(match[1]), match[2], match[3].strip()


def _meets(table: Table, name: str, sign: str, value: str) -> np.ndarray:
    text = table.column(name).astype(str).fillna("")
    numbers = pd.to_numeric(text, errors="coerce")
    if sign in _ORDERINGS:
        limit = pd.to_numeric(value, errors="coerce")
        if pd.isna(limit) or (numbers.isna() & (text != "")).any():
            raise RefusalError(
                f"--where {name}{sign}{value} compares numbers, but '{value}' or some of column "
                f"'{name}' in {table.source} is not one."
            )
        return _ORDERINGS[sign](numbers, limit).to_numpy()
    choices = pd.Series([value, *(each.strip() for each in value.split(","))])
    equal = text.isin(choices)
    if name not in (columns.SPEAKER, columns.RECORDING):  # ids match exactly: 007 is not 7
        equal |= text.str.casefold().isin(choices.str.casefold())
        equal |= numbers.isin(pd.to_numeric(choices, errors="coerce").dropna())
    return (~equal & (text != "") if sign == "!=" else equal).to_numpy()


def _recording_speakers(table: Table) -> np.ndarray:
    return table.rows.drop_duplicates([columns.SPEAKER, columns.RECORDING])[
        columns.SPEAKER
    ].to_numpy()


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
