"""The three-level normal density and its gradient, compiled by numba.

A speaker's value is `root @ s` with s standard normal, so a singular between-speaker covariance
does no harm. Each recording's mean is then evidence about s: a precision, a pull (precision times
mean) and a log constant, all three of which add over recordings.

Each condition has a basis in which its recording and replicate covariances are both diagonal, so a
recording of any length needs no matrix inverse. The levels are (draw, feature, feature or 1,
condition or 1). Recordings are sorted by condition, and `edges` says where each condition starts.

Loops are written out, because numba is slow to compile array expressions.
"""

import numpy as np

from bayes_fvc.integration.kernels import kernel

_LOG_TWO_PI = np.log(2 * np.pi)


@kernel
def _matrix(level: np.ndarray, draw: int, condition: int) -> np.ndarray:
    matrix = np.empty(level.shape[1:3])
    for i, j in np.ndindex(matrix.shape):
        matrix[i, j] = level[draw, i, j, min(condition, level.shape[3] - 1)]
    return matrix


@kernel
def _add_to(level: np.ndarray, condition: int, matrix: np.ndarray) -> None:
    for i, j in np.ndindex(matrix.shape):
        level[0, i, j, min(condition, level.shape[3] - 1)] += matrix[i, j]


@kernel
def _diagonalise(recording: np.ndarray, replicate: np.ndarray, basis: np.ndarray) -> tuple:
    """Fill `basis` so that the replicate covariance W becomes I, and the recording's diagonal.

    Return that diagonal and log det W. Both levels are given as roots.
    """
    size = len(basis)
    within, whiten, log_determinant = replicate @ replicate.T, np.zeros((size, size)), 0.0
    for k in range(size):  # elimination, which leaves the inverse of W's Cholesky factor
        scale, whiten[k, k] = 1 / np.sqrt(within[k, k]), 1.0
        log_determinant += np.log(within[k, k])
        for i in range(size - 1, k - 1, -1):
            share = within[i, k] * scale**2 if i > k else 1 - scale
            for j in range(size):
                within[i, j] -= share * within[k, j]
                whiten[i, j] -= share * whiten[k, j]
    relative = whiten @ recording
    between, total = relative @ relative.T, 0.0
    for k in range(size):
        total += between[k, k]
    if not np.isfinite(total):  # a divergent step of the sampler, on which `eigh` would raise
        return np.zeros(size), np.nan
    variances, axes = np.linalg.eigh(between)
    np.dot(axes.T, whiten, basis)
    return variances, log_determinant


@kernel
def _evidence(levels: tuple, draw: int, data: tuple) -> tuple:
    """Return each sample's precision, pull and log constant, and what the gradient reuses."""
    mean, speaker, recording, replicate = levels
    centre, scatter, weight, freedom, sample, edges, log_scale = data
    size, conditions, samples = centre.shape[1], len(edges) - 1, len(log_scale)
    bases, gains = np.zeros((conditions, size, size)), np.zeros((conditions, size, size))
    outer = np.zeros((conditions, size, size, size))
    own = np.empty((2, *centre.shape))  # each recording's precisions and deviations, in its basis
    summed, constant = np.zeros((2, conditions * size, samples)), log_scale.copy()
    for c in range(conditions):
        first, end, basis = edges[c], edges[c + 1], bases[c]
        if first == end:
            continue
        variances, log_within = _diagonalise(
            _matrix(recording, draw, c), _matrix(replicate, draw, c), basis
        )
        np.dot(basis, _matrix(speaker, draw, c), gains[c])
        for k, i, j in np.ndindex(outer.shape[1:]):
            outer[c, k, i, j] = gains[c, k, i] * gains[c, k, j]
        rotated, offset = centre[first:end] @ basis.T, basis @ _matrix(mean, draw, c)
        scattered = scatter[first:end] @ (basis.T @ basis).reshape(size * size, 1)
        for r in range(first, end):
            s, noise = sample[r], 1 / weight[r]
            quadratic, determinant = scattered[r - first, 0], 1.0
            for k in range(size):
                precision = 1 / (variances[k] + noise)
                deviation = rotated[r - first, k] - offset[k, 0]
                own[0, r, k], own[1, r, k] = precision, deviation
                summed[0, c * size + k, s] += precision
                summed[1, c * size + k, s] += precision * deviation
                quadratic += precision * deviation**2
                determinant *= precision
            normaliser = (freedom[r] + 1) * (log_within + size * _LOG_TWO_PI) - np.log(determinant)
            constant[s] -= 0.5 * (quadratic + normaliser)
    precisions = outer.reshape(conditions * size, size * size).T @ summed[0]
    pulls = gains.reshape(conditions * size, size).T @ summed[1]
    return precisions.reshape(size, size, samples), pulls, constant, bases, gains, own


