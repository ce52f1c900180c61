"""Measurements to and from the scale on which they are modelled as normal.

Each feature passes through asinh(x / knee), or stays linear, and the features are then centred
and decorrelated in their order. Every constant scales with the data, so units do not matter.
"""

import numpy as np

from bayes_fvc.data.degeneracy import refuse_degenerate
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import bend, knees
from bayes_fvc.inference.draws import Constants


def fit_constants(reference: Recordings) -> Constants:
    """Choose each feature's transform, and the centring and decorrelation that follow it."""
    values = reference.values
    refuse_degenerate(values, reference.features)
    if reference.n_rows.max() > 1:
        refuse_degenerate(values, reference.features, reference.row_speaker)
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
    return unbend(standard @ constants["root"].T + constants["centre"], constants["knee"])


def unbend(bent: np.ndarray, knee: np.ndarray) -> np.ndarray:
    """Reverse `bend` for (..., feature) values."""
    return np.where(knee > 0, np.sinh(np.where(knee > 0, bent, 0.0)) * knee, bent)


def log_jacobian(values: np.ndarray, constants: Constants) -> np.ndarray:
    """Return each row's log Jacobian of `standardise`."""
    knee = constants["knee"]
    bending = np.log(np.hypot(values[:, knee > 0], knee[knee > 0])).sum(axis=1)
    return -bending - np.log(np.diag(constants["root"])).sum()
