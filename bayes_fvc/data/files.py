"""Table files, as people save them, to and from data frames."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd
import pyarrow.parquet as parquet

from bayes_fvc.data.cells import plain, plain_cells
from bayes_fvc.data.columns import EXTRACTION, ID_COLUMNS
from bayes_fvc.data.decimals import NUMBER, with_decimal_points
from bayes_fvc.data.grids import cell_text, read_delimited, read_workbook
from bayes_fvc.data.reading import MEGABYTE, check_file, reading_as
from bayes_fvc.errors import RefusalError, suggest

MAX_TABLE_BYTES = 500 * MEGABYTE
MAX_WORKBOOK_BYTES = 50 * MEGABYTE
MAX_PARQUET_CELLS = 200_000_000
WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
TABLE_SUFFIXES = (".csv", ".tsv", ".txt", ".parquet", *WORKBOOK_SUFFIXES)

_WRITTEN_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".parquet")
_SHEET_ROWS = 1_048_575
# A spreadsheet runs such a cell, unless an apostrophe comes first. Text that already starts with
# apostrophes gets one more, so that taking one off always restores it.
_FORMULA = r"'*[=+\-@]"


def read_frame(
    path: str | Path,
    expected: tuple[str, ...],
    columns: Mapping[str, str] | None = None,
    shared_columns: bool = False,
) -> pd.DataFrame:
    """Read a table file, with each row's number in the file as its index.

    Cells are stripped text ("" when empty), or numbers in a Parquet file. Text that is a number
    has a decimal point. Headers are tidied by `tidy_frame`. The header row is the one that names
    the most `expected` columns; the caller checks that those it needs are there. With
    `shared_columns`, some of `columns` may be meant for another table.
    """
    path = Path(path)
    suffix = path.suffix.lower()
    check_file(path, MAX_WORKBOOK_BYTES if suffix in WORKBOOK_SUFFIXES else MAX_TABLE_BYTES)
    renamed = _renaming(columns)

    def score(row: Sequence[str]) -> int:
        return len({renamed.get(key, key) for key in map(header_key, row)} & set(expected))

    delimiter = ""
    if suffix == ".parquet":
        frame = _read_parquet(path)
    elif suffix in WORKBOOK_SUFFIXES:
        frame = read_workbook(path, score)
    else:
        frame, delimiter = read_delimited(path, score)
        frame.columns = _without_formula_guard(pd.Series(frame.columns, dtype=str))
    if shared_columns:
        columns = {key: renamed[key] for key in map(header_key, frame.columns) if key in renamed}
    frame = tidy_frame(frame, str(path), columns)
    filled = pd.Series(False, frame.index)
    for name in frame:
        if frame[name].dtype == "str":
            cells = plain_cells(frame[name])
            frame[name] = _without_formula_guard(cells) if delimiter else cells
            filled |= cells != ""
        else:
            filled |= frame[name].notna()
    return with_decimal_points(frame[filled], str(path), semicolons=delimiter == ";")


def tidy_frame(
    frame: pd.DataFrame, source: str, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Give a frame lower-case headers, renamed by `columns` (the user's name to ours).

    Ids become text. A column with no name is dropped if it is empty or comes first, where R and
    pandas put row names.
    """
    keys = [header_key(name) for name in frame.columns]
    renamed = _renaming(columns)
    for theirs, ours in renamed.items():
        if theirs not in keys and ours not in keys:
            raise RefusalError(
                f"{source} has no column '{theirs}' to use as '{ours}'. "
                + suggest(theirs, filter(None, keys))
            )
    kept = [
        place
        for place, key in enumerate(keys)
        if key or (place > 0 and plain_cells(_as_text(frame.iloc[:, place])).ne("").any())
    ]
    names = [renamed.get(keys[place], keys[place]) or f"column_{place + 1}" for place in kept]
    for name in names:
        if names.count(name) > 1:
            raise RefusalError(
                f"{source} has more than one column that stands for '{name}'. "
                "Rename or remove all but one."
            )
    frame = frame.iloc[:, kept].set_axis(names, axis="columns")
    return frame.assign(**{name: _as_text(frame[name]) for name in names if name in ID_COLUMNS})


def header_key(name: object) -> str:
    """Return a column name as the package spells it: `Same Speaker` is `same_speaker`."""
    return re.sub(r"(?<=\w)\s+(?=\w)", "_", plain(str(name)).lower())


