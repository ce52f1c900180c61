"""One speaker's words in one recording: what every measure of a transcript starts from."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain, groupby
from pathlib import Path

import numpy as np
import pandas as pd

from bayes_fvc.data.columns import FROM_RECOGNISER, RECORDING, SPEAKER
from bayes_fvc.data.reading import MEGABYTE
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.batch import measure_all
from bayes_fvc.features.folders import Files, list_files, passed_over_notes, some
from bayes_fvc.features.formats.pooling import refuse_unclear_turns, refuse_unnamed_speech
from bayes_fvc.features.formats.whisper import is_whisper_json
from bayes_fvc.features.formats.word_table import WordTable, read_word_table
from bayes_fvc.features.quotations import quotation_notes, split_quotations
from bayes_fvc.features.sources import Failure, Plan, Roster, Source, plan
from bayes_fvc.features.spans import TIME_TOLERANCE, Spans
from bayes_fvc.features.tiers import (
    Tier,
    Transcript,
    choose_tier,
    find_tier,
    name_key,
    other_speakers,
    without_asides,
)
from bayes_fvc.features.transcripts import (
    TRANSCRIPT_SUFFIXES,
    is_word_table,
    read_transcript,
    with_checked_times,
)
from bayes_fvc.features.words import is_new_in_v2, mark_up, split_words

# A longer silence, or anyone else's speech, ends the turn.
_LONGEST_PAUSE_IN_A_TURN = 2.0
_WORD_TIER_SHARE = 0.9
_MOST_NOTES = 10
# Less text than this is read before other processes could start.
_BYTES_FOR_PROCESSES = 5 * MEGABYTE


@dataclass(frozen=True, eq=False)
class SpokenWords:
    """The words in order, and the segments (words or utterances) that the transcript times.

    `start`, `end`, `n_words` and `estimated` have an entry for each segment. Times are seconds on
    the transcript's clock, and NaN where it gives none.
    """

    source: Source
    words: list[str]
    start: np.ndarray
    end: np.ndarray
    n_words: np.ndarray
    # Where the times are a share of a longer stretch.
    estimated: np.ndarray
    # When anyone else speaks.
    others: Spans
    # The tags and comments that are no words, and the time of the segments that hold them.
    mark_up: Counter[str]
    marked: Spans
    coded: Tier | None
    n_unnamed: int
    from_recogniser: bool
    new_in_v2: bool
    notes: tuple[str, ...]

    @property
    def timed(self) -> np.ndarray:
        """Which segments have times."""
        return ~np.isnan(self.start)

    @property
    def word_timed(self) -> bool:
        """Whether the times are the words' own, so that pauses and lengths can be measured."""
        exact = (self.n_words == 1) & ~self.estimated
        is_timed = self.timed.all() and (self.end > self.start).any()
        return bool(is_timed and exact.mean() >= _WORD_TIER_SHARE)

    @property
    def gaps(self) -> np.ndarray:
        """The silence before each segment but the first."""
        return self.start[1:] - np.fmax.accumulate(self.end)[:-1]

    @cached_property
    def same_turn(self) -> np.ndarray:
        """Whether the turn goes on across each of the `gaps`."""
        gaps, after = self.gaps, self.start[1:]
        interrupted = (
            self.others.elapsed(after) - self.others.elapsed(after - gaps) > TIME_TOLERANCE
        )
        goes_on = (gaps <= _LONGEST_PAUSE_IN_A_TURN + TIME_TOLERANCE) & ~interrupted
        return np.where(np.isnan(gaps), np.mean(self.n_words == 1) >= _WORD_TIER_SHARE, goes_on)

    def turns(self) -> list[list[str]]:
        """Return the words of each turn."""
        cuts = np.cumsum(self.n_words)[:-1][~self.same_turn].tolist()
        return [
            self.words[first:last] for first, last in zip([0, *cuts], [*cuts, None], strict=True)
        ]

    def spans(self, max_gap: float = 0) -> Spans:
        """Return the time that the words cover, with the gaps between them up to `max_gap`."""
        return Spans.covering(np.column_stack([self.start, self.end]), max_gap)

    def spread(self, first: np.ndarray, last: np.ndarray, through: float) -> np.ndarray:
        """Return a point `through` each word, with a segment's words spread from first to last."""
        segment = np.repeat(np.arange(len(self.n_words)), self.n_words)
        place = np.arange(len(segment)) - (np.cumsum(self.n_words) - self.n_words)[segment]
        return first[segment] + (place + through) * ((last - first) / self.n_words)[segment]

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each word. `own_times` is false where they are only estimated."""
        own_times = self.timed & (self.n_words == 1) & ~self.estimated
        return pd.DataFrame(
            {
                SPEAKER: self.source.labels[SPEAKER],
                RECORDING: self.source.labels[RECORDING],
                "word": self.words,
                "start": self.spread(self.start, self.end, 0),
                "end": self.spread(self.start, self.end, 1),
                "own_times": np.repeat(own_times, self.n_words),
                "turn": np.repeat(np.cumsum(np.append(0, ~self.same_turn)), self.n_words),
            }
        )


def read_words(
    files: Files,
    *,
    manifest: str | Path | None = None,
    pattern: str | None = None,
    columns: Mapping[str, str] | None = None,
    tier: str | None = None,
    coded_tier: str | None = None,
) -> tuple[list[SpokenWords], Plan]:
    """Read each file once, and return every chosen speaker's words, with failures and notes."""
    paths, passed_over = list_files(files, TRANSCRIPT_SUFFIXES, is_a_folders_transcript)
    tables: dict[Path, WordTable] = {}
    rosters, failed = {}, {}
    for path in paths:
        if manifest is not None and path.resolve() == Path(manifest).resolve():
            continue
        try:
            if is_word_table(path, columns):
                table = tables[path] = read_word_table(path, columns, manifest is not None)
                if len(table.recordings) > 1 or table.has_ids:
                    rosters[path] = _roster(table, tier)
        except RefusalError as error:
            failed[path] = Failure(str(path), str(error))
    readable = [path for path in paths if path not in failed]
    table_columns = {name for table in tables.values() for name in table.columns}
    work = plan(readable, manifest, pattern, columns, rosters, table_columns)
    work.failed += failed.values()
    work.notes += passed_over_notes(passed_over, [manifest])
    choose = partial(_chosen_words, tier=tier, coded_tier=coded_tier)
    in_files = Plan([own for own in work.sources if own.path not in tables], work.failed)
    read = partial(_from_file, choose=choose)
    found = [words for _, words in measure_all(read, in_files, "Reading", _BYTES_FOR_PROCESSES)]
    in_tables = [own for own in work.sources if own.path in tables]
    found += _from_tables(in_tables, tables, choose, work)
    order = {(own.labels[SPEAKER], own.labels[RECORDING]): n for n, own in enumerate(work.sources)}
    found.sort(key=lambda own: order[own.source.labels[SPEAKER], own.source.labels[RECORDING]])
    notes = list(dict.fromkeys(note for own in found for note in own.notes))
    work.notes += notes[:_MOST_NOTES]
    if len(notes) > _MOST_NOTES:
        work.notes.append(f"{len(notes) - _MOST_NOTES} more such notes are not shown.")
    return found, work


