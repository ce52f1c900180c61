"""Write the files that hold the present format number to its promise, from simulated data.

Run it once when the format number changes, as `python -m tests.systems.make_fixture`.
"""

from pathlib import Path

import bayes_fvc as fvc
from bayes_fvc.netcdf import FORMAT

COUNTS = {"rate": 6.0, "speaker_cv": 0.6, "recording_cv": 0.2}
F0 = {"speaker_sd": 1.0, "recording_sd": 0.3, "replicate_sd": 0.5}


def tables(speakers, prefix, seed):
    counts = fvc.design("counts", ["um"], speakers, prefix=prefix)
    f0 = fvc.design("measurements", ["level"], speakers, rows=3, prefix=prefix)
    return [
        fvc.simulate("hierarchical-poisson", counts, COUNTS, seed),
        fvc.simulate("hierarchical-ltf0", f0, F0, seed),
    ]


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT}"
    folder.mkdir()
    reference, new = tables(10, "sim", seed=1), tables(2, "new", seed=2)
    system = fvc.fit(reference, "hierarchical-poisson+hierarchical-ltf0", features="um,level")
    system.save(folder / "system.nc")
    for table, name in zip(new, ("counts", "f0"), strict=True):
        table.to_csv(folder / f"simulated-{name}.csv", index=False)
    fvc.score(system, new).to_csv(folder / "scores.csv", index=False)
    fvc.validate(reference[0], "poisson-gamma").save_netcdf(folder / "results.nc")
