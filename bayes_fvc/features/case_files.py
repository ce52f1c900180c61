"""A case's transcripts and recordings, measured as its reference was."""

from pathlib import Path
from typing import Literal

import pandas as pd

from bayes_fvc.data.columns import EXTRACTION, RECORDING
from bayes_fvc.data.files import TABLE_SUFFIXES
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.audio import AUDIO_SUFFIXES
from bayes_fvc.features.batch import Extraction
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.overlap import Speech
from bayes_fvc.features.pitch_files import PITCH_SUFFIXES
from bayes_fvc.features.sources import Files
from bayes_fvc.features.tiers import choose_tier
from bayes_fvc.features.time_tables import table_holds
from bayes_fvc.features.transcripts import TRANSCRIPT_SUFFIXES, read_transcript
from bayes_fvc.features.words import split_words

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
    """Say whether a transcript is in a speech recogniser's own format."""
    return Path(path).suffix.lower() == ".json"


def spoken_words(path: str | Path, tier: str | None = None) -> list[str]:
    """Return the words of the speaker whom `extract_like` counts, in order and in lower case."""
    path = Path(path)
    chosen = choose_tier(read_transcript(path), tier, path.stem, path)
    return [word for segment in chosen.speech for word in split_words(segment.text)]


def extract_like(
    files: Files, kind: str, extraction: str, tier: str | None = None, channel: int | None = None
) -> pd.DataFrame:
    """Measure files with the settings in a reference's `extraction` text; "" for the defaults.

    Each file's name is its speaker and recording. Any bad file is refused. What the user should
    know about the measurement is in the frame's `attrs["notes"]`. Each audio or pitch file's
    `Speech`, for `shared_speech`, is in `attrs["speech"]`.
    """
    listed = [files] if isinstance(files, str | Path) else list(files)
    if not listed:
        raise RefusalError("No file was given.")
    # One at a time, since files from different folders may share a name.
    results = [_extract(Path(path), kind, extraction, tier, channel) for path in listed]
    tables = [result.complete_table() for result in results]
    if len({table[EXTRACTION].iloc[0] for table in tables}) > 1:
        raise RefusalError(
            f"{', '.join(map(str, listed))} cannot be measured alike. Give only timed transcripts "
            "or only untimed ones, and only audio or only pitch files."
        )
    if len({table[RECORDING].iloc[0] for table in tables}) < len(tables):
        tables = [
            own.assign(**{RECORDING: str(path)}) for own, path in zip(tables, listed, strict=True)
        ]
    frame = pd.concat(tables, join="inner", ignore_index=True)
    frame.attrs["notes"] = [note for result in results for note in result.notes]
    frame.attrs["speech"] = [
        Speech(Path(path), track)
        for path, result in zip(listed, results, strict=True)
        for track in result.tracks
    ]
    return frame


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
