"""Array work in blocks that fit the processor's cache, spread over threads."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

from threadpoolctl import threadpool_limits

from bayes_fvc.parallel import cores

# Large enough to hide the cost of a call to NumPy.
_ELEMENTS_IN_BLOCK = 400_000
# With fewer blocks, starting threads costs more than it saves.
_WORTHWHILE_BLOCKS = 16


def blocks(n_items: int, elements_each: int, elements: int | None = None) -> list[slice]:
    """Split items, each as much work as so many array elements, whatever the number of cores."""
    size = max((elements or _ELEMENTS_IN_BLOCK) // max(elements_each, 1), 1)
    return [slice(start, start + size) for start in range(0, n_items, size)]


def in_threads[T](work: Callable[[T], None], tasks: Sequence[T], most: int | None = None) -> None:
    """Do work that releases the GIL and writes its own results, on at `most` so many threads."""
    if len(tasks) < _WORTHWHILE_BLOCKS:
        for task in tasks:
            work(task)
        return
    with threadpool_limits(1), ThreadPoolExecutor(min(cores(), most or cores())) as executor:
        # Reading the results raises the first task's error, and cancels the tasks that wait.
        list(executor.map(work, tasks))
