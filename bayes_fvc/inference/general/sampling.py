"""NUTS on theta and every speaker's own values together, behind the usual diagnostics."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from threadpoolctl import threadpool_limits

from bayes_fvc.errors import RefusalError
from bayes_fvc.inference.draws import CHAINS, Draws
from bayes_fvc.inference.general.frames import Frame, Pilot
from bayes_fvc.inference.nuts import run_nuts
from bayes_fvc.inference.problem import Problem
from bayes_fvc.inference.sampling import MAX_RHAT, MIN_ESS, diagnose, failures, sample
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.general.density import Density, Witnessed
from bayes_fvc.integration.general.importance import Integrator
from bayes_fvc.integration.general.joint import Joint
from bayes_fvc.integration.general.proposals import information_of

# Ever shorter steps: the target acceptance rate, with the tuning steps that it needs.
_CARE = ((0.85, 200), (0.95, 300), (0.99, 500), (0.998, 1000))
# Ever longer chains: the draws that are made for each one kept.
_THINNING = (2, 6, 16, 32)
_ATTEMPTS = 6
_PILOT_TUNE, _PILOT_DRAWS = 150, 75
_MAX_DEPTH = 9
# The relative error of a speaker's m at one draw. Its reciprocal leaves them out.
_TOLERANCE = 0.1
# In standard deviations of theta, beyond which a straight line says little about a speaker's m.
_STRAIGHT = 4.0


@dataclass(frozen=True, kw_only=True)
class JointProblem(Problem):
    """A plain PyMC model on its reference."""

    witnessed: Witnessed
    # Of the posterior with nobody left out, once that is known.
    near: Pilot | None = None
    thinning: int = 1  # the least that sampling that posterior took

    @property
    def left_out(self) -> np.ndarray:
        """The speakers whom every set of the omission leaves out."""
        return np.array(sorted(set.intersection(*map(set, self.omission.sets))), dtype=int)

    @cached_property
    def densities(self) -> tuple[Joint, Density]:
        """The kept speakers' density, to be sampled, and the same for finding its shape."""
        declaration = self.witnessed.declaration
        kept = declaration.speakers.take(np.setdiff1d(np.arange(self.n_speakers), self.left_out))
        return Joint(declaration, kept), Density(self.witnessed, kept)

    @threadpool_limits.wrap(1)
    def approximate(self) -> Pilot:
        """Find the posterior of theta roughly, with short chains."""
        start = self.near or self._pilot(None)
        return self._pilot(start)

    def _pilot(self, start: Pilot | None) -> Pilot:
        points, stats, _ = _Target(self, start).run(0, _PILOT_DRAWS, _PILOT_TUNE, 0.8, CHAINS)
        return _pilot_of(points, stats)


