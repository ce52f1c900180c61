"""A corpus folder: one table for each kind of evidence, under that kind's name."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

from bayes_fvc.data.columns import EXTRACTION
from bayes_fvc.data.files import TABLE_SUFFIXES, read_frame
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.folders import some
from bayes_fvc.features.register import KINDS


@dataclass(frozen=True)
class CorpusFolder:
    """The tables by kind, in the register's order, and a note of any that were passed over."""

    tables: dict[str, Path]
    notes: tuple[str, ...]

    @classmethod
    def at(cls, folder: str | Path) -> CorpusFolder:
        """Find a folder's tables, and refuse one that has none."""
        found, expected = tables_named(folder), ", ".join(f"{name}.csv" for name in KINDS)
        if not found:
            problem = f"has none of {expected}" if Path(folder).is_dir() else "is not a folder"
            raise RefusalError(f"{folder} {problem}. Make a corpus folder with 'extract all'.")
        for name, paths in found.items():
            if len(paths) > 1:
                raise RefusalError(
                    f"{paths[0]} and {paths[1]} could both be the table of {name}. Move one."
                )
        others = [path.name for path in _tables(folder) if path.stem.lower() not in KINDS]
        note = f"Not used, since a corpus's tables are named {expected}: {some(others)}."
        tables = {name: found[name][0] for name in KINDS if name in found}
        return cls(tables, (note,) if others else ())


def is_folder(source: object) -> bool:
    """Say whether something that was given in place of a table is a folder."""
    return isinstance(source, str | Path) and Path(source).is_dir()


def tables_named(folder: str | Path) -> dict[str, list[Path]]:
    """Return a folder's tables that bear the name of a kind of evidence, in any format."""
    found = defaultdict(list)
    for path in _tables(folder):
        if path.stem.lower() in KINDS:
            found[path.stem.lower()].append(path)
    return dict(found)


def settings_of(table: str | Path) -> str:
    """Return the `extraction` text of a table that `extract` made."""
    frame = read_frame(table, (EXTRACTION,))
    if EXTRACTION not in frame or frame[EXTRACTION].nunique() != 1 or not frame[EXTRACTION].all():
        raise RefusalError(
            f"{table} does not have one set of settings in a column '{EXTRACTION}'. "
            "Give --like a table that 'extract' made."
        )
    return frame[EXTRACTION].iloc[0]


def _tables(folder: str | Path) -> list[Path]:
    return [
        path
        for path in (sorted(Path(folder).iterdir()) if is_folder(folder) else ())
        # Spreadsheets and file managers leave hidden companions beside a table.
        if path.suffix.lower() in TABLE_SUFFIXES and not path.name.startswith((".", "~$"))
    ]
