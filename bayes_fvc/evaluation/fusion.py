"""The line through the scores that every calibration starts from, with or without a prior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.leverage import UsualRange, whole_range
from bayes_fvc.evaluation.logistic import (
    MAX_STEPS,
    MAX_STEPS_THINNED,
    NEGLIGIBLE_RIDGE,
    VALUES_AT_ONCE,
    Design,
    inverse,
    loss,
    minimise,
)
from bayes_fvc.threads import blocks

# The chance that a trial looks like one of the other class, in speakers or pairs of speakers.
STRAY_SHARE = 0.25


@dataclass(frozen=True, eq=False)
class Lines:
    """Fitted lines, one a row: ln LR = coefficients . (1, standardised inputs)."""

    coefficients: np.ndarray  # (fit, coefficient)
    n_speakers: np.ndarray  # (fit,): with a same-speaker trial

    @classmethod
    def of(cls, coefficients: np.ndarray, n_speakers: np.ndarray) -> Lines:
        """A line that only falls would reverse the evidence, so it becomes LR = 1."""
        return cls(coefficients * (coefficients[:, 1:] > 0).any(axis=1, keepdims=True), n_speakers)

    def take(self, chosen: np.ndarray | slice) -> Lines:
        return Lines(self.coefficients[chosen], self.n_speakers[chosen])

    def put(self, chosen: np.ndarray, lines: Lines) -> None:
        self.coefficients[chosen], self.n_speakers[chosen] = lines.coefficients, lines.n_speakers

    def level_off(self, ln_lr: np.ndarray) -> np.ndarray:
        """Mix a little of each class's density into the other's, in (fit, trial) ln LRs.

        n speakers cannot rule out that the next one's recordings look like two people's, so no
        score, however far out, may say that they do.
        """
        n = self.n_speakers[:, None]
        same, different = STRAY_SHARE / n, STRAY_SHARE / n**2
        # Beyond this the result is level to the last digit.
        excess = np.expm1(np.minimum(ln_lr, 100.0))
        return np.log1p((1 - same) * excess) - np.log1p(different * excess)


@dataclass(frozen=True, eq=False)
class WholeFit:
    """The fit to all the trials of a design, from which refits start."""

    design: Design
    usual: UsualRange | None  # None for plain logistic regression, with no weights and no prior
    coefficients: np.ndarray  # (coefficient,)
    hessian: np.ndarray  # (coefficient, coefficient), with the penalty

    @property
    def with_prior(self) -> bool:
        return self.usual is not None

    @property
    def n_speakers(self) -> int:
        return int(self.design.has_same.sum())

    @property
    def line(self) -> Lines:
        return Lines.of(self.coefficients[None], np.array([self.n_speakers]))

    def leverage_weights(self, trials: Design) -> np.ndarray:
        """Return the (trial,) weights that this fit gives any trials, besides their class's."""
        return np.ones(len(trials)) if self.usual is None else self.usual.weights(trials)[0]

    @cached_property
    def ln_lr(self) -> np.ndarray:
        return self.design.x @ self.coefficients

    @cached_property
    def order(self) -> np.ndarray:
        """The same-speaker trials by rising LR, and then the others likewise."""
        return np.lexsort([self.ln_lr, ~self.design.same])

    def length(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the length of each row, measured by the Hessian."""
        return np.sqrt(np.abs(np.vecdot(coefficients @ self.hessian, coefficients)))

    @cached_property
    def reach(self) -> np.ndarray:
        """(trial,): the most that a change of unit `length` moves each ln LR."""
        return np.sqrt(np.abs(np.vecdot(self.design.x @ inverse(self.hessian), self.design.x)))

    @property
    def slack(self) -> np.ndarray:
        """(trial,): the `length` of change that leaves each levelled-off ln LR within 0.002."""
        level = np.log(self.n_speakers ** np.where(self.ln_lr > 0, 2, 1) / STRAY_SHARE)
        return (np.abs(self.ln_lr) - level + np.log(0.002)) / self.reach

    def thinned(self, size: int, ease: np.ndarray) -> Design:
        """Return about `size` trials. A trial's share of the sums wanted falls as exp(-`ease`)."""
        # A slower fall allows for the refit's own movement.
        weights = self.design.balanced()[0] * self.leverage_weights(self.design)
        importance = weights * np.exp(-0.7 * ease) * self.reach**2
        return self.design.thinned(size, importance, self.order)


def fit_whole(design: Design, with_prior: bool) -> WholeFit:
    usual = whole_range(design) if with_prior else None
    weights = design.balanced() * (1.0 if usual is None else usual.weights(design))
    zero = np.zeros((1, design.x.shape[1]))
    coefficients, hessian, converged = minimise(
        design, weights, zero, penalty(usual, zero.shape), zero, with_prior
    )
    require_finite(converged, with_prior)
    return WholeFit(design, usual, coefficients[0], hessian[0])


def refit_reweighted(whole: WholeFit, by_speaker: np.ndarray) -> Lines:
    """Return a line for each row of (fit, speaker) weights, in the whole fit's usual range."""
    design, count = whole.design, len(by_speaker)
    # With this many trials a speaker, thinning adds little to the variance between speakers.
    size = max(1024, 16 * design.n_speakers)
    sample = whole.thinned(size, np.maximum(design.sign * whole.ln_lr, 0.0))
    start = np.tile(whole.coefficients, (count, 1))
    quadratic = penalty(whole.usual, start.shape)
    found, solved = start.copy(), np.zeros(count, dtype=bool)

    def gradient(trials: Design) -> np.ndarray:
        weights = trials.balanced() * whole.leverage_weights(trials)
        return loss(trials, weights, start[:1] @ trials.signed)[1]

    for trials in (sample, design):
        # Tilt the thinned loss, so that equal weights give the whole fit again. A fit that the
        # tilt leaves without a minimum is done over on all the trials.
        linear = np.tile(gradient(design) - gradient(trials), (count, 1))
        todo, by_leverage = np.flatnonzero(~solved), whole.leverage_weights(trials)
        for batch in blocks(len(todo), len(trials), VALUES_AT_ONCE):
            rows = todo[batch]
            found[rows], _, solved[rows] = minimise(
                trials,
                trials.weighted_by(by_speaker[rows]) * by_leverage,
                start[rows],
                quadratic[rows],
                linear[rows],
                whole.with_prior,
                tolerance=0.01,
                max_steps=MAX_STEPS if trials is design else MAX_STEPS_THINNED,
            )
    require_finite(solved, whole.with_prior, " when the speakers are reweighted")
    return Lines.of(found, np.full(count, whole.n_speakers))


def penalty(usual: UsualRange | None, shape: tuple[int, ...]) -> np.ndarray:
    """Return the precision matrices of (fit, coefficient) lines, in units of the mean loss."""
    precision = np.zeros(shape)
    precision[:, 1:] = NEGLIGIBLE_RIDGE if usual is None else usual.precision()
    return precision[:, None] * np.eye(shape[1])


def require_finite(converged: np.ndarray, with_prior: bool, when: str = "") -> None:
    if not with_prior and not converged.all():
        raise RefusalError(
            f"The scores separate same-speaker from different-speaker trials{when}, so plain "
            "logistic calibration has no finite solution. Use the 'bayesian' calibration, which "
            "stays finite, or add speakers."
        )
    if not converged.all():
        raise RefusalError(
            f"Calibration did not converge{when}. Look for scores that are many orders of "
            "magnitude beyond the rest, and correct the recordings behind them."
        )
