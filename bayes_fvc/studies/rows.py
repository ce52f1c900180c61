"""One system's validation, as a row of figures beside its trials."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import xarray as xr

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.figures import TRIAL_COUNTS, figures, occasion_notes
from bayes_fvc.evaluation.parts import part_figures, subset_scores, with_subsets
from bayes_fvc.evaluation.protocols import FOLDS, leave_pair_out, split
from bayes_fvc.evaluation.topic import shared_topics, topic_figures, topic_note
from bayes_fvc.evaluation.trials import make_trials, uncut_notes
from bayes_fvc.provenance import plain
from bayes_fvc.systems.corpus import Prepared, to_fit
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import System, fit_prepared, with_fits
from bayes_fvc.systems.trial_table import raw_intervals, trial_dataset

_FIGURES = ("cllr", "cllr_raw", "cllr_min", "cllr_cal", "eer", "error_same", "error_different")
_EFFORT_TO_SAMPLE, _EFFORT_WORTH_PROCESSES = 50_000, 500_000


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

    @property
    def effort(self) -> int:
        """About what one fit and its trials cost, in closed-form pairs."""
        corpus = self.prepared.corpus
        sampled = sum(
            len(part.features)
            for model, part in zip(self.prepared.spec.models, corpus, strict=True)
            if model.has_posterior
        )
        return _EFFORT_TO_SAMPLE * sampled + len(corpus[0].speakers) * len(corpus[0])

    def cells(self) -> list[Settings]:
        if not self.all_conditions:
            return [self.settings]
        conditions = self.prepared.corpus[0].conditions
        pairs = [(known, questioned) for known in conditions for questioned in conditions]
        return [
            replace(self.settings, known_condition=known, questioned_condition=questioned)
            for known, questioned in sorted(pairs, key=lambda pair: pair[0] != pair[1])
        ]


def worth_processes(tasks: Sequence[Task]) -> bool:
    """Say whether the work beside the largest task would outlast the start of worker processes."""
    return sum(sorted(task.effort for task in tasks)[:-1]) >= _EFFORT_WORTH_PROCESSES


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
                TRIAL_COUNTS, 0
            )
            rows.append(
                Row(plain(about | empty | {"refusal": str(error), "notes": []}), xr.Dataset())
            )
    return rows


def with_each_part(task: Task, fused: System) -> list[tuple[Task, System]]:
    """Return each part of a fitted fusion as a system of its own, and then the fusion."""
    parts = [task.prepared.part(number) for number in range(len(fused.own_fits))]
    alone = [
        (replace(task, prepared=part), with_fits(part, [fit], task.settings))
        for part, fit in zip(parts, fused.own_fits, strict=True)
    ]
    return [*alone, (task, fused)]


def _validate(task: Task, settings: Settings, system: System | None, about: dict[str, Any]) -> Row:
    prepared = task.prepared
    trials = make_trials(prepared.corpus, settings)
    extra: dict[str, Any] = {"diagnostics": []}
    if system is None:
        outcomes = split(
            prepared.spec.models,
            to_fit(prepared.corpus, prepared.outliers),
            trials,
            settings.calibration,
            settings.repeats,
            settings.seed,
            processes=worth_processes([task] * FOLDS * settings.repeats),
        )
    else:
        fused = leave_pair_out(system.fits, trials, settings.calibration)
        by_subset = subset_scores(prepared.spec.models, system.own_fits, trials, fused)
        outcomes = [with_subsets(fused, by_subset, settings.calibration)]
        extra["diagnostics"] = [fit.diagnostics() for fit in system.own_fits]
    extra |= part_figures(outcomes, prepared.spec.models, prepared.spec.evidence)
    if prepared.topics.max() >= 0:
        topics = shared_topics(prepared.corpus[0], prepared.topics, trials)
        extra["same_topic"] = topic_figures(outcomes, topics, settings.calibration)
    dataset = trial_dataset(trials, outcomes)
    if task.intervals and system is not None:
        dataset = dataset.assign(raw_intervals(system, trials, settings.seed))
    extra["left_out"] = (*prepared.left_out, *trials.left_out)
    extra["notes"] = [
        *map(str, extra["left_out"]),
        *prepared.notes,
        *map(str, prepared.outliers),
        *outcomes[0].notes,
        *occasion_notes(trials),
        *([topic_note(extra["same_topic"])] if "same_topic" in extra else []),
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
