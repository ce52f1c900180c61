"""One spelling for text that looks the same, and checks that name a column's first bad cell."""

import re
import unicodedata

import numpy as np
import pandas as pd

from bayes_fvc.errors import RefusalError

# Soft hyphens, zero-width spaces and marks of direction, which come along with pasted text.
_INVISIBLE = re.compile("[\u00ad\u200b\u200e\u200f\u202a-\u202e\u2060\u2066-\u2069\ufeff]")
_SPACES = re.compile(r"[^\S\n]+")


def plain(text: str) -> str:
    """Return text with composed accents, single ordinary spaces and nothing invisible.

    macOS stores é as two characters, and web pages put no-break spaces in names. Either would make
    one speaker into two.
    """
    return unicodedata.normalize("NFC", _SPACES.sub(" ", _INVISIBLE.sub("", text))).strip()


def plain_cells(cells: pd.Series) -> pd.Series:
    """Return a column of text with each cell made `plain`."""
    cells = cells.str.strip()
    odd = ~cells.str.isascii() | cells.str.contains("  |\t")
    if not odd.any():
        return cells
    return cells.mask(odd, cells.map({text: plain(text) for text in cells[odd].unique()}))


def numbers(cells: pd.Series, source: str, cure: str, allow_infinite: bool = False) -> np.ndarray:
    """Return a column as floats."""
    try:
        # Exact to the last digit and fast, unlike `to_numeric`, which only locates the fault.
        parsed = cells if cells.dtype.kind in "iuf" else cells.astype("float64[pyarrow]")
        values = parsed.to_numpy(dtype=float, na_value=np.nan, copy=True)
    except (ValueError, TypeError):
        values = pd.to_numeric(cells, errors="coerce").to_numpy(dtype=float, na_value=np.nan)
    wrong = np.isnan(values) if allow_infinite else ~np.isfinite(values)
    refuse_first(cells, wrong, source, "is not a number", cure)
    return values


def refuse_first(cells: pd.Series, wrong: np.ndarray, source: str, problem: str, cure: str) -> None:
    """Refuse the first `wrong` cell by its file, row and column."""
    if not wrong.any():
        return
    row, cell = next(iter(cells[wrong].items()))
    fault = "the cell is empty" if pd.isna(cell) or cell == "" else f"'{cell}' {problem}"
    others = f" ({wrong.sum()} rows in all)" if wrong.sum() > 1 else ""
    raise RefusalError(f"{source}, row {row}, column '{cells.name}': {fault}{others}. {cure}")
