"""What the closed-form models share: the reference is the whole of a fit."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any

import xarray as xr

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.scoring import Fitted


class ClosedFormModel(ABC):
    """A model without options, priors or randomness."""

    @abstractmethod
    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> Fitted:
        """Check `reference`. Its speakers can always be left out, and no seed is needed."""

    def restore(self, reference: Recordings, tree: xr.DataTree) -> Fitted:
        """Fit again, which is as quick as reading estimates back."""
        return self.fit(reference)

    def settings(self) -> dict[str, Any]:
        """Return no options, since there are none."""
        return {}
