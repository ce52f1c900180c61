"""One speaker's transcript, cut into periods and counted."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from bayes_fvc.data.columns import EXPOSURE_WORDS, SECONDS
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.lexicon import FILLERS, Lexicon
from bayes_fvc.features.settings import ExtractionSettings, check_range
from bayes_fvc.features.sources import Source
from bayes_fvc.features.spans import TIME_TOLERANCE
from bayes_fvc.features.spoken import SpokenWords
from bayes_fvc.features.tiers import Tier

SILENT_PAUSE = "silent_pause"
_SHORTEST_SILENT_PAUSE = 0.2
_MOST_UNTIMED_SHARE = 0.25
# Version 2 counts [UM] and the uh in "uh oh", and reads kinds of file that version 1 misread.
# A case of another kind can still be counted as an older reference was.
V1 = "counts v1"


@dataclass(frozen=True)
class PeriodSettings(ExtractionSettings):
    """How transcripts are cut into periods. `by_words` is None until the files have decided it."""

    by_words: bool | None = None
    period_seconds: float = 10.0
    period_words: int = 30
    max_pause: float = 0.5
    lexicon: dict[str, Any] | None = None  # `Lexicon.rules`; None for English

    def __post_init__(self) -> None:
        check_range("--period-seconds", self.period_seconds, 1, 1e6)
        check_range("--period-words", self.period_words, 1, 1e6)
        check_range("--max-pause", self.max_pause, 0, 10)

    def in_force(self) -> dict[str, Any]:
        unused = ("period_seconds", "max_pause") if self.by_words else ("period_words",)
        settings = super().in_force().items()
        return {name: value for name, value in settings if value is not None and name not in unused}


@dataclass(frozen=True)
class CountSettings(PeriodSettings):
    """How disfluencies are counted."""

    label = "counts v2"

    coded_tier: str | None = None
    labels: list[str] | None = None

    @classmethod
    def from_text(cls, text: str) -> Self:
        return super().from_text(cls.label + text.removeprefix(V1) if is_v1(text) else text)


def is_v1(extraction: str | None) -> bool:
    """Say whether a table's `extraction` text has the first version's label."""
    return (extraction or "").startswith(f"{V1} ")


@dataclass
class Counted:
    """One source's periods."""

    rows: dict[str, np.ndarray]
    coded: dict[str, np.ndarray] = field(default_factory=dict)
    look_alikes: Counter[str] = field(default_factory=Counter)
    amounts: dict[str, float] = field(default_factory=dict)


