"""A transcript as tiers of labelled segments, and the choice of one speaker among them."""

import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby
from operator import attrgetter, itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_fvc.data.cells import plain
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.spans import Spans
from bayes_fvc.features.words import is_speech

_PHONE_TIER_NAME = re.compile(r"(?<![a-z])(?:phon(?:e|eme|etic)?s?|mau)(?![a-z])", re.IGNORECASE)
# Aligners name a speaker's tiers "Ann - words" and "Ann - phones".
_WORD_TIER_ENDING = re.compile(r"\s*-\s*words?$", re.IGNORECASE)
_ASIDE = re.compile(r"\s*(?:\([^()]*\)|\[[^\[\]]*\])")
_PAUSE_LABEL = re.compile(
    r"\s*(?:(?:long|short|silent)[ _])?(?:pause|silence|silent|noise|laughter|non-?speech)\s*",
    re.IGNORECASE,
)
# Among single words, "pause" is a label if it is longer or commoner than this.
_LONGEST_WORD_SECONDS, _COMMONEST_WORD_SHARE = 1.0, 0.02
_LONGEST_PHONE_LABEL = 3
_LONGEST_MEDIAN_PHONE_SECONDS = 0.11
# A tier that lies this far within another, or around it, describes the same speech.
_SAME_SPEECH_SHARE = 0.9


class Segment(NamedTuple):
    """A word, an utterance or a label. Times are in seconds, and NaN where there are none."""

    start: float
    end: float
    text: str
    # Set when nobody marked these times: they are a share of a longer stretch.
    estimated: bool = False

    def share(self, place: int, n_pieces: int, text: str) -> "Segment":
        """Return one of several equal pieces of this segment's time."""
        length = (self.end - self.start) / n_pieces
        start, end = self.start + place * length, self.end - (n_pieces - place - 1) * length
        return Segment(start, end, text, self.estimated or n_pieces > 1)


@dataclass
class Tier:
    """One speaker's segments, or one layer of annotation."""

    name: str
    segments: list[Segment] = field(default_factory=list)
    participant: str = ""
    points: bool = False
    # What a word table's 'tier' column calls it, where the table also names its speaker.
    layer: str = ""
    # Why some of this speaker's words may have been given to another, if they may.
    doubt: str = ""

    @cached_property
    def speech(self) -> list[Segment]:
        """The segments that hold more than silence or mark-up."""
        labels = {segment.text for segment in self.segments}
        spoken = set(filter(is_speech, labels)) - self.pause_labels
        return [each for each in self.segments if each.text in spoken]

    @cached_property
    def pause_labels(self) -> set[str]:
        """The texts, such as `pause` or `SILENCE`, that describe a stretch and were not said."""
        labels = {segment.text for segment in self.segments}
        found = set(filter(_PAUSE_LABEL.fullmatch, labels))
        if not found:
            return found
        texts = [own.text for own in self.segments if own.text not in found and is_speech(own.text)]
        # Praat's own silence detection writes `silent` and `sounding`.
        if set(texts) <= {"sounding"} or np.mean([len(own.split()) > 1 for own in texts]) > 0.1:
            return found

        def is_no_word(label: str) -> bool:
            lengths = [own.end - own.start for own in self.segments if own.text == label]
            return bool(
                (label.isupper() and not all(map(str.isupper, texts)))
                or np.median(lengths) > _LONGEST_WORD_SECONDS
                or len(lengths) > 2 + _COMMONEST_WORD_SHARE * len(texts)
            )

        return set(filter(is_no_word, found))

    @cached_property
    def times(self) -> np.ndarray:
        """The start and end of each segment of speech."""
        return np.array([[own.start for own in self.speech], [own.end for own in self.speech]]).T

    @cached_property
    def spans(self) -> Spans:
        """The time that the speech covers."""
        return Spans.covering(self.times)

    @cached_property
    def holds_phones(self) -> bool:
        """Whether the labels are speech sounds, among which `er` and `ah` are no fillers."""
        is_named_so = bool(_PHONE_TIER_NAME.search(self.name))
        lengths = np.diff(self.times)
        is_quick = len(lengths) >= 10 and np.median(lengths) < _LONGEST_MEDIAN_PHONE_SECONDS
        if not self.speech or not (is_named_so or is_quick):
            return False
        short = np.mean([len(each.text.strip()) <= _LONGEST_PHONE_LABEL for each in self.speech])
        return bool(short > (0.8 if is_named_so else 0.95))