@kernel
def _integrate(matrix: np.ndarray, pull: np.ndarray, constant: np.ndarray) -> tuple:
    """Return each sample's log m and mean of s. The precisions become the covariances of s."""
    size, samples = pull.shape
    determinant, scale = np.ones(samples), np.empty(samples)
    for k in range(size):
        for n in range(samples):
            pivot = matrix[k, k, n] + 1  # s has a prior precision of 1
            determinant[n] *= pivot
            scale[n], matrix[k, k, n] = 1 / pivot, 1.0
        for j in range(size):
            for n in range(samples):
                matrix[k, j, n] *= scale[n]
        for i in range(size):
            if i == k:
                continue
            for n in range(samples):
                scale[n], matrix[i, k, n] = matrix[i, k, n], 0.0
            for j in range(size):
                for n in range(samples):
                    matrix[i, j, n] -= scale[n] * matrix[k, j, n]
    value, latent = np.empty(samples), np.zeros((size, samples))
    for i, j in np.ndindex(size, size):
        for n in range(samples):
            latent[i, n] += matrix[i, j, n] * pull[j, n]
    for n in range(samples):
        quadratic = 0.0
        for i in range(size):
            quadratic += latent[i, n] * pull[i, n]
        value[n] = constant[n] + 0.5 * (quadratic - np.log(determinant[n]))
    return value, latent


@kernel
def log_marginal(*arrays: np.ndarray) -> tuple:
    """Return each sample's log m under one draw of the four levels, and what `gradient` reuses."""
    mean, speaker, recording, replicate = arrays[:4]
    levels = (mean.copy(), speaker.copy(), recording.copy(), replicate.copy())  # now contiguous
    matrix, pull, constant, bases, gains, own = _evidence(levels, np.intp(0), arrays[4:])
    value, latent = _integrate(matrix, pull, constant)
    return value, matrix, latent, bases, gains, own


@kernel
def gradient(*arrays: np.ndarray) -> tuple:
    """Return the gradient by each level of the sum of the samples' log m, each times its share.

    The arguments are those of `log_marginal`, then its further results, then the shares.
    """
    mean, speaker, recording, replicate, _, scatter, weight, freedom, sample, edges, _ = arrays[:11]
    covariance, latent, bases, gains, own, shares = arrays[11:]
    by_mean, by_speaker = np.zeros(mean.shape), np.zeros(speaker.shape)
    by_recording, by_replicate = np.zeros(recording.shape), np.zeros(replicate.shape)
    size, samples = latent.shape
    uncertain, residual = np.empty((size, size, samples)), np.empty(size)
    for c in range(len(bases)):
        basis, gain = bases[c], gains[c]
        fitted = gain @ latent
        spread = (gain @ covariance.reshape(size, size * samples)).reshape(size, size, samples)
        for k in range(size):
            np.dot(gain, spread[k], uncertain[k])
        # In the condition's basis, where the covariances' gradients are doubled for their roots.
        of_mean, of_speaker = np.zeros((size, 1)), np.zeros((size, size))
        of_recording, of_replicate = np.zeros((size, size)), np.zeros((size, size))
        total_scatter = np.zeros((size, size))
        for r in range(np.uintp(edges[c]), np.uintp(edges[c + 1])):
            s, noise = np.uintp(sample[r]), 1 / weight[r]
            share = shares[s]
            for k in range(size):
                residual[k] = own[0, r, k] * (own[1, r, k] - fitted[k, s])
            for k in range(size):
                pulled, precision = share * residual[k], share * own[0, r, k]
                of_mean[k, 0] += pulled
                of_recording[k, k] -= precision
                of_replicate[k, k] -= precision * noise + share * freedom[r]
                for j in range(size):
                    term = pulled * residual[j] + precision * own[0, r, j] * uncertain[k, j, s]
                    of_recording[k, j] += term
                    of_replicate[k, j] += term * noise
                    of_speaker[k, j] += pulled * latent[j, s] - precision * spread[k, j, s]
                    total_scatter[k, j] += share * scatter[r, np.uintp(k * size + j)]
        recording_root = basis @ _matrix(recording.copy(), np.intp(0), c)
        replicate_root = basis @ _matrix(replicate.copy(), np.intp(0), c)
        _add_to(by_mean, c, basis.T @ of_mean)
        _add_to(by_speaker, c, basis.T @ of_speaker)
        _add_to(by_recording, c, basis.T @ (of_recording @ recording_root))
        for summand in (of_replicate, basis @ total_scatter @ basis.T):
            _add_to(by_replicate, c, basis.T @ (summand @ replicate_root))
    return by_mean, by_speaker, by_recording, by_replicate


@kernel
def sample_evidence(levels: tuple, data: tuple) -> tuple:
    """Return the samples' precision, pull, log constant and log m, with draws on the last axis."""
    draws, size, samples = len(levels[0]), data[0].shape[1], len(data[-1])
    precisions, pulls = np.empty((samples, size, size, draws)), np.empty((samples, size, draws))
    constants, values = np.empty((samples, draws)), np.empty((samples, draws))
    for draw in range(draws):
        precision, pull, constant, _, _, _ = _evidence(levels, draw, data)
        value, _ = _integrate(precision.copy(), pull, constant)
        for s in range(samples):
            constants[s, draw], values[s, draw] = constant[s], value[s]
            for i in range(size):
                pulls[s, i, draw] = pull[i, s]
                for j in range(i + 1):
                    precisions[s, i, j, draw] = precision[i, j, s]
    return precisions, pulls, constants, values
