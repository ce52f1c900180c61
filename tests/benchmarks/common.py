"""Simulated corpora and stopwatches for the benchmark's sections."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass

import numpy as np

import bayes_fvc as fvc
from bayes_fvc.data.columns import COUNT_FEATURES

# Near what conversational English shows, feature by feature.
RATES = dict(zip(COUNT_FEATURES, (2, 6, 2.5, 0.6, 1.5, 1.5, 0.8, 4, 2, 210), strict=True))
F0 = {
    "mean": 0.0,
    "speaker_sd": 0.7,
    "recording_sd": 0.4,
    "replicate_sd": 0.6,
}
COMMAND = [sys.executable, "-m", "bayes_fvc"]
STOPWATCH = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def counts(speakers, seed, ragged=False, features=("um", "uh"), prefix="sim"):
    rng = np.random.default_rng([seed, speakers])
    rows = rng.integers(2, 7, 2 * speakers) if ragged else np.full(2 * speakers, 2)
    seconds = np.full(rows.sum(), 60.0)
    if ragged:
        seconds[np.cumsum(rows) - 1] = rng.uniform(5, 60, len(rows))
    truth = {
        "rate": RATES,
        "speaker_cv": dict.fromkeys(RATES, 0.7) | {"words": 0.1},
        "recording_cv": dict.fromkeys(RATES, 0.35) | {"words": 0.05},
    }
    design = fvc.design("counts", features, speakers, 2, rows, seconds, prefix=prefix)
    return fvc.simulate("hierarchical-poisson", design, truth, seed)


def f0(speakers, seed, ragged=False, conditions=("",), prefix="sim"):
    rng = np.random.default_rng([seed, speakers])
    recordings = 2 * speakers * len(conditions)
    rows = rng.integers(2, 13, recordings) if ragged else np.full(recordings, 7)
    seconds = np.full(rows.sum(), 10.0)
    if ragged:
        seconds[np.cumsum(rows) - 1] = rng.uniform(3, 10, len(rows))
    features = ["mean", "mode", "sd", "skew", "kurtosis", "modal_density"]
    design = fvc.design("measurements", features, speakers, 2, rows, seconds, conditions, prefix)
    table = fvc.simulate("hierarchical-ltf0", design, F0, seed)
    return table.assign(**{name: 100 * np.exp(0.15 * table[name]) for name in features})


def timed(work):
    """Return the seconds that `work` takes, and its result."""
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


@dataclass
class Run:
    seconds: float
    gigabytes: float


def process(*arguments, environment=None):
    """Time a new process, and read the peak memory of it or of its largest worker."""
    # A process inherits its parent's peak, so a small one stands between.
    command = [sys.executable, "-S", "-c", STOPWATCH, *map(str, arguments)]
    seconds, peak = subprocess.check_output(command, env=os.environ | (environment or {})).split()
    return Run(float(seconds), int(peak) / (1e9 if sys.platform == "darwin" else 1e9 / 1024))


def row(work, measured, target, detail):
    return {"work": work, "measured": measured, "target": target, "detail": detail}
