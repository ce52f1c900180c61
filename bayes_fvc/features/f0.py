"""Audio and pitch files to a table of long-term F0 parameters per replicate."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from bayes_fvc.data.reading import MEGABYTE
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.audio import AUDIO_SUFFIXES, UNREAD_SUFFIXES, is_audio
from bayes_fvc.features.batch import Extraction, gather, measure_all, summarise
from bayes_fvc.features.f0_settings import F0Settings, base_settings, is_v1
from bayes_fvc.features.folders import (
    Files,
    Folder,
    companion,
    file_key,
    list_files,
    passed_over_notes,
    some,
)
from bayes_fvc.features.formats.whisper import is_whisper_json
from bayes_fvc.features.pitch_files import PITCH_SUFFIXES
from bayes_fvc.features.replicates import Choices, Described, describe_source
from bayes_fvc.features.sources import Failure, Plan, Source, plan
from bayes_fvc.features.time_tables import table_holds
from bayes_fvc.features.tracks import praat
from bayes_fvc.features.transcripts import TRANSCRIPT_SUFFIXES

_LISTING_SUFFIXES = (".txt", ".csv", ".tsv", ".xlsx", ".parquet")
# Less than this is measured before other processes could start.
_BYTES_FOR_PROCESSES = 5 * MEGABYTE
_NOTES = {
    "outside": "{total:.1f} s lay outside the speaker's tier in the transcript: {files}.",
    "overlapped": "{total:.1f} s were left out because another tier has speech then: {files}.",
    "crosstalk": "{total:.1f} s of another channel's voice were left out: {files}.",
    "hum": "{total:.1f} s of mains hum were left out: {files}.",
    "stray": "{total:.1f} s were tracked far above the voice, and left out as noise: {files}.",
    "remainder": "{total:.1f} s were left out in remainders too short for a replicate: {files}.",
    "voiceless": "{total:.1f} s were left out in replicates with almost no modal voice: {files}.",
    "clipped": "F0 presses on the ceiling, and may be halved above it, in {files}. "
    "Look at the plots, and raise --ceiling if the voice is cut off.",
}


def extract_f0(
    files: Files,
    *,
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    channel: int | None = None,
    textgrids: str | Path | bool = True,
    transcripts: Sequence[Path] = (),
    preset: str | None = None,
    floor: float | None = None,
    ceiling: float | None = None,
    voicing_threshold: float | None = None,
    replicate_seconds: float | None = None,
    min_seconds: float | None = None,
    remove_hum: bool | None = None,
    same_tracking: bool = False,
    like: str | None = None,
    densities: bool = False,
    tracks: bool = False,
) -> Extraction:
    """Describe one speaker's F0 in each file, per replicate of voiced speech.

    `files` are audio files, pitch files or folders. A timed transcript of the same name picks out
    the speaker: `textgrids` is the folder that holds them, True for beside the file, or False for
    none. It may also be among `files` or `transcripts`.
    Unless a `ceiling` is given, frames far above the speaker's voice are left out as noise.
    `same_tracking` declares that pitch files were tracked with these settings. `like` is another
    table's `extraction` text, whose settings replace the defaults. `columns` applies to the
    manifest, or else to pitch listings. `densities` and `tracks` add each recording's density and
    voiced frames to the result.
    """
    base = base_settings(preset, like)
    if replicate_seconds is not None and min_seconds is None:
        min_seconds = replicate_seconds * base.min_seconds / base.replicate_seconds
    tracker = {"floor": floor, "ceiling": ceiling, "voicing_threshold": voicing_threshold}
    settings = base.but(
        **tracker,
        fit_ceiling=None if ceiling is None else False,
        replicate_seconds=replicate_seconds,
        min_seconds=min_seconds,
        remove_hum=remove_hum,
    )
    paths, passed_over = list_files(files, AUDIO_SUFFIXES + PITCH_SUFFIXES)
    recordings, grids = _without_transcripts(paths)
    converted = _converted(recordings)
    work = plan([p for p in recordings if p not in converted] or grids, manifest, pattern, columns)
    if converted:
        names = some([path.name for path in converted])
        work.notes.append(f"Passed over, for a recording of the same name beside each: {names}.")
    _fail_other_formats(work)
    if not same_tracking:
        is_set = bool(like and not base.tracked_elsewhere) or any(
            v is not None for v in tracker.values()
        )
        settings = _for_these_files(settings, is_set, work)
    if audio := [source.path.name for source in work.sources if is_audio(source.path)]:
        if is_v1(like):
            raise RefusalError(
                f"The reference was extracted by an earlier version (f0 v1), which tracked audio "
                f"differently, so {some(audio)} cannot be measured as it was. Run 'extract f0' on "
                "the reference's recordings again, without --like, and fit the system again."
            )
        praat()
    if textgrids is not False:
        folder = None if textgrids is True else Path(textgrids)
        _attach_textgrids(work, folder, [*grids, *transcripts], manifest, Choices(tier, channel))
    work.notes += passed_over_notes(
        passed_over, [manifest, *(own.textgrid for own in work.sources)]
    )
    choices = Choices(tier, channel, None if manifest else columns)
    describe = partial(
        describe_source, settings=settings, choices=choices, densities=densities, tracks=tracks
    )
    measured = measure_all(describe, work, "Measuring F0", _BYTES_FOR_PROCESSES)
    if preset == "rose-zhang" and ceiling is None and not settings.tracked_elsewhere:
        work.notes.append("This preset is for men: it halves or loses any F0 above 300 Hz.")
    work.notes += summarise([(source, own.amounts) for source, own in measured], _NOTES)
    return Extraction(
        gather(
            [(source, own.rows) for source, own in measured],
            _extraction_text(settings, like, measured),
        ),
        tuple(work.failed),
        tuple(work.notes),
        tuple(own.density for _, own in measured if own.density),
        tuple(own.voice for _, own in measured if own.voice),
    )


def _extraction_text(
    settings: F0Settings, like: str | None, measured: list[tuple[Source, Described]]
) -> str:
    """Return the settings, under the first version's label if that gives the same numbers."""
    changed = [source.path.name for source, own in measured if own.by_confidence]
    if changed and is_v1(like):
        raise RefusalError(
            f"A voicing or confidence column chooses the frames of {some(changed)}, but none chose "
            "the reference's (f0 v1). If its pitch files have such a column, run 'extract f0' on "
            "them again, without --like, and fit the system again. If not, they come from another "
            "tracker: give pitch files made as they were."
        )
    stays = is_v1(like) if like else settings.tracked_elsewhere and not changed
    return settings.to_text_v1() if stays else settings.to_text()


