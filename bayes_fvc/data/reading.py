"""The checks that every input file passes, whatever its format."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bs4 import UnicodeDammit

from bayes_fvc.errors import RefusalError

MEGABYTE = 1_000_000
# Bytes that Windows-1252 lacks, a whole word in another script, or an accented letter in UTF-8.
_NOT_WESTERN = re.compile(rb"[\x81\x8d\x8f\x90\x9d]|[\xa1-\xff]{4}|\xc3[\x80-\xbf]")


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
    """Return the text of a Unicode file, or of a Western one as Excel and Praat save it."""
    content = path.read_bytes()
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252", "iso-8859-1"])
    text = decoded.unicode_markup or ""
    if "\0" in text:
        raise RefusalError(
            f"{path} holds binary data (a NUL character), so it is not text. Check that its suffix "
            "matches its format. If it is UTF-16 with no byte-order mark, save it as UTF-8."
        )
    if not str(decoded.original_encoding).startswith("utf") and (
        found := _NOT_WESTERN.search(content)
    ):
        line = content.count(b"\n", 0, found.start()) + 1
        raise RefusalError(
            f"{path}, line {line}: the text is neither all Unicode nor all Western European. Check "
            "that it is the right file, and save it as UTF-8 (in Excel, 'CSV UTF-8')."
        )
    return text.replace("\r\n", "\n").replace("\r", "\n")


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
