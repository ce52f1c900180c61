"""What a result may replace: our own earlier output of its kind, known by its content."""

from __future__ import annotations

import json
import os
import stat
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bayes_fvc.atomic import replacing_together
from bayes_fvc.data.columns import EXTRACTION
from bayes_fvc.data.files import check_table_name, first_row
from bayes_fvc.errors import RefusalError
from bayes_fvc.netcdf import content_of

# Says whether an existing file is the earlier output. It may fail on a file that is not.
type Recogniser = Callable[[Path], bool]

PAGE, TRIALS = "report.html", "trials.csv"
# The files that say what a folder with a table of trials holds.
CASE, RESULTS = "case.json", "results.nc"
# Written into a plot's metadata.
PLOT_MARK = "bayes-fvc F0 density"
_START_BYTES = 4096


@dataclass(frozen=True)
class Output:
    """Files that are written together."""

    what: str
    folder: Path
    files: Mapping[str, Recogniser]
    overwrite: bool
    # The file that says whose the others are, if they cannot say so themselves.
    key: str | None = None

    def check(self, inputs: Iterable[str | Path] = ()) -> Output:
        """Refuse if a file cannot or may not be written. Call this before any long work."""
        paths = {self.folder / name: recognise for name, recognise in self.files.items()}
        existing, read = [path for path in paths if path.exists()], list(map(Path, inputs))
        for path in paths:
            _refuse_unwritable(path)
        foreign = [path for path in existing if not _recognised(paths[path], path)]
        for path in existing:
            # Any file in a folder of inputs may be read, but for our own tables.
            places = [path, path.resolve().parent] if path in foreign else [path]
            if any(each.exists() and each.samefile(place) for each in read for place in places):
                raise RefusalError(f"{path} is also an input. Give the output another name.")
        if self.key and not (self.folder / self.key).exists():
            foreign = existing
        if foreign and not self.overwrite:
            raise RefusalError(
                f"{foreign[0]} exists, and is not {self.what}. Nothing was changed. Give the "
                "output another name, or replace it with --overwrite (overwrite=True in Python)."
            )
        return self

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield a scratch folder for the files. They replace the earlier ones when it closes."""
        self.check()
        with replacing_together(self.folder, list(self.files)) as scratch:
            yield scratch
            self.check()  # another run may have finished there meanwhile

    def write(self, writer: Callable[[Path], object]) -> None:
        """Have `writer` make an output's only file, at the path that it is given."""
        (name,) = self.files
        with self.writing() as scratch:
            writer(scratch / name)


def netcdf_file(path: str | Path, content: str, overwrite: bool) -> Output:
    """Describe a "system" or "results" file."""
    return _file(f"an earlier {content} file", path, partial(_holds, content), overwrite)


def extracted_table(path: str | Path, kind: str, overwrite: bool) -> Output:
    """Describe the table of `extract KIND`."""
    check_table_name(path)
    what = f"a table as 'extract {kind}' wrote it"
    return _file(what, path, partial(_is_extracted, kind), overwrite)


def corpus_folder(folder: str | Path, kinds: Iterable[str], overwrite: bool) -> Output:
    """Describe the tables of `extract all`."""
    files = {f"{kind}.csv": partial(_is_extracted, kind) for kind in kinds}
    return Output("a table as 'extract' wrote it", Path(folder), files, overwrite)


def score_table(path: str | Path, overwrite: bool) -> Output:
    """Describe the table of `score`."""

    def is_scores(path: Path) -> bool:
        has_owner = any(path.with_name(name).exists() for name in (CASE, RESULTS))
        return _is_trials(path) and not (path.name == TRIALS and has_owner)

    check_table_name(path)
    return _file("an earlier table from 'score'", path, is_scores, overwrite)


def density_plots(folder: str | Path, names: Iterable[str], overwrite: bool) -> Output:
    """Describe the plots of `extract f0`."""
    files = dict.fromkeys(names, partial(_has_mark, PLOT_MARK))
    return Output("an earlier plot of F0", Path(folder), files, overwrite)


def study_folder(folder: str | Path, overwrite: bool) -> Output:
    """Describe what `validate` writes."""
    files: dict[str, Recogniser] = {
        RESULTS: partial(_holds, "results"),
        TRIALS: _is_trials,
        "tippett.png": partial(_has_mark, "Matplotlib"),
        PAGE: _page("Validation report"),
    }
    return Output("part of an earlier validation", Path(folder), files, overwrite, RESULTS)


def checks_folder(folder: str | Path, overwrite: bool) -> Output:
    """Describe what `check` writes."""
    files = {
        "checks.json": _json(lambda stored: {"checks", "versions"} <= set(stored)),
        PAGE: _page("Checks of the independence assumptions"),
    }
    return Output("part of an earlier check", Path(folder), files, overwrite)


def ranking_folder(folder: str | Path, overwrite: bool) -> Output:
    """Describe what `rank` writes."""
    files = {
        "ranking.json": _json(lambda stored: {"ranked_by", "versions"} <= set(stored)),
        PAGE: _page("Ranking of models"),
    }
    return Output("part of an earlier ranking", Path(folder), files, overwrite)


def case_folder(folder: str | Path, is_same: Callable[[Any], bool], overwrite: bool) -> Output:
    """Describe what `compare` writes. `is_same` is given the content of an earlier `case.json`."""
    files = {
        CASE: _json(is_same),
        TRIALS: _is_trials,
        PAGE: _page("Forensic voice comparison: case report"),
    }
    return Output("part of a report on this same case", Path(folder), files, overwrite, CASE)


def _file(what: str, path: str | Path, recognise: Recogniser, overwrite: bool) -> Output:
    return Output(what, Path(path).parent, {Path(path).name: recognise}, overwrite)


def _refuse_unwritable(path: Path) -> None:
    if path.exists() and not path.is_file():
        what = "a folder" if path.is_dir() else "not an ordinary file"
        raise RefusalError(f"{path} is {what}. Give the output another name.")
    folder = next(each for each in path.resolve().parents if each.exists())
    if not folder.is_dir():
        raise RefusalError(f"{folder} is a file, and a folder is needed. Give another name.")
    for place in (path, folder) if path.exists() else (folder,):
        # The system lets an administrator write anything, but the mark is meant for them too.
        is_marked = not place.stat().st_mode & (stat.S_IWUSR | stat.S_IWGRP | stat.S_IWOTH)
        if is_marked or not os.access(place, os.W_OK):
            raise RefusalError(f"{place} is read-only. Give the output another name or place.")


def _recognised(recognise: Recogniser, path: Path) -> bool:
    try:
        return recognise(path)
    except Exception:  # each format's reader has its own ways to fail on a stranger's file
        return False


def _holds(content: str, path: Path) -> bool:
    return content_of(path) == content


def _is_extracted(kind: str, path: Path) -> bool:
    row = first_row(path)
    # A column after ours was added by someone, and would be lost.
    return row.index[-1] == EXTRACTION and row[EXTRACTION].startswith(f"{kind} ")


def _is_trials(path: Path) -> bool:
    ours = {"known_speaker", "same_speaker", "raw_log10_lr", "log10_lr", "mcse"}
    return ours <= set(first_row(path).index)


def _has_mark(mark: str, path: Path) -> bool:
    with path.open("rb") as file:
        return mark.encode() in file.read(_START_BYTES)


def _page(title: str) -> Recogniser:
    return partial(_has_mark, f"<title>{title}</title>")


def _json(accepts: Callable[[Any], bool]) -> Recogniser:
    return lambda path: accepts(json.loads(path.read_bytes()))
