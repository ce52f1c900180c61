"""Where the same-speaker scores lie, which sets the default calibration's weights and prior."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.evaluation.logistic import VALUES_AT_ONCE, Design
from bayes_fvc.threads import blocks

# An input's usual range leaves out one in this many of its same-speaker scores at each end.
TRIMMED_ONE_IN = 10
# A trial keeps its full weight out to this many widths of that range: 5 sd, for normal scores.
FULL_WEIGHT_WIDTHS = 2.0
# The prior's scale for a lone input's rise in ln LR over that range. Several inputs share it.
PRIOR_SCALE = 10.0
# Scores that pile up at a limit, as probabilities do, have next to no width, and would leave the
# other class no weight. So a width is at least this share of the distance between class medians.
LEAST_WIDTH = 1e-4
# Standardised scores are of order 1, so these are a rounding error and a prior that allows only 0.
_TIED, _IMMOVABLE = 1e-9, 1e12


@dataclass(frozen=True, eq=False)
class UsualRange:
    """The middle of each input's same-speaker scores, for each of several fits."""

    centre: np.ndarray  # (fit, input)
    width: np.ndarray  # (fit, input): infinite for an input that does not vary, and is ignored
    n_speakers: np.ndarray  # (fit,): with a same-speaker trial

    def take(self, chosen: slice) -> UsualRange:
        return UsualRange(self.centre[chosen], self.width[chosen], self.n_speakers[chosen])

    @property
    def n_inputs(self) -> np.ndarray:
        return np.maximum(np.isfinite(self.width).sum(axis=1, keepdims=True), 1)

    def weights(self, design: Design) -> np.ndarray:
        """Return (fit, trial) Mallows weights, which depend on a trial's scores but not its class.

        They fall with the square of the distance, so that a trial's pull on the slopes, its weight
        times its distance, is bounded.
        """
        unit = 1 / (self.n_inputs * (FULL_WEIGHT_WIDTHS * self.width) ** 2)
        constant = np.vecdot(unit, self.centre**2)[:, None]
        squared = np.hstack([constant, -2 * unit * self.centre, unit]) @ design.powers.T
        return np.reciprocal(np.maximum(squared, 1.0, out=squared), out=squared)

    def precision(self) -> np.ndarray:
        """Return the (fit, input) prior precisions of the slopes, in units of the mean loss."""
        # However many trials they are in, a speaker counts as one observation of each class.
        precision = (self.width * self.n_inputs / PRIOR_SCALE) ** 2 / (2 * self.n_speakers[:, None])
        return np.where(np.isfinite(precision), precision, _IMMOVABLE)


class SameSpeakerRanks:
    """Each input's same-speaker scores in order, to find their range without any two speakers."""

    def __init__(self, design: Design) -> None:
        scores, speaker = design.x[design.same, 1:].T, design.first[design.same]
        order = np.argsort(scores, axis=1)
        self.sorted = np.take_along_axis(scores, order, axis=1)
        apart = np.median(scores, axis=1) - np.median(design.x[~design.same, 1:], axis=0)
        self.least_width = LEAST_WIDTH * np.abs(apart)
        # The extra, last speaker has no trials, and stands for nobody.
        self.count = np.bincount(speaker, minlength=design.n_speakers + 1)
        self.nobody = design.n_speakers
        # (speaker, input, trial of theirs), padded with a rank that is never reached.
        self.ranks = np.full((len(self.count), len(scores), self.count.max()), 4 * len(speaker))
        place = np.arange(len(speaker)) - np.searchsorted(speaker, speaker)
        self.ranks[speaker, :, place] = np.argsort(order, axis=1).T

    def usual_range(
        self, first: np.ndarray, second: np.ndarray, powers: np.ndarray, whole_powers: np.ndarray
    ) -> UsualRange:
        """Return the range without each pair of speakers.

        `powers` are the (fit, term) sums of `Design.powers` over the different-speaker trials that
        remain. They were subtracted from `whole_powers`, whose size says what is only rounding.
        """
        second = np.where(first == second, self.nobody, second)
        n_scores = self.count.sum() - self.count[first] - self.count[second]
        has_same = np.sign(self.count)
        n_speakers = has_same.sum() - has_same[first] - has_same[second]
        # With few speakers, one speaker's share is left out.
        trimmed = -(-n_scores // np.minimum(n_speakers, TRIMMED_ONE_IN))
        low, high = self._scores_at(np.array([trimmed, n_scores - 1 - trimmed]), first, second)
        centre, width = (low + high) / 2, high - low

        # Where those scores are tied, the different-speaker scores' distance from them stands in.
        mean, square = np.split(powers[:, 1:] / powers[:, :1], 2, axis=1)
        about_centre = square - 2 * mean * centre + centre**2
        rounding = 1e-13 * whole_powers[-len(self.sorted) :] / powers[:, :1] + _TIED**2
        distance = np.sqrt(np.where(about_centre > rounding, about_centre, np.inf))
        width = np.where(width > _TIED, np.maximum(width, self.least_width), distance)
        return UsualRange(centre, width, n_speakers)

    def _scores_at(self, places: np.ndarray, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """Return the (end, fit, input) scores at (end, fit) places among the others' scores."""
        found = np.empty((*places.shape, len(self.sorted)))
        for batch in blocks(len(first), self.ranks[0].size, VALUES_AT_ONCE):
            gone = np.concatenate([self.ranks[first[batch]], self.ranks[second[batch]]], axis=2)
            kept_below = np.sort(gone, axis=2) - np.arange(gone.shape[2])
            place = places[:, batch, None]
            rank = place + (kept_below <= place[..., None]).sum(axis=3)
            found[:, batch] = self.sorted[np.arange(len(self.sorted)), rank]
        return found


def whole_range(design: Design) -> UsualRange:
    """Return the range with no speaker left out."""
    ranks, powers = SameSpeakerRanks(design), design.by_class[1] @ design.powers
    nobody = np.array([ranks.nobody])
    return ranks.usual_range(nobody, nobody, powers[None], powers)
