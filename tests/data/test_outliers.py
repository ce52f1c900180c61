"""Bad cells of a reference are refused, and odd recordings are named and spoil nobody else."""

import numpy as np
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.data.outliers import outlying_recordings, refuse_bad_cells
from tests.casework.corpora import counts, f0


@pytest.mark.parametrize(
    ("table", "model", "column", "value"),
    [
        (f0(), "mvkd", "mean", 1424.0),
        (f0(), "mvkd", "mean", 0.0),
        (f0(), "mvkd", "sd", 2000.0),
        (f0(), "mvkd", "sd", -20.0),
        (counts(), "poisson-gamma", "uh", 600),
        (f0().rename(columns={"mean": "f2"}).eval("f2 = 13 * f2"), "mvkd", "f2", 15_000.0),
        (f0().rename(columns={"mean": "f2"}).eval("f2 = 13 * f2"), "mvkd", "f2", -9999.0),
    ],
)
def test_a_bad_cell_of_a_reference_is_refused_by_name(table, model, column, value):
    table = table.copy()
    table.loc[16, column] = value
    for command in (fvc.fit, fvc.validate):
        with pytest.raises(fvc.RefusalError, match=f"row 17, column '{column}'"):
            command(table, model, features=column)


@pytest.mark.parametrize("name", ["ami", "ami-men-120s", "librispeech-10s", "librispeech-30s"])
def test_real_tables_pass_as_they_are(name):
    table = fvc.example(name)
    recordings = table.recordings("counts" if "ami" in name else "measurements")
    refuse_bad_cells(table, recordings)
    assert list(outlying_recordings(recordings)) == []


def test_a_sliver_of_a_row_is_no_slip_unless_it_is_crowded():
    table = counts()
    table.loc[3, ["seconds", "um", "uh"]] = [0.01, 1, 0]
    assert fvc.fit(table, "poisson-gamma").about["outliers"] == []
    table.loc[3, "um"] = 60
    with pytest.raises(fvc.RefusalError, match="row 4, column 'um'"):
        fvc.fit(table, "poisson-gamma")


def test_a_second_cluster_of_values_is_no_slip():
    table = f0(100).rename(columns={"sd": "trace"})
    table.loc[::30, "trace"] = -500.0
    assert fvc.fit(table, "mvkd", features="mean,trace").about["n_recordings"] == 200


def test_a_recording_an_octave_low_is_named(tmp_path, capsys):
    table = f0()
    table.loc[(table["speaker"] == "sim07") & (table["recording"] == "r2"), "mean"] /= 2
    table.to_csv(path := tmp_path / "f0.csv", index=False)
    for command in (["validate"], ["fit", "-o", str(tmp_path / "system.nc")]):
        assert main([*command, str(path), "--model", "mvkd"]) == 0
        assert "Recording 'r2' of 'sim07' has 'mean' at" in capsys.readouterr().out
    assert len(fvc.load_system(tmp_path / "system.nc").fits[0].reference) == 60


def test_a_hierarchy_does_not_learn_from_an_outlier(simulated_f0, f0_system, tmp_path):
    first = simulated_f0[["speaker", "recording"]].eq(simulated_f0.iloc[0, :2]).all(axis=1)
    spoilt = simulated_f0.assign(f1=simulated_f0["f1"] - 8 * first)
    fvc.fit(spoilt, "hierarchical-ltf0", features="f1,f2", seed=1).save(tmp_path / "system.nc")
    system = fvc.load_system(tmp_path / "system.nc")
    assert len(system.corpus[0]) == len(f0_system.corpus[0]) == len(system.fits[0].reference) + 1
    others = f0_system.corpus[0].of_speakers(f0_system.corpus[0].speakers[1:6])
    found, clean = (each.fits[0].score(others, others).log10_lr for each in (system, f0_system))
    moderate = np.abs(clean) < 2
    assert np.abs(found - clean)[moderate].max() < 0.1
