"""The plain PyMC twin of `hierarchical-poisson` beside the built-in model, each as a command."""

import inspect
import resource
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import bayes_fvc as fvc
from tests.benchmarks.common import COMMAND, counts, process, row
from tests.general.twins import poisson_twin


def run(seed):
    table = counts(124, seed, features=("uh",))
    fvc.fit(table, poisson_twin)  # compiles both, outside every timing
    fvc.fit(table, "hierarchical-poisson")
    with TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder, "simulated.csv"), index=False)
        yield from beside_built_in(path, Path(folder))


def beside_built_in(table, folder):
    source = inspect.getsource(poisson_twin).replace("poisson_twin", "model")
    (folder / "twin.py").write_text(f"import pymc as pm\n\n\n{source}")
    seconds, rows = [], []
    for model in (folder / "twin.py", "hierarchical-poisson"):
        output, before = folder / Path(model).stem, cpu_seconds()
        process(*COMMAND, "validate", table, "--model", model, "--features", "uh", "-o", output)
        seconds.append(cpu_seconds() - before)
        rows += fvc.load_validation(output).rows
    plain, built_in = (each.trials for each in rows)
    difference = (plain["raw_log10_lr"] - built_in["raw_log10_lr"]).to_numpy()
    error = np.hypot(plain["mcse"], built_in["mcse"]).to_numpy()
    yield row(
        "CPU time of the twin over the built-in model's",
        seconds[0] / seconds[1],
        "",
        f"{seconds[0]:.1f} s against {seconds[1]:.1f} s",
    )
    yield row(
        "rms difference in log10 LR",
        np.sqrt(np.mean(difference**2)),
        "",
        f"{np.mean(np.abs(difference) < 2 * error):.1%} within two standard errors; Cllr "
        + " against ".join(f"{each.summary['cllr']:.4f}" for each in rows),
    )


def cpu_seconds():
    used = resource.getrusage(resource.RUSAGE_CHILDREN)
    return used.ru_utime + used.ru_stime
