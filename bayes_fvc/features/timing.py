"""Word-timed transcripts to a table of tallies per period: words' lengths, and the gaps between."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any
from unicodedata import east_asian_width

import numpy as np

from bayes_fvc.data.columns import SECONDS
from bayes_fvc.data.timing import LONG_WORD, RANGES, SHORT_WORD
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.batch import Extraction, Rows, gather, summarise
from bayes_fvc.features.folders import Files, some
from bayes_fvc.features.lexicon import FILLERS, Lexicon
from bayes_fvc.features.periods import net_times, period_lengths
from bayes_fvc.features.settings import ExtractionSettings, check_range
from bayes_fvc.features.sources import Failure, Plan
from bayes_fvc.features.spoken import SpokenWords, read_words

# Lengths are logs of a ratio to a yardstick: 0.07 s x letters^0.8, and 0.3 s for a filled pause.
# It only centres the limits below. What is usual is learnt later, from the reference.
_ONE_LETTER, _GROWTH, _FILLER = 0.07, 0.8, 0.3
# A word is taken to be misaligned if it lasts under a fifth of its yardstick, or over twice that
# and a further second.
_LEAST_SHARE, _MOST_TIMES, _MOST_MORE = 0.2, 2.0, 1.0
# Seconds of silence: what sets a word apart, a brief pause, a long one, and the end of a turn.
_SILENCE, _BRIEF, _LONG, _END_OF_TURN = 0.1, 0.25, 0.6, 2.0
# The silences that some aligners show and others give to the words.
_OPEN = (0.02, 0.5)
# Another speaker who says no more than this in a gap is a listener, and has not taken the turn.
_LISTENERS_WORD = 0.5
_NOTES = {
    "misaligned": "Words too long or too short to be rightly aligned ({total:.0f}) were not "
    "measured: {files}.",
    "shared": "Words without times of their own ({total:.0f}) were not measured: {files}.",
}


@dataclass(frozen=True)
class TimingSettings(ExtractionSettings):
    """How word times are tallied. Periods are cut as they are for counts."""

    label = "timing v1"

    period_seconds: float = 10.0
    max_pause: float = 0.5
    lexicon: dict[str, Any] | None = None  # `Lexicon.rules`; None for English

    def __post_init__(self) -> None:
        check_range("--period-seconds", self.period_seconds, 1, 1e6)
        check_range("--max-pause", self.max_pause, 0, 10)

    def in_force(self) -> dict[str, Any]:
        return {name: value for name, value in super().in_force().items() if value is not None}


def extract_timing(
    files: Files,
    *,
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    period_seconds: float | None = None,
    max_pause: float | None = None,
    lexicon: str | Path | None = None,
    count_as: Mapping[str, str] | None = None,
    like: str | None = None,
) -> Extraction:
    """Tally one speaker's word lengths and pauses in each transcript, per period of net speech.

    Every word needs times of its own. `lexicon` and `count_as` say how filled pauses are spelt.
    The other options are those of `extract_counts`.
    """
    settings = TimingSettings.from_text(like) if like else TimingSettings()
    spellings = _spellings(settings) if lexicon is None else Lexicon.read(lexicon)
    rules = spellings.with_spellings(count_as or {}).rules()
    settings = settings.but(period_seconds=period_seconds, max_pause=max_pause)
    own_rules = None if rules == Lexicon.read().rules() else rules
    like = TimingSettings(settings.period_seconds, settings.max_pause, own_rules).to_text()
    read = read_words(files, manifest=manifest, pattern=pattern, columns=columns, tier=tier)
    return measure_timing(*read, like=like)


def measure_timing(spoken: list[SpokenWords], work: Plan, like: str | None = None) -> Extraction:
    """Tally words that have been read, with the settings in the `extraction` text `like`."""
    settings = TimingSettings.from_text(like) if like else TimingSettings()
    spellings, measured, amounts = _spellings(settings), [], []
    for speech in spoken:
        try:
            words = _TimedWords(speech, spellings)
        except RefusalError as error:
            work.failed.append(Failure(str(speech.source.path), str(error)))
            continue
        measured.append((speech.source, _per_period(speech, words.tokens(), settings)))
        amounts.append((speech.source, words.unmeasured()))
    work.notes += summarise(amounts, _NOTES)
    if automatic := list(dict.fromkeys(own.source.name for own in spoken if own.from_recogniser)):
        work.notes.append(
            f"In a speech recogniser's own format: {some(automatic)}. A filled pause that it "
            "deleted passes for a silence or for part of a word, unless someone has put it back."
        )
    return Extraction(gather(measured, settings.to_text()), tuple(work.failed), tuple(work.notes))


# By class of token: which words are in it, and each word's measures.
type _Tokens = dict[str, tuple[np.ndarray, dict[str, np.ndarray]]]


class _TimedWords:
    """A speaker's words, each with its length and the gaps beside it. Unknown gaps are NaN."""

    def __init__(self, speech: SpokenWords, spellings: Lexicon) -> None:
        if not speech.word_timed:
            raise RefusalError(_without_word_times(speech))
        self._own_times = np.repeat((speech.n_words == 1) & ~speech.estimated, speech.n_words)
        start, end = (speech.spread(speech.start, speech.end, through) for through in (0, 1))
        self._words, self._labels = np.array(speech.words), np.array(spellings.label(speech.words))
        self._is_filler = np.isin(self._labels, FILLERS)
        self._letters = np.array([_letters(word) for word in speech.words])
        self._seconds = _rounded(end - start)
        self._yardstick = np.where(self._is_filler, _FILLER, _ONE_LETTER * self._letters**_GROWTH)
        # A word whose spelling does not show its length is held to that of a long one.
        longest = np.where(self._letters, self._yardstick, _ONE_LETTER * LONG_WORD**_GROWTH)
        self._is_sound = (
            self._own_times
            & (self._seconds > _LEAST_SHARE * self._yardstick)
            & (self._seconds <= _MOST_TIMES * longest + _MOST_MORE)
        )
        is_known = self._is_sound[:-1] & self._is_sound[1:]
        gaps = np.where(is_known, _rounded(start[1:] - end[:-1]), np.nan)
        self._before, self._after = np.append(np.inf, gaps), np.append(gaps, np.inf)
        others = speech.others.elapsed(start[1:]) - speech.others.elapsed(end[:-1])
        self._keeps_turn = np.append(
            (gaps <= _END_OF_TURN) & (_rounded(others) <= _LISTENERS_WORD), False
        )

    def unmeasured(self) -> dict[str, float]:
        """Return how many words were passed over, and why."""
        misaligned = self._own_times & ~self._is_sound
        return {"misaligned": misaligned.sum(), "shared": (~self._own_times).sum()}

    def tokens(self) -> _Tokens:
        """Sort the words into the classes that `data.timing` reads."""
        after, letters = self._after, self._letters
        usable = self._is_sound & ~np.isnan(self._before) & ~np.isnan(after)
        is_word = usable & ~self._is_filler & (letters > 0)
        ratio = np.divide(
            self._seconds, self._yardstick, out=np.ones(len(after)), where=self._yardstick > 0
        )
        log_ratio = np.log(ratio.clip(*np.exp(RANGES["length"]))).clip(*RANGES["length"])
        length = {"length": log_ratio}
        # Whether anyone else speaks in these silences plays no part.
        initial, final = self._before >= _SILENCE, after >= _SILENCE
        hesitant = np.append(self._is_filler[1:] | (self._words[1:] == self._words[:-1]), False)
        fluent, short = is_word & ~final & ~hesitant, letters <= SHORT_WORD
        tokens: _Tokens = {
            f"letters{n}": (fluent & (letters.clip(max=LONG_WORD) == n), length)
            for n in range(1, LONG_WORD + 1)
        }
        tokens["fluent"] = fluent, {"spread": np.abs(log_ratio).clip(*RANGES["spread"])}
        for name, chosen in {"initial": fluent & initial, "final": is_word & final}.items():
            tokens[f"{name}_short"] = chosen & short, length
            tokens[f"{name}_long"] = chosen & ~short, length
        tokens["short"] = is_word & short & (after <= _END_OF_TURN), {"pause_after": final}
        for name in FILLERS:
            beside = {"pause_before": initial, "pause_after": final}
            tokens[name] = usable & (self._labels == name), length | beside
        gaps = {
            "brief": (after >= _BRIEF) & (after < _LONG),
            "long": after >= _LONG,
            "open": (after >= _OPEN[0]) & (after < _OPEN[1]),
            "even": self._as_long_as_next(),
        }
        return tokens | {"gap": (self._keeps_turn, gaps)}

    def _as_long_as_next(self) -> np.ndarray:
        """Mark what shares out an utterance's time would give, by word or by character."""
        characters = np.char.str_len(self._words)
        shares = self._seconds / np.array([np.ones(len(characters)), characters, characters + 1])
        return np.append((np.abs(np.diff(shares)) < 0.0015).any(axis=0), False)


