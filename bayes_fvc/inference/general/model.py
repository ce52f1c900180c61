"""A function `model(data)` that returns a `pm.Model`, as a model like any other."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bayes_fvc.data.columns import SPEAKER
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.table import Table
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import Constants, Draws, FactorFit, Refit
from bayes_fvc.inference.fitted import SampledFit
from bayes_fvc.inference.general import columns
from bayes_fvc.inference.general.factor import PlainFactor, of_population, with_stand_ins
from bayes_fvc.inference.general.frames import Pilot
from bayes_fvc.inference.general.link import Link
from bayes_fvc.inference.general.ratios import EstimatedDraws, Memo
from bayes_fvc.inference.general.sampling import JointProblem
from bayes_fvc.inference.leave_out import refits_for
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.inference.ratios import SamplePairs, by_posterior
from bayes_fvc.inference.sampling import sample
from bayes_fvc.integration.factor import Factor, Theta
from bayes_fvc.integration.general.declaration import Declaration
from bayes_fvc.integration.general.density import Witnessed
from bayes_fvc.integration.general.independence import check_independence, log_terms
from bayes_fvc.integration.general.joint import Layout
from bayes_fvc.integration.general.variables import build
from bayes_fvc.integration.priors import NO_OPTION
from bayes_fvc.scoring import LeftOutDensity

MAX_SPEAKERS = 1000
_PROBE = "probe"


@dataclass(frozen=True, kw_only=True)
class PlainModel(SampledModel, PlainFactor):
    """One factor, whose priors, features and kind are all in `function`."""

    kind = None  # type: ignore[assignment]  # `select` finds it from the columns
    name: str = field(metadata=NO_OPTION)  # type: ignore[misc]
    code_sha256: str = field(metadata=NO_OPTION)

    def declare(self, data: ModelData) -> pm.Model:
        return build(self.function, data)

    def select(self, table: Table, features: str | Sequence[str] | None) -> Recordings:
        return columns.select(self.function, table, features)

    def probe(self, reference: Recordings) -> np.ndarray:
        declaration = Declaration(self.function, reference)
        terms = log_terms(declaration.model, declaration.trial_point)
        return np.array([term.sum() for term in terms.values()])

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        return {"+".join(features): self}

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        return {"+".join(recordings.features): recordings}

    def declared_on(self, recordings: Recordings, constants: Constants) -> Recordings:
        return with_stand_ins(recordings)

    def decode(self, drawn: Theta, design: Recordings, constants: Constants) -> np.ndarray:
        return Link(self.function, with_stand_ins(design), design.conditions).invert(drawn)

    def log_jacobian(self, recordings: Recordings, constants: Constants) -> np.ndarray:
        found = Link(self.function, recordings, recordings.conditions).log_jacobian()
        return np.zeros(len(recordings.values)) if found is None else found

    def fit(
        self,
        reference: Recordings,
        seed: int = 0,
        leave_out: bool = True,
        constants: Constants | None = None,
    ) -> PlainFit:
        if len(reference.speakers) > MAX_SPEAKERS:
            raise RefusalError(
                f"There are {len(reference.speakers):,} speakers, and a plain PyMC model takes at "
                f"most {MAX_SPEAKERS:,}: every pair needs its own integral. Choose fewer with "
                "--where."
            )
        columns.refuse_traits(reference)
        fit = super().fit(reference, seed, leave_out, {_PROBE: self.probe(reference)})
        return PlainFit(self, reference, fit.constants, fit.fits, leave_out)

    def fit_factor(
        self,
        label: str,
        factor: Factor,
        view: Recordings,
        seed: np.random.SeedSequence,
        leave_out: bool,
    ) -> FactorFit:
        problem, (main, refits) = self.problem(label, factor, view), seed.spawn(2)
        draws = sample(problem, main, self.draws, chains=self.chains)
        if not leave_out:
            return FactorFit(draws)
        points = problem.witnessed.declaration.unconstrained(draws.theta)
        start = Pilot.of(points)
        problem = replace(problem, near=start, thinning=int(draws.diagnostics["thinning"]))
        return FactorFit(draws, refits_for(problem, start, draws, refits))

    def problem(self, label: str, factor: Factor, view: Recordings) -> JointProblem:
        declaration = Declaration(self.function, view)
        check_independence(declaration)
        Layout(declaration, declaration.data)  # refuses too many values before any compiling
        data = self.observe(view, view.conditions)
        return JointProblem(
            label, self, data, {}, len(view.speakers), witnessed=Witnessed(declaration)
        )

    def restore(self, reference: Recordings, tree: xr.DataTree) -> PlainFit:
        self.refuse_changed(reference, tree["constants"][_PROBE].to_numpy())
        fit = super().restore(reference, tree)
        return PlainFit(self, reference, fit.constants, fit.fits, fit.can_leave_out)

    def refuse_changed(self, reference: Recordings, probe: np.ndarray) -> None:
        """Refuse a function that no longer does what it did, whatever its code's hash."""
        now = self.probe(reference)
        if now.shape != probe.shape or not np.allclose(now, probe, rtol=1e-8, atol=1e-8):
            raise RefusalError(
                f"The model '{self.name}' no longer gives the density that it was fitted with. "
                "Something that it reads or imports has changed. Restore that, or fit again."
            )

    def population_in_units(
        self, theta: Mapping[str, Theta], reference: Recordings, constants: Constants
    ) -> xr.Dataset:
        declaration, (draws,) = Declaration(self.function, reference), theta.values()
        names = of_population(declaration)
        found = declaration.natural(declaration.unconstrained(draws), names=names) if names else {}
        coords = {name: declaration.coords_of(name, each.shape[1:]) for name, each in found.items()}
        return xr.Dataset(
            {
                name: xr.DataArray(found[name], each, ("draw", *each))
                for name, each in coords.items()
            }
        )

    def speakers_in_units(
        self, label: str, values: Theta, reference: Recordings, constants: Constants
    ) -> dict[tuple[str, str], np.ndarray]:
        declaration, found = Declaration(self.function, reference), {}
        for name, each in values.items():
            axis = declaration.model.named_vars_to_dims[name].index(SPEAKER)
            coords = declaration.coords_of(name, np.moveaxis(each, 1, 1 + axis).shape[1:])
            del coords[SPEAKER]
            for index in np.ndindex(each.shape[2:]):
                where = ", ".join(
                    str(labels[at]) for labels, at in zip(coords.values(), index, strict=True)
                )
                key = (
                    (name, where)
                    if where in reference.features
                    else (f"{name}[{where}]" if where else name, label)
                )
                found[key] = each[(..., *index)]
        return found


@dataclass(frozen=True, eq=False)
class PlainFit(SampledFit):
    """The draws of a plain model, whose every m is estimated."""

    model: PlainModel
    # Prior sensitivity and cases ask for the same trials again.
    _scored: Memo = field(default_factory=dict, init=False, repr=False)

    def left_out_density(self, seed: int) -> LeftOutDensity | None:
        link = Link(self.model.function, self.reference, self.reference.conditions)
        return None if link.log_jacobian() is None else super().left_out_density(seed)

    def _draws(
        self, label: str, trials: SamplePairs
    ) -> Iterator[tuple[np.ndarray, Any, Draws | Refit]]:
        self.model.refuse_changed(self.reference, self.constants[_PROBE])
        for side in (trials.known, trials.questioned):
            columns.refuse_unseen(side, self.reference)
        witnessed = Witnessed(Declaration(self.model.function, self.reference))
        for chosen, source in by_posterior(self.fits[label], trials):
            yield (
                chosen,
                EstimatedDraws(witnessed, source, trials.take(chosen), self._scored),
                source,
            )
