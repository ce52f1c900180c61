"""nutpie's NUTS on a Python function."""

import ctypes
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import nutpie
from nutpie.compiled_pyfunc import from_pyfunc

from bayes_fvc.inference.draws import CHAINS

# A preconditioned trajectory needs 4 to 30 steps. The cap bounds the time that a bad fit can take.
_MAX_DEPTH = 7
_STATS = ("diverging", "energy", "depth", "n_steps", "step_size", "logp")

# Gives the log density at z, its gradient, and a new flat array of all that a draw there records.
type LogDensity = Callable[[np.ndarray], Sequence[Any]]


def run_nuts(
    density: LogDensity,
    size: int,
    seed: int,
    draws: int,
    tune: int,
    target_accept: float,
    chains: int = CHAINS,
    max_depth: int = _MAX_DEPTH,
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the (draw, value) records and NUTS's statistics, chain after chain."""

    # A draw is a point of the last trajectory, so its record has been computed already.
    @lru_cache(2**max_depth)
    def at(point: bytes) -> Sequence[Any]:
        try:
            return density(np.frombuffer(point).copy())
        except (ArithmeticError, np.linalg.LinAlgError):  # a step so wild that it is a divergence
            return np.nan, np.zeros(size)

    def start_chain() -> Callable:
        # Python makes and frees a thread state for every call from nutpie's thread, which takes as
        # long as a small density. A claim that is never released keeps it, for a few kilobytes.
        ctypes.pythonapi.PyGILState_Ensure()
        return lambda z: tuple(at(z.tobytes())[:2])

    model = from_pyfunc(
        size,
        make_logp_fn=start_chain,
        make_expand_fn=lambda *seeds: lambda z: {"record": at(z.tobytes())[2]},
        expanded_dtypes=[np.dtype(float)],
        expanded_shapes=[density(np.zeros(size))[2].shape],
        expanded_names=["record"],
        make_initial_point_fn=lambda seed: np.random.default_rng(seed).uniform(-2, 2, size),
    )
    # Waiting here, not in nutpie, keeps Ctrl-C from returning half a trace as if it were whole.
    sampler: Any = nutpie.sample(  # type: ignore[call-overload]
        model,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=1,  # the density holds the GIL, so more threads would only wait for each other
        seed=seed,
        target_accept=target_accept,
        maxdepth=max_depth,
        save_warmup=False,
        progress_bar=False,
        blocking=False,
    )
    try:
        trace = sampler.wait()
    except KeyboardInterrupt:
        sampler.cancel()
        raise
    return (
        trace["posterior"]["record"].to_numpy().reshape(chains * draws, -1),
        {name: trace["sample_stats"][name].to_numpy().ravel() for name in _STATS},
    )
