"""`hierarchical-poisson` for one feature in plain PyMC, with every latent rate sampled."""

import pymc as pm


def latent_model(recordings):
    totals = recordings.sum_rows(recordings.values[:, 0])
    with pm.Model() as model:
        rate = pm.LogNormal("rate", mu=1.0, sigma=2.0)
        speaker_shape = pm.HalfNormal("speaker_cv", sigma=0.8) ** -2
        recording_shape = pm.HalfNormal("recording_cv", sigma=0.5) ** -2
        speaker = pm.Gamma("speaker", speaker_shape, speaker_shape, shape=len(recordings.speakers))
        recording = pm.Gamma("recording", recording_shape, recording_shape, shape=len(recordings))
        mean = rate * speaker[recordings.speaker_index] * recording
        pm.Poisson("count", mean * recordings.sum_rows(recordings.minutes), observed=totals)
    return model
