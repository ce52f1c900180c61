"""Who speaks, in text whose turns start with names. Where that is unclear, it is refused."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable
from enum import Enum, auto
from itertools import groupby, pairwise
from pathlib import Path
from typing import NamedTuple, NoReturn

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.folders import some
from bayes_fvc.features.stamps import CLOCK
from bayes_fvc.features.tiers import (
    Segment,
    Transcript,
    name_key,
    speaker_tiers,
    without_asides,
)
from bayes_fvc.features.words import is_speech, without_mark_up

# A subtitle or a paragraph. A highlighted subtitle has a segment for each word.
type Cue = list[Segment]

# What a program that tells voices apart calls them.
NUMBERED_VOICE = re.compile(r"SPEAKER_\d+")
# What whisper.cpp writes where it hears a new voice.
TURN_MARK = re.compile(r"\[(?:SPEAKER[_ ]TURN|_SOLM_)\]", re.IGNORECASE)
MISPLACED_NAME = (
    "If a turn starts there, set it out as the others are. If the name is spoken, put a comma "
    "after it in place of the mark."
)

_LONGEST_LABEL = 80
_BRACKETED = r"\[[^\[\]]*\]|\([^()]*\)"
_NEW_VOICE = rf"\s*(?:{CLOCK}\s+)?(?:(?P<mark>>>+|[-\u2013\u2014](?!-))\s*)?"
_BRACKETED_TIME = re.compile(rf"(?<=\w)\s*[\[(]{CLOCK}[\])]")
_COLON_LABEL = re.compile(
    rf"{_NEW_VOICE}(?:(?:{_BRACKETED})\s*(?=[\w\[]))*"
    rf"(?P<name>(?:{_BRACKETED}|[^:\uff1a\[\]()])++)(?::(?!:|//|(?<=\d:)\d)|\uff1a)"
)
# Ways of setting a name off with no colon. A file must use one throughout for it to count.
_OTHER_LABELS = [
    re.compile(rf"{_NEW_VOICE}{label}(?=\s*[\w\[\"'])")
    for label in (
        r"\[(?P<name>[^\[\]]+)\]",
        r"\((?P<name>[^()]+)\)",
        r"(?P<name>[^\t:]+)\t",
        r"(?P<name>[^:]+?)(?: +[-\u2013\u2014|>] |  )",
        r"(?P<name>[QA])[.)] ",
    )
]
_RUN_IN = re.compile(r"(?:\b[a-z]+\.|[?!])\s+(?=[A-Z]\w*(?: [A-Z\d]\w*){0,2}:\s)")
_EVENT = re.compile(
    r"music|laugh|applau|audi(?:o|ble)|intelligible|unclear|noise|cough|sigh|silence|pause|crosstalk",
    re.IGNORECASE,
)
_PARTICLES = re.compile(r"van|von|de[rnl]?|d[aiu]|dos|l[ae]|bin|al|el|of|the|i[A-Z]\w+|\w+(/\w+)+")
_REPORTING = re.compile(r"sa(?:id|ys?|ying)|ask(?:ed|s)|told|goes|went|thought|wrote|replied|like")
_ADDRESSING = r"\b(?:told|tell|ask(?:ed|s)?|(?:sa(?:id|ys?|ying)|wrote) to) "
_SENTENCE_END = r"[.?!\u2026][\"'\u201d]?"
# Before a colon, these announce what follows, unless they come back as a speaker would.
_SIGNPOST = re.compile(
    r"(?:\w+ )?(?:problem|question|answer|reason|point|example|result|fact|rule|step|option|thing"
    r"|idea|trouble|warning|summary|conclusion|bottom line|news|tip|lesson|update)s?(?: \w+)?",
    re.IGNORECASE,
)
_ROLE = re.compile(
    r"interview(?:er|ee)|interpreter|solicitor|lawyer|counsel|judge|officer|operator|caller|witness"
    r"|suspect|doctor|nurse|patient|moderator|chair|host|unknown|both|all|man|woman|male|female",
    re.IGNORECASE,
)
_PRONOUNS = re.compile(r"i|me|you|he|him|she|her|we|us|they|them")
_SPOKEN = re.compile(
    rf"{_REPORTING.pattern}|(?:{_PRONOUNS.pattern}|it|that|there|here)(?:['\u2019]\w+)?|this|what"
    r"|is|are|was|were|and|but|so|then|because|now|well|look|listen|see|ok|okay|right|anyway|sorry"
    r"|yes|yeah|no|oh|ah|mm+|u+h*m+|u+h+|er+m*|first|second|again|remember|note"
)


class Look(Enum):
    """What some words look like, by themselves."""

    NAME = auto()
    EITHER = auto()
    SPEECH = auto()


class _Line(NamedTuple):
    text: str
    cue: int
    segment: Segment
    # Set when it follows a sentence on the same line of the file.
    run_in: bool = False


class _Label(NamedTuple):
    name: str
    look: Look
    rest: str


def look_of(label: str) -> Look:
    """Judge words that may be a name: `Tan, Bo (he/him)` is one, and `He said` is not."""
    words = [word.strip(",;") for word in without_asides(label).split()]
    if not words or len(label) > _LONGEST_LABEL or re.search(r"[?!\u3002]|\b[a-z]{4,}\. ", label):
        return Look.SPEECH
    spoken = [word.lower() for word in words if _SPOKEN.fullmatch(word.lower())]
    if len(words) == 1 and spoken and len(words[0]) > 1:
        return Look.EITHER if _PRONOUNS.fullmatch(spoken[0]) else Look.SPEECH
    small = [word for word in words if word[:1].islower() and not _PARTICLES.fullmatch(word)]
    if spoken and (small or len(spoken) == len(words) > 1):
        return Look.SPEECH
    # Capitals throughout, or a script with none, do not set a name apart from a sentence.
    is_marked = not small and (not spoken or len(words) == 1 or not label.isupper())
    is_code = len(words) == 1 and re.search(r"[\d_@]", words[0])
    return Look.NAME if is_marked or is_code else Look.EITHER


def by_name(cues: list[Cue], path: Path) -> Transcript:
    """Give each line to the last speaker named. Text with no names is one speaker's."""
    lines = [
        _Line(text, number, segment)
        for number, cue in enumerate(cues)
        for segment in cue
        for text in segment.text.split("\n")
        if text.strip()
    ]
    labels = _other_labels(lines)
    if labels is None:
        if any(_is_name(_colon_label(line)) for line in lines):
            lines = [piece for line in lines for piece in _run_in_turns(line)]
        labels = _colon_labels(lines, path)
    _refuse_unnamed_turns(lines, labels, path)
    spoken, speaker = [], ""
    for place, line in enumerate(lines):
        speaker = labels[place].name if place in labels else speaker
        spoken.append(
            (speaker, line._replace(text=labels[place].rest) if place in labels else line)
        )
    names = [label.name for label in labels.values()]
    _refuse_misplaced_names(lines, labels, path)
    transcript = Transcript(path, speaker_tiers(_turns(spoken)))
    doubts = _doubtful_interruptions(lines, labels, path)
    for tier in transcript.tiers:
        tier.doubt = doubts.get(name_key(tier.name), "")
    transcript.from_recogniser = any(map(NUMBERED_VOICE.fullmatch, names)) or any(
        TURN_MARK.search(line.text) for line in lines
    )
    transcript.new_in_v2 = any(
        _was_named_in_v1(line.text) != (place in labels) for place, line in enumerate(lines)
    )
    turns = Counter(map(name_key, names))
    if len(turns) > 2 and (rare := [f"'{name}'" for name in names if turns[name_key(name)] == 1]):
        transcript.notes.append(
            f"{path.name}: taken as speakers, with one turn each: {some(rare)}."
        )
    return transcript


