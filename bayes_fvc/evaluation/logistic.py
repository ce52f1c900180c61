"""Many weighted logistic regressions on the same trials, solved together by Newton's method."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np

# Fits times trials in one batch: the working arrays then stay in the processor's cache.
VALUES_AT_ONCE = 65_536
MAX_STEPS = 200
# A corrected loss on thinned trials may have no minimum, so it is given up early.
MAX_STEPS_THINNED = 15
# Far too weak to move a finite solution. It gives an input that never varies the slope 0.
NEGLIGIBLE_RIDGE = 1e-12
_CERTAIN_LN_LR = 100.0
_LONGEST_MOVE = 10.0
_ROUNDING = 1e-13


@dataclass(frozen=True, eq=False)
class Design:
    """Trials as a regression sees them, ordered by their pair of speakers."""

    x: np.ndarray  # (trial, coefficient): 1 for the intercept, then the standardised inputs
    first: np.ndarray  # (trial,): the lower of the two speakers' numbers
    second: np.ndarray  # (trial,)
    stands_for: np.ndarray  # (trial,): how many trials this one represents
    n_speakers: int

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def same(self) -> np.ndarray:
        return self.first == self.second

    @cached_property
    def sign(self) -> np.ndarray:
        return np.where(self.same, 1.0, -1.0)

    @cached_property
    def by_class(self) -> np.ndarray:
        """(class, trial): `stands_for` in the trial's own class. Same-speaker comes first."""
        return np.array([self.same, ~self.same]) * self.stands_for

    @cached_property
    def has_same(self) -> np.ndarray:
        """(speaker,): who has a same-speaker trial."""
        return np.bincount(self.first[self.same], minlength=self.n_speakers) > 0

    @cached_property
    def signed(self) -> np.ndarray:
        """(coefficient, trial): turns coefficients into ln LRs in favour of the truth."""
        return np.multiply(self.x.T, self.sign, order="C")

    @cached_property
    def powers(self) -> np.ndarray:
        """(trial, term): 1, the inputs, and their squares."""
        return np.hstack([self.x, self.x[:, 1:] ** 2])

    @cached_property
    def _products(self) -> np.ndarray:
        rows, columns = np.triu_indices(self.x.shape[1])
        return self.x[:, rows] * self.x[:, columns]

    def outer_sums(self, weights: np.ndarray) -> np.ndarray:
        """Return the sum of x x' under each row of (fit, trial) weights."""
        if len(weights) < 3:  # too few fits to repay the memory that all the products take
            return np.array([(self.signed * row) @ self.signed.T for row in weights])
        return (weights @ self._products)[:, _packed_position(self.x.shape[1])]

    def balanced(self, weights: np.ndarray | None = None) -> np.ndarray:
        """Return (fit, trial) weights, scaled so that each class adds up to a half."""
        weights = np.ones((1, len(self))) if weights is None else weights
        return weights * ((0.5 / (weights @ self.by_class.T)) @ self.by_class)

    def weighted_by(self, by_speaker: np.ndarray) -> np.ndarray:
        """Return balanced (fit, trial) weights, from each fit's weights for the speakers."""
        partner = np.where(self.same, 1.0, by_speaker.take(self.second, axis=1))
        return self.balanced(by_speaker.take(self.first, axis=1) * partner)

    def take(self, chosen: np.ndarray) -> Design:
        return Design(
            self.x[chosen],
            self.first[chosen],
            self.second[chosen],
            self.stands_for[chosen],
            self.n_speakers,
        )

    def thinned(self, size: int, importance: np.ndarray, order: np.ndarray) -> Design:
        """Keep about `size` trials, evenly along `order`, more densely where they are important.

        Each stands for those skipped around it, so weighted sums keep nearly their full value.
        """
        if size >= len(self):
            return self
        if size == 0:
            return self.take(order[:0])
        importance = importance[order] + 1e-6 * importance.mean()
        certain = np.zeros(len(self), dtype=bool)
        while True:
            rate = (size - certain.sum()) / importance[~certain].sum()
            chance = np.where(certain, 1.0, np.minimum(rate * importance, 1.0))
            if (chance == 1).sum() in (certain.sum(), size):
                break
            certain = chance == 1
        kept = np.diff(np.floor(np.cumsum(chance) + 0.5), prepend=0) > 0
        by_pair = np.argsort(order[kept])
        sample = self.take(order[kept][by_pair])
        return replace(sample, stands_for=sample.stands_for / chance[kept][by_pair])


@cache
def _packed_position(size: int) -> np.ndarray:
    position = np.zeros((size, size), dtype=int)
    rows, columns = np.triu_indices(size)
    position[rows, columns] = position[columns, rows] = np.arange(len(rows))
    return position


