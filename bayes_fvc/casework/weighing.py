"""Raw evidence to a calibrated, bounded LR, by the validation that matches its case."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
import xarray as xr

from bayes_fvc.casework.guards import Guards
from bayes_fvc.casework.topic import TopicHandling, handle_topic
from bayes_fvc.evaluation.calibration import (
    Calibration,
    calibrate_leaving_pairs_out,
    fit_calibration,
)
from bayes_fvc.evaluation.figures import figures, occasion_notes
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.parts import part_figures, subset_scores, with_subsets
from bayes_fvc.evaluation.protocols import raw_scores
from bayes_fvc.evaluation.topic import shared_topics, towards_one
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.scoring import Evidence
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import System
from bayes_fvc.systems.trial_table import INTERVAL, trial_dataset

_RAW_DRAWS, _CALIBRATION_DRAWS = 1000, 200
_LARGEST_LOG10 = 300
# From here up, a report shows the Cllr as 1.00.
_USELESS_CLLR = 0.995
_TRIALS_REMEMBERED = 1_000_000


@dataclass(frozen=True, eq=False)
class CaseValidation:
    """All that cases with the same trials have in common."""

    figures: dict[str, Any]
    calibration: Calibration
    topic: TopicHandling
    alone: tuple[Calibration, ...]  # of each model of a fusion
    bounds: tuple[float, float]
    trials: xr.Dataset
    notes: tuple[str, ...]

    def calibrate(self, raw: np.ndarray, shift: np.ndarray | None = None) -> np.ndarray:
        """Return the calibrated log10 LRs of (trial, input) raw ones, corrected for any topic."""
        return self.topic.calibrate(self.calibration, raw, shift)


_remembered: WeakKeyDictionary[System, dict[tuple, CaseValidation]] = WeakKeyDictionary()


def validation_for(
    system: System, guards: Guards, topic: str | None, settings: Settings
) -> CaseValidation:
    """Validate on the trials that the guards accept, unless an earlier case had the very same."""
    key = (guards.trials.fingerprint, guards.verbatim, topic, settings)
    recent = _remembered.setdefault(system, {})
    found = recent.pop(key) if key in recent else _validate(system, guards, topic, settings)
    recent[key] = found
    while sum(each.trials.sizes["trial"] for each in recent.values()) > _TRIALS_REMEMBERED:
        del recent[next(iter(recent))]
    return found


def weigh(validation: CaseValidation, evidence: Sequence[Evidence], seed: int) -> dict[str, Any]:
    """Calibrate and bound the evidence. If the method is no use, the LR is 1."""
    raw = np.concatenate([each.log10_lr for each in evidence])
    unbounded = validation.calibrate(raw[None]).item()
    is_informative = validation.figures["cllr"] < _USELESS_CLLR
    bounds = validation.bounds if is_informative else (0.0, 0.0)
    uncertainty, raw_interval = _uncertainty(evidence, validation, seed)
    lower, upper = uncertainty.pop("together")
    # The LR weighs draws unequally, so it can lie outside their central 95%.
    unbounded_interval = (min(lower, unbounded), max(upper, unbounded))
    log10_lr, *interval = np.clip([unbounded, *unbounded_interval], *bounds) + 0.0
    summary = {
        "log10_lr": log10_lr,
        "interval": interval,
        "bounded": log10_lr != unbounded,
        "lr": 10 ** min(log10_lr, _LARGEST_LOG10),
        "decibans": 10 * log10_lr,
        "raw_log10_lr": raw.sum(),
        "raw_interval": raw_interval,
        "mcse": math.hypot(*(each.mcse for each in evidence)),
        "unbounded_log10_lr": unbounded,
        "unbounded_interval": unbounded_interval,
        "bounds": bounds,
        "informative": is_informative,
        "uncertainty": uncertainty,
        "topic_correction": validation.topic.describe(validation.calibration, raw),
        "prior_sensitivity": _prior_sensitivity(evidence),
        "validation": validation.figures,
    }
    if validation.alone:
        summary["multiplied_log10_lr"] = sum(
            calibration.apply(each.log10_lr[None]).item()
            for calibration, each in zip(validation.alone, evidence, strict=True)
        )
    return summary


def _validate(
    system: System, guards: Guards, stated: str | None, settings: Settings
) -> CaseValidation:
    method, every, by_reason = settings.calibration, guards.trials, guards.refused_trials()
    refused = np.any(list(by_reason.values()), axis=0)
    accepted = every.take(~refused)
    outcome = raw_scores(system.fits, accepted)
    topics = shared_topics(system.corpus[0], system.topics, accepted)
    topic = handle_topic(system, stated, outcome.scored, topics)
    trials, outcome = accepted.take(topic.trials), outcome.take(topic.trials)
    outcome = replace(outcome, calibrated=calibrate_leaving_pairs_out(outcome.scored, method))
    result = figures([outcome], settings.seed)
    bounds = (-math.inf, math.inf)
    if settings.bounded:
        bounds = (result["elub_lower_log10"], result["elub_upper_log10"])
    result["cllr_bounded"] = cllr(outcome.calibrated.clip(*bounds), outcome.scored.same_speaker)
    result["refused"] = _shares(refused, every) | {
        reason: _shares(each, every) for reason, each in by_reason.items()
    }
    alone, models = [], system.spec.models
    if len(models) > 1:
        by_subset = subset_scores(models, system.own_fits, trials, outcome)
        result |= part_figures([with_subsets(outcome, by_subset, method)], models, system.evidence)
        alone = [
            fit_calibration(outcome.of_models([at]).scored, method) for at in range(len(models))
        ]
    return CaseValidation(
        result,
        fit_calibration(outcome.scored, method),
        topic,
        tuple(alone),
        bounds,
        trial_dataset(trials, [outcome]),
        (*topic.notes, *_weakness_notes(result), *occasion_notes(trials), *outcome.notes),
    )


def _shares(marked: np.ndarray, trials: TrialSet) -> dict[str, Any]:
    same = trials.same_speaker
    return {"same": marked[same].mean(), "different": marked[~same].mean()}


def _weakness_notes(result: dict[str, Any]) -> list[str]:
    if result["cllr"] >= _USELESS_CLLR:
        return [
            "Under this case's conditions the validation's Cllr is not below 1, so the method "
            "tells nothing here, and the LR is 1."
        ]
    if result["intervals"]["cllr"][1] >= 1:
        return [
            "The interval of the validation's Cllr reaches 1, so the method may tell nothing "
            "under this case's conditions."
        ]
    return []


def _uncertainty(
    evidence: Sequence[Evidence], validation: CaseValidation, seed: int
) -> tuple[dict[str, np.ndarray], np.ndarray]:
    """Return the calibrated log10 LR's 95% intervals by source, and the raw one's."""
    rng = np.random.default_rng(seed)
    raw = np.concatenate([each.log10_lr for each in evidence])
    by_reference = np.hstack([rng.choice(each.log10_lr_draws, _RAW_DRAWS) for each in evidence])
    errors = np.concatenate([np.full(len(each.log10_lr), each.mcse) for each in evidence])
    noise = errors * rng.standard_normal(by_reference.shape)
    by_source = {
        "reference": validation.calibrate(by_reference),
        "monte_carlo": validation.calibrate(raw + noise),
    }
    varied = np.vstack([raw, by_reference + noise])
    drawn = validation.calibration.draws(varied, _CALIBRATION_DRAWS, seed)
    if effect := validation.topic.effect:
        shifts = effect.shift_draws(_RAW_DRAWS, rng)
        by_source["topic"] = validation.calibrate(raw[None], shifts)
        shifted = varied - np.vstack([effect.shift, shifts])
        drawn = towards_one(drawn, validation.calibration.draws(shifted, _CALIBRATION_DRAWS, seed))
    by_source |= {"calibration": drawn[:, 0], "together": drawn[:, 1:]}
    intervals = {source: np.quantile(values, INTERVAL) for source, values in by_source.items()}
    return intervals, np.quantile(by_reference.sum(axis=1), INTERVAL)


def _prior_sensitivity(evidence: Sequence[Evidence]) -> dict[str, Any] | None:
    sampled = [each for each in evidence if each.by_prior_power]
    if not sampled:
        return None
    powers = sorted(sampled[0].by_prior_power)
    shifts = [
        sum(each.by_prior_power[power] - each.log10_lr.sum() for each in sampled)
        for power in powers
    ]
    return {"powers": powers, "raw_log10_lr_shifts": shifts, "largest": max(map(abs, shifts))}
