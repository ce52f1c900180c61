"""The three-level normal density, its gradient and its pair scores, compiled by numba.

A speaker's value is `root @ s` with s standard normal, so a singular between-speaker covariance
does no harm. Each recording's mean is then evidence about s: a precision, a pull (precision times
mean) and a log constant, all three of which add over recordings.

Matrices are small and many, so the batch is the last axis and every inner loop runs along it.
"""

import numpy as np
from numba import njit

_kernel = njit(cache=True, nogil=True, error_model="numpy", fastmath={"contract", "arcp", "nsz"})
_LOG_TWO_PI = np.log(2 * np.pi)


@_kernel
def _product(a: np.ndarray, b: np.ndarray, flip_a: bool, flip_b: bool) -> np.ndarray:
    """Multiply each matrix of `a` by that of `b`, either transposed by its flag."""
    rows, inner = (a.shape[1], a.shape[0]) if flip_a else (a.shape[0], a.shape[1])
    result = np.zeros((rows, b.shape[0] if flip_b else b.shape[1], a.shape[2]))
    for i in range(rows):
        for j in range(result.shape[1]):
            for k in range(inner):
                a0, a1 = (k, i) if flip_a else (i, k)
                b0, b1 = (j, k) if flip_b else (k, j)
                for n in range(a.shape[2]):
                    result[i, j, n] += a[a0, a1, n] * b[b0, b1, n]
    return result


@_kernel
def _invert(matrix: np.ndarray) -> np.ndarray:
    """Invert positive definite matrices in place, and return their log determinants."""
    size, _, batch = matrix.shape
    determinant, scale = np.ones(batch), np.empty(batch)
    for k in range(size):
        for n in range(batch):
            determinant[n] *= matrix[k, k, n]
            scale[n] = 1 / matrix[k, k, n]
            matrix[k, k, n] = 1.0
        for j in range(size):
            for n in range(batch):
                matrix[k, j, n] *= scale[n]
        for i in range(size):
            if i == k:
                continue
            for n in range(batch):
                scale[n] = matrix[i, k, n]
                matrix[i, k, n] = 0.0
            for j in range(size):
                for n in range(batch):
                    matrix[i, j, n] -= scale[n] * matrix[k, j, n]
    for n in range(batch):
        determinant[n] = np.log(determinant[n])
    return determinant


@_kernel
def _take(batch: np.ndarray, which: np.ndarray) -> np.ndarray:
    taken = np.empty((batch.shape[0], batch.shape[1], len(which)))
    for i in range(batch.shape[0]):
        for j in range(batch.shape[1]):
            for n in range(len(which)):
                taken[i, j, n] = batch[i, j, np.uintp(which[n])]
    return taken


