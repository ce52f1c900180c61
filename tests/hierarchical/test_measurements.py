"""`hierarchical-ltf0` against the joint normal density written out in full."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

import bayes_fvc as fvc
from bayes_fvc.hierarchical import standardise
from bayes_fvc.inference.problem import Omission
from bayes_fvc.integration.arrays import NUMPY

MODEL = fvc.HierarchicalLtf0()
CONDITIONS = ("a", "b")


def ragged(size, seed):
    rng = np.random.default_rng(seed)
    rows = rng.integers(1, 5, 12)
    features = [f"x{number}" for number in range(size)]
    design = fvc.design(
        "measurements", features, 3, 2, rows, rng.uniform(0.3, 2, rows.sum()), CONDITIONS
    )
    theta = MODEL.choose_parameters(design, {}, rng)["measurements"]
    return replace(design, values=rng.normal(size=design.values.shape)), theta


def covariance(theta, level, condition=None):
    size = len(theta["mean"])
    triangle = np.eye(size)
    triangle[np.tril_indices(size, -1)] = theta[f"{level}_loading"]
    sd = theta[f"{level}_sd"]
    if condition is not None:
        sd = sd * np.exp(theta[f"{level}_log_scale"][:, condition])
    return triangle @ np.diag(sd**2) @ triangle.T


def in_full(theta, recordings):
    """Return the log density of all the rows as one speaker's."""
    recording = recordings.row_recording
    condition = np.searchsorted(CONDITIONS, recordings.condition)[recording]
    blocks = [
        [
            covariance(theta, "speaker")
            + (recording[a] == recording[b]) * covariance(theta, "recording", condition[a])
            + (a == b) * covariance(theta, "replicate", condition[a]) / recordings.exposure[a]
            for b in range(len(recording))
        ]
        for a in range(len(recording))
    ]
    mean = theta["mean"] + theta["condition_shift"].T[condition]
    return stats.multivariate_normal.logpdf(
        recordings.values.ravel(), mean.ravel(), np.block(blocks)
    )


def as_draws(*thetas):
    return {name: np.array([theta[name] for theta in thetas]) for name in thetas[0]}


