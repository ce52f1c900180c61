"""Trials with their scores, as calibration and the metrics take them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True, eq=False)
class ScoredTrials:
    """One entry a trial. Speakers are numbered from 0, the same way on both sides."""

    known_speaker: np.ndarray  # (trial,)
    questioned_speaker: np.ndarray  # (trial,)
    log10_lr: np.ndarray  # (trial, input): the raw scores that calibration fuses

    @property
    def same_speaker(self) -> np.ndarray:
        return self.known_speaker == self.questioned_speaker

    @property
    def raw_log10_lr(self) -> np.ndarray:
        """The inputs' LRs multiplied, as if they were independent."""
        return self.log10_lr.sum(axis=1)

    def take(self, chosen: np.ndarray) -> ScoredTrials:
        """Keep the trials in a mask or an array of positions."""
        return ScoredTrials(
            self.known_speaker[chosen], self.questioned_speaker[chosen], self.log10_lr[chosen]
        )
