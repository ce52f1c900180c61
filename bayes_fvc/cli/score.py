"""`score`: LRs for all pairs of new recordings."""

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.lazy import Library

files = Library("bayes_fvc.data.files")
outputs = Library("bayes_fvc.outputs")


def add_parser(commands: Any) -> None:
    summary = "Give an LR for every ordered pair of a table's recordings."
    parser = options.add_command(commands, "score", summary, run)
    add = parser.add_argument
    add("system", metavar="SYSTEM.nc")
    add("tables", nargs="+", metavar="CORPUS", help="a folder or tables of new speakers")
    options.add_output(parser, "SCORES.csv", required=True)
    add("--intervals", action="store_true", help="add each raw LR's credible interval")
    add("--model", metavar="FILE.py", help="your own model, if the system was fitted with one")
    options.add_calibration(parser)
    options.add_selection(parser, features=False)
    options.add_sides(parser)


def run(args: argparse.Namespace) -> None:
    inputs = [args.system, *args.tables, *options.model_files(args.model)]
    output = outputs.score_table(args.output, args.overwrite).check(inputs)
    frame = fvc.score(**options.given(args, "output", "overwrite"))
    output.write(lambda path: files.write_frame(frame, path))
    if args.json:
        printing.print_json({"output": args.output, "n_trials": len(frame), **frame.attrs})
        return
    print(f"Scored {len(frame):,} pairs of recordings, and saved {args.output}.")
    printing.print_notes(frame.attrs["notes"])
