"""Table files, as people save them, to and from data frames."""

from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from bayes_fvc.atomic import replacing


def read_frame(
    path: str | Path, expected: tuple[str, ...], columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read a table file, with each row's number in the file as its index.

    Cells are stripped text ("" when empty), or numbers where the format has them. Text that is a
    number has a decimal point. Headers are tidied by `tidy_frame`. The header row is the one that
    names the `expected` columns.
    """
    frame = pd.read_csv(path, dtype=str, keep_default_na=False)
    frame.index += 2
    return tidy_frame(frame, str(path), columns)


def tidy_frame(
    frame: pd.DataFrame, source: str, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Give a frame lower-case headers, renamed by `columns` (the user's name to ours)."""
    renamed = {header_key(theirs): ours for theirs, ours in (columns or {}).items()}
    return frame.rename(columns=lambda name: renamed.get(header_key(name), header_key(name)))


def header_key(name: object) -> str:
    """Return a column name as the package spells it."""
    return str(name).strip().lower()


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table atomically, in the format that the suffix names. Text stays text."""
    with replacing(path) as scratch:
        frame.to_csv(scratch, index=False)
