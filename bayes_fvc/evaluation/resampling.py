"""Intervals on metrics. Trials share speakers, so it is the speakers that are resampled."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import ndtr, stdtrit

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.metrics import cost_bits, expected_weight_decibans, misleading
from bayes_fvc.evaluation.pav import checked, count_cells, pool, sorted_classes
from bayes_fvc.parallel import run_all

N_RESAMPLES = 1000
_VALUES_AT_ONCE = 500_000
# Each task carries all the trials, so there are few. With fewer trials than this, they finish
# before a worker process has started.
_TASKS, _TRIALS_WORTH_PROCESSES = 4, 3_000_000
_UNDEFINED = (float("nan"), float("nan"))


def metric_intervals(
    log10_lr: np.ndarray,
    known_speaker: np.ndarray,
    questioned_speaker: np.ndarray,
    seed: int,
    level: float = 0.95,
) -> dict[str, tuple[float, float]]:
    """Return an interval for each metric, for the population that the speakers come from.

    The LRs are held fixed. With fewer than two speakers in same-speaker trials, all ends are NaN.
    """
    resamples = _resample(known_speaker, questioned_speaker, seed)
    half_width = resamples.half_width(level)
    for_truth = resamples.for_truth(log10_lr)
    cllr = resamples.cllr(for_truth)
    error_same, error_different = resamples.class_means(misleading(for_truth))
    cllr_min, eer = _pooled_metrics(np.asarray(log10_lr, dtype=float), resamples)
    cllr_cal = np.maximum(cllr - cllr_min, 0.0)
    weight = expected_weight_decibans(error_same, error_different)

    def interval(values: np.ndarray, highest: float, **options: Any) -> tuple[float, float]:
        lower, upper = _interval(values, half_width, **options)
        return max(lower, 0.0), min(upper, highest)

    intervals = {
        "cllr": interval(cllr, np.inf),
        "cllr_min": interval(cllr_min, 1.0, bias=_optimism(cllr_min)),
        "cllr_cal": interval(cllr_cal, np.inf, bias=_optimism(cllr_cal)),
        "eer": interval(eer, 0.5, bias=_optimism(eer)),
        "error_same": interval(error_same, 1.0),
        "error_different": interval(error_different, 1.0),
        # Its skew comes from the logarithms in it, which plain percentiles already respect.
        "expected_weight_decibans": (
            interval(weight, np.inf, accelerate=False) if weight[0] < np.inf else _UNDEFINED
        ),
    }
    # Resampling cannot show errors that these speakers happened not to make. This share of the
    # population could be missing from them altogether.
    unseen = 1 - ((1 - level) / 2) ** (1 / resamples.n_speakers)
    for name in ("cllr_min", "eer", "error_same", "error_different"):
        lower, upper = intervals[name]
        if upper == 0 or (name == "error_same" and upper < unseen):
            intervals[name] = (lower, min(unseen, 0.5) if name == "eer" else unseen)
    return intervals


def cllr_difference(
    log10_lr_a: np.ndarray,
    log10_lr_b: np.ndarray,
    known_speaker: np.ndarray,
    questioned_speaker: np.ndarray,
    seed: int,
    level: float = 0.95,
) -> dict[str, Any]:
    """Return Cllr of a minus Cllr of b on the same trials, with `interval` and `standard_error`.

    Both systems get the same resamples. An infinite Cllr leaves those two undefined (NaN).
    """
    resamples = _resample(known_speaker, questioned_speaker, seed)
    half_width = resamples.half_width(level)
    a, b = (resamples.cllr(resamples.for_truth(scores)) for scores in (log10_lr_a, log10_lr_b))
    difference = float(a[0]) - float(b[0])
    if not (np.isfinite(difference) and np.isfinite(half_width)):
        return {"difference": difference, "interval": _UNDEFINED, "standard_error": float("nan")}
    return {
        "difference": difference,
        "interval": _interval(a - b, half_width),
        "standard_error": float(np.std((a - b)[1:], ddof=1)),
    }


@dataclass(frozen=True)
class _Resamples:
    """How often each speaker is drawn. Resample 0 is the trials as they are."""

    known: np.ndarray  # (trial,)
    questioned: np.ndarray  # (trial,)
    same: np.ndarray  # (trial,)
    multiplicity: np.ndarray  # (speaker, resample)

    @cached_property
    def n_speakers(self) -> int:
        """The speakers with a same-speaker trial, who are the scarce ones."""
        return len(np.unique(self.known[self.same]))

    def half_width(self, level: float) -> float:
        """Return the normal deviate of an interval's ends, widened by Student's t."""
        if not 0 < level < 1:
            raise RefusalError(f"The level is {level}. Give a fraction, such as 0.95.")
        n = self.n_speakers
        if n < 2:
            return float("nan")
        return float(stdtrit(n - 1, (1 + level) / 2) * np.sqrt(n / (n - 1)))

    @cached_property
    def class_totals(self) -> np.ndarray:
        return self.class_sums(np.ones(len(self.same)))

    def class_sums(self, values: np.ndarray) -> np.ndarray:
        """Return (class, resample) sums: same-speaker trials first, then different-speaker ones.

        A same-speaker trial counts as often as its speaker is drawn, and any other as the product
        of its two speakers' counts.
        """
        n, drawn, apart = len(self.multiplicity), self.multiplicity, ~self.same
        by_speaker = np.bincount(self.known[self.same], values[self.same], n)
        by_pair = csr_array((values[apart], (self.known[apart], self.questioned[apart])), (n, n))
        if by_pair.nnz > n * n / 10:
            by_pair = by_pair.toarray()
        return np.array([by_speaker @ drawn, np.einsum("sr,sr->r", by_pair @ drawn, drawn)])

    def class_means(self, values: np.ndarray) -> np.ndarray:
        infinite = np.isinf(values)
        means = self.class_sums(np.where(infinite, 0.0, values)) / self.class_totals
        if infinite.any():
            means[self.class_sums(infinite.astype(float)) > 0] = np.inf
        return means

    def for_truth(self, log10_lr: np.ndarray) -> np.ndarray:
        """Check the log10 LRs, and turn each in favour of the proposition that is true."""
        scores, same = checked(log10_lr, self.same)
        return np.where(same, scores, -scores)

    def cllr(self, log10_lr_for_truth: np.ndarray) -> np.ndarray:
        return self.class_means(cost_bits(log10_lr_for_truth)).mean(axis=0)


def _resample(known_speaker: np.ndarray, questioned_speaker: np.ndarray, seed: int) -> _Resamples:
    known, questioned, n = number_speakers(known_speaker, questioned_speaker)
    same = known == questioned
    checked(np.zeros(len(same)), same)
    rng = np.random.default_rng(seed)
    multiplicity = np.ones((n, N_RESAMPLES + 1))
    # Speakers with and without a same-speaker trial are drawn apart, as the design fixed them.
    has_same = np.bincount(known[same], minlength=n) > 0
    for group in (has_same, ~has_same):
        if size := int(group.sum()):
            multiplicity[group, 1:] = times_drawn(size, N_RESAMPLES, rng)
    drawn = _Resamples(known, questioned, same, multiplicity)
    # With very few speakers, a resample can lack different-speaker trials.
    usable = drawn.class_totals[1] > 0
    return drawn if usable.all() else replace(drawn, multiplicity=multiplicity[:, usable])


def times_drawn(n_speakers: int, n_resamples: int, rng: np.random.Generator) -> np.ndarray:
    """Return how often each speaker is in each resample, as (speaker, resample)."""
    picks = rng.integers(n_speakers, size=(n_speakers, n_resamples))
    cells = (picks * n_resamples + np.arange(n_resamples)).ravel()
    return np.bincount(cells, None, picks.size).reshape(picks.shape)


def number_speakers(
    known: np.ndarray, questioned: np.ndarray
) -> tuple[np.ndarray, np.ndarray, int]:
    """Renumber the speakers of both sides from 0 without gaps, and count them."""
    known, questioned = np.asarray(known), np.asarray(questioned)
    if known.ndim != 1 or known.shape != questioned.shape:
        raise RefusalError(
            f"known_speaker has shape {known.shape} and questioned_speaker has shape "
            f"{questioned.shape}. Give both speakers of every trial."
        )
    speakers = np.union1d(np.unique(known), np.unique(questioned))
    return np.searchsorted(speakers, known), np.searchsorted(speakers, questioned), len(speakers)


def _pooled_metrics(scores: np.ndarray, resamples: _Resamples) -> tuple[np.ndarray, np.ndarray]:
    """Return Cllr_min and the EER of every resample. The scores are sorted into cells once."""
    same = resamples.same
    cuts = count_cells(*sorted_classes(scores, same))[0]
    cell = np.searchsorted(cuts, scores, side="right")
    n_cells, n_speakers = len(cuts) + 1, len(resamples.multiplicity)
    same_by_cell = csr_array(
        (np.ones(same.sum()), (cell[same], resamples.known[same])), (n_cells, n_speakers)
    )
    # A row for each known speaker of each cell, so that one product sums over the other speaker.
    rows, row = np.unique(cell[~same] * n_speakers + resamples.known[~same], return_inverse=True)
    row_cell, row_speaker = np.divmod(rows, n_speakers)
    partners = csr_array(
        (np.ones(len(row), np.float32), (row, resamples.questioned[~same])), (len(rows), n_speakers)
    )
    rows_by_cell = csr_array(
        (np.ones(len(rows), np.float32), (row_cell, np.arange(len(rows)))), (n_cells, len(rows))
    )
    work = partial(_pool_resamples, same_by_cell, partners, row_speaker, rows_by_cell)
    # Single precision holds these whole numbers exactly up to 16 million a cell.
    tasks = np.array_split(resamples.multiplicity.astype(np.float32), _TASKS, axis=1)
    figures = run_all(work, tasks, "Resampling", len(scores) >= _TRIALS_WORTH_PROCESSES)
    cllr_min, eer = np.concatenate(figures, axis=1)
    return cllr_min, eer


def _pool_resamples(
    same_by_cell: csr_array,
    partners: csr_array,
    row_speaker: np.ndarray,
    rows_by_cell: csr_array,
    multiplicity: np.ndarray,
) -> np.ndarray:
    figures = [np.empty((2, 0))]
    step = int(np.clip(_VALUES_AT_ONCE // max(rows_by_cell.shape), 16, 64))
    for start in range(0, multiplicity.shape[1], step):
        drawn = np.ascontiguousarray(multiplicity[:, start : start + step])
        by_row = partners @ drawn
        by_row *= drawn.take(row_speaker, axis=0)
        different = (rows_by_cell @ by_row).T.astype(float, order="C")
        blocks = pool(np.ascontiguousarray((same_by_cell @ drawn).T), different)
        figures.append(np.array([blocks.cllr_min(), blocks.eer()]))
    return np.concatenate(figures, axis=1)


def _optimism(values: np.ndarray) -> float:
    """Return how far fitting PAV to the same trials moves the resamples from the true figure.

    That bias grows as the sampling variance to the power 2/3. A resample has twice the variance
    of the trials, so it lies 2^(2/3) times as far from the truth as they do.
    """
    if not np.isfinite(values).all():
        return 0.0
    growth = 2 ** (2 / 3)
    return float(values[1:].mean() - values[0]) * growth / (growth - 1)


def _interval(
    values: np.ndarray, half_width: float, bias: float = 0.0, accelerate: bool = True
) -> tuple[float, float]:
    """Return accelerated percentiles of the resamples, stretched to hold the estimate itself."""
    if np.isnan(half_width):
        return _UNDEFINED
    estimate, resampled = values[0], values[1:]
    skew = 0.0
    if accelerate and np.isfinite(resampled).all() and (spread := resampled.std()) > 0:
        skew = np.mean(((resampled - resampled.mean()) / spread) ** 3)
    # For a mean, a sixth of the skewness is both of Efron's BCa constants.
    ends = skew / 6 + np.array([-half_width, half_width])
    ends = skew / 6 + ends / np.maximum(1 - skew / 6 * ends, 1e-3)
    # Order statistics, because interpolating next to an infinite value gives NaN.
    lower, upper = np.quantile(resampled, ndtr(ends), method="nearest") - bias
    # The bias is known only roughly, so the end that it moves outwards gets half as much again.
    lower, upper = min(lower, lower - bias / 2), max(upper, upper - bias / 2)
    return float(min(lower, estimate)), float(max(upper, estimate))
