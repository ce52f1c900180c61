"""A map that spares NUTS the funnel between a level's values and the spread that they share."""

from typing import Any

import pytensor.tensor as pt
from pymc.logprob.transforms import Transform


class StandardLog(Transform):
    """The log of a Gamma value with mean 1, in its own sds, as a non-centred normal is."""

    name = "standard_log"

    def forward(self, value: Any, *inputs: Any) -> Any:
        return pt.log(value) / self._sd(*inputs)

    def backward(self, value: Any, *inputs: Any) -> Any:
        return pt.exp(value * self._sd(*inputs))

    def log_jac_det(self, value: Any, *inputs: Any) -> Any:
        return value * self._sd(*inputs) + pt.log(self._sd(*inputs))

    @staticmethod
    def _sd(rng: Any, size: Any, shape: Any, scale: Any) -> Any:
        return shape**-0.5
