"""Own values written as a location plus a scale times a standard value, whatever was declared.

Where a level's spread may be near zero, its values lie in a funnel that neither NUTS nor one
proposal can follow. So each is measured from its distribution's location, in units of its scale.
Where the rows say more than the distribution does, the unit stops growing, which keeps the merit of
the centred form. The Jacobian is included, so no density changes.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import ancestors

# From a distribution's parameters to its rough location and scale, as PyMC samples it.
_LOCATION_AND_SCALE: dict[Any, Callable[..., tuple[Any, Any]]] = {
    pm.Normal: lambda mu, sigma: (mu, sigma),
    pm.LogNormal: lambda mu, sigma: (mu, sigma),
    pm.Laplace: lambda mu, b: (mu, b),
    pm.Logistic: lambda mu, s: (mu, s),
    pm.Cauchy: lambda alpha, beta: (alpha, beta),
    pm.StudentT: lambda nu, mu, sigma: (mu, sigma),
    pm.Gamma: lambda alpha, scale: (pt.log(alpha * scale), 1 / pt.sqrt(alpha)),
    pm.InverseGamma: lambda alpha, beta: (pt.log(beta / alpha), 1 / pt.sqrt(alpha)),
    pm.Beta: lambda alpha, beta: (pt.log(alpha / beta), pt.sqrt(1 / alpha + 1 / beta)),
    pm.MvNormal: lambda mu, cov: (mu, pt.linalg.cholesky(cov)),
    pm.MvStudentT: lambda nu, mu, scale: (mu, pt.linalg.cholesky(scale)),
}


def location_and_scale(model: pm.Model, name: str) -> list[Any] | None:
    """Return them in terms of the model's value variables, if the scale is not a constant."""
    node = model[name].owner
    for family, of_parameters in _LOCATION_AND_SCALE.items():
        if isinstance(node.op, family):
            location, scale = of_parameters(*node.op.dist_params(node))
            if not set(model.free_RVs).isdisjoint(ancestors([scale])):
                return model.replace_rvs_by_values([location, scale])
    return None


def uncentred(
    standard: Any, location: Any, scale: Any, information: Any, in_use: Any
) -> tuple[Any, Any]:
    """Return the value that `standard` stands for, and each element's log Jacobian.

    `information` is the precision that the rows give the value. A `scale` with an axis more than
    the value is a triangular root.
    """
    is_root = scale.ndim > standard.ndim
    size = pt.diagonal(scale, axis1=-2, axis2=-1) if is_root else scale
    shrinking = 1 / pt.sqrt(1 + information * size**2)
    shrunk = shrinking * standard
    value = location + ((scale * shrunk[..., None, :]).sum(axis=-1) if is_root else scale * shrunk)
    log_jacobian = pt.broadcast_to(pt.log(size * shrinking), standard.shape)
    return pt.switch(in_use, value, standard), pt.switch(in_use, log_jacobian, 0.0)
