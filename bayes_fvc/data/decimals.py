"""Decimal commas to decimal points, wherever that takes no guess."""

import pandas as pd

from bayes_fvc.data.columns import ID_COLUMNS
from bayes_fvc.errors import RefusalError

NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
_FRACTION = r"[+-]?\d*{mark}\d+(?:[eE][+-]?\d+)?"
_THOUSANDS = r"[+-]?[1-9]\d{{0,2}}{mark}\d{{3}}"
_COMMA, _POINT = ",", r"\."


def with_decimal_points(frame: pd.DataFrame, source: str, semicolons: bool) -> pd.DataFrame:
    """Rewrite `12,5` as `12.5` in columns of numbers.

    `1,234` may be a fraction or over a thousand. It is read as a fraction only if other numbers
    show that the comma is the decimal mark, or if a file of semicolons has no decimal point.
    """
    text = [name for name in frame if name not in ID_COLUMNS and frame[name].dtype == "str"]
    with_commas = [
        name
        for name in text
        if frame[name].str.contains(",", regex=False).any() and _mostly_numbers(frame[name])
    ]
    commas = {name: _fractions(frame[name], _COMMA) for name in with_commas}
    if not any(len(cells) for cells in commas.values()):
        return frame
    points = {name: _fractions(frame[name], _POINT) for name in text}
    if not semicolons or any(len(cells) for cells in points.values()):
        _refuse_if_all_may_be_thousands(commas, _COMMA, source)
    _refuse_if_all_may_be_thousands(points, _POINT, source)
    frame = frame.copy()
    for name, cells in commas.items():
        frame[name] = frame[name].mask(
            frame.index.isin(cells.index), frame[name].str.replace(",", ".", regex=False)
        )
    return frame


def _mostly_numbers(cells: pd.Series) -> bool:
    filled = cells[(cells != "") & (cells != "NA")]
    return bool(filled.str.fullmatch(r"[\d.,eE+-]+|[+-]?[Ii]nf").mean() >= 0.5)


def _fractions(cells: pd.Series, mark: str) -> pd.Series:
    return cells[cells.str.fullmatch(_FRACTION.format(mark=mark))]


def _refuse_if_all_may_be_thousands(
    fractions: dict[str, pd.Series], mark: str, source: str
) -> None:
    found = [cells for cells in fractions.values() if len(cells)]
    if found and all(cells.str.fullmatch(_THOUSANDS.format(mark=mark)).all() for cells in found):
        row, cell = next(iter(found[0].items()))
        raise RefusalError(
            f"{source}, row {row}, column '{found[0].name}': '{cell}' could be a fraction or have "
            "a thousands separator. Save the table with decimal points and no such separators."
        )
