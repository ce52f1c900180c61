"""The benchmark. Run it on an idle machine:

    uv run --group benchmarks python -m tests.benchmarks [SECTION ...] [--seed N]

Every figure is a ratio within this run, or a time beside such ratios, on newly simulated data.
"""

import argparse
import importlib
import os
import platform
import secrets

SECTIONS = (
    "inference",
    "general",
    "closed_form",
    "evaluation",
    "checks",
    "extraction",
    "startup",
    "evidence",
    "grid",
    "commands",
    "scale",
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=", ".join(SECTIONS))
    parser.add_argument("--seed", type=int, default=secrets.randbits(31))
    args = parser.parse_args()
    if unknown := set(args.sections) - set(SECTIONS):
        parser.error(f"there is no section {', '.join(unknown)}")
    os.environ["TQDM_DISABLE"] = "1"
    print(
        f"Seed {args.seed}, {os.cpu_count()} cores, {platform.platform()}, "
        f"Python {platform.python_version()}"
    )
    for section in args.sections or SECTIONS:
        print(f"\n## {section}\n\n| work | measured | target | detail |\n| --- | --- | --- | --- |")
        for row in importlib.import_module(f"tests.benchmarks.{section}").run(args.seed):
            measured = format(row["measured"], ",.0f" if row["measured"] >= 100 else ".3g")
            print(f"| {row['work']} | {measured} | {row['target']} | {row['detail']} |", flush=True)
