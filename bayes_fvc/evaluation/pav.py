"""The two classes in score order, and their best monotone calibration (pool adjacent violators)."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.optimize import isotonic_regression

from bayes_fvc.errors import RefusalError


def checked(log10_lr: np.ndarray, same_speaker: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return float scores and boolean labels, or refuse what no metric can be computed from."""
    try:
        scores = np.asarray(log10_lr, dtype=float)
    except (TypeError, ValueError):
        raise RefusalError("log10_lr must be numbers. Correct the entries that are not.") from None
    labels = np.asarray(same_speaker)
    if scores.ndim != 1 or labels.shape != scores.shape:
        raise RefusalError(
            f"log10_lr has shape {scores.shape} and its labels have shape {labels.shape}. "
            "Give one score and one label for each trial."
        )
    if labels.dtype != bool:
        if labels.dtype.kind not in "iufO" or not np.all((labels == 0) | (labels == 1)):
            raise RefusalError(
                "same_speaker has other values than 1 and 0. Label each trial 1 (or True) for "
                "one speaker and 0 (or False) for two."
            )
        labels = labels.astype(bool)
    missing = np.isnan(scores)
    if missing.any():
        raise RefusalError(
            f"log10_lr is missing (NaN) for {missing.sum()} of {len(scores)} trials, first for "
            f"trial {missing.argmax() + 1}. Score those trials or remove them."
        )
    if labels.all() or not labels.any():
        absent = "different" if labels.any() else "same"
        raise RefusalError(
            f"There are no {absent}-speaker trials. Performance needs trials of both kinds: "
            "include at least two speakers, one of them with two recordings."
        )
    return scores, labels


def sorted_classes(log10_lr: np.ndarray, same_speaker: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the same-speaker and the different-speaker scores, each ascending."""
    scores, labels = checked(log10_lr, same_speaker)
    same, different = scores.compress(labels), scores.compress(~labels)
    same.sort()
    different.sort()
    return same, different


@dataclass(frozen=True)
class Blocks:
    """The PAV blocks of one or more weightings of the trials, end to end, each in score order."""

    weighting: np.ndarray  # (block,): which weighting the block belongs to
    same: np.ndarray  # (block,): its share of that weighting's same-speaker trials
    different: np.ndarray  # (block,)

    @property
    def log10_lr(self) -> np.ndarray:
        with np.errstate(divide="ignore"):
            return np.log10(self.same) - np.log10(self.different)

    def cllr_min(self) -> np.ndarray:
        """Return each weighting's Cllr after PAV, in bits."""
        mixed = (self.same > 0) & (self.different > 0)
        same, different = self.same[mixed], self.different[mixed]
        bits = same * np.log2(1 + different / same) + different * np.log2(1 + same / different)
        return np.bincount(self.weighting[mixed], bits / 2, self.weighting[-1] + 1).astype(float)

    def eer(self) -> np.ndarray:
        """Return where each weighting's ROC convex hull has equal error rates."""
        # Each block is one edge of the hull. Every weighting's shares add up to 1.
        miss = np.cumsum(self.same) - self.same - self.weighting
        false_alarm = self.weighting + 1 - np.cumsum(self.different) + self.different
        crossing = (miss * self.different + false_alarm * self.same) / (self.same + self.different)
        # The hull is convex, so the edge that meets the diagonal is the one that meets it last.
        starts = np.flatnonzero(np.diff(self.weighting, prepend=-1))
        rates = np.maximum.reduceat(crossing, starts)
        return np.where(self.cllr_min() > 0, np.clip(rates, 0.0, 0.5), 0.0)


def count_cells(same: np.ndarray, different: np.ndarray) -> tuple[np.ndarray, ...]:
    """Cut ascending scores into cells. Return the cuts and each class's count in every cell.

    However the trials are weighted, a block can begin only where a same-speaker score follows a
    lower different-speaker one. A cell runs from one such cut up to the next, so ties share a
    cell. Cell 0 holds what lies below the first cut.
    """
    if 5 * len(same) < len(different):
        below = np.searchsorted(different, same)
    else:  # a stable sort merges the two runs in one pass, which beats so many searches
        merged = np.argsort(np.concatenate([same, different]), kind="stable")
        below = np.flatnonzero(merged < len(same))
        below -= np.arange(len(same))
    first = np.flatnonzero(np.concatenate([[True], below[1:] != below[:-1]]))
    n_same = np.diff(first, prepend=0, append=len(same))
    return same[first], n_same, np.diff(below[first], prepend=0, append=len(different))


def pool(same: np.ndarray, different: np.ndarray) -> Blocks:
    """Pool the cells of every weighting. Both arguments are (weighting, cell) weights."""
    n_cells = same.shape[1]
    same_total, different_total = same.sum(axis=1), different.sum(axis=1)
    weight = (same + different).astype(float, copy=False)
    filled = np.flatnonzero(weight)
    with np.errstate(invalid="ignore"):
        # Lifting each weighting above the one before lets a single call pool them all.
        lifted = same / weight + 2.0 * np.arange(len(same))[:, None]
    edges = isotonic_regression(lifted.ravel()[filled], weights=weight.ravel()[filled]).blocks
    starts = filled[edges[:-1]]
    weighting = starts // n_cells
    return Blocks(
        weighting,
        np.add.reduceat(same.ravel(), starts) / same_total[weighting],
        np.add.reduceat(different.ravel(), starts) / different_total[weighting],
    )


def pool_sorted(same: np.ndarray, different: np.ndarray) -> Blocks:
    """Pool two classes of ascending scores, every trial counting once."""
    _, n_same, n_different = count_cells(same, different)
    return pool(n_same[None], n_different[None])


def pav_curve(same: np.ndarray, different: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the corners of the PAV curve: each block's lowest and highest score, and its LR.

    Both are log10 LRs, and either can be infinite.
    """
    blocks = pool_sorted(same, different)
    lowest = np.full(len(blocks.same), np.inf)
    highest = np.full(len(blocks.same), -np.inf)
    for scores, shares in ((same, blocks.same), (different, blocks.different)):
        counts = np.rint(shares * len(scores)).astype(int)
        present = counts > 0
        ends = np.cumsum(counts)[present]
        lowest[present] = np.minimum(lowest[present], scores[ends - counts[present]])
        highest[present] = np.maximum(highest[present], scores[ends - 1])
    return np.column_stack([lowest, highest]).ravel(), np.repeat(blocks.log10_lr, 2)
