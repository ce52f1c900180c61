"""Transcript files to tiers. A library parses each format."""

import io
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping
from itertools import pairwise
from pathlib import Path

from bayes_fvc.data.reading import MEGABYTE, check_file, read_text, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.spans import TIME_TOLERANCE
from bayes_fvc.features.tiers import Segment, Tier

MAX_TRANSCRIPT_BYTES = 50 * MEGABYTE
MAX_TRANSCRIPT_HOURS = 100

_EXPONENT_LINE = re.compile(r"[\d.]+e-\d+(?=[ \t\r]*$)", re.MULTILINE)
_SPEAKER_PREFIX = re.compile(r"\s*(?:\[([^\[\]]{1,40})\]|([^\W\d][\w.'-]*(?: [\w.'-]+){0,3})):\s")
_VOICE_START = re.compile(r"(?=<v[ .])")
_CHAT_FRAGMENT = re.compile(r"&\+(\w+)")
_CHAT_OTHER_SPEAKER = re.compile(r"&\*\w+:\S+")
_CHAT_BULLET_END = re.compile(r"_(\d+)\x15")


def read_transcript(path: Path, columns: Mapping[str, str] | None = None) -> list[Tier]:
    """Read any transcript. `columns` maps a word table's names to ours."""
    check_file(path, MAX_TRANSCRIPT_BYTES)
    if path.suffix.lower() in _READERS:
        kind, reader = _READERS[path.suffix.lower()]
        with reading_as(path, kind):
            tiers = reader(path)
    else:
        tiers = _read_by_content(path, columns)
    for tier in tiers:
        for start, end, text in tier.segments:
            if end < start or max(abs(start), abs(end)) > MAX_TRANSCRIPT_HOURS * 3600:
                raise RefusalError(
                    f"{path}: '{text[:40]}' runs from {start:g} to {end:g} s. A segment must end "
                    f"after it starts, and within {MAX_TRANSCRIPT_HOURS} hours. Correct its times."
                )
    return tiers


def _read_by_content(path: Path, columns: Mapping[str, str] | None) -> list[Tier]:
    from bayes_fvc.data.files import TABLE_SUFFIXES
    from bayes_fvc.features.time_tables import read_word_table, text_file_holds

    suffix = path.suffix.lower()
    holds = text_file_holds(path, columns) if suffix == ".txt" else None
    if holds == "prose":
        lines = read_text(path).splitlines()
        return _by_speaker_prefix(
            Segment(math.nan, math.nan, line) for line in lines if line.strip()
        )
    if suffix in TABLE_SUFFIXES and holds != "pitch":
        return read_word_table(path, columns)
    raise RefusalError(
        f"{path} is not a transcript. Give a TextGrid, ELAN (.eaf), CHAT (.cha), WebVTT or SRT "
        "file, a table of words, or plain text (.txt)."
    )


def _read_textgrid(path: Path) -> list[Tier]:
    from pympi.Praat import TextGrid

    content = path.read_bytes()
    if not content.startswith(b"ooBinaryFile"):
        text = read_text(path)
        if "TextGrid" not in text[:200]:
            raise ValueError("it has no TextGrid header")
        # Praat writes times near zero as 2.3e-05, which the library would read as 5.
        content = _EXPONENT_LINE.sub(lambda time: f"{float(time[0]):.12f}", text).encode()
    grid = TextGrid(xmax=0)
    grid.from_file(io.BytesIO(content), codec="utf-8")
    tiers = []
    for tier in grid.get_tiers():
        segments = [Segment(entry[0], entry[-2], entry[-1]) for entry in tier.intervals]
        # The library also drops minus signs, which shows as times that run backwards.
        starts = [segment.start for segment in segments]
        if any(later < start - TIME_TOLERANCE for start, later in pairwise(starts)):
            raise RefusalError(
                f"{path}: the times of tier '{tier.name}' are negative or out of order. "
                "Shift them to start at zero in Praat, and save it again."
            )
        tiers.append(Tier(tier.name.strip(), segments, points=tier.tier_type == "TextTier"))
    return tiers


def _read_elan(path: Path) -> list[Tier]:
    from pympi.Elan import Eaf

    document = Eaf(str(path), suppress_version_warning=True)
    slots = {name: math.nan if ms is None else ms / 1000 for name, ms in document.timeslots.items()}
    children: dict[tuple[str, str], list[str]] = defaultdict(list)
    for name, (_, dependent, _, _) in document.tiers.items():
        for key, (parent, *_) in dependent.items():
            children[name, parent].append(key)

    def segment(key: str) -> Segment:
        name = document.annotations[key]
        aligned, dependent, _, _ = document.tiers[name]
        if key in aligned:
            start, end, text, _ = aligned[key]
            return Segment(slots[start], slots[end], text)
        parent, text, _, _ = dependent[key]
        siblings = children[name, parent]
        return _share(segment(parent), siblings.index(key), len(siblings), text)

    return [
        Tier(
            name,
            _in_time_order([segment(key) for key in (*aligned, *dependent)]),
            participant=attributes.get("PARTICIPANT") or "",
            inherited_times=bool(dependent),
        )
        for name, (aligned, dependent, attributes, _) in document.tiers.items()
    ]