def minimise(
    design: Design,
    weights: np.ndarray,
    start: np.ndarray,
    quadratic: np.ndarray,
    linear: np.ndarray,
    with_prior: bool,
    tolerance: np.ndarray | float = 1e-7,
    max_steps: int = MAX_STEPS,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Minimise each fit's weighted logistic loss plus b' quadratic b / 2 + linear' b.

    Every array has a leading axis of fits. A fit has converged when a step would move no trial's
    ln LR by more than `tolerance` times (1 + its size). `with_prior` allows no slope below 0.
    Return the coefficients, the Hessians and which fits converged to a finite solution.
    """
    coefficients, hessian = start.copy(), np.array(quadratic)
    converged = np.zeros(len(start), dtype=bool)
    tolerance = np.broadcast_to(tolerance, len(start))
    lowest, step = np.full(len(start), np.inf), np.zeros_like(start)
    active = np.arange(len(start))
    for _ in range(max_steps):
        tried = coefficients[active] + step[active]
        ln_lr = tried @ design.signed
        value, gradient, curvature = loss(design, weights, ln_lr)
        pull = np.einsum("fab,fb->fa", quadratic[active], tried)
        value += np.einsum("fa,fa->f", pull / 2 + linear[active], tried)
        gradient += pull + linear[active]
        curvature += quadratic[active]

        newton = _newton_step(tried, gradient, curvature, non_negative=with_prior)
        move = _largest_relative_move(newton @ design.signed, ln_lr)
        newton *= (_LONGEST_MOVE / np.maximum(move, _LONGEST_MOVE))[:, None]
        done = move <= tolerance[active]
        better = done | (value <= lowest[active] + _ROUNDING)
        step[active[~better]] /= 2
        moved = active[better]
        coefficients[moved], step[moved] = tried[better], newton[better]
        lowest[moved], hessian[moved] = value[better], curvature[better]
        if done.any():
            converged[active[done]] = True
            active, weights = active[~done], weights[~done]
        if len(active) == 0:
            break
    coefficients += step * converged[:, None]
    if not with_prior:
        converged &= ~_held_by_ridge(design, coefficients, hessian)
    return coefficients, hessian, converged


def loss(design: Design, weights: np.ndarray, ln_lr: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return each fit's loss, gradient and Hessian, from (fit, trial) ln LRs for the truth."""
    # In place throughout: these few lines are nearly all the time that calibration takes.
    capped = np.minimum(ln_lr, _CERTAIN_LN_LR)
    lr = np.exp(capped)
    total = lr + 1.0
    capped -= np.log(total)
    value = -np.vecdot(weights, capped)
    doubt = np.reciprocal(total, out=total)
    lr *= doubt
    doubt *= weights
    lr *= doubt
    return value, -(doubt @ design.signed.T), design.outer_sums(lr)


def inverse(hessian: np.ndarray) -> np.ndarray:
    return np.linalg.inv(_guarded(hessian))


def _solve(hessian: np.ndarray, vector: np.ndarray) -> np.ndarray:
    return np.linalg.solve(_guarded(hessian), vector[..., None])[..., 0]


def _guarded(hessian: np.ndarray) -> np.ndarray:
    """Keep Hessians invertible where collinear inputs make them singular to rounding."""
    identity = np.eye(hessian.shape[-1])
    return hessian * (1 + _ROUNDING * identity) + 1e-30 * identity


def _held_by_ridge(design: Design, coefficients: np.ndarray, hessian: np.ndarray) -> np.ndarray:
    """Say which fits would be infinite but for the negligible ridge: their classes separate."""
    slopes = coefficients * (np.arange(coefficients.shape[1]) > 0)
    held_back = _solve(hessian, NEGLIGIBLE_RIDGE * slopes)
    held = np.abs(held_back).max(axis=1) > 0.005 * np.abs(coefficients).max(axis=1)
    # Coefficients that are all near 0 can pass that test by rounding, but then no LR moves.
    moves = (values[held] @ design.signed for values in (held_back, coefficients))
    held[held] = _largest_relative_move(*moves) > 0.005
    return held


def _largest_relative_move(change: np.ndarray, ln_lr: np.ndarray) -> np.ndarray:
    size = np.abs(ln_lr, out=ln_lr)
    size += 1.0
    change /= size
    return np.abs(change, out=change).max(axis=1, initial=0.0)


def _newton_step(
    at: np.ndarray, gradient: np.ndarray, hessian: np.ndarray, non_negative: bool
) -> np.ndarray:
    """Step to the minimum of the quadratic approximation, within the constraint if there is one."""
    if not non_negative:
        return -_solve(hessian, gradient)
    size = at.shape[1]
    is_slope = np.arange(size) > 0
    held = is_slope & (at <= 0) & (gradient > 0)
    step, todo = np.zeros_like(at), np.arange(len(at))
    for attempt in range(10 * size):
        fixed, curvature = held[todo], hessian[todo]
        system = np.where(fixed[:, :, None], np.eye(size), curvature)
        found = -_solve(system, np.where(fixed, at[todo], gradient[todo]))
        step[todo] = found = np.where(fixed, -at[todo], found)
        push = gradient[todo] + np.einsum("fab,fb->fa", curvature, found)
        wrong = is_slope & np.where(fixed, push < -_ROUNDING, at[todo] + found < 0)
        if attempt >= 5:  # swapping all at once can cycle; one at a time cannot
            wrong &= np.cumsum(wrong, axis=1) == 1
        held[todo] ^= wrong
        todo = todo[wrong.any(axis=1)]
        if len(todo) == 0:
            break
    return np.where(is_slope, np.maximum(step, -at), step)
