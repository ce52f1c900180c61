"""Tables with a row for each word or utterance: of one recording, or of a whole corpus."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import compress
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data.cells import refuse_first
from bayes_fvc.data.columns import CONDITION, OCCASION, RECORDING, SPEAKER
from bayes_fvc.data.files import read_frame
from bayes_fvc.data.grids import cell_text
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.formats.names import NUMBERED_VOICE, by_name
from bayes_fvc.features.formats.speaker_column import other_speaker_column, refuse_turn_taking
from bayes_fvc.features.stamps import CLOCK, seconds
from bayes_fvc.features.tiers import Segment, Tier, Transcript, speaker_tiers
from bayes_fvc.features.time_tables import EXPECTED, NAMES, column, find, numbers

MAX_WORD_ROWS = 10_000_000
LONGEST_MEDIAN_WORD_SECONDS = 10

_NOT_WORDS = r"phon(?:e|eme)s?|syllables?|spacing|punctuation|audio_event|silence|pause"
_RECOGNISERS_COLUMNS = {"probability", "confidence", "avg_logprob", "no_speech_prob"}
_WHISPERS_TSV = {"start", "end", "text"}
# A speaker's rows last this many times the time they cover only if some speech is listed twice.
_MOST_OVERLAP = 1.5


@dataclass(frozen=True, eq=False)
class WordTable:
    """Checked rows of `text`, `start`, `end`, `speaker`, `layer` and `recording`."""

    path: Path
    rows: pd.DataFrame
    # The table's other columns.
    others: pd.DataFrame
    from_recogniser: bool
    new_in_v2: bool
    # Set when its own columns say both whose the words are and of which recording.
    has_ids: bool
    # Set when its speakers are only numbered, or named by role, within each recording.
    has_local_names: bool
    columns: tuple[str, ...]

    @cached_property
    def recordings(self) -> dict[str, np.ndarray]:
        """The places of each recording's rows."""
        return self.rows.groupby(RECORDING, sort=False).indices

    def labels(self) -> list[dict[str, str]]:
        """Return each speaker's recordings, with every column that describes a whole recording."""
        cure = "Give every row its recording, and its speaker if any row has one."
        keys = self.rows[[SPEAKER, RECORDING] if self.rows[SPEAKER].any() else [RECORDING]]
        for name in keys:
            refuse_first(keys[name], (keys[name] == "").to_numpy(), str(self.path), "", cure)
        groups = pd.concat([keys, self.others], axis="columns").groupby(list(keys), sort=False)
        steady = [name for name in self.others if groups[name].nunique(dropna=False).max() == 1]
        for name in {CONDITION, OCCASION} & set(self.others) - set(steady):
            raise RefusalError(
                f"{self.path}: a speaker's recording has more than one {name}. "
                "Give each recording its own id."
            )
        first = ~keys.duplicated()
        return pd.concat([keys[first], _as_text(self.others.loc[first, steady])], axis=1).to_dict(
            "records"
        )

    def transcript(self, recording: str | None = None) -> Transcript:
        """Return one recording's tiers; those of the only one, if none is named."""
        if recording is None and len(self.recordings) > 1:
            raise RefusalError(f"{self.path} holds several recordings. Save a file for this one.")
        rows = self.rows if recording is None else self.rows.take(self.recordings[recording])
        segments = list(map(Segment, *(rows[name].tolist() for name in ("start", "end", "text"))))
        speakers, layers = rows[SPEAKER].tolist(), rows["layer"].tolist()
        if not any(speakers) and not any(layers) and rows["text"].str.contains(r":\s*\w").any():
            transcript = by_name([[segment] for segment in segments], self.path)
        else:
            transcript = Transcript(self.path, _tiers(segments, speakers, layers))
        if len(transcript.tiers) == 1 and not any(speakers):
            refuse_turn_taking(_as_text(self.others.loc[rows.index]), rows["text"], self.path)
        for tier in transcript.tiers:
            self._refuse_doubled_speech(tier, recording)
        transcript.from_recogniser |= self.from_recogniser
        transcript.new_in_v2 |= self.new_in_v2
        return transcript

    def _refuse_doubled_speech(self, tier: Tier, recording: str | None) -> None:
        if np.nansum(np.diff(tier.times)) > _MOST_OVERLAP * tier.spans.seconds > 0:
            whose = "".join(f" of '{name}'" for name in (tier.name, recording) if name)
            raise RefusalError(
                f"{self.path}: the rows{whose} cover the same time more than once, as phones and "
                "words do, or several speakers or recordings. Keep one row for each word, or say "
                "which column tells them apart with --columns YOURS=tier, speaker or recording."
            )


