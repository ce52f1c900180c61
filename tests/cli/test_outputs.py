"""No command or `save` loses a file, or discloses one or its folder."""

import os
import signal
import stat
from itertools import permutations
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.atomic import replacing_together
from bayes_fvc.cli.main import main
from bayes_fvc.report import html
from tests.casework.corpora import KNOWN, QUESTIONED, counts, f0, said

PRIVATE = "R v Doe"
MODEL = ["--model", "poisson-gamma"]


@pytest.fixture(scope="module")
def inputs(tmp_path_factory):
    """Simulated inputs, in a folder whose name must reach no output."""
    folder = tmp_path_factory.mktemp("inputs") / PRIVATE
    folder.mkdir()
    tables = {
        # Without a 'seconds' column, a note names the table.
        "reference": counts(14).drop(columns="seconds"),
        "f0-reference": f0(14),
        "new": counts(2, seed=1, prefix="new"),
        "known": KNOWN,
        "questioned": QUESTIONED,
        "other": said([4, 5], [5, 4]),
        "manifest": pd.DataFrame({"file": [folder / "talk.txt"], "speaker": ["a"]}),
    }
    for name, table in tables.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    (folder / "talk.txt").write_text("so um I went to the uh shop and back " * 12)
    fvc.fit(folder / "reference.csv", "poisson-gamma").save(folder / "system.nc")
    return folder


@pytest.fixture(scope="module")
def commands(inputs):
    reference, system = inputs / "reference.csv", inputs / "system.nc"
    case = ["compare", system, "--known", inputs / "known.csv", "--questioned"]
    return {
        "fit": ["fit", reference, *MODEL],
        "score": ["score", system, inputs / "new.csv"],
        "extract": [
            "extract",
            "counts",
            inputs / "talk.txt",
            "--manifest",
            inputs / "manifest.csv",
        ],
        "validate": ["validate", reference, *MODEL],
        "check": ["check", reference, *MODEL, "--costs", "none"],
        "rank": ["rank", inputs / "f0-reference.csv", "--model=mvkd", "--model=two-level-normal"],
        "compare": [*case, inputs / "questioned.csv"],
        "another case": [*case, inputs / "other.csv"],
        "demo": ["demo"],
    }


FILES = ("fit", "score", "extract")
FOLDERS = ("validate", "check", "rank", "compare", "another case")


@pytest.fixture(scope="module")
def earlier(commands, tmp_path_factory):
    """What each command wrote."""
    folder = tmp_path_factory.mktemp("earlier")
    paths = {name: folder / (f"{name}.csv" if name in FILES else name) for name in FILES + FOLDERS}
    for name, path in paths.items():
        assert main([*map(str, commands[name]), "-o", str(path)]) == 0
    return paths


@pytest.fixture
def run(commands, capsys):
    def command(name, output, *more, status=0):
        assert main([*map(str, [*commands[name], "-o", output, *more])]) == status
        return capsys.readouterr().err

    return command


@pytest.fixture
def no_work(monkeypatch):
    """Fail if any command gets as far as fitting, scoring or measuring."""
    for start in [
        "demonstration.run_all",
        "systems.score.load_system",
        "features.counts.read_words",
        "studies.validate.run_tasks",
        "checks.checking.judge_assumptions",
        "checks.ranking.run_all",
        "casework.compare.match",
        "systems.system.fit_prepared",  # last, or modules imported later would keep the patch
    ]:
        monkeypatch.setattr(f"bayes_fvc.{start}", lambda *_, **__: pytest.fail("work began"))


def contents(path):
    files = [path] if path.is_file() else [each for each in path.rglob("*") if each.is_file()]
    return {file.relative_to(path): file.read_bytes() for file in files}


def copied(source, tmp_path):
    target = tmp_path / source.name
    for name, content in contents(source).items():
        (target / name).parent.mkdir(exist_ok=True, parents=True)
        (target / name).write_bytes(content)
    return target


@pytest.mark.parametrize(
    ("first", "second"),
    [*permutations(FILES, 2), *permutations(FOLDERS, 2), *((name, "demo") for name in FOLDERS)],
)
def test_no_command_replaces_anothers_output(first, second, earlier, run, no_work):
    before = contents(earlier[first])
    assert "--overwrite" in run(second, earlier[first], status=2)
    assert contents(earlier[first]) == before


@pytest.mark.parametrize("name", [*FILES, *FOLDERS, "demo"])
def test_a_strangers_file_is_kept(name, run, tmp_path, no_work):
    own = tmp_path / ("table.csv" if name in FILES else "report.html")
    own.write_text("speaker,recording,um\na,1,3\n")
    assert f"{own} exists" in run(name, own if name in FILES else tmp_path, status=2)
    own.chmod(0o444)
    assert "read-only" in run(name, own if name in FILES else tmp_path, "--overwrite", status=2)
    assert contents(tmp_path) == {Path(own.name): b"speaker,recording,um\na,1,3\n"}


@pytest.mark.parametrize("name", [*FILES, *FOLDERS[:-1]])
def test_a_rerun_keeps_permissions_and_other_files(name, earlier, run, tmp_path):
    output = copied(earlier[name], tmp_path)
    files = [output] if name in FILES else [each for each in output.iterdir() if each.is_file()]
    for file in files:
        file.chmod(0o600)
        os.utime(file, (0, 0))
    (files[0].parent / "notes.txt").write_text("mine")
    before = set(tmp_path.rglob("*"))
    run(name, output)
    assert set(tmp_path.rglob("*")) == before
    assert {stat.S_IMODE(file.stat().st_mode) for file in files} == {0o600}
    assert all(file.stat().st_mtime > 0 for file in files)


