"""Simulated references and case recordings for the tests of `compare`."""

import numpy as np
import pandas as pd

import bayes_fvc as fvc


def counts(speakers=30, seed=0, speaker_shape=3.0, **layout):
    """Counts of um and uh, from speakers who differ less the larger `speaker_shape` is."""
    rng = np.random.default_rng(seed)
    design = fvc.design("counts", ["um", "uh"], speakers, **{"rows": 4} | layout)
    rates = rng.gamma(speaker_shape, np.array([3.0, 6.0]) / speaker_shape, (speakers, 2))
    expected = rates[design.speaker_index[design.row_recording]] * design.minutes[:, None]
    frame = design.to_frame()
    frame[["um", "uh"]] = rng.poisson(expected)
    return frame


def f0(speakers=30, seed=0, **layout):
    """The mean and sd of F0 in hertz, as men have them."""
    rng = np.random.default_rng([seed, 1])
    layout = {"rows": 4, "seconds": 10.0} | layout
    design = fvc.design("measurements", ["mean", "sd"], speakers, **layout)
    own = rng.normal(0, 0.13, (speakers, 2))[design.speaker_index[design.row_recording]]
    frame = design.to_frame()
    frame[["mean", "sd"]] = [115, 20] * np.exp(own + rng.normal(0, [0.05, 0.12], own.shape))
    return frame


def said(um, uh, seconds=60, **columns):
    """One recording's counts, a row for each entry of `um` and `uh`."""
    return pd.DataFrame({"um": um, "uh": uh, "seconds": seconds} | columns)


def voiced(hertz, rows=4, seed=0, sd=20.0, **columns):
    """One recording's replicates of F0."""
    noise = np.exp(np.random.default_rng([seed, 2]).normal(0, 0.03, (2, rows)))
    return pd.DataFrame({"mean": hertz * noise[0], "sd": sd * noise[1], "seconds": 10.0} | columns)


def lengths(case, key):
    """Return the length of each side of a case: "given", "used" or "validated"."""
    return [side[key] for side in case.summary["match"]]


def notes(case):
    return " ".join(case.summary["notes"])


KNOWN, QUESTIONED = said([6, 8], [3, 2]), said([7, 6], [2, 4])
