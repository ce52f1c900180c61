"""Two sides that are unusual in the same way. Any two voices from elsewhere would seem to match."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bayes_fvc.casework.limits import upper_limit, without_each_speaker
from bayes_fvc.casework.tidying import having
from bayes_fvc.data.columns import F0_LEVELS
from bayes_fvc.data.judged import judged
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import Scale, plain_levels
from bayes_fvc.evaluation.stretches import Stretches
from bayes_fvc.evaluation.trials import Corpus, TrialSet

# Levels are clipped at this many standard deviations when their spread is measured.
_CLIPPED_AT = 3.0
# Whitening uses this share of the correlations. All of them would magnify noise, such as the
# difference between the mean and the median of F0.
_CORRELATION_KEPT = 0.5
# Never to use a word is an ordinary habit, and how far the log of no count lies is arbitrary. So a
# count that the trials sometimes lack is never further down than the 5th percentile of a normal.
_NEVER_USED = -1.645
# Another sex or age shows in the level of F0, which many other features would dilute. So two sides
# may not both lie in this share of the population at one end of it.
_OTHER_VOICE = 0.005


@dataclass(frozen=True, eq=False)
class _Moments:
    """One side's levels in the trials, summarised without each speaker and last with them all."""

    mean: np.ndarray  # (speaker + 1, feature)
    sd: np.ndarray
    correlation: np.ndarray  # (speaker + 1, feature, feature)

    @classmethod
    def of(
        cls, levels: np.ndarray, speaker: np.ndarray, n_speakers: int, least_sd: np.ndarray
    ) -> _Moments:
        low, centre, high = np.quantile(levels, (0.1, 0.5, 0.9), axis=0)
        reach = _CLIPPED_AT * np.maximum((high - low) / 2.56, least_sd)
        terms = np.column_stack([np.ones(len(levels)), (levels - centre).clip(-reach, reach)])
        # Every speaker weighs the same.
        products = np.einsum("s,sa,sb->sab", 1 / np.bincount(speaker)[speaker], terms, terms)
        sums = without_each_speaker(products, speaker, n_speakers)
        sums /= sums[:, :1, :1]
        mean = sums[:, 0, 1:]
        covariance = sums[:, 1:, 1:] - mean[:, :, None] * mean[:, None]
        sd = np.sqrt(np.einsum("sff->sf", covariance).clip(0))
        sd = np.maximum(sd, np.maximum(least_sd, 0.1 * sd[-1]))
        sd[:, sd[-1] <= 1e-12 * np.abs(centre)] = np.inf  # what never varies says nothing
        return cls(centre + mean, sd, covariance / sd[:, :, None] / sd[:, None])


