"""`check`: whether a corpus meets the models' independence assumptions."""

from __future__ import annotations

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.lazy import Library

records = Library("bayes_fvc.checks.records")
verdicts = Library("bayes_fvc.checks.verdicts")

_ANSWERS = {True: "yes", False: "NO", None: "cannot tell"}


def add_parser(commands: Any) -> None:
    summary = "Test the independence assumptions on a corpus, and say what each one costs."
    parser = options.add_command(commands, "check", summary, run)
    add = parser.add_argument
    add(
        "--model",
        metavar="M",
        help="the model behind the plots and costs: a name, NAME:option=value, or a .toml or .py "
        "file (default: hierarchical-poisson or hierarchical-ltf0)",
    )
    options.add_output(parser, "DIR", help="save the results, and a report with the plots")
    add("--costs", metavar="WHICH", help="the checks that get one: failing (default), all or none")
    options.add_corpus(parser, fused=False)


def run(args: argparse.Namespace) -> None:
    printing.print_result(fvc.check(**options.given(args)), _print, args)


def _print(result: fvc.Checks) -> None:
    printing.print_table(
        ["holds?", *records.NAMES],
        (
            [feature, *(_ANSWERS[result[name, feature].holds] for name in records.NAMES)]
            for feature in result.about["features"]
        ),
    )
    for name, question in records.QUESTIONS.items():
        checks = [check for check in result.checks if check.name == name]
        sentences = [check.verdict for check in checks]
        if name in result.costs:
            sentences.append(verdicts.cost_sentence(result.costs[name]))
        sentences += [
            f"No cost is given. {check.no_cost_reason}"
            for check in checks
            if check.effect and not check.holds and check.no_cost_reason
        ]
        print(f"\n{name}: {question}", end="")
        printing.print_notes(sentences)
    printing.print_notes(result.about["notes"])
