"""The metrics of any system's scores, and the paired difference between two systems."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bayes_fvc.data.score_tables import (
    LOG10_LR,
    SAME,
    TRIAL_KEY,
    ScoreSource,
    read_labelled_scores,
    source_name,
)
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.metrics import summarise
from bayes_fvc.evaluation.resampling import cllr_difference, metric_intervals
from bayes_fvc.provenance import plain

_SPEAKERS = ["known_speaker", "questioned_speaker"]
_NO_SPEAKERS = (
    "There are no intervals: they resample speakers, so they need the columns known_speaker and "
    "questioned_speaker."
)


def metrics(
    scores: ScoreSource,
    other: ScoreSource | None = None,
    *,
    columns: Mapping[str, str] | None = None,
    seed: int = 0,
) -> dict[str, Any]:
    """Measure a table with the columns `same_speaker` and `log10_lr`.

    With `other`, which must have the same trials, add its figures and the paired difference in
    Cllr, `scores` minus `other`.
    """
    if seed < 0:
        raise RefusalError(f"--seed must be a whole number from 0 up, not {seed}.")
    first = _read(scores, columns)
    result = _measure(first, seed)
    if other is not None:
        second = _paired(
            first, _read(other, columns), f"{source_name(scores)} and {source_name(other)}"
        )
        result["other"] = _measure(second, seed)
        result["cllr_difference"] = {
            "difference": result["cllr"] - result["other"]["cllr"],
            "interval": None,
        }
        if speakers := _speakers(first) or _speakers(second):
            a, b = first[LOG10_LR].to_numpy(), second[LOG10_LR].to_numpy()
            result["cllr_difference"] = cllr_difference(a, b, *speakers, seed)
    return plain(result)


def _read(source: ScoreSource, columns: Mapping[str, str] | None) -> pd.DataFrame:
    frame = read_labelled_scores(source, columns)
    if {"system", "model"} <= set(frame) and frame["system"].nunique() > 1:
        raise RefusalError(
            f"{source_name(source)} holds the trials of {frame['system'].nunique()} systems, which "
            "must not be measured as one. Keep the rows of one value of 'system'."
        )
    return frame


def _measure(frame: pd.DataFrame, seed: int) -> dict[str, Any]:
    log10_lr, speakers = frame[LOG10_LR].to_numpy(), _speakers(frame)
    result: dict[str, Any] = summarise(log10_lr, frame[SAME].to_numpy(), speakers)
    if speakers:
        return result | {"intervals": metric_intervals(log10_lr, *speakers, seed), "notes": []}
    return result | {"intervals": {}, "notes": [_NO_SPEAKERS]}


def _speakers(frame: pd.DataFrame) -> tuple[np.ndarray, np.ndarray] | None:
    if not set(_SPEAKERS) <= set(frame):
        return None
    codes = pd.factorize(pd.concat([frame[name] for name in _SPEAKERS]), sort=True)[0]
    return codes[: len(frame)], codes[len(frame) :]


def _paired(first: pd.DataFrame, second: pd.DataFrame, names: str) -> pd.DataFrame:
    """Put the second table's trials in the first one's order: by their ids, or else row by row."""
    key = [name for name in (*TRIAL_KEY, "repeat") if name in first and name in second]
    if key and not first.duplicated(key).any() and not second.duplicated(key).any():
        order = pd.MultiIndex.from_frame(second[key]).get_indexer(
            pd.MultiIndex.from_frame(first[key])
        )
        if len(first) == len(second) and (order >= 0).all():
            second = second.iloc[order]
    shared = [*key, SAME]
    if len(first) != len(second) or (first[shared].to_numpy() != second[shared].to_numpy()).any():
        raise RefusalError(
            f"{names} do not have the same trials ({len(first):,} and {len(second):,} rows), so "
            "their scores cannot be paired. Score the same trials with both systems."
        )
    return second
