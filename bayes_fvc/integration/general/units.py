"""Corpora whose "speakers" are the sets of recordings that each need an m."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_fvc.data.recordings import Recordings


@dataclass(frozen=True, eq=False)
class Units:
    """Sets of recordings from one pool. Each set is taken to have one speaker of its own."""

    pool: Recordings  # its `occasion` is unique across speakers
    members: np.ndarray  # positions in the pool, unit after unit
    sizes: np.ndarray  # (unit,)

    @classmethod
    def of(cls, recordings: Recordings) -> Units:
        """Make each sample a unit. A recording without a date has a day to itself."""
        each = np.arange(len(recordings))
        day = np.where(recordings.occasion < 0, -1 - each, recordings.occasion)
        days = np.column_stack([recordings.speaker_index, day])
        occasion = np.unique(days, axis=0, return_inverse=True)[1].ravel()
        return cls(replace(recordings, occasion=occasion), each, np.bincount(recordings.sample))

    def __len__(self) -> int:
        return len(self.sizes)

    def __add__(self, other: Units) -> Units:
        """Put the other's units after these. No day is shared between the two pools."""
        ours, theirs = self.pool, other.pool
        theirs = replace(theirs, occasion=theirs.occasion + ours.occasion.max() + 1)
        arrays = ("speaker", "recording", "condition", "occasion", "n_rows", "values", "exposure")
        both: dict[str, Any] = {
            name: np.concatenate([getattr(ours, name), getattr(theirs, name)]) for name in arrays
        }
        pool = replace(
            ours,
            **both,
            covariates={
                name: np.concatenate([column, theirs.covariates[name]])
                for name, column in ours.covariates.items()
            },
        )
        members = np.concatenate([self.members, other.members + len(ours)])
        return Units(pool, members, np.concatenate([self.sizes, other.sizes]))

    @property
    def starts(self) -> np.ndarray:
        """Where each unit begins in `members`."""
        return np.cumsum(self.sizes) - self.sizes

    @property
    def rows(self) -> np.ndarray:
        """The pool's rows, in the order of `corpus`."""
        return _runs(self.pool.first_row[self.members], self.pool.n_rows[self.members])

    def take(self, chosen: np.ndarray) -> Units:
        """Keep these units in this order, with any repeats."""
        sizes = self.sizes[chosen]
        return Units(self.pool, self.members[_runs(self.starts[chosen], sizes)], sizes)

    def joined(self, first: np.ndarray, second: np.ndarray) -> Units:
        """Make one unit of each pair of units."""
        both = self.take(np.column_stack([first, second]).ravel())
        return replace(both, sizes=both.sizes.reshape(-1, 2).sum(axis=1))

    def apart(self) -> Units:
        """Make a unit of each recording that these units have, in the pool's order."""
        members = np.unique(self.members)
        return Units(self.pool, members, np.ones_like(members))

    def corpus(self) -> Recordings:
        """Return a corpus with a speaker for each unit. Names would give away who spoke."""
        pool, rows = self.pool, self.rows
        return replace(
            pool,
            speaker=np.repeat(_names(len(self)), self.sizes),
            recording=_names(len(self.members)),
            condition=pool.condition[self.members],
            occasion=pool.occasion[self.members],
            n_rows=pool.n_rows[self.members],
            values=pool.values[rows],
            exposure=pool.exposure[rows],
            covariates={name: column[rows] for name, column in pool.covariates.items()},
            pooled=True,
        )


def _runs(starts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Return the ranges with these starts and lengths, end to end."""
    return np.repeat(starts - (np.cumsum(lengths) - lengths), lengths) + np.arange(lengths.sum())


def _names(count: int) -> np.ndarray:
    """Return names that sort in their own order."""
    return np.char.zfill(np.arange(count).astype(str), len(str(count)))