def _per_period(speech: SpokenWords, tokens: _Tokens, settings: TimingSettings) -> Rows:
    first, last, _ = net_times(speech, settings.max_pause)
    lengths = period_lengths(float(last.max()), settings.period_seconds)
    middle = speech.spread(first, last, 0.5)
    period = np.minimum(middle // settings.period_seconds, len(lengths) - 1).astype(int)
    rows = {"period": np.arange(len(lengths)) + 1, SECONDS: lengths.round(6)}
    for name, (chosen, measures) in tokens.items():
        rows[f"{name}_n"] = np.bincount(period[chosen], minlength=len(lengths))
        for measure, values in measures.items():
            total = np.bincount(period[chosen], values[chosen], len(lengths)).round(3)
            rows[f"{name}_{measure}"] = total.astype(int if values.dtype == bool else float)
    return rows


def _spellings(settings: TimingSettings) -> Lexicon:
    return Lexicon(settings.lexicon) if settings.lexicon else Lexicon.read()


def _rounded(seconds: np.ndarray) -> np.ndarray:
    """Make differences that are equal as written equal as numbers, wherever the clock starts."""
    return seconds.round(6)


@lru_cache(maxsize=50_000)
def _letters(word: str) -> int:
    """Return 0 for a broken-off word or a number, whose spelling does not show its length."""
    if word.endswith("-") or any(map(str.isdigit, word)):
        return 0
    # A Chinese or Japanese character, or a Korean block, is a whole syllable.
    return sum(3 if east_asian_width(mark) == "W" else mark != "'" for mark in word)


def _without_word_times(speech: SpokenWords) -> str:
    source = speech.source
    where = f"Recording '{source.entry}' of {source.path}" if source.entry else source.path
    has = "only times of utterances" if speech.timed.all() else "words without times"
    return (
        f"{where} has {has}, and timing needs the start and end of every word. Choose a tier of "
        "words with --tier, or align the transcript to its audio with a forced aligner."
    )
