"""The rising factorial a (a + 1) ... (a + n - 1), accurate however large a is.

Differences of `gammaln` or `digamma` lose every digit for a nearly Poisson feature, whose shape a
is huge. Here the large parts of Stirling's formula cancel on paper instead.
"""

import numpy as np
from scipy.special import digamma, gammaln

# From here on, five terms of Stirling's series are exact in double precision.
_SERIES_FROM = 20.0
_LOG_GAMMA_SERIES = (1 / 1188, -1 / 1680, 1 / 1260, -1 / 360, 1 / 12)
_DIGAMMA_SERIES = (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12)


def log_relative_rise(shape: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return ln Gamma(shape + count) - ln Gamma(shape) - count ln(shape)."""
    leading = (shape + count - 0.5) * np.log1p(count / shape) - count
    return leading + (_log_gamma_remainder(shape + count) - _log_gamma_remainder(shape))


def digamma_rise(shape: np.ndarray, count: np.ndarray) -> np.ndarray:
    """Return digamma(shape + count) - digamma(shape)."""
    return np.log1p(count / shape) + (_digamma_remainder(shape + count) - _digamma_remainder(shape))


def _log_gamma_remainder(x: np.ndarray) -> np.ndarray:
    remainder = np.polyval(_LOG_GAMMA_SERIES, 1 / x**2) / x
    small = x < _SERIES_FROM
    x = x[small]
    remainder[small] = gammaln(x) - (x - 0.5) * np.log(x) + x - np.log(2 * np.pi) / 2
    return remainder


def _digamma_remainder(x: np.ndarray) -> np.ndarray:
    remainder = -0.5 / x - np.polyval(_DIGAMMA_SERIES, 1 / x**2) / x**2
    small = x < _SERIES_FROM
    x = x[small]
    remainder[small] = digamma(x) - np.log(x)
    return remainder
