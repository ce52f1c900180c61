"""Weights that keep evidence which several items share from counting once for each.

Between different speakers, an item's log LR rises and falls with the product of the two
recordings' leanings: how far each suggests that its speaker is from the usual rate. An item's
weight is the variance of that product over its covariance with the sum of all items' products.
So an independent item has weight 1, and each of k copies has 1 / k.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.threads import blocks


@dataclass(frozen=True, eq=False)
class Weights:
    """Each speaker's terms, as (speaker, item), of the sums that give the weights."""

    variance: np.ndarray
    with_all: np.ndarray
    with_elsewhere: np.ndarray

    @classmethod
    def of(cls, leanings: np.ndarray, speaker: np.ndarray, elsewhere: np.ndarray) -> Weights:
        """Weigh (recording, item) leanings. Items marked `elsewhere` count in another model.

        They get no weight here, and the others lose what they share with them.
        """
        leanings = leanings.astype(float) - leanings.mean(axis=0)
        first = np.flatnonzero(np.diff(speaker, prepend=-1))

        def with_sum_of(chosen: np.ndarray) -> np.ndarray:
            terms, part = np.empty_like(leanings), leanings[:, chosen]
            for block in blocks(len(speaker), len(speaker), 4_000_000):
                products = (part[block] @ part.T) * (speaker[block, None] != speaker)
                terms[block] = leanings[block] * (products @ leanings)
            return np.add.reduceat(terms, first)

        squares = np.add.reduceat(leanings**2, first)
        variance = squares * (squares.sum(axis=0) - squares)
        return cls(variance * ~elsewhere, with_sum_of(~elsewhere), with_sum_of(elsewhere))

    def estimate(self) -> np.ndarray:
        """Return each item's weight, from 0 to 1."""
        return self._under(np.ones(len(self.variance)))

    def resampled(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return (draw, item) weights, as other references of this size might give them."""
        # Each sum runs over pairs of speakers, so a speaker's weight moves it twice.
        return self._under(1 + 2 * rng.standard_normal((draws, len(self.variance))))

    def _under(self, by_speaker: np.ndarray) -> np.ndarray:
        variance = np.maximum(by_speaker @ self.variance, 0)
        left = np.clip(variance - by_speaker @ self.with_elsewhere, 0, variance)
        whole = np.maximum(by_speaker @ self.with_all, variance)
        return np.divide(left, whole, out=np.zeros_like(left), where=whole > 0)
