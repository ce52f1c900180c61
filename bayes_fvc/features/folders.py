"""The files in folders: which are read, which are passed over, and which go with a recording."""

import os
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from bayes_fvc.data.cells import plain
from bayes_fvc.errors import RefusalError

type Files = str | Path | Iterable[str | Path]


def list_files(
    files: Files,
    suffixes: tuple[str, ...],
    is_wanted: Callable[[Path, list[Path]], bool] | None = None,
) -> tuple[list[Path], list[Path]]:
    """Return the files, each once, with folders replaced by theirs; and the files passed over.

    Of a folder, the files of these types are taken. `is_wanted` may turn one down, given the
    others of these types that have its name.
    """
    found: list[Path] = []
    passed_over: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | Path) else files):
        if not path.is_dir():
            found.append(path)
            continue
        inside = sorted(_walk(path))
        by_name = defaultdict(list)
        for file in inside:
            if file.suffix.lower() in suffixes and not file.name.startswith("."):
                by_name[file.parent, file_key(file.stem)].append(file)
        taken = {
            file
            for group in by_name.values()
            for file in group
            if is_wanted is None or is_wanted(file, [own for own in group if own != file])
        }
        if not taken:
            raise RefusalError(
                f"The folder {path} has no {', '.join(suffixes)} file. Name other files one by one."
            )
        found += sorted(taken)
        passed_over += [file for file in inside if file not in taken]
    if not found:
        raise RefusalError("No file was given.")
    return list({path.resolve(): path for path in found}.values()), _others(passed_over, found)


def passed_over_notes(paths: list[Path], used: Iterable[str | Path | None]) -> list[str]:
    """Name the files that were passed over, by type, but for those `used` in another way."""
    by_type = defaultdict(list)
    for path in _others(paths, [Path(path) for path in used if path]):
        by_type[path.suffix.lower()].append(shown(path.name))
    listed = "; ".join(some(names) for _, names in sorted(by_type.items()))
    if not listed:
        return []
    return [f"Passed over in the folders given: {listed}. To read such a file, give it by name."]


def companion(path: Path) -> Path:
    """Return the file that `path` names in any letter case or Unicode form; or else `path`."""
    if path.exists() or path.parent == path:
        return path
    return Folder(companion(path.parent)).find(path.name) or path


class Folder:
    """A folder's files, found whatever their letter case or Unicode form."""

    def __init__(self, path: Path) -> None:
        self._files = defaultdict(list)
        for file in sorted(path.iterdir()) if path.is_dir() else []:
            self._files[file_key(file.name)].append(file)

    def has(self, suffix: str) -> bool:
        """Say whether any file is of this type."""
        return any(key.endswith(suffix.casefold()) for key in self._files)

    def find(self, name: str) -> Path | None:
        """Return the file of this name. One that is spelt just so comes first."""
        alike = self._files.get(file_key(name), [])
        found = [file for file in alike if plain(file.stem) == plain(Path(name).stem)] or alike
        if len(found) > 1:
            raise RefusalError(f"{found[0]} and {found[1]} could both be {name}. Rename one.")
        return next(iter(found), None)


def file_key(name: str) -> str:
    """Return what a file's name keeps when it is typed or copied on another system."""
    return plain(name).casefold()


def shown(name: str) -> str:
    """Return a file's name as a table holds it, even if the disk has it in an older encoding."""
    return plain(name.encode(errors="backslashreplace").decode())


def some(names: list[str], most: int = 5) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    seen = set()
    for place, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        folders.sort()
        if (real := Path(place).resolve()) in seen:
            folders.clear()
        else:
            seen.add(real)
            yield from (Path(place, name) for name in names)


def _others(paths: list[Path], used: list[Path]) -> list[Path]:
    known = {path.resolve() for path in used} if paths else set()
    return [path for path in paths if path.resolve() not in known]
