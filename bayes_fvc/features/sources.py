"""Which files to measure, and whose recordings they are."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import parse

from bayes_fvc.data.columns import RECORDING, SPEAKER
from bayes_fvc.data.files import header_key, read_frame
from bayes_fvc.data.grids import cell_text
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.folders import file_key, shown, some
from bayes_fvc.features.tiers import name_key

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
    # In a table that holds a whole corpus, its own ids for the recording and the speaker.
    entry: str | None = None
    voice: str | None = None

    @property
    def name(self) -> str:
        """What a note calls it."""
        return self.entry or shown(self.path.name)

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


@dataclass(frozen=True)
class Roster:
    """What a word table says of each speaker's recordings. `only` keeps one speaker."""

    labels: list[dict[str, str]]
    only: str | None = None
    has_local_names: bool = False

    def recordings(self) -> dict[str, list[dict[str, str]]]:
        """Return the labels of each recording's speakers."""
        speakers = defaultdict(list)
        for own in self.labels:
            speakers[own[RECORDING]].append(own)
        return speakers

    def wants(self, labels: Mapping[str, str]) -> bool:
        """Say whether this speaker is one to measure."""
        return self.only is None or name_key(labels[SPEAKER]) == name_key(self.only)


def plan(
    paths: list[Path],
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    rosters: Mapping[Path, Roster] | None = None,
    table_columns: Collection[str] = (),
) -> Plan:
    """Label each file from a manifest or a pattern. Its name stands in for a missing id.

    `rosters` are the paths that label their own recordings. A table of one recording is a file like
    any other, if the pattern or the manifest describes it as one. Those of `columns` that a
    word table has used, by its `table_columns`, need not be in the manifest.
    """
    rosters = rosters or {}
    if manifest is not None and pattern is not None:
        raise RefusalError("Give either --manifest or --pattern, not both.")
    if manifest is not None:
        rows = _manifest_rows(Path(manifest), columns or {}, table_columns)
        work = _from_manifest(paths, Path(manifest), rows, rosters)
    elif pattern is not None:
        for path in (path for path, own in rosters.items() if len(own.recordings()) > 1):
            raise RefusalError(
                f"{path} holds several recordings, so its name cannot say whose they are. Leave "
                "out --pattern: its own columns, or a manifest, label them."
            )
        work = _from_pattern(paths, pattern)
    else:
        work = Plan([source for path in paths for source in _unlisted(path, rosters.get(path))])
        if len(paths) - len(rosters) > 1:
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
    name = shown(path.stem)
    return Source(path, {SPEAKER: name, RECORDING: name, FILE: shown(path.name), **labels})


def _in_corpus(path: Path, own: Mapping[str, str], listed: Mapping[str, str]) -> Source:
    """Return a speaker's recording in a corpus, labelled by the table and then by a manifest."""
    labels = {**own, **listed, FILE: shown(path.name)}
    return Source(path, labels, entry=own[RECORDING], voice=own.get(SPEAKER))


def _unlisted(path: Path, roster: Roster | None) -> list[Source]:
    if roster is None:
        return [_source(path, {})]
    if SPEAKER not in roster.labels[0]:
        raise RefusalError(
            f"{path} holds several recordings, and does not say whose words they are. Fill in a "
            f"column '{SPEAKER}'. If each recording has only one, a manifest can name them."
        )
    if roster.has_local_names and len(roster.recordings()) > 1:
        raise RefusalError(
            f"{path} only numbers the voices in each recording, so '{roster.labels[0][SPEAKER]}' "
            "may be many people. Give a manifest with recording, speaker, and that name as tier."
        )
    return [_in_corpus(path, own, {}) for own in roster.labels if roster.wants(own)]


def _from_pattern(paths: list[Path], pattern: str) -> Plan:
    example = "such as '{speaker}_{recording}'"
    try:
        parser = parse.compile(shown(pattern), case_sensitive=True)
        parser.parse("")
    except (ValueError, NotImplementedError) as error:
        raise RefusalError(f"'{pattern}' is not a pattern {example}: {error}") from error
    if SPEAKER not in parser.named_fields:
        raise RefusalError(f"The pattern '{pattern}' needs a {{speaker}} field, {example}.")
    work = Plan()
    for path in paths:
        name = shown("/".join(path.absolute().parts[-pattern.count("/") - 1 :]))
        match = parser.parse(name.removesuffix(path.suffix)) or parser.parse(name)
        if match is None:
            message = f"{path} does not fit the pattern '{pattern}'. Rename it, or use a manifest."
            work.failed.append(Failure(str(path), message))
        else:
            # The matched text is taken as it stands, so that {speaker:d} leaves 007 alone.
            labels = {key.lower(): name[slice(*match.spans[key])] for key in match.named}
            work.sources.append(_source(path, labels))
    return work


