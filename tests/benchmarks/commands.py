"""Every command in a new process, beside its Python call in a warm one."""

from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import bayes_fvc as fvc
from tests.benchmarks.common import COMMAND, counts, process, row, timed
from tests.benchmarks.startup import write_case

MODEL, OTHER = "hierarchical-poisson", "hierarchical-poisson:recording_level=false"


def run(seed):
    fvc.check(counts(30, seed))  # compiles what the commands need, outside every timing
    fvc.fit(counts(30, seed), OTHER)
    for speakers, ragged in product((30, 100, 1000), (False, True)):
        with TemporaryDirectory() as name:
            for command, arguments, call in commands(Path(name), speakers, ragged, seed):
                cold, (warm, _) = process(*COMMAND, command, *arguments), timed(call)
                yield row(
                    f"seconds to {command}, {speakers:,} {'ragged' if ragged else 'even'} speakers",
                    cold.seconds,
                    "",
                    f"{cold.gigabytes:.2f} GB; {warm:.2f} s from Python",
                )


def commands(folder, speakers, ragged, seed):
    table, new, system, scores = (
        folder / name for name in ("a.csv", "b.csv", "system.nc", "scores.csv")
    )
    counts(speakers, seed, ragged).to_csv(table, index=False)
    strangers = counts(30, seed + 1, ragged, prefix="new")
    strangers.to_csv(new, index=False)
    case = write_case(strangers, folder)
    yield "validate", [table, "--model", MODEL], lambda: fvc.validate(table, MODEL)
    yield "fit", [table, "--model", MODEL, "-o", system], lambda: fvc.fit(table, MODEL).save(system)
    yield "compare", [system, *case], lambda: fvc.compare(system, case[1], case[3])
    yield "score", [system, new, "-o", scores], lambda: fvc.score(system, new)
    yield "metrics", [scores], lambda: fvc.metrics(scores)
    yield "check", [table], lambda: fvc.check(table)
    yield (
        "rank",
        [table, "--model", MODEL, "--model", OTHER],
        lambda: fvc.rank(table, [MODEL, OTHER]),
    )