class Typicality:
    """The inner product of two sides' whitened levels, against that of same-speaker trials.

    Only its positive terms count: where two strangers differ makes up for nothing.
    """

    def __init__(self, reference: Corpus, trials: TrialSet, without: tuple[str, ...] = ()) -> None:
        """Judge the features of all parts together, but for those that count any of `without`."""
        self._reference, self._scales = reference, [Scale.of(part) for part in reference]
        sides = self._view(trials.known), self._view(trials.questioned)
        self._judged = ~np.concatenate([having(part, without) for part in sides[0]])
        self._features = np.array([name for part in sides[0] for name in part.features])
        self._features, n_speakers = self._features[self._judged], len(reference[0].speakers)
        is_lacked = np.any([np.concatenate(list(map(_is_ever_zero, side))) for side in sides], 0)
        self._lowest = np.where(is_lacked, _NEVER_USED, -np.inf)[self._judged]
        self._minutes = [[_typical_minutes(part) for part in side] for side in sides]
        levels = [self._levels(at, side) for at, side in enumerate(sides)]
        speakers = [reference[0].positions(side[0].sample_speaker) for side in sides]
        self._moments = [
            _Moments.of(own, speaker, n_speakers, self._least_sd(side))
            for side, own, speaker in zip(sides, levels, speakers, strict=True)
        ]
        same = trials.same_speaker
        n_paired, size = len(np.unique(trials.x[same])), len(self._features)
        correlation = np.mean([each.correlation for each in self._moments], axis=0)
        shrunk = _CORRELATION_KEPT * correlation + (1 - _CORRELATION_KEPT) * np.eye(size)
        values, vectors = np.linalg.eigh(shrunk)
        self._whitening = vectors / np.sqrt(values[:, None]) @ vectors.mT
        first, second = (self._standard(at, levels[at], speakers[at]) for at in range(2))
        whitened = [
            np.einsum("sab,sb->sa", self._whitening[speaker], own)
            for speaker, own in zip(speakers, (first, second), strict=True)
        ]
        by_sign = [np.hstack([each, -each]).clip(0) for each in whitened]
        products = (by_sign[0] @ by_sign[1].T)[trials.x, trials.y]
        # What two unrelated sides reach, and what 5% of a population reach in any one feature.
        by_chance = max(2 * np.sqrt(size), 1.96**2)
        self._limit = max(upper_limit(products[same]), by_chance)
        self._furthest_voice = stdtrit(n_paired - 1, 1 - _OTHER_VOICE)
        other_voice = np.outer(self._other_voice(first), self._other_voice(second)) > 0
        self.refused = (products > self._limit) | other_voice[trials.x, trials.y]

    def shared_oddities(self, known: Stretches, questioned: Stretches) -> list[str]:
        """Return the features that most make a case too unusual, or none if it is not."""
        levels = []
        for at, side in enumerate((known, questioned)):
            parts = self._view(side.parts)
            weights = np.repeat(side.weights, [len(part.features) for part in parts], axis=0)
            levels.append((weights[self._judged].T * self._levels(at, parts)).sum(axis=0))
        first, second = (self._standard(at, levels[at], -1) for at in range(2))
        if self._other_voice(first) * self._other_voice(second) > 0:
            return [f"{'high' if self._other_voice(first) > 0 else 'low'} F0"]
        first, second = self._whitening[-1] @ first, self._whitening[-1] @ second
        products = (first * second).clip(0)
        if products.sum() <= self._limit:
            return []
        return [
            f"{'high' if first[at] > 0 else 'low'} '{self._features[at]}'"
            for at in np.argsort(-products)[:3]
            if products[at] >= products.max() / 4
        ]

    def _view(self, side: Corpus) -> Corpus:
        return tuple(map(judged, side, self._reference))

    def _levels(self, at: int, side: Corpus) -> np.ndarray:
        """Return (sample, feature) levels. Rates are in logs, as the models' typicality is."""
        levels = [
            np.log(plain_levels(part, True) + 0.5 / minutes)
            if part.kind == "counts"
            else scale.levels(part, True)
            for scale, part, minutes in zip(self._scales, side, self._minutes[at], strict=True)
        ]
        return np.hstack(levels)[:, self._judged]

    def _least_sd(self, side: Corpus) -> np.ndarray:
        """Return half the scatter that counting alone gives a log, so that no rare word decides."""
        by_part = [
            0.5 / np.sqrt(plain_levels(part).mean(axis=0) * _typical_minutes(part) + 1)
            if part.kind == "counts"
            else np.zeros(len(part.features))
            for part in side
        ]
        return np.concatenate(by_part)[self._judged]

    def _standard(self, side: int, levels: np.ndarray, speaker: np.ndarray | int) -> np.ndarray:
        moments = self._moments[side]
        return np.maximum((levels - moments.mean[speaker]) / moments.sd[speaker], self._lowest)

    def _other_voice(self, standard: np.ndarray) -> np.ndarray:
        """Return 1 for a level of F0 far above the reference's, -1 for one far below, or else 0."""
        is_level = np.isin(self._features, (*F0_LEVELS, "modal_log_mean"))
        level = standard @ is_level / max(is_level.sum(), 1)
        return np.sign(level) * (np.abs(level) > self._furthest_voice)


def _is_ever_zero(side: Recordings) -> np.ndarray:
    return (side.kind == "counts") & (plain_levels(side) == 0).any(axis=0)


def _typical_minutes(side: Recordings) -> float:
    return float(np.median(np.bincount(side.sample, side.sum_rows(side.minutes))))
