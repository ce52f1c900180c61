"""The cells of a delimited text file or a workbook, from its header row down."""

import csv
import datetime
import io
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv as arrow_csv
from python_calamine import CalamineWorkbook

from bayes_fvc.data.reading import read_text, reading_as
from bayes_fvc.errors import RefusalError

# How many of the expected columns a row of cells names.
type HeaderScore = Callable[[Sequence[str]], int]

_DELIMITERS = ",;\t| "
_HEADER_ROWS = 50
_HEAD_CHARACTERS = 100_000


def read_delimited(path: Path, score: HeaderScore) -> tuple[pd.DataFrame, str]:
    """Return the cells as text, indexed by row number, and the delimiter."""
    text = read_text(path)
    if text.isspace() or not text:
        raise RefusalError(f"{path} is empty. Save or copy it again.")
    with reading_as(path, "a table"):
        heads = {delimiter: _head(text, delimiter) for delimiter in _DELIMITERS}
        delimiter = max(heads, key=lambda key: _delimiter_rank(heads[key], key, score))
        head = heads[delimiter]
        position = _header_position(head, score)
        header = _fitted_header(head[position], head[position + 1 :])
        return _body(text, path, delimiter, header, skipped=position + 1), delimiter


def read_workbook(path: Path, score: HeaderScore) -> pd.DataFrame:
    """Return the cells of the one sheet that has the expected columns, as text."""
    with reading_as(path, "a workbook"), CalamineWorkbook.from_path(path) as book:
        sheets = {
            name: book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names
        }
        heads = {
            name: _as_text(sheet.to_python(skip_empty_area=False, nrows=_HEADER_ROWS))
            for name, sheet in sheets.items()
            if sheet.height
        }
        if not heads:
            raise RefusalError(f"{path} is empty: no sheet has any cells.")
        scores = {name: max(map(score, head)) for name, head in heads.items()}
        best = [name for name in scores if scores[name] == max(scores.values())]
        if len(best) > 1 and scores[best[0]]:
            raise RefusalError(
                f"{path} has a table on more than one sheet ({', '.join(best)}). "
                "Save the one that you mean as a file of its own."
            )
        rows = _as_text(sheets[best[0]].to_python(skip_empty_area=False))
    position = _header_position(heads[best[0]], score)
    numbers = range(position + 2, len(rows) + 1)
    return pd.DataFrame(rows[position + 1 :], numbers, rows[position], dtype=str)


def cell_text(cell: object) -> str:
    """Return a typed cell as a spreadsheet shows it, with dates in ISO form."""
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, datetime.datetime):
        return cell.isoformat(sep=" ").removesuffix(" 00:00:00")
    return str(cell)


def _as_text(rows: Iterable[Iterable[object]]) -> list[list[str]]:
    return [[cell_text(cell) for cell in row] for row in rows]


def _head(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline="").readlines()
    whole = lines[:-1] if len(text) > _HEAD_CHARACTERS and len(lines) > 1 else lines
    return list(csv.reader(whole[:_HEADER_ROWS], delimiter=delimiter))


def _filled(row: Sequence[str]) -> int:
    return sum(bool(cell.strip()) for cell in row)


def _delimiter_rank(head: list[list[str]], delimiter: str, score: HeaderScore) -> tuple[int, ...]:
    # A title may hold the expected names between spaces, so a space is the last resort.
    header = head[_header_position(head, score)]
    usual = delimiter != " " and _filled(header) > 1
    return usual and score(header) > 0, score(header), usual, _filled(header)


def _header_position(head: list[list[str]], score: HeaderScore) -> int:
    scores = [score(row) for row in head]
    if max(scores):
        return max(range(len(head)), key=lambda row: (scores[row], _filled(head[row])))
    return next((position for position, row in enumerate(head) if _filled(row) > 1), 0)


def _fitted_header(header: list[str], below: list[list[str]]) -> list[str]:
    """Allow for a separator that ends only some lines, and for R's unnamed row numbers."""
    rows = [row for row in below if _filled(row)]
    widths = {len(row) for row in rows}
    if widths == {len(header) - 1} and not header[-1].strip():
        return header[:-1]
    if widths == {len(header) + 1}:
        if not any(row[-1].strip() for row in rows):
            return [*header, ""]
        # A decimal comma in a comma-separated file also adds a cell, but does not number rows.
        if len({row[0] for row in rows if row[0].isdecimal()}) == len(rows) > 1:
            return ["", *header]
    return header


def _body(text: str, path: Path, delimiter: str, header: list[str], skipped: int) -> pd.DataFrame:
    blank: list[int] = []
    ragged: list[arrow_csv.InvalidRow] = []

    def sort_out(row: arrow_csv.InvalidRow) -> str:
        if row.text.replace(delimiter, "").strip():
            ragged.append(row)
            return "error"
        blank.append(row.number)
        return "skip"

    places = [str(place) for place in range(len(header))]
    bare_quotes = delimiter == "\t" and '"' in text and _is_a_row_a_line(text, header, skipped)
    try:
        table = arrow_csv.read_csv(
            pa.BufferReader((text + "\n\n").encode()),
            # Rows are numbered only when one thread reads them.
            arrow_csv.ReadOptions(
                use_threads=False, column_names=places, skip_rows_after_names=skipped
            ),
            arrow_csv.ParseOptions(
                delimiter=delimiter,
                quote_char=False if bare_quotes else '"',
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=sort_out,
            ),
            arrow_csv.ConvertOptions(column_types=dict.fromkeys(places, pa.large_string())),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise
        row = ragged[0]
        cause = (
            "The file may be cut short, or the row may be a note: complete it or remove it."
            if row.actual_columns < row.expected_columns
            else f"Put quotes around cells that hold a '{delimiter}'."
        )
        raise RefusalError(
            f"{path}, row {row.number}: '{row.text[:60]}' has {row.actual_columns} cells, but the "
            f"header has {row.expected_columns}. {cause}"
        ) from error
    # An open quote swallows all later rows, the blank line added above included.
    if table.num_rows and table[-1][-1].as_py().endswith("\n\n"):
        raise RefusalError(
            f"{path}, row {skipped + len(blank) + table.num_rows}: a quote is opened and never "
            "closed. The file may be cut short: close the quote or remove it."
        )
    numbers = np.arange(table.num_rows + len(blank)) + skipped + 1
    frame = table.to_pandas()
    frame = (frame.apply(_unquoted) if bare_quotes else frame).set_axis(header, axis="columns")
    return frame.set_axis(numbers[~np.isin(numbers, blank)])


def _is_a_row_a_line(text: str, header: list[str], skipped: int) -> bool:
    """Say whether every line is a whole row of a TSV file, so that no quote can join two.

    Many programs write TSV with no quoting, and a cell may then start with a speaker's quote.
    """
    tabs = {line.count("\t") for line in text.split("\n")[skipped - 1 :] if line.strip()}
    return len(header) > 1 and tabs == {len(header) - 1}


def _unquoted(cells: pd.Series) -> pd.Series:
    is_quoted = cells.str.fullmatch(r'"(?:[^"]|"")*"')
    return cells.mask(is_quoted, cells.str.slice(1, -1).str.replace('""', '"'))
