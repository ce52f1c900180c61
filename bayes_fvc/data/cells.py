"""Checks of a column's cells that name the first bad one."""

import numpy as np
import pandas as pd

from bayes_fvc.errors import RefusalError


def numbers(cells: pd.Series, source: str, cure: str, allow_infinite: bool = False) -> np.ndarray:
    """Return a column as floats."""
    try:
        # Exact to the last digit and fast, unlike `to_numeric`, which only locates the fault.
        values = cells.astype("float64[pyarrow]").to_numpy(dtype=float, na_value=np.nan)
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
