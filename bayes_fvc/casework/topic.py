"""How a case's stated topic chooses its trials, and corrects its LR."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bayes_fvc.casework.reading import Side
from bayes_fvc.data.columns import TOPIC
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.evaluation.calibration import Calibration
from bayes_fvc.evaluation.matching import MIN_SPEAKERS
from bayes_fvc.evaluation.scored import ScoredTrials
from bayes_fvc.evaluation.topic import TopicEffect, towards_one
from bayes_fvc.systems.system import System

TOPICS = ("same", "different")
_FOLLOWS_TOPIC = "vocabulary"


@dataclass(frozen=True, eq=False)
class TopicHandling:
    """The trials that calibrate a case, and any effect of topic that they leave out."""

    trials: np.ndarray  # a mask
    effect: TopicEffect | None = None
    notes: tuple[str, ...] = ()

    def calibrate(
        self, calibration: Calibration, raw: np.ndarray, shift: np.ndarray | None = None
    ) -> np.ndarray:
        """Return (trial,) calibrated and corrected log10 LRs, for the usual shift or for these."""
        log10_lr = calibration.apply(raw)
        if self.effect is None:
            return log10_lr
        shift = self.effect.shift if shift is None else shift
        return towards_one(log10_lr, calibration.apply(raw - shift))

    def describe(self, calibration: Calibration, raw: np.ndarray) -> dict[str, Any] | None:
        """Return the correction of one (input,) raw score, if there is one."""
        if self.effect is None:
            return None
        before = calibration.apply(raw[None]).item()
        return {
            "uncorrected_log10_lr": before,
            "log10": self.calibrate(calibration, raw[None]).item() - before,
            "n_different": len(self.effect.topic),
            "n_topics": len(np.unique(self.effect.topic)),
        }


def follows_topic(system: System) -> bool:
    """Say whether the system has evidence that two people on one topic would share."""
    return _FOLLOWS_TOPIC in system.evidence


def check_topic(system: System, topic: str | None, sides: Sequence[Side]) -> None:
    """Refuse a topic that is needed and not stated, or that the case's own tables contradict."""
    if topic is None and follows_topic(system):
        raise RefusalError(
            "This system uses vocabulary, and different people on one topic use words alike. A "
            "topic is never guessed: give --topic same, as for an interview about the questioned "
            "call, or --topic different."
        )
    if topic not in (None, *TOPICS):
        raise RefusalError(f"There is no --topic '{topic}'. {suggest(str(topic), TOPICS)}")
    known, questioned = (
        {
            label.strip().casefold()
            for table in side.tables.values()
            if TOPIC in table.rows
            for label in table.rows[TOPIC].dropna().astype(str)
        }
        for side in sides
    )
    for shared in sorted(known & questioned - {""})[:1] if topic == "different" else ():
        raise RefusalError(f"--topic says different, but both sides have the topic '{shared}'.")


def handle_topic(
    system: System, stated: str | None, scored: ScoredTrials, topic: np.ndarray
) -> TopicHandling:
    """Match the topic in the validation where the reference can, and otherwise correct for it.

    `topic` is what `shared_topics` gives.
    """
    is_shared = topic >= 0

    def can_calibrate(chosen: np.ndarray) -> bool:
        own = scored.take(chosen)
        paired = len(np.unique(own.known_speaker[own.same_speaker]))
        return paired >= MIN_SPEAKERS and (~own.same_speaker).sum() >= 2 * MIN_SPEAKERS

    if stated == "same" and can_calibrate(is_shared):
        note = "The two sides share a topic, and so do those of every trial in the validation."
        return TopicHandling(is_shared, None, (note,))
    has_others = not is_shared.any() or can_calibrate(~is_shared)
    if stated == "different" and has_others:
        return TopicHandling(~is_shared)
    if stated == "same" and has_others and (effect := TopicEffect.of(scored, topic)):
        note = (
            "The two sides share a topic, so the LR is corrected by how much more alike that makes "
            "different speakers of the reference. The reference has too few same-speaker pairs on "
            "one topic, so the correction can only bring an LR above 1 towards 1."
        )
        return TopicHandling(~is_shared, effect, (note,))
    if follows_topic(system):
        others = ",".join(each for each in system.evidence if each != _FOLLOWS_TOPIC)
        raise RefusalError(
            f"The reference does not show what {'a shared' if stated == 'same' else 'another'} "
            "topic does to vocabulary, so it gives no LR. Give it a 'topic' column, with enough "
            "such pairs of speakers, or fit a system without vocabulary, with --evidence "
            f"{others or 'counts,timing'}."
        )
    note = "The reference shows nothing about topic, so the stated one could not be allowed for."
    return TopicHandling(np.ones(len(topic), dtype=bool), None, (note,) if stated else ())
