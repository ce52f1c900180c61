"""What a case's result says about how it was reached, as plain data."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from bayes_fvc.casework.evidence import StretchedEvidence
from bayes_fvc.casework.features import describe_features
from bayes_fvc.casework.reading import Side
from bayes_fvc.casework.weighing import CaseValidation
from bayes_fvc.data.selection import is_about_ids
from bayes_fvc.evaluation.matching import typical_duration
from bayes_fvc.evaluation.stretches import ALIKE, Stretches
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.scoring import Evidence
from bayes_fvc.systems.trial_table import INTERVAL


def lengths(
    sides: Sequence[Side], stretches: Sequence[Stretches], trials: TrialSet
) -> list[dict[str, Any]]:
    """Return the recordings, conditions and lengths of each side and part."""
    return [
        {
            "side": side.options.name,
            "kind": used.kind,
            "unit": used.unit,
            "speaker": used.speaker[0],
            "recordings": used.recording,
            "stated_conditions": side.stated_conditions,
            "conditions": [condition for condition in used.conditions if condition],
            "given": side.uncut[number].duration.sum(),
            "used": used.duration.sum(),
            "stretch": own.typical_length(number),
            "validated": typical_duration(validated[number]),
        }
        for side, own, validated in zip(
            sides, stretches, (trials.known, trials.questioned), strict=True
        )
        for number, used in enumerate(side.parts)
        if used.features
    ]


def length_notes(described: list[dict[str, Any]]) -> Iterator[str]:
    """Say where the validation's speech is shorter than the case's."""
    for each in described:
        start = f"The {each['side']} {each['kind']} have {each['used']:,.0f} {each['unit']}"
        shorter = f"the validation used shorter speech, about {each['validated']:,.0f}"
        if not np.isclose(each["stretch"], each["used"]):
            yield (
                f"{start}, and {shorter}. All of it counts: it was compared in stretches of that "
                "length, and their raw log10 LRs were averaged."
            )
        elif each["used"] > ALIKE * each["validated"]:
            yield f"{start}, and {shorter}."


def verbatim_notes(verbatim: bool, suspicions: Sequence[str]) -> Iterator[str]:
    """Put the analyst's statement on record, with whatever it overrules."""
    if verbatim:
        yield "The analyst states that the transcripts are verbatim, so all their counts are used."
    for suspicion in suspicions:
        yield f"Without that statement there would be no LR. {suspicion}"


def selection(clauses: Sequence[str], sides: Sequence[Side]) -> list[str]:
    """Say of each clause of the fit's selection what is known of it in the case."""
    sentences = []
    for clause in clauses:
        silent = [side.options.name for side in sides if clause not in side.tested_clauses]
        outcome = "the case's rows meet it too"
        if is_about_ids(clause):
            outcome = "this shapes only the reference"
        elif silent:
            outcome = f"not stated for the {' or the '.join(silent)} side, so not checked"
        sentences.append(f"{clause}: {outcome}.")
    return sentences


def spread(
    evidence: Sequence[StretchedEvidence],
    stretches: Sequence[Stretches],
    validation: CaseValidation,
) -> dict[str, Any] | None:
    """Return how the calibrated log10 LR varies between pairs of stretches, if there are any."""
    known, questioned = stretches
    if len(known) == len(questioned) == 1:
        return None
    by_pair = np.concatenate([each.by_pair for each in evidence], axis=2)
    calibrated = validation.calibrate(by_pair.reshape(-1, by_pair.shape[2]))
    weights = np.outer(known.weights.mean(axis=0), questioned.weights.mean(axis=0)).ravel()
    return {
        "pairs": len(weights),
        "spread": np.quantile(calibrated, INTERVAL, weights=weights, method="inverted_cdf"),
    }


def features(
    sides: Sequence[Side], trials: TrialSet, evidence: Sequence[Evidence]
) -> list[dict[str, Any]]:
    """Place each feature of the case among the trials."""
    corpora = (sides[0].parts, sides[1].parts, trials.known, trials.questioned)
    return [
        row
        for number, each in enumerate(evidence)
        for row in describe_features(*(own[number] for own in corpora), log10_lr=each.by_feature)
    ]


def options(sides: Sequence[Side], **others: Any) -> dict[str, Any]:
    """Return the options that were given."""
    given = {
        f"{side.options.name}_{option}": value
        for side in sides
        for option, value in asdict(side.options).items()
        if option != "name" and value is not None
    }
    return given | {name: value for name, value in others.items() if value}
