"""Carne's Table 2 beside the same system on AMI, and on counts simulated to his Table 1.

uv run python examples/carne.py
"""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_fvc as fvc

MODEL = Path(__file__).parents[1] / "models" / "carne.toml"
FEATURES = {"fused": "um,uh", "uh": "uh", "um": "um", "total": "um+uh"}
SECONDS = [60, 120]
PUBLISHED_CLLR = [0.94, 0.94, 0.96, 0.95, 0.98, 0.98, 0.96, 0.98]
# The mean and sd of the count in two minutes, averaged over the paper's two sessions.
PUBLISHED_COUNTS = {"um": (6.73, 5.19), "uh": (4.76, 4.32)}
SPEAKERS, CORPORA = 104, 5


def simulated(recording_cv: float, seed: int) -> pd.DataFrame:
    """Simulate the published means and sds, with this much of the spread between recordings."""
    rate, speaker_cv = {}, {}
    for feature, (mean, sd) in PUBLISHED_COUNTS.items():
        rate[feature] = mean / 2
        speaker_cv[feature] = np.sqrt((1 + (sd**2 - mean) / mean**2) / (1 + recording_cv**2) - 1)
    truth = {"rate": rate, "speaker_cv": speaker_cv, "recording_cv": recording_cv}
    return fvc.simulate(
        "hierarchical-poisson", fvc.design("counts", list(rate), SPEAKERS), truth, seed
    )


def cllr(table) -> np.ndarray:
    result = fvc.validate(table, MODEL, feature_sets=list(FEATURES.values()), seconds=SECONDS)
    return result.summary["cllr"].to_numpy()


if __name__ == "__main__":
    columns = {"paper": PUBLISHED_CLLR, "AMI men (real)": cllr(fvc.example("ami-men-120s"))}
    for name, recording_cv in (("steady speakers", 0.0), ("recording shape 6", 6**-0.5)):
        each = [cllr(simulated(recording_cv, seed)) for seed in range(CORPORA)]
        columns[f"simulated: {name}"] = np.mean(each, axis=0)
    index = pd.MultiIndex.from_product([FEATURES, SECONDS], names=["feature", "seconds"])
    print(f"Cllr. Each simulated column is the mean of {CORPORA} corpora of {SPEAKERS} speakers.")
    print(pd.DataFrame(columns, index).to_string(float_format="{:.2f}".format))
