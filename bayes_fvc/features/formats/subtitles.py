"""WebVTT and SRT subtitles. Text that is shown again, to highlight or scroll it, counts once."""

import html
import re
from itertools import pairwise
from pathlib import Path

import srt
from webvtt import Caption, WebVTT

from bayes_fvc.data.reading import read_text
from bayes_fvc.features.formats.names import NUMBERED_VOICE, Cue, by_name
from bayes_fvc.features.stamps import UNPADDED, with_padded_stamps
from bayes_fvc.features.tiers import Segment, Transcript, speaker_tiers

_VOICE_START = re.compile(r"(?=<v[ .\t])")
_STYLE = r"(?:[ibuc]|font|span|em|strong)"
_HIGHLIGHT_END = re.compile(rf"</{_STYLE}>(?!.*</{_STYLE}>)", re.IGNORECASE | re.DOTALL)
_TAG = re.compile(
    rf"</?(?:{_STYLE}|v|lang|ruby)(?:[ .\t][^<>]*)?>|<rt>.*?</rt>|<[\d:.]+>|\{{\\[^{{}}]*\}}",
    re.IGNORECASE,
)
_NAME_HEAD = re.compile(r"[^:\n]{1,80}:\s+")
_RECOGNISERS_MARKS = re.compile(
    rf"{UNPADDED}"  # Teams, before 2023
    r"|^[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}"  # Teams' names for cues
    r"|^NOTE (?:Confidence|recognizability)"  # Microsoft Stream
    r"|<[\d:.]+><c[.>]",  # YouTube's times for words
    re.MULTILINE,
)
_ZOOMS_NAME = re.compile(r"\.(?:transcript|cc)\.vtt$", re.IGNORECASE)
# A cue that starts later than this after another is not that one, shown again.
_LONGEST_BLINK_SECONDS = 0.1


def read_webvtt(path: Path) -> Transcript:
    """Read a WebVTT file, with speakers from its voice tags or else from names in the text."""
    text = read_text(path)
    padded = re.sub(r"(?m)^[ \t]+\n(?=.*-->)", "\n", with_padded_stamps(text))
    captions = WebVTT.from_string(padded, strict=True).captions
    voices: dict[str, list[Segment]] = {}
    for cue in captions:
        whole = Segment(cue.start_in_milliseconds / 1000, cue.end_in_milliseconds / 1000, "")
        pieces = [
            piece for piece in _VOICE_START.split(cue.raw_text) if _shown(piece).strip(" \n-")
        ]
        for place, piece in enumerate(pieces):
            own = voices.setdefault(Caption(text=piece).voice or "", [])
            own.append(whole.share(place, len(pieces), piece))
    transcript = _transcript(voices, path)
    # Zoom numbers its cues, and starts each with a name in place of a voice tag.
    is_zooms = _ZOOMS_NAME.search(path.name) or (
        not any(voices)
        and all(tier.name for tier in transcript.tiers)
        and all(
            cue.identifier == str(number) and _NAME_HEAD.match(cue.raw_text)
            for number, cue in enumerate(captions, 1)
        )
    )
    transcript.from_recogniser |= bool(is_zooms or _RECOGNISERS_MARKS.search(text))
    return transcript


def read_srt(path: Path) -> Transcript:
    """Read an SRT file, with speakers from names in the text."""
    segments = []
    for cue in srt.parse(read_text(path)):
        if "-->" in cue.content:
            raise ValueError(f"the cue after number {cue.index} is incomplete")
        segments.append(Segment(cue.start.total_seconds(), cue.end.total_seconds(), cue.content))
    return _transcript({"": segments}, path)


