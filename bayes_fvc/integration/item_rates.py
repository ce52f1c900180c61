"""One vocabulary item's counts, with a speaker's own values integrated out.

A recording's Gamma factor integrates to a negative binomial, and the speaker's normal value is
summed on an even grid. `theta` is (node, 3): the logs of the item's rate, of its speaker sd and of
its recording cv. m is the density of one speaker's counts, less a term that no parameter touches.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln

# The grid's ends in the speaker's standard deviations, and its step in those of the narrowest
# integrand. At that step the sum of a normal curve is wrong by under a thousandth.
_LOWEST, _HIGHEST, _STEP = -4.8, 6.0, 1.5
# Likelihoods are held in single precision, which is three times as fast. This log of the least
# share of a peak keeps every product of two in range.
_FLOOR = -30.0


@dataclass(frozen=True)
class Tally:
    """One item in some recordings, which are in the order of their samples.

    With a leading axis of nodes, each node has an item of its own.
    """

    count: np.ndarray  # (recording,)
    words: np.ndarray  # (recording,): times the item's factor for the recording's condition
    first: np.ndarray  # (sample,): its first recording

    def by_sample(self, values: np.ndarray) -> np.ndarray:
        """Sum along the last axis, from recordings to samples."""
        if len(self.first) == self.count.shape[-1]:
            return values
        sizes = np.diff(self.first, append=self.count.shape[-1])
        # Several times as fast as `reduceat`, since samples are short.
        total = values.take(self.first, axis=-1)
        for later in range(1, sizes.min()):
            total += values.take(self.first + later, axis=-1)
        for later in range(sizes.min(), sizes.max()):
            total[..., sizes > later] += values.take(self.first[sizes > later] + later, axis=-1)
        return total


@dataclass(frozen=True)
class Profiles:
    """Each sample's likelihood along the grid of a speaker's standardised value, z."""

    z: np.ndarray  # (grid,)
    prior: np.ndarray  # (grid,)
    curve: np.ndarray  # (grid, node, sample): the likelihood over its peak
    area: np.ndarray  # (node, sample): its mean under the prior
    log_m: np.ndarray  # (node, sample)

    @classmethod
    def of(cls, theta: np.ndarray, sides: Sequence[Tally]) -> list[Profiles]:
        """Lay the sides on one grid, which is fine enough for a sample of each taken together."""
        sd, shape = np.exp(theta[:, 1]), np.exp(-2 * theta[:, 2:])
        precision = 1 + sd**2 * sum(_most_information(side, shape) for side in sides)
        z = np.arange(_LOWEST, _HIGHEST, min(_STEP / np.sqrt(precision.max()), 1.2))
        log_odds = theta[:, 0] - sd**2 / 2 + 2 * theta[:, 2] + sd * z[:, None]
        return [cls._laid(side, z, log_odds, shape) for side in sides]

    def mean_z(self) -> np.ndarray:
        """Return the posterior mean of z, as (node, sample)."""
        return np.tensordot(self.prior * self.z, self.curve, 1) / self.area

    @classmethod
    def _laid(cls, side: Tally, z: np.ndarray, log_odds: np.ndarray, shape: np.ndarray) -> Profiles:
        prior = np.exp(-(z**2) / 2)
        # Odds relative to the grid's middle keep the terms small, and so precise.
        total, middle = side.by_sample(side.count), log_odds[len(z) // 2]
        terms = _single(np.exp(log_odds))[..., None] * _single(side.words)
        np.log1p(terms, out=terms)
        terms *= _single(-side.count - shape)
        terms = side.by_sample(terms)
        terms += _single(log_odds - middle)[..., None] * _single(total)
        peak = terms.max(axis=0)
        terms -= peak
        np.exp(np.maximum(terms, _FLOOR, out=terms), out=terms)
        prior = _single(prior / prior.sum())
        area = np.tensordot(prior, terms, 1)
        rising = side.by_sample(_log_rising(shape, side.count))
        return cls(z, prior, terms, area, rising + middle[:, None] * total + peak + np.log(area))


def log_lrs(
    known: Profiles, questioned: Profiles, known_weight: np.ndarray, questioned_weight: np.ndarray
) -> np.ndarray:
    """Return log E[m(x, y)] / E[m(x) m(y)] for all pairs, under (node, sample) log weights."""
    first, second = (
        _single(np.exp(np.maximum(logs - logs.max(axis=0), _FLOOR)))
        for logs in (known_weight + known.log_m, questioned_weight + questioned.log_m)
    )
    left, right = known.curve * (first / known.area), questioned.curve * (second / questioned.area)
    left *= known.prior[:, None, None]
    together = left.reshape(-1, left.shape[2]).T @ right.reshape(-1, right.shape[2])
    return np.log(np.maximum(together / (first.T @ second), np.exp(np.float32(2 * _FLOOR))))


def lr_by_node(known: Profiles, questioned: Profiles, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return m(x, y) / m(x) m(y) for some pairs, as (pair, node)."""
    product = known.curve.take(x, axis=2) * questioned.curve.take(y, axis=2)
    together = np.tensordot(known.prior, product, 1).astype(float)
    return (together / known.area[:, x] / questioned.area[:, y]).T


def averaged(lr: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
    """Return the log of the LRs' weighted mean over the last axis, which runs over nodes."""
    weight = np.exp(log_weight - log_weight.max(axis=-1, keepdims=True))
    return np.log((weight * lr).sum(axis=-1) / weight.sum(axis=-1))


def _log_rising(shape: np.ndarray, count: np.ndarray) -> np.ndarray:
    if count.ndim > 1:
        return gammaln(count + shape) - gammaln(shape)
    distinct, which = np.unique(count, return_inverse=True)
    return (gammaln(distinct + shape) - gammaln(shape))[:, which]


def _most_information(side: Tally, shape: np.ndarray) -> np.ndarray:
    """Return, by node, the greatest curvature of a sample's log likelihood in its log rate."""
    count = side.count + 0.5
    return side.by_sample(count * shape / (count + shape)).max(axis=1)


def _single(values: np.ndarray) -> np.ndarray:
    return values.astype(np.float32)
