"""Transcripts in plain text, with or without times and names. Times are never words."""

import math
import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from bayes_fvc.data.cells import plain
from bayes_fvc.data.reading import read_text
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.formats.names import Cue, Look, by_name, look_of
from bayes_fvc.features.stamps import CLOCK, UNPADDED, seconds, with_padded_stamps
from bayes_fvc.features.tiers import Segment, Tier, Transcript, in_time_order, speaker_tiers

_TIME_CELL = re.compile(rf"{CLOCK}(?::\d+)?|\d+(?:[.,]\d+)?")
_TIME = rf"{CLOCK}|\d+\.\d+"
_STAMP = (
    rf"(?P<open>[\[(])?\s*(?:(?P<start>{_TIME})s?\s*(?:-*>|[-\u2013,])\s*(?P<end>{_TIME})s?"
    rf"|{CLOCK}(?::\d+)?(?: ?[AP]M\b)?)(?(open)\s*[\])]|(?!\w))"
)
_STAMP_FIRST = re.compile(rf"\s*{_STAMP}(?:\s*[:|\u2013-](?!\S))?\s*(?P<rest>.*)")
_NAME_FIRST = re.compile(
    rf"\s*(?P<name>(?:\[[^\[\]]*\]|[^:\[\]]){{1,80}}?)(?:\s*[,|\u2013-])?(?:\s+|(?=[\[(])){_STAMP}"
    r"(?(open)\s*:?|(?:\s*:|\t|  |\s*$))(?P<rest>.*)"
)
_STAMP_WITHIN = re.compile(r"#?\b\d+:\d\d:\d\d(?:[.,-]\d+)?\b#?")
_LINE_NUMBER = re.compile(r"\s*(\d+)[.):]?(?:\s+|$)")
_CREDIT = re.compile(r"^Transcribed by https?://\S+\s*$", re.MULTILINE)
# Teams' own lines. Those of speech end in a mark.
_TEAMS_EVENT = re.compile(r"^[^:\n]{1,80} (?:started|stopped) transcription[ \t\r]*$", re.MULTILINE)
_TEAMS_ARRIVAL = re.compile(r"^[^:\n]{1,80} (?:joined|left) the meeting[ \t\r]*$", re.MULTILINE)
_RECOGNISERS_MARKS = re.compile(
    rf"{UNPADDED}|{_TEAMS_EVENT.pattern}|{_CREDIT.pattern}"  # Teams and Otter
    r"|^\[[\d:.]+s? -+> [\d:.]+s?\]"  # what Whisper prints
    r"|^\[[^\]\n]+\] \d\d:\d\d:\d\d$",  # Zoom's saved captions
    re.MULTILINE,
)


@dataclass
class _Block:
    """The lines from one time to the next, or else a paragraph."""

    start: float = math.nan
    end: float = math.nan
    lines: list[str] = field(default_factory=list)

    def cues(self) -> list[Cue]:
        texts = self.lines if math.isnan(self.start) else ["\n".join(self.lines)]
        return [[Segment(self.start, self.end, text)] for text in texts]


def read_plain_text(path: Path) -> Transcript:
    """Read turns. They have times only where the file gives both a start and an end."""
    text = read_text(path)
    spoken, n_events = _TEAMS_EVENT.subn("", _CREDIT.sub("", with_padded_stamps(text)))
    written = (_TEAMS_ARRIVAL.sub("", spoken) if n_events else spoken).splitlines()
    if transcript := _from_rows([line for line in written if line.strip()], path):
        transcript.new_in_v2 = True
        return transcript
    blocks = _blocks(_without_numbers(list(map(_without_padding, written))))
    _name_blocks_by_first_line(blocks)
    lines = [line for block in blocks for line in block.lines]
    with_times = [
        line for line in lines if re.search(r"\d[.:]\d.*\d[.:]\d|\d[,;\t|]\d+[,;.]", line)
    ]
    if 2 * len(with_times) > len(lines):
        raise RefusalError(
            f"{path} has times in a layout that is not known, as in '{with_times[0][:80]}'. If it "
            "is a table, give it a header row with start, end, speaker and text."
        )
    transcript = by_name([cue for block in blocks for cue in block.cues()], path)
    transcript.from_recogniser |= bool(_RECOGNISERS_MARKS.search(text))
    transcript.new_in_v2 |= " ".join(lines).split() != text.split()
    return transcript


