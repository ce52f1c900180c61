"""A case's transcripts and recordings, measured as its reference was."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import pandas as pd

from bayes_fvc.data.columns import EXTRACTION, RECORDING, SPEAKER
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.counts import coded_tier_in
from bayes_fvc.features.folders import file_key, some
from bayes_fvc.features.material import Material
from bayes_fvc.features.overlap import Speech
from bayes_fvc.features.register import KINDS
from bayes_fvc.features.spoken import SpokenWords


class CaseFiles:
    """One speaker's files. Each is read once, however many kinds of evidence it gives.

    `extractions` are the reference's settings, which may say how a transcript is to be read.
    """

    def __init__(
        self,
        files: Iterable[str | Path],
        tier: str | None = None,
        channel: int | None = None,
        extractions: Iterable[str] = (),
    ) -> None:
        choices = {"tier": tier, "channel": channel, "coded_tier": coded_tier_in(extractions)}
        # Each apart, since files from different folders may share a name.
        apart = [(Path(own), Material.of(own, tracks=True, **choices)[0]) for own in files]
        self._files = [
            (path, replace(own, companions=_transcripts_of(path, apart)) if own.sounds else own)
            for path, own in apart
        ]

    def giving(self, evidence: str) -> list[Path]:
        """Return the files that this kind of evidence is measured from."""
        return [path for path, _ in self._giving(evidence)]

    def measure(self, evidence: str, extraction: str) -> pd.DataFrame:
        """Measure with the settings in a reference's `extraction` text; "" for the defaults.

        A file's name is its recording, unless it is a word table with ids. Any bad file is refused.
        What the user should know about the measurement is in the frame's `attrs["notes"]`. Each
        audio or pitch file's `Speech`, for `shared_speech`, is in `attrs["speech"]`.
        """
        paths, kind = self.giving(evidence), KINDS[evidence]
        results = [kind.measure(own, extraction or None) for _, own in self._giving(evidence)]
        tables = [result.complete_table() for result in results]
        for table, path in zip(tables, paths, strict=True):
            _refuse_several_speakers(table[SPEAKER].tolist(), path)
        if len({table[EXTRACTION].iloc[0] for table in tables}) > 1:
            raise RefusalError(
                f"{', '.join(map(str, paths))} cannot be measured alike. Give only timed "
                "transcripts or only untimed ones, and only audio or only pitch files."
            )
        names = [name for table in tables for name in table[RECORDING].unique()]
        if len(set(names)) < len(names):
            # Without the suffix where that will do, so that audio and transcript keep one name.
            places = [path.with_suffix("") for path in paths]
            places = places if len(set(places)) == len(paths) else paths
            tables = [_renamed(own, str(at)) for own, at in zip(tables, places, strict=True)]
        frame = pd.concat(tables, join="inner", ignore_index=True)
        frame.attrs["notes"] = [note for result in results for note in result.notes]
        frame.attrs["speech"] = [
            Speech(path, track)
            for path, result in zip(paths, results, strict=True)
            for track in result.tracks
        ]
        return frame

    def spoken(self, path: Path) -> list[SpokenWords]:
        """Return the speaker's words in each recording of a transcript. Sound gives none."""
        material = dict(self._files)[path]
        if not material.transcripts:
            return []
        spoken, work = material.words()
        if work.failed:
            raise RefusalError(work.failed[0].message)
        _refuse_several_speakers([own.source.labels[SPEAKER] for own in spoken], path)
        return spoken

    def _giving(self, evidence: str) -> list[tuple[Path, Material]]:
        kind = KINDS.get(evidence)
        return [each for each in self._files if kind and each[1].holds(kind.needs[0])]


def _transcripts_of(sound: Path, files: list[tuple[Path, Material]]) -> tuple[Material, ...]:
    """Return the transcripts of this name: beside it, or anywhere if no other sound has it."""
    named = [(path, own) for path, own in files if file_key(path.stem) == file_key(sound.stem)]
    is_only = sum(bool(own.sounds) for _, own in named) == 1
    near = [own for path, own in named if is_only or path.parent == sound.parent]
    return tuple(own for own in near if own.transcripts)


def _refuse_several_speakers(speakers: list[str], path: str | Path) -> None:
    if len(names := list(dict.fromkeys(speakers))) > 1:
        raise RefusalError(
            f"{path} has several speakers: {some(names)}. Which one is meant? Say so with --tier."
        )


def _renamed(table: pd.DataFrame, name: str) -> pd.DataFrame:
    several = table[RECORDING].nunique() > 1
    return table.assign(**{RECORDING: f"{name}: " + table[RECORDING] if several else name})
