"""Maximum-likelihood Gamma distributions of speakers' rates, for many references at once.

A speaker with count t in k minutes adds this to the log-likelihood, where mean = alpha / beta:

    log_relative_rise(alpha, t) + t ln(mean) - (alpha + t) ln(1 + k / beta)

So the log-likelihood and its derivatives are made of sums over speakers that depend on alpha alone
or on beta alone. Each speaker's terms are tabulated once, as piecewise polynomials in ln alpha or
ln beta. A reference is then a sum of coefficients, less those of two speakers, and the cost of
maximising its likelihood does not grow with the number of speakers.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc import closed_form
from bayes_fvc.closed_form.rising import digamma_rise, log_relative_rise
from bayes_fvc.threads import blocks, in_threads

# Each piece spans one unit of the logarithm. The terms are analytic within pi of the real axis,
# so interpolation at ten Chebyshev nodes is good to about eleven digits.
_NODES = (1 + np.polynomial.chebyshev.chebpts1(10)) / 2
# Where speakers' rates add less than this share to the Poisson variance, alpha counts as infinite.
_LEAST_OVERDISPERSION = 1e-7
# The search for one maximum takes about as long as work on this many array elements.
_ELEMENTS_IN_SEARCH = 200


@dataclass(frozen=True)
class GammaEstimates:
    """The Gamma distribution of one feature's rate per minute, in each reference.

    Alpha is infinite where all speakers are best given one rate.
    """

    alpha: np.ndarray  # (reference,)
    mean: np.ndarray  # (reference,)
    n_users: np.ndarray  # (reference,) speakers with a count above zero

    def __getitem__(self, references: np.ndarray) -> GammaEstimates:
        return GammaEstimates(
            self.alpha[references], self.mean[references], self.n_users[references]
        )

    @property
    def beta(self) -> np.ndarray:
        """The rate parameter, in minutes."""
        with np.errstate(divide="ignore"):
            return self.alpha / self.mean


def estimate_gamma(
    counts: np.ndarray,
    minutes: np.ndarray,
    weights: np.ndarray | None = None,
    left_out: np.ndarray | None = None,
) -> GammaEstimates:
    """Fit speakers' totals under each row of `weights`, without each pair of `left_out` in turn.

    A position one past the last speaker leaves nobody out. Pairs vary fastest in the result.
    """
    search = closed_form.gamma_search  # loads numba
    n_speakers = len(counts)
    weights = np.ones((1, n_speakers)) if weights is None else weights
    left_out = np.full((1, 2), n_speakers) if left_out is None else left_out
    total = np.repeat(n_speakers + 1 + np.arange(len(weights)), len(left_out))
    references = np.column_stack([total, np.tile(left_out, (len(weights), 1))])
    plain = _with_totals(np.column_stack([counts > 0, counts, minutes]), weights)
    n_users, count, time = (plain[total] - plain[references[:, 1]] - plain[references[:, 2]]).T
    alpha, mean = np.full(len(references), np.inf), count / time
    used = n_users > 0
    if used.any():
        log_alpha, log_beta = _pieces(counts, minutes)
        by_alpha = _with_totals(_alpha_terms(counts, log_alpha), weights)
        by_beta = _with_totals(_beta_terms(counts, minutes, log_beta), weights)
        found = np.full((used.sum(), 2), np.nan)
        curves = search.Curves(log_alpha[0], by_alpha), search.Curves(log_beta[0], by_beta)
        references, count = references[used], count[used]
        in_threads(
            lambda block: search.maximise(*curves, references[block], count[block], found[block]),
            blocks(len(found), _ELEMENTS_IN_SEARCH),
        )
        alpha[used] = found[:, 0]
        mean[used] = np.where(np.isfinite(found[:, 0]), found[:, 1], mean[used])
    return GammaEstimates(alpha, mean, n_users)


def _pieces(counts: np.ndarray, minutes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where the pieces of ln alpha and ln beta start, to cover any reference's maximum."""
    n_speakers = len(counts)
    # The mean is a weighted mean of speakers' rates, of which one at least is above zero.
    lowest_mean, highest_mean = 1 / (n_speakers * minutes.max()), (counts / minutes).max()
    # At a maximum, 1 / alpha is at most the sum of ln(1 + k / beta), and no term nears 100.
    lowest_beta = 1 / (100 * n_speakers * highest_mean)
    log_beta = np.arange(
        np.floor(np.log(lowest_beta)), np.log(minutes.max() / _LEAST_OVERDISPERSION)
    )
    log_alpha = np.arange(
        np.floor(log_beta[0] + np.log(lowest_mean)), log_beta[-1] + 2 + np.log(highest_mean)
    )
    return log_alpha, log_beta


def _alpha_terms(counts: np.ndarray, starts: np.ndarray) -> np.ndarray:
    distinct, of_speaker = np.unique(counts, return_inverse=True)
    alpha, t = np.exp(starts[:, None] + _NODES), distinct[:, None, None]
    return _polynomials(alpha * digamma_rise(alpha, t), log_relative_rise(alpha, t))[of_speaker]


def _beta_terms(counts: np.ndarray, minutes: np.ndarray, starts: np.ndarray) -> np.ndarray:
    beta, t, k = np.exp(starts[:, None] + _NODES), counts[:, None, None], minutes[:, None, None]
    weight, log_growth = beta / (beta + k), np.log1p(k / beta)
    return _polynomials(t * weight, k * weight, beta * log_growth, t * log_growth)


def _polynomials(*curves: np.ndarray) -> np.ndarray:
    """Turn curves (speaker, piece, node) into coefficients (speaker, piece, curve, power).

    Powers are of the distance from the piece's middle, in rising order.
    """
    values = np.stack(curves, axis=2)
    # The terms level off for large alpha and beta, where only their tiny changes matter.
    level = values[..., :1]
    from_nodes = np.linalg.inv(np.vander(_NODES - 0.5, increasing=True)).T
    coefficients = np.tensordot(values - level, from_nodes, axes=1)
    coefficients[..., :1] += level
    return coefficients


def _with_totals(per_speaker: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Follow the speakers' rows with one for nobody, and then each weighted total."""
    nobody = np.zeros_like(per_speaker[:1])
    return np.concatenate([per_speaker, nobody, np.tensordot(weights, per_speaker, axes=1)])
