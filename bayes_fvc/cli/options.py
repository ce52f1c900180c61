"""Options that several commands share."""

import argparse
import re
from collections.abc import Callable
from typing import Any

from bayes_fvc.errors import RefusalError

MODEL_HELP = (
    "poisson-gamma, mvkd, two-level-normal, hierarchical-poisson, hierarchical-multinomial, "
    "hierarchical-ltf0, NAME:option=value (such as draws=2000,chains=6), a .toml or .py file, "
    "or A+B to fuse "
    "(default: the recommended one for each kind of evidence)"
)
# These say how a command runs. Every other option is named as its function's argument is.
_RUNNING = ("run", "json", "jobs", "scheduler")


def add_command(
    commands: Any, name: str, summary: str, run: Callable[[argparse.Namespace], None]
) -> argparse.ArgumentParser:
    """Add a command with the options that all have."""
    parser = commands.add_parser(name, help=summary, description=summary)
    parser.set_defaults(run=run)
    add = parser.add_argument_group("running").add_argument
    add("--seed", type=int, metavar="N", help="the same seed gives the same numbers (default: 0)")
    add("--jobs", type=int, metavar="N", help="cores to use (default: all)")
    add("--json", action="store_true", help="print the result as JSON")
    return parser


def add_output(parser: argparse.ArgumentParser, metavar: str, **details: Any) -> None:
    """Add where a command writes, and leave to replace what is there."""
    parser.add_argument("-o", "--output", metavar=metavar, **details)
    parser.add_argument(
        "--overwrite",
        action="store_true",
        help="also replace files that are not this command's earlier output, but never an input",
    )


def add_corpus(parser: argparse.ArgumentParser, repeated: bool = False, fused: bool = True) -> None:
    """Add the tables, and the options of every command that fits models to them."""
    tables = "a corpus folder, or a table" + ", or one for each part of a fusion" * fused
    parser.add_argument("tables", nargs="+", metavar="CORPUS", help=tables)
    add_evidence(parser)
    add_calibration(parser)
    parser.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    add_selection(parser, repeated)
    add_sides(parser)


def add_models(parser: argparse.ArgumentParser, how_many: str) -> None:
    described = f"{MODEL_HELP}; {how_many}"
    parser.add_argument("--model", action="append", metavar="M", help=described)


def add_evidence(parser: argparse.ArgumentParser) -> None:
    described = "the kinds of evidence to use, such as counts,timing (default: all there are)"
    parser.add_argument("--evidence", metavar="A,B", help=described)


def add_calibration(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--calibration", metavar="METHOD", help="bayesian (default), logistic or bi-gaussian"
    )


def add_columns(parser: Any, what: str = "rename columns") -> None:
    parser.add_argument(
        "--columns",
        action="append",
        metavar="YOURS=OURS",
        help=f"{what}; separate with commas",
    )


def add_selection(
    parser: argparse.ArgumentParser, repeated: bool = False, features: bool = True
) -> None:
    """Add the options that choose rows, features and durations."""
    group = parser.add_argument_group("selection")
    add, action, again = group.add_argument, "store", ""
    if repeated:
        action, again = "append", "; repeat for more rows"
    if features:
        add(
            "--features",
            action=action,
            metavar="A,B",
            help=f"such as um,uh; um+uh is their total{again}",
        )
    add("--where", action="append", metavar="TEST", help="such as sex=M, site!=E or 'age>=30'")
    add(
        "--seconds",
        action=action,
        type=float,
        metavar="S",
        help=f"the first S seconds of each recording that long, in whole rows{again}",
    )
    add_columns(group)


def add_sides(parser: argparse.ArgumentParser) -> Any:
    """Add the conditions and durations of the two sides, and return their group."""
    group = parser.add_argument_group("the two sides")
    for side in ("known", "questioned"):
        group.add_argument(f"--{side}-condition", metavar="C", help=f"the {side} side's condition")
        group.add_argument(
            f"--{side}-seconds", type=float, metavar="S", help=f"cut the {side} side to S seconds"
        )
    return group


def given(args: argparse.Namespace, *but: str) -> dict[str, Any]:
    """Return the options that were given, `but` some, as keyword arguments."""
    columns = pairs(getattr(args, "columns", None), "--columns", "talker=speaker")
    values = vars(args) | {"columns": columns or None}
    kept = values.keys() - {*_RUNNING, *but}
    return {name: values[name] for name in kept if values[name] is not None}


def pairs(listed: list[str] | None, option: str, example: str) -> dict[str, str]:
    """Turn `["a=b,c=d"]` into a dict."""
    split = [pair.rpartition("=") for each in listed or () for pair in each.split(",")]
    for left, sign, right in split:
        if not (left.strip() and right.strip()):
            raise RefusalError(f"{option} takes pairs like {example}, not '{left}{sign}{right}'.")
    return {left.strip(): right.strip() for left, _, right in split}


def model_files(model: str | None) -> list[str]:
    """Return whatever in a `--model` may name a file."""
    return [model, *re.split("[+:]", model)] if model else []
