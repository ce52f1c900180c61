"""The same results in this process, on local workers, and on a Dask cluster on loopback."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from distributed import Client, LocalCluster, get_task_stream

import bayes_fvc as fvc
from bayes_fvc.parallel import run_all
from bayes_fvc.studies import validate as module


def study(**options):
    models = ["poisson-gamma", "hierarchical-poisson"]
    return fvc.validate(
        fvc.example("ami-men-120s"), models, feature_sets=["um", "uh,like"], seed=3, **options
    )


def split():
    table = fvc.example("ami-men-120s")
    return fvc.validate(table, "hierarchical-poisson", features="um", protocol="split")


@pytest.fixture(scope="module")
def alone():
    with fvc.workers(jobs=1):
        return study()


def assert_identical(first, second):
    assert first.to_dict() == second.to_dict()
    assert first.trials.equals(second.trials)


def test_local_workers_give_identical_results(alone, monkeypatch):
    monkeypatch.setattr(module, "worth_processes", lambda tasks: True)
    with fvc.workers(jobs=2):
        assert os.getpid() not in run_all(lambda _: os.getpid(), [1, 2], "Workers")
        assert_identical(study(), alone)


def test_factors_sampled_by_workers_have_the_same_draws(
    simulated_counts, count_system, monkeypatch
):
    monkeypatch.setattr("bayes_fvc.inference.model._WORTH_PROCESSES", 0)
    with fvc.workers(jobs=2):
        spread = fvc.fit(simulated_counts, "hierarchical-poisson", seed=1)
    assert spread.to_xarray().equals(count_system.to_xarray())


def test_a_cluster_gives_identical_results_though_a_worker_is_killed(alone, tmp_path, monkeypatch):
    marker, run_task = str(tmp_path / "killed"), module.run_task

    def dying_once(task):
        if task.prepared.features == ["um"] and not Path(marker).exists():
            Path(marker).touch()
            os._exit(1)
        return run_task(task)

    monkeypatch.setattr(module, "run_task", dying_once)
    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "scheduler_port": 0}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, **options) as cluster,
        fvc.workers(scheduler=cluster.scheduler_address),
    ):
        assert_identical(study(), alone)
        assert Path(marker).exists()
        with Client(cluster) as client, get_task_stream(client) as stream:
            on_cluster = split()
    # A lone row sends out its five folds, and its resamples.
    assert len(stream.data) > 5
    assert_identical(on_cluster, split())


def test_tasks_that_share_a_process_do_not_mix_their_data():
    model, design = fvc.HierarchicalPoisson(), fvc.design("counts", ["um"], 8)

    def density(seed):
        table = fvc.simulate(model, design, {"rate": 5.0}, seed)
        (problem,) = model.problems(fvc.read_table(table).recordings("counts"), {})
        posteriors = [problem.posterior(problem.factor.grid()) for _ in range(20)]
        return [float(each(np.full(3, 0.3))[0]) for each in posteriors]

    expected, usual = list(map(density, range(12))), sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    try:
        with ThreadPoolExecutor(4) as threads:
            assert list(threads.map(density, range(12))) == expected
    finally:
        sys.setswitchinterval(usual)


def test_a_local_worker_that_dies_gives_one_message():
    with fvc.workers(jobs=2), pytest.raises(fvc.RefusalError, match="worker process died"):
        run_all(os._exit, [1, 1], "Workers")


def test_a_refusal_on_a_worker_reaches_the_caller():
    with fvc.workers(jobs=2), pytest.raises(fvc.RefusalError, match="no example corpus 'x'"):
        run_all(fvc.example, ["x", "x"], "Workers")
