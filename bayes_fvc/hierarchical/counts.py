"""The base of models that treat each count feature on its own, and the densities they share."""

from dataclasses import replace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import FactorSimulator, SampledModel
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.factor import Factor, Named
from bayes_fvc.integration.quadrature import QuadratureFactor

# Caps a Gamma's shape where log-gamma differences would lose their digits.
_LEAST_VARIANCE = 1e-8


class EachFeatureAlone(SampledModel, Factor):
    """Counts in which every feature follows the same factor, with parameters of its own."""

    kind = "counts"
    features_alone = True

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        return dict.fromkeys(features, self)

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        return {feature: recordings.with_features((feature,)) for feature in recordings.features}

    def assemble(
        self, simulate: FactorSimulator, design: Recordings, constants: Constants
    ) -> np.ndarray:
        views = self.encode(design, constants)
        return np.column_stack([simulate(feature, view) for feature, view in views.items()])


class CountModel(EachFeatureAlone, QuadratureFactor):
    """Extend this with `default_priors`, `speaker_nodes`, `log_likelihood` and `simulate`.

    A recording's total falls on its periods in proportion to their length.
    """

    def log_split_constant(self, rows: Named) -> np.ndarray:
        return rows.count * np.log(rows.minutes) - NUMPY.gammaln(rows.count + 1)


def with_columns(recordings: Recordings, **columns: np.ndarray) -> Recordings:
    """Return the same rows with other values."""
    values = np.column_stack(list(columns.values())).astype(float)
    return replace(recordings, features=tuple(columns), values=values)


def gamma_shape(cv: Array) -> Array:
    """Return the shape of the Gamma whose standard deviation is `cv` times its mean."""
    return 1 / (cv**2 + _LEAST_VARIANCE)


def gamma_factor(rng: np.random.Generator, shape: Array, size: int) -> np.ndarray:
    """Draw Gamma values with mean 1."""
    return rng.gamma(shape, 1 / shape, size)


def log_rising(xp: Arrays, start: Array, steps: Array) -> Array:
    """Return the log of start (start + 1) ... (start + steps - 1)."""
    return xp.gammaln(start + steps) - xp.gammaln(start)


def log_poisson(xp: Arrays, count: Array, log_rate: Array, exposure: Array) -> Array:
    """Return the log probability of `count` when its mean is rate times exposure."""
    free_of_rate = count * xp.log(exposure) - xp.gammaln(count + 1)
    return free_of_rate + count * log_rate - xp.exp(log_rate) * exposure


def log_negative_binomial(
    xp: Arrays, count: Array, log_rate: Array, exposure: Array, shape: Array
) -> Array:
    """Return the same with the rate times a Gamma factor of this `shape`, integrated out."""
    scale = exposure / shape
    free_of_rate = log_rising(xp, shape, count) + count * xp.log(scale) - xp.gammaln(count + 1)
    # With the shape capped, `log1p` would gain nothing that matters, and it is far slower.
    return free_of_rate + count * log_rate - (count + shape) * xp.log(1 + xp.exp(log_rate) * scale)
