"""A case's tables, transcripts or audio, as recordings on the reference's terms."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.files import read_frame, tidy_frame
from bayes_fvc.data.outliers import refuse_bad_cells
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.selection import first_seconds
from bayes_fvc.data.table import Table, TableLike, read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import Corpus, find_condition
from bayes_fvc.features.case_files import CaseFiles
from bayes_fvc.features.corpus_folder import CorpusFolder, is_folder, tables_named
from bayes_fvc.features.folders import file_key, passed_over_notes, some
from bayes_fvc.features.material import Material, medium_of
from bayes_fvc.features.overlap import Speech
from bayes_fvc.features.register import KINDS, kinds_shown_by
from bayes_fvc.features.spoken import SpokenWords
from bayes_fvc.systems.external import featureless
from bayes_fvc.systems.guards import on_reference_terms, with_conditions
from bayes_fvc.systems.parts import Tables, as_list
from bayes_fvc.systems.selections import select_like
from bayes_fvc.systems.system import System


@dataclass(frozen=True)
class SideOptions:
    """What the user says about the known or the questioned side."""

    name: str
    condition: str | None = None
    seconds: float | None = None
    tier: str | None = None
    channel: int | None = None


@dataclass(eq=False)
class Side:
    """One side of a case, for every part of the system."""

    options: SideOptions
    parts: Corpus = ()
    uncut: Corpus = ()  # before `options.seconds`
    tables: dict[int, Table] = field(default_factory=dict)  # by part, with the rows of `uncut`
    stated_conditions: tuple[str, ...] = ()
    tested_clauses: set[str] = field(default_factory=set)
    inputs: list[dict[str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    # What was given, for telling whether two sides hold the same speech.
    frames: list[Any] = field(default_factory=list)
    spoken: dict[Path, list[SpokenWords]] = field(default_factory=dict)
    speech: list[Speech] = field(default_factory=list)

    @property
    def words(self) -> list[tuple[Path, list[str]]]:
        """Each transcript's words, in order and in lower case."""
        spoken = self.spoken.items()
        return [(path, [word for own in each for word in own.words]) for path, each in spoken]

    @property
    def occasions(self) -> list[str]:
        """The occasions that its tables state."""
        stated = (table.rows.get(names.OCCASION, ()) for table in self.tables.values())
        return sorted({label for labels in stated for label in labels})


def read_side(
    sources: Tables, system: System, options: SideOptions, columns: Mapping[str, str] | None
) -> Side:
    """Give each part the files that have its features, and check them against its reference."""
    side, reference = Side(options), system.corpus
    listed, parts, cut = _needed(side, sources, system), {}, {}
    for number, whole in _read_parts(side, listed, system, columns).items():
        table, part = _select(side, system, number, whole), reference[number]
        recordings = table.against(part).recordings(part.kind, part.features, part.covariates)
        side.notes += [*_unknowns(recordings, part, table.source), *table.assumptions(part.kind)]
        if table.assumptions(part.kind):
            _refuse_unlike_rows(recordings, part, table.source)
        parts[number] = on_reference_terms(recordings, part, f"the {options.name} side")
        refuse_bad_cells(table, parts[number], part, strict=True)
        cut[number] = parts[number].take_rows(_rows_wanted(recordings, options))
        side.tables[number] = table
    own = {condition for part in parts.values() for condition in part.conditions if condition}
    side.stated_conditions = tuple(sorted(own)) or tuple(filter(None, [options.condition]))
    side.parts, side.uncut = (_aligned(each, reference, options) for each in (cut, parts))
    if side.stated_conditions and reference[0].conditions == ("",):
        side.notes.append(
            f"The {options.name} side is in the condition '{', '.join(side.stated_conditions)}', "
            "but the reference does not state its conditions, so the validation could not be "
            "matched on them."
        )
    side.frames = [each for _, each in listed if not isinstance(each, str | Path)]
    side.inputs = [
        file_input(options.name, each) for _, each in listed if isinstance(each, str | Path)
    ]
    if side.frames:
        side.inputs += [
            {"side": options.name, "table": table.source, "sha256": table.sha256}
            for table in side.tables.values()
        ]
    return side


