"""What every model offers, so that validation and casework cannot tell one kind from another."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

if TYPE_CHECKING:
    import xarray as xr

    from bayes_fvc.data.recordings import Kind, Recordings


@dataclass(frozen=True)
class Scores:
    """Raw LRs of every known sample against every questioned sample.

    `parts` are the scores that calibration fuses. The raw LR is their product.
    """

    parts: tuple[str, ...]
    log10_lr: np.ndarray  # (known, questioned, part)
    mcse: np.ndarray  # (known, questioned): Monte Carlo standard error of the summed log10 LR
    # Sentences for the reader of a result, such as how speakers were left out.
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Evidence:
    """A close look at one known sample against one questioned sample."""

    log10_lr: np.ndarray  # (part,)
    mcse: float
    # How far the limited reference leaves the LR open: posterior draws or speaker resamples.
    log10_lr_draws: np.ndarray  # (draw, part)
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


class Model(Protocol):
    """A way to turn a reference corpus into LRs. Making one is cheap."""

    @property
    def name(self) -> str: ...

    @property
    def kind(self) -> Kind: ...

    def fit(self, reference: Recordings, seed: int, leave_out: bool = True) -> Fitted:
        """Fit to `reference`. Only with `leave_out` can its own speakers be scored."""

    def restore(self, reference: Recordings, tree: xr.DataTree) -> Fitted:
        """Rebuild a fit from `Fitted.to_tree`, without sampling."""

    def settings(self) -> dict[str, Any]:
        """Return the options and priors in force, as a model file gives them."""
