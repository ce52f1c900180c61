"""The one record that every check returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_fvc.checks.estimates import Effect
from bayes_fvc.provenance import plain

QUESTIONS = {
    "periods": "Are a recording's periods or replicates independent?",
    "recordings": "Is a speaker the same from one recording to the next?",
    "features": "Are the features independent, between speakers and within them?",
    "conditions": "Does speaking style leave the features alone?",
}
NAMES = tuple(QUESTIONS)


@dataclass(frozen=True)
class Cost:
    """A model that makes an assumption against one that does not, on the same trials."""

    assuming: str
    without: str
    features: tuple[str, ...]  # those that the two models describe
    # Each has `assuming`, `without`, their `difference`, its `interval` and `standard_error`.
    cllr_raw: dict[str, Any]
    cllr: dict[str, Any]
    # How much farther from 0 the assumption puts a raw log10 LR: the mean, and what one trial in
    # twenty exceeds. Same- and different-speaker trials weigh alike.
    log10_overstatement: float
    log10_overstatement_95: float
    beside: tuple[str, ...] = ()  # further features, which add the same LRs to both sides


@dataclass(frozen=True, eq=False)
class Check:
    """One assumption, for one feature. `holds` is None when the data cannot tell."""

    name: str
    feature: str
    holds: bool | None
    verdict: str
    p_value: float | None  # allows for the number of effects
    effect: Effect | None  # the effect with the strongest evidence against the assumption
    effects: tuple[Effect, ...]
    cost: Cost | None = None
    no_cost_reason: str | None = None
    # The effect in corpora simulated from each fitted model, by the model's name.
    predictive: dict[str, np.ndarray] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        """Return the record for JSON, with each model's central 95% of simulated effects."""
        predictive = {
            model: np.quantile(effects, [0.025, 0.975], method="nearest")
            for model, effects in self.predictive.items()
        }
        return plain(vars(self) | {"predictive": predictive})
