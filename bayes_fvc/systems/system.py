"""A fitted system: its models with their reference, saved and loaded as one file."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack, cast

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.data.columns import in_short
from bayes_fvc.data.outliers import Outlier
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import Corpus, find_condition
from bayes_fvc.features.register import EvidenceNames
from bayes_fvc.netcdf import load_tree, save_tree, stamped
from bayes_fvc.outputs import netcdf_file
from bayes_fvc.provenance import plain, versions
from bayes_fvc.scoring import Fitted, Model, fused_fits
from bayes_fvc.systems.corpus import Prepared, refuse_too_large, to_fit
from bayes_fvc.systems.options import Options, plan, takes_options
from bayes_fvc.systems.parts import Features, Tables, choose_parts, evidence_of
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import ModelLike, Spec, rebuild

if TYPE_CHECKING:
    from bayes_fvc.inference.fitted import SampledFit

_PREDICTIVE_CORPORA = 200


@dataclass(frozen=True, eq=False, repr=False)
class System:
    """What `fit` returns, and `score` and `compare` take."""

    spec: Spec
    # Each part's fit as it would be alone.
    own_fits: tuple[Fitted, ...]
    # Each part's recordings, with any outliers that its fit did not learn from.
    corpus: Corpus
    # Each recording's topic as a number, or -1.
    topics: np.ndarray
    settings: Settings
    # The model, features, selection, inputs, population and versions, fit for JSON.
    about: dict[str, Any]

    def __repr__(self) -> str:
        return (
            f"<System {self.spec.name} on {in_short(self.about['features'])}: "
            f"{self.about['n_speakers']} speakers, {self.about['n_recordings']} recordings>"
        )

    @cached_property
    def fits(self) -> tuple[Fitted, ...]:
        """Each part's fit as it scores in this system, where nothing counts twice."""
        return fused_fits(self.spec.models, self.own_fits)

    @property
    def evidence(self) -> tuple[str, ...]:
        """Each part's kind of evidence."""
        return self.spec.evidence

    def to_dict(self) -> dict[str, Any]:
        """Return what the system is, how it was made, and its diagnostics."""
        diagnostics = [fit.diagnostics() for fit in self.own_fits]
        return plain(self.about | {"settings": self.settings, "diagnostics": diagnostics})

    def to_xarray(self, predictive: bool | int = False, seed: int = 0) -> xr.DataTree:
        """Return the tree that `save` writes and ArviZ reads. A fusion has a `part_N` for each.

        With `predictive`, each hierarchical part also has prior and posterior predictive groups,
        of that many corpora of new speakers. True asks for 200.
        """
        trees, rng = [fit.to_tree() for fit in self.own_fits], np.random.default_rng(seed)
        for tree, part in zip(trees, self.corpus, strict=True):
            tree["reference"] = part.to_dataset()
        trees[0]["reference/topic"] = xr.DataArray(self.topics, dims="recording_index")
        if predictive:
            corpora = _PREDICTIVE_CORPORA if predictive is True else predictive
            if corpora < 1:
                raise RefusalError(f"`predictive` is a number of corpora, and cannot be {corpora}.")
            for number, sampled in self._hierarchical("A predictive group").items():
                for name, group in sampled.predictive(corpora, rng).items():
                    trees[number - 1][name] = group
        by_part = {f"part_{number}": tree for number, tree in enumerate(trees, start=1)}
        whole = trees[0] if len(trees) == 1 else xr.DataTree(children=by_part)
        return stamped(whole, "system", self.about | {"settings": self.settings})

    def save(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write the system as netCDF. Without `overwrite`, only a system file is replaced."""
        netcdf_file(path, "system", overwrite).write(partial(save_tree, self.to_xarray()))

    def simulate(self, like: Recordings | None = None, seed: int = 0) -> pd.DataFrame:
        """Simulate new speakers from the fitted model, laid out as `like` or as the reference."""
        if len(self.fits) > 1:
            raise RefusalError("A fusion has no joint model to simulate from. Fit one part alone.")
        design = self.fits[0].reference if like is None else like
        return self.fits[0].simulate(design, np.random.default_rng(seed)).to_frame()

    def pymc_model(self, part: int | None = None) -> Any:
        """Return the generative `pm.Model`, with the reference as its observed data.

        A fusion has one for each hierarchical `part`, numbered from 1.
        """
        fits = self._hierarchical("A PyMC model", attrgetter("is_hierarchical"))
        if part is None and len(fits) == 1:
            (part,) = fits
        if part not in fits:
            choices = " or ".join(f"part={number}" for number in fits)
            raise RefusalError(f"Choose a hierarchical part of {self.spec.name} with {choices}.")
        return fits[part].pymc_model()

    @cached_property
    def speakers(self) -> pd.DataFrame:
        """Each reference speaker's estimated values in the table's units, with 95% intervals."""
        rng, tables = np.random.default_rng(self.settings.seed), []
        for part, fit in self._hierarchical("An estimate for each speaker").items():
            for (quantity, feature), draws in fit.speaker_draws(rng).items():
                lower, upper = np.quantile(draws, [0.025, 0.975], axis=0)
                names = {"speaker": fit.reference.speakers, "part": part, "feature": feature}
                figures = {"mean": draws.mean(axis=0), "lower": lower, "upper": upper}
                tables.append(pd.DataFrame(names | {"quantity": quantity} | figures))
        table = pd.concat(tables).sort_values("speaker", kind="stable", ignore_index=True)
        return table if len(self.fits) > 1 else table.drop(columns="part")

    def sampled(self, purpose: str) -> list[SampledFit]:
        """Return the fits, if every one has a posterior."""
        if not all(model.has_posterior for model in self.spec.models):
            raise RefusalError(
                f"{purpose} needs a posterior, and {self.spec.name} has a part without one. "
                "Use hierarchical models."
            )
        return cast("list[SampledFit]", list(self.fits))

    def _hierarchical(
        self, purpose: str, suits: Callable[[Model], bool] = attrgetter("has_posterior")
    ) -> dict[int, SampledFit]:
        """Return the fits that have a posterior, by their part's number."""
        parts = enumerate(zip(self.spec.models, self.own_fits, strict=True), start=1)
        found = {part: fit for part, (model, fit) in parts if suits(model)}
        if not found:
            raise RefusalError(
                f"{purpose} needs a hierarchical model with draws, and {self.spec.name} has none."
            )
        return cast("dict[int, SampledFit]", found)


@takes_options
def fit(
    tables: Tables,
    model: ModelLike | None = None,
    *,
    evidence: EvidenceNames = None,
    features: Features = None,
    seconds: float | None = None,
    population: str | None = None,
    **options: Unpack[Options],
) -> System:
    """Fit a model, or a fusion, to a reference corpus.

    Without a model, each kind of evidence gets its recommended one. `evidence` picks some kinds.
    The conditions and the known and questioned seconds do not change the fit. They are kept as
    the defaults of `score`. `population` describes the reference in a case's report.
    """
    parts = choose_parts(tables, model, evidence, features, options.get("columns"))
    prepared, settings = plan(parts, features, seconds, options)
    for condition in filter(None, (settings.known_condition, settings.questioned_condition)):
        find_condition(condition, prepared.corpus[0].conditions)
    return fit_prepared(prepared, settings, population)


def fit_prepared(prepared: Prepared, settings: Settings, population: str | None = None) -> System:
    """Fit every part to recordings that are already selected."""
    refuse_too_large(prepared.corpus[0])
    parts = to_fit(prepared.corpus, prepared.outliers)
    fits = tuple(
        model.fit(part, settings.seed)
        for model, part in zip(prepared.spec.models, parts, strict=True)
    )
    return with_fits(prepared, fits, settings, population)


def with_fits(
    prepared: Prepared, fits: Sequence[Fitted], settings: Settings, population: str | None = None
) -> System:
    """Make a system of parts that are already fitted to these recordings."""
    about = prepared.describe() | {"population": population, "versions": versions()}
    return System(
        prepared.spec, tuple(fits), prepared.corpus, prepared.topics, settings, plain(about)
    )


def load_system(path: str | Path | System, model: ModelLike | None = None) -> System:
    """Open a saved system. One fitted with your own model needs that `model` again."""
    if isinstance(path, System):
        return path
    tree, about = load_tree(path, "system")
    models = rebuild(about["models"], model)
    nodes = [tree] if len(models) == 1 else [tree[f"part_{n + 1}"] for n in range(len(models))]
    corpus = tuple(Recordings.from_dataset(node["reference"].to_dataset()) for node in nodes)
    parts = to_fit(corpus, [Outlier(**each) for each in about.get("outliers", ())])
    fits = tuple(
        each.restore(part, node)  # type: ignore[arg-type]
        for each, part, node in zip(models, parts, nodes, strict=True)
    )
    settings = Settings(**about.pop("settings"))
    features = tuple(fit.reference.features for fit in fits)
    evidence = tuple(about.get("evidence") or map(evidence_of, models, corpus))
    spec = Spec(about["model"], models, features=features, evidence=evidence)
    topics = nodes[0]["reference"].to_dataset().get("topic", np.full(len(corpus[0]), -1))
    return System(spec, fits, corpus, np.asarray(topics), settings, about)
