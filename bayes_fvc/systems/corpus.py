"""From tables and a selection to the recordings that each part of a system works on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.copies import refuse_repeats
from bayes_fvc.data.outliers import Outlier, outlying_recordings, refuse_bad_cells
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.score_tables import source_name
from bayes_fvc.data.selection import (
    LeftOut,
    Where,
    clause_column,
    cuts_recordings,
    first_seconds,
    left_out,
    select_rows,
    too_short,
    where_clauses,
)
from bayes_fvc.data.table import Table, files_among, parse_features, read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.topic import number_topics
from bayes_fvc.evaluation.trials import BYTES_A_TRIAL, Corpus, timed_parts
from bayes_fvc.features.register import KINDS, kinds_shown_by
from bayes_fvc.provenance import digest, without_folders
from bayes_fvc.scoring import Model
from bayes_fvc.systems.external import ExternalScores, featureless
from bayes_fvc.systems.parts import Features, Tables, as_list, evidence_of, suits
from bayes_fvc.systems.specs import Spec

MAX_SPEAKERS = 3000


@dataclass(frozen=True, eq=False)
class Prepared:
    """A system's models with their recordings, and an account of how those were chosen."""

    spec: Spec
    corpus: Corpus
    topics: np.ndarray  # each recording's, as a number
    left_out: tuple[LeftOut, ...]
    inputs: tuple[dict[str, str], ...]  # each table's name and hash
    where: tuple[str, ...]
    seconds: float | None
    notes: tuple[str, ...] = ()
    # By part number, the clauses that keep only some of a recording's rows.
    row_selections: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outliers: tuple[Outlier, ...] = ()

    @property
    def features(self) -> list[str]:
        return [feature for part in self.corpus for feature in part.features]

    def part(self, number: int) -> Prepared:
        """Return one part of a fusion as a system of its own, on the same recordings."""
        model, selections = self.spec.models[number], self.row_selections.get(str(number))
        return replace(
            self,
            spec=Spec(model.title(), (model,), evidence=(self.spec.evidence[number],)),
            corpus=(self.corpus[number],),
            inputs=(self.inputs[number],),
            row_selections={"0": selections} if selections else {},
            outliers=tuple(replace(each, part=0) for each in self.outliers if each.part == number),
        )

    def describe(self) -> dict[str, Any]:
        """Return what says which system this is, and on which data."""
        return {
            "model": self.spec.name,
            "evidence": self.spec.evidence,
            "features": self.features,
            "seconds": self.seconds,
            "where": self.where,
            "row_selections": self.row_selections,
            "n_speakers": len(self.corpus[0].speakers),
            "n_recordings": len(self.corpus[0]),
            "left_out": self.left_out,
            "outliers": self.outliers,
            "models": self.spec.describe(),
            "inputs": self.inputs,
        }


def prepare(
    spec: Spec,
    tables: Tables,
    features: Features = None,
    where: Where = None,
    seconds: float | None = None,
    columns: Mapping[str, str] | None = None,
    references: Corpus = (),
) -> Prepared:
    """Select each part's recordings. A fusion keeps the recordings that all its parts have.

    Cells are checked against the `references` of a fitted system, or else against their table.
    """
    sources = sources_by_part(spec, tables)
    read = {
        number: read_table(source, columns)
        for number, source in enumerate(sources)
        if not spec.models[number].needs_scores
    }
    if not read:
        raise RefusalError(
            "A table of scores is only fused with a model, as in hierarchical-poisson+scores. "
            "To measure it alone, use the metrics command."
        )
    inputs = [{"table": table.source, "sha256": table.sha256} for table in read.values()]
    chosen = _features_by_part(spec, read, features or spec.defaults.get("features"))
    clauses, account, row_selections = where_clauses(where), list[LeftOut](), dict[str, list[str]]()
    for clause in clauses:
        having = [number for number, table in read.items() if clause_column(clause) in table.rows]
        losses: dict[tuple[int, int], LeftOut] = {}
        for number in having or list(read):
            if cuts_recordings(read[number], clause):
                row_selections.setdefault(str(number), []).append(clause)
            read[number], lost = select_rows(read[number], [clause])
            for each in lost:  # recordings that several tables lose are lost once
                losses.setdefault((each.speakers, each.recordings), each)
        account += losses.values()
    notes: list[str] = []
    read = dict(zip(read, _with_shared_labels(list(read.values()), account, notes), strict=True))
    if references:
        read = {number: table.against(references[number]) for number, table in read.items()}
    parts = {n: spec.models[n].select(table, chosen[n]) for n, table in read.items()}
    notes += [note for n, table in read.items() for note in table.assumptions(parts[n].kind)]
    for number, part in parts.items():
        refuse_repeats(part, read[number].source)
        refuse_bad_cells(read[number], part, references[number] if references else None)
    layout, models, in_scores = next(iter(parts.values())), list(spec.models), []
    for number in sorted(set(range(len(models))) - set(read)):
        models[number] = scores = ExternalScores.read(sources[number])
        inputs.append(
            {
                "table": source_name(sources[number]),
                "sha256": digest([scores.table.to_numpy(dtype=str)]),
            }
        )
        parts[number] = featureless(layout)
        in_scores.append(scores.covers)
    corpus = tuple(parts[number] for number in range(len(models)))
    for covered in in_scores:
        corpus = _keep(corpus, covered(corpus[0]), "not in the table of scores", account)
    seconds = spec.defaults.get("seconds") if seconds is None else seconds
    if seconds is not None:
        corpus = _cut(corpus, seconds, account)
    evidence = spec.evidence or tuple(map(evidence_of, models, corpus))
    return Prepared(
        replace(spec, models=tuple(models), evidence=evidence),
        corpus,
        number_topics(read.values(), corpus[0]),
        tuple(account),
        without_folders(tuple(inputs), files_among(tables)),
        tuple(clauses),
        seconds,
        without_folders(tuple(notes), files_among(tables)),
        row_selections,
        () if references else _outliers(models, corpus),
    )


