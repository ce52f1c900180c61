"""From two sets of recordings to a calibrated, bounded LR, validated for that case."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

from bayes_fvc.casework import wording
from bayes_fvc.casework.features import describe_features
from bayes_fvc.casework.matching import Match, match, typical_duration
from bayes_fvc.casework.reading import (
    Side,
    SideOptions,
    file_input,
    read_side,
    refuse_self_comparison,
)
from bayes_fvc.casework.result import Case, output_of
from bayes_fvc.casework.tidying import tidied_note
from bayes_fvc.casework.weighing import validation_for, weigh
from bayes_fvc.data.columns import MOVEMENT_FEATURES
from bayes_fvc.data.table import files_among
from bayes_fvc.errors import RefusalError
from bayes_fvc.provenance import plain, versions, without_folders
from bayes_fvc.scoring import Evidence
from bayes_fvc.systems.corpus import Tables
from bayes_fvc.systems.external import given_score
from bayes_fvc.systems.outliers import refuse_outliers
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system

_MOVEMENT = (
    "The system uses how F0 moves, which a telephone or another channel shifts. Unless the "
    "reference has the case's channels, fit it on modal_log_mean, modal_log_sd and modal_log_base."
)
_OUTSIDE_SCORES = (
    "Another system's scores are taken as given. They cannot be cut to this case's durations, and "
    "whether that system had seen the reference's speakers is the analyst's to check."
)


def compare(
    system: System | str | Path,
    known: Tables,
    questioned: Tables,
    *,
    known_condition: str | None = None,
    questioned_condition: str | None = None,
    known_seconds: float | None = None,
    questioned_seconds: float | None = None,
    known_tier: str | None = None,
    questioned_tier: str | None = None,
    known_channel: int | None = None,
    questioned_channel: int | None = None,
    scores: Sequence[float] = (),
    population: str | None = None,
    calibration: str | None = None,
    model: ModelLike | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Case:
    """Weigh a questioned recording against one speaker's known recordings. Nothing is sampled.

    Each side is one or more tables, or files that `extract` reads, in which a tier or a channel
    picks the speaker. `scores` has the case's score from each fused outside system.
    Cases that are given one `System` object, and are matched by the same trials, share their
    validation.
    """
    files = files_among([system, known, questioned])
    if output:
        output_of(None, output, overwrite).check(files)
    source, system = system, load_system(system, model)
    settings = system.settings.changed(calibration=calibration, seed=seed)
    known_options = SideOptions("known", known_condition, known_seconds, known_tier, known_channel)
    questioned_options = SideOptions(
        "questioned", questioned_condition, questioned_seconds, questioned_tier, questioned_channel
    )
    sides = (
        read_side(known, system.corpus, known_options, columns),
        read_side(questioned, system.corpus, questioned_options, columns),
    )
    if output:
        inputs, options = [*sides[0].inputs, *sides[1].inputs], _describe_options(sides, columns)
        so_far = {"inputs": inputs, "options": options, "system": system.about}
        output_of(so_far, output, overwrite).check()
    refuse_self_comparison(*sides)
    matched = match(system.corpus, sides[0].parts, sides[1].parts)
    tidied = _screen(system, sides, matched)
    evidence = _examine(system, matched, scores, settings.seed)
    usable = [number for number in range(len(evidence)) if number not in tidied]
    # With nothing usable the LR is 1, and the report still shows how the whole system performs.
    shown = usable or list(range(len(evidence)))
    validation = validation_for(system, matched.trials, shown, settings)
    result = weigh(validation, [evidence[number] for number in shown], bool(usable), settings.seed)
    population = population or system.about["population"]
    notes = [
        *(note for each in tidied.values() for note in each),
        *matched.notes,
        *(note for side in sides for note in side.notes),
        *([_OUTSIDE_SCORES] if len(scores) else []),
        *([_MOVEMENT] if set(MOVEMENT_FEATURES) & set(system.about["features"]) else []),
        *validation.notes,
    ]
    rounded = wording.rounded_lr(result["log10_lr"], result["unbounded_interval"], result["bounds"])
    result |= {
        "statement": wording.statement(rounded) if result["informative"] else wording.TELLS_NOTHING,
        "rounded_lr": rounded,
        "notes": list(dict.fromkeys(notes)),
        "propositions": wording.propositions(population),
        "population": population,
        "tidied": bool(tidied),
        "match": _describe_match(sides, matched),
        "features": _describe_features(matched, evidence, usable),
        "contributions": {
            name: value for number in usable for name, value in evidence[number].by_feature.items()
        },
        "scores": list(scores),
        "options": _describe_options(sides, columns),
        "calibration": settings.calibration,
        "seed": settings.seed,
        "inputs": [
            *(each for side in sides for each in side.inputs),
            *([] if isinstance(source, System) else [file_input("system", source)]),
        ],
        "system": system.to_dict(),
        "versions": versions(),
    }
    files += [each["table"] for each in system.about["inputs"]]  # release 0.1.0 stored their paths
    case = Case(without_folders(plain(result), files), validation.trials.copy(deep=True))
    if output:
        case.save(output, overwrite=overwrite)
    return case


def _screen(system: System, sides: Sequence[Side], matched: Match) -> dict[int, list[str]]:
    """Refuse outlying values, and return why any part's counts cannot be evidence."""
    tidied = {}
    for number, reference in enumerate(system.corpus):
        refuse_outliers(matched.known[number], matched.questioned[number], reference)
        # Tidying shows best in the whole transcript, however little of it is used.
        notes = [tidied_note(side.uncut[number], reference, side.options.name) for side in sides]
        if any(notes):
            tidied[number] = [note for note in notes if note]
    return tidied


