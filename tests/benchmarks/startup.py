"""Commands against the time that importing the stack takes, and a first run against a warm one."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import bayes_fvc as fvc
from bayes_fvc.data.columns import COUNT_FEATURES
from tests.benchmarks.common import COMMAND, counts, f0, process, row


def best(*arguments):
    return min(process(*arguments).seconds for _ in range(3))


def run(seed):
    stack = best(sys.executable, "-c", "import pymc, arviz, nutpie")
    seconds = best(*COMMAND, "--help")
    yield row(
        "--help over importing the stack",
        seconds / stack,
        "at most 0.2",
        f"{seconds:.2f} s and {stack:.2f} s",
    )
    with TemporaryDirectory() as name:
        folder = Path(name)
        ten, six = counts(121, seed, features=COUNT_FEATURES), f0(121, seed)
        for model, table, features in (
            ("poisson-gamma", ten, None),
            ("hierarchical-poisson", ten, None),
            ("hierarchical-multinomial", ten, "um,uh"),
            ("mvkd", six, None),
            ("hierarchical-ltf0", six, None),
        ):
            case = write_case(table, folder)
            system = fvc.fit(
                table[table["speaker"] != table["speaker"][0]], model, features=features
            )
            system.save(folder / "system.nc")
            seconds = best(*COMMAND, "compare", folder / "system.nc", *case)
            reported = process(
                *COMMAND, "compare", folder / "system.nc", *case, "-o", folder / "case"
            ).seconds
            yield row(
                f"compare over that import, {model}, {len(system.about['features'])} features",
                seconds / stack,
                "at most 2",
                f"{seconds:.1f} s; {reported:.1f} s with its report",
            )
        caches = {
            "PYTENSOR_FLAGS": f"base_compiledir={folder / 'a'}",
            "NUMBA_CACHE_DIR": str(folder / "b"),
        }
        cold, warm = (
            process(*COMMAND, "demo", "-o", folder / "demo", environment=caches).seconds
            for _ in range(2)
        )
        yield row(
            "first demo over a warm one", cold / warm, "at most 3", f"{cold:.0f} s and {warm:.0f} s"
        )


def write_case(table, folder):
    """Save the first speaker's two recordings, and return the options that name them."""
    options = []
    for side, recording in (("known", "r1"), ("questioned", "r2")):
        chosen = (table["speaker"] == table["speaker"][0]) & (table["recording"] == recording)
        table[chosen].to_csv(folder / f"{side}.csv", index=False)
        options += [f"--{side}", folder / f"{side}.csv"]
    return options
