"""One feature's rows, with the levels that a check does not ask about taken out.

A count becomes a rate and a measurement stays a value. Either way a row's variance falls in
proportion to its weight, so one set of formulas serves both.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, diags_array

from bayes_fvc.data.recordings import Recordings

# The slowest serial correlation that `recordings` allows for halves in this time, or in one row.
HALF_LIFE_MINUTES = 0.5
_SWEEPS = 20


@dataclass(frozen=True, eq=False)
class Kernel:
    """A pattern K of covariance among a recording's rows, on the scale of weighted residuals."""

    matrix: csr_array  # (row, row)
    layout: RowLayout

    @cached_property
    def _spread(self) -> np.ndarray:
        return self.matrix @ self.layout.root_share

    @cached_property
    def in_mean(self) -> np.ndarray:
        """What K adds to the variance of each recording's mean, times its weight."""
        return self.layout.design.sum_rows(self.layout.root_share * self._spread)

    @cached_property
    def in_variance(self) -> np.ndarray:
        """What K adds to each recording's variance about its own mean."""
        trace = self.layout.design.sum_rows(self.matrix.diagonal())
        return divide(trace - self.in_mean, self.layout.freedom)

    @cached_property
    def response(self) -> np.ndarray:
        """What K adds to each recording's `contrast`. It is zero with fewer than three rows."""
        squares = self.layout.design.sum_rows(
            self.matrix.power(2).sum(axis=1) - 2 * self._spread**2
        )
        response = squares + self.in_mean**2 - self.layout.freedom * self.in_variance**2
        return np.where(self.layout.freedom > 1, response, 0.0)

    def contrast(self, residual: np.ndarray) -> np.ndarray:
        """Return how far each recording follows K. Independent rows give zero on average."""
        form = residual * (self.matrix @ residual)
        total = self.layout.design.sum_rows
        return np.where(
            self.layout.freedom > 1, total(form) - self.in_variance * total(residual**2), 0.0
        )


@dataclass(frozen=True, eq=False)
class RowLayout:
    """What the tests need of a corpus's rows, whatever their values."""

    design: Recordings

    @cached_property
    def weight(self) -> np.ndarray:
        """Each row's minutes or, for a measurement, its length relative to the typical row."""
        design = self.design
        if design.kind == "counts":
            return design.minutes
        return design.exposure / np.median(design.exposure)

    @cached_property
    def duration(self) -> np.ndarray:
        return self.design.sum_rows(self.weight)

    @cached_property
    def freedom(self) -> np.ndarray:
        return self.design.n_rows - 1.0

    @cached_property
    def root_share(self) -> np.ndarray:
        return np.sqrt(self.weight / self.duration[self.design.row_recording])

    @cached_property
    def condition(self) -> np.ndarray:
        return np.searchsorted(self.design.conditions, self.design.condition)

    @cached_property
    def neighbours(self) -> Kernel:
        """Correlation between adjacent rows only."""
        return self._kernel([self._together(1) * 1.0], np.zeros(len(self.weight)))

    @cached_property
    def drift(self) -> Kernel:
        """A level that wanders within a recording, and forgets by half in each half-life."""
        minutes = self.design.minutes
        middle, typical = np.cumsum(minutes) - minutes / 2, np.median(minutes)
        half_life, root = max(HALF_LIFE_MINUTES, typical), np.sqrt(self.weight)
        lags = range(1, min(self.design.n_rows.max(), int(10 * half_life / typical)))
        bands = [
            self._together(lag)
            * (root[lag:] * root[:-lag])
            * 0.5 ** ((middle[lag:] - middle[:-lag]) / half_life)
            for lag in lags
        ]
        return self._kernel(bands, self.weight)

    def by_speaker(self, per_recording: np.ndarray) -> np.ndarray:
        """Sum from recordings to speakers."""
        return np.bincount(self.design.speaker_index, per_recording)

    def of_speaker(self, per_recording: np.ndarray) -> np.ndarray:
        """Give each recording its speaker's sum."""
        return self.by_speaker(per_recording)[self.design.speaker_index]

    def _together(self, lag: int) -> np.ndarray:
        recording = self.design.row_recording
        return recording[lag:] == recording[:-lag]

    def _kernel(self, bands: list[np.ndarray], diagonal: np.ndarray) -> Kernel:
        lags = np.arange(1, len(bands) + 1)
        matrix = diags_array([diagonal, *bands, *bands], offsets=[0, *lags, *-lags], format="csr")
        return Kernel(matrix, self)


@dataclass(frozen=True, eq=False)
class Series:
    """One feature's values on a layout."""

    name: str
    values: np.ndarray  # (row,)
    layout: RowLayout

    @property
    def is_count(self) -> bool:
        return self.layout.design.kind == "counts"

    @cached_property
    def level(self) -> np.ndarray:
        """Each row's rate or value."""
        return self.values / self.layout.weight if self.is_count else self.values

    @cached_property
    def total(self) -> np.ndarray:
        """Each recording's count, or its weighted sum."""
        return self.layout.design.sum_rows(self.level * self.layout.weight)

    @cached_property
    def mean(self) -> np.ndarray:
        return self.total / self.layout.duration

    @cached_property
    def residual(self) -> np.ndarray:
        """Each row's distance from its recording's mean, scaled to equal variance."""
        gap = self.level - self.mean[self.layout.design.row_recording]
        # Rounding must not make a constant feature look as if it varied.
        return np.sqrt(self.layout.weight) * np.where(abs(gap) > 1e-10 * abs(self.level), gap, 0.0)

    @cached_property
    def variance(self) -> np.ndarray:
        """Each recording's variance about its own mean, for a row of weight 1."""
        return divide(self.layout.design.sum_rows(self.residual**2), self.layout.freedom)

    @cached_property
    def condition_scale(self) -> np.ndarray:
        """Each recording's factor on a rate for its condition. It is 1 for measurements."""
        return self._condition_effect if self.is_count else np.ones(len(self.total))

    @cached_property
    def adjusted_mean(self) -> np.ndarray:
        """Each recording's mean without its condition's effect."""
        effect = self._condition_effect
        return self.mean / effect if self.is_count else self.mean - effect

    @cached_property
    def adjusted_duration(self) -> np.ndarray:
        return self.layout.duration * self.condition_scale

    def noise(self, level: np.ndarray) -> np.ndarray:
        """Return what variances are proportional to at this level: a count's grows with it."""
        return level if self.is_count else np.ones_like(level)

    @cached_property
    def _condition_effect(self) -> np.ndarray:
        """Fit speakers and conditions in turn, so that a condition is judged within speakers."""
        layout, total, duration = self.layout, self.total, self.layout.duration

        def of_condition(per_recording: np.ndarray) -> np.ndarray:
            return np.bincount(layout.condition, per_recording)[layout.condition]

        speaker = np.full(len(total), total.sum() / duration.sum())
        for _ in range(_SWEEPS if len(layout.design.conditions) > 1 else 1):
            if self.is_count:
                # Half a token keeps a condition in which the feature never occurs usable.
                effect = (of_condition(total) + 0.5) / (of_condition(speaker * duration) + 0.5)
                speaker = layout.of_speaker(total) / layout.of_speaker(effect * duration)
            else:
                effect = of_condition(total - speaker * duration) / of_condition(duration)
                speaker = layout.of_speaker(total - effect * duration) / layout.of_speaker(duration)
        return effect


def divide(numerator: np.ndarray, denominator: np.ndarray) -> np.ndarray:
    """Divide, with zero where the denominator is not positive."""
    positive = denominator > 0
    return np.where(positive, numerator / np.where(positive, denominator, 1.0), 0.0)
