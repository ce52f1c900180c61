"""The built-in count models with their Gamma and Beta levels integrated out in closed form.

What remains is a speaker's own value, which `QuadratureFactor` integrates on nodes.
"""

from dataclasses import dataclass

import numpy as np

from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.factor import Named, Theta
from bayes_fvc.integration.priors import Prior, WithPriors
from bayes_fvc.integration.quadrature import QuadratureFactor

# Caps a Gamma's shape where log-gamma differences would lose their digits.
_LEAST_VARIANCE = 1e-8
# Keeps a Beta's parameters above zero at the farthest nodes.
_LOGIT_LIMIT = 30.0


@dataclass(frozen=True, kw_only=True)
class CountLevels(WithPriors):
    """The options that both count models share."""

    recording_level: bool = True
    period_level: bool = False
    condition_effects: bool = True

    def default_priors(self) -> dict[str, Prior]:
        """Return those given, since the priors belong to the model that a form serves."""
        return {name: each for name, each in self.priors.items() if isinstance(each, Prior)}


class RateForm(CountLevels, QuadratureFactor):
    """A count whose rate is Gamma at every level. The latent value is the speaker's log rate."""

    def axes(self) -> tuple[str, ...]:
        return (
            ("speaker", "recording") if self.recording_level and self.period_level else ("speaker",)
        )

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        log_factor, log_weight = grid.speaker.log_gamma(gamma_shape(theta.speaker_cv))
        return xp.log(theta.rate) + log_factor, log_weight

    def named_latent(self, latent: Array) -> Theta:
        return {"speaker_rate": np.exp(latent)}

    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        count, exposure = recording.count, recording.minutes
        if self.condition_effects:
            exposure = exposure * xp.exp(theta.condition_effect)
        shapes = []
        if self.recording_level:
            shapes.append(gamma_shape(theta.recording_cv))
        if self.period_level:
            shapes.append(gamma_shape(theta.period_cv) * recording.minutes)
        if not shapes:
            return log_poisson(xp, count, latent, exposure)
        if len(shapes) == 1:
            return log_negative_binomial(xp, count, latent, exposure, shapes[0])
        # The total's two Gamma factors commute. The wider one is integrated in closed form, which
        # leaves a smooth integrand that a few nodes of the narrower one suffice for.
        axis = recording.grid.recording
        log_factor, log_weight = axis.log_gamma(xp.maximum(*shapes))
        given_factor = log_negative_binomial(
            xp, count, latent, exposure * xp.exp(log_factor), xp.minimum(*shapes)
        )
        return xp.logsumexp(log_weight + given_factor, axis=axis.position, keepdims=True)

    def log_split_term(self, xp: Arrays, theta: Named, rows: Named) -> Array | None:
        if not self.period_level:
            return None
        # What turns the multinomial split into the Dirichlet-multinomial one.
        shape = gamma_shape(theta.period_cv) * rows.minutes
        return log_rising(xp, shape, rows.count) - rows.count * xp.log(shape)


class ShareForm(CountLevels, QuadratureFactor):
    """One type's share (`chosen`) of the hesitations that are left (`count`)."""

    is_timed = False

    def columns(self) -> tuple[str, ...]:
        return ("count", "chosen")

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        z, log_weight = grid.speaker.normal()
        return theta.preference + theta.preference_speaker_sd * z, log_weight

    def named_latent(self, latent: Array) -> Theta:
        return {"speaker_share": NUMPY.sigmoid(latent)}

    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        chosen, others = recording.chosen, recording.count - recording.chosen
        shift = theta.preference_condition_effect if self.condition_effects else 0.0
        logit = xp.clip(latent, -_LOGIT_LIMIT, _LOGIT_LIMIT) + shift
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


class CorrelatedForm(CountLevels, QuadratureFactor):
    """The total and one type's share, whose log rate and logit are bivariate normal."""

    def columns(self) -> tuple[str, ...]:
        return ("count", "chosen")

    def axes(self) -> tuple[str, ...]:
        speaker, *inner = self._rate.axes()
        return (speaker, "preference", *inner)

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        # The correlation sits in the weights, so each likelihood is evaluated on one axis only.
        first, second, rho = grid.speaker.z, grid.preference.z, theta.correlation
        log_weight = -0.5 * (first**2 + (second - rho * first) ** 2 / (1 - rho**2))
        both = (grid.speaker.position, grid.preference.position)
        variance = xp.log1p(theta.speaker_cv**2)
        log_rate = xp.log(theta.rate) - variance / 2 + xp.sqrt(variance) * first
        logit = theta.preference + theta.preference_speaker_sd * second
        return (log_rate, logit), log_weight - xp.logsumexp(log_weight, axis=both, keepdims=True)

    def named_latent(self, latent: Array) -> Theta:
        return self._rate.named_latent(latent[0]) | self._share.named_latent(latent[1])

    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        log_rate, logit = latent
        of_total = self._rate.log_likelihood(xp, theta, log_rate, recording)
        return of_total + self._share.log_likelihood(xp, theta, logit, recording)

    def log_split_constant(self, rows: Named) -> np.ndarray:
        return self._rate.log_split_constant(rows) + self._share.log_split_constant(rows)

    def log_split_term(self, xp: Arrays, theta: Named, rows: Named) -> Array | None:
        return self._rate.log_split_term(xp, theta, rows)

    @property
    def _rate(self) -> RateForm:
        return RateForm(**self.options())

    @property
    def _share(self) -> ShareForm:
        return ShareForm(**self.options())


def gamma_shape(cv: Array) -> Array:
    """Return the shape of the Gamma whose standard deviation is `cv` times its mean."""
    return 1 / (cv**2 + _LEAST_VARIANCE)


def log_rising(xp: Arrays, start: Array, steps: Array) -> Array:
    """Return the log of start (start + 1) ... (start + steps - 1)."""
    return xp.gammaln(start + steps) - xp.gammaln(start)


def log_poisson(xp: Arrays, count: Array, log_rate: Array, exposure: Array) -> Array:
    """Return the log probability of `count` when its mean is rate times exposure."""
    free_of_rate = count * xp.log(exposure) - xp.gammaln(count + 1)
    return free_of_rate + count * log_rate - xp.exp(log_rate) * exposure


def log_negative_binomial(
    xp: Arrays, count: Array, log_rate: Array, exposure: Array, shape: Array
) -> Array:
    """Return the same with the rate times a Gamma factor of this `shape`, integrated out."""
    scale = exposure / shape
    free_of_rate = log_rising(xp, shape, count) + count * xp.log(scale) - xp.gammaln(count + 1)
    # With the shape capped, `log1p` would gain nothing that matters, and it is far slower.
    return free_of_rate + count * log_rate - (count + shape) * xp.log(1 + xp.exp(log_rate) * scale)


def _log_ways(xp: Arrays, rows: Named) -> Array:
    return log_rising(xp, rows.count - rows.chosen + 1, rows.chosen) - xp.gammaln(rows.chosen + 1)
