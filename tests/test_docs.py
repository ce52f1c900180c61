"""The README's and the docs' shell and Python blocks run, a page at a time in a scratch folder.

A block that cannot run here has a comment on the line before it, which gives the reason:

    <!-- not run: needs a cluster -->

The folder has the checkout's `bayes_fvc`, `examples` and `models`, and simulated stand-ins for a
user's `recordings/`, `transcripts/`, `manifest.xlsx` and `replicates.csv`. A shell block may have
`bayes-fvc` and `python SCRIPT` lines, with or without `uv run`. Lines that install or test the
package are passed over.
"""

import re
import runpy
import shlex
import shutil
import sys
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from examples.from_recordings.make_corpus import make_corpus

ROOT = Path(__file__).parents[1]
DOCS = sorted((ROOT / "docs").glob("*.md"))
BLOCK = re.compile(r"^(<!-- not run: \S.*? -->\n+)?```(\w*)[^\n]*\n((?s:.*?))^```$", re.MULTILINE)
SHELLS = ("sh", "bash", "shell")
SETTING_UP = re.compile(
    r"(python3? -m )?(pip|venv|pytest) |uv (sync|pip|venv|tool) |git clone |source "
    r"|(pytest|ruff|mypy|zensical|(\./)?\.ci/run) "
)


def blocks(page):
    found = BLOCK.findall(page.read_text(encoding="utf-8"))
    runs = (*SHELLS, "python")
    return [(language, code) for mark, language, code in found if language in runs and not mark]


def commands(code):
    lines = (shlex.split(line, comments=True) for line in code.replace("\\\n", " ").splitlines())
    return [words[2:] if words[:2] == ["uv", "run"] else words for words in lines if words]


@pytest.fixture(scope="module")
def users_files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("user")
    make_corpus(folder / "recordings", speakers=1, turns=4)
    shutil.copytree(folder / "recordings", folder / "transcripts")
    files = [path.name for path in (folder / "recordings").glob("*.wav")]
    manifest = pd.DataFrame({"file": files, "speaker": "sim01", "tier": "subject"})
    manifest.to_excel(folder / "manifest.xlsx", index=False)
    fvc.example("librispeech-30s").rows.to_csv(folder / "replicates.csv", index=False)
    return folder


@pytest.fixture(scope="module")
def run_command(tmp_path_factory):
    demonstrated = tmp_path_factory.mktemp("demo")

    def run(words):
        if words[:2] == ["bayes-fvc", "demo"] and words[2:3] in ([], ["-o"]):
            # The demo is slow and always the same, so the pages share one run of it.
            if not any(demonstrated.iterdir()):
                run(["bayes-fvc", "demo", "--output", str(demonstrated)])
            shutil.copytree(demonstrated, words[3] if words[3:] else "bayes-fvc-demo")
        elif words[0] == "bayes-fvc":
            assert status_of(main, [*words[1:], "--jobs", "1"]) == 0, shlex.join(words)
        elif not SETTING_UP.match(f"{' '.join(words)} "):
            assert words[0] in ("python", "python3"), f"Mark as not run: {shlex.join(words)}"
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(sys, "argv", words[1:])
                assert status_of(run_script, words[1]) == 0, shlex.join(words)

    return run


def run_script(path):
    runpy.run_path(path, run_name="__main__")


def status_of(function, argument):
    try:
        return function(argument) or 0
    except SystemExit as stop:
        return stop.code or 0


@pytest.mark.parametrize(
    "page", [page for page in (ROOT / "README.md", *DOCS) if blocks(page)], ids=lambda p: p.name
)
def test_the_code_of_a_page_runs(page, users_files, run_command, tmp_path, monkeypatch, capsys):
    shutil.copytree(users_files, tmp_path, dirs_exist_ok=True)
    for name in ("bayes_fvc/data/corpora", "examples", "models"):
        shutil.copytree(ROOT / name, tmp_path / name)
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    with fvc.workers(jobs=1):
        for language, code in blocks(page):
            if language == "python":
                exec(compile(code, str(page), "exec"), names)
                continue
            for words in commands(code):
                run_command(words)
    for report in re.findall(r"^Open (\S+\.html)\.$", capsys.readouterr().out, re.MULTILINE):
        assert Path(report).is_file()


def test_the_first_case_takes_five_commands_or_fewer():
    page = (ROOT / "docs" / "first-case.md").read_text(encoding="utf-8")
    steps = commands(BLOCK.findall(page)[0][2])
    assert len(steps) <= 5
    assert steps[-1][:2] == ["bayes-fvc", "compare"] and "-o" in steps[-1]


def test_the_navigation_has_every_page():
    navigation = tomllib.loads((ROOT / "zensical.toml").read_text())["project"]["nav"]
    assert set(re.findall(r"[\w-]+\.md", str(navigation))) == {page.name for page in DOCS}


def test_the_api_page_has_every_public_name():
    page = (ROOT / "docs" / "api.md").read_text(encoding="utf-8")
    assert [name for name in fvc.__all__ if not re.search(rf"`{name}[`(]", page)] == []
