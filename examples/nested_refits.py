"""What it is worth that a trial's speakers stay in the references of its calibration trials.

    uv run python examples/nested_refits.py

For every pair of speakers, the whole system is fitted, validated and calibrated without them, and
then scores them. The effect shrinks as the corpus grows, so a small corpus shows it at its worst.
"""

from itertools import combinations_with_replacement

import pandas as pd

import bayes_fvc as fvc
from bayes_fvc.parallel import run_all

SPEAKERS, FEATURES = 20, "uh"
KEY = ["known_speaker", "known", "questioned_speaker", "questioned"]


def nested(task: tuple[pd.DataFrame, str, tuple[str, str]]) -> pd.DataFrame:
    rows, model, pair = task
    inside = rows["speaker"].isin(pair)
    scores = fvc.score(fvc.fit(rows[~inside], model, features=FEATURES), rows[inside])
    return scores[scores["same_speaker"] == (pair[0] == pair[1])]


if __name__ == "__main__":
    rows = fvc.example("ami-men-120s").rows
    speakers = rows["speaker"].drop_duplicates().sample(SPEAKERS, random_state=0)
    rows = rows[rows["speaker"].isin(speakers)]
    for model in ("poisson-gamma", "hierarchical-poisson"):
        usual = fvc.validate(rows, model, features=FEATURES).trials
        tasks = [(rows, model, pair) for pair in combinations_with_replacement(speakers, 2)]
        strict = usual[KEY].merge(pd.concat(run_all(nested, tasks, "Nested refits")))
        result = fvc.metrics(usual, strict)
        lower, upper = result["cllr_difference"]["interval"]
        print(
            f"{model}: Cllr {result['cllr']:.3f}, and {result['other']['cllr']:.3f} nested "
            f"(difference {lower:+.3f} to {upper:+.3f}). Log10 LRs differ by "
            f"{(usual['log10_lr'] - strict['log10_lr']).abs().median():.3f} at the median."
        )
