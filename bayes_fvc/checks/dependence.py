"""Estimators for pairs of features: their correlation between speakers and within them."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_fvc.checks.estimates import MIN_INFORMATIVE, Effect, Estimator
from bayes_fvc.checks.residuals import Series, divide

BETWEEN, WITHIN = "correlation between speakers", "correlation within speakers"


@dataclass(frozen=True, eq=False)
class Deviations:
    """One feature's distances from the population's mean and from each speaker's."""

    series: Series

    @cached_property
    def _share(self) -> np.ndarray:
        layout = self.series.layout
        return layout.duration / layout.of_speaker(layout.duration)

    @cached_property
    def pair_weight(self) -> np.ndarray:
        """Each speaker's weight of pairs of different recordings: zero with one recording."""
        return self.series.layout.by_speaker(self._share * (1 - self._share))

    @cached_property
    def has_tokens(self) -> np.ndarray:
        series = self.series
        if series.is_count:
            return series.layout.by_speaker(series.total) > 0
        return np.full(len(self.pair_weight), np.ptp(series.values) > 0)

    @cached_property
    def of_recordings(self) -> np.ndarray:
        """Each recording's weighted distance from the population's mean."""
        mean, share = self.series.adjusted_mean, self._share
        weight = share * (1 - share)
        return share * (mean - divide(weight @ mean, weight.sum()))

    @cached_property
    def of_rows(self) -> np.ndarray:
        """Each row's distance from its speaker's mean, scaled to equal variance."""
        series, layout = self.series, self.series.layout
        row, weight = layout.design.row_recording, series.adjusted_duration
        centre = layout.of_speaker(weight * series.adjusted_mean) / layout.of_speaker(weight)
        offset = (series.adjusted_mean - centre) * series.condition_scale
        spread = np.sqrt(series.noise(centre) * series.condition_scale)
        return divide(series.residual + np.sqrt(layout.weight) * offset[row], spread[row])

    @cached_property
    def speaker_variance(self) -> np.ndarray:
        return self.across_recordings(self)

    @cached_property
    def row_variance(self) -> np.ndarray:
        return self.along_rows(self)

    def across_recordings(self, other: Deviations) -> np.ndarray:
        """Sum each speaker's products of this feature in one recording and `other` in another."""
        total, ours, theirs = self.series.layout.by_speaker, self.of_recordings, other.of_recordings
        return total(ours) * total(theirs) - total(ours * theirs)

    def along_rows(self, other: Deviations) -> np.ndarray:
        """Sum each speaker's products of the two features in the same row."""
        return np.bincount(self.series.layout.design.row_speaker, self.of_rows * other.of_rows)


def between_speakers(first: Deviations, second: Deviations) -> Estimator:
    """Correlate the speakers' own levels.

    Only products from different recordings count, so whatever two features share within a
    recording is left out, and so is the noise that would weaken the correlation.
    """
    layout, informative = first.series.layout, first.pair_weight > 0
    # Two rare features tell nothing until enough speakers use each.
    users = [informative & each.has_tokens for each in (first, second)]
    rarer = min(users, key=np.sum)
    ours, theirs = (
        layout.by_speaker(each.of_recordings**2) @ informative for each in (first, second)
    )
    # The least that the products would spread if the two features came from different speakers.
    chance = ours * theirs / max(2 * informative.sum(), 1)
    return Estimator(
        Effect(BETWEEN, "correlation of speakers' own levels", 0.0, second.series.name),
        "two recordings and some of each feature",
        np.array(
            [first.across_recordings(second), first.speaker_variance, second.speaker_variance]
        ),
        informative if rarer.sum() >= MIN_INFORMATIVE else rarer,
        _correlation,
        divisor=_share_of_spread,
        least_variance=float(chance),
    )


def within_speakers(first: Deviations, second: Deviations) -> Estimator:
    """Correlate the rows' departures from their speaker's mean, over periods and recordings."""
    layout = first.series.layout
    freedom = layout.by_speaker(layout.design.n_rows) - 1
    chance = divide(first.row_variance * second.row_variance, freedom)
    return Estimator(
        Effect(WITHIN, "correlation of a speaker's rows", 0.0, second.series.name),
        "two rows or more in which both features vary",
        np.array([first.along_rows(second), first.row_variance, second.row_variance]),
        (chance > 1e-20) & first.has_tokens & second.has_tokens,
        _correlation,
        divisor=_share_of_spread,
        least_variance=float(chance.sum()),
    )


def _correlation(product: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    # Where speakers show no differences, any covariance is as large as it could be.
    spread = np.sqrt(np.maximum(first, 0.0) * np.maximum(second, 0.0))
    return np.clip(product / spread, -1, 1)


def _share_of_spread(product: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Share the divisor of `_correlation` among the speakers, by its first derivatives."""
    ours, theirs = abs(first.sum()), abs(second.sum())
    return np.sqrt(ours * theirs) * (first / ours + second / theirs) / 2
