"""Factors of counts that give m directly. Each pair is then scored on its own, slowly."""

from abc import abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.factor import Data, Factor, Named, Pairing, Theta, condition_index


class MarginalFactor(Factor):
    """A model of counts, given as the density of a speaker's rows."""

    @abstractmethod
    def log_density(self, xp: Arrays, theta: Named, rows: Named) -> Array:
        """Return the log probability of each speaker's rows, as (speaker, draw).

        `rows.count` and `rows.minutes` are (row, 1). A parameter is (1, draw), or (row, draw) if it
        varies by condition. `rows.recording` numbers each row's recording, `rows.speaker` each
        recording's speaker, and `xp.sum_by` adds up along either.
        """

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        return {
            "count": recordings.values,
            "minutes": recordings.minutes[:, None],
            "condition": condition_index(recordings, conditions)[recordings.row_recording],
            "recording": recordings.row_recording,
            "speaker": recordings.sample,
        }

    def log_marginal(self, xp: Arrays, theta: Theta, data: Data) -> Array:
        shaped = {
            name: values[None] if values.ndim == 1 else xp.take_rows(values.T, data["condition"])
            for name, values in theta.items()
        }
        return self.log_density(xp, SimpleNamespace(**shaped), SimpleNamespace(**data))

    def pairing(self, theta: Theta, known: Data, questioned: Data) -> Pairing:
        return _MergedPairing(self, theta, known, questioned)


class _MergedPairing(Pairing):
    """Treats each pair as one speaker who has the recordings of both."""

    def __init__(self, model: MarginalFactor, theta: Theta, known: Data, questioned: Data) -> None:
        self._model, self._theta, self._sides = model, theta, (known, questioned)
        self.known, self.questioned = (
            model.log_marginal(NUMPY, theta, side) for side in self._sides
        )

    def log_joint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        if not len(x):
            return np.empty((0, self.known.shape[1]))
        pairs, pieces = [], []
        for side, samples in zip(self._sides, (x, y), strict=True):
            pair, row = np.nonzero(samples[:, None] == side["speaker"][side["recording"]])
            opens = np.diff(side["recording"], prepend=-1)[row] > 0
            pairs.append(pair)
            pieces.append(
                {name: side[name][row] for name in ("count", "minutes", "condition")}
                | {"opens": opens}
            )
        order = np.argsort(np.concatenate(pairs), kind="stable")
        merged = {
            name: np.concatenate([each[name] for each in pieces])[order] for name in pieces[0]
        }
        opens = merged.pop("opens")
        merged |= {
            "recording": np.cumsum(opens) - 1,
            "speaker": np.concatenate(pairs)[order][opens],
        }
        return self._model.log_marginal(NUMPY, self._theta, merged)
