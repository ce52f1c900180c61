"""How similar and how typical a case's two sides are, feature by feature and free of any model."""

from typing import Any

import numpy as np

from bayes_fvc.data.columns import is_vocabulary
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import plain_levels


def describe_features(
    known: Recordings,
    questioned: Recordings,
    trial_known: Recordings,
    trial_questioned: Recordings,
    *,
    log10_lr: dict[str, float],
) -> list[dict[str, Any]]:
    """Place each feature of the case among the matched trials.

    Typicality is each side's percentile among the trials' recordings. Similarity is the share of
    same-speaker and of different-speaker trials whose sides are at least as close as the case's.
    """
    if not known.features:
        return []
    if is_vocabulary(known.features):  # of its hundreds, those that weigh most
        shown = tuple(name for name in log10_lr if name in known.features)
        known, questioned, trial_known, trial_questioned = (
            side.with_features(shown) for side in (known, questioned, trial_known, trial_questioned)
        )
    first, second, firsts, seconds = (
        plain_levels(side, by_sample=True)
        for side in (known.by_speaker(), questioned, trial_known, trial_questioned)
    )
    same = trial_known.sample_speaker[:, None] == trial_questioned.sample_speaker
    # Square roots give counts about the same scatter at every rate.
    steady: Any = np.sqrt if known.kind == "counts" else np.asarray
    described = []
    for column, feature in enumerate(known.features):
        x, y, xs, ys = first[0, column], second[0, column], firsts[:, column], seconds[:, column]
        # Conditions may shift a feature, so closeness is to the usual difference between the sides.
        shift = (
            np.median(steady(xs)) - np.median(steady(ys))
            if known.conditions != questioned.conditions
            else 0
        )
        closer = (
            np.abs(steady(xs)[:, None] - steady(ys) - shift)
            <= abs(steady(x) - steady(y) - shift) + 1e-12
        )
        described.append(
            {
                "feature": feature,
                "unit": known.rate_unit.strip(),
                "known": x,
                "questioned": y,
                "reference_median": np.median(np.concatenate([xs, ys])),
                "known_percentile": _percentile(x, xs),
                "questioned_percentile": _percentile(y, ys),
                "as_close_same": closer[same].mean(),
                "as_close_different": closer[~same].mean(),
                "raw_log10_lr": log10_lr.get(feature),
            }
        )
    return described


def _percentile(value: float, others: np.ndarray) -> float:
    return float(50 * ((others < value).mean() + (others <= value).mean()))
