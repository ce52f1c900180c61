"""How far LRs and Cllr depend on the priors, found by power-scaling them, with no refit."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import calibrate_leaving_pairs_out
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.scored import ScoredTrials
from bayes_fvc.evaluation.trials import make_trials
from bayes_fvc.inference.fitted import PRIOR_POWERS, SampledFit
from bayes_fvc.inference.weights import MAX_PARETO_K
from bayes_fvc.lazy import Library
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system

stats = Library("arviz_stats.base")


def prior_sensitivity(
    system: System | str | Path,
    powers: Sequence[float] = PRIOR_POWERS,
    model: ModelLike | None = None,
) -> pd.DataFrame:
    """Validate a fitted system again with its priors raised to each power, by reweighting.

    A power under 1 weakens the priors, and one over 1 strengthens them. There is a row for each,
    and for 1. The changes are absolute, in the trials' raw log10 LRs. Where `reliable` is false the
    power is too far from 1 for reweighting. A saved system of your own model needs that `model`.
    """
    if not all(0 < power < np.inf for power in powers):
        raise RefusalError(f"Powers must be above zero, such as 0.8 and 1.25, not {list(powers)}.")
    system = load_system(system, model)
    fits = system.sampled("Prior sensitivity")
    trials = make_trials(system.corpus, system.settings)
    trials.refuse_too_few()
    sides = list(zip(fits, trials.known, trials.questioned, strict=True))

    def scores(power: float) -> np.ndarray:
        each = [fit.score(known, questioned, power).log10_lr for fit, known, questioned in sides]
        return np.concatenate(each, axis=2)[trials.x, trials.y]

    usual, rows = ScoredTrials(*trials.speaker_numbers(), scores(1.0)), {}
    for power in sorted({1.0, *map(float, powers)}):
        scored = usual if power == 1 else replace(usual, log10_lr=scores(power))
        calibrated = calibrate_leaving_pairs_out(scored, system.settings.calibration)
        change = np.abs(scored.raw_log10_lr - usual.raw_log10_lr)
        pareto_k = np.nan if power == 1 else max(_pareto_k(fit, power) for fit in fits)
        rows[power] = {
            "cllr": cllr(calibrated, scored.same_speaker),
            "cllr_raw": cllr(scored.raw_log10_lr, scored.same_speaker),
            "mean_change_log10_lr": change.mean(),
            "max_change_log10_lr": change.max(),
            "pareto_k": pareto_k,
            "reliable": not pareto_k > MAX_PARETO_K,
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("power")


def _pareto_k(fit: SampledFit, power: float) -> float:
    log_priors = [each.draws.log_prior for each in fit.fits.values()]
    # psislw negates its input, and refuses the equal weights that flat priors give.
    found = [
        stats.array_stats.psislw((1 - power) * each)[1] for each in log_priors if np.ptp(each) > 0
    ]
    return float(max(found, default=0.0))
