"""The integral over the one speaker's value behind two samples, for many pairs and draws."""

import numpy as np

from bayes_fvc.integration.kernels import kernel


@kernel
def pair_integrals(known: tuple, questioned: tuple, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return half the quadratic of each pair's integral, and its scale, as (2, pair, draw).

    Each side is the lower triangle of a precision (sample, feature, feature, draw), a pull (sample,
    feature, draw), a term to add to the result (sample, draw), and a number that samples share if
    their precisions are equal. Consecutive pairs with the same two numbers share a factorisation.
    """
    known_precision, known_pull, known_term, known_layout = known
    questioned_precision, questioned_pull, questioned_term, questioned_layout = questioned
    _, size, draws = known_pull.shape
    result = np.empty((2, len(x), draws))
    # L D L': the diagonal holds 1 / D, the upper triangle L', and the lower triangle L D.
    factor, determinant = np.empty((size, size, draws)), np.empty(draws)
    solved, layouts = np.empty((size, draws)), (-1, -1)
    for pair in range(len(x)):
        a, b = np.uintp(x[pair]), np.uintp(y[pair])
        if layouts != (known_layout[a], questioned_layout[b]):
            layouts = (known_layout[a], questioned_layout[b])
            _factorise(known_precision[a], questioned_precision[b], factor, determinant)
        for n in range(draws):
            result[0, pair, n] = known_term[a, n] + questioned_term[b, n]
            result[1, pair, n] = determinant[n]
        for i in range(size):
            for n in range(draws):
                solved[i, n] = known_pull[a, i, n] + questioned_pull[b, i, n]
            for k in range(i):
                for n in range(draws):
                    solved[i, n] -= factor[k, i, n] * solved[k, n]
            for n in range(draws):
                result[0, pair, n] += 0.5 * solved[i, n] ** 2 * factor[i, i, n]
    return result


@kernel
def _factorise(
    first: np.ndarray, second: np.ndarray, factor: np.ndarray, scale: np.ndarray
) -> None:
    size, _, draws = factor.shape
    for n in range(draws):
        scale[n] = 1.0
    for i in range(size):
        for j in range(i + 1):
            for n in range(draws):
                factor[i, j, n] = first[i, j, n] + second[i, j, n]
            for k in range(j):
                for n in range(draws):
                    factor[i, j, n] -= factor[i, k, n] * factor[k, j, n]
            if j < i:
                for n in range(draws):
                    factor[j, i, n] = factor[i, j, n] * factor[j, j, n]
        for n in range(draws):
            factor[i, i, n] = 1 / (factor[i, i, n] + 1)  # the speaker has a prior precision of 1
            scale[n] *= factor[i, i, n]
    for n in range(draws):
        scale[n] = np.sqrt(scale[n])
