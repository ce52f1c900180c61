"""`hierarchical-vocabulary`: how often a speaker uses each function word, and each pair of them.

Each item has a rate per word spoken, which varies between speakers and between recordings. How
much it varies at each level is pooled across items, so that rare ones borrow from common ones.

The declaration treats items as independent, which they are not. So the raw log LR is the sum of
the items' own under weights, which `inference/vocabulary/dependence.py` takes from how the items
go together in the reference.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from bayes_fvc.data import columns as names
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.table import parse_features
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.vocabulary.fitted import VocabularyFit
from bayes_fvc.inference.vocabulary.items import Items
from bayes_fvc.inference.vocabulary.pooling import MIDDLE_LOG_RATE
from bayes_fvc.integration.priors import Prior, WithPriors
from bayes_fvc.lazy import Library
from bayes_fvc.scoring import Fitted, Model

if TYPE_CHECKING:
    import xarray as xr

    from bayes_fvc.data.recordings import Recordings
    from bayes_fvc.data.table import Table

pm, pt = Library("pymc"), Library("pytensor.tensor")

_MIN_SPEAKERS = 5
# The items behind a feature of a table of counts, where its name does not spell them.
_ITEMS_OF = {"sort_kind_of": ("sort_of", "kind_of")}


@dataclass(frozen=True, kw_only=True)
class HierarchicalVocabulary(WithPriors, Model):
    """Speaker and recording levels for hundreds of items, with their spreads pooled."""

    name = "hierarchical-vocabulary"
    kind = "counts"
    is_hierarchical = True

    def default_priors(self) -> dict[str, Prior]:
        priors = {
            "log_rate_mean": Prior("Normal", mu=-6.5, sigma=2.0),
            "log_rate_sd": Prior("LogNormal", mu=0.3, sigma=0.5),
        }
        for level in ("speaker", "recording"):
            priors[f"{level}_level"] = Prior("Normal", mu=-0.7, sigma=0.7)
            priors[f"{level}_slope"] = Prior("Normal", mu=-0.2, sigma=0.2)
            priors[f"{level}_scatter"] = Prior("LogNormal", mu=-0.9, sigma=0.3)
        return priors

    def declare(self, data: ModelData, items: Items) -> Any:
        """Return the `pm.Model`, with the speakers' own values and the observed counts."""
        with pm.Model(coords=data.coords | {"item": items.names}) as model:
            priors = self.priors_in_force().items()
            pool = SimpleNamespace(**{name: p.family()(name, **p.parameters) for name, p in priors})

            log_rate = pm.Normal("log_rate", pool.log_rate_mean, pool.log_rate_sd, dims="item")
            above = log_rate - MIDDLE_LOG_RATE
            usual = pool.speaker_level + pool.speaker_slope * above
            sd = pt.exp(pm.Normal("log_speaker_sd", usual, pool.speaker_scatter, dims="item"))
            usual = pool.recording_level + pool.recording_slope * above
            cv = pt.exp(pm.Normal("log_recording_cv", usual, pool.recording_scatter, dims="item"))

            z = pm.Normal("speaker_z", dims=("speaker", "item"))
            rate = pt.exp(log_rate + sd * z - sd**2 / 2)[data.speaker_of_recording]
            rate *= items.condition_factor.T[data.condition_of_recording]
            rate *= pm.Gamma("recording_factor", cv**-2, cv**-2, dims=("recording", "item"))
            pm.Poisson(
                "count",
                # A row may hold nothing but a filler.
                rate[data.recording_of_row] * data[names.N_WORDS].clip(1e-9)[:, None],
                observed=np.column_stack([data[name] for name in items.names]),
                dims=("row", "item"),
            )
        return model

    def __post_init__(self) -> None:
        for name, prior in self.priors_in_force().items():
            usual = self.default_priors()[name]
            if (prior.distribution, *sorted(prior.parameters)) != (
                usual.distribution,
                "mu",
                "sigma",
            ):
                raise RefusalError(
                    f"In {self.name}, the prior of '{name}' must be a {usual.distribution} with "
                    "mu and sigma. Change only those numbers."
                )

    def configured(self, options: Mapping[str, Any], priors: Mapping[str, Any]) -> Self:
        if options:
            raise RefusalError(f"{self.name} has no options. Remove them.")
        return replace(self, priors={**self.priors, **priors})

    def select(self, table: Table, features: str | Sequence[str] | None) -> Recordings:
        if not names.is_vocabulary(table.rows):
            raise RefusalError(
                f"{table.source} is not a table of vocabulary, which {self.name} needs. "
                "Make one with 'extract vocabulary'."
            )
        chosen = [name for name in parse_features(features) if name != names.N_WORDS]
        return table.recordings("counts", chosen and [names.N_WORDS, *chosen])

    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> VocabularyFit:
        if len(reference.speakers) < _MIN_SPEAKERS:
            raise RefusalError(
                f"{self.name} needs at least {_MIN_SPEAKERS} reference speakers, and there are "
                f"{len(reference.speakers)}. Add speakers."
            )
        return VocabularyFit.to(reference, self)

    def restore(self, reference: Recordings, tree: xr.DataTree) -> VocabularyFit:
        return VocabularyFit.from_tree(reference, self, tree)

    def beside(self, fit: Fitted, others: Sequence[Recordings]) -> Fitted:
        assert isinstance(fit, VocabularyFit)
        counted = {
            phrase
            for other in others
            for feature in other.features
            for term in map(str.strip, feature.split("+"))
            for phrase in _ITEMS_OF.get(term, (term,))
            if other.kind == "counts"
        }
        # Every "like that" is a "like", so a pair goes with its words.
        elsewhere = frozenset(
            name for name in fit.items.names if any(f"_{each}_" in f"_{name}_" for each in counted)
        )
        return fit.without(elsewhere) if elsewhere else fit
