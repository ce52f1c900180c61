"""A research variant: the rate of uh varies by day, and again between one day's recordings.

The table needs an `occasion` column, and some speakers with several recordings on one day.

bayes-fvc rank TABLE --features uh --model hierarchical-poisson --model models/day_level.py
"""

import pymc as pm


def model(data):
    with pm.Model(coords=data.coords) as m:
        log_rate = pm.Normal("log_rate", 1, 2)
        speaker_sd = pm.HalfNormal("speaker_sd", 0.8)
        day_sd = pm.HalfNormal("day_sd", 0.5)
        recording_sd = pm.HalfNormal("recording_sd", 0.5)

        usual = pm.Normal("speaker_log_rate", log_rate, speaker_sd, dims="speaker")
        that_day = pm.Normal("day_z", dims="occasion") * day_sd
        that_recording = pm.Normal("recording_z", dims="recording") * recording_sd
        rate = pm.math.exp(
            usual[data.speaker_of_row]
            + that_day[data.occasion_of_row]
            + that_recording[data.recording_of_row]
        )
        pm.Poisson("uh", rate * data["seconds"] / 60, observed=data["uh"], dims="row")
    return m
