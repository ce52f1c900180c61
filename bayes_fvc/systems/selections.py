"""The selection that a system was fitted with, applied to new tables."""

from __future__ import annotations

from dataclasses import dataclass, field

from bayes_fvc.data import columns as names
from bayes_fvc.data.selection import clause_column, cuts_recordings, is_about_ids, judge_rows
from bayes_fvc.data.table import Table
from bayes_fvc.errors import RefusalError
from bayes_fvc.systems.system import System


@dataclass(eq=False)
class Selected:
    """A new table's rows that are like the reference's, and what each clause came to."""

    table: Table
    notes: list[str] = field(default_factory=list)
    # The clauses that the table's own columns could be tested against.
    tested: list[str] = field(default_factory=list)
    # For each clause that recordings contradict, a sentence about the first.
    outside: list[str] = field(default_factory=list)


def select_like(system: System, part: int, table: Table) -> Selected:
    """Drop the rows that the fit's selection would have, and find recordings outside it.

    A clause that keeps some of a recording's rows, such as `vowel=FLEECE`, selects rows. Any
    other, such as `sex=M`, describes the population. Those on ids only shaped the reference.
    """
    selected, by_part = Selected(table), system.about.get("row_selections")
    stored = (by_part or {}).get(str(part), ())
    for clause in system.about["where"]:
        name, rows = clause_column(clause), selected.table.rows
        if is_about_ids(clause) or (name not in rows and clause not in stored):
            continue
        if name not in rows:
            raise RefusalError(
                f"The system uses only rows with {clause}, and {table.source} has no column "
                f"'{name}' to choose its rows by. Add it."
            )
        meets, contradicts = judge_rows(selected.table, clause)
        fails = ~meets
        # A system file need not say which clauses select rows. Then only this table can show it.
        if clause in stored or (by_part is None and cuts_recordings(selected.table, clause)):
            if fails.all():
                raise RefusalError(
                    f"The system uses only rows with {clause}, and {table.source} has none."
                )
            selected.table = Table(rows[~fails], table.source)
            selected.notes += [
                f"The system uses only rows with {clause}, so {fails.sum():,} of the "
                f"{len(rows):,} rows of {table.source} are not used."
            ] * bool(fails.any())
        else:
            selected.outside += [
                f"Recording '{row[names.RECORDING]}' of {table.source} has {name}={row[name]}, "
                f"and the reference has only {clause}."
                for _, row in rows[contradicts].head(1).iterrows()
            ]
        if meets.any():
            selected.tested.append(clause)
    return selected
