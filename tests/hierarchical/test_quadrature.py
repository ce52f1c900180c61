"""The count densities against SciPy's distributions, integrated by brute force."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bayes_fvc as fvc
from bayes_fvc.inference.draws import Draws
from bayes_fvc.inference.ratios import SamplePairs, WeightedDraws
from bayes_fvc.integration.arrays import NUMPY, log_dot
from bayes_fvc.systems.simulate import hierarchy_of

LOG_RATES = np.linspace(-90, 11, 400_001)


def recordings(*each, features=("um",)):
    """Make one speaker's recordings, each a list of (seconds, *counts) periods."""
    rows = [("s", f"r{number}", *row) for number, periods in enumerate(each) for row in periods]
    frame = pd.DataFrame(rows, columns=["speaker", "recording", "seconds", *features])
    return fvc.read_table(frame).recordings("counts", features).by_speaker()


def one_draw(parameters, copies=1):
    return {
        name: np.array([value] * copies, dtype=float)
        for name, value in (parameters | {"condition_effect": [0.0]}).items()
    }


def log_marginal(model, parameters, sample):
    total = 0.0
    for label, view in model.encode(sample, {}).items():
        factor = model.factors(sample.features)[label]
        theta = one_draw(parameters | {"preference_condition_effect": [0.0]})
        data = factor.observe(view, [""])
        grid = factor.grid(theta, [data], None, 1e-4)
        total += factor.log_marginal(NUMPY, theta, data | grid).item()
    return total


def integrate(log_integrand, points=LOG_RATES):
    return special.logsumexp(log_integrand, axis=-1) + np.log(points[1] - points[0])


def log_gamma_density(log_value, mean, cv):
    return stats.gamma.logpdf(np.exp(log_value), cv**-2, scale=mean * cv**2) + log_value


def brute_force(parameters, *each):
    integrand = log_gamma_density(LOG_RATES, parameters["rate"], parameters["speaker_cv"])
    shape = parameters["recording_cv"] ** -2
    for seconds, count in each:
        mean = np.exp(LOG_RATES) * seconds / 60
        integrand = integrand + stats.nbinom.logpmf(count, shape, shape / (shape + mean))
    return integrate(integrand)


@pytest.mark.parametrize(
    ("rate", "speaker_cv", "recording_cv", "known", "questioned"),
    [
        pytest.param(3, 0.8, 0.4, (120, 7), (120, 5), id="ordinary"),
        pytest.param(3, 0.8, 0.4, (120, 0), (120, 0), id="zeros"),
        pytest.param(0.2, 2.0, 0.8, (600, 0), (1200, 0), id="zeros of a rare feature"),
        pytest.param(200, 0.15, 0.05, (1800, 6100), (1200, 3900), id="thousands"),
        pytest.param(40, 0.9, 0.001, (3600, 4000), (3600, 4150), id="no recording variation"),
        pytest.param(5, 0.7, 0.3, (5, 1), (3600, 410), id="five seconds against an hour"),
        pytest.param(5, 0.7, 0.001, (5, 0), (3600, 12), id="the same without recording variation"),
        pytest.param(200, 0.1, 0.04, (120, 90), (120, 900), id="far in both tails"),
        pytest.param(3, 0.01, 0.4, (120, 20), (120, 18), id="no speaker variation"),
    ],
)
def test_the_lr_matches_brute_force_integration(rate, speaker_cv, recording_cv, known, questioned):
    parameters = {"rate": rate, "speaker_cv": speaker_cv, "recording_cv": recording_cv}
    expected = (
        brute_force(parameters, known, questioned)
        - brute_force(parameters, known)
        - brute_force(parameters, questioned)
    )
    stranger, only = np.array([-1]), np.array([0])
    trials = SamplePairs(
        recordings([known]), recordings([questioned]), stranger, stranger, only, only
    )
    draws = Draws(one_draw(parameters, 16), np.zeros((16, 1)), np.zeros(16), {}, {})
    log_lr, _ = WeightedDraws(fvc.HierarchicalPoisson(), [""], draws, trials).log_lr()
    assert log_lr.item() / np.log(10) == pytest.approx(expected / np.log(10), abs=0.005)


def test_without_a_recording_level_it_is_the_closed_form_with_every_constant():
    model, shape, rate = fvc.HierarchicalPoisson(recording_level=False), 1 / 0.7**2, 4.0
    sample = recordings([(60, 3), (30, 0)], [(45, 9)])
    minutes = np.array([1, 0.5, 0.75])
    expected = stats.nbinom.logpmf(12, shape, shape / (shape + rate * minutes.sum()))
    expected += stats.multinomial.logpmf([3, 0, 9], 12, minutes / minutes.sum())
    found = log_marginal(model, {"rate": rate, "speaker_cv": 0.7}, sample)
    assert found == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(("recording_cv", "period_cv"), [(0.4, 0.3), (0.1, 0.9), (0.6, 0.02)])
