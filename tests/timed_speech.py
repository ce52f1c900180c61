"""Simulated word times, from speakers whose habits are known."""

import numpy as np
import pandas as pd

WORDS = np.array(
    ["i", "a", "of", "to", "the", "and", "that", "know", "about", "really", "something", "marzipan"]
)


def timed_words(seed, n=400, tempo=1.0, pausing=0.15, fillers=0.06, filler_seconds=0.35):
    """Return one speaker's `word`, `start` and `end`."""
    rng = np.random.default_rng(seed)
    words = np.where(rng.random(n) < fillers, rng.choice(["um", "uh"], n), rng.choice(WORDS, n))
    gaps = np.where(rng.random(n) < pausing, rng.lognormal(-0.8, 0.6, n), 0.0)
    seconds = 0.07 * np.char.str_len(words) ** 0.8 * tempo * np.where(gaps > 0, 1.3, 1.0)
    seconds = np.where(np.isin(words, ["um", "uh"]), filler_seconds, seconds)
    seconds *= rng.lognormal(0, 0.25, n)
    edges = np.cumsum(np.column_stack([seconds, gaps]).round(3)).reshape(-1, 2).round(3)
    return pd.DataFrame({"word": words, "start": np.append(0, edges[:-1, 1]), "end": edges[:, 0]})


def timed_corpus(speakers, seed=0, recordings=2, n=400):
    """Return a word table of speakers who differ in tempo, in pausing and in their fillers."""
    rng, tables = np.random.default_rng(seed), []
    for speaker in range(speakers):
        usual = rng.normal(0, [0.12, 0.25, 0.2])
        for occasion in range(1, recordings + 1):
            tempo, pausing, filler = np.exp(usual + rng.normal(0, [0.03, 0.08, 0.05]))
            words = timed_words(rng, n, tempo, 0.15 * pausing, filler_seconds=0.35 * filler)
            name = f"sim{seed}_{speaker:02}"
            tables.append(words.assign(speaker=name, recording=f"{name}_{occasion}"))
    return pd.concat(tables, ignore_index=True)
