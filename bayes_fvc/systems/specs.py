"""Models by name, by file or as objects, and fusions of them."""

from __future__ import annotations

import hashlib
import inspect
import runpy
import tomllib
import traceback
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.closed_form.poisson_gamma import PoissonGamma
from bayes_fvc.closed_form.two_level_normal import TwoLevelNormal
from bayes_fvc.data.reading import MEGABYTE, check_file, read_text
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.hierarchical.ltf0 import HierarchicalLtf0
from bayes_fvc.hierarchical.multinomial import HierarchicalMultinomial
from bayes_fvc.hierarchical.poisson import HierarchicalPoisson
from bayes_fvc.hierarchical.timing import HierarchicalTiming
from bayes_fvc.hierarchical.vocabulary import HierarchicalVocabulary
from bayes_fvc.inference import general
from bayes_fvc.scoring import Model
from bayes_fvc.systems.external import ExternalScores

type ModelLike = str | Path | Model | Spec | Callable[..., Any] | tuple[ModelLike, ...]

BUILT_IN: dict[str, type[Model]] = {
    model.name: model
    for model in (
        PoissonGamma,
        Mvkd,
        TwoLevelNormal,
        HierarchicalPoisson,
        HierarchicalMultinomial,
        HierarchicalLtf0,
        HierarchicalTiming,
        HierarchicalVocabulary,
        ExternalScores,
    )
}
# What a model file may set besides its model, with each value's type.
_FILE_KEYS: dict[str, Any] = {
    "model": str,
    "options": dict,
    "priors": dict,
    "features": list | str,
    "seconds": int | float,
    "protocol": str,
    "pairs": str,
    "calibration": str,
    "bounded": bool,
}
_code_hashes: dict[type, str] = {}
_from_classes: dict[tuple[Path, str], Model] = {}


@dataclass(frozen=True)
class Spec:
    """The models that a system fuses, and the settings that its model files ask for."""

    name: str
    models: tuple[Model, ...]
    defaults: Mapping[str, Any] = field(default_factory=dict)
    # The features that each model's file names, if it does.
    features: tuple[Any, ...] = (None,)
    # Each part's kind of evidence, where the tables came under those names.
    evidence: tuple[str, ...] = ()

    def describe(self) -> list[dict[str, Any]]:
        """Return what rebuilds each model, and for a user's model the hash of its code."""
        return [
            {"model": model.name, "code_sha256": _code_hash(model), **model.settings()}
            for model in self.models
        ]


def resolve(model: ModelLike) -> Spec:
    """Read a name, `name:option=value`, a `.toml` or `.py` file, an object, or a fusion.

    An object may be a function of `data` that returns a PyMC model. A fusion is `"A+B"` or a tuple.
    """
    if isinstance(model, Spec):
        return model
    if isinstance(model, tuple):
        return _fused([resolve(part) for part in model])
    if isinstance(model, Model):
        return Spec(model.title(), (model,))
    if callable(model) and not isinstance(model, type):
        name = getattr(model, "__name__", "model")
        return resolve(_from_function(model, name, general.fingerprint.function_hash(model)))
    if not isinstance(model, str | Path):
        raise RefusalError(
            f"{model!r} is not a model. Give a name, a file, a function of `data` that returns a "
            "PyMC model, or an object such as bayes_fvc.HierarchicalPoisson()."
        )
    text = str(model).strip()
    if "+" in text and not Path(text).is_file():
        return resolve(tuple(text.split("+")))
    if text.lower().endswith(".toml"):
        return _from_toml(Path(text))
    name, colon, listed = text.rpartition(":")
    if not (colon and "=" in listed):
        name, listed = text, ""
    return resolve(_find(name, Path()).configured(_parse_options(listed), {}))


def rebuild(described: Sequence[Mapping[str, Any]], given: ModelLike | None) -> tuple[Model, ...]:
    """Reverse `Spec.describe`. A user's model must be `given` again, and must be unchanged."""
    by_hash = {_code_hash(model): model for model in (resolve(given).models if given else ())}
    models: list[Model] = []
    for part in described:
        if not part["code_sha256"]:
            base = BUILT_IN[part["model"]]()
        elif part["code_sha256"] in by_hash:
            base = by_hash[part["code_sha256"]]
        else:
            problem = "the one given is not that code" if given else "a system file holds no code"
            raise RefusalError(
                f"This system was fitted with your own model '{part['model']}', and {problem}. "
                "Pass the unchanged file with --model FILE.py (in Python, model=), or fit again."
            )
        models.append(base.configured(part.get("options", {}), part.get("priors", {})))
    return tuple(models)


