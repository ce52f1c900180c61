"""The importance sampler at given draws, against answers that are found in other ways."""

import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pymc as pm
import pytest
from scipy import stats

import bayes_fvc as fvc
from bayes_fvc.inference.draws import Draws
from bayes_fvc.inference.general.columns import refuse_unseen
from bayes_fvc.inference.general.ratios import EstimatedDraws
from bayes_fvc.inference.ratios import SamplePairs
from bayes_fvc.integration.general import compiling, importance
from bayes_fvc.integration.general.declaration import Declaration
from bayes_fvc.integration.general.density import Density, Witnessed
from bayes_fvc.integration.general.importance import log_marginal
from bayes_fvc.integration.general.units import Units
from tests.general.student_t import by_quadrature

MODELS = Path(__file__).parents[2] / "models"


@pytest.fixture(autouse=True)
def without_compiling(monkeypatch):
    monkeypatch.setattr(compiling, "MODE", "FAST_COMPILE")


def from_file(name):
    return runpy.run_path(str(MODELS / f"{name}.py"))["model"]


def log_lr(model, recordings, theta, x, y):
    """Return the log10 LRs of pairs of strangers' recordings, and their standard errors."""
    n_draws, strangers = len(next(iter(theta.values()))), np.full(len(recordings), -1)
    pairs = SamplePairs(recordings, recordings, strangers, strangers, np.array(x), np.array(y))
    draws = Draws(theta, None, np.zeros(n_draws), {}, {})
    witnessed = Witnessed(Declaration(model, recordings))
    value, variance = EstimatedDraws(witnessed, draws, pairs, {}).log_lr()
    return value[0] / np.log(10), np.sqrt(variance[0]) / np.log(10)


def test_distant_pairs_with_heavy_tails_match_quadrature():
    rng, design = np.random.default_rng(0), fvc.design("measurements", ["mean"], 4, rows=4)
    centres = np.array([85, 88, 100, 104, 170, 175, 210, 220])[design.row_recording, None]
    recordings = replace(design, values=centres * np.exp(rng.normal(0, 0.02, centres.shape)))
    usual = {"log_f0": 4.9, "speaker_sd": 0.35, "recording_sd": 0.03, "replicate_sd": 0.03}
    usual |= {"recording_extra": 1.0, "replicate_extra": 5.0}
    theta = {
        name: each * np.exp(rng.normal(0, 0.01 if each == 4.9 else 0.1, 64))
        for name, each in usual.items()
    }
    x, y = [0, 0, 1, 2, 3, 0], [7, 5, 6, 4, 7, 1]
    expected, n_modes = by_quadrature(theta, recordings, x, y)
    assert n_modes.tolist() == [2, 2, 2, 2, 2, 1]
    found, error = log_lr(from_file("student_t_f0"), recordings, theta, x, y)
    assert np.all(np.abs(found - expected) < 4 * error)
    assert error.max() < 0.04


def five_features(data):
    with pm.Model(coords=data.coords | {"feature": data.features}) as m:
        root, _, _ = pm.LKJCholeskyCov("root", n=5, eta=2, sd_dist=pm.HalfNormal.dist())
        day_sd, recording_sd = pm.HalfNormal("day_sd"), pm.HalfNormal("recording_sd")
        usual = pm.MvNormal("usual", np.zeros(5), chol=root, dims=("speaker", "feature"))
        day = pm.Normal(
            "day", usual[data.speaker_of_occasion], day_sd, dims=("occasion", "feature")
        )
        z = pm.Normal("z", dims=("feature", "recording"))
        mu = day[data.occasion_of_row] + recording_sd * z.T[data.recording_of_row]
        values = np.column_stack([data[feature] for feature in data.features])
        pm.Normal("values", mu + data["noise"][:, None], 0.5, observed=values)
    return m


@pytest.fixture(scope="module")
def one_day():
    """Simulated speakers with two recordings on one day, and so 20 values each."""
    rng = np.random.default_rng(0)
    design = fvc.design("measurements", list("abcde"), 4, covariates={"noise": [0, 1, 2]})
    return replace(design, occasion=np.zeros(8, int), values=rng.normal(1, 0.7, (16, 5)))


