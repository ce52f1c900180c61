"""`hierarchical-multinomial`: how often a speaker hesitates, and which type they prefer.

The total of the types follows `hierarchical-poisson`. Stick-breaking then divides it: the first
type takes a share of the total, the second a share of the rest, and so on. `words` is no type of
hesitation, so it keeps a rate of its own. Fits and LRs use the factors in `count_forms`.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bayes_fvc.data.columns import SPEECH_RATE
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical.poisson import HierarchicalPoisson, expected_counts, observe
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.integration.arrays import Array
from bayes_fvc.integration.count_forms import CorrelatedForm, CountLevels, ShareForm, gamma_shape
from bayes_fvc.integration.factor import Factor, Named
from bayes_fvc.integration.priors import Prior
from bayes_fvc.lazy import Library

pm, pt = Library("pymc"), Library("pytensor.tensor")

_TOTAL, _JOINT = "total", "total and share"


@dataclass(frozen=True, kw_only=True)
class HierarchicalMultinomial(CountLevels, SampledModel):
    """A rate of hesitation and a preference among two or more types."""

    name = "hierarchical-multinomial"
    kind = "counts"
    correlated: bool = False

    def default_priors(self) -> dict[str, Prior]:
        priors = HierarchicalPoisson(**self._levels()).default_priors() | {
            "preference": Prior("Normal", mu=0.0, sigma=1.5),
            "preference_speaker_sd": Prior("HalfNormal", sigma=1.0),
        }
        if self.recording_level:
            priors["preference_recording_spread"] = Prior("HalfNormal", sigma=0.4)
        if self.condition_effects:
            priors["preference_condition_effect"] = Prior("ZeroSumNormal", "condition", sigma=0.5)
        if self.correlated:
            priors["correlation"] = Prior(
                "TruncatedNormal", mu=0.0, sigma=0.5, lower=-0.9, upper=0.9
            )
        return priors

    def declare(self, data: ModelData) -> Any:
        *leading, last = self._types(data.features)
        words = [SPEECH_RATE] if SPEECH_RATE in data.features else []
        coords = data.coords | {"counted": [_TOTAL, *words], "type": leading}
        with pm.Model(coords=coords) as model:
            theta = self.population(data)  # the priors above, for each rate and each share
            rate, z = self._declare_speakers(theta, with_words=bool(words))
            expected = expected_counts(self, data, theta, rate, "counted")

            logit = theta.preference + theta.preference_speaker_sd * z
            pm.Deterministic("speaker_share", pt.sigmoid(logit), dims=("speaker", "type"))
            logit = logit[data.speaker_of_recording]
            if self.condition_effects:
                effect = pt.atleast_2d(theta.preference_condition_effect)
                logit += effect.T[data.condition_of_recording]
            share = pt.sigmoid(logit)
            if self.recording_level:
                size = gamma_shape(theta.preference_recording_spread)
                alpha, beta = size * share, size * pt.sigmoid(-logit)
                share = pm.Beta("recording_share", alpha, beta, dims=("recording", "type"))

            # A Poisson total that is divided at random gives independent Poisson counts.
            left = expected[:, 0]
            for column, feature in enumerate(leading):
                taken = share[data.recording_of_row, column]
                observe(data, feature, left * taken)
                left *= 1 - taken
            observe(data, last, left)
            if words:
                observe(data, SPEECH_RATE, expected[:, 1])
        return model

    def _declare_speakers(self, theta: Named, with_words: bool) -> tuple[Array, Array]:
        """Return each speaker's rates, and their preferences as standard normal values."""
        mean, cv = pt.atleast_1d(theta.rate), pt.atleast_1d(theta.speaker_cv)
        shape, dims = gamma_shape(cv), ("speaker", "counted")
        z = pm.Normal("preference_z", dims=("speaker", "type"))
        if not self.correlated:
            return pm.Gamma("speaker_rate", shape, shape / mean, dims=dims), z
        rho, sd = theta.correlation, pt.sqrt(pt.log1p(cv[0] ** 2))
        rate_z = pm.Normal("rate_z", rho * z[:, 0], pt.sqrt(1 - rho**2), dims="speaker")
        rates = [mean[0] * pt.exp(sd * rate_z - sd**2 / 2)]
        if with_words:
            rates.append(pm.Gamma("word_rate", shape[1], shape[1] / mean[1], dims="speaker"))
        return pm.Deterministic("speaker_rate", pt.stack(rates, axis=1), dims=dims), z

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        types, levels, priors = self._types(features), self._levels(), self.priors_in_force()
        of_share = {name: prior for name, prior in priors.items() if name.startswith("preference")}
        of_rate = {name: priors[name] for name in HierarchicalPoisson(**levels).default_priors()}
        rate = HierarchicalPoisson(priors=of_rate, **levels)
        factors: dict[str, Factor] = {_TOTAL: rate}
        factors |= {f"{each} share": ShareForm(priors=of_share, **levels) for each in types[:-1]}
        if self.correlated:
            factors = {_JOINT: CorrelatedForm(priors=priors, **levels)}
        return factors | ({SPEECH_RATE: rate} if SPEECH_RATE in features else {})

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        types = self._types(recordings.features)
        counts = recordings.with_features(types).values
        left = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        total = replace(recordings, features=("count",), values=left[:, :1])
        views = {} if self.correlated else {_TOTAL: total}
        for column, each in enumerate(types[:-1]):
            values = np.column_stack([left[:, column], counts[:, column]])
            label = _JOINT if self.correlated else f"{each} share"
            views[label] = replace(recordings, features=("count", "chosen"), values=values)
        if SPEECH_RATE in recordings.features:
            views[SPEECH_RATE] = recordings.with_features((SPEECH_RATE,))
        return views

    def _types(self, features: tuple[str, ...]) -> tuple[str, ...]:
        types = tuple(feature for feature in features if feature != SPEECH_RATE)
        if len(types) < 2 or (self.correlated and len(types) > 2):
            needed = "exactly two types" if self.correlated else "two types or more"
            raise RefusalError(
                f"{self.name} needs {needed} of hesitation, but has {', '.join(types) or 'none'}. "
                "Choose them with --features, such as um,uh."
            )
        return types

    def _levels(self) -> dict[str, Any]:
        return {name: value for name, value in self.options().items() if name != "correlated"}
