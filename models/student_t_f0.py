"""A research variant: mean F0 with heavy tails, so that one odd recording or row counts for less.

bayes-fvc rank TABLE --features mean --model hierarchical-ltf0 --model models/student_t_f0.py
"""

import numpy as np
import pymc as pm


def model(data):
    with pm.Model(coords=data.coords) as m:
        log_f0 = pm.Normal("log_f0", np.log(140), 0.4)
        speaker_sd = pm.HalfNormal("speaker_sd", 0.3)
        recording_sd = pm.Gamma("recording_sd", mu=0.06, sigma=0.04)
        replicate_sd = pm.Gamma("replicate_sd", mu=0.06, sigma=0.04)
        # Degrees of freedom above 2, so that each level has a variance.
        recording_nu = pm.Deterministic("recording_nu", 2 + pm.Gamma("recording_extra", 2, 0.2))
        replicate_nu = pm.Deterministic("replicate_nu", 2 + pm.Gamma("replicate_extra", 2, 0.2))

        usual = pm.Normal("speaker_log_f0", log_f0, speaker_sd, dims="speaker")
        today = pm.StudentT("recording_t", recording_nu, dims="recording") * recording_sd
        mu = usual[data.speaker_of_row] + today[data.recording_of_row]
        if len(data.conditions) > 1:
            shift = pm.ZeroSumNormal("condition_shift", 0.2, dims="condition")
            mu += shift[data.condition_of_row]
        observed = np.log(data["mean"])
        pm.StudentT("mean", replicate_nu, mu=mu, sigma=replicate_sd, observed=observed, dims="row")
    return m
