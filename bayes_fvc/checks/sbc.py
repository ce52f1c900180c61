"""Simulation-based calibration: does the inference recover parameters drawn from its own priors?

If it does, the rank of each true value among its posterior draws is uniform over corpora.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from bayes_fvc import report
from bayes_fvc.checks.uniformity import (
    EXPECTED_SHARE,
    RANK_DRAWS,
    cumulative_counts,
    simultaneous_band,
    uniformity_p_values,
)
from bayes_fvc.data.design import design as lay_out
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.fitted import SampledFit
from bayes_fvc.inference.model import MIN_SPEAKERS, SampledModel
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.factor import Theta
from bayes_fvc.parallel import run_all
from bayes_fvc.provenance import plain
from bayes_fvc.systems.simulate import hierarchy_of
from bayes_fvc.systems.specs import ModelLike, resolve

if TYPE_CHECKING:
    from matplotlib.axes import Axes

BAND_LEVEL = 0.99
INTERVAL_LEVEL = 0.9
# Far finer than the sampler's nodes, so the true values do not share its quadrature error.
_TRUTH_TOLERANCE = 1e-4


@dataclass(frozen=True, eq=False, repr=False)
class SimulationCalibration:
    """What `simulation_based_calibration` returns."""

    model: str
    # A row for each fitted corpus: how many of `RANK_DRAWS` draws lie below each true value.
    ranks: pd.DataFrame
    # A row for each fitted corpus: one new case's `true` log10 LR, with `lower` and `upper`.
    cases: pd.DataFrame
    # Each corpus that gave no fit: its number, its true parameters and the reason.
    failures: tuple[dict[str, Any], ...]

    def __repr__(self) -> str:
        return f"{self._headline()}\n{self.summary.to_string(float_format='{:.3f}'.format)}"

    def _repr_html_(self) -> str:
        table = self.summary.to_html(float_format="{:.3f}".format)
        return f"<p>{escape(self._headline())}</p>{table}"

    @property
    def summary(self) -> pd.DataFrame:
        """Whether each quantity's ranks stay inside the simultaneous 99% band."""
        p_value = uniformity_p_values(self.ranks.to_numpy())
        return pd.DataFrame(
            {"p_value": p_value, "inside_band": p_value > 1 - BAND_LEVEL}, index=self.ranks.columns
        )

    @property
    def coverage(self) -> float:
        """The share of fitted corpora whose 90% interval holds the true-parameter log10 LR."""
        return float(self.cases["true"].between(self.cases["lower"], self.cases["upper"]).mean())

    def to_dict(self) -> dict[str, Any]:
        """Return the verdicts, the coverage and every failure, fit for JSON."""
        return plain(
            {
                "model": self.model,
                "n_corpora": len(self.ranks) + len(self.failures),
                "coverage": self.coverage,
                "quantities": self.summary.reset_index(names="quantity").to_dict("records"),
                "failures": self.failures,
            }
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """Draw each quantity's ranks against the band."""
        n, counts = len(self.ranks), cumulative_counts(self.ranks.to_numpy())
        shares = pd.DataFrame(counts.T / n, EXPECTED_SHARE, self.ranks.columns)
        limits = np.column_stack(simultaneous_band(n, BAND_LEVEL)) / n
        band = pd.DataFrame(limits, EXPECTED_SHARE, ["lowest", "highest"])
        return report.check_plots.plot_ranks(shares, band, n, BAND_LEVEL, ax)

    def _headline(self) -> str:
        inside = self.summary["inside_band"]
        return (
            f"{self.model}, simulated corpora: {len(self.ranks)} fitted, {len(self.failures)} "
            f"failed. {inside.sum()} of {len(inside)} quantities stay inside the {BAND_LEVEL:.0%} "
            f"band, and {INTERVAL_LEVEL:.0%} intervals on log10 LR cover {self.coverage:.1%}."
        )


def simulation_based_calibration(
    model: ModelLike, design: Recordings, corpora: int = 400, *, seed: int = 0
) -> SimulationCalibration:
    """Draw parameters from the priors, simulate a corpus laid out as `design`, fit, and repeat.

    Ranks are taken of every parameter, and of each factor's log-likelihood, which would expose a
    fit that ignores its data. Each corpus also gets one case between new speakers, same-speaker
    and different-speaker in turn.
    """
    hierarchy = hierarchy_of(model)
    if hierarchy.kind not in (design.kind, None):
        raise RefusalError(
            f"{hierarchy.name} models {hierarchy.kind}, and the design is for {design.kind}."
        )
    if len(design.speakers) < MIN_SPEAKERS or corpora < 1 or seed < 0:
        raise RefusalError(
            f"Calibration needs a design of at least {MIN_SPEAKERS} speakers, at least one corpus "
            "and a seed from 0 up."
        )
    results = run_all(partial(_one_corpus, hierarchy, design, seed), range(corpora), "Calibrating")
    failures = tuple(result for result in results if "reason" in result)
    if len(failures) == corpora:
        raise RefusalError(f"No simulated corpus could be fitted. {failures[0]['reason']}")
    ranks, cases = (
        pd.DataFrame({each["corpus"]: each[key] for each in results if key in each}).T
        for key in ("ranks", "case")
    )
    return SimulationCalibration(resolve(model).name, ranks, cases, failures)


def _one_corpus(
    hierarchy: SampledModel, design: Recordings, seed: int, number: int
) -> dict[str, Any]:
    rng = np.random.default_rng([seed, number])
    truth = hierarchy.choose_parameters(design, {}, rng)
    constants = hierarchy.neutral_constants(design)
    reference, strangers = (
        hierarchy.simulate_corpus(truth, layout, rng, constants, design.conditions)
        for layout in (design, _strangers(design))
    )
    last_of_first = len(strangers) // 2 - 1
    known, questioned = strangers.take([0]), strangers.take([-1 if number % 2 else last_of_first])
    try:
        fit = hierarchy.fit(reference, int(rng.integers(2**31)), False, constants)
        only = np.zeros(1, dtype=int)
        draws = next(fit.log10_lr_draws(known, questioned, only, only, seed))
        tail = (1 - INTERVAL_LEVEL) / 2
        lower, upper = np.quantile(draws, [tail, 1 - tail])
        true = true_log10_lr(hierarchy, truth, constants, design.conditions, known, questioned)
        ranks = _ranks(fit, truth, rng)
    except RefusalError as error:
        return {"corpus": number, "parameters": plain(truth), "reason": str(error)}
    return {
        "corpus": number,
        "ranks": ranks,
        "case": {"true": true, "lower": lower, "upper": upper},
    }


def true_log10_lr(
    hierarchy: SampledModel,
    truth: Mapping[str, Theta],
    constants: Constants,
    conditions: tuple[str, ...],
    known: Recordings,
    questioned: Recordings,
) -> float:
    """Return one pair's log10 LR when the population's parameters are known."""
    views = [hierarchy.encode(side, constants) for side in (known, questioned)]
    log_lr, only = 0.0, np.zeros(1, dtype=int)
    for label, factor in hierarchy.factors(known.features).items():
        theta = _as_one_draw(truth[label])
        sides = [factor.observe(view[label], conditions) for view in views]
        grid = factor.grid(theta, sides, None, _TRUTH_TOLERANCE, paired=True)
        pair = factor.pairing(theta, sides[0] | grid, sides[1] | grid)
        log_lr += (pair.log_joint(only, only) - pair.known - pair.questioned).item()
    return log_lr / np.log(10)


def _strangers(design: Recordings) -> Recordings:
    """Lay out two more speakers, with recordings of the design's typical length."""
    rows, seconds = int(np.median(design.n_rows)), float(np.median(design.exposure))
    two = lay_out(design.kind, design.features, 2, 2, rows, seconds, design.conditions, "stranger")
    covariates = {
        name: np.resize(each, len(two.values)) for name, each in design.covariates.items()
    }
    return replace(two, covariates=covariates)


def _ranks(fit: SampledFit, truth: Mapping[str, Theta], rng: np.random.Generator) -> dict[str, int]:
    ranks, views = {}, fit.model.encode(fit.reference, fit.constants)
    for problem in fit.model.problems(fit.reference, fit.constants):
        label, factor, draws = problem.label, problem.factor, fit.fits[problem.label].draws
        # Thinned, because ranks are uniform only among independent draws.
        kept = np.linspace(0, len(draws.log_prior), RANK_DRAWS, endpoint=False).astype(int)
        theta = _as_one_draw(truth[label])
        grid = factor.grid(theta, [problem.data], None, _TRUTH_TOLERANCE)
        quantities = {
            "log-likelihood": (
                draws.log_likelihood[kept].sum(axis=1, dtype=float),
                factor.log_marginal(NUMPY, theta, problem.data | grid).sum(),
            )
        }
        for name, coords in factor.parameters(views[label]).items():
            for index in np.ndindex(truth[label][name].shape):
                where = [str(each[at]) for each, at in zip(coords.values(), index, strict=True)]
                title = f"{name}[{', '.join(where)}]" if where else name
                quantities[title] = (draws.theta[name][(kept, *index)], truth[label][name][index])
        for title, (values, true) in quantities.items():
            if np.ptp(values) > 0:  # with one condition, its effect is zero in every draw
                ties = rng.integers(np.sum(values == true) + 1)
                ranks[f"{label}: {title}"] = int(np.sum(values < true) + ties)
    return ranks


def _as_one_draw(theta: Theta) -> Theta:
    return {name: np.array(value, dtype=float)[None] for name, value in theta.items()}
