"""Which files to measure, and whose recordings they are."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from bayes_fvc.data.columns import RECORDING, SPEAKER
from bayes_fvc.errors import RefusalError

type Files = str | Path | Iterable[str | Path]

FILE = "file"
# Manifest columns that steer the extraction of their row's file.
_CHOICES = ("tier", "channel", "textgrid", "coded_tier")


@dataclass(frozen=True)
class Source:
    """One speaker in one file. `labels` are the columns that describe it in the table."""

    path: Path
    labels: dict[str, str]
    # For F0, the transcript that says when the speaker talks.
    textgrid: Path | None = None

    def choice(self, name: str, default: str | None) -> str | None:
        """Return what the manifest or the file's name says of this file, or else `default`."""
        return self.labels.get(name) or default


@dataclass(frozen=True)
class Failure:
    """A file that gave no rows. The message names the file, the cause and the cure."""

    file: str
    message: str


@dataclass
class Plan:
    """The work to do, and what is already known to be wrong."""

    sources: list[Source] = field(default_factory=list)
    failed: list[Failure] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def list_files(files: Files, suffixes: tuple[str, ...]) -> list[Path]:
    """Return the files, each once, with folders replaced by their files of these types."""
    found: list[Path] = []
    for path in map(Path, [files] if isinstance(files, str | Path) else files):
        if not path.is_dir():
            found.append(path)
            continue
        inside = [
            file
            for file in sorted(path.rglob("*"))
            if file.suffix.lower() in suffixes and not file.name.startswith(".")
        ]
        if not inside:
            raise RefusalError(
                f"The folder {path} has no {', '.join(suffixes)} file. Name other files one by one."
            )
        found += inside
    if not found:
        raise RefusalError("No file was given.")
    return list({path.resolve(): path for path in found}.values())


def plan(
    paths: list[Path],
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
) -> Plan:
    """Label each file from a manifest or a pattern. Its name stands in for a missing id."""
    if manifest is not None and pattern is not None:
        raise RefusalError("Give either --manifest or --pattern, not both.")
    if manifest is not None:
        work = _from_manifest(paths, Path(manifest), columns)
    elif pattern is not None:
        work = _from_pattern(paths, pattern)
    else:
        work = Plan([_source(path, {}) for path in paths])
        if len(paths) > 1:
            work.notes.append(
                "Each file's name serves as its speaker. To say which recordings share a speaker, "
                "give --pattern or --manifest."
            )
    seen: dict[tuple[str, str], Source] = {}
    for source in work.sources:
        key = source.labels[SPEAKER], source.labels[RECORDING]
        if seen.setdefault(key, source) is not source:
            raise RefusalError(
                f"{seen[key].path} and {source.path} would both be speaker '{key[0]}', recording "
                f"'{key[1]}'. Leave one out, or tell them apart with --pattern or --manifest."
            )
    return work


def _source(path: Path, labels: Mapping[str, str]) -> Source:
    name = _composed(path.stem)
    return Source(path, {SPEAKER: name, RECORDING: name, FILE: _composed(path.name), **labels})


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _from_pattern(paths: list[Path], pattern: str) -> Plan:
    import parse

    example = "such as '{speaker}_{recording}'"
    try:
        parser = parse.compile(_composed(pattern), case_sensitive=True)
        parser.parse("")
    except (ValueError, NotImplementedError) as error:
        raise RefusalError(f"'{pattern}' is not a pattern {example}: {error}") from error
    if SPEAKER not in parser.named_fields:
        raise RefusalError(f"The pattern '{pattern}' needs a {{speaker}} field, {example}.")
    work = Plan()
    for path in paths:
        name = _composed("/".join(path.absolute().parts[-pattern.count("/") - 1 :]))
        match = parser.parse(name.removesuffix(path.suffix)) or parser.parse(name)
        if match is None:
            message = f"{path} does not fit the pattern '{pattern}'. Rename it, or use a manifest."
            work.failed.append(Failure(str(path), message))
        else:
            # The matched text is taken as it stands, so that {speaker:d} leaves 007 alone.
            labels = {key.lower(): name[slice(*match.spans[key])] for key in match.named}
            work.sources.append(_source(path, labels))
    return work


def _from_manifest(paths: list[Path], manifest: Path, columns: Mapping[str, str] | None) -> Plan:
    rows = _manifest_rows(manifest, columns)
    rows_by_name = defaultdict(list)
    for number, row in rows.items():
        written = Path(row[FILE].replace("\\", "/"))
        for name in {written.name, written.stem}:
            rows_by_name[name].append((number, written))
    work, used = Plan(), set()
    for path in paths:
        if path.resolve() == manifest.resolve():
            continue
        named = rows_by_name[_composed(path.stem)] + rows_by_name[_composed(path.name)]
        fit = {number: _fit(path, written, manifest.parent) for number, written in named}
        numbers = [number for number in fit if fit[number] == max(fit.values()) and fit[number][0]]
        if not numbers:
            message = f"{path} is not in the column '{FILE}' of {manifest}. Add a row for it."
            work.failed.append(Failure(str(path), message))
        choices = [tuple(rows[number].get(name) for name in _CHOICES) for number in numbers]
        if len(set(choices)) < len(choices):
            raise RefusalError(
                f"{manifest}, rows {numbers[0]} and {numbers[1]} both name {path.name}. "
                "Remove one, or give each its own 'tier' or 'channel'."
            )
        used.update(numbers)
        work.sources += [_source(path, rows[number]) for number in numbers]
    if unused := [row[FILE] for number, row in rows.items() if number not in used]:
        work.notes.append(f"In {manifest} but not among the files given: {some(unused)}.")
    return work


def _fit(path: Path, written: Path, folder: Path) -> tuple[int, bool]:
    """Rank how well a manifest's entry names `path`: by folder (0 if not), then by suffix."""
    parents = Path(_composed(str(path.parent.resolve())))
    depth = len(written.parent.parts)
    if (folder / written).parent.resolve() == path.parent.resolve():
        place = len(parents.parts) + 2
    else:
        place = depth + 1 if not depth or parents.parts[-depth:] == written.parent.parts else 0
    return place, written.name == _composed(path.name)


def _manifest_rows(manifest: Path, columns: Mapping[str, str] | None) -> dict[int, dict[str, str]]:
    from bayes_fvc.data.files import read_frame
    from bayes_fvc.data.grids import cell_text

    frame = read_frame(manifest, (FILE, SPEAKER), columns)
    frame = frame.astype(object).map(cell_text, na_action="ignore").fillna("")
    if FILE not in frame and RECORDING in frame and not {"filename", "path"} & set(frame):
        frame[FILE] = frame[RECORDING]
    if FILE not in frame:
        frame = frame.rename(columns={"filename" if "filename" in frame else "path": FILE})
    for name in (FILE, SPEAKER):
        if name not in frame:
            raise RefusalError(
                f"{manifest} has no column '{name}'; it has {', '.join(frame.columns)}. "
                f"Add it, or say which column it is with --columns YOURS={name}."
            )
    for name in (FILE, SPEAKER, RECORDING):
        if name in frame and (frame[name] == "").any():
            row = frame.index[frame[name] == ""][0]
            raise RefusalError(f"{manifest}, row {row}: '{name}' is empty. Fill it in.")
    return frame.to_dict("index")


def some(names: list[str], most: int = 5) -> str:
    """Return the first few names, and how many more there are."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + more
