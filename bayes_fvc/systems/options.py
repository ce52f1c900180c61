"""The options that `validate`, `fit`, `score`, `check` and `rank` share."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import wraps
from typing import Any, TypedDict, cast

from bayes_fvc.data.selection import Where
from bayes_fvc.systems.corpus import Prepared, prepare
from bayes_fvc.systems.parts import Features, Parts
from bayes_fvc.systems.settings import Settings


class Options(TypedDict, total=False):
    """Two choose what is read from the tables. The rest are `Settings`, and None asks for none."""

    where: Where
    columns: Mapping[str, str] | None
    known_condition: str | None
    questioned_condition: str | None
    known_seconds: float | None
    questioned_seconds: float | None
    calibration: str | None
    seed: int | None


def takes_options[F: Callable](function: F) -> F:
    """Spell out a function's `**options` for `help`, and reject any other keyword."""
    own = inspect.signature(function)
    shared = [
        inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for name, kind in Options.__annotations__.items()
    ]
    signature = own.replace(parameters=[*list(own.parameters.values())[:-1], *shared])

    @wraps(function)
    def checked(*args: Any, **keywords: Any) -> Any:
        signature.bind(*args, **keywords)
        return function(*args, **keywords)

    checked.__signature__ = signature  # type: ignore[attr-defined]
    return cast(F, checked)


def settings_among(options: Options) -> dict[str, Any]:
    """Keep the options that are fields of `Settings`."""
    return {name: value for name, value in options.items() if name not in ("where", "columns")}


def plan(
    parts: Parts,
    features: Features,
    seconds: float | None,
    options: Options,
    **further: Any,
) -> tuple[Prepared, Settings]:
    """Return the recordings that the options select, and their settings with `further` ones."""
    settings = Settings.of(parts.spec, **settings_among(options), **further)
    where, columns = options.get("where"), options.get("columns")
    prepared = prepare(parts.spec, parts.tables, features, where, seconds, columns)
    return replace(prepared, notes=(*parts.notes, *prepared.notes)), settings
