"""The spoken words in a transcriber's text."""

import re
import unicodedata
from functools import lru_cache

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


def split_words(text: str) -> list[str]:
    """Return the words in lower case, without mark-up. A broken-off word ends in a hyphen."""
    return [word for word in _candidates(text) if word not in _UNINTELLIGIBLE]


def is_speech(text: str) -> bool:
    """Say whether a label marks speech, intelligible or not."""
    return bool(text) and bool(_candidates(text))


def mark_up(text: str) -> list[str]:
    """Return the tags and bracketed comments that `split_words` leaves out."""
    return _MARK_UP.findall(_BRACKETED_FILLER.sub("", text.lower()))


def has_bracketed_filler(text: str) -> bool:
    """Say whether a filled pause is written as `[UM]`."""
    return bool(_BRACKETED_FILLER.search(text.lower()))


# A corpus that is timed word by word asks about the same few thousand labels a million times.
@lru_cache(maxsize=50_000)
def _candidates(text: str) -> tuple[str, ...]:
    plain = unicodedata.normalize("NFC", text).lower().translate(_PLAIN_MARKS)
    plain = _BRACKETED_FILLER.sub(r" \1 ", plain)
    plain = _SPLIT_CLITIC.sub(r"\1", _LENGTHENING.sub("", _MARK_UP.sub(_gap_for, plain)))
    return tuple(word for word in _WORD.findall(plain) if word not in _SILENCE)


def _gap_for(match: re.Match[str]) -> str:
    # In th[e]- the brackets hold what was not said, and the hyphen belongs to the word.
    return "" if match.string.startswith("-", match.end()) else " "
