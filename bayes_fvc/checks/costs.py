"""What an assumption costs: the LRs of a model that makes it, against one that does not."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bayes_fvc.checks.contrasts import Contrast
from bayes_fvc.checks.records import Cost
from bayes_fvc.evaluation.calibration import calibrate_leaving_pairs_out
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.resampling import cllr_difference
from bayes_fvc.evaluation.scored import ScoredTrials


@dataclass(frozen=True, eq=False)
class Pricing:
    """Compares two models' raw log10 LRs on one set of trials."""

    known_speaker: np.ndarray
    questioned_speaker: np.ndarray
    calibration: str
    seed: int
    # The checked model's scores meet each of its counterparts.
    _calibrated: dict[bytes, np.ndarray] = field(default_factory=dict)

    def cost(
        self, contrast: Contrast, features: Sequence[str], assuming: np.ndarray, without: np.ndarray
    ) -> Cost:
        same = self.known_speaker == self.questioned_speaker
        weight = np.where(same, 1 / same.sum(), 1 / (~same).sum())
        farther = np.abs(assuming) - np.abs(without)
        rare = np.quantile(farther, 0.95, weights=weight, method="inverted_cdf")
        return Cost(
            contrast.assuming.name,
            contrast.without.name,
            tuple(features),
            self._paired(assuming, without),
            self._paired(self._calibrate(assuming), self._calibrate(without)),
            float(np.average(farther, weights=weight)),
            float(rare),
        )

    def _paired(self, assuming: np.ndarray, without: np.ndarray) -> dict[str, Any]:
        speakers, same = (
            (self.known_speaker, self.questioned_speaker),
            self.known_speaker == self.questioned_speaker,
        )
        each = {"assuming": cllr(assuming, same), "without": cllr(without, same)}
        return each | cllr_difference(assuming, without, *speakers, self.seed)

    def _calibrate(self, raw: np.ndarray) -> np.ndarray:
        if (key := raw.tobytes()) not in self._calibrated:
            scored = ScoredTrials(self.known_speaker, self.questioned_speaker, raw[:, None])
            self._calibrated[key] = calibrate_leaving_pairs_out(scored, self.calibration)
        return self._calibrated[key]
