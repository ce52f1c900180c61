"""Ranking and prior sensitivity, against refits and direct integration."""

import json

import numpy as np
import pytest
from scipy import integrate, stats
from scipy.special import logsumexp

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.inference import densities

FULL, CARNES = "hierarchical-poisson", "hierarchical-poisson:recording_level=false"


@pytest.fixture(scope="module")
def ranking(varying, one_core):
    return fvc.rank(varying, ["poisson-gamma", CARNES, FULL], features="um")


def test_the_generating_model_comes_first(ranking):
    first, *others = ranking.models
    assert (first["model"], ranking.ranked_by) == (FULL, "elpd")
    for row in others:
        assert row["elpd_difference"]["interval"][1] < 0 < row["cllr_raw_difference"]["interval"][0]
        gap = ranking.by_speaker[row["model"]] - ranking.by_speaker[FULL]
        usual = np.sqrt(len(gap) * gap.var(ddof=0))
        assert row["elpd_difference"]["standard_error"] == pytest.approx(usual, rel=0.05)
        assert row["cllr_difference"]["difference"] == pytest.approx(row["cllr"] - first["cllr"])


def test_closed_form_and_sampled_densities_share_the_tables_scale(ranking, varying):
    speaker = ranking.by_speaker.index[0]
    own = varying["speaker"] == speaker
    totals = varying[~own].groupby("speaker")["um"].sum().to_numpy()
    # With equal exposures, the totals are negative binomial around their own mean.
    shapes = np.geomspace(0.3, 30, 4000)[:, None]
    likelihood = stats.nbinom.logpmf(totals, shapes, shapes / (shapes + totals.mean())).sum(axis=1)
    shape, counts = shapes[likelihood.argmax(), 0], varying.loc[own, "um"].to_numpy()
    rates = np.linspace(1e-6, 60, 20_000)
    joint = stats.poisson.pmf(counts[:, None], rates).prod(axis=0)
    joint *= stats.gamma.pdf(rates, shape, scale=totals.mean() / len(counts) / shape)
    direct = np.log(integrate.trapezoid(joint, rates))
    assert ranking.by_speaker.loc[speaker, "poisson-gamma"] == pytest.approx(direct, abs=0.002)
    assert ranking.by_speaker.loc[speaker, CARNES] == pytest.approx(direct, abs=0.1)


def test_refits_replace_failed_weights_and_agree_with_good_ones(f0_system, monkeypatch):
    (fit,) = f0_system.fits
    reweighted = fit.left_out_density(0)
    in_sample = logsumexp(fit.log_likelihood(), axis=0) - np.log(fit.diagnostics()["draws"])
    assert (reweighted.log_density < in_sample).all()
    monkeypatch.setattr(densities, "MAX_PARETO_K", -9.0)
    monkeypatch.setattr(densities, "_MAX_REFITS", 1)
    refitted = fit.left_out_density(0)
    assert refitted.refitted.sum() == 1 and (refitted.refitted != refitted.unreliable).all()
    assert 0 < np.abs(refitted.log_density - reweighted.log_density).max() < 0.2


def test_a_speaker_with_nothing_to_predict_has_density_one():
    log_likelihood = np.random.default_rng(0).normal(-3, 0.2, (2000, 2)) * [1, 0]
    density, pareto_k = densities.psis_loo(log_likelihood, 4)
    assert density == pytest.approx([-3 - 0.2**2 / 2, 0], abs=0.015)
    assert pareto_k.max() < 0.5


def test_power_scaling_agrees_with_a_refit_under_the_scaled_prior(varying):
    # The usual draws leave a Monte Carlo error as large as the tolerance on so small a change.
    few = varying[varying["speaker"].isin(varying["speaker"].unique()[:15])]
    # Cubing a normal density divides its variance by 3, and a log-normal's 1/x also moves its mean.
    cubed = {
        "rate": {"mu": 1 - 2 * 4 / 3, "sigma": 2 / 3**0.5},
        "speaker_cv": {"sigma": 0.8 / 3**0.5},
        "recording_cv": {"sigma": 0.5 / 3**0.5},
    }
    usual, refitted = (
        fvc.fit(few, fvc.HierarchicalPoisson(priors=priors, draws=8000), features="um")
        for priors in ({}, cubed)
    )
    reference = usual.corpus[0]
    sides = [reference.take(reference.occasion == turn) for turn in (0, 1)]
    before, after = (each.fits[0].score(*sides).log10_lr for each in (usual, refitted))
    table = fvc.prior_sensitivity(usual, [3])
    assert table.loc[1, "max_change_log10_lr"] == 0 and table["reliable"].all()
    assert table.loc[3, "mean_change_log10_lr"] == pytest.approx(
        abs(after - before).mean(), rel=0.3
    )
    assert (
        abs(usual.fits[0].score(*sides, 3).log10_lr - after).mean() < abs(before - after).mean() / 2
    )


def test_the_report_and_json(ranking, tmp_path):
    ranking.save(tmp_path)
    saved = json.loads((tmp_path / "ranking.json").read_text())["models"]
    assert [len(row["prior_sensitivity"] or []) for row in saved if row["model"] == FULL] == [3]
    assert (tmp_path / "report.html").read_text().count("<img") == 3
    assert FULL in ranking._repr_html_()


def test_models_without_a_density_are_ranked_by_cllr(simulated_f0, tmp_path, capsys):
    simulated_f0.to_csv(tmp_path / "t.csv", index=False)
    words = ["rank", str(tmp_path / "t.csv"), "--features", "f1,f2", "--jobs", "1"]
    words += ["--model", "mvkd", "--model", "two-level-normal"]
    assert main([*words, "--json"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["ranked_by"] == "cllr"
    assert result["models"][0]["cllr"] <= result["models"][1]["cllr"]
    assert main([*words, "-o", str(tmp_path)]) == 0
    assert "no predictive density" in capsys.readouterr().out


def test_refusals(varying, tmp_path):
    for name, setting in (("total", 'features = "um+uh"'), ("short", "seconds = 60")):
        (tmp_path / f"{name}.toml").write_text(f'model = "poisson-gamma"\n{setting}')
        with pytest.raises(fvc.RefusalError, match="same observations"):
            fvc.rank(varying, [FULL, tmp_path / f"{name}.toml"])
    with pytest.raises(fvc.RefusalError, match="same observations"):
        fvc.rank(varying, [FULL, "hierarchical-ltf0"], features="um,uh")
    with pytest.raises(fvc.RefusalError, match="two models"):
        fvc.rank(varying, [FULL])
    with pytest.raises(fvc.RefusalError, match="twice"):
        fvc.rank(varying, [FULL, FULL])
    with pytest.raises(fvc.RefusalError, match="needs a posterior"):
        fvc.prior_sensitivity(fvc.fit(varying, "poisson-gamma"))
