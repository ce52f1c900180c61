"""The order of ids and occasions, whatever the order of the rows."""

import re

import numpy as np
import pandas as pd

from bayes_fvc.errors import RefusalError

_NUMERIC_DATE = r"\d{1,2}[./-]\d{1,2}[./-](?:\d{4}|\d{2})"
_ISO_DATE = r"^(\d{4})[./-](\d{1,2})[./-](\d{1,2})"
_MONTH_NAME = r"(?<![a-z])(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)"
_MONTH = rf"{_MONTH_NAME}[a-z]*\.?"
_DAY = r"\d{1,2}(?:st|nd|rd|th)?"
# Whatever stands beside a whole date, such as a time in any spelling, is no part of the day.
_DATE = re.compile(
    rf"(?<!\d)(?:\d{{4}}[./-]\d{{1,2}}[./-]\d{{1,2}}|{_NUMERIC_DATE}"
    rf"|(?:{_DAY}[ -]*(?:of )?{_MONTH}|{_MONTH} *{_DAY}),?[ -]*\d{{4}})(?!\d)",
    re.IGNORECASE,
)
_COMPACT_DATE = re.compile(r"((?:19|20)\d\d)(0[1-9]|1[0-2])(0[1-9]|[12]\d|3[01])(?:\d{4,6}|\D.*)?")
# A spreadsheet's days since 1900, from 1982 to 2064, with the time as a fraction.
_SERIAL_DAY = re.compile(r"([3-5]\d{4})\.\d+")
_TIME_OF_DAY = re.compile(
    r"(?:,?\s*\bat\s+|[,\s_]+|^)\d{1,2}(?:[:h]\d{2}(?::\d{2})?|\s*[ap]\.?m\b).*", re.IGNORECASE
)


def natural_rank(labels: pd.Series) -> np.ndarray:
    """Rank text so that `r2` comes before `r10`. Different text never ties."""
    ordered = sorted(labels.unique(), key=lambda label: (_natural_key(label), label))
    return pd.Index(ordered).get_indexer(labels)


def occasion_rank(occasions: pd.Series, source: str) -> np.ndarray:
    """Rank occasions in time: as dates or numbers where they are such, and otherwise as text.

    Times on one calendar day are one occasion, and so are `Day 2` and `day_02`.
    """
    distinct = pd.Series(occasions.unique())
    return _rank_distinct(_days(distinct), source)[pd.Index(distinct).get_indexer(occasions)]


def may_be_one_occasion(first: str, second: str) -> bool:
    """Say whether two labels, perhaps from tables that write dates differently, name one day."""
    days = _days(pd.Series([first, second]))
    numbers = pd.to_numeric(days, errors="coerce")
    if _text_key(days[0]) == _text_key(days[1]) or numbers[0] == numbers[1]:
        return True
    is_date = days.str.contains(f"^{_NUMERIC_DATE}|^[0-9]{{4}}[./-]|{_MONTH_NAME}", case=False)
    return bool(is_date.all()) and any(
        _date(days[0], dayfirst) == _date(days[1], dayfirst) for dayfirst in (True, False)
    )


def _date(day: str, dayfirst: bool) -> pd.Timestamp:
    dayfirst = dayfirst and not re.match(_ISO_DATE, day)
    return pd.to_datetime(day, format="mixed", dayfirst=dayfirst, errors="coerce")


def _days(labels: pd.Series) -> pd.Series:
    return labels.map(_day).astype(str)


def _day(label: str) -> str:
    if compact := _COMPACT_DATE.fullmatch(label):
        return "-".join(compact.groups())
    if serial := _SERIAL_DAY.fullmatch(label):
        return serial[1]
    date = _DATE.search(label)
    return date[0] if date else _TIME_OF_DAY.sub("", label)


def _text_key(label: str) -> tuple[str | int, ...]:
    """Keep a label's letters and numbers, whatever their case and whatever parts them."""
    pieces = _natural_key(label.casefold())
    return tuple(re.sub(r"[\W_]", "", each) if isinstance(each, str) else each for each in pieces)


def _rank_distinct(labels: pd.Series, source: str) -> np.ndarray:
    numbers = pd.to_numeric(labels, errors="coerce")
    if numbers.notna().all():
        return _dense_rank(numbers)
    is_numeric_date = labels.str.match(_NUMERIC_DATE + r"(?!\d)")
    if is_numeric_date.any():
        return _rank_numeric_dates(labels, source)
    is_iso = labels.str.match(_ISO_DATE)
    if (is_iso | labels.str.contains(_MONTH_NAME, case=False)).any():
        spelt = labels.mask(is_iso, labels.str.replace(_ISO_DATE, r"\1-\2-\3", regex=True))
        dates = pd.to_datetime(spelt, format="mixed", errors="coerce", utc=True)
        if dates.notna().all():
            return _dense_rank(dates.dt.normalize())
        if dates.notna().any():
            raise RefusalError(
                f"{source}, column 'occasion': '{labels[dates.isna()].iloc[0]}' is not a date, but "
                "other occasions are, so their order is not known. Write them all as 2024-01-31."
            )
    keys = [_text_key(label) for label in labels]
    rank = {key: position for position, key in enumerate(sorted(set(keys)))}
    return np.array([rank[key] for key in keys])


def _rank_numeric_dates(labels: pd.Series, source: str) -> np.ndarray:
    slashed = labels.str.replace(r"[.-]", "/", regex=True)
    readings = [
        pd.to_datetime(slashed, format=f"{day_and_month}/{year}", errors="coerce")
        for day_and_month in ("%d/%m", "%m/%d")
        for year in ("%Y", "%y")
    ]
    orders = {tuple(_dense_rank(dates)) for dates in readings if dates.notna().all()}
    if len(orders) != 1:
        cause = "could be day/month or month/day" if orders else "are not all in one date format"
        raise RefusalError(
            f"{source}, column 'occasion': dates such as '{labels.iloc[0]}' {cause}, so their "
            "order is not known. Write them as 2024-01-31."
        )
    return np.array(orders.pop())


def _dense_rank(values: pd.Series) -> np.ndarray:
    return values.rank(method="dense").to_numpy(dtype=int) - 1


def _natural_key(label: str) -> tuple[str | int, ...]:
    pieces = re.split(r"([0-9]+)", label)
    return tuple(int(piece) if position % 2 else piece for position, piece in enumerate(pieces))
