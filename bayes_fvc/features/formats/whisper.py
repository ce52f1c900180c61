"""The JSON that Whisper, WhisperX and their ports write."""

import json
import math
from itertools import groupby
from pathlib import Path
from typing import Any

from bayes_fvc.data.reading import read_text
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.tiers import Segment, Transcript, speaker_tiers
from bayes_fvc.features.words import split_words

type _Entry = dict[str, Any]
type _Turn = tuple[str, Segment]

# Where the list is in Whisper and WhisperX, the Transformers pipeline, whisper.cpp, and the API.
_LISTS = ("speakers", "segments", "chunks", "transcription", "word_segments", "words")


def is_whisper_json(path: Path) -> bool:
    """Say whether a JSON file is meant as a transcript. One that is damaged may be."""
    try:
        return bool(_entries(json.loads(read_text(path))))
    except ValueError:
        return True


def read_whisper(path: Path) -> Transcript:
    """Read the words with their own times where there are any, and otherwise the segments."""
    content = json.loads(read_text(path))
    entries = _entries(content)
    if not entries:
        raise RefusalError(
            f"{path} has no list of 'segments' with 'text' or 'words', as Whisper writes. Give "
            "another transcript, or save this one as a table of word, start, end and speaker."
        )
    words = content.get("words") if isinstance(content, dict) else None
    if words and words is not entries and not any(_speaker(own) for own in entries):
        entries = [{"text": " ".join(map(_text, entries)), "words": words}]
    turns = [turn for entry in entries for turn in _turns(entry, path)]
    return Transcript(path, speaker_tiers(turns), from_recogniser=True, new_in_v2=True)


def _entries(content: Any) -> list[_Entry]:
    lists = [content.get(key) for key in _LISTS] if isinstance(content, dict) else [content]
    for entries in (own for own in lists if isinstance(own, list) and own):
        if all(isinstance(own, dict) and own.keys() & {"text", "word", "words"} for own in entries):
            return entries
    return []


def _turns(entry: _Entry, path: Path) -> list[_Turn]:
    whole = _segment(entry)
    if entry.get("speaker_turn_next") and not _speaker(entry):
        raise RefusalError(
            f"{path} marks a change of speaker after '{whole.text.strip()[-80:]}', and names "
            "nobody. Give every segment a 'speaker'."
        )
    if not entry.get("words"):
        return [(_speaker(entry), whole)]
    turns: list[_Turn] = []
    spaced = _text(entry["words"][0]).startswith(" ")
    for word in entry["words"]:
        segment = _segment(word)
        # Whisper gives " uh" and "-huh" as two words. A true word starts with a space.
        if turns and spaced and segment.text.startswith(("-", "'", ",", ".")):
            speaker, first = turns.pop()
            turns.append((speaker, Segment(first.start, segment.end, first.text + segment.text)))
        else:
            turns.append((_speaker(word) or _speaker(entry), segment))
    if len(split_words(whole.text)) > len(
        split_words(" ".join(segment.text for _, segment in turns))
    ):
        raise RefusalError(
            f"{path}: the text '{whole.text.strip()[:80]}' has words that its list of 'words' "
            "lacks. If it was corrected, correct the list too, or remove the list."
        )
    timed = _with_all_times([segment for _, segment in turns], whole)
    return [(speaker, segment) for (speaker, _), segment in zip(turns, timed, strict=True)]


def _with_all_times(words: list[Segment], whole: Segment) -> list[Segment]:
    """Give the words that WhisperX could not align, such as figures, the time between the rest."""
    timed: list[Segment] = []
    for lacks_times, group in groupby(words, lambda word: math.isnan(word.start + word.end)):
        run = list(group)
        if lacks_times:
            start = timed[-1].end if timed else whole.start
            after = len(timed) + len(run)
            end = words[after].start if after < len(words) else whole.end
            gap = Segment(min(start, end), end, "", estimated=True)
            run = [gap.share(place, len(run), word.text) for place, word in enumerate(run)]
        timed += run
    return timed


def _segment(entry: _Entry) -> Segment:
    if "offsets" in entry:
        times = [entry["offsets"][key] / 1000 for key in ("from", "to")]
    else:
        times = entry.get("timestamp") or [entry.get("start"), entry.get("end")]
    start, end = (math.nan if time is None else float(time) for time in times)
    return Segment(start, end, _text(entry))


def _text(entry: _Entry) -> str:
    return str(entry.get("word") or entry.get("text") or "")


def _speaker(entry: _Entry) -> str:
    return "" if entry.get("speaker") is None else str(entry["speaker"])