def leading_name(text: str) -> str:
    """Return the name in `Name: words`, or nothing if the text does not clearly start so."""
    label = _colon_label(_Line(text, 0, Segment(math.nan, math.nan, text)))
    return label.name if _is_name(label) else ""


def name_within(names: Iterable[str]) -> Callable[[str], str]:
    """Return a function that gives the rest of a text, from one of these names and a colon."""
    pattern = re.compile(rf"(?P<told>{_ADDRESSING})?(?<!\w)(?P<name>{_any_of(names)})\s*:(?![:\d])")

    def find(text: str) -> str:
        text = without_mark_up(text) if ":" in text else ""
        turns = (text[own.start() :] for own in pattern.finditer(text) if not own["told"])
        return next(turns, "")

    return find


def _any_of(names: Iterable[str]) -> str:
    """Return a pattern for these names, with or without their asides, and in capitals."""
    bare = {without_asides(name) for name in names} - {""}
    spellings = {own for name in bare for own in (name, name.upper(), name.title())}
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True))) or "(?!)"


def _is_name(label: _Label) -> bool:
    return label.look is Look.NAME


def _colon_label(line: _Line) -> _Label:
    match = _COLON_LABEL.match(line.text, 0, 2 * _LONGEST_LABEL)
    if match is None or not re.search(r"\w", match["name"]):
        return _Label("", Look.SPEECH, line.text)
    name, rest = _BRACKETED_TIME.sub("", match["name"]).strip(" \t*"), line.text[match.end() :]
    if not without_asides(name):
        return _Label(name[1:-1].strip(), Look.NAME, rest)
    look = look_of(name)
    if match[0].endswith(":") and (ending := re.match(r"[a-z]+", rest)):
        # With no space after it, the colon may lengthen a sound, as in u:m.
        if _SPOKEN.fullmatch((name.split()[-1] + ending[0]).lower()):
            return _Label("", Look.SPEECH, line.text)
        look = look if look is Look.SPEECH else Look.EITHER
    return _Label(name, Look.EITHER if line.run_in and look is Look.NAME else look, rest)


