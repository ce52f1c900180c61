"""Simulated transcripts, from speakers whose habits of vocabulary are known."""

import numpy as np
import pandas as pd

import bayes_fvc as fvc
from bayes_fvc.data.recordings import Recordings

WORDS = np.array(
    "the and i um uh you that of so just really well like but very maybe actually quite".split()  # noqa: SIM905
)
_TOPICS = np.array([f"{first}{second}" for first in ("mar", "bel", "tor") for second in "aeiou"])


def word_corpus(speakers, seed=0, recordings=2, n=300):
    """Return a word table with a word every third of a second."""
    rng, tables = np.random.default_rng(seed), []
    usual = -np.log(np.arange(len(WORDS)) + 12.0)
    for speaker in range(speakers):
        own = usual + rng.normal(0, 0.5, len(WORDS))
        for occasion in range(1, recordings + 1):
            today = np.append(np.exp(own + rng.normal(0, 0.2, len(WORDS))), np.full(15, 0.06))
            words = rng.choice([*WORDS, *_TOPICS], n, p=today / today.sum())
            name, start = f"sim{seed}_{speaker:02}", np.arange(n) / 3
            times = {"start": start.round(3), "end": (start + 1 / 3).round(3)}
            labels = {"speaker": name, "recording": f"{name}_{occasion}"}
            tables.append(pd.DataFrame(labels | {"word": words} | times))
    return pd.concat(tables, ignore_index=True)


def item_table(speakers, seed=0, items=30, recordings=2, words=400, sd=0.5, cv=0.3) -> pd.DataFrame:
    """Return a table of vocabulary that follows the model, with the same rates for every seed."""
    rng, shape = np.random.default_rng(seed), (speakers, recordings, items)
    rate = np.geomspace(0.002, 0.04, items) * rng.lognormal(-(sd**2) / 2, sd, (speakers, 1, items))
    counts = rng.poisson(words * rate * rng.gamma(cv**-2, cv**2, shape)).reshape(-1, items)
    labels = {
        "speaker": np.repeat([f"sim{seed}_{each:03}" for each in range(speakers)], recordings),
        "recording": np.tile([f"r{each}" for each in range(recordings)], speakers),
        "seconds": words / 3,
        "n_words": words,
    }
    return pd.DataFrame(labels | {f"w_item{at}": each for at, each in enumerate(counts.T)})


def recordings_of(table) -> Recordings:
    return fvc.HierarchicalVocabulary().select(fvc.read_table(table), None)
