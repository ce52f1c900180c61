"""Recordings and passages that are copies, told apart from those that match by chance."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError

# Rows are copies when the log10 odds against their matching by chance reach this. Small counts
# and rounded measurements often do match. Less will do if the recordings' ids match too.
_TELLING, _TELLING_WITH_ID = 8.0, 3.0
# A case has few recordings, and so few chances of a false alarm.
_TELLING_IN_A_CASE = 4.0
# A passage is shared if runs of this many words, within a window of this many, reach these log10
# odds by their words' frequencies. That takes about 20 ordinary words.
_RUN, _WINDOW, _TELLING_WORDS = 8, 60, 35.0
_ANCHORS = 3
# One measurement never proves much: 14/30 has 16 digits, and recurs all the time.
_MOST_ODDS_A_VALUE = 3.0


def refuse_repeats(recordings: Recordings, source: str) -> None:
    """Refuse a speaker's recording that is there twice, under another id or under its own."""
    most, seen = _most_odds(recordings), dict[tuple[str, bytes], str]()
    for speaker, name, rows in zip(
        recordings.speaker.tolist(),
        recordings.recording.tolist(),
        np.split(recordings.values, recordings.first_row[1:]),
        strict=True,
    ):
        twin, half = seen.setdefault((speaker, rows.tobytes()), name), rows[: len(rows) // 2]
        if twin != name and _is_telling(rows, recordings.kind, most):
            raise RefusalError(
                f"In {source}, recordings '{twin}' and '{name}' of '{speaker}' have the same "
                "values. A recording is never compared with itself: remove the copy."
            )
        if np.array_equal(half, rows[len(half) :]) and _is_telling(half, recordings.kind, most):
            raise RefusalError(
                f"In {source}, the rows of recording '{name}' of '{speaker}' are there twice. "
                "Remove the repeated rows."
            )


def find_copy(
    first: Recordings, second: Recordings, telling: float = _TELLING
) -> tuple[str, str] | None:
    """Find recordings, one from each, that are cuts of one recording: they overlap exactly."""
    if not first.features:
        return None
    most = _most_odds(second)
    places: dict[bytes, list[int]] = {}
    for row, values in enumerate(second.values):
        places.setdefault(values.tobytes(), []).append(row)
    for recording, start in enumerate(first.first_row):
        rows = first.values[start : start + first.n_rows[recording]]
        # Anchoring on the rarest row keeps the search short, and catches any overlapping cut.
        candidates = [
            (at, places[key]) for at, row in enumerate(rows) if (key := row.tobytes()) in places
        ]
        for at, matches in sorted(candidates, key=lambda each: len(each[1]))[:_ANCHORS]:
            for row in matches:
                other = second.row_recording[row]
                offset = row - second.first_row[other] - at
                own = np.arange(max(0, -offset), min(len(rows), second.n_rows[other] - offset))
                shared = second.values[second.first_row[other] + offset + own]
                if not np.array_equal(rows[own], shared):
                    continue
                name = str(first.recording[recording])
                # An id that several speakers have, such as a meeting's, singles nobody out.
                is_named = np.flatnonzero(second.recording == name).tolist() == [other]
                needed = _TELLING_WITH_ID if is_named and len(second) > 1 else telling
                if _log10_odds_against(shared, first.kind, most) >= needed:
                    return name, str(second.recording[other])
    return None


def share_rows(first: Recordings, second: Recordings) -> bool:
    """Say whether two recordings have rows in common, in any order, beyond what chance gives.

    A copy may have been rounded, so values are compared to the coarser side's decimals.
    """
    decimals = np.minimum(_decimals(first.values), _decimals(second.values))
    first, second = (
        replace(each, values=np.column_stack(list(map(np.round, each.values.T, decimals))) + 0.0)
        for each in (first, second)
    )
    most = np.minimum(_most_odds(first), _most_odds(second))
    others = {row.tobytes() for row in second.values}
    shared = [row for row in np.unique(first.values, axis=0) if row.tobytes() in others]
    # Every pair of rows is a chance of a coincidence.
    chances = np.log10(len(first.values) * len(second.values))
    odds = sum(max(_log10_odds_against(row, first.kind, most) - chances, 0) for row in shared)
    # In one order there are far fewer chances: one for each way of laying them side by side.
    in_order = _TELLING_IN_A_CASE + np.log10(len(first.values) + len(second.values))
    return odds >= _TELLING_IN_A_CASE or find_copy(first, second, in_order) is not None


def shared_passage(
    first: Sequence[str], second: Sequence[str], telling: float = _TELLING_WORDS
) -> str | None:
    """Return the first words of a passage that two transcripts share, allowing for small edits.

    Stock phrases recur by chance, so shared runs must be dense, and of words that tell much.
    """
    runs = [
        list(zip(*(words[at:] for at in range(_RUN)), strict=False)) for words in (first, second)
    ]
    once = [{run for run, times in Counter(each).items() if times == 1} for each in runs]
    starts = np.array([run in once[0] and run in once[1] for run in runs[0]], dtype=float)
    if not starts.any():
        return None
    frequency = Counter([*first, *second])
    odds = np.log10(frequency.total() / np.array([frequency[word] for word in first]))
    in_window = np.convolve(odds * (np.convolve(starts, np.ones(_RUN)) > 0), np.ones(_WINDOW))
    if in_window.max() < telling:
        return None
    window_start = max(int(in_window.argmax()) - _WINDOW + 1, 0)
    return " ".join(runs[0][window_start + int(starts[window_start:].argmax())])


def _decimals(values: np.ndarray) -> np.ndarray:
    """Return how many decimals each column was written with, up to 8."""
    is_exact = [(values.round(decimals) == values).all(axis=0) for decimals in range(8)]
    return np.argmax([*is_exact, np.ones(values.shape[1], dtype=bool)], axis=0)


def _is_telling(rows: np.ndarray, kind: str, most: np.ndarray) -> bool:
    # A row that recurs within a recording is one coincidence, however often it does.
    return _log10_odds_against(np.unique(rows, axis=0), kind, most) >= _TELLING


def _most_odds(recordings: Recordings) -> np.ndarray:
    """Return the log10 odds against two values of each feature being equal, from how many are."""
    equal = [np.unique(column, return_counts=True)[1] for column in recordings.values.T]
    pairs = max(1, len(recordings.values) * (len(recordings.values) - 1))
    chance = np.array([(counts * (counts - 1)).sum() / pairs for counts in equal])
    return -np.log10(np.maximum(chance, 10**-_MOST_ODDS_A_VALUE))


def _log10_odds_against(values: np.ndarray, kind: str, most: np.ndarray) -> float:
    if kind == "counts":
        # A Poisson count matches by chance about once in sqrt(4 pi count) times.
        return float(0.5 * np.log10(1 + 4 * np.pi * values).sum())
    # Every significant digit but the first is taken to match once in ten times.
    digits = [
        len(np.format_float_scientific(abs(each)).partition("e")[0][2:]) for each in values.flat
    ]
    return float(np.minimum(np.reshape(digits, values.shape), most).sum())