def _colon_labels(lines: list[_Line], path: Path) -> dict[int, _Label]:
    """Return the lines that start with `Name:`. A doubtful name needs the file to bear it out."""
    found = [_colon_label(line) for line in lines]
    times = Counter(name_key(label.name) for label in found)
    openers = {line.cue: label for line, label in zip(lines[::-1], found[::-1], strict=True)}
    all_named = all(label.look is not Look.SPEECH for label in openers.values())
    labels = {}
    for place, (line, label) in enumerate(zip(lines, found, strict=True)):
        recurs = bool(label.name) and times[name_key(label.name)] > 1
        if label.look is Look.SPEECH:
            if recurs and not _REPORTING.search(label.name.lower()):
                _refuse_unclear_label(label, line, path)
        elif label.look is Look.NAME or recurs or (all_named and openers[line.cue] is label):
            labels[place] = label
        elif not (label.name.islower() and label.rest[:1].islower()):
            _refuse_unclear_label(label, line, path)
    if len(labels) == 1 and 0 not in labels and len(lines) > 1:
        ((place, label),) = labels.items()
        if any(is_speech(line.text) for line in lines[:place]):
            _refuse_unclear_label(label, lines[place], path)
    return labels


def _other_labels(lines: list[_Line]) -> dict[int, _Label] | None:
    """Return the lines that start with a name in some other way, if the file uses one."""
    with_colons = sum(_is_name(_colon_label(line)) for line in lines)
    for pattern in _OTHER_LABELS:
        matches = (pattern.match(line.text, 0, 2 * _LONGEST_LABEL) for line in lines)
        found = {
            place: _Label(name, look_of(name), lines[place].text[match.end() :])
            for place, match in enumerate(matches)
            if match and not _EVENT.search(name := match["name"].strip())
        }
        least = (Look.NAME, Look.EITHER) if len(found) == len(lines) else (Look.NAME,)
        labels = {place: label for place, label in found.items() if label.look in least}
        names = {name_key(label.name) for label in labels.values()}
        is_usual = 0 in labels or 2 * len(labels) >= len(lines)
        is_cast = len(names) > 1 or len(labels) == len(lines) > 1
        if is_usual and is_cast and len(labels) > with_colons:
            return labels
    return None


def _run_in_turns(line: _Line) -> list[_Line]:
    cuts = [0, *(match.end() for match in _RUN_IN.finditer(line.text)), len(line.text)]
    return [line._replace(text=line.text[a:b], run_in=a > 0) for a, b in pairwise(cuts)]


def _refuse_unnamed_turns(lines: list[_Line], labels: dict[int, _Label], path: Path) -> None:
    """Refuse a change of speaker with no name, and a bare subtitle where each has a name."""
    bare = [place for place in range(1, len(lines)) if place not in labels]
    marks = [re.match(_NEW_VOICE, line.text) for line in lines]
    changes = [place for place, match in enumerate(marks) if match and match["mark"]]
    unclear = [
        place
        for place in sorted(set(changes) & set(bare))
        if len(changes) > 1 or ">" in lines[place].text[:2]
    ]
    opening = [
        place
        for place in bare
        if lines[place].cue != lines[place - 1].cue and is_speech(lines[place].text)
    ]
    timed = [place for place in opening if not math.isnan(lines[place].segment.start)]
    # A program that numbers the voices names every cue whose voice it knows.
    numbered = [own for own in labels.values() if NUMBERED_VOICE.fullmatch(own.name)]
    if numbered and all(own.rest.strip() for own in numbered):
        unclear += opening
    elif numbered or len(timed) <= _renamings(labels):
        unclear += timed
    for place, line in enumerate(lines):
        _, *after = TURN_MARK.split(line.text)
        if any(map(is_speech, after)):
            unclear.append(place)
        elif after and place + 1 < len(lines) and place + 1 not in labels:
            unclear.append(place + 1)
    if unclear:
        refuse_unclear_speaker(lines[min(unclear)].text, path)