def file_input(side: str, path: str | Path) -> dict[str, str]:
    """Identify a file by its bytes, so that anyone can check an exhibit against the report."""
    with Path(path).open("rb") as file:
        sha256 = hashlib.file_digest(file, "sha256").hexdigest()
    return {"side": side, "file": str(path), "sha256": sha256}


def _select(side: Side, system: System, number: int, table: Table) -> Table:
    selected = select_like(system, number, table)
    for outside in selected.outside[:1]:
        raise RefusalError(
            f"{outside} The case is outside that population, so it gives no LR. Use a reference "
            "that includes such speakers."
        )
    side.notes += selected.notes
    side.tested_clauses.update(selected.tested)
    return selected.table


def _needed(side: Side, sources: Tables, system: System) -> list[tuple[str | None, Any]]:
    """Return the tables and files, each with the kind of evidence that it came under, if any.

    Of a folder, only what the system needs is taken.
    """
    listed: list[tuple[str | None, Any]] = []
    for source in as_list(sources):
        if isinstance(source, Mapping):
            listed += source.items()
        elif not is_folder(source):
            listed.append((None, source))
        elif tables_named(source):
            folder = CorpusFolder.at(source)
            listed += [each for each in folder.tables.items() if each[0] in system.evidence]
            spare = [path for name, path in folder.tables.items() if name not in system.evidence]
            side.notes += [*folder.notes, *_unneeded(spare)]
        else:
            material, passed_over = Material.of(source)
            listed += [(None, path) for path in (*material.transcripts, *material.sounds)]
            side.notes += passed_over_notes(passed_over, [])
    return listed


def _read_parts(
    side: Side,
    listed: list[tuple[str | None, Any]],
    system: System,
    columns: Mapping[str, str] | None,
) -> dict[int, Table]:
    """Return a table for each part that needs one, and keep what the extraction found."""
    options, reference = side.options, system.corpus
    raw, tables = [], {}
    for name, each in listed:
        if name is None and isinstance(each, str | Path) and medium_of(each):
            raw.append(Path(each))
        else:
            table = _case_table(each, options.name, columns)
            tables[table] = name or _stated_evidence(table)
    files = CaseFiles(raw, options.tier, options.channel, [part.extraction for part in reference])

    @cache
    def measured(evidence: str, extraction: str) -> Table:
        frame = files.measure(evidence, extraction)
        side.notes += frame.attrs.pop("notes")
        side.speech += frame.attrs.pop("speech")
        source = ", ".join(map(str, files.giving(evidence)))
        return Table.checked(frame.assign(speaker=options.name), source)

    given, used = {}, set[Table | Path]()
    for number, (evidence, part) in enumerate(zip(system.evidence, reference, strict=True)):
        if system.spec.models[number].needs_scores:
            continue
        own = [table for table, name in tables.items() if name == evidence]
        unnamed = [table for table, name in tables.items() if name not in system.evidence]
        own += _tables_for(number, system, unnamed)
        if files.giving(evidence):
            own.append(measured(evidence, part.extraction))
        if not own:
            cure = f", or {KINDS[evidence].needs[0].value}" if evidence in KINDS else ""
            raise RefusalError(
                f"No {options.name} file has the system's {evidence} "
                f"({some(list(part.features), 12)}). Give a table with these columns{cure}."
            )
        used |= {*own, *files.giving(evidence)}
        given[number] = read_table(own)
    # A recording may come as both audio and transcript, whichever of them the system needs.
    recordings = {file_key(path.stem) for path in raw if path in used}
    spare = [path for path in raw if path not in used and file_key(path.stem) in recordings]
    for each in [each for each in (*tables, *raw) if each not in {*used, *spare}][:1]:
        source = each.source if isinstance(each, Table) else each
        raise RefusalError(f"{source} has none of the system's features. Leave it out.")
    side.notes += _unneeded(spare)
    side.spoken = {path: words for path in raw if path in used and (words := files.spoken(path))}
    return given


def _stated_evidence(table: Table) -> str | None:
    stated = table.rows.get(names.EXTRACTION, [""])
    return next((kind.name for kind in kinds_shown_by(next(iter(stated)), ())), None)


def _unneeded(paths: list[Path]) -> list[str]:
    listed = some([path.name for path in paths])
    return [f"The system has no use for {listed}, which played no part."] if paths else []