class Periods:
    """A speaker's speech in periods of net seconds or of words, which positions are given in."""

    def __init__(self, speech: SpokenWords, settings: PeriodSettings) -> None:
        has_times = speech.spans().seconds > 0
        self.by_words = not has_times if settings.by_words is None else settings.by_words
        # Where each segment starts and ends, and how many of the seconds are estimated.
        if self.by_words:
            self.last = np.cumsum(speech.n_words).astype(float)
            self.first, self.estimated = self.last - speech.n_words, 0.0
        else:
            self.first, self.last, self.estimated = net_times(speech, settings.max_pause)
        self.positions = speech.spread(self.first, self.last, 0.5)  # of each word
        self._period = settings.period_words if self.by_words else settings.period_seconds
        self._lengths = period_lengths(float(self.last.max()), self._period)

    def __len__(self) -> int:
        return len(self._lengths)

    def of(self, positions: np.ndarray) -> np.ndarray:
        """Return the period of each position, from 0."""
        return np.minimum(positions // self._period, len(self) - 1).astype(int)

    def count(self, positions: np.ndarray) -> np.ndarray:
        """Return how many of the positions fall in each period."""
        return np.bincount(self.of(positions), minlength=len(self))

    def rows(self) -> dict[str, np.ndarray]:
        """Return the columns that number the periods and give their lengths."""
        rows = {"period": np.arange(len(self)) + 1}
        if self.by_words:
            return rows | {EXPOSURE_WORDS: self._lengths.astype(int)}
        return rows | {SECONDS: self._lengths.round(6)}


def count_periods(speech: SpokenWords, settings: CountSettings, lexicon: Lexicon) -> Counted:
    """Count one speaker's features in each period."""
    periods = Periods(speech, settings)
    found, look_alikes = _find_features(speech, lexicon)
    fillers = {spelling for name in FILLERS for spelling in lexicon.features.get(name, ())}
    bracketed = sum(times for tag, times in speech.mark_up.items() if label_name(tag) in fillers)
    rows = periods.rows()
    rows |= {name: periods.count(periods.positions[places]) for name, places in found.items()}
    if not periods.by_words:
        rows["words"] = periods.count(periods.positions)
    if speech.word_timed:
        is_pause = speech.same_turn & (speech.gaps >= _SHORTEST_SILENT_PAUSE - TIME_TOLERANCE)
        rows[SILENT_PAUSE] = periods.count(periods.first[1:][is_pause])
    amounts = {"estimated": periods.estimated, "unnamed": speech.n_unnamed, "bracketed": bracketed}
    if not periods.by_words:
        spoken = speech.marked.shared_seconds(speech.spans(settings.max_pause))
        amounts["wordless"] = speech.marked.seconds - spoken
    labels = _coded_positions(speech.coded, speech, periods) if speech.coded else {}
    coded_rows = {label: periods.count(places) for label, places in labels.items()}
    return Counted(rows, coded_rows, look_alikes, amounts)


def untimed_message(source: Source) -> str:
    """Return why a transcript without times cannot join timed ones."""
    where = f"Recording '{source.entry}' of {source.path}" if source.entry else source.path
    return (
        f"{where} has no times for a quarter or more of its words, so its counts cannot be set "
        "against seconds. Add the times, or extract every transcript with --exposure words."
    )


def label_name(text: str) -> str:
    """Return a coded label as a column name."""
    return re.sub(r"\W+", "_", text.lower()).strip("_") or "".join(
        f"u{ord(mark):x}" for mark in text.strip()
    )


def net_times(speech: SpokenWords, max_pause: float) -> tuple[np.ndarray, np.ndarray, float]:
    """Return where segments start and end in net speech, and how much of it is estimated."""
    spans, timed = speech.spans(max_pause), speech.timed
    untimed_words = np.where(timed, 0, speech.n_words)
    if spans.seconds == 0 or untimed_words.sum() >= _MOST_UNTIMED_SHARE * speech.n_words.sum():
        raise RefusalError(untimed_message(speech.source))
    # Counting an untimed utterance's fillers without its time would inflate every rate.
    estimate = untimed_words * spans.seconds / speech.n_words[timed].sum()
    last = np.where(timed, spans.elapsed(speech.end), 0)
    reached = np.maximum.accumulate(last)
    first = np.where(timed, spans.elapsed(speech.start), reached)
    added = np.cumsum(estimate)
    return first + added - estimate, np.where(timed, last, reached) + added, float(added[-1])


def period_lengths(total: float, period: float) -> np.ndarray:
    """Return the lengths of the periods in `total`, of which the last may be short."""
    n_periods = max(1, math.ceil((total - 1e-3) / period))
    return np.diff(np.arange(n_periods) * float(period), append=total)


def _find_features(
    speech: SpokenWords, lexicon: Lexicon
) -> tuple[dict[str, list[int]], Counter[str]]:
    """Return the places, among all words, at which each feature occurs; and the look-alikes."""
    found: dict[str, list[int]] = {
        name: [] for name in (*lexicon.features, "repetition", "partial")
    }
    look_alikes: Counter[str] = Counter()
    place = 0
    for turn in speech.turns():
        for word, previous, label in zip(turn, ["", *turn], lexicon.label(turn), strict=False):
            if label:
                found[label].append(place)
            if label is None and word in lexicon.look_alikes:
                look_alikes[word] += 1
            if label not in FILLERS and word.endswith("-"):
                found["partial"].append(place)
            elif label not in FILLERS and word == previous:
                found["repetition"].append(place)
            place += 1
    return found, look_alikes


def _coded_positions(coded: Tier, speech: SpokenWords, periods: Periods) -> dict[str, np.ndarray]:
    """Place each label in the speech. One that falls in a silence goes with the nearby words."""
    times = defaultdict(list)
    for start, end, text, _ in coded.segments:
        if text.strip():
            times[label_name(text)].append((start + end) / 2)
    if times and not (speech.timed.any() and all(np.isfinite(own).all() for own in times.values())):
        raise RefusalError(
            f"{speech.source.path}: the labels on tier '{coded.name}' cannot be placed in the "
            "speech. Give times to both tiers."
        )
    clock = np.sort(np.concatenate([speech.start[speech.timed], speech.end[speech.timed]]))
    position = np.sort(np.concatenate([periods.first[speech.timed], periods.last[speech.timed]]))
    return {label: np.interp(own, clock, position) for label, own in times.items()}