def _find(name: str, folder: Path) -> Model:
    if name.lower().endswith(".py"):
        check_file(folder / name, MEGABYTE)
        path = (folder / name).resolve()
        return _from_python(path, hashlib.sha256(read_text(path).encode()).hexdigest())
    if name.lower() not in BUILT_IN:
        raise RefusalError(
            f"There is no model '{name}'. {suggest(name, BUILT_IN)} Or give a .toml or .py file."
        )
    return BUILT_IN[name.lower()]()


def _parse_options(listed: str) -> dict[str, Any]:
    try:
        return tomllib.loads(listed.lower().replace("-", "_").replace(",", "\n"))
    except tomllib.TOMLDecodeError as error:
        raise RefusalError(
            f"The options '{listed}' cannot be read. Write them as recording_level=false."
        ) from error


def _from_toml(path: Path) -> Spec:
    check_file(path, MEGABYTE)
    try:
        given = tomllib.loads(read_text(path))
        for key, value in given.items():
            if key not in _FILE_KEYS:
                raise RefusalError(f"There is no key '{key}'. {suggest(key, _FILE_KEYS)}")
            if not isinstance(value, _FILE_KEYS[key]):
                raise RefusalError(f"'{key}' cannot be {value!r}.")
        if "model" not in given:
            raise RefusalError('It names no model. Add a line such as model = "mvkd".')
        models = tuple(
            _find(name.strip(), path.parent).configured(
                given.get("options", {}), given.get("priors", {})
            )
            for name in given["model"].split("+")
        )
    except (tomllib.TOMLDecodeError, RefusalError) as error:
        raise RefusalError(f"{path}: {error}") from error
    defaults = {key: given[key] for key in given.keys() - {"model", "options", "priors"}}
    spec = replace(resolve(models), name=path.stem, defaults=defaults)
    if len(models) > 1 or "features" not in defaults:
        return spec
    # Kept with the model, so that they still apply when this file is one part of a fusion.
    return replace(spec, features=(defaults.pop("features"),))


def _from_function(function: Callable[..., Any], name: str, code_hash: str) -> Model:
    return general.model.PlainModel(function=function, name=name, code_sha256=code_hash)


def _from_python(path: Path, code_hash: str) -> Model:
    """Run a model file. A function is read anew each time, and a class once for its content."""
    if (path, code_hash) in _from_classes:
        return _from_classes[path, code_hash]
    module = f"bayes_fvc_model_{code_hash[:12]}"
    try:
        names = runpy.run_path(str(path), run_name=module)
        defined = [
            value
            for value in names.values()
            if isinstance(value, type) and issubclass(value, Model) and value.__module__ == module
        ]
        if not defined and callable(names.get("model")):
            return _from_function(names["model"], path.stem, code_hash)
        if len(defined) != 1:
            raise RefusalError(
                "it must define a function model(data), or else exactly one model class, such as a "
                f"subclass of bayes_fvc.CountModel, and it defines {len(defined)} classes."
            )
        if "name" not in vars(defined[0]):
            defined[0].name = path.stem
        _code_hashes[defined[0]] = code_hash
        return _from_classes.setdefault((path, code_hash), defined[0]())
    except Exception as error:
        lines = [
            each.lineno
            for each in traceback.extract_tb(error.__traceback__)
            if each.filename == str(path)
        ]
        where = f", line {lines[-1]}" if lines else ""
        raise RefusalError(f"{path.name}{where}: {error}") from error


def is_unfiled(model: Model) -> bool:
    """Say whether a model is of a class that is neither built in nor from a model file."""
    return not model.code_sha256 and type(model) not in (*BUILT_IN.values(), *_code_hashes)


def _code_hash(model: Model) -> str:
    kind = type(model)
    if model.code_sha256 or kind in BUILT_IN.values():
        return model.code_sha256
    if kind in _code_hashes:
        return _code_hashes[kind]
    # A class from a notebook has no file, so its compiled methods stand for it.
    methods = [each.__code__ for each in vars(kind).values() if inspect.isfunction(each)]
    numbers = [
        value for code in methods for value in code.co_consts if isinstance(value, int | float)
    ]
    content = repr(
        [kind.__qualname__, [(code.co_code, code.co_names) for code in methods], numbers]
    )
    return hashlib.sha256(content.encode()).hexdigest()


def _fused(specs: list[Spec]) -> Spec:
    defaults: dict[str, Any] = {}
    for spec in specs:
        for key, value in spec.defaults.items():
            if defaults.setdefault(key, value) != value:
                raise RefusalError(
                    f"The fused model files disagree on '{key}': {defaults[key]} or {value}. "
                    "Make them agree, or fuse their models by name."
                )
    return Spec(
        "+".join(spec.name for spec in specs),
        tuple(model for spec in specs for model in spec.models),
        defaults,
        tuple(features for spec in specs for features in spec.features),
    )
