"""`rank`: models of the same observations, by predictive density and by Cllr."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import add
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import numpy as np
import pandas as pd

from bayes_fvc import report
from bayes_fvc.checks.estimates import interval, resampled_sums
from bayes_fvc.checks.sensitivity import prior_sensitivity
from bayes_fvc.data.columns import in_short
from bayes_fvc.data.table import files_among
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.resampling import cllr_difference
from bayes_fvc.evaluation.trials import make_trials
from bayes_fvc.features.register import KINDS, EvidenceNames
from bayes_fvc.inference.weights import MAX_PARETO_K
from bayes_fvc.outputs import PAGE, ranking_folder
from bayes_fvc.parallel import run_all
from bayes_fvc.provenance import digest, plain, save_json, versions
from bayes_fvc.scoring import LeftOutDensity
from bayes_fvc.studies.rows import Row, Task, run_task, with_each_part, worth_processes
from bayes_fvc.systems.corpus import Prepared, refuse_too_large
from bayes_fvc.systems.options import Options, plan, takes_options
from bayes_fvc.systems.parts import Features, Parts, Tables, choose_parts
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, fit_prepared
from bayes_fvc.systems.trial_table import trial_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MEASURES = ("elpd", "cllr_raw", "cllr")
_TRIAL_COLUMNS = {"cllr_raw": "raw_log10_lr", "cllr": "log10_lr"}


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """A row for each model, the best first. Differences are a model's figure minus the first's."""

    models: tuple[dict[str, Any], ...]
    ranked_by: str  # "elpd" if every model has one, and otherwise "cllr"
    # Each speaker's left-out natural log density, with a column for each model that has one.
    by_speaker: pd.DataFrame
    notes: tuple[str, ...]

    def __repr__(self) -> str:
        return self.summary.to_string(float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        return self.summary.to_html(float_format="{:.3f}".format, na_rep="")

    @property
    def summary(self) -> pd.DataFrame:
        """The figures with their differences' standard errors. `to_dict` has the intervals."""
        columns: dict[str, list[Any]] = {}
        for name in MEASURES:
            differences = [row[f"{name}_difference"] or {} for row in self.models]
            columns[name] = [row[name] for row in self.models]
            columns[f"{name}_difference"] = [each.get("difference") for each in differences]
            columns[f"{name}_se"] = [each.get("standard_error") for each in differences]
        columns["max_pareto_k"] = [row["max_pareto_k"] for row in self.models]
        index = pd.Index([row["model"] for row in self.models], name="model")
        return pd.DataFrame(columns, index, dtype=float)

    def to_dict(self) -> dict[str, Any]:
        """Return what `rank --json` prints."""
        about = {"ranked_by": self.ranked_by, "notes": self.notes, "versions": versions()}
        return plain({"models": self.models, **about})

    def plot(self, measure: str = "elpd", ax: Axes | None = None) -> Axes:
        """Draw the differences in "elpd", "cllr_raw" or "cllr", with their intervals."""
        return report.check_plots.plot_differences(self.models, measure, ax)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `ranking.json` and `report.html`. Without `overwrite`, only over earlier ones."""
        with ranking_folder(folder, overwrite).writing() as scratch:
            save_json(self.to_dict(), scratch / "ranking.json")
            report.checks.save_ranking_report(self.to_dict(), scratch / PAGE)


@dataclass(frozen=True, eq=False)
class _Entry:
    row: Row
    density: LeftOutDensity | None
    sensitivity: pd.DataFrame | None

    @property
    def name(self) -> str:
        return self.row.summary["model"]


@takes_options
def rank(
    tables: Tables,
    models: Sequence[ModelLike] | None = None,
    *,
    evidence: EvidenceNames = None,
    features: Features = None,
    seconds: float | None = None,
    sensitivity: bool = True,
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Ranking:
    """Compare models by leave-one-speaker-out log predictive density (`elpd`) and by Cllr.

    Every model gets the same leave-pair-out trials, which the two sides' options choose. The
    density is of all the selected recordings. `sensitivity` adds each model's `prior_sensitivity`.
    Without `models`, several kinds of evidence are ranked by Cllr, each alone and all fused, and
    one kind has its built-in models ranked. `evidence` picks some kinds.
    """
    if models is not None and (isinstance(models, str) or len(models) < 2):
        raise RefusalError("Ranking needs two models or more. Give --model once for each.")
    if output:
        ranking_folder(output, overwrite).check(files_among(tables))

    def parts_of(model: ModelLike | None) -> Parts:
        return choose_parts(tables, model, evidence, features, options.get("columns"))

    def task_of(parts: Parts) -> Task:
        same_trials = {"protocol": "leave-pair-out", "pairs": "all"}
        return Task(*plan(parts, features, seconds, options, **same_trials))

    if models is None and len((recommended := parts_of(None)).spec.models) > 1:
        tasks = [task_of(recommended)]
        _refuse_incomparable(tasks)
        entries = _by_evidence(sensitivity, tasks[0])
    else:
        models = models or KINDS[recommended.spec.evidence[0]].models
        tasks = [task_of(parts_of(model)) for model in models]
        _refuse_incomparable(tasks)
        entries = run_all(partial(_measure, sensitivity), tasks, "Ranking", worth_processes(tasks))
    result = _ranking(entries, tasks[0].prepared.corpus[0].speakers, tasks[0].settings.seed)
    if output:
        result.save(output, overwrite=overwrite)
    return result


def _refuse_incomparable(tasks: Sequence[Task]) -> None:
    first, *others = (task.prepared for task in tasks)
    for other in others:
        if _observations(other) != _observations(first):
            raise RefusalError(
                "Models can be ranked only on the same observations, but "
                f"{_data_of(first)}, and {_data_of(other)}. Choose the same for all with "
                "--features and --seconds, or compare their Cllr with validate."
            )
    described = [task.prepared.spec.describe() for task in tasks]
    for position, task in enumerate(tasks):
        twins = [each for each in tasks[:position] if each.settings == task.settings]
        if any(each.prepared.spec.describe() == described[position] for each in twins):
            raise RefusalError(f"{task.prepared.spec.name} is given twice. Give each model once.")
    refuse_too_large(first.corpus[0])
    make_trials(first.corpus, tasks[0].settings).refuse_too_few()


def _observations(prepared: Prepared) -> list[tuple[str, str, str]]:
    return sorted(
        (feature, part.kind, digest([part.speaker, part.recording, part.exposure, values]))
        for part in prepared.corpus
        for feature, values in zip(part.features, part.values.T, strict=True)
    )


def _data_of(prepared: Prepared) -> str:
    parts = [
        f"{len(part.values):,} rows of {in_short(part.features, ',')} as {part.kind}"
        for part in prepared.corpus
        if part.features
    ]
    return f"{prepared.spec.name} has {' with '.join(parts)}"


def _measure(sensitivity: bool, task: Task) -> _Entry:
    # Densities can be compared only on the same recordings, so every model fits them all.
    outliers = tuple(replace(each, fitted=True) for each in task.prepared.outliers)
    task = replace(task, prepared=replace(task.prepared, outliers=outliers))
    system = fit_prepared(task.prepared, task.settings)
    (row,) = run_task(task, system)
    found = [fit.left_out_density(task.settings.seed) for fit in system.fits]
    densities = [each for each in found if each is not None]
    return _Entry(
        row,
        reduce(add, densities) if len(densities) == len(found) else None,
        _sensitivity(system) if sensitivity else None,
    )


def _by_evidence(sensitivity: bool, task: Task) -> list[_Entry]:
    """Validate a fusion and each of its parts. Their observations differ, so none has an elpd."""
    systems = with_each_part(task, fit_prepared(task.prepared, task.settings))
    return [
        _Entry(run_task(own, system)[0], None, _sensitivity(system) if sensitivity else None)
        for own, system in systems
    ]


def _sensitivity(system: System) -> pd.DataFrame | None:
    has_priors = all(model.has_posterior for model in system.spec.models)
    return prior_sensitivity(system) if has_priors else None


def _ranking(entries: list[_Entry], speakers: np.ndarray, seed: int) -> Ranking:
    # Two objects that differ only in their priors have one name.
    given = [entry.name for entry in entries]
    for position, entry in enumerate(entries):
        if given.count(entry.name) > 1:
            entry.row.summary["model"] += f" ({given[: position + 1].count(entry.name)})"
    by_speaker = pd.DataFrame(
        {entry.name: entry.density.log_density for entry in entries if entry.density},
        pd.Index(speakers, name="speaker"),
    )
    elpd = by_speaker.sum()
    ranked_by = "elpd" if len(elpd) == len(entries) else "cllr"
    entries = sorted(
        entries,
        key=lambda entry: -elpd[entry.name] if ranked_by == "elpd" else entry.row.summary["cllr"],
    )
    # Where the first model has no density, the best density is the yardstick of the others.
    best = by_speaker[elpd.idxmax()].to_numpy() if len(elpd) else None
    rows = tuple(
        {"rank": position}
        | entry.row.summary
        | _density_figures(entry.density, best, speakers, seed)
        | _cllr_differences(entry.row, entries[0].row, seed)
        | {"prior_sensitivity": _records(entry.sensitivity)}
        for position, entry in enumerate(entries, start=1)
    )
    is_one_kind = len({frozenset(each.row.summary["evidence"]) for each in entries}) == 1
    notes = dict.fromkeys(note for row in rows for note in _notes(row, is_one_kind))
    return Ranking(tuple(map(plain, rows)), ranked_by, by_speaker, tuple(notes))


def _density_figures(
    density: LeftOutDensity | None, best: np.ndarray | None, speakers: np.ndarray, seed: int
) -> dict[str, Any]:
    if density is None or best is None:
        missing = dict.fromkeys(("elpd", "elpd_difference", "max_pareto_k", "pareto_k"))
        return missing | {"refitted_speakers": [], "unreliable_speakers": []}
    gap = density.log_density - best
    difference = {"difference": gap.sum(), "interval": None, "standard_error": None}
    if np.isfinite(gap).all():
        sums = resampled_sums(gap, seed)
        difference |= {"interval": interval(sums, len(gap)), "standard_error": sums.std(ddof=1)}
    return {
        "elpd": density.log_density.sum(),
        "elpd_difference": difference,
        "max_pareto_k": np.fmax.reduce(density.pareto_k),
        "pareto_k": dict(zip(speakers, density.pareto_k, strict=True)),
        "refitted_speakers": speakers[density.refitted],
        "unreliable_speakers": speakers[density.unreliable],
    }


def _cllr_differences(row: Row, first: Row, seed: int) -> dict[str, Any]:
    ours, theirs = trial_frame(row.trials), trial_frame(first.trials)
    speakers = [ours[f"{side}_speaker"].to_numpy(dtype=str) for side in ("known", "questioned")]
    return {
        f"{name}_difference": cllr_difference(
            ours[column].to_numpy(), theirs[column].to_numpy(), speakers[0], speakers[1], seed
        )
        for name, column in _TRIAL_COLUMNS.items()
    }


def _records(frame: pd.DataFrame | None) -> Any:
    return None if frame is None else frame.reset_index().to_dict("records")


def _notes(row: dict[str, Any], is_one_kind: bool) -> list[str]:
    notes, model = list(row["notes"]), row["model"]
    if row["elpd"] is None and not is_one_kind:
        notes.append("Densities of different evidence cannot be compared, so the order is by Cllr.")
    elif row["elpd"] is None:
        notes.append(f"{model} has no predictive density, so the order is by calibrated Cllr.")
    for key, outcome in (
        ("refitted_speakers", "so it was fitted again without each"),
        ("unreliable_speakers", "and no refit replaced the weights, so its elpd may be too high"),
    ):
        if len(row[key]):
            notes.append(
                f"{model}: Pareto k is above {MAX_PARETO_K} for {', '.join(row[key])}, {outcome}."
            )
    return notes
