"""The one fit of each model that `check` needs: its scores, and corpora simulated from it."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

import numpy as np

from bayes_fvc.checks.assumptions import Examiner
from bayes_fvc.checks.records import Check
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.protocols import raw_scores
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.scoring import Fitted
from bayes_fvc.systems.specs import Spec

SIMULATED_CORPORA = 100

type Group = tuple[str, ...]  # features that are scored together


@dataclass(eq=False)
class Job:
    """What is wanted of one model."""

    spec: Spec
    features: set[str] = field(default_factory=set)
    groups: set[Group] = field(default_factory=set)
    checks: list[Check] = field(default_factory=list)  # those whose effects to simulate


@dataclass(frozen=True)
class Done:
    """A job's results, or the reason that its model could not be fitted."""

    raw_log10_lr: dict[Group, np.ndarray] = field(default_factory=dict)
    effects: dict[tuple[str, str], np.ndarray] = field(default_factory=dict)  # by name and feature
    refusal: str | None = None


def run_job(corpus: Recordings, trials: TrialSet | None, seed: int, job: Job) -> Done:
    """Fit the job's model once, and use that fit for everything."""
    reference = corpus.with_features(
        tuple(name for name in corpus.features if name in job.features)
    )
    try:
        fit = job.spec.models[0].fit(reference, seed, leave_out=bool(job.groups))
        scores = {group: _scores(fit, trials, group) for group in job.groups if trials}
    except RefusalError as error:
        return Done(refusal=f"{job.spec.name} could not be fitted. {error}")
    examiner, rng = Examiner(corpus), np.random.default_rng(seed)
    simulated = [
        examiner.effects(fit.simulate(reference, rng), job.checks)
        for _ in range(SIMULATED_CORPORA if job.checks else 0)
    ]
    effects = {
        (check.name, check.feature): sizes[np.isfinite(sizes)]
        for check, sizes in zip(job.checks, np.array(simulated).T, strict=True)
    }
    return Done(scores, effects)


def _scores(fit: Fitted, trials: TrialSet, group: Group) -> np.ndarray:
    if group != fit.reference.features:
        fit = fit.with_feature(*group)
    known, questioned = (side[0].with_features(group) for side in (trials.known, trials.questioned))
    chosen = replace(trials, known=(known,), questioned=(questioned,))
    return raw_scores([fit], chosen).scored.raw_log10_lr
