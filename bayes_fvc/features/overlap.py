"""Whether two recordings or pitch files share a stretch of the same speech.

A copy keeps the F0 contour through coding, filtering and a change of gain or of time origin, and
nobody repeats a contour to within 1% for seconds on end. Short snippets of one contour are looked
up in the other, they vote for a lag, and the contours are compared at the likeliest lags.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.spatial import KDTree

from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.tracks import FRAME_SECONDS, Track

# Two frames agree within this difference in log F0.
_TOLERANCE = 0.01
# Speech is shared if this share agrees, among this many successive frames that both have voiced.
_AGREEING_SHARE = 0.6
_WINDOW_FRAMES = 150
# A contour with fewer frames than a window is compared whole, if it has this many.
_LEAST_FRAMES = 50
# Hum and held notes agree without being copies, so a frame counts only where the contour moves by
# more than the tolerance within this many frames.
_MOVEMENT_FRAMES = 5
_SNIPPET = np.array([0, 2, 4, 6, 9, 12])
_NEIGHBOURS = 3
_MOST_LOOKUPS = 60_000
# Votes are pooled over this many frames, and those of one syllable count once.
_BALLOT_FRAMES, _SYLLABLE_FRAMES = 800, 20
_MOST_LAGS = 20


@dataclass(frozen=True, eq=False)
class Speech:
    """One speaker's voiced frames in an audio or pitch file."""

    path: Path
    track: Track

    @classmethod
    def read(cls, path: str | Path, tier: str | None = None, channel: int | None = None) -> Speech:
        """Measure a file with the default settings."""
        result = extract_f0(path, tier=tier, channel=channel, min_seconds=0.25, tracks=True)
        result.complete_table()
        return cls(Path(path), result.tracks[0])


@dataclass(frozen=True)
class Overlap:
    """Where a shared stretch starts and ends, in seconds on each file's own clock."""

    first: tuple[float, float]
    second: tuple[float, float]