def _examine(system: System, matched: Match, scores: Sequence[float], seed: int) -> list[Evidence]:
    needed = sum(part.kind == "scores" for part in system.corpus)
    if len(scores) != needed or not all(map(math.isfinite, scores)):
        raise RefusalError(
            f"This system fuses {needed} table(s) of scores, so --score must give this case's "
            f"finite score from each, and it gives {list(scores) or 'none'}."
        )
    given = iter(scores)
    return [
        given_score(next(given))
        if known.kind == "scores"
        else fit.examine(known, questioned, seed + number)
        for number, (fit, known, questioned) in enumerate(
            zip(system.fits, matched.known, matched.questioned, strict=True)
        )
    ]


def _describe_match(sides: Sequence[Side], matched: Match) -> list[dict[str, Any]]:
    used = (matched.known, matched.questioned)
    validated = (matched.trials.known, matched.trials.questioned)
    return [
        {
            "side": side.options.name,
            "kind": given.kind,
            "unit": given.unit,
            "speaker": given.speaker[0],
            "recordings": case.recording,
            "stated_conditions": side.stated_conditions,
            "conditions": [condition for condition in case.conditions if condition],
            "given": given.duration.sum(),
            "used": case.duration.sum(),
            "validated": typical_duration(trials),
        }
        for side, cases, trial_side in zip(sides, used, validated, strict=True)
        for given, case, trials in zip(side.uncut, cases, trial_side, strict=True)
        if given.features
    ]


def _describe_features(
    matched: Match, evidence: list[Evidence], usable: list[int]
) -> list[dict[str, Any]]:
    sides = (matched.known, matched.questioned, matched.trials.known, matched.trials.questioned)
    return [
        row | {"used": number in usable}
        for number, each in enumerate(evidence)
        for row in describe_features(*(side[number] for side in sides), log10_lr=each.by_feature)
    ]


def _describe_options(sides: Sequence[Side], columns: Mapping[str, str] | None) -> dict[str, Any]:
    given = {
        f"{side.options.name}_{option}": value
        for side in sides
        for option, value in asdict(side.options).items()
        if option != "name" and value is not None
    }
    return given | ({"columns": columns} if columns else {})
