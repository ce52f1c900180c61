"""The four checks' verdicts. They need no model and no sampling."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

import numpy as np

from bayes_fvc.checks import dependence, variation
from bayes_fvc.checks.estimates import LEVEL, Effect, Estimator, judge
from bayes_fvc.checks.records import NAMES, Check
from bayes_fvc.checks.residuals import RowLayout, Series
from bayes_fvc.checks.verdicts import verdict
from bayes_fvc.data.columns import SPEECH_RATE
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import bend, knees


def judge_assumptions(recordings: Recordings, seed: int = 0) -> list[Check]:
    """Test each assumption for each feature. One that holds fails at most 5% of the time."""
    checks = []
    for name, feature, found in Examiner(recordings).estimators(recordings):
        effects = judge(found, seed)
        tested = [(each.p_value, at) for at, each in enumerate(effects) if each.p_value is not None]
        p_value, effect, holds = None, None, None
        if tested:
            smallest, position = min(tested)
            p_value, effect = min(1.0, smallest * len(tested)), effects[position]
            # Where only the allowance for serial correlation saves it, the data cannot tell.
            open_question = p_value >= LEVEL > (effect.naive_p_value or 1.0)
            holds = None if open_question else p_value >= LEVEL
        sentence = verdict(name, feature, holds, effect, effects, recordings)
        checks.append(Check(name, feature, holds, sentence, p_value, effect, effects))
    return checks


class Examiner:
    """Finds the estimators of a corpus, and of simulated corpora with the same rows."""

    def __init__(self, recordings: Recordings) -> None:
        self._layout = RowLayout(recordings)
        # Measurements are judged on the scale on which they are modelled as normal.
        is_count = recordings.kind == "counts"
        self._knees = np.zeros(len(recordings.features)) if is_count else knees(recordings)

    def estimators(self, corpus: Recordings) -> Iterator[tuple[str, str, list[Estimator]]]:
        """Yield each check's name and feature, with an estimator for each of its effects."""
        every = self._deviations(corpus)
        for name in NAMES:
            for feature in every:
                yield name, feature, _estimators(name, feature, every)

    def effects(self, corpus: Recordings, checks: Sequence[Check]) -> list[float]:
        """Return the size in `corpus` of each check's leading effect."""
        every, sizes = self._deviations(corpus), []
        for check in checks:
            assert check.effect is not None
            other = check.effect.against
            relevant = {key: every[key] for key in (check.feature, other) if key in every}
            found = _estimators(check.name, check.feature, relevant)
            sizes.append(
                next(each for each in found if _same(each.effect, check.effect)).estimate()
            )
        return sizes

    def _deviations(self, corpus: Recordings) -> dict[str, dependence.Deviations]:
        positions = [self._layout.design.features.index(name) for name in corpus.features]
        columns = np.ascontiguousarray(bend(corpus.values, self._knees[positions]).T)
        return {
            name: dependence.Deviations(Series(name, values, self._layout))
            for name, values in zip(corpus.features, columns, strict=True)
        }


def _estimators(
    name: str, feature: str, every: dict[str, dependence.Deviations]
) -> list[Estimator]:
    series = every[feature].series
    if name == "periods":
        dispersion = [variation.overdispersion(series)] if series.is_count else []
        return [*dispersion, variation.serial_correlation(series)]
    if name == "recordings":
        return [variation.recording_spread(series)]
    if name == "conditions":
        several = len(series.layout.design.conditions) > 1
        return variation.condition_effects(series) if several else []
    # `words` contains the other features' tokens, which would fail them all for no fault of theirs.
    skipped = (feature, SPEECH_RATE if series.is_count else feature)
    return [
        correlation(every[feature], every[other])
        for other in every
        if other not in skipped
        for correlation in (dependence.between_speakers, dependence.within_speakers)
    ]


def _same(first: Effect, second: Effect) -> bool:
    return (first.name, first.against) == (second.name, second.against)
