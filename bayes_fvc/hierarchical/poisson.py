"""`hierarchical-poisson`: each feature's rate varies between speakers and between recordings.

Without the recording level this is the Bayesian form of Carne's Poisson-Gamma model. Fits and LRs
use `RateForm`, which is this declaration with a speaker's own values integrated out.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from bayes_fvc import inference
from bayes_fvc.data.model_data import ModelData, variable_name
from bayes_fvc.hierarchical.counts import CountModel
from bayes_fvc.integration.arrays import Array
from bayes_fvc.integration.count_forms import CountLevels, RateForm, gamma_shape
from bayes_fvc.integration.factor import Named
from bayes_fvc.integration.priors import Prior
from bayes_fvc.lazy import Library

pm, pt = Library("pymc"), Library("pytensor.tensor")


@dataclass(frozen=True, kw_only=True)
class HierarchicalPoisson(RateForm, CountModel):
    """Speaker, recording and optional period levels, for any count features."""

    name = "hierarchical-poisson"

    def default_priors(self) -> dict[str, Prior]:
        priors = {
            "rate": Prior("LogNormal", mu=1.0, sigma=2.0),
            "speaker_cv": Prior("HalfNormal", sigma=0.8),
        }
        if self.recording_level:
            priors["recording_cv"] = Prior("HalfNormal", sigma=0.5)
        if self.period_level:
            priors["period_cv"] = Prior("HalfNormal", sigma=0.5)
        if self.condition_effects:
            priors["condition_effect"] = Prior("ZeroSumNormal", ("condition",), sigma=0.5)
        return priors

    def declare(self, data: ModelData) -> Any:
        with pm.Model(coords=data.coords | {"feature": data.features}) as model:
            theta = self.population(data)  # the priors above, for each feature
            shape = gamma_shape(theta.speaker_cv)
            rate = pm.Gamma("speaker_rate", shape, shape / theta.rate, dims=("speaker", "feature"))
            expected = expected_counts(self, data, theta, rate, "feature")
            for column, feature in enumerate(data.features):
                observe(data, feature, expected[:, column])
        return model


def expected_counts(
    levels: CountLevels, data: ModelData, theta: Named, speaker_rate: Array, dim: str
) -> Array:
    """Declare the levels below a (speaker, `dim`) rate, and return each row's expected counts."""
    minutes = data.recordings.minutes[:, None]
    rate = speaker_rate[data.speaker_of_recording]
    if levels.condition_effects:
        rate *= pt.exp(pt.atleast_2d(theta.condition_effect).T[data.condition_of_recording])
    if levels.recording_level:
        rate *= multiplier(
            "recording_multiplier", gamma_shape(theta.recording_cv), ("recording", dim)
        )
    rate = rate[data.recording_of_row]
    if levels.period_level:
        rate *= multiplier(
            "period_multiplier", gamma_shape(theta.period_cv) * minutes, ("row", dim)
        )
    return rate * minutes


def multiplier(name: str, shape: Array, dims: tuple[str, str]) -> Array:
    """Declare Gamma values with mean 1."""
    no_funnel = inference.centring.StandardLog()
    return pm.Gamma(name, shape, shape, dims=dims, default_transform=no_funnel)


def observe(data: ModelData, feature: str, expected: Array) -> None:
    """Declare a feature's counts."""
    pm.Poisson(variable_name(feature), expected, observed=data[feature], dims="row")
