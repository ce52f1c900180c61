"""A transcript as tiers of labelled segments, and the choice of one speaker among them."""

import re
import statistics
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.spans import Spans
from bayes_fvc.features.words import is_speech

_PHONE_TIER_NAME = re.compile(r"(?<![a-z])(?:phon(?:e|eme|etic)?s?|mau)(?![a-z])", re.IGNORECASE)
# Aligners name a speaker's tiers "Ann - words" and "Ann - phones".
_WORD_TIER_ENDING = re.compile(r"\s*-\s*words?$", re.IGNORECASE)
_LONGEST_PHONE_LABEL = 3
_LONGEST_MEDIAN_PHONE_SECONDS = 0.11
# A tier that lies this far within another, or around it, describes the same speech.
_SAME_SPEECH_SHARE = 0.9


class Segment(NamedTuple):
    """A word, an utterance or a label. Times are in seconds, and NaN where there are none."""

    start: float
    end: float
    text: str


@dataclass
class Tier:
    """One speaker's segments, or one layer of annotation."""

    name: str
    segments: list[Segment] = field(default_factory=list)
    participant: str = ""
    points: bool = False
    # Set when the times are shares of a parent's span, and so say nothing about pauses.
    inherited_times: bool = False

    @cached_property
    def speech(self) -> list[Segment]:
        """The segments that hold more than silence or mark-up."""
        labels = {segment.text.strip() for segment in self.segments}
        # Praat's own silence detection writes these two labels.
        silent = "silent" if labels <= {"", "silent", "sounding"} else ""
        return [part for part in self.segments if is_speech(part.text) and part.text != silent]

    @cached_property
    def spans(self) -> Spans:
        """The time that the speech covers."""
        return Spans.covering([(segment.start, segment.end) for segment in self.speech])

    @cached_property
    def holds_phones(self) -> bool:
        """Whether the labels are speech sounds, among which `er` and `ah` are no fillers."""
        if not self.speech:
            return False
        short = np.mean([len(part.text.strip()) <= _LONGEST_PHONE_LABEL for part in self.speech])
        if _PHONE_TIER_NAME.search(self.name):
            return bool(short > 0.8)
        typical = statistics.median(part.end - part.start for part in self.speech)
        return bool(
            len(self.speech) >= 10 and short > 0.95 and typical < _LONGEST_MEDIAN_PHONE_SECONDS
        )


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
    times = []
    for tier in tiers:
        if tier is chosen or tier.points or tier.holds_phones:
            continue
        if tier.participant and chosen.participant:
            is_other = tier.participant != chosen.participant
        else:
            shorter = min(tier.spans.seconds, chosen.spans.seconds)
            is_other = chosen.spans.shared_seconds(tier.spans) < _SAME_SPEECH_SHARE * shorter
        if is_other:
            times += list(zip(tier.spans.start, tier.spans.end, strict=True))
    return Spans.covering(times)


def _called(tiers: Sequence[Tier], name: str) -> list[Tier]:
    folded = name.strip().casefold()
    return (
        [tier for tier in tiers if tier.name == name]
        or [tier for tier in tiers if _WORD_TIER_ENDING.sub("", tier.name).casefold() == folded]
        or [tier for tier in tiers if folded in (tier.name.casefold(), tier.participant.casefold())]
    )
