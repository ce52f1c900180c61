"""Rose & Zhang's Table 1 beside the same system on a simulated corpus, and on LibriSpeech.

    uv run python examples/rose_zhang.py [--hierarchical]

The simulated corpus has the paper's design and amounts of speech. The paper gives no variances, so
those below are assumptions, and agreement with its table would prove nothing.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import bayes_fvc as fvc

MODEL = Path(__file__).parents[1] / "models" / "rose-zhang.toml"
# Cllr, the two error rates in percent, and the expected weight of evidence in decibans.
PUBLISHED = {
    ("conv", "conv"): (0.79, 16.7, 36.5, 2.0),
    ("int", "int"): (0.75, 15.6, 33.5, 2.4),
    ("fax", "fax"): (0.53, 11.1, 23.5, 4.2),
    ("conv", "fax"): (0.87, 20.0, 43.5, 1.2),
    ("fax", "conv"): (0.80, 14.4, 37.7, 2.3),
    ("conv", "int"): (0.87, 18.9, 42.1, 1.4),
    ("int", "conv"): (0.85, 20.0, 40.5, 1.4),
    ("int", "fax"): (0.86, 21.1, 42.0, 1.2),
    ("fax", "int"): (0.85, 21.1, 41.7, 1.3),
}
# The published mean voiced speech of each task; conversation's follows from the overall 220 s.
VOICED_SECONDS = {"conv": 230, "fax": 150, "int": 280}
# Each parameter's typical value, and the spread of its log between speakers (skew is not logged).
SCALES = {
    "mean": (120, 0.12),
    "mode": (112, 0.12),
    "sd": (24, 0.2),
    "skew": (0.6, 0.5),
    "kurtosis": (5, 0.25),
    "modal_density": (0.025, 0.2),
}
ASSUMED = {
    "mean": 0.0,
    "speaker_sd": [1.0, 0.2, 0.4, 0.3, 0.3, 0.3],
    "recording_sd": [0.55, 0.25, 0.7, 0.7, 0.7, 0.5],
    "replicate_sd": [0.4, 0.4, 0.8, 1.0, 1.0, 0.7],
    # Mode follows mean, and modal density falls as sd rises, at every level.
    **{
        f"{level}_loading": [0.9, 0.3, 0, 0, 0, 0, 0, 0, 0, 0.3, -0.3, 0, -0.6, 0, 0.2]
        for level in ("speaker", "recording", "replicate")
    },
    "condition_shift": [[0.3, 0.1, -0.4]] * 3 + [[0.0, 0.0, 0.0]] * 3,
    "recording_log_scale": [0.15, -0.25, 0.1],
    "replicate_log_scale": 0.0,
}


def simulated(seed: int) -> pd.DataFrame:
    """Simulate 90 speakers in three tasks on two occasions, in replicates of 30 s."""
    rng = np.random.default_rng(seed)
    voiced = np.tile(list(VOICED_SECONDS.values()), 180) * rng.gamma(9, 1 / 9, 540)
    rows = (voiced.clip(60, 630) // 30).astype(int)
    design = fvc.design("measurements", list(SCALES), 90, 2, rows, 30.0, list(VOICED_SECONDS))
    table = fvc.simulate("hierarchical-ltf0", design, ASSUMED, seed)
    for name, (typical, spread) in SCALES.items():
        table[name] = (
            typical + spread * table[name]
            if name == "skew"
            else typical * np.exp(spread * table[name])
        )
    return table


def figures(result: fvc.Validation) -> pd.DataFrame:
    summary = result.summary.set_index(["known_condition", "questioned_condition"])
    chosen = summary[["cllr", "error_same", "error_different", "expected_weight_decibans"]]
    return (chosen * [1, 100, 100, 1]).set_axis(["Cllr", "SS %", "DS %", "dB"], axis="columns")


if __name__ == "__main__":
    table = simulated(seed=0)
    columns = {"simulated, mvkd": figures(fvc.validate(table, MODEL, all_conditions=True))}
    if "--hierarchical" in sys.argv:
        result = fvc.validate(table, "hierarchical-ltf0", all_conditions=True, pairs="one-set")
        columns["simulated, hierarchical-ltf0"] = figures(result)
    paper = pd.DataFrame(PUBLISHED, index=columns["simulated, mvkd"].columns).T
    print(
        pd.concat({"paper": paper} | columns, axis="columns").to_string(
            float_format="{:.2f}".format
        )
    )
    print("\nLibriSpeech men (real), read speech only:")
    real = fvc.validate(fvc.example("librispeech-30s"), MODEL, where="sex=M", all_conditions=True)
    print(figures(real).to_string(float_format="{:.2f}".format))
