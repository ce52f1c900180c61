"""`extract all`: every table that the files allow, as a corpus folder."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from bayes_fvc.data.columns import RECORDING, SPEAKER
from bayes_fvc.data.files import write_frame
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.batch import Extraction, gather
from bayes_fvc.features.corpus_folder import CorpusFolder, settings_of, tables_named
from bayes_fvc.features.counts import coded_tier_in
from bayes_fvc.features.folders import Files, passed_over_notes, some
from bayes_fvc.features.material import Material
from bayes_fvc.features.register import KINDS, EvidenceKind, EvidenceNames, kinds_named
from bayes_fvc.features.sources import Failure
from bayes_fvc.outputs import corpus_folder

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Extractions:
    """A table for each kind of evidence, and why there is none for the others."""

    tables: dict[str, pd.DataFrame]
    not_made: dict[str, str]
    failed: tuple[Failure, ...]
    notes: tuple[str, ...]


def extract_all(
    files: Files,
    *,
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    channel: int | None = None,
    exposure: Literal["seconds", "words"] | None = None,
    evidence: EvidenceNames = None,
    like: str | Path | None = None,
    output: str | Path | None = None,
    overwrite: bool = False,
) -> Extractions:
    """Measure every kind of evidence that transcripts, audio and pitch files allow.

    `evidence` picks some kinds. `like` is another corpus folder, whose kinds and settings replace
    the defaults. With `output`, the tables are saved in that folder, all or none. Without
    `overwrite`, only tables as `extract` wrote them are replaced.
    """
    if exposure not in (None, "seconds", "words"):
        raise RefusalError(f"The exposure is 'seconds' or 'words', not '{exposure}'.")
    model = CorpusFolder.at(like).tables if like else {}
    asked = kinds_named(evidence)
    kinds = asked or [KINDS[name] for name in model or KINDS]
    settings = {kind.name: settings_of(model[kind.name]) for kind in kinds if kind.name in model}
    material, passed_over = Material.of(
        files,
        manifest=manifest,
        pattern=pattern,
        columns=columns,
        tier=tier,
        channel=channel,
        by_words=None if exposure is None else exposure == "words",
        coded_tier=coded_tier_in(settings.values()),
    )
    not_made = {
        kind.name: f"It needs {lacking}, and none of the files is one."
        for kind in kinds
        if (lacking := kind.lacks(material))
    }
    for name in [kind.name for kind in asked if kind.name in not_made][:1]:
        raise RefusalError(f"There can be no table of {name}. {not_made[name]}")
    kinds = [kind for kind in kinds if kind.name not in not_made]
    inputs = [*material.transcripts, *material.sounds, *model.values(), *filter(None, [manifest])]
    if output:
        corpus_folder(output, [kind.name for kind in kinds], overwrite).check(inputs)
    results = {kind.name: _attempt(kind, material, settings.get(kind.name)) for kind in kinds}
    tables = {name: own.table for name, own in results.items() if not own.table.empty}
    failed = tuple(dict.fromkeys(each for own in results.values() for each in own.failed))
    if not tables:
        reasons = [failure.message for failure in failed] or [
            f"There can be no table of {name}. {reason}" for name, reason in not_made.items()
        ]
        raise RefusalError("\n".join(dict.fromkeys(reasons)) or "There was no file to measure.")
    for name in [name for name in results if name not in tables]:
        first = next((failure.message for failure in results[name].failed), "")
        not_made[name] = f"No file could be measured. {first}".strip()
    notes = [
        *passed_over_notes(passed_over, [manifest, *_tables_in(output)]),
        *(note for own in results.values() for note in own.notes),
        *_gaps(tables),
    ]
    if output:
        notes += _save(tables, output, overwrite)
    return Extractions(tables, not_made, failed, tuple(dict.fromkeys(notes)))


def _attempt(kind: EvidenceKind, material: Material, like: str | None) -> Extraction:
    """Measure one kind. Its refusal, say for want of Praat, must not cost the other tables."""
    try:
        return kind.measure(material, like)
    except RefusalError as error:
        return Extraction(gather([], ""), (Failure("", str(error)),), ())


def _gaps(tables: Mapping[str, pd.DataFrame]) -> list[str]:
    """Name the recordings that some tables have and another lacks."""
    has = {
        name: set(zip(table[SPEAKER], table[RECORDING], strict=True))
        for name, table in tables.items()
    }
    everything = set().union(*has.values())
    return [
        f"The table of {name} lacks {len(lacking):,} of the {len(everything):,} recordings, so a "
        f"fusion with it leaves them out: {some([f'{b} of {a}' for a, b in sorted(lacking)])}."
        for name, own in has.items()
        if (lacking := everything - own)
    ]


def _tables_in(folder: str | Path | None) -> list[Path]:
    return [path for paths in tables_named(folder).values() for path in paths] if folder else []


def _save(tables: Mapping[str, pd.DataFrame], folder: str | Path, overwrite: bool) -> list[str]:
    """Write the tables, and say which others the folder holds."""
    output = corpus_folder(folder, list(tables), overwrite)
    with output.writing() as scratch:
        for name, table in zip(output.files, tables.values(), strict=True):
            write_frame(table, scratch / name)
    return [
        f"{path} was there already, and is unchanged. It is part of this corpus unless you move it."
        for path in _tables_in(folder)
        if path.name not in output.files
    ]