def to_fit(corpus: Corpus, outliers: Sequence[Outlier]) -> Corpus:
    """Return each part's recordings without the outliers that its model does not learn from."""
    kept = [np.ones(len(part), dtype=bool) for part in corpus]
    for outlier in outliers:
        part = corpus[outlier.part]
        is_it = (part.speaker == outlier.speaker) & (part.recording == outlier.recording)
        kept[outlier.part] &= ~is_it | outlier.fitted
    return tuple(part.take(own) for part, own in zip(corpus, kept, strict=True))


def sources_by_part(spec: Spec, tables: Tables) -> list[Any]:
    """Give one model all the tables, and the parts of a fusion one each, in order."""
    listed = as_list(tables)
    if len(spec.models) == 1:
        return [listed]
    if len(listed) not in (1, len(spec.models)):
        raise RefusalError(
            f"{spec.name} fuses {len(spec.models)} models, but {len(listed)} tables were given. "
            "Give one table for each, in the same order."
        )
    return listed * (len(spec.models) // len(listed))


def refuse_too_large(reference: Recordings) -> None:
    """Refuse at once a reference whose pairs of speakers would not fit in memory."""
    if (n_speakers := len(reference.speakers)) > MAX_SPEAKERS:
        raise RefusalError(
            f"There are {n_speakers:,} speakers, and the limit is {MAX_SPEAKERS:,}: their pairs "
            f"would need about {n_speakers**2 * BYTES_A_TRIAL / 1e9:,.0f} GB of memory. "
            "Choose fewer with --where."
        )


def _outliers(models: Sequence[Model], corpus: Corpus) -> tuple[Outlier, ...]:
    # The closed-form models keep the papers' estimators, which use every recording.
    return tuple(
        replace(outlier, part=number, fitted=not model.has_posterior)
        for number, (model, part) in enumerate(zip(models, corpus, strict=True))
        for outlier in outlying_recordings(part)
    )


def _features_by_part(
    spec: Spec, read: dict[int, Table], features: Features
) -> dict[int, Features]:
    named = parse_features(features)
    if len(spec.models) == 1:
        return {0: named or spec.features[0]}
    chosen: dict[int, list[str]] = {number: [] for number in read}
    for feature in named:
        term = feature.split("+")[0]
        having = [number for number, table in read.items() if table.has(term)]
        kinds = {kind.name for kind in kinds_shown_by("", [term])}
        suited = [n for n in having if kinds.intersection(suits(spec.models[n], list(KINDS)))]
        for number in suited or having or list(read)[:1]:  # with none, the first part refuses it
            chosen[number].append(feature)
    return {number: chosen[number] or spec.features[number] for number in read}


def _with_shared_labels(
    tables: list[Table], account: list[LeftOut], notes: list[str]
) -> list[Table]:
    """Keep the recordings that every table has, with one condition and occasion for each."""
    if len(tables) == 1:
        return tables
    key = [names.SPEAKER, names.RECORDING]
    indexes = [pd.MultiIndex.from_frame(table.rows[key]) for table in tables]
    everything = indexes[0].append(indexes[1:]).unique()
    common = everything[np.all([everything.isin(index) for index in indexes], axis=0)]
    if common.empty:
        raise RefusalError(
            f"{' and '.join(table.source for table in tables)} have no recording in common. "
            "Fused tables must use the same speaker and recording ids."
        )
    before, after = (each.get_level_values(0).to_numpy() for each in (everything, common))
    account += left_out("not in every fused table", before, after)
    notes += [
        f"{table.source} lacks {len(lacking):,} of the {len(everything):,} recordings, such as "
        f"'{lacking[0][1]}' of '{lacking[0][0]}'. To keep them, measure them or leave that table "
        "out, as --evidence can."
        for table, index in zip(tables, indexes, strict=True)
        if len(lacking := everything[~everything.isin(index)])
    ]
    frames = [table.rows[index.isin(common)] for table, index in zip(tables, indexes, strict=True)]
    for name in (names.CONDITION, names.OCCASION):
        if given := [frame[[*key, name]] for frame in frames if name in frame]:
            labels = pd.concat(given).drop_duplicates().set_index(key)[name]
            for speaker, recording in labels.index[labels.index.duplicated()][:1]:
                raise RefusalError(
                    f"The fused tables give recording '{recording}' of '{speaker}' different "
                    f"values of '{name}'. Make them agree."
                )
            frames = [
                frame.drop(columns=name, errors="ignore").join(labels, on=key) for frame in frames
            ]
    return [Table.checked(frame, table.source) for frame, table in zip(frames, tables, strict=True)]


def _cut(corpus: Corpus, seconds: float, account: list[LeftOut]) -> Corpus:
    timed = timed_parts(corpus)
    for number in timed:
        first_seconds(corpus[number], seconds, "--seconds")
    reach = np.all([corpus[number].reaches(seconds) for number in timed], axis=0)
    corpus = _keep(corpus, reach, too_short(seconds), account)
    return tuple(
        part.cut(seconds) if number in timed else part for number, part in enumerate(corpus)
    )


def _keep(corpus: Corpus, kept: np.ndarray, reason: str, account: list[LeftOut]) -> Corpus:
    if not kept.any():
        raise RefusalError(f"No recording is left. Every one is {reason}.")
    account += left_out(reason, corpus[0].speaker, corpus[0].speaker[kept])
    return tuple(part.take(kept) for part in corpus)