def _read_chat(path: Path) -> list[Tier]:
    from pylangacq import CHAT

    text = read_text(path)
    if not re.search(r"^@End\s*$", text, re.MULTILINE):
        raise ValueError("it has no @End line")
    # Left as they are, the library gives fragments and interposed words as the speaker's words.
    marked = _CHAT_OTHER_SPEAKER.sub("", _CHAT_FRAGMENT.sub(r"\1-", text))
    chat = CHAT.from_strs([marked], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    turns = []
    for utterance in chat.utterances():
        if utterance.participant is not None:
            start, end = utterance.time_marks or (math.nan, math.nan)
            # `time_marks` is only the first bullet of an utterance that has several.
            end = max(map(int, _CHAT_BULLET_END.findall(utterance.annotated or "")), default=end)
            words = [word for word in (utterance.audible or "").split() if word != "0"]
            turns.append(
                (utterance.participant, Segment(start / 1000, end / 1000, " ".join(words)))
            )
    return speaker_tiers(turns)


def _read_webvtt(path: Path) -> list[Tier]:
    from webvtt import Caption, WebVTT

    turns = []
    for cue in WebVTT.from_string(read_text(path), strict=True).captions:
        whole = Segment(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, "")
        voices = [Caption(text=part) for part in _VOICE_START.split(cue.raw_text) if part.strip()]
        for place, voice in enumerate(voices):
            turns.append((voice.voice or "", _share(whole, place, len(voices), voice.text)))
    if any(speaker for speaker, _ in turns):
        return speaker_tiers(turns)
    return _by_speaker_prefix(segment for _, segment in turns)


def _read_srt(path: Path) -> list[Tier]:
    import srt

    segments = []
    for cue in srt.parse(read_text(path)):
        if "-->" in cue.content:
            raise ValueError(f"the cue after number {cue.index} is incomplete")
        segments.append(Segment(cue.start.total_seconds(), cue.end.total_seconds(), cue.content))
    return _by_speaker_prefix(segments)


def speaker_tiers(turns: Iterable[tuple[str, Segment]]) -> list[Tier]:
    """Gather (speaker, segment) pairs into a tier for each speaker. `ANN.` is `Ann`."""
    segments = defaultdict(list)
    spellings: dict[str, str] = {}
    for speaker, segment in turns:
        key = unicodedata.normalize("NFKC", speaker).casefold().strip(" .:")
        segments[spellings.setdefault(key, speaker)].append(segment)
    return [Tier(name, _in_time_order(own), participant=name) for name, own in segments.items()]


def _by_speaker_prefix(segments: Iterable[Segment]) -> list[Tier]:
    """Split text in which `Name:` starts each turn. One such line alone is only a colon."""
    listed = list(segments)
    lines = [segment.text.splitlines() for segment in listed]
    if sum(bool(_SPEAKER_PREFIX.match(line)) for own in lines for line in own) < min(
        2, len(listed)
    ):
        return speaker_tiers(("", segment) for segment in listed)
    turns, speaker = [], ""
    for segment, own in zip(listed, lines, strict=True):
        for place, line in enumerate(own):
            if prefix := _SPEAKER_PREFIX.match(line):
                speaker, line = prefix[1] or prefix[2], line[prefix.end() :]
            turns.append((speaker, _share(segment, place, len(own), line)))
    return speaker_tiers(turns)


def _share(whole: Segment, place: int, parts: int, text: str) -> Segment:
    length = (whole.end - whole.start) / parts
    return Segment(whole.start + place * length, whole.start + (place + 1) * length, text)


def _in_time_order(segments: list[Segment]) -> list[Segment]:
    timed = not any(math.isnan(segment.start) for segment in segments)
    return sorted(segments, key=lambda segment: segment.start) if timed else segments


_READERS: dict[str, tuple[str, Callable[[Path], list[Tier]]]] = {
    ".textgrid": ("a TextGrid", _read_textgrid),
    ".eaf": ("an ELAN file", _read_elan),
    ".cha": ("a CHAT file", _read_chat),
    ".vtt": ("a WebVTT file", _read_webvtt),
    ".srt": ("an SRT file", _read_srt),
}
TRANSCRIPT_SUFFIXES = tuple(_READERS)
