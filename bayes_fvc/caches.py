"""Somewhere to keep compiled code and fonts, when the home folder cannot be written.

PyTensor, numba and Matplotlib read these settings when they are imported, and worker processes
inherit them. Nothing changes where the usual folders can be written.
"""

import atexit
import os
import shutil
import stat
import sys
import warnings
from functools import cache
from pathlib import Path

from bayes_fvc.lazy import Library

shlex = Library("shlex")
tempfile = Library("tempfile")


def keep_caches_writable() -> None:
    """Move each cache that cannot be written to a temporary folder of the user's own."""
    try:
        _move_caches()
    except OSError as error:
        warnings.warn(
            f"Neither the home folder nor a temporary folder can be written ({error}), so no model "
            "can be compiled and no plot drawn. Set TMPDIR to a folder that can.",
            stacklevel=2,
        )


def _move_caches() -> None:
    try:
        home = Path.home()
    except RuntimeError:
        # A container may run as a user who has no account. PyTensor and ArviZ need some home.
        os.environ["HOME"] = str(home := _private_folder())
    caches = Path(os.environ.get("XDG_CACHE_HOME") or home / ".cache")
    settings = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    usual = {
        "NUMBA_CACHE_DIR": [caches / "numba"],
        "MPLCONFIGDIR": [caches / "matplotlib", settings / "matplotlib"],
    }
    for variable, folders in usual.items():
        chosen = os.environ.get(variable)
        if not all(map(_can_write, [Path(chosen)] if chosen else folders)):
            os.environ[variable] = str(_private_folder() / folders[0].name)
            if variable == "NUMBA_CACHE_DIR" and "numba" in sys.modules:
                sys.modules["numba"].config.reload_config()
    flags = os.environ.get("PYTENSOR_FLAGS", "")
    if "base_compiledir" not in flags and not _can_write(home / ".pytensor" / "numba"):
        folder = shlex.quote(str(_private_folder() / "pytensor"))
        os.environ["PYTENSOR_FLAGS"] = f"{flags},base_compiledir={folder}".lstrip(",")


def _can_write(folder: Path) -> bool:
    """Say whether the folder can be written, or else made."""
    existing = (place for place in (folder, *folder.parents) if os.access(place, os.F_OK))
    nearest = next(existing, folder)
    return os.access(nearest, os.W_OK | os.X_OK) and nearest.is_dir()


@cache
def _private_folder() -> Path:
    """Return a folder that nobody else can enter, since what is cached in it is run as code."""
    if hasattr(os, "getuid"):
        # Under a fixed name, one run's compiling serves the next.
        folder = Path(tempfile.gettempdir(), f"bayes-fvc-{os.getuid()}")
        if not os.path.lexists(folder):
            folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
        is_own = stat.S_ISDIR(found.st_mode) and found.st_uid == os.getuid()
        if is_own and found.st_mode & 0o777 == 0o700:
            return folder
    folder = Path(tempfile.mkdtemp(prefix="bayes-fvc-"))
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder
