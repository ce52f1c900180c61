"""Refusal of speech that would be compared with itself, or with speech of the same sitting."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, product
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.casework.reading import Side
from bayes_fvc.data import columns as names
from bayes_fvc.data.copies import share_rows, shared_passage
from bayes_fvc.data.ordering import may_be_one_occasion
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.material import medium_of
from bayes_fvc.features.overlap import shared_speech

# The log10 odds of about 10 ordinary words.
_QUOTATION_ODDS = 20.0
_MARK_QUOTATIONS = (
    "If one side quotes the other, put [quoted] before that passage and [/quoted] after it, in the "
    "transcript of the side that quotes."
)
_KNOWN_FEATURES = (*names.COUNT_FEATURES, *names.F0_FEATURES, *names.MODAL_FEATURES)


def refuse_self_comparison(known: Side, questioned: Side, reference: Recordings) -> None:
    """Refuse speech that stands on both sides, or twice among the known recordings."""
    for sameness in _samenesses(known, questioned, reference):
        raise RefusalError(
            f"The known and the questioned side hold the same speech: {sameness}. A recording is "
            "never compared with itself: give another."
            + f" {_MARK_QUOTATIONS}"
            * ("passage" in sameness)
        )
    for sameness in _shared_contents(known, known):
        raise RefusalError(
            f"The known side holds the same speech twice: {sameness}. Give that recording once."
        )
    for first, second in product(known.occasions, questioned.occasions):
        if may_be_one_occasion(first, second):
            raise RefusalError(
                f"The known and the questioned side are from one occasion ('{first}' and "
                f"'{second}'). Speech of one sitting is more alike than the validation's, which "
                "would overstate the LR. Use a known recording from another day or, if these "
                "are different days, give them different labels."
            )


def refuse_quotation(known: Side, questioned: Side) -> None:
    """Refuse a shorter shared passage too, where the choice of words is evidence."""
    for (name, words), (other_name, other_words) in product(known.words, questioned.words):
        if passage := shared_passage(words, other_words, _QUOTATION_ODDS):
            raise RefusalError(
                f"{name} and {other_name} share the passage '{passage} ...', which would count as "
                f"a habit in common. {_MARK_QUOTATIONS}"
            )


def _samenesses(known: Side, questioned: Side, reference: Recordings) -> Iterator[str]:
    # Two speakers may share a transcript or audio file, each with a tier or a channel.
    is_one_voice = (
        len({(side.options.tier, side.options.channel) for side in (known, questioned)}) == 1
    )
    for first, second in product(known.inputs, questioned.inputs):
        is_identical = "file" in first and first["sha256"] == second["sha256"]
        if is_identical and (is_one_voice or not medium_of(first["file"])):
            yield f"the files {first['file']} and {second['file']} are identical"
    if any(one is other for one, other in product(known.frames, questioned.frames)):
        yield "they are one table"
    own, (name,) = known.uncut[0], questioned.uncut[0].recording
    # A file's name, or an id that the reference uses too, such as r1, singles out no recording.
    file_names = {Path(each["file"]).stem for each in questioned.inputs if "file" in each}
    is_telling = name not in file_names and name not in reference.recording
    if name in own.recording and (is_telling or own.speaker[0] == questioned.uncut[0].speaker[0]):
        yield f"both have the recording '{name}' (if these are two, give them different ids)"
    yield from _shared_contents(known, questioned)


def _shared_contents(first: Side, second: Side) -> Iterator[str]:
    def pairs(one: list, other: list) -> Iterator[tuple]:
        return iter(combinations(one, 2) if first is second else product(one, other))

    for (name, words), (other_name, other_words) in pairs(first.words, second.words):
        if passage := shared_passage(words, other_words):
            yield f"{name} and {other_name} share the passage '{passage} ...'"
    for speech, other_speech in pairs(first.speech, second.speech):
        if overlap := shared_speech(speech, other_speech):
            yield (
                f"{overlap.first[0]:.0f} to {overlap.first[1]:.0f} s of {speech.path} is "
                f"{overlap.second[0]:.0f} to {overlap.second[1]:.0f} s of {other_speech.path}"
            )
    for number in first.tables:
        for one, other in pairs(*_with_every_column(first, second, number)):
            if share_rows(one, other):
                yield f"'{one.recording[0]}' and '{other.recording[0]}' have rows in common"


def _with_every_column(first: Side, second: Side, number: int) -> Iterator[list[Recordings]]:
    """Yield each side's recordings. Features that the system does not use also betray a copy."""
    frames = [
        rows.filter(_KNOWN_FEATURES).apply(pd.to_numeric, errors="coerce").dropna(axis=1)
        for rows in (first.tables[number].rows, second.tables[number].rows)
    ]
    used = {term for feature in first.uncut[number].features for term in feature.split("+")}
    extra = [name for name in frames[0] if name in frames[1] and name not in used]
    for side, frame in zip((first, second), frames, strict=True):
        part = side.uncut[number]
        values = np.hstack([part.values, frame[extra].to_numpy(dtype=float)])
        wide = replace(part, features=(*part.features, *extra), values=values)
        yield [wide.take([at]) for at in range(len(wide))]
