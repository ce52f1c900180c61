"""Plan a study: what do more reference speakers, and more speech, buy?

A pilot corpus (here the men of AMI) fixes the population. Every reference and every test speaker
is then simulated from it, and each design is measured on the same test speakers.

    python examples/plan_a_study.py -o plan.png
"""

import argparse

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bayes_fvc

MODEL = "hierarchical-poisson"
TEST_SPEAKERS = 200


def measure(reference: pd.DataFrame, test: pd.DataFrame, features: str, seed: int) -> dict:
    """Return the raw Cllr on the test speakers, and the mean width of their LRs' 95% intervals."""
    (fit,) = bayes_fvc.fit(reference, MODEL, features=features, seed=seed).sampled("Planning")
    recordings = bayes_fvc.read_table(test).recordings("counts", features)
    known, questioned = (recordings.take(recordings.occasion == turn) for turn in (0, 1))
    scores = fit.score(known, questioned).log10_lr.ravel()
    trials = pd.DataFrame({"log10_lr": scores, "same_speaker": np.eye(len(known)).ravel() > 0})
    # Each known recording against its own speaker and against one other.
    x = np.arange(len(known))
    blocks = fit.log10_lr_draws(known, questioned, np.r_[x, x], np.r_[x, np.roll(x, 1)], seed)
    lower, upper = np.quantile(np.vstack(list(blocks)), [0.025, 0.975], axis=1)
    return {"cllr_raw": bayes_fvc.metrics(trials)["cllr"], "width": np.mean(upper - lower)}


def study(features: str, speakers: list[int], minutes: list[int], seed: int) -> pd.DataFrame:
    """Measure every combination of reference speakers and minutes a recording."""
    pilot = bayes_fvc.fit(bayes_fvc.example("ami-men-120s"), MODEL, features=features, seed=seed)
    everyone = bayes_fvc.design(
        "counts", pilot.about["features"], TEST_SPEAKERS + max(speakers), rows=max(minutes)
    )
    corpus = pilot.simulate(everyone, seed)
    test, pool = np.split(everyone.speakers, [TEST_SPEAKERS])
    rows = []
    for length in minutes:
        cut = corpus[corpus["period"] <= length]
        for size in speakers:
            sides = (cut[cut["speaker"].isin(chosen)] for chosen in (pool[:size], test))
            rows.append({"speakers": size, "minutes": length} | measure(*sides, features, seed))
    return pd.DataFrame(rows)


def plot(results: pd.DataFrame, features: str) -> Figure:
    figure = Figure((8, 3.4), layout="constrained")
    labels = {"cllr_raw": "raw Cllr", "width": "width of 95% interval, log10 LR"}
    for ax, (name, label) in zip(figure.subplots(1, 2), labels.items(), strict=True):
        for length, rows in results.groupby("minutes"):
            ax.plot(rows["speakers"], rows[name], "o-", label=f"{length} min a recording")
        ax.set(xlabel="reference speakers", ylabel=label, xscale="log")
        ax.set_xticks(rows["speakers"], rows["speakers"])
        ax.minorticks_off()
    ax.set_ylim(bottom=0)
    ax.legend()
    figure.suptitle(f"Simulated speakers like AMI's men: {features}")
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--features", default="um,uh")
    parser.add_argument("--speakers", type=int, nargs="+", default=[15, 30, 60, 120])
    parser.add_argument("--minutes", type=int, nargs="+", default=[1, 2, 6])
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("-o", "--output", default="plan.png")
    args = parser.parse_args()
    results = study(args.features, args.speakers, args.minutes, args.seed)
    print("Simulated data.", results.to_string(index=False, float_format="{:.3f}".format), sep="\n")
    plot(results, args.features).savefig(args.output, dpi=150)


if __name__ == "__main__":
    main()
