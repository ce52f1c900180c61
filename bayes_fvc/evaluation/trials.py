"""Which recordings of a corpus are compared with which.

A corpus has one `Recordings` for each part of a system, all with the same recordings in the same
order.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.selection import LeftOut, first_seconds, left_out, too_short
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.evaluation.calibration import MIN_SPEAKERS
from bayes_fvc.provenance import digest

type Corpus = tuple[Recordings, ...]

PAIRS = ("all", "one-set")
MAX_TRIALS = 10_000_000
BYTES_A_TRIAL = 800


@dataclass(frozen=True, eq=False)
class Role:
    """The recordings that may stand on one side of a trial, and the rows that they keep there."""

    eligible: np.ndarray  # (recording,)
    rows: tuple[np.ndarray, ...]  # for each part, the share of each row that is kept


@dataclass(frozen=True)
class TrialRules:
    """The conditions and durations of the two sides. None means any."""

    known_condition: str | None = None
    questioned_condition: str | None = None
    known_seconds: float | None = None
    questioned_seconds: float | None = None
    pairs: str = "all"


@dataclass(frozen=True, eq=False)
class TrialSet:
    """Trials as positions among the known and the questioned samples."""

    known: Corpus
    questioned: Corpus
    x: np.ndarray  # (trial,)
    y: np.ndarray  # (trial,)
    left_out: tuple[LeftOut, ...] = ()

    def speaker_numbers(self) -> tuple[np.ndarray, np.ndarray]:
        """Return each trial's two speakers, numbered alike."""
        known, questioned = self.known[0].sample_speaker, self.questioned[0].sample_speaker
        speakers = np.union1d(known, questioned)
        return np.searchsorted(speakers, known)[self.x], np.searchsorted(speakers, questioned)[
            self.y
        ]

    @property
    def same_speaker(self) -> np.ndarray:
        return np.equal(*self.speaker_numbers())

    @property
    def fingerprint(self) -> str:
        """A hash that two sets of all pairs share only if their samples are the same."""
        return digest(
            array
            for side in (*self.known, *self.questioned)
            for array in (np.array(len(side)), side.speaker, side.recording, side.values)
        )

    def refuse_too_few(self) -> None:
        """Refuse trials that cannot calibrate a system."""
        paired = np.intersect1d(self.known[0].speakers, self.questioned[0].speakers)
        if len(paired) < MIN_SPEAKERS:
            raise RefusalError(
                f"Validation needs at least {MIN_SPEAKERS} speakers with both a known and a "
                f"questioned recording, and there are {len(paired)}. Add such speakers."
            )

    def take(self, chosen: np.ndarray) -> TrialSet:
        """Keep the trials in a mask."""
        return replace(self, x=self.x[chosen], y=self.y[chosen])

    def among(self, speakers: np.ndarray) -> tuple[TrialSet, np.ndarray]:
        """Return the trials between these speakers, and their positions in this set."""
        kept_x, kept_y = (
            np.isin(side[0].sample_speaker, speakers) for side in (self.known, self.questioned)
        )
        chosen = np.flatnonzero(kept_x[self.x] & kept_y[self.y])
        subset = TrialSet(
            tuple(part.of_speakers(speakers) for part in self.known),
            tuple(part.of_speakers(speakers) for part in self.questioned),
            (np.cumsum(kept_x) - 1)[self.x[chosen]],
            (np.cumsum(kept_y) - 1)[self.y[chosen]],
        )
        return subset, chosen


def make_trials(corpus: Corpus, rules: TrialRules) -> TrialSet:
    """Set each speaker's first known recording against every speaker's other recordings."""
    known, known_account = side_role(corpus, "known", rules.known_condition, rules.known_seconds)
    questioned, questioned_account = side_role(
        corpus, "questioned", rules.questioned_condition, rules.questioned_seconds
    )
    trials = fill_roles(corpus, [known], questioned)
    first, second = trials.speaker_numbers()
    if not (first == second).any():
        when = "on a later occasion" if corpus[0].occasion.max() >= 0 else "besides"
        raise RefusalError(
            f"No speaker has a known recording{_in(rules.known_condition)} and a questioned one"
            f"{_in(rules.questioned_condition)} {when}, so there is no same-speaker trial. "
            "Validation needs two recordings of each of several speakers."
        )
    kept = first <= second if rules.pairs == "one-set" else slice(None)
    account = (*known_account, *questioned_account, *trials.left_out)
    return replace(trials, x=trials.x[kept], y=trials.y[kept], left_out=account)


