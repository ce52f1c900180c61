"""LRs from one factor's draws: E[m(x, y)] / E[m(x) m(y)], with speakers left out by weights."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.draws import BATCHES, Draws, FactorFit, Refit
from bayes_fvc.integration.arrays import NUMPY, log_dot
from bayes_fvc.integration.factor import (
    Factor,
    Pairing,
    count_draws,
    outer_draws,
    take_draws,
)
from bayes_fvc.threads import blocks, in_threads

# In natural logs. An LR has three integrals, so its error stays well under 0.01 in log10.
_GRID_TOLERANCE = 0.003
_NUMBERS_AT_ONCE = 12_000_000
# Each thread also holds about a dozen arrays as long as the trials. Together they get a gigabyte.
_NUMBERS_A_TRIAL, _NUMBERS_IN_ALL = 12, 125_000_000


@dataclass(frozen=True)
class SamplePairs:
    """Pairs of samples, with each sample's speaker as a position in the reference, or -1."""

    known: Recordings
    questioned: Recordings
    known_speaker: np.ndarray  # (known sample,)
    questioned_speaker: np.ndarray  # (questioned sample,)
    x: np.ndarray  # (trial,): the known sample
    y: np.ndarray  # (trial,): the questioned sample

    def take(self, chosen: np.ndarray) -> SamplePairs:
        """Keep some trials, and only the samples that they use."""
        (used_x, x), (used_y, y) = (
            np.unique(side[chosen], return_inverse=True) for side in (self.x, self.y)
        )
        return SamplePairs(
            self.known.take(np.isin(self.known.sample, used_x)),
            self.questioned.take(np.isin(self.questioned.sample, used_y)),
            self.known_speaker[used_x],
            self.questioned_speaker[used_y],
            x,
            y,
        )


