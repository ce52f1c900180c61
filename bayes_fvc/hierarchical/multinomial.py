"""`hierarchical-multinomial`: how often a speaker hesitates, and which type they prefer.

The total of the types follows `hierarchical-poisson`. Stick-breaking then divides it: the first
type takes a share of the total, the second a share of the rest, and so on. For each share,

    speaker's logit    ~ Normal(`preference`, `preference_speaker_sd`)
    recording's share  ~ Beta around that, shifted by `preference_condition_effect`, with a
                         concentration of `preference_recording_spread` to the power -2
    count              ~ Binomial(what is left, share)

`words` is no type of hesitation, so it keeps a Poisson factor of its own. With `correlated`, for
two types, a speaker's log rate and logit are bivariate normal.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_fvc.data.columns import SPEECH_RATE
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical.counts import gamma_shape, log_rising, with_columns
from bayes_fvc.hierarchical.poisson import CountLevels, HierarchicalPoisson
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import FactorSimulator, SampledModel
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.factor import Factor, Named
from bayes_fvc.integration.priors import Prior
from bayes_fvc.integration.quadrature import QuadratureFactor

_TOTAL, _JOINT = "total", "total and share"
# Keeps a Beta's parameters above zero at the farthest nodes.
_LOGIT_LIMIT = 30.0


class Preference(CountLevels, QuadratureFactor):
    """One type's share (`chosen`) of the hesitations that are left (`count`)."""

    is_timed = False

    def default_priors(self) -> dict[str, Prior]:
        priors = {
            "preference": Prior("Normal", mu=0.0, sigma=1.5),
            "preference_speaker_sd": Prior("HalfNormal", sigma=1.0),
        }
        if self.recording_level:
            priors["preference_recording_spread"] = Prior("HalfNormal", sigma=0.4)
        if self.condition_effects:
            priors["preference_condition_effect"] = Prior(
                "ZeroSumNormal", ("condition",), sigma=0.5
            )
        return priors

    def columns(self) -> tuple[str, ...]:
        return ("count", "chosen")

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        z, log_weight = grid.speaker.normal()
        return theta.preference + theta.preference_speaker_sd * z, log_weight

    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        chosen, others = recording.chosen, recording.count - recording.chosen
        logit = self._in_condition(xp, theta, latent)
        ways = _log_ways(xp, recording)
        if not self.recording_level:
            return ways - chosen * xp.softplus(-logit) - others * xp.softplus(logit)
        concentration = gamma_shape(theta.preference_recording_spread)
        return (
            (ways - log_rising(xp, concentration, recording.count))
            + log_rising(xp, concentration * xp.sigmoid(logit), chosen)
            + log_rising(xp, concentration * xp.sigmoid(-logit), others)
        )

    def log_split_constant(self, rows: Named) -> np.ndarray:
        return _log_ways(NUMPY, rows)

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        logit = rng.normal(theta.preference, theta.preference_speaker_sd, len(design.speakers))
        return self.simulate_rows(rng, theta, design, logit, design.values[:, 0])

    def simulate_rows(
        self,
        rng: np.random.Generator,
        theta: Named,
        design: Recordings,
        speaker_logit: np.ndarray,
        count: np.ndarray,
    ) -> np.ndarray:
        """Draw how many of `count` are of this type, for speakers with these logits."""
        logit = self._in_condition(NUMPY, theta, speaker_logit[design.speaker_index])
        share = NUMPY.sigmoid(logit)
        if self.recording_level:
            concentration = gamma_shape(theta.preference_recording_spread)
            share = rng.beta(concentration * share, concentration * NUMPY.sigmoid(-logit))
        return rng.binomial(count.astype(int), share[design.row_recording])

    def _in_condition(self, xp: Arrays, theta: Named, logit: Array) -> Array:
        shift = theta.preference_condition_effect if self.condition_effects else 0.0
        return xp.clip(logit, -_LOGIT_LIMIT, _LOGIT_LIMIT) + shift


