"""ELAN's annotation files, by the EAF schema: only its required attributes are relied on."""

import math
import re
from collections import defaultdict
from functools import cache
from pathlib import Path
from urllib.parse import unquote
from xml.etree.ElementTree import Element, parse

from bayes_fvc.data.cells import plain
from bayes_fvc.features.tiers import Segment, Tier, Transcript, in_time_order

_SECONDS_PER_UNIT = {"milliseconds": 1 / 1000, "PAL-frames": 1 / 25, "NTSC-frames": 1001 / 30000}
_ALIGNED, _REFERRING = "ANNOTATION/ALIGNABLE_ANNOTATION", "ANNOTATION/REF_ANNOTATION"


def read_elan(path: Path) -> Transcript:
    """Read an .eaf file. A subdivision with no times of its own gets equal shares of its parent."""
    document = parse(path).getroot()
    if document.tag != "ANNOTATION_DOCUMENT":
        raise ValueError("it has no ANNOTATION_DOCUMENT")
    units = next((own.get("TIME_UNITS") for own in document.iter("HEADER")), None)
    unit = _SECONDS_PER_UNIT[units or "milliseconds"]
    marked = {
        slot.attrib["TIME_SLOT_ID"]: round(float(slot.get("TIME_VALUE") or "nan") * unit, 9)
        for slot in document.iter("TIME_SLOT")
    }
    tiers = {tier.attrib["TIER_ID"]: tier for tier in document.iter("TIER")}
    times = dict(marked)
    for tier in sorted(tiers.values(), key=lambda tier: len(_lineage(tier, tiers))):
        _spread_unaligned_slots(tier, times)
    annotations = {
        annotation.attrib["ANNOTATION_ID"]: annotation
        for annotation in document.iterfind("TIER/ANNOTATION/*")
    }
    places = {key: place for tier in tiers.values() for key, place in _places(tier).items()}

    @cache
    def segment(key: str) -> Segment:
        annotation = annotations[key]
        text = annotation.findtext("ANNOTATION_VALUE") or ""
        if key in places:
            whole = segment(annotation.attrib["ANNOTATION_REF"])
            return whole.share(*places[key], text)._replace(estimated=True)
        first, last = annotation.attrib["TIME_SLOT_REF1"], annotation.attrib["TIME_SLOT_REF2"]
        return Segment(times[first], times[last], text, math.isnan(marked[first] + marked[last]))

    def read(name: str, tier: Element) -> Tier:
        keys = [own.attrib["ANNOTATION_ID"] for own in tier.iterfind(_ALIGNED)]
        named = (own.get("PARTICIPANT", "").strip() for own in _lineage(tier, tiers))
        segments = in_time_order([segment(key) for key in (*keys, *_places(tier))])
        return Tier(plain(name), segments, participant=plain(next(filter(None, named), "")))

    origins = {
        _file_name(media): float(media.get("TIME_ORIGIN") or 0) * unit
        for media in document.iter("MEDIA_DESCRIPTOR")
    }
    return Transcript(
        path, [read(*tier) for tier in tiers.items()], origins=origins, new_in_v2=times != marked
    )


def _lineage(tier: Element, tiers: dict[str, Element]) -> list[Element]:
    """Return a tier, its parent, and so on up."""
    parent = tier.get("PARENT_REF")
    return [tier, *(_lineage(tiers[parent], tiers) if parent else [])]


def _spread_unaligned_slots(tier: Element, times: dict[str, float]) -> None:
    """Space slots that have no time evenly between the timed ones that their chain joins."""
    following = {
        own.attrib["TIME_SLOT_REF1"]: own.attrib["TIME_SLOT_REF2"]
        for own in tier.iterfind(_ALIGNED)
    }
    for first in [slot for slot in following if not math.isnan(times[slot])]:
        chain = [following.pop(first)]
        while math.isnan(times[chain[-1]]) and chain[-1] in following:
            chain.append(following.pop(chain[-1]))
        step = (times[chain[-1]] - times[first]) / len(chain)
        for place, slot in enumerate(chain[:-1], 1):
            times[slot] = times[first] + place * step


def _places(tier: Element) -> dict[str, tuple[int, int]]:
    """Return each referring annotation's place among its parent's, and how many those are."""
    families = defaultdict(list)
    for annotation in tier.iterfind(_REFERRING):
        families[annotation.attrib["ANNOTATION_REF"]].append(annotation)
    places: dict[str, tuple[int, int]] = {}
    for family in families.values():
        keys = [own.attrib["ANNOTATION_ID"] for own in family]
        after = {own.get("PREVIOUS_ANNOTATION"): own.attrib["ANNOTATION_ID"] for own in family}
        chain: list[str] = []
        while (previous := chain[-1] if chain else None) in after:
            chain.append(after.pop(previous))
        ordered = chain if len(chain) == len(keys) else keys
        places |= {key: (place, len(keys)) for place, key in enumerate(ordered)}
    return places


def _file_name(media: Element) -> str:
    address = media.get("MEDIA_URL") or media.get("RELATIVE_MEDIA_URL") or ""
    return re.split(r"[/\\]", unquote(address))[-1]
