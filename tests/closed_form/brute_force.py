"""The closed-form models written the slow and obvious way, sharing no code with the package."""

import numpy as np
from scipy.linalg import eigh
from scipy.optimize import brentq
from scipy.special import logsumexp
from scipy.stats import multivariate_normal, poisson

from bayes_fvc.data.recordings import Recordings


def score(name: str, reference: Recordings, known: Recordings, questioned: Recordings):
    """Refit for each pair of samples without its speakers. Returns (known, questioned, part)."""
    speakers = _samples(reference.by_speaker())
    return np.array(
        [
            [
                _one_trial(name, [rows for one, rows in speakers if one not in (a, b)], x, y)
                for b, y in _samples(questioned)
            ]
            for a, x in _samples(known)
        ]
    )


def _samples(recordings: Recordings) -> list:
    """Each sample's speaker, and its rows with their minutes as a last column."""
    rows = np.column_stack([recordings.values, recordings.exposure / 60])
    sample = recordings.sample[recordings.row_recording]
    return [(one, rows[sample == at]) for at, one in enumerate(recordings.sample_speaker)]


def _one_trial(name: str, speakers: list, x: np.ndarray, y: np.ndarray) -> list[float]:
    if name != "poisson-gamma":
        return [_two_level(name, [rows[:, :-1] for rows in speakers], x[:, :-1], y[:, :-1])]
    *totals, minutes = np.array([rows.sum(axis=0) for rows in speakers]).T
    x, y = x.sum(axis=0), y.sum(axis=0)
    return [
        _poisson_gamma(*gamma_fit(total, minutes), x[at], x[-1], y[at], y[-1])
        for at, total in enumerate(totals)
    ]


def _two_level(name: str, speakers: list, x: np.ndarray, y: np.ndarray) -> float:
    m, n_rows, p = len(speakers), sum(map(len, speakers)), x.shape[1]
    means = np.array([rows.mean(axis=0) for rows in speakers])
    scatter = [(rows - rows.mean(axis=0)).T @ (rows - rows.mean(axis=0)) for rows in speakers]
    within = sum(scatter) / (n_rows - m)
    own = [
        matrix / (len(rows) - 1) if len(rows) > 1 else within
        for matrix, rows in zip(scatter, speakers, strict=True)
    ]
    variances, axes = eigh(np.cov(means.T) - sum(own) / n_rows, within)
    between = within @ axes @ np.diag(np.maximum(variances, 0)) @ axes.T @ within
    if name == "mvkd":
        between *= (4 / ((2 * p + 1) * m)) ** (2 / (p + 4))
    else:
        means = means.mean(axis=0, keepdims=True)

    def joint(shared: np.ndarray):
        """The distribution of both means, when the speaker's part of them has this correlation."""
        covariance = np.kron(shared, between) + np.kron(np.diag([1 / len(x), 1 / len(y)]), within)
        return multivariate_normal(np.concatenate([x.mean(axis=0), y.mean(axis=0)]), covariance)

    same = joint(np.ones((2, 2))).logpdf(np.tile(means, 2))
    both_kernels = np.hstack([means.repeat(len(means), axis=0), np.tile(means, (len(means), 1))])
    different = joint(np.eye(2)).logpdf(both_kernels)
    return (logsumexp(same) - logsumexp(different) + np.log(len(means))) / np.log(10)


def gamma_fit(totals: np.ndarray, minutes: np.ndarray) -> tuple[float, float]:
    """Return alpha and beta at the highest of all maxima, found along a fine grid of alpha."""
    if not totals.any():
        return np.inf, np.inf
    # Gamma functions are avoided: a count t contributes one term for each of 0, ..., t - 1.
    steps = np.arange(totals.max())
    above = (totals > steps[:, None]).sum(axis=1)

    def best_mean(alpha: np.ndarray) -> np.ndarray:
        mean = np.zeros_like(alpha)
        for _ in range(200):
            scale = alpha + mean * minutes
            gradient = ((totals - mean * minutes) / scale).sum(axis=-1, keepdims=True)
            step = gradient / (minutes * (alpha + totals) / scale**2).sum(axis=-1, keepdims=True)
            mean = mean + step
            if (np.abs(step) < 1e-14 * mean).all():
                break
        return mean

    def slope(log_alpha: np.ndarray) -> np.ndarray:
        alpha = np.exp(log_alpha)[..., None]
        growth = np.log1p(best_mean(alpha) * minutes / alpha).sum(axis=-1)
        return alpha[..., 0] * ((above / (alpha + steps)).sum(axis=-1) - growth)

    grid = np.arange(-10, 22, 0.25)
    slopes = slope(grid)
    best = poisson.logpmf(totals, minutes * totals.sum() / minutes.sum()).sum()
    estimate = np.inf, np.inf
    for start in grid[:-1][(slopes[:-1] > 0) & (slopes[1:] <= 0)]:
        alpha = np.exp(brentq(slope, start, start + 0.25, xtol=1e-13))
        beta = alpha / best_mean(np.array([alpha])).item()
        height = sum(
            _log_probability(alpha, beta, *speaker) for speaker in zip(totals, minutes, strict=True)
        )
        if height > best:
            best, estimate = height, (alpha, beta)
    return estimate


def _log_probability(alpha: float, beta: float, count: float, minutes: float) -> float:
    steps = np.arange(count)
    ratios = (alpha + steps) / (1 + steps) * minutes / (beta + minutes)
    return np.log(ratios).sum() - alpha * np.log1p(minutes / beta)


def _poisson_gamma(alpha, beta, t_x, k_x, t_y, k_y) -> float:
    """How much more probable the questioned count becomes once the known one is seen."""
    if np.isinf(alpha):
        return 0.0
    after = _log_probability(alpha + t_x, beta + k_x, t_y, k_y)
    return (after - _log_probability(alpha, beta, t_y, k_y)) / np.log(10)
