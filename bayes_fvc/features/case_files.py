"""A case's transcripts and recordings, measured as its reference was."""

from pathlib import Path
from typing import Literal

import pandas as pd

from bayes_fvc.data.columns import EXTRACTION, RECORDING, SPEAKER
from bayes_fvc.data.files import TABLE_SUFFIXES
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.audio import AUDIO_SUFFIXES
from bayes_fvc.features.batch import Extraction
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.folders import Files, some
from bayes_fvc.features.formats.word_table import read_word_table
from bayes_fvc.features.overlap import Speech
from bayes_fvc.features.pitch_files import PITCH_SUFFIXES
from bayes_fvc.features.spoken import read_words
from bayes_fvc.features.time_tables import table_holds
from bayes_fvc.features.transcripts import TRANSCRIPT_SUFFIXES, is_word_table, read_transcript

type FileKind = Literal["counts", "measurements"]

_KIND_OF_CONTENT: dict[str, FileKind] = {
    "words": "counts",
    "prose": "counts",
    "pitch": "measurements",
}


def is_extractable(path: str | Path) -> bool:
    """Say whether this is a transcript, audio or pitch file, and not a table of features."""
    return _kind(Path(path)) is not None


def kind_of(path: str | Path) -> FileKind:
    """Return the kind of table that this file gives."""
    kind = _kind(Path(path))
    if kind is None:
        raise RefusalError(f"{path} is not a transcript, a recording or a pitch file.")
    return kind


def from_recogniser(path: str | Path) -> bool:
    """Say whether a transcript is in a speech recogniser's own format, as far as it shows."""
    path = Path(path)
    if _kind(path) != "counts":
        return False
    if is_word_table(path):
        table = read_word_table(path)
        return any(table.transcript(name).from_recogniser for name in table.recordings)
    return read_transcript(path).from_recogniser


def spoken_words(path: str | Path, tier: str | None = None) -> list[str]:
    """Return the words of the speaker whom `extract_like` counts, in order and in lower case."""
    spoken, work = read_words(path, tier=tier)
    if work.failed:
        raise RefusalError(work.failed[0].message)
    _refuse_several_speakers([own.source.labels[SPEAKER] for own in spoken], path)
    return [word for own in spoken for word in own.words]


def extract_like(
    files: Files, kind: str, extraction: str, tier: str | None = None, channel: int | None = None
) -> pd.DataFrame:
    """Measure files with the settings in a reference's `extraction` text; "" for the defaults.

    Each file holds one speaker, and its name is its recording unless it is a word table with ids.
    Any bad file is refused. What the user should
    know about the measurement is in the frame's `attrs["notes"]`. Each audio or pitch file's
    `Speech`, for `shared_speech`, is in `attrs["speech"]`.
    """
    listed = [files] if isinstance(files, str | Path) else list(files)
    if not listed:
        raise RefusalError("No file was given.")
    # One at a time, since files from different folders may share a name.
    results = [_extract(Path(path), kind, extraction, tier, channel) for path in listed]
    tables = [result.complete_table() for result in results]
    for table, path in zip(tables, listed, strict=True):
        _refuse_several_speakers(table[SPEAKER].tolist(), path)
    if len({table[EXTRACTION].iloc[0] for table in tables}) > 1:
        raise RefusalError(
            f"{', '.join(map(str, listed))} cannot be measured alike. Give only timed transcripts "
            "or only untimed ones, and only audio or only pitch files."
        )
    names = [name for table in tables for name in table[RECORDING].unique()]
    if len(set(names)) < len(names):
        tables = [_named_by_path(own, path) for own, path in zip(tables, listed, strict=True)]
    frame = pd.concat(tables, join="inner", ignore_index=True)
    frame.attrs["notes"] = [note for result in results for note in result.notes]
    frame.attrs["speech"] = [
        Speech(Path(path), track)
        for path, result in zip(listed, results, strict=True)
        for track in result.tracks
    ]
    return frame


def _refuse_several_speakers(speakers: list[str], path: str | Path) -> None:
    if len(names := list(dict.fromkeys(speakers))) > 1:
        raise RefusalError(
            f"{path} has several speakers: {some(names)}. Which one is meant? Say so with --tier."
        )


def _named_by_path(table: pd.DataFrame, path: str | Path) -> pd.DataFrame:
    several = table[RECORDING].nunique() > 1
    return table.assign(**{RECORDING: f"{path}: " + table[RECORDING] if several else str(path)})


def _extract(path: Path, kind: str, like: str, tier: str | None, channel: int | None) -> Extraction:
    if kind == "counts":
        return extract_counts(path, tier=tier, like=like)
    return extract_f0(path, tier=tier, channel=channel, like=like, tracks=True)


def _kind(path: Path) -> FileKind | None:
    suffix = path.suffix.lower()
    if suffix in TRANSCRIPT_SUFFIXES:
        return "counts"
    if suffix in AUDIO_SUFFIXES + PITCH_SUFFIXES:
        return "measurements"
    return _KIND_OF_CONTENT.get(table_holds(path)) if suffix in TABLE_SUFFIXES else None
