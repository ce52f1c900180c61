"""NUTS on one factor, behind the diagnostics that gate every fit."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
import nutpie
import pymc as pm
from arviz_stats.base import array_stats
from scipy.optimize import minimize

from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical.factor import Data, Factor, Theta, flatten, outer_draws
from bayes_fvc.inference.compiled import Posterior, compiled, pymc_model
from bayes_fvc.inference.draws import CHAINS, Coords, Draws
from bayes_fvc.parallel import cores

MIN_ESS = 400
MAX_RHAT = 1.01
# The quadrature error allowed in one speaker's natural log density, at the posterior's edges.
_GRID_TOLERANCE = 0.01
# For each attempt: the target acceptance rate, tuning steps, and a multiple of the usual draws.
_EFFORT = ((0.8, 150, 1), (0.9, 300, 2), (0.98, 800, 4), (0.998, 1500, 8))
# A preconditioned trajectory needs 4 to 30 steps. The cap bounds the time that a bad fit can take.
_MAX_DEPTH = 7
_STATS = ("diverging", "energy", "depth", "n_steps", "step_size", "logp")


@dataclass(frozen=True)
class Problem:
    """One factor with its data. `data["included"]` says which speakers it is fitted to."""

    label: str
    factor: Factor
    data: Data
    coords: Coords

    def without(self, speakers: np.ndarray) -> Problem:
        included = np.ones(len(self.data["included"]))
        included[speakers] = 0.0
        return replace(self, data=self.data | {"included": included})

    def pymc_model(self) -> pm.Model:
        """Return the model that is sampled, on nodes that suit its posterior."""
        return pymc_model(self.factor, self.data | _approximate(self)[0], self.coords)

    def posterior(self, grid: Data) -> Posterior:
        data = self.data | grid
        return compiled(self.factor, data, self.coords).bind(data, self.coords)


def sample(
    problem: Problem, seed: np.random.SeedSequence, draws: int, max_rhat: float = MAX_RHAT
) -> Draws:
    """Sample until R-hat, ESS, divergences and quadrature all pass, or refuse."""
    grid, mode, root = _approximate(problem)
    attempt = 0
    while True:
        target_accept, tune, multiple = _EFFORT[attempt]
        posterior = problem.posterior(grid)
        run_seed = int(seed.generate_state(len(_EFFORT))[attempt])
        records, stats = _nuts(
            posterior, mode, root, run_seed, draws * multiple, tune, target_accept
        )
        divergences = int(stats["diverging"].sum())
        # Longer chains are thinned, so that every factor keeps the same number of draws.
        stats = {name: values[::multiple] for name, values in stats.items()}
        log_prior, theta, log_likelihood = posterior.unpack(records[::multiple])
        finer = problem.factor.grid(outer_draws(theta), [problem.data], grid, _GRID_TOLERANCE)
        if finer and finer is not grid:
            grid = problem.factor.grid(
                outer_draws(theta), [problem.data], finer, _GRID_TOLERANCE / 4
            )
            continue
        diagnostics = _diagnose(theta) | {"divergences": divergences, "attempts": attempt + 1}
        faults = _faults(diagnostics, max_rhat)
        if not faults:
            return Draws(theta, log_likelihood.astype(np.float32), log_prior, stats, diagnostics)
        attempt += 1
        if attempt == len(_EFFORT):
            raise RefusalError(
                f"The fit of '{problem.label}' still fails its diagnostics after {attempt} ever "
                f"harder attempts ({'; '.join(faults)}), so it gives no LR. Use more reference "
                "speakers, fewer features, or tighter priors."
            )


def _approximate(problem: Problem) -> tuple[Data, np.ndarray, np.ndarray]:
    """Find nodes that suit the posterior, its mode, and a root of its covariance there."""
    factor, grid = problem.factor, problem.factor.grid()
    start = np.full(problem.posterior(grid).size, 0.3)  # not 0, where a folded scale has no slope
    for _ in range(20):
        posterior = problem.posterior(grid)
        start, root = _laplace(posterior, start, problem.label)
        nearby = posterior.theta(start + 2.5 * np.vstack([0 * start, root.T, -root.T]))
        needed = factor.grid(nearby, [problem.data], None, _GRID_TOLERANCE / 3)
        was_enough = not grid or factor.grid(nearby, [problem.data], grid, _GRID_TOLERANCE) is grid
        grid = needed
        if was_enough:
            break
    return grid, start, root


def _laplace(posterior: Posterior, start: np.ndarray, label: str) -> tuple[np.ndarray, np.ndarray]:
    size = posterior.size

    def cost(point: np.ndarray) -> tuple[float, np.ndarray]:
        result = posterior.evaluate(np.array(point))[: 1 + size]
        if not np.isfinite(result).all():
            return 1e300, np.zeros(size)
        return -result[0], -result[1:]

    if cost(start)[0] == 1e300:
        raise RefusalError(
            f"The density of '{label}' is not finite where sampling starts. Check that the "
            "priors' parameters are valid, and that a scale's prior allows only positive values."
        )
    mode = start
    # Short legs keep the line search away from extreme values, where densities overflow.
    for _ in range(30):
        limits = np.column_stack([mode - 2, mode + 2])
        previous, mode = mode, minimize(cost, mode, jac=True, method="L-BFGS-B", bounds=limits).x
        if np.abs(mode - previous).max() < 1.99:
            break
    # Curvature is measured across a standard deviation, since a scale's mode may be flat or a cusp.
    # It starts narrow, so that no step leaps from a small scale to its mirror image.
    root = 0.002 * np.eye(size)
    for _ in range(9):
        slopes = np.array([cost(mode + step)[1] - cost(mode - step)[1] for step in root.T])
        hessian = slopes @ root / 2
        curvature, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        root = root @ (axes * np.maximum(curvature, 0.08) ** -0.35) @ axes.T
    return mode, root


def _nuts(
    posterior: Posterior,
    centre: np.ndarray,
    root: np.ndarray,
    seed: int,
    draws: int,
    tune: int,
    target_accept: float,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Run NUTS on z, where the point is `centre + root @ z`, so the target is nearly spherical."""
    size, evaluate = posterior.size, posterior.evaluate
    width = len(evaluate(centre.copy())) - 1 - size

    # A draw is a point of the trajectory just made, so recording it costs no new evaluation.
    @lru_cache(maxsize=256)
    def at(z: bytes) -> np.ndarray:
        return evaluate(centre + root.dot(np.frombuffer(z)))

    def density(z: np.ndarray) -> tuple[float, np.ndarray]:
        result = at(z.tobytes())
        return result[0], result[1 : 1 + size].dot(root)

    def record(z: np.ndarray) -> dict[str, np.ndarray]:
        return {"record": at(z.tobytes())[1 + size :]}

    model = nutpie.compiled_pyfunc.from_pyfunc(
        size,
        lambda: density,
        lambda *seeds: record,
        [np.dtype(float)],
        [(width,)],
        ["record"],
        make_initial_point_fn=lambda chain_seed: np.random.default_rng(chain_seed).uniform(
            -2, 2, size
        ),
    )
    # Waiting here, not in nutpie, keeps Ctrl-C from returning half a trace as if it were whole.
    sampler = nutpie.sample(
        model,
        draws=draws,
        tune=tune,
        chains=CHAINS,
        cores=min(CHAINS, cores()),
        seed=seed,
        target_accept=target_accept,
        maxdepth=_MAX_DEPTH,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    recorded = trace["posterior"]["record"].to_numpy()
    stats = {name: trace["sample_stats"][name].to_numpy().ravel() for name in _STATS}
    return recorded.reshape(CHAINS * draws, -1), stats


def _diagnose(theta: Theta) -> dict[str, float]:
    flat = flatten(theta).T
    # With one condition, its effect is zero in every draw.
    by_parameter = flat[flat.any(axis=1)].reshape(-1, CHAINS, flat.shape[1] // CHAINS)
    return {
        "draws": flat.shape[1],
        "max_rhat": float(np.max(array_stats.rhat(by_parameter))),
        "min_ess_bulk": float(np.min(array_stats.ess(by_parameter, method="bulk"))),
        "min_ess_tail": float(
            np.min(array_stats.ess(by_parameter, method="tail", prob=(0.05, 0.95)))
        ),
    }


def _faults(diagnostics: dict[str, float], max_rhat: float) -> list[str]:
    ess = min(diagnostics["min_ess_bulk"], diagnostics["min_ess_tail"])
    passes = {
        f"R-hat {diagnostics['max_rhat']:.3f}, above {max_rhat}": diagnostics["max_rhat"]
        <= max_rhat,
        f"effective sample size {ess:.0f}, below {MIN_ESS}": ess >= MIN_ESS,
        f"{diagnostics['divergences']} divergences": diagnostics["divergences"] == 0,
    }
    return [fault for fault, passed in passes.items() if not passed]
