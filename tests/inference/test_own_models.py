"""Users' models and priors that compiled code, which checks no bounds, must never misread."""

from dataclasses import replace

import numpy as np
import pytest

import bayes_fvc as fvc
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.kernel_ops import MoveRows


def corpus(kind, features):
    design = fvc.design(kind, features, 6, rows=3, conditions=("a", "b", "c"))
    values = np.random.default_rng(0).poisson(20, design.values.shape).astype(float)
    return replace(design, values=values)


def with_levels(**changes):
    class Changed(fvc.HierarchicalLtf0):
        def levels(self, xp, theta, shape):
            return replace(super().levels(xp, theta, shape), **changes)

    return Changed()


@pytest.mark.parametrize(
    "constant", [{"mean": np.full((1, 2, 1), 0.2)}, {"recording": np.eye(2)[None, :, :, None]}]
)
def test_a_constant_level_serves_every_draw(constant):
    model, recordings = with_levels(**constant), corpus("measurements", ["x", "y"])
    rng = np.random.default_rng(1)
    draws = [model.choose_parameters(recordings, {}, rng)["measurements"] for _ in range(3)]
    theta = {name: np.array([each[name] for each in draws]) for name in draws[0]}
    data = model.observe(recordings, recordings.conditions)
    singly = [
        model.log_marginal(NUMPY, {name: each[[draw]] for name, each in theta.items()}, data)
        for draw in range(3)
    ]
    np.testing.assert_allclose(model.log_marginal(NUMPY, theta, data), np.hstack(singly))


@pytest.mark.parametrize("shape", [(1, 2, 1, 1), (1, 2, 2, 2), (2, 2)])
def test_a_level_of_another_shape_is_refused(shape):
    with pytest.raises(fvc.RefusalError, match=r"level 'speaker' has the shape"):
        with_levels(speaker=np.ones(shape)).fit(corpus("measurements", ["x", "y"]), 0)


class ByRecording(fvc.MarginalCountModel):
    def default_priors(self):
        return {"rate": fvc.Prior("HalfNormal", sigma=1.0)}

    def log_density(self, xp, theta, rows):
        return xp.sum_by(-theta.rate * rows.minutes, rows.recording)

    def simulate(self, rng, theta, design):
        return design.values


class ByFeature(fvc.HierarchicalPoisson):
    def default_priors(self):
        return super().default_priors() | {"odd": fvc.Prior("Normal", "feature", mu=0.0, sigma=1.0)}


@pytest.mark.parametrize("model", [ByRecording(), ByFeature()])
def test_a_density_of_another_shape_is_refused(model):
    with pytest.raises(fvc.RefusalError, match="not one value for each speaker and draw"):
        model.fit(corpus("counts", ["um"]), 0)


def test_a_row_out_of_range_is_never_read():
    with pytest.raises(IndexError):
        MoveRows.function(np.ones(2), np.array([2]), np.array([0]), np.array(1))


def test_an_improper_prior_is_refused():
    model = fvc.HierarchicalPoisson(priors={"rate": fvc.Prior("Gamma", alpha=-0.5, beta=2)})
    with pytest.raises(fvc.RefusalError, match=r"rejects the prior Gamma.*'rate': alpha > 0"):
        model.fit(corpus("counts", ["um"]), 0)
