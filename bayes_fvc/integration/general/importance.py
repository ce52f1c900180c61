"""m for many units at many draws of theta, sampled until its measured error is small."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np
from arviz_stats.base import array_stats

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.general.declaration import Declaration
from bayes_fvc.integration.general.density import Density, Witnessed
from bayes_fvc.integration.general.independence import check_independence
from bayes_fvc.integration.general.modes import times
from bayes_fvc.integration.general.proposals import Landscape, Proposal, information_of
from bayes_fvc.integration.general.units import Units
from bayes_fvc.integration.general.variables import Declare
from bayes_fvc.threads import blocks

# Each round has this many times the samples, and the groups of draws, of the one before.
_GROWTH, _ROUNDS = 4, 4
# After the last round, an error of up to this many tolerances is reported and not refused.
_LENIENCE = 3.0
# About what a good proposal's weights have, relative to their squared mean.
_USUAL_VARIANCE = 0.5
# A call costs as much as a few hundred units do, and a few thousand fit the processor's cache.
_FEWEST_IN_CALL, _MOST_IN_CALL = 256, 2048
_MOST_ANCHORS, _RANDOM_STARTS = 6, 4
_TAIL_SAMPLES, _MAX_PARETO_K = 256, 0.7
# Above this share of the samples, an effective sample size needs no Pareto k to confirm it.
_SAFE_SHARE = 0.15
# In natural logs below a unit's largest m. Draws that lie deeper still need not be told apart.
_DEEPEST = 30.0

# Gives (unit, draw) log weights for the units at some positions.
type LogWeights = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True)
class Estimate:
    """An unbiased m for some of the units, from samples that no other estimate shares."""

    units: np.ndarray  # positions
    log_m: np.ndarray  # (unit, draw)
    variance: np.ndarray  # (unit, draw), relative to the square of m
    own: np.ndarray  # (unit, draw, value): a sample chosen by its weight, if that was asked for

    def take(self, chosen: np.ndarray) -> Estimate:
        return Estimate(*(each[chosen] for each in vars(self).values()))

    def error(self, log_weights: LogWeights | None) -> np.ndarray:
        """Return each unit's relative error: in a weighted sum over draws, or else at one draw."""
        if log_weights is None:
            return np.sqrt(self.variance.mean(axis=1))
        terms = self.log_m + log_weights(self.units)
        with np.errstate(invalid="ignore"):
            shares = np.exp(terms - terms.max(axis=1, keepdims=True))
        return np.sqrt(np.einsum("ud,ud,ud->u", shares, shares, self.variance)) / shares.sum(axis=1)


