"""`demo`: the whole package on the example corpora."""

import argparse
from pathlib import Path
from typing import Any

import bayes_fvc as fvc
from bayes_fvc.cli import options, printing
from bayes_fvc.lazy import Library

examples = Library("bayes_fvc.data.examples")

_CASE = (
    "A worked case: two different men, on different days, neither of them in the reference. It "
    "is validated only on the men who met on two days. It leaves vocabulary out, since a shared "
    "topic makes two people's words alike, and AMI cannot show by how much."
)


def add_parser(commands: Any) -> None:
    summary = "Validate the models on the example corpora, and work one case."
    parser = options.add_command(commands, "demo", summary, run)
    options.add_output(parser, "DIR", default="bayes-fvc-demo", help="default: bayes-fvc-demo")


def run(args: argparse.Namespace) -> None:
    result = fvc.demo(**options.given(args))
    if args.json:
        printing.print_json(result.validation.to_dict() | {"case": result.case.to_dict()})
        return
    print("Two minutes of men's speech in the AMI meetings, and long-term F0 in LibriSpeech.")
    print(examples.CREDIT, end="\n\n")
    printing.print_validation(result.validation)
    printing.print_paragraph(examples.AMI_FLATTERS)
    printing.print_paragraph(_CASE)
    print()
    printing.print_case(result.case)
    folder = Path(args.output)
    print(f"\nOpen {folder / 'report.html'} and {folder / 'case' / 'report.html'}.")
