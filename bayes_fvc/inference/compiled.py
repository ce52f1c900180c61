"""A factor as a PyMC model, compiled once for any table, selection or refit.

`nutpie.compile_pymc_model` takes many seconds in every process, and fixes the parameters' sizes. A
plain PyTensor function comes from PyTensor's cache on disk, and takes the sizes as inputs.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.mode import get_mode
from pytensor.graph import FunctionGraph, graph_inputs, graph_replace, rewrite_graph

from bayes_fvc.inference.transforms import declare
from bayes_fvc.integration.arrays import PYTENSOR_LOCK, TENSOR
from bayes_fvc.integration.factor import Coords, Data, Factor, Theta, unflatten

# `log1p` takes three times as long as `log`, so a density that asks for `log` gets it.
_NEVER = "local_log1p"
# PyMC's checks of parameters are made once, as each prior is declared.
_STABLE = ("canonicalize", "stabilize", "local_remove_check_parameter")
_MODE = get_mode("NUMBA").including(*_STABLE, "local_remove_all_assert").excluding(_NEVER)
_compiled: dict[Hashable, CompiledFactor] = {}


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
    with PYTENSOR_LOCK:
        key = _computation(factor, data)
        if key not in _compiled:
            _compiled[key] = CompiledFactor(pymc_model(factor, data, coords))
        return _compiled[key]


def _computation(factor: Factor, data: Data) -> Hashable:
    """Return the priors and the density's graph. A class may be edited, so it is no key."""
    priors = factor.priors_in_force()
    theta = {name: pt.tensor(shape=(1, *[None] * len(each.dims))) for name, each in priors.items()}
    tensors = {
        name: pt.tensor(dtype=array.dtype, shape=(None,) * array.ndim)
        for name, array in data.items()
    }
    density = factor.log_marginal(TENSOR, theta, tensors)
    graph = FunctionGraph([*theta.values(), *tensors.values()], [density], clone=False)
    return repr([(name, vars(each)) for name, each in priors.items()]), *data, graph.freeze()


class CompiledFactor:
    """The log posterior, its gradient and all that a draw records, from one function.

    Each array that passes to or from it costs time at every step, so the parameters go as one.
    """

    def __init__(self, model: pm.Model) -> None:
        variables, values = model.free_RVs, model.value_vars
        self.dims = {rv.name: tuple(model.named_vars_to_dims.get(rv.name, ())) for rv in variables}
        # Each axis under a constraint, such as a zero sum, has one free value fewer.
        self.constrained = {
            rv.name: 0 if model.rvs_to_transforms[rv] is None else rv.owner.op.ndim_supp
            for rv in variables
        }
        log_posterior: Any = rewrite_graph(model.logp(), include=_STABLE, exclude=[_NEVER])
        recorded = model.replace_rvs_by_values([*variables, model["speaker_log_likelihood"]])
        z, centre, root = pt.dvector(), pt.dvector(), pt.dmatrix()
        outputs: Any = [
            log_posterior,
            _joined(pt.grad(log_posterior, values)) @ root,
            _joined([model.logp(variables, jacobian=False), *recorded]),
        ]
        point, start, pieces = centre + root @ z, 0, {}
        for value, shape in zip(values, self._free_shapes(model.dim_lengths), strict=True):
            end = start + prod(shape)
            pieces[value] = point[start:end].reshape(shape) if shape else point[start]
            start = end
        outputs = graph_replace(outputs, pieces)
        shared: list[Any] = [
            each for each in graph_inputs(outputs) if isinstance(each, SharedVariable)
        ]
        self.inputs = {str(each.name): each.type(each.name) for each in shared}
        outputs = graph_replace(outputs, dict(zip(shared, self.inputs.values(), strict=True)))
        with pytensor.config.change_flags(numba__fastmath=False):  # see `kernels.kernel`
            self.function = pytensor.function(
                [z, centre, root, *self.inputs.values()], outputs, mode=_MODE, trust_input=True
            )

    def bind(self, data: Data, coords: Coords) -> Posterior:
        """Fix the data and the sizes."""
        lengths = {dim: len(labels) for dim, labels in coords.items()}
        given = {f"data_{name}": array for name, array in data.items()} | lengths
        arrays = [
            np.array(given[name], each.dtype, order="C") for name, each in self.inputs.items()
        ]
        shapes = {name: tuple(lengths[dim] for dim in dims) for name, dims in self.dims.items()}
        size = sum(map(prod, self._free_shapes(lengths)))
        return Posterior(self.function, arrays, shapes, np.zeros(size), np.eye(size))

    def _free_shapes(self, lengths: Mapping[str, Any]) -> list[list[Any]]:
        return [
            [
                lengths[dim] - int(len(dims) - axis <= self.constrained[name])
                for axis, dim in enumerate(dims)
            ]
            for name, dims in self.dims.items()
        ]


@dataclass(frozen=True, eq=False)
class Posterior:
    """The unnormalised posterior over z. The unconstrained parameters are centre + root z."""

    function: Any
    fixed: list[np.ndarray]
    shapes: dict[str, tuple[int, ...]]
    centre: np.ndarray
    root: np.ndarray

    @property
    def size(self) -> int:
        return len(self.centre)

    def __call__(self, z: np.ndarray) -> list[np.ndarray]:
        """Return the log density, its gradient, and the record of a draw at z."""
        with PYTENSOR_LOCK:
            return self.function(z, self.centre, self.root, *self.fixed)

    def evaluate(self, points: np.ndarray) -> list[np.ndarray]:
        """Return the same for (draw, z) points."""
        outputs = map(self, np.array(points, float, order="C"))
        return [np.array(each) for each in zip(*outputs, strict=True)]

    def unpack(self, records: np.ndarray) -> tuple[np.ndarray, Theta, np.ndarray]:
        """Return the draws' log prior, theta, and each speaker's log likelihood."""
        end = 1 + sum(map(prod, self.shapes.values()))
        return records[:, 0].copy(), unflatten(records[:, 1:end], self.shapes), records[:, end:]


def _joined(arrays: Any) -> Any:
    return pt.concatenate([each.ravel() for each in arrays])
