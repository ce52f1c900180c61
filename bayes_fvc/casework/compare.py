"""From two sets of recordings to a calibrated, bounded LR, validated for that case."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bayes_fvc.casework import wording
from bayes_fvc.casework.features import describe_features
from bayes_fvc.casework.matching import Match, match, typical_duration
from bayes_fvc.casework.reading import Side, SideOptions, read_side, refuse_self_comparison
from bayes_fvc.casework.result import Case
from bayes_fvc.casework.screening import refuse_outliers, tidied_note
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import (
    Calibration,
    calibrate_leaving_pairs_out,
    fit_calibration,
)
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.protocols import Outcome, raw_scores
from bayes_fvc.provenance import plain, versions
from bayes_fvc.scoring import Evidence
from bayes_fvc.studies.rows import figures, fusion_figures, occasion_notes
from bayes_fvc.systems.corpus import Tables
from bayes_fvc.systems.external import given_score
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system
from bayes_fvc.systems.trial_table import INTERVAL, trial_dataset

_RAW_DRAWS, _CALIBRATION_DRAWS = 1000, 200
_TELLS_NOTHING = (
    "Under this case's conditions the validation's Cllr is not below 1, so the method tells "
    "nothing here, and the LR is 1."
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
) -> Case:
    """Weigh a questioned recording against one speaker's known recordings. Nothing is sampled.

    Each side is one or more tables, or files that `extract` reads, in which a tier or a channel
    picks the speaker. `scores` has the case's score from each fused outside system.
    """
    system = load_system(system, model)
    settings = system.settings.changed(calibration=calibration, seed=seed)
    known_options = SideOptions("known", known_condition, known_seconds, known_tier, known_channel)
    questioned_options = SideOptions(
        "questioned", questioned_condition, questioned_seconds, questioned_tier, questioned_channel
    )
    sides = (
        read_side(known, system.corpus, known_options, columns),
        read_side(questioned, system.corpus, questioned_options, columns),
    )
    refuse_self_comparison(*sides)
    matched = match(system.corpus, sides[0].parts, sides[1].parts)
    tidied = _screen(system, sides)
    evidence = _examine(system, matched, scores, settings.seed)
    outcome = raw_scores(system.fits, matched.trials)
    weighed = _weigh(outcome, evidence, set(tidied), settings)
    population = population or system.about["population"]
    result = weighed.summary
    if len(system.fits) > 1 and not tidied:
        names = [each.name for each in system.spec.models]
        result["validation"] |= fusion_figures(weighed.outcome, names, settings.calibration)
        result["multiplied_log10_lr"] = _multiplied(outcome, evidence, settings.calibration)
    result["notes"] = [
        *tidied.values(),
        *result["notes"],
        *matched.notes,
        *(note for side in sides for note in side.notes),
        *outcome.notes,
        *occasion_notes(matched.trials),
    ]
    result |= {
        "statement": wording.statement(result["log10_lr"], result["interval"]),
        "propositions": wording.propositions(population),
        "population": population,
        "match": _describe_match(sides, matched),
        "features": _describe_features(matched, evidence),
        "contributions": {
            name: value for each in evidence for name, value in each.by_feature.items()
        },
        "calibration": settings.calibration,
        "seed": settings.seed,
        "inputs": [each for side in sides for each in side.inputs],
        "system": system.to_dict(),
        "versions": versions(),
    }
    case = Case(plain(result), trial_dataset(matched.trials, [weighed.outcome]))
    if output:
        case.save(output)
    return case


@dataclass(frozen=True, eq=False)
class _Weighed:
    summary: dict[str, Any]
    outcome: Outcome


def _screen(system: System, sides: Sequence[Side]) -> dict[int, str]:
    """Refuse outlying measurements, and return why any part's counts cannot be evidence."""
    tidied = {}
    for side in sides:
        for number, (case, reference) in enumerate(zip(side.parts, system.corpus, strict=True)):
            refuse_outliers(case, reference, side.name)
            if note := tidied_note(case, reference, side.name):
                tidied[number] = note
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


