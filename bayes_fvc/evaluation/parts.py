"""What each part of a fusion is worth alone, and what the fusion loses without it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from bayes_fvc.evaluation.calibration import calibrate_leaving_pairs_out, fit_calibration
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.scored import Outcome, ScoredTrials, Subset
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.scoring import Fitted, Model


def subset_scores(
    models: Sequence[Model], fits: Sequence[Fitted], trials: TrialSet, fused: Outcome
) -> dict[Subset, ScoredTrials]:
    """Return the raw scores that each part would have alone, and that the others would without it.

    `fits` are the parts' own, each with whatever another part also counts.
    """
    everyone = tuple(range(len(fits)))

    @cache
    def overlapping(part: int, among: Subset) -> Subset:
        model, fit = models[part], fits[part]
        others = [other for other in among if other != part]
        return tuple(n for n in others if model.beside(fit, [fits[n].reference]) is not fit)

    @cache
    def inputs(part: int, beside: Subset) -> np.ndarray:
        if beside == overlapping(part, everyone):
            return fused.scored.log10_lr[:, fused.owner == part]
        fit = models[part].beside(fits[part], [fits[other].reference for other in beside])
        return fit.score(trials.known[part], trials.questioned[part]).log10_lr[trials.x, trials.y]

    subsets = [each for part in everyone for each in ((part,), _without(part, len(fits)))]
    return {
        among: replace(
            fused.scored,
            log10_lr=np.hstack([inputs(part, overlapping(part, among)) for part in among]),
        )
        for among in (subsets if len(fits) > 1 else ())
    }


def with_subsets(
    fused: Outcome,
    scores: dict[Subset, ScoredTrials],
    calibration: str,
    training: dict[Subset, ScoredTrials] | None = None,
) -> Outcome:
    """Calibrate each subset of the parts, on `training` trials or else leaving pairs out."""
    calibrated = {
        among: fit_calibration(training[among], calibration).apply(own.log10_lr)
        if training
        else calibrate_leaving_pairs_out(own, calibration)
        for among, own in scores.items()
    }
    return replace(fused, by_subset=calibrated)


def part_figures(
    outcomes: Sequence[Outcome], models: Sequence[Model], evidence: Sequence[str]
) -> dict[str, Any]:
    """Return a fusion's `parts` and `cllr_multiplied`, as means over any folds."""
    if len(models) == 1:
        return {}

    def mean_cllr(*multiplied: Subset) -> float:
        each = [
            cllr(np.sum([own.by_subset[at] for at in multiplied], axis=0), own.scored.same_speaker)
            for own in outcomes
        ]
        return float(np.mean(each))

    return {
        "cllr_multiplied": mean_cllr(*((part,) for part in range(len(models)))),
        "parts": [
            {
                "evidence": evidence[part],
                "model": model.name,
                "cllr": mean_cllr((part,)),
                "cllr_without": mean_cllr(_without(part, len(models))),
            }
            for part, model in enumerate(models)
        ],
    }


def _without(part: int, n_parts: int) -> Subset:
    return tuple(other for other in range(n_parts) if other != part)
