"""`check` on ten features against one `validate` of the same simulated table."""

import time
from collections.abc import Callable

import bayes_fvc as fvc
from tests.benchmarks.common import RATES, counts, row

SPEAKERS = 104
MODEL = "hierarchical-poisson"


def run(seed: int) -> list[dict]:
    table = counts(SPEAKERS, seed, features=tuple(RATES))
    with fvc.workers(jobs=1):
        # Compiling happens once for each model, and is no part of either command's work.
        fvc.check(counts(20, seed, features=("um",)), MODEL, costs="all", seed=seed)
        validating = _cpu_seconds(lambda: fvc.validate(table, MODEL, seed=seed))
        checking = _cpu_seconds(lambda: fvc.check(table, MODEL, seed=seed))
    detail = (
        f"{checking:.1f} against {validating:.1f} CPU seconds, on {SPEAKERS} simulated speakers "
        "whose ten features all vary between recordings"
    )
    return [row("check against validate, ten features", checking / validating, "at most 3", detail)]


def _cpu_seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
