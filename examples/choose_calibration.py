"""Compare the calibration methods on simulated systems, to choose the default.

Each method is fitted to the trials of a few simulated speakers, and its Cllr is measured on the
trials of many new ones. Run it as `python examples/choose_calibration.py [REPEATS] [SEED]`.
"""

from __future__ import annotations

import sys
from dataclasses import dataclass

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.calibration import METHODS, fit_calibration
from bayes_fvc.evaluation.metrics import cllr
from bayes_fvc.evaluation.scored import ScoredTrials

SIZES = (20, 50, 120)
NEW_SPEAKERS = 1000


@dataclass(frozen=True)
class System:
    """Simulated measurements, scored by a normal model that may be wrong about them."""

    # For each input, the spread between speakers over the spread between a speaker's recordings.
    ratios: tuple[float, ...]
    measurements: int = 1  # in each input
    degrees_of_freedom: float = 1e6  # of the variation between recordings: few give outliers
    overconfidence: float = 1.0  # how many times too small the model takes that variation to be
    correlation: float = 0.0  # between inputs, which the model ignores

    def trials(
        self, known: np.ndarray, questioned: np.ndarray, rng: np.random.Generator
    ) -> ScoredTrials:
        shape = (known.max() + 1, len(self.ratios), self.measurements)

        def correlated() -> np.ndarray:
            shared = np.sqrt(self.correlation) * rng.normal(size=(shape[0], 1, shape[2]))
            return shared + np.sqrt(1 - self.correlation) * rng.normal(size=shape)

        def variation() -> np.ndarray:
            df = self.degrees_of_freedom
            return correlated() / np.sqrt(rng.chisquare(df, size=(shape[0], 1, 1)) / df)

        ratio = np.array(self.ratios)[:, None]
        speaker = ratio * correlated()
        x, y = (speaker + variation())[known], (speaker + variation())[questioned]
        # An input with no speaker information is scored as if it had some.
        between, within = np.maximum(ratio, 0.5) ** 2, self.overconfidence**-2
        total = between + within
        rho = between / total
        exponent = (2 * rho * x * y - rho**2 * (x**2 + y**2)) / (2 * total * (1 - rho**2))
        ln_lr = (exponent - np.log(1 - rho**2) / 2).sum(axis=2)
        return ScoredTrials(known, questioned, ln_lr / np.log(10))


SYSTEMS = {
    "no information": System((0.0,)),
    "weak": System((1.2,)),
    "moderate, near normal": System((0.6,), measurements=30),
    "strong": System((3.0,), measurements=4),
    "skewed, overconfident": System((3.0,), overconfidence=8.0),
    "outlying recordings": System((2.5,), measurements=3, degrees_of_freedom=4.0),
    "2 inputs": System((1.5, 1.0)),
    "2 inputs, one useless": System((3.0, 0.0), measurements=2),
    "10 correlated inputs": System(tuple(np.linspace(0.5, 1.5, 10)), 1, 10.0, 1.5, 0.3),
    "20 inputs, half useless": System((1.2,) * 10 + (0.0,) * 10),
    "20 useless inputs": System((0.0,) * 20),
}


def measure(system: System, n_speakers: int, repeats: int, rng: np.random.Generator) -> np.ndarray:
    """Return each (repeat, method) Cllr on new speakers. A refusal is NaN."""
    all_pairs = np.divmod(np.arange(n_speakers**2), n_speakers)
    # Each new speaker is compared with themselves and with the next four.
    known, step = np.divmod(np.arange(5 * NEW_SPEAKERS), 5)
    costs = np.full((repeats, len(METHODS)), np.nan)
    for repeat in range(repeats):
        training = system.trials(*all_pairs, rng)
        new = system.trials(known, (known + step) % NEW_SPEAKERS, rng)
        for column, method in enumerate(METHODS):
            try:
                calibration = fit_calibration(training, method)
            except RefusalError:
                continue
            costs[repeat, column] = cllr(calibration.apply(new.log10_lr), new.same_speaker)
    return costs


def main(repeats: int = 100, seed: int = 1) -> None:
    rng = np.random.default_rng(seed)
    print(f"Mean Cllr on simulated speakers, as {' / '.join(METHODS)}\n")
    print("| simulated system | " + " | ".join(f"{n} speakers" for n in SIZES) + " |")
    print("| --- " * (len(SIZES) + 1) + "|")
    costs = np.empty((len(SYSTEMS), len(SIZES), repeats, len(METHODS)))
    for row, (name, system) in zip(costs, SYSTEMS.items(), strict=True):
        row[:] = [measure(system, n, repeats, rng) for n in SIZES]
        print_row(name, np.nanmean(row, axis=1))
    print_row("**mean**", np.nanmean(costs, axis=2).mean(axis=0))
    print_row("refusals", np.isnan(costs).sum(axis=(0, 2)), decimals=0)


def print_row(name: str, figures: np.ndarray, decimals: int = 3) -> None:
    cells = (" / ".join(f"{figure:.{decimals}f}" for figure in size) for size in figures)
    print(f"| {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main(*(int(argument) for argument in sys.argv[1:]))
