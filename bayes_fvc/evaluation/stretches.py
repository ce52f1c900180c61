"""Speech that is longer than a validation's, as stretches that are as long as the validation's.

Every row counts, and neither names nor the order of rows and recordings play a part.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.evaluation.trials import Corpus

# Lengths within this factor of each other are alike.
ALIKE = 1.25
FEWEST_STRETCHES = 64

# The rows of one recording in a stretch, and the share that is kept of each.
type _Rows = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True, eq=False)
class Cut:
    """How much of one side is compared at a time."""

    lengths: list[np.ndarray]  # for each part, (recording,)
    together: dict[str, int]  # the number of recordings of each condition


@dataclass(frozen=True, eq=False)
class Stretches:
    """One side of a comparison as samples, each with a weight in each part that sums to 1."""

    parts: Corpus
    weights: np.ndarray  # (part, stretch)

    def __len__(self) -> int:
        return self.weights.shape[1]

    def one(self, part: int, stretch: int) -> Recordings:
        """Return one stretch of one part."""
        return self.parts[part].take(self.parts[part].sample == stretch)

    def typical_length(self, part: int) -> float:
        """Return the stretches' mean length."""
        recordings = self.parts[part]
        return float(self.weights[part] @ np.bincount(recordings.sample, recordings.duration))


def in_own_order(side: Corpus) -> Corpus:
    """Order recordings and rows by their values alone, and join those of one sitting."""
    occasion = max((part.occasion for part in side), key=np.max)
    sittings: dict[tuple, list[int]] = {}
    for at, key in enumerate(zip(side[0].condition, occasion, strict=True)):
        sittings.setdefault(key if key[1] >= 0 else (at,), []).append(at)

    def sorted_rows(part: Recordings, members: list[int]) -> np.ndarray:
        rows = np.flatnonzero(np.isin(part.row_recording, members))
        keys = (*part.covariates.values(), *part.values.T, -part.exposure)
        # Another system's score has one row for a recording, which holds nothing.
        return rows[np.lexsort([key[rows] for key in keys])] if part.features else rows[:1]

    def content(by_part: list[np.ndarray]) -> list[tuple]:
        return [
            (-round(part.exposure[rows].sum(), 6), part.values[rows].tobytes())
            for part, rows in zip(side, by_part, strict=True)
        ]

    groups = sorted(
        ([sorted_rows(part, members) for part in side] for members in sittings.values()),
        key=content,
    )
    return tuple(
        part.gathered([each[number] for each in groups]) for number, part in enumerate(side)
    )


def shares_within(recordings: Recordings, length: float | np.ndarray) -> np.ndarray:
    """Return the share of each row that brings its recording nearest to `length`.

    Rows are taken in order, and whole if that comes close. Otherwise counts give a share of their
    last row. Measurements cannot, so they fall short, but keep at least one row.
    """
    target = np.broadcast_to(length, len(recordings))
    limit, start = target[recordings.row_recording], recordings.elapsed - recordings.exposure
    whole = start + recordings.exposure / 2 < limit * (1 - 1e-9)
    whole[recordings.first_row] = True
    ratio = recordings.sum_rows(recordings.exposure * whole) / target
    is_close = ((ratio >= 1 / ALIKE) & (ratio <= ALIKE))[recordings.row_recording]
    if recordings.kind == "counts":
        return np.where(is_close, whole, ((limit - start) / recordings.exposure).clip(0, 1))
    whole &= recordings.elapsed <= limit * ALIKE
    whole[recordings.first_row] = True
    return whole.astype(float)


def stretches_of(
    side: Corpus, cut: Cut, seed: int, name: str, fewest: int = FEWEST_STRETCHES
) -> Stretches:
    """Deal one speaker's speech into stretches, taking what has been used least each time.

    Each stretch becomes a speaker of its own, numbered after `name`.
    """
    rng, layout = np.random.default_rng(seed), side[0]
    times_used = np.zeros(len(layout))
    rows_used = [np.zeros(len(part.values)) for part in side]
    dealt: list[tuple[np.ndarray, list[list[_Rows]]]] = []
    while not all(used.all() for used in rows_used) or len(dealt) < fewest:
        order = _least_used(times_used, rng)
        members = np.sort(
            np.concatenate(
                [order[layout.condition[order] == each][:n] for each, n in cut.together.items()]
            )
        )
        times_used[members] += 1
        by_part = [
            [_deal_rows(part, at, length[at], used, rng) for at in members]
            for part, length, used in zip(side, cut.lengths, rows_used, strict=True)
        ]
        dealt.append((members, by_part))
    distinct, twin = _twins([by_part for _, by_part in dealt])
    labels = [f"{name} (stretch {number:06})" for number in range(len(distinct))]
    parts, weights = [], []
    for number, part in enumerate(side):
        rows, shares = zip(*(each for at in distinct for each in dealt[at][1][number]), strict=True)
        speaker = np.repeat(labels, sum(cut.together.values()))
        gathered = replace(part.gathered(rows), speaker=speaker).by_speaker()
        luck = _even_luck(np.concatenate(rows), len(part.features), rng)
        parts.append(gathered.thinned(np.concatenate(shares), luck))
        # A recording weighs as much as it is long, however often it was dealt.
        weight = [(part.duration / times_used)[members].sum() for members, _ in dealt]
        weights.append(np.bincount(twin, weight) / part.duration.sum())
    return Stretches(tuple(parts), np.array(weights))


def joined(sides: Sequence[Stretches]) -> Stretches:
    """Put several speakers' stretches one after another. Their names must be in order."""
    parts = (Recordings.stacked(each) for each in zip(*(side.parts for side in sides), strict=True))
    return Stretches(tuple(parts), np.hstack([side.weights for side in sides]))


def _twins(stretches: list[list[list[_Rows]]]) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct stretches, and which of them each is. Thinned ones all differ."""
    first: dict[object, int] = {}
    twins = []
    for number, by_part in enumerate(stretches):
        pieces = [piece for part in by_part for piece in part]
        is_whole = all((shares == 1).all() for _, shares in pieces)
        key = tuple(rows.tobytes() for rows, _ in pieces) if is_whole else number
        twins.append(first.setdefault(key, number))
    return np.unique(twins, return_inverse=True)


def _even_luck(rows: np.ndarray, n_features: int, rng: np.random.Generator) -> np.ndarray:
    """Return uniform numbers that spread evenly over each row's uses, so that chance cancels."""
    draws = pd.DataFrame(rng.random((len(rows), n_features))).groupby(rows)
    return (draws.rank().to_numpy() - 0.5) / np.bincount(rows)[rows, None]


def _least_used(used: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    return np.lexsort([rng.random(len(used)), used])


def _deal_rows(
    part: Recordings, recording: int, length: float, used: np.ndarray, rng: np.random.Generator
) -> _Rows:
    rows = part.first_row[recording] + np.arange(part.n_rows[recording])
    shares = np.ones(len(rows))
    if length < part.duration[recording]:
        rows = rows[_least_used(used[rows], rng)]
        shares = shares_within(part.gathered([rows]), length)
    used[rows] += shares
    kept = np.flatnonzero(shares)
    kept = kept[rows[kept].argsort()]
    return rows[kept], shares[kept]
