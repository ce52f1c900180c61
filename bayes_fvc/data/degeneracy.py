"""Features that are constant or collinear, and so have no usable covariance matrix."""

from collections.abc import Sequence

import numpy as np

from bayes_fvc.errors import RefusalError

# Numbers that agree to this share of their size differ by rounding alone.
_ROUNDING = 1e-13
# The least eigenvalue of a usable correlation matrix. It is far above machine precision, because
# a column computed from others has usually been rounded on its way through a file.
_LEAST_EIGENVALUE = 1e-7
# A feature with less than this share in the flat directions is not to blame for them.
_LEAST_SHARE = 1e-5
# Beyond this, sums of squares may overflow.
_LARGEST = 1e100


def refuse_degenerate(
    values: np.ndarray, features: Sequence[str], groups: np.ndarray | None = None
) -> None:
    """Refuse `values` (row, feature) whose covariance is singular, whatever the features' units.

    With `groups`, each row's speaker, the covariance is that within speakers.
    """
    refuse_huge(values, features)
    labels = np.zeros(len(values)) if groups is None else groups
    within = "" if groups is None else " within speakers"
    n_groups = len(np.unique(labels))
    if len(values) - n_groups < len(features):
        needed = n_groups + len(features)
        each = "" if groups is None else f" of {n_groups} speakers"
        raise RefusalError(
            f"The reference has {len(values)} rows{each}, and needs at least {needed} to show how "
            f"{_listed(features)} can vary{within}. Add replicates, or use fewer features."
        )
    spread = deviations(values, labels)
    scatter = spread.T @ spread
    names = np.array(features)
    constant = names[np.diag(scatter) == 0].tolist()
    if constant:
        verb, pronoun = ("is", "it") if len(constant) == 1 else ("are", "them")
        raise RefusalError(
            f"In the reference, {_listed(constant)} {verb} constant{within}. "
            f"Leave {pronoun} out with --features."
        )
    eigenvalues, directions = np.linalg.eigh(_correlation(scatter))
    flat = directions[:, eigenvalues < _LEAST_EIGENVALUE]
    if flat.size:
        collinear = names[(flat**2).sum(axis=1) > _LEAST_SHARE].tolist()
        surplus = "one" if flat.shape[1] == 1 else flat.shape[1]
        raise RefusalError(
            f"In the reference, {_listed(collinear)} are collinear{within}: one can be computed "
            f"from the rest. Leave {surplus} of them out with --features."
        )


def refuse_huge(values: np.ndarray, features: Sequence[str]) -> None:
    """Refuse `values` (row, feature) that are too large to compute with."""
    huge = np.array(features)[(np.abs(values) > _LARGEST).any(axis=0)].tolist()
    if huge:
        raise RefusalError(
            f"There are values beyond {_LARGEST:.0e} in {_listed(huge)}. If they stand for "
            "missing measurements, remove their rows."
        )


def deviations(values: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Subtract each group's mean. What is constant in a group becomes exactly zero."""
    _, first, group, size = np.unique(
        groups, return_index=True, return_inverse=True, return_counts=True
    )
    shifted = values - values[first][group]
    shifted[np.abs(shifted) <= _ROUNDING * np.abs(values)] = 0
    totals = np.column_stack([np.bincount(group, column) for column in shifted.T])
    return shifted - (totals / size[:, None])[group]


def is_degenerate(scatter: np.ndarray) -> np.ndarray:
    """Say which matrices of a stack (matrix, feature, feature) `refuse_degenerate` would refuse."""
    correlation = _correlation(scatter)
    # The other eigenvalues multiply to less than e, so a cheap determinant clears most matrices.
    suspect = np.linalg.det(correlation) < np.e * _LEAST_EIGENVALUE
    suspect[suspect] = np.linalg.eigvalsh(correlation[suspect])[:, 0] < _LEAST_EIGENVALUE
    return suspect


def _correlation(scatter: np.ndarray) -> np.ndarray:
    variance = np.diagonal(scatter, axis1=-2, axis2=-1)
    scale = np.sqrt(np.where(variance > 0, variance, 1))
    return scatter / scale[..., :, None] / scale[..., None, :]


def _listed(features: Sequence[str]) -> str:
    *others, last = (f"'{feature}'" for feature in features)
    return f"{', '.join(others)} and {last}" if others else last
