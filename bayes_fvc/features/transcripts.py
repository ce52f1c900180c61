"""A transcript file to its tiers, whatever its format."""

import statistics
from collections.abc import Callable, Mapping
from pathlib import Path

from bayes_fvc.data.files import TABLE_SUFFIXES
from bayes_fvc.data.reading import MEGABYTE, check_file, read_text, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.formats.chat import read_chat
from bayes_fvc.features.formats.elan import read_elan
from bayes_fvc.features.formats.plain_text import read_plain_text
from bayes_fvc.features.formats.subtitles import read_srt, read_webvtt
from bayes_fvc.features.formats.textgrid import read_textgrid
from bayes_fvc.features.formats.whisper import read_whisper
from bayes_fvc.features.formats.word_table import LONGEST_MEDIAN_WORD_SECONDS, read_word_table
from bayes_fvc.features.tiers import Transcript
from bayes_fvc.features.time_tables import text_file_holds

MAX_TRANSCRIPT_BYTES = 50 * MEGABYTE
MAX_TRANSCRIPT_HOURS = 100

_READERS: dict[str, tuple[str, Callable[[Path], Transcript]]] = {
    ".textgrid": ("a TextGrid", read_textgrid),
    ".eaf": ("an ELAN file", read_elan),
    ".cha": ("a CHAT file", read_chat),
    ".vtt": ("a WebVTT file", read_webvtt),
    ".srt": ("an SRT file", read_srt),
    ".json": ("Whisper's JSON", read_whisper),
}
TRANSCRIPT_SUFFIXES = tuple(_READERS)


def is_word_table(path: Path, columns: Mapping[str, str] | None = None) -> bool:
    """Say whether a file that is given as a transcript must be read as a table."""
    if path.suffix.lower() == ".txt":
        return text_file_holds(path, columns) in ("words", "features")
    return path.suffix.lower() in TABLE_SUFFIXES


def read_transcript(path: Path, columns: Mapping[str, str] | None = None) -> Transcript:
    """Read the transcript of one recording. `columns` maps a word table's names to ours."""
    if is_word_table(path, columns):
        return with_checked_times(read_word_table(path, columns).transcript(), has_units=False)
    check_file(path, MAX_TRANSCRIPT_BYTES)
    suffix = path.suffix.lower()
    if suffix == ".txt" and read_text(path).startswith("WEBVTT"):
        suffix = ".vtt"
    if suffix in _READERS:
        kind, reader = _READERS[suffix]
        with reading_as(path, kind):
            return with_checked_times(reader(path), has_units=suffix != ".json")
    if suffix == ".txt" and text_file_holds(path) == "prose":
        return with_checked_times(read_plain_text(path), has_units=False)
    raise RefusalError(
        f"{path} is not a transcript. Give a TextGrid, ELAN (.eaf), CHAT (.cha), WebVTT or SRT "
        "file, Whisper's JSON, a table of words, or plain text (.txt)."
    )


def with_checked_times(transcript: Transcript, has_units: bool) -> Transcript:
    """Refuse impossible times, and ones that cannot be seconds where the format has no units."""
    segments = [segment for tier in transcript.tiers for segment in tier.segments]
    if not has_units:
        each = [
            (end - start) / (text.count(" ") + 1) for start, end, text, _ in segments if end > start
        ]
        if each and (typical := statistics.median(each)) > LONGEST_MEDIAN_WORD_SECONDS:
            raise RefusalError(
                f"{transcript.path}: a typical word lasts {typical:g}, so the times are not in "
                "seconds. If they are milliseconds, divide them by 1000, or name a table's columns "
                "start_ms and end_ms."
            )
    limit = MAX_TRANSCRIPT_HOURS * 3600
    for start, end, text, _ in segments:
        if end < start or start < -limit or end > limit:
            raise RefusalError(
                f"{transcript.path}: '{text[:40]}' runs from {start:g} to {end:g} s. A segment "
                f"must end after it starts, and within {MAX_TRANSCRIPT_HOURS} hours. "
                "Correct its times."
            )
    return transcript
