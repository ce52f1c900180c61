"""Each hierarchical model on a million trials, against ten thousand."""

from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks.common import COMMAND, counts, f0, process, row


def run(seed):
    with TemporaryDirectory() as name:
        path = Path(name, "table.csv")
        for model, corpus in (
            ("hierarchical-poisson", counts),
            ("hierarchical-multinomial", counts),
            ("hierarchical-ltf0", f0),
        ):
            runs = {}
            for speakers in (100, 100, 1000):  # the first of them compiles
                corpus(speakers, seed, ragged=True).to_csv(path, index=False)
                runs[speakers] = process(*COMMAND, "validate", path, "--model", model)
            small, large = runs.values()
            yield row(
                f"time a trial at 1,000 ragged speakers over that at 100, {model}",
                large.seconds / 100 / small.seconds,
                "at most 1, in under 2 GB",
                f"{large.seconds:.0f} s in {large.gigabytes:.2f} GB, "
                f"and {small.seconds:.0f} s in {small.gigabytes:.2f} GB",
            )
