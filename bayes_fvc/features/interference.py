"""Sounds that a tracker would take for the speaker: mains hum, and another channel's voice."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bayes_fvc.features.audio import SAMPLE_RATE, Audio
from bayes_fvc.features.tracks import Track

# Multiples of 50 and 60 Hz, which a recorder's clock may put off by this share.
_HARMONICS_HZ = sorted({*range(50, 1001, 50), *range(60, 1001, 60)})
_CLOCK_ERROR = 0.005
# Hum stands this far above the spectrum 3 to 6 Hz away, in power, three quarters of the time.
_LINE_HEIGHT = 10
_MOST_SPECTRA = 120
# Against the power of loud speech. Fainter hum moves no track, and a tone that is all there is
# to hear is not hum behind a voice.
_HUM_POWER = (1e-4, 0.5)
# In a tenth of a second, all the harmonics make whole cycles, and so are measured apart.
_BLOCK = SAMPLE_RATE // 10
_STEADY_BLOCKS = 15
_BLOCKS_AT_ONCE = 1000

_WINDOW_SECONDS = 0.04
# Between two microphones, the balance swings by at least this much when the other person speaks.
_SWING_DB = 12
_MOST_PROBES = 200


def subtract_hum(samples: np.ndarray, is_own: np.ndarray) -> None:
    """Take steady mains harmonics out of 8 kHz samples, in place. `is_own` marks the speaker's.

    A notch filter would ring after every vowel that crosses it. So each harmonic's amplitude and
    phase are followed by a running median, which passing speech does not move.
    """
    hertz, power = _mains_lines(samples)
    if not len(hertz):
        return
    n_blocks = len(samples) // _BLOCK
    blocks = samples[: n_blocks * _BLOCK].reshape(n_blocks, _BLOCK)
    own = is_own[: n_blocks * _BLOCK].reshape(n_blocks, _BLOCK).all(axis=1)
    loud = np.percentile(blocks.var(axis=1)[own], 95) if own.any() else np.inf
    if not _HUM_POWER[0] * loud < power.sum() < _HUM_POWER[1] * loud:
        return
    radians = 2 * np.pi * hertz / SAMPLE_RATE
    within = np.outer(radians, np.arange(_BLOCK))
    waves = np.vstack([np.cos(within), -np.sin(within)])
    # One block more serves the samples after the last whole one.
    turn = np.exp(1j * np.outer(np.arange(n_blocks + 1) * _BLOCK, radians))
    real, imaginary = np.hsplit(blocks @ np.linalg.pinv(waves), 2)
    found = (real + 1j * imaginary) / turn[:-1]
    steady = (_running_median(found.real) + 1j * _running_median(found.imag)) * turn
    for first in range(0, len(steady), _BLOCKS_AT_ONCE):
        some = steady[first : first + _BLOCKS_AT_ONCE]
        piece = samples[first * _BLOCK : (first + len(some)) * _BLOCK]
        piece -= (np.hstack([some.real, some.imag]) @ waves).ravel()[: len(piece)]


def find_crosstalk(track: Track, audio: Audio) -> np.ndarray:
    """Say which frames are the voice of another channel, leaking into the chosen one.

    These are the frames in which that channel is the louder, and far more so than usual, provided
    that it mostly has their period. Channels that do not leak lose nothing.
    """
    leaked = np.zeros(len(track.f0), dtype=bool)
    if not (len(audio.channels) and len(leaked)):
        return leaked
    width, rate = round(_WINDOW_SECONDS * audio.channel_rate), audio.channel_rate
    periods = np.round(rate / track.f0).astype(int)
    starts = np.round(track.time * rate - width / 2).astype(int)
    starts = np.clip(starts, 0, audio.channels.shape[1] - width - periods)
    own, *others = (sliding_window_view(channel, width) for channel in audio.channels)
    own_level = _decibels(own, starts)
    for other in others:
        balance = own_level - _decibels(other, starts)
        drowned = balance < min(0, np.percentile(balance, 98) - _SWING_DB)
        probes = np.flatnonzero(drowned)[:: max(1, drowned.sum() // _MOST_PROBES)]
        now, later = other[starts[probes]], other[starts[probes] + periods[probes]]
        # The same as a correlation above a half.
        is_periodic = (now - later).var(axis=1) < (now.var(axis=1) + later.var(axis=1)) / 2
        if len(probes) and is_periodic.mean() > 2 / 3:
            leaked |= drowned
    return leaked


def _mains_lines(samples: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the frequency and power of each steady mains harmonic, from spectra of a second."""
    if len(samples) < 2 * SAMPLE_RATE:
        return np.empty(0), np.empty(0)
    seconds = sliding_window_view(samples, SAMPLE_RATE)
    seconds = seconds[:: max(SAMPLE_RATE // 4, len(seconds) // _MOST_SPECTRA)]
    window = np.hanning(SAMPLE_RATE)
    spectra = np.fft.rfft(seconds * window)[:, : max(_HARMONICS_HZ) + 20]
    amplitude = np.percentile(np.abs(spectra), 25, axis=0) * 2 / window.sum()
    lines = []
    for harmonic in _HARMONICS_HZ:
        reach = round(_CLOCK_ERROR * harmonic)
        top = harmonic - reach + int(amplitude[harmonic - reach : harmonic + reach + 1].argmax())
        beside = max(amplitude[top - 6 : top - 2].mean(), amplitude[top + 3 : top + 7].mean())
        if amplitude[top] ** 2 > _LINE_HEIGHT * beside**2:
            # Under a Hann window, these three bins give a tone's exact frequency.
            below, at, above = amplitude[top - 1 : top + 2]
            lines.append((top + 2 * (above - below) / (below + 2 * at + above), at**2 / 2))
    hertz, power = np.array(lines).reshape(-1, 2).T
    return hertz, power


def _running_median(values: np.ndarray) -> np.ndarray:
    half = _STEADY_BLOCKS // 2
    padded = np.pad(values, ((half, half + 1), (0, 0)), mode="reflect")
    return np.median(sliding_window_view(padded, _STEADY_BLOCKS, axis=0), axis=-1)


def _decibels(windows: np.ndarray, starts: np.ndarray) -> np.ndarray:
    pieces = np.array_split(starts, 1 + len(starts) // 10_000)
    power = np.concatenate([windows[piece].var(axis=1) for piece in pieces])
    return 10 * np.log10(power + 1e-20)
