"""Time the metrics and leave-pair-out calibration against peers, on simulated scores.

Times are CPU seconds on one thread.
"""

from __future__ import annotations

import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from bayes_fvc.evaluation.calibration import DEFAULT_METHOD, calibrate_leaving_pairs_out
from bayes_fvc.evaluation.metrics import cllr_min_and_eer
from bayes_fvc.evaluation.resampling import metric_intervals
from bayes_fvc.evaluation.scored import ScoredTrials

# Each part's spread between speakers, over the spread between a speaker's recordings.
SYSTEMS = {
    "one score": (1.5,),
    "one skewed score": (25.0,),
    "two fused scores": (1.5, 1.0),
    "ten fused scores": (0.9,) * 10,
}
TIMED_REFITS = 100


def run(seed: int) -> list[dict]:
    """Return one row for each piece of work. A peer that disagrees with us is an error."""
    rng = np.random.default_rng(seed)
    with threadpool_limits(1):
        return [
            *(pooled_metrics(rng, n_same) for n_same in (1_000, 500_000)),
            *(against_refits(rng, name) for name in SYSTEMS),
            growth(rng, "leave-pair-out calibration", "under 1 GB", calibrate_leaving_pairs_out),
            growth(rng, "speaker-resampled intervals", "under 500 MB", intervals),
        ]


def pooled_metrics(rng: np.random.Generator, n_same: int) -> dict:
    import lir.metrics
    from lir.data.models import LLRData
    from llreval.cllr import min_cllr
    from llreval.pav_rocch import PAV, ROCCH

    same = rng.permutation(1_000_000) < n_same
    log10_lr, labels = rng.normal(np.where(same, 1.0, -1.0)), same.astype(int)

    def with_llreval() -> tuple[float, float]:
        pav = PAV(log10_lr * np.log(10), labels)
        return min_cllr(pav), ROCCH(pav).EER()

    ours, answer = timed(lambda: cllr_min_and_eer(log10_lr, same), 3)
    llreval_seconds, llreval_answer = timed(with_llreval, 3)
    data = LLRData(features=log10_lr, hypothesis=labels)
    lir_seconds, lir_answer = timed(lambda: lir.metrics.cllr_min(data), 3)
    np.testing.assert_allclose([*llreval_answer, lir_answer], [*answer, answer[0]], atol=1e-7)
    return {
        "work": f"Cllr_min and EER, a million trials, {n_same:,} of them same-speaker",
        "measured": min(llreval_seconds, lir_seconds) / ours,
        "target": "5 times the faster of lir and llreval",
        "detail": f"{ours:.3f} s; llreval {llreval_seconds:.3f} s; "
        f"lir {lir_seconds:.3f} s for Cllr_min alone",
    }


def against_refits(rng: np.random.Generator, name: str) -> dict:
    n_speakers = 90
    trials = simulate(rng, n_speakers, SYSTEMS[name])
    ours, log10_lr = timed(lambda: calibrate_leaving_pairs_out(trials, "logistic"), 3)
    default, _ = timed(lambda: calibrate_leaving_pairs_out(trials, DEFAULT_METHOD), 3)
    chosen = rng.choice(len(log10_lr), TIMED_REFITS, replace=False)
    # The peer is timed as it comes, but stops too early that way to serve as the right answer.
    seconds, _ = timed(lambda: [refit(trials, trial) for trial in chosen])
    theirs = seconds / TIMED_REFITS * n_speakers * (n_speakers + 1) / 2
    checked = np.concatenate([chosen, np.argsort(log10_lr)[:10], np.argsort(log10_lr)[-10:]])
    exact = [refit(trials, trial, solver="newton-cholesky", tol=1e-12) for trial in checked]
    np.testing.assert_allclose(log10_lr[checked], exact, rtol=0, atol=0.01)
    return {
        "work": f"leave-pair-out calibration, {n_speakers} speakers, {name}",
        "measured": theirs / ours,
        "target": "50 times a scikit-learn refit for each pair, within 0.01 in log10 LR",
        "detail": f"{ours:.3f} s ({DEFAULT_METHOD}: {default:.3f} s); scikit-learn {theirs:.1f} s, "
        f"from {TIMED_REFITS} refits; largest difference on {len(checked)} trials "
        f"{np.abs(log10_lr[checked] - exact).max():.4f}",
    }


def refit(trials: ScoredTrials, trial: int, **options: Any) -> float:
    from sklearn.linear_model import LogisticRegression

    keep = np.ones(len(trials.log10_lr), dtype=bool)
    for speaker in (trials.known_speaker[trial], trials.questioned_speaker[trial]):
        keep &= (trials.known_speaker != speaker) & (trials.questioned_speaker != speaker)
    model = LogisticRegression(alpha=0.0, class_weight="balanced", **options)
    model.fit(trials.log10_lr[keep], trials.same_speaker[keep])
    return float(model.decision_function(trials.log10_lr[[trial]])[0] / np.log(10))


def intervals(trials: ScoredTrials) -> dict:
    return metric_intervals(trials.raw_log10_lr, trials.known_speaker, trials.questioned_speaker, 0)


def growth(
    rng: np.random.Generator, work: str, memory: str, function: Callable[[ScoredTrials], Any]
) -> dict:
    small, large = (partial(function, simulate(rng, n, (1.5, 1.0))) for n in (100, 1000))
    small_seconds, large_seconds = timed(small, 3)[0], timed(large)[0]
    tracemalloc.start()
    large()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return {
        "work": f"{work}: time a trial at 1,000 speakers over that at 100",
        "measured": large_seconds / small_seconds / 100,
        "target": f"about 1 or less (linear in the trials), {memory}",
        "detail": f"{small_seconds:.3f} s and {large_seconds:.2f} s; "
        f"{peak_bytes / 1e6:.0f} MB allocated at the peak",
    }


def simulate(rng: np.random.Generator, n_speakers: int, ratios: tuple[float, ...]) -> ScoredTrials:
    """Score every pair of simulated speakers, with one normal measurement for each part."""
    known, questioned = np.divmod(np.arange(n_speakers**2), n_speakers)
    rho = np.square(ratios) / (1 + np.square(ratios))
    speaker, first, second = rng.normal(size=(3, n_speakers, len(ratios)))
    x = (np.sqrt(rho) * speaker + np.sqrt(1 - rho) * first)[known]
    y = (np.sqrt(rho) * speaker + np.sqrt(1 - rho) * second)[questioned]
    ln_lr = (2 * rho * x * y - rho**2 * (x**2 + y**2)) / (2 * (1 - rho**2)) - np.log1p(
        -(rho**2)
    ) / 2
    return ScoredTrials(known, questioned, ln_lr / np.log(10))


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the least CPU time of the repeats, and the answer."""
    seconds = []
    for _ in range(repeats):
        start = time.process_time()
        answer = work()
        seconds.append(time.process_time() - start)
    return min(seconds), answer