def _unknowns(case: Recordings, reference: Recordings, source: str) -> Iterator[str]:
    if bool(reference.extraction) != bool(case.extraction):
        yield f"Nothing shows that {source} was measured as the reference was."
    if case.unit != reference.unit:
        lacking = source if case.unit == "rows" else "The reference"
        yield (
            f"{lacking} has no 'seconds' column, so the replicates of {source} are taken to be as "
            "long as the reference's."
        )


def _refuse_unlike_rows(case: Recordings, reference: Recordings, source: str) -> None:
    """Take rows to last as long as the default says only if the reference's do too."""
    if case.unit == reference.unit and (usual := np.median(reference.exposure)) != case.exposure[0]:
        raise RefusalError(
            f"{source} has no 'seconds' column, and the reference's rows typically last {usual:g} "
            "s. Add that column, with each row's net speech."
        )


def _case_table(source: TableLike, side: str, columns: Mapping[str, str] | None) -> Table:
    """Read a table that may name neither speaker nor recording: the speaker is the question."""
    if isinstance(source, Table):
        return source
    if isinstance(source, pd.DataFrame):
        name, recording = f"The {side} data frame", side
        frame = tidy_frame(source.set_axis(range(1, len(source) + 1)), name, columns)
    else:
        name, recording = str(source), Path(source).stem
        expected = (*names.STRUCTURE_COLUMNS, *names.COUNT_FEATURES, *names.F0_FEATURES)
        frame = read_frame(source, expected, columns)
    for column, default in ((names.SPEAKER, side), (names.RECORDING, recording)):
        if column not in frame or frame[column].fillna("").eq("").all():
            frame = frame.assign(**{column: default})
    return Table.checked(frame, name)


def _tables_for(number: int, system: System, tables: list[Table]) -> list[Table]:
    def suits(part: Recordings, table: Table) -> bool:
        return any(table.has(term) for feature in part.features for term in feature.split("+"))

    own = [table for table in tables if suits(system.corpus[number], table)]
    rivals = [
        at
        for at, part in enumerate(system.corpus)
        if own and all(suits(part, each) for each in own)
    ]
    # Parts that had a table each, with the same column names, take the case's in that order.
    had_own_tables = len({each["sha256"] for each in system.about["inputs"]}) > 1
    return [own[rivals.index(number)]] if len(own) == len(rivals) > 1 and had_own_tables else own


def _rows_wanted(recordings: Recordings, options: SideOptions) -> np.ndarray:
    seconds, option = options.seconds, f"--{options.name}-seconds"
    if seconds is None:
        return np.ones(len(recordings.values), dtype=bool)
    if len(first_seconds(recordings, seconds, option)) < len(recordings):
        raise RefusalError(
            f"Not every {options.name} recording has {seconds:g} s in whole rows. Ask for less."
        )
    return recordings.rows_within(seconds)


def _aligned(by_number: dict[int, Recordings], reference: Corpus, options: SideOptions) -> Corpus:
    """Return every part, with one speaker, the same recordings and the reference's conditions."""
    parts = list(by_number.values())
    first = parts[0]
    for part in parts:
        if len(part.speakers) > 1:
            raise RefusalError(
                f"The {options.name} side has the speakers {', '.join(part.speakers[:5])}. "
                "Give one speaker's recordings."
            )
        if options.name == "questioned" and len(part) > 1:
            raise RefusalError(
                f"There are {len(part)} questioned recordings, and nothing says that one speaker "
                "made them all. Compare each on its own."
            )
        if len(part) != len(first) or (len(part) > 1 and (part.recording != first.recording).any()):
            raise RefusalError(
                "The known tables do not have the same recordings in the same order. Give each "
                "recording the same id and occasion in every table."
            )
    labels = {tuple(part.condition) for part in parts if part.conditions != ("",)}
    if len(labels) > 1:
        raise RefusalError(f"The {options.name} tables give one recording different conditions.")
    what, option = f"the {options.name} side", f"--{options.name}-condition"
    labelled = first.relabelled(next(iter(labels), first.condition))
    if options.condition:
        find_condition(options.condition, reference[0].conditions)
    layout = with_conditions(labelled, reference[0], options.condition, what, option)
    return tuple(
        by_number.get(number, featureless(layout)).relabelled(layout.condition)
        for number in range(len(reference))
    )
