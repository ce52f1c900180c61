"""For each assumption, the two models that differ in whether they make it."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

from bayes_fvc.data.columns import SPEECH_RATE, TIMING_FEATURES
from bayes_fvc.data.recordings import Kind, Recordings
from bayes_fvc.hierarchical.ltf0 import HierarchicalLtf0
from bayes_fvc.hierarchical.multinomial import HierarchicalMultinomial
from bayes_fvc.hierarchical.poisson import HierarchicalPoisson
from bayes_fvc.hierarchical.timing import HierarchicalTiming
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.systems.specs import Spec, resolve

# The option that lifts each assumption.
_OPTIONS = {
    "periods": "period_level",
    "recordings": "recording_level",
    "features": "correlated",
    "conditions": "condition_effects",
}


def usual_model(
    kind: Kind, features: Sequence[str]
) -> type[HierarchicalPoisson | HierarchicalLtf0]:
    """Return the built-in hierarchical model that suits these features."""
    if kind == "counts":
        return HierarchicalPoisson
    return HierarchicalTiming if set(features) & set(TIMING_FEATURES) else HierarchicalLtf0


@dataclass(frozen=True)
class Contrast:
    """A model that makes an assumption, and one that does not."""

    assuming: Spec
    without: Spec

    @property
    def by_feature(self) -> bool:
        """Whether both models treat each feature on its own."""
        return is_featurewise(self.assuming) and is_featurewise(self.without)


def is_featurewise(spec: Spec) -> bool:
    """Say whether a feature's LR is the same whichever other features are fitted."""
    return spec.models[0].features_alone


def contrast_for(name: str, spec: Spec, corpus: Recordings) -> Contrast | str:
    """Set the checked model against its counterpart, or say why there is none.

    A closed-form model makes every assumption, and meets the hierarchical model that lifts only
    this one. For a user's model without the option, the built-in model stands in.
    """
    model, option = spec.models[0], _OPTIONS[name]
    if corpus.kind == "measurements" and name == "periods":
        return "The package has no model of serially correlated replicates."
    if corpus.kind == "measurements" and name == "features":
        return "No built-in model of measurements assumes independent features."
    own = cast(SampledModel, model) if model.has_posterior else _nearest(corpus)
    if option not in own.options() and (name != "features" or not is_featurewise(spec)):
        own = usual_model(corpus.kind, corpus.features)()
        spec = resolve(own)
    if name == "features":
        return _for_features(own, spec, corpus)
    if own.options()[option]:
        return Contrast(_switched(own, option, False), spec)
    return Contrast(spec, _switched(own, option, True))


def _for_features(own: SampledModel, spec: Spec, corpus: Recordings) -> Contrast | str:
    n_types = len(set(corpus.features) - {SPEECH_RATE})
    if n_types < 2:
        return "The package has no model that links words to the other features."
    if "correlated" not in own.options():
        known = HierarchicalMultinomial().options()
        levels = {name: value for name, value in own.options().items() if name in known}
        return Contrast(spec, resolve(HierarchicalMultinomial(**levels)))
    if own.options()["correlated"]:
        return Contrast(_switched(own, "correlated", False), spec)
    if n_types > 2:
        return "The package correlates rate and preference for two types only."
    return Contrast(spec, _switched(own, "correlated", True))


def _nearest(corpus: Recordings) -> SampledModel:
    """Return the hierarchical model with a closed-form model's assumptions."""
    # With one condition the option changes nothing, and its default saves a compilation.
    only_one = len(corpus.conditions) == 1
    return usual_model(corpus.kind, corpus.features)(
        recording_level=False, condition_effects=only_one
    )


def _switched(hierarchy: SampledModel, option: str, value: bool) -> Spec:
    changes: dict = {option: value}
    plain = replace(hierarchy, priors={}, **changes)
    kept = {name: each for name, each in hierarchy.priors.items() if name in plain.default_priors()}
    return resolve(replace(plain, priors=kept))
