"""A plain model through every command, held to the built-in model that it is a twin of."""

import inspect

import arviz as az
import numpy as np
import pymc as pm
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.integration.general import compiling
from bayes_fvc.systems.specs import resolve
from tests.general.twins import poisson_twin

# With so little spread between recordings, the centred twin has a funnel.
TRUTH = {"rate": 6.0, "speaker_cv": 0.6, "recording_cv": 0.05}


def simulated(speakers, seed, prefix="sim"):
    design = fvc.design("counts", ["uh"], speakers, prefix=prefix)
    return fvc.simulate(poisson_twin, design, TRUTH, seed=seed)


@pytest.fixture(scope="module")
def table():
    """One speaker stands out, so that reweighting cannot leave all pairs out."""
    table = simulated(30, seed=1)
    return table.assign(uh=table["uh"].mask(table["speaker"] == "sim01", 28 + table.index))


@pytest.fixture(scope="module")
def model_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "twin.py"
    source = inspect.getsource(poisson_twin).replace("poisson_twin", "model")
    path.write_text(f"import pymc as pm\n\n\n{source}")
    return path


@pytest.fixture(scope="module")
def twin(table, model_file):
    return fvc.fit(table, model_file)


@pytest.fixture(scope="module")
def built_in(table):
    return fvc.fit(table, "hierarchical-poisson")


def test_the_twin_gives_the_built_in_lrs_within_the_reported_error(twin, built_in):
    reference = twin.fits[0].reference
    sides = [reference.take(np.arange(first, len(reference), 2)) for first in (0, 1)]
    ours, theirs = (system.fits[0].score(*sides) for system in (twin, built_in))
    difference = (ours.log10_lr - theirs.log10_lr)[..., 0]
    assert np.sqrt(np.mean(difference**2)) < 0.03
    assert np.mean(np.abs(difference) < 3 * np.hypot(ours.mcse, theirs.mcse)) > 0.95
    assert np.median(ours.mcse) < 0.02
    assert "use refits" in ours.notes[0]


def test_a_case_has_the_built_in_lr_interval_and_prior_sensitivity(twin, built_in):
    strangers = fvc.read_table(simulated(2, seed=2, prefix="new")).recordings("counts")
    sides = strangers.take([0, 1]).by_speaker(), strangers.take([2])
    ours, theirs = (system.fits[0].examine(*sides, 0) for system in (twin, built_in))
    allowed = 4 * np.hypot(ours.mcse, theirs.mcse)
    assert ours.log10_lr == pytest.approx(theirs.log10_lr, abs=allowed)
    assert ours.by_prior_power == pytest.approx(theirs.by_prior_power, abs=allowed)
    assert ours.log10_lr_draws.std() == pytest.approx(
        theirs.log10_lr_draws.std(), rel=0.2, abs=0.02
    )


def test_the_twin_has_the_built_in_density_and_speakers(twin, built_in):
    ours, theirs = (
        np.array([batch.mean(axis=0) for batch in np.array_split(fit.log_likelihood(), 20)])
        for fit in (twin.fits[0], built_in.fits[0])
    )
    # Each speaker has their own Monte Carlo error, from batch means. The rest is integration.
    error = np.sqrt((ours.var(axis=0, ddof=1) + theirs.var(axis=0, ddof=1)) / 20)
    np.testing.assert_array_less(np.abs(ours.mean(axis=0) - theirs.mean(axis=0)), 4 * error + 0.01)
    ours, theirs = (system.speakers[["mean", "lower", "upper"]] for system in (twin, built_in))
    np.testing.assert_allclose(ours, theirs, rtol=0.15, atol=0.15)
    summary = az.summary(twin.to_xarray())
    assert set(summary.index) == {*TRUTH, "speaker_sd"}
    assert twin.pymc_model().observed_RVs[0].name == "uh"


def test_a_saved_system_needs_its_unchanged_file_and_compiles_nothing_more(
    twin, model_file, tmp_path, capsys
):
    twin.save(path := tmp_path / "system.nc")
    new = simulated(2, seed=2, prefix="new")
    strangers, compiled = fvc.read_table(new).recordings("counts"), len(compiling._functions)
    expected, again = (
        system.fits[0].score(strangers.take([0]), strangers.take([1, 2])).log10_lr
        for system in (twin, fvc.load_system(path, model_file))
    )
    np.testing.assert_array_equal(again, expected)
    for side, chosen in (("known", 0), ("questioned", 3)):
        new[2 * chosen : 2 * chosen + 2].to_csv(tmp_path / f"{side}.csv", index=False)
    case = ["compare", str(path), "--known", str(tmp_path / "known.csv")]
    case += ["--questioned", str(tmp_path / "questioned.csv"), "--verbatim"]
    assert main([*case, "--model", str(model_file)]) == 0
    assert len(compiling._functions) == compiled
    (edited := tmp_path / "twin.py").write_text(model_file.read_text().replace("0.8", "0.9"))
    for given, reason in ((None, "holds no code"), (edited, "is not that code")):
        with pytest.raises(fvc.RefusalError, match=reason):
            fvc.load_system(path, given)


def test_a_change_that_the_hash_cannot_see_is_refused(twin, model_file, tmp_path, monkeypatch):
    twin.save(path := tmp_path / "system.nc")
    monkeypatch.setattr("pymc.HalfNormal", lambda name, sigma: pm.Exponential(name, sigma))
    with pytest.raises(fvc.RefusalError, match="no longer gives the density"):
        fvc.load_system(path, model_file)
    with pytest.raises(fvc.RefusalError, match="no longer gives the density"):
        fvc.score(twin, simulated(2, seed=2, prefix="new"))


def test_a_fit_that_fails_is_sampled_harder_and_then_gives_no_lr(table, monkeypatch):
    monkeypatch.setattr("bayes_fvc.inference.sampling.MIN_ESS", 10**6)
    monkeypatch.setattr("bayes_fvc.inference.general.sampling._THINNING", (1, 2))
    monkeypatch.setattr("bayes_fvc.inference.general.sampling._CARE", ((0.8, 50),))
    model = resolve(poisson_twin).models[0].configured({"draws": 125}, {})
    with pytest.raises(fvc.RefusalError, match=r"after 6 ever harder attempts.*gives no LR"):
        fvc.fit(table, model)


def test_simulation_based_calibration_runs_on_a_plain_model():
    design = fvc.design("counts", ["uh"], 20)
    with fvc.workers(1):
        found = fvc.simulation_based_calibration(poisson_twin, design, corpora=1)
    assert not found.failures
    assert list(found.ranks) == [f"uh: {name}" for name in ("log-likelihood", *TRUTH)]
    assert found.summary["inside_band"].all()
    middle = (found.cases["lower"] + found.cases["upper"]) / 2
    assert np.all(
        np.abs(found.cases["true"] - middle) < found.cases["upper"] - found.cases["lower"]
    )
