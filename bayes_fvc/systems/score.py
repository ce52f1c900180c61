"""LRs for every ordered pair of new recordings."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data.selection import Where
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import fit_calibration
from bayes_fvc.evaluation.protocols import raw_scores
from bayes_fvc.evaluation.trials import (
    Corpus,
    TrialSet,
    make_trials,
    refuse_too_many,
    side_role,
    uncut_notes,
)
from bayes_fvc.systems.corpus import Tables, prepare
from bayes_fvc.systems.guards import on_reference_terms, with_conditions
from bayes_fvc.systems.outliers import outlier_notes
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import ModelLike
from bayes_fvc.systems.system import System, load_system
from bayes_fvc.systems.trial_table import raw_intervals, trial_dataset, trial_frame

_LIKE_DURATION = 1.5


def score(
    system: System | str | Path,
    tables: Tables,
    *,
    where: Where = None,
    seconds: float | None = None,
    known_condition: str | None = None,
    questioned_condition: str | None = None,
    known_seconds: float | None = None,
    questioned_seconds: float | None = None,
    calibration: str | None = None,
    intervals: bool = False,
    model: ModelLike | None = None,
    columns: Mapping[str, str] | None = None,
    seed: int | None = None,
) -> pd.DataFrame:
    """Score every ordered pair of the table's recordings, whose speakers must be new to the system.

    `log10_lr` is calibrated on the reference's own trials in each pair's conditions, and is NaN
    where those cannot calibrate it. `attrs["notes"]` says why, and what was left out.
    """
    system = load_system(system, model)
    features = tuple(part.features for part in system.corpus)
    spec = replace(system.spec, defaults={}, features=features)
    prepared = prepare(spec, tables, None, where, seconds, columns)
    settings = system.settings.changed(
        known_condition=known_condition,
        questioned_condition=questioned_condition,
        known_seconds=known_seconds,
        questioned_seconds=questioned_seconds,
        calibration=calibration,
        seed=seed,
    )
    corpus = tuple(
        on_reference_terms(part, reference, "the table")
        for part, reference in zip(prepared.corpus, system.corpus, strict=True)
    )
    notes = [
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
            notes += outlier_notes(part, reference)
    # Another system's scores for the new recordings come from the table just given.
    fits = [
        each.fit(fit.reference) if each.needs_scores else fit
        for each, fit in zip(prepared.spec.models, system.fits, strict=True)
    ]
    frames = []
    for conditions in ((a, b) for a in known[0].conditions for b in questioned[0].conditions):
        trials = _all_pairs(known, questioned, conditions)
        if not len(trials.x):
            continue
        outcome = raw_scores(fits, trials)
        log10_lr = _calibrated(
            system, _cut_like(settings, seconds, system), trials, outcome.scored.log10_lr, notes
        )
        notes += _same_occasion_notes(trials)
        dataset = trial_dataset(trials, [replace(outcome, calibrated=log10_lr)])
        if intervals:
            dataset = dataset.assign(raw_intervals(system, trials, settings.seed))
        frames.append(trial_frame(dataset))
    if not frames:
        raise RefusalError("There is only one recording, and none is compared with itself.")
    frame = pd.concat(frames, ignore_index=True)
    frame.attrs["notes"] = list(dict.fromkeys(notes))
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


def _cut_like(settings: Settings, seconds: float | None, system: System) -> Settings:
    """Cut the calibration trials as the table was cut, if most of the reference is that long."""
    if (
        seconds is None
        or system.corpus[0].unit != "seconds"
        or system.corpus[0].reaches(seconds).mean() < 0.5
    ):
        return settings
    return replace(
        settings,
        known_seconds=settings.known_seconds or seconds,
        questioned_seconds=settings.questioned_seconds or seconds,
    )


def _calibrated(
    system: System, settings: Settings, trials: TrialSet, raw: np.ndarray, notes: list[str]
) -> np.ndarray:
    known, questioned = (
        side[0].conditions[0] or None for side in (trials.known, trials.questioned)
    )
    rules = replace(settings, known_condition=known, questioned_condition=questioned)
    try:
        own = make_trials(system.corpus, rules)
        calibration = fit_calibration(raw_scores(system.fits, own).scored, settings.calibration)
    except RefusalError as error:
        notes.append(f"log10_lr is empty where the reference cannot validate it. {error}")
        return np.full(len(raw), np.nan)
    for new, usual in zip(
        (*trials.known, *trials.questioned), (*own.known, *own.questioned), strict=True
    ):
        length, usual_length = np.median(new.duration), np.median(usual.duration)
        if not 1 / _LIKE_DURATION < length / usual_length < _LIKE_DURATION:
            notes.append(
                f"The table's recordings typically have {length:.0f} {new.unit}, but those that "
                f"calibrate them have {usual_length:.0f}. Match them with --seconds."
            )
    return calibration.apply(raw)


def _same_occasion_notes(trials: TrialSet) -> list[str]:
    first, second = trials.known[0], trials.questioned[0]
    same = first.speaker[trials.x] == second.speaker[trials.y]
    occasion = first.occasion[trials.x]
    if not (same & (occasion >= 0) & (occasion == second.occasion[trials.y])).any():
        return []
    return ["Some same-speaker pairs are from one occasion. Leave them out of any validation."]
