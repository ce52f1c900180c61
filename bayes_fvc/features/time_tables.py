"""Tables with a row for each word or pitch frame, and how to tell them from the package's own."""

import io
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from bayes_fvc.data.columns import (
    COUNT_FEATURES,
    F0_FEATURES,
    RECORDING,
    SPEAKER,
    STRUCTURE_COLUMNS,
)
from bayes_fvc.data.decimals import NUMBER
from bayes_fvc.data.files import MAX_TABLE_BYTES, header_key, read_frame
from bayes_fvc.data.reading import check_file, read_text, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.stamps import CLOCK

type Content = Literal["words", "pitch", "features", "prose"]

# The usual names for each column, from Praat, aligners and speech recognisers.
NAMES = {
    "word": ("word", "token", "text", "label", "annotation", "transcript", "transcription"),
    "start": (
        *("start", "start_time", "starttime", "begin", "begin_time", "onset", "tmin", "xmin"),
        *("start_s", "start_ms", "word_start"),
    ),
    "end": (
        *("end", "end_time", "endtime", "stop", "offset", "tmax", "xmax"),
        *("end_s", "end_ms", "word_end"),
    ),
    "duration": ("duration", "dur", "duration_s", "duration_ms"),
    SPEAKER: (
        *(SPEAKER, "participant", "speaker_id", "speaker_name", "speaker_label", "talker", "spk"),
        *("who", "name", "channel"),
    ),
    "tier": ("tier",),
    "type": ("type",),
    RECORDING: (RECORDING, "recording_id", "file", "filename", "file_name", "discourse"),
    "time": ("time", "time_s", "time (s)", "t"),
    "f0": ("f0", "f0_hz", "f0 (hz)", "pitch", "pitch_hz", "pitch (hz)", "frequency", "hz"),
}
EXPECTED = tuple(name for names in NAMES.values() for name in names)
_OURS = (*STRUCTURE_COLUMNS, *COUNT_FEATURES, *F0_FEATURES)
_NO_VALUE = ("", "--undefined--", "na", "nan", "?")
_FIGURE = re.compile(rf"\s*(?:{NUMBER}|{CLOCK})\s*")
_LISTING_LINE = re.compile(
    r"\s*[\d.]+(?:e-?\d+)?(?:\s+(?:[\d.e+-]+|--undefined--|nan?|\?))?\s*", re.I
)


def text_file_holds(path: Path, columns: Mapping[str, str] | None = None) -> Content:
    """Say what a .txt file holds, from its first lines."""
    check_file(path, MAX_TABLE_BYTES)
    lines = [line for line in read_text(path)[:20_000].splitlines() if line.strip()][:50]
    if len(lines) > 1 and all(_LISTING_LINE.fullmatch(line) for line in lines[1:10]):
        is_ours = set(lines[0].lower().split()) <= set(_OURS)
        return "features" if is_ours else "pitch"
    renamed = {header_key(theirs): ours for theirs, ours in (columns or {}).items()}
    for place, line in enumerate(lines[:-1]):
        separator = r"[,;\t|]" if re.search(r"[,;\t|]", line) else r"\s+"
        keys = [header_key(cell.strip('" ')) for cell in re.split(separator, line)]
        names = [renamed.get(key, key) for key in keys]
        content = _named_content(set(names))
        if content and len(names) > 1:
            # "Um, well, like" is speech. A header is only names that we know, or is above figures.
            rows = [re.split(separator, below) for below in lines[place + 1 : place + 3]]
            if (place == 0 and set(names) <= set(EXPECTED)) or all(
                len(row) >= len(names) and any(map(_FIGURE.fullmatch, row)) for row in rows
            ):
                return content
    return "prose"


def table_holds(path: Path) -> Content:
    """Say what a table file holds, from its column names."""
    if path.suffix.lower() == ".txt":
        return text_file_holds(path)
    return _named_content(set(read_frame(path, EXPECTED))) or "features"


def read_pitch_listing(
    path: Path, columns: Mapping[str, str] | None
) -> tuple[np.ndarray, np.ndarray, pd.DataFrame]:
    """Return each row's time and F0 (NaN or 0 where there is no voicing), and the whole table."""
    is_plain = path.suffix.lower() in (".txt", ".pitch", ".pitchtier")
    lines = read_text(path).strip().splitlines() if is_plain else []
    if lines and _LISTING_LINE.fullmatch(lines[min(1, len(lines) - 1)]):
        header = "" if _LISTING_LINE.fullmatch(lines[0]) else lines[0]
        if (header and not (re.search(r"f0|pitch|hz", header, re.I))) or re.search(
            r"_st|semitone|mel|erb|log", header, re.I
        ):
            raise RefusalError(f"{path} lists '{header[:60]}', not F0 in hertz. List it in hertz.")
        with reading_as(path, "a pitch listing"):
            frame = pd.read_csv(
                io.StringIO("\n".join(lines[bool(header) :])),
                sep=r"\s+",
                names=["time", "f0"],
                dtype=str,
                keep_default_na=False,
            ).fillna("")
        frame.index += 1 + bool(header)
    else:
        frame = read_frame(path, EXPECTED, columns)
    time, f0 = (numbers(column(frame, name, path), path) for name in ("time", "f0"))
    _refuse_several_recordings(frame, path)
    return time, f0, frame


def _named_content(names: set[str]) -> Content | None:
    def has(ours: str) -> bool:
        return bool(names & set(NAMES[ours]))

    if has("time") and has("f0"):
        return "pitch"
    if has("word") and (has("start") or RECORDING not in names or names <= set(EXPECTED)):
        return "words"
    return "features" if len(names & set(_OURS)) > 1 else None


def find(frame: pd.DataFrame, ours: str) -> str | None:
    """Return the table's name for one of our columns."""
    return next((name for name in NAMES[ours] if name in frame), None)


def column(frame: pd.DataFrame, ours: str, path: Path) -> pd.Series:
    """Return one of our columns, by any of its usual names."""
    name = find(frame, ours)
    if name is None:
        raise RefusalError(
            f"{path} has no column '{ours}'; it has {', '.join(frame.columns)[:200] or 'none'}. "
            f"Check the file, or say which column it is with --columns YOURS={ours}."
        )
    return frame[name]


def numbers(cells: pd.Series, path: Path) -> np.ndarray:
    """Return a column of times or F0, with NaN for cells that hold no value."""
    values = pd.to_numeric(cells, errors="coerce").astype(float)
    lacking = cells[~np.isfinite(values)].astype(str).fillna("")
    for row, cell in lacking[~lacking.str.lower().isin(_NO_VALUE)].head(1).items():
        raise RefusalError(
            f"{path}, row {row}, column '{cells.name}': '{cell}' is not a number. Give times in "
            "seconds and F0 in hertz, and check that the file is not cut short."
        )
    return values.to_numpy()


def _refuse_several_recordings(frame: pd.DataFrame, path: Path) -> None:
    for name in (RECORDING, "file", "filename"):
        if name in frame and frame[name].nunique() > 1:
            raise RefusalError(
                f"{path} holds several recordings (column '{name}'). Save a file for each."
            )
