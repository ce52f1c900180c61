"""Recordings so far outside a reference that a model would only extrapolate."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.special import ndtr, stdtrit

from bayes_fvc.data.judged import judged
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import Scale, plain_levels

# A level is far when it is this many standard deviations from the median, and also this many
# beyond all but the most extreme 1%. A small reference widens the first, as Student's t does.
_FROM_CENTRE, _FROM_EDGE = 4.0, 1.5
# Where a tail is long, it must be beyond that 1% by this share of the tail's own length.
_TAILS = 0.75
# Some people use one word far more than anyone else does, so a rate must also be this many times
# the reference's highest.
_TIMES_HIGHEST_RATE = 2.0
_CURES = {
    "counts": "Check that 'seconds' is this one speaker's net speech in seconds",
    "measurements": "Check the units (hertz or semitones) and the pitch tracking",
    "timing": "Check that the words' times are in seconds, and rightly aligned",
}


def cure_for(recordings: Recordings) -> str:
    """Say what to check when such recordings have values that are far out."""
    return _CURES["timing" if recordings.usual else recordings.kind]


class Extremes:
    """Judges recordings against `usual` ones, which have their conditions and about their length.

    The features named in `may_be_low` are never too low.
    """

    def __init__(
        self, reference: Recordings, usual: Recordings, may_be_low: Sequence[str] = ()
    ) -> None:
        self._reference, self._scale = reference, Scale.of(reference)
        self._usual = usual = judged(usual, reference)
        self._may_be_low = np.isin(usual.features, may_be_low)
        self._levels = self._scale.levels(usual)
        self._chance_sd = self._scale.chance_sd(usual)

    def problems(self, new: Recordings) -> list[str | None]:
        """Say of each recording why it is too far out, if it is."""
        found: list[str | None] = [None] * len(new)
        new = judged(new, self._reference)
        levels, plain = self._scale.levels(new), plain_levels(new)
        chance_sd = self._scale.chance_sd(new)
        for condition in new.conditions:
            own, alike = np.flatnonzero(new.condition == condition), self._alike(condition)
            for at, column in np.argwhere(self._is_far(levels[own], chance_sd[own], alike))[::-1]:
                low, high = np.quantile(plain_levels(self._usual)[alike, column], (0.01, 0.99))
                found[own[at]] = (
                    f"recording '{new.recording[own[at]]}' has '{new.features[column]}' at "
                    f"{plain[own[at], column]:.4g}{new.rate_unit}, far outside the reference's "
                    f"{low:.4g} to {high:.4g}, so it gives no LR. {cure_for(new)}, and that "
                    "the reference is the right population."
                )
        return found

    @cached_property
    def own(self) -> np.ndarray:
        """Mark the usual samples that are too far from those of the other speakers."""
        usual, far = self._usual, np.zeros(len(self._usual), dtype=bool)
        for condition in usual.conditions:
            alike = self._alike(condition)
            low, high = np.quantile(self._levels[alike], (0.02, 0.98), axis=0)
            is_outer = alike & ((self._levels < low) | (self._levels > high)).any(axis=1)
            for speaker in np.unique(usual.speaker_index[is_outer]):
                is_own = usual.speaker_index == speaker
                judged = alike & is_own
                levels, chance_sd = self._levels[judged], self._chance_sd[judged]
                far[judged] = self._is_far(levels, chance_sd, alike & ~is_own).any(axis=1)
        return np.bincount(usual.sample, far) > 0

    def _alike(self, condition: str) -> np.ndarray:
        return self._usual.condition == condition

    def _is_far(self, levels: np.ndarray, chance_sd: np.ndarray, among: np.ndarray) -> np.ndarray:
        usual, n = self._levels[among], len(np.unique(self._usual.speaker_index[among]))
        if n < 2:
            return np.zeros(levels.shape, dtype=bool)
        low, centre, high = np.quantile(usual, (0.01, 0.5, 0.99), axis=0)
        spread = np.maximum(usual.std(axis=0, ddof=1), chance_sd[:, None])
        reach = stdtrit(n - 1, ndtr(_FROM_CENTRE)) * np.sqrt(1 + 1 / n) * spread
        margin = _FROM_EDGE * spread
        is_low = levels < np.minimum(
            centre - reach, low - np.maximum(margin, _TAILS * (centre - low))
        )
        is_high = levels > np.maximum(
            centre + reach, high + np.maximum(margin, _TAILS * (high - centre))
        )
        if self._usual.kind == "counts":
            is_high &= levels**2 > _TIMES_HIGHEST_RATE * usual.max(axis=0) ** 2
        return is_high | (is_low & ~self._may_be_low)
