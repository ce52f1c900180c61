"""Posteriors against independent answers, and the diagnostics that gate them."""

from dataclasses import replace

import arviz_stats as azs
import numpy as np
import nutpie
import pytest
import xarray as xr
from numba.core import event

import bayes_fvc as fvc
from bayes_fvc.inference import sampling
from bayes_fvc.inference.compiled import pymc_model
from bayes_fvc.inference.nuts import run_nuts
from bayes_fvc.inference.problem import Omission
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.systems.specs import resolve
from tests.inference.latent_model import latent_model
from tests.truths import COUNT_TRUTH, F0_TRUTH


def small_corpus(seed=3, speakers=30):
    design = fvc.design("counts", ["um"], speakers, recordings=3, rows=3)
    truth = {"rate": 5.0, "speaker_cv": 0.7, "recording_cv": 0.5}
    return fvc.simulate("hierarchical-poisson", design, truth, seed)


def test_the_marginal_posterior_is_that_of_the_model_with_its_latent_rates_sampled():
    system = fvc.fit(small_corpus(), "hierarchical-poisson")
    ours = system.to_xarray()["posterior"].to_dataset()
    latent = nutpie.compile_pymc_model(latent_model(system.corpus[0]))
    theirs = nutpie.sample(latent, draws=2000, chains=4, seed=1, progress_bar=False)[
        "posterior"
    ].to_dataset()
    for name in ("rate", "speaker_cv", "recording_cv"):
        for method, statistic in (("mean", xr.DataArray.mean), ("sd", xr.DataArray.std)):
            error = np.hypot(
                *(azs.mcse(each[name], method=method).item() for each in (ours, theirs))
            )
            assert statistic(ours[name]).item() == pytest.approx(
                statistic(theirs[name]).item(), abs=4 * error
            )


def assert_recovered(draws, truth):
    distance = np.abs(draws.mean(axis=0) - truth) / draws.std(axis=0)
    assert distance.max() < 3.5


def test_count_parameters_are_recovered(count_system):
    for feature, fit in count_system.fits[0].fits.items():
        for name, truth in COUNT_TRUTH.items():
            draws = fit.draws.theta[name]
            assert_recovered(draws, truth[feature] if isinstance(truth, dict) else truth)
            assert draws.std(axis=0).max() < 0.25 * np.abs(draws.mean(axis=0)).max()


def test_covariances_and_shifts_are_recovered(f0_system):
    fit = f0_system.fits[0]
    model, root = fit.model, fit.constants["root"]
    data = model.observe(fit.reference, fit.reference.conditions)
    truth = {name: np.array([value]) for name, value in F0_TRUTH.items()}
    found, expected = (
        model._kernel_levels(NUMPY, theta, data)
        for theta in (fit.fits["measurements"].draws.theta, truth)
    )
    means = np.einsum("ij,djkc->dikc", root, found[0]) + fit.constants["centre"][:, None, None]
    assert_recovered(means, expected[0][0])
    for roots in zip(found[1:], expected[1:], strict=True):
        covariance, true = (np.einsum("dijc,dkjc->dikc", each, each) for each in roots)
        on_table_scale = np.einsum("ij,djkc,lk->dilc", root, covariance, root)
        assert_recovered(on_table_scale, true[0])
        assert on_table_scale.std(axis=0).max() < 0.3 * true.max()


def test_multinomial_parameters_are_recovered():
    truth = {
        "rate": 9.0,
        "speaker_cv": 0.5,
        "recording_cv": 0.25,
        "preference": -0.5,
        "preference_speaker_sd": 1.1,
        "preference_recording_spread": 0.3,
    }
    design = fvc.design("counts", ["um", "uh"], 60, recordings=3)
    table = fvc.simulate("hierarchical-multinomial", design, truth, seed=2)
    for fit in fvc.fit(table, "hierarchical-multinomial").fits[0].fits.values():
        for name in truth.keys() & fit.draws.theta.keys():
            assert_recovered(fit.draws.theta[name], truth[name])
            assert fit.draws.theta[name].std() < 0.4 * abs(truth[name])


def draws_of(table, **settings):
    return fvc.fit(table, "hierarchical-poisson", **settings).fits[0].fits["um"].draws


def test_the_seed_alone_decides_the_draws():
    table = small_corpus()
    with fvc.workers(jobs=1):
        alone = draws_of(table, seed=5).theta["rate"]
    with fvc.workers(jobs=3):
        np.testing.assert_array_equal(draws_of(table, seed=5).theta["rate"], alone)
    assert not np.array_equal(draws_of(table, seed=6).theta["rate"], alone)


def test_a_fit_that_fails_is_sampled_harder(monkeypatch):
    # Steps this long diverge, which the next attempt's do not.
    monkeypatch.setattr(sampling, "EFFORT", ((0.02, 150), *sampling.EFFORT[1:]))
    diagnostics = draws_of(small_corpus()).diagnostics
    assert diagnostics["attempts"] > 1
    assert diagnostics["divergences"] == 0
    assert diagnostics["max_rhat"] <= 1.01


