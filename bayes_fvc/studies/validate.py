"""Validation of every combination of models, features and durations."""

from __future__ import annotations

import uuid
from collections.abc import Iterable, Sequence
from functools import cache
from itertools import product
from pathlib import Path
from typing import Unpack

import numpy as np

from bayes_fvc.data.table import files_among
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import make_trials
from bayes_fvc.features.register import EvidenceNames
from bayes_fvc.outputs import study_folder
from bayes_fvc.parallel import as_finished
from bayes_fvc.provenance import digest, to_json, versions
from bayes_fvc.studies.results import Validation, load_validation
from bayes_fvc.studies.rows import Row, Task, run_task, worth_processes
from bayes_fvc.systems.corpus import refuse_too_large
from bayes_fvc.systems.options import Options, plan, takes_options
from bayes_fvc.systems.parts import Features, Tables, choose_parts
from bayes_fvc.systems.specs import ModelLike, is_unfiled


@takes_options
def validate(
    tables: Tables,
    model: ModelLike | list[ModelLike] | None = None,
    *,
    evidence: EvidenceNames = None,
    features: Features = None,
    feature_sets: Sequence[Features] | None = None,
    seconds: float | Sequence[float] | None = None,
    all_conditions: bool = False,
    protocol: str | None = None,
    pairs: str | None = None,
    repeats: int = 1,
    intervals: bool = False,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Validation:
    """Measure how good a system's LRs are on speakers that it has not seen.

    Without a model, each kind of evidence gets its recommended one. `evidence` picks some kinds.
    A list of models, `feature_sets` and a list of `seconds` give a row for each combination.
    `intervals` adds each trial's credible interval. With `output`, the results and the report are
    saved in that folder, and so is each row as it finishes: a rerun does only the rows that are
    missing or whose data or settings changed. `overwrite` replaces files of any other origin.
    """
    if features is not None and feature_sets is not None:
        raise RefusalError("Give features or feature_sets, not both.")
    if output:
        study_folder(output, overwrite).check(files_among(tables))
    durations = list(seconds) if isinstance(seconds, Iterable) else [seconds]
    tasks = []
    for each, chosen, duration in product(
        model if isinstance(model, list) else [model],
        feature_sets or [features],
        durations or [None],
    ):
        further = {"protocol": protocol, "pairs": pairs, "repeats": repeats}
        parts = choose_parts(tables, each, evidence, chosen, options.get("columns"))
        prepared, settings = plan(parts, chosen, duration, options, **further)
        tasks.append(Task(prepared, settings, all_conditions, intervals))
    return run_tasks(tasks, output, overwrite)


def run_tasks(
    tasks: Sequence[Task], output: str | Path | None = None, overwrite: bool = False
) -> Validation:
    """Run the tasks that `output` does not hold yet, and gather all their rows."""
    for task in tasks:
        _check(task)
    saved = [Path(output, "rows", f"{_fingerprint(task)}.nc") for task in tasks] if output else []
    if output:
        # Private, since rows repeat what `results.nc` holds, whoever may read that.
        Path(output, "rows").mkdir(mode=0o700, parents=True, exist_ok=True)
    rows = {number: found for number, path in enumerate(saved) if (found := _finished(path))}
    # The largest first, so that no worker is left alone with one at the end.
    waiting = sorted(set(range(len(tasks))) - set(rows), key=lambda number: -tasks[number].effort)
    chosen = [tasks[number] for number in waiting]
    for position, finished in as_finished(run_task, chosen, "Validating", worth_processes(chosen)):
        rows[waiting[position]] = finished
        if output:
            row = Validation(tuple(finished), versions())
            row.save_netcdf(saved[waiting[position]], overwrite=True)  # its name is ours alone
    result = Validation(tuple(row for number in sorted(rows) for row in rows[number]), versions())
    if not result.filled:
        raise RefusalError(
            f"No pair of conditions can be validated. {rows[0][0].summary['refusal']}"
        )
    if output:
        result.save(output, overwrite=overwrite)
    return result


def _check(task: Task) -> None:
    """Refuse what is bound to fail before any time goes into sampling."""
    settings, corpus = task.settings, task.prepared.corpus
    refuse_too_large(corpus[0])
    is_sampled = all(model.has_posterior for model in task.prepared.spec.models)
    if task.intervals and (settings.protocol == "split" or not is_sampled):
        raise RefusalError("--intervals needs hierarchical models and the leave-pair-out protocol.")
    if not task.all_conditions:
        make_trials(corpus, settings).refuse_too_few()
    elif corpus[0].conditions == ("",):
        raise RefusalError("--all-conditions needs a table with a 'condition' column.")
    elif settings.known_condition or settings.questioned_condition:
        raise RefusalError("--all-conditions tries every pair of conditions, so name none.")


def _finished(path: Path) -> list[Row]:
    try:
        return list(load_validation(path).rows)
    except RefusalError:  # absent or damaged, and either way to be done again
        return []


def _fingerprint(task: Task) -> str:
    described = [task.prepared.describe(), task.settings, task.all_conditions, task.intervals]
    pairs = zip(task.prepared.spec.models, task.prepared.corpus, strict=True)
    described.append([model.probe(part) for model, part in pairs])
    if any(map(is_unfiled, task.prepared.spec.models)):
        described.append(uuid.uuid4().hex)  # nothing shows whether its code has changed
    return digest([np.array([to_json(described), to_json(versions()), _code_hash()])])[:32]


@cache
def _code_hash() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return digest(np.frombuffer(path.read_bytes(), np.uint8) for path in sources)
