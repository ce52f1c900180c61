"""Where a guard's limit lies among the reference's own trials."""

import numpy as np

# The share of true cases that a guard may refuse.
FALSE_ALARMS = 0.05


def upper_limit(values: np.ndarray) -> float:
    """Estimate the level that a new case passes with probability `FALSE_ALARMS`.

    It continues the 70th and 90th percentiles as an exponential tail. The largest few values would
    give a far less steady limit, and one odd speaker in a small reference would switch a guard off.
    """
    lower, upper = np.quantile(values, (0.7, 0.9), method="median_unbiased")
    return float(upper + (upper - lower) * np.log(0.1 / FALSE_ALARMS) / np.log(0.3 / 0.1))


def without_each_speaker(terms: np.ndarray, speaker: np.ndarray, n_speakers: int) -> np.ndarray:
    """Sum (sample, ...) terms without each speaker in turn, and last with them all.

    A case is judged by a reference that it is not in, so each trial must be too.
    """
    own = np.zeros((n_speakers + 1, *terms.shape[1:]))
    np.add.at(own, speaker, terms)
    return own.sum(axis=0) - own
