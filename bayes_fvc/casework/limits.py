"""Where a guard's limit lies among the reference's own trials."""

import numpy as np

# The share of true cases that a guard may refuse.
FALSE_ALARMS = 0.05


def upper_limit(values: np.ndarray, n_speakers: int) -> float:
    """Return the level that a new speaker passes with probability `FALSE_ALARMS`.

    With under 19 speakers even the largest value is passed too often, so the limit goes on
    beyond it, as for an exponential tail.
    """
    too_often = np.log(1 / ((n_speakers + 1) * FALSE_ALARMS))
    median = np.median(values)
    tail = (values[values >= median] - median).mean()
    return float(np.quantile(values, 1 - FALSE_ALARMS, method="weibull") + tail * max(too_often, 0))


def implied_limit(values: np.ndarray) -> float:
    """Return the same level from the median and the 80th percentile, for an exponential tail."""
    median, upper = np.quantile(values, (0.5, 0.8), method="weibull")
    return float(upper + (upper - median) * np.log(0.2 / FALSE_ALARMS) / np.log(0.5 / 0.2))


def without_each_speaker(terms: np.ndarray, speaker: np.ndarray, n_speakers: int) -> np.ndarray:
    """Sum (sample, ...) terms without each speaker in turn, and last with them all.

    A case is judged by a reference that it is not in, so each trial must be too.
    """
    own = np.zeros((n_speakers + 1, *terms.shape[1:]))
    np.add.at(own, speaker, terms)
    return own.sum(axis=0) - own
