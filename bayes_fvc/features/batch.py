"""Measure many files, keep the work of the good ones, and gather one table."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from bayes_fvc.data.columns import (
    CONDITION,
    COUNT_FEATURES,
    EXTRACTION,
    F0_FEATURES,
    FROM_RECOGNISER,
    OCCASION,
    RECORDING,
    SPEAKER,
    STRUCTURE_COLUMNS,
)
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.folders import some
from bayes_fvc.features.sources import FILE, Failure, Plan, Source
from bayes_fvc.lazy import Library
from bayes_fvc.parallel import as_finished

if TYPE_CHECKING:
    import pandas as pd

    from bayes_fvc.features.f0_statistics import F0Density
    from bayes_fvc.features.tracks import Track
else:
    pd = Library("pandas")  # which the workers that measure files do not need

type Rows = dict[str, np.ndarray]

_LEADING_COLUMNS = (SPEAKER, RECORDING, CONDITION, OCCASION)


@dataclass(frozen=True, eq=False)
class Extraction:
    """The table from the good files, the files that failed, and what the user should know."""

    table: pd.DataFrame
    failed: tuple[Failure, ...]
    notes: tuple[str, ...]
    # Each recording's F0 density, if `extract_f0` was asked for them.
    densities: tuple[F0Density, ...] = ()
    # Each recording's voiced frames, likewise.
    tracks: tuple[Track, ...] = ()

    def complete_table(self) -> pd.DataFrame:
        """Return the table, or refuse if any file failed."""
        if self.failed:
            raise RefusalError("\n".join(failure.message for failure in self.failed))
        return self.table


def measure_all[R](
    measure: Callable[[Source], R], work: Plan, description: str, bytes_for_processes: int
) -> list[tuple[Source, R]]:
    """Return the results of the good files in order, and add the others to `work.failed`."""
    sizes = [source.path.stat().st_size if source.path.is_file() else 0 for source in work.sources]
    # With the largest first, no core is left alone with a long file at the end.
    order = sorted(range(len(sizes)), key=lambda place: -sizes[place])
    finished = as_finished(
        partial(_attempt, measure),
        [work.sources[place] for place in order],
        description,
        processes=sum(sizes) >= bytes_for_processes,
    )
    outcomes = {order[position]: outcome for position, outcome in finished}
    measured = []
    for place, source in enumerate(work.sources):
        outcome = outcomes[place]
        if isinstance(outcome, Failure):
            work.failed.append(outcome)
        else:
            measured.append((source, outcome))
    return measured


def gather(measured: Sequence[tuple[Source, Rows]], extraction: str) -> pd.DataFrame:
    """Return one table: ids, measurements, the manifest's other columns, and the settings."""
    if not measured:
        return pd.DataFrame(columns=[SPEAKER, RECORDING, EXTRACTION], dtype=str)
    values = {name: np.concatenate([rows[name] for _, rows in measured]) for name in measured[0][1]}
    lengths = [len(next(iter(rows.values()))) for _, rows in measured]
    labels = pd.DataFrame([source.labels for source, _ in measured], dtype=str)
    labels = labels.fillna({FROM_RECOGNISER: "no"})
    for name in {FILE, "textgrid"} & set(labels):
        labels[name] = labels[name].str.replace(r".*[/\\]", "", regex=True)  # without its folders
    # A manifest's column must not replace a measurement, or pass for one.
    reserved = {*values, *STRUCTURE_COLUMNS, *COUNT_FEATURES, *F0_FEATURES} - {*_LEADING_COLUMNS}
    labels = labels.rename(columns={name: f"manifest_{name}" for name in reserved})
    labels = labels.loc[labels.index.repeat(lengths)].reset_index(drop=True)
    leading = [name for name in _LEADING_COLUMNS if name in labels]
    frames = [labels[leading], pd.DataFrame(values), labels.drop(columns=leading)]
    return pd.concat(frames, axis="columns").assign(**{EXTRACTION: extraction})


def summarise(
    amounts: Sequence[tuple[Source, Mapping[str, float]]], sentences: Mapping[str, str]
) -> list[str]:
    """Return a note for each kind of amount, with its total and the files that have the most."""
    by_kind = defaultdict(list)
    for source, own in amounts:
        for kind, amount in own.items():
            if amount >= 0.05:
                by_kind[kind].append((amount, source.name))
    notes = []
    for kind, sentence in sentences.items():
        if found := sorted(by_kind[kind], reverse=True):
            total = sum(amount for amount, _ in found)
            notes.append(sentence.format(total=total, files=some([name for _, name in found])))
    return notes


def _attempt[R](measure: Callable[[Source], R], source: Source) -> R | Failure:
    try:
        return measure(source)
    except RefusalError as error:
        return Failure(str(source.path), str(error))
    except OSError as error:
        return Failure(str(source.path), f"{source.path} cannot be opened: {error.strerror}.")
    except MemoryError:
        message = f"{source.path} does not fit in memory. Split it, or use fewer --jobs."
        return Failure(str(source.path), message)
