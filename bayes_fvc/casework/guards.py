"""The guards that judge a case against its trials. The trials pass through the same ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from itertools import compress

import numpy as np

from bayes_fvc.casework.reading import Side
from bayes_fvc.casework.tidying import WITHHELD, Tidying, editable
from bayes_fvc.casework.typicality import Typicality
from bayes_fvc.data.columns import FILLED_PAUSES
from bayes_fvc.data.extremes import Extremes
from bayes_fvc.data.outliers import outlying_recordings
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.stretches import Stretches
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.systems.system import System


class Guards:
    """A guard may refuse, and never changes the evidence."""

    def __init__(self, system: System, trials: TrialSet, verbatim: bool) -> None:
        self._reference, self.trials, self.verbatim = system.corpus, trials, verbatim
        by_part = list(zip(system.corpus, trials.known, trials.questioned, strict=True))
        self._tidying = {
            number: Tidying(reference, known, questioned, trials.x, trials.y)
            for number, (reference, known, questioned) in enumerate(by_part)
            if editable(reference)
        }
        self._extremes = [
            [Extremes(reference, side, _editable(reference)) for side in sides]
            for reference, *sides in by_part
        ]
        self._typicality = Typicality(system.corpus, trials)
        self._outside_scores = [
            fit.score(known, questioned).log10_lr[trials.x, trials.y, 0]
            for model, fit, (_, known, questioned) in zip(
                system.spec.models, system.fits, by_part, strict=True
            )
            if model.needs_scores
        ]

    def refused_trials(self) -> dict[str, np.ndarray]:
        """Mark the trials that would be refused as cases, under each reason."""
        trials = self.trials
        none = np.zeros(len(trials.x), dtype=bool)
        tidied = np.any([none, *(each.refused for each in self._tidying.values())], axis=0)
        atypical = self._typicality.refused
        if self.verbatim and tidied.any():
            atypical = np.where(tidied, self._typicality_without_fillers.refused, atypical)
        far = [first.own[trials.x] | second.own[trials.y] for first, second in self._extremes]
        far += [_is_outside(each, each, trials.same_speaker) for each in self._outside_scores]
        return {
            "tidied": none if self.verbatim else tidied,
            "atypical": atypical | np.any(far, axis=0),
        }

    def screen(
        self, sides: Sequence[Side], stretches: Sequence[Stretches], scores: Sequence[float]
    ) -> list[str]:
        """Refuse a case, or return the signs of tidying that the analyst's statement overrules."""
        known, questioned = sides
        suspicions = [
            suspicion
            for number, guard in self._tidying.items()
            # Tidying shows best in the whole transcript, however little of it is compared.
            if (suspicion := guard.suspicion(known.uncut[number], questioned.uncut[number]))
        ]
        if suspicions and not self.verbatim:
            raise RefusalError(f"{suspicions[0]} {WITHHELD}")
        for number, by_side in enumerate(self._extremes):
            for extremes, side in zip(by_side, sides, strict=True):
                for problem in filter(None, extremes.problems(side.parts[number])):
                    raise RefusalError(f"The {side.options.name} {problem}")
        for reference, own in zip(self._reference, known.parts, strict=True):
            _refuse_odd_one_out(own, reference)
        # Filled pauses that the analyst has vouched for are not held against the case again.
        typicality = self._typicality_without_fillers if suspicions else self._typicality
        if oddities := typicality.shared_oddities(*stretches):
            raise RefusalError(
                f"Both sides are unusual in the same way ({', '.join(oddities)}), as few of "
                "the reference's same-speaker pairs are. Any two speakers from another "
                "population would seem to match like this, so there is no LR. Check the units and "
                "the transcription, and use a reference of speakers like these."
            )
        for score, usual in zip(scores, self._outside_scores, strict=True):
            if _is_outside(np.array(score), usual, self.trials.same_speaker):
                raise RefusalError(
                    f"--score {score:g} is far outside the reference's scores, which run from "
                    f"{usual.min():.3g} to {usual.max():.3g}. Give it on the same scale as those."
                )
        return suspicions

    @cached_property
    def _typicality_without_fillers(self) -> Typicality:
        return Typicality(self._reference, self.trials, without=FILLED_PAUSES)


def _refuse_odd_one_out(known: Recordings, reference: Recordings) -> None:
    """Refuse a known recording that is far from the others, as one tracked an octave low is."""
    if len(known) > 1:
        for outlier in outlying_recordings(Recordings.stacked([reference, known])):
            if outlier.speaker == known.speaker[0]:
                raise RefusalError(
                    f"{outlier} It would decide the LR: correct it, or leave it out."
                )


def _editable(part: Recordings) -> list[str]:
    return [name for group in editable(part) for name in compress(part.features, group)]


def _is_outside(scores: np.ndarray, usual: np.ndarray, same: np.ndarray) -> np.ndarray:
    """Mark the scores that lie beyond each class's usual range by over half of that range."""
    low, high = np.array([np.nanquantile(usual[each], (0.01, 0.99)) for each in (same, ~same)]).T
    margin = (high - low) / 2
    return (scores < (low - margin).min()) | (scores > (high + margin).max())
