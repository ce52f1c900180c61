"""Carne's Poisson-Gamma LR for counts, one feature at a time.

Each speaker has one rate per minute, in all their recordings. Rates follow a Gamma distribution
with shape alpha and rate beta, estimated by maximum likelihood from the speakers' totals.
"""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.special import gammaln, xlogy

from bayes_fvc.closed_form.gamma_estimates import GammaEstimates, estimate_gamma
from bayes_fvc.closed_form.reference import (
    PairReferences,
    reference_for,
    refuse_few_speakers,
    sum_by_sample,
)
from bayes_fvc.closed_form.rising import log_relative_rise
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.scoring import Evidence, Fitted, LeftOutDensity, Model, Scores
from bayes_fvc.threads import blocks, in_threads

# One LR takes about as long as work on this many array elements.
_ELEMENTS_IN_LR = 20


@dataclass(frozen=True)
class PoissonGamma(Model):
    """Counts are Poisson at a speaker's own rate, and rates are Gamma between speakers."""

    name = "poisson-gamma"
    kind = "counts"
    features_alone = True

    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> PoissonGammaFit:
        """Check `reference`. Its speakers can always be left out, and no seed is needed."""
        refuse_few_speakers(len(reference.speakers))
        return PoissonGammaFit(reference)


@dataclass(frozen=True)
class PoissonGammaFit(Fitted):
    """The Poisson-Gamma model with its reference corpus."""

    reference: Recordings

    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        """Score all pairs of samples. A pair's speakers are left out of that pair's reference."""
        reference = reference_for(self.reference, known, questioned)
        left_out = PairReferences.of(reference, known, questioned)
        counts, minutes = _totals(reference.by_speaker())
        (t_x, k_x), (t_y, k_y) = _totals(known), _totals(questioned)
        scores = np.empty((*left_out.of_trial.shape, len(counts)))

        def score_rows(feature: int, gamma: GammaEstimates, rows: slice) -> None:
            own = gamma[left_out.of_trial[rows]]
            scores[rows, :, feature] = log10_lr(
                own.alpha, own.beta, t_x[feature, rows, None], k_x[rows, None], t_y[feature], k_y
            )

        notes = left_out.notes()
        for feature, name in enumerate(reference.features):
            gamma = estimate_gamma(counts[feature], minutes, left_out=left_out.pairs)
            rows = blocks(len(k_x), len(k_y) * _ELEMENTS_IN_LR)
            in_threads(partial(score_rows, feature, gamma), rows)
            notes += _notes(name, gamma, left_out)
        return Scores(reference.features, scores, np.zeros(scores.shape[:2]), notes)

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        """Score one sample against one, and again with the reference speakers resampled."""
        reference = reference_for(self.reference, known, questioned)
        weights = PairReferences.of(reference, known, questioned).resampled_weights(seed)
        score = self.score(known, questioned).log10_lr[0, 0]
        counts, minutes = _totals(reference.by_speaker())
        (t_x, k_x), (t_y, k_y) = _totals(known), _totals(questioned)
        gammas = (estimate_gamma(of_feature, minutes, weights=weights) for of_feature in counts)
        draws = [
            log10_lr(gamma.alpha, gamma.beta, t_x[feature], k_x, t_y[feature], k_y)
            for feature, gamma in enumerate(gammas)
        ]
        by_feature = dict(zip(reference.features, score.tolist(), strict=True))
        return Evidence(score, 0.0, np.column_stack(draws), by_feature)

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers' counts. Recordings and conditions make no difference to a rate."""
        rates = np.empty((len(design.speakers), len(self.reference.features)))
        for feature, gamma in enumerate(self._whole()):
            rates[:, feature] = gamma.mean
            if np.isfinite(gamma.alpha).all():
                rates[:, feature] = rng.gamma(gamma.alpha, 1 / gamma.beta, len(rates))
        expected = rates[design.row_speaker] * design.minutes[:, None]
        values = rng.poisson(expected).astype(float)
        return replace(design, features=self.reference.features, values=values)

    def diagnostics(self) -> dict[str, Any]:
        """Return the estimates on the whole reference. An infinite alpha or beta is None."""
        gammas = dict(zip(self.reference.features, self._whole(), strict=True))
        return {
            "n_speakers": len(self.reference.speakers),
            "features": list(gammas),
            "alpha": [_finite(gamma.alpha) for gamma in gammas.values()],
            "beta": [_finite(gamma.beta) for gamma in gammas.values()],
            "mean_per_minute": [gamma.mean.item() for gamma in gammas.values()],
        }

    def left_out_density(self, seed: int) -> LeftOutDensity:
        """Estimate alpha and beta again without each speaker, which needs no reweighting."""
        reference = self.reference
        pooled, n = reference.by_speaker(), len(reference.speakers)
        count, minutes = reference.values, reference.minutes
        time = sum_by_sample(pooled, minutes)
        density = sum_by_sample(pooled, xlogy(count, minutes[:, None]) - gammaln(count + 1)).sum(
            axis=1
        )
        for total in sum_by_sample(pooled, count).T:
            alone = np.column_stack([np.arange(n), np.full(n, n)])
            gamma = estimate_gamma(total, time, left_out=alone)
            alpha, expected = np.minimum(gamma.alpha, 1e15), gamma.mean * time
            density += xlogy(total, gamma.mean) + log_relative_rise(alpha, total)
            density -= (alpha + total) * np.log1p(expected / alpha)
        nobody = np.zeros(n, dtype=bool)
        return LeftOutDensity(density, np.full(n, np.nan), nobody, nobody)

    def _whole(self) -> list[GammaEstimates]:
        counts, minutes = _totals(self.reference.by_speaker())
        return [estimate_gamma(of_feature, minutes) for of_feature in counts]


def log10_lr(
    alpha: np.ndarray,
    beta: np.ndarray,
    t_x: np.ndarray,
    k_x: np.ndarray,
    t_y: np.ndarray,
    k_y: np.ndarray,
) -> np.ndarray:
    """Return Carne's equation 1 for counts t in k minutes. Infinite alpha gives zero."""
    varies = np.isfinite(alpha)
    alpha, beta = np.where(varies, alpha, 1), np.where(varies, beta, 1)

    def log_marginal(count: np.ndarray, minutes: np.ndarray) -> np.ndarray:
        return log_relative_rise(alpha, count) - (alpha + count) * np.log1p(minutes / beta)

    apart = log_marginal(t_x, k_x) + log_marginal(t_y, k_y)
    return np.where(varies, (log_marginal(t_x + t_y, k_x + k_y) - apart) / np.log(10), 0)


def _totals(recordings: Recordings) -> tuple[np.ndarray, np.ndarray]:
    """Return counts (feature, sample) and minutes (sample,)."""
    counts = sum_by_sample(recordings, recordings.values).T
    return counts, sum_by_sample(recordings, recordings.minutes)


def _notes(feature: str, gamma: GammaEstimates, left_out: PairReferences) -> tuple[str, ...]:
    varies = np.isfinite(gamma.alpha)
    findings = {
        "no reference speaker uses it, so its LR is 1": gamma.n_users == 0,
        "it varies no more between reference speakers than chance would make it, so its LR is 1": (
            (gamma.n_users > 0) & ~varies
        ),
        "only one reference speaker uses it, so its LR rests on that speaker": (
            (gamma.n_users == 1) & varies
        ),
    }
    return tuple(
        f"'{feature}' in {left_out.share(holds)}: {finding}."
        for finding, holds in findings.items()
        if holds.any()
    )


def _finite(estimate: np.ndarray) -> float | None:
    return estimate.item() if np.isfinite(estimate).all() else None
