"""Simulation-based calibration, and the band that judges it."""

import numpy as np
import pytest
from matplotlib.figure import Figure

import bayes_fvc as fvc
from bayes_fvc.checks import sbc
from bayes_fvc.checks.uniformity import cumulative_counts, simultaneous_band, uniformity_p_values
from bayes_fvc.closed_form.poisson_gamma import log10_lr
from bayes_fvc.inference.model import SampledModel

DESIGN = fvc.design("counts", ["um"], 12)


def test_the_band_holds_uniform_ranks_and_not_overconfident_ones():
    rng = np.random.default_rng(1)
    ranks = rng.integers(100, size=(100, 3000))
    lowest, highest = simultaneous_band(100, 0.99)
    counts = cumulative_counts(ranks)
    outside = ((counts < lowest) | (counts > highest)).any(axis=1)
    assert 0.004 < outside.mean() < 0.016
    assert (outside == (uniformity_p_values(ranks) <= 0.01)).all()
    too_narrow = (rng.normal(0, 0.6, (400, 1, 99)) < rng.normal(size=(400, 1, 1))).sum(axis=2)
    assert uniformity_p_values(too_narrow) < 0.01


def test_the_true_lr_is_carnes_equation():
    model = fvc.HierarchicalPoisson(recording_level=False)
    pair = fvc.design("counts", ["um"], 1)
    pair.values[:, 0] = [3, 5, 9, 2]
    truth = {"um": {"rate": 4.0, "speaker_cv": 0.5, "condition_effect": [0.0]}}
    found = sbc.true_log10_lr(model, truth, {}, ("",), pair.take([0]), pair.take([1]))
    alpha, beta, *totals = (np.array([each]) for each in (4.0, 1.0, 8.0, 2.0, 11.0, 2.0))
    assert found == pytest.approx(log10_lr(alpha, beta, *totals).item(), abs=1e-4)


def test_a_small_run_is_calibrated():
    result = fvc.simulation_based_calibration("hierarchical-poisson", DESIGN, 12, seed=1)
    assert len(result.ranks) == 12 and not result.failures
    assert len(result.summary) == 4 and result.summary["inside_band"].all()
    assert result.coverage >= 8 / 12  # a 90% interval does worse once in 230 runs
    assert len(result.plot(Figure().subplots()).lines) == 4


def test_a_wrong_simulator_is_caught_and_failures_are_kept(monkeypatch):
    simulate, fit, calls = fvc.HierarchicalPoisson.simulate, SampledModel.fit, []

    def failing_once(*arguments):
        calls.append(arguments)
        if len(calls) == 1:
            raise fvc.RefusalError("It diverged.")
        return fit(*arguments)

    monkeypatch.setattr(fvc.HierarchicalPoisson, "simulate", lambda *given: 3 * simulate(*given))
    monkeypatch.setattr(SampledModel, "fit", failing_once)
    result = fvc.simulation_based_calibration("hierarchical-poisson", DESIGN, 5, seed=1)
    assert not result.summary.loc["um: rate", "inside_band"]
    assert [(each["corpus"], each["reason"]) for each in result.failures] == [(0, "It diverged.")]
    assert result.to_dict()["n_corpora"] == 5 and "1 failed" in repr(result)


def test_refusals():
    with pytest.raises(fvc.RefusalError, match="hierarchical"):
        fvc.simulation_based_calibration("poisson-gamma", DESIGN)
    with pytest.raises(fvc.RefusalError, match="design is for counts"):
        fvc.simulation_based_calibration("hierarchical-ltf0", DESIGN)
