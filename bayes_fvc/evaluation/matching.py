"""Trials from the reference that match new speech in conditions, lengths and recordings."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.stretches import ALIKE, Cut, shares_within
from bayes_fvc.evaluation.trials import Corpus, Role, TrialSet, assign_roles, fill_roles

# Fewer same-speaker trials than this say too little about a method to report an LR from it.
MIN_SPEAKERS = 10
# Stretches shorten until they match this share of the speakers that any length could.
_SHARE_OF_SPEAKERS = 0.5
# A trial's recording may be shorter by the first of these factors that enough can meet, since a
# row of measurements cannot be cut. It is never longer by more than ALIKE, which would flatter.
_SHORTFALLS = (ALIKE, 2 / ALIKE)
_QUANTILES = np.linspace(1.0, 0.0, 41)


@dataclass(frozen=True, eq=False)
class Match:
    """The stretches in which two sides are compared, and the trials that validate those."""

    known: Cut
    questioned: Cut
    trials: TrialSet


def match(
    reference: Corpus,
    known: Corpus,
    questioned: Corpus,
    seed: int,
    fewest_speakers: int = MIN_SPEAKERS,
) -> Match:
    """Compare as much at a time as the reference can validate, and cut the trials to that."""
    sides = (known, questioned)
    groupings = list(_groupings(reference, known[0]))
    one_questioned = {str(questioned[0].condition[0]): 1}

    def cuts(together: dict[str, int], quantile: float | None) -> list[Cut]:
        return [
            Cut(_lengths(reference, side, quantile), each)
            for side, each in zip(sides, (together, one_questioned), strict=True)
        ]

    def speakers(chosen: list[Cut], shortfall: float = np.inf, excess: float = np.inf) -> int:
        roles = _roles(reference, sides, chosen, shortfall, excess)
        role_of, is_questioned = assign_roles(reference[0], roles[:-1], roles[-1])
        speaker = reference[0].speaker_index
        return len(np.intersect1d(speaker[role_of >= 0], speaker[is_questioned]))

    available = speakers(cuts(groupings[-1], None))
    if available < fewest_speakers:
        raise RefusalError(
            _too_few(reference[0], known[0], questioned[0], available, fewest_speakers)
        )
    needed = max(fewest_speakers, _SHARE_OF_SPEAKERS * available)
    for least in (needed, fewest_speakers):
        for together in groupings:
            if speakers(cuts(together, None)) < least:
                continue
            for quantile in (None, *_QUANTILES):
                chosen = cuts(together, quantile)
                for shortfall in _SHORTFALLS:
                    if speakers(chosen, shortfall, ALIKE) >= least:
                        roles = _roles(reference, sides, chosen, shortfall, ALIKE)
                        trials = fill_roles(reference, roles[:-1], roles[-1], seed)
                        return Match(chosen[0], chosen[1], trials)
    raise RefusalError(_no_duration(reference, known, questioned))


def typical_duration(side: Recordings) -> float:
    """Return the median duration of a side's samples."""
    return float(np.median(np.bincount(side.sample, side.duration)))


def _groupings(reference: Corpus, known: Recordings) -> Iterator[dict[str, int]]:
    """Yield ever fewer recordings to compare at a time, down to one of each condition."""
    together = Counter(sorted(known.condition.tolist()))
    # Another system's scores are of single recordings.
    takes_several = all(part.features for part in reference)
    most = np.bincount(reference[0].speaker_index).max() if takes_several else 1
    while together.total() > len(together):
        if together.total() <= most:
            yield dict(together)
        together[together.most_common(1)[0][0]] -= 1
    yield dict(together)


def _lengths(reference: Corpus, side: Corpus, quantile: float | None) -> list[np.ndarray]:
    """Return the recordings' lengths, each cut to that quantile of the reference's."""
    if quantile is None:
        return [part.duration for part in side]
    lengths = []
    for part, whole in zip(side, reference, strict=True):
        # Each is capped by the recordings in its own condition: interviews may outlast calls.
        caps = {
            c: np.quantile(whole.duration[whole.condition == c], quantile) for c in part.conditions
        }
        cap = np.array([caps[condition] for condition in part.condition])
        # Whole rows are preferred, so a cap moves to the end of the nearest.
        kept = part.elapsed - part.exposure / 2 < cap[part.row_recording]
        in_rows = part.sum_rows(part.exposure * kept)
        least = part.sum_rows(part.exposure * shares_within(part, cap))
        lengths.append(np.where(in_rows > 0, in_rows, least))
    return lengths


def _roles(
    reference: Corpus,
    sides: tuple[Corpus, Corpus],
    cuts: list[Cut],
    shortfall: float,
    excess: float,
) -> list[Role]:
    """Return a role for each known recording of a stretch, and last the questioned one."""
    roles = []
    for side, cut in zip(sides, cuts, strict=True):
        slots = []
        for condition, count in cut.together.items():
            own = side[0].condition == condition
            lengths = np.array([each[own] for each in cut.lengths]).T
            if count < own.sum():  # they take turns, and weigh as much as they are long
                weights = np.array([part.duration[own] for part in side]).T
                lengths = np.tile(np.average(lengths, axis=0, weights=weights), (count, 1))
            slots += [(condition, each) for each in lengths]
        for condition, lengths in sorted(slots, key=lambda slot: -slot[1][0]):
            eligible, shares = reference[0].condition == condition, []
            for part, length in zip(reference, lengths, strict=True):
                shares.append(shares_within(part, length))
                ratio = part.sum_rows(part.exposure * shares[-1]) / length
                eligible &= (ratio >= 1 / shortfall) & (ratio <= excess)
            roles.append(Role(eligible, tuple(shares)))
    return roles


def _too_few(
    reference: Recordings, known: Recordings, questioned: Recordings, available: int, needed: int
) -> str:
    start = "The reference cannot validate this case, so it gives no LR: "
    if len(reference) == len(reference.speakers):
        return f"{start}it has only one recording a speaker. Use one with two of each speaker."
    conditions, cure = "", "Add such speakers."
    if reference.conditions != ("",):
        conditions = (
            f" (in '{"' and '".join(known.conditions)}', and in '{questioned.condition[0]}')"
        )
    if len(known.conditions) > 1:
        cure = "Add such speakers, or compare the known recordings of each condition on their own."
    occasions = " from a later occasion" if reference.occasion.max() >= 0 else ""
    return (
        f"{start}only {available} of its speakers have a known recording and a questioned one"
        f"{occasions}{conditions}, and {needed} are needed. {cure}"
    )


def _no_duration(reference: Corpus, known: Corpus, questioned: Corpus) -> str:
    lengths = [
        f"the case's {part.kind} have {first.duration.max():.0f} and {second.duration.max():.0f} "
        f"{part.unit}, and the reference's rows have {np.median(part.exposure):.0f}"
        for part, first, second in zip(reference, known, questioned, strict=True)
        if part.features
    ]
    return (
        f"The reference cannot match this case's durations, so it gives no LR: "
        f"{'; '.join(lengths)}. A row of measurements cannot be cut, so use shorter replicates in "
        "whichever has the longer rows."
    )