def read_word_table(
    path: Path, columns: Mapping[str, str] | None = None, shared_columns: bool = False
) -> WordTable:
    """Read a table of `word`, with `start` and `end` (or `duration`) if it has times."""
    frame = read_frame(path, EXPECTED, columns, shared_columns)
    if len(frame) > MAX_WORD_ROWS:
        raise RefusalError(
            f"{path} has {len(frame):,} rows, and the limit for a word table is "
            f"{MAX_WORD_ROWS:,}. Split it between recordings, and give all the parts."
        )
    text = _as_text(column(frame, "word", path).to_frame()).iloc[:, 0]
    cure = "A stray quote may have joined them: remove it, or put quotes around every cell."
    joined = text.str.contains(r"\n.*\d[,;|]\d").to_numpy()
    refuse_first(text, joined, str(path), "holds later rows", cure)
    _refuse_rows_of_phones(frame, text, path)
    start, end = _times(frame, path)
    # Whisper's own TSV is in whole milliseconds, which its header does not say.
    is_whispers = set(frame) - {SPEAKER} == _WHISPERS_TSV and path.suffix.lower() == ".tsv"
    is_whispers = is_whispers and not (start % 1).any() and _is_too_slow(start, end, text)
    if is_whispers:
        start, end = start / 1000, end / 1000
    rows = pd.DataFrame({"text": text, "start": start, "end": end})
    other_name = other_speaker_column(frame)
    theirs = {
        SPEAKER: other_name or find(frame, SPEAKER),
        "layer": find(frame, "tier"),
        RECORDING: find(frame, RECORDING),
    }
    for ours, name in theirs.items():
        rows[ours] = _as_text(frame[[name]])[name] if name else ""
    is_word = np.full(len(frame), True)
    if kind := find(frame, "type"):
        kinds = frame[kind].astype(str).str.lower()
        wholes = "|utterances?|sentences?" if kinds.isin(["word", "words"]).any() else ""
        is_word = ~kinds.str.fullmatch(_NOT_WORDS + wholes).to_numpy(bool)
    if not is_word.any():
        raise RefusalError(f"{path} has no rows of words. Check that it is the right file.")
    used = [find(frame, name) for name in NAMES if name not in ("time", "f0")]
    used += [other_name, "channel", "textgrid", "coded_tier"]
    others = frame.drop(columns=used, errors="ignore")
    is_numbered = any(map(NUMBERED_VOICE.fullmatch, rows[SPEAKER].unique()))
    return WordTable(
        path,
        rows[is_word],
        others[is_word],
        from_recogniser=is_whispers or is_numbered or bool(_RECOGNISERS_COLUMNS & set(frame)),
        new_in_v2=is_whispers or bool(other_name) or not is_word.all(),
        has_ids=RECORDING in frame and bool(rows[SPEAKER].any()),
        has_local_names=is_numbered or bool(other_name) or find(frame, SPEAKER) == "channel",
        columns=tuple(frame),
    )


def _tiers(segments: list[Segment], speakers: list[str], layers: list[str]) -> list[Tier]:
    if not any(speakers):
        tiers = speaker_tiers(zip(layers, segments, strict=True))
        return [Tier(tier.name, tier.segments) for tier in tiers]
    tiers = []
    for layer in dict.fromkeys(layers):
        turns = compress(zip(speakers, segments, strict=True), [own == layer for own in layers])
        for own in speaker_tiers(turns):
            name = f"{own.name} - {layer}" if layer else own.name
            tiers.append(Tier(name, own.segments, own.name, layer=layer))
    return tiers


def _times(frame: pd.DataFrame, path: Path) -> tuple[np.ndarray, np.ndarray]:
    if not any(find(frame, name) for name in ("start", "end", "duration", "time")):
        return np.full(len(frame), np.nan), np.full(len(frame), np.nan)
    start = _seconds(column(frame, "start", path), path)
    if find(frame, "duration") and not find(frame, "end"):
        return start, start + _seconds(column(frame, "duration", path), path)
    return start, _seconds(column(frame, "end", path), path)


def _seconds(cells: pd.Series, path: Path) -> np.ndarray:
    if cells.dtype == "str" and (on_clock := cells.str.fullmatch(CLOCK)).any():
        cells = cells.mask(on_clock, cells[on_clock].map(seconds).astype(str))
    return numbers(cells, path) / (1000 if str(cells.name).endswith("_ms") else 1)


def _is_too_slow(start: np.ndarray, end: np.ndarray, text: pd.Series) -> bool:
    each = ((end - start) / (text.str.count(" ") + 1).to_numpy())[end > start]
    return bool(len(each) and np.median(each) > LONGEST_MEDIAN_WORD_SECONDS)


def _refuse_rows_of_phones(frame: pd.DataFrame, text: pd.Series, path: Path) -> None:
    if {"phone", "phoneme", "segment"} & set(frame) and (text == text.shift()).mean() > 1 / 3:
        raise RefusalError(
            f"{path} has a row for each phone, and so lists each word several times. "
            "Export a row for each word."
        )


def _as_text(cells: pd.DataFrame) -> pd.DataFrame:
    typed = [name for name in cells if cells[name].dtype != "str"]
    shown = {name: cells[name].astype(object).map(cell_text, na_action="ignore") for name in typed}
    return cells.assign(**shown).astype(str).fillna("")
