"""A research variant: the rate of uh drifts as a recording goes on.

The covariate is the table's `period` column. Any other will do, if it is knowable without knowing
who spoke.

bayes-fvc rank TABLE --features uh --model hierarchical-poisson --model models/rate_covariate.py
"""

import numpy as np
import pymc as pm


def model(data):
    with pm.Model(coords=data.coords) as m:
        log_rate = pm.Normal("log_rate", 1, 2)
        speaker_sd = pm.HalfNormal("speaker_sd", 0.8)
        recording_sd = pm.HalfNormal("recording_sd", 0.5)
        drift = pm.Normal("drift", 0, 0.3)

        usual = pm.Normal("speaker_log_rate", log_rate, speaker_sd, dims="speaker")
        today = pm.Normal("recording_z", dims="recording") * recording_sd
        by_then = drift * np.log(data["period"])
        rate = pm.math.exp(usual[data.speaker_of_row] + today[data.recording_of_row] + by_then)
        pm.Poisson("uh", rate * data["seconds"] / 60, observed=data["uh"], dims="row")
    return m
