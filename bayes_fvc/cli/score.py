"""`score`: LRs for all pairs of new recordings."""

import argparse
from typing import Any

from bayes_fvc.cli import options, printing


def add_parser(commands: Any) -> None:
    summary = "Give an LR for every ordered pair of a table's recordings."
    parser = options.add_command(commands, "score", summary, run)
    add = parser.add_argument
    add("system", metavar="SYSTEM.nc")
    add("tables", nargs="+", metavar="TABLE", help="speakers who are not in the reference")
    add("-o", "--output", required=True, metavar="SCORES.csv")
    add("--intervals", action="store_true", help="add each raw LR's credible interval")
    add("--model", metavar="FILE.py", help="your own model, if the system was fitted with one")
    options.add_calibration(parser)
    options.add_selection(parser, features=False)
    options.add_sides(parser)


def run(args: argparse.Namespace) -> None:
    from bayes_fvc.data.files import check_table_name, write_frame
    from bayes_fvc.systems.score import score

    options.protect_inputs([args.output], [args.system, *args.tables])
    check_table_name(args.output)
    names = ("where", "seconds", "intervals", "model", "calibration", *options.SIDES)
    frame = score(args.system, args.tables, **options.given(args, *names))
    write_frame(frame, args.output)
    if args.json:
        printing.print_json({"output": args.output, "n_trials": len(frame), **frame.attrs})
        return
    print(f"Scored {len(frame):,} pairs of recordings, and saved {args.output}.")
    printing.print_notes(frame.attrs["notes"])
