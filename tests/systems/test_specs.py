"""Models by name and by file, and a user's own model through every step."""

import shutil
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest

import bayes_fvc as fvc
from bayes_fvc.closed_form.mixture import Mixture
from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.hierarchical.counts import gamma_shape, log_rising
from bayes_fvc.systems.specs import resolve
from tests.truths import F0_TRUTH, f0_design


def from_toml(tmp_path, text):
    (tmp_path / "mine.toml").write_text(text)
    return resolve(tmp_path / "mine.toml")


@pytest.mark.parametrize("path", sorted(Path("models").glob("*.*")), ids=str)
def test_every_shipped_model_file_is_short_and_loads(path):
    assert resolve(path).models
    assert len(path.read_text().splitlines()) < 60


def test_a_model_file_sets_options_and_priors(tmp_path):
    spec = from_toml(
        tmp_path,
        'model = "hierarchical-poisson"\n[options]\nperiod_level = true\n[priors]\n'
        'speaker_cv = { sigma = 2 }\nperiod_cv = { distribution = "Gamma", alpha = 2, beta = 4 }',
    )
    printed = str(spec.models[0])
    assert "speaker_cv ~ HalfNormal(sigma=2)" in printed
    assert "period_cv ~ Gamma(alpha=2, beta=4)" in printed
    assert spec.name == "mine"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "mvkd"', "no key 'modle'. Did you mean 'model'"),
        ('model = "mkvd"', "no model 'mkvd'. Did you mean 'mvkd'"),
        ("seconds = 60", "names no model"),
        ('model = "mvkd"\nseconds = "60"', "'seconds' cannot be '60'"),
        ('model = "mvkd"\n[options]\nx = 1', "has no options"),
        ("model = mvkd", "line 1"),
        (
            'model = "hierarchical-poisson"\n[options]\nrecording_levels = false',
            "no option 'recording_levels'",
        ),
        (
            'model = "hierarchical-poisson"\n[options]\nrecording_level = "no"',
            "takes a value like true",
        ),
        (
            'model = "hierarchical-poisson"\n[priors]\nspeaker_sd = { sigma = 1 }',
            "no prior 'speaker_sd'",
        ),
        (
            'model = "hierarchical-poisson"\n[priors]\nspeaker_cv = { sigma = -1 }',
            "must be above zero",
        ),
        ('model = "hierarchical-poisson"\n[priors]\nspeaker_cv = 3', "must be a table"),
    ],
)
def test_a_mistake_in_a_model_file_is_named(tmp_path, text, message):
    with pytest.raises(fvc.RefusalError, match=rf"mine\.toml: .*{message}"):
        from_toml(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "prior", "message"),
    [
        ("speaker_cv", {"sigmaa": 1}, "sigmaa"),
        ("speaker_cv", {"distribution": "sample"}, "not a continuous PyMC distribution"),
    ],
)
def test_a_prior_that_pymc_lacks_is_refused(simulated_counts, name, prior, message):
    with pytest.raises(fvc.RefusalError, match=message):
        fvc.fit(simulated_counts, fvc.HierarchicalPoisson(priors={name: prior}))


def test_options_can_follow_a_name():
    spec = resolve("hierarchical-poisson:recording_level=false+mvkd")
    assert "recording_cv" not in spec.models[0].settings()["priors"]
    assert spec.name == "hierarchical-poisson:recording_level=false+mvkd"


def test_a_broken_python_model_gives_its_line(tmp_path):
    (tmp_path / "mine.py").write_text("import bayes_fvc\n\n1 / 0\n")
    with pytest.raises(fvc.RefusalError, match=r"mine\.py, line 3: division by zero"):
        resolve(tmp_path / "mine.py")


def test_a_users_model_is_validated_saved_and_checked_against_its_hash(
    tmp_path, simulated_counts, count_system
):
    path = Path(shutil.copy("models/lognormal_rate.py", tmp_path))
    strangers = count_system.simulate(
        fvc.design("counts", ["um", "uh"], 4, conditions=["call"], prefix="new")
    )
    fvc.fit(simulated_counts, path).save(tmp_path / "system.nc")
    own, built_in = (
        fvc.score(tmp_path / "system.nc", strangers, model=path),
        fvc.score(count_system, strangers),
    )
    assert np.corrcoef(own["log10_lr"], built_in["log10_lr"])[0, 1] > 0.95
    with pytest.raises(fvc.RefusalError, match="holds no code"):
        fvc.load_system(tmp_path / "system.nc")
    path.write_text(path.read_text() + "# changed\n")
    with pytest.raises(fvc.RefusalError, match="not that code"):
        fvc.load_system(tmp_path / "system.nc", path)


class ClosedForm(fvc.MarginalCountModel):
    """Carne's model, given by its marginal density alone."""

    def default_priors(self):
        return fvc.HierarchicalPoisson(
            recording_level=False, condition_effects=False
        ).default_priors()

    def log_density(self, xp, theta, rows):
        def by_speaker(values):
            return xp.sum_by(xp.sum_by(values, rows.recording), rows.speaker)

        shape = gamma_shape(theta.speaker_cv)
        count, rate = by_speaker(rows.count), shape / theta.rate
        ways = by_speaker(rows.count * xp.log(rows.minutes) - xp.gammaln(rows.count + 1))
        exposed = xp.log(rate + by_speaker(rows.minutes))
        return (
            ways + log_rising(xp, shape, count) + shape * xp.log(rate) - (shape + count) * exposed
        )

    def simulate(self, rng, theta, design):
        model = fvc.HierarchicalPoisson(recording_level=False, condition_effects=False)
        return model.simulate(rng, theta, design)


def test_a_model_may_give_its_marginal_density_alone():
    design = fvc.design("counts", ["um"], 12, recordings=3)
    table = fvc.simulate(ClosedForm(), design, {"rate": 4.0, "speaker_cv": 0.6}, seed=1)
    with fvc.workers(jobs=1):
        result = fvc.validate(table, [ClosedForm(), "hierarchical-poisson:recording_level=false"])
    alone, on_nodes = (row.trials for row in result.rows)
    tolerance = 5 * np.hypot(alone["mcse"], on_nodes["mcse"]) + 0.003
    assert (abs(alone["raw_log10_lr"] - on_nodes["raw_log10_lr"]) < tolerance).all()
    assert alone["raw_log10_lr"].std() > 0.3


@dataclass(frozen=True)
class WideKernels(Mvkd):
    name = "wide-kernels"
    widths: tuple = (1.0,)

    def mixture(self, estimates, means, weights):
        return Mixture(estimates, means[None], weights, np.full(len(weights), self.widths[0]))


def test_a_closed_form_object_of_the_users_own_is_saved_and_loaded(tmp_path, simulated_f0):
    new = fvc.simulate("hierarchical-ltf0", f0_design(2, "new"), F0_TRUTH, seed=5)
    path, system = tmp_path / "system.nc", fvc.fit(simulated_f0, WideKernels((2,)), features="f1")
    system.save(path)
    loaded, usual = (
        fvc.load_system(path, WideKernels((2,))),
        fvc.fit(simulated_f0, "mvkd", features="f1"),
    )
    assert fvc.score(loaded, new).equals(fvc.score(system, new))
    assert not fvc.score(loaded, new).equals(fvc.score(usual, new))
    with pytest.raises(fvc.RefusalError, match=r"widths=\[2\], and the one given has widths=\[3\]"):
        fvc.load_system(path, WideKernels((3,)))
