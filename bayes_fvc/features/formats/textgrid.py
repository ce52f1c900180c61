"""Praat's TextGrids: long, short, chronological and binary.

To Praat, a text file is a stream of numbers, quoted strings and <flags>. Line breaks, and labels
such as `xmin =`, mean nothing. Python's TextGrid libraries go by those lines and labels, and so
misread or refuse files that Praat accepts. Praat itself is GPL, and only an optional dependency.
"""

import io
import re
import struct
import unicodedata
from pathlib import Path

from bayes_fvc.data.cells import plain
from bayes_fvc.data.decimals import NUMBER
from bayes_fvc.data.reading import read_text
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.spans import TIME_TOLERANCE
from bayes_fvc.features.tiers import Segment, Tier, Transcript, in_time_order

_BINARY = b"ooBinaryFile"
_CHRONOLOGICAL = "Praat chronological TextGrid text file"
# Comments and other words are skipped. A value is what starts with a quote, <, a sign or a digit.
_VALUE = re.compile(
    r'(?:\s++|![^\n]*+|(?!\.\d)[^\s"<+\-\d]\S*+)*+("(?:[^"]++|"")*+"(?!\S)|<\w+>|\S+)'
)
_NUMBER = re.compile(rf"({NUMBER})(?:(%)|/({NUMBER})|[a-zA-Z;]*)")
# Praat shows \e' as é.
_ACCENTS = {"'": "\u0301", "`": "\u0300", '"': "\u0308", "^": "\u0302", "~": "\u0303"}
_ACCENTED = re.compile(r"""\\([aeiouynAEIOUYN])(['`"^~])""")


class _TextValues:
    def __init__(self, path: Path) -> None:
        self._path, self._text, self._place = path, read_text(path), 0

    def is_spent(self) -> bool:
        return _VALUE.match(self._text, self._place) is None

    def string(self) -> str:
        value = self._next()
        if len(value) < 2 or not value[0] == value[-1] == '"':
            raise ValueError(f"line {self._line()} has {value[:20]} in place of text in quotes")
        return value[1:-1].replace('""', '"')

    class_name = string

    def number(self) -> float:
        value = self._next()
        if match := _NUMBER.fullmatch(value):
            return float(match[1]) / float(100 if match[2] else match[3] or 1)
        if re.fullmatch(r"[\d.+-]+,\S+", value):
            raise RefusalError(
                f"{self._path}, line {self._line()}: '{value}' has a comma, after which Praat "
                "would drop the digits. Write the times with decimal points."
            )
        raise ValueError(f"line {self._line()} has {value[:20]} in place of a number")

    def count(self) -> int:
        return int(self.number())

    def exists(self) -> bool:
        return self._next().lower() != "<absent>"

    def _next(self) -> str:
        match = _VALUE.match(self._text, self._place)
        if match is None:
            raise ValueError("it ends too soon")
        self._place = match.end()
        return match[1]

    def _line(self) -> int:
        return self._text.count("\n", 0, self._place) + 1


class _BinaryValues:
    def __init__(self, content: bytes) -> None:
        self._file = io.BytesIO(content.removeprefix(_BINARY))

    def is_spent(self) -> bool:
        return self._file.tell() == len(self._file.getbuffer())

    def class_name(self) -> str:
        return self._take(self._take(1)[0]).decode("latin-1")

    def string(self) -> str:
        length = int.from_bytes(self._take(2))
        if length != 0xFFFF:
            return self._take(length).decode("latin-1")
        # The length counts characters, of which some take two UTF-16 units.
        units = bytearray()
        for _ in range(int.from_bytes(self._take(2))):
            units += self._take(2)
            if 0xD8 <= units[-2] <= 0xDB:
                units += self._take(2)
        return units.decode("utf-16-be")

    def number(self) -> float:
        return struct.unpack(">d", self._take(8))[0]

    def count(self) -> int:
        return int.from_bytes(self._take(4))

    def exists(self) -> bool:
        return self._take(1) != b"\0"

    def _take(self, size: int) -> bytes:
        content = self._file.read(size)
        if len(content) < size:
            raise ValueError("it ends too soon")
        return content


type _Values = _TextValues | _BinaryValues


def read_textgrid(path: Path) -> Transcript:
    """Read a TextGrid in any of Praat's forms."""
    content = path.read_bytes()
    values: _Values
    if content.startswith(_BINARY):
        values, file_type = _BinaryValues(content), _BINARY.decode()
    else:
        values = _TextValues(path)
        file_type = values.string()
    tiers = _chronological(values) if file_type == _CHRONOLOGICAL else _tier_by_tier(values)
    for tier in tiers:
        tier.segments = in_time_order(tier.segments)
    return Transcript(path, tiers)


def _tier_by_tier(values: _Values) -> list[Tier]:
    if (class_name := values.class_name()) != "TextGrid":
        raise ValueError(f"it holds a {class_name}")
    _domain_end(values)
    tiers = []
    for _ in range(values.count() if values.exists() else 0):
        tier, _ = _empty_tier(values)
        tier.segments = [_segment(values, tier) for _ in range(values.count())]
        tiers.append(tier)
    if not values.is_spent():
        raise ValueError("it has more tiers or intervals than its sizes say")
    return tiers


def _chronological(values: _Values) -> list[Tier]:
    _domain_end(values)
    headed = dict(enumerate((_empty_tier(values) for _ in range(values.count())), 1))
    while not values.is_spent():
        if (number := values.count()) not in headed:
            raise ValueError(f"it has no tier {number}")
        tier, _ = headed[number]
        tier.segments.append(_segment(values, tier))
    # This form gives no sizes, but Praat writes each tier's intervals up to its end.
    for tier, end in headed.values():
        reach = max((segment.end for segment in tier.segments), default=-float("inf"))
        if not tier.points and reach < end - TIME_TOLERANCE:
            raise ValueError(f"the intervals of tier '{tier.name}' stop before its end")
    return [tier for tier, _ in headed.values()]


def _domain_end(values: _Values) -> float:
    values.number()
    return values.number()


def _empty_tier(values: _Values) -> tuple[Tier, float]:
    class_name = values.class_name()
    if class_name not in ("IntervalTier", "TextTier"):
        raise ValueError(f"'{class_name[:20]}' is no kind of tier")
    return Tier(plain(values.string()), points=class_name == "TextTier"), _domain_end(values)


def _segment(values: _Values, tier: Tier) -> Segment:
    start = values.number()
    end = start if tier.points else values.number()
    text = values.string()
    if "\\" in text:
        text = _ACCENTED.sub(lambda letter: letter[1] + _ACCENTS[letter[2]], text)
        text = unicodedata.normalize("NFC", text)
    return Segment(start, end, text)