class RateAndPreference(CountLevels, QuadratureFactor):
    """The total and one type's share, correlated across speakers."""

    def default_priors(self) -> dict[str, Prior]:
        rate, share = self._parts()
        correlation = Prior("TruncatedNormal", mu=0.0, sigma=0.5, lower=-0.9, upper=0.9)
        return rate.default_priors() | share.default_priors() | {"correlation": correlation}

    def columns(self) -> tuple[str, ...]:
        return ("count", "chosen")

    def axes(self) -> tuple[str, ...]:
        speaker, *inner = self._parts()[0].axes()
        return (speaker, "preference", *inner)

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        # The correlation sits in the weights, so each likelihood is evaluated on one axis only.
        first, second, rho = grid.speaker.z, grid.preference.z, theta.correlation
        log_weight = -0.5 * (first**2 + (second - rho * first) ** 2 / (1 - rho**2))
        both = (grid.speaker.position, grid.preference.position)
        latent = self._latent(xp, theta, first, second)
        return latent, log_weight - xp.logsumexp(log_weight, axis=both, keepdims=True)

    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        rate, share = self._parts()
        log_rate, logit = latent
        of_total = rate.log_likelihood(xp, theta, log_rate, recording)
        return of_total + share.log_likelihood(xp, theta, logit, recording)

    def log_split_constant(self, rows: Named) -> np.ndarray:
        rate, share = self._parts()
        return rate.log_split_constant(rows) + share.log_split_constant(rows)

    def log_split_term(self, xp: Arrays, theta: Named, rows: Named) -> Array | None:
        return self._parts()[0].log_split_term(xp, theta, rows)

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        rate, share = self._parts()
        correlation = [[1.0, theta.correlation], [theta.correlation, 1.0]]
        z = rng.multivariate_normal([0.0, 0.0], correlation, len(design.speakers))
        log_rate, logit = self._latent(NUMPY, theta, *z.T)
        count = rate.simulate_rows(rng, theta, design, np.exp(log_rate))
        return np.column_stack([count, share.simulate_rows(rng, theta, design, logit, count)])

    def _latent(self, xp: Arrays, theta: Named, first: Array, second: Array) -> tuple[Array, Array]:
        variance = xp.log1p(theta.speaker_cv**2)
        log_rate = xp.log(theta.rate) - variance / 2 + xp.sqrt(variance) * first
        return log_rate, theta.preference + theta.preference_speaker_sd * second

    def _parts(self) -> tuple[HierarchicalPoisson, Preference]:
        return HierarchicalPoisson(**self.options()), Preference(**self.options())


@dataclass(frozen=True, kw_only=True)
class HierarchicalMultinomial(CountLevels, SampledModel):
    """A rate of hesitation and a preference among two or more types."""

    name = "hierarchical-multinomial"
    kind = "counts"
    correlated: bool = False

    def default_priors(self) -> dict[str, Prior]:
        priors = RateAndPreference(**self._levels()).default_priors()
        return {
            name: prior
            for name, prior in priors.items()
            if self.correlated or name != "correlation"
        }

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        types = self._types(features)
        rate = self._factor(HierarchicalPoisson)
        factors = {_JOINT: self._factor(RateAndPreference)}
        if not self.correlated:
            factors = {
                _TOTAL: rate,
                **{_share(each): self._factor(Preference) for each in types[:-1]},
            }
        return factors | ({SPEECH_RATE: rate} if SPEECH_RATE in features else {})

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        types = self._types(recordings.features)
        counts = recordings.with_features(types).values
        left = counts[:, ::-1].cumsum(axis=1)[:, ::-1]
        views = {_TOTAL: with_columns(recordings, count=left[:, 0])}
        for column, each in enumerate(types[:-1]):
            views[_share(each)] = with_columns(
                recordings, count=left[:, column], chosen=counts[:, column]
            )
        if self.correlated:
            views = {_JOINT: views[_share(types[0])]}
        if SPEECH_RATE in recordings.features:
            views[SPEECH_RATE] = recordings.with_features((SPEECH_RATE,))
        return views

    def assemble(
        self, simulate: FactorSimulator, design: Recordings, constants: Constants
    ) -> np.ndarray:
        *leading, last = self._types(design.features)
        if self.correlated:
            total, chosen = simulate(_JOINT, design).T
            counts = {leading[0]: chosen, last: total - chosen}
        else:
            counts = {last: simulate(_TOTAL, design)}
            for each in leading:
                counts[each] = simulate(_share(each), with_columns(design, count=counts[last]))
                counts[last] = counts[last] - counts[each]
        if SPEECH_RATE in design.features:
            counts[SPEECH_RATE] = simulate(SPEECH_RATE, design)
        return np.column_stack([counts[feature] for feature in design.features])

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

    def _factor(self, kind: type[HierarchicalPoisson | Preference | RateAndPreference]) -> Factor:
        own = kind(**self._levels()).default_priors()
        priors = {name: prior for name, prior in self.priors.items() if name in own}
        return kind(priors=priors, **self._levels())


def _share(feature: str) -> str:
    return f"{feature} share"


def _log_ways(xp: Arrays, rows: Named) -> Array:
    return log_rising(xp, rows.count - rows.chosen + 1, rows.chosen) - xp.gammaln(rows.chosen + 1)
