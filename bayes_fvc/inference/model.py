"""A hierarchical model behind the interface that validation and casework use."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_fvc.data.recordings import Kind, Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference import storage
from bayes_fvc.inference.draws import FactorFit, coordinates
from bayes_fvc.inference.fitted import SampledFit
from bayes_fvc.inference.hierarchy import Constants, Hierarchy
from bayes_fvc.progress import track

if TYPE_CHECKING:
    from bayes_fvc.inference.problem import Problem

MIN_SPEAKERS = 5
# Draws a chain. Models of measurements have many more parameters, each with its own R-hat.
DRAWS = {"counts": 500, "measurements": 1000}


@dataclass(frozen=True)
class SampledModel:
    """Fits each factor of a hierarchy with NUTS."""

    hierarchy: Hierarchy

    @property
    def name(self) -> str:
        return self.hierarchy.name

    @property
    def kind(self) -> Kind:
        return self.hierarchy.kind

    def settings(self) -> dict[str, Any]:
        return self.hierarchy.settings()

    def fit(
        self,
        reference: Recordings,
        seed: int,
        leave_out: bool = True,
        constants: Constants | None = None,
    ) -> SampledFit:
        """Sample every factor. Pass another fit's `constants` to keep its standardisation."""
        from bayes_fvc.inference.leave_out import refits_for
        from bayes_fvc.inference.sampling import sample

        if len(reference.speakers) < MIN_SPEAKERS:
            raise RefusalError(
                f"{self.name} needs at least {MIN_SPEAKERS} reference speakers, and there are "
                f"{len(reference.speakers)}. Add speakers."
            )
        constants = self.hierarchy.constants(reference) if constants is None else constants
        fits = {}
        for problem in track(self.problems(reference, constants), f"Sampling {self.name}"):
            # Seeded by label, so a feature's draws do not depend on which others are chosen.
            main, refits = np.random.SeedSequence([seed, zlib.crc32(problem.label.encode())]).spawn(
                2
            )
            start = problem.approximate()
            draws = sample(problem, main, DRAWS[self.kind], start=start)
            fits[problem.label] = FactorFit(
                draws, refits_for(problem, start, draws, refits) if leave_out else ()
            )
        return SampledFit(self.hierarchy, reference, constants, fits, leave_out)

    def problems(self, reference: Recordings, constants: Constants) -> list[Problem]:
        """Return each factor with its data. `Problem.pymc_model` gives the plain PyMC model."""
        from bayes_fvc.inference.problem import Problem

        factors = self.hierarchy.factors(reference.features)
        return [
            Problem(
                label,
                factors[label],
                factors[label].observe(view, reference.conditions),
                coordinates(view),
                len(reference.speakers),
            )
            for label, view in self.hierarchy.encode(reference.by_speaker(), constants).items()
        ]

    def restore(self, reference: Recordings, tree: xr.DataTree) -> SampledFit:
        constants, fits, leave_out = storage.from_tree(self.hierarchy, reference, tree)
        return SampledFit(self.hierarchy, reference, constants, fits, leave_out)
