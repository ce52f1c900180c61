"""Cells that cannot be right, and recordings that are unlike their speaker's others."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.extremes import cure_for
from bayes_fvc.data.judged import without_items
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import Scale, plain_levels, plain_rows
from bayes_fvc.data.table import Table
from bayes_fvc.errors import RefusalError

type _Scaling = Callable[[np.ndarray], np.ndarray]

# The long-term F0 that a voice can have, and the medians that show a column to be in hertz.
_POSSIBLE_HERTZ, _USUAL_HERTZ = (30, 750), (50, 500)
# How far a cell may lie from its column and its recording together, in the column's standard
# deviations: as it stands, and on the feature's scale. Real speech reaches about 18 and 12.
_GROSS = (25.0, 15.0)
# In a case, where one cell can decide, it may also lie only this many times as far from the rest
# of its recording as any cell of the reference does.
_BEYOND_REFERENCE = 2.0
# The same holds for its distance from what its row predicts, which must also be this many standard
# deviations. Predicting takes this many recordings for each feature.
_LEAST_MISFIT, _RECORDINGS_A_FEATURE = 8.0, 4
# A last row may be a sliver that holds one word, so none counts as under this share of a usual one.
_SLIVER = 0.1
# A row may last this many times as long as nearly all others.
_LONGEST_ROW = 5.0
# A recording is an outlier this many standard deviations from its speaker's others. An octave is 7.
_LESSER = 5.0
# Only this share of recordings can be outliers. Beyond it, long tails are how the data are.
_MOST_OUTLIERS = 0.05
# With fewer recordings in a condition, its shift is not known.
_FEWEST_IN_CONDITION = 5
_CURE = "Correct any slip, or remove the row."


@dataclass(frozen=True)
class Outlier:
    """A recording with a level far from that of its speaker's other recordings."""

    speaker: str
    recording: str
    feature: str
    value: float
    others: float
    part: int = 0
    fitted: bool = True  # whether the part's model learns from it

    def __str__(self) -> str:
        fate = "" if self.fitted else " The model does not learn from it, but its trials count."
        return (
            f"Recording '{self.recording}' of '{self.speaker}' has '{self.feature}' at "
            f"{self.value:.4g}, far from the {self.others:.4g} of that speaker's other speech. "
            f"Check its measurement, and whose it is.{fate}"
        )


def refuse_bad_cells(
    table: Table, recordings: Recordings, reference: Recordings | None = None, strict: bool = False
) -> None:
    """Refuse by name the cell of `table` that is impossible, or grossly unlike the `reference`.

    `recordings` are the table's own, and are their own reference if none is given.
    """
    usual = recordings if reference is None else reference

    def refuse_worst(excess: np.ndarray, problem: str) -> None:
        if (excess > 1).any():
            row, column = np.unravel_index(excess.argmax(), excess.shape)
            low, high = np.quantile(plain_rows(usual)[:, column], (0.01, 0.99), method="nearest")
            rates = ""
            if recordings.kind == "counts":
                rates = f" in {recordings.exposure[row]:g} {recordings.unit}"
            raise RefusalError(
                f"{table.source}, row {table.rows.index[row]}, column "
                f"'{recordings.features[column]}': {recordings.values[row, column]:.6g}{rates} "
                f"{problem}. Most rows{'' if reference is None else ' of the reference'} have "
                f"{low:.4g} to {high:.4g}{usual.rate_unit}. {cure_for(usual)}. {_CURE}"
            )

    refuse_worst(2.0 * _is_impossible(recordings, usual), "is impossible")
    recordings, usual = without_items(recordings), without_items(usual)
    # Single tokens are often wild, which is for a model to bear. In a case one could still decide.
    if names.VOWEL in table.rows and not (strict or set(names.ORDER_COLUMNS) & set(table.rows)):
        return
    _refuse_long_rows(table, recordings, usual)
    scales: tuple[_Scaling, ...] = (np.asarray, Scale.of(usual))
    for scale, limit in zip(scales, _GROSS, strict=True):
        from_column, from_recording = _distances(recordings, usual, scale)
        distance = np.hypot(from_column, from_recording)
        refuse_worst(
            _is_isolated(recordings, usual) * distance / limit, "is grossly unlike the other values"
        )
        if strict and usual.n_rows.max() > 1:
            most = _beyond(usual) * _distances(usual, usual, scale)[1].max(axis=0)
            # Of two rows that disagree, the one further from the column is to blame.
            excess = np.where((from_recording > most) & (most > 0), 1 + distance, 0)
            refuse_worst(excess, "is far more unlike the rest of its recording than any there")
    if strict and usual.kind == "measurements":
        refuse_worst(_misfit(recordings, usual), "does not fit the rest of its row")


