"""What every model offers, so that validation and casework cannot tell one kind from another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, Self

import numpy as np

from bayes_fvc.errors import RefusalError

if TYPE_CHECKING:
    import xarray as xr

    from bayes_fvc.data.recordings import Kind, Recordings


@dataclass(frozen=True)
class Scores:
    """Raw LRs of every known sample against every questioned sample.

    `names` labels the scores that calibration fuses. The raw LR is their product.
    """

    names: tuple[str, ...]
    log10_lr: np.ndarray  # (known, questioned, score)
    mcse: np.ndarray  # (known, questioned): Monte Carlo standard error of the summed log10 LR
    # Sentences for the reader of a result, such as how speakers were left out.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """A close look at one known sample against one questioned sample."""

    log10_lr: np.ndarray  # (score,)
    mcse: float
    # How far the limited reference leaves the LR open: posterior draws or speaker resamples.
    log10_lr_draws: np.ndarray  # (draw, score)
    # Each feature's log10 LR when it is used alone.
    by_feature: dict[str, float]
    # The summed log10 LR with the priors raised to each power. Empty for a model without priors.
    by_prior_power: dict[float, float] = field(default_factory=dict)


class Fitted(Protocol):
    """A model together with its reference corpus."""

    @property
    def reference(self) -> Recordings: ...

    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        """Score all pairs of samples. A pair's speakers are left out of that pair's reference."""

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        """Score one sample against one, neither from a speaker of the reference."""

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers' values for the rows, durations and conditions of `design`."""

    def diagnostics(self) -> dict[str, Any]:
        """Return figures about the fit, fit for JSON."""

    def to_tree(self) -> xr.DataTree:
        """Return what `Model.restore` needs beside the reference."""


class Model(ABC):
    """A way to turn a reference corpus into LRs. Making one is cheap.

    The defaults suit a closed-form model, whose reference is the whole of its fit.
    """

    name: ClassVar[str] = "custom"
    kind: ClassVar[Kind]
    # Whether a fit is a set of posterior draws, and so a `SampledFit`.
    has_posterior: ClassVar[bool] = False
    # Whether it looks its LRs up in a table of another system's scores.
    needs_scores: ClassVar[bool] = False
    # Whether a feature's LR is the same whichever other features are fitted.
    features_alone: ClassVar[bool] = False

    @abstractmethod
    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> Fitted:
        """Fit to `reference`. Only with `leave_out` can its own speakers be scored."""

    def restore(self, reference: Recordings, tree: xr.DataTree) -> Fitted:
        """Rebuild a fit from `Fitted.to_tree`, without sampling."""
        return self.fit(reference)

    def options(self) -> dict[str, Any]:
        """Return the numbers, switches and words that the object was made with."""
        return {
            name: value
            for name, value in vars(self).items()
            if isinstance(value, float | int | str)
        }

    def settings(self) -> dict[str, Any]:
        """Return the options and priors in force, as a model file gives them."""
        return {"options": self.options()} if self.options() else {}

    def title(self) -> str:
        """Return the name that results give this model, with any options that were changed."""
        return self.name

    def configured(self, options: Mapping[str, Any], priors: Mapping[str, Any]) -> Self:
        """Return the model with these options and priors."""
        own = self.options()
        if priors or options.keys() - own.keys():
            raise RefusalError(f"{self.name} has no options and no priors. Remove them.")
        for name, value in options.items():
            if value != own[name]:
                raise RefusalError(
                    f"This needs {self.name} with {name}={value!r}, and the one given has "
                    f"{name}={own[name]!r}. Make the object with that value."
                )
        return self
