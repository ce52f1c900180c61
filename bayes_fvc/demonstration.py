"""The whole package on the example corpora: validations, and then one case."""

from __future__ import annotations

import json
import operator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayes_fvc.casework.compare import compare
from bayes_fvc.casework.reading import file_input
from bayes_fvc.casework.result import Case
from bayes_fvc.data.examples import example
from bayes_fvc.data.files import write_frame
from bayes_fvc.data.table import Table
from bayes_fvc.netcdf import load_tree
from bayes_fvc.outputs import CASE, Output, case_folder, study_folder
from bayes_fvc.parallel import run_all
from bayes_fvc.provenance import versions
from bayes_fvc.studies.results import Validation
from bayes_fvc.studies.rows import Row, Task, run_task
from bayes_fvc.systems.corpus import prepare
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import resolve
from bayes_fvc.systems.system import fit_prepared

_POPULATION = "Men speaking English in the AMI meetings (an example, not a real case)"


@dataclass(frozen=True)
class Demo:
    """The validations of the counts and of long-term F0, and the worked case."""

    validation: Validation
    case: Case


def demo(output: str | Path = "bayes-fvc-demo", seed: int = 0, *, overwrite: bool = False) -> Demo:
    """Validate the papers' systems beside the hierarchies, weigh one case, and save it all.

    Without `overwrite`, only an earlier demo's files are replaced.
    """
    settings = Settings(seed=seed)
    with _output(Path(output), overwrite).writing() as folder:
        # Two jobs, so that the two models compile and sample side by side.
        jobs: list[Any] = [partial(_counts, folder, settings), partial(_f0, settings)]
        results: list[Any] = run_all(operator.call, jobs, "Counts and long-term F0")
        (count_rows, case), f0_rows = results
        validation = Validation((*count_rows, *f0_rows), versions())
        validation.save(folder)
    return Demo(validation, case)


def _output(folder: Path, overwrite: bool) -> Output:
    def is_ours(about: dict[str, Any]) -> bool:
        return about["population"] == _POPULATION

    def is_side_of_case(path: Path) -> bool:
        inputs = json.loads((folder / "case" / CASE).read_bytes())["inputs"]
        return file_input("", path)["sha256"] in {each["sha256"] for each in inputs}

    case = case_folder(folder / "case", is_ours, overwrite)
    files = {
        **{f"case/{name}": recognise for name, recognise in case.files.items()},
        **study_folder(folder, overwrite).files,
        "system.nc": lambda path: is_ours(load_tree(path, "system")[1]),
        "known.csv": is_side_of_case,
        "questioned.csv": is_side_of_case,
    }
    return Output("part of an earlier demo", folder, files, overwrite, f"case/{CASE}")


def _counts(folder: Path, settings: Settings) -> tuple[list[Row], Case]:
    table = example("ami-men-120s")
    *others, last = (
        Task(prepare(resolve(model), table, features), settings)
        for features in ("um,uh", None)
        for model in ("poisson-gamma", "hierarchical-poisson")
    )
    system = fit_prepared(last.prepared, settings, _POPULATION)
    rows = [row for task in others for row in run_task(task)] + run_task(last, system)
    system.save(folder / "system.nc")
    known, questioned = _held_out_case(table, folder)
    return rows, compare(system, known, questioned, output=folder / "case")


def _f0(settings: Settings) -> list[Row]:
    table = example("librispeech-30s")
    tasks = [
        Task(prepare(resolve(model), table, "mean,mode", "sex=M"), settings)
        for model in ("mvkd", "hierarchical-ltf0")
    ]
    return [row for task in tasks for row in run_task(task)]


def _held_out_case(reference: Table, folder: Path) -> tuple[Path, Path]:
    """Save two meetings of the man outside the reference whose second longest is the longest."""
    rows = example("ami").rows
    rows = rows[(rows["sex"] == "M") & ~rows["speaker"].isin(reference.rows["speaker"])]
    seconds = rows.groupby(["speaker", "recording"])["seconds"].sum().sort_values(ascending=False)
    speaker = seconds.groupby("speaker").nth(1).index[0][0]
    paths = (folder / "known.csv", folder / "questioned.csv")
    for path, recording in zip(paths, seconds[speaker].index, strict=False):
        chosen = rows[(rows["speaker"] == speaker) & (rows["recording"] == recording)]
        write_frame(chosen[list(reference.rows)], path)
    return paths