@_kernel
def _sum_by(batch: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros((batch.shape[0], batch.shape[1], groups))
    for n in range(len(group)):
        target = np.uintp(group[n])
        for i in range(batch.shape[0]):
            for j in range(batch.shape[1]):
                sums[i, j, target] += batch[i, j, n]
    return sums


@_kernel
def _integrate(
    precision: np.ndarray, pull: np.ndarray, quadratic: np.ndarray, determinant: np.ndarray
) -> None:
    """Integrate s out: log m is the constant plus (quadratic - log determinant) / 2.

    The lower triangle of `precision`, and `pull`, are used up.
    """
    size, _, batch = precision.shape
    for n in range(batch):
        quadratic[n], determinant[n] = 0.0, 1.0
    for k in range(size):
        for n in range(batch):
            pivot = precision[k, k, n] + 1  # s has a prior precision of 1
            determinant[n] *= pivot
            precision[k, k, n] = 1 / pivot
        for n in range(batch):
            quadratic[n] += pull[k, 0, n] ** 2 * precision[k, k, n]
        for i in range(k + 1, size):
            for n in range(batch):
                precision[k, i, n] = precision[i, k, n] * precision[k, k, n]
            for n in range(batch):
                pull[i, 0, n] -= precision[k, i, n] * pull[k, 0, n]
            for j in range(k + 1, i + 1):
                for n in range(batch):
                    precision[i, j, n] -= precision[k, i, n] * precision[j, k, n]


@_kernel
def _recording_evidence(levels: tuple, data: tuple) -> tuple:
    """Return each recording's evidence about s, and the pieces that the gradient reuses."""
    mean, root, recording_cov, replicate_cov = levels  # batched by condition
    centre, scatter, weight, freedom, condition = data  # batched by recording
    size, _, batch = centre.shape
    inverse, deviation = np.empty((size, size, batch)), np.empty((size, 1, batch))
    for i in range(size):
        for n in range(batch):
            deviation[i, 0, n] = centre[i, 0, n] - mean[i, 0, np.uintp(condition[n])]
        for j in range(size):
            for n in range(batch):
                c = np.uintp(condition[n])
                inverse[i, j, n] = recording_cov[i, j, c] + replicate_cov[i, j, c] / weight[n]
    log_determinant = _invert(inverse)
    within = replicate_cov.copy()
    within_log_determinant = _invert(within)
    roots = _take(root, condition)
    gain = _product(inverse, roots, False, False)
    scaled = _product(inverse, deviation, False, False)
    constant = _product(deviation, scaled, True, False)
    for i in range(size):
        for j in range(size):
            for n in range(batch):
                constant[0, 0, n] += within[i, j, np.uintp(condition[n])] * scatter[i, j, n]
    for n in range(batch):
        constant[0, 0, n] = -0.5 * (
            constant[0, 0, n]
            + log_determinant[n]
            + freedom[n] * within_log_determinant[condition[n]]
            + (freedom[n] + 1) * size * _LOG_TWO_PI
        )
    precision, pull = _product(roots, gain, True, False), _product(gain, deviation, True, False)
    return (precision, pull, constant), (inverse, gain, scaled, within)


@_kernel
def _sample_evidence(evidence: tuple, sample: np.ndarray) -> tuple:
    precision, pull, constant = evidence
    samples = sample[-1] + 1
    return (
        _sum_by(precision, sample, samples),
        _sum_by(pull, sample, samples),
        _sum_by(constant, sample, samples),
    )


@_kernel
def _log_marginal(precision: np.ndarray, pull: np.ndarray, constant: np.ndarray) -> np.ndarray:
    value, determinant = np.empty(constant.shape[2]), np.empty(constant.shape[2])
    _integrate(precision.copy(), pull.copy(), value, determinant)
    for n in range(len(value)):
        value[n] = constant[0, 0, n] + 0.5 * (value[n] - np.log(determinant[n]))
    return value


@_kernel
def sample_evidence(levels: tuple, data: tuple, sample: np.ndarray) -> tuple:
    """Return each sample's precision, pull, log constant and log m."""
    precision, pull, constant = _sample_evidence(_recording_evidence(levels, data)[0], sample)
    return precision, pull, constant, _log_marginal(precision, pull, constant)


@_kernel
def value_and_gradient(
    levels: tuple, data: tuple, sample: np.ndarray, included: np.ndarray
) -> tuple:
    """Return each sample's log m, and the gradient by `levels` of their `included` sum."""
    _, scatter, weight, freedom, condition = data
    evidence, (inverse, gain, scaled, within) = _recording_evidence(levels, data)
    precision, pull, constant = _sample_evidence(evidence, sample)
    value = _log_marginal(precision, pull, constant)
    size, _, conditions = within.shape
    for i in range(size):
        for n in range(len(value)):
            precision[i, i, n] += 1
    _invert(precision)
    latent = _take(_product(precision, pull, False, False), sample)
    spread = _product(gain, _take(precision, sample), False, False)
    explained = _product(gain, latent, False, False)
    uncertain = _product(spread, gain, False, True)

    by_mean, by_root = np.zeros((size, 1, conditions)), np.zeros((size, size, conditions))
    by_recording, by_replicate = np.zeros_like(by_root), np.zeros_like(by_root)
    total_scatter, total_freedom = np.zeros_like(by_root), np.zeros(conditions)
    residual = np.empty(size)
    for n in range(len(sample)):
        c, share = np.uintp(condition[n]), included[sample[n]]
        total_freedom[c] += share * freedom[n]
        for i in range(size):
            residual[i] = scaled[i, 0, n] - explained[i, 0, n]
            by_mean[i, 0, c] += share * residual[i]
        for i in range(size):
            for j in range(size):
                outer = residual[i] * residual[j] + uncertain[i, j, n]
                by_covariance = 0.5 * share * (outer - inverse[i, j, n])
                by_recording[i, j, c] += by_covariance
                by_replicate[i, j, c] += by_covariance / weight[n]
                by_root[i, j, c] += share * (residual[i] * latent[j, 0, n] - spread[i, j, n])
                total_scatter[i, j, c] += share * scatter[i, j, n]
    sandwich = _product(within, _product(total_scatter, within, False, False), False, False)
    for i in range(size):
        for j in range(size):
            for k in range(conditions):
                by_replicate[i, j, k] += 0.5 * (
                    sandwich[i, j, k] - total_freedom[k] * within[i, j, k]
                )
    return value, by_mean, by_root, by_recording, by_replicate


@_kernel
def pair_integrals(known: tuple, questioned: tuple, x: np.ndarray, y: np.ndarray) -> tuple:
    """Return the quadratic and the determinant of each pair's integral, as (pair, draw).

    Each side is a precision (sample, feature, feature, draw) and a pull (sample, feature, draw).
    """
    (known_precision, known_pull), (questioned_precision, questioned_pull) = known, questioned
    _, size, draws = known_pull.shape
    quadratic, determinant = np.empty((len(x), draws)), np.empty((len(x), draws))
    precision, pull = np.empty((size, size, draws)), np.empty((size, 1, draws))
    for pair in range(len(x)):
        a, b = np.uintp(x[pair]), np.uintp(y[pair])
        for i in range(size):
            for n in range(draws):
                pull[i, 0, n] = known_pull[a, i, n] + questioned_pull[b, i, n]
            for j in range(i + 1):
                for n in range(draws):
                    precision[i, j, n] = (
                        known_precision[a, i, j, n] + questioned_precision[b, i, j, n]
                    )
        _integrate(precision, pull, quadratic[pair], determinant[pair])
    return quadratic, determinant