@dataclass(frozen=True, eq=False)
class _Contour:
    """Log F0 at whole numbers of frames from time zero."""

    tick: np.ndarray
    value: np.ndarray

    @classmethod
    def of(cls, track: Track) -> _Contour:
        nearest = np.round(track.time / FRAME_SECONDS).astype(np.int64)
        # Reaching a little way from each frame fills a coarser track, and single lost frames.
        reach = round(max(track.step / FRAME_SECONDS, 1))
        tick = np.unique(nearest[:, None] + np.arange(-reach, reach + 1))
        time = tick * FRAME_SECONDS
        after = np.searchsorted(track.time, time).clip(1, len(track.time) - 1)
        start, end = track.time[after - 1], track.time[after]
        within = (start <= time) & (time <= end) & (end - start < 2.5 * reach * FRAME_SECONDS)
        return cls(tick[within], np.interp(time[within], track.time, np.log(track.f0)))

    def at(self, ticks: np.ndarray) -> np.ndarray:
        """Return the values at these ticks, and NaN where there is no voicing."""
        place = np.searchsorted(self.tick, ticks).clip(max=len(self.tick) - 1)
        return np.where(self.tick[place] == ticks, self.value[place], np.nan)

    def moving(self) -> _Contour:
        before, after = (self.at(self.tick + side * _MOVEMENT_FRAMES) for side in (-1, 1))
        moves = np.fmax(np.abs(before - self.value), np.abs(after - self.value)) > _TOLERANCE
        return _Contour(self.tick[moves], self.value[moves])

    def snippets(self, ticks: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return those of the ticks at which a voiced snippet starts, and the snippets."""
        values = self.at(ticks[:, None] + _SNIPPET)
        whole = np.isfinite(values).all(axis=1)
        return ticks[whole], values[whole]


def shared_speech(first: Speech, second: Speech) -> Overlap | None:
    """Return the longest stretch that the two have in common, if there is one.

    The answer does not depend on which is given first.
    """
    one, other = first.track, second.track
    if np.array_equal(one.f0, other.f0):
        return Overlap(*((float(own.time[0]), float(own.time[-1])) for own in (one, other)))
    is_swapped = (one.seconds, one.f0.sum()) > (other.seconds, other.f0.sum())
    short, long = map(_Contour.of, (other, one) if is_swapped else (one, other))
    moving = short.moving() if len(short.tick) else short
    if min(len(moving.tick), len(long.tick)) < _LEAST_FRAMES:
        return None
    found = [(_agreeing(moving, long, lag), lag) for lag in _likely_lags(short, moving, long)]
    ticks, lag = max(found, key=lambda each: len(each[0]), default=(np.empty(0), 0))
    if not len(ticks):
        return None
    spans = [(_seconds(ticks[0] + shift), _seconds(ticks[-1] + shift)) for shift in (0, lag)]
    return Overlap(*(spans[::-1] if is_swapped else spans))


def _likely_lags(short: _Contour, moving: _Contour, long: _Contour) -> list[float]:
    ticks, wanted = short.snippets(moving.tick[:: 1 + len(moving.tick) // _MOST_LOOKUPS])
    places, stored = long.snippets(long.tick)
    if not (len(ticks) and len(places)):
        return []
    radius = 2 * _TOLERANCE * np.sqrt(len(_SNIPPET))
    _, nearest = KDTree(stored).query(wanted, _NEIGHBOURS, distance_upper_bound=radius)
    is_found = nearest < len(places)
    voters = ticks[np.nonzero(is_found)[0]]
    lags = places[nearest[is_found]] - voters
    votes = np.unique(np.column_stack([lags, voters // _SYLLABLE_FRAMES]), axis=0)
    votes[:, 1] //= _BALLOT_FRAMES // _SYLLABLE_FRAMES
    ballots, counts = np.unique(votes, axis=0, return_counts=True)
    ranked = ballots[np.argsort(-counts, kind="stable"), 0]
    likeliest = list(dict.fromkeys(ranked.tolist()))[:_MOST_LAGS]
    # An excerpt may be cut anywhere, so its frames may fall between the original's.
    return list(dict.fromkeys(lag + shift for lag in likeliest for shift in (0, -0.5, 0.5)))


def _agreeing(moving: _Contour, long: _Contour, lag: float) -> np.ndarray:
    """Return the ticks that agree at this lag, in the longest run of windows that do."""
    nearest = [long.at(moving.tick + whole) for whole in {math.floor(lag), math.ceil(lag)}]
    difference = np.abs(np.mean(nearest, axis=0) - moving.value)
    voiced = np.isfinite(difference)
    ticks, agrees = moving.tick[voiced], difference[voiced] < _TOLERANCE
    # A copy of a short contour may have lost some of its frames.
    width = min(_WINDOW_FRAMES, max(_LEAST_FRAMES, round(0.8 * len(moving.tick))))
    # A shorter window agrees more easily by chance, so more is asked of it.
    share = np.interp(width, [_LEAST_FRAMES, _WINDOW_FRAMES], [0.98, _AGREEING_SHARE])
    total = np.cumsum(np.append(0, agrees))
    starts = np.flatnonzero(total[width:] - total[:-width] >= share * width)
    if not len(starts):
        return ticks[:0]
    longest = max(np.split(starts, np.flatnonzero(np.diff(starts) > width) + 1), key=np.ptp)
    window = slice(longest[0], longest[-1] + width)
    # The outer windows reach past the shared speech. It is where the surplus of agreement grows.
    surplus = np.cumsum(np.append(0, agrees[window] - _AGREEING_SHARE / 2))
    end = int((surplus - np.minimum.accumulate(surplus)).argmax())
    return ticks[window][surplus[:end].argmin() : end]


def _seconds(tick: float) -> float:
    return round(float(tick * FRAME_SECONDS), 2)
