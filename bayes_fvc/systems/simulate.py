"""Simulated corpora from a hierarchical model with chosen parameters, or with its priors."""

from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.model import SampledModel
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
    if hierarchy.kind not in (design.kind, None):
        raise RefusalError(
            f"{hierarchy.name} simulates {hierarchy.kind}, and the design is for {design.kind}."
        )
    theta = hierarchy.choose_parameters(design, parameters or {}, rng)
    constants = hierarchy.neutral_constants(design)
    frame = hierarchy.simulate_corpus(theta, design, rng, constants, design.conditions).to_frame()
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
