"""What inference needs from one independent factor of a hierarchical model.

`theta` holds the population parameters, each with a leading axis of draws. m is the density of
one speaker's rows given `theta`, with every latent value integrated out.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from math import prod
from types import SimpleNamespace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.priors import WithPriors
from bayes_fvc.threads import blocks

type Theta = dict[str, Array]
type Data = dict[str, Array]
type Coords = dict[str, list[str]]
type Named = SimpleNamespace


class Pairing(ABC):
    """Known and questioned samples under a batch of draws."""

    known: np.ndarray  # (sample, draw): log m
    questioned: np.ndarray

    @abstractmethod
    def log_joint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return log m of known samples `x` with questioned samples `y`, as (pair, draw)."""

    def log_weighted_sum(
        self, known_weight: np.ndarray, questioned_weight: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        """Return the log of m(x, y) summed over draws, under log weights for each side."""
        total = np.empty(len(x))
        for block in blocks(len(x), self.known.shape[1], elements=50_000):
            terms = self.log_joint(x[block], y[block])
            terms += known_weight[x[block]]
            terms += questioned_weight[y[block]]
            total[block] = NUMPY.logsumexp(terms, axis=1)
        return total


class Factor(WithPriors):
    """An integrated form with parameters of its own, which is sampled and averaged on its own."""

    def parameters(self, view: Recordings) -> dict[str, Coords]:
        """Return the dims of each population parameter, with their labels."""
        coords = coordinates(view)
        return {
            name: {dim: coords[dim] for dim in prior.dims}
            for name, prior in self.priors_in_force().items()
        }

    @abstractmethod
    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        """Reduce recordings to the arrays that the density reads."""

    @abstractmethod
    def log_marginal(self, xp: Arrays, theta: Theta, data: Data) -> Array:
        """Return log m as (sample, draw), with every normalising constant."""

    @abstractmethod
    def pairing(self, theta: Theta, known: Data, questioned: Data) -> Pairing:
        """Prepare to score pairs."""

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        """Draw the values of `design`'s rows under one `theta`, for a model with no declaration.

        A parameter with a value for each condition arrives with one for each recording.
        """
        raise RefusalError("This model has nothing to draw from. Give it a `declare` method.")

    def speaker_values(self, theta: Theta, data: Data, rng: np.random.Generator) -> Theta:
        """Draw each sample's own values given its rows, once a draw, as (draw, sample, ...)."""
        raise RefusalError("This model gives only its density, and no values for a speaker.")

    def grid(
        self,
        theta: Theta | None = None,
        data: Sequence[Data] = (),
        start: Data | None = None,
        tolerance: float = 0.0,
        paired: bool = False,
    ) -> Data:
        """Return the quadrature nodes that `data` need, if the factor has any."""
        return {}

    def numbers_per_draw(self, data: Data) -> int:
        """Return about how many numbers `pairing` holds for each draw, to bound its memory."""
        return sum(array.size for array in data.values())


def coordinates(view: Recordings) -> Coords:
    """Label the dims that priors may have, for the values that a factor models."""
    features = view.features
    return {
        "condition": list(view.conditions),
        "feature": list(features),
        "feature_pair": [f"{a} on {b}" for at, a in enumerate(features) for b in features[:at]],
    }


def condition_index(recordings: Recordings, conditions: Sequence[str]) -> np.ndarray:
    """Return each recording's position among the reference's sorted `conditions`."""
    for condition in set(recordings.conditions) - set(conditions):
        raise RefusalError(
            f"The reference has no recording in the condition '{condition}'. "
            f"{suggest(condition, conditions)}"
        )
    return np.searchsorted(np.array(conditions), recordings.condition)


def take_draws(theta: Theta, draws: int | np.integer | slice | np.ndarray) -> Theta:
    """Keep some of the draws, or one without its axis."""
    return {name: values[draws] for name, values in theta.items()}


def count_draws(theta: Theta) -> int:
    """Return how many draws there are."""
    return len(next(iter(theta.values())))


def flatten(theta: Theta) -> np.ndarray:
    """Return all parameters as (draw, value)."""
    return np.column_stack([values.reshape(len(values), -1) for values in theta.values()])


def unflatten(flat: np.ndarray, shapes: Mapping[str, tuple[int, ...]]) -> Theta:
    """Reverse `flatten`, given each parameter's shape in one draw."""
    pieces = np.split(flat, np.cumsum([prod(shape) for shape in shapes.values()])[:-1], axis=1)
    return {
        name: piece.reshape(len(flat), *shape).copy()
        for (name, shape), piece in zip(shapes.items(), pieces, strict=True)
    }


def outer_draws(theta: Theta, tail: float = 0.01) -> Theta:
    """Keep the draws in which some parameter is at an edge of its bulk."""
    flat = flatten(theta)
    edge = int(tail * len(flat))
    return take_draws(theta, np.unique(np.argsort(flat, axis=0)[[edge, -1 - edge]]))