def test_a_fit_that_still_fails_gives_no_lr(monkeypatch):
    monkeypatch.setattr(sampling, "EFFORT", ((0.02, 150), (0.02, 150)))
    with pytest.raises(fvc.RefusalError, match=r"'um' still fails its diagnostics.*gives no LR"):
        draws_of(small_corpus())


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"max_rhat": 1.02}, "R-hat"),
        ({"max_rhat": np.nan}, "R-hat"),
        ({"min_ess_tail": 399}, "effective"),
        ({"divergences": 1}, "divergences"),
    ],
)
def test_each_diagnostic_is_a_gate(change, fault):
    good = {"max_rhat": 1.0, "min_ess_bulk": 900, "min_ess_tail": 900, "divergences": 0}
    assert sampling.failures(good, sampling.MAX_RHAT) == []
    (found,) = sampling.failures(good | change, sampling.MAX_RHAT)
    assert fault in found


def test_a_new_table_with_other_sizes_compiles_nothing(count_system):
    design = fvc.design("counts", ["like"], 12, conditions=("a", "b", "c"))
    table = fvc.simulate("hierarchical-poisson", design, {"rate": 2.0})
    with event.install_recorder("numba:run_pass") as passes:
        fvc.fit(table, "hierarchical-poisson")
    assert not passes.buffer


@pytest.mark.parametrize("model", ["hierarchical-poisson", "hierarchical-multinomial"])
def test_the_sampler_sees_the_scoring_density_under_a_mixture_of_omissions(model):
    rng = np.random.default_rng(0)
    rows = rng.integers(1, 4, 24)
    design = fvc.design(
        "counts", ["um", "uh"], 6, 2, rows, rng.uniform(9, 60, rows.sum()), ("a", "b")
    )
    reference = replace(design, values=rng.poisson(4, design.values.shape).astype(float))
    whole = resolve(model).models[0].problems(reference, {})[-1]
    omission, grid = Omission([[0], [2, 4]], np.array([0.5, -9.0])), whole.factor.grid()
    posterior = replace(whole, omission=omission).posterior(grid)
    point = rng.uniform(0.2, 0.6, (1, posterior.size))
    density, gradient, records = posterior.evaluate(point)
    _, theta, by_speaker = posterior.unpack(records)
    expected = whole.factor.log_marginal(NUMPY, theta, whole.data | grid)[:, 0]
    np.testing.assert_allclose(by_speaker[0], expected, rtol=1e-10)
    plain, *_ = whole.posterior(grid).evaluate(point)
    mixed = np.logaddexp(0.5 - expected[0], -9.0 - expected[2] - expected[4])
    assert density[0] - plain[0] == pytest.approx(mixed)
    steps = 1e-5 * np.eye(posterior.size)
    differences = posterior.evaluate(point + steps)[0] - posterior.evaluate(point - steps)[0]
    np.testing.assert_allclose(gradient[0], differences / 2e-5, atol=1e-5)


def test_a_class_that_is_edited_is_sampled_as_it_now_stands(monkeypatch):
    class Edited(fvc.HierarchicalPoisson):
        speed = 1.0

        def speaker_nodes(self, xp, theta, grid):
            latent, log_weight = super().speaker_nodes(xp, theta, grid)
            return latent + np.log(self.speed), log_weight

    reference = fvc.read_table(small_corpus()).recordings("counts")

    def rate():
        return Edited().fit(reference, 0, leave_out=False).fits["um"].draws.theta["rate"].mean()

    before = rate()
    monkeypatch.setattr(Edited, "speed", 4.0)
    assert before / rate() == pytest.approx(4, rel=0.05)


def test_each_draw_records_its_own_point():
    def density(z):
        return -0.5 * z @ z, -z, np.array([z @ z])

    records, stats = run_nuts(density, 3, seed=0, draws=200, tune=100, target_accept=0.8, chains=3)
    assert records.shape == (600, 1)
    np.testing.assert_allclose(-0.5 * records[:, 0], stats["logp"])


def test_a_step_on_which_linear_algebra_fails_is_a_divergence():
    def density(z):
        np.linalg.cholesky([[2.1 - z[0]]])
        return -0.5 * z @ z, -z, z

    records, stats = run_nuts(density, 1, seed=0, draws=300, tune=100, target_accept=0.8)
    assert stats["diverging"].any() and records.max() < 2.1


def test_a_feature_that_nobody_uses_is_no_evidence():
    table = small_corpus(speakers=12).assign(um=0)
    raw = fvc.validate(table, "hierarchical-poisson").trials["raw_log10_lr"]
    assert raw.abs().max() < 0.01


def test_each_factor_is_a_plain_pymc_model(count_system):
    problem = fvc.HierarchicalPoisson().problems(count_system.corpus[0], {})[0]
    data = problem.data | problem.approximate().grid | problem.omission.data()
    model = pymc_model(problem.factor, data, problem.coords)
    assert {each.name for each in model.free_RVs} == set(COUNT_TRUTH)
    density = model.compile_logp(mode="FAST_COMPILE")(model.initial_point())
    assert np.isfinite(density)


def test_counts_in_the_thousands_with_almost_no_recording_variation_are_fitted():
    truth = {"rate": 3700.0, "speaker_cv": 0.45, "recording_cv": 0.02}
    table = fvc.simulate("hierarchical-poisson", fvc.design("counts", ["um"], 24), truth, seed=1)
    reference = fvc.read_table(table).recordings("counts")
    fit = fvc.HierarchicalPoisson().fit(reference, seed=0, leave_out=False)
    for name, value in truth.items():
        assert_recovered(fit.fits["um"].draws.theta[name], value)
