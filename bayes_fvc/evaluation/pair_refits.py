"""The line for every pair of speakers, fitted without them, at a cost linear in the trials.

The gradient and Hessian of a pair's loss at the whole fit are exact, and cheap: the totals minus
the two speakers' shares. Only what lies beyond that quadratic, which includes any change in the
trials' weights, needs a pass over trials, and a thinned set of them estimates it. Each pair is
solved on larger and larger sets until two answers agree. The last set is all the trials, which is
an ordinary refit.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csc_array
from scipy.special import expit

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.fusion import Lines, WholeFit, fit_whole, penalty, require_finite
from bayes_fvc.evaluation.leverage import SameSpeakerRanks
from bayes_fvc.evaluation.logistic import (
    MAX_STEPS,
    MAX_STEPS_THINNED,
    VALUES_AT_ONCE,
    Design,
    inverse,
    minimise,
)
from bayes_fvc.threads import blocks

# Two answers agree when no ln LR of the pair can differ by more: 0.002 in log10.
_AGREEMENT = 0.005
_FIRST_SIZE, _GROWTH = 256, 4
# Up to this many pairs times trials, refitting every pair to full precision takes no time.
_SMALL = 500_000
# A new whole fit and its sums cost about as much as this many passes over the trials.
_PASSES_PER_WHOLE_FIT = 100
_TERMS_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Pairs:
    first: np.ndarray  # (pair,)
    second: np.ndarray  # (pair,): equal to `first` for a same-speaker trial

    def __len__(self) -> int:
        return len(self.first)

    def take(self, chosen: np.ndarray | slice) -> Pairs:
        return Pairs(self.first[chosen], self.second[chosen])

    def spared(self, design: Design) -> np.ndarray:
        """Return a (pair, trial) mask of the trials that involve neither speaker."""
        first, second = self.first[:, None], self.second[:, None]
        spared = design.first != first
        spared &= design.second != first
        spared &= design.first != second
        spared &= design.second != second
        return spared


def refit_pairs(whole: WholeFit, pairs: Pairs, reach: np.ndarray, slack: np.ndarray) -> Lines:
    """Return each pair's line.

    `reach` is the largest `WholeFit.reach` among the pair's trials. Any line that is closer to the
    whole fit than `slack`, in `WholeFit.length`, gives the pair the same LRs.
    """
    design = whole.design
    lines = whole.line.take(np.zeros(len(pairs), dtype=int))
    coefficients = np.tile(whole.coefficients, (len(pairs), 1))
    quadratic_only, refitter = coefficients.copy(), _Refitter(whole)
    small = len(pairs) * len(design) <= _SMALL
    tolerance = np.full(len(pairs), 1e-7) if small else 0.005 / np.sqrt(reach)
    todo, size = np.arange(len(pairs)), len(design) if small else 0
    comparable = np.zeros(len(pairs), dtype=bool)
    # The curvature lies in the trials whose LR is near 1. A misleading trial matters too, if it is
    # so far out that its weight changes from pair to pair.
    is_far = whole.leverage_weights(design) < 1
    ease = np.where(is_far, np.maximum(design.sign * whole.ln_lr, 0.0), np.abs(whole.ln_lr))
    while len(todo):
        sample = design if 2 * size >= len(design) else whole.thinned(size, ease)
        sample_sums = None if sample is design else refitter.derivative_sums(sample)
        settled = np.zeros(len(pairs), dtype=bool)
        for batch in blocks(len(todo), 10 + whole.hessian.size, _TERMS_AT_ONCE):
            chosen = todo[batch]
            found, new, converged = refitter.refit(
                pairs.take(chosen), sample, sample_sums, coefficients[chosen], tolerance[chosen]
            )
            if size == 0:
                quadratic_only[chosen] = found
            # Two answers can agree by luck, so a sample is never trusted beyond its sampling error.
            luck = 2 * whole.length(found - quadratic_only[chosen]) / np.sqrt(size + 1)
            error = np.maximum(whole.length(found - coefficients[chosen]), luck)
            is_level = whole.length(found - whole.coefficients) + 2 * error < slack[chosen]
            agreed = (reach[chosen] * error <= _AGREEMENT) | is_level
            agreed &= comparable[chosen] & converged
            settled[chosen], comparable[chosen] = agreed | (sample is design), converged
            coefficients[chosen[converged]] = found[converged]
            lines.put(chosen, new)
        todo, size = todo[~settled[todo]], max(_FIRST_SIZE, _GROWTH * size)
        if size > _GROWTH * _FIRST_SIZE:
            todo = _restart_without_influential(whole, pairs, reach, todo, size, lines)
    return lines


def _restart_without_influential(
    whole: WholeFit, pairs: Pairs, reach: np.ndarray, todo: np.ndarray, size: int, lines: Lines
) -> np.ndarray:
    """Give a speaker who unsettles very many pairs a whole fit of their own. Return the rest."""
    design = whole.design
    while len(todo):
        left = pairs.take(todo)
        count = np.bincount(np.concatenate([left.first, left.second]), None, design.n_speakers)
        count *= design.has_same  # whoever is already out has no trials left
        speaker = int(count.argmax())
        if count[speaker] * min(size, len(design)) < _PASSES_PER_WHOLE_FIT * len(design):
            break
        theirs = (left.first == speaker) | (left.second == speaker)
        others = design.take((design.first != speaker) & (design.second != speaker))
        restart = fit_whole(others, whole.with_prior)
        # No trial reaches further under the new Hessian than its largest stretch allows.
        stretch = np.linalg.eigvals(inverse(restart.hessian) @ whole.hessian).real.max()
        chosen = todo[theirs]
        further, no_slack = reach[chosen] * stretch**0.5, np.zeros(len(chosen))
        lines.put(chosen, refit_pairs(restart, pairs.take(chosen), further, no_slack))
        todo = todo[~theirs]
    return todo


class _Refitter:
    """The exact sums at a whole fit, and the refits that they correct."""

    def __init__(self, whole: WholeFit) -> None:
        self.whole = whole
        self.powers = _SumsWithout(whole.design, lambda trials: trials.powers)
        self.ranks = SameSpeakerRanks(whole.design)

    @cached_property
    def derivatives(self) -> _SumsWithout:
        return self.derivative_sums(self.whole.design)

    def derivative_sums(self, design: Design) -> _SumsWithout:
        return _SumsWithout(design, partial(_derivative_terms, self.whole))

    def refit(
        self,
        pairs: Pairs,
        sample: Design,
        sample_sums: _SumsWithout | None,
        start: np.ndarray,
        tolerance: np.ndarray,
    ) -> tuple[np.ndarray, Lines, np.ndarray]:
        """Return the pairs' coefficients, their lines, and which of them converged."""
        whole, size = self.whole, start.shape[1]
        powers = self.powers.without(pairs)
        if powers[:, :, 0].min() < 0.5:
            raise RefusalError(
                "Leaving out one pair of speakers leaves no different-speaker trials to calibrate "
                "on. Compare more of the speakers with one another."
            )
        class_weight = 0.5 / powers[:, :, 0]
        usual = self.ranks.usual_range(
            pairs.first, pairs.second, powers[:, 1], self.powers.total[1]
        )
        quadratic = penalty(usual if whole.with_prior else None, start.shape)
        linear = np.zeros_like(start)
        if sample_sums is not None:
            missed = self.derivatives.without(pairs) - sample_sums.without(pairs)
            missed = np.einsum("pc,pct->pt", class_weight, missed).reshape(-1, size + 1, size)
            quadratic += missed[:, 1:]
            linear = missed[:, 0] - missed[:, 1:] @ whole.coefficients

        results = []
        for batch in blocks(len(pairs), len(sample), VALUES_AT_ONCE):
            weights = class_weight[batch] @ sample.by_class
            weights *= pairs.take(batch).spared(sample)
            if whole.with_prior:
                weights *= usual.take(batch).weights(sample)
            result = minimise(
                sample,
                weights,
                start[batch],
                quadratic[batch],
                linear[batch],
                whole.with_prior,
                tolerance[batch],
                max_steps=MAX_STEPS if sample_sums is None else MAX_STEPS_THINNED,
            )
            if sample_sums is None:
                require_finite(result[2], whole.with_prior, " once a pair of speakers is left out")
            results.append(result)
        found, _, converged = (np.concatenate(each) for each in zip(*results, strict=True))
        return found, Lines.of(found, usual.n_speakers), converged


