"""From two sets of recordings to a calibrated, bounded LR, validated for that case."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bayes_fvc.casework import account, wording
from bayes_fvc.casework.evidence import StretchedEvidence, examine_stretches
from bayes_fvc.casework.guards import Guards
from bayes_fvc.casework.overlap import refuse_quotation, refuse_self_comparison
from bayes_fvc.casework.reading import Side, SideOptions, file_input, read_side
from bayes_fvc.casework.result import Case, output_of
from bayes_fvc.casework.tidying import WITHHELD
from bayes_fvc.casework.topic import check_topic, follows_topic
from bayes_fvc.casework.weighing import validation_for, weigh
from bayes_fvc.data.columns import FROM_RECOGNISER, MOVEMENT_FEATURES, VOWEL
from bayes_fvc.data.outliers import refuse_bad_cells
from bayes_fvc.data.selection import clause_column
from bayes_fvc.data.table import files_among, read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.matching import match
from bayes_fvc.evaluation.stretches import Stretches, in_own_order, stretches_of
from bayes_fvc.provenance import plain, versions, without_folders
from bayes_fvc.systems.external import given_score
from bayes_fvc.systems.parts import Tables
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system

_MOVEMENT = (
    "The system uses how F0 moves, which is no default, because lost frames, hum and a telephone "
    "shift it. The LR holds only if the reference has the case's channels and their faults."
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
    topic: str | None = None,
    verbatim: bool = False,
    population: str | None = None,
    calibration: str | None = None,
    model: ModelLike | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Case:
    """Weigh a questioned recording against one speaker's known recordings. Nothing is sampled.

    Each side is tables, or files that `extract` reads, or a folder of either. A tier or a channel
    picks the speaker. `scores` has the case's score from each fused outside system.
    `verbatim` is the analyst's statement that no transcript was tidied. `topic` is "same" or
    "different", and is needed if the system uses vocabulary.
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
    _check_scores(system, scores)
    sides = (
        read_side(known, system, known_options, columns),
        read_side(questioned, system, questioned_options, columns),
    )
    inputs = [*sides[0].inputs, *sides[1].inputs]
    files += [each["file"] for each in inputs if "file" in each]  # those inside folders
    options = account.options(sides, columns=columns, topic=topic, verbatim=verbatim)
    if output:
        so_far = {"inputs": inputs, "options": options, "system": system.about}
        output_of(so_far, output, overwrite).check()
    check_topic(system, topic, sides)
    refuse_self_comparison(*sides, system.corpus[0])
    if follows_topic(system):
        refuse_quotation(*sides)
    _refuse_unvalidated_mismatch(system, sides)
    if "outliers" not in system.about:
        _check_unchecked_system(system, sides)
    if not verbatim:
        _refuse_recognised_speech(sides)
    ordered = [in_own_order(side.parts) for side in sides]
    matched = match(system.corpus, ordered[0], ordered[1], settings.seed)
    stretches = [
        stretches_of(own, cut, settings.seed, f"the {side.options.name} speaker")
        for side, own, cut in zip(sides, ordered, (matched.known, matched.questioned), strict=True)
    ]
    guards = Guards(system, matched.trials, verbatim)
    suspicions = guards.screen(sides, stretches, scores)
    stretched = _examine(system, stretches, scores, settings.seed)
    evidence = [each.mean for each in stretched]
    validation = validation_for(system, guards, topic, settings)
    result = weigh(validation, evidence, settings.seed)
    lengths = account.lengths(sides, stretches, matched.trials)
    notes = [
        *account.verbatim_notes(verbatim, suspicions),
        *account.length_notes(lengths),
        *(note for side in sides for note in side.notes),
        *([_OUTSIDE_SCORES] if len(scores) else []),
        *([_MOVEMENT] if set(MOVEMENT_FEATURES) & set(system.about["features"]) else []),
        *validation.notes,
    ]
    rounded = wording.rounded_lr(result["log10_lr"], result["unbounded_interval"], result["bounds"])
    described = system.about["population"]
    result |= {
        "statement": wording.statement(rounded) if result["informative"] else wording.TELLS_NOTHING,
        "rounded_lr": rounded,
        "notes": list(dict.fromkeys(notes)),
        "propositions": wording.propositions(population or described),
        "population": population or described,
        "reference_population": described,
        "selection": account.selection(system.about["where"], sides),
        "topic": topic,
        "verbatim": verbatim,
        "tidied": bool(suspicions),
        "match": lengths,
        "stretches": account.spread(stretched, stretches, validation),
        "features": account.features(sides, matched.trials, evidence),
        "contributions": {
            name: value for each in evidence for name, value in each.by_feature.items()
        },
        "scores": list(scores),
        "options": options,
        "calibration": settings.calibration,
        "seed": settings.seed,
        "inputs": [
            *inputs,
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


def _check_scores(system: System, scores: Sequence[float]) -> None:
    needed = sum(model.needs_scores for model in system.spec.models)
    if len(scores) != needed or not all(map(math.isfinite, scores)):
        raise RefusalError(
            f"This system fuses {needed} table(s) of scores, so --score must give this case's "
            f"finite score from each, and it gives {list(scores) or 'none'}."
        )


def _check_unchecked_system(system: System, sides: Sequence[Side]) -> None:
    """Hold a stored system to the rules that `fit` applies, if its file shows no sign of them."""
    uses_movement = not set(MOVEMENT_FEATURES).isdisjoint(system.about["features"])
    if uses_movement and any(side.speech for side in sides):
        raise RefusalError(
            "This system uses how F0 moves, which lost frames, hum and a telephone shift, so that "
            "strangers can seem to match. Fit it again, with today's default features."
        )
    if VOWEL not in map(clause_column, system.about["where"]):
        for part in (part for part in system.corpus if part.features):
            table = replace(read_table(part.to_frame()), source="The system's reference")
            refuse_bad_cells(table, table.recordings(part.kind, part.features))


def _refuse_unvalidated_mismatch(system: System, sides: Sequence[Side]) -> None:
    stated = sorted({each.casefold() for side in sides for each in side.stated_conditions})
    if len(stated) > 1 and system.corpus[0].conditions == ("",):
        raise RefusalError(
            f"The case compares the conditions {' and '.join(stated)}, and the reference states "
            "none, so nothing shows what that difference does. Give the reference a 'condition' "
            "column, with speakers in those conditions."
        )


def _refuse_recognised_speech(sides: Sequence[Side]) -> None:
    spoken = [own for side in sides for each in side.spoken.values() for own in each]
    for path in [own.source.path for own in spoken if own.from_recogniser][:1]:
        raise RefusalError(
            f"{path} is in a speech recogniser's own format, and most recognisers delete filled "
            f"pauses. {WITHHELD}"
        )
    for table in (table for side in sides for table in side.tables.values()):
        if "yes" in {str(cell).casefold() for cell in table.rows.get(FROM_RECOGNISER, ())}:
            raise RefusalError(
                f"{table.source} was extracted from a speech recogniser's own format (column "
                f"'{FROM_RECOGNISER}'), and most recognisers delete filled pauses. {WITHHELD}"
            )


def _examine(
    system: System, stretches: Sequence[Stretches], scores: Sequence[float], seed: int
) -> list[StretchedEvidence]:
    given, examined = iter(scores), []
    for number, (model, fit) in enumerate(zip(system.spec.models, system.fits, strict=True)):
        if model.needs_scores:
            score = next(given)
            by_pair = np.full((*map(len, stretches), 1), score)
            examined.append(StretchedEvidence(given_score(score), by_pair))
        else:
            examined.append(
                examine_stretches(fit, number, stretches[0], stretches[1], seed + number)
            )
    return examined
