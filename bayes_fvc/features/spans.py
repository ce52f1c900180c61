"""Stretches of time that do not overlap."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# Times that are equal as written may differ in their last bits once subtracted.
TIME_TOLERANCE = 1e-6


@dataclass(frozen=True, eq=False)
class Spans:
    """Sorted, separate stretches, in seconds."""

    start: np.ndarray
    end: np.ndarray

    @classmethod
    def covering(
        cls, times: Sequence[tuple[float, float]] | np.ndarray, max_gap: float = 0.0
    ) -> Spans:
        """Join (start, end) pairs that overlap or lie within `max_gap`. NaN pairs are ignored."""
        pairs = np.array(times, dtype=float).reshape(-1, 2)
        pairs = pairs[np.isfinite(pairs).all(axis=1)]
        if not len(pairs):
            return cls(np.empty(0), np.empty(0))
        start, end = pairs[np.argsort(pairs[:, 0])].T
        reach = np.maximum.accumulate(end)
        gap = start[1:] - reach[:-1] > max_gap + TIME_TOLERANCE
        return cls(start[np.append(True, gap)], reach[np.append(gap, True)])

    @property
    def seconds(self) -> float:
        """The total length."""
        return float((self.end - self.start).sum())

    def elapsed(self, time: np.ndarray) -> np.ndarray:
        """Return how much of the stretches lies before each time."""
        if not len(self.start):
            return np.zeros(np.shape(time))
        length = self.end - self.start
        last = np.maximum(np.searchsorted(self.start, time, side="right") - 1, 0)
        return (np.cumsum(length) - length)[last] + np.clip(
            time - self.start[last], 0, length[last]
        )

    def contains(self, time: np.ndarray) -> np.ndarray:
        """Say which times lie in a stretch."""
        return np.searchsorted(self.start, time, "right") > np.searchsorted(self.end, time, "right")

    def shared_seconds(self, other: Spans) -> float:
        """Return the time that both cover."""
        return float((self.elapsed(other.end) - self.elapsed(other.start)).sum())
