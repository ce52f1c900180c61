"""`validate`: how good a system's LRs are."""

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing


def add_parser(commands: Any) -> None:
    summary = "Measure how good a system's LRs are on speakers it has not seen."
    parser = options.add_command(commands, "validate", summary, run)
    options.add_models(parser, "repeat for more rows")
    add = parser.add_argument
    options.add_output(parser, "DIR", help="save results, trials and report; a rerun resumes")
    add("--protocol", metavar="P", help="leave-pair-out (default) or split")
    add("--repeats", type=int, metavar="N", help="random splits, to show their spread")
    add("--pairs", metavar="WHICH", help="all (default), or one-set: each two speakers once")
    add("--all-conditions", action="store_true", help="a row for each ordered pair of conditions")
    add("--intervals", action="store_true", help="add each trial's credible interval to the trials")
    options.add_corpus(parser, repeated=True)


def run(args: argparse.Namespace) -> None:
    result = fvc.validate(feature_sets=args.features, **options.given(args, "features"))
    printing.print_result(result, printing.print_validation, args)