class WeightedDraws:
    """One set of draws applied to trials, each under the weights that leave its speakers out."""

    def __init__(
        self,
        factor: Factor,
        conditions: Sequence[str],
        source: Draws | Refit,
        trials: SamplePairs,
    ) -> None:
        theta, log_likelihood, self._log_prior = (
            source.theta,
            source.log_likelihood,
            source.log_prior,
        )
        self._factor, self._theta, self._trials = factor, theta, trials
        sides = [factor.observe(side, conditions) for side in (trials.known, trials.questioned)]
        grid = factor.grid(outer_draws(theta), sides, None, _GRID_TOLERANCE, paired=True)
        self._sides = [side | grid for side in sides]
        self._width = sum(factor.numbers_per_draw(side) for side in self._sides)
        self._n_draws = count_draws(theta)
        self._known_weight, self._questioned_weight = (
            self._log_weights(log_likelihood, speaker)
            for speaker in (trials.known_speaker, trials.questioned_speaker)
        )
        self._known_weight += source.log_weight
        first, second = trials.known_speaker[trials.x], trials.questioned_speaker[trials.y]
        # A same-speaker trial leaves its speaker out once, not twice.
        self._same = np.flatnonzero((first == second) & (first >= 0))

    def log_lr(self, prior_powers: Sequence[float] = (1.0,)) -> tuple[np.ndarray, np.ndarray]:
        """Return the natural log LRs and their Monte Carlo variances, each as (power, trial).

        A power other than 1 reweights the draws as if the priors were raised to it.
        """
        sums = np.empty((2, BATCHES, len(prior_powers), len(self._trials.x)))
        edges = np.linspace(0, self._n_draws, BATCHES + 1).astype(int)

        def add_batch(batch: int) -> None:
            for count, (draws, pairing) in enumerate(self._pairings(*edges[batch : batch + 2])):
                for row, power in enumerate(prior_powers):
                    terms = self._sums(pairing, draws, (power - 1) * self._log_prior[draws])
                    sums[:, batch, row] = (
                        np.logaddexp(sums[:, batch, row], terms) if count else terms
                    )

        held = 2 * min(self._width * edges[1], _NUMBERS_AT_ONCE) + _NUMBERS_A_TRIAL * sums.shape[3]
        in_threads(add_batch, range(BATCHES), most=max(_NUMBERS_IN_ALL // held, 2))
        log_lr, variance = np.empty((2, *sums.shape[2:]))
        for block in blocks(sums.shape[3], 2 * BATCHES):
            totals = NUMPY.logsumexp(sums[..., block], axis=1, keepdims=True)
            numerator_share, denominator_share = np.exp(sums[..., block] - totals)
            log_lr[:, block] = totals[0, 0] - totals[1, 0]
            variance[:, block] = ((numerator_share - denominator_share) ** 2).sum(axis=0)
        return log_lr, variance * BATCHES / (BATCHES - 1)

    def log_lr_draws(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return (trial, draw) natural log LRs under single draws, resampled by their weights."""
        x, y = self._trials.x, self._trials.y
        per_draw = np.hstack(
            [
                pairing.log_joint(x, y) - pairing.known[x] - pairing.questioned[y]
                for _, pairing in self._pairings(0, self._n_draws)
            ]
        )
        log_weight = self._known_weight[x] + self._questioned_weight[y]
        log_weight[self._same] = self._known_weight[x[self._same]]
        return resampled(per_draw, log_weight, n_draws, rng)

    def _log_weights(self, log_likelihood: np.ndarray | None, speaker: np.ndarray) -> np.ndarray:
        if log_likelihood is None:
            return np.zeros((len(speaker), self._n_draws))
        return np.where(speaker[:, None] >= 0, -log_likelihood.T[speaker].astype(float), 0.0)

    def _pairings(self, start: int, stop: int) -> Iterator[tuple[slice, Pairing]]:
        for block in blocks(stop - start, self._width, _NUMBERS_AT_ONCE):
            draws = slice(start + block.start, min(start + block.stop, stop))
            yield draws, self._factor.pairing(take_draws(self._theta, draws), *self._sides)

    def _sums(self, pairing: Pairing, draws: slice, tilt: np.ndarray) -> np.ndarray:
        x, y, same = self._trials.x, self._trials.y, self._same
        known, questioned = self._known_weight[:, draws] + tilt, self._questioned_weight[:, draws]
        numerator = pairing.log_weighted_sum(known, questioned, x, y)
        denominator = log_dot(known + pairing.known, questioned + pairing.questioned, x, y)
        x, y = x[same], y[same]
        numerator[same] = NUMPY.logsumexp(known[x] + pairing.log_joint(x, y), axis=1)
        apart = pairing.known[x] + pairing.questioned[y]
        denominator[same] = NUMPY.logsumexp(known[x] + apart, axis=1)
        return np.stack([numerator, denominator])


def resampled(
    per_draw: np.ndarray, log_weight: np.ndarray, n_draws: int, rng: np.random.Generator
) -> np.ndarray:
    """Choose `n_draws` of each trial's (trial, draw) values, by their weights."""
    cumulative = np.exp(log_weight - log_weight.max(axis=1, keepdims=True)).cumsum(axis=1)
    # Shuffled, so that adding up factors pairs their draws at random.
    levels = (rng.permutation(n_draws) + 0.5) / n_draws
    chosen = [np.searchsorted(row, levels * row[-1]) for row in cumulative]
    return np.take_along_axis(per_draw, np.array(chosen), axis=1)


def by_posterior(fit: FactorFit, trials: SamplePairs) -> Iterator[tuple[np.ndarray, Draws | Refit]]:
    """Yield the positions of the trials that each set of draws serves, with those draws."""
    served_by = np.zeros(len(trials.x), dtype=np.int16)
    if fit.refits:
        n_speakers = fit.draws.log_likelihood.shape[1]
        plan = np.zeros((n_speakers + 1, n_speakers + 1), dtype=np.int16)
        for number, refit in enumerate(fit.refits, start=1):
            first, second = refit.pairs.T
            plan[first, second] = plan[second, first] = number
        # The last row and column stand for a stranger, who leaves only the other speaker out.
        plan[-1] = plan[:, -1] = np.diag(plan).copy()
        served_by = plan[trials.known_speaker[trials.x], trials.questioned_speaker[trials.y]]
    sources: list[Draws | Refit] = [fit.draws, *fit.refits]
    for number, source in enumerate(sources):
        chosen = np.flatnonzero(served_by == number)
        if len(chosen):
            yield chosen, source
