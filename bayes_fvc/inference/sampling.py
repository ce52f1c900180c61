"""NUTS on one factor, behind the diagnostics that gate every fit."""

from __future__ import annotations

from dataclasses import replace
from functools import singledispatch

import numpy as np
from arviz_stats.base import array_stats
from threadpoolctl import threadpool_limits

from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import CHAINS, Draws
from bayes_fvc.inference.nuts import run_nuts
from bayes_fvc.inference.problem import GRID_TOLERANCE, Approximation, Problem
from bayes_fvc.integration.factor import Theta, flatten, outer_draws

MIN_ESS = 400
MAX_RHAT = 1.01
# Refits are shorter. With dozens of parameters, chance alone would fail most of them at 1.01.
REFIT_MAX_RHAT = 1.02
# For each attempt: the target acceptance rate and the tuning steps.
EFFORT = ((0.8, 150), (0.9, 300), (0.98, 800), (0.998, 1500))


@singledispatch
@threadpool_limits.wrap(1)
def sample(
    problem: Problem,
    seed: np.random.SeedSequence,
    draws: int,
    max_rhat: float = MAX_RHAT,
    start: Approximation | None = None,
    attempts: int = len(EFFORT),
    chains: int = CHAINS,
) -> Draws:
    """Sample until R-hat, ESS, divergences and quadrature all pass, or refuse.

    The general route registers its own way to sample a plain PyMC model.
    """
    start = start or problem.approximate()
    grid, attempt, multiple = start.grid, 0, 1
    while True:
        target_accept, tune = EFFORT[attempt]
        # In these coordinates the target is nearly spherical.
        posterior = replace(problem.posterior(grid), centre=start.mode, root=start.root)
        run_seed = int(seed.generate_state(len(EFFORT))[attempt])
        records, stats = run_nuts(
            posterior, posterior.size, run_seed, draws * multiple, tune, target_accept, chains
        )
        divergences = int(stats["diverging"].sum())
        # Longer chains are thinned, so that every factor keeps the same number of draws.
        stats = {name: values[::multiple] for name, values in stats.items()}
        log_prior, theta, log_likelihood = posterior.unpack(records[::multiple])
        edges = outer_draws(theta)
        finer = problem.factor.grid(edges, [problem.data], grid, GRID_TOLERANCE)
        if finer and finer is not grid:
            grid = problem.factor.grid(edges, [problem.data], finer, GRID_TOLERANCE / 4)
            continue
        diagnostics = diagnose(theta, chains) | {
            "divergences": divergences,
            "attempts": attempt + 1,
        }
        faults = failures(diagnostics, max_rhat)
        if not faults:
            return Draws(theta, log_likelihood.astype(np.float32), log_prior, stats, diagnostics)
        attempt += 1
        # Shorter steps cure divergences, which more draws would only make likelier.
        if failures(diagnostics | {"divergences": 0}, max_rhat):
            multiple = 2**attempt
        if attempt == min(attempts, len(EFFORT)):
            raise RefusalError(
                f"The fit of '{problem.label}' still fails its diagnostics after {attempt} ever "
                f"harder attempts ({'; '.join(faults)}), so it gives no LR. Use more reference "
                "speakers, fewer features, or tighter priors."
            )


def diagnose(theta: Theta, chains: int) -> dict[str, float]:
    """Return the worst R-hat and effective sample sizes over all parameters."""
    flat = flatten(theta).T
    # With one condition, its effect is zero in every draw.
    by_parameter = flat[flat.any(axis=1)].reshape(-1, chains, flat.shape[1] // chains)
    return {
        "draws": flat.shape[1],
        "max_rhat": float(np.max(array_stats.rhat(by_parameter))),
        "min_ess_bulk": float(np.min(array_stats.ess(by_parameter, method="bulk"))),
        "min_ess_tail": float(
            np.min(array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)))
        ),
    }


def failures(diagnostics: dict[str, float], max_rhat: float) -> list[str]:
    """Describe each diagnostic that does not pass."""
    ess = min(diagnostics["min_ess_bulk"], diagnostics["min_ess_tail"])
    passes = {
        f"R-hat {diagnostics['max_rhat']:.3f}, above {max_rhat}": diagnostics["max_rhat"]
        <= max_rhat,
        f"effective sample size {ess:.0f}, below {MIN_ESS}": ess >= MIN_ESS,
        f"{diagnostics['divergences']} divergences": diagnostics["divergences"] == 0,
    }
    return [fault for fault, passed in passes.items() if not passed]
