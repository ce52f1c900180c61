"""An audio file's samples, through libsndfile, which knows a format by its content."""

import importlib
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from bayes_fvc.data.reading import MEGABYTE, check_file, reading_as
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.tracks import praat

_READ_SUFFIXES = (
    *(".wav", ".wave", ".bwf", ".w64", ".rf64", ".flac", ".mp3", ".mp2", ".ogg", ".oga", ".opus"),
    *(".sph", ".nist", ".aif", ".aiff", ".aifc", ".au", ".snd", ".caf", ".voc", ".sf", ".ircam"),
    *(".htk", ".avr", ".paf", ".pvf", ".svx", ".8svx", ".sds", ".wve"),
)
# Recordings that must be converted first. They are listed so that none is passed over in silence.
UNREAD_SUFFIXES = (
    *(".m4a", ".m4b", ".aac", ".amr", ".awb", ".3ga", ".wma", ".dss", ".ds2", ".ac3", ".spx"),
    *(".wv", ".ape", ".shn", ".mka", ".weba", ".raw", ".pcm", ".gsm", ".vox", ".ul", ".al"),
    *(".mp4", ".m4v", ".mov", ".3gp", ".3g2", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg"),
)
AUDIO_SUFFIXES = _READ_SUFFIXES + UNREAD_SUFFIXES
MAX_AUDIO_BYTES = 4000 * MEGABYTE
MAX_AUDIO_HOURS = 3
MAX_AUDIO_SAMPLES = 350_000_000
SAMPLE_RATE = 8000

_BLOCK_SAMPLES = 1 << 18
_MOST_SAMPLES_AT_ONCE = 8_000_000
_PIECE_SECONDS = 80
# Lossy coding leaves the two channels of a mono recording this far apart, in power.
_SAME_CHANNELS = 1e-4

# libsndfile's SF_COUNT_MAX, its length for a file that states none.
_UNKNOWN_LENGTH = 2**63 - 1
# SF_ERR_UNRECOGNISED_FORMAT, SF_ERR_UNSUPPORTED_ENCODING and SFE_UNIMPLEMENTED.
_FORMAT_ERRORS = (1, 4, 18)
# libsndfile reads what is left of a file that is cut short, and says so only in its log.
_MISSING_BYTES = re.compile(
    r"^\s*(?:data|SSND|BODY|Data Size|Data length|riff|Riff size)[ :]+(\d+) \(?should be (\d+)",
    re.MULTILINE,
)
_MISSING_END = "Seems to be a truncated file"
_LONGEST_OGG_PAGE = 65_307
_SPHERE_LENGTH = re.compile(rb"^sample_count -i (\d+)", re.MULTILINE)
# A recorder that streams its output puts a huge placeholder where the length should be.
_STREAMED_LENGTH = 0x7FFF0000
# A decoder may leave tags at the end of a file: this many bytes, and this share.
_TAG_BYTES, _TAG_SHARE = 1024, 0.02


@dataclass(frozen=True, eq=False)
class Audio:
    """One channel as a Praat Sound. A file with several also has them all, at a low rate."""

    sound: Any
    channels: np.ndarray  # (channel, sample), the chosen one first; or empty
    channel_rate: float


def is_audio(path: Path) -> bool:
    """Say whether the file's name is that of a recording."""
    return path.suffix.lower() in AUDIO_SUFFIXES


def read_audio(path: Path, channel: int | None) -> Audio:
    """Read one channel, counted from 1. Refuse a file of which only a part can be read."""
    praat()
    soundfile = importlib.import_module("soundfile")

    class Stream(soundfile.SoundFile):  # type: ignore[name-defined]
        # Otherwise soundfile seeks after every read, which garbles the next frames of an MP3,
        # and fails at the end of a FLAC file that states no length.
        def seekable(self) -> bool:
            return False

    check_file(path, MAX_AUDIO_BYTES)
    with path.open("rb") as stream, reading_as(path, "audio"):
        try:
            with Stream(stream) as file:
                length = _length(file, path)
            stream.seek(0)
            with Stream(stream) as file:
                audio = _read_channel(file, length, path, channel)
                _check_whole(file, stream, audio.sound.n_samples, path)
        except soundfile.LibsndfileError as error:
            if error.code in _FORMAT_ERRORS:
                raise RefusalError(
                    f"{path} cannot be read as audio: its container or coding is not one that "
                    f"is read here, or it is damaged. {_convert(path)}"
                ) from error
            raise ValueError(error.error_string) from error
    samples = audio.sound.values[0]
    if not np.isfinite(samples).all():
        raise RefusalError(f"{path} has samples that are not numbers. Save it again.")
    if samples.min() == samples.max():
        raise RefusalError(f"{path} is silent. Check the file and the channel.")
    return audio


def resampled(sound: Any) -> Any:
    """Return a Sound at the rate at which F0 is tracked."""
    if sound.sampling_frequency == SAMPLE_RATE:
        return sound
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


def _convert(path: Path) -> str:
    # The file's own name stays out of the command, since a seized file may be called anything.
    return (
        "Convert a copy to WAV, for example with 'ffmpeg -i IN OUT.wav', and check that the "
        f"result lasts as long as {path.name} does in a player."
    )


def _blocks(file: Any, size: int = _BLOCK_SAMPLES) -> Iterator[np.ndarray]:
    while len(block := file.read(size, always_2d=True)):
        yield block


def _length(file: Any, path: Path) -> int:
    """Return the most samples that a channel can have."""
    limit, length = min(MAX_AUDIO_HOURS * 3600 * file.samplerate, MAX_AUDIO_SAMPLES), file.frames
    if length == _UNKNOWN_LENGTH:
        length = 0
        for block in _blocks(file):
            if (length := length + len(block)) > limit:
                break
    if length > limit:
        raise RefusalError(
            f"{path} lasts {length / file.samplerate / 3600:.1f} hours or more at "
            f"{file.samplerate} Hz. The limit is {MAX_AUDIO_HOURS} hours and "
            f"{MAX_AUDIO_SAMPLES:,} samples a channel: split it."
        )
    if not length:
        raise RefusalError(
            f"{path} is empty, or its recorder did not finish its header. Copy it again. "
            f"{_convert(path)}"
        )
    return int(length)


def _read_channel(file: Any, length: int, path: Path, channel: int | None) -> Audio:
    if channel is not None and channel > file.channels:
        raise RefusalError(f"{path} has no channel {channel}; it has {file.channels}.")
    chosen, factor = (channel or 1) - 1, max(1, file.samplerate // SAMPLE_RATE)
    # Filled in place, so that a long recording is in memory only once.
    sound = praat().Sound(np.zeros(length), file.samplerate)
    n_kept = file.channels if channel and file.channels > 1 else 0
    coarse = np.zeros((n_kept, length // factor), dtype=np.float32)
    filled, power, difference = 0, 0.0, 0.0
    for block in _blocks(file, _BLOCK_SAMPLES // factor * factor):
        sound.values[0, filled : filled + len(block)] = block[:, chosen]
        if n_kept:
            means = block[: len(block) // factor * factor].reshape(-1, factor, n_kept).mean(axis=1)
            coarse[:, filled // factor :][:, : len(means)] = np.roll(means, -chosen, axis=1).T
        elif file.channels > 1:
            power += np.square(block).sum()
            difference += np.square(block - block[:, :1]).sum()
        filled += len(block)
    # Channels that are copies of each other leave nothing to choose.
    if difference > _SAME_CHANNELS * power:
        raise RefusalError(
            f"{path} has {file.channels} channels. Which is the speaker's? Say so with "
            "--channel (1 is left, 2 is right), or in a manifest's 'channel' column."
        )
    if filled < length:
        sound = praat().Sound(sound.values[0, :filled], file.samplerate)
    return Audio(sound, coarse, file.samplerate / factor)


def _check_whole(file: Any, stream: BinaryIO, n_samples: int, path: Path) -> None:
    """Refuse a file that has less sound than it states, or more than the decoder gave."""
    log, size, seconds = file.extra_info, path.stat().st_size, n_samples / file.samplerate
    unread = size - stream.tell()
    shares = [n_samples / (_stated_length(file, stream) or n_samples)] + [
        int(found) / int(stated)
        for stated, found in _MISSING_BYTES.findall(log)
        if 0 < int(stated) < _STREAMED_LENGTH
    ]
    has_end = _ends_ogg_stream(stream, size) if file.format == "OGG" else _MISSING_END not in log
    if min(shares) < 1 or not has_end:
        has = f"it has {math.floor(100 * min(shares))}% of its sound" if min(shares) < 1 else ""
        raise RefusalError(
            f"{path} is cut short: {has or 'it has no end mark'}. Copy it again. If this is all "
            "there is, save it as WAV from an audio editor."
        )
    # In other formats, what follows the sound is metadata, unless it cannot be parsed as such.
    may_be_sound = file.format in ("MP3", "OGG") or "Unknown chunk marker" in log
    if may_be_sound and unread > max(_TAG_BYTES, _TAG_SHARE * size):
        raise RefusalError(
            f"{path} can be read only as far as {seconds:.1f} s, which is {1 - unread / size:.0%} "
            "of the file. Its header gives the wrong length, or it is several recordings joined. "
            f"{_convert(path)}"
        )


def _ends_ogg_stream(stream: BinaryIO, size: int) -> bool:
    """Say whether the last page is whole, and is marked as the last (RFC 3533, section 6)."""
    stream.seek(max(0, size - _LONGEST_OGG_PAGE - _TAG_BYTES))
    tail = stream.read()
    page = tail[tail.rfind(b"OggS") :]
    if len(page) < 27:
        return False
    flags, n_segments = page[5], page[26]
    return bool(flags & 4) and len(page) >= 27 + n_segments + sum(page[27 : 27 + n_segments])


def _stated_length(file: Any, stream: BinaryIO) -> int | None:
    """Return the samples that the header promises, where the decoder's count may differ."""
    stream.seek(0)
    head = stream.read(1024)
    if file.format == "NIST":
        found = _SPHERE_LENGTH.search(head)
        # Some writers count the samples of all channels together.
        return None if not found or int(found[1]) == file.frames * file.channels else int(found[1])
    if file.format == "MP3":
        if head.startswith(b"ID3"):
            stream.seek(10 + sum(byte << 7 * (3 - place) for place, byte in enumerate(head[6:10])))
            head = stream.read(1024)
        # Without one of these marks in the first frame, the length is the decoder's estimate.
        if not re.search(rb"Xing|Info", head[:64]):
            return None
    return None if file.frames == _UNKNOWN_LENGTH else int(file.frames)
