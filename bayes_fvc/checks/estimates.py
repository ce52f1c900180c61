"""Effects that are functions of sums over speakers, with their tests and matching intervals."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

from bayes_fvc.evaluation.resampling import times_drawn

# Fewer speakers with something to say cannot support resampling.
MIN_INFORMATIVE = 10
_RESAMPLES = 4000
_TAIL = 0.025
_ROUNDING = 1e-9
# How often a check fails, at most, when its assumption holds.
LEVEL = 0.05

type OfSums = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Effect:
    """One question within a check. It has either an estimate or the `reason` why not."""

    name: str
    measure: str  # what `estimate` is
    expected: float  # its value when the assumption holds
    against: str | None = None  # the other feature, or the condition
    estimate: float | None = None
    interval: tuple[float, float] | None = None  # the values that the test does not reject
    confidence: float | None = None  # of the interval, which follows from the test's level
    p_value: float | None = None  # before allowing for the check's other effects
    naive_p_value: float | None = None  # were the rows known to have no serial correlation
    n_speakers: int = 0  # those whose recordings say anything about it
    reason: str | None = None

    @property
    def title(self) -> str:
        return f"{self.name} ({self.against})" if self.against else self.name


@dataclass(frozen=True, eq=False)
class Estimator:
    """Each speaker's terms, and the effect as a function of their sums.

    With `excess`, the test is one-sided: is that function of the sums above zero? Without it, the
    test is two-sided, on the first term, which has mean zero when the assumption holds. The effect
    then departs from its expected value by the first term's sum over the sum of `divisor`.
    """

    effect: Effect
    needs: str  # completes "it needs 10 speakers with ..."
    terms: np.ndarray  # (term, speaker)
    informative: np.ndarray  # (speaker,)
    size: OfSums
    excess: OfSums | None = None
    naive_excess: OfSums | None = None
    # The variance of the first term's sum, were rows independent. With a rare feature, the
    # speakers at hand may show far less than that by chance.
    least_variance: float = 0.0
    divisor: OfSums = lambda first, second: second  # of the terms, for each speaker
    limits: tuple[float, float] = (-1.0, 1.0)  # of a two-sided test's effect

    def estimate(self) -> float:
        """Return the effect in the corpus as it is, or NaN."""
        return float(_quietly(self.size, self.terms[:, self.informative].sum(axis=1)))


def judge(estimators: Sequence[Estimator], seed: int) -> tuple[Effect, ...]:
    """Test a check's questions, sharing `LEVEL` equally among those that the data can answer."""
    reasons = [_why_untestable(each) for each in estimators]
    level = LEVEL / max(reasons.count(None), 1)
    return tuple(
        replace(
            each.effect if reason else _tested(each, level, seed),
            n_speakers=int(each.informative.sum()),
            reason=reason,
        )
        for each, reason in zip(estimators, reasons, strict=True)
    )


def resampled_sums(terms: np.ndarray, seed: int) -> np.ndarray:
    """Sum (..., speaker) terms over resampled speakers, giving (..., resample)."""
    return terms @ _times_drawn(terms.shape[-1], seed)


def interval(resampled: np.ndarray, n_speakers: int, tail: float = _TAIL) -> tuple[float, float]:
    """Cut `tail` from each end of the resamples, or less by Student's t for few speakers.

    The lower end is above zero just when `_one_sided` gives a p-value under `tail`.
    """
    widened = ndtr(stdtrit(n_speakers - 1, tail) * np.sqrt(n_speakers / (n_speakers - 1)))
    cut = max(int(widened * (len(resampled) + 1) - 0.5), 0)
    lower, upper = np.sort(resampled)[[cut, -1 - cut]]
    return float(lower), float(upper)


def _why_untestable(estimator: Estimator) -> str | None:
    n = int(estimator.informative.sum())
    if n < MIN_INFORMATIVE:
        return f"needs {MIN_INFORMATIVE} speakers with {estimator.needs}, and there are {n}"
    return "needs values that vary" if np.isnan(estimator.estimate()) else None


def _tested(estimator: Estimator, level: float, seed: int) -> Effect:
    terms, effect = estimator.terms[:, estimator.informative], estimator.effect
    effect, n = replace(effect, estimate=estimator.estimate()), terms.shape[1]
    if estimator.excess is None:
        variance = max(float(terms[0] @ terms[0]), estimator.least_variance)
        p_value = 2 * ndtr(-abs(terms[0].sum()) / np.sqrt(variance)) if variance else 1.0
        departures = _fieller(
            terms[0], _quietly(estimator.divisor, terms), estimator.least_variance, level
        )
        lower, upper = np.clip(effect.expected + departures, *estimator.limits).tolist()
        return replace(
            effect, interval=(lower, upper), confidence=1 - level, p_value=float(p_value)
        )
    sums, naive = resampled_sums(terms, seed), estimator.naive_excess
    exceeds = _quietly(estimator.excess, sums) > _ROUNDING
    sizes = _quietly(estimator.size, sums)
    sizes = np.where(exceeds, sizes, np.fmin(sizes, effect.expected))
    return replace(
        effect,
        interval=interval(sizes, n, level),
        confidence=1 - 2 * level,
        p_value=_one_sided(estimator.excess, sums, n),
        naive_p_value=_one_sided(naive, sums, n) if naive else None,
    )


def _fieller(top: np.ndarray, bottom: np.ndarray, least: float, level: float) -> np.ndarray:
    """Return the range of r for which the two-sided test accepts `top - r * bottom` as mean zero.

    This is Fieller's interval for a ratio of sums. At r = 0 it is the check's own test.
    """
    z, above, below = -ndtri(level / 2), top.sum(), np.maximum(bottom.sum(), 0.0)
    # r is accepted where a r^2 - 2 b r + c <= 0, or by the least variance.
    a = below**2 - z**2 * (bottom @ bottom)
    b = above * below - z**2 * (top @ bottom)
    c = above**2 - z**2 * (top @ top)
    with np.errstate(divide="ignore", invalid="ignore"):
        ends = np.sort((b + np.array([-1, 1]) * np.sqrt(max(b**2 - a * c, 0.0))) / a)
        floor = (above + np.array([-z, z]) * np.sqrt(least)) / below
    if not a > 0:
        # The divisor may be 0, so the data can show the ratio's sign at most.
        one_side = (ends[1], np.inf) if above > 0 else (-np.inf, ends[0])
        ends = np.array(one_side if c > 0 else (-np.inf, np.inf))
    return np.array([np.fmin(ends[0], floor[0]), np.fmax(ends[1], floor[1])])


def _one_sided(excess: OfSums, sums: np.ndarray, n_speakers: int) -> float:
    below = np.sum(~(_quietly(excess, sums) > _ROUNDING))
    deviate = ndtri((below + 0.5) / (_RESAMPLES + 1))
    return float(stdtr(n_speakers - 1, deviate * np.sqrt((n_speakers - 1) / n_speakers)))


def _quietly(function: OfSums, sums: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return function(*sums)


@lru_cache(maxsize=4)
def _times_drawn(n_speakers: int, seed: int) -> np.ndarray:
    return times_drawn(n_speakers, _RESAMPLES, np.random.default_rng(seed)).astype(float)
