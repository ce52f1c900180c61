"""Refits for the pairs of speakers that reweighting cannot leave out.

The plan depends on the reference alone, so it is made once with the fit and serves every later
validation.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from bayes_fvc.inference.draws import CHAINS, Draws, Refit
from bayes_fvc.inference.mixtures import MAX_INFLUENCE, Base, serve
from bayes_fvc.inference.problem import Approximation, Problem
from bayes_fvc.inference.sampling import REFIT_MAX_RHAT, sample
from bayes_fvc.inference.weights import unreliable
from bayes_fvc.integration.factor import take_draws
from bayes_fvc.parallel import run_all

_MAX_SPEAKER_REFITS, _MAX_GROUP_REFITS = 12, 20
# Refits serve only validation trials, so their chains are short.
_REFIT_DRAWS = 500
# With fewer parameters in all, refits finish before a worker process has started.
_WORTH_PROCESSES = 200

type _Plan = tuple[np.ndarray, np.ndarray, np.random.SeedSequence]  # who is left out, and for whom


def refits_for(
    problem: Problem, start: Approximation, draws: Draws, seed: np.random.SeedSequence
) -> tuple[Refit, ...]:
    """Serve failed pairs from mixtures, refits without one speaker and, last, without groups."""
    failed = unreliable(draws.log_likelihood, np.ones((problem.n_speakers,) * 2, dtype=bool))
    influence = draws.log_likelihood.var(axis=0)

    def run(
        work: Callable[[_Plan], Refit], plan: list[tuple[np.ndarray, np.ndarray]]
    ) -> list[Refit]:
        tasks = [(*each, own) for each, own in zip(plan, seed.spawn(len(plan)), strict=True)]
        processes = len(start.mode) * len(tasks) >= _WORTH_PROCESSES
        return run_all(work, tasks, f"Leaving speakers out of {problem.label}", processes)

    reweighted = run(partial(_reweighted, problem, start, draws), _by_base(failed, influence))
    for refit in reweighted:
        first, second = refit.pairs.T
        failed[first, second] = failed[second, first] = False
    direct = run(partial(_direct, problem), _assign(failed, _smallest_groups(failed), influence))
    return tuple(refit for refit in (*reweighted, *direct) if len(refit.pairs))


def _by_base(failed: np.ndarray, influence: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
    """Sort the pairs by whom a refit must leave out first: a far speaker, or else nobody."""
    far = np.flatnonzero(influence > MAX_INFLUENCE)
    left, plan = failed.copy(), []
    for speaker in far[np.argsort(-influence[far])] if len(far) <= _MAX_SPEAKER_REFITS else ():
        wanted = np.zeros_like(failed)
        wanted[speaker] = wanted[:, speaker] = left[speaker]
        plan.append((np.array([speaker]), wanted))
        left &= ~wanted
    return [each for each in (*plan, (np.array([], dtype=int), left)) if each[1].any()]


def _reweighted(problem: Problem, start: Approximation, draws: Draws, task: _Plan) -> Refit:
    left_out, wanted, seed = task
    half = len(draws.log_prior) // CHAINS // 2
    if len(left_out):
        without = problem.without(left_out)
        start = without.approximate()
        draws = sample(without, seed, _REFIT_DRAWS, REFIT_MAX_RHAT, start)
    return serve(problem, Base(left_out, wanted, start, draws), half, seed)


def _direct(problem: Problem, task: _Plan) -> Refit:
    left_out, pairs, seed = task
    draws = sample(problem.without(left_out), seed, _REFIT_DRAWS, REFIT_MAX_RHAT)
    kept = slice(None, None, 2)  # halves the file
    log_prior = draws.log_prior[kept]
    return Refit(
        left_out, pairs, take_draws(draws.theta, kept), log_prior, None, np.zeros(len(log_prior))
    )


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
