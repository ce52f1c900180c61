"""`fit`: a system file from a reference corpus."""

import argparse
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.data.columns import in_short
from bayes_fvc.lazy import Library

outliers = Library("bayes_fvc.data.outliers")
outputs = Library("bayes_fvc.outputs")
selection = Library("bayes_fvc.data.selection")


def add_parser(commands: Any) -> None:
    summary = "Fit a model to a reference corpus, and save it as a system."
    parser = options.add_command(commands, "fit", summary, run)
    add = parser.add_argument
    add("--model", metavar="M", help=options.MODEL_HELP)
    options.add_output(parser, "SYSTEM.nc", required=True)
    add("--population", metavar="TEXT", help="who the reference speakers are, for case reports")
    options.add_corpus(parser)


def run(args: argparse.Namespace) -> None:
    inputs = [*args.tables, *options.model_files(args.model)]
    outputs.netcdf_file(args.output, "system", args.overwrite).check(inputs)
    system = fvc.fit(**options.given(args, "output", "overwrite"))
    system.save(args.output, overwrite=args.overwrite)
    about = system.to_dict()
    if args.json:
        printing.print_json(about)
        return
    print(
        f"Fitted {about['model']} on {in_short(about['features'])} to {about['n_speakers']:,} "
        f"speakers and {about['n_recordings']:,} recordings, and saved {args.output}."
    )
    sampled = [
        f"R-hat is at most {each['max_rhat']:.3f} and ESS at least "
        f"{min(each['min_ess_bulk'], each['min_ess_tail']):,.0f}, with {each['divergences']} "
        f"divergences. Refits stored for leaving speakers out: {each['refits']}."
        for each in about["diagnostics"]
        if "max_rhat" in each
    ]
    left_out = [selection.LeftOut(**each) for each in about["left_out"]]
    left_out += [outliers.Outlier(**each) for each in about["outliers"]]
    printing.print_notes([*sampled, *map(str, left_out)])
