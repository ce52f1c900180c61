"""Checks that new recordings may be set against a system's reference at all."""

from dataclasses import replace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import find_condition

# Rows are copies when the log10 odds against their matching by chance reach this. Small counts
# and rounded measurements often do match. Less will do if the recordings' ids match too.
_TELLING, _TELLING_WITH_ID = 8.0, 3.0
_ANCHORS = 3


def on_reference_terms(new: Recordings, reference: Recordings, what: str) -> Recordings:
    """Check that `new` is unseen and measured as the reference was, and align its exposure."""
    for speaker in np.intersect1d(new.speakers, reference.speakers)[:1]:
        raise RefusalError(
            f"Speaker '{speaker}' of {what} is also in the reference, and nobody may be in their "
            "own reference. Fit the system without them or, if this is someone else, rename them."
        )
    if copy := find_copy(new, reference):
        raise RefusalError(
            f"Recording '{copy[0]}' of {what} has the same values as the reference's '{copy[1]}'. "
            "A recording cannot be in its own reference: fit the system without that speaker."
        )
    if new.extraction and reference.extraction and new.extraction != reference.extraction:
        raise RefusalError(
            f"The reference was extracted with '{reference.extraction}', but {what} with "
            f"'{new.extraction}'. Extract both with the same settings."
        )
    if new.unit == reference.unit:
        return new
    if "words" in (new.unit, reference.unit):
        raise RefusalError(
            f"The reference counts per {reference.unit} and {what} per {new.unit}. Timed and "
            "untimed transcripts cannot be compared: extract both with words as the exposure."
        )
    # One side does not say how long its replicates are, so all count as typical ones.
    typical = np.full(len(new.exposure), np.median(reference.exposure))
    return replace(new, unit=reference.unit, exposure=typical)


def with_conditions(
    new: Recordings, reference: Recordings, given: str | None, what: str, option: str
) -> Recordings:
    """Label `new` with the reference's conditions, from its own column or as `given`."""
    if reference.conditions == ("",):
        return new.relabelled("")
    labels = []
    for own in new.condition.tolist():
        if own and given and own.casefold() != given.casefold():
            raise RefusalError(f"{option} says '{given}', but {what} is labelled '{own}'.")
        if not (own or given) and len(reference.conditions) > 1:
            raise RefusalError(
                f"The reference has several conditions ({', '.join(reference.conditions)}), and "
                f"that of {what} is never guessed. Give {option}, or a 'condition' column."
            )
        labels.append(find_condition(own or given or reference.conditions[0], reference.conditions))
    return new.relabelled(labels)


def find_copy(first: Recordings, second: Recordings) -> tuple[str, str] | None:
    """Find recordings, one from each, that are cuts of one recording: they overlap exactly."""
    if not first.features:
        return None
    places: dict[bytes, list[int]] = {}
    for row, values in enumerate(second.values):
        places.setdefault(values.tobytes(), []).append(row)
    for recording, start in enumerate(first.first_row):
        rows = first.values[start : start + first.n_rows[recording]]
        # Anchoring on the rarest row keeps the search short, and catches any overlapping cut.
        candidates = [
            (at, places[key]) for at, row in enumerate(rows) if (key := row.tobytes()) in places
        ]
        for at, matches in sorted(candidates, key=lambda each: len(each[1]))[:_ANCHORS]:
            for row in matches:
                other = second.row_recording[row]
                offset = row - second.first_row[other] - at
                own = np.arange(max(0, -offset), min(len(rows), second.n_rows[other] - offset))
                shared = second.values[second.first_row[other] + offset + own]
                if not np.array_equal(rows[own], shared):
                    continue
                name = str(first.recording[recording])
                # An id that several speakers have, such as a meeting's, singles nobody out.
                is_named = np.flatnonzero(second.recording == name).tolist() == [other]
                needed = _TELLING_WITH_ID if is_named and len(second) > 1 else _TELLING
                if _log10_odds_against(shared, first.kind) >= needed:
                    return name, str(second.recording[other])
    return None


def _log10_odds_against(values: np.ndarray, kind: str) -> float:
    if kind == "counts":
        # A Poisson count matches by chance about once in sqrt(4 pi count) times.
        return float(0.5 * np.log10(1 + 4 * np.pi * values).sum())
    # Every significant digit but the first is taken to match once in ten times.
    return sum(
        len(np.format_float_scientific(abs(value)).partition("e")[0][2:]) for value in values.flat
    )
