"""Which tables and models make up a system, when a corpus folder or the register decides it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from bayes_fvc.data.columns import EXTRACTION
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.table import Table, TableLike, parse_features, read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.corpus_folder import CorpusFolder, is_folder
from bayes_fvc.features.register import KINDS, EvidenceNames, kinds_named, kinds_shown_by
from bayes_fvc.scoring import Model
from bayes_fvc.systems.specs import BUILT_IN, ModelLike, Spec, resolve

# Tables, corpus folders, or tables by the name of their evidence.
type Tables = TableLike | Sequence[TableLike] | Mapping[str, TableLike]
type Features = str | Sequence[str] | None


@dataclass(frozen=True, eq=False)
class Parts:
    """A system's models, and the tables that they read."""

    spec: Spec
    tables: Tables
    notes: tuple[str, ...] = ()


def choose_parts(
    tables: Tables,
    model: ModelLike | None,
    evidence: EvidenceNames = None,
    features: Features = None,
    columns: Mapping[str, str] | None = None,
) -> Parts:
    """Pair each kind of evidence with a model: the one given for it, or the recommended one.

    Without `evidence` the kinds are those of the models given, and with neither, all there are.
    Tables that are given one by one with their models are left as they are.
    """
    asked = [kind.name for kind in kinds_named(evidence)]
    given = None if model is None else resolve(model)
    if given and not asked and not names_its_evidence(tables):
        return Parts(given, tables)
    found, scores, notes = _sorted(given, as_list(tables), features, columns)
    _refuse_missing(asked, found, "Make it with 'extract', or leave it out of --evidence.")
    names = _evidence_of_models(given, asked or list(found), bool(asked)) if given else []
    further = [name for name in asked or ([] if given else found) if name not in names]
    further.sort(key=list(KINDS).index)
    specs = [*([given] if given else []), *(resolve(KINDS[name].models[0]) for name in further)]
    spec = replace(resolve(tuple(specs)), evidence=(*names, *further))
    sources = [found.get(name) or scores.pop(0) for name in spec.evidence]
    return Parts(spec, sources, () if asked else tuple(notes))


def tables_for(spec: Spec, sources: list[Any], columns: Mapping[str, str] | None) -> list[Any]:
    """Return the tables for each part of a fitted system, from folders of new recordings."""
    found, scores, _ = _sorted(spec, sources, None, columns)
    parts = list(zip(spec.evidence, spec.models, strict=True))
    needed = [name for name, model in parts if not model.needs_scores]
    _refuse_missing(needed, found, "The system uses it: add it, or give each part's table by name.")
    return [found.get(name) or scores.pop(0) for name in spec.evidence]


def names_its_evidence(tables: Tables) -> bool:
    """Say whether the tables come under the names of their evidence, as a folder's do."""
    return any(isinstance(each, Mapping) or is_folder(each) for each in as_list(tables))


def as_list(tables: Tables) -> list[Any]:
    """Return one source or several as a list."""
    return list(tables) if isinstance(tables, list | tuple) else [tables]


def evidence_of(model: Model, part: Recordings) -> str:
    """Name the evidence of a part whose table came under no name, or else its sort of numbers."""
    shown = [kind.name for kind in kinds_shown_by(part.extraction, part.features)]
    return (suits(model, shown) or shown or [model.kind])[0]


def _sorted(
    spec: Spec | None, sources: list[Any], features: Features, columns: Mapping[str, str] | None
) -> tuple[dict[str, list[Any]], list[Any], list[str]]:
    """Return each kind's tables, which get stacked; the last ones, which hold scores; and notes."""
    found, notes = defaultdict(list), list[str]()
    n_tables = len(sources) - sum(each.needs_scores for each in (spec.models if spec else ()))
    for source in sources[: max(n_tables, 0)]:
        named: Mapping[str, TableLike]
        if is_folder(source):
            folder = CorpusFolder.at(source)
            named = folder.tables
            notes += folder.notes
        elif isinstance(source, Mapping):
            named = {kinds_named([name])[0].name: table for name, table in source.items()}
        else:
            table = read_table(source, columns)
            named = dict.fromkeys(_kinds_in(table, features), table)
        for name, own in named.items():
            found[name].append(own)
    if not found:
        raise RefusalError("Give a corpus, and after it any tables of scores that are fused.")
    return {name: found[name] for name in KINDS if name in found}, sources[n_tables:], notes


def _refuse_missing(names: list[str], found: Mapping[str, Any], cure: str) -> None:
    for name in [name for name in names if name not in found][:1]:
        raise RefusalError(f"There is no table of {name}, only of {', '.join(found)}. {cure}")


def _kinds_in(table: Table, features: Features) -> list[str]:
    """Tell a table's evidence by how it was extracted, by its features, or by its file's name."""
    extraction = table.rows[EXTRACTION].iloc[0] if EXTRACTION in table.rows else ""
    chosen = [name for name in parse_features(features) if table.has(name.split("+")[0])]
    kinds = kinds_shown_by(extraction, chosen) or kinds_shown_by("", list(table.rows))
    names = [kind.name for kind in kinds] or list(KINDS.keys() & {Path(table.source).stem.lower()})
    if not names:
        raise RefusalError(
            f"Nothing shows what kind of evidence {table.source} holds, so there is no model to "
            "recommend. Give one with --model, and name the table's columns with --features."
        )
    return names


def _evidence_of_models(spec: Spec, names: list[str], in_order: bool) -> list[str]:
    """Return the evidence that each model reads. `in_order` lets the order of `names` decide."""
    chosen: list[str] = []
    for model in spec.models:
        if model.needs_scores:
            chosen.append(model.kind)
            continue
        suited = suits(model, [name for name in names if name not in chosen])
        if not suited:
            raise RefusalError(
                f"{model.name} has no table to read among {', '.join(names)}. Leave out --model to "
                "get the recommended ones, or give the model its table by name."
            )
        if len(suited) > 1 and not in_order:
            raise RefusalError(
                f"{model.name} could read {' or '.join(suited)}. Say which with --evidence."
            )
        chosen.append(suited[0])
    return chosen


def suits(model: Model, names: list[str]) -> list[str]:
    """Keep the kinds that list this model, or else those that have its kind of numbers."""
    return [name for name in names if model.name in KINDS[name].models] or [
        name for name in names if BUILT_IN[KINDS[name].models[0]].kind == model.kind
    ]
