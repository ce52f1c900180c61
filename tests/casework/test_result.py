"""The LR that a case reports, its fusion, its inputs and its command."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.evaluation.bounds import empirical_bounds
from bayes_fvc.evaluation.calibration import fit_calibration
from bayes_fvc.evaluation.scored import ScoredTrials
from examples.from_recordings.make_corpus import make_corpus
from tests.casework.corpora import KNOWN, QUESTIONED, counts, notes, said, voiced


def test_the_lr_is_the_raw_one_calibrated_on_the_matched_trials(plain_counts):
    case = fvc.compare(plain_counts, said([3, 2], [5, 7]), said([5, 3], [4, 4]))
    trials = case.trials
    speakers = (trials[f"{side}_index"].values for side in ("known", "questioned"))
    calibration = fit_calibration(ScoredTrials(*speakers, trials["part_log10_lr"].values))
    raw = np.array([list(case.summary["contributions"].values())])
    assert not case.summary["bounded"]
    assert case.log10_lr == pytest.approx(calibration.apply(raw).item())
    assert case.summary["raw_log10_lr"] == pytest.approx(raw.sum())
    assert case.summary["decibans"] == pytest.approx(10 * np.log10(case.summary["lr"]))


@pytest.mark.parametrize(("questioned", "end"), [(QUESTIONED, 1), (said([0, 1], [14, 12]), 0)])
def test_no_more_is_claimed_than_the_validation_supports(plain_counts, questioned, end):
    case = fvc.compare(plain_counts, KNOWN, questioned)
    bounds = empirical_bounds(case.trials["log10_lr"].values, case.trials["same_speaker"].values)
    assert case.summary["bounded"]
    assert case.log10_lr == case.interval[end] == bounds[end]
    assert abs(case.summary["unbounded_log10_lr"]) > abs(case.log10_lr)
    assert abs(np.log10(case.summary["rounded_lr"])) <= abs(case.log10_lr)


def test_an_lr_beyond_any_float_stays_finite_in_logs():
    system = fvc.fit(counts(seconds=60_000.0, rows=1), "poisson-gamma")
    case = fvc.compare(system, said([9000], [2000], 60_000), said([1000], [12000], 60_000))
    assert -np.inf < case.summary["raw_log10_lr"] < -400
    assert case.log10_lr == case.summary["bounds"][0]


def test_uncertainty_shrinks_with_the_reference_and_is_told_apart(plain_counts):
    larger = fvc.fit(counts(speakers=200), "poisson-gamma")
    small, large = (fvc.compare(each, KNOWN, QUESTIONED).summary for each in (plain_counts, larger))
    for source in ("reference", "calibration"):
        assert 0 < np.ptp(large["uncertainty"][source]) < np.ptp(small["uncertainty"][source])
        assert np.ptp(small["uncertainty"][source]) < np.ptp(small["unbounded_interval"])
    assert small["mcse"] == np.ptp(small["uncertainty"]["monte_carlo"]) == 0


def test_features_are_placed_among_the_matched_trials(plain_counts):
    um = fvc.compare(plain_counts, KNOWN, QUESTIONED).features.iloc[0]
    rates = counts().query("period <= 2").pivot_table("um", "speaker", "recording")
    closer = np.abs(np.sqrt(rates["r1"]) - np.sqrt(rates["r2"])) <= np.sqrt(7) - np.sqrt(6.5)
    assert (um["known"], um["questioned"]) == (7, 6.5)
    assert 100 * (rates["r1"] < 7).mean() <= um["known_percentile"]
    assert um["known_percentile"] <= 100 * (rates["r1"] <= 7).mean()
    assert um["as_close_same"] == pytest.approx(closer.mean())


def test_counts_and_f0_are_fused_beside_their_product(fused, plain_counts, plain_f0, tmp_path):
    voices = [voiced(125, seed=seed) for seed in range(2)]
    case = fvc.compare(fused, [KNOWN, voices[0]], [voices[1], QUESTIONED], output=tmp_path)
    alone = [fvc.compare(plain_counts, KNOWN, QUESTIONED), fvc.compare(plain_f0, *voices)]
    raw = (
        np.array(list(case.summary["contributions"].values())[:2]),
        alone[1].summary["raw_log10_lr"],
    )
    assert case.summary["raw_log10_lr"] == pytest.approx(alone[0].summary["raw_log10_lr"] + raw[1])
    speakers = [case.trials[f"{side}_index"].values for side in ("known", "questioned")]
    by_model = np.hsplit(case.trials["part_log10_lr"].values, [2])
    multiplied = sum(
        fit_calibration(ScoredTrials(*speakers, scores)).apply(np.atleast_2d(own)).item()
        for scores, own in zip(by_model, raw, strict=True)
    )
    assert case.summary["multiplied_log10_lr"] == pytest.approx(multiplied)
    validation = case.summary["validation"]
    assert validation["cllr"] < min(part["cllr"] for part in validation["parts"])
    assert "If multiplied" in (tmp_path / "report.html").read_text()
    with pytest.raises(fvc.RefusalError, match="No questioned file has the system's f0"):
        fvc.compare(fused, [KNOWN, voices[0]], QUESTIONED)


@pytest.fixture
def command(tmp_path, capsys):
    """Run `compare` on a saved system, and return its exit status and what it printed."""

    def run(system, *options):
        system.save(tmp_path / "system.nc")
        arguments = ["compare", str(tmp_path / "system.nc"), *map(str, options)]
        for side, frame in (("known", KNOWN), ("questioned", QUESTIONED)):
            frame.to_csv(tmp_path / f"{side}.csv", index=False)
            arguments += [f"--{side}", str(tmp_path / f"{side}.csv")]
        return main(arguments), capsys.readouterr()

    return run


def test_outside_scores_are_fused_through_the_score_option(command, tmp_path):
    speakers = counts()["speaker"].unique()
    scores = pd.merge(
        pd.DataFrame({"known_speaker": speakers, "known": "r1"}),
        pd.DataFrame({"questioned_speaker": speakers, "questioned": "r2"}),
        how="cross",
    )
    same = scores["known_speaker"] == scores["questioned_speaker"]
    scores["log10_lr"] = np.random.default_rng(0).normal(50 + 20 * same, 10)
    system = fvc.fit([counts(), scores], "poisson-gamma+scores")
    low, high = (
        json.loads(command(system, "--score", score, "--json", "-o", tmp_path)[1].out)
        for score in (35, 70)
    )
    assert low["log10_lr"] < 0 < high["log10_lr"]
    assert "cannot be cut to this case's durations" in " ".join(high["notes"])
    assert "Scores given by other systems: 70" in (tmp_path / "report.html").read_text()
    status, printed = command(system, "--score", 600)
    assert status and "--score 600 is far outside" in printed.err
    for options in ([], ["--score", "nan"], ["--score", 1, "--score", 2]):
        status, printed = command(system, *options)
        assert status and not printed.out and "--score must give" in printed.err


def test_the_command_prints_and_saves_one_json_result(command, plain_counts, tmp_path):
    status, printed = command(plain_counts, "--json", "--population", "Men", "-o", tmp_path / "out")
    result = json.loads(printed.out)
    assert status == 0
    assert {"interval", "bounded", "raw_log10_lr", "raw_interval", "mcse"} <= set(result)
    assert result["log10_lr"] == fvc.compare(plain_counts, KNOWN, QUESTIONED).log10_lr
    assert isinstance(result["bounded"], bool)
    assert result["propositions"]["different_speaker"].endswith("population: Men.")
    assert json.loads((tmp_path / "out" / "case.json").read_text()) == result
    assert fvc.metrics(tmp_path / "out" / "trials.csv")["cllr"] == pytest.approx(
        result["validation"]["cllr"]
    )
    assert {each["side"]: each["sha256"] for each in result["inputs"]} == {
        path.stem: hashlib.sha256(path.read_bytes()).hexdigest() for path in tmp_path.glob("*.*")
    }


def test_the_command_prints_the_statement(command, plain_counts):
    statement = fvc.compare(plain_counts, KNOWN, QUESTIONED).statement
    assert " ".join(command(plain_counts)[1].out.split()).startswith(statement)


@pytest.fixture(scope="module")
def interviews(tmp_path_factory):
    folder = tmp_path_factory.mktemp("interviews")
    make_corpus(folder, speakers=13, turns=3)
    return folder


@pytest.mark.parametrize(
    ("extract", "suffix", "settings", "model", "features"),
    [
        (fvc.extract_counts, "TextGrid", {"period_seconds": 11}, "poisson-gamma", "um,uh"),
        (fvc.extract_f0, "wav", {"replicate_seconds": 4}, "two-level-normal", "modal_log_mean"),
    ],
)
def test_transcripts_and_audio_are_measured_as_the_reference_was(
    interviews, extract, suffix, settings, model, features
):
    with fvc.workers(jobs=1):
        table = extract(
            interviews, pattern="{speaker}_{occasion}", tier="subject", **settings
        ).table
    system = fvc.fit(table, model, features=features, where="speaker!=sim01")
    files = [interviews / f"sim01_day{day}.{suffix}" for day in (1, 2)]
    tiers = {"known_tier": "subject", "questioned_tier": "subject"}
    from_files = fvc.compare(system, *files, **tiers)
    own = [rows for _, rows in table[table["speaker"] == "sim01"].groupby("recording")]
    from_tables = fvc.compare(system, *own)
    assert from_files.summary["raw_log10_lr"] == pytest.approx(from_tables.summary["raw_log10_lr"])
    assert "Nothing shows" not in notes(from_files)
    assert "Nothing shows" in notes(fvc.compare(system, own[0].drop(columns="extraction"), own[1]))
    with pytest.raises(fvc.RefusalError, match="never compared with itself"):
        fvc.compare(system, files[0], files[0], **tiers)
    by_default = extract(files[0], tier="subject").table
    with pytest.raises(fvc.RefusalError, match="Extract both with the same settings"):
        fvc.compare(system, by_default, own[1])
