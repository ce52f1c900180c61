"""Trials from the reference that match a case in conditions, durations and number of recordings."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import Corpus, Role, TrialSet, assign_roles, fill_roles

# Fewer same-speaker trials than this say too little about a method to report an LR from it.
MIN_SPEAKERS = 10
# A case is cut until it matches this share of the speakers that any case could.
_SHARE_OF_SPEAKERS = 0.5
# A trial recording's duration is within the first of these factors of the case's that enough
# recordings can meet, since only whole rows are kept.
_SLACKS = (1.25, 1.5, 2.0, 3.05)
_QUANTILES = np.linspace(1.0, 0.0, 41)


@dataclass(frozen=True, eq=False)
class Match:
    """The case as it is evaluated, and the trials that validate it."""

    known: Corpus
    questioned: Corpus
    trials: TrialSet
    notes: tuple[str, ...]


def match(reference: Corpus, known: Corpus, questioned: Corpus) -> Match:
    """Cut the case no further than the reference requires, and cut the trials to the case."""
    # Another system's scores are of single recordings.
    most = 1 if any(part.kind == "scores" for part in reference) else len(known[0])
    longest_first = np.argsort(-known[0].duration, kind="stable")
    available = _speakers(
        reference, *_roles(reference, _take(known, longest_first[:1]), questioned)
    )
    if available < MIN_SPEAKERS:
        raise RefusalError(_too_few(reference[0], known[0], questioned[0], available))
    needed = max(MIN_SPEAKERS, _SHARE_OF_SPEAKERS * available)
    order = longest_first[:most]
    for least in (needed, MIN_SPEAKERS):
        for cut_known, cut_questioned in _cuts(reference, known, questioned, order, needed):
            for slack in _SLACKS:
                roles = _roles(reference, cut_known, cut_questioned, slack, slack)
                if _speakers(reference, *roles) >= least:
                    trials = fill_roles(reference, *roles)
                    notes = [
                        *_cut_notes("known", known, cut_known, trials.known),
                        *_cut_notes("questioned", questioned, cut_questioned, trials.questioned),
                    ]
                    pooled = tuple(part.by_speaker() for part in cut_known)
                    return Match(pooled, cut_questioned, trials, tuple(notes))
    raise RefusalError(_no_duration(reference, known, questioned))


def _cuts(
    reference: Corpus, known: Corpus, questioned: Corpus, order: np.ndarray, needed: float
) -> Iterator[tuple[Corpus, Corpus]]:
    """Yield the case with as many known recordings as can be matched, each as long as can be."""
    for count in range(len(order), 0, -1):
        chosen = _take(known, order[:count])
        if _speakers(reference, *_roles(reference, chosen, questioned)) < needed:
            continue
        for quantile in (None, *_QUANTILES):
            cut = [_capped(side, reference, quantile) for side in (chosen, questioned)]
            roles = _roles(reference, cut[0], cut[1], below=_SLACKS[0])
            if _speakers(reference, *roles) >= needed or quantile == 0:
                yield cut[0], cut[1]
                break


def _capped(side: Corpus, reference: Corpus, quantile: float | None) -> Corpus:
    if quantile is None:
        return side
    # Each side is capped by the recordings in its own conditions: interviews may outlast calls.
    caps = [
        np.array(
            [
                np.quantile(whole.duration[whole.condition == each], quantile)
                for each in part.condition
            ]
        )
        for part, whole in zip(side, reference, strict=True)
    ]
    return tuple(
        part.take_rows(_nearest_rows(part, cap)) for part, cap in zip(side, caps, strict=True)
    )


def _roles(
    reference: Corpus,
    known: Corpus,
    questioned: Corpus,
    below: float = np.inf,
    above: float = np.inf,
) -> tuple[list[Role], Role]:
    def role(side: Corpus, recording: int) -> Role:
        eligible, rows = reference[0].condition == side[0].condition[recording], []
        for part, case in zip(reference, side, strict=True):
            rows.append(_nearest_rows(part, case.duration[recording]))
            ratio = part.sum_rows(part.exposure * rows[-1]) / case.duration[recording]
            eligible &= (ratio >= 1 / below) & (ratio <= above)
        return Role(eligible, tuple(rows))

    longest_first = np.argsort(-known[0].duration, kind="stable")
    return [role(known, recording) for recording in longest_first], role(questioned, 0)


def _nearest_rows(recordings: Recordings, duration: float | np.ndarray) -> np.ndarray:
    """Mark each recording's first rows whose total is nearest to `duration`: at least one."""
    limit = np.broadcast_to(duration, len(recordings))[recordings.row_recording]
    kept = recordings.elapsed - recordings.exposure / 2 < limit * (1 - 1e-9)
    kept[recordings.first_row] = True
    return kept


def _speakers(reference: Corpus, known: list[Role], questioned: Role) -> int:
    role_of, is_questioned = assign_roles(reference[0], known, questioned)
    speaker = reference[0].speaker_index
    return len(np.intersect1d(speaker[role_of >= 0], speaker[is_questioned]))


def _take(side: Corpus, recordings: np.ndarray) -> Corpus:
    return tuple(part.take(recordings) for part in side)


def _cut_notes(name: str, whole: Corpus, cut: Corpus, trials: Corpus) -> Iterator[str]:
    if len(cut[0]) < len(whole[0]):
        yield (
            f"The reference cannot match {len(whole[0])} known recordings, so the case was cut to "
            f"the longest: {', '.join(cut[0].recording)}."
        )
    for before, after, matched in zip(whole, cut, trials, strict=True):
        given = before.duration[np.isin(before.recording, after.recording)].sum()
        used, validated = after.duration.sum(), typical_duration(matched)
        if used < given:
            yield (
                f"The {name} {after.kind} were cut from {given:.0f} to their first {used:.0f} "
                f"{after.unit}, because too few reference recordings are longer."
            )
        if not 1 / _SLACKS[0] <= validated / used <= _SLACKS[0]:
            yield (
                f"The {name} {after.kind} have {used:.0f} {after.unit}, but the validation's "
                f"typically have {validated:.0f}, because only whole rows can be cut. "
                + ("The validation may flatter the method. " if validated > used else "")
                + "Shorter rows would match better."
            )


def typical_duration(side: Recordings) -> float:
    """Return the median duration of a side's samples."""
    return float(np.median(np.bincount(side.sample, side.duration)))


def _too_few(
    reference: Recordings, known: Recordings, questioned: Recordings, available: int
) -> str:
    start = "The reference cannot validate this case, so it gives no LR: "
    if len(reference) == len(reference.speakers):
        return f"{start}it has only one recording a speaker. Use one with two of each speaker."
    conditions = ""
    if reference.conditions != ("",):
        conditions = f" (in '{known.condition[0]}' and in '{questioned.condition[0]}')"
    occasions = " from a later occasion" if reference.occasion.max() >= 0 else ""
    return (
        f"{start}only {available} of its speakers have a known recording and a questioned one"
        f"{occasions}{conditions}, and {MIN_SPEAKERS} are needed. Add such speakers."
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
        f"{'; '.join(lengths)}. Only whole rows can be cut, so use shorter periods in whichever "
        "has the longer rows."
    )
