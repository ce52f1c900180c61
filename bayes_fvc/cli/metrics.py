"""`metrics`: the figures of any system's scores."""

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.cli.printing import number, span

_FIGURES = (
    ("cllr", "Cllr", ".3f"),
    ("cllr_min", "Cllr_min", ".3f"),
    ("cllr_cal", "Cllr_cal", ".3f"),
    ("eer", "EER (ROC convex hull)", ".1%"),
    ("error_same", "errors in same-speaker trials", ".1%"),
    ("error_different", "errors in different-speaker trials", ".1%"),
    ("expected_weight_decibans", "expected weight of evidence, decibans", ".2f"),
    ("devpav", "devPAV", ".3f"),
    ("elub_lower_log10", "lower bound on log10 LR (ELUB)", ".2f"),
    ("elub_upper_log10", "upper bound on log10 LR (ELUB)", ".2f"),
    ("n_same", "same-speaker trials", ","),
    ("n_different", "different-speaker trials", ","),
)


def add_parser(commands: Any) -> None:
    summary = "Measure any system's scores, or the paired difference between two systems."
    parser = options.add_command(commands, "metrics", summary, run)
    parser.add_argument("scores", metavar="SCORES.csv", help="columns same_speaker and log10_lr")
    parser.add_argument("other", nargs="?", metavar="OTHER.csv", help="the same trials, rescored")
    options.add_columns(parser)


def run(args: argparse.Namespace) -> None:
    result = fvc.metrics(**options.given(args))
    if args.json:
        printing.print_json(result)
        return
    header, rows, notes = [""], [[label] for _, label, _ in _FIGURES], result["notes"]
    for name, figures in ((args.scores, result), (args.other, result.get("other"))):
        if figures:
            header += [name, "95% interval"]
            for row, (key, _, form) in zip(rows, _FIGURES, strict=True):
                row += [number(figures[key], form), span(figures["intervals"].get(key), form)]
    if paired := result.get("cllr_difference"):
        notes = [
            f"The first file's Cllr minus the second's is {number(paired['difference'], '+.3f')} "
            f"(95% interval {span(paired['interval'], '+.3f')}).",
            *notes,
        ]
    printing.print_table(header, rows)
    printing.print_notes(notes)
