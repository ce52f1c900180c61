"""Time `mvkd` against the two-level model of `lir`, on simulated speakers.

Both sides get one core. The times are CPU times, so that a busy machine favours neither.
"""

import time
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from lir.lrsystems.two_level import TwoLevelModelNormalKDE
from scipy.linalg import eigh
from threadpoolctl import threadpool_limits

from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.data.design import design
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.parallel import workers

SPEAKERS, REPLICATES, FEATURES = 90, 7, 6
# lir takes the same time for every pair, so a sample of them is enough.
PEER_PAIRS = {"fixed reference": 600, "leave-pair-out": 60}
ROUNDS = 5
TOLERANCE = 1e-8


def run(seed: int) -> list[dict]:
    """Return one row for each protocol, with equal and with ragged replicates."""
    rng = np.random.default_rng(seed)
    rows = []
    with workers(jobs=1), threadpool_limits(1):
        for ragged in (False, True):
            reference = _simulated("reference", ragged, rng)
            compared = {
                "fixed reference": _simulated("other", ragged, rng),
                "leave-pair-out": reference,
            }
            for protocol, corpus in compared.items():
                work = f"mvkd, {protocol}, {'ragged' if ragged else 'equal'} replicates"
                rows.append({"work": work} | _race(reference, corpus, PEER_PAIRS[protocol], rng))
    return rows


def _simulated(prefix: str, ragged: bool, rng: np.random.Generator) -> Recordings:
    n_rows = rng.integers(1, 2 * REPLICATES, 2 * SPEAKERS) if ragged else REPLICATES
    features = [f"f{number}" for number in range(FEATURES)]
    layout = design("measurements", features, SPEAKERS, rows=n_rows, prefix=prefix)
    true_means = rng.normal(0, np.linspace(0.5, 2, FEATURES), (SPEAKERS, FEATURES))
    rows = rng.normal(true_means[layout.speaker_index[layout.row_recording]])
    return replace(layout, values=rows @ (np.eye(FEATURES) + 0.3))


def _race(
    reference: Recordings, corpus: Recordings, n_pairs: int, rng: np.random.Generator
) -> dict:
    known, questioned = corpus.take(corpus.occasion == 0), corpus.take(corpus.occasion == 1)
    pairs = rng.integers(SPEAKERS, size=(n_pairs, 2))
    calls = _peer_calls(reference, known, questioned, pairs)

    def ours() -> np.ndarray:
        return Mvkd().fit(reference).score(known, questioned).log10_lr[:, :, 0]

    def peer(adjust: Callable = lambda *_: None) -> np.ndarray:
        scores = []
        for values, speaker, x, y in calls:
            model = TwoLevelModelNormalKDE().fit_on_unpaired_instances(values, speaker)
            adjust(model, values, speaker)
            scores.append(model.transform(x, y))
        return np.concatenate(scores)

    difference = np.abs(peer(_use_morrisons_estimates) - ours()[*pairs.T]).max()
    if not difference < TOLERANCE:
        raise AssertionError(f"mvkd and lir differ by {difference:.1e} in log10 LR.")
    seconds = np.median([(_seconds(ours), _seconds(peer)) for _ in range(ROUNDS)], axis=0)
    our_time, peer_time = 1e6 * seconds / (SPEAKERS**2, n_pairs)
    return {
        "measured": float(peer_time / our_time),
        "target": "at least 200 times as fast as lir",
        "detail": (
            f"{SPEAKERS} simulated speakers, {FEATURES} features, one core: {our_time:.2f} µs a "
            f"pair against {peer_time:,.0f} µs. Given the same estimates, lir agrees to "
            f"{difference:.0e} in log10 LR."
        ),
    }


def _peer_calls(
    reference: Recordings, known: Recordings, questioned: Recordings, pairs: np.ndarray
) -> list[tuple[np.ndarray, ...]]:
    """Prepare lir's input outside the timing: one call for each distinct reference."""
    speaker = reference.speaker_index[reference.row_recording]
    x, y = _padded(known)[pairs[:, 0]], _padded(questioned)[pairs[:, 1]]
    if not np.isin(known.speakers, reference.speakers).any():
        return [(reference.values, speaker, x, y)]
    kept = (~np.isin(speaker, pair) for pair in pairs)
    return [
        (reference.values[keep], speaker[keep], x[[index]], y[[index]])
        for index, keep in enumerate(kept)
    ]


def _padded(recordings: Recordings) -> np.ndarray:
    padded = np.full((len(recordings), recordings.n_rows.max(), FEATURES), np.nan)
    padded[np.arange(padded.shape[1]) < recordings.n_rows[:, None]] = recordings.values
    return padded


def _use_morrisons_estimates(
    model: TwoLevelModelNormalKDE, values: np.ndarray, speaker: np.ndarray
) -> None:
    """Replace lir's own estimators, which differ from Morrison's, and keep its LR formula."""
    rows = [values[speaker == one] for one in np.unique(speaker)]
    within = sum(np.cov(own.T) * (len(own) - 1) for own in rows) / (len(values) - len(rows))
    between = np.cov(model.means_per_source.T) - sum(np.cov(own.T) for own in rows) / len(values)
    variances, axes = eigh(between, within)
    model.mean_within_covars = within
    model.between_covars = within @ axes * np.maximum(variances, 0) @ axes.T @ within
    model.kernel_bandwidth_sq = (4 / ((2 * FEATURES + 1) * len(rows))) ** (2 / (FEATURES + 4))


def _seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start
