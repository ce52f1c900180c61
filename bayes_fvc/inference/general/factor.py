"""A plain PyMC model's one factor: its parameters, its m, and its speakers' own values."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from pytensor.graph import ancestors

from bayes_fvc.data import columns
from bayes_fvc.data.model_data import OWN_DIMS
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.general.sampling import log_likelihood
from bayes_fvc.integration.arrays import Arrays
from bayes_fvc.integration.factor import Coords, Data, Factor, Pairing, Theta
from bayes_fvc.integration.general.declaration import Declaration
from bayes_fvc.integration.general.density import Witnessed
from bayes_fvc.integration.general.importance import Integrator
from bayes_fvc.integration.general.joint import Layout
from bayes_fvc.integration.general.units import Units
from bayes_fvc.integration.general.variables import Declare
from bayes_fvc.integration.priors import NO_OPTION, Prior

# Relative errors of m at one draw.
_PAIRING_TOLERANCE, _RESAMPLING_TOLERANCE = 0.005, 0.1


@dataclass(frozen=True, kw_only=True)
class PlainFactor(Factor):
    """Everything is in `function`, the priors too."""

    function: Declare = field(metadata=NO_OPTION)

    def default_priors(self) -> dict[str, Prior]:
        return {}

    def parameters(self, view: Recordings) -> dict[str, Coords]:
        declaration = Declaration(self.function, with_stand_ins(view))
        values = declaration.natural(declaration.flat(declaration.start)[None])
        return {name: declaration.coords_of(name, each.shape[1:]) for name, each in values.items()}

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        return {"recordings": recordings, "conditions": conditions}

    def log_marginal(self, xp: Arrays, theta: Theta, data: Data) -> np.ndarray:
        declaration = Declaration(self.function, data["recordings"], data["conditions"])
        points = declaration.unconstrained(theta)
        return log_likelihood(Witnessed(declaration), points, np.random.default_rng(0)).T

    def pairing(self, theta: Theta, known: Data, questioned: Data) -> Pairing:
        first, second = Units.of(known["recordings"]), Units.of(questioned["recordings"])
        samples = first + second
        declaration = Declaration(self.function, samples.corpus(), known["conditions"])
        points = declaration.unconstrained(theta)
        integrator = Integrator(Witnessed(declaration), samples, points, np.random.default_rng(0))
        return _EstimatedPairing(integrator, samples, len(first))

    def speaker_values(self, theta: Theta, data: Data, rng: np.random.Generator) -> Theta:
        declaration = Declaration(self.function, data["recordings"], data["conditions"])
        speakers, points = declaration.speakers, declaration.unconstrained(theta)
        integrator = Integrator(Witnessed(declaration), speakers, points, rng)
        padded = integrator.each_draw(speakers, _RESAMPLING_TOLERANCE, with_own=True).own
        layout = Layout(declaration, declaration.data)
        flat = padded.swapaxes(0, 1)[:, np.arange(padded.shape[2]) < layout.sizes[:, None]]
        own, model = {name: flat[:, at] for name, at in layout.index.items()}, declaration.model
        dims = {
            each.name: model.named_vars_to_dims.get(each.name, ()) for each in model.unobserved_RVs
        }
        names = [name for name in dims if columns.SPEAKER in dims[name]]
        return {
            name: np.moveaxis(values, 1 + dims[name].index(columns.SPEAKER), 1)
            for name, values in declaration.natural(points, own, names).items()
        }


class _EstimatedPairing(Pairing):
    def __init__(self, integrator: Integrator, samples: Units, n_known: int) -> None:
        self._integrator, self._samples = integrator, samples
        alone = integrator.each_draw(samples, _PAIRING_TOLERANCE).log_m
        self.known, self.questioned = alone[:n_known], alone[n_known:]

    def log_joint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        pairs = self._samples.joined(x, y + len(self.known))
        return self._integrator.each_draw(pairs, _PAIRING_TOLERANCE).log_m


def with_stand_ins(design: Recordings) -> Recordings:
    """Give a layout that has no values yet ones that a log or a logit can be taken of."""
    if design.values.any():
        return design
    return replace(design, values=design.values + (1.0 if design.kind == "counts" else 0.5))


def of_population(declaration: Declaration) -> list[str]:
    """Name the model's Deterministics that follow from the population parameters alone."""
    model, roles = declaration.model, declaration.roles
    of_speakers = {model[name] for name in (*roles.own, *roles.observed)}
    return [
        each.name
        for each in model.deterministics
        if of_speakers.isdisjoint(ancestors([each]))
        and set(model.named_vars_to_dims.get(each.name, ())).isdisjoint(OWN_DIMS)
    ]
