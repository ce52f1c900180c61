"""The closed-form models against values that other people's implementations gave or confirmed."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.closed_form.poisson_gamma import log10_lr
from bayes_fvc.closed_form.two_level_normal import TwoLevelNormal
from bayes_fvc.data.table import read_table

GOLDEN = Path(__file__).parents[1] / "golden"
TOLERANCE = {"rtol": 0, "atol": 1e-8, "equal_nan": False}


def recordings(name):
    frame = pd.read_csv(GOLDEN / f"{name}.csv")
    return read_table(frame).recordings("measurements", list(frame.columns[3:]))


def scores(model, reference, items, expected):
    all_pairs = model.fit(reference, seed=0).score(items, items).log10_lr[:, :, 0]
    position = pd.Index(items.recording).get_indexer
    return all_pairs[position(expected["known"]), position(expected["questioned"])]


@pytest.mark.parametrize("name", ["balanced_p3", "unbalanced_p3", "univariate_p1", "ltf0_p6"])
def test_mvkd(name):
    expected = pd.read_csv(GOLDEN / f"{name}_expected.csv")
    found = scores(Mvkd(), recordings(f"{name}_reference"), recordings(f"{name}_items"), expected)
    assert_allclose(found, expected["log10_lr"], **TOLERANCE)


@pytest.mark.parametrize("name", ["balanced_p3", "univariate_p1", "ltf0_p6"])
def test_two_level_normal(name):
    expected = pd.read_csv(GOLDEN / f"{name}_expected.csv")
    reference, items = recordings(f"{name}_reference"), recordings(f"{name}_items")
    found = scores(TwoLevelNormal(), reference, items, expected)
    assert_allclose(found, expected["two_level_normal_exact_log10_lr"], **TOLERANCE)


def test_mvkd_leave_pair_out():
    expected = pd.read_csv(GOLDEN / "ltf0_p6_leave_pair_out_expected.csv")
    corpus = recordings("ltf0_p6_leave_pair_out")
    assert len(expected) == 900
    assert_allclose(scores(Mvkd(), corpus, corpus, expected), expected["log10_lr"], **TOLERANCE)


def test_poisson_gamma():
    expected = pd.read_csv(GOLDEN / "poisson_gamma_expected.csv")
    arguments = {name: np.array(column, float) for name, column in expected.iloc[:, :6].items()}
    assert_allclose(log10_lr(**arguments), expected["log10_lr"], **TOLERANCE)
