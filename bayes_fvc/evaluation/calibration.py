"""Turn raw scores into calibrated LRs, fusing them if there are several."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.evaluation.bigaussian import ranked_trials, warp
from bayes_fvc.evaluation.fusion import Lines, WholeFit, fit_whole, refit_reweighted
from bayes_fvc.evaluation.logistic import VALUES_AT_ONCE, Design
from bayes_fvc.evaluation.metrics import LN_10
from bayes_fvc.evaluation.pair_refits import Pairs, refit_pairs
from bayes_fvc.evaluation.resampling import number_speakers
from bayes_fvc.evaluation.scored import ScoredTrials
from bayes_fvc.threads import blocks

METHODS = ("logistic", "bayesian", "bi-gaussian")
DEFAULT_METHOD = "bayesian"
# Speakers with a same-speaker trial. Four remain when a pair is left out.
MIN_SPEAKERS = 6


@dataclass(frozen=True, eq=False)
class Calibration:
    """A fitted map from raw log10 LRs, one for each input, to one calibrated log10 LR."""

    method: str
    _centre: np.ndarray  # (input,)
    _gain: np.ndarray  # (input,): 0 for an input that is ignored
    _whole: WholeFit

    def apply(self, log10_lr: np.ndarray) -> np.ndarray:
        """Return (trial,) calibrated log10 LRs for (trial, input) raw ones."""
        x, line, design = self._x(log10_lr), self._whole.line, self._whole.design
        if self.method == "bi-gaussian":
            return warp(line, design, design.balanced(), [x]) / LN_10
        return _from_line(self.method, line, line.coefficients @ x.T)[0]

    def draws(self, log10_lr: np.ndarray, n_draws: int, seed: int) -> np.ndarray:
        """Return (draw, trial) log10 LRs, as other sets of as many speakers might have given them.

        Each draw refits with a random weight for every speaker (the Bayesian bootstrap). No weight
        is 0, so a draw never loses a class, nor the overlap between the two.
        """
        if n_draws < 1:
            raise RefusalError(f"{n_draws} draws were asked for. Ask for at least one.")
        x, whole = self._x(log10_lr), self._whole
        by_speaker = np.random.default_rng(seed).exponential(
            size=(n_draws, whole.design.n_speakers)
        )
        lines = refit_reweighted(whole, by_speaker)
        if self.method != "bi-gaussian":
            return _from_line(self.method, lines, lines.coefficients @ x.T)
        ranked, drawn = ranked_trials(whole), []
        for batch in blocks(n_draws, len(ranked), VALUES_AT_ONCE):
            weights = ranked.weighted_by(by_speaker[batch])
            drawn.append(warp(lines.take(batch), ranked, weights, [x] * len(weights)))
        return np.concatenate(drawn).reshape(n_draws, len(x)) / LN_10

    def _x(self, log10_lr: np.ndarray) -> np.ndarray:
        scores = _checked_scores(log10_lr)
        if scores.shape[1] != len(self._centre):
            raise RefusalError(
                f"The calibration fuses {len(self._centre)} inputs, but these scores have "
                f"{scores.shape[1]}. Give the same inputs, in the same order."
            )
        return _standardised(scores, self._centre, self._gain)


def fit_calibration(trials: ScoredTrials, method: str = DEFAULT_METHOD) -> Calibration:
    """Fit a calibration to all the trials, with the two classes weighing equally."""
    return _fit(trials, method)[0]


def calibrate_leaving_pairs_out(trials: ScoredTrials, method: str = DEFAULT_METHOD) -> np.ndarray:
    """Return each trial's log10 LR, calibrated on the trials that have neither of its speakers."""
    calibration, order = _fit(trials, method)
    whole, design = calibration._whole, calibration._whole.design
    opens_pair = (np.diff(design.first, prepend=-1) != 0) | (
        np.diff(design.second, prepend=-1) != 0
    )
    starts = np.flatnonzero(opens_pair)
    pairs = Pairs(design.first[starts], design.second[starts])
    slack = whole.slack if method == "bayesian" else np.zeros(len(design))
    reach = np.maximum.reduceat(whole.reach, starts)
    lines = refit_pairs(whole, pairs, reach, np.minimum.reduceat(slack, starts))

    log10_lr = np.empty(len(design))
    if method == "bi-gaussian":
        ranked, ends = ranked_trials(whole), np.append(starts[1:], len(design))
        for batch in blocks(len(pairs), len(ranked), VALUES_AT_ONCE):
            weights = ranked.balanced(pairs.take(batch).spared(ranked))
            xs = [design.x[a:b] for a, b in zip(starts[batch], ends[batch], strict=True)]
            ln_lr = warp(lines.take(batch), ranked, weights, xs)
            log10_lr[order[starts[batch][0] : ends[batch][-1]]] = ln_lr / LN_10
    else:
        own = lines.take(np.cumsum(opens_pair) - 1)
        ln_lr = np.vecdot(own.coefficients, design.x)
        log10_lr[order] = _from_line(method, own, ln_lr[:, None])[:, 0]
    return log10_lr


