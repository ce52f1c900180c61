"""Transcripts to a table of function words, and pairs of them, counted per period."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bayes_fvc.data.columns import N_WORDS
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.batch import Extraction, gather
from bayes_fvc.features.counts import with_one_exposure
from bayes_fvc.features.folders import Files, some
from bayes_fvc.features.lexicon import Lexicon
from bayes_fvc.features.periods import Counted, Periods, PeriodSettings
from bayes_fvc.features.sources import Failure, Plan
from bayes_fvc.features.spoken import SpokenWords, read_words
from bayes_fvc.features.word_list import WordList


@dataclass(frozen=True)
class VocabularySettings(PeriodSettings):
    """How words are counted. Periods are long enough that a row's pairs spell out no sentence."""

    # A change to the English list is a new version too.
    label = "vocabulary v1"

    period_seconds: float = 30.0
    period_words: int = 90
    word_list: dict[str, Any] | None = None  # `WordList.rules`; None for English


def extract_vocabulary(
    files: Files,
    *,
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    exposure: Literal["seconds", "words"] | None = None,
    period_seconds: float | None = None,
    period_words: int | None = None,
    max_pause: float | None = None,
    word_list: str | Path | None = None,
    lexicon: str | Path | None = None,
    count_as: Mapping[str, str] | None = None,
    like: str | None = None,
) -> Extraction:
    """Count one speaker's function words in each transcript, per period of net speech.

    `word_list` is a TOML file that replaces the English one. `lexicon` and `count_as` say how
    filled pauses are spelt. The other options are those of `extract_counts`.
    """
    if exposure not in (None, "seconds", "words"):
        raise RefusalError(f"The exposure is 'seconds' or 'words', not '{exposure}'.")
    settings = VocabularySettings.from_text(like) if like else VocabularySettings()
    listed = _word_list(settings) if word_list is None else WordList.read(word_list)
    spellings = _lexicon(settings) if lexicon is None else Lexicon.read(lexicon)
    rules = spellings.with_spellings(count_as or {}).rules()
    settings = replace(
        settings,
        word_list=None if listed.rules == WordList.english().rules else listed.rules,
        lexicon=None if rules == Lexicon.read().rules() else rules,
    ).but(
        by_words=exposure and exposure == "words",
        period_seconds=period_seconds,
        period_words=period_words,
        max_pause=max_pause,
    )
    read = read_words(files, manifest=manifest, pattern=pattern, columns=columns, tier=tier)
    return _count(*read, settings)


def measure_vocabulary(
    spoken: list[SpokenWords], work: Plan, *, like: str | None, by_words: bool | None = None
) -> Extraction:
    """Count words that are already read, with the defaults or another table's settings."""
    settings = VocabularySettings.from_text(like) if like else VocabularySettings()
    return _count(spoken, work, settings.but(by_words=by_words))


def _count(spoken: list[SpokenWords], work: Plan, settings: VocabularySettings) -> Extraction:
    listed, lexicon, measured = _word_list(settings), _lexicon(settings), []
    position = {name: at for at, name in enumerate(listed.columns)}
    for speech in spoken:
        try:
            periods = Periods(speech, settings)
        except RefusalError as error:
            work.failed.append(Failure(str(speech.source.path), str(error)))
            continue
        fluent, found = listed.find(speech.words, lexicon)
        period = periods.of(periods.positions)
        counts = np.zeros((len(position), len(periods)), dtype=np.int32)
        for name, place in found:
            counts[position[name], period[place]] += 1
        n_words = periods.count(periods.positions[[place for _, place in fluent]])
        rows = periods.rows() | {N_WORDS: n_words} | dict(zip(position, counts, strict=True))
        measured.append((speech.source, Counted(rows)))
    measured, by_words = with_one_exposure(measured, work)
    if automatic := list(dict.fromkeys(own.source.name for own in spoken if own.from_recogniser)):
        work.notes.append(
            f"In a speech recogniser's own format: {some(automatic)}. Recognisers drop and mishear "
            "small words, so their vocabulary holds only if someone has corrected them."
        )
    text = replace(settings, by_words=by_words).to_text()
    table = gather([(source, own.rows) for source, own in measured], text)
    return Extraction(table, tuple(work.failed), tuple(work.notes))


def _word_list(settings: VocabularySettings) -> WordList:
    return WordList(settings.word_list) if settings.word_list else WordList.english()


def _lexicon(settings: VocabularySettings) -> Lexicon:
    return Lexicon(settings.lexicon) if settings.lexicon else Lexicon.read()
