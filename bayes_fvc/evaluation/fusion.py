"""The line through the scores that every calibration starts from, with or without a prior."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_fvc.errors import RefusalError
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

# A slope times the spread of its part's same-speaker scores is about that part's d'. The prior
# expects the parts together to have a d' of this order, shared out among them.
PRIOR_SCALE = 3.0


@dataclass(frozen=True, eq=False)
class Lines:
    """Fitted lines, one a row: ln LR = coefficients . (1, standardised parts)."""

    coefficients: np.ndarray  # (fit, coefficient)
    offset_variance: np.ndarray  # (fit,)
    slope_variance: np.ndarray  # (fit,): of the overall slope, as a share of its square
    credit: np.ndarray  # (fit,): near 0 if fusing so many parts would fit this well by chance

    @classmethod
    def of(
        cls,
        coefficients: np.ndarray,
        hessian: np.ndarray,
        penalty: np.ndarray,
        n_speakers: np.ndarray,
    ) -> Lines:
        """Summarise fits by Laplace's approximation. A line that only falls becomes LR = 1."""
        coefficients = coefficients * (coefficients[:, 1:] > 0).any(axis=1, keepdims=True)
        slopes, offset = coefficients[:, 1:], np.maximum(hessian[:, 0, 0], 1e-30)
        along = np.einsum("fa,fab,fb->f", slopes, hessian[:, 1:, 1:], slopes)
        along -= np.einsum("fa,fa->f", slopes, hessian[:, 0, 1:]) ** 2 / offset
        # As the classes separate, the curvature vanishes although the evidence for a slope grows.
        # The floors take over there. `explained` runs from 0 (every LR is 1) to 1 (separated).
        explained, count = np.clip(1 - 4 * offset, 1e-15, 1.0), _observations(n_speakers)
        signal = count * np.maximum(along, explained**2 / 2)
        # By chance each further part adds about a half to the signal, as it may only slope upwards.
        # Parts that repeat others, or that the prior holds down, count for less than one.
        held = np.einsum("faa,fa->f", inverse(hessian), penalty) if slopes.shape[1] > 1 else 0.0
        chance = np.maximum(slopes.shape[1] - held - 1, 0.0) / 2
        credit = 1 / (1 + (chance / signal) ** 2)
        return cls(coefficients, 1 / np.maximum(count * offset, 1.0), 1 / signal, credit)

    def take(self, chosen: np.ndarray | slice) -> Lines:
        return Lines(*(values[chosen] for values in vars(self).values()))

    def put(self, chosen: np.ndarray, lines: Lines) -> None:
        for name, values in vars(self).items():
            values[chosen] = getattr(lines, name)

    def moderate(self, ln_lr: np.ndarray) -> np.ndarray:
        """Average (fit, trial) ln LRs over the posterior of the offset and the overall slope.

        This is the probit approximation to a logistic-normal mean. It keeps the order of the LRs,
        and levels off where the slope's own uncertainty outweighs a more extreme score.
        """
        variance = self.offset_variance[:, None] + self.slope_variance[:, None] * ln_lr**2
        return self.credit[:, None] * ln_lr / np.sqrt(1 + np.pi / 8 * variance)


@dataclass(frozen=True, eq=False)
class WholeFit:
    """The fit to all the trials of a design, from which refits start."""

    design: Design
    with_prior: bool
    coefficients: np.ndarray  # (coefficient,)
    hessian: np.ndarray  # (coefficient, coefficient), with the penalty
    penalty: np.ndarray  # (coefficient,)

    @property
    def n_speakers(self) -> int:
        return int(self.design.has_same.sum())

    @property
    def line(self) -> Lines:
        fit = (self.coefficients, self.hessian, self.penalty, self.n_speakers)
        return Lines.of(*(np.array([value]) for value in fit))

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

    def thinned(self, size: int, ease: np.ndarray) -> Design:
        """Return about `size` trials. A trial's part in the sums wanted falls as exp(-`ease`)."""
        # A slower fall allows for the refit's own movement.
        importance = self.design.balanced()[0] * np.exp(-0.7 * ease) * self.reach**2
        return self.design.thinned(size, importance, self.order)


