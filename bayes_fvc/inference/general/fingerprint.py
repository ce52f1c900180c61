"""A hash of a function that has no file, from its code and from all that the code refers to."""

import hashlib
import sysconfig
from collections.abc import Iterator, Mapping
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

import numpy as np

_LIBRARIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "purelib", "platlib"))


def function_hash(function: Any) -> str:
    """Return a hash that a function's name, its line numbers and the process do not change."""
    return hashlib.sha256("\n".join(_described(function, set())).encode()).hexdigest()


def _described(value: Any, seen: set[int]) -> Iterator[str]:
    inner: list[Any] = []
    if value is None or isinstance(value, str | bytes | complex | float | int | np.generic):
        yield repr(value)
    elif isinstance(value, np.ndarray):
        yield repr(value.tolist())
    elif isinstance(value, set | frozenset):
        yield from sorted("\n".join(_described(each, seen)) for each in value)
    elif isinstance(value, list | tuple | Mapping):
        yield f"{len(value)} items"
        inner = [*value.items()] if isinstance(value, Mapping) else [*value]
    elif isinstance(value, CodeType):
        inner = [value.co_code, value.co_names, value.co_consts]
    elif isinstance(value, partial):
        inner = [value.func, value.args, value.keywords]
    elif isinstance(value, MethodType):
        inner = [value.__func__, getattr(value.__self__, "__dict__", None)]
    elif _is_users_function(value) and id(value) not in seen:
        seen.add(id(value))
        names = (name for name in _names(value.__code__) if name in value.__globals__)
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        inner = [value.__code__, value.__defaults__, value.__kwdefaults__, cells]
        inner += [value.__globals__[name] for name in names]
    else:  # what such an object holds is left to the check of the model's density
        yield getattr(value, "__name__", type(value).__name__)
    for each in inner:
        yield from _described(each, seen)


def _is_users_function(value: Any) -> bool:
    return isinstance(value, FunctionType) and not value.__code__.co_filename.startswith(_LIBRARIES)


def _names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for each in code.co_consts:
        if isinstance(each, CodeType):
            yield from _names(each)
