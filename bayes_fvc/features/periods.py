"""One speaker's transcript, cut into periods and counted."""

from __future__ import annotations

import math
import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from bayes_fvc.data.columns import EXPOSURE_WORDS, SECONDS
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.lexicon import FILLERS, Lexicon
from bayes_fvc.features.settings import Settings, check_range
from bayes_fvc.features.sources import Source
from bayes_fvc.features.spans import TIME_TOLERANCE, Spans
from bayes_fvc.features.tiers import Segment, Tier, choose_tier, find_tier, other_speakers
from bayes_fvc.features.transcripts import read_transcript
from bayes_fvc.features.words import mark_up, split_words

SILENT_PAUSE = "silent_pause"
_SHORTEST_SILENT_PAUSE = 0.2
# A longer silence, or anyone else's speech, ends the turn.
_LONGEST_SILENT_PAUSE = 2.0
_MOST_UNTIMED_SHARE = 0.25
_WORD_TIER_SHARE = 0.9


@dataclass(frozen=True)
class CountSettings(Settings):
    """How transcripts are counted. `by_words` is None until the files have decided it."""

    label = "counts v1"

    by_words: bool | None = None
    period_seconds: float = 10.0
    period_words: int = 30
    max_pause: float = 0.5
    lexicon: dict[str, Any] | None = None  # `Lexicon.rules`; None for English
    coded_tier: str | None = None
    labels: list[str] | None = None

    def __post_init__(self) -> None:
        check_range("--period-seconds", self.period_seconds, 1, 1e6)
        check_range("--period-words", self.period_words, 1, 1e6)
        check_range("--max-pause", self.max_pause, 0, 10)

    def in_force(self) -> dict[str, Any]:
        unused = ("period_seconds", "max_pause") if self.by_words else ("period_words",)
        settings = super().in_force().items()
        return {name: value for name, value in settings if value is not None and name not in unused}


@dataclass
class Counted:
    """One source's periods."""

    rows: dict[str, np.ndarray]
    coded: dict[str, np.ndarray] = field(default_factory=dict)
    look_alikes: Counter[str] = field(default_factory=Counter)
    amounts: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Speech:
    """The segments that have words. `start` and `end` are NaN where a segment has no times."""

    words: list[list[str]]
    start: np.ndarray
    end: np.ndarray
    n_words: np.ndarray

    @classmethod
    def of(cls, segments: list[Segment]) -> _Speech:
        worded = [
            (words, part.start, part.end) for part in segments if (words := split_words(part.text))
        ]
        listed = [own for own, _, _ in worded]
        times = np.array([entry[1:] for entry in worded]).reshape(-1, 2)
        times[np.isnan(times).any(axis=1)] = np.nan
        return cls(listed, times[:, 0], times[:, 1], np.array([len(own) for own in listed]))

    @property
    def timed(self) -> np.ndarray:
        return ~np.isnan(self.start)

    @property
    def word_by_word(self) -> bool:
        return bool(np.mean(self.n_words == 1) >= _WORD_TIER_SHARE)

    def spans(self, max_gap: float) -> Spans:
        return Spans.covering(list(zip(self.start, self.end, strict=True)), max_gap)


