"""The commands as a user runs them."""

import json
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main

AMI = Path(fvc.__file__).parent / "data" / "corpora" / "ami-men-120s.csv"


@pytest.fixture
def run(capsys):
    def command(*arguments, status=0):
        assert main([str(each) for each in arguments]) == status
        return capsys.readouterr()

    return command


def test_validate_and_metrics_agree(run, tmp_path):
    printed = run(
        "validate", AMI, "--model", "poisson-gamma", "--features", "um,uh", "--json", "-o", tmp_path
    )
    (system,) = json.loads(printed.out)["systems"]
    assert {
        "model",
        "features",
        "cllr",
        "cllr_raw",
        "cllr_min",
        "eer",
        "n_same",
        "n_different",
    } <= set(system)
    measured = json.loads(run("metrics", tmp_path / "trials.csv", "--json").out)
    for name in ("cllr", "cllr_min", "eer", "n_same", "intervals"):
        assert measured[name] == system[name]
    assert (
        f"{system['cllr']:.3f}"
        in run("metrics", tmp_path / "trials.csv", tmp_path / "trials.csv").out
    )


def test_fit_then_score(run, tmp_path):
    held_out = "MEE006,MEE007"
    printed = run(
        "fit",
        AMI,
        "--model",
        "poisson-gamma",
        "--where",
        f"speaker!={held_out}",
        "-o",
        tmp_path / "system.nc",
    )
    assert "Left out 2 speakers and 4 recordings" in printed.out
    run(
        "score",
        tmp_path / "system.nc",
        AMI,
        "--where",
        f"speaker={held_out}",
        "-o",
        tmp_path / "scores.csv",
    )
    scores = pd.read_csv(tmp_path / "scores.csv")
    assert (len(scores), scores["same_speaker"].sum()) == (12, 4)


def test_infinite_lrs_give_strict_json(run, tmp_path):
    (tmp_path / "scores.csv").write_text("Same_Speaker;log10_lr\nTRUE;-Inf\nTRUE;1,5\nFALSE;-Inf\n")
    printed = run("metrics", tmp_path / "scores.csv", "--json").out
    assert json.loads(printed, parse_constant=pytest.fail)["cllr"] == float("inf")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1,0.5\n0,nan\n", "row 3, column 'log10_lr'"),
        ("1,0.5\n1,2\n", "different-speaker"),
        ("1,0.5\n2,1\n", "neither 1 nor 0"),
    ],
)
def test_metrics_refuses_what_it_cannot_measure(run, tmp_path, text, message):
    (tmp_path / "scores.csv").write_text(f"same_speaker,log10_lr\n{text}")
    assert message in run("metrics", tmp_path / "scores.csv", status=2).err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["validate", "absent.csv", "--model", "mvkd"], "absent.csv"),
        (["validate", AMI, "--model", "mvkd"], "no column of measurements"),
        (["validate", AMI, "--model", "poisson-gamma", "--jobs", "0"], "--jobs"),
        (["validate", AMI, "--model", "poisson-gamma", "--columns", "x"], "takes pairs like"),
        (["fit", AMI, "--model", "poisson-gamma", "-o", AMI], "is also an input"),
        (["fit", AMI, "--model", "poisson-gamma", "-o", AMI.parent], "is a folder"),
        (["score", AMI, AMI, "-o", "scores.csv"], "not a system file"),
    ],
)
def test_a_refusal_is_one_line_on_standard_error(run, arguments, message):
    printed = run(*arguments, status=2)
    assert (printed.out, printed.err.count("\n")) == ("", 1)
    assert message in printed.err


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        (["--help"], "numpy"),
        (["validate", str(AMI), "--model", "poisson-gamma", "--features", "um"], "pytensor"),
        (
            [
                "score",
                "tests/systems/format_2/system.nc",
                *sorted(map(str, Path("tests/systems/format_2").glob("simulated-*"))),
                "-o",
                "{}/scores.csv",
            ],
            "pytensor",
        ),
    ],
    ids=["help", "closed form", "scoring"],
)
def test_work_that_samples_nothing_never_imports_pymc(arguments, unwanted, tmp_path):
    command = [
        sys.executable,
        "-X",
        "importtime",
        "-m",
        "bayes_fvc",
        *(each.format(tmp_path) for each in arguments),
    ]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "bayes_fvc.cli" in imported
    assert unwanted not in imported
    assert "pymc" not in imported
