"""Whether weights of 1 / (m_i m_j) can stand in for the posterior without speakers i and j."""

import numpy as np

from bayes_fvc.lazy import Library

stats = Library("arviz_stats.base")

MIN_WEIGHT_ESS = 100
MAX_PARETO_K = 0.7
# Above this share of the draws, an effective sample size needs no Pareto k to confirm it.
_SAFE_SHARE = 0.15


def unreliable(
    log_likelihood: np.ndarray,
    wanted: np.ndarray,
    log_weight: np.ndarray | None = None,
    bounded: np.ndarray | bool = False,
) -> np.ndarray:
    """Mark the `wanted` (speaker, speaker) pairs whose weights fail. (i, i) leaves out i alone.

    `log_weight` is each draw's own weight, if the draws do not follow the posterior. Pairs
    whose weights are known to be `bounded` have no tail for a Pareto k to measure.
    """
    own = np.zeros(len(log_likelihood)) if log_weight is None else log_weight - log_weight.max()
    without = -log_likelihood.astype(float)
    without -= without.max(axis=0)
    second = np.exp(without)
    first = second * np.exp(own)[:, None]
    total, squares = first.T @ second, first.T**2 @ second**2
    np.fill_diagonal(total, first.sum(axis=0))
    np.fill_diagonal(squares, (first**2).sum(axis=0))
    ess = np.divide(total**2, squares, out=np.zeros_like(total), where=squares > 1e-280)
    failed = np.triu(wanted & (ess < MIN_WEIGHT_ESS))
    doubtful = wanted & ~(failed | bounded) & (ess < _SAFE_SHARE * len(own))
    for i, j in np.argwhere(np.triu(doubtful)):
        both = own + without[:, i] + (without[:, j] if i != j else 0.0)
        failed[i, j] = stats.array_stats.psislw(-both)[1] > MAX_PARETO_K  # psislw negates its input
    return failed | failed.T
