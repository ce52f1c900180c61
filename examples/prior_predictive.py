"""What the default priors expect of a corpus before they see it, beside what real ones show.

    uv run python examples/prior_predictive.py

A weakly informative prior puts every real feature inside its range without being much wider.
"""

import numpy as np
import pandas as pd

import bayes_fvc as fvc
from bayes_fvc.systems.simulate import hierarchy_of

CORPORA = 1000
QUANTILES = [0.005, 0.5, 0.995]


def agreement(recordings, values: np.ndarray) -> float:
    """Correlate speakers' first and second recordings: how well a feature tells speakers apart."""
    first = np.flatnonzero(np.diff(recordings.speaker_index, prepend=-1) > 0)
    first = first[np.bincount(recordings.speaker_index) > 1]
    pair = values[first], values[first + 1]
    return np.corrcoef(*pair)[0, 1] if min(each.std() for each in pair) > 0 else np.nan


def count_figures(recordings, column: int) -> dict[str, float]:
    totals = recordings.sum_rows(recordings.values[:, column])
    return {
        "count a minute": totals.sum() / recordings.minutes.sum(),
        "sd over mean, between recordings": totals.std() / totals.mean()
        if totals.any()
        else np.nan,
        "share of recordings with none": np.mean(totals == 0),
        "correlation of a speaker's two recordings": agreement(recordings, totals),
    }


def f0_figures(recordings, column: int) -> dict[str, float]:
    values = recordings.values[:, column]
    means = recordings.sum_rows(values) / recordings.n_rows
    return {
        "share of variance within recordings": np.var(values - means[recordings.row_recording])
        / np.var(values),
        "correlation of a speaker's two recordings": agreement(recordings, means),
    }


def compare(name: str, real, figures) -> pd.DataFrame:
    model, rng = hierarchy_of(name), np.random.default_rng(0)
    design = real.with_features(real.features[:1])
    constants, simulated = model.neutral_constants(design), []
    for _ in range(CORPORA):
        theta = model.choose_parameters(design, {}, rng)
        simulated.append(
            figures(model.simulate_corpus(theta, design, rng, constants, design.conditions), 0)
        )
    observed = pd.DataFrame([figures(real, column) for column in range(len(real.features))])
    prior = (
        pd.DataFrame(simulated)
        .quantile(QUANTILES)
        .T.set_axis(["prior 0.5%", "median", "99.5%"], axis="columns")
    )
    return prior.assign(**{"real, least": observed.min(), "most": observed.max()})


if __name__ == "__main__":
    libri = fvc.example("librispeech-10s").rows
    for name, real, figures in (
        ("hierarchical-poisson", fvc.example("ami-men-120s").recordings("counts"), count_figures),
        (
            "hierarchical-ltf0",
            fvc.read_table(libri[libri["sex"] == "M"]).recordings("measurements"),
            f0_figures,
        ),
    ):
        print(f"\n{name}: {CORPORA} simulated corpora, and {len(real.features)} real features")
        print(compare(name, real, figures).to_string(float_format="{:.3g}".format))