def _without_transcripts(paths: list[Path]) -> tuple[list[Path], list[Path]]:
    """Return the recordings, and the transcripts that a pattern such as corpus/* brings along."""
    names = Counter(file_key(path.stem) for path in paths)

    def is_transcript(path: Path) -> bool:
        suffix, has_namesake = path.suffix.lower(), names[file_key(path.stem)] > 1
        if has_namesake and suffix in _LISTING_SUFFIXES:
            with suppress(RefusalError):  # a damaged file fails later, by itself
                return table_holds(path) in ("words", "prose")
        return suffix == ".textgrid" or (has_namesake and suffix in TRANSCRIPT_SUFFIXES)

    transcripts = dict.fromkeys(filter(is_transcript, paths))
    return [path for path in paths if path not in transcripts], list(transcripts)


def _converted(paths: list[Path]) -> list[Path]:
    """Return the videos and other unread containers that have a converted copy beside them."""
    unread = dict.fromkeys(path for path in paths if path.suffix.lower() in UNREAD_SUFFIXES)
    read = {path.with_suffix("") for path in paths if is_audio(path) and path not in unread}
    return [path for path in unread if path.with_suffix("") in read]


def _fail_other_formats(work: Plan) -> None:
    readable = AUDIO_SUFFIXES + PITCH_SUFFIXES + _LISTING_SUFFIXES
    for path in (own.path for own in work.sources if own.path.suffix.lower() not in readable):
        message = (
            f"{path} is not a recording or a pitch file. "
            "Give audio, Pitch or PitchTier files, or listings of time and F0. If it is a "
            "recording, convert a copy to WAV. If it is a transcript, give it its recording's name."
        )
        work.failed.append(Failure(str(path), message))
    work.sources = [own for own in work.sources if own.path.suffix.lower() in readable]


