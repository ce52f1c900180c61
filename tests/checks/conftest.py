import pytest

import bayes_fvc as fvc


@pytest.fixture(scope="module", autouse=True)
def one_core():
    with fvc.workers(jobs=1):
        yield


@pytest.fixture(scope="session")
def varying():
    """Simulated speakers whose um varies between recordings, and whose uh does not."""
    truth = {"rate": 5.0, "speaker_cv": 0.6, "recording_cv": {"um": 0.5, "uh": 0.0}}
    return fvc.simulate("hierarchical-poisson", fvc.design("counts", ["um", "uh"], 50), truth, 1)
