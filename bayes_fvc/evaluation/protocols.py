"""The two ways of keeping a trial's speakers out of its reference and its calibration."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import (
    MIN_SPEAKERS,
    calibrate_leaving_pairs_out,
    fit_calibration,
)
from bayes_fvc.evaluation.parts import subset_scores, with_subsets
from bayes_fvc.evaluation.scored import Outcome, ScoredTrials
from bayes_fvc.evaluation.trials import Corpus, TrialSet
from bayes_fvc.parallel import run_all
from bayes_fvc.scoring import Fitted, Model, fused_fits

PROTOCOLS = ("leave-pair-out", "split")
FOLDS = 5


def raw_scores(fits: Sequence[Fitted], trials: TrialSet) -> Outcome:
    """Score the trials with every part of a system."""
    each = [
        fit.score(known, questioned)
        for fit, known, questioned in zip(fits, trials.known, trials.questioned, strict=True)
    ]
    log10_lr = np.hstack([scores.log10_lr[trials.x, trials.y] for scores in each])
    for trial in np.flatnonzero(np.isnan(log10_lr).any(axis=1))[:1]:
        known, questioned = trials.known[0], trials.questioned[0]
        x, y = trials.x[trial], trials.y[trial]
        raise RefusalError(
            f"There is no score for {known.sample_speaker[x]} ({known.sample_name[x]}) against "
            f"{questioned.sample_speaker[y]} ({questioned.sample_name[y]}). A table of scores "
            "must have every trial: add it."
        )
    return Outcome(
        position=np.arange(len(trials.x)),
        scored=ScoredTrials(*trials.speaker_numbers(), log10_lr),
        inputs=tuple(name for scores in each for name in scores.names),
        owner=np.repeat(np.arange(len(each)), [len(scores.names) for scores in each]),
        mcse=np.sqrt(sum(scores.mcse[trials.x, trials.y] ** 2 for scores in each)),
        notes=tuple(note for scores in each for note in scores.notes),
        calibrated=np.full(len(trials.x), np.nan),
    )


def leave_pair_out(fits: Sequence[Fitted], trials: TrialSet, calibration: str) -> Outcome:
    """Leave each trial's speakers out of its reference, and their trials out of its calibration."""
    outcome = raw_scores(fits, trials)
    return replace(outcome, calibrated=calibrate_leaving_pairs_out(outcome.scored, calibration))


def split(
    models: Sequence[Model],
    corpus: Corpus,
    trials: TrialSet,
    calibration: str,
    repeats: int,
    seed: int,
    processes: bool = False,
) -> list[Outcome]:
    """Rotate 20% test, 40% calibration and 40% reference speakers five times, for each repeat."""
    known, questioned = trials.known[0].speakers, trials.questioned[0].speakers
    paired = np.intersect1d(known, questioned)
    if len(paired) < (needed := FOLDS * MIN_SPEAKERS // 2):
        raise RefusalError(
            f"The split protocol needs at least {needed} speakers with a same-speaker trial, and "
            f"there are {len(paired)}. Use --protocol leave-pair-out."
        )
    rounds = [(repeat, fold) for repeat in range(repeats) for fold in range(FOLDS)]
    work = partial(_one_fold, models, corpus, trials, paired, calibration, seed)
    return run_all(work, rounds, "Splits", processes)


def _one_fold(
    models: Sequence[Model],
    corpus: Corpus,
    trials: TrialSet,
    paired: np.ndarray,
    calibration: str,
    seed: int,
    which: tuple[int, int],
) -> Outcome:
    repeat, fold = which
    rng = np.random.default_rng([seed, repeat])
    # Speakers with same-speaker trials are dealt first, so that every fold gets its share.
    others = np.setdiff1d(corpus[0].speakers, paired)
    dealt = np.concatenate([rng.permutation(paired), rng.permutation(others)])
    turn = (np.arange(len(dealt)) - fold) % FOLDS
    own = [
        model.fit(part.of_speakers(dealt[turn > 2]), seed, leave_out=False)
        for model, part in zip(models, corpus, strict=True)
    ]
    fits = fused_fits(models, own)
    training_trials = trials.among(dealt[(turn == 1) | (turn == 2)])[0]
    training = raw_scores(fits, training_trials)
    test_trials, position = trials.among(dealt[turn == 0])
    test, (known, questioned) = raw_scores(fits, test_trials), trials.speaker_numbers()
    scored = ScoredTrials(known[position], questioned[position], test.scored.log10_lr)
    log10_lr = fit_calibration(training.scored, calibration).apply(scored.log10_lr)
    by_subset = subset_scores(models, own, test_trials, test)
    trained = subset_scores(models, own, training_trials, training)
    test = with_subsets(test, by_subset, calibration, trained)
    return replace(
        test, position=position, scored=scored, calibrated=log10_lr, repeat=repeat, fold=fold
    )
