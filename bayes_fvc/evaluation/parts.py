"""What each part of a fusion is worth alone, and what the fusion loses without it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from bayes_fvc.evaluation.calibration import calibrate_leaving_pairs_out
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.protocols import Outcome
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.scoring import Fitted, Model


def part_figures(
    models: Sequence[Model],
    fits: Sequence[Fitted],
    evidence: Sequence[str],
    trials: TrialSet,
    fused: Outcome,
    calibration: str,
) -> dict[str, Any]:
    """Return each part's Cllr alone and the others' without it, as those systems would have them.

    `fits` are the parts' own, each with whatever another part also counts.
    """
    everyone, same = tuple(range(len(fits))), fused.scored.same_speaker

    @cache
    def overlapping(part: int, among: tuple[int, ...]) -> tuple[int, ...]:
        model, fit = models[part], fits[part]
        others = [other for other in among if other != part]
        return tuple(n for n in others if model.beside(fit, [fits[n].reference]) is not fit)

    @cache
    def inputs(part: int, beside: tuple[int, ...]) -> np.ndarray:
        if beside == overlapping(part, everyone):
            return fused.scored.log10_lr[:, fused.owner == part]
        fit = models[part].beside(fits[part], [fits[other].reference for other in beside])
        return fit.score(trials.known[part], trials.questioned[part]).log10_lr[trials.x, trials.y]

    @cache
    def calibrated(*among: int) -> np.ndarray:
        log10_lr = np.hstack([inputs(part, overlapping(part, among)) for part in among])
        return calibrate_leaving_pairs_out(replace(fused.scored, log10_lr=log10_lr), calibration)

    return {
        "cllr_multiplied": cllr(np.sum([calibrated(part) for part in everyone], axis=0), same),
        "parts": [
            {
                "evidence": evidence[part],
                "model": models[part].name,
                "cllr": cllr(calibrated(part), same),
                "cllr_without": cllr(calibrated(*everyone[:part], *everyone[part + 1 :]), same),
            }
            for part in everyone
        ],
    }
