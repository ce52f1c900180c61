"""Plain PyMC twins of the built-in models, written as a user would write them: centred."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from bayes_fvc.hierarchical import standardise


def poisson_twin(data):
    with pm.Model(coords=data.coords) as m:
        rate = pm.LogNormal("rate", 1, 2)
        speaker_cv = pm.HalfNormal("speaker_cv", 0.8)
        recording_cv = pm.HalfNormal("recording_cv", 0.5)
        pm.Deterministic("speaker_sd", rate * speaker_cv)
        usual = pm.Gamma("speaker_rate", mu=rate, sigma=rate * speaker_cv, dims="speaker")
        today = pm.Gamma("recording_factor", mu=1, sigma=recording_cv, dims="recording")
        mean = usual[data.speaker_of_row] * today[data.recording_of_row]
        pm.Poisson("uh", mean * data["seconds"] / 60, observed=data["uh"], dims="row")
    return m


def ltf0_twin(features, constants):
    """`constants` are those of a fit of the built-in model, whose scale its priors are on."""
    size, below = len(features), np.tril_indices(len(features), -1)

    def root(level, sd, spread):
        loading = pm.Normal(f"{level}_loading", 0, spread, shape=len(below[0]))
        return pt.eye(size)[below].set(loading) * sd

    def twin(data):
        with pm.Model(coords=data.coords | {"feature": features}) as m:
            mean = pm.Normal("mean", dims="feature")
            speaker_sd = pm.HalfStudentT("speaker_sd", nu=3, sigma=0.25, dims="feature")
            between = root("speaker", speaker_sd, 0.3)
            within = root("recording", pm.Gamma("recording_sd", 2, 5, dims="feature"), 0.5)
            noise = root("replicate", pm.LogNormal("replicate_sd", -0.5, 1, dims="feature"), 1.0)
            usual = pm.MvNormal("usual", mean, chol=between, dims=("speaker", "feature"))
            usual = usual[data.speaker_of_recording]
            today = pm.MvNormal("today", usual, chol=within, dims=("recording", "feature"))
            values = np.column_stack([data[feature] for feature in features])
            observed = standardise.standardise(values, constants)
            mu = today[data.recording_of_row]
            pm.MvNormal("f0", mu, chol=noise, observed=observed, dims=("row", "feature"))
        return m

    return twin