def _for_these_files(settings: F0Settings, tracker_is_set: bool, work: Plan) -> F0Settings:
    """Keep F0 that was tracked elsewhere, with unknown settings, apart from F0 tracked here."""
    tracked = [own for own in work.sources if not is_audio(own.path)]
    audio = [own for own in work.sources if is_audio(own.path)]
    if audio and settings.tracked_elsewhere:
        raise RefusalError(
            "The reference was made from pitch files, so the settings for tracking "
            f"{some([own.path.name for own in audio])} are not known. Give pitch files made as "
            "its were, or extract it again with --same-tracking and their settings."
        )
    if not (audio or tracker_is_set):
        if settings.cut_silences:
            work.notes.append("Pitch files are taken as tracked: no portions were cut or dropped.")
        return replace(settings, tracked_elsewhere=True)
    for path in (own.path for own in tracked):
        message = (
            f"{path} is not audio, and a pitch file does not record how it was tracked. Give its "
            f"audio. Or, if it was tracked from {settings.floor:g} to {settings.ceiling:g} Hz as "
            "here, run 'extract f0' on it with --same-tracking."
        )
        work.failed.append(Failure(str(path), message))
    work.sources = audio
    return settings


def _attach_textgrids(
    work: Plan,
    folder: Path | None,
    given: list[Path],
    manifest: str | Path | None,
    choices: Choices,
) -> None:
    inside = cache(Folder)
    if folder is not None and not any(map(inside(folder).has, TRANSCRIPT_SUFFIXES)):
        raise RefusalError(
            f"There is no TextGrid or other transcript in {folder}. Check --textgrids."
        )
    named, namesakes = (
        defaultdict(list),
        Counter(file_key(path.stem) for path in {own.path for own in work.sources}),
    )
    for path in sorted(filter(_may_be_transcript, given), key=_preference):
        named[file_key(path.stem)].append(path)
    sources = []
    for source in work.sources:
        path, written = source.path, source.choice("textgrid", None)
        name = f"{path.stem}.TextGrid"
        has_channel = choices.channel is not None or source.choice("channel", None)
        if written:
            grid: Path | None = companion(Path(manifest or ".").parent / written.replace("\\", "/"))
        elif folder is not None:
            grid = _transcript_in(inside(folder), path.stem) or folder / name
        elif has_channel and not source.choice("tier", choices.tier):
            grid = None
        else:
            # One from another folder serves only where no other recording could claim it.
            key = file_key(path.stem)
            near = [own for own in named[key] if own.parent == path.parent]
            fitting = near or (named[key] if namesakes[key] == 1 else [])
            beside = inside(path.parent)
            grid = beside.find(name) or next(iter(fitting), None)
            grid = grid or _transcript_in(beside, path.stem)
        sources.append(replace(source, textgrid=grid))
    work.sources = sources


def _transcript_in(folder: Folder, stem: str) -> Path | None:
    found = (folder.find(stem + suffix) for suffix in TRANSCRIPT_SUFFIXES)
    return next((path for path in found if path and _may_be_transcript(path)), None)


def _may_be_transcript(path: Path) -> bool:
    """Pass over JSON that is a recording's metadata."""
    try:
        return path.suffix.lower() != ".json" or is_whisper_json(path)
    except RefusalError:  # a damaged file fails later, with its recording alone
        return True


def _preference(path: Path) -> int:
    """Rank a TextGrid first, and last the formats that may have no times."""
    return (*TRANSCRIPT_SUFFIXES, *_LISTING_SUFFIXES[::-1], path.suffix.lower()).index(
        path.suffix.lower()
    )
