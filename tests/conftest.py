"""Simulated corpora and fits that several test modules share. Each model compiles once."""

import os

os.environ.setdefault("TQDM_DISABLE", "1")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import pytest

import bayes_fvc as fvc
from tests.truths import COUNT_TRUTH, F0_TRUTH, count_design, f0_design


@pytest.fixture(scope="session")
def simulated_counts():
    return fvc.simulate("hierarchical-poisson", count_design(), COUNT_TRUTH, seed=1)


@pytest.fixture(scope="session")
def count_system(simulated_counts):
    return fvc.fit(simulated_counts, "hierarchical-poisson", seed=1)


@pytest.fixture(scope="session")
def simulated_f0():
    return fvc.simulate("hierarchical-ltf0", f0_design(), F0_TRUTH, seed=1)


@pytest.fixture(scope="session")
def f0_system(simulated_f0):
    return fvc.fit(simulated_f0, "hierarchical-ltf0", features="f1,f2", seed=1)
