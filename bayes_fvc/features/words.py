"""The spoken words in a transcriber's text."""

import re
import string
from functools import lru_cache

from bayes_fvc.data.cells import plain

_MARK_UP = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\(\([^()]*\)\)|\([^()]*\)|&=\S+")
# Recognisers that keep filled pauses write them so. In h[er]- the brackets mean another thing.
_BRACKETED_FILLER = re.compile(r"(?<![\w-])\[\s*(u+h*m+|u+h+|er+m*)[\s.,]*\](?![\w-])")
# What aligners write for silence and noise.
_SILENCE = frozenset({"sil", "sp", "spn", "nsn"})
_UNINTELLIGIBLE = frozenset({"xxx", "yyy", "www"})
# Scripts without spaces are taken a character at a time.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
# Combining accents and the vowel signs of Indic and Thai scripts are not in \w.
_LETTER = rf"(?:[^\W_{_UNSPACED}]|[\u0300-\u036f\u0900-\u0963\u0966-\u0e4e])"
_WORD = re.compile(rf"[{_UNSPACED}]|{_LETTER}+(?:['-]{_LETTER}+)*(?:-(?!-))?")
_LENGTHENING = re.compile(r"(?<=[^\W\d])[:\u02d0]+")
_SPLIT_CLITIC = re.compile(r"(?<=\w) (n't|'(?:ve|s|ll|re|d|m))(?![\w'])")
_PLAIN_MARKS = str.maketrans("\u2019\u2010\u2011~", "'---")
# East Asian keyboards type Latin letters at full width.
_PLAIN_MARKS |= {ord(letter) + 0xFEE0: ord(letter) for letter in string.ascii_lowercase}
# A corpus that is timed word by word asks about the same few thousand labels a million times.
_REMEMBERED_LABELS = 50_000


def split_words(text: str) -> list[str]:
    """Return the words in lower case, without mark-up. A broken-off word ends in a hyphen."""
    return [word for word in _candidates(text) if word not in _UNINTELLIGIBLE]


def is_speech(text: str) -> bool:
    """Say whether a label marks speech, intelligible or not."""
    return bool(text) and bool(_candidates(text))


@lru_cache(maxsize=_REMEMBERED_LABELS)
def mark_up(text: str) -> tuple[str, ...]:
    """Return the tags and bracketed comments that `split_words` leaves out."""
    return tuple(_MARK_UP.findall(_BRACKETED_FILLER.sub("", text.lower())))


def has_bracketed_filler(text: str) -> bool:
    """Say whether a filled pause is written as `[UM]`."""
    return bool(_BRACKETED_FILLER.search(text.lower()))


@lru_cache(maxsize=_REMEMBERED_LABELS)
def _candidates(text: str) -> tuple[str, ...]:
    text = _BRACKETED_FILLER.sub(r" \1 ", plain(text).lower().translate(_PLAIN_MARKS))
    text = _SPLIT_CLITIC.sub(r"\1", _LENGTHENING.sub("", _MARK_UP.sub(_gap_for, text)))
    return tuple(word for word in _WORD.findall(text) if word not in _SILENCE)


def _gap_for(match: re.Match[str]) -> str:
    # In th[e]- the brackets hold what was not said, and the hyphen belongs to the word.
    return "" if match.string.startswith("-", match.end()) else " "
