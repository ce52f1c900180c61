"""The bases of models that treat each count feature on its own, and helpers for writing one."""

from dataclasses import replace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.integration.arrays import Array
from bayes_fvc.integration.count_forms import (
    gamma_shape,
    log_negative_binomial,
    log_poisson,
    log_rising,
)
from bayes_fvc.integration.factor import Factor, Named
from bayes_fvc.integration.marginal import MarginalFactor
from bayes_fvc.integration.quadrature import QuadratureFactor

__all__ = [
    "CountModel",
    "MarginalCountModel",
    "gamma_factor",
    "gamma_shape",
    "log_negative_binomial",
    "log_poisson",
    "log_rising",
]


class EachFeatureAlone(SampledModel, Factor):
    """Counts in which every feature follows the same factor, with parameters of its own."""

    kind = "counts"
    features_alone = True

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        return dict.fromkeys(features, self)

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        return {feature: recordings.with_features((feature,)) for feature in recordings.features}

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        if not (self.is_declared or "simulate" in self.defined_since_declaration()):
            raise RefusalError(
                f"{self.name} has a density of its own, but nothing to draw from. Give its class "
                "a `simulate` or a `declare` method."
            )
        _, first = np.unique(design.condition, return_index=True)
        given = {
            name: np.asarray(getattr(theta, name))[(..., first) if prior.dims else ()]
            for name, prior in self.priors_in_force().items()
        }
        # Under one name, every feature is drawn by the same function.
        counts = replace(design, features=("count",), values=np.zeros_like(design.values))
        return self.draw_declared({"count": given}, counts, rng, {}, design.conditions)["count"]


class CountModel(EachFeatureAlone, QuadratureFactor):
    """Extend this with `default_priors`, `speaker_nodes`, `log_likelihood` and `simulate`."""


class MarginalCountModel(EachFeatureAlone, MarginalFactor):
    """Extend this with `default_priors`, `log_density` and `simulate`."""


def gamma_factor(rng: np.random.Generator, shape: Array, size: int) -> np.ndarray:
    """Draw Gamma values with mean 1."""
    return rng.gamma(shape, 1 / shape, size)
