"""Aitken & Lucy's (2004) LR with a normal distribution between speakers."""

from dataclasses import dataclass

import numpy as np

from bayes_fvc.closed_form.covariances import Estimates
from bayes_fvc.closed_form.mixture import Mixture
from bayes_fvc.closed_form.two_level import TwoLevelModel


@dataclass(frozen=True)
class TwoLevelNormal(TwoLevelModel):
    """Speakers' true means are normal about the mean of the reference speakers' means."""

    name = "two-level-normal"

    def mixture(self, estimates: Estimates, means: np.ndarray, weights: np.ndarray) -> Mixture:
        """Use one kernel, with the between-speaker covariance."""
        ones = np.ones(len(weights))
        return Mixture(estimates, estimates.mean[:, None, :], weights=ones[:, None], bandwidth=ones)
