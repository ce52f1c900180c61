"""Pairs of samples under a normal model. numba is imported only when one is scored."""

import numpy as np

from bayes_fvc import integration
from bayes_fvc.integration.factor import Data, Pairing
from bayes_fvc.threads import blocks

KERNEL_DATA = ("centre", "scatter", "weight", "freedom", "sample", "edges", "log_scale")
# So many questioned samples stay in the processor's cache while all the known ones pass by.
_TILE = 8


def layouts(sample: np.ndarray, condition: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Number the samples, alike where their recordings have the same conditions and lengths."""
    place = np.arange(len(sample)) - np.searchsorted(sample, sample)
    described = np.zeros((sample[-1] + 1, place.max() + 1, 2))
    described[sample, place] = np.column_stack([condition, weight.round(12)])
    return np.unique(described, axis=0, return_inverse=True)[1]


class SampleEvidence:
    """Each sample's evidence about the speaker's value, with draws on the last axis."""

    def __init__(self, levels: list[np.ndarray], data: Data) -> None:
        self.precision, self.pull, self.constant, self.log_marginal = (
            integration.normal_kernels.sample_evidence(
                tuple(np.array(level, float, order="C") for level in levels),
                tuple(data[name] for name in KERNEL_DATA),
            )
        )
        self.layout = data["layout"]

    def terms(self, log_weight: np.ndarray | float = 0.0) -> tuple[np.ndarray, ...]:
        """Return one side of `pair_integrals`."""
        return self.precision, self.pull, self.constant + log_weight, self.layout


class NormalPairing(Pairing):
    def __init__(self, known: SampleEvidence, questioned: SampleEvidence) -> None:
        self._known, self._questioned = known, questioned
        self.known, self.questioned = known.log_marginal, questioned.log_marginal

    def log_joint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        exponent, scale = integration.pair_kernels.pair_integrals(
            self._known.terms(), self._questioned.terms(), x, y
        )
        return exponent + np.log(scale)

    def log_weighted_sum(
        self, known_weight: np.ndarray, questioned_weight: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        sides = self._known.terms(known_weight), self._questioned.terms(questioned_weight)
        order, total = self._order(x, y), np.empty(len(x))
        for block in blocks(len(x), self.known.shape[1], elements=40_000):
            pairs = order[block]
            exponent, scale = integration.pair_kernels.pair_integrals(*sides, x[pairs], y[pairs])
            peak = exponent.max(axis=1)
            exponent -= peak[:, None]
            total[pairs] = peak + np.log(np.vecdot(np.exp(exponent, out=exponent), scale))
        return total

    def _order(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Order the pairs by tile, and then so that those which share a factorisation adjoin."""
        first, second = self._known.layout, self._questioned.layout
        tile = second.argsort().argsort() // _TILE
        return np.argsort((tile[y] * len(first) + first[x]) * len(second) + second[y])
