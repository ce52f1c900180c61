"""What does the correction for topic cost true matches? All speakers here are simulated.

python examples/topic_cost.py
"""

import numpy as np
import pandas as pd

import bayes_fvc as fvc

FEATURES = [f"habit{number}" for number in range(8)]
TOPIC_SD, RECORDING_SD, ROW_SD = 0.5, 0.8, 0.5  # speakers differ with an sd of 1
TOPICS, SPEAKERS, CASES = 20, 100, 100


def simulate(prefix: str, topic: np.ndarray, habits: np.ndarray, seed: int) -> pd.DataFrame:
    """Simulate speakers with two recordings each, on the (speaker, recording) topics."""
    rng = np.random.default_rng(seed)
    design = fvc.design("measurements", FEATURES, len(topic), rows=3, prefix=prefix)
    level = rng.normal(size=(len(topic), len(FEATURES)))[design.speaker_index]
    level += habits[topic.ravel()] + rng.normal(0, RECORDING_SD, level.shape)
    frame = design.to_frame().assign(topic=topic.ravel()[design.row_recording])
    frame[FEATURES] = rng.normal(level[design.row_recording], ROW_SD)
    return frame


def main() -> None:
    rng = np.random.default_rng(0)
    habits = rng.normal(0, TOPIC_SD, (TOPICS, len(FEATURES)))
    two_topics = np.array([rng.choice(TOPICS, 2, replace=False) for _ in range(SPEAKERS)])
    system = fvc.fit(simulate("ref", two_topics, habits, 1), "two-level-normal", features=FEATURES)
    one_topic = rng.integers(TOPICS, size=(CASES, 1)).repeat(2, axis=1)
    results = []
    for _, own in simulate("case", one_topic, habits, 2).groupby("speaker"):
        sides = [rows for _, rows in own.groupby("recording")]
        try:
            results.append(fvc.compare(system, *sides, topic="same").summary["topic_correction"])
        except fvc.RefusalError:
            continue
    frame = pd.DataFrame(results)
    before = frame["uncorrected_log10_lr"]
    print(f"{len(frame)} of {CASES} simulated same-speaker cases on one topic were answered.")
    for name, log10_lr in (("Before", before), ("After", before + frame["log10"])):
        print(
            f"{name} the correction: mean log10 LR {log10_lr.mean():.2f}, 3 or more for "
            f"{(log10_lr >= np.log10(3)).mean():.0%}, below 1 for {(log10_lr < 0).mean():.0%}."
        )


if __name__ == "__main__":
    main()
