"""A read-only package and home folder, as in a laboratory's container."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import bayes_fvc

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX permissions")

SETTINGS = """
import json, os, bayes_fvc
names = ("NUMBA_CACHE_DIR", "MPLCONFIGDIR", "PYTENSOR_FLAGS")
print(json.dumps({name: os.environ[name] for name in names if name in os.environ}))
"""
USE_EVERY_CACHE = """
import numba  # a user's program may import it first
import bayes_fvc.closed_form.gamma_search
import arviz, matplotlib, pytensor, pytensor.link.numba.cache
assert not bayes_fvc.__file__.startswith(%r)
print(matplotlib.get_cachedir(), pytensor.config.compiledir, numba.config.CACHE_DIR, sep="\\n")
"""


@pytest.fixture
def run(tmp_path):
    """Run Python with a read-only copy of the package, and a read-only home folder."""
    command = [sys.executable]
    if os.getuid() == 0:
        if not shutil.which("setpriv"):
            pytest.skip("root ignores permissions")
        command = ["setpriv", "--bounding-set=-all", "--inh-caps=-all", *command]
    package = tmp_path / "site" / "bayes_fvc"
    source = Path(bayes_fvc.__file__).parent
    shutil.copytree(source, package, ignore=shutil.ignore_patterns("__pycache__", "corpora"))
    (tmp_path / "home").mkdir()
    (tmp_path / "temporary, shared").mkdir()
    locked = [tmp_path / "home", package, *(path for path in package.rglob("*") if path.is_dir())]
    for folder in locked:
        folder.chmod(0o555)

    def python(code, **variables):
        places = {"HOME": "home", "TMPDIR": "temporary, shared", "PYTHONPATH": "site"}
        variables = {name: tmp_path / place for name, place in places.items()} | variables
        variables |= {name: os.environ.get(name, "") for name in ("PATH", "LD_LIBRARY_PATH")}
        done = subprocess.run(
            [*command, "-c", code], env=variables, cwd=tmp_path, capture_output=True, text=True
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout

    yield python
    for folder in locked:
        folder.chmod(0o755)


@pytest.fixture
def usual(tmp_path):
    return tmp_path / "temporary, shared" / f"bayes-fvc-{os.getuid()}"


def test_caches_go_to_a_private_folder(run, usual):
    places = run(USE_EVERY_CACHE % bayes_fvc.__file__).splitlines()
    assert [Path(place).is_relative_to(usual.resolve()) for place in places] == [True] * 3
    assert usual.stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("trap", ["open to others", "link"])
def test_a_folder_that_others_may_have_filled_is_not_used(run, usual, tmp_path, trap):
    if trap == "link":
        (tmp_path / "elsewhere").mkdir(mode=0o700)
        usual.symlink_to(tmp_path / "elsewhere")
    else:
        usual.mkdir()
        usual.chmod(0o777)
    used = Path(json.loads(run(SETTINGS))["NUMBA_CACHE_DIR"]).parent
    assert used.parent == usual.parent
    assert used != usual
    assert not used.exists()


def test_folders_that_can_be_written_are_left_alone(run, tmp_path):
    assert json.loads(run(SETTINGS, HOME=tmp_path)) == {}
    chosen = {
        "NUMBA_CACHE_DIR": str(tmp_path / "a"),
        "MPLCONFIGDIR": str(tmp_path / "b"),
        "PYTENSOR_FLAGS": f"base_compiledir={tmp_path / 'c'}",
    }
    assert json.loads(run(SETTINGS, **chosen)) == chosen


def test_other_flags_are_kept(run):
    flags = json.loads(run(SETTINGS, PYTENSOR_FLAGS="cxx="))["PYTENSOR_FLAGS"]
    assert flags.startswith("cxx=,base_compiledir=")
