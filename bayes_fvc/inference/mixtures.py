"""One refit for many pairs: NUTS on a mixture of the posteriors that each leave one pair out.

A pair's weights are bounded under a mixture that includes it, as in Silva and Zanella's (2022)
estimator for leaving one out. Each round samples a mixture of the pairs that still fail, and all
rounds are pooled with the first draws by multiple importance sampling.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import BATCHES, Draws, Refit
from bayes_fvc.inference.problem import Approximation, Omission, Problem
from bayes_fvc.inference.sampling import REFIT_MAX_RHAT, sample
from bayes_fvc.inference.weights import unreliable
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.threads import blocks

# The variance of a speaker's log likelihood is about the squared distance, in posterior standard
# deviations, by which leaving them out moves the posterior. Chains do not cross much wider gaps.
MAX_INFLUENCE = 5.0
_MAX_ROUNDS = 6


@dataclass(frozen=True)
class Base:
    """Draws without the speakers `left_out`, and the pairs that they should serve."""

    left_out: np.ndarray
    wanted: np.ndarray  # (speaker, speaker)
    start: Approximation
    draws: Draws


def serve(problem: Problem, base: Base, draws: int, seed: np.random.SeedSequence) -> Refit:
    """Add rounds of `draws` a chain until the wanted pairs' weights pass. Some may never do."""
    runs, mixtures, log_weight = [base.draws], [], np.zeros(len(base.draws.log_prior))
    log_likelihood = _stacked(runs, base.left_out)
    influence = log_likelihood.var(axis=0)
    near = influence <= MAX_INFLUENCE
    failed = unreliable(log_likelihood, base.wanted)
    bounded = np.zeros_like(failed)
    for round_seed in seed.spawn(_MAX_ROUNDS):
        pairs = np.argwhere(np.triu(failed & near & near[:, None]))
        if not len(pairs):
            break
        mixture = _Mixture.balanced(pairs, log_likelihood, log_weight)
        omission = Omission([np.union1d(base.left_out, pair) for pair in pairs], mixture.log_share)
        mixed = replace(problem, omission=omission)
        try:
            runs.append(sample(mixed, round_seed, draws, REFIT_MAX_RHAT, base.start, attempts=2))
        except RefusalError:  # the chains did not mix, so the farthest speaker goes
            near[pairs.flat[influence[pairs].argmax()]] = False
            continue
        mixtures.append(mixture)
        log_likelihood = _stacked(runs, base.left_out)
        log_weight = _pooled_log_weight(
            [len(run.log_prior) for run in runs], mixtures, log_likelihood
        )
        bounded[*pairs.T] = True
        failed = unreliable(log_likelihood, base.wanted, log_weight, bounded)
    # Every batch gets its share of every run, so the batches' spread still measures the error.
    batch = [np.arange(len(run.log_prior)) * BATCHES // len(run.log_prior) for run in runs]
    order = np.argsort(np.concatenate(batch), kind="stable")
    return Refit(
        base.left_out,
        np.argwhere(np.triu(base.wanted & ~failed)),
        {name: np.concatenate([run.theta[name] for run in runs])[order] for name in runs[0].theta},
        np.concatenate([run.log_prior for run in runs])[order],
        log_likelihood[order],
        log_weight[order],
    )


@dataclass(frozen=True)
class _Mixture:
    """The base posterior times the sum over pairs of exp(`log_share`) / (m_i m_j)."""

    pairs: np.ndarray
    log_share: np.ndarray

    @classmethod
    def balanced(
        cls, pairs: np.ndarray, log_likelihood: np.ndarray, log_weight: np.ndarray
    ) -> "_Mixture":
        """Give the pairs equal probability, as far as the draws so far can tell."""
        totals = [
            NUMPY.logsumexp(log_weight - omitted, axis=1)
            for _, omitted in _omitted(pairs, log_likelihood)
        ]
        return cls(pairs, -np.concatenate(totals))

    def log_ratio(self, log_likelihood: np.ndarray) -> np.ndarray:
        """Return each draw's log density under the mixture minus that under the base."""
        terms = [
            NUMPY.logsumexp(self.log_share[block, None] - omitted, axis=0)
            for block, omitted in _omitted(self.pairs, log_likelihood)
        ]
        return NUMPY.logsumexp(np.array(terms), axis=0)


def _omitted(pairs: np.ndarray, log_likelihood: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield the pairs' (pair, draw) log likelihoods, a block at a time."""
    by_speaker = log_likelihood.T.astype(float, order="C")
    for block in blocks(len(pairs), len(log_likelihood)):
        first, second = pairs[block].T
        yield block, by_speaker[first] + by_speaker[second] * (first != second)[:, None]


def _stacked(runs: list[Draws], left_out: np.ndarray) -> np.ndarray:
    log_likelihood = np.concatenate([run.log_likelihood for run in runs])
    log_likelihood[:, left_out] = 0.0
    return log_likelihood


def _pooled_log_weight(
    sizes: list[int], mixtures: list[_Mixture], log_likelihood: np.ndarray
) -> np.ndarray:
    """Return the log weights under which all the runs together follow the base posterior."""
    ratios = [np.zeros(len(log_likelihood)), *(each.log_ratio(log_likelihood) for each in mixtures)]
    log_ratio, log_size = np.array(ratios), np.log(sizes)
    log_mass = np.zeros(len(sizes))  # each run's normalising constant, which the weights estimate
    for _ in range(1000):
        log_weight = -NUMPY.logsumexp(log_ratio + (log_size - log_mass)[:, None], axis=0)
        previous, log_mass = log_mass, NUMPY.logsumexp(log_ratio + log_weight, axis=1)
        if np.ptp(log_mass - previous) < 1e-6:
            break
    return log_weight - log_weight.max()