@pytest.mark.parametrize(("first", "second"), [("extract", "fit"), ("compare", "another case")])
def test_overwrite_replaces_anything_else(first, second, earlier, run, tmp_path):
    output = copied(earlier[first], tmp_path)
    run(second, output, "--overwrite")
    run(first, output, status=2)


def test_an_input_is_never_replaced_under_any_name(inputs, run, tmp_path, no_work):
    for name, table in [("fit", "reference"), ("score", "new"), ("extract", "manifest")]:
        (link := tmp_path / f"{name}.csv").symlink_to(inputs / f"{table}.csv")
        assert "is also an input" in run(name, link, "--overwrite", status=2)
    (tmp_path / "trials.csv").hardlink_to(inputs / "reference.csv")
    with pytest.raises(fvc.RefusalError, match="is also an input"):
        table = fvc.read_table(inputs / "reference.csv")
        fvc.validate(table, "poisson-gamma", output=tmp_path, overwrite=True)


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_an_extracted_table_is_known_in_every_format(suffix, run, tmp_path):
    run("extract", tmp_path / f"counts{suffix}")
    run("extract", tmp_path / f"counts{suffix}")
    assert main(["extract", "f0", "absent.wav", "-o", str(tmp_path / f"counts{suffix}")]) == 2


def test_a_column_added_to_an_extracted_table_is_not_lost(earlier, run, tmp_path):
    pd.read_csv(earlier["extract"]).assign(sex="M").to_csv(tmp_path / "counts.csv", index=False)
    assert "--overwrite" in run("extract", tmp_path / "counts.csv", status=2)


def test_a_folders_trials_are_not_taken_for_scores(earlier, run):
    assert "--overwrite" in run("score", earlier["compare"] / "trials.csv", status=2)


def test_save_follows_the_same_rules(inputs, earlier, tmp_path):
    system, study = fvc.load_system(inputs / "system.nc"), fvc.load_validation(earlier["validate"])
    folder = copied(earlier["compare"], tmp_path)
    # The same case, though its system is now an object and its file has another name.
    (tmp_path / "renamed.csv").write_bytes((inputs / "known.csv").read_bytes())
    fvc.compare(system, tmp_path / "renamed.csv", inputs / "questioned.csv").save(folder)
    other = fvc.compare(system, inputs / "known.csv", inputs / "other.csv")
    table = copied(earlier["score"], tmp_path)
    saves = [(other.save, folder), (study.save, folder), (system.save, table)]
    for save, path in [*saves, (study.save_netcdf, table)]:
        before = contents(path)
        with pytest.raises(fvc.RefusalError, match="overwrite=True"):
            save(path)
        assert contents(path) == before
        save(path, overwrite=True)
        assert contents(path) != before


def test_ctrl_c_while_drawing_leaves_the_earlier_folder(earlier, run, tmp_path, monkeypatch):
    def interrupt(*_, **__):
        raise KeyboardInterrupt

    folder = copied(earlier["compare"], tmp_path)
    monkeypatch.setattr(html, "_environment", interrupt)
    run("another case", folder, "--overwrite", status=130)
    assert contents(folder) == contents(earlier["compare"])


@pytest.mark.parametrize("step", range(5))
@pytest.mark.parametrize("mishap", ["full disk", "ctrl-c"])
def test_files_are_replaced_together_or_not_at_all(mishap, step, tmp_path, monkeypatch):
    for name in "ab":
        (tmp_path / name).write_text("old")
    replace, steps = os.replace, iter(range(100))

    def unlucky(source, target):
        if next(steps) == step:
            if mishap == "full disk":
                raise OSError
            signal.raise_signal(signal.SIGINT)
        replace(source, target)

    monkeypatch.setattr(os, "replace", unlucky)
    usual = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises((OSError, KeyboardInterrupt)), replacing_together(tmp_path, "abc") as new:
        for name in "abc":
            (new / name).write_text("new")
    assert signal.signal(signal.SIGINT, usual) is signal.default_int_handler
    found = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert found == (
        dict.fromkeys("abc", "new") if mishap == "ctrl-c" else dict.fromkeys("ab", "old")
    )


def test_the_rows_kept_for_resuming_are_private(earlier):
    assert stat.S_IMODE((earlier["validate"] / "rows").stat().st_mode) == 0o700


def test_a_plot_replaces_only_a_plot(tmp_path, capsys):
    time = np.arange(1200) / 100
    hertz = 120 + 10 * np.sin(3 * time) + np.random.default_rng(0).normal(size=1200)
    pd.DataFrame({"time": time, "f0": hertz}).to_csv(tmp_path / "a.csv", index=False)
    command = ["extract", "f0", tmp_path / "a.csv", "-o", tmp_path / "f0.csv", "--plots", tmp_path]
    assert [main(list(map(str, command))) for _ in range(2)] == [0, 0]
    (tmp_path / "a.png").write_bytes(b"a photograph")
    assert main(list(map(str, command))) == 2
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "a.png").read_bytes() == b"a photograph"


def test_a_link_still_points_at_the_new_file(earlier, run, tmp_path):
    real = copied(earlier["fit"], tmp_path)
    (tmp_path / "link.nc").symlink_to(real)
    run("fit", tmp_path / "link.nc", "--features", "um")
    assert (tmp_path / "link.nc").is_symlink()
    assert fvc.load_system(real).about["features"] == ["um"]


@pytest.mark.parametrize("name", FILES + FOLDERS)
def test_inputs_are_named_without_their_folders(name, earlier):
    stored = b"".join(contents(earlier[name]).values())
    assert PRIVATE.encode() not in stored
    assert name == "score" or (b"talk.txt" if name == "extract" else b"reference.csv") in stored
