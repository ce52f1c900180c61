"""F0 from audio, by Praat's autocorrelation, at the level of the chosen speaker's own voice."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_fvc.features.audio import SAMPLE_RATE, resampled
from bayes_fvc.features.f0_settings import F0Settings
from bayes_fvc.features.interference import subtract_hum
from bayes_fvc.features.spans import Spans
from bayes_fvc.features.tracks import FRAME_SECONDS, Track, praat

# Rose & Zhang's rules for a portion between silences.
SHORTEST_PORTION_SECONDS = 0.35
_LEAST_VOICED_SHARE = 0.6
# The paper gives no level or length for silence. Praat's usual -25 dB would cut off soft creak.
_SILENCE_DB = -35.0
_SHORTEST_SILENCE_SECONDS = 0.1

# Praat's standard value. Praat takes it as a share of the file's peak, whatever made that.
_SILENCE_THRESHOLD = 0.03
# A voice's loud level is what the loudest 5% of its frames reach, or its loudest 2 s if less.
_LOUD_SHARE, _LOUD_FRAMES = 0.05, 200
# Peaks of speech reach nearly four times that level. One past this ratio is not the voice's.
_LOUDEST_RATIO = 5
# Nor is one this many times the median of the peaks in the frames around it.
_CLICK_RATIO = 2
# Over three frames, a beep or hum moves less than this share of its frequency.
_STEADY_SHARE = 0.001
_SUSTAINED_SECONDS = 0.2


def track_sound(sound: Any, settings: F0Settings, own: Spans | None = None) -> Track:
    """Track a Sound at 8 kHz, within the speaker's `own` spans if given. The Sound is spoilt."""
    sound = resampled(sound)
    samples = sound.values[0]
    is_own = np.full(len(samples), own is None)
    if own is not None:
        edges = np.round(np.column_stack([own.start, own.end]) * SAMPLE_RATE).astype(int)
        for start, end in edges.clip(0):
            is_own[start:end] = True
    if settings.remove_hum:
        subtract_hum(samples, is_own)
    if own is not None and is_own.any():
        # Silenced, another voice cannot reach into the frames at the edge of a turn.
        samples -= samples.mean(where=is_own)
        samples *= is_own
    if not settings.cut_silences:
        return _track(sound, settings)
    kept = [Track.empty()]
    for start, end in _sounding(sound):
        if end - start >= SHORTEST_PORTION_SECONDS:
            portion = _track(sound.extract_part(start, end, preserve_times=True), settings)
            if portion.seconds >= _LEAST_VOICED_SHARE * (end - start):
                kept.append(portion)
    time, f0 = np.concatenate([[portion.time, portion.f0] for portion in kept], axis=1)
    return Track(time, f0, FRAME_SECONDS, sound.duration)


def _track(sound: Any, settings: F0Settings) -> Track:
    """Track with no threshold of silence, find the voice's peak, and choose the path again."""
    pitch = sound.to_pitch_ac(
        time_step=FRAME_SECONDS,
        pitch_floor=settings.floor,
        pitch_ceiling=settings.ceiling,
        silence_threshold=1e-9,
        voicing_threshold=settings.voicing_threshold,
    )
    pitch.path_finder(
        silence_threshold=_SILENCE_THRESHOLD * _voice_peak(sound, pitch),
        voicing_threshold=settings.voicing_threshold,
        ceiling=pitch.ceiling,
    )
    return Track.from_praat(pitch)


def _voice_peak(sound: Any, pitch: Any) -> float:
    """Return the peak of the voiced speech, as a share of the whole sound's."""
    track = Track.from_praat(pitch)
    if len(track.f0) < 3:
        return 1.0
    samples, size = sound.values[0], round(FRAME_SECONDS * SAMPLE_RATE)
    starts, mean = np.arange(0, len(samples), size), samples.mean()
    peaks = np.maximum(
        np.maximum.reduceat(samples, starts) - mean, mean - np.minimum.reduceat(samples, starts)
    )
    voiced = ((track.time - sound.xmin) / FRAME_SECONDS).astype(int)
    moves = np.ptp(_around(track.f0, 1), axis=1) > _STEADY_SHARE * track.f0
    voiced = voiced[moves] if moves.any() else voiced
    loud = np.sort(peaks[voiced])[-1 - min(int(_LOUD_SHARE * len(voiced)), _LOUD_FRAMES)]
    limit = np.minimum(_CLICK_RATIO * np.median(_around(peaks, 2), axis=1), _LOUDEST_RATIO * loud)
    # A frame's window reaches three frames to either side.
    peak = _around(np.where(peaks <= limit, peaks, 0), 3)[voiced].max(initial=loud)
    return float(peak / peaks.max())


def _around(values: np.ndarray, reach: int) -> np.ndarray:
    return sliding_window_view(np.pad(values, reach, mode="edge"), 2 * reach + 1)


def _sounding(sound: Any) -> list[tuple[float, float]]:
    call = praat().praat.call
    shortest = _SHORTEST_SILENCE_SECONDS
    intensity = sound.to_intensity(minimum_pitch=100)
    # Silence is judged against the loudest sound, which must not be a click.
    decibels = intensity.values[0]
    windows = sliding_window_view(decibels, round(_SUSTAINED_SECONDS / intensity.dx))
    sustained = np.median(windows, axis=1).max()
    is_speech = windows.max(axis=1) <= sustained + 20 * np.log10(_CLICK_RATIO)
    decibels[:] = np.minimum(decibels, windows[is_speech].max(initial=sustained))
    grid = call(intensity, "To TextGrid (silences)", _SILENCE_DB, shortest, shortest, "", "sound")
    return [
        (
            call(grid, "Get start time of interval", 1, n),
            call(grid, "Get end time of interval", 1, n),
        )
        for n in range(1, call(grid, "Get number of intervals", 1) + 1)
        if call(grid, "Get label of interval", 1, n)
    ]
