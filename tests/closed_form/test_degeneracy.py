"""Constant and collinear features are named, and no others, whatever their units."""

import numpy as np
import pytest

from bayes_fvc.data.degeneracy import is_degenerate, refuse_degenerate
from bayes_fvc.errors import RefusalError

FEATURES = ("mean", "mode", "sd", "skew")
SPEAKER = np.repeat(list("abcdefghij"), 3)

any_units = pytest.mark.parametrize("units", [1, np.array([1e-12, 1e12, -1, 1e6])])
any_groups = pytest.mark.parametrize("groups", [None, SPEAKER], ids=["overall", "within"])


@pytest.fixture
def values():
    return np.random.default_rng(0).normal(100, 10, (30, 4))


@any_units
@any_groups
def test_constant_features_are_named(values, units, groups):
    values[:, 1] = 0
    values[:, 3] = np.tile([0.1 + 0.2, 0.3], 15)
    with pytest.raises(RefusalError, match="reference, 'mode' and 'skew' are constant"):
        refuse_degenerate(values * units, FEATURES, groups)


@any_units
@any_groups
def test_collinear_features_are_named_even_after_rounding(values, units, groups):
    values[:, 3] = (values[:, 0] - 0.37 * values[:, 2] + 5).round(3)
    with pytest.raises(RefusalError, match="reference, 'mean', 'sd' and 'skew' are collinear"):
        refuse_degenerate(values * units, FEATURES, groups)


@any_units
@any_groups
def test_close_correlation_and_a_distant_origin_are_accepted(values, units, groups):
    values[:, 3] = values[:, 0] + 0.01 * values[:, 3]
    assert refuse_degenerate((values + 1e9) * units, FEATURES, groups) is None


def test_a_feature_of_the_speaker_is_constant_only_within_speakers(values):
    values[:, 2] = np.repeat(values[::3, 2], 3)
    refuse_degenerate(values, FEATURES)
    order = np.random.default_rng(1).permutation(30)
    with pytest.raises(RefusalError, match="'sd' is constant within speakers"):
        refuse_degenerate(values[order], FEATURES, SPEAKER[order])


def test_the_message_says_how_many_features_are_surplus(values):
    with pytest.raises(RefusalError, match="Leave 2 of them out"):
        refuse_degenerate(values[:, [0, 0, 1, 1]], FEATURES)


def test_too_few_rows_are_not_blamed_on_the_features(values):
    with pytest.raises(RefusalError, match="has 4 rows, and needs at least 5"):
        refuse_degenerate(values[:4], FEATURES)


def test_a_stack_is_judged_by_its_least_eigenvalues_not_its_determinants():
    least = np.array([0, 0.9e-7, 1.1e-7, 1e-3, 1])[:, None, None]
    correlations = least * np.eye(6) + (1 - least)
    stack = np.concatenate([correlations * 1e-20, [np.diag([1, 1, 0, 1, 1, 1])]])
    assert is_degenerate(stack).tolist() == [True, True, False, False, False, True]
