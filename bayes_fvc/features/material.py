"""The files that evidence is measured from, sorted by what they hold, and each read once."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from itertools import filterfalse
from pathlib import Path
from typing import Any

from bayes_fvc.data.columns import SPEAKER
from bayes_fvc.data.files import TABLE_SUFFIXES, header_key, read_frame
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.audio import AUDIO_SUFFIXES
from bayes_fvc.features.folders import Files, list_files
from bayes_fvc.features.pitch_files import PITCH_SUFFIXES
from bayes_fvc.features.sources import FILE, Plan
from bayes_fvc.features.spoken import SpokenWords, is_a_folders_transcript, read_words
from bayes_fvc.features.time_tables import table_holds
from bayes_fvc.features.transcripts import TRANSCRIPT_SUFFIXES


class Medium(Enum):
    """What a kind of evidence may need. Each value completes "It needs ..."."""

    TRANSCRIPT = "a transcript"
    TIMED_WORDS = "a transcript that gives each word its own times"
    SOUND = "audio or a pitch file"


_BY_SUFFIX = dict.fromkeys(TRANSCRIPT_SUFFIXES, Medium.TRANSCRIPT) | dict.fromkeys(
    AUDIO_SUFFIXES + PITCH_SUFFIXES, Medium.SOUND
)
_BY_CONTENT = {"words": Medium.TRANSCRIPT, "prose": Medium.TRANSCRIPT, "pitch": Medium.SOUND}


def medium_of(path: str | Path) -> Medium | None:
    """Say whether a file is a transcript or sound. None is for any other, such as a table."""
    suffix = Path(path).suffix.lower()
    if suffix in TABLE_SUFFIXES:
        return _BY_CONTENT.get(table_holds(Path(path)))
    return _BY_SUFFIX.get(suffix)


@dataclass(frozen=True, eq=False)
class Material:
    """Transcripts and sound files, with what says whose speech they hold."""

    transcripts: tuple[Path, ...] = ()
    sounds: tuple[Path, ...] = ()
    manifest: str | Path | None = None
    pattern: str | None = None
    columns: Mapping[str, str] | None = None
    tier: str | None = None
    channel: int | None = None
    coded_tier: str | None = None
    # Whether counts are set against words and not seconds. None leaves it to the files.
    by_words: bool | None = None
    # Transcripts that are measured apart, but may say who speaks when in these sounds.
    companions: tuple[Material, ...] = ()
    # Whether measurements keep each recording's voiced frames, to tell if two share speech.
    tracks: bool = False

    @classmethod
    def of(cls, files: Files, **choices: Any) -> tuple[Material, list[Path]]:
        """Sort files and folders, and also return the folders' files that were passed over."""
        paths, passed_over = list_files(files, tuple(_BY_SUFFIX), _is_wanted)
        sounds = tuple(filter(_is_sound, paths))
        # The reader of transcripts says what is wrong with a file that is neither.
        transcripts = tuple(filterfalse(set(sounds).__contains__, paths))
        return cls(transcripts, sounds, **choices), passed_over

    def holds(self, medium: Medium) -> bool:
        """Say whether any file is of the sort that may give this, without reading it."""
        return bool(self.sounds if medium is Medium.SOUND else self.transcripts)

    def gives(self, medium: Medium) -> bool:
        """Say whether any file does give this."""
        if medium is Medium.TIMED_WORDS and self.transcripts:
            return any(own.word_timed for own in self._read[0])
        return self.holds(medium)

    def words(self) -> tuple[list[SpokenWords], Plan]:
        """Return each speaker's words, with failures and notes that the caller may add to."""
        spoken, work = self._read
        return list(spoken), Plan(list(work.sources), list(work.failed), list(work.notes))

    def sound_options(self) -> dict[str, Any]:
        """Return the options that tell an extractor of sound whose voice it is to measure."""
        columns = self.columns
        if columns and self.manifest and self.transcripts:  # some may be meant for a word table
            listed = set(read_frame(self.manifest, (*map(header_key, columns), FILE, SPEAKER)))
            columns = {name: ours for name, ours in columns.items() if header_key(name) in listed}
        return {
            "manifest": self.manifest,
            "pattern": self.pattern,
            "columns": columns,
            "tier": self.tier,
            "channel": self.channel,
            "transcripts": [path for own in (self, *self.companions) for path in own.transcripts],
        }

    @cached_property
    def _read(self) -> tuple[list[SpokenWords], Plan]:
        return read_words(
            self.transcripts,
            manifest=self.manifest,
            pattern=self.pattern,
            columns=self.columns,
            tier=self.tier,
            coded_tier=self.coded_tier,
        )


def _is_wanted(path: Path, namesakes: list[Path]) -> bool:
    transcripts = [own for own in namesakes if own.suffix.lower() in TRANSCRIPT_SUFFIXES]
    return is_a_folders_transcript(path, transcripts)


def _is_sound(path: Path) -> bool:
    try:
        return medium_of(path) is Medium.SOUND
    except RefusalError:  # one damaged table must not stop the other files
        return False
