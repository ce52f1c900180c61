"""A fitted vocabulary model: each item's LR, and their weighted sum."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import xarray as xr

from bayes_fvc.data.columns import N_WORDS
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference import simulation
from bayes_fvc.inference.fitted import PRIOR_POWERS
from bayes_fvc.inference.vocabulary.dependence import Weights
from bayes_fvc.inference.vocabulary.items import Counts, Items
from bayes_fvc.inference.vocabulary.pooling import POOLING, SPREADS, ItemPosterior, posterior
from bayes_fvc.inference.vocabulary.ratios import Ratios, by_item
from bayes_fvc.integration.item_rates import Profiles, averaged, lr_by_node
from bayes_fvc.integration.priors import Prior
from bayes_fvc.provenance import digest
from bayes_fvc.scoring import Evidence, Fitted, Scores
from bayes_fvc.threads import blocks

ITEM_PARAMETERS = ("log_rate", "log_speaker_sd", "log_recording_cv")
_LN_10 = np.log(10)
_INTERVAL_DRAWS, _WEIGHT_DRAWS, _NODES_AT_ONCE = 2000, 200, 3000


class Declared(Protocol):
    """What a fit asks of its model."""

    @property
    def name(self) -> str: ...

    def priors_in_force(self) -> Mapping[str, Prior]: ...

    def declare(self, data: ModelData, items: Items) -> Any: ...


@dataclass(frozen=True, eq=False)
class VocabularyFit(Fitted):
    """The posterior of every item, and what the items share."""

    model: Declared
    reference: Recordings
    items: Items
    posterior: ItemPosterior
    leanings: np.ndarray  # (recording, item)
    leaning_sd: np.ndarray  # (item, node): their spread under each node
    ratios: Ratios
    # The items that another part of a fusion counts.
    elsewhere: frozenset[str] = frozenset()

    @classmethod
    def to(cls, reference: Recordings, model: Declared) -> VocabularyFit:
        """Fit the model to a reference."""
        items = Items.learnt_from(reference)
        speakers, recordings = (Counts(items, replace(reference, pooled=p)) for p in (True, False))
        total = speakers.totals.sum(axis=1)
        found = posterior(
            lambda theta: by_item(theta, speakers, lambda _, own: own.log_m.sum(axis=1)),
            np.column_stack([total, np.log(total / speakers.words.sum())]),
            model.priors_in_force(),
        )
        weight, leaning_sd = np.exp(found.log_weight), np.empty_like(found.log_weight)

        def leanings_of(item: int, profiles: Profiles) -> np.ndarray:
            by_node = profiles.mean_z()
            leaning_sd[item] = by_node.std(axis=1) + 1e-12
            return weight[item] @ by_node

        leanings = by_item(found.theta, recordings, leanings_of).T.astype(np.float32, order="C")
        ratios = Ratios(reference, items, found, leaning_sd)
        return cls(model, reference, items, found, leanings, leaning_sd, ratios)

    def without(self, elsewhere: frozenset[str]) -> VocabularyFit:
        """Return this fit with no weight on some items, or on what the others share with them."""
        view = replace(self, elsewhere=elsewhere)
        for each in (self, view):
            self.ratios.expect(each._weights)
        return view

    @cached_property
    def weights(self) -> np.ndarray:
        """How much of each item's log LR counts, from 0 to 1."""
        return self._weights.estimate()

    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        total = self.ratios.summed(known, questioned, self._weights)
        return Scores((self.model.name,), total[..., None] / _LN_10, np.zeros_like(total))

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        rng, found, weights = np.random.default_rng(seed), self.posterior, self.weights
        sides, only = [Counts(self.items, side) for side in (known, questioned)], np.zeros(1, int)
        lr, apart = np.empty((2, *found.log_weight.shape))
        n_items, n_nodes = lr.shape
        # One pair is too little work for a call to NumPy, so items go through it together.
        for block in blocks(n_items, n_nodes * (len(known) + len(questioned)), _NODES_AT_ONCE):
            items = np.arange(n_items)[block].repeat(n_nodes)
            theta = found.theta[block].reshape(len(items), -1)
            first, second = Profiles.of(theta, [side.tally(items) for side in sides])
            lr[block] = lr_by_node(first, second, only, only).reshape(-1, n_nodes)
            apart[block] = (first.log_m + second.log_m).reshape(-1, n_nodes)
        alone = averaged(lr, found.log_weight + apart) / _LN_10

        def under(pooling: np.ndarray) -> float:
            return float(weights @ averaged(lr, found.log_weight_at(pooling) + apart) / _LN_10)

        # Each source of doubt is a sum of many small terms, and so nearly normal.
        by_node, probability = np.log10(lr.clip(np.finfo(float).tiny)), np.exp(found.log_weight)
        by_node -= (probability * by_node).sum(axis=1, keepdims=True)
        variance = weights**2 @ (probability * by_node**2).sum(axis=1)
        variance += sum(
            (under(found.mode + a) - under(found.mode - a)) ** 2 / 4 for a in found.root.T
        )
        variance += (self._weights.resampled(_WEIGHT_DRAWS, rng) @ alone).var()
        log10_lr, priors = weights @ alone, self.model.priors_in_force()
        return Evidence(
            np.array([log10_lr]),
            0.0,
            rng.normal(log10_lr, np.sqrt(variance), (_INTERVAL_DRAWS, 1)),
            {
                self.items.names[at]: float(weights[at] * alone[at])
                for at in np.flatnonzero(weights)
            },
            {power: under(found.mode_under(priors, power)) for power in PRIOR_POWERS},
        )

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers' counts of the items, as if independent. Other columns are zero."""
        found = self.posterior
        node = (found.log_weight + rng.gumbel(size=found.log_weight.shape)).argmax(axis=1)
        theta = dict(zip(ITEM_PARAMETERS, found.theta[np.arange(len(node)), node].T, strict=True))
        data = ModelData(design, self.items.conditions)
        layout = digest([design.speaker, design.condition, design.n_rows, data[N_WORDS]])
        drawn = simulation.draw(
            self, layout, lambda: self.model.declare(data, self.items), theta, rng
        )
        values = design.values * (np.array(design.features) == N_WORDS)
        values[:, [design.features.index(name) for name in self.items.names]] = drawn["count"]
        return replace(design, values=values)

    def pymc_model(self) -> Any:
        """Return the generative model, with the reference as its observed data."""
        return self.model.declare(ModelData(self.reference), self.items)

    def diagnostics(self) -> dict[str, Any]:
        return {
            "items": len(self.items.names),
            "items_worth": float(self.weights.sum()),
            "rounds": self.posterior.rounds,
        }

    def to_tree(self) -> xr.DataTree:
        found = self.posterior
        variables = {
            "condition_factor": (("item", "condition"), self.items.condition_factor),
            "theta": (("item", "node", "parameter"), found.theta),
            "log_evidence": (("item", "node"), found.log_evidence),
            "mode": ("pooling", found.mode),
            "root": (("pooling", "axis"), found.root),
            "rounds": found.rounds,
            "leanings": (("recording", "item"), self.leanings),
            "leaning_sd": (("item", "node"), self.leaning_sd),
        }
        pooling = [f"log_{name}" if name in SPREADS else name for name in POOLING]
        coords = {"item": list(self.items.names), "parameter": list(ITEM_PARAMETERS)}
        node = xr.Dataset(variables, coords | {"pooling": pooling})
        return xr.DataTree.from_dict({"quadrature": node})

    @classmethod
    def from_tree(cls, reference: Recordings, model: Declared, tree: xr.DataTree) -> VocabularyFit:
        """Reverse `to_tree`."""
        arrays = {name: each.to_numpy() for name, each in tree["quadrature"].variables.items()}
        items = Items(
            tuple(arrays["item"].tolist()), reference.conditions, arrays["condition_factor"]
        )
        stored = {name: arrays[name] for name in ("theta", "log_evidence", "mode", "root")}
        found = ItemPosterior(**stored, rounds=int(arrays["rounds"]))
        ratios = Ratios(reference, items, found, arrays["leaning_sd"])
        return cls(model, reference, items, found, arrays["leanings"], arrays["leaning_sd"], ratios)

    @cached_property
    def _weights(self) -> Weights:
        elsewhere = np.isin(self.items.names, list(self.elsewhere))
        return Weights.of(self.leanings, self.reference.speaker_index, elsewhere)
