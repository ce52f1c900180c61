"""Validation grids, fusion, conditions and saved results."""

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.studies import validate as module

AMI = fvc.example("ami-men-120s")


def test_carnes_system_on_ami_matches_an_independent_implementation():
    # That one left out folds of speakers, not pairs, which is worth up to 0.02.
    summary = fvc.validate(AMI, "poisson-gamma", feature_sets=["um,uh", None]).summary
    np.testing.assert_allclose(
        summary[["cllr_raw", "cllr"]], [[0.810, 0.732], [0.872, 0.609]], atol=0.02
    )
    assert summary[["n_same", "n_different"]].to_numpy().tolist() == [[119, 119 * 118]] * 2


def test_the_hierarchy_needs_no_calibration_on_ami():
    (row,) = fvc.validate(AMI, "hierarchical-poisson", features="um,uh").rows
    assert row.summary["cllr_raw"] == pytest.approx(0.754, abs=0.02)
    lower, upper = row.summary["raw_minus_calibrated"]["interval"]
    assert lower < 0 < upper


def test_every_combination_is_a_row():
    result = fvc.validate(AMI, "poisson-gamma", feature_sets=["um", "um+uh"], seconds=[60, 120])
    assert [result.label(row) for row in result.rows] == [
        f"poisson-gamma; {features}; {seconds} s"
        for features in ("um", "um+uh")
        for seconds in (60, 120)
    ]
    assert result.trials.groupby("system").size().tolist() == [119**2] * 4
    with pytest.raises(fvc.RefusalError, match="4 systems"):
        fvc.metrics(result.trials)


def test_the_split_protocol_reports_means_over_folds_and_their_spread():
    result = fvc.validate(AMI, "models/carne.toml", repeats=3)
    summary, folds = result.rows[0].summary, result.trials.groupby(["repeat", "fold"])
    assert (summary["protocol"], summary["calibration"], summary["n_same"]) == (
        "split",
        "logistic",
        119,
    )
    assert summary["cllr"] == pytest.approx(
        np.mean([fvc.metrics(fold)["cllr"] for _, fold in folds])
    )
    assert (
        summary["cllr_over_repeats"]["min"] < summary["cllr"] < summary["cllr_over_repeats"]["max"]
    )


def test_all_conditions_fills_what_it_can_and_says_what_it_cannot(simulated_f0):
    table = simulated_f0[simulated_f0["recording"] != "interview2"]
    rows = fvc.validate(table, "mvkd", features="f1,f2", all_conditions=True).summary
    cells = rows.set_index(["known_condition", "questioned_condition"])
    assert cells["cllr"].notna().to_dict() == {
        ("call", "call"): True,
        ("interview", "interview"): False,
        ("call", "interview"): False,
        ("interview", "call"): True,
    }
    assert "later occasion" in cells.loc[("call", "interview"), "refusal"]
    alone = fvc.validate(
        table, "mvkd", features="f1,f2", known_condition="interview", questioned_condition="call"
    )
    assert alone.summary["cllr"].item() == cells.loc[("interview", "call"), "cllr"]


def test_all_conditions_come_from_one_fit(simulated_f0, monkeypatch):
    from bayes_fvc.inference.model import SampledModel

    calls, fit = [], SampledModel.fit
    monkeypatch.setattr(SampledModel, "fit", lambda *args: calls.append(1) or fit(*args))
    result = fvc.validate(simulated_f0, "hierarchical-ltf0", features="f1", all_conditions=True)
    assert (len(result.filled), len(calls)) == (4, 1)


def test_fusing_independent_evidence_beats_either_part_and_multiplying_is_as_good(
    simulated_counts, simulated_f0
):
    f0 = simulated_f0[simulated_f0["speaker"] != "sim01"].drop(columns=["condition", "occasion"])
    (row,) = fvc.validate(
        [simulated_counts, f0],
        "poisson-gamma+two-level-normal",
        features="f1,f2",
        known_condition="call",
        questioned_condition="call",
    ).rows
    summary = row.summary
    assert summary["features"] == ["um", "uh", "f1", "f2"]
    assert summary["cllr"] < min(part["cllr"] for part in summary["parts"]) - 0.03
    assert summary["cllr_multiplied"] == pytest.approx(summary["cllr"], abs=0.05)
    assert summary["left_out"][0] == {
        "reason": "not in every fused table",
        "speakers": 1,
        "recordings": 4,
    }


