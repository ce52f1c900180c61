"""Estimators for one feature: how it varies between periods, recordings and conditions."""

from __future__ import annotations

import numpy as np

from bayes_fvc.checks.estimates import Effect, Estimator
from bayes_fvc.checks.residuals import Series, divide
from bayes_fvc.data.columns import SPEECH_RATE

OVERDISPERSION, SERIAL = "overdispersion", "serial correlation"
RECORDING_SPREAD, CONDITION_EFFECT = "variation between recordings", "condition effect"
# A speaker's weight grows with their tokens, until a change of rate by a third outweighs the
# Poisson noise in two recordings.
_HALF_WEIGHT_TOKENS = 20
# The lesser of two noisy estimates is too low, so the one that serves as a ceiling is doubled.
_CEILING_MARGIN = 2.0


def overdispersion(series: Series) -> Estimator:
    """Compare how a recording's tokens split over its periods with the multinomial split.

    Given the recording's total, its speaker, its own rate and its condition do not matter.
    """
    layout, count, total = series.layout, series.values, series.total
    # Pairs of tokens in one period, beyond chance. Unlike Pearson's statistic, this is not thrown
    # by a single token in a very short period.
    pairs = layout.design.sum_rows(count * (count - 1) / layout.root_share**2)
    freedom = layout.by_speaker(layout.freedom * (total > 1))
    return Estimator(
        Effect(OVERDISPERSION, "variance between periods, relative to Poisson", 1.0),
        "two tokens in a recording of two periods or more",
        np.array([layout.by_speaker(divide(pairs - total * (total - 1), total)), freedom]),
        freedom > 0,
        size=lambda excess, freedom: 1 + excess / freedom,
        excess=lambda excess, freedom: excess,
    )


def serial_correlation(series: Series) -> Estimator:
    """Ask whether adjacent rows are more or less alike than any two rows of their recording."""
    layout, kernel = series.layout, series.layout.neighbours
    scale = divide(series.total > 1, series.mean) if series.is_count else 1.0
    variance = series.variance * scale
    contrast = kernel.contrast(series.residual) * scale
    # Correlated rows scatter less about their own mean than their variance, so it is made up.
    response = kernel.response * variance - contrast * kernel.in_variance
    chance = 2 * kernel.response * variance**2 * layout.freedom / (layout.freedom + 2)
    rows = "periods with two tokens among them" if series.is_count else "replicates"
    return Estimator(
        Effect(SERIAL, "correlation between adjacent rows", 0.0),
        f"a recording of three or more {rows}",
        np.array([layout.by_speaker(contrast), layout.by_speaker(response)]),
        layout.by_speaker(chance) > 0,
        size=lambda contrast, response: np.clip(contrast / np.maximum(response, 0.0), -1, 1),
        least_variance=float(chance.sum()),
    )


def recording_spread(series: Series) -> Estimator:
    """Compare the scatter of a speaker's recordings with what their own rows lead one to expect.

    The rows supply the yardstick, so overdispersion counts on both sides. Serial correlation
    makes a recording's mean less steady than its rows suggest, and that is allowed for.
    """
    layout, kernel = series.layout, series.layout.drift
    weight = series.adjusted_duration * (layout.freedom > 0)
    share = divide(weight, layout.of_speaker(weight))
    centre = layout.of_speaker(share * series.adjusted_mean)
    scale = divide((share > 0) & (share < 1), series.noise(centre))
    row_scale = scale / series.condition_scale
    # Only a recording's distance from the speaker's other recordings is seen.
    seen = (1 - share) * (scale > 0)
    terms = [
        weight * (series.adjusted_mean - centre) ** 2 * scale,
        seen * series.variance * row_scale,
        kernel.contrast(series.residual) * row_scale,
        kernel.response * (scale > 0),
        seen * (kernel.in_mean - kernel.in_variance),
        seen * weight * series.noise(centre),
        seen,
        seen * kernel.in_variance,
    ]

    def excess(*sums: np.ndarray) -> np.ndarray:
        between, within, contrast, response, missed = sums[:5]
        drift = divide(contrast, response)
        if series.is_count and series.name != SPEECH_RATE:
            # Drift in a rate adds to the Poisson variance, so it cannot exceed the overdispersion.
            # Without this, a steady trend through each recording would be allowed for many times.
            drift = np.minimum(drift, _CEILING_MARGIN * divide(within - sums[6], sums[7]))
        return between - within - missed * np.maximum(drift, 0.0)

    def effect(*sums: np.ndarray) -> np.ndarray:
        variance = np.maximum(excess(*sums), 0.0) / sums[5]
        return np.sqrt(variance if series.is_count else variance / (sums[1] / sums[6]))

    by_speaker = np.array([layout.by_speaker(term) for term in terms])
    informative = by_speaker[0] + by_speaker[1] > 0
    measure, needs = "sd between recordings, in sds of a replicate", "replicates"
    if series.is_count:
        tokens = layout.by_speaker(series.total * (scale > 0))
        informative &= tokens > 1
        by_speaker *= tokens / (tokens + _HALF_WEIGHT_TOKENS)
        measure = "coefficient of variation of a speaker's rate between recordings"
        needs = "periods, and two tokens among them"
    return Estimator(
        Effect(RECORDING_SPREAD, measure, 0.0),
        f"two recordings of two or more {needs}",
        by_speaker,
        informative,
        effect,
        excess,
        naive_excess=lambda between, within, *others: between - within,
    )


def condition_effects(series: Series) -> list[Estimator]:
    """Compare each condition with the same speakers' other conditions."""
    conditions = series.layout.design.conditions
    # With two conditions, the first's comparison is the second's turned round.
    return [_condition_effect(series, name) for name in conditions[len(conditions) == 2 :]]


def _condition_effect(series: Series, condition: str) -> Estimator:
    layout = series.layout
    inside = layout.design.condition == condition
    (here, elsewhere), (time_here, time_elsewhere) = (
        [layout.by_speaker(values * mask) for mask in (inside, ~inside)]
        for values in (series.total, layout.duration)
    )
    time = time_here + time_elsewhere
    both = time_here * time_elsewhere / time
    ours, theirs = here * time_elsewhere / time, elsewhere * time_here / time
    needs = "recordings both in this condition and in another"
    if not series.is_count:
        # A speaker's difference is mostly variation between recordings, so speakers count alike.
        difference, spread = divide(ours - theirs, both), series.values.std()
        return Estimator(
            Effect(
                CONDITION_EFFECT, "shift from the other conditions, in sds", 0.0, condition or None
            ),
            needs,
            np.array([difference, both > 0]),
            (both > 0) & (np.ptp(series.values) > 0),
            size=lambda difference, speakers: difference / speakers / spread,
            divisor=lambda difference, speakers: speakers * spread,
            limits=(-np.inf, np.inf),
        )
    scale = divide(both > 0, np.sqrt(here + elsewhere))
    return Estimator(
        Effect(CONDITION_EFFECT, "rate relative to the other conditions", 1.0, condition or None),
        f"{needs}, and a token among them",
        np.array([ours - theirs, ours, theirs]) * scale,
        scale > 0,
        size=lambda difference, ours, theirs: ours / theirs,
        least_variance=float(np.sum(both / time * (scale > 0))),
        divisor=lambda difference, ours, theirs: theirs,
        limits=(0.0, np.inf),
    )
