"""Priors as PyMC variables, mapped to the line in ways that suit NUTS.

PyMC samples a positive value as its log. Where the data allow a scale near zero, that gives an
endless tail beside a steep wall, where NUTS crawls or diverges. No map here changes a prior.
"""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.compile.mode import Mode

from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.priors import Prior

_REACH_ZERO = ("HalfNormal", "HalfCauchy", "HalfStudentT", "Exponential")


class _Fold(Transform):
    """The absolute value. The mirrored density has no tail, and its halves give the same draws."""

    name = "folded"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.abs(value)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value)


class _Softplus(Transform):
    """Linear above `knee`, so it has no wall. For densities that vanish at zero and cannot fold."""

    name = "softplus"

    def __init__(self, knee: float) -> None:
        self.knee = knee

    def forward(self, value: Any, *inputs: Any) -> Any:
        return value + self.knee * pt.log1mexp(-value / self.knee)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return self.knee * pt.softplus(value / self.knee)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return -pt.softplus(-value / self.knee)


class _ZeroSum(Transform):
    """Helmert's contrasts along the last axis. PyMC's own map is slow to compile."""

    name = "contrasts"
    ndim_supp = 1

    def forward(self, value: Any, *inputs: Any) -> Any:
        return (value[..., None, :] * self._contrasts(value.shape[-1])).sum(axis=-1)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return (value[..., None, :] * self._contrasts(value.shape[-1] + 1).T).sum(axis=-1)

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return pt.zeros_like(value.sum(axis=-1))

    @staticmethod
    def _contrasts(size: Any) -> Any:
        count, at = pt.arange(1, size)[:, None], pt.arange(size)
        return ((at < count) - count * pt.eq(at, count)) / pt.sqrt(count * (count + 1))


def declare(name: str, prior: Prior) -> Any:
    """Add a prior to the open PyMC model, and return its variable."""
    family, given = prior.family(), prior.parameters
    mapped: dict[str, Transform] = {}
    if prior.distribution in _REACH_ZERO:
        mapped["default_transform"] = _Fold()
    elif prior.distribution == "Gamma" and given.get("alpha", 0) > 1 and given.get("beta", 0) > 1:
        mapped["default_transform"] = _Softplus(knee=0.2 * given["alpha"] / given["beta"])
    elif prior.distribution == "ZeroSumNormal" and "n_zerosum_axes" not in given:
        mapped["default_transform"] = _ZeroSum()
    try:
        variable = family(name, **given, **mapped, dims=prior.dims or None)
        if variable.owner.op.ndim_supp == 0:
            # The compiled density omits PyMC's checks of the parameters, so they run once here.
            with np.errstate(all="ignore"):
                pm.logp(family.dist(**given), 0.5).eval(mode=Mode("py", "None"))
        return variable
    except (TypeError, ValueError) as error:
        reason = str(error).partition("\n")[0]
        raise RefusalError(f"PyMC rejects the prior {prior!r} of '{name}': {reason}") from error
