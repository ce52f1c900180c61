"""Priors as small objects that exist before any PyMC graph does."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import lru_cache
from typing import Any

import numpy as np

from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.integration.arrays import PYTENSOR_LOCK
from bayes_fvc.lazy import Library

pm = Library("pymc")

# Marks a field that `options` leaves out.
NO_OPTION = {"option": False}
_POSITIVE = ("sigma", "tau", "scale", "lam", "nu", "beta", "b")


class Prior:
    """A PyMC distribution by name, such as `Prior("HalfNormal", sigma=1)`.

    `dims` gives a parameter one value for each "condition", "feature" or "feature_pair".
    """

    def __init__(
        self, distribution: str, dims: str | tuple[str, ...] = (), **parameters: float
    ) -> None:
        self.distribution = distribution
        self.dims = (dims,) if isinstance(dims, str) else tuple(dims)
        self.parameters = parameters

    def __repr__(self) -> str:
        parameters = ", ".join(f"{name}={value:g}" for name, value in self.parameters.items())
        return f"{self.distribution}({parameters})"

    def settings(self) -> dict[str, Any]:
        """Return the prior as a model file spells it."""
        return {"distribution": self.distribution, **self.parameters}

    def changed(self, name: str, change: Prior | Mapping[str, Any]) -> Prior:
        """Return this prior with new parameters, or another distribution on the same dims."""
        given = change.settings() if isinstance(change, Prior) else change
        if not isinstance(given, Mapping):
            raise RefusalError(f"The prior of '{name}' must be a table, such as {self.settings()}.")
        parameters = dict(given)
        distribution = parameters.pop("distribution", self.distribution)
        for key, value in parameters.items():
            if isinstance(value, bool) or not isinstance(value, int | float):
                raise RefusalError(f"In the prior of '{name}', '{key}' must be a number.")
            if key in _POSITIVE and not value > 0:
                raise RefusalError(f"In the prior of '{name}', '{key}' must be above zero.")
        kept = {} if "distribution" in given else self.parameters
        return Prior(str(distribution), self.dims, **(kept | parameters))

    def family(self) -> Any:
        """Return the PyMC distribution."""
        family = getattr(pm, self.distribution, None)
        # The name may come from a saved system, so it must never select other code.
        if (
            not isinstance(family, type)
            or not issubclass(family, pm.Distribution)
            or issubclass(family, pm.Discrete)
        ):
            raise RefusalError(
                f"A prior names '{self.distribution}', which is not a continuous PyMC "
                "distribution. Use one such as Normal, HalfNormal, LogNormal or Gamma."
            )
        # PyMC passes over a keyword that it does not know, which would leave its default in force.
        signature = inspect.signature(getattr(pm, self.distribution).dist)
        known = [name for name in signature.parameters if not name.endswith("args")]
        for name in self.parameters.keys() - set(known):
            raise RefusalError(
                f"{self.distribution} has no parameter '{name}'. {suggest(name, known)}"
            )
        return family

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Draw one value of this shape."""
        with PYTENSOR_LOCK:
            function = _drawing(self.family(), tuple(self.parameters.items()), shape)
            pm.pytensorf.reseed_rngs(function.get_shared(), int(rng.integers(2**30)))
            return function()


@dataclass(frozen=True, kw_only=True)
class WithPriors(ABC):
    """Options, as fields, and priors. `priors` changes any of `default_priors` by name."""

    priors: Mapping[str, Prior | Mapping[str, Any]] = field(
        default_factory=dict, metadata=NO_OPTION
    )

    def __post_init__(self) -> None:
        self.priors_in_force()

    @abstractmethod
    def default_priors(self) -> dict[str, Prior]:
        """Return the priors that a model file or `priors` can change."""

    def priors_in_force(self) -> dict[str, Prior]:
        """Return the default priors with the user's changes."""
        priors = self.default_priors()
        for name, change in self.priors.items():
            if name not in priors:
                raise RefusalError(f"This model has no prior '{name}'. {suggest(name, priors)}")
            priors[name] = priors[name].changed(name, change)
        return priors

    def options(self) -> dict[str, Any]:
        """Return the fields that shape the density, other than the priors."""
        return {
            each.name: getattr(self, each.name)
            for each in fields(self)
            if each.metadata != NO_OPTION
        }

    def settings(self) -> dict[str, Any]:
        """Return the options and priors in force, as a model file gives them."""
        priors = {name: prior.settings() for name, prior in self.priors_in_force().items()}
        return {"options": self.options(), "priors": priors}


@lru_cache
def _drawing(family: Any, parameters: tuple[tuple[str, float], ...], shape: tuple[int, ...]) -> Any:
    return pm.compile([], family.dist(**dict(parameters), shape=shape), mode="FAST_COMPILE")
