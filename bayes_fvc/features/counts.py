"""Transcripts to a table of counts per period."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

import numpy as np

from bayes_fvc.data.columns import COUNT_FEATURES, EXPOSURE_WORDS, STRUCTURE_COLUMNS
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.batch import Extraction, gather, summarise
from bayes_fvc.features.folders import Files, some
from bayes_fvc.features.lexicon import BUILT_IN, FILLERS, Lexicon
from bayes_fvc.features.periods import (
    SILENT_PAUSE,
    V1,
    Counted,
    CountSettings,
    count_periods,
    is_v1,
    label_name,
    untimed_message,
)
from bayes_fvc.features.sources import FILE, Failure, Plan, Source
from bayes_fvc.features.spoken import SpokenWords, read_words

type _Measured = list[tuple[Source, Counted]]

_FREQUENT_LOOK_ALIKE = 3
_NOTES = {
    "estimated": "Some utterances have no times, and were given {total:.1f} s in all, at their "
    "speaker's own rate of words: {files}.",
    "unnamed": "Segments with no speaker's name ({total:.0f}) were not counted: {files}.",
    "bracketed": "Fillers in brackets ({total:.0f}) were taken as mark-up, and not counted: "
    "{files}. If they are the speaker's own, remove the brackets.",
    "wordless": "{total:.1f} s hold only mark-up, such as an unintelligible stretch, and are not "
    "in the net speech: {files}.",
}


def extract_counts(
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
    lexicon: str | Path | None = None,
    count_as: Mapping[str, str] | None = None,
    coded_tier: str | None = None,
    labels: Sequence[str] | None = None,
    like: str | None = None,
) -> Extraction:
    """Count one speaker's features in each transcript, per period of net speech.

    `files` are transcripts, word tables or folders. The exposure is seconds, unless none has times.
    `count_as` adds spellings, as in `{"ah": "uh"}`. `like` is another table's `extraction` text,
    whose settings replace the defaults. `columns` applies to the manifest and to word tables.
    """
    if exposure not in (None, "seconds", "words"):
        raise RefusalError(f"The exposure is 'seconds' or 'words', not '{exposure}'.")
    settings = CountSettings.from_text(like) if like else CountSettings()
    english = _english(like)
    spellings = _spellings(settings, like) if lexicon is None else Lexicon.read(lexicon)
    spellings = spellings.with_spellings(count_as or {})
    given = {
        "by_words": exposure and exposure == "words",
        "period_seconds": period_seconds,
        "period_words": period_words,
        "max_pause": max_pause,
        "coded_tier": coded_tier,
        "labels": labels and sorted(set(map(label_name, labels))),
    }
    settings = settings.but(**given)
    rules = spellings.rules()
    settings = replace(settings, lexicon=None if rules == english.rules() else rules)
    spoken, work = read_words(
        files,
        manifest=manifest,
        pattern=pattern,
        columns=columns,
        tier=tier,
        coded_tier=settings.coded_tier,
    )
    return _count(spoken, work, settings, spellings, like)


def measure_counts(
    spoken: list[SpokenWords], work: Plan, *, like: str | None, by_words: bool | None = None
) -> Extraction:
    """Count words that are already read, with the defaults or another table's settings."""
    settings = CountSettings.from_text(like) if like else CountSettings()
    return _count(spoken, work, settings.but(by_words=by_words), _spellings(settings, like), like)


def coded_tier_in(extractions: Iterable[str]) -> str | None:
    """Return the tier of labels, and so not of speech, that any of these settings name."""
    ours = (text for text in extractions if text.startswith("counts "))
    return next((CountSettings.from_text(text).coded_tier for text in ours), None)


def _english(like: str | None) -> Lexicon:
    return Lexicon.read().ignoring("uh oh") if is_v1(like) else Lexicon.read()


def _spellings(settings: CountSettings, like: str | None) -> Lexicon:
    return Lexicon(settings.lexicon) if settings.lexicon else _english(like)


