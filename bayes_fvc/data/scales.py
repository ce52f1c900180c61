"""The scale on which each feature is about normal, and recordings' levels on it."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.columns import LOG_SCALE_FEATURES, LONG_TAILED_FEATURES
from bayes_fvc.data.recordings import Recordings

# With its knee this far below the typical value, asinh is the log, except that it survives a zero.
_LOG_KNEE = 0.05


@dataclass(frozen=True, eq=False)
class Scale:
    """Counts become roots of rates, which scatter alike at every rate. Measurements are bent."""

    knee: np.ndarray | None  # None for counts

    @classmethod
    def of(cls, reference: Recordings) -> Scale:
        return cls(None if reference.kind == "counts" else knees(reference))

    def __call__(self, plain: np.ndarray) -> np.ndarray:
        """Map (..., feature) measurements, or counts a minute."""
        return np.sqrt(plain) if self.knee is None else bend(plain, self.knee)

    def chance_sd(self, recordings: Recordings) -> np.ndarray:
        """Return the scatter that counting alone gives each recording's levels."""
        return (self.knee is None) * 0.5 / np.sqrt(recordings.sum_rows(recordings.minutes))

    def levels(self, recordings: Recordings, by_sample: bool = False) -> np.ndarray:
        """Return the (recording, feature) levels, or the (sample, feature) ones."""
        if self.knee is None:
            return self(plain_levels(recordings, by_sample))
        return _means(recordings, self(recordings.values), by_sample)


def plain_rows(recordings: Recordings) -> np.ndarray:
    """Return the (row, feature) measurements, or counts a minute."""
    if recordings.kind == "counts":
        return recordings.values / recordings.minutes[:, None]
    return recordings.values


def plain_levels(recordings: Recordings, by_sample: bool = False) -> np.ndarray:
    """Return each recording's or sample's mean measurements, or its counts a minute."""
    return _means(recordings, plain_rows(recordings), by_sample)


def bend(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """Apply asinh(x / knee) to each feature. A knee of 0 stands for no transform."""
    return np.where(knee > 0, np.arcsinh(values / np.where(knee > 0, knee, 1.0)), values)


def knees(reference: Recordings) -> np.ndarray:
    """Choose each feature's knee from its name and its values."""
    return np.array(list(map(_knee, reference.features, reference.values.T)))


def _knee(feature: str, values: np.ndarray) -> float:
    typical = float(np.median(np.abs(values)))
    if feature in LOG_SCALE_FEATURES and values.min() >= 0:
        return _LOG_KNEE * typical
    # Kurtosis goes below zero when it is given as excess, and keeps its long tail.
    if feature in (*LONG_TAILED_FEATURES, "kurtosis"):
        return typical
    return 0.0


def _means(recordings: Recordings, per_row: np.ndarray, by_sample: bool) -> np.ndarray:
    starts, weight = recordings.first_row, recordings.exposure[:, None]
    if by_sample:
        starts = starts[np.diff(recordings.sample, prepend=-1) > 0]
    return np.add.reduceat(per_row * weight, starts) / np.add.reduceat(weight, starts)
