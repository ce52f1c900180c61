"""The base of every model that has a posterior."""

from __future__ import annotations

import operator
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import xarray as xr

from bayes_fvc import inference
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.inference import storage
from bayes_fvc.inference.declared import DeclaredModel
from bayes_fvc.inference.draws import Constants, FactorFit
from bayes_fvc.inference.fitted import SampledFit
from bayes_fvc.integration.factor import Factor
from bayes_fvc.parallel import run_all

MIN_SPEAKERS = 5
# Recordings of one length share their arithmetic. With fewer lengths than this, counted once for
# each factor, sampling ends too soon to gain from worker processes.
_WORTH_PROCESSES = 2000


@dataclass(frozen=True, kw_only=True)
class SampledModel(DeclaredModel):
    """A hierarchical model, each of whose factors is sampled with NUTS."""

    has_posterior = True

    def __str__(self) -> str:
        options = [f"  {name} = {value}" for name, value in self.options().items()]
        priors = [f"  {name} ~ {prior!r}" for name, prior in self.priors_in_force().items()]
        return "\n".join([self.name, *options, *priors])

    def settings(self) -> dict[str, Any]:
        sampling = self._changed({"draws": self.draws, "chains": self.chains})
        return super().settings() | {"options": self.options() | sampling}

    def title(self) -> str:
        changed = self._changed(self.settings()["options"])
        listed = ",".join(f"{name}={str(value).lower()}" for name, value in changed.items())
        return f"{self.name}:{listed}" if changed else self.name

    def configured(self, options: Mapping[str, Any], priors: Mapping[str, Any]) -> Self:
        known = self.options() | {"draws": self.draws, "chains": self.chains}
        for name, value in options.items():
            if name not in known:
                raise RefusalError(f"{self.name} has no option '{name}'. {suggest(name, known)}")
            if any(
                isinstance(value, each) != isinstance(known[name], each) for each in (bool, str)
            ):
                example = str(known[name]).lower()
                raise RefusalError(
                    f"The option '{name}' takes a value like {example}, not {value!r}."
                )
        return replace(self, priors={**self.priors, **priors}, **options)

    def fit(
        self,
        reference: Recordings,
        seed: int = 0,
        leave_out: bool = True,
        constants: Constants | None = None,
    ) -> SampledFit:
        """Sample every factor. Pass another fit's `constants` to keep its standardisation."""
        if len(reference.speakers) < MIN_SPEAKERS:
            raise RefusalError(
                f"{self.name} needs at least {MIN_SPEAKERS} reference speakers, and there are "
                f"{len(reference.speakers)}. Add speakers."
            )
        constants = self.constants(reference) if constants is None else constants
        views = self.encode(reference.by_speaker(), constants)
        factors, jobs = self.factors(reference.features), []
        for label, factor in factors.items():
            # Seeded by label, so a feature's draws do not depend on which others are chosen.
            own = np.random.SeedSequence([seed, zlib.crc32(label.encode())])
            jobs.append(partial(self.fit_factor, label, factor, views[label], own, leave_out))
        processes = len(set(reference.duration)) * len(jobs) >= _WORTH_PROCESSES
        done = run_all(operator.call, jobs, f"Sampling {self.name}", processes)
        fits = dict(zip(factors, done, strict=True))
        return SampledFit(self, reference, constants, fits, leave_out)

    def fit_factor(
        self,
        label: str,
        factor: Factor,
        view: Recordings,
        seed: np.random.SeedSequence,
        leave_out: bool,
    ) -> FactorFit:
        """Sample one factor on its view of the reference, whose samples are the speakers."""
        problem, (main, refits) = self.problem(label, factor, view), seed.spawn(2)
        start = problem.approximate()
        draws = inference.sampling.sample(
            problem, main, self.draws, start=start, chains=self.chains
        )
        if not leave_out:
            return FactorFit(draws)
        return FactorFit(draws, inference.leave_out.refits_for(problem, start, draws, refits))

    def restore(self, reference: Recordings, tree: xr.DataTree) -> SampledFit:
        return SampledFit(self, reference, *storage.from_tree(self, reference, tree))

    def _changed(self, values: dict[str, Any]) -> dict[str, Any]:
        """Keep the values that are not their fields' defaults."""
        usual = self.__dataclass_fields__
        return {name: value for name, value in values.items() if value != usual[name].default}