def _from_manifest(
    paths: list[Path],
    manifest: Path,
    rows: Mapping[int, dict[str, str]],
    rosters: Mapping[Path, Roster],
) -> Plan:
    rows_by_name = defaultdict(list)
    for number, row in rows.items():
        written = Path(row[FILE].replace("\\", "/"))
        for name in {file_key(written.name), file_key(written.stem)}:
            rows_by_name[name].append((number, written))
    work, used = Plan(), set()
    for path in paths:
        if path.resolve() == manifest.resolve():
            continue
        named = rows_by_name[file_key(path.stem)] + rows_by_name[file_key(path.name)]
        fit = {number: _fit(path, written, manifest.parent) for number, written in named}
        numbers = [number for number in fit if fit[number] == max(fit.values()) and fit[number][0]]
        if path in rosters and (not numbers or len(rosters[path].recordings()) > 1):
            used |= _add_listed_recordings(work, path, rosters[path], manifest, rows)
            continue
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


def _add_listed_recordings(
    work: Plan, path: Path, roster: Roster, manifest: Path, rows: Mapping[int, dict[str, str]]
) -> set[int]:
    """Add the recordings of a corpus that the manifest names, and return the rows that do."""
    recordings, used = roster.recordings(), set()
    taken: dict[tuple[str, str | None], int] = {}
    for number, row in rows.items():
        names = (row.get(RECORDING), row[FILE], Path(row[FILE].replace("\\", "/")).stem)
        recording = next((name for name in names if name in recordings), None)
        if recording is None:
            continue
        used.add(number)
        speakers = recordings[recording]
        # The table may know a speaker only as "A", which the manifest's 'tier' column then gives.
        voices = {name_key(own[SPEAKER]): own for own in speakers if SPEAKER in own}
        keys = [name_key(name) for name in (row.get("tier"), roster.only, row[SPEAKER]) if name]
        if roster.only and name_key(row[SPEAKER]) in set(voices) - {name_key(roster.only)}:
            continue
        own = next((voices[key] for key in keys if key in voices), None if voices else speakers[0])
        if own is None:
            message = (
                f"{manifest}, row {number}: recording '{recording}' of {path} has no speaker "
                f"'{row.get('tier') or roster.only or row[SPEAKER]}', only "
                f"{some([own[SPEAKER] for own in speakers])}. Correct the row, or give the table's "
                "name for the speaker in a column 'tier'."
            )
            work.failed.append(Failure(str(path), message))
        elif (earlier := taken.setdefault((recording, own.get(SPEAKER)), number)) != number:
            raise RefusalError(
                f"{manifest}, rows {earlier} and {number} would have the same words of recording "
                f"'{recording}'. Remove one, or say whose each word is in {path}."
            )
        else:
            work.sources.append(_in_corpus(path, own, row))
    if not used:
        message = (
            f"{manifest} names none of the recordings in {path}, such as {some(list(recordings))}. "
            f"List them in its column '{RECORDING}'."
        )
        work.failed.append(Failure(str(path), message))
    elif len(taken) < len(roster.labels):
        work.notes.append(
            f"{path} has {len(roster.labels):,} recordings of a speaker, of which {manifest} "
            f"chooses {len(taken):,}."
        )
    return used


def _fit(path: Path, written: Path, folder: Path) -> tuple[int, bool, bool]:
    """Rank how well a manifest's entry names `path`: by folder (0 if not), spelling and suffix."""
    parents, named = _folder_keys(path.parent.resolve()), _folder_keys(written.parent)
    if _folder_keys((folder / written).parent.resolve()) == parents:
        place = len(parents) + 2
    else:
        place = len(named) + 1 if not named or parents[-len(named) :] == named else 0
    is_spelt_so = shown(path.stem) in (written.stem, written.name)
    return place, is_spelt_so, file_key(written.name) == file_key(path.name)


def _folder_keys(path: Path) -> list[str]:
    return [file_key(name) for name in path.parts]


def _manifest_rows(
    manifest: Path, columns: Mapping[str, str], table_columns: Collection[str]
) -> dict[int, dict[str, str]]:
    frame = read_frame(manifest, (FILE, SPEAKER, RECORDING), columns, bool(table_columns))
    for theirs, ours in columns.items():
        if header_key(ours) not in {*frame, *table_columns}:
            raise RefusalError(
                f"{manifest} has no column '{theirs}' to use as '{ours}', nor has any word table."
            )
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
