"""What fusing counts, vocabulary and timing costs, on the timed words of the 119 AMI men."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import bayes_fvc as fvc
from bayes_fvc.data.examples import AMI_WORDS
from tests.benchmarks.common import COMMAND, process, row
from tests.benchmarks.startup import best


def run(seed):
    with TemporaryDirectory() as name:
        corpus, system = Path(name, "corpus"), Path(name, "system.nc")
        fvc.extract_all(AMI_WORDS / "words.parquet", output=corpus)
        options = [corpus, "--seconds", 120, "--seed", seed]
        process(*COMMAND, "fit", *options, "-o", system)  # also compiles, outside every timing
        counts = process(*COMMAND, "validate", *options, "--evidence", "counts")
        fused = process(*COMMAND, "validate", *options)
        yield row(
            "fused validate over that of ten counts",
            fused.seconds / counts.seconds,
            "at most 5",
            f"{fused.seconds:.1f} s and {counts.seconds:.1f} s",
        )
        yield row("its peak memory in GB", fused.gigabytes, "under 2", "")
        yield row("the fused system file in MB", system.stat().st_size / 1e6, "under 30", "")
        stack = best(sys.executable, "-c", "import pymc, arviz, nutpie")
        sides = ["--known", AMI_WORDS / "known.csv", "--questioned", AMI_WORDS / "questioned.csv"]
        seconds = best(*COMMAND, "compare", system, *sides, "--topic", "different")
        yield row(
            "fused compare from transcripts, over importing the stack",
            seconds / stack,
            "at most 3",
            f"{seconds:.1f} s and {stack:.1f} s",
        )
