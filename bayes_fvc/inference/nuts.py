"""nutpie's NUTS on a native posterior."""

from functools import partial
from typing import Any

import numba
import numpy as np
import nutpie
import pyarrow
from nutpie.compile_pymc import CompiledPyMCModel

from bayes_fvc.inference.draws import CHAINS
from bayes_fvc.inference.native import Call
from bayes_fvc.parallel import cores

# A preconditioned trajectory needs 4 to 30 steps. The cap bounds the time that a bad fit can take.
_MAX_DEPTH = 7
_STATS = ("diverging", "energy", "depth", "n_steps", "step_size", "logp")


@numba.cfunc("int64(uint64, uint64, CPointer(double), CPointer(double), voidptr)", cache=True)
def _keep_point(size: int, n_kept: int, z: Any, kept: Any, table: Any) -> int:
    for at in range(size):
        kept[at] = z[at]
    return 0


def run_nuts(
    posterior: Call, seed: int, draws: int, tune: int, target_accept: float
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Return the (draw, z) points and NUTS's statistics, chain after chain."""
    size = posterior.size
    start: Any = partial(_start, size)
    model = CompiledPyMCModel(
        compiled_logp_func=posterior.function.entry,
        compiled_expand_func=_keep_point,
        initial_point_func=start,
        user_data=posterior.gradient_table,
        n_expanded=size,
        shape_info=(["z"], [slice(0, size)], [(size,)]),
        _n_dim=size,
        _shapes={"z": (size,)},
        _coords={},
        dims={},
        shared_data={},
        shared_var_keys={},
        logp_func=posterior,  # keeps alive the arrays that the table points to
        expand_func=None,
    )
    # Waiting here, not in nutpie, keeps Ctrl-C from returning half a trace as if it were whole.
    sampler: Any = nutpie.sample(  # type: ignore[call-overload]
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
        return_raw_trace=True,
    )
    try:
        points, stats = sampler.wait().get_arrow_trace()
    except KeyboardInterrupt:
        sampler.cancel()
        raise

    def column(chains: list[Any], name: str) -> Any:
        return pyarrow.concat_arrays([pyarrow.array(each.column(name))[tune:] for each in chains])

    return (
        column(points, "z").flatten().to_numpy().reshape(CHAINS * draws, size),
        {name: column(stats, name).to_numpy(zero_copy_only=False) for name in _STATS},
    )


def _start(size: int, seed: int) -> np.ndarray:
    return np.random.default_rng(seed).uniform(-2, 2, size)
