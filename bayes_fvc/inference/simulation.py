"""Corpora drawn from a hierarchical model with given parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace
from types import SimpleNamespace
from typing import TYPE_CHECKING

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.draws import Constants
from bayes_fvc.integration.factor import Theta, condition_index

if TYPE_CHECKING:
    from bayes_fvc.inference.model import SampledModel


def simulate(
    model: SampledModel,
    theta: Mapping[str, Theta],
    design: Recordings,
    rng: np.random.Generator,
    constants: Constants,
    conditions: Sequence[str],
) -> Recordings:
    """Fill `design` with values. `theta` has each factor's parameters, with no axis of draws."""
    factors, condition = model.factors(design.features), condition_index(design, conditions)

    def simulate_factor(label: str, view: Recordings) -> np.ndarray:
        named = {}
        for name, prior in factors[label].priors_in_force().items():
            value = np.asarray(theta[label][name], dtype=float)
            named[name] = value[..., condition] if "condition" in prior.dims else value
        return factors[label].simulate(rng, SimpleNamespace(**named), view)

    values = model.assemble(simulate_factor, design, constants)
    return replace(design, values=values.astype(float))
