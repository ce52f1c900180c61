"""Writes that either finish or leave the earlier files as they were."""

import os
import shutil
import signal
import stat
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing_together(folder: Path, names: Sequence[str]) -> Iterator[Path]:
    """Yield a scratch folder in which to write `names`, and then move all or none into `folder`."""
    # A link keeps pointing at its file, and a rename cannot leave that file's disk.
    targets = [(folder / name).resolve() for name in names]
    for target in targets:
        target.parent.mkdir(parents=True, exist_ok=True)
    # Only its owner can enter it, so nothing is readable before it has its permissions.
    scratch = Path(tempfile.mkdtemp(prefix=".bayes-fvc-", dir=targets[0].parent))
    moves = [(scratch / name, target) for name, target in zip(names, targets, strict=True)]
    try:
        yield scratch
        for new, target in moves:
            if target.exists():
                _copy_permissions(target, new)
        with _uninterrupted():
            _swap(moves)
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _swap(moves: list[tuple[Path, Path]]) -> None:
    if len(moves) == 1:
        ((new, target),) = moves
        new.replace(target)
        return
    # Every old file leaves before a new one comes, so that not even a power cut mixes the two.
    # They wait outside the scratch folder, to survive if they cannot be put back.
    aside = Path(tempfile.mkdtemp(prefix="bayes-fvc-earlier-", dir=moves[0][1].parent))
    leaving = [
        (target, aside / f"{number}-{target.name}")
        for number, (_, target) in enumerate(moves)
        if target.exists()
    ]
    done = []
    try:
        for source, destination in (*leaving, *moves):
            source.replace(destination)
            done.append((source, destination))
    except BaseException:
        for source, destination in reversed(done):
            destination.replace(source)
        aside.rmdir()
        raise
    shutil.rmtree(aside)


def _copy_permissions(old: Path, new: Path) -> None:
    shutil.copystat(old, new)  # unlike copymode, this takes Linux's access lists along
    os.utime(new)
    if hasattr(os, "chown"):
        was = old.stat()
        for owner, group in ((-1, was.st_gid), (was.st_uid, -1)):
            with suppress(OSError):
                os.chown(new, owner, group)
        if new.stat().st_gid != was.st_gid:  # one group's rights must not pass to another
            new.chmod(stat.S_IMODE(was.st_mode) & ~stat.S_IRWXG)


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold back Ctrl-C and a polite kill until the block is over."""
    caught: list[int] = []
    try:
        with ExitStack() as handlers:
            # Only the main thread may set a handler, and only it is interrupted.
            if threading.current_thread() is threading.main_thread():
                for number in (signal.SIGINT, signal.SIGTERM):
                    usual = signal.signal(number, lambda number, _: caught.append(number))
                    handlers.callback(signal.signal, number, usual or signal.SIG_DFL)
            yield
    finally:
        for held in caught[:1]:
            signal.raise_signal(held)
