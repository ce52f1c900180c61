"""Which items a fit uses, and their counts by recording."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import gammaln

from bayes_fvc.data.columns import N_WORDS
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.factor import condition_index
from bayes_fvc.integration.item_rates import Tally

# An item that hardly any reference speaker uses may be one transcriber's or one topic's.
_LEAST_SHARE, _FEWEST_SPEAKERS = 0.05, 3


@dataclass(frozen=True, eq=False)
class Items:
    """What is learnt from the reference before the fit, and then held fixed."""

    names: tuple[str, ...]
    conditions: tuple[str, ...]
    condition_factor: np.ndarray  # (item, condition)

    @classmethod
    def learnt_from(cls, reference: Recordings) -> Items:
        """Choose the items that enough speakers use, and estimate what conditions do to them."""
        totals = reference.sum_rows(reference.values)
        users = np.count_nonzero(np.add.reduceat(totals, _first(reference.speaker_index)), axis=0)
        fewest = max(_LEAST_SHARE * len(reference.speakers), _FEWEST_SPEAKERS)
        used = zip(reference.features, users >= fewest, strict=True)
        names = tuple(name for name, is_used in used if is_used and name != N_WORDS)
        if not names:
            raise RefusalError(
                f"No word of the list is used by {np.ceil(fewest):.0f} or more reference speakers. "
                "If they speak another language, extract their vocabulary with --word-list."
            )
        alike = cls(names, reference.conditions, np.ones((len(names), len(reference.conditions))))
        if len(reference.conditions) == 1:
            return alike
        return cls(names, reference.conditions, _condition_factors(Counts(alike, reference)))


@dataclass(frozen=True, eq=False)
class Counts:
    """The items in some recordings."""

    items: Items
    recordings: Recordings

    @cached_property
    def totals(self) -> np.ndarray:
        """The counts, as (item, recording)."""
        position = {name: at for at, name in enumerate(self.recordings.features)}
        columns = [position[name] for name in self.items.names]
        return self.recordings.sum_rows(self.recordings.values).T[columns]

    @cached_property
    def words(self) -> np.ndarray:
        """Each recording's fluent words. One that has only fillers counts as one word."""
        column = self.recordings.values[:, self.recordings.features.index(N_WORDS)]
        return np.maximum(self.recordings.sum_rows(column), 1)

    @cached_property
    def condition(self) -> np.ndarray:
        """Each recording's position among the reference's conditions."""
        return condition_index(self.recordings, self.items.conditions)

    def tally(self, item: int | np.ndarray) -> Tally:
        """Return one item, or an item for each node, as the density takes it."""
        factor = self.items.condition_factor[item][..., self.condition]
        return Tally(self.totals[item], self.words * factor, self._first)

    @cached_property
    def _first(self) -> np.ndarray:
        return _first(self.recordings.sample)


def _first(group: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.diff(group, prepend=-1))


def _condition_factors(counts: Counts) -> np.ndarray:
    """Shrink each item's rate in each condition to its overall one, under one Gamma for all."""
    member = np.eye(len(counts.items.conditions))[counts.condition]
    seen, words = counts.totals @ member, counts.words @ member
    misses = counts.totals - (seen / words)[:, counts.condition] * counts.words
    # Counts vary more than a Poisson's, so they say as much as this many times fewer would.
    excess = np.maximum((misses**2).sum(axis=1) / seen.sum(axis=1), 1)[:, None]
    seen, expected = seen / excess, np.outer(seen.sum(axis=1), words / words.sum()) / excess

    def cost(log_shape: float) -> float:
        shape = np.exp(log_shape)
        kept = gammaln(seen + shape) - gammaln(shape) + shape * log_shape
        return -(kept - (seen + shape) * np.log(expected + shape)).sum()

    shape = np.exp(minimize_scalar(cost, bounds=(0, 10), method="bounded").x)
    return (seen + shape) / (expected + shape)