def fit_whole(design: Design, with_prior: bool) -> WholeFit:
    weights = design.balanced()
    moments = design.by_class @ moment_terms(design.x)
    n_speakers = np.array([design.has_same.sum()])
    precision = penalty(moments[None], moments, n_speakers, with_prior)[0]
    quadratic = np.diag(precision)[None]
    zero = np.zeros((1, design.x.shape[1]))
    coefficients, hessian, converged = minimise(design, weights, zero, quadratic, zero, with_prior)
    require_finite(converged, with_prior)
    return WholeFit(design, with_prior, coefficients[0], hessian[0], precision)


def refit_reweighted(whole: WholeFit, by_speaker: np.ndarray) -> Lines:
    """Return a line for each row of (fit, speaker) weights, under the whole fit's prior."""
    design, count = whole.design, len(by_speaker)
    # With this many trials a speaker, thinning adds little to the variance between speakers.
    size = max(1024, 16 * design.n_speakers)
    sample = whole.thinned(size, np.maximum(design.sign * whole.ln_lr, 0.0))
    start = np.tile(whole.coefficients, (count, 1))
    quadratic = np.tile(np.diag(whole.penalty), (count, 1, 1))
    found, hessian, solved = start.copy(), quadratic.copy(), np.zeros(count, dtype=bool)

    def gradient(trials: Design) -> np.ndarray:
        return loss(trials, trials.balanced(), start[:1] @ trials.signed)[1]

    for trials in (sample, design):
        # Tilt the thinned loss, so that equal weights give the whole fit again. A fit that the
        # tilt leaves without a minimum is done over on all the trials.
        linear = np.tile(gradient(design) - gradient(trials), (count, 1))
        todo = np.flatnonzero(~solved)
        for batch in blocks(len(todo), len(trials), VALUES_AT_ONCE):
            rows = todo[batch]
            found[rows], hessian[rows], solved[rows] = minimise(
                trials,
                trials.weighted_by(by_speaker[rows]),
                start[rows],
                quadratic[rows],
                linear[rows],
                whole.with_prior,
                tolerance=0.01,
                max_steps=MAX_STEPS if trials is design else MAX_STEPS_THINNED,
            )
    require_finite(solved, whole.with_prior, " when the speakers are reweighted")
    return Lines.of(found, hessian, whole.penalty[None], np.full(count, whole.n_speakers))


def moment_terms(x: np.ndarray) -> np.ndarray:
    """Return the (trial, term) values whose sums by class the prior is scaled from."""
    return np.hstack([x, x**2])


def penalty(
    moments: np.ndarray, whole_moments: np.ndarray, n_speakers: np.ndarray, with_prior: bool
) -> np.ndarray:
    """Return the (fit, coefficient) prior precisions, in units of the mean loss.

    `moments` are (fit, class, term) sums of `moment_terms`. They may have been subtracted from
    `whole_moments`, whose size therefore says what is only rounding.
    """
    size = moments.shape[2] // 2
    precision = np.zeros((len(moments), size))
    if not with_prior:
        precision[:, 1:] = NEGLIGIBLE_RIDGE
        return precision
    count = moments[:, :, :1]
    mean, square = moments[:, :, 1:size] / count, moments[:, :, size + 1 :] / count
    noise = 1e-13 * whole_moments[:, size + 1 :] / count
    # Different-speaker scores can have a tail thousands long, so they set the scale only for a
    # part whose same-speaker scores are all equal.
    about_same = square - 2 * mean * mean[:, :1] + mean[:, :1] ** 2
    varies = about_same > np.cumsum(noise, axis=1)
    variance = np.where(varies[:, 0], about_same[:, 0], about_same[:, 1])
    varies = varies.any(axis=1)
    strength = np.maximum(varies.sum(axis=1), 1) / PRIOR_SCALE**2 / _observations(n_speakers)
    precision[:, 1:] = strength[:, None] * np.where(varies, variance, 1.0)
    return precision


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


def _observations(n_speakers: np.ndarray) -> np.ndarray:
    """However many trials they are in, a speaker counts as one observation of each class."""
    return 2.0 * n_speakers