def _transcript(voices: dict[str, list[Segment]], path: Path) -> Transcript:
    cues = {voice: _unscrolled(_unhighlighted(shown)) for voice, shown in voices.items()}
    if any(voices):
        turns = ((voice, piece) for voice, own in cues.items() for cue in own for piece in cue)
        transcript = Transcript(path, speaker_tiers(turns))
        transcript.from_recogniser = any(map(NUMBERED_VOICE.fullmatch, voices))
    else:
        transcript = by_name(cues.get("", []), path)
    repeats = any(
        [cue[0].text for cue in cues[voice]] != [_shown(piece.text) for piece in shown]
        for voice, shown in voices.items()
    )
    transcript.from_recogniser |= repeats
    transcript.new_in_v2 |= repeats
    return transcript


def _shown(text: str) -> str:
    return html.unescape(_TAG.sub("", text))


def _unhighlighted(shown: list[Segment]) -> list[Cue]:
    """Make one cue of each run that shows one text while a highlight moves through it."""
    runs: list[list[tuple[Segment, int]]] = []
    for cue in shown:
        end = _HIGHLIGHT_END.search(cue.text)
        reach = len(_shown(cue.text[: end.start()])) if end else 0
        cue = cue._replace(text=_shown(cue.text))
        if not (runs and _goes_on(runs[-1], cue, reach)):
            runs.append([])
        runs[-1].append((cue, reach))
    return [_word_by_word(run) for run in runs]


def _goes_on(run: list[tuple[Segment, int]], cue: Segment, reach: int) -> bool:
    before, reached = run[-1][0], [own for _, own in run if own]
    if cue.text != before.text:
        return False
    if reach and reached:
        return reach > reached[-1]
    # The text is shown plain in pauses. Plain twice, or in italics as a whole, it is said twice.
    first = reach or next(iter(reached), 0)
    return bool(first and re.search(r"\w", cue.text[first:])) and _follows(before, cue)


def _word_by_word(run: list[tuple[Segment, int]]) -> Cue:
    lit = [(cue, reach) for cue, reach in run if reach]
    if len(lit) < 2:
        return [run[0][0]._replace(end=run[-1][0].end)]
    text = run[0][0].text
    cuts = [0, *(reach for _, reach in lit[:-1]), len(text)]
    return [
        cue._replace(text=text[first:last])
        for (cue, _), (first, last) in zip(lit, pairwise(cuts), strict=True)
    ]


def _follows(before: Segment, cue: Segment) -> bool:
    return cue.start <= before.end + _LONGEST_BLINK_SECONDS


def _unscrolled(cues: list[Cue]) -> list[Cue]:
    """If most cues start with what the last one ended with, keep only what is new in each."""
    pairs = [(before[-1], cue[0]) for before, cue in pairwise(cues)]
    repeats = [_repeated(before.text, cue.text) for before, cue in pairs]
    telling = [own for own, pair in zip(repeats, pairs, strict=True) if own[1] or _follows(*pair)]
    # A speaker may start again with a word, or say a whole cue twice. Scrolling does more.
    carried = sum(n_words for n_words, new in telling if new)
    if carried < 2 or 2 * sum(n_words > 0 for n_words, _ in telling) < len(telling):
        return cues
    kept = cues[:1]
    for cue, pair, (n_words, new) in zip(cues[1:], pairs, repeats, strict=True):
        if not n_words or not (new or _follows(*pair)):
            kept.append(cue)
        elif new:
            kept.append([cue[0]._replace(text=new), *cue[1:]])
    return kept


def _repeated(before: str, text: str) -> tuple[int, str]:
    """Return how many words `text` takes over from the last lines of `before`, and what is new."""
    head = _NAME_HEAD.match(text)
    name = head[0] if head and before.startswith(head[0]) else ""
    lines, text = before.removeprefix(name).split("\n"), text.removeprefix(name)
    words = list(re.finditer(r"\S+", text))
    for first in range(len(lines)):
        old = " ".join(lines[first:]).split()
        if old and old == [word[0] for word in words[: len(old)]]:
            new = text[words[len(old) - 1].end() :].strip()
            return len(old), new and name + new
    return 0, ""
