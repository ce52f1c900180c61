"""Simulated trials, and the golden scores, for the tests of the array-level evaluation."""

import csv
from pathlib import Path

import numpy as np

from bayes_fvc.evaluation.scored import ScoredTrials

GOLDEN = Path(__file__).parents[1] / "golden"


def golden_scores(name):
    labels, log10_lr = np.loadtxt(GOLDEN / f"scores_{name}.csv", delimiter=",", skiprows=1).T
    return log10_lr, labels == 1


def golden_rows(*metrics):
    with (GOLDEN / "scores_expected.csv").open() as file:
        return [row for row in csv.DictReader(file) if row["metric"] in metrics]


def all_pairs(n_speakers):
    return np.divmod(np.arange(n_speakers**2), n_speakers)


def simulate(n_speakers, ratios=(1.5,), seed=0, pairs=None):
    """Return the true LRs of a normal model. `ratios` are between- over within-speaker spreads."""
    known, questioned = pairs or all_pairs(n_speakers)
    rho = np.square(ratios) / (1 + np.square(ratios))
    speaker, first, second = np.random.default_rng(seed).normal(size=(3, n_speakers, len(ratios)))
    x = (np.sqrt(rho) * speaker + np.sqrt(1 - rho) * first)[known]
    y = (np.sqrt(rho) * speaker + np.sqrt(1 - rho) * second)[questioned]
    exponent = (2 * rho * x * y - rho**2 * (x**2 + y**2)) / (2 * (1 - rho**2))
    return ScoredTrials(known, questioned, (exponent - np.log1p(-(rho**2)) / 2) / np.log(10))


def population(ratios=(1.5,), n_speakers=100_000):
    """Return enough trials to stand for the whole population."""
    known, step = np.divmod(np.arange(3 * n_speakers), 3)
    return simulate(n_speakers, ratios, seed=10**6, pairs=(known, (known + step) % n_speakers))


def rescored(trials, log10_lr):
    return ScoredTrials(trials.known_speaker, trials.questioned_speaker, log10_lr)


def involving(trials, trial):
    """Mark the trials that share a speaker with the one at position `trial`."""
    pair = [trials.known_speaker[trial], trials.questioned_speaker[trial]]
    return np.isin(trials.known_speaker, pair) | np.isin(trials.questioned_speaker, pair)