def _from_rows(lines: list[str], path: Path) -> Transcript | None:
    """Read ELAN's tab-delimited text or Audacity's labels: names, times and text, but no header."""
    rows = [[cell.strip() for cell in line.split("\t")] for line in lines]
    if len({len(row) for row in rows}) != 1:
        return None
    *columns, texts = zip(*rows, strict=True)
    timed = [cells for cells in columns if all(map(_TIME_CELL.fullmatch, cells))]
    # ELAN gives start, end and duration in up to four ways each. One way is enough.
    ways = (
        [cells for cells in timed if re.fullmatch(CLOCK, cells[0])],
        [cells for cells in timed if re.search("[.,]", "".join(cells))] if len(timed) > 3 else [],
        timed[-3:],
    )
    times = next((way for way in ways if len(way) > 1), None)
    if times is None:
        return None
    segments = list(map(Segment, map(seconds, times[0]), map(seconds, times[1]), texts))
    names = [cells for cells in columns if cells not in timed and any(cells)]
    if not names:
        return by_name([[segment] for segment in segments], path)
    if len(names) == 1:
        return Transcript(path, speaker_tiers(zip(names[0], segments, strict=True)))
    by_tier = defaultdict(list)
    for name, participant, segment in zip(names[0], names[1], segments, strict=True):
        by_tier[plain(name), plain(participant)].append(segment)
    tiers = [Tier(name, in_time_order(own), who) for (name, who), own in by_tier.items()]
    return Transcript(path, tiers)


def _without_padding(line: str) -> str:
    """Shorten long runs of spaces, on which the patterns for times would take very long."""
    return re.sub(r"\s{3,}", lambda run: "\t" if "\t" in run[0] else "  ", line)


def _without_numbers(lines: list[str]) -> list[str]:
    """Drop the numbers of cues, and those of lines where most have one and they rise."""
    lines = [
        line
        for line, below in pairwise([*lines, ""])
        if not (line.strip().isdecimal() and _STAMP_FIRST.match(below))
    ]
    numbers = [int(match[1]) for line in lines if (match := _LINE_NUMBER.match(line))]
    rises = sum(later == number + 1 for number, later in pairwise(numbers))
    if not rises or 2 * (rises + 1) <= sum(bool(line.strip()) for line in lines):
        return lines
    return [line[match.end() :] if (match := _LINE_NUMBER.match(line)) else line for line in lines]


def _blocks(lines: list[str]) -> list[_Block]:
    stamps = [_STAMP_FIRST.match(line) or _NAME_FIRST.match(line) for line in lines]
    names = Counter(match["name"] for match in stamps if match and match.re is _NAME_FIRST)
    opening = next((line for line in lines if line.strip()), "")

    def is_heading(match: re.Match[str]) -> bool:
        if match.re is _STAMP_FIRST:
            return True
        look, recurs = look_of(match["name"].strip("[]")), names[match["name"]] > 1
        is_usual = names.total() > 1 or match.string == opening
        return (look is Look.NAME and is_usual) or (look is Look.EITHER and recurs)

    headings = [match if match and is_heading(match) else None for match in stamps]
    blocks, by_paragraph = [_Block()], not any(headings)
    for line, heading in zip(lines, headings, strict=True):
        if heading:
            times = [seconds(time) for time in heading.group("start", "end") if time]
            blocks.append(_Block(times[0], times[1]) if times else _Block())
            name = heading.groupdict().get("name")
            line = f"[{name.strip('[]')}]: {heading['rest']}" if name else heading["rest"]
        elif by_paragraph and not line.strip():
            blocks.append(_Block())
        if (line := _STAMP_WITHIN.sub("", line)).strip():
            blocks[-1].lines.append(line)
    return [block for block in blocks if block.lines]


def _name_blocks_by_first_line(blocks: list[_Block]) -> None:
    """Where most blocks start with a name on a line of its own, mark those lines as names."""
    heads = Counter(block.lines[0].strip() for block in blocks if len(block.lines) > 1)
    names = {
        head
        for head, times in heads.items()
        if not re.search(r"[:\uff1a\[\]]|[.,]$", head)
        and look_of(head) in ((Look.NAME, Look.EITHER) if times > 1 else (Look.NAME,))
    }
    named = [block for block in blocks if len(block.lines) > 1 and block.lines[0].strip() in names]
    if 2 * len(named) > len(blocks) and (len(named) > 1 or not math.isnan(named[0].start)):
        for block in named:
            block.lines[0] = f"[{block.lines[0].strip()}]:"
        return
    # With nothing between the turns, the first line must be a name that comes back.
    alone = [line.strip() for block in blocks for line in block.lines if _is_bare_name(line)]
    if blocks and alone.count(blocks[0].lines[0].strip()) > 1:
        for block in blocks:
            block.lines = [
                f"[{line.strip()}]:" if _is_bare_name(line) else line for line in block.lines
            ]


def _is_bare_name(line: str) -> bool:
    line = line.strip()
    is_shaped = line[0].isupper() and line[-1].isalnum() and ":" not in line
    return is_shaped and look_of(line) is Look.NAME
