"""F0 tracks from audio, through Praat, and from Praat's pitch files."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from bayes_fvc.data.reading import MEGABYTE, check_file, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.f0_settings import F0Settings

AUDIO_SUFFIXES = (".wav", ".flac")
PITCH_SUFFIXES = (".pitch", ".pitchtier")
MAX_AUDIO_BYTES = 4000 * MEGABYTE
MAX_AUDIO_HOURS = 3
MAX_AUDIO_SAMPLES = 350_000_000
MAX_PITCH_BYTES = 500 * MEGABYTE
FRAME_SECONDS = 0.01
SAMPLE_RATE = 8000

# Rose & Zhang's rules for a portion between silences.
_SHORTEST_PORTION_SECONDS = 0.35
_LEAST_VOICED_SHARE = 0.6
# The paper gives no level or length for silence. Praat's usual -25 dB would cut off soft creak.
_SILENCE_DB = -35.0
_SHORTEST_SILENCE_SECONDS = 0.1
_BLOCK_SAMPLES = 1 << 20
_MOST_SAMPLES_AT_ONCE = 8_000_000
_PIECE_SECONDS = 80
_LONGEST_FRAME_SECONDS = 0.05
_PLAUSIBLE_MEDIAN_HZ = (40, 1200)
# libsndfile reads what is left of a WAV file that is cut short, and says so only in its log.
_MISSING_DATA = re.compile(r"^data\s*:\s*(\d+) \(should be (\d+)\)", re.MULTILINE)
# A recorder that streams its output puts a huge placeholder where the length should be.
_STREAMED_LENGTH = 0x7FFF0000


@dataclass(frozen=True, eq=False)
class Track:
    """Voiced frames, `step` seconds long, from a recording that ends at `end` (NaN if unknown)."""

    time: np.ndarray
    f0: np.ndarray
    step: float
    end: float = np.nan

    @property
    def seconds(self) -> float:
        """The amount of voiced speech."""
        return len(self.f0) * self.step

    def where(self, keep: np.ndarray | slice) -> Track:
        """Keep the frames in a mask or a slice."""
        return Track(self.time[keep], self.f0[keep], self.step, self.end)


def praat() -> ModuleType:
    """Return parselmouth, or say how to get it."""
    try:
        import parselmouth
        import soundfile  # noqa: F401
    except ImportError as error:
        raise RefusalError(
            "Reading audio and Praat's pitch objects needs Praat. "
            "Install the package with its 'audio' extra."
        ) from error
    return parselmouth


def track_audio(path: Path, channel: int | None, settings: F0Settings) -> Track:
    """Track one channel by autocorrelation at 8 kHz."""
    sound = _read_sound(path, channel)
    if sound.duration < _SHORTEST_PORTION_SECONDS:
        raise RefusalError(
            f"{path} lasts {sound.duration:.2f} s, too short for one replicate. "
            "Use a longer recording."
        )
    if not settings.cut_silences:
        return _track(sound, settings)
    kept = [Track(np.empty(0), np.empty(0), FRAME_SECONDS)]
    for start, end in _sounding(sound):
        if end - start >= _SHORTEST_PORTION_SECONDS:
            portion = _track(sound.extract_part(start, end, preserve_times=True), settings)
            if portion.seconds >= _LEAST_VOICED_SHARE * (end - start):
                kept.append(portion)
    time, f0 = np.concatenate([[portion.time, portion.f0] for portion in kept], axis=1)
    return Track(time, f0, FRAME_SECONDS, sound.duration)


def read_pitch(path: Path, columns: Mapping[str, str] | None = None) -> Track:
    """Read a Pitch, a PitchTier, or a listing of time and F0."""
    check_file(path, MAX_PITCH_BYTES)
    with path.open("rb") as file:
        head = file.read(100).replace(b"\0", b"")
    if b"ooTextFile" in head or b"ooBinaryFile" in head:
        track = _read_praat_object(path)
    else:
        from bayes_fvc.features.time_tables import read_pitch_listing

        track = _from_points(*read_pitch_listing(path, columns), path)
    low, high = _PLAUSIBLE_MEDIAN_HZ
    if len(track.f0) and not low <= np.median(track.f0) <= high:
        raise RefusalError(
            f"{path} has a median of {np.median(track.f0):.3g}, which is no voice's F0 in hertz. "
            "Save it in hertz, not semitones or another unit."
        )
    return track


def _read_sound(path: Path, channel: int | None) -> Any:
    parselmouth = praat()
    import soundfile

    check_file(path, MAX_AUDIO_BYTES)
    with path.open("rb") as stream, reading_as(path, "audio"):
        try:
            with soundfile.SoundFile(stream) as file:
                _check_header(file, path, channel)
                # Filled in place, so that a long recording is in memory only once.
                sound = parselmouth.Sound(np.zeros(file.frames), file.samplerate)
                samples = sound.values[0]
                _read_channel(file, path, channel, samples)
        except soundfile.LibsndfileError as error:
            raise ValueError(error.error_string) from error
    if not np.isfinite(samples).all():
        raise RefusalError(f"{path} has samples that are not numbers. Save it again.")
    if samples.min() == samples.max():
        raise RefusalError(f"{path} is silent. Check the file and the channel.")
    return sound


def _check_header(file: Any, path: Path, channel: int | None) -> None:
    hours = file.frames / file.samplerate / 3600
    if hours > MAX_AUDIO_HOURS or file.frames > MAX_AUDIO_SAMPLES:
        raise RefusalError(
            f"{path} lasts {hours:.1f} hours at {file.samplerate} Hz. The limit is "
            f"{MAX_AUDIO_HOURS} hours and {MAX_AUDIO_SAMPLES:,} samples a channel: split it."
        )
    missing = _MISSING_DATA.search(file.extra_info)
    if missing and int(missing[2]) < int(missing[1]) < _STREAMED_LENGTH:
        share = int(missing[2]) / int(missing[1])
        raise RefusalError(f"{path} is cut short: it has {share:.0%} of its sound. Copy it again.")
    if not file.frames:
        raise RefusalError(f"{path} is empty: it has no samples. Save or copy it again.")
    if channel is not None and channel > file.channels:
        raise RefusalError(f"{path} has no channel {channel}; it has {file.channels}.")


def _read_channel(file: Any, path: Path, channel: int | None, samples: np.ndarray) -> None:
    filled = 0
    while len(block := file.read(_BLOCK_SAMPLES, always_2d=True)):
        # Channels that are copies of each other leave nothing to choose.
        if channel is None and file.channels > 1 and (block != block[:, :1]).any():
            raise RefusalError(
                f"{path} has {file.channels} channels. Which is the speaker's? Say so with "
                "--channel (1 is left, 2 is right), or in a manifest's 'channel' column."
            )
        samples[filled : filled + len(block)] = block[:, (channel or 1) - 1]
        filled += len(block)
    if filled < file.frames:
        raise ValueError("it ends early")


def _resampled(sound: Any) -> Any:
    if sound.n_samples <= _MOST_SAMPLES_AT_ONCE:
        return sound.resample(SAMPLE_RATE, precision=50)
    # Praat's filter takes up to 70 bytes a sample, so a long sound passes through it in pieces.
    # Each has a second of margin on both sides, to take up the filter's ringing.
    rate, samples, pieces = round(sound.sampling_frequency), sound.values[0], []
    for start in range(0, math.ceil(len(samples) / rate), _PIECE_SECONDS):
        lead = min(start, 1)
        piece = samples[(start - lead) * rate : (start + _PIECE_SECONDS + 1) * rate]
        values = praat().Sound(piece, rate).resample(SAMPLE_RATE, precision=50).values[0]
        pieces.append(values[lead * SAMPLE_RATE : (lead + _PIECE_SECONDS) * SAMPLE_RATE])
    return praat().Sound(np.concatenate(pieces), SAMPLE_RATE, sound.xmin)


def _track(sound: Any, settings: F0Settings) -> Track:
    if sound.sampling_frequency != SAMPLE_RATE:
        sound = _resampled(sound)
    pitch = sound.to_pitch_ac(
        time_step=FRAME_SECONDS,
        pitch_floor=settings.floor,
        pitch_ceiling=settings.ceiling,
        voicing_threshold=settings.voicing_threshold,
    )
    return _from_pitch(pitch)


def _sounding(sound: Any) -> list[tuple[float, float]]:
    call = praat().praat.call
    shortest = _SHORTEST_SILENCE_SECONDS
    intensity = sound.to_intensity(minimum_pitch=100)
    grid = call(intensity, "To TextGrid (silences)", _SILENCE_DB, shortest, shortest, "", "sound")
    return [
        (
            call(grid, "Get start time of interval", 1, n),
            call(grid, "Get end time of interval", 1, n),
        )
        for n in range(1, call(grid, "Get number of intervals", 1) + 1)
        if call(grid, "Get label of interval", 1, n)
    ]


def _from_pitch(pitch: Any) -> Track:
    f0 = pitch.selected_array["frequency"]
    # As in Praat, a candidate at or above the ceiling means that the frame is unvoiced.
    return Track(pitch.xs(), f0, pitch.dx, pitch.xmax).where((f0 > 0) & (f0 < pitch.ceiling))


def _read_praat_object(path: Path) -> Track:
    parselmouth = praat()
    call = parselmouth.praat.call
    with reading_as(path, "a Pitch or PitchTier"):
        content = parselmouth.read(str(path))
        if content.class_name == "Pitch":
            return _from_pitch(content)
        if content.class_name != "PitchTier":
            raise RefusalError(f"{path} holds a {content.class_name}, not a Pitch or PitchTier.")
        if not call(content, "Get number of points"):
            return Track(np.empty(0), np.empty(0), FRAME_SECONDS)
        time, f0 = call(call(content, "Down to TableOfReal", "Hertz"), "To Matrix").values.T
    return _from_points(time.copy(), f0.copy(), path)


def _from_points(time: np.ndarray, f0: np.ndarray, path: Path) -> Track:
    if len(time) < 2:
        raise RefusalError(f"{path} has fewer than two frames, too short for one replicate.")
    steps = np.diff(time)
    if not (steps > 0).all():
        raise RefusalError(f"{path} has times that are missing or do not rise. List one track.")
    typical = float(np.median(steps))
    if typical > _LONGEST_FRAME_SECONDS:
        raise RefusalError(
            f"{path} has a point every {typical:.3g} s, so it is stylised or not timed in "
            f"seconds. Save a track with a frame at least every {_LONGEST_FRAME_SECONDS} s."
        )
    # The mean of the steps within voicing undoes the rounding of printed times.
    step = round(float(steps[steps < 1.5 * typical].mean()), 6)
    return Track(time, f0, step).where(f0 > 0)
