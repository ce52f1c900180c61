"""TalkBank's CHAT files. A library finds the words that were spoken, and bullets time them."""

import math
import re
from pathlib import Path

from pylangacq import CHAT

from bayes_fvc.data.reading import read_text
from bayes_fvc.features.tiers import Segment, Transcript, speaker_tiers
from bayes_fvc.features.words import is_speech

_FRAGMENT = re.compile(r"&\+(\w+)")
# Another speaker's interposed word, and the two ends of a long event such as laughter.
_NOT_SPOKEN = re.compile(r"&\*\w+:[^\s\x15]+|&[{}][ln]=[^\s\x15]+")
# Older files name the media file before the times.
_BULLET = re.compile(r"\x15(?:[^\x15\n]*_)?(\d+)_(\d+)-?\x15")
_BULLET_WORD = re.compile(r"timebullet(\d+)to(\d+)")


def read_chat(path: Path) -> Transcript:
    """Read the main tiers. Each bullet times the words since the one before it."""
    text = read_text(path)
    if not re.search(r"^@End\s*$", text, re.MULTILINE):
        raise ValueError("it has no @End line")
    # The library gives fragments and interposed words as whole words of the speaker's, and keeps
    # only an utterance's first bullet. As words, all the bullets stay in their places.
    text = _NOT_SPOKEN.sub("", _FRAGMENT.sub(r"\1-", text))
    text = _BULLET.sub(r" timebullet\1to\2 ", text)
    chat = CHAT.from_strs([text], parallel=False, strict=False, mor_tier=None, gra_tier=None)
    utterances = [
        (own.participant, _segments(own.audible or ""))
        for own in chat.utterances()
        if own.participant is not None
    ]
    tiers = speaker_tiers((code, segment) for code, segments in utterances for segment in segments)
    return Transcript(path, tiers, new_in_v2=any(len(segments) > 1 for _, segments in utterances))


def _segments(audible: str) -> list[Segment]:
    segments: list[Segment] = []
    words: list[str] = []
    for word in audible.split():
        if bullet := _BULLET_WORD.fullmatch(word):
            segments.append(Segment(int(bullet[1]) / 1000, int(bullet[2]) / 1000, " ".join(words)))
            words = []
        elif word != "0":
            words.append(word)
    rest = Segment(math.nan, math.nan, " ".join(words))
    return [*segments, rest] if is_speech(rest.text) else segments
