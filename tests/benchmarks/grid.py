"""A grid of 16 validations on one worker and on two."""

from itertools import combinations

import bayes_fvc as fvc
from bayes_fvc.data.columns import COUNT_FEATURES
from bayes_fvc.parallel import run_all
from tests.benchmarks.common import counts, row, timed


def run(seed):
    table = fvc.read_table(counts(100, seed, ragged=True, features=COUNT_FEATURES))
    feature_sets = list(combinations(COUNT_FEATURES, 3))[::15]
    fvc.fit(table, "hierarchical-poisson", features="um")  # fills the cache that workers read

    def grid(jobs):
        with fvc.workers(jobs):
            return fvc.validate(
                table, "hierarchical-poisson", feature_sets=feature_sets, seconds=[60, None]
            )

    (one, alone), (two, shared) = timed(lambda: grid(1)), timed(lambda: grid(2))
    again, _ = timed(lambda: grid(2))
    same = "identical" if alone.to_dict() == shared.to_dict() else "DIFFERENT"
    detail = f"{one:.1f} s and {two:.1f} s; {same} results"
    yield row(
        f"{len(alone.rows)} validations, two new workers against one",
        one / two,
        "at least 1.7",
        detail,
    )
    yield row(
        "the same with workers that are running", one / again, "at least 1.7", f"{again:.1f} s"
    )

    def count(jobs):
        with fvc.workers(jobs):
            return timed(lambda: run_all(sum, [range(50_000_000)] * 16, "Counting"))[0]

    yield row("16 idle loops on those workers", count(1) / count(2), "", "the machine's own limit")