def _weigh(
    outcome: Outcome, evidence: list[Evidence], unusable: set[int], settings: Settings
) -> _Weighed:
    """Validate, calibrate and bound, on the parts that are usable (or on all, if none is)."""
    is_void = len(unusable) == len(evidence)
    usable = [number for number in range(len(evidence)) if is_void or number not in unusable]
    outcome = outcome.of_models(usable)
    evidence = [evidence[number] for number in usable]
    outcome = replace(
        outcome, calibrated=calibrate_leaving_pairs_out(outcome.scored, settings.calibration)
    )
    validation = figures([outcome], settings.seed)
    calibration = fit_calibration(outcome.scored, settings.calibration)
    raw = np.concatenate([each.log10_lr for each in evidence])
    unbounded = calibration.apply(raw[None]).item()
    bounds = (-math.inf, math.inf)
    if settings.bounded:
        bounds = (validation["elub_lower_log10"], validation["elub_upper_log10"])
    validation["cllr_bounded"] = cllr(outcome.calibrated.clip(*bounds), outcome.scored.same_speaker)
    is_informative = validation["cllr"] < 1
    if is_void or not is_informative:
        bounds = (0.0, 0.0)
    log10_lr = float(np.clip(unbounded, *bounds)) + 0.0
    uncertainty, raw_interval = _uncertainty(evidence, calibration, settings.seed)
    lower, upper = np.clip(uncertainty.pop("together"), *bounds)
    summary = {
        "log10_lr": log10_lr,
        # The LR weighs draws unequally, so it can lie outside their central 95%.
        "interval": (min(lower, log10_lr) + 0.0, max(upper, log10_lr) + 0.0),
        "bounded": log10_lr != unbounded,
        "lr": 10 ** min(log10_lr, 300),
        "decibans": 10 * log10_lr,
        "raw_log10_lr": raw.sum(),
        "raw_interval": raw_interval,
        "mcse": math.hypot(*(each.mcse for each in evidence)),
        "unbounded_log10_lr": unbounded,
        "bounds": bounds,
        "informative": is_informative and not is_void,
        "uncertainty": uncertainty,
        "prior_sensitivity": _prior_sensitivity(evidence),
        "validation": validation,
        "notes": [] if is_informative else [_TELLS_NOTHING],
    }
    return _Weighed(summary, outcome)


def _uncertainty(
    evidence: list[Evidence], calibration: Calibration, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the calibrated log10 LR's 95% intervals by source, and the raw one's."""
    rng = np.random.default_rng(seed)
    raw = np.concatenate([each.log10_lr for each in evidence])
    by_reference = np.hstack([rng.choice(each.log10_lr_draws, _RAW_DRAWS) for each in evidence])
    errors = np.concatenate([np.full(len(each.log10_lr), each.mcse) for each in evidence])
    noise = errors * rng.standard_normal(by_reference.shape)
    drawn = calibration.draws(np.vstack([raw, by_reference + noise]), _CALIBRATION_DRAWS, seed)
    by_source = {
        "reference": calibration.apply(by_reference),
        "calibration": drawn[:, 0],
        "monte_carlo": calibration.apply(raw + noise),
        "together": drawn[:, 1:],
    }
    intervals = {source: np.quantile(values, INTERVAL) for source, values in by_source.items()}
    return intervals, np.quantile(by_reference.sum(axis=1), INTERVAL)


def _prior_sensitivity(evidence: list[Evidence]) -> dict[str, Any] | None:
    powers = sorted({power for each in evidence for power in each.by_prior_power})
    if not powers:
        return None
    shifts = [
        sum(
            each.by_prior_power[power] - each.log10_lr.sum()
            for each in evidence
            if each.by_prior_power
        )
        for power in powers
    ]
    return {"powers": powers, "raw_log10_lr_shifts": shifts, "largest": max(map(abs, shifts))}


def _multiplied(outcome: Outcome, evidence: list[Evidence], method: str) -> float:
    return sum(
        fit_calibration(outcome.of_models([number]).scored, method)
        .apply(each.log10_lr[None])
        .item()
        for number, each in enumerate(evidence)
    )


def _describe_match(sides: Sequence[Side], matched: Match) -> list[dict[str, Any]]:
    used, validated = (
        (matched.known, matched.questioned),
        (matched.trials.known, matched.trials.questioned),
    )
    return [
        {
            "side": side.name,
            "kind": given.kind,
            "unit": given.unit,
            "speaker": given.speaker[0],
            "recordings": case.recording,
            "conditions": [condition for condition in case.conditions if condition],
            "given": given.duration.sum(),
            "used": case.duration.sum(),
            "validated": typical_duration(trials),
        }
        for side, cases, trial_side in zip(sides, used, validated, strict=True)
        for given, case, trials in zip(side.parts, cases, trial_side, strict=True)
        if given.features
    ]


def _describe_features(matched: Match, evidence: list[Evidence]) -> list[dict[str, Any]]:
    sides = (matched.known, matched.questioned, matched.trials.known, matched.trials.questioned)
    return [
        row
        for each, a, b, c, d in zip(evidence, *sides, strict=True)
        for row in describe_features(a, b, c, d, each.by_feature)
    ]
