"""A case's tables, transcripts or audio, as recordings on the reference's terms."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import compress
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
from bayes_fvc.features.case_files import extract_like, is_extractable, kind_of, spoken_words
from bayes_fvc.features.overlap import Speech
from bayes_fvc.systems.corpus import Tables
from bayes_fvc.systems.external import featureless
from bayes_fvc.systems.guards import on_reference_terms, with_conditions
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
    words: list[tuple[Path, list[str]]] = field(default_factory=list)
    speech: list[Speech] = field(default_factory=list)

    @property
    def occasions(self) -> list[str]:
        """The occasions that its tables state."""
        stated = (table.rows.get(names.OCCASION, ()) for table in self.tables.values())
        return sorted({label for labels in stated for label in labels})


def read_side(
    sources: Tables, system: System, options: SideOptions, columns: Mapping[str, str] | None
) -> Side:
    """Give each part the files that have its features, and check them against its reference."""
    listed: list[Any] = list(sources) if isinstance(sources, list | tuple) else [sources]
    side, reference = Side(options), system.corpus
    parts, cut = {}, {}
    for number, whole in _read_parts(side, listed, reference, columns).items():
        table, part = _select(side, system, number, whole), reference[number]
        recordings = table.recordings(part.kind, part.features, part.covariates)
        side.notes += [*_unknowns(recordings, part, table.source), *table.assumptions(part.kind)]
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
    side.frames = [each for each in listed if not isinstance(each, str | Path)]
    side.inputs = [
        file_input(options.name, each) for each in listed if isinstance(each, str | Path)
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


def _read_parts(
    side: Side, listed: list[Any], reference: Corpus, columns: Mapping[str, str] | None
) -> dict[int, Table]:
    """Return a table for each part that needs one, and keep what the extraction found."""
    options = side.options
    is_raw = [isinstance(each, str | Path) and is_extractable(each) for each in listed]
    raw = list(compress(listed, is_raw))
    tables = [
        _case_table(each, options.name, columns)
        for each, skipped in zip(listed, is_raw, strict=True)
        if not skipped
    ]
    given, used = {}, set()
    for number, part in enumerate(reference):
        if part.kind == "scores":
            continue
        own = _tables_for(number, reference, tables)
        # A transcript beside audio gives the counts; it does not also choose the audio's speaker.
        if files := [path for path in raw if kind_of(path) == part.kind]:
            frame = extract_like(files, part.kind, part.extraction, options.tier, options.channel)
            side.notes += frame.attrs.pop("notes")
            side.speech += frame.attrs.pop("speech")
            source = ", ".join(map(str, files))
            own.append(Table.checked(frame.assign(speaker=options.name), source))
        if not own:
            raise RefusalError(
                f"No {options.name} file has the system's {part.kind} "
                f"({', '.join(part.features)}). Give a table with these columns, or a file that "
                "extract reads."
            )
        used |= {id(each) for each in (*own, *files)}
        given[number] = read_table(own)
    for each in (*tables, *raw):
        if id(each) not in used:
            source = each.source if isinstance(each, Table) else each
            raise RefusalError(f"{source} has none of the system's features. Leave it out.")
    transcripts = [Path(path) for path in raw if kind_of(path) == "counts"]
    side.words = [(path, spoken_words(path, options.tier)) for path in transcripts]
    return given


def _unknowns(case: Recordings, reference: Recordings, source: str) -> Iterator[str]:
    if bool(reference.extraction) != bool(case.extraction):
        yield f"Nothing shows that {source} was measured as the reference was."
    if case.unit != reference.unit:
        lacking = source if case.unit == "rows" else "The reference"
        yield (
            f"{lacking} has no 'seconds' column, so the replicates of {source} are taken to be as "
            "long as the reference's."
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


def _tables_for(number: int, reference: Corpus, tables: list[Table]) -> list[Table]:
    def suits(part: Recordings, table: Table) -> bool:
        return any(term in table.rows for feature in part.features for term in feature.split("+"))

    own = [table for table in tables if suits(reference[number], table)]
    rivals = [
        at for at, part in enumerate(reference) if own and all(suits(part, each) for each in own)
    ]
    # Parts that share column names take the tables in order.
    return [own[rivals.index(number)]] if len(own) == len(rivals) > 1 else own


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
