"""Results as text for standard output."""

from __future__ import annotations

import argparse
import textwrap
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.lazy import Library

provenance = Library("bayes_fvc.provenance")

_WIDTH = 100


def print_json(value: Any) -> None:
    print(provenance.to_json(value, indent=2))


def print_result(result: Any, as_text: Callable[[Any], None], args: argparse.Namespace) -> None:
    """Print a result as JSON, or as text with the way to its report."""
    if args.json:
        print_json(result.to_dict())
        return
    as_text(result)
    if args.output:
        print(f"\nOpen {Path(args.output, 'report.html')}.")


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Print aligned columns, the first to the left and the rest to the right."""
    lines = [list(header), *map(list, rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * width for width in widths])
    for first, *others in lines:
        cells = map(str.rjust, others, widths[1:])
        print("  ".join([first.ljust(widths[0]), *cells]).rstrip())


def print_paragraph(text: str) -> None:
    print(f"\n{textwrap.fill(text, _WIDTH)}")


def print_notes(notes: Iterable[str]) -> None:
    """Print each distinct note as a bullet."""
    for position, note in enumerate(dict.fromkeys(notes)):
        bullet = textwrap.fill(
            note, _WIDTH, initial_indent="- ", subsequent_indent="  ", break_on_hyphens=False
        )
        print(bullet if position else f"\n{bullet}")


def number(value: float | None, form: str = ".3f") -> str:
    return "-" if value is None else format(value, form)


def span(limits: Sequence[float | None] | None, form: str = ".3f") -> str:
    return " to ".join(number(limit, form) for limit in limits) if limits else "-"


def print_validation(result: fvc.Validation) -> None:
    header = [
        "system",
        "Cllr",
        "95% interval",
        "raw",
        "min",
        "EER",
        "err SS",
        "err DS",
        "EWoE dB",
        "SS",
        "DS",
    ]
    rows = []
    notes: dict[str, list[str]] = {}
    for row in result.rows:
        figures, label = row.summary, result.label(row)
        rows.append(
            [
                label,
                number(figures["cllr"]),
                span(figures.get("intervals", {}).get("cllr"), ".2f"),
                *(number(figures[name]) for name in ("cllr_raw", "cllr_min")),
                *(
                    number(figures[name], ".1%")
                    for name in ("eer", "error_same", "error_different")
                ),
                number(figures["expected_weight_decibans"], ".1f"),
                *(f"{figures[name]:,}" for name in ("n_same", "n_different")),
            ]
        )
        for note in (*_row_notes(figures), *figures["notes"]):
            notes.setdefault(note, []).append(label)
    print_table(header, rows)
    print("\nCllr is after calibration, and 1 is useless. SS, DS: same-, different-speaker trials.")
    for row in result.rows:
        if parts := row.summary.get("parts"):
            print(f"\nThe parts of {result.label(row)}, fused to {row.summary['cllr']:.3f}:")
            print_table(["evidence", "model", "Cllr alone", "Cllr without it"], map(_part, parts))
    # A note on one row says which; one that several rows share speaks for itself.
    print_notes(
        f"{labels[0]}: {note}" if len(labels) == 1 < len(rows) else note
        for note, labels in notes.items()
    )


def print_case(case: fvc.Case) -> None:
    result, validation = case.summary, case.summary["validation"]
    print(textwrap.fill(case.statement, _WIDTH), end="\n\n")
    rows = [
        ["LR, calibrated and bounded", number(case.log10_lr, ".2f"), span(case.interval, ".2f")],
        *(
            [f"  {name} alone", "", span(result["uncertainty"][source], ".2f")]
            for source, name in (
                ("reference", "reference corpus"),
                ("calibration", "calibration"),
                ("monte_carlo", "Monte Carlo error"),
                ("topic", "correction for topic"),
            )
            if source in result["uncertainty"]
        ),
        ["raw LR", number(result["raw_log10_lr"], ".2f"), span(result["raw_interval"], ".2f")],
    ]
    if stretches := result["stretches"]:
        rows.append(["single stretches, calibrated", "", span(stretches["spread"], ".2f")])
    # An LR that was set to 1 has no uncertainty, and the figure it replaced must not be quoted.
    print_table(["", "log10", "95% interval"], rows if result["informative"] else rows[:1])
    notes = [
        f"Validated under this case's conditions on {validation['n_same']:,} same-speaker and "
        f"{validation['n_different']:,} different-speaker trials: Cllr {validation['cllr']:.2f} "
        f"({span(validation['intervals']['cllr'], '.2f')}). The guards refuse "
        f"{validation['refused']['same']:.1%} and {validation['refused']['different']:.1%} of such "
        "trials, and those are left out."
    ]
    if result["bounded"] and result["informative"]:
        notes.append(
            f"The LR reached the most that this validation supports. Without that bound its log10 "
            f"would be {result['unbounded_log10_lr']:.2f}."
        )
    print_notes([*notes, *result["notes"]])


def _part(part: dict[str, Any]) -> list[str]:
    return [part["evidence"], part["model"], number(part["cllr"]), number(part["cllr_without"])]


def _row_notes(figures: dict[str, Any]) -> Iterable[str]:
    if "refusal" in figures:
        yield figures["refusal"]
    if "cllr_multiplied" in figures:
        yield (
            f"Multiplying the parts' calibrated LRs, as if independent, gives a Cllr of "
            f"{figures['cllr_multiplied']:.3f}."
        )
    if spread := figures.get("cllr_over_repeats"):
        yield (
            f"Over {figures['repeats']} random splits, Cllr runs from {spread['min']:.3f} to "
            f"{spread['max']:.3f} (sd {spread['sd']:.3f})."
        )
