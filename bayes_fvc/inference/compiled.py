"""A factor as a PyMC model, compiled once for any table, selection or refit."""

from __future__ import annotations

import json
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode
from pytensor.graph import clone_replace, graph_inputs, graph_replace

from bayes_fvc.inference.native import Call, NativeFunction
from bayes_fvc.inference.rewrites import fixed_inputs, simplified
from bayes_fvc.inference.transforms import declare
from bayes_fvc.integration.arrays import TENSOR
from bayes_fvc.integration.factor import Coords, Data, Factor, Theta, unflatten

_compiled: dict[tuple[type, str], CompiledFactor] = {}


def pymc_model(factor: Factor, data: Data, coords: Coords) -> pm.Model:
    """Declare a factor in PyMC, with the likelihood that `Omission.data` describes."""
    with pm.Model(coords=coords, check_bounds=False) as model:
        priors = factor.priors_in_force()
        theta = {name: declare(name, prior)[None] for name, prior in priors.items()}
        tensors = {name: pm.Data(f"data_{name}", array) for name, array in data.items()}
        by_speaker = factor.log_marginal(TENSOR, theta, tensors)[:, 0]
        pm.Deterministic("speaker_log_likelihood", by_speaker)
        log_share = tensors["log_share"]
        omitted = TENSOR.sum_by(by_speaker, tensors["set"], tensors["member"], log_share.shape[0])
        pm.Potential("reference", by_speaker.sum() + TENSOR.logsumexp(log_share - omitted, axis=0))
    return model


def compiled(factor: Factor, data: Data, coords: Coords) -> CompiledFactor:
    """Return the factor's compiled form, building it the first time."""
    key = (type(factor), json.dumps(factor.settings()))
    if key not in _compiled:
        _compiled[key] = CompiledFactor(pymc_model(factor, data, coords))
    return _compiled[key]


class CompiledFactor:
    """The log posterior, its gradient and all that a draw records, from one function."""

    def __init__(self, model: pm.Model) -> None:
        variables, values = model.free_RVs, model.value_vars
        self.dims = {rv.name: tuple(model.named_vars_to_dims.get(rv.name, ())) for rv in variables}
        # Each axis under a constraint, such as a zero sum, has one free value fewer.
        self.constrained = {
            rv.name: 0 if model.rvs_to_transforms[rv] is None else rv.owner.op.ndim_supp
            for rv in variables
        }
        recorded = model.replace_rvs_by_values([*variables, model["speaker_log_likelihood"]])
        log_prior = model.logp(variables, jacobian=False)
        log_posterior: Any = simplified(model.logp())
        gradient: Any = pt.grad(log_posterior, values)
        outputs: Any = [log_posterior, *gradient, log_prior, *recorded]
        shared: list[Any] = [
            each for each in graph_inputs(outputs) if isinstance(each, SharedVariable)
        ]
        shared.sort(key=lambda each: str(each.name))
        self.inputs = {str(each.name): each.type(each.name) for each in shared}
        outputs = graph_replace(outputs, dict(zip(shared, self.inputs.values(), strict=True)))
        outputs = simplified(outputs, "ShapeOpt")
        # What depends only on the data is computed once, in NumPy, and need not be compiled.
        fixed = fixed_inputs(outputs, values)
        self._prepare = pytensor.function(
            [*values, *self.inputs.values()],
            fixed,
            mode=Mode("py", "None"),
            on_unused_input="ignore",
        )
        given = [each.type() for each in fixed]
        outputs = clone_replace(outputs, dict(zip(fixed, given, strict=True)))
        self.function = NativeFunction(values, given, outputs)

    def bind(self, data: Data, coords: Coords, n_speakers: int) -> Posterior:
        """Fix the data and the sizes."""
        given = {f"data_{name}": array for name, array in data.items()}
        given |= {dim: len(labels) for dim, labels in coords.items()}
        shapes = {name: tuple(len(coords[dim]) for dim in dims) for name, dims in self.dims.items()}
        free = tuple(
            tuple(n - (len(shape) - axis <= self.constrained[name]) for axis, n in enumerate(shape))
            for name, shape in shapes.items()
        )
        with np.errstate(all="ignore"):  # a branch that is not taken may be undefined
            fixed = self._prepare(
                *map(np.zeros, free),
                *(np.asarray(given[name], each.dtype) for name, each in self.inputs.items()),
            )
        dtypes = [each.variable.dtype for each in self._prepare.outputs]
        arrays = tuple(np.array(*each, order="C") for each in zip(fixed, dtypes, strict=True))
        size = sum(map(prod, free))
        n_recorded = 1 + sum(map(prod, shapes.values())) + n_speakers
        frame = (np.zeros(size), np.eye(size))
        return Posterior(self.function, free, arrays, n_recorded, *frame, shapes)


@dataclass(frozen=True, eq=False)
class Posterior(Call):
    """The unnormalised posterior density over a flat vector of unconstrained parameters."""

    shapes: dict[str, tuple[int, ...]]

    def record(self, points: np.ndarray) -> tuple[np.ndarray, Theta, np.ndarray]:
        """Return the log prior, theta and each speaker's log likelihood at (draw, z) points."""
        records = self.evaluate(points)[:, 1 + self.size :]
        end = 1 + sum(map(prod, self.shapes.values()))
        return records[:, 0].copy(), unflatten(records[:, 1:end], self.shapes), records[:, end:]