def fill_roles(corpus: Corpus, known: Sequence[Role], questioned: Role, seed: int = 0) -> TrialSet:
    """Build trials in which each known sample has one recording for each of the `known` roles."""
    layout = corpus[0]
    role_of, is_questioned = assign_roles(layout, known, questioned)
    known_parts, questioned_parts = [], []
    for number, part in enumerate(corpus):
        rows = [
            role.rows[number] * (role_of == at)[part.row_recording] for at, role in enumerate(known)
        ]
        luck = np.random.default_rng([seed, number]).random(part.values.shape)
        known_parts.append(part.thinned(np.sum(rows, axis=0), luck).by_speaker())
        questioned_parts.append(
            part.thinned(questioned.rows[number] * is_questioned[part.row_recording], luck)
        )
    refuse_too_many(len(known_parts[0].speakers) * len(questioned_parts[0]))
    x, y = np.indices((len(known_parts[0].speakers), len(questioned_parts[0])), dtype=np.int32)
    used = (role_of >= 0) | is_questioned
    eligible = used | questioned.eligible
    account = left_out(
        "not in any trial, being from no later occasion than their speaker's known recording",
        layout.speaker[eligible],
        layout.speaker[used],
    )
    return TrialSet(
        tuple(known_parts), tuple(questioned_parts), x.ravel(), y.ravel(), tuple(account)
    )


def assign_roles(
    layout: Recordings, known: Sequence[Role], questioned: Role
) -> tuple[np.ndarray, np.ndarray]:
    """Return each recording's known role (-1 for none), and whether it is questioned."""
    speaker, n_speakers = layout.speaker_index, len(layout.speakers)
    role_of = np.full(len(layout), -1)
    for number, role in enumerate(known):
        free = np.flatnonzero(role.eligible & (role_of < 0))
        role_of[free[np.unique(speaker[free], return_index=True)[1]]] = number
    complete = np.bincount(speaker[role_of >= 0], minlength=n_speakers) == len(known)
    role_of[~complete[speaker]] = -1
    latest = np.full(n_speakers, -1)
    np.maximum.at(latest, speaker[role_of >= 0], layout.occasion[role_of >= 0])
    later = (layout.occasion > latest[speaker]) | (layout.occasion < 0)
    return role_of, questioned.eligible & (role_of < 0) & later


def refuse_too_many(n_trials: int) -> None:
    """Refuse at once a number of trials that would not fit in memory."""
    if n_trials > MAX_TRIALS:
        raise RefusalError(
            f"That makes {n_trials:,} trials, and the limit is {MAX_TRIALS:,}: they would need "
            f"about {n_trials * BYTES_A_TRIAL / 1e9:,.0f} GB of memory. Choose fewer speakers or "
            "recordings with --where."
        )


def find_condition(name: str, conditions: Sequence[str]) -> str:
    """Return the condition that `name` spells, in any letter case."""
    for condition in conditions:
        if condition.casefold() == name.strip().casefold():
            return condition
    if tuple(conditions) == ("",):
        raise RefusalError(
            f"The condition '{name}' was asked for, but the table has no 'condition' column."
        )
    raise RefusalError(
        f"The reference has no recording in the condition '{name}'. {suggest(name, conditions)}"
    )


def side_role(
    corpus: Corpus, side: str, condition: str | None, seconds: float | None
) -> tuple[Role, list[LeftOut]]:
    """Return who may stand on one side, and an account of who may not."""
    layout, account = corpus[0], []
    eligible = np.ones(len(layout), dtype=bool)
    if condition is not None:
        eligible = layout.condition == find_condition(condition, layout.conditions)
        reason = f"not in the condition '{condition}', so not on the {side} side"
        account += left_out(reason, layout.speaker, layout.speaker[eligible])
    rows = [np.ones(len(part.values), dtype=bool) for part in corpus]
    if seconds is not None:
        before = layout.speaker[eligible]
        for number in timed_parts(corpus):
            first_seconds(corpus[number], seconds, f"--{side}-seconds")
            eligible &= corpus[number].reaches(seconds)
            rows[number] = corpus[number].rows_within(seconds)
        reason = f"{too_short(seconds)}, so not on the {side} side"
        account += left_out(reason, before, layout.speaker[eligible])
    return Role(eligible, tuple(rows)), account


def timed_parts(corpus: Corpus) -> list[int]:
    """Return the parts that a duration in seconds applies to. With none, the first will refuse."""
    return [number for number, part in enumerate(corpus) if part.unit == "seconds"] or [0]


def uncut_notes(corpus: Corpus, *durations: float | None) -> list[str]:
    """Say which parts of a fusion the `durations` that were asked for could not cut."""
    return [
        f"The fused {part.kind} have no 'seconds', so they were not cut, which flatters the system."
        for part in corpus
        if any(durations) and part.unit != "seconds"
    ]


def _in(condition: str | None) -> str:
    return f" in '{condition}'" if condition else ""
