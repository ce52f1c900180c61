"""Which pairs of speakers can be left out by reweighting, and refits for those that cannot.

Draws weighted by 1 / (m_i m_j) follow the posterior without speakers i and j. The plan depends on
the reference alone, so it is made once with the fit and serves every later validation.
"""

from functools import partial

import numpy as np
from arviz_stats.base import array_stats

from bayes_fvc.hierarchical.factor import take_draws
from bayes_fvc.inference.draws import Draws, Refit
from bayes_fvc.inference.sampling import Problem, sample
from bayes_fvc.parallel import run_all

MIN_WEIGHT_ESS = 100
MAX_PARETO_K = 0.7
# Above this share of the draws, an effective sample size needs no Pareto k to confirm it.
_SAFE_SHARE = 0.15
_MAX_SPEAKER_REFITS, _MAX_GROUP_REFITS = 8, 20
# Refits serve only validation trials, so they are shorter. At an R-hat of 1.01, chance alone would
# fail most such runs of a model with dozens of parameters.
_REFIT_DRAWS, _REFIT_MAX_RHAT = 500, 1.02


def unreliable(log_likelihood: np.ndarray, wanted: np.ndarray) -> np.ndarray:
    """Mark the `wanted` (speaker, speaker) pairs whose weights fail. (i, i) leaves out i alone."""
    log_weight = -log_likelihood.astype(float)
    log_weight -= log_weight.max(axis=0)
    weight = np.exp(log_weight)
    total, squares = weight.T @ weight, weight.T**2 @ weight**2
    np.fill_diagonal(total, weight.sum(axis=0))
    np.fill_diagonal(squares, (weight**2).sum(axis=0))
    ess = np.divide(total**2, squares, out=np.zeros_like(total), where=squares > 1e-280)
    failed = np.triu(wanted & (ess < MIN_WEIGHT_ESS))
    for i, j in np.argwhere(np.triu(wanted & ~failed & (ess < _SAFE_SHARE * len(weight)))):
        both = log_weight[:, i] + (log_weight[:, j] if i != j else 0.0)
        failed[i, j] = array_stats.psislw(-both)[1] > MAX_PARETO_K  # psislw negates its input
    return failed | failed.T


def refits_for(problem: Problem, draws: Draws, seed: np.random.SeedSequence) -> tuple[Refit, ...]:
    """Refit without each influential speaker and then, where weights still fail, without groups."""
    n_speakers = draws.log_likelihood.shape[1]
    failed = unreliable(draws.log_likelihood, np.ones((n_speakers, n_speakers), dtype=bool))
    refits = []
    singles = [np.array([speaker]) for speaker in _influential(failed)]
    for left_out, refit in zip(singles, _refit(problem, singles, seed), strict=True):
        log_likelihood = refit.log_likelihood.copy()
        log_likelihood[:, left_out] = 0.0
        wanted = np.zeros_like(failed)
        wanted[left_out] = failed[left_out]
        wanted |= wanted.T
        mended = wanted & ~unreliable(log_likelihood, wanted)
        failed &= ~mended
        if mended.any():
            pairs = np.argwhere(np.triu(mended))
            refits.append(Refit(left_out, pairs, refit.theta, refit.log_prior, log_likelihood))
    served = _assign(failed, _smallest_groups(failed), draws.log_likelihood.var(axis=0))
    sampled = _refit(problem, [group for group, _ in served], seed)
    for (left_out, pairs), refit in zip(served, sampled, strict=True):
        kept = slice(None, None, 2)  # halves the file
        refits.append(
            Refit(left_out, pairs, take_draws(refit.theta, kept), refit.log_prior[kept], None)
        )
    return tuple(refits)


def _refit(problem: Problem, groups: list[np.ndarray], seed: np.random.SeedSequence) -> list[Draws]:
    tasks = list(zip(groups, seed.spawn(len(groups)), strict=True))
    description = f"Refitting {problem.label} without influential speakers"
    return run_all(partial(_sample_without, problem), tasks, description, processes=False)


def _sample_without(problem: Problem, task: tuple[np.ndarray, np.random.SeedSequence]) -> Draws:
    speakers, seed = task
    return sample(problem.without(speakers), seed, _REFIT_DRAWS, _REFIT_MAX_RHAT)


def _influential(failed: np.ndarray) -> list[int]:
    """Choose the speakers behind most failures, unless nearly every pair fails."""
    left = failed.copy()
    chosen: list[int] = []
    while len(chosen) < _MAX_SPEAKER_REFITS and left.sum(axis=1).max() >= 3:
        chosen.append(int(left.sum(axis=1).argmax()))
        left[chosen[-1]] = left[:, chosen[-1]] = False
    return chosen if left.sum() <= 0.3 * failed.sum() and failed.mean() < 0.5 else []


def _smallest_groups(failed: np.ndarray) -> list[np.ndarray]:
    """Cover the failed pairs with pairs if few refits suffice, and with larger folds if not."""
    size, largest = 2, max(2, len(failed) // 3)
    while size < largest:
        if len(groups := _cover(failed, size, _MAX_GROUP_REFITS + 1)) <= _MAX_GROUP_REFITS:
            return groups
        size = max(size + 1, round(1.15 * size))
    return _cover(failed, largest, failed.size)


def _assign(
    failed: np.ndarray, groups: list[np.ndarray], influence: np.ndarray
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Give each pair the group of least influence that has it: the nearest to its own refit."""
    left, served = np.triu(failed), []
    for group in sorted(groups, key=lambda each: influence[each].sum()):
        inside = np.ix_(group, group)
        if left[inside].any():
            served.append((group, group[np.argwhere(left[inside])]))
            left[inside] = False
    return served


def _cover(failed: np.ndarray, size: int, most: int) -> list[np.ndarray]:
    left = failed.copy()
    groups: list[np.ndarray] = []
    while left.any() and len(groups) < most:
        group = [int(left.sum(axis=1).argmax())]
        while len(group) < size:
            gain = left[group].sum(axis=0) + left.sum(axis=1) / (len(left) + 1)
            gain[group] = 0
            if gain.max() < (1 if size == 2 else 1e-9):
                break
            group.append(int(gain.argmax()))
        left[np.ix_(group, group)] = False
        groups.append(np.array(sorted(group)))
    return groups
