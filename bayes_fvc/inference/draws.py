"""Posterior draws, as plain arrays."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from bayes_fvc.integration.factor import Theta

# Fixed once from the reference, and stored with the fit.
type Constants = dict[str, np.ndarray]

CHAINS = 4
SAMPLE = ("chain", "draw")  # the dims of draws, in ArviZ's layout
# Consecutive draws form batches, whose spread gives a Monte Carlo error that allows for
# autocorrelation.
BATCHES = 16


@dataclass(frozen=True)
class Draws:
    """Draws of one factor, chain after chain, with what was checked about them."""

    theta: Theta
    log_likelihood: np.ndarray  # (draw, speaker), for left-out speakers too
    log_prior: np.ndarray  # (draw,)
    stats: dict[str, np.ndarray]  # NUTS's statistics, each (draw,)
    diagnostics: dict[str, float]
    log_weight: ClassVar[float] = 0.0


@dataclass(frozen=True)
class Refit:
    """Further draws, for the pairs whose weights failed on the full posterior."""

    left_out: np.ndarray  # speakers' positions
    pairs: np.ndarray  # (pair, 2): the speakers' positions, equal for a same-speaker trial
    theta: Theta
    log_prior: np.ndarray
    # (draw, speaker), zero for the left-out speaker. None when the pairs need no reweighting.
    log_likelihood: np.ndarray | None
    # (draw,): under these, the draws follow the posterior without `left_out`.
    log_weight: np.ndarray


@dataclass(frozen=True)
class FactorFit:
    """All that was sampled for one factor."""

    draws: Draws
    refits: tuple[Refit, ...] = ()