@dataclass
class Transcript:
    """All the tiers of one recording, and what its file says of them."""

    path: Path
    tiers: list[Tier]
    from_recogniser: bool = False
    # By the name of a media file, how many seconds into it the transcript's clock starts.
    origins: dict[str, float] = field(default_factory=dict)
    # Set when it is of a kind that tables labelled 'counts v1' hold other counts for.
    new_in_v2: bool = False
    notes: list[str] = field(default_factory=list)

    def on_clock_of(self, media: Path) -> list[Tier]:
        """Return the tiers with their times counted from the start of this recording."""
        linked = {Path(name_key(name)): origin for name, origin in self.origins.items()}
        own = Path(name_key(media.name))
        origins = (
            {origin for name, origin in linked.items() if name == own}
            or {origin for name, origin in linked.items() if name.stem == own.stem}
            or set(linked.values())
        )
        if len(origins) > 1:
            raise RefusalError(
                f"{self.path} gives its media files ({', '.join(self.origins)}) different offsets, "
                f"and it is unclear which {media.name} has. Link that file to it in ELAN."
            )
        shift = next(iter(origins), 0)
        if not shift:
            return self.tiers
        return [
            replace(
                tier,
                segments=[
                    each._replace(start=each.start + shift, end=each.end + shift)
                    for each in tier.segments
                ],
            )
            for tier in self.tiers
        ]


@lru_cache(maxsize=4096)
def name_key(name: str) -> str:
    """Return what the spellings of one name have in common: `ANN.` is `Ann`."""
    return plain(name).casefold().strip(" .:")


def without_asides(name: str) -> str:
    """Return `Bo Tan` for `Bo Tan (he/him)`."""
    return _ASIDE.sub("", name).strip()


def speaker_tiers(turns: Iterable[tuple[str, Segment]]) -> list[Tier]:
    """Gather (speaker, segment) pairs into a tier for each speaker."""
    by_spelling: dict[str, list[Segment]] = defaultdict(list)
    first_spelling: dict[str, str] = {}
    for speaker, run in groupby(turns, itemgetter(0)):
        name = first_spelling.setdefault(name_key(speaker), speaker)
        by_spelling[name] += map(itemgetter(1), run)
    return [
        Tier(plain(name), in_time_order(own), participant=plain(name))
        for name, own in by_spelling.items()
    ]


def in_time_order(segments: list[Segment]) -> list[Segment]:
    """Sort segments by their starts, unless one has none."""
    start = attrgetter("start")
    return segments if math.isnan(sum(map(start, segments))) else sorted(segments, key=start)


def choose_tier(tiers: Sequence[Tier], name: str | None, speaker: str, path: Path) -> Tier:
    """Return the tier called `name`; or else the only one with speech, or the speaker's own."""
    spoken = [tier for tier in tiers if tier.speech and not tier.points]
    usable = [tier for tier in spoken if not tier.holds_phones] or spoken
    if name is not None:
        chosen = find_tier(tiers, name, path)
        if chosen.points or not chosen.speech:
            raise RefusalError(
                f"{path}: tier '{chosen.name}' has no intervals of speech. "
                + suggest("", (tier.name for tier in usable))
            )
        return chosen
    if not usable:
        raise RefusalError(f"{path} has no transcribed speech. Check that it is the right file.")
    candidates = usable if len(usable) == 1 else _called(usable, speaker)
    if len(candidates) != 1:
        listed = ", ".join(f"'{tier.name}'" for tier in usable)
        raise RefusalError(
            f"{path} has several speakers or tiers: {listed}. Which one is meant? "
            "Say so with --tier, or in a manifest's 'tier' column."
        )
    return candidates[0]


def find_tier(tiers: Sequence[Tier], name: str, path: Path) -> Tier:
    """Return the one tier that `name` stands for."""
    found = _called(tiers, name)
    if not found:
        names = (tier.name for tier in tiers)
        raise RefusalError(f"{path} has no tier or speaker '{name}'. {suggest(name, names)}")
    if len(found) > 1:
        listed = ", ".join(f"'{tier.name}'" for tier in found)
        raise RefusalError(
            f"{path}: '{name}' could be any of the tiers {listed}. Use a name that only one has."
        )
    return found[0]


def other_speakers(tiers: Sequence[Tier], chosen: Tier) -> Spans:
    """Return the time in which anyone else speaks."""
    times = [np.empty((0, 2))]
    for tier in tiers:
        if tier is chosen or tier.points or tier.holds_phones:
            continue
        if tier.participant and chosen.participant:
            is_other = tier.participant != chosen.participant
        else:
            shorter = min(tier.spans.seconds, chosen.spans.seconds)
            is_other = chosen.spans.shared_seconds(tier.spans) < _SAME_SPEECH_SHARE * shorter
        if is_other:
            times.append(np.column_stack([tier.spans.start, tier.spans.end]))
    return Spans.covering(np.concatenate(times))


def _called(tiers: Sequence[Tier], name: str) -> list[Tier]:
    """Return the tiers that have this name, in the closest sense in which any has it."""
    key = name_key(name)
    return (
        [tier for tier in tiers if tier.name == name]
        or [tier for tier in tiers if name_key(_WORD_TIER_ENDING.sub("", tier.name)) == key]
        or [tier for tier in tiers if key in (name_key(tier.name), name_key(tier.layer) or None)]
        or [tier for tier in tiers if name_key(tier.participant) == key and not tier.holds_phones]
        or [tier for tier in tiers if name_key(without_asides(tier.participant)) == key]
    )