def count_source(
    source: Source,
    settings: CountSettings,
    lexicon: Lexicon,
    tier: str | None,
    columns: Mapping[str, str] | None,
) -> Counted:
    """Read one transcript, and count the chosen speaker's features in each period."""
    path = source.path
    tiers = read_transcript(path, columns)
    coded_name = source.choice("coded_tier", settings.coded_tier)
    coded = None if coded_name is None else find_tier(tiers, coded_name, path)
    tiers = [other for other in tiers if other is not coded]
    chosen = choose_tier(tiers, source.choice("tier", tier), source.labels["speaker"], path)
    if chosen.holds_phones:
        raise RefusalError(
            f"{path}: tier '{chosen.name}' holds phones, not words. "
            "Choose a tier of words or utterances with --tier."
        )
    speech = _Speech.of(chosen.speech)
    if not speech.words:
        raise RefusalError(f"{path}: tier '{chosen.name}' has no words. Choose another --tier.")
    has_times = speech.spans(0).seconds > 0
    by_words = not has_times if settings.by_words is None else settings.by_words
    if by_words:
        last = np.cumsum(speech.n_words).astype(float)
        first, estimated = last - speech.n_words, 0.0
    else:
        first, last, estimated = _net_times(speech, settings.max_pause, path)
    period = settings.period_words if by_words else settings.period_seconds
    lengths = _period_lengths(float(last.max()), period)

    def per_period(positions: np.ndarray) -> np.ndarray:
        index = np.minimum(positions // period, len(lengths) - 1).astype(int)
        return np.bincount(index, minlength=len(lengths))

    gap, same_turn = _gaps(speech, other_speakers(tiers, chosen))
    found, look_alikes = _find_features(speech, same_turn, lexicon)
    look_alikes += _fillers_in_mark_up(chosen, lexicon)
    positions = _word_positions(first, last, speech.n_words)
    rows = {"period": np.arange(len(lengths)) + 1}
    rows |= {EXPOSURE_WORDS: lengths.astype(int)} if by_words else {SECONDS: lengths.round(6)}
    rows |= {name: per_period(positions[places]) for name, places in found.items()}
    if not by_words:
        rows["words"] = per_period(positions)
    if speech.word_by_word and speech.timed.all() and has_times and not chosen.inherited_times:
        is_pause = same_turn & (gap >= _SHORTEST_SILENT_PAUSE - TIME_TOLERANCE)
        rows[SILENT_PAUSE] = per_period(first[1:][is_pause])
    unnamed = [other for other in tiers if other is not chosen and not other.name]
    amounts = {
        "estimated": estimated,
        "unnamed": sum(len(own.speech) for own in unnamed if not own.points),
    }
    if not by_words:
        marked = Spans.covering([part[:2] for part in chosen.segments if mark_up(part.text)])
        amounts["wordless"] = marked.seconds - marked.shared_seconds(
            speech.spans(settings.max_pause)
        )
    labels = _coded_positions(coded, speech, first, last, path) if coded else {}
    coded_rows = {label: per_period(places) for label, places in labels.items()}
    return Counted(rows, coded_rows, look_alikes, amounts)


def untimed_message(path: Path) -> str:
    """Return why a transcript without times cannot join timed ones."""
    return (
        f"{path} has no times for a quarter or more of its words, so its counts cannot be set "
        "against seconds. Add the times, or extract every transcript with --exposure words."
    )


def label_name(text: str) -> str:
    """Return a coded label as a column name."""
    return re.sub(r"\W+", "_", text.lower()).strip("_") or "".join(
        f"u{ord(mark):x}" for mark in text.strip()
    )


def _net_times(
    speech: _Speech, max_pause: float, path: Path
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return where segments start and end in net speech, and how much of it is estimated."""
    spans, timed = speech.spans(max_pause), speech.timed
    untimed_words = np.where(timed, 0, speech.n_words)
    if spans.seconds == 0 or untimed_words.sum() >= _MOST_UNTIMED_SHARE * speech.n_words.sum():
        raise RefusalError(untimed_message(path))
    # Counting an untimed utterance's fillers without its time would inflate every rate.
    estimate = untimed_words * spans.seconds / speech.n_words[timed].sum()
    last = np.where(timed, spans.elapsed(speech.end), 0)
    reached = np.maximum.accumulate(last)
    first = np.where(timed, spans.elapsed(speech.start), reached)
    added = np.cumsum(estimate)
    return first + added - estimate, np.where(timed, last, reached) + added, float(added[-1])


def _period_lengths(total: float, period: float) -> np.ndarray:
    n_periods = max(1, math.ceil((total - 1e-3) / period))
    return np.diff(np.arange(n_periods) * float(period), append=total)


def _word_positions(first: np.ndarray, last: np.ndarray, n_words: np.ndarray) -> np.ndarray:
    """Return the middle of each word, with a segment's words spread evenly over it."""
    segment = np.repeat(np.arange(len(n_words)), n_words)
    place = np.arange(len(segment)) - (np.cumsum(n_words) - n_words)[segment]
    return first[segment] + (place + 0.5) * ((last - first) / n_words)[segment]


def _gaps(speech: _Speech, others: Spans) -> tuple[np.ndarray, np.ndarray]:
    """Return the silence before each later segment, and whether the turn goes on across it."""
    before, after = np.fmax.accumulate(speech.end)[:-1], speech.start[1:]
    gap = after - before
    interrupted = others.elapsed(after) - others.elapsed(before) > TIME_TOLERANCE
    same_turn = (gap <= _LONGEST_SILENT_PAUSE + TIME_TOLERANCE) & ~interrupted
    return gap, np.where(np.isnan(gap), speech.word_by_word, same_turn)


def _find_features(
    speech: _Speech, same_turn: np.ndarray, lexicon: Lexicon
) -> tuple[dict[str, list[int]], Counter[str]]:
    """Return the places, among all words, at which each feature occurs; and the look-alikes."""
    turns = [list(speech.words[0])]
    for words, goes_on in zip(speech.words[1:], same_turn, strict=True):
        if goes_on:
            turns[-1] += words
        else:
            turns.append(list(words))
    found: dict[str, list[int]] = {
        name: [] for name in (*lexicon.features, "repetition", "partial")
    }
    look_alikes: Counter[str] = Counter()
    place = 0
    for turn in turns:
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


def _fillers_in_mark_up(tier: Tier, lexicon: Lexicon) -> Counter[str]:
    tags = Counter(tag for segment in tier.segments for tag in mark_up(segment.text))
    fillers = {spelling for name in FILLERS for spelling in lexicon.features.get(name, ())}
    return Counter({tag: times for tag, times in tags.items() if label_name(tag) in fillers})


def _coded_positions(
    coded: Tier, speech: _Speech, first: np.ndarray, last: np.ndarray, path: Path
) -> dict[str, np.ndarray]:
    """Place each label in the speech. One that falls in a silence goes with the nearby words."""
    times = defaultdict(list)
    for start, end, text in coded.segments:
        if text.strip():
            times[label_name(text)].append((start + end) / 2)
    if times and not (speech.timed.any() and all(np.isfinite(own).all() for own in times.values())):
        raise RefusalError(
            f"{path}: the labels on tier '{coded.name}' cannot be placed in the speech. "
            "Give times to both tiers."
        )
    clock = np.sort(np.concatenate([speech.start[speech.timed], speech.end[speech.timed]]))
    position = np.sort(np.concatenate([first[speech.timed], last[speech.timed]]))
    return {label: np.interp(own, clock, position) for label, own in times.items()}
