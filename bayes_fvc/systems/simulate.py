"""Simulated corpora from a hierarchical model with chosen parameters, or with its priors."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.inference import simulation
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.integration.factor import Theta, coordinates
from bayes_fvc.systems.specs import ModelLike, resolve


def simulate(
    model: ModelLike, design: Recordings, parameters: Mapping[str, Any] | None = None, seed: int = 0
) -> pd.DataFrame:
    """Return a simulated table laid out as `design`, with the truth in `attrs["parameters"]`.

    A parameter is one value, or a dict with a value for each factor (each feature, in the Poisson
    model). Those not given are drawn from their priors. Measurements are on the standardised
    scale. To simulate from a closed-form model, or like a real corpus, use `System.simulate`.
    """
    hierarchy, rng = hierarchy_of(model), np.random.default_rng(seed)
    if design.kind != hierarchy.kind:
        raise RefusalError(
            f"{hierarchy.name} simulates {hierarchy.kind}, and the design is for {design.kind}."
        )
    theta = choose_parameters(hierarchy, design, parameters or {}, rng)
    constants = hierarchy.neutral_constants(design)
    frame = simulation.simulate(
        hierarchy, theta, design, rng, constants, design.conditions
    ).to_frame()
    frame.attrs["parameters"] = {
        label: {name: value.tolist() for name, value in each.items()}
        for label, each in theta.items()
    }
    return frame


def hierarchy_of(model: ModelLike) -> SampledModel:
    """Return the one hierarchical model that `model` names."""
    spec = resolve(model)
    if len(spec.models) > 1 or not spec.models[0].has_posterior:
        raise RefusalError(f"This needs one hierarchical model, and {spec.name} is not one.")
    return cast(SampledModel, spec.models[0])


def choose_parameters(
    hierarchy: SampledModel, design: Recordings, given: Mapping[str, Any], rng: np.random.Generator
) -> dict[str, Theta]:
    """Return each factor's parameters: as `given`, and otherwise drawn from the priors."""
    known = hierarchy.priors_in_force()
    for name in given.keys() - known.keys():
        raise RefusalError(f"{hierarchy.name} has no parameter '{name}'. {suggest(name, known)}")
    views, theta = hierarchy.encode(design, hierarchy.neutral_constants(design)), {}
    for label, factor in hierarchy.factors(design.features).items():
        coords, chosen = coordinates(views[label]), {}
        for name, prior in factor.priors_in_force().items():
            shape = tuple(len(coords[dim]) for dim in prior.dims)
            value = given.get(name)
            value = value.get(label) if isinstance(value, Mapping) else value
            try:
                chosen[name] = np.broadcast_to(
                    prior.draw(shape, rng) if value is None else value, shape
                )
            except ValueError as error:
                raise RefusalError(f"'{name}' needs the shape {shape}, by {prior.dims}.") from error
        theta[label] = chosen
    return theta
