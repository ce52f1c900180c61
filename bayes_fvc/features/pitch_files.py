"""F0 that was tracked elsewhere: Praat's pitch objects, and listings of time and F0."""

import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data.columns import SPEAKER
from bayes_fvc.data.reading import MEGABYTE, check_file, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.time_tables import read_pitch_listing
from bayes_fvc.features.tracks import Track, praat

PITCH_SUFFIXES = (".pitch", ".pitchtier")
MAX_PITCH_BYTES = 500 * MEGABYTE

_LONGEST_FRAME_SECONDS = 0.05
_PLAUSIBLE_MEDIAN_HZ = (40, 1200)
# Praat's "strength" is not among these: Praat has already decided which frames are voiced.
_VOICING_COLUMN = re.compile(
    r"voiced|voicing|periodicity|confidence|probability|(?<![a-z])(?:conf|prob|pov|v[/_]?uv)(?![a-z])"
)
_VOICING_WORDS = {
    **dict.fromkeys(("true", "t", "yes", "y", "voiced", "v"), "1"),
    **dict.fromkeys(("false", "f", "no", "n", "unvoiced", "u", "uv"), "0"),
}
_LEAST_CONFIDENCE = 0.5


def read_pitch(path: Path, columns: Mapping[str, str] | None = None) -> Track:
    """Read a Pitch, a PitchTier, or a listing of time and F0."""
    check_file(path, MAX_PITCH_BYTES)
    with path.open("rb") as file:
        head = file.read(100).replace(b"\0", b"")
    if b"ooTextFile" in head or b"ooBinaryFile" in head:
        track = _read_praat_object(path)
    else:
        track = _read_listing(path, columns)
    low, high = _PLAUSIBLE_MEDIAN_HZ
    if len(track.f0) and not low <= np.median(track.f0) <= high:
        raise RefusalError(
            f"{path} has a median of {np.median(track.f0):.3g}, which is no voice's F0 in hertz. "
            "Save it in hertz, not semitones or another unit."
        )
    return track


def _read_listing(path: Path, columns: Mapping[str, str] | None) -> Track:
    time, f0, frame = read_pitch_listing(path, columns)
    if SPEAKER in frame and frame[SPEAKER][f0 > 0].nunique() > 1:
        raise RefusalError(f"{path} lists several speakers. Save a file for each.")
    names = [name for name in frame if _VOICING_COLUMN.search(name)]
    if not names:
        return _from_points(time, f0, path)
    degrees = np.array([_voicing(frame[name][f0 > 0], path) for name in names])
    # A yes or no is the tracker's own decision, which outranks the figure that it came from.
    is_flag = np.isin(degrees, (0, 1)).all(axis=1)
    is_voiced = f0 > 0
    is_voiced[f0 > 0] = (degrees[is_flag if is_flag.any() else ...] >= _LEAST_CONFIDENCE).all(
        axis=0
    )
    return replace(_from_points(time, np.where(is_voiced, f0, 0), path), by_confidence=True)


def _voicing(cells: pd.Series, path: Path) -> np.ndarray:
    """Return how surely each frame is voiced, from 0 to 1."""
    text = cells.astype(str).fillna("").str.lower()
    words = _VOICING_WORDS | dict.fromkeys(("", "na", "nan", "--undefined--"), "0")
    values = pd.to_numeric(text.replace(words), errors="coerce").to_numpy(float)
    # Figures that reach well past 1 are percentages.
    values = values / 100 if (values > 50).any() else values
    if not (is_valid := (values >= 0) & (values <= 1)).all():
        raise RefusalError(
            f"{path}, row {cells.index[is_valid.argmin()]}, column '{cells.name}': "
            f"'{cells.iloc[is_valid.argmin()]}' does not say whether the frame is voiced. Give 0 "
            "to 1, or true and false. Or set the F0 of unvoiced frames to 0, and remove the column."
        )
    return 1 - values if re.match("(is_)?unvoiced|aperiodicity", str(cells.name)) else values


def _read_praat_object(path: Path) -> Track:
    parselmouth = praat()
    call = parselmouth.praat.call
    with reading_as(path, "a Pitch or PitchTier"):
        content = parselmouth.read(str(path))
        if content.class_name == "Pitch":
            return Track.from_praat(content)
        if content.class_name != "PitchTier":
            raise RefusalError(f"{path} holds a {content.class_name}, not a Pitch or PitchTier.")
        if not call(content, "Get number of points"):
            return Track.empty()
        time, f0 = call(call(content, "Down to TableOfReal", "Hertz"), "To Matrix").values.T
    return _from_points(time.copy(), f0.copy(), path)


def _from_points(time: np.ndarray, f0: np.ndarray, path: Path) -> Track:
    if len(time) < 2:
        raise RefusalError(f"{path} has fewer than two frames, too short for one replicate.")
    steps = np.diff(time)
    if not (steps > 0).all():
        raise RefusalError(f"{path} has times that are missing or do not rise. List one track.")
    typical = float(np.median(steps))
    if typical > _LONGEST_FRAME_SECONDS:
        raise RefusalError(
            f"{path} has a point every {typical:.3g} s, so it is stylised or not timed in "
            f"seconds. Save a track with a frame at least every {_LONGEST_FRAME_SECONDS} s."
        )
    # The mean of the steps within voicing undoes the rounding of printed times.
    step = round(float(steps[steps < 1.5 * typical].mean()), 6)
    return Track(time, f0, step).where(f0 > 0)
