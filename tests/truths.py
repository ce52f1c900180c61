"""The known parameters and layouts behind the shared simulated corpora."""

import numpy as np

import bayes_fvc as fvc

CONDITIONS = ("call", "interview")
COUNT_TRUTH = {
    "rate": {"um": 3.0, "uh": 6.0},
    "speaker_cv": {"um": 0.8, "uh": 0.5},
    "recording_cv": 0.3,
    "condition_effect": [0.25, -0.25],
}
F0_TRUTH = {
    "mean": [0.0, 0.0],
    "speaker_sd": [1.0, 0.5],
    "speaker_loading": [0.3],
    "recording_sd": [0.4, 0.3],
    "recording_loading": [-0.2],
    "replicate_sd": [0.6, 0.8],
    "replicate_loading": [0.4],
    "condition_shift": [[0.5, -0.5], [-0.2, 0.2]],
    "recording_log_scale": [[0.3, -0.3], [0.0, 0.0]],
    "replicate_log_scale": [[0.0, 0.0], [0.2, -0.2]],
}


def count_design(speakers=60, prefix="sim"):
    rows = np.random.default_rng(0).integers(2, 5, speakers * 4)
    return fvc.design(
        "counts", ["um", "uh"], speakers, rows=rows, conditions=CONDITIONS, prefix=prefix
    )


def f0_design(speakers=60, prefix="sim"):
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 7, speakers * 4)
    return fvc.design(
        "measurements",
        ["f1", "f2"],
        speakers,
        rows=rows,
        seconds=rng.choice([4.0, 10.0, 10.0, 10.0], rows.sum()),
        conditions=CONDITIONS,
        prefix=prefix,
    )
