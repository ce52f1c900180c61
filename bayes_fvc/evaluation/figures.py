"""The figures that a validation reports, for a study's row and for a case alike."""

from typing import Any

import numpy as np
import pandas as pd

from bayes_fvc.evaluation.metrics import cllr, summarise
from bayes_fvc.evaluation.resampling import cllr_difference, metric_intervals
from bayes_fvc.evaluation.scored import Outcome, ScoredTrials
from bayes_fvc.evaluation.trials import TrialSet

TRIAL_COUNTS = ("n_same", "n_different")


def figures(outcomes: list[Outcome], seed: int) -> dict[str, Any]:
    """Return the metrics, as means over any folds, with speaker-resampled 95% intervals."""
    each = pd.DataFrame([_metrics(outcome) | {"repeat": outcome.repeat} for outcome in outcomes])
    by_repeat = each.groupby("repeat")
    result = by_repeat.mean().mean().to_dict()
    result |= {name: int(by_repeat[name].sum().iloc[0]) for name in TRIAL_COUNTS}
    first = [outcome for outcome in outcomes if outcome.repeat == 0]
    calibrated = np.concatenate([outcome.calibrated for outcome in first])
    scored = ScoredTrials.joined([outcome.scored for outcome in first])
    raw, known, questioned = scored.raw_log10_lr, scored.known_speaker, scored.questioned_speaker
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


def occasion_notes(trials: TrialSet) -> list[str]:
    """Warn that trials may be same-day, if the corpus does not say."""
    if trials.known[0].occasion.max() >= 0:
        return []
    return [
        "The reference has no 'occasion' column, so a same-speaker trial may compare recordings "
        "from one day, which flatters a system."
    ]


def _metrics(outcome: Outcome) -> dict[str, float]:
    same = outcome.scored.same_speaker
    speakers = outcome.scored.known_speaker, outcome.scored.questioned_speaker
    return summarise(outcome.calibrated, same, speakers) | {
        "cllr_raw": cllr(outcome.scored.raw_log10_lr, same)
    }
