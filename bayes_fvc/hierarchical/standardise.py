"""Measurements to and from the scale on which they are modelled as normal.

Each feature passes through asinh(x / knee), or stays linear, and the features are then centred
and decorrelated in their order. Every constant scales with the data, so units do not matter.
"""

import numpy as np

from bayes_fvc.data.columns import LOG_SCALE_FEATURES, LONG_TAILED_FEATURES
from bayes_fvc.data.degeneracy import refuse_degenerate
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.inference.draws import Constants

# With its knee this far below the typical value, asinh is the log, except that it survives a zero.
_LOG_KNEE = 0.05


def fit_constants(reference: Recordings) -> Constants:
    """Choose each feature's transform, and the centring and decorrelation that follow it."""
    values = reference.values
    refuse_degenerate(values, reference.features)
    if reference.n_rows.max() > 1:
        refuse_degenerate(
            values, reference.features, reference.speaker_index[reference.row_recording]
        )
    knee = knees(reference)
    bent = bend(values, knee)
    root = np.linalg.cholesky(np.atleast_2d(np.cov(bent, rowvar=False)))
    return {
        "knee": knee,
        "centre": bent.mean(axis=0),
        "root": root,
        "typical_exposure": np.array(np.median(reference.exposure)),
    }


def neutral_constants(design: Recordings) -> Constants:
    """Return the constants that leave values as they are."""
    size = len(design.features)
    return {
        "knee": np.zeros(size),
        "centre": np.zeros(size),
        "root": np.eye(size),
        "typical_exposure": np.array(np.median(design.exposure)),
    }


def standardise(values: np.ndarray, constants: Constants) -> np.ndarray:
    """Map (row, feature) measurements to the modelled scale."""
    centred = bend(values, constants["knee"]) - constants["centre"]
    return np.linalg.solve(constants["root"], centred.T).T


def restore(standard: np.ndarray, constants: Constants) -> np.ndarray:
    """Reverse `standardise`."""
    knee = constants["knee"]
    values = standard @ constants["root"].T + constants["centre"]
    values[:, knee > 0] = np.sinh(values[:, knee > 0]) * knee[knee > 0]
    return values


def log_jacobian(values: np.ndarray, constants: Constants) -> np.ndarray:
    """Return each row's log Jacobian of `standardise`."""
    knee = constants["knee"]
    bending = np.log(np.hypot(values[:, knee > 0], knee[knee > 0])).sum(axis=1)
    return -bending - np.log(np.diag(constants["root"])).sum()


def bend(values: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """Apply each feature's transform. A knee of 0 stands for none."""
    return np.where(knee > 0, np.arcsinh(values / np.where(knee > 0, knee, 1.0)), values)


def knees(reference: Recordings) -> np.ndarray:
    """Choose each feature's knee from its name and its values."""
    return np.array(list(map(_knee, reference.features, reference.values.T)))


def _knee(feature: str, values: np.ndarray) -> float:
    typical = float(np.median(np.abs(values)))
    if feature in LOG_SCALE_FEATURES and values.min() >= 0:
        return _LOG_KNEE * typical
    # Kurtosis goes below zero when it is given as excess, and keeps its long tail.
    if feature in (*LONG_TAILED_FEATURES, "kurtosis"):
        return typical
    return 0.0