def test_fusing_a_system_with_its_own_scores_shows_what_multiplying_costs():
    alone = fvc.validate(AMI, "poisson-gamma", features="uh")
    outside = alone.trials.assign(log10_lr=lambda frame: 3 * frame["raw_log10_lr"] + 1)
    summary = fvc.validate([AMI, outside], "poisson-gamma+scores", features="uh").rows[0].summary
    assert summary["cllr"] == pytest.approx(alone.summary["cllr"].item(), abs=0.005)
    assert summary["cllr_multiplied"] > summary["cllr"] + 0.02
    with pytest.raises(fvc.RefusalError, match="There is no score for"):
        fvc.validate([AMI, outside.iloc[1:]], "poisson-gamma+scores", features="uh")


def test_saved_results_come_back_whole(tmp_path):
    result = fvc.validate(AMI, "poisson-gamma", feature_sets=["um", "uh"], output=tmp_path)
    again = fvc.load_validation(tmp_path)
    assert again.to_dict() == result.to_dict()
    pd.testing.assert_frame_equal(again.trials, result.trials)
    assert again.to_xarray()["metrics"]["cllr"].dims == ("system",)
    assert {"results.nc", "trials.csv", "report.html", "tippett.png"} <= {
        each.name for each in tmp_path.iterdir()
    }


def test_a_rerun_does_only_rows_that_are_missing_or_changed(tmp_path, monkeypatch):
    done, run_task = [], module.run_task

    def watched(task):
        if task.prepared.features == ["like"] and "interrupted" not in done:
            done.append("interrupted")
            raise KeyboardInterrupt
        done.append(*task.prepared.features)
        return run_task(task)

    def run(table=AMI, **changes):
        start = len(done)
        fvc.validate(
            table, "poisson-gamma", feature_sets=["um", "uh", "like"], output=tmp_path, **changes
        )
        return done[start:]

    monkeypatch.setattr(module, "run_task", watched)
    monkeypatch.setattr(fvc.Validation, "save", lambda *args, **options: None)
    with pytest.raises(KeyboardInterrupt):
        run()
    assert run() == ["like"]
    assert run() == []
    assert len(run(calibration="logistic")) == 3
    edited = fvc.read_table(AMI.rows.assign(um=AMI.rows["um"].astype(int) + 1))
    assert "um" in run(fvc.Table(edited.rows, AMI.source))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"protocol": "loo"}, "no protocol 'loo'"),
        ({"repeats": 3}, "only with --protocol split"),
        ({"all_conditions": True}, "needs a table with a 'condition' column"),
        ({"known_condition": "call"}, "no 'condition' column"),
        ({"intervals": True}, "needs hierarchical models"),
        ({"where": "speaker=MEE006,MEE007"}, "at least 6 speakers"),
    ],
)
def test_what_cannot_work_is_refused(options, message):
    with pytest.raises(fvc.RefusalError, match=message):
        fvc.validate(AMI, "poisson-gamma", **options)


def test_too_many_speakers_are_refused_with_the_memory_they_need():
    with pytest.raises(fvc.RefusalError, match=r"10,000 speakers.*80 GB"):
        fvc.validate(fvc.design("counts", ["um"], 10_000).to_frame(), "hierarchical-poisson")


def test_two_systems_are_paired_by_trial_whatever_their_row_order():
    first, second = (
        fvc.validate(AMI, "poisson-gamma", features=each).trials for each in ("um,uh", "um")
    )
    paired = fvc.metrics(first, second.sample(frac=1, random_state=0))
    assert paired["cllr_difference"] == fvc.metrics(first, second)["cllr_difference"]
    assert paired["cllr_difference"]["difference"] == pytest.approx(
        paired["cllr"] - paired["other"]["cllr"]
    )
    assert paired["cllr_difference"]["interval"][1] < 0
    with pytest.raises(fvc.RefusalError, match="do not have the same trials"):
        fvc.metrics(first, second.iloc[1:])
