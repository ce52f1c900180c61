"""`hierarchical-poisson`: each feature's rate varies between speakers and between recordings.

    speaker's rate    ~ Gamma with mean `rate` (a minute) and coefficient of variation `speaker_cv`
    recording's rate  ~ Gamma around that, times exp(`condition_effect`), with `recording_cv`
    period's rate     ~ Gamma around that, with `period_cv` for one minute and a shape that is
                        proportional to the period's length (only with `period_level`)
    count             ~ Poisson(rate x minutes)

Without the recording level this is the Bayesian form of Carne's Poisson-Gamma model.
"""

from dataclasses import dataclass

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.hierarchical.counts import (
    CountModel,
    gamma_factor,
    gamma_shape,
    log_negative_binomial,
    log_poisson,
    log_rising,
)
from bayes_fvc.integration.arrays import Array, Arrays
from bayes_fvc.integration.factor import Named
from bayes_fvc.integration.priors import Prior, WithPriors


@dataclass(frozen=True, kw_only=True)
class CountLevels(WithPriors):
    """The options that both count models share."""

    recording_level: bool = True
    period_level: bool = False
    condition_effects: bool = True


@dataclass(frozen=True, kw_only=True)
class HierarchicalPoisson(CountLevels, CountModel):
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

    def axes(self) -> tuple[str, ...]:
        return (
            ("speaker", "recording") if self.recording_level and self.period_level else ("speaker",)
        )

    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        log_factor, log_weight = grid.speaker.log_gamma(gamma_shape(theta.speaker_cv))
        return xp.log(theta.rate) + log_factor, log_weight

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

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        factor = gamma_factor(rng, gamma_shape(theta.speaker_cv), len(design.speakers))
        return self.simulate_rows(rng, theta, design, theta.rate * factor)

    def simulate_rows(
        self, rng: np.random.Generator, theta: Named, design: Recordings, speaker_rate: np.ndarray
    ) -> np.ndarray:
        """Draw the counts of speakers with these rates."""
        rate = speaker_rate[design.speaker_index]
        if self.condition_effects:
            rate = rate * np.exp(theta.condition_effect)
        if self.recording_level:
            rate = rate * gamma_factor(rng, gamma_shape(theta.recording_cv), len(rate))
        rate = rate[design.row_recording]
        if self.period_level:
            rate = rate * gamma_factor(
                rng, gamma_shape(theta.period_cv) * design.minutes, len(rate)
            )
        return rng.poisson(rate * design.minutes)
