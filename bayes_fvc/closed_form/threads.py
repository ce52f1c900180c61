"""Array work spread over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from bayes_fvc.workers import cores

# Below this many array elements, starting threads costs more than it saves.
_WORTHWHILE_ELEMENTS = 5_000_000


def map_in_threads[T, R](function: Callable[[T], R], tasks: Sequence[T], elements: int) -> list[R]:
    """Return the results in order, for tasks that release the GIL and have `elements` in all."""
    if elements < _WORTHWHILE_ELEMENTS or cores() == 1:
        return [function(task) for task in tasks]
    with threadpool_limits(1), ThreadPoolExecutor(cores()) as executor:
        return list(executor.map(function, tasks))