def check_table_name(path: str | Path) -> None:
    """Refuse a name that `write_frame` cannot write, so that no work is done in vain."""
    if Path(path).is_dir() or Path(path).suffix.lower() not in _WRITTEN_SUFFIXES:
        raise RefusalError(
            f"{path} is not a name for a table file. End it in {', '.join(_WRITTEN_SUFFIXES)}."
        )


def write_frame(frame: pd.DataFrame, path: str | Path) -> None:
    """Write a table in the format that the suffix names. Text stays text."""
    check_table_name(path)
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx" and len(frame) > _SHEET_ROWS:
        raise RefusalError(f"{len(frame):,} rows do not fit on a sheet. Write .csv or .parquet.")
    if suffix == ".parquet":
        frame.to_parquet(path, index=False)
    elif suffix == ".xlsx":
        _write_workbook(frame, Path(path))
    else:
        _write_delimited(frame, Path(path), "," if suffix == ".csv" else "\t")


def first_row(path: Path) -> pd.Series:
    """Read the first row of a table that is exactly as `write_frame` writes one."""
    suffix = path.suffix.lower()
    if suffix == ".parquet":
        with parquet.ParquetFile(path) as file:
            return next(file.iter_batches(1)).to_pandas().iloc[0]
    if suffix == ".xlsx":
        return read_frame(path, (EXTRACTION, *ID_COLUMNS)).iloc[0]
    return pd.read_csv(path, sep="," if suffix == ".csv" else "\t", nrows=1).iloc[0]


def _renaming(columns: Mapping[str, str] | None) -> dict[str, str]:
    return {header_key(theirs): header_key(ours) for theirs, ours in (columns or {}).items()}


def _read_parquet(path: Path) -> pd.DataFrame:
    with reading_as(path, "a Parquet table"), parquet.ParquetFile(path) as file:
        cells = file.metadata.num_rows * file.metadata.num_columns
        if cells > MAX_PARQUET_CELLS:
            raise RefusalError(
                f"{path} has {cells:,} cells, and the limit is {MAX_PARQUET_CELLS:,}. "
                "Keep only the rows and columns that are needed."
            )
        frame = file.read().to_pandas(ignore_metadata=True)
    frame = frame.drop(columns="__index_level_0__", errors="ignore")
    for name in frame:
        if not pd.api.types.is_numeric_dtype(frame[name]):
            frame[name] = _as_text(frame[name])
    return frame.set_axis(range(1, len(frame) + 1))


def _as_text(cells: pd.Series) -> pd.Series:
    if cells.dtype != "str":
        cells = cells.astype(object).map(cell_text, na_action="ignore").astype(str)
    return cells.fillna("")


def _without_formula_guard(cells: pd.Series) -> pd.Series:
    if not cells.str.startswith("'").any():
        return cells
    return cells.mask(cells.str.match("'" + _FORMULA), cells.str.slice(1))


def _with_formula_guard(cells: pd.Series) -> pd.Series:
    risky = cells.str.match(_FORMULA)
    if cells.name not in ID_COLUMNS:
        risky &= ~cells.str.fullmatch(NUMBER)
    return cells.mask(risky, "'" + cells) if risky.any() else cells


def _write_delimited(frame: pd.DataFrame, path: Path, delimiter: str) -> None:
    text = {
        name: _with_formula_guard(frame[name].astype(str))
        for name in frame
        if not pd.api.types.is_numeric_dtype(frame[name])
    }
    header = _with_formula_guard(pd.Series(frame.columns, dtype=str))
    # Without a byte-order mark, Excel misreads every character beyond ASCII.
    is_ascii = all(cells.dropna().str.isascii().all() for cells in (header, *text.values()))
    frame.assign(**text).to_csv(
        path,
        sep=delimiter,
        index=False,
        header=header.tolist(),
        encoding="utf-8" if is_ascii else "utf-8-sig",
    )


def _write_workbook(frame: pd.DataFrame, path: Path) -> None:
    with path.open("wb") as file, pd.ExcelWriter(file, engine="xlsxwriter") as writer:
        sheet = writer.book.add_worksheet("table")
        # Left to itself, the writer makes formulas and links of text that looks like them.
        sheet.add_write_handler(str, lambda sheet, *cell: sheet.write_string(*cell))
        frame.to_excel(writer, sheet_name="table", index=False)
