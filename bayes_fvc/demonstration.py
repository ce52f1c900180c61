"""The whole package on the example corpora: validations, and then one case."""

from __future__ import annotations

import json
import operator
import shutil
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from bayes_fvc.casework.compare import compare
from bayes_fvc.casework.reading import file_input
from bayes_fvc.casework.result import Case
from bayes_fvc.data.columns import OCCASION
from bayes_fvc.data.examples import AMI_WORDS, example
from bayes_fvc.data.table import Table, read_table
from bayes_fvc.features.everything import extract_all
from bayes_fvc.netcdf import load_tree
from bayes_fvc.outputs import CASE, Output, case_folder, corpus_folder, study_folder
from bayes_fvc.parallel import run_all
from bayes_fvc.provenance import versions
from bayes_fvc.scoring import Fitted
from bayes_fvc.studies.results import Validation
from bayes_fvc.studies.rows import Row, Task, run_task
from bayes_fvc.systems.corpus import Prepared, prepare
from bayes_fvc.systems.parts import Tables, choose_parts
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import fit_prepared, with_fits

_POPULATION = "Men speaking English in the AMI meetings (an example, not a real case)"
_EVIDENCE = ("counts", "vocabulary", "timing")
# Nearly all of AMI is about one task, so it cannot show what a shared topic does to vocabulary.
_CASE_EVIDENCE = ("counts", "timing")
_SECONDS = 120
_SIDES = ("known.csv", "questioned.csv")

type _Corpus = dict[str, Table]
type _Fits = dict[str, Fitted]


@dataclass(frozen=True)
class _Paper:
    """A paper's system and its hierarchy, on that paper's features."""

    table: str
    models: tuple[str, str]
    features: str
    where: str | None
    # Fitted in the same process, where like models are compiled only once.
    evidence: tuple[str, ...]


_PAPERS = (
    _Paper("ami-men-120s", ("poisson-gamma", "hierarchical-poisson"), "um,uh", None, _EVIDENCE[:1]),
    _Paper("librispeech-30s", ("mvkd", "hierarchical-ltf0"), "mean,mode", "sex=M", _EVIDENCE[1:]),
)


@dataclass(frozen=True)
class Demo:
    """The validations of the transcripts' evidence and of long-term F0, and the worked case."""

    validation: Validation
    case: Case


def demo(output: str | Path = "bayes-fvc-demo", seed: int = 0, *, overwrite: bool = False) -> Demo:
    """Validate the papers' systems beside the hierarchies, weigh one case, and save it all.

    Without `overwrite`, only an earlier demo's files are replaced.
    """
    settings = Settings(seed=seed)
    with _output(Path(output), overwrite).writing() as folder:
        words, days = AMI_WORDS / "words.parquet", AMI_WORDS / "days.csv"
        extract_all(words, manifest=days, evidence=_EVIDENCE, output=folder / "corpus")
        corpus = {name: read_table(folder / "corpus" / f"{name}.csv") for name in _EVIDENCE}
        fitted = _side_by_side(
            "Fitting", *(partial(_fit, own, corpus, settings) for own in _PAPERS)
        )
        (count_rows, count_fits), (f0_rows, other_fits) = fitted
        fits = count_fits | other_fits
        fused_rows, case = _side_by_side(
            "Validating",
            partial(_fusion, corpus, fits, settings),
            partial(_case, corpus, fits, settings, folder),
        )
        validation = Validation((*count_rows, *fused_rows, *f0_rows), versions())
        validation.save(folder)
    return Demo(validation, case)


def _output(folder: Path, overwrite: bool) -> Output:
    def is_ours(about: dict[str, Any]) -> bool:
        return about["population"] == _POPULATION

    def is_side_of_case(path: Path) -> bool:
        inputs = json.loads((folder / "case" / CASE).read_bytes())["inputs"]
        return file_input("", path)["sha256"] in {each["sha256"] for each in inputs}

    def is_of_our_words(path: Path) -> bool:
        is_extracted = corpus_folder(path.parent, [path.stem], overwrite).files[path.name]
        speakers = set(read_table(path).rows["speaker"])
        return is_extracted(path) and speakers == set(example("ami-men-120s").rows["speaker"])

    case = case_folder(folder / "case", is_ours, overwrite)
    files = {
        **{f"case/{name}": recognise for name, recognise in case.files.items()},
        **{f"corpus/{name}.csv": is_of_our_words for name in _EVIDENCE},
        **study_folder(folder, overwrite).files,
        "system.nc": lambda path: is_ours(load_tree(path, "system")[1]),
        **dict.fromkeys(_SIDES, is_side_of_case),
    }
    return Output("part of an earlier demo", folder, files, overwrite, f"case/{CASE}")


def _side_by_side(description: str, *jobs: Any) -> list[Any]:
    return run_all(operator.call, jobs, description)


def _fit(paper: _Paper, corpus: _Corpus, settings: Settings) -> tuple[list[Row], _Fits]:
    """Validate a paper's system beside the hierarchy, and fit the evidence that goes with them."""
    table, rows, fits = example(paper.table), [], {}
    for model in paper.models:
        prepared = _prepared(table, model, features=paper.features, where=paper.where)
        rows += run_task(Task(prepared, settings))
    for name in paper.evidence:
        prepared = _prepared(corpus, evidence=name, seconds=_SECONDS)
        (fits[name],) = fit_prepared(prepared, settings).own_fits
    return rows, fits


def _fusion(corpus: _Corpus, fits: _Fits, settings: Settings) -> list[Row]:
    """Validate the fusion on any two meetings of a man, since few of them met on two days."""
    undated = {
        name: replace(table, rows=table.rows.drop(columns=OCCASION))
        for name, table in corpus.items()
    }
    prepared = _prepared(undated, seconds=_SECONDS)
    system = with_fits(prepared, [fits[name] for name in prepared.spec.evidence], settings)
    return run_task(Task(prepared, settings), system)


def _case(corpus: _Corpus, fits: _Fits, settings: Settings, folder: Path) -> Case:
    reference = _prepared(corpus, evidence=_CASE_EVIDENCE, seconds=_SECONDS)
    system = with_fits(reference, [fits[name] for name in _CASE_EVIDENCE], settings, _POPULATION)
    system.save(folder / "system.nc")
    known, questioned = (shutil.copyfile(AMI_WORDS / name, folder / name) for name in _SIDES)
    return compare(system, known, questioned, output=folder / "case")


def _prepared(
    tables: Tables, model: str | None = None, evidence: Any = None, **selection: Any
) -> Prepared:
    parts = choose_parts(tables, model, evidence)
    return prepare(parts.spec, parts.tables, **selection)
