"""Passages that are marked as someone else's words, and so are no evidence of the speaker."""

import re
from dataclasses import replace
from pathlib import Path

from bayes_fvc.errors import RefusalError
from bayes_fvc.features.tiers import Segment, Tier
from bayes_fvc.features.words import split_words

_MARK = re.compile(r"\[\s*(/?)\s*quoted\s*\]", re.IGNORECASE)


def split_quotations(tier: Tier, path: Path) -> tuple[Tier, Tier | None]:
    """Return the speaker's own speech, and what lies between `[quoted]` and `[/quoted]`."""
    if not _MARK.search("\n".join({segment.text for segment in tier.segments})):
        return tier, None
    by_side: tuple[list[Segment], list[Segment]] = ([], [])
    is_quoted = False
    for segment in tier.segments:
        pieces = _MARK.split(segment.text)
        for place, piece in enumerate(_shared_out(segment, pieces[::2])):
            if place:
                if is_quoted != bool(pieces[2 * place - 1]):
                    raise _unpaired(path, segment.text)
                is_quoted, last_marked = not is_quoted, segment.text
            by_side[is_quoted].append(piece)
    if is_quoted:
        raise _unpaired(path, last_marked)
    return replace(tier, segments=by_side[0]), replace(tier, segments=by_side[1])


def quotation_notes(quoted: Tier | None, path: Path) -> list[str]:
    """Say how much was left out."""
    if quoted is None:
        return []
    n_words = sum(len(split_words(segment.text)) for segment in quoted.segments)
    return [f"{path.name}: {n_words:,} words are marked as quoted, and do not count."]


def _shared_out(segment: Segment, texts: list[str]) -> list[Segment]:
    """Give each piece of a segment's text its words' share of the time."""
    counts = [len(split_words(text)) for text in texts]
    pieces, start = [], segment.start
    for text, count in zip(texts, counts, strict=True):
        end = start + (segment.end - segment.start) * count / max(sum(counts), 1)
        pieces.append(Segment(start, end, text, segment.estimated or count < sum(counts)))
        start = end
    return pieces


def _unpaired(path: Path, text: str) -> RefusalError:
    return RefusalError(
        f"{path}: the mark in '{text.strip()}' has no partner. Put [quoted] before each quoted "
        "passage, and [/quoted] after it."
    )
