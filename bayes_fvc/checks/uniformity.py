"""A band that the whole empirical distribution of uniform ranks stays inside.

Each point has a binomial interval. Simulation finds how small their tails must be for all the
points to hold at once.
"""

from functools import cache

import numpy as np
from scipy.stats import binom

RANK_DRAWS = 99
# The share of uniform ranks that are at most 0, 1, ..., RANK_DRAWS - 1.
EXPECTED_SHARE = np.arange(1, RANK_DRAWS + 1) / (RANK_DRAWS + 1)
_SIMULATIONS = 20_000


def cumulative_counts(ranks: np.ndarray) -> np.ndarray:
    """Turn (corpus, quantity) ranks into (quantity, point) counts of those at or below a point."""
    return (ranks.T[:, :, None] <= np.arange(RANK_DRAWS)).sum(axis=1)


def uniformity_p_values(ranks: np.ndarray) -> np.ndarray:
    """Return, for each quantity, how often uniform ranks stray as far at any point."""
    observed = _smallest_tail(cumulative_counts(ranks), len(ranks))
    as_far = np.searchsorted(_uniform_tails(len(ranks)), observed, side="right")
    return (as_far + 1) / (_SIMULATIONS + 1)


def simultaneous_band(n_ranks: int, level: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the lowest and highest cumulative count at each point."""
    inside = _tails(n_ranks) >= _uniform_tails(n_ranks)[int((1 - level) * _SIMULATIONS)]
    return inside.argmax(axis=0), n_ranks - inside[::-1].argmax(axis=0)


@cache
def _tails(n_ranks: int) -> np.ndarray:
    count = np.arange(n_ranks + 1)[:, None]
    return np.minimum(
        binom.cdf(count, n_ranks, EXPECTED_SHARE), binom.sf(count - 1, n_ranks, EXPECTED_SHARE)
    )


def _smallest_tail(counts: np.ndarray, n_ranks: int) -> np.ndarray:
    return _tails(n_ranks)[counts, np.arange(RANK_DRAWS)].min(axis=1)


@cache
def _uniform_tails(n_ranks: int) -> np.ndarray:
    even = np.full(RANK_DRAWS + 1, 1 / (RANK_DRAWS + 1))
    counts = np.random.default_rng(0).multinomial(n_ranks, even, _SIMULATIONS).cumsum(axis=1)
    return np.sort(_smallest_tail(counts[:, :-1], n_ranks))
