"""`compare`: one case."""

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing


def add_parser(commands: Any) -> None:
    summary = "Give a case's LR, validated under its own conditions, with a report."
    parser = options.add_command(commands, "compare", summary, run)
    add = parser.add_argument
    add("system", metavar="SYSTEM.nc")
    files = "tables, transcripts, audio, pitch files or a folder, of"
    for side, what in (("known", "one speaker's recordings"), ("questioned", "one recording")):
        add(
            f"--{side}",
            nargs="+",
            action="extend",
            required=True,
            metavar="FILE",
            help=f"{files} {what}",
        )
    options.add_output(parser, "DIR", help="save the report there")
    add("--population", metavar="TEXT", help="who else may have spoken, in your words")
    add("--topic", choices=("same", "different"), help="whether the two sides share a topic")
    add("--verbatim", action="store_true", help="state that no transcript was tidied")
    add(
        "--score",
        dest="scores",
        type=float,
        action="append",
        metavar="X",
        help="this case's score from a fused outside system",
    )
    add("--model", metavar="FILE.py", help="your own model, if the system was fitted with one")
    options.add_calibration(parser)
    options.add_columns(parser)
    sides = options.add_sides(parser)
    for side in ("known", "questioned"):
        sides.add_argument(f"--{side}-tier", metavar="NAME", help=f"the {side} speaker's tier")
        sides.add_argument(
            f"--{side}-channel", type=int, metavar="N", help=f"the {side} speaker's channel"
        )


def run(args: argparse.Namespace) -> None:
    printing.print_result(fvc.compare(**options.given(args)), printing.print_case, args)