def _from_line(method: str, lines: Lines, ln_lr: np.ndarray) -> np.ndarray:
    return (lines.level_off(ln_lr) if method == "bayesian" else ln_lr) / LN_10


def _fit(trials: ScoredTrials, method: str) -> tuple[Calibration, np.ndarray]:
    """Return the calibration, and the order that its design has the trials in."""
    if method not in METHODS:
        raise RefusalError(f"There is no calibration '{method}'. {suggest(str(method), METHODS)}")
    scores = _checked_scores(trials.log10_lr)
    known, questioned, n_speakers = number_speakers(trials.known_speaker, trials.questioned_speaker)
    if len(known) != len(scores):
        raise RefusalError(
            f"There are speakers for {len(known)} trials and scores for {len(scores)}. "
            "Give one row of scores for each trial."
        )
    same = known == questioned
    n_usable = len(np.unique(known[same]))
    if n_usable < MIN_SPEAKERS:
        raise RefusalError(
            f"Calibration needs same-speaker trials from at least {MIN_SPEAKERS} speakers, and "
            f"these come from {n_usable}. Add speakers who have two recordings."
        )
    if same.all():
        raise RefusalError(
            "There are no different-speaker trials to calibrate on. Compare each speaker with the "
            "others as well."
        )
    with_prior = method != "logistic"
    first, second = np.minimum(known, questioned), np.maximum(known, questioned)
    order = np.argsort(first * n_speakers + second, kind="stable")
    centre = np.median(scores[same], axis=0)
    gain = np.array([_gain(np.abs(s - c), same, c) for s, c in zip(scores.T, centre, strict=True)])
    x = _standardised(scores[order], centre, gain)
    if not with_prior:
        redundant = _redundant(x)
        x[:, redundant], gain[redundant[1:]] = 0.0, 0.0
    first, second = first[order].astype(np.int32), second[order].astype(np.int32)
    design = Design(x, first, second, np.ones(len(x)), n_speakers)
    return Calibration(method, centre, gain, fit_whole(design, with_prior)), order


def _checked_scores(log10_lr: np.ndarray) -> np.ndarray:
    scores = np.asarray(log10_lr, dtype=float)
    if scores.ndim != 2 or scores.shape[1] == 0:
        raise RefusalError(
            f"The scores have shape {scores.shape}. Give a row for each trial and a column for "
            "each input, even if there is only one."
        )
    bad = ~np.isfinite(scores).all(axis=1)
    if bad.any():
        raise RefusalError(
            f"{bad.sum()} of {len(scores)} trials have a missing or infinite score, first trial "
            f"{bad.argmax() + 1}. Calibration needs finite log10 LRs: compute them in logs, so "
            "that none underflows, or remove those trials."
        )
    return scores


def _standardised(scores: np.ndarray, centre: np.ndarray, gain: np.ndarray) -> np.ndarray:
    """Put the inputs on a scale that suits the arithmetic. No result depends on that scale."""
    return np.column_stack([np.ones(len(scores)), (scores - centre) * gain])


def _gain(distance: np.ndarray, same: np.ndarray, centre: float) -> float:
    """Return 1 over the width of the range where an input's classes meet, or 0 for a constant."""
    real = distance > 1e-13 * abs(centre)
    spread, gaps = distance[real & same], distance[real & ~same]
    width = max(np.median(spread) if len(spread) else 0.0, gaps.min() if len(gaps) else 0.0)
    return 1 / float(width) if width else 0.0


def _redundant(x: np.ndarray) -> np.ndarray:
    """Mark the columns that repeat earlier ones. Without a prior their slopes are arbitrary."""
    redundant = np.zeros(x.shape[1], dtype=bool)
    basis: list[np.ndarray] = []
    for index, column in enumerate(x.T):
        rest = column.copy()
        for direction in basis:
            rest -= (direction @ rest) * direction
        length = np.linalg.norm(rest)
        redundant[index] = length < 1e-4 * np.sqrt(len(x))
        if not redundant[index]:
            basis.append(rest / length)
    return redundant
