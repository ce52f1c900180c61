"""Signs that transcripts were tidied. Two that lost their hesitations would look like one voice."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy.special import betainc

from bayes_fvc.casework.limits import FALSE_ALARMS, upper_limit, without_each_speaker
from bayes_fvc.data.columns import FILLED_PAUSES, SPEECH_RATE, STUMBLES
from bayes_fvc.data.recordings import Recordings

# A count looks tidied only below this share of what is expected, however much speech shows it.
_MOST_KEPT = 0.5
WITHHELD = (
    "The LR that is withheld may favour either side. If every transcript is verbatim, as the "
    "reference's are, state that with --verbatim. Otherwise transcribe the recordings again."
)


@dataclass(frozen=True, eq=False)
class _Counts:
    """Counts beside what the reference expects of them, all with one shape."""

    count: np.ndarray
    expected: np.ndarray
    excess_sd: np.ndarray  # of the expected count, between speakers and recordings

    def take(self, chosen: np.ndarray) -> _Counts:
        return _Counts(self.count[chosen], self.expected[chosen], self.excess_sd[chosen])

    def summed(self, groups: np.ndarray) -> _Counts:
        """Add up counts as one speaker's, whose departures from the reference go together."""
        return _Counts(*(np.bincount(groups, each) for each in vars(self).values()))

    def __add__(self, other: _Counts) -> _Counts:
        return _Counts(*map(np.add, vars(self).values(), vars(other).values()))

    def surprise(self) -> np.ndarray:
        """Return minus the log probability of a count this low, if rates are Gamma."""
        is_low = self.count < _MOST_KEPT * self.expected
        low, surprise = self.take(is_low), np.zeros(len(is_low))
        shape = (low.expected / low.excess_sd) ** 2
        chance = betainc(shape, low.count + 1, shape / (shape + low.expected))
        surprise[is_low] = -np.log(chance.clip(1e-300))
        return surprise


def editable(reference: Recordings) -> list[np.ndarray]:
    """Return the groups of features that an editor removes together, as masks."""
    if reference.kind != "counts":
        return []
    groups = [having(reference, names) for names in (FILLED_PAUSES, STUMBLES)]
    if not np.any(groups):
        groups = [np.array(reference.features) != SPEECH_RATE]
    return [group for group in groups if group.any()]


class Tidying:
    """The guard on one part's counts, with its limit set on the trials that match a case."""

    def __init__(
        self,
        reference: Recordings,
        known: Recordings,
        questioned: Recordings,
        x: np.ndarray,
        y: np.ndarray,
    ) -> None:
        self._reference, self._groups = reference, editable(reference)
        same = known.sample_speaker[x] == questioned.sample_speaker[y]
        surprise = np.max([self._surprise(g, known, questioned, x, y) for g in self._groups], 0)
        limits = [upper_limit(surprise[each]) for each in (same, ~same)]
        self._limit = max(-np.log(FALSE_ALARMS), *limits)
        self.refused = (surprise > self._limit) | self._have_no_fillers(known, questioned, x, y)

    def suspicion(self, known: Recordings, questioned: Recordings) -> str | None:
        """Say why a case looks tidied, if it does, with its counts."""
        known, only = known.by_speaker(), np.zeros(1, dtype=int)
        if self._have_no_fillers(known, questioned, only, only).item():
            fillers = having(known, FILLED_PAUSES)
            return f"Neither side has any filled pause. {self._show(fillers, known, questioned)}"
        for group in self._groups:
            if self._surprise(group, known, questioned, only, only).item() > self._limit:
                return (
                    f"The transcripts may have been tidied. {self._show(group, known, questioned)}"
                )
        return None

    def _surprise(
        self,
        group: np.ndarray,
        known: Recordings,
        questioned: Recordings,
        x: np.ndarray,
        y: np.ndarray,
    ) -> np.ndarray:
        """Return each pair's most surprising count: of one recording, or of all together."""
        first, second = (self._counts(group, side) for side in (known, questioned))
        starts = np.flatnonzero(np.diff(known.sample, prepend=-1))
        one = np.maximum(np.maximum.reduceat(first.surprise(), starts)[x], second.surprise()[y])
        together = first.summed(known.sample).take(x) + second.take(y)
        # Each further recording is a further chance of a low count.
        return np.maximum(one - np.log(np.bincount(known.sample)[x] + 1), together.surprise())

    def _have_no_fillers(
        self, known: Recordings, questioned: Recordings, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        fillers = having(known, FILLED_PAUSES)
        first, second = (
            np.bincount(side.sample, _totals(side, fillers)) for side in (known, questioned)
        )
        return fillers.any() & (first[x] + second[y] == 0)

    def _counts(self, group: np.ndarray, side: Recordings) -> _Counts:
        """Set each recording against the other speakers' rates in its condition, by moments."""
        reference = self._reference
        count, length = _totals(reference, group), reference.duration
        terms = np.column_stack([count, length, count**2, count * length, length**2])
        conditions = np.array(reference.conditions)
        by_condition = terms[:, None] * (reference.condition[:, None] == conditions)[..., None]
        sums = without_each_speaker(by_condition, reference.speaker_index, len(reference.speakers))
        # A stranger's position is -1, where nobody is left out.
        own = sums[reference.positions(side.speaker), conditions.searchsorted(side.condition)]
        count, length, squares, products, length_squares = own.T.clip(1e-12)
        rate = count / length
        variance = (squares - 2 * rate * products - count) / length_squares + rate**2
        spread = np.sqrt(np.maximum(variance, 1e-4 * rate**2))
        return _Counts(_totals(side, group), rate * side.duration, spread * side.duration)

    def _show(self, group: np.ndarray, known: Recordings, questioned: Recordings) -> str:
        shown = []
        for name, side in (("known", known), ("questioned", questioned)):
            counts = self._counts(group, side)
            shown += [
                f"the {name} recording '{recording}' has {count:.0f}, where about "
                f"{expected:.0f} are expected"
                for recording, count, expected in zip(
                    side.recording, counts.count, counts.expected, strict=True
                )
            ]
        return f"Of {' and '.join(np.array(known.features)[group])}, {'; '.join(shown)}."


def having(recordings: Recordings, names: tuple[str, ...]) -> np.ndarray:
    """Mark the features that count any of these."""
    terms = [set(feature.split("+")) for feature in recordings.features]
    return np.array([not each.isdisjoint(names) for each in terms], dtype=bool)


def _totals(recordings: Recordings, group: np.ndarray) -> np.ndarray:
    return recordings.sum_rows(recordings.values[:, group].sum(axis=1))
