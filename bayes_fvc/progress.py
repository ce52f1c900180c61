"""Progress of long work, on standard error."""

from collections.abc import Iterable, Iterator

from tqdm import tqdm

_QUIET_SECONDS = 1.0


def track[T](items: Iterable[T], description: str, total: int | None = None) -> Iterator[T]:
    """Yield `items`, with a bar once the work has taken a second. `TQDM_DISABLE=1` hides it."""
    yield from tqdm(items, desc=description, total=total, delay=_QUIET_SECONDS, leave=False)
