"""Checks that new recordings may be set against a system's reference at all."""

from dataclasses import replace

import numpy as np

from bayes_fvc.data.copies import find_copy
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import find_condition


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
    if new.usual and new.usual != reference.usual:
        raise RefusalError(
            f"The timing of {what} was not set against the reference's usual values."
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
