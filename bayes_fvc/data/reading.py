"""The checks that every input file passes, whatever its format."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bayes_fvc.errors import RefusalError

MEGABYTE = 1_000_000


def check_file(path: Path, max_bytes: int) -> None:
    """Refuse a file that is missing, empty or too large, without reading it."""
    if path.is_dir():
        raise RefusalError(f"{path} is a folder. Name a file.")
    if not path.is_file():
        raise RefusalError(f"{path} does not exist. Check the name and the folder.")
    size = path.stat().st_size
    if size == 0:
        raise RefusalError(f"{path} is empty. Save or copy it again.")
    if size > max_bytes:
        raise RefusalError(
            f"{path} is {size / MEGABYTE:,.0f} MB, and the limit for such a file is "
            f"{max_bytes / MEGABYTE:,.0f} MB. Split it, or keep only the part that is needed."
        )


def read_text(path: Path) -> str:
    """Return a Unicode file's text. Older encodings cannot be told apart, so they are refused."""
    with path.open("rb") as file:
        encoding = json.detect_encoding(file.read(4))
    try:
        return path.read_text(encoding)
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise RefusalError(
            f"{path} is not UTF-8 or UTF-16 text (line {line}). Check that it is the right file, "
            "and save it as UTF-8 (in Excel, 'CSV UTF-8')."
        ) from error


@contextmanager
def reading_as(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure to parse `path` into a refusal."""
    try:
        yield
    except (RefusalError, MemoryError, ImportError, PermissionError):
        raise
    except Exception as error:  # Readers share no error type, and some raise a bare Exception.
        reason = next(iter(str(error).splitlines()), "").strip().rstrip(".")[:160]
        shown = f" ({reason})" if reason and not isinstance(error, AttributeError) else ""
        raise RefusalError(
            f"{path} cannot be read as {kind}{shown}. It is cut short, damaged or in another "
            "format: save or copy it again."
        ) from error
