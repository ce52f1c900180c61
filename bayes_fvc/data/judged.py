"""The features by which guards judge a part. Hundreds of sparse counts would only be noise."""

from dataclasses import replace

import numpy as np

from bayes_fvc.data.columns import ITEM_PREFIX, N_WORDS, is_vocabulary
from bayes_fvc.data.recordings import Recordings

_COMMONEST_ITEMS = 40


def judged(recordings: Recordings, reference: Recordings) -> Recordings:
    """Cut vocabulary to the reference's commonest items, per word spoken. Keep any other whole."""
    if not is_vocabulary(reference.features):
        return recordings
    by_frequency = np.array(reference.features)[np.argsort(-reference.values.sum(0), kind="stable")]
    commonest = [name for name in by_frequency.tolist() if name != N_WORDS][:_COMMONEST_ITEMS]
    words = recordings.values[:, recordings.features.index(N_WORDS)].clip(1)
    return replace(recordings.with_features(tuple(commonest)), unit="words", exposure=words)


def without_items(recordings: Recordings) -> Recordings:
    """Leave out a vocabulary's items, which come in bursts within single rows."""
    if not is_vocabulary(recordings.features):
        return recordings
    kept = tuple(name for name in recordings.features if not name.startswith(ITEM_PREFIX))
    return recordings.with_features(kept)
