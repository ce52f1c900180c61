"""One model's raw evidence in a case: its mean over every pair of stretches."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from bayes_fvc.data.columns import is_vocabulary
from bayes_fvc.evaluation.stretches import Stretches
from bayes_fvc.scoring import Evidence, Fitted

# The uncertainty and the features' shares are taken from this many pairs, spread over their range.
_ITEMS_SHOWN = 10
_EXAMINED_PAIRS = 8


@dataclass(frozen=True, eq=False)
class StretchedEvidence:
    """`by_pair` has the (known stretch, questioned stretch, score) raw log10 LRs."""

    mean: Evidence
    by_pair: np.ndarray


def examine_stretches(
    fit: Fitted, part: int, known: Stretches, questioned: Stretches, seed: int
) -> StretchedEvidence:
    """Average the pairs' raw log10 LRs, each weighing as much as the speech that it stands for."""
    if len(known) == len(questioned) == 1:
        only = fit.examine(known.parts[part], questioned.parts[part], seed)
        return StretchedEvidence(_in_short(only, fit), only.log10_lr[None, None])
    scores = fit.score(known.parts[part], questioned.parts[part])
    weights = np.outer(known.weights[part], questioned.weights[part])
    mean = np.tensordot(weights, scores.log10_lr)
    quantiles = (np.arange(_EXAMINED_PAIRS) + 0.5) / _EXAMINED_PAIRS
    order = scores.log10_lr.sum(axis=2).argsort(axis=None)
    chosen = order[weights.ravel()[order].cumsum().searchsorted(quantiles)]
    pairs, times = np.unique(chosen, return_counts=True)
    # One seed gives each the same draws of the reference, so its uncertainty does not average out.
    examined = [
        fit.examine(known.one(part, x), questioned.one(part, y), seed)
        for x, y in zip(*np.unravel_index(pairs, weights.shape), strict=True)
    ]

    def average(values: list) -> np.ndarray:
        return np.average(values, axis=0, weights=times)

    shift = mean - average([each.log10_lr for each in examined])
    first, exact = examined[0], dict(zip(scores.names, mean.tolist(), strict=True))
    by_feature = {
        name: exact.get(
            name,
            average([each.by_feature[name] for each in examined]).item()
            + shift.sum() / len(first.by_feature),
        )
        for name in first.by_feature
    }
    by_prior_power = {
        power: average([each.by_prior_power[power] for each in examined]).item() + shift.sum()
        for power in first.by_prior_power
    }
    draws = average([each.log10_lr_draws for each in examined]) + shift
    mcse = float((weights * scores.mcse).sum())
    return StretchedEvidence(
        _in_short(Evidence(mean, mcse, draws, by_feature, by_prior_power), fit), scores.log10_lr
    )


def _in_short(evidence: Evidence, fit: Fitted) -> Evidence:
    """Keep the items of a vocabulary that weigh most, and add up its hundreds of others."""
    if not is_vocabulary(fit.reference.features):
        return evidence
    ranked = sorted(evidence.by_feature.items(), key=lambda each: -abs(each[1]))
    rest = sum(value for _, value in ranked[_ITEMS_SHOWN:])
    return replace(evidence, by_feature=dict(ranked[:_ITEMS_SHOWN]) | {"other_vocabulary": rest})