def _derivative_terms(whole: WholeFit, trials: Design) -> np.ndarray:
    """Return each trial's gradient and Hessian of the loss, flattened side by side."""
    doubt = expit(-trials.sign * (trials.x @ whole.coefficients))
    factors = np.column_stack([-trials.sign * doubt, (doubt * (1 - doubt))[:, None] * trials.x])
    factors *= whole.leverage_weights(trials)[:, None]
    size = len(whole.coefficients)
    return np.einsum("ta,tb->tab", factors, trials.x).reshape(len(trials), size * (size + 1))


class _SumsWithout:
    """Sums of some terms by class, over the trials that involve neither speaker of a pair."""

    def __init__(self, design: Design, terms: Callable[[Design], np.ndarray]) -> None:
        self.design, self.terms = design, terms
        self.n_terms = terms(design.take(np.arange(0))).shape[1]
        self.key = design.first.astype(np.int64) * design.n_speakers + design.second
        n, apart = design.n_speakers, ~design.same
        # A same-speaker trial is its speaker's once, so its second entry goes to a spare row.
        groups = [2 * design.first + apart, np.where(apart, 2 * design.second + 1, 2 * n)]
        sums = self._add_up(np.arange(len(design)), np.array(groups), 2 * n + 1)
        self.by_speaker = sums[:-1].reshape(n, 2, self.n_terms)
        self.total = self.by_speaker.sum(axis=0) / [[1], [2]]

    def without(self, pairs: Pairs) -> np.ndarray:
        """Return (pair, class, term) sums."""
        apart = pairs.first != pairs.second
        sums = self.total - self.by_speaker[pairs.first]
        sums -= self.by_speaker[pairs.second] * apart[:, None, None]
        # The trials between the two speakers have now been taken away twice.
        key = pairs.first.astype(np.int64) * self.design.n_speakers + pairs.second
        start = np.searchsorted(self.key, key)
        count = (np.searchsorted(self.key, key, side="right") - start) * apart
        pair = np.repeat(np.arange(len(pairs)), count)
        trials = np.arange(len(pair)) + (start - np.cumsum(count) + count)[pair]
        sums[:, 1] += self._add_up(trials, pair[None], len(pairs))
        return sums

    def _add_up(self, trials: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        """Add each trial's terms to every group in its column of `groups`."""
        sums = np.zeros((n_groups, self.n_terms))
        for batch in blocks(len(trials), self.n_terms, _TERMS_AT_ONCE):
            chosen = self.design.take(trials[batch])
            weights = np.repeat(chosen.stands_for, len(groups))
            starts = np.arange(len(chosen) + 1) * len(groups)
            member = csc_array(
                (weights, groups[:, batch].T.ravel(), starts), (n_groups, len(chosen))
            )
            sums += member @ self.terms(chosen)
        return sums
