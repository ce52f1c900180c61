"""Weights that keep evidence which several items share from counting once for each.

Between different speakers, an item's log LR rises and falls with the product of the two
recordings' leanings: how far each suggests that its speaker is from the usual rate. An item's
weight is the variance of that product over its covariance with the sum of all items' products.
So an independent item has weight 1, and each of k copies has 1 / k.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bayes_fvc.threads import blocks


@dataclass(frozen=True, eq=False)
class Weights:
    """The sums over pairs of different speakers that give each item's weight, from 0 to 1."""

    # (sum, speaker, item): the variance; the covariance with the other items; and that with the
    # items which count elsewhere.
    terms: np.ndarray

    @classmethod
    def of(cls, leanings: np.ndarray, speaker: np.ndarray, elsewhere: np.ndarray) -> Weights:
        """Weigh (recording, item) leanings. Items marked `elsewhere` count in another model.

        They get no weight here, and the others lose what they share with them.
        """
        leanings = leanings - leanings.mean(axis=0, dtype=float)
        first = np.flatnonzero(np.diff(speaker, prepend=-1))

        def with_sum_of(chosen: np.ndarray) -> np.ndarray:
            terms, part = np.empty_like(leanings), leanings[:, chosen]
            for block in blocks(len(speaker), len(speaker), 4_000_000):
                products = (part[block] @ part.T) * (speaker[block, None] != speaker)
                terms[block] = leanings[block] * (products @ leanings)
            return np.add.reduceat(terms, first)

        squares = np.add.reduceat(leanings**2, first)
        variance = squares * (squares.sum(axis=0) - squares) * ~elsewhere
        return cls(np.array([variance, with_sum_of(~elsewhere) - variance, with_sum_of(elsewhere)]))

    def estimate(self) -> np.ndarray:
        """Return each item's weight."""
        return _weight(*self._sums)

    def rescaled(self, item: int, scale: np.ndarray) -> np.ndarray:
        """Return one item's weight if its leanings were each of so many times as large."""
        variance, with_others, with_elsewhere = self._sums[:, item]
        return _weight(variance * scale**2, with_others, with_elsewhere)

    def resampled(self, draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return (draw, item) weights, as other speakers' leanings might give them."""
        # Each sum runs over pairs of speakers, so a speaker's weight moves it twice.
        return _weight(*(1 + 2 * rng.standard_normal((draws, self.terms.shape[1]))) @ self.terms)

    @cached_property
    def _sums(self) -> np.ndarray:
        return self.terms.sum(axis=1)


def _weight(
    variance: np.ndarray, with_others: np.ndarray, with_elsewhere: np.ndarray
) -> np.ndarray:
    own = np.maximum(variance - np.maximum(with_elsewhere, 0), 0)
    return own / np.maximum(variance + np.maximum(with_others, 0), 1e-30)
