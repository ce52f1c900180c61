"""Two sides that are unusual in the same way. Any two voices from elsewhere would seem to match."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from bayes_fvc.casework.limits import implied_limit, upper_limit, without_each_speaker
from bayes_fvc.data.columns import F0_LEVELS
from bayes_fvc.data.scales import Scale
from bayes_fvc.evaluation.stretches import Stretches
from bayes_fvc.evaluation.trials import Corpus, TrialSet

# One odd speaker in a small reference must not switch the guard off. So levels are clipped at this
# many standard deviations when their spread is measured, and the limit is at most this many times
# what the bulk of the pairs implies.
_CLIPPED_AT, _BEYOND_BULK = 3.0, 1.5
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
    """The inner product of two sides' whitened levels, against that of same-speaker trials."""

    def __init__(self, reference: Corpus, trials: TrialSet, judged: np.ndarray) -> None:
        """Judge the features, of all parts together, that are marked in `judged`."""
        self._judged, self._scales = judged, [Scale.of(part) for part in reference]
        self._features = np.array([name for part in reference for name in part.features])[judged]
        sides, n_speakers = (trials.known, trials.questioned), len(reference[0].speakers)
        levels = [self._levels(side) for side in sides]
        speakers = [reference[0].positions(side[0].sample_speaker) for side in sides]
        self._moments = [
            _Moments.of(own, speaker, n_speakers, self._least_sd(side))
            for side, own, speaker in zip(sides, levels, speakers, strict=True)
        ]
        same = trials.same_speaker
        n_paired, size = len(np.unique(trials.x[same])), int(judged.sum())
        # Few speakers leave the correlations unsure, so they shrink towards none.
        kept = n_paired / (n_paired + size)
        correlation = np.mean([each.correlation for each in self._moments], axis=0)
        values, vectors = np.linalg.eigh(kept * correlation + (1 - kept) * np.eye(size))
        self._whitening = vectors / np.sqrt(values[:, None]) @ vectors.mT
        first, second = (self._standard(at, levels[at], speakers[at]) for at in range(2))
        whitened = [
            np.einsum("sab,sb->sa", self._whitening[speaker], own)
            for speaker, own in zip(speakers, (first, second), strict=True)
        ]
        products = (whitened[0] @ whitened[1].T)[trials.x, trials.y]
        implied = _BEYOND_BULK * implied_limit(products[same])
        by_chance = 2 * np.sqrt(size)  # what two unrelated sides reach
        self._limit = max(min(upper_limit(products[same], n_paired), implied), by_chance)
        self._furthest_voice = stdtrit(n_paired - 1, 1 - _OTHER_VOICE)
        other_voice = np.outer(self._other_voice(first), self._other_voice(second)) > 0
        self.refused = (products > self._limit) | other_voice[trials.x, trials.y]

    def shared_oddities(self, known: Stretches, questioned: Stretches) -> list[str]:
        """Return the features that most make a case too unusual, or none if it is not."""
        sizes = [len(part.features) for part in known.parts]
        levels = [
            (np.repeat(side.weights, sizes, 0)[self._judged].T * self._levels(side.parts)).sum(0)
            for side in (known, questioned)
        ]
        first, second = (self._standard(at, levels[at], -1) for at in range(2))
        if self._other_voice(first) * self._other_voice(second) > 0:
            return [f"{'high' if self._other_voice(first) > 0 else 'low'} F0"]
        first, second = self._whitening[-1] @ first, self._whitening[-1] @ second
        if first @ second <= self._limit:
            return []
        products = first * second
        return [
            f"{'high' if first[at] > 0 else 'low'} '{self._features[at]}'"
            for at in np.argsort(-products)[:3]
            if products[at] >= products.max() / 4
        ]

    def _levels(self, side: Corpus) -> np.ndarray:
        levels = [scale.levels(part, True) for scale, part in zip(self._scales, side, strict=True)]
        return np.hstack(levels)[:, self._judged]

    def _least_sd(self, side: Corpus) -> np.ndarray:
        by_part = [
            np.full(len(part.features), np.median(scale.chance_sd(part)) / 2)
            for scale, part in zip(self._scales, side, strict=True)
        ]
        return np.concatenate(by_part)[self._judged]

    def _standard(self, side: int, levels: np.ndarray, speaker: np.ndarray | int) -> np.ndarray:
        moments = self._moments[side]
        return (levels - moments.mean[speaker]) / moments.sd[speaker]

    def _other_voice(self, standard: np.ndarray) -> np.ndarray:
        """Return 1 for a level of F0 far above the reference's, -1 for one far below, or else 0."""
        is_level = np.isin(self._features, (*F0_LEVELS, "modal_log_mean"))
        level = standard @ is_level / max(is_level.sum(), 1)
        return np.sign(level) * (np.abs(level) > self._furthest_voice)
