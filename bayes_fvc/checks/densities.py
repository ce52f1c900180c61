"""Each speaker's log density under a model fitted without them, on the table's own scale."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from bayes_fvc.closed_form.gamma_estimates import estimate_gamma
from bayes_fvc.closed_form.poisson_gamma import PoissonGammaFit
from bayes_fvc.closed_form.reference import sum_by_sample
from bayes_fvc.closed_form.rising import log_rising
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import CHAINS
from bayes_fvc.inference.fitted import SampledFit
from bayes_fvc.inference.weights import MAX_PARETO_K
from bayes_fvc.lazy import Library
from bayes_fvc.scoring import Fitted

stats = Library("arviz_stats.base")

_MAX_REFITS = 12


@dataclass(frozen=True)
class LeftOutDensity:
    """Natural log densities by speaker. Independent factors' densities add."""

    log_density: np.ndarray
    pareto_k: np.ndarray  # the worst of a speaker's factors; NaN where nothing was reweighted
    refitted: np.ndarray  # where a refit replaced weights that failed
    unreliable: np.ndarray  # where weights failed and no refit replaced them

    def __add__(self, other: LeftOutDensity) -> LeftOutDensity:
        return LeftOutDensity(
            self.log_density + other.log_density,
            np.fmax(self.pareto_k, other.pareto_k),
            self.refitted | other.refitted,
            self.unreliable | other.unreliable,
        )


def left_out_density(fit: Fitted, seed: int) -> LeftOutDensity | None:
    """Return the densities, or None for a model that has none on the table's scale."""
    if isinstance(fit, SampledFit):
        return _by_reweighting(fit, seed)
    if isinstance(fit, PoissonGammaFit):
        return _poisson_gamma(fit.reference)
    return None


def _by_reweighting(fit: SampledFit, seed: int) -> LeftOutDensity:
    from bayes_fvc.inference.sampling import sample

    log_likelihoods = fit.log_likelihood()
    problems = fit.model.problems(fit.reference, fit.constants)
    each = [psis_loo(log_likelihoods[problem.label]) for problem in problems]
    density, pareto_k = np.array(each).transpose(1, 0, 2)  # (factor, speaker)
    failed, refitted = ~(pareto_k <= MAX_PARETO_K), np.zeros(pareto_k.shape, dtype=bool)
    for factor, speaker in np.argwhere(failed)[np.argsort(-pareto_k[failed])][:_MAX_REFITS]:
        problem = problems[factor]
        try:
            draws = sample(
                problem.without(np.array([speaker])),
                np.random.SeedSequence([seed, speaker]),
                fit.model.draws,
            )
        except RefusalError:  # the speaker stays marked as unreliable
            continue
        own = draws.log_likelihood[:, speaker].astype(float)
        modelled = fit.fits[problem.label].draws.log_likelihood[0, speaker]
        jacobian = log_likelihoods[problem.label][0, speaker] - modelled
        density[factor, speaker] = logsumexp(own, b=1 / len(own)) + jacobian
        refitted[factor, speaker] = True
    return LeftOutDensity(
        density.sum(axis=0),
        pareto_k.max(axis=0),
        refitted.any(axis=0),
        (failed & ~refitted).any(axis=0),
    )


def psis_loo(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Turn (draw, speaker) log-likelihoods into each speaker's left-out density and Pareto k."""
    density, pareto_k = log_likelihood[0].astype(float), np.zeros(log_likelihood.shape[1])
    # A speaker with none of the tokens that a share divides has density 1 in every draw.
    varies = np.ptp(log_likelihood, axis=0) > 1e-4
    by_chain = log_likelihood.T[varies].reshape(-1, CHAINS, len(log_likelihood) // CHAINS)
    if varies.any():
        density[varies], pareto_k[varies], _ = stats.array_stats.loo(by_chain.astype(float))
    return density, pareto_k


def _poisson_gamma(reference: Recordings) -> LeftOutDensity:
    """Estimate alpha and beta again without each speaker, which needs no reweighting."""
    pooled, n = reference.by_speaker(), len(reference.speakers)
    count, minutes = reference.values, reference.minutes
    time = sum_by_sample(pooled, minutes)
    density = sum_by_sample(pooled, xlogy(count, minutes[:, None]) - gammaln(count + 1)).sum(axis=1)
    for total in sum_by_sample(pooled, count).T:
        alone = np.column_stack([np.arange(n), np.full(n, n)])
        gamma = estimate_gamma(total, time, left_out=alone)
        alpha, expected = np.minimum(gamma.alpha, 1e15), gamma.mean * time
        density += xlogy(total, gamma.mean) + log_rising(alpha, total)
        density -= (alpha + total) * np.log1p(expected / alpha)
    nobody = np.zeros(n, dtype=bool)
    return LeftOutDensity(density, np.full(n, np.nan), nobody, nobody)