class _Target:
    """The posterior of theta and of the kept speakers' own values, as NUTS sees it."""

    def __init__(
        self, problem: JointProblem, start: Pilot | None, rng: np.random.Generator | None = None
    ) -> None:
        """With `rng`, a mixture of omissions is followed too. A pilot leaves that out."""
        declaration, (joint, density) = problem.witnessed.declaration, problem.densities
        information = None if start is None else information_of(density, start.mode)
        joint.use(information)
        density.use(information)
        self._joint, self._initial = joint, (declaration.flat(declaration.start), joint.start)
        self._frame, self.tilt = Frame(density, start) if start else None, None
        if self._frame and rng and len(problem.omission.sets) > 1:
            self.tilt = _Tilt(problem, self._frame.sides(), rng)

    def __call__(self, z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        with np.errstate(all="ignore"):  # NUTS takes what is not finite as a divergence
            height, gradient, theta = (
                self._frame.at(z, self._slopes) if self._frame else self._as_declared(z)
            )
            lift, slope = self.tilt.at(z[: len(theta)]) if self.tilt else (0.0, 0.0)
            gradient[: len(theta)] += slope
        return height + lift, gradient, np.append(theta, lift)

    def run(
        self, seed: int, draws: int, tune: int, target_accept: float, chains: int
    ) -> tuple[np.ndarray, dict[str, np.ndarray], np.ndarray]:
        """Return (draw, value) points of theta, NUTS's statistics, and the log tilt at each."""
        size = sum(map(len, self._initial))
        try:
            records, stats = run_nuts(
                self, size, seed, draws, tune, target_accept, chains, _MAX_DEPTH
            )
        except RuntimeError as error:
            raise RefusalError(
                "The model cannot be sampled. Check that its density and gradient are finite near "
                f"its initial point. nutpie says: {str(error).partition('\n')[0]}"
            ) from error
        return np.ascontiguousarray(records[:, :-1]), stats, records[:, -1]

    def _as_declared(self, z: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        """Use PyMC's own coordinates, in which chains start within 1 of its initial point."""
        theta, own = self._initial
        theta, own = theta + z[: len(theta)] / 2, own + z[len(theta) :] / 2
        height, by_theta, by_own = self._slopes(theta, own)
        return height, np.concatenate([by_theta, by_own]) / 2, theta

    def _slopes(self, theta: np.ndarray, own: np.ndarray) -> tuple[float, np.ndarray, np.ndarray]:
        _, total, by_theta, by_own = self._joint.slopes(theta, own)
        return float(total), by_theta, by_own


class _Tilt:
    """A stand-in for an omission's sum of share / (m_i m_j), with each log m straight in z.

    Sampling under it finds the right region, and resampling by the true sum makes the draws right.
    """

    def __init__(self, problem: JointProblem, sides: np.ndarray, rng: np.random.Generator) -> None:
        omission, left_out = problem.omission, problem.left_out
        self._members = np.zeros((len(omission.sets), problem.n_speakers))
        for number, members in enumerate(omission.sets):
            self._members[number, np.setdiff1d(members, left_out)] = 1.0
        omitted = self._members @ log_likelihood(problem.witnessed, sides, rng, _TOLERANCE / 3).T
        up, down = np.hsplit(omitted, 2)
        self._log_share, self._slopes = omission.log_share, (down - up) / 2
        self._heights = omission.log_share - omitted.mean(axis=1)

    def at(self, z: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log of the sum, and its gradient."""
        bent = np.tanh(z / _STRAIGHT)
        terms = self._heights + self._slopes @ (_STRAIGHT * bent)
        shares = np.exp(terms - (peak := terms.max()))
        total = shares.sum()
        return float(peak + np.log(total)), shares @ self._slopes * (1 - bent**2) / total

    def resample(
        self, log_tilt: np.ndarray, log_m: np.ndarray, chains: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose draws by their weights, in each chain's order, so that repeats lower the ESS."""
        true = NUMPY.logsumexp(self._log_share - log_m @ self._members.T, axis=1)
        log_weight = (true - log_tilt).reshape(chains, -1)
        cumulative = np.exp(log_weight - log_weight.max(axis=1, keepdims=True)).cumsum(axis=1)
        length = cumulative.shape[1]
        levels = (np.arange(length) + rng.random()) / length
        return np.concatenate(
            [
                at * length + np.searchsorted(row, levels * row[-1])
                for at, row in enumerate(cumulative)
            ]
        )


@sample.register(JointProblem)
@threadpool_limits.wrap(1)
def _sample(
    problem: JointProblem,
    seed: np.random.SeedSequence,
    draws: int,
    max_rhat: float = MAX_RHAT,
    start: Pilot | None = None,
    attempts: int = _ATTEMPTS,
    chains: int = CHAINS,
) -> Draws:
    """Sample until R-hat, ESS and divergences all pass, or refuse."""
    witnessed, rng = problem.witnessed, np.random.default_rng(seed)
    declaration, start = witnessed.declaration, start or problem.approximate()
    care, thinning = iter(_CARE), iter(each for each in _THINNING if each >= problem.thinning)
    (target_accept, tune), multiple = next(care), next(thinning)
    for attempt in range(1, attempts + 1):
        target, run_seed = _Target(problem, start, rng), int(rng.integers(2**31))
        points, stats, log_tilt = target.run(
            run_seed, draws * multiple, tune, target_accept, chains
        )
        start, chosen = _pilot_of(points, stats), np.arange(0, len(points), multiple)
        effort = {
            "divergences": int(stats["diverging"].sum()),
            "attempts": attempt,
            "thinning": multiple,
        }
        # On the sampler's scale, where no value is a constant, as a correlation's diagonal is.
        diagnostics = diagnose({"theta": points[chosen]}, chains) | effort
        if not failures(diagnostics, max_rhat):
            log_m = log_likelihood(witnessed, points[chosen], rng)
            if target.tilt:
                again = target.tilt.resample(log_tilt[chosen], log_m, chains, rng)
                chosen, log_m = chosen[again], log_m[again]
                diagnostics = diagnose({"theta": points[chosen]}, chains) | effort
        if not (faults := failures(diagnostics, max_rhat)):
            stats = {name: values[chosen] for name, values in stats.items()}
            theta = declaration.natural(points[chosen])
            log_prior = declaration.log_prior(points[chosen])
            return Draws(theta, log_m.astype(np.float32), log_prior, stats, diagnostics)
        # Shorter steps cure divergences, which more draws would only make likelier.
        if effort["divergences"]:
            target_accept, tune = next(care, _CARE[-1])
        if not effort["divergences"] or diagnostics["min_ess_bulk"] < MIN_ESS / 2:
            multiple = next(thinning, multiple)
    raise RefusalError(
        f"The fit of '{problem.label}' still fails its diagnostics after {attempt} ever harder "
        f"attempts ({'; '.join(faults)}), so it gives no LR. Write a level whose spread may be "
        "small as that spread times a standard variable, or use tighter priors or more speakers."
    )


def _pilot_of(points: np.ndarray, stats: dict[str, np.ndarray]) -> Pilot:
    """Leave out a chain that is stuck, and diverges at every draw, unless most of them are."""
    sound = ~stats["diverging"]
    return Pilot.of(points[sound] if sound.mean() > 0.2 else points)


def log_likelihood(
    witnessed: Witnessed,
    points: np.ndarray,
    rng: np.random.Generator,
    tolerance: float = _TOLERANCE,
) -> np.ndarray:
    """Return each reference speaker's log m as (draw, speaker), such that 1 / m is unbiased."""
    speakers = witnessed.declaration.speakers
    estimate = Integrator(witnessed, speakers, points, rng).each_draw(speakers, tolerance)
    return (estimate.log_m + np.log1p(estimate.variance)).T
