"""Effects that are functions of sums over speakers, with tests and intervals that resample them."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, ndtri, stdtr, stdtrit

# Fewer speakers with something to say cannot support resampling.
MIN_INFORMATIVE = 10
_RESAMPLES = 4000
_TAIL = 0.025

type OfSums = Callable[..., np.ndarray]


@dataclass(frozen=True)
class Part:
    """One question within a check. It has either an estimate or the `reason` why not."""

    name: str
    measure: str  # what `estimate` is
    expected: float  # its value when the assumption holds
    against: str | None = None  # the other feature, or the condition
    estimate: float | None = None
    interval: tuple[float, float] | None = None  # 95%
    p_value: float | None = None  # before allowing for the check's other parts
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
    test is two-sided, on the first term, which has mean zero when the assumption holds.
    """

    part: Part
    needs: str  # completes "it needs 10 speakers with ..."
    terms: np.ndarray  # (term, speaker)
    informative: np.ndarray  # (speaker,)
    effect: OfSums
    excess: OfSums | None = None
    naive_excess: OfSums | None = None
    # The variance of the first term's sum, were rows independent. With a rare feature, the
    # speakers at hand may show far less than that by chance.
    least_variance: float = 0.0

    def estimate(self) -> float:
        """Return the effect in the corpus as it is, or NaN."""
        return float(_quietly(self.effect, self.terms[:, self.informative].sum(axis=1)))


def judge(estimator: Estimator, seed: int) -> Part:
    """Return the estimator's part with its estimate, interval and p-value."""
    n = int(estimator.informative.sum())
    if n < MIN_INFORMATIVE:
        reason = f"needs {MIN_INFORMATIVE} speakers with {estimator.needs}, and there are {n}"
        return replace(estimator.part, n_speakers=n, reason=reason)
    terms = estimator.terms[:, estimator.informative]
    sums = resampled_sums(terms, seed)
    effects, estimate = _quietly(estimator.effect, sums), estimator.estimate()
    if np.isnan(estimate):
        return replace(estimator.part, n_speakers=n, reason="needs values that vary")
    if estimator.excess is None:
        variance = max(float(terms[0] @ terms[0]), estimator.least_variance)
        p_value = 2 * ndtr(-abs(terms[0].sum()) / np.sqrt(variance)) if variance else 1.0
    else:
        p_value = _one_sided(estimator.excess, sums, n)
    naive = estimator.naive_excess
    return replace(
        estimator.part,
        estimate=estimate,
        interval=interval(effects[~np.isnan(effects)], n),
        p_value=float(p_value),
        naive_p_value=_one_sided(naive, sums, n) if naive else None,
        n_speakers=n,
    )


def resampled_sums(terms: np.ndarray, seed: int) -> np.ndarray:
    """Sum (..., speaker) terms over resampled speakers, giving (..., resample)."""
    return terms @ _times_drawn(terms.shape[-1], seed)


def interval(resampled: np.ndarray, n_speakers: int) -> tuple[float, float]:
    """Return the central 95% of the resamples, widened by Student's t for few speakers."""
    tail = ndtr(stdtrit(n_speakers - 1, _TAIL) * np.sqrt(n_speakers / (n_speakers - 1)))
    lower, upper = np.quantile(resampled, [tail, 1 - tail], method="nearest")
    return float(lower), float(upper)


def _one_sided(excess: OfSums, sums: np.ndarray, n_speakers: int) -> float:
    below = np.sum(~(_quietly(excess, sums) > 1e-9))
    deviate = ndtri((below + 0.5) / (_RESAMPLES + 1))
    return float(stdtr(n_speakers - 1, deviate * np.sqrt((n_speakers - 1) / n_speakers)))


def _quietly(function: OfSums, sums: np.ndarray) -> np.ndarray:
    with np.errstate(divide="ignore", invalid="ignore"):
        return function(*sums)


@lru_cache(maxsize=4)
def _times_drawn(n_speakers: int, seed: int) -> np.ndarray:
    picks = np.random.default_rng(seed).integers(n_speakers, size=(n_speakers, _RESAMPLES))
    cells = (picks * _RESAMPLES + np.arange(_RESAMPLES)).ravel()
    return np.bincount(cells, None, picks.size).reshape(picks.shape).astype(float)