def outlying_recordings(recordings: Recordings) -> Iterator[Outlier]:
    """Yield the recordings that disagree with their speaker's others. Each speaker keeps one."""
    if not recordings.features or len(recordings) == len(recordings.speakers):
        return
    recordings = without_items(recordings)
    levels = pd.DataFrame(Scale.of(recordings).levels(recordings)).groupby(recordings.condition)
    centred = (levels.obj - levels.transform("median")).to_numpy()
    counts = levels.transform("size").to_numpy() >= _FEWEST_IN_CONDITION
    weight = np.minimum(recordings.duration / np.median(recordings.duration), 1)
    speaker, plain, limit = recordings.speaker_index, plain_levels(recordings), None
    for _ in range(math.ceil(_MOST_OUTLIERS * len(recordings))):
        others, noise = _others(centred, weight * counts, speaker)
        gap = np.abs(centred - others) / noise
        if limit is None:
            paired = np.isfinite(noise[:, 0])
            if not paired.any():
                return
            spread = np.quantile(gap[paired], 0.8, axis=0) / 1.28
            # Widened, because few speakers leave that spread unsure.
            limit = _LESSER * (1 + 6 / paired.sum()) * _at_least_chance(spread, recordings, 0.7)
        if not (gap > limit).any():
            return
        blame = np.where(gap > limit, np.hypot(gap, centred) / limit, 0)
        at, column = np.unravel_index(blame.argmax(), blame.shape)
        counts[at] = False
        yield Outlier(
            str(recordings.speaker[at]),
            str(recordings.recording[at]),
            recordings.features[column],
            plain[at, column].item(),
            plain[counts & (speaker == speaker[at]), column].mean().item(),
        )


def _is_impossible(recordings: Recordings, usual: Recordings) -> np.ndarray:
    values, median = recordings.values, np.median(usual.values, axis=0)
    in_hertz = np.isin(recordings.features, names.F0_LEVELS)
    in_hertz &= (median > _USUAL_HERTZ[0]) & (median < _USUAL_HERTZ[1])
    no_voice = in_hertz & ((values < _POSSIBLE_HERTZ[0]) | (values > _POSSIBLE_HERTZ[1]))
    # A column of that name may hold logs or standard scores, which are often negative.
    is_spread = np.isin(recordings.features, names.NEVER_NEGATIVE)
    is_negative = is_spread & (np.quantile(usual.values, 0.05, axis=0) > 0) & (values < 0)
    if names.is_vocabulary(recordings.features):  # no item is commoner than all words together
        is_item = np.strings.startswith(recordings.features, names.ITEM_PREFIX)
        return is_item & (values > values[:, [recordings.features.index(names.N_WORDS)]] + 1)
    return no_voice | is_negative


def _beyond(usual: Recordings) -> float:
    """Return the factor past the reference's extreme, which few speakers understate."""
    return _BEYOND_REFERENCE * (1 + 10 / len(usual.speakers))


def _misfit(recordings: Recordings, usual: Recordings) -> np.ndarray:
    """Return each cell's distance from what the rest of its row predicts, as a share of its limit.

    A recording of one or two rows has nothing else to show a slip by.
    """
    scale = Scale.of(usual)
    rows, size = scale(usual.values), len(usual.features)
    if size < 2 or len(usual) < _RECORDINGS_A_FEATURE * size:
        return np.zeros(recordings.values.shape)
    centre, spread = rows.mean(axis=0), np.where(np.ptp(rows, axis=0) > 0, rows.std(axis=0), np.inf)
    standard = (rows - centre) / spread
    precision = np.linalg.inv(standard.T @ standard / len(rows) + 1e-6 * np.eye(size))
    most = _beyond(usual) * np.abs(standard @ precision).max(axis=0)
    most = np.maximum(most, _LEAST_MISFIT * np.sqrt(np.diag(precision)))
    own = (scale(recordings.values) - centre) / spread
    misfits = np.abs(own @ precision) > most
    # Of the cells that disagree, the one further from its column is to blame.
    return misfits * (1 + np.abs(own))


