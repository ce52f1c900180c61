"""Each item's LR for all pairs of samples, with their speakers left out, and weighted sums."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from weakref import WeakSet

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.vocabulary.dependence import Weights
from bayes_fvc.inference.vocabulary.items import Counts, Items
from bayes_fvc.inference.vocabulary.pooling import ItemPosterior
from bayes_fvc.integration.item_rates import Profiles, averaged, log_lrs, lr_by_node
from bayes_fvc.threads import in_threads


class Ratios:
    """Serves a fit and its views in fusions, which differ only in their items' weights."""

    def __init__(
        self, reference: Recordings, items: Items, posterior: ItemPosterior, leaning_sd: np.ndarray
    ) -> None:
        self._reference, self._items, self._posterior = reference, items, posterior
        # (item, node): the spread of an item's leanings under a node, over its posterior mean.
        self._scale = leaning_sd / (np.exp(posterior.log_weight) * leaning_sd).sum(1, keepdims=True)
        self._expected: WeakSet[Weights] = WeakSet()
        self._last: tuple[Recordings, Recordings, dict[Weights, np.ndarray]] | None = None

    def __reduce__(self) -> tuple:
        return Ratios, (self._reference, self._items, self._posterior, self._scale)

    def expect(self, weights: Weights) -> None:
        """Sum under these weights too whenever pairs are scored, which costs almost nothing."""
        self._expected.add(weights)

    def summed(self, known: Recordings, questioned: Recordings, weights: Weights) -> np.ndarray:
        """Return the weighted sum of the items' natural log LRs, as (known, questioned)."""
        self.expect(weights)
        last = self._last
        if not (last and last[0] is known and last[1] is questioned and weights in last[2]):
            last = self._last = known, questioned, self._sums(known, questioned)
        return last[2][weights]

    def _sums(self, known: Recordings, questioned: Recordings) -> dict[Weights, np.ndarray]:
        sides = [Counts(self._items, side) for side in (known, questioned)]
        first, second = (
            self._reference.positions(own.sample_speaker) for own in (known, questioned)
        )
        x, y = np.nonzero((first[:, None] == second) & (second >= 0))
        sums = {each: np.zeros((len(first), len(second))) for each in self._expected}
        for item, theta in enumerate(self._posterior.theta):
            one, other = Profiles.of(theta, [side.tally(item) for side in sides])
            left = self._posterior.log_weight[item, :, None] + self._without(item, first)
            right = self._without(item, second)
            log_lr = log_lrs(one, other, left, right)
            # A same-speaker trial leaves its speaker out once, not twice.
            apart = (left + one.log_m)[:, x] + other.log_m[:, y]
            log_lr[x, y] = averaged(lr_by_node(one, other, x, y), apart.T)
            # Two recordings that agree make their item seem to tell more, and so to deserve more
            # weight. That too must be left out.
            left, right = (np.exp(np.maximum(own - own.max(axis=0), -300)) for own in (left, right))
            scale = (left.T * self._scale[item]) @ right / (left.T @ right)
            scale[x, y] = self._scale[item] @ left[:, x] / left[:, x].sum(axis=0)
            for weights, total in sums.items():
                total += weights.rescaled(item, scale) * log_lr
        return sums

    def _without(self, item: int, speakers: np.ndarray) -> np.ndarray:
        """Return the (node, sample) log weights that leave out each sample's speaker."""
        if speakers.max() < 0:
            return np.zeros((self._scale.shape[1], len(speakers)))
        return np.where(speakers >= 0, self._without_each[item][:, speakers], np.float64(0))

    @cached_property
    def _without_each(self) -> np.ndarray:
        def relative(_: int, own: Profiles) -> np.ndarray:
            return (own.log_m - own.log_m.mean(axis=0)).astype(np.float32)

        speakers = Counts(self._items, self._reference.by_speaker())
        return self._posterior.without_each(by_item(self._posterior.theta, speakers, relative))


def by_item(
    theta: np.ndarray, counts: Counts, measure: Callable[[int, Profiles], np.ndarray]
) -> np.ndarray:
    """Stack what `measure` makes of each item's number and its profiles in some recordings."""
    found: dict[int, np.ndarray] = {}

    def work(item: int) -> None:
        found[item] = measure(item, *Profiles.of(theta[item], [counts.tally(item)]))

    in_threads(work, range(len(theta)))
    return np.array([found[item] for item in range(len(theta))])
