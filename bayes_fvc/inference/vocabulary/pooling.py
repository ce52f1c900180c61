"""The posterior of hundreds of items' parameters, and of the few that pool them.

Given those few, items are independent, and each has three parameters. So each item's posterior is
held as Gauss-Hermite nodes, which are moved until they sit on it. The pooling parameters go to the
mode of their own posterior, with every item's integrated out, and get a normal curve there.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np
from scipy.special import log_softmax, softmax

from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.priors import Prior

# The pooling parameters, in order. The levels are those of an item with this log rate.
POOLING = (
    "log_rate_mean",
    "log_rate_sd",
    "speaker_level",
    "speaker_slope",
    "speaker_scatter",
    "recording_level",
    "recording_slope",
    "recording_scatter",
)
MIDDLE_LOG_RATE = -6.5
# These have LogNormal priors, and are held as logs.
SPREADS = ("log_rate_sd", "speaker_scatter", "recording_scatter")
# Nodes along each of an item's three axes.
ORDERS = (3, 4, 4)
_MOST_ROUNDS, _LONGEST_STEP = 100, 0.25
# A round may move things by this many of their posterior standard deviations, and be the last.
_SETTLED = 0.3

# Takes (item, node, 3) parameters, and gives the reference's (item, node) log likelihood.
type Likelihood = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class ItemPosterior:
    """Each item's nodes, and the pooling parameters."""

    theta: np.ndarray  # (item, node, 3)
    # (item, node): with the log prior added, the node's log posterior probability plus a constant.
    log_evidence: np.ndarray
    mode: np.ndarray  # (pooling,)
    root: np.ndarray  # (pooling, pooling): a root of their covariance
    rounds: int

    @cached_property
    def log_weight(self) -> np.ndarray:
        """Each node's log probability, as (item, node), with the pooling at its mode."""
        return self.log_weight_at(self.mode)

    def log_weight_at(self, pooling: np.ndarray) -> np.ndarray:
        """Return the same under other pooling parameters nearby."""
        return log_softmax(self.log_evidence + _log_prior(self.theta, pooling), axis=1)

    def without_each(self, log_m: np.ndarray) -> np.ndarray:
        """Turn (item, node, speaker) log likelihoods into the log weights that leave each out.

        Besides 1 / m, they follow the step that the pooling would take without that speaker.
        """
        slopes = _slopes(self.theta, self.mode)
        pull = np.zeros((len(self.mode), log_m.shape[2]))
        for slope, log_weight, own in zip(slopes, self.log_weight[..., None], log_m, strict=True):
            pull += slope.T @ (softmax(log_weight - own, axis=0) - np.exp(log_weight))
        return (slopes @ self.root).astype(log_m.dtype) @ (self.root.T @ pull).astype(
            log_m.dtype
        ) - log_m

    def mode_under(self, priors: Mapping[str, Prior], power: float) -> np.ndarray:
        """Return where the mode would be with the priors raised to a power."""
        mean, sd = _normals(priors)
        return self.mode + (power - 1) * self.root @ self.root.T @ ((mean - self.mode) / sd**2)