def refuse_unclear_speaker(
    text: str, path: Path, cure: str = "Start each turn on a new line, with a name and a colon."
) -> NoReturn:
    """Show words that could be anyone's."""
    raise RefusalError(f"{path}: it is unclear who says '{' '.join(text.split())[:80]}'. {cure}")


def _renamings(labels: dict[int, _Label]) -> int:
    """Count the names that are given although the speaker has not changed."""
    return sum(name_key(a.name) == name_key(b.name) for a, b in pairwise(labels.values()))


def _refuse_misplaced_names(lines: list[_Line], labels: dict[int, _Label], path: Path) -> None:
    """Refuse a speaker's name that seems to start a turn, but not as the others do."""
    names = {label.name for label in labels.values()}
    # A speaker may be called I or A, and "I - I went" is speech.
    plain = [name for name in names if len(name) > 1 and not _SPOKEN.fullmatch(name.lower())]
    slip = rf"(?:{_any_of(plain)})(?:\s*;|\s+[-\u2013\u2014>|]+\s|\t)\s*\S.*"
    at_start, later = re.compile(rf"\s*({slip})"), re.compile(rf"{_SENTENCE_END}\s+({slip})")
    within = name_within(names)
    for place, line in enumerate(lines):
        text = labels[place].rest if place in labels else line.text
        match = (place not in labels and at_start.match(text)) or later.search(text)
        if turn := within(text) or (match and match[1]):
            refuse_unclear_speaker(turn, path, MISPLACED_NAME)


def _doubtful_interruptions(
    lines: list[_Line], labels: dict[int, _Label], path: Path
) -> dict[str, str]:
    """Say, by speaker, where a word such as `Problem:` may have taken the rest of their turn."""
    turns = Counter(name_key(label.name) for label in labels.values())
    cast = {label.name for label in labels.values() if turns[name_key(label.name)] > 1}
    all_named = {lines[place].cue for place in labels} == {line.cue for line in lines}
    is_timed = any(not math.isnan(line.segment.start) for line in lines)
    names_every_cue = all_named and (is_timed or _renamings(labels) > 0)
    doubts: dict[str, str] = {}
    for (_, before), (place, label) in pairwise(labels.items()):
        name, line = label.name, lines[place]
        if turns[name_key(name)] > 1 or not re.search(rf"{re.escape(name)}\s*:", line.text):
            continue
        is_marked = not name.isalpha() or (name.isupper() and all(map(str.isupper, cast)))
        is_plain = is_marked or names_every_cue or _ROLE.fullmatch(name) or len(cast) < 2
        if _SIGNPOST.fullmatch(name) or not is_plain:
            doubts.setdefault(name_key(before.name), _unclear_label(label, line, path))
    return doubts


def _refuse_unclear_label(label: _Label, line: _Line, path: Path) -> NoReturn:
    raise RefusalError(_unclear_label(label, line, path))


def _unclear_label(label: _Label, line: _Line, path: Path) -> str:
    return (
        f"{path}: it is unclear whether '{label.name}' is a speaker's name in "
        f"'{line.text.strip()[:100]}'. If it is, write '[{label.name}]:', and name every speaker. "
        "If it is spoken, put a comma in place of the colon."
    )


def _turns(spoken: list[tuple[str, _Line]]) -> list[tuple[str, Segment]]:
    """Split each segment among its speakers, who share its time."""
    turns = []
    for _, group in groupby(spoken, lambda pair: id(pair[1].segment)):
        own = list(group)
        whole = own[0][1].segment
        voices = [
            (speaker, " ".join(line.text for _, line in run))
            for speaker, run in groupby(own, lambda pair: pair[0])
        ]
        for place, (speaker, text) in enumerate(voices):
            turns.append((speaker, whole.share(place, len(voices), text)))
    return turns


def _was_named_in_v1(text: str) -> bool:
    """Version 1 took up to four plain words before a colon and a space as a name, and no others."""
    return bool(re.match(r"\s*[^\W\d][\w.'-]*(?: [\w.'-]+){0,3}:\s", text))
