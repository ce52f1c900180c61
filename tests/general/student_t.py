"""The LRs of `models/student_t_f0.py` by plain quadrature, for recordings in one condition."""

import numpy as np
from scipy import signal, stats

GRID = np.linspace(np.log(30), np.log(800), 1201)  # log F0


def given_speaker(theta, rows):
    """Return a recording's density at each speaker's log F0 in `GRID`, as (draw, node)."""
    nu, sd = (2 + theta["replicate_extra"])[:, None], theta["replicate_sd"][:, None]
    given_recording = np.exp(sum(stats.t.logpdf(np.log(each), nu, GRID, sd) for each in rows))
    offsets = np.concatenate([GRID[0] - GRID[:0:-1], GRID - GRID[0]])
    nu, sd = (2 + theta["recording_extra"])[:, None], theta["recording_sd"][:, None]
    spread = stats.t.pdf(offsets, nu, 0, sd) * (GRID[1] - GRID[0])
    return signal.fftconvolve(spread, given_recording, mode="valid", axes=1)


def by_quadrature(theta, recordings, x, y):
    """Return the log10 LRs of pairs of strangers, and how many modes each one's integrand has."""
    prior = stats.norm.pdf(GRID, theta["log_f0"][:, None], theta["speaker_sd"][:, None])
    prior *= GRID[1] - GRID[0]
    rows = np.split(recordings.values[:, 0], recordings.first_row[1:])
    density = {each: given_speaker(theta, rows[each]) for each in {*x, *y}}
    log10_lr, n_modes = [], []
    for first, second in zip(x, y, strict=True):
        together = (prior * density[first] * density[second]).mean(axis=0)
        apart = np.mean(
            (prior * density[first]).sum(axis=1) * (prior * density[second]).sum(axis=1)
        )
        log10_lr.append(np.log10(together.sum() / apart))
        n_modes.append(len(signal.find_peaks(together, prominence=together.max() / 100)[0]))
    return np.array(log10_lr), np.array(n_modes)
