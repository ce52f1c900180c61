"""LRs from draws when every m is an estimate: E[m(x, y)] / E[m(x) m(y)], as for any model."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from bayes_fvc.inference.draws import BATCHES, Draws, Refit
from bayes_fvc.inference.fitted import PRIOR_POWERS
from bayes_fvc.inference.ratios import SamplePairs, resampled
from bayes_fvc.integration.general.density import Witnessed
from bayes_fvc.integration.general.importance import Integrator
from bayes_fvc.integration.general.units import Units
from bayes_fvc.provenance import digest

# Relative errors. A numerator's is that of its whole sum over draws: 0.013 in log10.
_NUMERATOR_TOLERANCE = 0.03
# These are at one draw. A denominator averages its errors over all the draws.
_DENOMINATOR_TOLERANCE, _SINGLE_DRAW_TOLERANCE = 0.2, 0.05
# LRs under single draws are dear, so many trials share out this many, but each gets the fewest.
_SINGLE_DRAWS_IN_ALL, _FEWEST_SINGLE_DRAWS = 40_000, 400
_MOST_REMEMBERED = 64

# For a set of draws and of trials, each prior power's log LRs and variances.
type Memo = dict[tuple[int, str], dict[float, np.ndarray]]


class EstimatedDraws:
    """One set of draws applied to trials, each under the weights that leave its speakers out."""

    def __init__(
        self, witnessed: Witnessed, source: Draws | Refit, trials: SamplePairs, memo: Memo
    ) -> None:
        self._witnessed, self._source = witnessed, source
        self._points = witnessed.declaration.unconstrained(source.theta)
        known, questioned = Units.of(trials.known), Units.of(trials.questioned)
        self._samples = known + questioned
        self._x, self._y = trials.x, trials.y + len(known)
        self._first = trials.known_speaker[trials.x]
        second = trials.questioned_speaker[trials.y]
        # A same-speaker trial leaves its speaker out once, not twice.
        self._second = np.where(second == self._first, -1, second)
        pool, units = (
            self._samples.pool,
            (self._samples.sizes, self._x, self._y, self._first, second),
        )
        rows = (pool.condition, pool.occasion, pool.n_rows, pool.values, pool.exposure)
        key = (id(source), digest([*units, *rows, *pool.covariates.values()]))
        if key not in memo and len(memo) >= _MOST_REMEMBERED:
            memo.clear()
        self._by_power = memo.setdefault(key, {})
        self._without = None
        if source.log_likelihood is not None:
            # The last row is a stranger's, whose position is -1.
            self._without = np.vstack([-source.log_likelihood.T, np.zeros(len(self._points))])

    def log_lr(self, prior_powers: Sequence[float] = (1.0,)) -> tuple[np.ndarray, np.ndarray]:
        """Return the natural log LRs and their Monte Carlo variances, each as (power, trial).

        Every draw has its own samples, so the batches' spread includes the integration's error.
        """
        if not self._by_power.keys() >= set(prior_powers):
            powers = sorted({1.0, *PRIOR_POWERS, *prior_powers})
            self._by_power |= dict(zip(powers, np.stack(self._log_lr(powers), axis=1), strict=True))
        log_lr, variance = np.stack([self._by_power[power] for power in prior_powers], axis=1)
        return log_lr, variance

    def _log_lr(self, prior_powers: Sequence[float]) -> tuple[np.ndarray, np.ndarray]:
        n_draws, samples, x, y = len(self._points), self._samples, self._x, self._y
        integrator = Integrator(self._witnessed, samples, self._points, np.random.default_rng(0))
        alone = integrator.each_draw(samples, _DENOMINATOR_TOLERANCE).log_m
        tilt = np.outer(self._source.log_prior, np.array(prior_powers) - 1)
        in_batch = np.arange(n_draws)[:, None] * BATCHES // n_draws == np.arange(BATCHES)
        summing = (np.exp(tilt - tilt.max(axis=0))[:, :, None] * in_batch[:, None]).reshape(
            n_draws, -1
        )

        def summed(terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            peak = terms.max(axis=1, keepdims=True)
            sums = (np.exp(terms - peak) @ summing).reshape(len(terms), -1, BATCHES)
            return np.log(sums.sum(axis=2)) + peak, sums / sums.sum(axis=2, keepdims=True)

        log_lr, variance = np.empty((2, len(x), len(prior_powers)))
        for pairs in integrator.for_sums(
            samples.joined(x, y), _NUMERATOR_TOLERANCE, self._log_weights
        ):
            chosen, log_weight = pairs.units, self._log_weights(pairs.units)
            numerator, above = summed(log_weight + pairs.log_m)
            denominator, below = summed(log_weight + alone[x[chosen]] + alone[y[chosen]])
            log_lr[chosen] = numerator - denominator
            variance[chosen] = np.square(above - below).sum(axis=2) * BATCHES / (BATCHES - 1)
        return log_lr.T, variance.T

    def log_lr_draws(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return (trial, draw) natural log LRs under single draws, resampled by their weights."""
        samples, x, y = self._samples, self._x, self._y
        wanted = max(_SINGLE_DRAWS_IN_ALL // len(x), _FEWEST_SINGLE_DRAWS)
        kept = slice(None, None, max(len(self._points) // wanted, 1))
        integrator = Integrator(self._witnessed, samples, self._points[kept], rng)
        alone = integrator.each_draw(samples, _SINGLE_DRAW_TOLERANCE / 2).log_m
        joint = integrator.each_draw(samples.joined(x, y), _SINGLE_DRAW_TOLERANCE).log_m
        log_weight = self._log_weights(np.arange(len(x)))[:, kept]
        return resampled(joint - alone[x] - alone[y], log_weight, n_draws, rng)

    def _log_weights(self, trials: np.ndarray) -> np.ndarray:
        own = np.broadcast_to(self._source.log_weight, (len(trials), len(self._points)))
        if self._without is None:
            return own
        return own + self._without[self._first[trials]] + self._without[self._second[trials]]
