"""What reproduces a result, in a form that JSON and netCDF can hold."""

import hashlib
import json
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import asdict, is_dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

_PACKAGES = ("bayes-fvc", "pymc", "pytensor", "nutpie", "arviz", "numpy", "scipy", "numba")


@cache
def versions() -> dict[str, str]:
    """Return the versions of the packages that the numbers depend on."""
    return {name: version(name) for name in _PACKAGES}


def plain(value: Any) -> Any:
    """Turn arrays and records into JSON's types. An undefined number becomes None."""
    if is_dataclass(value) and not isinstance(value, type):
        return plain(asdict(value))
    if isinstance(value, Mapping):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return None if isinstance(value, float) and math.isnan(value) else value


def without_folders(value: Any, files: Iterable[str]) -> Any:
    """Cut each of these paths down to its name, in any text within lists, tuples and dicts.

    A folder's name can tell whose case it is, and results get passed on.
    """
    names = {
        written: PureWindowsPath(path).name  # which knows both kinds of slash
        for path in files
        for written in (path, str(Path(path)))
    }
    if not names:
        return value
    paths = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def cut(item: Any) -> Any:
        if isinstance(item, dict):
            return {key: cut(each) for key, each in item.items()}
        if isinstance(item, list | tuple):
            return type(item)(map(cut, item))
        return paths.sub(lambda found: names[found[0]], item) if isinstance(item, str) else item

    return cut(value)


def to_json(value: Any, indent: int | None = None) -> str:
    """Return strict JSON. JSON has no infinity, so 1e999, which readers take as one, stands in."""
    text = json.JSONEncoder(indent=indent, ensure_ascii=False).iterencode(plain(value))
    # The encoder yields each number in a piece of its own, so text is never touched.
    return "".join(
        piece.replace("Infinity", "1e999") if '"' not in piece else piece for piece in text
    )


def save_json(value: Any, path: Path) -> None:
    """Write strict JSON, to a path that an `Output` gave."""
    path.write_text(to_json(value, indent=2), encoding="utf-8", errors="replace")


def digest(arrays: Iterable[np.ndarray]) -> str:
    """Hash arrays by their content, in a way that survives a trip through netCDF."""
    state = hashlib.sha256()
    for array in arrays:
        if array.dtype.kind in "OUT":
            state.update("\0".join(array.ravel().tolist()).encode())
        else:
            state.update(np.ascontiguousarray(array).tobytes())
    return state.hexdigest()
