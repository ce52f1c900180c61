"""A system as ArviZ and PyMC users meet it."""

from dataclasses import replace

import arviz as az
import matplotlib.pyplot as plt
import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_fvc as fvc
from tests.systems.test_stored import STORED, opened


@pytest.mark.filterwarnings("ignore::UserWarning")  # on counts being discrete, and Pareto k
@pytest.mark.parametrize("name", ["multinomial", "ltf0", "fusion"])
def test_arviz_reads_every_part(name):
    system = fvc.load_system(STORED / "system.nc") if name == "fusion" else opened(name)
    tree = system.to_xarray(predictive=8)
    parts = [tree["part_1"], tree["part_2"]] if name == "fusion" else [tree]
    for part, reference in zip(parts, system.corpus, strict=True):
        assert az.summary(part)["r_hat"].astype(float).max() < 1.02
        assert az.loo(part, pointwise=True).elpd_i.sizes == {"speaker": len(reference.speakers)}
        for group in ("observed_data", "prior_predictive", "posterior_predictive"):
            assert tuple(part[group].data_vars) == reference.features
        assert part["posterior_predictive"].sizes["draw"] == 2
        np.testing.assert_array_equal(
            part["observed_data"].to_dataset().to_dataarray().T, reference.values
        )
        az.plot_energy(part)
        az.plot_ppc_dist(part, num_samples=2)
        az.plot_trace(part, var_names=next(iter(part["posterior"].data_vars)))
        plt.close("all")


@pytest.mark.parametrize("name", ["multinomial", "correlated", "periods", "ltf0"])
def test_the_pymc_model_has_the_posteriors_variables_and_priors(name):
    system = opened(name)
    model, tree = system.pymc_model(), system.to_xarray()
    own = {"speaker", "recording", "row"}
    dims = {rv.name: model.named_vars_to_dims.get(rv.name, ()) for rv in model.free_RVs}
    population = [name for name in dims if not own & set(dims[name])]
    first = tree["posterior"].to_dataset().isel(chain=0, draw=0)
    assert all(first[name].dims == tuple(dims[name]) for name in population)
    log_prior = sum(
        pm.logp(model[name], first[name].to_numpy()).sum().eval(mode="FAST_COMPILE")
        for name in population
    )
    assert log_prior == pytest.approx(tree["log_prior"]["parameters"][0, 0].item())


@pytest.mark.parametrize("name", ["never_users", "lognormal_rate"])
def test_a_density_without_a_declaration_has_no_pymc_model(name):
    with pytest.raises(fvc.RefusalError, match="no PyMC declaration of its own"):
        opened(name).pymc_model()


def test_a_fusions_part_must_be_chosen():
    system = fvc.load_system(STORED / "system.nc")
    with pytest.raises(fvc.RefusalError, match="part=1 or part=2"):
        system.pymc_model()
    assert [rv.name for rv in system.pymc_model(1).observed_RVs] == ["um"]
    assert set(system.speakers["feature"]) == {"um", "level"}
    with pytest.raises(fvc.RefusalError, match="needs a hierarchical model"):
        opened("mvkd").pymc_model()


def test_a_speakers_rate_is_the_conjugate_gamma():
    design = fvc.design("counts", ["um"], 8)
    table = fvc.simulate("hierarchical-poisson", design, {"rate": 3, "speaker_cv": 0.6}, seed=1)
    model = fvc.HierarchicalPoisson(recording_level=False)
    data = model.observe(fvc.read_table(table).recordings("counts").by_speaker(), [""])
    theta = {"rate": np.full(4000, 3.0), "speaker_cv": np.full(4000, 0.5)}
    theta["condition_effect"] = np.zeros((4000, 1))
    rates = model.speaker_values(theta, data, np.random.default_rng(0))["speaker_rate"]
    exact = stats.gamma(4 + table.groupby("speaker")["um"].sum(), scale=1 / (4 / 3 + 4))
    # Draws that share their nodes are slightly alike, so this is wider than for independent ones.
    assert np.abs(np.sort(exact.cdf(rates), axis=0).T - np.linspace(0, 1, 4000)).max() < 0.04


def test_measurements_are_described_in_the_tables_units():
    """Two logged features, with so many speakers that the estimates are near the truth."""
    rng = np.random.default_rng(0)
    design = fvc.design("measurements", ["sd", "mean"], 150, rows=3)
    usual = rng.normal(0, [0.2, 0.1], (150, 2))
    today = usual[design.speaker_index] + rng.normal(0, [0.1, 0.04], (300, 2))
    values = [20, 110] * np.exp(today[design.row_recording] + rng.normal(0, [0.15, 0.06], (900, 2)))
    model = fvc.HierarchicalLtf0(draws=400, chains=3)
    fit = model.fit(replace(design, values=values), leave_out=False)
    posterior = fit.to_tree()["posterior"].to_dataset().sel(feature=["sd", "mean"])
    assert (posterior.sizes["chain"], posterior.sizes["draw"]) == (3, 400)
    truth = {
        "typical_value": [20, 110],
        "sd_between_speakers": [4, 11],
        "sd_between_recordings": [2, 4.4],
        "sd_within_recording": [3, 6.6],
    }
    for name, true in truth.items():
        mean, sd = posterior[name].mean(("chain", "draw")), posterior[name].std(("chain", "draw"))
        assert (abs(mean - true) < 3 * sd).all() and (sd < 0.15 * mean).all()
    draws = fit.speaker_draws(rng)
    for feature, true in zip(design.features, ([20, 110] * np.exp(usual)).T, strict=True):
        ranks = (draws["speaker_mean", feature] < true).mean(axis=0)
        assert stats.kstest(ranks, "uniform").pvalue > 0.01
