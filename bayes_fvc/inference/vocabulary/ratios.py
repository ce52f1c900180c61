"""Each item's LR for all pairs of samples, with their speakers left out, and weighted sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.vocabulary.items import Counts, Items
from bayes_fvc.inference.vocabulary.pooling import Posterior
from bayes_fvc.integration.item_rates import Profiles, averaged, log_lrs, lr_by_node
from bayes_fvc.threads import in_threads


class Ratios:
    """Serves a fit and its views in fusions, which differ only in their items' weights."""

    def __init__(self, reference: Recordings, items: Items, posterior: Posterior) -> None:
        self._reference, self._items, self._posterior = reference, items, posterior
        self._weights: dict[bytes, np.ndarray] = {}
        self._last: tuple[Recordings, Recordings, dict[bytes, np.ndarray]] | None = None

    def expect(self, weights: np.ndarray) -> None:
        """Sum under these weights too whenever pairs are scored, which costs almost nothing."""
        self._weights = self._weights | {weights.tobytes(): weights}

    def summed(self, known: Recordings, questioned: Recordings, weights: np.ndarray) -> np.ndarray:
        """Return the weighted sum of the items' natural log LRs, as (known, questioned)."""
        self.expect(weights)
        last, key = self._last, weights.tobytes()
        if not (last and last[0] is known and last[1] is questioned and key in last[2]):
            last = self._last = known, questioned, self._sums(known, questioned, self._weights)
        return last[2][key]

    def _sums(
        self, known: Recordings, questioned: Recordings, weights: dict[bytes, np.ndarray]
    ) -> dict[bytes, np.ndarray]:
        sides = [Counts(self._items, side) for side in (known, questioned)]
        first, second = (
            self._reference.positions(side.recordings.sample_speaker) for side in sides
        )
        x, y = np.nonzero((first[:, None] == second) & (second >= 0))
        sums = {key: np.zeros((len(first), len(second))) for key in weights}
        for item, theta in enumerate(self._posterior.theta):
            profiles = Profiles.of(theta, [side.tally(item) for side in sides])
            log_weight = self._posterior.log_weight[item, :, None] + self._without(item, first)
            log_lr = log_lrs(*profiles, log_weight, self._without(item, second))
            # A same-speaker trial leaves its speaker out once, not twice.
            apart = (log_weight + profiles[0].log_m)[:, x] + profiles[1].log_m[:, y]
            log_lr[x, y] = averaged(lr_by_node(*profiles, x, y), apart.T)
            for key, each in weights.items():
                sums[key] += each[item] * log_lr
        return sums

    def _without(self, item: int, speakers: np.ndarray) -> np.ndarray:
        """Return the (node, sample) log weights, 1 / m, that leave out each sample's speaker."""
        if speakers.max() < 0:
            return np.zeros((1, 1))
        return np.where(speakers >= 0, -self._log_m[item][:, speakers], 0)

    @cached_property
    def _log_m(self) -> np.ndarray:
        speakers = Counts(self._items, self._reference.by_speaker())
        return by_item(
            self._posterior.theta, speakers, lambda _, own: np.float32(own.log_m - own.log_m[0])
        )


def by_item(
    theta: np.ndarray, counts: Counts, measure: Callable[[int, Profiles], np.ndarray]
) -> np.ndarray:
    """Stack what `measure` makes of each item's number and its profiles in some recordings."""
    found: dict[int, np.ndarray] = {}

    def work(item: int) -> None:
        found[item] = measure(item, *Profiles.of(theta[item], [counts.tally(item)]))

    in_threads(work, range(len(theta)))
    return np.array([found[item] for item in range(len(theta))])
