"""Trials with their scores, as calibration and the metrics take them."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace

import numpy as np

# The numbers of some of a fusion's parts.
type Subset = tuple[int, ...]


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

    @classmethod
    def joined(cls, each: Sequence[ScoredTrials]) -> ScoredTrials:
        """Put sets of trials one after another."""
        return cls(*(np.concatenate([getattr(own, f.name) for own in each]) for f in fields(cls)))

    def take(self, chosen: np.ndarray) -> ScoredTrials:
        """Keep the trials in a mask or an array of positions."""
        return ScoredTrials(
            self.known_speaker[chosen], self.questioned_speaker[chosen], self.log10_lr[chosen]
        )


@dataclass(frozen=True, eq=False)
class Outcome:
    """Scored trials. `position` is each one's place in its `TrialSet`."""

    position: np.ndarray
    scored: ScoredTrials
    inputs: tuple[str, ...]  # the names of the raw scores that calibration fuses
    owner: np.ndarray  # (input,): which part of a fusion gave it
    mcse: np.ndarray
    notes: tuple[str, ...]
    calibrated: np.ndarray  # log10 LRs; NaN until calibrated
    repeat: int = 0
    fold: int = 0
    # A fusion's calibrated log10 LRs if it had only some of its parts.
    by_subset: Mapping[Subset, np.ndarray] = field(default_factory=dict)

    def take(self, chosen: np.ndarray) -> Outcome:
        """Keep the trials in a mask, as the whole of a `TrialSet` that has only those."""
        return replace(
            self,
            position=np.arange(chosen.sum()),
            scored=self.scored.take(chosen),
            mcse=self.mcse[chosen],
            calibrated=self.calibrated[chosen],
            by_subset={subset: own[chosen] for subset, own in self.by_subset.items()},
        )

    def of_models(self, models: Sequence[int]) -> Outcome:
        """Keep the inputs that these parts of a fusion gave."""
        kept = np.isin(self.owner, models)
        inputs = tuple(np.array(self.inputs)[kept].tolist())
        scored = replace(self.scored, log10_lr=self.scored.log10_lr[:, kept])
        return replace(self, scored=scored, inputs=inputs, owner=self.owner[kept])