THETA = {
    "root": np.tile([1, 0.5, 1, 0, 0.3, 0.8, 0, 0, 0, 0.5, 0.2, 0, 0, 0.1, 1], (3, 1)),
    "day_sd": np.array([0.001, 0.3, 1.0]),  # from deep in a funnel to far out of it
    "recording_sd": np.array([0.5, 0.2, 0.01]),
}


def test_twenty_values_a_speaker_match_the_normal_density(one_day):
    log_m, error = log_marginal(five_features, one_day, THETA, tolerance=0.03)
    rows = (one_day.values - one_day.covariates["noise"][:, None]).reshape(4, 20)
    for draw, (day_sd, recording_sd) in enumerate(
        zip(THETA["day_sd"], THETA["recording_sd"], strict=True)
    ):
        root = np.zeros((5, 5))
        root[np.tril_indices(5)] = THETA["root"][draw]
        within = day_sd**2 + recording_sd**2 * np.kron(np.eye(2), np.ones((2, 2))) + np.eye(4) / 4
        covariance = np.kron(np.ones((4, 4)), root @ root.T) + np.kron(within, np.eye(5))
        expected = stats.multivariate_normal(cov=covariance).logpdf(rows)
        assert np.all(np.abs(log_m[:, draw] - expected) < 4 * error[:, draw])
    assert error.max() < 0.05


def test_known_and_questioned_never_share_a_day(one_day):
    samples = Units.of(one_day) + Units.of(one_day)
    assert len(set(samples.joined(np.array([0]), np.array([9])).corpus().occasion)) == 2
    assert len(set(Units.of(one_day.by_speaker()).take(np.array([0])).corpus().occasion)) == 1


@pytest.fixture(scope="module")
def counts():
    design = fvc.design("counts", ["uh"], 8, covariates={"period": [1, 2]})
    return replace(design, values=np.random.default_rng(0).poisson(5, design.values.shape) + 0.0)


def test_the_count_variants_agree_where_their_extra_parts_vanish(counts):
    shared = {"log_rate": np.array([1.5]), "speaker_sd": np.array([0.5])}
    # Each recording has a day to itself, so the two levels add.
    by_day = shared | {"day_sd": np.array([0.3]), "recording_sd": np.array([0.4])}
    drifting = shared | {"drift": np.array([0.0]), "recording_sd": np.array([0.5])}
    (first, first_error), (second, second_error) = (
        log_marginal(from_file(name), counts, theta)
        for name, theta in (("day_level", by_day), ("rate_covariate", drifting))
    )
    assert np.all(np.abs(first - second) < 4 * np.hypot(first_error, second_error))


def test_an_error_that_stays_large_gives_no_lr(counts, monkeypatch):
    monkeypatch.setattr(importance, "_USUAL_VARIANCE", 0)
    monkeypatch.setattr(importance, "_ROUNDS", 1)
    theta = dict.fromkeys(("log_rate", "speaker_sd", "recording_sd", "drift"), np.array([0.5]))
    with pytest.raises(fvc.RefusalError, match="'speaker_log_rate', 'recording_z' cannot be integ"):
        log_marginal(from_file("rate_covariate"), counts, theta, tolerance=1e-4)


def test_a_look_across_speakers_that_only_a_case_brings_out_is_refused(counts):
    def model(data):
        with pm.Model(coords=data.coords) as m:
            usual = pm.Gamma("usual", 2, pm.HalfNormal("beta"), dims="speaker")
            scale = 2 if data["uh"].max() > 100 else 1
            pm.Poisson("uh", scale * usual[data.speaker_of_row], observed=data["uh"], dims="row")
        return m

    witnessed = Witnessed(Declaration(model, counts))
    Density(witnessed, Units.of(counts))
    with pytest.raises(fvc.RefusalError, match="density of 'uh' changes beside these recordings"):
        Density(witnessed, Units.of(replace(counts, values=counts.values * 100)))


def test_a_covariate_that_the_reference_never_had_is_refused(counts):
    reference = replace(
        counts, covariates={"line": np.resize(["fixed", "mobile"], 32), **counts.covariates}
    )
    refuse_unseen(reference, reference)
    for name, value in (("line", "Mobile"), ("period", 20.0)):
        case = replace(reference, covariates={**reference.covariates, name: np.full(32, value)})
        with pytest.raises(fvc.RefusalError, match=f"has {value} for '{name}'"):
            refuse_unseen(case, reference)
