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
from bayes_fvc.data.table import read_table
from bayes_fvc.features.everything import extract_all
from bayes_fvc.features.material import Medium
from bayes_fvc.features.register import KINDS
from bayes_fvc.netcdf import load_tree
from bayes_fvc.outputs import CASE, Output, case_folder, corpus_folder, study_folder
from bayes_fvc.parallel import run_all
from bayes_fvc.provenance import versions
from bayes_fvc.studies.results import Validation
from bayes_fvc.studies.rows import Row, Task, run_task, with_each_part
from bayes_fvc.systems.corpus import Prepared, prepare
from bayes_fvc.systems.parts import Tables, choose_parts
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.system import fit_prepared, with_fits

_POPULATION = "Men speaking English in the AMI meetings (an example, not a real case)"
_EVIDENCE = [name for name, kind in KINDS.items() if Medium.SOUND not in kind.needs]
# Nearly all of AMI is about one task, so it cannot show what a shared topic does to vocabulary.
_CASE_EVIDENCE = ("counts", "timing")
_SECONDS = 120
_SIDES = ("known.csv", "questioned.csv")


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
        # Two jobs, so that the models compile and sample side by side.
        jobs: list[Any] = [partial(_transcripts, folder, settings), partial(_papers, settings)]
        results: list[Any] = run_all(operator.call, jobs, "Transcripts and long-term F0")
        (fused_rows, case), (count_rows, f0_rows) = results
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


def _transcripts(folder: Path, settings: Settings) -> tuple[list[Row], Case]:
    """Fit each kind of evidence once, and use those fits for every row and for the case."""
    words, days, corpus = AMI_WORDS / "words.parquet", AMI_WORDS / "days.csv", folder / "corpus"
    extract_all(words, manifest=days, evidence=_EVIDENCE, output=corpus)
    dated = {name: read_table(corpus / f"{name}.csv") for name in _EVIDENCE}
    fused = fit_prepared(_prepared(dated, seconds=_SECONDS), settings)
    # Few of the men met on two days. The rows therefore compare any two meetings; the case may not.
    undated = {
        name: replace(table, rows=table.rows.drop(columns=OCCASION))
        for name, table in dated.items()
    }
    task = Task(_prepared(undated, seconds=_SECONDS), settings)
    rows = [row for each in with_each_part(task, fused) for row in run_task(*each)]
    fits = dict(zip(fused.evidence, fused.own_fits, strict=True))
    reference = _prepared(dated, evidence=_CASE_EVIDENCE, seconds=_SECONDS)
    system = with_fits(reference, [fits[name] for name in _CASE_EVIDENCE], settings, _POPULATION)
    system.save(folder / "system.nc")
    known, questioned = (shutil.copyfile(AMI_WORDS / name, folder / name) for name in _SIDES)
    return rows, compare(system, known, questioned, output=folder / "case")


def _papers(settings: Settings) -> tuple[list[Row], list[Row]]:
    """Validate each paper's system beside the hierarchy, on that paper's features."""

    def rows(name: str, models: tuple[str, str], **selection: Any) -> list[Row]:
        tasks = (Task(_prepared(example(name), model, **selection), settings) for model in models)
        return [row for task in tasks for row in run_task(task)]

    return (
        rows("ami-men-120s", ("poisson-gamma", "hierarchical-poisson"), features="um,uh"),
        rows("librispeech-30s", ("mvkd", "hierarchical-ltf0"), features="mean,mode", where="sex=M"),
    )


def _prepared(
    tables: Tables, model: str | None = None, evidence: Any = None, **selection: Any
) -> Prepared:
    parts = choose_parts(tables, model, evidence)
    return prepare(parts.spec, parts.tables, **selection)
