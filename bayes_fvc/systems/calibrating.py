"""Calibrated LRs for many pairs of new recordings, whose lengths are matched as a case's are."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import product

import numpy as np

from bayes_fvc.data.extremes import Extremes
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import MIN_SPEAKERS, Calibration, fit_calibration
from bayes_fvc.evaluation.matching import Match, match
from bayes_fvc.evaluation.protocols import raw_scores
from bayes_fvc.evaluation.stretches import (
    FEWEST_STRETCHES,
    Cut,
    Stretches,
    in_own_order,
    joined,
    stretches_of,
)
from bayes_fvc.evaluation.trials import Corpus, TrialSet
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import System

# A large table's recordings get fewer stretches, down to those that hold each row once.
_STRETCH_PAIRS = 100_000


class Calibrator:
    """Recordings within a factor of 2 in length share the validation of the middle one."""

    def __init__(self, system: System, settings: Settings) -> None:
        self._system, self._settings = system, settings
        self._calibrations: dict[str, Calibration] = {}
        self.notes: list[str] = []

    def log10_lr(self, pairs: TrialSet, raw: np.ndarray) -> np.ndarray:
        """Calibrate (pair, score) raw log10 LRs, in one pair of conditions. NaN stands for none."""
        log10_lr, sides = np.full(len(raw), np.nan), (pairs.known, pairs.questioned)
        fewest = min(int(np.sqrt(_STRETCH_PAIRS / len(raw))), FEWEST_STRETCHES)
        for members in product(*map(self._classes, sides)):
            chosen = np.flatnonzero(np.isin(pairs.x, members[0]) & np.isin(pairs.y, members[1]))
            known, questioned = (_take(*each) for each in zip(sides, members, strict=True))
            x, y = (
                members[0].searchsorted(pairs.x[chosen]),
                members[1].searchsorted(pairs.y[chosen]),
            )
            try:
                if len(chosen):
                    alike = TrialSet(known, questioned, x, y)
                    log10_lr[chosen] = self._calibrate(alike, raw[chosen], fewest)
            except RefusalError as error:
                self.notes.append(
                    f"log10_lr is empty where the reference cannot validate it. {error}"
                )
        return log10_lr

    def _classes(self, side: Corpus) -> Iterator[np.ndarray]:
        lengths = np.column_stack(
            [
                np.minimum(part.duration, reference.duration.max())
                for part, reference in zip(side, self._system.corpus, strict=True)
            ]
        )
        octaves = np.round(np.log2(lengths / np.median(lengths, axis=0)))
        which = np.unique(octaves, axis=0, return_inverse=True)[1]
        return (np.flatnonzero(which == each) for each in range(which.max() + 1))

    def _calibrate(self, pairs: TrialSet, raw: np.ndarray, fewest: int) -> np.ndarray:
        system, sides = self._system, (pairs.known, pairs.questioned)
        middles = [in_own_order(_middle(side)) for side in sides]
        matched = match(system.corpus, middles[0], middles[1], self._settings.seed, MIN_SPEAKERS)
        cuts = (matched.known, matched.questioned)
        longest = [_longest(*each) for each in zip(middles, cuts, strict=True)]
        if np.isfinite(longest).any():
            self.notes.append(
                "Recordings longer than the reference's are compared in stretches, as in a case. "
                "raw_log10_lr is of the whole recordings."
            )
            known, questioned = (
                self._stretches(*each, fewest) for each in zip(sides, longest, strict=True)
            )
            raw = self._averaged(known, questioned, pairs, raw)
        log10_lr = self._calibration(matched).apply(raw)
        far_x = self._is_far(pairs.known, matched.trials.known)
        far_y = self._is_far(pairs.questioned, matched.trials.questioned)
        return np.where(far_x[pairs.x] | far_y[pairs.y], np.nan, log10_lr)

    def _calibration(self, matched: Match) -> Calibration:
        key = matched.trials.fingerprint
        if key not in self._calibrations:
            scored = raw_scores(self._system.fits, matched.trials).scored
            self._calibrations[key] = fit_calibration(scored, self._settings.calibration)
        return self._calibrations[key]

    def _stretches(self, side: Corpus, longest: list[float], fewest: int) -> list[Stretches]:
        each = []
        for at, condition in enumerate(side[0].condition.tolist()):
            own = in_own_order(_take(side, np.array([at])))
            lengths = [
                part.duration.clip(max=most) for part, most in zip(own, longest, strict=True)
            ]
            cut = Cut(lengths, {condition: 1})
            each.append(stretches_of(own, cut, self._settings.seed, f"new {at:07}", fewest))
        return each

    def _averaged(
        self, known: list[Stretches], questioned: list[Stretches], pairs: TrialSet, raw: np.ndarray
    ) -> np.ndarray:
        """Replace each model's scores by their mean over the pair's stretches."""
        first, second = joined(known), joined(questioned)
        starts = [np.cumsum([0, *map(len, side[:-1])]) for side in (known, questioned)]
        raw, column = raw.copy(), 0
        for number, fit in enumerate(self._system.fits):
            if self._system.spec.models[number].needs_scores:
                column += 1
                continue
            scores = fit.score(first.parts[number], second.parts[number]).log10_lr
            scores = scores * np.outer(first.weights[number], second.weights[number])[:, :, None]
            means = np.add.reduceat(np.add.reduceat(scores, starts[0]), starts[1], axis=1)
            raw[:, column : column + means.shape[2]] = means[pairs.x, pairs.y]
            column += means.shape[2]
        return raw

    def _is_far(self, side: Corpus, usual: Corpus) -> np.ndarray:
        far = np.zeros(len(side[0]), dtype=bool)
        for part, alike, reference in zip(side, usual, self._system.corpus, strict=True):
            for at, problem in enumerate(Extremes(reference, alike).problems(part)):
                if problem:
                    far[at] = True
                    self.notes.append(
                        f"log10_lr is empty for '{part.speaker[at]}', whose {problem}"
                    )
        return far


def _take(side: Corpus, members: np.ndarray) -> Corpus:
    return tuple(part.take(members) for part in side)


def _middle(side: Corpus) -> Corpus:
    """Return the recording whose lengths are most typical."""
    lengths = np.log([part.duration for part in side])
    distance = np.abs(lengths - np.median(lengths, axis=1, keepdims=True)).sum(axis=0)
    return _take(side, np.lexsort([*lengths, distance.round(9)])[:1])


def _longest(middle: Corpus, cut: Cut) -> list[float]:
    """Return the most that may be compared at a time in each part."""
    return [
        length.item() if length < part.duration else np.inf
        for part, length in zip(middle, cut.lengths, strict=True)
    ]
