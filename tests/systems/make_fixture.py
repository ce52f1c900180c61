"""Write the files that hold a format number to its promise, from simulated data.

When the number changes, run `python -m tests.systems.make_fixture`. It writes the files that the
present format's folder lacks, and never replaces one. Those in format 2's subfolders were sampled
with shorter chains than usual, to keep them small.
"""

from pathlib import Path

import numpy as np
import pandas as pd

import bayes_fvc as fvc
from bayes_fvc.netcdf import FORMAT

COUNTS = {"rate": 6.0, "speaker_cv": 0.6, "recording_cv": 0.2}
F0 = {"speaker_sd": 1.0, "recording_sd": 0.3, "replicate_sd": 0.5}
F0 |= dict.fromkeys(("speaker_loading", "recording_loading", "replicate_loading"), 0.2)
TRUTH = {"counts": ("hierarchical-poisson", COUNTS), "measurements": ("hierarchical-ltf0", F0)}
MODELS = Path(__file__).parents[2] / "models"
ONE, TWO = ("",), ("mic", "phone")
# Each further system's model, and its table's kind, features and conditions.
SYSTEMS = {
    "poisson-gamma": ("poisson-gamma", "counts", ["um", "uh"], ONE),
    "mvkd": ("mvkd", "measurements", ["level", "spread"], ONE),
    "two-level-normal": ("two-level-normal", "measurements", ["level", "spread"], ONE),
    "multinomial": ("hierarchical-multinomial", "counts", ["um", "uh"], ONE),
    "correlated": ("hierarchical-multinomial:correlated=true", "counts", ["um", "uh"], ONE),
    "ltf0": ("hierarchical-ltf0", "measurements", ["level", "spread"], TWO),
    "periods": ("hierarchical-poisson:period_level=true", "counts", ["um"], TWO),
    "lognormal_rate": (MODELS / "lognormal_rate.py", "counts", ["um"], ONE),
    "never_users": (MODELS / "never_users.py", "counts", ["um"], ONE),
    "with-scores": ("poisson-gamma+scores", "counts", ["um"], ONE),
}


def table(kind, features, conditions, speakers, prefix, seed):
    rows = 2 if kind == "counts" else 3
    design = fvc.design(kind, features, speakers, rows=rows, conditions=conditions, prefix=prefix)
    model, truth = TRUTH[kind]
    return fvc.simulate(model, design, truth, seed)


def other_scores(frame):
    """Simulate another system's score for every pair of a table's recordings."""
    recordings = frame[["speaker", "recording"]].drop_duplicates()
    pairs = recordings.add_prefix("known_").merge(recordings.add_prefix("questioned_"), "cross")
    pairs = pairs.rename(columns={"known_recording": "known", "questioned_recording": "questioned"})
    same = pairs["known_speaker"] == pairs["questioned_speaker"]
    return pairs.assign(log10_lr=np.random.default_rng(0).normal(2 * same - 1).round(3))


def own_log10_lr(system):
    """Score a few of the reference's own recordings against all, which reads the stored refits."""
    each = [fit.score(fit.reference.take([0, 5, 10]), fit.reference) for fit in system.fits]
    return sum(scores.log10_lr.sum(axis=2).ravel() for scores in each)


def write_fusion(folder):
    layouts = [("counts", ["um"], ONE), ("measurements", ["level"], ONE)]
    reference = [table(*layout, 10, "sim", 1) for layout in layouts]
    new = [table(*layout, 2, "new", 2) for layout in layouts]
    system = fvc.fit(reference, "hierarchical-poisson+hierarchical-ltf0", features="um,level")
    system.save(folder / "system.nc")
    for frame, name in zip(new, ("counts", "f0"), strict=True):
        frame.to_csv(folder / f"simulated-{name}.csv", index=False)
    fvc.score(system, new).to_csv(folder / "scores.csv", index=False)
    fvc.validate(reference[0], "poisson-gamma").save_netcdf(folder / "results.nc")


def write_system(folder, model, *layout):
    reference, new = [table(*layout, 12, "sim", 1)], [table(*layout, 2, "new", 2)]
    if str(model).endswith("+scores"):
        reference, new = ([*each, other_scores(*each)] for each in (reference, new))
    system = fvc.fit(reference, model, features=layout[1])
    folder.mkdir()
    system.save(folder / "system.nc")
    for number, frame in enumerate(new, start=1):
        frame.to_csv(folder / f"simulated-{number}.csv", index=False)
    fvc.score(system, new)[["raw_log10_lr"]].to_csv(folder / "scores.csv", index=False)
    pd.Series(own_log10_lr(system), name="raw_log10_lr").to_csv(folder / "own.csv", index=False)


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT}"
    if not folder.exists():
        folder.mkdir()
        write_fusion(folder)
    for name, described in SYSTEMS.items():
        if not (folder / name).exists():
            write_system(folder / name, *described)
