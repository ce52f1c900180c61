"""The parameters of a distribution of F0."""

from dataclasses import dataclass

import numpy as np

PAPER_PARAMETERS = ("mean", "mode", "sd", "skew", "kurtosis", "modal_density")
_BINS_PER_BANDWIDTH = 16
_LEAST_BANDWIDTH_HZ = 0.1
_PLOT_POINTS = 400
# A speaker's low F0 moves less with liveliness than the mean does. In a normal distribution this
# percentile is 1.43 sd below the mean, the usual definition of the base value.
_BASE_PERCENTILE = 7.64
# Over a shorter lag, the tracker's own noise would outweigh the intonation.
_MOVEMENT_SECONDS = 0.05
_SEMITONES_PER_LOG = 12 / np.log(2)
# A flat track that was rounded to whole hertz can have a median slope of zero.
_LEAST_SLOPE = 0.1


@dataclass(frozen=True, eq=False)
class F0Density:
    """One recording's kernel densities of F0, per hertz, for a plot."""

    speaker: str
    recording: str
    hertz: np.ndarray  # (point,)
    overall: np.ndarray  # (point,)
    replicates: np.ndarray  # (replicate, point)
    mode: float
    modal_range: tuple[float, float] | None
    hum_seconds: float


def kernel_density(f0: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return frequencies and their Gaussian kernel density.

    The bandwidth is Silverman's 0.9 min(sd, iqr / 1.34) n^(-1/5), which is R's default.
    """
    spread = min(f0.std(ddof=1), np.ptp(np.percentile(f0, [25, 75])) / 1.34)
    bandwidth = max(0.9 * spread * len(f0) ** -0.2, _LEAST_BANDWIDTH_HZ)
    step, reach = bandwidth / _BINS_PER_BANDWIDTH, 5 * _BINS_PER_BANDWIDTH
    # Sharing each frame between its two nearest bins keeps the error far below 0.1%.
    bins, share = np.divmod((f0 - f0.min()) / step, 1)
    left, size = bins.astype(int), int(bins.max()) + 2
    weights = np.bincount(left, 1 - share, size) + np.bincount(left + 1, share, size)
    kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / _BINS_PER_BANDWIDTH) ** 2)
    density = np.convolve(weights, kernel / (len(f0) * bandwidth * np.sqrt(2 * np.pi)))
    return f0.min() + (np.arange(len(density)) - reach) * step, density


def peak(hertz: np.ndarray, density: np.ndarray) -> tuple[float, float]:
    """Return the mode, from a parabola through the three highest points, and its density."""
    top = int(density.argmax())
    before, highest, after = density[top - 1 : top + 2]
    shift = 0.5 * (before - after) / (before - 2 * highest + after)
    return float(hertz[top] + shift * (hertz[1] - hertz[0])), float(highest)


def describe(f0: np.ndarray) -> dict[str, float]:
    """Return statistics in hertz. The sd divides by n - 1, and a normal's kurtosis is 3."""
    mode, modal_density = peak(*kernel_density(f0))
    lower, median, upper = np.percentile(f0, [25, 50, 75])
    standard = (f0 - f0.mean()) / f0.std()
    squares = standard * standard
    return {
        "mean": f0.mean(),
        "mode": mode,
        "median": median,
        "sd": f0.std(ddof=1),
        "iqr": upper - lower,
        "skew": (squares * standard).mean(),
        "kurtosis": (squares * squares).mean(),
        "modal_density": modal_density,
    }


def describe_modal(time: np.ndarray, f0: np.ndarray, step: float) -> dict[str, float]:
    """Return the modal frames' distribution and movement, or nothing if they are too scattered.

    Logs are natural: of hertz, of the slope in semitones a second, and of a run in seconds.
    """
    logs, lag = np.log(f0), max(1, round(_MOVEMENT_SECONDS / step))
    unbroken = time[lag:] - time[:-lag] < (lag + 0.5) * step
    if not unbroken.any():
        return {}
    change = (logs[lag:] - logs[:-lag])[unbroken]
    slope = np.median(np.abs(change)) * _SEMITONES_PER_LOG / (lag * step)
    n_runs = 1 + np.count_nonzero(np.diff(time) > 1.5 * step)
    return {
        "modal_log_mean": logs.mean(),
        "modal_log_sd": logs.std(ddof=1),
        "modal_log_base": np.percentile(logs, _BASE_PERCENTILE),
        "modal_log_slope": np.log(max(slope, _LEAST_SLOPE)),
        "modal_rise_share": (1 + np.sign(change).mean()) / 2,
        "modal_log_run": np.log(len(f0) * step / n_runs),
    }


def densities_on_grid(
    f0: np.ndarray, replicates: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return a grid, and on it the density of all frames and then of each replicate."""
    hertz = np.linspace(0.9 * f0.min(), 1.05 * f0.max(), _PLOT_POINTS)
    curves = [
        np.interp(hertz, *kernel_density(stretch), left=0, right=0) for stretch in (f0, *replicates)
    ]
    return hertz, np.array(curves, dtype=np.float32)
