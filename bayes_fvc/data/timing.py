"""From a timing table's tallies to levels, set against what is usual in the reference.

For each class of token, such as words of three letters, a period has their number (`CLASS_n`) and
the total of each of their measures (`CLASS_MEASURE`). No row depends on another recording.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bayes_fvc.data.cells import numbers, refuse_first
from bayes_fvc.data.columns import RECORDING, SECONDS, SPEAKER
from bayes_fvc.errors import RefusalError

# By column, tokens a second for a number and the mean for a total. By feature, its levels' spread.
type Usual = Mapping[str, float]

# Words are short up to this many letters, and share one class from that many.
SHORT_WORD, LONG_WORD = 3, 7
# The least and most that one token adds to a total. Any other measure is 0 or 1.
RANGES = {"length": (-1.0, 1.5), "spread": (0.0, 1.0)}
# A feature is a default if the reference has this many of what it counts in a minute.
_FEWEST_A_MINUTE = 1.0
_MOST_A_SECOND = 50
# No period counts as further than this many of the reference's standard deviations from usual.
_FURTHEST = 5.0
# Speakers differ in their share of open gaps by less than this factor, and aligners by far more.
# An aligner that closes gaps leaves far less than this share of them open.
_OTHER_ALIGNMENT, _OPEN_SHARE = 15.0, 0.03
_CURE = "Extract the table again."


@dataclass(frozen=True)
class _Feature:
    """One measure, pooled over classes that each have their own usual value of it."""

    measure: str
    classes: tuple[str, ...]

    @property
    def columns(self) -> list[tuple[str, str]]:
        return [(f"{name}_n", f"{name}_{self.measure}") for name in self.classes]

    def a_minute(self, usual: Usual) -> float:
        """Return how often the reference has a token to measure, or the event that is counted."""
        is_event = self.measure not in RANGES
        return 60 * sum(usual[n] * (usual[total] if is_event else 1) for n, total in self.columns)


def _letters(first: int, last: int) -> tuple[str, ...]:
    return tuple(f"letters{n}" for n in range(first, last + 1))


FEATURES = {
    "long_word_length": _Feature("length", _letters(SHORT_WORD + 1, LONG_WORD)),
    "short_word_length": _Feature("length", _letters(1, SHORT_WORD)),
    "length_spread": _Feature("spread", ("fluent",)),
    "length_before_pause": _Feature("length", ("final_short", "final_long")),
    "length_after_pause": _Feature("length", ("initial_short", "initial_long")),
    "filler_length": _Feature("length", ("um", "uh")),
    "brief_pauses": _Feature("brief", ("gap",)),
    "long_pauses": _Feature("long", ("gap",)),
    "pause_after_short_word": _Feature("pause_after", ("short",)),
    "pause_before_filler": _Feature("pause_before", ("um", "uh")),
    "pause_after_filler": _Feature("pause_after", ("um", "uh")),
}
# These show how the times were made, and are no evidence.
_OPEN, _EVEN = _Feature("open", ("gap",)), _Feature("even", ("gap",))
_TALLIED = (*FEATURES.values(), _OPEN, _EVEN)


def holds_tallies(rows: pd.DataFrame) -> bool:
    """Say whether a table has the columns that `extract timing` writes."""
    needed = {name for each in _TALLIED for pair in each.columns for name in pair}
    return {SECONDS, *needed} <= set(rows)


class Tallies:
    """A timing table's checked numbers, with the `usual` values of a reference or else its own."""

    def __init__(self, rows: pd.DataFrame, source: str, usual: Usual | None = None) -> None:
        if usual is not None and not usual:
            raise RefusalError(
                f"The reference did not come from 'extract timing', so it has no usual lengths to "
                f"set {source} against. Fit the system on a table from 'extract timing'."
            )
        self._rows, self._source = rows, source
        self._seconds = rows[SECONDS].to_numpy(dtype=float)
        self._cells: dict[str, np.ndarray] = {}
        own = {}
        for feature in _TALLIED:
            for n, total in feature.columns:
                self._read(n, total, *RANGES.get(feature.measure, (0, 1)))
                own[n] = float(self._cells[n].sum() / self._seconds.sum())
                own[total] = float(self._cells[total].sum() / max(self._cells[n].sum(), 1))
        self.usual = own if usual is None else usual
        if usual is None:
            for name in FEATURES:
                own[name] = float(np.average(self._excess(name) ** 2, weights=self._seconds) ** 0.5)

    def measurable(self) -> tuple[str, ...]:
        """Return the features of which the reference shows enough."""
        return tuple(
            name for name, own in FEATURES.items() if own.a_minute(self.usual) >= _FEWEST_A_MINUTE
        )

    def level(self, feature: str) -> np.ndarray:
        """Return each period's value of a feature. 0 is usual."""
        limit = _FURTHEST * self.usual[feature]
        return self._excess(feature).clip(-limit, limit)

    def refuse_other_alignment(self) -> None:
        """Refuse a recording whose times were not measured, or not as the reference's were."""
        tallies = {name: self._cells[f"gap_{name}"] for name in ("n", "open", "even")}
        labels = [self._rows[name].to_numpy() for name in (SPEAKER, RECORDING)]
        by_recording = pd.DataFrame(tallies).groupby(labels).sum()
        n, is_open, even = by_recording.to_numpy().T
        for speaker, recording in by_recording.index[even > 5 + n / 2][:1]:
            raise RefusalError(
                f"In {self._source}, most words of recording '{recording}' of '{speaker}' last as "
                "long as their neighbours, or as long for each letter. Such times are shares of an "
                "utterance. Align the words to the audio, or leave timing out of the evidence."
            )
        expected = n * self.usual["gap_open"]
        too_few = _OTHER_ALIGNMENT * (is_open + 1) < expected
        too_many = is_open > 5 + np.maximum(_OTHER_ALIGNMENT * expected, _OPEN_SHARE * n)
        for at in np.flatnonzero(too_few | too_many)[:1]:
            speaker, recording = by_recording.index[at]
            raise RefusalError(
                f"In {self._source}, recording '{recording}' of '{speaker}' has {is_open[at]:.0f} "
                f"short silences between words, where the reference would have {expected[at]:.0f}. "
                "Some aligners give such silences to the words beside them, which changes every "
                "measure of timing. Align all transcripts in one way, or leave timing out of the "
                "evidence."
            )

    def _excess(self, feature: str) -> np.ndarray:
        """Return how far each period's tokens lie from their classes' usual values.

        The total is divided by the mean of the number of tokens and the number expected. So it is
        0 for a period without any, small for one with few, and bounded for one with many.
        """
        excess, tokens = np.zeros((2, len(self._seconds)))
        for n, total in FEATURES[feature].columns:
            if self.usual[n] > 0:  # a class that the reference lacks has no usual value
                excess += self._cells[total] - self._cells[n] * self.usual[total]
                tokens += (self._cells[n] + self._seconds * self.usual[n]) / 2
        return excess / np.where(tokens > 0, tokens, 1)

    def _read(self, n: str, total: str, least: float, most: float) -> None:
        count, value = (numbers(self._rows[name], self._source, _CURE) for name in (n, total))
        wrong = (count < 0) | (count % 1 > 0) | (count > _MOST_A_SECOND * (self._seconds + 1))
        refuse_first(self._rows[n], wrong, self._source, "is no number of words in a period", _CURE)
        wrong = (value < least * count) | (value > most * count)
        refuse_first(self._rows[total], wrong, self._source, f"is impossible beside '{n}'", _CURE)
        self._cells |= {n: count, total: value}