def _is_isolated(recordings: Recordings, usual: Recordings) -> np.ndarray:
    """Mark cells well outside 98% of their column. A second cluster of values is no slip."""
    rows, plain = plain_rows(usual), plain_rows(recordings)
    low = np.quantile(rows, 0.01, axis=0, method="higher")
    high = np.quantile(rows, 0.99, axis=0, method="lower")
    margin = np.ptp(np.quantile(rows, (0.25, 0.75), axis=0), axis=0)
    return (plain < low - margin) | (plain > high + margin)


def _refuse_long_rows(table: Table, recordings: Recordings, usual: Recordings) -> None:
    exposure, recording = recordings.exposure, recordings.row_recording
    others = (recordings.duration[recording] - exposure) / (recordings.n_rows[recording] - 1).clip(
        1
    )
    most = _LONGEST_ROW * np.maximum(others, np.quantile(usual.exposure, 0.95, method="lower"))
    for row in np.flatnonzero((exposure > most) & (others > 0))[:1]:
        raise RefusalError(
            f"{table.source}, row {table.rows.index[row]}: its {exposure[row]:g} "
            f"{recordings.unit} are far more than the other rows have. {_CURE}"
        )


def _distances(
    recordings: Recordings, usual: Recordings, scale: _Scaling
) -> tuple[np.ndarray, np.ndarray]:
    """Return each cell's distance from its column's median, and from the rest of its recording."""
    typical = np.median(usual.exposure)
    bulk = scale(plain_rows(usual)[usual.exposure >= typical / 2])
    # Cells, not points between them, so that one wild cell cannot widen a small table's spread.
    spread = np.quantile(bulk, 0.95, axis=0, method="lower")
    spread = (spread - np.quantile(bulk, 0.05, axis=0, method="higher")) / 3.29
    spread = _at_least_chance(spread, usual, 1.0 if isinstance(scale, Scale) else 2.0)
    if recordings.kind == "counts":
        recordings = replace(recordings, exposure=recordings.exposure.clip(_SLIVER * typical))
    plain, weight = plain_rows(recordings), np.minimum(recordings.exposure / typical, 1)
    others, noise = _others(plain, weight, recordings.row_recording)
    from_column = np.abs(scale(plain) - np.median(bulk, axis=0)) * np.sqrt(weight[:, None])
    if recordings.kind == "counts":
        others = others.clip(0)  # rounding can leave a mean of zeros below zero
        from_column *= np.sqrt(weight[:, None]) if scale is np.asarray else 1
    return from_column / spread, np.abs(scale(plain) - scale(others)) / noise / spread


def _at_least_chance(spread: np.ndarray, usual: Recordings, factor: float) -> np.ndarray:
    """Give a rare count the spread that chance gives a root. What never varies is never far."""
    if usual.kind == "counts":
        return np.maximum(spread, factor * 0.5 / np.sqrt(np.median(usual.minutes)))
    return np.where(spread > 0, spread, np.inf)


def _others(
    values: np.ndarray, weight: np.ndarray, group: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean of each row's group without it, and the relative sd of its gap from that."""
    weighted = values * weight[:, None]
    total = np.column_stack([np.bincount(group, column) for column in weighted.T])[group] - weighted
    rest = np.bincount(group, weight)[group] - weight
    alone = (rest < 1e-9) | (weight == 0)
    rest, weight = np.where(alone, 1, rest)[:, None], np.where(alone, 1, weight)[:, None]
    return total / rest, np.where(alone[:, None], np.inf, np.sqrt(1 / weight + 1 / rest))
