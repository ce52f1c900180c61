"""The `bayes-fvc` command."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from typing import Any

from bayes_fvc.cli import check, compare, demo, extract, fit, metrics, rank, score, validate
from bayes_fvc.errors import RefusalError
from bayes_fvc.lazy import Library

metadata = Library("importlib.metadata")
parallel = Library("bayes_fvc.parallel")

_COMMANDS = (demo, extract, validate, fit, compare, score, metrics, check, rank)
_REFUSED, _INTERRUPTED = 2, 130


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *ignored: Any, **named: Any) -> None:
        print(f"bayes-fvc {metadata.version('bayes-fvc')}")
        parser.exit()


def main(arguments: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # Redirected output would otherwise take the system's code page, which lacks most names.
            encoding = None if stream.isatty() else "utf-8"
            stream.reconfigure(encoding=encoding, errors="backslashreplace")
    parser = argparse.ArgumentParser(
        prog="bayes-fvc",
        description="Bayesian forensic voice comparison: likelihood ratios (LRs) from filled "
        "pauses and long-term F0.",
        epilog="Start with 'bayes-fvc demo'. Each command has its own --help.",
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for command in _COMMANDS:
        command.add_parser(commands)
    args = parser.parse_args(arguments)

    # The matrices are small and the work is spread over threads already, so BLAS's own would clash.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    parallel.collect_seldom()
    try:
        with parallel.workers(getattr(args, "jobs", None), getattr(args, "scheduler", None)):
            return args.run(args) or 0
    except RefusalError as error:
        print(f"bayes-fvc: {error}", file=sys.stderr)
    except OSError as error:
        where = f"{error.filename}: " if error.filename else ""
        print(f"bayes-fvc: {where}{error.strerror or error}", file=sys.stderr)
    except KeyboardInterrupt:
        print("bayes-fvc: interrupted. Files from earlier runs are unharmed.", file=sys.stderr)
        return _INTERRUPTED
    return _REFUSED
