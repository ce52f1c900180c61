"""A whole hierarchical model: how a table's features divide among independent factors."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from bayes_fvc.data.recordings import Kind, Recordings
from bayes_fvc.integration.factor import Declaration, Factor

# Fixed once from the reference, and stored with the fit.
type Constants = dict[str, np.ndarray]
# Draws the values of one factor, by its label, for a design.
type FactorSimulator = Callable[[str, Recordings], np.ndarray]


class Hierarchy(Declaration):
    """The base of every hierarchical model. Most extend `CountModel` or `MeasurementModel`."""

    name: ClassVar[str] = "custom"
    kind: ClassVar[Kind]

    def __str__(self) -> str:
        options = [f"  {name} = {value}" for name, value in self.options().items()]
        priors = [f"  {name} ~ {prior!r}" for name, prior in self.priors_in_force().items()]
        return "\n".join([self.name, *options, *priors])

    @abstractmethod
    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        """Return the independent factors, by label."""

    @abstractmethod
    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        """Return the values that each factor models."""

    @abstractmethod
    def assemble(
        self, simulate: FactorSimulator, design: Recordings, constants: Constants
    ) -> np.ndarray:
        """Simulate every factor, and turn the results into (row, feature) values."""

    def constants(self, reference: Recordings) -> Constants:
        """Return what `encode` must hold fixed."""
        return {}

    def neutral_constants(self, design: Recordings) -> Constants:
        """Return constants under which `encode` rescales nothing, for simulation from priors."""
        return {}

    def margins(self, reference: Recordings, constants: Constants) -> dict[str, Factor]:
        """Return a factor that sees each feature alone, if the features share one factor."""
        return {}

    def log_jacobian(self, recordings: Recordings, constants: Constants) -> np.ndarray:
        """Return each row's log Jacobian of `encode`, which puts densities on the table's scale."""
        return np.zeros(len(recordings.values))
