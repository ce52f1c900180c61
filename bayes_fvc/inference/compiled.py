"""A factor as a PyMC model, compiled once for any table.

nutpie's own PyMC front end builds wrappers that numba cannot cache, which costs seconds in every
process, and it fixes the parameters' sizes. Here the data and all sizes are inputs of one cached
function, so a new table, selection or refit compiles nothing.
"""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise, starmap
from math import prod
from typing import Any

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pytensor.compile import SharedVariable
from pytensor.compile.mode import Mode, get_mode
from pytensor.graph import graph_inputs, graph_replace, rewrite_graph
from pytensor.link.numba.dispatch.basic import numba_njit
from pytensor.link.numba.linker import NumbaLinker

from bayes_fvc.hierarchical.arrays import TENSOR
from bayes_fvc.hierarchical.factor import Data, Factor, Theta, unflatten
from bayes_fvc.inference.draws import Coords
from bayes_fvc.inference.transforms import declare

_compiled: dict[tuple[type, str], CompiledFactor] = {}


def pymc_model(factor: Factor, data: Data, coords: Coords) -> pm.Model:
    """Declare a factor in PyMC. `data["included"]` is 1 for each speaker in the likelihood."""
    with pm.Model(coords=coords, check_bounds=False) as model:
        priors = factor.priors_in_force()
        theta = {name: declare(name, prior)[None] for name, prior in priors.items()}
        tensors = {name: pm.Data(f"data_{name}", array) for name, array in data.items()}
        by_speaker = factor.log_marginal(TENSOR, theta, tensors)[:, 0]
        pm.Deterministic("speaker_log_likelihood", by_speaker)
        pm.Potential("reference", (by_speaker * tensors["included"]).sum())
    return model


def compiled(factor: Factor, data: Data, coords: Coords) -> CompiledFactor:
    """Return the factor's compiled form, building it the first time."""
    key = (type(factor), json.dumps(factor.settings()))
    if key not in _compiled:
        _compiled[key] = CompiledFactor(pymc_model(factor, data, coords))
    return _compiled[key]


class _ThreadedLinker(NumbaLinker):
    """Releases the GIL, so that chains run side by side."""

    def jit_compile(self, fn_and_cache: Any) -> Callable:
        function, cache_key = fn_and_cache
        return numba_njit(
            function.py_func, final_function=True, cache=cache_key is not None, nogil=True
        )


class CompiledFactor:
    """The log posterior, its gradient and all that a draw records, from one function."""

    def __init__(self, model: pm.Model) -> None:
        variables = model.free_RVs
        self.dims = {rv.name: tuple(model.named_vars_to_dims.get(rv.name, ())) for rv in variables}
        # A vector under a constraint, such as a zero sum, has one free value fewer.
        self.constrained = {
            rv.name: rv.owner.op.ndim_supp > 0 and model.rvs_to_transforms[rv] is not None
            for rv in variables
        }
        *values, by_speaker = model.replace_rvs_by_values(
            [*variables, model["speaker_log_likelihood"]]
        )
        log_prior = model.logp(variables, jacobian=False)
        log_posterior: Any = rewrite_graph(
            model.logp(), include=["canonicalize", "stabilize", "local_remove_check_parameter"]
        )
        gradient: Any = pt.grad(log_posterior, model.value_vars)
        pieces = [log_posterior, *gradient, log_prior, *values, by_speaker]
        output = pt.concatenate([piece.ravel() for piece in pieces])
        shared = [each for each in graph_inputs([output]) if isinstance(each, SharedVariable)]
        shared.sort(key=lambda each: str(each.name))
        self.inputs = [str(each.name) for each in shared]
        plain: dict[Any, Any] = {each: each.type(each.name) for each in shared}
        optimizer = get_mode("NUMBA").including("local_remove_check_parameter").provided_optimizer
        function = pytensor.function(
            [*model.value_vars, *plain.values()],
            graph_replace(output, plain),
            mode=Mode(_ThreadedLinker(), optimizer),
            on_unused_input="ignore",
        )
        self.function = function.vm.jit_fn

    def bind(self, data: Data, coords: Coords) -> Posterior:
        """Fix the data and the sizes."""
        given = {f"data_{name}": np.array(array, order="C") for name, array in data.items()}
        given |= {dim: np.array(len(labels)) for dim, labels in coords.items()}
        shapes = {name: tuple(len(coords[dim]) for dim in dims) for name, dims in self.dims.items()}
        free = [
            (*shape[:-1], shape[-1] - 1) if self.constrained[name] else shape
            for name, shape in shapes.items()
        ]
        edges = np.cumsum([0, *map(prod, free)]).tolist()
        layout = tuple(zip(starmap(slice, pairwise(edges)), free, strict=True))
        return Posterior(self.function, tuple(given[name] for name in self.inputs), layout, shapes)


@dataclass(frozen=True)
class Posterior:
    """The unnormalised posterior density over a flat vector of unconstrained parameters."""

    function: Callable
    arguments: tuple[np.ndarray, ...]
    layout: tuple[tuple[slice, tuple[int, ...]], ...]
    shapes: dict[str, tuple[int, ...]]

    @property
    def size(self) -> int:
        return self.layout[-1][0].stop

    def evaluate(self, point: np.ndarray) -> np.ndarray:
        """Return the log density, then its gradient, then the record that `unpack` reads."""
        values = [point[where].reshape(shape) for where, shape in self.layout]
        return self.function(*values, *self.arguments)[0]

    def unpack(self, records: np.ndarray) -> tuple[np.ndarray, Theta, np.ndarray]:
        """Split (draw, record) into the log prior, theta and each speaker's log likelihood."""
        end = 1 + sum(prod(shape) for shape in self.shapes.values())
        return records[:, 0].copy(), unflatten(records[:, 1:end], self.shapes), records[:, end:]

    def theta(self, points: np.ndarray) -> Theta:
        """Return the parameters at (draw, unconstrained) points."""
        records = [self.evaluate(point.copy())[1 + self.size :] for point in points]
        return self.unpack(np.array(records))[1]
