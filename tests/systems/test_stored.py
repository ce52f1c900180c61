"""Files that release 0.1.0 wrote, from simulated data, open whole and give their LRs."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_fvc as fvc
from tests.systems.make_fixture import SYSTEMS, own_log10_lr

STORED = Path(__file__).parent / "format_2"


def opened(name, path=None):
    model = SYSTEMS[name][0]
    path = path or STORED / name / "system.nc"
    return fvc.load_system(path, model if isinstance(model, Path) else None)


@pytest.mark.parametrize("name", SYSTEMS)
def test_a_system_gives_the_raw_lrs_that_it_gave(name):
    system, folder = opened(name), STORED / name
    new = fvc.score(system, sorted(folder.glob("simulated-*.csv")))
    for found, file in ((new["raw_log10_lr"], "scores.csv"), (own_log10_lr(system), "own.csv")):
        np.testing.assert_allclose(found, pd.read_csv(folder / file)["raw_log10_lr"], atol=1e-6)


@pytest.mark.parametrize("system", SYSTEMS)
def test_saving_a_system_again_loses_nothing(system, tmp_path):
    opened(system).save(tmp_path / "again.nc")
    before, after = map(xr.load_datatree, (STORED / system / "system.nc", tmp_path / "again.nc"))
    for node in before.subtree:
        for variable, values in node.to_dataset().items():
            name = "factor_energy" if variable == "energy" else variable
            if f"{name}_source" in after[node.path]:  # a refit's draws, less the posterior's own
                is_own = after[node.path][f"{name}_source"].to_numpy() < 0
                np.testing.assert_array_equal(after[node.path][name], values[is_own])
                continue
            kept = after[node.path][name].transpose(*values.dims)
            xr.testing.assert_allclose(kept, values)
    assert after.attrs["metadata"] == before.attrs["metadata"]
    again = opened(system, tmp_path / "again.nc")
    lrs = pd.read_csv(STORED / system / "own.csv")["raw_log10_lr"]
    np.testing.assert_allclose(own_log10_lr(again), lrs, atol=1e-6)


def test_a_fusion_gives_the_raw_lrs_that_it_gave():
    found = fvc.score(
        STORED / "system.nc", [STORED / f"simulated-{n}.csv" for n in ("counts", "f0")]
    )
    expected = pd.read_csv(STORED / "scores.csv")
    np.testing.assert_allclose(found["raw_log10_lr"], expected["raw_log10_lr"], atol=1e-6)


def test_results_keep_their_trials_and_figures():
    results = fvc.load_validation(STORED / "results.nc")
    assert fvc.metrics(results.trials)["cllr"] == pytest.approx(results.summary["cllr"].item())
