"""How often each check raises a false alarm, and how often it finds a real fault.

All data are simulated, by this script and not by the package's models. Unless a scenario says
otherwise, a corpus has Carne's size and rates: 104 speakers, two recordings of two minutes each.

    python examples/check_error_rates.py
"""

import argparse
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import stats

import bayes_fvc
from bayes_fvc.checks.records import NAMES
from bayes_fvc.data.recordings import Kind, Recordings

SPEAKERS = 104
# Tokens a minute, and their variance in a recording of two minutes, from Carne's Table 1.
RATES, VARIANCES = np.array([3.36, 2.38]), np.array([27.0, 18.7])


@dataclass(frozen=True)
class Scenario:
    """A population. `faults` names the checks that ought to fire on it."""

    faults: tuple[str, ...] = ()
    kind: Kind = "counts"
    rows: int = 2
    seconds: float = 60.0
    unequal: bool = False
    rate_scale: float = 1.0
    recording_cv: float = 0.0  # for measurements, the sd between recordings
    overdispersion: float = 1.0
    drift: float = 0.0  # the sd of a log rate, or a value, that wanders within a recording
    speaker_correlation: float = 0.0
    row_correlation: float = 0.0  # of the noise in two measurements, or of two counts' bursts
    condition_effect: float = 0.0  # on the log rate, or on the value


SHAPE_6 = 6**-0.5
_MEASURED = Scenario(kind="measurements", rows=4, seconds=30)
SCENARIOS = {
    "all hold": Scenario(),
    "recording Gamma of shape 6": Scenario(("recordings",), recording_cv=SHAPE_6),
    "overdispersion 1.5": Scenario(("periods",), overdispersion=1.5),
    "speaker correlation 0.6": Scenario(("features",), speaker_correlation=0.6),
    "condition effect 1.3": Scenario(("conditions",), condition_effect=np.log(1.3)),
    "shared bursts": Scenario(("periods", "features"), overdispersion=1.5, row_correlation=0.8),
    "serial correlation, 6 periods": Scenario(("periods",), rows=6, drift=0.4),
    "serial correlation, 2 periods": Scenario(("periods",), drift=0.4),
    "10 s periods, all hold": Scenario(rows=12, seconds=10),
    "10 s periods, serial correlation": Scenario(("periods",), rows=12, seconds=10, drift=0.5),
    "10 s periods, shape 6": Scenario(("recordings",), rows=12, seconds=10, recording_cv=SHAPE_6),
    "unequal durations, all hold": Scenario(unequal=True),
    "unequal durations, overdispersion, condition": Scenario(
        ("periods", "conditions"), unequal=True, overdispersion=1.5, condition_effect=0.7
    ),
    "unequal durations, shape 6": Scenario(("recordings",), unequal=True, recording_cv=SHAPE_6),
    "rare features, all hold": Scenario(rate_scale=0.05, unequal=True),
    "shape 6, overdispersion and correlation": Scenario(
        ("periods", "recordings", "features"),
        recording_cv=SHAPE_6,
        overdispersion=1.5,
        speaker_correlation=0.6,
    ),
    "measurements, all hold": _MEASURED,
    "measurements, serial correlation": replace(_MEASURED, faults=("periods",), drift=1.0),
    "measurements, recordings, unequal": replace(
        _MEASURED, faults=("recordings",), recording_cv=0.5, unequal=True
    ),
    "measurements, correlation, condition": replace(
        _MEASURED, faults=("features", "conditions"), row_correlation=0.5, condition_effect=0.5
    ),
}


def simulate(scenario: Scenario, rng: np.random.Generator, speakers: int = SPEAKERS) -> Recordings:
    """Draw a corpus of two features, with each speaker recorded once in each of two conditions."""
    rows = rng.integers(2, 7, 2 * speakers) if scenario.unequal else scenario.rows
    features = ("um", "uh") if scenario.kind == "counts" else ("first", "second")
    design = bayes_fvc.design(
        scenario.kind, features, speakers, 1, rows, scenario.seconds, ("a", "b")
    )
    if scenario.unequal:
        design.exposure[design.first_row + design.n_rows - 1] *= rng.uniform(0.02, 1, len(design))
    row = design.row_recording
    speaker = _correlated(rng, scenario.speaker_correlation, speakers)[design.speaker_index][row]
    noise = _correlated(rng, scenario.row_correlation, len(row))
    shift = scenario.condition_effect * (design.condition == "b")[row, None]
    shift = shift + scenario.drift * _wandering(rng, design, scenario.seconds)
    if scenario.kind == "measurements":
        recording = rng.normal(0, scenario.recording_cv, (len(design), 2))[row]
        noise /= np.sqrt(design.exposure / scenario.seconds)[:, None]
        return replace(design, values=speaker + recording + shift + noise)

    # Speakers differ by as much as leaves Carne's variances, given the recording level.
    mean, recording_variance = 2 * RATES, scenario.recording_cv**2
    speaker_variance = (1 + (VARIANCES - mean) / mean**2) / (1 + recording_variance) - 1
    rate = RATES * scenario.rate_scale * _gamma(speaker, 1 / speaker_variance)
    if recording_variance:
        rate *= rng.gamma(1 / recording_variance, recording_variance, (len(design), 2))[row]
    expected = rate * np.exp(shift - scenario.drift**2 / 2) * design.minutes[:, None]
    if scenario.overdispersion > 1:
        expected *= _gamma(noise, expected / (scenario.overdispersion - 1))
    return replace(design, values=rng.poisson(expected).astype(float))


def alarms(scenario: Scenario, corpora: int, seed: int) -> pd.DataFrame:
    """Count the corpora in which each check fails, by check and feature."""
    rng = np.random.default_rng(seed)
    records = [
        (check.name, check.feature, check.holds is False)
        for _ in range(corpora)
        for check in bayes_fvc.judge_assumptions(simulate(scenario, rng), seed)
    ]
    frame = pd.DataFrame(records, columns=["name", "feature", "fired"])
    return frame.pivot_table("fired", "name", "feature", "sum", sort=False)


def _correlated(rng: np.random.Generator, correlation: float, size: int) -> np.ndarray:
    return rng.multivariate_normal([0, 0], [[1, correlation], [correlation, 1]], size)


def _gamma(normal: np.ndarray, shape: np.ndarray) -> np.ndarray:
    return stats.gamma.ppf(stats.norm.cdf(normal), shape) / shape


def _wandering(rng: np.random.Generator, design: Recordings, seconds: float) -> np.ndarray:
    """Draw a standard normal series whose correlation halves in 30 s, or in one longer row."""
    carried = 0.5 ** min(1.0, seconds / 30)
    series = rng.standard_normal((len(design.values), 2))
    for step in range(1, design.n_rows.max()):
        at = design.first_row[design.n_rows > step] + step
        series[at] = carried * series[at - 1] + np.sqrt(1 - carried**2) * series[at]
    return series


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpora", type=int, default=200)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(
        f"Alarms in {args.corpora} simulated corpora, for each of two features. Bold: real faults."
    )
    print(f"\n| scenario | {' | '.join(NAMES)} |\n|{' --- |' * (len(NAMES) + 1)}")
    for number, (title, scenario) in enumerate(SCENARIOS.items()):
        counts = alarms(scenario, args.corpora, args.seed * len(SCENARIOS) + number)
        cells = [
            ("**{}, {}**" if name in scenario.faults else "{}, {}").format(*counts.loc[name])
            for name in NAMES
        ]
        print(f"| {title} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
