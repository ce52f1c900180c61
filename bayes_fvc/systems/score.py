"""LRs for every ordered pair of new recordings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Unpack

import numpy as np
import pandas as pd

from bayes_fvc.data.extremes import Extremes
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.score_tables import ONE_SITTING
from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.protocols import raw_scores
from bayes_fvc.evaluation.trials import (
    Corpus,
    TrialSet,
    refuse_too_many,
    side_role,
    uncut_notes,
)
from bayes_fvc.systems.calibrating import Calibrator
from bayes_fvc.systems.corpus import prepare, sources_by_part
from bayes_fvc.systems.guards import on_reference_terms, with_conditions
from bayes_fvc.systems.options import Options, settings_among, takes_options
from bayes_fvc.systems.parts import Tables, as_list, names_its_evidence, tables_for
from bayes_fvc.systems.selections import select_like
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system
from bayes_fvc.systems.trial_table import raw_intervals, trial_dataset, trial_frame

_ONE_SITTING = (
    "Some same-speaker pairs are from one occasion, and would flatter the system. They are marked "
    f"in the column {ONE_SITTING}, and metrics leaves them out."
)


@takes_options
def score(
    system: System | str | Path,
    tables: Tables,
    *,
    seconds: float | None = None,
    intervals: bool = False,
    model: ModelLike | None = None,
    **options: Unpack[Options],
) -> pd.DataFrame:
    """Score every ordered pair of the table's recordings, whose speakers must be new to the system.

    `log10_lr` is calibrated on the reference's own trials in each pair's conditions and lengths,
    and is NaN where those cannot calibrate it. `attrs["notes"]` says why, and what was left out.
    """
    system = load_system(system, model)
    features = tuple(part.features for part in system.corpus)
    spec = replace(system.spec, defaults={}, features=features)
    notes: list[str] = []
    where, columns = options.get("where"), options.get("columns")
    selected = _select(system, tables, columns, notes)
    prepared = prepare(spec, selected, None, where, seconds, columns, system.corpus)
    settings = system.settings.changed(**settings_among(options))
    corpus = tuple(
        on_reference_terms(part, reference, "the table")
        for part, reference in zip(prepared.corpus, system.corpus, strict=True)
    )
    notes += [
        *map(str, prepared.left_out),
        *prepared.notes,
        *uncut_notes(corpus, seconds, settings.known_seconds, settings.questioned_seconds),
    ]
    known, questioned = (
        _side(corpus, system, name, settings, notes) for name in ("known", "questioned")
    )
    refuse_too_many(len(known[0]) * len(questioned[0]))
    for side in (known, questioned):
        for part, reference in zip(side, system.corpus, strict=True):
            _refuse_if_mostly_far(part, reference)
    # Another system's scores for the new recordings come from the table just given.
    fits = [
        each.fit(fit.reference) if each.needs_scores else fit
        for each, fit in zip(prepared.spec.models, system.fits, strict=True)
    ]
    frames, calibrator = [], Calibrator(system, settings)
    for conditions in ((a, b) for a in known[0].conditions for b in questioned[0].conditions):
        trials = _all_pairs(known, questioned, conditions)
        if not len(trials.x):
            continue
        outcome = raw_scores(fits, trials)
        log10_lr = calibrator.log10_lr(trials, outcome.scored.log10_lr)
        dataset = trial_dataset(trials, [replace(outcome, calibrated=log10_lr)])
        dataset[ONE_SITTING] = ("trial", _from_one_sitting(trials))
        if intervals:
            dataset = dataset.assign(raw_intervals(system, trials, settings.seed))
        frames.append(trial_frame(dataset))
    if not frames:
        raise RefusalError("There is only one recording, and none is compared with itself.")
    frame = pd.concat(frames, ignore_index=True)
    if frame[ONE_SITTING].any():
        notes.append(_ONE_SITTING)
    else:
        del frame[ONE_SITTING]
    frame.attrs["notes"] = list(dict.fromkeys([*notes, *calibrator.notes]))
    return frame


def _side(
    corpus: Corpus, system: System, side: str, settings: Settings, notes: list[str]
) -> Corpus:
    condition, seconds = (
        getattr(settings, f"{side}_condition"),
        getattr(settings, f"{side}_seconds"),
    )
    # With a condition column the option chooses recordings; without one it labels them.
    is_labelled = corpus[0].conditions != ("",)
    role, account = side_role(corpus, side, condition if is_labelled else None, seconds)
    notes += map(str, account)
    return tuple(
        with_conditions(
            part.take_rows(rows & role.eligible[part.row_recording]),
            reference,
            condition,
            "the table",
            f"--{side}-condition",
        )
        for part, rows, reference in zip(corpus, role.rows, system.corpus, strict=True)
    )


def _all_pairs(known: Corpus, questioned: Corpus, conditions: tuple[str, str]) -> TrialSet:
    known, questioned = (
        tuple(part.take(part.condition == condition) for part in side)
        for side, condition in zip((known, questioned), conditions, strict=True)
    )
    first, second = known[0], questioned[0]
    x, y = np.nonzero(
        (first.speaker[:, None] != second.speaker) | (first.recording[:, None] != second.recording)
    )
    return TrialSet(known, questioned, x, y)


def _select(
    system: System, tables: Tables, columns: Mapping[str, str] | None, notes: list[str]
) -> Tables:
    """Apply the fit's selection of rows to each part's table."""
    if names_its_evidence(tables):
        tables = tables_for(system.spec, as_list(tables), columns)
    selected = sources_by_part(system.spec, tables)
    for number, model in enumerate(system.spec.models):
        if not model.needs_scores:
            own = select_like(system, number, read_table(selected[number], columns))
            selected[number] = own.table
            notes += [*own.notes, *own.outside]
    return selected


def _refuse_if_mostly_far(new: Recordings, reference: Recordings) -> None:
    problems = list(filter(None, Extremes(reference, reference).problems(new)))
    if len(problems) > len(new) / 2:
        raise RefusalError(f"The new {problems[0]}")


def _from_one_sitting(trials: TrialSet) -> np.ndarray:
    occasion = trials.known[0].occasion[trials.x]
    is_shared = (occasion >= 0) & (occasion == trials.questioned[0].occasion[trials.y])
    return trials.same_speaker & is_shared