def _count(
    spoken: list[SpokenWords],
    work: Plan,
    settings: CountSettings,
    spellings: Lexicon,
    like: str | None,
) -> Extraction:
    if settings.labels and not any(
        own.choice("coded_tier", settings.coded_tier) for own in work.sources
    ):
        raise RefusalError("Labels are counted on a coded tier. Name it with --coded-tier.")
    if is_v1(like):
        _refuse_what_v1_misread(spoken)
    measured = []
    for speech in spoken:
        try:
            measured.append((speech.source, count_periods(speech, settings, spellings)))
        except RefusalError as error:
            work.failed.append(Failure(str(speech.source.path), str(error)))
    measured, by_words = with_one_exposure(measured, work)
    _keep_pauses_only_if_all_have_them(measured, work)
    settings = replace(settings, by_words=by_words, labels=_add_labels(measured, settings, work))
    work.notes += summarise([(source, own.amounts) for source, own in measured], _NOTES)
    work.notes += _look_alike_notes(measured)
    if automatic := list(dict.fromkeys(own.source.name for own in spoken if own.from_recogniser)):
        work.notes.append(
            f"In a speech recogniser's own format: {some(automatic)}. Most recognisers delete "
            "filled pauses and repetitions, so these counts hold only if someone has put them back."
        )
    text = settings.to_text().replace(settings.label, V1, 1) if is_v1(like) else settings.to_text()
    table = gather([(source, own.rows) for source, own in measured], text)
    return Extraction(table, tuple(work.failed), tuple(work.notes))


def _refuse_what_v1_misread(spoken: list[SpokenWords]) -> None:
    if changed := [own.source.name for own in spoken if own.new_in_v2]:
        raise RefusalError(
            f"The reference was extracted by an earlier version ({V1}), which counted transcripts "
            f"such as {some(changed)} differently. Run 'extract counts' on the reference's "
            "transcripts again, without --like, and fit the system again."
        )


def with_one_exposure(measured: _Measured, work: Plan) -> tuple[_Measured, bool]:
    """Fail the untimed recordings unless all are, and say whether the exposure is words."""
    timed = [(source, own) for source, own in measured if EXPOSURE_WORDS not in own.rows]
    if measured and not timed:
        work.notes.append(f"The exposure is words, not seconds (column '{EXPOSURE_WORDS}').")
        return measured, True
    for source, own in measured:
        if EXPOSURE_WORDS in own.rows:
            work.failed.append(Failure(str(source.path), untimed_message(source)))
    return timed, False


def _keep_pauses_only_if_all_have_them(measured: _Measured, work: Plan) -> None:
    without = [source.name for source, own in measured if SILENT_PAUSE not in own.rows]
    if 0 < len(without) < len(measured):
        work.notes.append(f"Silent pauses are left out: words have no times in {some(without)}.")
        for _, own in measured:
            own.rows.pop(SILENT_PAUSE, None)


def _add_labels(measured: _Measured, settings: CountSettings, work: Plan) -> list[str] | None:
    """Give every recording a column for each coded label, and return the labels."""
    found = {label for _, own in measured for label in own.coded}
    labels = settings.labels or sorted(found)
    uncoded = [
        source.name
        for source, _ in measured
        if not source.choice("coded_tier", settings.coded_tier)
    ]
    if labels and uncoded:
        raise RefusalError(
            f"No coded tier is named for {some(uncoded)}, so their labels would all count as zero. "
            "Fill in the manifest's 'coded_tier' column, or give --coded-tier."
        )
    if others := sorted(found - set(labels)):
        work.notes.append(f"Coded labels that were not counted: {some(others, 20)}.")
    for _, own in measured:
        taken = {*own.rows, *COUNT_FEATURES, *BUILT_IN, *STRUCTURE_COLUMNS, FILE}
        for label in labels:
            column = f"coded_{label}" if label in taken else label
            own.rows[column] = own.coded.get(label, np.zeros_like(own.rows["period"]))
    return labels or None


def _look_alike_notes(measured: _Measured) -> list[str]:
    totals: Counter[str] = Counter()
    suspect = []
    for source, own in measured:
        totals += own.look_alikes
        fillers = sum(own.rows[name].sum() for name in FILLERS if name in own.rows)
        for word, times in own.look_alikes.most_common(1):
            if times >= _FREQUENT_LOOK_ALIKE and times > fillers:
                suspect.append(f"{source.name} ('{word}' {times}, fillers {fillers})")
    frequent = [
        f"'{word}' ({times})"
        for word, times in totals.most_common()
        if times >= _FREQUENT_LOOK_ALIKE
    ]
    if not frequent:
        return []
    notes = [
        f"Look-alikes that were not counted: {some(frequent, 10)}. If a spelling stands for a "
        "filled pause, count it with an option such as --count-as ah=uh."
    ]
    if suspect:
        notes.append(f"A look-alike outnumbers the counted fillers in {some(suspect)}.")
    return notes
