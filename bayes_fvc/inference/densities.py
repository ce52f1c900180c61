"""Each speaker's log density under a model fitted without them."""

from collections.abc import Sequence

import numpy as np
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.problem import Problem
from bayes_fvc.inference.sampling import sample
from bayes_fvc.inference.weights import MAX_PARETO_K
from bayes_fvc.scoring import LeftOutDensity

_MAX_REFITS = 12


def left_out_density(
    problems: Sequence[Problem],
    log_likelihoods: Sequence[np.ndarray],
    draws: int,
    chains: int,
    seed: int,
) -> LeftOutDensity:
    """Reweight each factor's (draw, speaker) log-likelihoods, and refit where that fails worst."""
    each = [psis_loo(log_likelihood, chains) for log_likelihood in log_likelihoods]
    density, pareto_k = np.array(each).transpose(1, 0, 2)  # (factor, speaker)
    failed, refitted = ~(pareto_k <= MAX_PARETO_K), np.zeros(pareto_k.shape, dtype=bool)
    for factor, speaker in np.argwhere(failed)[np.argsort(-pareto_k[failed])][:_MAX_REFITS]:
        without = problems[factor].without(np.array([speaker]))
        try:
            refit = sample(without, np.random.SeedSequence([seed, speaker]), draws, chains=chains)
        except RefusalError:  # the speaker stays marked as unreliable
            continue
        own = refit.log_likelihood[:, speaker].astype(float)
        density[factor, speaker] = logsumexp(own, b=1 / len(own))
        refitted[factor, speaker] = True
    return LeftOutDensity(
        density.sum(axis=0),
        pareto_k.max(axis=0),
        refitted.any(axis=0),
        (failed & ~refitted).any(axis=0),
    )


def psis_loo(log_likelihood: np.ndarray, chains: int) -> tuple[np.ndarray, np.ndarray]:
    """Turn (draw, speaker) log-likelihoods into each speaker's left-out density and Pareto k."""
    density, pareto_k = log_likelihood[0].astype(float), np.zeros(log_likelihood.shape[1])
    # A speaker with none of the tokens that a share divides has density 1 in every draw.
    varies = np.ptp(log_likelihood, axis=0) > 1e-4
    by_chain = log_likelihood.T[varies].reshape(-1, chains, len(log_likelihood) // chains)
    if varies.any():
        density[varies], pareto_k[varies], _ = array_stats.loo(by_chain.astype(float))
    return density, pareto_k
