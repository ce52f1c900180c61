"""Aitken & Lucy's (2004) multivariate kernel density LR, with Morrison's estimator."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_fvc.closed_form.covariances import Estimates
from bayes_fvc.closed_form.mixture import Mixture
from bayes_fvc.closed_form.two_level import TwoLevelModel


@dataclass(frozen=True)
class Mvkd(TwoLevelModel):
    """Speakers' true means follow a normal kernel on each reference speaker's mean."""

    name = "mvkd"

    def mixture(self, estimates: Estimates, means: np.ndarray, weights: np.ndarray) -> Mixture:
        """Give each kernel the between-speaker covariance times the squared bandwidth."""
        return Mixture(estimates, means[None], weights, _bandwidth(estimates))

    def diagnostics(self, estimates: Estimates) -> dict[str, Any]:
        """Return the bandwidth."""
        return {"bandwidth": _bandwidth(estimates).item()}


def _bandwidth(estimates: Estimates) -> np.ndarray:
    n_features = estimates.mean.shape[1]
    return (4 / ((2 * n_features + 1) * estimates.n_speakers)) ** (1 / (n_features + 4))
