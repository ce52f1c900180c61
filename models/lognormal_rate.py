"""A research variant: speakers' rates are log-normal, where the built-in model has a Gamma.

bayes-fvc rank TABLE --model hierarchical-poisson --model models/lognormal_rate.py
"""

import numpy as np

from bayes_fvc import CountModel, Prior
from bayes_fvc.hierarchical.counts import gamma_factor, gamma_shape, log_negative_binomial


class LogNormalRate(CountModel):
    name = "lognormal-rate"

    def default_priors(self):
        return {
            "median_log_rate": Prior("Normal", mu=1.0, sigma=2.0),
            "speaker_sd": Prior("HalfNormal", sigma=0.8),
            "recording_cv": Prior("HalfNormal", sigma=0.5),
            "condition_effect": Prior("ZeroSumNormal", dims=("condition",), sigma=0.5),
        }

    def speaker_nodes(self, xp, theta, grid):
        z, log_weight = grid.speaker.normal()
        return theta.median_log_rate + theta.speaker_sd * z, log_weight

    def log_likelihood(self, xp, theta, log_rate, recording):
        exposure = recording.minutes * xp.exp(theta.condition_effect)
        shape = gamma_shape(theta.recording_cv)
        return log_negative_binomial(xp, recording.count, log_rate, exposure, shape)

    def simulate(self, rng, theta, design):
        log_rate = rng.normal(theta.median_log_rate, theta.speaker_sd, len(design.speakers))
        rate = np.exp(log_rate[design.speaker_index] + theta.condition_effect)
        rate *= gamma_factor(rng, gamma_shape(theta.recording_cv), len(design))
        return rng.poisson(rate[design.row_recording] * design.minutes)