def is_a_folders_transcript(path: Path, neighbours: list[Path]) -> bool:
    """Pass over JSON that is metadata, or a recogniser's draft of a transcript beside it."""
    return path.suffix.lower() != ".json" or (not neighbours and is_whisper_json(path))


def _roster(table: WordTable, tier: str | None) -> Roster:
    labels = table.labels()
    speakers = {own[SPEAKER] for own in labels if SPEAKER in own}
    roster = Roster(labels, has_local_names=table.has_local_names)
    if tier is None or not speakers:
        return roster
    if name_key(tier) in map(name_key, speakers):
        return replace(roster, only=tier)
    layers = set(table.rows["layer"].unique()) - {""}
    if name_key(tier) not in map(name_key, layers):
        choices = suggest(tier, sorted(speakers | layers))
        raise RefusalError(f"{table.path} has no tier or speaker '{tier}'. {choices}")
    return roster


def _from_file(source: Source, choose: partial[SpokenWords]) -> SpokenWords:
    return choose(source, read_transcript(source.path))


def _from_tables(
    sources: list[Source],
    tables: Mapping[Path, WordTable],
    choose: partial[SpokenWords],
    work: Plan,
) -> list[SpokenWords]:
    def place(source: Source) -> tuple[Path, str]:
        return source.path, source.entry or ""

    found = []
    for (path, entry), speakers in groupby(sorted(sources, key=place), place):
        transcript = None
        for source in speakers:
            try:
                transcript = transcript or with_checked_times(
                    tables[path].transcript(entry or None), has_units=False
                )
                found.append(choose(source, transcript))
            except RefusalError as error:
                where = f"Recording '{entry}' of " if entry else ""
                work.failed.append(Failure(str(path), where + str(error)))
    return found


