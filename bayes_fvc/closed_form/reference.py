"""Which recordings and speakers of a corpus make up the reference of each trial."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest

FEWEST_SPEAKERS = 3
RESAMPLES = 400


def reference_for(corpus: Recordings, known: Recordings, questioned: Recordings) -> Recordings:
    """Keep the corpus's recordings in the conditions compared."""
    for side, samples in (("known", known), ("questioned", questioned)):
        if samples.features != corpus.features:
            raise RefusalError(
                f"The {side} recordings have the features {','.join(samples.features)}, and the "
                f"reference has {','.join(corpus.features)}. Choose the same, in the same order."
            )
        if corpus.kind == "counts" and samples.unit != corpus.unit:
            raise RefusalError(
                f"The {side} recordings measure speech in {samples.unit}, and the reference in "
                f"{corpus.unit}. Extract both with the same kind of exposure."
            )
    compared = sorted({*known.conditions, *questioned.conditions})
    for condition in compared:
        if condition not in corpus.conditions:
            named = [name for name in corpus.conditions if name]
            raise RefusalError(
                f"The reference has no recording in the condition '{condition}'. "
                f"{suggest(condition, named)}"
            )
    return corpus.take(np.isin(corpus.condition, compared))


def sum_by_sample(recordings: Recordings, per_row: np.ndarray) -> np.ndarray:
    """Sum an array along its first axis, from rows to samples."""
    starts = recordings.first_row[np.diff(recordings.sample, prepend=-1) > 0]
    return np.add.reduceat(per_row, starts, axis=0, dtype=float)


def refuse_few_speakers(n_speakers: int, n_left_out: int = 0) -> None:
    """Refuse a reference that cannot show how speakers differ."""
    remaining = n_speakers - n_left_out
    if remaining < FEWEST_SPEAKERS:
        once = " once a trial's own are left out" if n_left_out else ""
        raise RefusalError(
            f"The reference has only {remaining} speaker{'' if remaining == 1 else 's'}{once}, "
            f"and the model needs at least {FEWEST_SPEAKERS}. Add speakers to it, in the "
            "conditions compared."
        )


@dataclass(frozen=True)
class PairReferences:
    """The distinct references that a set of trials needs, each named by whom it leaves out.

    Speakers are positions in `speakers`. The position one past the end stands for nobody.
    """

    speakers: np.ndarray
    known: np.ndarray  # (known,) each sample's speaker
    questioned: np.ndarray  # (questioned,)
    pairs: np.ndarray  # (reference, 2)
    of_trial: np.ndarray  # (known, questioned) row of `pairs`

    @classmethod
    def of(cls, reference: Recordings, known: Recordings, questioned: Recordings) -> PairReferences:
        """Leave out whichever of each trial's speakers are in the reference."""
        speakers = reference.speakers
        nobody = len(speakers)
        position = {speaker: index for index, speaker in enumerate(speakers.tolist())}
        rows, columns = (
            np.array([position.get(name, nobody) for name in side.sample_speaker.tolist()], int)
            for side in (known, questioned)
        )
        first, second = np.minimum.outer(rows, columns), np.maximum.outer(rows, columns)
        second[first == second] = nobody
        codes, of_trial = np.unique(first * (nobody + 1) + second, return_inverse=True)
        pairs = np.column_stack(np.divmod(codes, nobody + 1))
        refuse_few_speakers(nobody, int((pairs < nobody).sum(axis=1).max(initial=0)))
        return cls(speakers, rows, columns, pairs, of_trial.reshape(first.shape))

    def weights(self, references: np.ndarray) -> np.ndarray:
        """Return (reference, speaker): one for a speaker who stays, zero for one left out."""
        weights = np.ones((len(references), len(self.speakers) + 1))
        np.put_along_axis(weights, self.pairs[references], 0, axis=1)
        return weights[:, :-1]

    def resampled_weights(self, seed: int) -> np.ndarray:
        """Return (resample, speaker): draws of each speaker of a lone trial's reference."""
        if self.of_trial.size != 1:
            raise RefusalError(
                f"A close look takes one known sample and one questioned sample, not "
                f"{len(self.known)} and {len(self.questioned)}. Pool or choose the recordings."
            )
        stays = self.weights(self.of_trial[0])[0] > 0
        size = stays.sum()
        weights = np.zeros((RESAMPLES, len(stays)))
        rng = np.random.default_rng(seed)
        weights[:, stays] = rng.multinomial(size, np.full(size, 1 / size), RESAMPLES)
        return weights

    def notes(self) -> tuple[str, ...]:
        """Tell the reader how speakers were left out, if any were."""
        if (self.pairs == len(self.speakers)).all():
            return ()
        return ("The model was estimated afresh for each trial, without that trial's speakers.",)

    def share(self, per_reference: np.ndarray) -> str:
        """Say how many trials have a reference that is marked in a mask."""
        if self.of_trial.size == 1:
            return "this comparison"
        return f"{per_reference[self.of_trial].sum():,} of {self.of_trial.size:,} trials"