def posterior(
    likelihood: Likelihood, start: np.ndarray, priors: Mapping[str, Prior]
) -> ItemPosterior:
    """Fit, from each item's total count and its rough log rate, as (item, 2), or refuse."""
    unit, weight = _rule(ORDERS)
    (prior_mean, prior_sd), (total, log_rate) = _normals(priors), start.T
    pooling = prior_mean.copy()
    pooling[:2] = log_rate.mean(), np.log(log_rate.std() + 0.1)
    centre = np.column_stack([log_rate, *_usual_logs(log_rate, pooling)])
    root = np.eye(3) * np.column_stack([np.sqrt(2 / total), np.full((len(total), 2), 0.3)])[:, None]
    pace, pooling_pace = _Pace(), _Pace()
    for rounds in range(1, _MOST_ROUNDS + 1):
        theta = centre[:, None] + unit @ root.mT
        log_likelihood = likelihood(theta)
        log_likelihood -= log_likelihood.max(axis=1, keepdims=True)
        log_evidence = log_likelihood + np.log(weight) + (unit**2).sum(axis=1) / 2
        # Fisher scoring. The items' own slopes give the information, since they are independent.
        probability = softmax(log_evidence + _log_prior(theta, pooling), axis=1)
        slopes = np.einsum("ik,ikp->ip", probability, _slopes(theta, pooling))
        covariance = np.linalg.inv(
            len(slopes) * np.cov(slopes.T, bias=True) + np.diag(prior_sd**-2)
        )
        slope = slopes.sum(axis=0) + (prior_mean - pooling) / prior_sd**2
        move = covariance @ slope
        from_mode = np.sqrt(move @ slope)
        # The nodes stand for the posterior only near the pooling that they were placed under.
        pooling = pooling + move * pooling_pace.of(move) / max(
            np.abs(move).max() / _LONGEST_STEP, 1
        )
        step, growth = _towards(log_likelihood + _log_prior(theta, pooling), unit, weight)
        share = pace.of(step)
        step, growth = step * share, growth * share[..., None]
        if max(from_mode, np.abs(step).max(), np.abs(growth).max()) < _SETTLED:
            return ItemPosterior(
                theta, log_evidence, pooling, np.linalg.cholesky(covariance), rounds
            )
        centre, root = centre + (root @ step[..., None])[..., 0], root + root @ growth
    raise RefusalError(
        f"The fit of the vocabulary has not settled after {_MOST_ROUNDS} rounds, so it gives no "
        "LR. Use more reference speakers, or check the table for counts that cannot be right."
    )


class _Pace:
    """The share of each step to take. It halves when a step turns back, which ends any swinging."""

    def __init__(self) -> None:
        self._share, self._last = np.ones(1), np.zeros(1)

    def of(self, step: np.ndarray) -> np.ndarray:
        turns_back = (step * self._last).sum(axis=-1, keepdims=True) < 0
        self._share = np.where(turns_back, self._share / 2, np.minimum(self._share * 1.2, 1))
        self._last = step
        return self._share


def _slopes(theta: np.ndarray, pooling: np.ndarray) -> np.ndarray:
    """Return the slope of each node's log prior, as (item, node, pooling)."""
    size = 1e-4
    rises = [
        _log_prior(theta, pooling + shift) - _log_prior(theta, pooling - shift)
        for shift in size * np.eye(len(pooling))
    ]
    return np.stack(rises, axis=-1) / (2 * size)


def _usual_logs(log_rate: np.ndarray, pooling: np.ndarray) -> list[np.ndarray]:
    """Return the usual log speaker sd and log recording cv of items with these rates."""
    return [
        level + slope * (log_rate - MIDDLE_LOG_RATE)
        for level, slope in (pooling[2:4], pooling[5:7])
    ]


def _log_prior(theta: np.ndarray, pooling: np.ndarray) -> np.ndarray:
    means, log_sds = (pooling[0], *_usual_logs(theta[..., 0], pooling)), pooling[1::3]
    squares = (((theta[..., at] - means[at]) / np.exp(log_sds[at])) ** 2 for at in range(3))
    return -sum(squares) / 2 - log_sds.sum()


def _normals(priors: Mapping[str, Prior]) -> np.ndarray:
    return np.array(
        [[priors[name].parameters[key] for name in POOLING] for key in ("mu", "sigma")], float
    )


def _rule(orders: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return the (node, axis) points and the weights that integrate against a standard normal."""
    points, weights = zip(*map(np.polynomial.hermite_e.hermegauss, orders), strict=True)
    weight = np.prod(list(product(*weights)), axis=1)
    return np.array(list(product(*points))), weight / weight.sum()


def _towards(
    log_density: np.ndarray, unit: np.ndarray, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Newton's step and change of scale for each item, from the mean slope and curvature."""
    # Stein's lemma gives both from the values at the nodes.
    slope = (log_density * weight) @ unit
    curvature = np.tensordot(log_density * weight, np.eye(3) - unit[:, None] * unit[..., None], 1)
    values, axes = np.linalg.eigh(curvature)
    scale = (axes * np.maximum(values, 0.5)[:, None] ** -0.5) @ axes.mT
    step = (scale @ scale @ slope[..., None])[..., 0]
    return step / np.maximum(np.linalg.norm(step, axis=1, keepdims=True) / 2, 1), scale - np.eye(3)
