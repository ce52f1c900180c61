"""Tables of trials and their scores, made by any system."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data.cells import numbers, refuse_first
from bayes_fvc.data.files import read_frame, tidy_frame
from bayes_fvc.errors import RefusalError

type ScoreSource = str | Path | pd.DataFrame

TRIAL_KEY = ["known_speaker", "known", "questioned_speaker", "questioned"]
SAME, LOG10_LR, ONE_SITTING = "same_speaker", "log10_lr", "one_sitting"
_TRUTH = dict.fromkeys(("1", "1.0", "true", "t", "yes", "same", "ss"), True) | dict.fromkeys(
    ("0", "0.0", "false", "f", "no", "different", "ds"), False
)


def read_labelled_scores(
    source: ScoreSource, columns: Mapping[str, str] | None = None
) -> pd.DataFrame:
    """Read `same_speaker` and `log10_lr`, which may be infinite, beside any other columns.

    Trials that `score` marked as one speaker's one sitting are left out.
    """
    frame, name = _read(source, (SAME, LOG10_LR), columns)
    if ONE_SITTING in frame:
        frame = frame[_truth(frame[ONE_SITTING]).ne(True)]
    same = _truth(frame[SAME])
    cure = "Write 1 for the same speaker and 0 for different speakers."
    refuse_first(frame[SAME], same.isna().to_numpy(), name, "is neither 1 nor 0", cure)
    cure = "Give every trial a score: leaving one out would flatter the system."
    scores = numbers(frame[LOG10_LR], name, cure, allow_infinite=True)
    frame = frame.assign(**{SAME: same.astype(bool), LOG10_LR: scores})
    if {"known_speaker", "questioned_speaker"} <= set(frame):
        wrong = (frame["known_speaker"] == frame["questioned_speaker"]) != frame[SAME]
        problem = "disagrees with the trial's two speakers"
        refuse_first(frame[SAME], wrong.to_numpy(), name, problem, "Correct one or the other.")
    return frame


def read_trial_scores(source: ScoreSource) -> pd.DataFrame:
    """Read the two recordings of each trial and its finite score."""
    frame, name = _read(source, (*TRIAL_KEY, LOG10_LR), None)
    repeated = frame.duplicated(TRIAL_KEY).to_numpy()
    refuse_first(frame["known"], repeated, name, "repeats a trial", "Give each trial once.")
    scores = numbers(frame[LOG10_LR], name, "Fusion needs a finite score for every trial.")
    return frame[TRIAL_KEY].assign(**{LOG10_LR: scores}).reset_index(drop=True)


def source_name(source: object) -> str:
    """Return what messages call a table."""
    return str(source) if isinstance(source, str | Path) else "The data frame"


def _truth(cells: pd.Series) -> pd.Series:
    return cells.astype(str).str.strip().str.lower().map(_TRUTH)


def _read(
    source: ScoreSource, needed: tuple[str, ...], columns: Mapping[str, str] | None
) -> tuple[pd.DataFrame, str]:
    name = source_name(source)
    if isinstance(source, pd.DataFrame):
        frame = tidy_frame(source.set_axis(np.arange(len(source)) + 1), name, columns)
    else:
        frame = read_frame(source, needed, columns)
    for column in needed:
        if column not in frame:
            raise RefusalError(
                f"{name} has no column '{column}'. A table of scores needs {', '.join(needed)}."
            )
    if frame.empty:
        raise RefusalError(f"{name} has a header but no rows.")
    for column in (each for each in TRIAL_KEY if each in frame):
        refuse_first(frame[column], (frame[column] == "").to_numpy(), name, "", "Fill it in.")
    return frame, name
