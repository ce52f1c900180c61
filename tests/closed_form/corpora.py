"""Simulated corpora for the tests of the closed-form models."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bayes_fvc.data.design import design
from bayes_fvc.data.recordings import Recordings


def measurements(
    seed: int, speakers: int = 12, between_sd: Sequence[float] = (3, 2, 1.5), **layout
) -> Recordings:
    """Normal rows of unit variance about normal speakers, 1 to 5 in a recording by default."""
    rng = np.random.default_rng(seed)
    features = [f"f{number + 1}" for number in range(len(between_sd))]
    n_recordings = len(design("measurements", features, speakers, **layout))
    layout.setdefault("rows", rng.integers(1, 6, n_recordings))
    corpus = design("measurements", features, speakers, **layout)
    true_means = rng.normal(0, between_sd, (speakers, len(features)))
    return replace(corpus, values=rng.normal(true_means[row_speaker(corpus)]))


def counts(
    seed: int,
    speakers: int = 12,
    alpha: Sequence[float] = (1, 4),
    mean: Sequence[float] = (3, 8),
    **layout,
) -> Recordings:
    """Poisson counts at Gamma rates per minute, in rows of 5 to 120 seconds by default."""
    rng = np.random.default_rng(seed)
    features = [f"c{number + 1}" for number in range(len(alpha))]
    n_rows = len(design("counts", features, speakers, **layout).values)
    layout.setdefault("seconds", rng.uniform(5, 120, n_rows))
    corpus = design("counts", features, speakers, **layout)
    rates = rng.gamma(alpha, np.divide(mean, alpha), (speakers, len(features)))
    expected = rates[row_speaker(corpus)] * corpus.minutes[:, None]
    return replace(corpus, values=rng.poisson(expected).astype(float))


def from_totals(totals: Sequence[float], minutes: Sequence[float]) -> Recordings:
    """One row for each speaker."""
    seconds = 60 * np.array(minutes, dtype=float)
    corpus = design("counts", ["um"], len(totals), recordings=1, rows=1, seconds=seconds)
    return replace(corpus, values=np.array(totals, dtype=float)[:, None])


def row_speaker(corpus: Recordings) -> np.ndarray:
    """Each row's speaker, as a position."""
    return corpus.speaker_index[corpus.row_recording]


def sides(corpus: Recordings) -> tuple[Recordings, Recordings]:
    """Each speaker's first recordings, and their later ones."""
    return corpus.take(corpus.occasion == 0), corpus.take(corpus.occasion > 0)


def as_strangers(corpus: Recordings) -> Recordings:
    """The same recordings under speaker ids that no reference has."""
    return replace(corpus, speaker=np.char.add("stranger ", corpus.speaker))
