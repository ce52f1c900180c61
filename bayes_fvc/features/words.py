"""The spoken words in a transcriber's text."""

import re
import string
from functools import lru_cache
from itertools import pairwise

from bayes_fvc.data.cells import plain

_MARK_UP = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\{[^{}]*\}|\(\([^()]*\)\)|\([^()]*\)|&=\S+")
_FILLER = re.compile(r"u+h*m+|u+h+|er+m*")
# Recognisers that keep filled pauses write them so. In h[er]- the brackets mean another thing.
_BRACKETED_FILLER = re.compile(rf"(?<![\w-])\[\s*({_FILLER.pattern})[\s.,]*\](?![\w-])")
# The pieces of uh-huh, mm-mm and ha-ha-ha.
_GRUNT = re.compile(r"(?:n?u+h*m*|h+[aeou]+[hm]*|h*m[hm]*|oh)s?")
# Said twice, these are a stumble. Most others make a word, as in so-so and fifty-fifty.
_SMALL_WORD = re.compile(
    r"(?:i|you|he|she|it|we|they|me|my|your|his|her|our|their|an?|the|this|that|these|those|there"
    r"|and|but|or|if|because|then|when|where|what|who|why|how|which|to|of|in|on|at|for|with|from"
    r"|as|by|about|is|are|was|were|be|have|has|had|did|will|would|could|should|not|just|like|well"
    r"|don)(?:n?'\w+)?"
)
# A longer start, as in re-read and no-nonsense, may be part of the word.
_FALSE_START = re.compile(r"(?!t-test)([a-z]|[b-df-hj-np-tv-xz]+)(?:-\1)*-\1[\w']")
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


def without_mark_up(text: str) -> str:
    """Return the text as it is written, less its tags and bracketed comments."""
    return _MARK_UP.sub(" ", text)


def is_new_in_v2(text: str) -> bool:
    """Say whether it holds `[UM]` or `I-I`, in which the first version found other words."""
    text = text.lower().translate(_PLAIN_MARKS)
    joined = (word for piece in text.split() if "-" in piece for word in _WORD.findall(piece))
    return bool(_BRACKETED_FILLER.search(text)) or any(len(_unjoined(own)) > 1 for own in joined)


@lru_cache(maxsize=_REMEMBERED_LABELS)
def _candidates(text: str) -> tuple[str, ...]:
    text = _BRACKETED_FILLER.sub(r" \1 ", plain(text).lower().translate(_PLAIN_MARKS))
    text = _SPLIT_CLITIC.sub(r"\1", _LENGTHENING.sub("", _MARK_UP.sub(_gap_for, text)))
    found = (word for word in _WORD.findall(text) if word not in _SILENCE)
    return tuple(word for joined in found for word in _unjoined(joined))


def _unjoined(word: str) -> list[str]:
    """Split a word at the hyphens that mark a stumble, as in I-I, and-um and th-the."""
    pieces = word.removesuffix("-").split("-")
    if len(pieces) == 1:
        return [word]
    is_filler = [bool(_FILLER.fullmatch(piece)) for piece in pieces]
    is_filler[-1] &= pieces[-1] != "er" or is_filler[-2]  # an ending, in do-er
    is_grunt = all(map(_GRUNT.fullmatch, pieces)) and not all(is_filler)
    if is_grunt or pieces == ["uh", "uh"]:  # which means no
        return [word]
    words = [pieces[0]]
    for place, (before, piece) in enumerate(pairwise(pieces)):
        is_again = before == piece and (_SMALL_WORD.fullmatch(piece) or pieces.count(piece) > 2)
        if is_filler[place] or is_filler[place + 1]:
            words.append(piece)
        elif before == pieces[0] and _FALSE_START.match(word):
            words[-1:] = [words[-1] + "-", piece]
        elif is_again:
            words.append(piece)
        else:
            words[-1] += "-" + piece
    return [*words[:-1], words[-1] + "-"] if word.endswith("-") else words


def _gap_for(match: re.Match[str]) -> str:
    # In th[e]- the brackets hold what was not said, and the hyphen belongs to the word.
    return "" if match.string.startswith("-", match.end()) else " "
