"""What a shared topic does to different speakers' scores, and the correction for it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bayes_fvc.data import columns as names
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.table import Table
from bayes_fvc.evaluation.calibration import fit_calibration
from bayes_fvc.evaluation.scored import Outcome, ScoredTrials
from bayes_fvc.evaluation.trials import TrialSet

UNKNOWN, DIFFERENT = -2, -1
MISLEADING_LR = 3
# Fewer different-speaker trials on one topic than this, or fewer speakers in them, show nothing.
_FEWEST_TRIALS, _FEWEST_SPEAKERS = 20, 10


def number_topics(tables: Iterable[Table], layout: Recordings) -> np.ndarray:
    """Number each recording's topic, with -1 for none or several. What it is called is not kept."""
    key = [names.SPEAKER, names.RECORDING]
    stated = [table.rows[[*key, names.TOPIC]] for table in tables if names.TOPIC in table.rows]
    if not stated:
        return np.full(len(layout), -1)
    label = pd.concat(stated).set_index(key)[names.TOPIC].dropna().astype(str).str.strip()
    by_recording = label[label != ""].str.casefold().groupby(key)
    only = by_recording.first().where(by_recording.nunique() == 1)
    return pd.factorize(only.reindex(_ids(layout)))[0]


def shared_topics(layout: Recordings, topic: np.ndarray, trials: TrialSet) -> np.ndarray:
    """Return the topic that each trial's sides share, or else DIFFERENT or UNKNOWN.

    `topic` is what `number_topics` gives for `layout`.
    """
    known, questioned = trials.known[0], trials.questioned[0]
    first, second = (topic[_ids(layout).get_indexer(_ids(side))] for side in (known, questioned))
    starts = np.flatnonzero(np.diff(known.sample, prepend=-1))
    own = second[trials.y]
    is_shared = np.logical_or.reduceat(first[:, None] == second, starts)[trials.x, trials.y]
    is_stated = (np.minimum.reduceat(first, starts) >= 0)[trials.x]
    return np.select([own < 0, is_shared, is_stated], [UNKNOWN, own, DIFFERENT], UNKNOWN)


@dataclass(frozen=True, eq=False)
class TopicEffect:
    """The different-speaker trials that share a topic, and how much higher each of them scores."""

    excess: np.ndarray  # (trial, input)
    topic: np.ndarray  # (trial,)
    speakers: tuple[np.ndarray, np.ndarray]

    @classmethod
    def of(cls, scored: ScoredTrials, topic: np.ndarray) -> TopicEffect | None:
        """Measure it, if the trials can show it."""
        shared, others = (~scored.same_speaker & each for each in (topic >= 0, topic == DIFFERENT))
        speakers = (scored.known_speaker, scored.questioned_speaker)
        own = speakers[0][shared], speakers[1][shared]
        if min(shared.sum(), others.sum()) < _FEWEST_TRIALS:
            return None
        if len(np.union1d(*own)) < _FEWEST_SPEAKERS:
            return None
        # Some speakers score high against everyone, which is not the topic's doing.
        usual = pd.DataFrame(scored.log10_lr[others])
        excess = scored.log10_lr[shared] - usual.mean().to_numpy()
        for speaker in speakers:
            lead = usual.groupby(speaker[others]).mean() - usual.mean()
            excess -= lead.reindex(speaker[shared], fill_value=0.0).to_numpy()
        return cls(excess, topic[shared], own)

    @property
    def shift(self) -> np.ndarray:
        """(input,): what a shared topic adds to each raw log10 LR."""
        return self.excess.mean(axis=0)

    def shift_draws(self, n_draws: int, rng: np.random.Generator) -> np.ndarray:
        """Return (draw, input) shifts, as other topics and other speakers might have shown them."""
        by_speaker = rng.exponential(size=(n_draws, np.max(self.speakers) + 1))
        by_topic = rng.exponential(size=(n_draws, self.topic.max() + 1))
        # Each way of grouping adds its own variance. Multiplied weights would count chance 7 times.
        groupings = (by_topic[:, self.topic], sum(by_speaker[:, own] for own in self.speakers))
        deviations = self.excess - self.shift
        return self.shift + sum(weights @ deviations for weights in groupings) / len(self.topic)

    def shifts_from_other_topics(self) -> np.ndarray:
        """Return each trial's (trial, input) shift as the other topics show it, or other trials."""
        group = self.topic if np.ptp(self.topic) else self.speakers[0]
        by_group = pd.DataFrame(self.excess).groupby(group)
        total = self.excess.sum(axis=0) - by_group.transform("sum").to_numpy()
        return total / (len(group) - by_group.transform("size").to_numpy()).clip(1)[:, None]


def towards_one(log10_lr: np.ndarray, corrected: np.ndarray) -> np.ndarray:
    """Let a correction only weaken support for one speaker.

    Without same-speaker pairs on one topic, nothing shows that a low score tells more on one.
    """
    return np.clip(corrected, np.minimum(log10_lr, 0), log10_lr)


def topic_figures(outcomes: Sequence[Outcome], topics: np.ndarray, method: str) -> dict[str, Any]:
    """Say how often different speakers mislead, on one topic and on others, in the first repeat."""
    first = [outcome for outcome in outcomes if outcome.repeat == 0]
    scored = ScoredTrials.joined([outcome.scored for outcome in first])
    calibrated = np.concatenate([outcome.calibrated for outcome in first])
    topic = np.concatenate([topics[outcome.position] for outcome in first])
    shared, others = (~scored.same_speaker & each for each in (topic >= 0, topic == DIFFERENT))

    def misleading(log10_lr: np.ndarray) -> float | None:
        return float(np.mean(log10_lr >= np.log10(MISLEADING_LR))) if len(log10_lr) else None

    own, corrected = calibrated[shared], calibrated[:0]
    if effect := TopicEffect.of(scored, topic):
        raw, calibration = scored.log10_lr[shared], fit_calibration(scored, method)
        change = calibration.apply(raw - effect.shifts_from_other_topics()) - calibration.apply(raw)
        corrected = towards_one(own, own + change)
    return {
        "n_different": int(shared.sum()),
        "n_same": int((scored.same_speaker & (topic >= 0)).sum()),
        "misleading": misleading(own),
        "misleading_corrected": misleading(corrected),
        "misleading_other_topics": misleading(calibrated[others]),
    }


def topic_note(figures: dict[str, Any]) -> str:
    """Put `topic_figures` in words."""
    if not figures["n_different"]:
        return "No two different speakers share a topic, so the trials do not show what that does."
    shares = [
        f"{figures[key]:.1%} {whose}"
        for key, whose in (
            ("misleading", "of them"),
            ("misleading_corrected", "after the correction for topic"),
            ("misleading_other_topics", "of those on different topics"),
        )
        if figures[key] is not None
    ]
    return (
        f"{figures['n_different']:,} different-speaker trials share a topic. An LR of "
        f"{MISLEADING_LR} or more goes to {', and to '.join(shares)}."
    )


def _ids(recordings: Recordings) -> pd.MultiIndex:
    return pd.MultiIndex.from_arrays([recordings.speaker, recordings.recording])
