"""One system's validation, as a row of figures beside its trials."""

from __future__ import annotations

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import calibrate_leaving_pairs_out
from bayes_fvc.evaluation.metrics import cllr, summarise
from bayes_fvc.evaluation.protocols import Outcome, leave_pair_out, split
from bayes_fvc.evaluation.resampling import cllr_difference, metric_intervals
from bayes_fvc.evaluation.trials import TrialSet, make_trials, uncut_notes
from bayes_fvc.provenance import plain
from bayes_fvc.systems.corpus import Prepared
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import System, fit_prepared
from bayes_fvc.systems.trial_table import raw_intervals, trial_dataset

_COUNTS = ("n_same", "n_different")
_FIGURES = ("cllr", "cllr_raw", "cllr_min", "cllr_cal", "eer", "error_same", "error_different")


@dataclass(frozen=True, eq=False)
class Row:
    """`summary` is the row's JSON. A cell that cannot be filled has a `refusal` and no trials."""

    summary: dict[str, Any]
    trials: xr.Dataset


@dataclass(frozen=True, eq=False)
class Task:
    """One system to fit once, and to validate under one pair of conditions or under all."""

    prepared: Prepared
    settings: Settings
    all_conditions: bool = False
    intervals: bool = False

    def cells(self) -> list[Settings]:
        if not self.all_conditions:
            return [self.settings]
        conditions = self.prepared.corpus[0].conditions
        pairs = [(known, questioned) for known in conditions for questioned in conditions]
        return [
            replace(self.settings, known_condition=known, questioned_condition=questioned)
            for known, questioned in sorted(pairs, key=lambda pair: pair[0] != pair[1])
        ]


def run_task(task: Task, system: System | None = None) -> list[Row]:
    """Validate every cell of a task, from `system` if it is already fitted."""
    if system is None and task.settings.protocol != "split":
        system = fit_prepared(task.prepared, task.settings)
    rows = []
    for settings in task.cells():
        about = task.prepared.describe() | asdict(settings)
        del about["bounded"]  # only a case's LR is bounded
        try:
            rows.append(_validate(task, settings, system, about))
        except RefusalError as error:
            if not task.all_conditions:
                raise
            empty = dict.fromkeys((*_FIGURES, "expected_weight_decibans")) | dict.fromkeys(
                _COUNTS, 0
            )
            rows.append(
                Row(plain(about | empty | {"refusal": str(error), "notes": []}), xr.Dataset())
            )
    return rows


def figures(outcomes: list[Outcome], seed: int) -> dict[str, Any]:
    """Return the metrics, as means over any folds, with speaker-resampled 95% intervals."""
    each = pd.DataFrame([_metrics(outcome) | {"repeat": outcome.repeat} for outcome in outcomes])
    by_repeat = each.groupby("repeat")
    result = by_repeat.mean().mean().to_dict()
    result |= {name: int(by_repeat[name].sum().iloc[0]) for name in _COUNTS}
    first = [outcome for outcome in outcomes if outcome.repeat == 0]
    calibrated = np.concatenate([outcome.calibrated for outcome in first])
    raw, known, questioned = (
        np.concatenate([getattr(outcome.scored, name) for outcome in first])
        for name in ("raw_log10_lr", "known_speaker", "questioned_speaker")
    )
    intervals = metric_intervals(calibrated, known, questioned, seed)
    if len(outcomes) > 1:
        # The intervals are of one repeat's pooled trials, so they move to sit around the means.
        pooled = summarise(calibrated, known == questioned)
        for name, limits in intervals.items():
            lower, upper = np.add(limits, result[name] - pooled[name])
            intervals[name] = (
                lower if name == "expected_weight_decibans" else max(lower, 0.0),
                upper,
            )
    result["intervals"] = intervals
    result["raw_minus_calibrated"] = cllr_difference(raw, calibrated, known, questioned, seed)
    result["max_mcse"] = max(outcome.mcse.max() for outcome in outcomes)
    if len(by_repeat) > 1:
        means = by_repeat["cllr"].mean()
        result["cllr_over_repeats"] = {"sd": means.std(), "min": means.min(), "max": means.max()}
    return result


def fusion_figures(outcome: Outcome, names: list[str], calibration: str) -> dict[str, Any]:
    """Return each model's Cllr alone, and that of their separately calibrated LRs multiplied."""
    same = outcome.scored.same_speaker
    alone = [
        calibrate_leaving_pairs_out(outcome.of_models([number]).scored, calibration)
        for number in range(len(names))
    ]
    return {
        "cllr_multiplied": cllr(np.sum(alone, axis=0), same),
        "parts": [
            {"model": name, "cllr": cllr(each, same)}
            for name, each in zip(names, alone, strict=True)
        ],
    }


def occasion_notes(trials: TrialSet) -> list[str]:
    """Warn that trials may be same-day, if the corpus does not say."""
    if trials.known[0].occasion.max() >= 0:
        return []
    return [
        "The reference has no 'occasion' column, so a same-speaker trial may compare recordings "
        "from one day, which flatters a system."
    ]


def _validate(task: Task, settings: Settings, system: System | None, about: dict[str, Any]) -> Row:
    prepared = task.prepared
    trials = make_trials(prepared.corpus, settings)
    extra: dict[str, Any] = {"diagnostics": []}
    if system is None:
        outcomes = split(
            prepared.spec.models,
            prepared.corpus,
            trials,
            settings.calibration,
            settings.repeats,
            settings.seed,
        )
    else:
        outcomes = [leave_pair_out(system.fits, trials, settings.calibration)]
        extra["diagnostics"] = [fit.diagnostics() for fit in system.fits]
        if len(system.fits) > 1:
            names = [model.name for model in prepared.spec.models]
            extra |= fusion_figures(outcomes[0], names, settings.calibration)
    dataset = trial_dataset(trials, outcomes)
    if task.intervals and system is not None:
        dataset = dataset.assign(raw_intervals(system, trials, settings.seed))
    extra["left_out"] = (*prepared.left_out, *trials.left_out)
    extra["notes"] = [
        *map(str, extra["left_out"]),
        *prepared.notes,
        *outcomes[0].notes,
        *occasion_notes(trials),
        *uncut_notes(
            prepared.corpus, prepared.seconds, settings.known_seconds, settings.questioned_seconds
        ),
    ]
    if max(len(side[0].conditions) for side in (trials.known, trials.questioned)) > 1:
        extra["notes"].append(
            "The trials mix conditions. Choose them with --known-condition and "
            "--questioned-condition, or use --all-conditions."
        )
    return Row(plain(about | figures(outcomes, settings.seed) | extra), dataset)


def _metrics(outcome: Outcome) -> dict[str, float]:
    same = outcome.scored.same_speaker
    return summarise(outcome.calibrated, same) | {
        "cllr_raw": cllr(outcome.scored.raw_log10_lr, same)
    }