class Integrator:
    """Integrates units' own values out at (draw, value) `points` of unconstrained theta."""

    def __init__(
        self, witnessed: Witnessed, units: Units, points: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Any units that are integrated later must be made of these units' recordings."""
        self._witnessed, self._points, self._rng = witnessed, np.ascontiguousarray(points), rng
        self._middle, recordings = points.mean(axis=0), units.apart()
        density = Density(witnessed, recordings)
        self._information = information_of(density, self._middle)
        density.use(self._information)
        alone = Landscape(density, self._middle, rng)
        level = alone.density.n_speaker_level
        self._anchor = np.zeros((len(units.pool), level))
        self._anchor[recordings.members] = alone.peaks[0].centre[:, :level]
        self._bends = _bends(alone, self._points, rng)

    def each_draw(self, units: Units, tolerance: float, with_own: bool = False) -> Estimate:
        """Return every unit's m, with a relative error within `tolerance` at a typical draw."""
        pieces = list(self._estimates(units, tolerance, None, with_own))
        widest = max(each.own.shape[2] for each in pieces)
        own = [
            np.pad(each.own, [(0, 0), (0, 0), (0, widest - each.own.shape[2])]) for each in pieces
        ]
        arrays = (
            np.concatenate([getattr(each, name) for each in pieces])
            for name in ("units", "log_m", "variance")
        )
        positions, log_m, variance = arrays
        return Estimate(positions, log_m, variance, np.concatenate(own)).take(np.argsort(positions))

    def for_sums(
        self, units: Units, tolerance: float, log_weights: LogWeights
    ) -> Iterator[Estimate]:
        """Yield m for some units at a time, each weighted sum over draws within `tolerance`."""
        return self._estimates(units, tolerance, log_weights, with_own=False)

    def _density(self, units: Units) -> Density:
        return Density(self._witnessed, units, self._information)

    def _estimates(
        self, units: Units, tolerance: float, log_weights: LogWeights | None, with_own: bool
    ) -> Iterator[Estimate]:
        averaged = 1 if log_weights is None else len(self._points)
        least = max(
            ceil(_USUAL_VARIANCE / tolerance**2 / averaged), 2, _FEWEST_IN_CALL // len(units)
        )
        waiting, features = np.arange(len(units)), self._bends
        for effort in range(_ROUNDS):
            groups = _groups(features, _GROWTH ** (effort + 1))
            allowed = tolerance * (_LENIENCE if effort == _ROUNDS - 1 else 1)
            failed, heights, worst = [], [], (0.0, 0.0)
            for chosen in np.array_split(waiting, ceil(len(waiting) / _MOST_IN_CALL)):
                samples = least * _GROWTH**effort
                estimate, pareto_k = self._round(units, chosen, groups, samples, effort, with_own)
                error = estimate.error(log_weights)
                passed = (error <= allowed) & (pareto_k <= _MAX_PARETO_K)
                if passed.any():
                    yield estimate if passed.all() else estimate.take(passed)
                failed.append(chosen[~passed])
                heights.append(estimate.log_m[~passed][:_FEWEST_IN_CALL].copy())
                worst = (
                    max(worst[0], np.nan_to_num(error, nan=np.inf).max()),
                    max(worst[1], pareto_k.max()),
                )
            if not len(waiting := np.concatenate(failed)):
                return
            features = _with_heights(self._bends, np.vstack(heights))
        members, pool = units.take(waiting[:1]).members, units.pool
        named = " with ".join(f"{pool.speaker[at]} ({pool.recording[at]})" for at in members[:4])
        raise RefusalError(
            f"'{"', '".join(self._witnessed.declaration.roles.own)}' cannot be integrated out for "
            f"{named}: after {_ROUNDS} ever harder rounds the relative error is {worst[0]:.2g} and "
            f"the weights' Pareto k is {worst[1]:.2f}, so there is no LR. Check that the model "
            "allows these rows. Fewer values a speaker, or a non-centred form, are easier to "
            "integrate."
        )

    def _round(
        self,
        units: Units,
        chosen: np.ndarray,
        groups: Sequence[np.ndarray],
        samples: int,
        effort: int,
        with_own: bool,
    ) -> tuple[Estimate, np.ndarray]:
        """Return an estimate from at least so many samples a draw, and each unit's Pareto k."""
        units, n_units, rng = units.take(chosen), len(chosen), self._rng
        density = self._density(units)
        anchors = [
            self._anchor[units.members[units.starts + number % units.sizes]]
            for number in range(min(units.sizes.max(), _MOST_ANCHORS * (effort + 1)))
        ]
        n_random = _RANDOM_STARTS * (effort + (n_units <= _FEWEST_IN_CALL))
        search = partial(Landscape, density, rng=rng, anchors=anchors, n_random=n_random)
        # Modes come and go with theta, so hard units get a search for each group of draws.
        shared = None if effort else search(self._middle)
        calls = ceil(samples / max(_MOST_IN_CALL // n_units, 1))
        copies = ceil(samples / calls)
        if copies > 1:
            density = self._density(units.take(np.tile(np.arange(n_units), copies)))
        shape = (len(self._points), n_units)
        log_m, variance, tails = np.empty(shape), np.empty(shape), []
        own = np.zeros((*shape, density.present.shape[1] if with_own else 0))
        for count, group in enumerate(groups):
            points = self._points[group]
            landscape = shared or search(points.mean(axis=0), hard=True)
            proposal = Proposal(landscape, points, with_ridge=effort > 0)
            sampler = _Sampler(proposal, density, points, n_units, rng)
            for block in blocks(len(group), calls * copies * n_units):
                terms, values = sampler.weighted(range(len(group))[block], calls, with_own)
                log_m[group[block]], variance[group[block]] = _mean(terms)
                if with_own:
                    picked = (terms + rng.gumbel(size=terms.shape)).argmax(axis=1)
                    own[group[block]] = np.take_along_axis(values, picked[:, None, :, None], 1)[
                        :, 0
                    ]
            if count % max(len(groups) // _GROWTH, 1) == 0:  # a few draws show the weights' tail
                repeats = ceil(_TAIL_SAMPLES * _GROWTH**effort / min(len(groups), _GROWTH) / copies)
                (tail,), _ = sampler.weighted([int(rng.integers(len(group)))], repeats, False)
                tails.append(tail - NUMPY.logsumexp(tail, axis=0))
        estimate = Estimate(chosen, log_m.T.copy(), variance.T.copy(), own.swapaxes(0, 1))
        return estimate, _pareto_k(np.vstack(tails))


@dataclass(frozen=True)
class _Sampler:
    """Draws from one group's proposal. Its density may hold several copies of the units."""

    proposal: Proposal
    density: Density
    points: np.ndarray
    n_units: int
    rng: np.random.Generator

    def weighted(
        self, draws: Sequence[int], calls: int, with_own: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return (draw, sample, unit) log weights and, `with_own`, the samples' values."""
        density = self.density
        terms = np.empty((len(draws), calls, len(density.sizes)))
        values = np.empty((*terms.shape, density.present.shape[1] if with_own else 0))
        for at, call in np.ndindex(len(draws), calls):
            log_proposal = self.proposal.draw(draws[at], self.rng, density.own)
            terms[at, call] = density.log_density(self.points[draws[at]]) - log_proposal.ravel()
            if with_own:
                values[at, call] = density.declared(self.points[draws[at]])
        terms = _possible(terms.reshape(len(draws), -1, self.n_units))
        return terms, values.reshape(*terms.shape, values.shape[-1])


def log_marginal(
    declare: Declare,
    recordings: Recordings,
    theta: Mapping[str, np.ndarray],
    tolerance: float = 0.01,
    seed: int = 0,
    conditions: Sequence[str] | None = None,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each speaker's natural log m and its standard error, both as (speaker, draw).

    `theta` has each free population variable, with a leading axis of draws.
    """
    declaration = Declaration(declare, recordings, conditions)
    check_independence(declaration)
    speakers, points = declaration.speakers, declaration.unconstrained(theta)
    integrator = Integrator(Witnessed(declaration), speakers, points, np.random.default_rng(seed))
    estimate = integrator.each_draw(speakers, tolerance)
    return estimate.log_m, np.sqrt(estimate.variance)


def _possible(log_weights: np.ndarray) -> np.ndarray:
    """Give no weight to a sample so far out that its density overflowed."""
    return np.where(np.isfinite(log_weights), log_weights, -1e300)


def _mean(log_weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Average (draw, sample, unit) weights. Return the log, and its relative variance."""
    peak, n_samples = log_weights.max(axis=1), log_weights.shape[1]
    weights = np.exp(log_weights - peak[:, None])
    total = weights.sum(axis=1)
    spread = n_samples * np.einsum("dsu,dsu->du", weights, weights) / total**2 - 1
    variance = np.where(peak > -1e300, np.maximum(spread, 0) / (n_samples - 1), 1.0)
    return peak + np.log(total / n_samples), variance


def _pareto_k(log_weights: np.ndarray) -> np.ndarray:
    """Return the k of each unit's (sample, unit) weights, or 0 where they are plainly safe."""
    weights = np.exp(log_weights)
    doubtful = weights.sum(axis=0) ** 2 < _SAFE_SHARE * len(weights) * (weights**2).sum(axis=0)
    pareto_k = np.zeros(weights.shape[1])
    for unit in np.flatnonzero(doubtful):
        pareto_k[unit] = array_stats.psislw(-log_weights[:, unit])[1]  # psislw negates its input
    return np.nan_to_num(pareto_k, nan=np.inf)


def _bends(alone: Landscape, points: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Return (draw, unit) log curvatures. Draws that are alike in these can share a proposal."""
    density, peak = alone.density, alone.peaks[0]
    step = times(peak.root, rng.standard_normal(peak.centre.shape))
    heights = []
    for values in (peak.centre - step, peak.centre, peak.centre + step):
        density.own[:] = values[density.present]
        heights.append(np.array([density.log_density(point)[:_FEWEST_IN_CALL] for point in points]))
    with np.errstate(invalid="ignore"):
        bend = np.nan_to_num(2 * heights[1] - heights[0] - heights[2])
    return np.log(np.clip(bend, 0.01, 1e12))


def _with_heights(bends: np.ndarray, log_m: np.ndarray) -> np.ndarray:
    """Add hard units' (unit, draw) log m, which tells apart draws that differ only in the tails."""
    log_m = log_m[:: ceil(len(log_m) / _FEWEST_IN_CALL)]
    below_top = np.maximum(log_m - log_m.max(axis=1, keepdims=True), -_DEEPEST)
    return np.hstack([bends / np.sqrt(bends.shape[1]), below_top.T / np.sqrt(len(log_m))])


def _groups(features: np.ndarray, count: int) -> list[np.ndarray]:
    """Split the draws by cutting the most scattered group across its longest axis, repeatedly."""
    groups, scatter = [np.arange(len(features))], [np.inf]
    while len(groups) < min(count, len(features)) and max(scatter) > 0:
        widest = int(np.argmax(scatter))
        group, _ = groups.pop(widest), scatter.pop(widest)
        offsets = features[group] - features[group].mean(axis=0)
        along = offsets @ np.linalg.eigh(offsets.T @ offsets)[1][:, -1]
        cut = int(np.clip(np.sum(along < 0), 1, len(group) - 1))
        for half in np.split(group[np.argsort(along)], [cut]):
            groups.append(np.sort(half))
            scatter.append(features[half].var(axis=0).sum() * len(half))
    return groups
