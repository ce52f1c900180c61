"""Adds to the verdicts what needs a fitted model: costs, and posterior predictive effects."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from bayes_fvc.checks.contrasts import Contrast, contrast_for, is_featurewise
from bayes_fvc.checks.costs import Pricing
from bayes_fvc.checks.fitting import Done, Group, Job, run_job
from bayes_fvc.checks.records import NAMES, Check, Cost
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import TrialSet, find_condition, make_trials
from bayes_fvc.parallel import run_all
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import Spec

COSTS = ("failing", "all", "none")
# About how long one feature takes to fit without each assumption, in fits of the usual model.
_EFFORT = {"periods": 5.0, "recordings": 1.0, "features": 2.0, "conditions": 1.0}
# With more count features than these few, "failing" spends at most this effort for each.
_FEW_FEATURES, _EFFORT_A_FEATURE = 3, 1.5
_FEATURES_WORTH_PROCESSES = 8


class Consequences:
    """Plans the fits, so that each model is fitted once and only to the features that need it."""

    def __init__(
        self,
        checks: Sequence[Check],
        spec: Spec,
        corpus: Recordings,
        settings: Settings,
        costs: str,
    ) -> None:
        self._checks, self._spec, self._corpus = checks, spec, corpus
        self._settings, self._costs = settings, costs
        self._trials = _trials_or_reason(corpus, settings)
        self._contrasts = {name: contrast_for(name, spec, corpus) for name in NAMES}
        self._done: dict[str, Done] = {}

    def find(self) -> tuple[list[Check], dict[str, Cost], list[str]]:
        """Return the completed records, each assumption's cost to the whole system, and notes."""
        jobs = self._jobs()
        trials = None if isinstance(self._trials, str) else self._trials
        work = partial(run_job, self._corpus, trials, self._settings.seed)
        processes = sum(len(job.features) for job in jobs[1:]) >= _FEATURES_WORTH_PROCESSES
        results = run_all(work, jobs, "Fitting", processes)
        self._done = {job.spec.name: done for job, done in zip(jobs, results, strict=True)}
        by_check, whole = self._prices(trials) if trials else ({}, {})
        checks = [self._completed(check, by_check.get(check)) for check in self._checks]
        return checks, whole, [done.refusal for done in results if done.refusal]

    def _why_no_cost(self, check: Check) -> str | None:
        contrast = self._contrasts[check.name]
        if check.effect is None:
            return "The assumption could not be judged."
        if isinstance(contrast, str):
            return contrast
        if isinstance(self._trials, str):
            return self._trials
        if check not in self._chosen:
            return "Its model was not fitted, to save time. Ask for it with --costs all."
        refusals = (self._done.get(spec.name, Done()).refusal for spec in _both(contrast))
        return next(filter(None, refusals), None)

    @cached_property
    def _chosen(self) -> list[Check]:
        """The checks that are to get a cost."""
        if self._costs != "failing":
            return list(self._checks) if self._costs == "all" else []
        failing = [check for check in self._checks if check.effect and not check.holds]
        n_features = len(self._corpus.features)
        if self._corpus.kind != "counts" or n_features <= _FEW_FEATURES:
            return failing
        # Each assumption's clearest failure comes first, and then the quickest fits.
        failing.sort(key=lambda check: (_EFFORT[check.name], check.p_value))
        clearest = {check.name: check for check in reversed(failing)}
        failing.sort(key=lambda check: check is not clearest[check.name])
        efforts: dict[tuple[str, Group], float] = {}
        chosen = []
        for check in failing:
            if isinstance(contrast := self._contrasts[check.name], Contrast):
                refitted = (check.feature,) if contrast.by_feature else self._corpus.features
                wanted = efforts | {(check.name, refitted): _EFFORT[check.name] * len(refitted)}
                if sum(wanted.values()) <= _EFFORT_A_FEATURE * n_features:
                    efforts = wanted
                    chosen.append(check)
        return chosen

    def _priced(self) -> list[tuple[Check, Contrast]]:
        return [
            (check, contrast)
            for check in self._checks
            if isinstance(contrast := self._contrasts[check.name], Contrast)
            and not self._why_no_cost(check)
        ]

    def _groups(self, spec: Spec, features: Group) -> list[Group]:
        return [(name,) for name in features] if is_featurewise(spec) else [self._corpus.features]

    def _jobs(self) -> list[Job]:
        everything = self._corpus.features
        judged = [check for check in self._checks if check.effect]
        jobs = {self._spec.name: Job(self._spec, set(everything), checks=judged)} if judged else {}
        for check, contrast in self._priced():
            for spec in _both(contrast):
                job = jobs.setdefault(spec.name, Job(spec))
                alone = contrast.by_feature and spec.name != self._spec.name
                features = (check.feature,) if alone else everything
                job.features.update(features)
                job.groups.update(self._groups(spec, features))
                if check not in job.checks:
                    job.checks.append(check)
        return list(jobs.values())

    def _raw(self, spec: Spec, features: Group) -> np.ndarray:
        scores = self._done[spec.name].raw_log10_lr
        return np.sum([scores[group] for group in self._groups(spec, features)], axis=0)

    def _prices(self, trials: TrialSet) -> tuple[dict[Check, Cost], dict[str, Cost]]:
        settings, everything = self._settings, self._corpus.features
        pricing = Pricing(*trials.speaker_numbers(), settings.calibration, settings.seed)
        by_check, whole, priced = {}, {}, self._priced()
        for name, contrast in {check.name: contrast for check, contrast in priced}.items():
            checks = [check for check, _ in priced if check.name == name]
            changed = (
                tuple(check.feature for check in checks) if contrast.by_feature else everything
            )
            raw = [self._raw(spec, changed) for spec in _both(contrast)]
            # The features that were not refitted count on both sides as the checked model has them.
            others = tuple(feature for feature in everything if feature not in changed)
            if others and any(spec.name == self._spec.name for spec in _both(contrast)):
                raw = [each + self._raw(self._spec, others) for each in raw]
            else:
                others = ()
            whole[name] = replace(pricing.cost(contrast, changed, *raw), beside=others)
            for check in checks:
                by_check[check] = whole[name]
                if contrast.by_feature:
                    alone = [self._raw(spec, (check.feature,)) for spec in _both(contrast)]
                    by_check[check] = pricing.cost(contrast, [check.feature], *alone)
        return by_check, whole

    def _completed(self, check: Check, cost: Cost | None) -> Check:
        predictive = {
            model: effects
            for model, done in self._done.items()
            if len(effects := done.effects.get((check.name, check.feature), np.empty(0)))
        }
        reason = self._why_no_cost(check)
        return replace(check, cost=cost, no_cost_reason=reason, predictive=predictive)


def _both(contrast: Contrast) -> tuple[Spec, Spec]:
    return contrast.assuming, contrast.without


def _trials_or_reason(corpus: Recordings, settings: Settings) -> TrialSet | str:
    for condition in filter(None, (settings.known_condition, settings.questioned_condition)):
        find_condition(condition, corpus.conditions)
    try:
        trials = make_trials((corpus,), settings)
        trials.refuse_too_few()
    except RefusalError as error:
        if settings.known_seconds is not None or settings.questioned_seconds is not None:
            raise
        return str(error)
    return trials