def _chosen_words(
    source: Source, transcript: Transcript, tier: str | None, coded_tier: str | None
) -> SpokenWords:
    path, name = source.path, source.choice("tier", tier)
    coded_name = source.choice("coded_tier", coded_tier)
    tiers = candidates = transcript.tiers
    if source.voice is not None:
        candidates = [own for own in tiers if name_key(own.participant) == name_key(source.voice)]
        name = None if name_key(name or "") == name_key(source.voice) else name
    coded = None if coded_name is None else find_tier(candidates, coded_name, path)
    tiers, candidates = ([own for own in each if own is not coded] for each in (tiers, candidates))
    refuse_unnamed_speech(tiers, path)
    chosen = choose_tier(candidates, name, source.labels[SPEAKER], path)
    if chosen.holds_phones:
        raise RefusalError(
            f"{path}: tier '{chosen.name}' holds phones, not words. "
            "Choose a tier of words or utterances with --tier."
        )
    refuse_unclear_turns(chosen, tiers, path)
    others = other_speakers(tiers, chosen)
    whole, (chosen, quoted) = chosen, split_quotations(chosen, path)
    if quoted is not None:  # it breaks a turn, and is no pause, as anyone else's speech does
        others = Spans.covering([*zip(others.start, others.end, strict=True), *quoted.times])
    labels = {part.text for part in chosen.segments}
    split = {text: split_words(text) for text in labels}
    words = [split[part.text] for part in chosen.speech]
    n_words = np.array(list(map(len, words)))
    if not n_words.any():
        raise RefusalError(f"{path}: tier '{chosen.name}' has no words. Choose another --tier.")
    times = chosen.times[n_words > 0]
    times[np.isnan(times).any(axis=1)] = np.nan
    tags = {text: mark_up(text) for text in labels}
    marked = [part for part in chosen.segments if tags[part.text]]
    unnamed = [own for own in tiers if own is not whole and not own.name and not own.points]
    if transcript.from_recogniser:  # as a label, it reaches every table made from these words
        source = replace(source, labels=source.labels | {FROM_RECOGNISER: "yes"})
    return SpokenWords(
        source,
        list(chain.from_iterable(words)),
        times[:, 0],
        times[:, 1],
        n_words=n_words[n_words > 0],
        estimated=np.array([part.estimated for part in chosen.speech])[n_words > 0],
        others=others,
        mark_up=Counter(tag for part in marked for tag in tags[part.text]),
        marked=Spans.covering([part[:2] for part in marked]),
        coded=coded,
        n_unnamed=sum(len(own.speech) for own in unnamed),
        from_recogniser=transcript.from_recogniser,
        new_in_v2=transcript.new_in_v2
        or bool(whole.pause_labels)
        or is_new_in_v2("\n".join(labels)),
        notes=(
            *transcript.notes,
            *_namesake_notes(tiers, whole, path),
            *quotation_notes(quoted, path),
        ),
    )


def _namesake_notes(tiers: list[Tier], chosen: Tier, path: Path) -> list[str]:
    key = name_key(without_asides(chosen.name))
    alike = [own for own in tiers if name_key(without_asides(own.name)) == key]
    names = some([f"'{own.name}'" for own in alike if own is not chosen and own.name])
    return [f"{path.name}: {names} was not taken to be '{chosen.name}'."] if names else []
