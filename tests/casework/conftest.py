import pytest

import bayes_fvc as fvc
from tests.casework import corpora


@pytest.fixture(scope="session")
def plain_counts():
    return fvc.fit(corpora.counts(), "poisson-gamma", population="Simulated speakers")


@pytest.fixture(scope="session")
def plain_f0():
    return fvc.fit(corpora.f0(), "two-level-normal")


@pytest.fixture(scope="session")
def fused():
    return fvc.fit([corpora.counts(), corpora.f0()], "poisson-gamma+two-level-normal")
