"""`rank`: which of several models suits a corpus best."""

from __future__ import annotations

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing

_TITLES = {"elpd": ("elpd", ".1f"), "cllr_raw": ("raw Cllr", ".3f"), "cllr": ("Cllr", ".3f")}


def add_parser(commands: Any) -> None:
    summary = "Compare models on one corpus, by predictive density and by Cllr."
    parser = options.add_command(commands, "rank", summary, run)
    options.add_models(parser, "give two or more, or none to rank the kinds of evidence")
    add = parser.add_argument
    options.add_output(parser, "DIR", help="save the results and a report")
    skipped = "skip the test of sensitivity to the priors"
    add("--no-sensitivity", dest="sensitivity", action="store_false", help=skipped)
    options.add_corpus(parser)


def run(args: argparse.Namespace) -> None:
    result = fvc.rank(models=args.model, **options.given(args, "model"))
    printing.print_result(result, _print, args)


def _print(result: fvc.Ranking) -> None:
    for name, (title, form) in _TITLES.items():
        rows = []
        for row in result.models:
            gap = row[f"{name}_difference"] or {}
            cells = [row[name], gap.get("difference"), gap.get("standard_error")]
            numbers = [printing.number(cell, form) for cell in cells]
            rows.append([row["model"], *numbers, printing.span(gap.get("interval"), form)])
            if name == "elpd":
                rows[-1].append(printing.number(row["max_pareto_k"], ".2f"))
        extra = ["max k"] if name == "elpd" else []
        printing.print_table(["model", title, "difference", "se", "95% interval", *extra], rows)
        print()
    print(
        f"In order of {_TITLES[result.ranked_by][0]}. elpd is left-out speakers' log density: "
        "higher is better.\nCllr is after calibration: lower is better. "
        "Intervals resample speakers."
    )
    printing.print_notes([*filter(None, map(_sensitivity, result.models)), *result.notes])


def _sensitivity(row: dict[str, Any]) -> str | None:
    if not row["prior_sensitivity"]:
        return None
    changes = [
        f"to the power {each['power']:g}, Cllr is {each['cllr']:.3f} (raw {each['cllr_raw']:.3f}) "
        f"and no raw log10 LR moves by over {each['max_change_log10_lr']:.3f}"
        + ("" if each["reliable"] else ", though the weights are unreliable")
        for each in row["prior_sensitivity"]
        if each["power"] != 1
    ]
    return f"{row['model']}: with its priors {'; '.join(changes)}."
