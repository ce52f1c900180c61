"""System files, and scoring with them."""

import json
from pathlib import Path

import arviz_stats as azs
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import bayes_fvc as fvc
from tests.truths import COUNT_TRUTH, F0_TRUTH, count_design, f0_design

STORED = Path(__file__).parent / "format_2"


@pytest.fixture(scope="module")
def strangers():
    return fvc.simulate("hierarchical-poisson", count_design(3, "new"), COUNT_TRUTH, seed=5)


@pytest.fixture
def saved(count_system, tmp_path):
    count_system.save(tmp_path / "system.nc")
    return tmp_path / "system.nc"


def test_counts_get_the_same_lrs_after_saving_and_loading(count_system, saved, strangers):
    assert fvc.score(saved, strangers).equals(fvc.score(count_system, strangers))
    assert fvc.load_system(saved).to_dict() == count_system.to_dict()


def test_measurements_get_the_same_lrs_after_saving_and_loading(f0_system, tmp_path):
    new = fvc.simulate("hierarchical-ltf0", f0_design(2, "new"), F0_TRUTH, seed=5)
    f0_system.save(tmp_path / "f0.nc")
    assert fvc.score(tmp_path / "f0.nc", new).equals(fvc.score(f0_system, new))


def test_arviz_reads_a_system_file(saved):
    tree = xr.load_datatree(saved)
    assert "rate[um]" in azs.summary(tree).index
    assert float(azs.rhat(tree)["rate"].max()) <= 1.01
    assert azs.loo(tree, pointwise=True).elpd_i.sizes == {"speaker": 60}
    assert not tree["sample_stats"]["diverging"].any()
    assert (
        json.loads(tree.attrs["metadata"])["models"][0]["priors"]["rate"]["distribution"]
        == "LogNormal"
    )


def test_a_truncated_file_is_called_damaged(saved):
    saved.write_bytes(saved.read_bytes()[:50_000])
    with pytest.raises(fvc.RefusalError, match="is damaged"):
        fvc.load_system(saved)


def test_a_changed_number_is_noticed(saved):
    with h5py.File(saved, "r+") as file:
        file["posterior/rate"][0, 0, 0] += 1e-9
    with pytest.raises(fvc.RefusalError, match="checksum"):
        fvc.load_system(saved)


def test_a_newer_format_asks_for_an_upgrade(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["format"] = 99
    with pytest.raises(fvc.RefusalError, match=r"format 99.*Upgrade"):
        fvc.load_system(saved)


def test_results_are_not_taken_for_a_system():
    with pytest.raises(fvc.RefusalError, match="is a results file"):
        fvc.load_system(STORED / "results.nc")


def test_an_interrupted_write_leaves_the_earlier_file(count_system, saved, monkeypatch):
    def interrupted(self, path, **options):
        Path(path).write_bytes(b"half")
        raise KeyboardInterrupt

    before = saved.read_bytes()
    monkeypatch.setattr(xr.DataTree, "to_netcdf", interrupted)
    with pytest.raises(KeyboardInterrupt):
        count_system.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


def test_score_gives_every_ordered_pair_but_no_recording_with_itself(count_system, strangers):
    scores = fvc.score(count_system, strangers)
    assert list(scores)[:7] == [
        "known_speaker",
        "known",
        "questioned_speaker",
        "questioned",
        "same_speaker",
        "raw_log10_lr",
        "log10_lr",
    ]
    assert (len(scores), scores["same_speaker"].sum()) == (12 * 11, 3 * 4 * 3)
    assert scores["log10_lr"].notna().all()
    assert 0 < scores["one_sitting"].sum() < 36
    assert fvc.metrics(scores)["n_same"] == 36 - scores["one_sitting"].sum()


def test_score_refuses_a_speaker_of_the_reference(count_system, simulated_counts):
    with pytest.raises(fvc.RefusalError, match=r"'sim01' .* also in the reference"):
        fvc.score(count_system, simulated_counts)


def test_score_never_guesses_a_condition(count_system, strangers):
    with pytest.raises(fvc.RefusalError, match="never guessed"):
        fvc.score(count_system, strangers.drop(columns="condition"))


def test_a_reference_with_one_recording_a_speaker_gives_raw_lrs_only(simulated_counts, strangers):
    system = fvc.fit(simulated_counts, "poisson-gamma", where="recording=call1")
    scores = fvc.score(system, strangers, where="condition=call")
    assert scores["raw_log10_lr"].notna().all()
    assert scores["log10_lr"].isna().all()
    assert "cannot validate" in scores.attrs["notes"][-1]


def test_a_fitted_system_simulates_corpora_like_its_reference(count_system, simulated_counts):
    again = pd.concat(count_system.simulate(seed=seed) for seed in range(20))
    means = (table.groupby("condition")[["um", "uh"]].mean() for table in (again, simulated_counts))
    np.testing.assert_allclose(*means, rtol=0.12)


def test_score_calibrates_at_the_duration_that_it_cuts_to(simulated_counts, strangers):
    system = fvc.fit(simulated_counts, "poisson-gamma")
    both = fvc.score(system, strangers, known_seconds=60, questioned_seconds=60)
    assert fvc.score(system, strangers, seconds=60).equals(both)
    short = fvc.score(system, strangers, where="period=1")
    np.testing.assert_allclose(short["log10_lr"], both["log10_lr"])


def test_score_refuses_semitones_for_hertz():
    rows = fvc.example("librispeech-30s").rows.query("sex == 'M'")
    is_new = rows["speaker"].isin(rows["speaker"].unique()[:4])
    new = rows[is_new].assign(mean=lambda frame: 12 * np.log2(frame["mean"].astype(float) / 100))
    with pytest.raises(fvc.RefusalError, match="hertz or semitones"):
        fvc.score(fvc.fit(rows[~is_new], "mvkd", features="mean"), new)


def test_proportions_that_recur_are_not_taken_for_copies():
    rng = np.random.default_rng(0)
    reference, new = (
        frame.assign(share=rng.binomial(30, 0.5, len(frame)) / 30)
        for frame in (
            fvc.design("measurements", ["share"], 30, rows=4, prefix=each).to_frame()
            for each in "ab"
        )
    )
    assert len(fvc.score(fvc.fit(reference, "mvkd", features="share"), new)) == 60 * 59
