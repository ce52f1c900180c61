"""Trials arranged in rectangular batches, so that array operations can score many at once."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import product

import numpy as np

from bayes_fvc.closed_form.reference import PairReferences
from bayes_fvc.threads import blocks

# Bounds the memory of a block, when many samples leave nobody out.
_LONGEST_SIDE = 32


@dataclass(frozen=True)
class Batch:
    """Blocks of trials. In a block, each known sample meets each questioned, with one reference."""

    known: np.ndarray  # (block, known)
    questioned: np.ndarray  # (block, questioned)
    reference: np.ndarray  # (block,) row of `PairReferences.pairs`


def batches(left_out: PairReferences, n_features: int) -> list[Batch]:
    """Cover every trial once."""
    found = []
    for known, questioned in product(_sides(left_out.known), _sides(left_out.questioned)):
        reference = left_out.of_trial[np.ix_(known[:, 0], questioned[:, 0])].ravel()
        n_trials = known.shape[1] * questioned.shape[1]
        elements = len(left_out.speakers) * (n_trials + n_features) + n_features**2
        # Blocks with the same reference go together, so that it is estimated once.
        order = np.argsort(reference, kind="stable")
        for block in blocks(len(order), elements):
            chosen = order[block]
            row, column = np.divmod(chosen, len(questioned))
            found.append(Batch(known[row], questioned[column], reference[chosen]))
    return found


def _sides(speaker: np.ndarray) -> list[np.ndarray]:
    """Group samples by the speaker they leave out, and stack the groups of each length."""
    by_length = defaultdict(list)
    for position in np.unique(speaker):
        samples = np.flatnonzero(speaker == position)
        for side in np.array_split(samples, -(-len(samples) // _LONGEST_SIDE)):
            by_length[len(side)].append(side)
    return [np.array(sides) for sides in by_length.values()]