def test_the_period_level_matches_a_double_integral_over_independent_periods(
    recording_cv, period_cv
):
    periods = [[(60, 9), (20, 0), (60, 2)], [(10, 3)]]
    points = np.linspace(-9, 6, 1500)
    integrand = log_gamma_density(points, 4.0, 0.6)
    for recording in periods:
        given_rate = sum(
            stats.nbinom.logpmf(
                count, seconds / 60 / period_cv**2, 1 / (1 + np.exp(points) * period_cv**2)
            )
            for seconds, count in recording
        )
        around = log_gamma_density(points, np.exp(points)[:, None], recording_cv)
        integrand = integrand + integrate(around + given_rate, points)
    parameters = {
        "rate": 4.0,
        "speaker_cv": 0.6,
        "recording_cv": recording_cv,
        "period_cv": period_cv,
    }
    found = log_marginal(
        fvc.HierarchicalPoisson(period_level=True), parameters, recordings(*periods)
    )
    assert found == pytest.approx(integrate(integrand, points), abs=1e-3)


SHARES = {
    "rate": 8.0,
    "speaker_cv": 0.5,
    "recording_cv": 0.3,
    "preference": -0.4,
    "preference_speaker_sd": 1.2,
    "preference_recording_spread": 0.3,
}


def log_share_likelihood(logit, pairs):
    share, concentration = special.expit(logit), 0.3**-2
    return sum(
        stats.betabinom.logpmf(chosen, count, concentration * share, concentration * (1 - share))
        for chosen, count in pairs
    )


def test_three_types_break_the_stick_twice():
    sample = recordings([(120, 5, 0, 9)], [(90, 1, 4, 3)], features=("um", "uh", "like"))
    logit = np.linspace(-12, 12, 4001)
    expected = brute_force(SHARES, (120, 14), (90, 8)) + sum(
        integrate(stats.norm.logpdf(logit, -0.4, 1.2) + log_share_likelihood(logit, pairs), logit)
        for pairs in ([(5, 14), (1, 8)], [(0, 9), (4, 7)])
    )
    found = log_marginal(fvc.HierarchicalMultinomial(), SHARES, sample)
    assert found == pytest.approx(expected, abs=1e-3)


def test_the_correlated_variant_matches_a_bivariate_integral():
    log_rate, logit = np.linspace(-3, 7, 500), np.linspace(-9, 9, 500)
    sd = np.sqrt(np.log1p(0.5**2))
    covariance = [[sd**2, 0.6 * sd * 1.2], [0.6 * sd * 1.2, 1.2**2]]
    points = np.stack(np.meshgrid(log_rate, logit, indexing="ij"), axis=-1)
    integrand = stats.multivariate_normal.logpdf(points, [np.log(8) - sd**2 / 2, -0.4], covariance)
    integrand += log_share_likelihood(logit, [(20, 24), (9, 14)])
    for count, minutes in ((24, 2.0), (14, 1.5)):
        failure = 1 / (1 + np.exp(log_rate) * minutes * 0.3**2)
        integrand += stats.nbinom.logpmf(count, 0.3**-2, failure)[:, None]
    sample = recordings([(120, 20, 4)], [(90, 9, 5)], features=("um", "uh"))
    model = fvc.HierarchicalMultinomial(correlated=True)
    found = log_marginal(model, SHARES | {"correlation": 0.6}, sample)
    assert found == pytest.approx(integrate(integrate(integrand, logit), log_rate), abs=1e-3)


def test_the_multinomial_density_sums_to_one_over_the_splits_of_a_total():
    model = fvc.HierarchicalMultinomial(period_level=True)
    parameters = SHARES | {"period_cv": 0.5}
    splits = [split for split in np.ndindex(4, 4, 4, 4) if sum(split) == 3]
    each = [
        log_marginal(model, parameters, recordings([(20, a, b), (10, c, d)], features=("um", "uh")))
        for a, b, c, d in splits
    ]
    whole = log_marginal(
        fvc.HierarchicalPoisson(period_level=True), parameters, recordings([(30, 3)])
    )
    assert special.logsumexp(each) == pytest.approx(whole, abs=1e-3)


@pytest.mark.parametrize("counts", [(0, 0), (0, 4), (7, 9)])
def test_the_never_users_file_is_a_mixture_with_a_point_at_zero(counts):
    parameters = {"rate": 2.0, "speaker_cv": 0.7, "recording_cv": 0.4}
    users = np.exp(brute_force(parameters, *((120, count) for count in counts)))
    sample = recordings(*([(120, count)] for count in counts))
    found = log_marginal(
        hierarchy_of("models/never_users.py"), parameters | {"never_share": 0.2}, sample
    )
    assert found == pytest.approx(np.log(0.8 * users + 0.2 * (sum(counts) == 0)), abs=1e-3)


def test_the_log_normal_file_matches_brute_force():
    integrand = stats.norm.logpdf(LOG_RATES, 1.0, 0.7)
    integrand += stats.nbinom.logpmf(11, 0.4**-2, 1 / (1 + 2 * np.exp(LOG_RATES) * 0.4**2))
    parameters = {"median_log_rate": 1.0, "speaker_sd": 0.7, "recording_cv": 0.4}
    found = log_marginal(
        hierarchy_of("models/lognormal_rate.py"), parameters, recordings([(120, 11)])
    )
    assert found == pytest.approx(integrate(integrand), abs=1e-3)


def test_the_matrix_product_in_logs_survives_underflow():
    left, right = np.random.default_rng(0).normal(0, 900, (2, 5, 7))
    x, y = (axis.ravel() for axis in np.indices((5, 5)))
    expected = special.logsumexp(left[x] + right[y], axis=1)
    np.testing.assert_allclose(log_dot(left, right, x, y), expected)
