"""What a fit says of the population and of its own speakers, and new speakers drawn from it."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc import inference
from bayes_fvc.data.model_data import ModelData, observed_dataset
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.declared import DeclaredModel
from bayes_fvc.inference.draws import SAMPLE, Constants, FactorFit
from bayes_fvc.integration.factor import Theta, count_draws, take_draws
from bayes_fvc.scoring import Fitted, LeftOutDensity

_SPEAKER_DRAWS = 1000


@dataclass(frozen=True, eq=False)
class FittedPopulation(Fitted):
    """A hierarchical model with the draws of each of its factors."""

    model: DeclaredModel
    reference: Recordings
    constants: Constants
    fits: dict[str, FactorFit]
    can_leave_out: bool

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers under one posterior draw."""
        theta = {
            label: take_draws(fit.draws.theta, rng.integers(len(fit.draws.log_prior)))
            for label, fit in self.fits.items()
        }
        return self._simulate(theta, design, rng)

    def predictive(self, draws: int, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return ArviZ's predictive groups: about so many corpora of new speakers in each."""
        chains, reference = self.model.chains, self.reference
        every = np.arange(self.diagnostics()["draws"]).reshape(chains, -1)
        kept = np.unique(np.linspace(0, every.shape[1] - 1, -(-draws // chains)).astype(int))
        posterior = [
            {label: take_draws(fit.draws.theta, draw) for label, fit in self.fits.items()}
            for draw in every[:, kept].ravel()
        ]
        prior = [self.model.choose_parameters(reference, {}, rng) for _ in posterior]
        groups, coords = {}, {"chain": np.arange(chains), "draw": kept}
        for name, thetas in (("posterior_predictive", posterior), ("prior_predictive", prior)):
            values = np.array([self._simulate(theta, reference, rng).values for theta in thetas])
            by_chain = values.reshape(chains, len(kept), *values.shape[1:])
            groups[name] = observed_dataset(reference, by_chain, *SAMPLE).assign_coords(coords)
        return groups

    def pymc_model(self) -> Any:
        """Return the generative model, with the reference as its observed data."""
        if not self.model.is_declared:
            raise RefusalError(
                f"{self.model.name} has a density, but no PyMC declaration of its own. Give its "
                "class a `declare` method, or write the model as `def model(data)`."
            )
        return self.model.declare(ModelData(self.model.declared_on(self.reference, self.constants)))

    def posterior(self) -> xr.Dataset:
        """Return the population's parameters by "draw", as sampled and in the table's units."""
        theta = {label: fit.draws.theta for label, fit in self.fits.items()}
        coords = self.model.parameter_coords(self.reference, self.reference.conditions)
        sampled = {
            name: xr.DataArray(values, coords[name], ("draw", *coords[name]))
            for name, values in self.model.joined(theta, axis=1).items()
        }
        in_units = self.model.population_in_units(theta, self.reference, self.constants)
        # What is zero in every draw, such as the only condition's effect, has no R-hat.
        whole = in_units.assign(sampled)
        return whole[[name for name in (*sampled, *in_units) if whole[name].any()]]

    def speaker_draws(self, rng: np.random.Generator) -> dict[tuple[str, str], np.ndarray]:
        """Draw the reference speakers' own values, as (draw, speaker) by quantity and feature."""
        reference = self.reference
        found: dict[tuple[str, str], np.ndarray] = {}
        views = self.model.encode(reference.by_speaker(), self.constants)
        for label, factor in self.model.factors(reference.features).items():
            theta = self.fits[label].draws.theta
            theta = take_draws(
                theta, np.linspace(0, count_draws(theta) - 1, _SPEAKER_DRAWS, dtype=int)
            )
            data = factor.observe(views[label], reference.conditions)
            values = factor.speaker_values(theta, data, rng)
            found |= self.model.speakers_in_units(label, values, reference, self.constants)
        return found

    def with_feature(self, feature: str) -> Self:
        reference = self.reference.with_features((feature,))
        return replace(self, reference=reference, fits={feature: self.fits[feature]})

    def log_likelihood(self) -> np.ndarray:
        """Return the (draw, speaker) log density of the reference, on the table's scale."""
        by_factor = [fit.draws.log_likelihood for fit in self.fits.values()]
        return np.sum(by_factor, axis=0, dtype=float) + self._log_jacobian()

    def left_out_density(self, seed: int) -> LeftOutDensity | None:
        problems = self.model.problems(self.reference, self.constants)
        modelled = [self.fits[problem.label].draws.log_likelihood for problem in problems]
        found = inference.densities.left_out_density(
            problems, modelled, self.model.draws, self.model.chains, seed
        )
        return replace(found, log_density=found.log_density + self._log_jacobian())

    def diagnostics(self) -> dict[str, Any]:
        each = pd.DataFrame([fit.draws.diagnostics for fit in self.fits.values()])
        return {
            "draws": int(each["draws"].min()),
            "max_rhat": float(each["max_rhat"].max()),
            "min_ess_bulk": float(each["min_ess_bulk"].min()),
            "min_ess_tail": float(each["min_ess_tail"].min()),
            "divergences": int(each["divergences"].sum()),
            "refits": sum(len(fit.refits) for fit in self.fits.values()),
        }

    def _log_jacobian(self) -> np.ndarray:
        reference = self.reference
        by_row = self.model.log_jacobian(reference, self.constants)
        return np.bincount(reference.row_speaker, by_row)

    def _simulate(
        self, theta: dict[str, Theta], design: Recordings, rng: np.random.Generator
    ) -> Recordings:
        conditions = self.reference.conditions
        return self.model.simulate_corpus(theta, design, rng, self.constants, conditions)
