"""Which frames of an F0 track are hum, creak, or the modal voice."""

import numpy as np

from bayes_fvc.features.tracks import Track

# Mains frequencies, and the harmonics on which a tracker locks when they are the strongest.
_MAINS_HZ = (50, 60, 100, 120, 150, 180)
# Hum is a spike: the frames within this share of a mains frequency ...
_SPIKE_WIDTH = 0.005
# ... lie this many times as densely as on either side, from 2% to 5% away.
_SPIKE_HEIGHT = 4
_FLANK = (0.02, 0.05)
_LEAST_HUM_SECONDS = 0.3
# Noise and nearby speech make tracked hum waver by this much.
_HUM_SPREAD_HZ = 2.5
# A voice that crosses a harmonic of the mains is gone again sooner than this.
_SHORTEST_STEADY_SECONDS = 0.05
# Hum that is weak or mixed with rumble smears over the frequencies below this.
_DRONE_HZ = 75
_DRONE_SHARE = 0.2
# Creak and halved F0 lie about an octave below the voice's centre, and doubled F0 an octave above.
_MODAL_OCTAVES = (-2 / 3, 5 / 6)
# As a multiple of the centre: near the usual ceilings, 300 Hz for men and 500 Hz for women.
_FITTED_CEILING = 2.5


def find_hum(track: Track) -> np.ndarray:
    """Say which frames are mains hum. A track that shows no sign of hum loses none."""
    hum = np.zeros(len(track.f0), dtype=bool)
    for mains in _MAINS_HZ:
        if _has_spike(track, mains):
            near = np.abs(track.f0 - mains) <= _HUM_SPREAD_HZ
            hum |= near if mains < _DRONE_HZ else _lasting(near, track)
    if hum.all():
        return hum
    # Creak is neither this plentiful nor this far below the voice.
    drone = track.f0 < min(_DRONE_HZ, voice_centre(track.f0[~hum]) * 0.4)
    return hum | drone if drone.mean() > _DRONE_SHARE else hum


def fitted_ceiling(f0: np.ndarray) -> float:
    """Return the F0 above which a frame is too far from this voice to be part of it."""
    return _FITTED_CEILING * voice_centre(f0)


def modal_range(f0: np.ndarray) -> tuple[float, float]:
    """Return the limits of the modal voice in hertz. Below is creak, and above is mistracked."""
    centre = voice_centre(f0)
    return centre * 2 ** _MODAL_OCTAVES[0], centre * 2 ** _MODAL_OCTAVES[1]


def voice_centre(f0: np.ndarray) -> float:
    """Return the F0 that is the median of the modal range around itself.

    The search starts above creak and hum, so it finds the voice even where they outnumber it.
    """
    ordered = np.sort(f0)
    first = int(np.searchsorted(ordered, _DRONE_HZ))
    # What little lies above a very deep voice is mostly tracking errors.
    first = first if first < 0.8 * len(ordered) else 0
    place = (first + len(ordered)) // 2
    for _ in range(50):
        low, high = np.searchsorted(ordered, ordered[place] * np.exp2(_MODAL_OCTAVES))
        if place == (low + high) // 2:
            break
        place = (low + high) // 2
    return float(ordered[place])


def _has_spike(track: Track, mains: float) -> bool:
    offset = track.f0 / mains - 1
    inside = np.count_nonzero(np.abs(offset) <= _SPIKE_WIDTH)
    if inside * track.step < _LEAST_HUM_SECONDS:
        return False
    near, far = _FLANK
    beside = max(np.count_nonzero((side > near) & (side <= far)) for side in (offset, -offset))
    return bool(inside / (2 * _SPIKE_WIDTH) > _SPIKE_HEIGHT * beside / (far - near))


def _lasting(marked: np.ndarray, track: Track) -> np.ndarray:
    breaks = (marked[1:] != marked[:-1]) | (np.diff(track.time) > 1.5 * track.step)
    run = np.cumsum(np.append(False, breaks))
    return marked & (np.bincount(run)[run] >= round(_SHORTEST_STEADY_SECONDS / track.step))
