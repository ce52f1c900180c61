"""What follows from a model's factors and its PyMC declaration, before it is fitted."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import xarray as xr

from bayes_fvc import inference
from bayes_fvc.data.model_data import ModelData, variable_name
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.inference import simulation
from bayes_fvc.inference.draws import CHAINS, Constants
from bayes_fvc.integration.factor import Coords, Factor, Named, Theta, condition_index, coordinates
from bayes_fvc.integration.priors import NO_OPTION, WithPriors
from bayes_fvc.lazy import Library
from bayes_fvc.provenance import digest
from bayes_fvc.scoring import Model

if TYPE_CHECKING:
    from bayes_fvc.inference.problem import Problem

pm, pt = Library("pymc"), Library("pytensor.tensor")

# Fewer draws in all cannot pass the diagnostics, and more would not fit in memory.
_FEWEST_DRAWS, _MOST_DRAWS = 500, 100_000
# The methods through which a class can change its parent's density.
_DENSITY = {"factors", "encode", "observe", "log_marginal", "pairing", "log_density", "levels"}
_DENSITY |= {"axes", "speaker_nodes", "log_likelihood", "log_split_constant", "log_split_term"}


@dataclass(frozen=True, kw_only=True)
class DeclaredModel(WithPriors, Model):
    """A hierarchical model before any fit. Its features divide among independent factors."""

    draws: int = field(default=500, metadata=NO_OPTION)  # in each chain
    chains: int = field(default=CHAINS, metadata=NO_OPTION)

    def __post_init__(self) -> None:
        super().__post_init__()
        draws, chains = self.draws, self.chains
        if not (
            all(isinstance(each, int | np.integer) for each in (draws, chains))
            and chains >= 2
            and draws >= 100
            and _FEWEST_DRAWS <= draws * chains <= _MOST_DRAWS
        ):
            raise RefusalError(
                f"A fit cannot have {chains} chains of {draws} draws. Its diagnostics need at "
                f"least 2 chains of 100 draws, and {_FEWEST_DRAWS} to {_MOST_DRAWS:,} draws in all."
            )
        declarers = self._declarers()
        if len(declarers) > 2 and not _DENSITY & self._defined_below(declarers[1]):
            raise RefusalError(
                f"{self.name} has a declaration of its own, but would be fitted with its parent's "
                "density. Write it as a function, `def model(data)`, or give its density too."
            )

    @abstractmethod
    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        """Return the independent factors, by label."""

    @abstractmethod
    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        """Return each factor's view of the recordings: the values that it models."""

    def decode(self, drawn: Theta, design: Recordings, constants: Constants) -> np.ndarray:
        """Turn the values of the observed variables into the table's (row, feature) values."""
        drawn = {variable_name(name): values for name, values in drawn.items()}
        return np.column_stack([drawn[variable_name(feature)] for feature in design.features])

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

    def population_in_units(
        self, theta: Mapping[str, Theta], reference: Recordings, constants: Constants
    ) -> xr.Dataset:
        """Describe the population in the table's units, by "draw", if `theta` is in others."""
        return xr.Dataset()

    def speakers_in_units(
        self, label: str, values: Theta, reference: Recordings, constants: Constants
    ) -> dict[tuple[str, str], np.ndarray]:
        """Sort a factor's speaker values by quantity and feature, each as (draw, speaker)."""
        return {
            (f"{name}{list(index) if index else ''}", label): each[(..., *index)]
            for name, each in values.items()
            for index in np.ndindex(each.shape[2:])
        }

    def problem(self, label: str, factor: Factor, view: Recordings) -> Problem:
        """Return what the sampler takes for one factor."""
        data = factor.observe(view, view.conditions)
        return inference.problem.Problem(label, factor, data, coordinates(view), len(view.speakers))

    def problems(self, reference: Recordings, constants: Constants) -> list[Problem]:
        """Return each factor with its data."""
        views = self.encode(reference.by_speaker(), constants)
        factors = self.factors(reference.features)
        return [self.problem(label, factor, views[label]) for label, factor in factors.items()]

    def declare(self, data: ModelData) -> Any:
        """Return the `pm.Model`, with the speakers' own values and the observed data."""
        raise NotImplementedError

    def declared_on(self, recordings: Recordings, constants: Constants) -> Recordings:
        """Return the recordings as `declare` takes them."""
        return recordings

    @property
    def is_declared(self) -> bool:
        """Whether `declare` describes this class's density, and not just its parent's."""
        return not _DENSITY & self.defined_since_declaration()

    def defined_since_declaration(self) -> set[str]:
        """Name what was defined by classes that extend the one which gives `declare`."""
        return self._defined_below(self._declarers()[0])

    def population(self, data: ModelData) -> Named:
        """Add the priors to the open PyMC model, with the dims that a system's posterior has."""
        model, priors, theta = pm.modelcontext(None), self.priors_in_force(), {}
        for name, coords in self.parameter_coords(data.recordings, data.conditions).items():
            prior, shape = priors[name], tuple(map(len, coords.values()))
            if not prod(shape) or (prior.distribution == "ZeroSumNormal" and shape[-1] == 1):
                theta[name] = pt.zeros(shape)  # no pair of features, or the only condition's effect
            else:
                model.add_coords(coords)
                dims = tuple(coords) or None
                theta[name] = prior.family()(name, **prior.parameters, shape=shape, dims=dims)
        return SimpleNamespace(**theta)

    def parameter_coords(
        self, recordings: Recordings, conditions: Sequence[str]
    ) -> dict[str, Coords]:
        """Label each parameter's dims. With several factors, the first runs over those with it."""
        by_factor = self._parameters(recordings, conditions)
        found, dim_of = {}, {recordings.features: "feature"}
        for name in dict.fromkeys(name for each in by_factor.values() for name in each):
            labels = [label for label, each in by_factor.items() if name in each]
            across = {dim_of.setdefault(tuple(labels), f"{name}_factor"): labels}
            found[name] = (across if len(by_factor) > 1 else {}) | by_factor[labels[0]][name]
        return found

    def joined(self, theta: Mapping[str, Theta], axis: int = 0) -> Theta:
        """Lay the factors' parameters side by side, as `parameter_coords` describes them."""
        by_name: dict[str, list[np.ndarray]] = {}
        for each in theta.values():
            for name, value in each.items():
                by_name.setdefault(name, []).append(np.asarray(value, float))
        return {
            name: np.stack(values, axis) if len(theta) > 1 else values[0]
            for name, values in by_name.items()
        }

    def choose_parameters(
        self, design: Recordings, given: Mapping[str, Any], rng: np.random.Generator
    ) -> dict[str, Theta]:
        """Return each factor's parameters: as `given`, and otherwise drawn from their priors."""
        by_factor, priors = self._parameters(design, design.conditions), self.priors_in_force()
        known = {name for each in by_factor.values() for name in each}
        for name in given.keys() - known:
            raise RefusalError(f"{self.name} has no parameter '{name}'. {suggest(name, known)}")
        theta: dict[str, Theta] = {}
        for label, parameters in by_factor.items():
            chosen = theta.setdefault(label, {})
            for name, coords in parameters.items():
                shape, value = tuple(map(len, coords.values())), given.get(name)
                value = value.get(label) if isinstance(value, Mapping) else value
                if value is None and name in priors:
                    value = priors[name].draw(shape, rng)
                try:
                    chosen |= {} if value is None else {name: np.broadcast_to(value, shape)}
                except ValueError as error:
                    raise RefusalError(
                        f"'{name}' needs the shape {shape}, by {tuple(coords)}."
                    ) from error
            if rest := [name for name in parameters if name not in chosen]:
                # Priors that only the declaration has, and which may depend on those chosen.
                drawn = self.draw_declared(theta, design, rng, {}, design.conditions)
                theta[label] = {name: drawn[name] for name in rest} | chosen
        return theta

    def simulate_corpus(
        self,
        theta: Mapping[str, Theta],
        design: Recordings,
        rng: np.random.Generator,
        constants: Constants,
        conditions: Sequence[str],
    ) -> Recordings:
        """Fill `design` with new speakers' values, under one draw of each factor's parameters."""
        condition = condition_index(design, conditions)
        has_simulator = "simulate" in self.defined_since_declaration()
        if self.is_declared and not (has_simulator or self.features_alone):
            drawn = self.draw_declared(theta, design, rng, constants, conditions)
        else:
            views, drawn = self.encode(design, constants), {}
            for label, factor in self.factors(design.features).items():
                named = {name: np.asarray(value, float) for name, value in theta[label].items()}
                for name, prior in factor.priors_in_force().items():
                    if "condition" in prior.dims:
                        named[name] = named[name][..., condition]
                drawn[label] = factor.simulate(rng, SimpleNamespace(**named), views[label])
        return replace(design, values=self.decode(drawn, design, constants).astype(float))

    def draw_declared(
        self,
        theta: Mapping[str, Theta],
        design: Recordings,
        rng: np.random.Generator,
        constants: Constants,
        conditions: Sequence[str],
    ) -> Theta:
        """Draw every variable of the declaration but those in `theta`."""
        view = self.declared_on(design, constants)
        described = (view.speaker, view.condition, view.occasion, view.n_rows, view.minutes)
        content = digest([*described, view.values, *view.covariates.values()])
        layout = (content, view.features, tuple(conditions))
        data = ModelData(view, conditions)
        return simulation.draw(self, layout, lambda: self.declare(data), self.joined(theta), rng)

    def _parameters(
        self, recordings: Recordings, conditions: Sequence[str]
    ) -> dict[str, dict[str, Coords]]:
        views = self.encode(recordings, self.neutral_constants(recordings))
        return {
            label: {
                name: coords | ({"condition": list(conditions)} if "condition" in coords else {})
                for name, coords in factor.parameters(views[label]).items()
            }
            for label, factor in self.factors(recordings.features).items()
        }

    def _declarers(self) -> list[type]:
        return [each for each in type(self).__mro__ if "declare" in vars(each)]

    def _defined_below(self, parent: type) -> set[str]:
        classes = type(self).__mro__
        return {name for each in classes[: classes.index(parent)] for name in vars(each)}
