"""Signs, in a transcript of any format, that one tier holds the words of several speakers."""

from collections.abc import Sequence
from pathlib import Path

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.formats.names import (
    MISPLACED_NAME,
    TURN_MARK,
    Look,
    leading_name,
    look_of,
    name_within,
    refuse_unclear_speaker,
)
from bayes_fvc.features.tiers import Tier, name_key


def refuse_unnamed_speech(tiers: Sequence[Tier], path: Path) -> None:
    """Refuse speech that has no speaker where the rest has. A text file may have a heading."""
    if not any(tier.participant for tier in tiers):
        return
    for tier in (tier for tier in tiers if not tier.name and tier.speech):
        if tier.spans.seconds or path.suffix.lower() != ".txt":
            cure = "Name its speaker as the others are named, or remove it."
            refuse_unclear_speaker(tier.speech[0].text, path, cure)


def refuse_unclear_turns(chosen: Tier, tiers: Sequence[Tier], path: Path) -> None:
    """Refuse a tier that may hold someone else's turns, or lack some of its own."""
    if chosen.doubt:
        raise RefusalError(chosen.doubt)
    texts = [own.text for own in chosen.speech if ":" in own.text]
    named = [(name, text) for text in texts if ": " in text and (name := leading_name(text))]
    by_speaker = {name_key(name): text for name, text in named}
    if len(by_speaker) > 1 and 3 * len(named) >= len(chosen.speech):
        first, second, *_ = (text.strip()[:40] for text in by_speaker.values())
        raise RefusalError(
            f"{path}: tier '{chosen.name}' holds several speakers' turns, such as '{first}' and "
            f"'{second}'. Give each speaker a tier, without the names."
        )
    names = {own.participant or own.name for own in tiers} - {chosen.participant or chosen.name}
    if texts:
        within = name_within(name for name in names if look_of(name) is Look.NAME)
        for turn in filter(None, map(within, texts)):
            refuse_unclear_speaker(turn, path, MISPLACED_NAME)
    if not chosen.participant:
        for text in filter(TURN_MARK.search, (own.text for own in chosen.segments)):
            raise RefusalError(
                f"{path} marks a change of speaker in '{text.strip()[-80:]}', and names nobody. "
                "Name the speaker of every turn."
            )