@pytest.mark.parametrize("size", [1, 2, 6])
def test_each_speakers_density_is_the_joint_normal(size):
    corpus, theta = ragged(size, seed=size)
    other = ragged(size, seed=99)[1] | {"speaker_sd": np.zeros(size)}
    found = MODEL.log_marginal(
        NUMPY, as_draws(theta, other), MODEL.observe(corpus.by_speaker(), CONDITIONS)
    )
    expected = [
        [in_full(each, corpus.of_speakers([speaker])) for each in (theta, other)]
        for speaker in corpus.speakers
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("size", [1, 3, 6])
def test_pairs_are_scored_by_the_joint_normal(size):
    corpus, theta = ragged(size, seed=10 + size)
    data = MODEL.observe(corpus, CONDITIONS)
    x, y = np.array([0, 1, 2, 7]), np.array([5, 2, 11, 8])
    pairing = MODEL.pairing(as_draws(theta), data, data)
    found = (pairing.log_joint(x, y) - pairing.known[x] - pairing.questioned[y])[:, 0]
    expected = [
        in_full(theta, corpus.take([a, b]))
        - in_full(theta, corpus.take([a]))
        - in_full(theta, corpus.take([b]))
        for a, b in zip(x, y, strict=True)
    ]
    np.testing.assert_allclose(found, expected, rtol=1e-8)


@pytest.mark.parametrize("size", [1, 3])
def test_the_sampler_sees_that_density_and_its_gradient(size):
    corpus, _ = ragged(size, seed=4)
    constants = MODEL.neutral_constants(corpus)
    (problem,) = MODEL.problems(corpus, constants)
    omission = Omission([[1], [0, 2]], np.array([0.0, -30.0]))
    posterior = replace(problem, omission=omission).posterior({})
    point = np.random.default_rng(0).uniform(0.1, 0.5, (1, posterior.size))
    steps = 1e-6 * np.eye(posterior.size)
    differences = posterior.evaluate(point + steps)[0] - posterior.evaluate(point - steps)[0]
    _, (gradient,), records = posterior.evaluate(point)
    np.testing.assert_allclose(gradient, differences / 2e-6, rtol=1e-4, atol=1e-5)
    _, theta, by_speaker = posterior.unpack(records)
    view = MODEL.encode(corpus, constants)["measurements"]
    single = {name: values[0] for name, values in theta.items()}
    expected = [in_full(single, view.of_speakers([speaker])) for speaker in view.speakers]
    np.testing.assert_allclose(by_speaker[0], expected, rtol=1e-8)


def test_one_feature_alone_is_the_margin_of_the_joint_normal():
    corpus, theta = ragged(3, seed=7)
    root = np.tril(np.random.default_rng(0).uniform(0.3, 1, (3, 3)))
    alone = MODEL.margins(corpus, {"root": root})["x2"]
    pair = corpus.take([0, 1]).by_speaker()
    found = alone.log_marginal(NUMPY, as_draws(theta), alone.observe(pair, CONDITIONS)).item()
    along = {
        level: [root[2] @ covariance(theta, level, at) @ root[2] for at in (0, 1)]
        for level in ("recording", "replicate")
    }
    row = pair.row_recording  # recording 0 is in the first condition, and 1 in the second
    full = root[2] @ covariance(theta, "speaker") @ root[2] + (row[:, None] == row) * np.take(
        along["recording"], row
    )
    full += np.diag(np.take(along["replicate"], row) / pair.exposure)
    mean = (theta["mean"] + theta["condition_shift"].T[row]) @ root[2]
    assert found == pytest.approx(
        stats.multivariate_normal.logpdf(pair.values @ root[2], mean, full)
    )


@pytest.fixture(scope="module")
def real():
    return fvc.example("librispeech-30s").recordings("measurements")


def test_the_modelled_values_depend_on_neither_units_nor_the_order_of_features(real):
    rescaled = replace(
        real, values=real.values * [1e-3, 1e-3, 50, 7, 2, 1e3], exposure=real.exposure / 60
    )
    shuffled = rescaled.with_features(real.features[::-1])
    first, second = (
        MODEL.encode(each, MODEL.constants(each))["measurements"] for each in (real, shuffled)
    )
    np.testing.assert_allclose(first.values, second.values, atol=1e-8)
    np.testing.assert_allclose(first.exposure, second.exposure)


def test_standardising_is_reversible_and_its_jacobian_is_right(real):
    constants, rows = standardise.fit_constants(real), real.values[:4]
    np.testing.assert_allclose(
        standardise.restore(standardise.standardise(rows, constants), constants), rows
    )
    for row, found in zip(rows, standardise.log_jacobian(rows, constants), strict=True):
        steps = np.diag(1e-6 * np.abs(row))
        change = standardise.standardise(row + steps, constants) - standardise.standardise(
            row - steps, constants
        )
        assert found == pytest.approx(
            np.linalg.slogdet(change / (2 * np.diag(steps))[:, None])[1], abs=1e-5
        )


def test_a_zero_in_a_positive_feature_stays_finite(real):
    values = real.values.copy()
    values[0, real.features.index("sd")] = 0.0
    constants = standardise.fit_constants(replace(real, values=values))
    assert np.isfinite(standardise.standardise(values, constants)).all()


def test_collinear_features_are_named(real):
    values = np.column_stack([real.values[:, :2], real.values[:, 0] - real.values[:, 1]])
    with pytest.raises(fvc.RefusalError, match="'mean', 'mode' and 'gap' are collinear"):
        MODEL.constants(replace(real, features=("mean", "mode", "gap"), values=values))
