"""Independent tasks on local processes or on a Dask cluster, through one code path."""

import atexit
import gc
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, as_completed
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

from threadpoolctl import threadpool_limits

from bayes_fvc.errors import RefusalError
from bayes_fvc.lazy import Library
from bayes_fvc.progress import track

distributed = Library("distributed")
loky = Library("loky")

_WORKER_ENVIRONMENT = {
    "TQDM_DISABLE": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # A compiled model is no leak, but loky would restart the worker for it, and warn.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",
}


@dataclass(frozen=True)
class _Workers:
    jobs: int | None = None
    cluster: Executor | None = None


_workers: ContextVar[_Workers | None] = ContextVar("workers", default=None)


@contextmanager
def workers(jobs: int | None = None, scheduler: str | None = None) -> Iterator[None]:
    """Run the work in this block on `jobs` cores (default: all), or on a Dask cluster.

    Results do not depend on the choice.
    """
    if jobs is not None and jobs < 1:
        raise RefusalError(f"--jobs must be at least 1, not {jobs}.")
    with _cluster(scheduler) as cluster:
        token = _workers.set(_Workers(jobs, cluster))
        try:
            yield
        finally:
            _workers.reset(token)


def cores() -> int:
    """Return how many cores the work in hand may use."""
    return (_workers.get() or _Workers()).jobs or loky.cpu_count()


def collect_seldom() -> None:
    """Space out garbage collection, which takes a fifth of the time to import the sampler."""
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)  # the last collection would take half a second, to no purpose


def as_finished[T, R](
    function: Callable[[T], R], tasks: Sequence[T], description: str, processes: bool = True
) -> Iterator[tuple[int, R]]:
    """Yield each task's position and result as it finishes.

    Pass `processes=False` for work so short, or so well spread over threads, that starting local
    processes would cost more than it saves. A cluster is used either way. A lone task stays
    here, so that its own tasks can be spread.
    """
    executor = (_workers.get() or _Workers()).cluster if len(tasks) > 1 else None
    if executor is None and processes and min(cores(), len(tasks)) > 1:
        executor = loky.get_reusable_executor(
            cores(), timeout=60, initializer=collect_seldom, env=_WORKER_ENVIRONMENT
        )
    if executor is None:
        for position, task in track(enumerate(tasks), description, len(tasks)):
            yield position, _on_cores(function, task, cores())
        return
    futures = {
        executor.submit(_on_cores, function, task, 1): position
        for position, task in enumerate(tasks)
    }
    try:
        for future in track(as_completed(futures), description, len(tasks)):
            yield futures[future], future.result()
    except BrokenExecutor as error:
        raise RefusalError(
            "A worker process died, most likely for lack of memory. Run again with fewer --jobs."
        ) from error
    finally:
        for future in futures:
            future.cancel()


def run_all[T, R](
    function: Callable[[T], R], tasks: Sequence[T], description: str, processes: bool = True
) -> list[R]:
    """Return the results of `as_finished` in the order of the tasks."""
    results = dict(as_finished(function, tasks, description, processes))
    return [results[position] for position in range(len(tasks))]


def _on_cores[T, R](function: Callable[[T], R], task: T, jobs: int) -> R:
    token = _workers.set(replace(_workers.get() or _Workers(), jobs=jobs))
    try:
        # BLAS rounds differently on several threads, and results must not depend on the workers.
        with threadpool_limits(1):
            return function(task)
    finally:
        _workers.reset(token)


@contextmanager
def _cluster(scheduler: str | None) -> Iterator[Executor | None]:
    if scheduler is None:
        yield None
        return
    try:
        connect = distributed.Client
    except ImportError as error:
        raise RefusalError(
            "--scheduler needs Dask. Install the package with its 'distributed' extra."
        ) from error
    try:
        client = connect(scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RefusalError(f"No Dask scheduler answered at {scheduler}: {error}") from error
    with client:
        yield client.get_executor(pure=False)
