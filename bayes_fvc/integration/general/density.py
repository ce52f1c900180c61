"""The joint density of each unit's rows and own values, given theta."""

from __future__ import annotations

import numpy as np

from bayes_fvc.errors import RefusalError
from bayes_fvc.integration.general.declaration import Declaration, Point
from bayes_fvc.integration.general.independence import CURE, log_terms
from bayes_fvc.integration.general.joint import WITH_ROWS, Joint, Layout
from bayes_fvc.integration.general.units import Units


class Witnessed:
    """A declaration with its witnesses' log densities, as PyMC itself computes them."""

    def __init__(self, declaration: Declaration) -> None:
        self.declaration = declaration
        model, data = declaration.on(declaration.witnesses)
        terms = log_terms(model, Layout(declaration, data).filled(declaration.trial_point))
        self.log_density = np.zeros(len(declaration.witnesses))
        for name, place in (declaration.roles.own | declaration.roles.observed).items():
            term = np.moveaxis(terms[name], place.axis, 0)
            self.log_density += np.bincount(
                data.speaker_of(place.dim), term.reshape(len(term), -1).sum(axis=1)
            )


class Density:
    """The joint densities of some units, declared together with the reference's witnesses.

    The witnesses' densities are known. If they change, the model looks across speakers in a way
    that only these rows bring out.
    """

    def __init__(
        self, witnessed: Witnessed, units: Units, information: Point | None = None
    ) -> None:
        self.declaration = declaration = witnessed.declaration
        self.joint = joint = Joint(declaration, units + declaration.witnesses)
        layout, trial = joint.layout, declaration.trial_point
        self.sizes, self.n_speaker_level = layout.sizes[: len(units)], layout.n_speaker_level
        self.present = np.arange(self.sizes.max()) < self.sizes[:, None]
        try:
            found = joint.value(declaration.flat(trial), layout.flat(layout.filled(trial)))
        except (ValueError, IndexError, AssertionError):  # the parameters' shapes have changed
            found = np.full(len(layout.sizes), np.nan)
        if not np.allclose(found[len(units) :], witnessed.log_density, rtol=1e-7, atol=1e-7):
            raise RefusalError(
                f"The reference's density of '{"', '".join(declaration.roles.observed)}' changes "
                f"beside these recordings, so they cannot be compared. {CURE}"
            )
        self.use(information)

    def use(self, information: Point | None) -> None:
        """Choose the coordinates of own values, as `Joint.use` does."""
        self.joint.use(information)
        self._own = self.joint.start.copy()
        # The units' share of the vector, to be written in place.
        self.own = self._own[: self.sizes.sum()]
        self.start = self.padded(self._own)

    def padded(self, flat: np.ndarray) -> np.ndarray:
        """Return own values as (unit, value), with zeros where a unit has fewer."""
        values = np.zeros(self.present.shape)
        values[self.present] = flat[: len(self.own)]
        return values

    def log_density(self, theta: np.ndarray) -> np.ndarray:
        """Return each unit's log density at the values in `own`."""
        return self.joint.value(theta, self._own)[: len(self.sizes)]

    def declared(self, theta: np.ndarray) -> np.ndarray:
        """Return the values in `own` as the model declared them, as (unit, value)."""
        return self.padded(self.joint.declared(theta, self._own))

    def with_slope(
        self, theta: np.ndarray, values: np.ndarray, row_weight: np.ndarray = WITH_ROWS
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each unit's log density and gradient at (unit, value), or -inf and zeros."""
        self.own[:] = values[self.present]
        log_density, _, _, slope = self.joint.slopes(theta, self._own, row_weight)
        log_density, slope = log_density[: len(self.sizes)], self.padded(slope)
        failed = ~(np.isfinite(log_density) & np.isfinite(slope).all(axis=1))
        log_density[failed], slope[failed] = -np.inf, 0.0
        return log_density, slope
