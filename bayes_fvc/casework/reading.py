"""A case's tables, transcripts or audio, as recordings on the reference's terms."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.files import read_frame, tidy_frame
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.selection import first_seconds
from bayes_fvc.data.table import Table, TableLike, read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.trials import Corpus
from bayes_fvc.features.case_files import extract_like, is_extractable, kind_of
from bayes_fvc.systems.corpus import Tables
from bayes_fvc.systems.external import featureless
from bayes_fvc.systems.guards import find_copy, on_reference_terms, with_conditions


@dataclass(frozen=True)
class SideOptions:
    """What the user says about the known or the questioned side."""

    name: str
    condition: str | None = None
    seconds: float | None = None
    tier: str | None = None
    channel: int | None = None


@dataclass(frozen=True, eq=False)
class Side:
    """One side of a case, for every part of the system."""

    name: str
    parts: Corpus
    inputs: tuple[dict[str, str], ...]
    notes: tuple[str, ...]


def read_side(
    sources: Tables, reference: Corpus, options: SideOptions, columns: Mapping[str, str] | None
) -> Side:
    """Give each part the files that have its features, and check them against its reference."""
    listed = list(sources) if isinstance(sources, list | tuple) else [sources]
    raw = [each for each in listed if isinstance(each, str | Path) and is_extractable(each)]
    tables = [
        _case_table(each, options.name, columns)
        for each in listed
        if not any(each is one for one in raw)
    ]
    what, parts, inputs, notes, used = f"the {options.name} side", {}, [], [], set()
    for number, part in enumerate(reference):
        if part.kind == "scores":
            continue
        own = _tables_for(number, reference, tables)
        # A transcript beside audio gives the counts; it does not also choose the audio's speaker.
        if files := [path for path in raw if kind_of(path) == part.kind]:
            frame = extract_like(files, part.kind, part.extraction, options.tier, options.channel)
            notes += frame.attrs["notes"]
            source = ", ".join(map(str, files))
            own.append(Table.checked(frame.assign(speaker=options.name), source))
        if not own:
            raise RefusalError(
                f"No {options.name} file has the system's {part.kind} ({', '.join(part.features)}). "
                "Give a table with these columns, or a file that extract reads."
            )
        used |= {id(each) for each in (*own, *files)}
        table = read_table(own)
        inputs.append({"side": options.name, "table": table.source, "sha256": table.sha256})
        recordings = table.recordings(part.kind, part.features)
        if options.seconds is not None:
            recordings = _cut(recordings, options.seconds, options.name)
        if part.extraction and not recordings.extraction:
            notes.append(f"Nothing shows that {table.source} was measured as the reference was.")
        parts[number] = on_reference_terms(recordings, part, what)
    for each in (*tables, *raw):
        if id(each) not in used:
            source = each.source if isinstance(each, Table) else each
            raise RefusalError(f"{source} has none of the system's features. Leave it out.")
    aligned = _aligned(list(parts.values()), reference[0], options)
    by_number = dict(zip(parts, aligned, strict=True))
    whole = tuple(
        by_number.get(number) or featureless(aligned[0]) for number in range(len(reference))
    )
    return Side(options.name, whole, tuple(inputs), tuple(dict.fromkeys(notes)))


def refuse_self_comparison(known: Side, questioned: Side) -> None:
    """Refuse a recording that stands on both sides, or twice among the known ones."""
    same_input = {each["sha256"] for each in known.inputs} & {
        each["sha256"] for each in questioned.inputs
    }
    for first, second in zip(known.parts, questioned.parts, strict=True):
        same_id = (first.speaker == second.speaker[0]) & (first.recording == second.recording[0])
        if same_input or same_id.any() or find_copy(first, second):
            raise RefusalError(
                f"The questioned recording '{second.recording[0]}' is also a known one, by its id "
                "or its values. A recording is never compared with itself."
            )
        for at in range(1, len(first)):
            if copy := find_copy(first.take([at]), first.take(np.arange(at))):
                raise RefusalError(
                    f"The known recordings '{copy[0]}' and '{copy[1]}' have the same values. Give it once."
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


def _cut(recordings: Recordings, seconds: float, side: str) -> Recordings:
    cut = first_seconds(recordings, seconds, f"--{side}-seconds")
    if len(cut) < len(recordings):
        raise RefusalError(
            f"Not every {side} recording has {seconds:g} s in whole rows. Ask for less."
        )
    return cut


def _aligned(
    parts: list[Recordings], reference: Recordings, options: SideOptions
) -> list[Recordings]:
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
    labelled = [part.relabelled(next(iter(labels), part.condition)) for part in parts]
    return [with_conditions(part, reference, options.condition, what, option) for part in labelled]
