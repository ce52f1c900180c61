"""What a command loads before it works, and that its options are its function's."""

import inspect
import subprocess
import sys

import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main

LOADED = """
import sys
from bayes_fvc.cli.main import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""


def loaded(*arguments):
    command = [sys.executable, "-c", LOADED, *map(str, arguments)]
    return set(subprocess.check_output(command, text=True).splitlines()[-1].split())


def test_compare_loads_neither_the_sampler_nor_the_plots(tmp_path):
    rows = fvc.example("ami-men-120s").rows
    speakers = rows["speaker"].unique()
    reference = rows[rows["speaker"].isin(speakers[1:31])]
    fvc.fit(reference, "hierarchical-poisson", features="um").save(tmp_path / "system.nc")
    sides, own = [], rows[rows["speaker"] == speakers[0]].groupby("recording")
    for side, (_, recording) in zip(("known", "questioned"), own, strict=True):
        recording.to_csv(tmp_path / f"{side}.csv", index=False)
        sides += [f"--{side}", tmp_path / f"{side}.csv"]
    modules = loaded("compare", tmp_path / "system.nc", "--verbatim", *sides)
    assert "bayes_fvc.inference.ratios" in modules
    assert not modules & {"pymc", "pytensor", "nutpie", "arviz", "matplotlib"}


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("validate t.csv --model m --features a --jobs 1", {"feature_sets": ["a"]}),
        ("rank t.csv --model m --model n --no-sensitivity", {"sensitivity": False}),
        ("check t.csv --known-seconds 30", {"known_seconds": 30}),
        ("fit t.csv --model m -o s.nc --columns a=b", {"columns": {"a": "b"}}),
        ("score s.nc t.csv -o o.csv --seed 0", {"seed": 0}),
        ("compare s.nc --known k.csv --questioned q.csv --score 2", {"scores": [2.0]}),
        ("metrics a.csv b.csv", {"other": "b.csv"}),
        ("demo --json", {"output": "bayes-fvc-demo"}),
    ],
)
def test_a_command_passes_on_its_options(command, expected, monkeypatch, tmp_path):
    name, passed = command.split()[0], {}
    signature = inspect.signature(getattr(fvc, name))

    def called(**keywords):
        passed.update(signature.bind(**keywords).arguments)
        raise fvc.RefusalError("far enough")

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(fvc, name, called)
    assert main(command.split()) == 2
    assert {key: passed[key] for key in expected} == expected
