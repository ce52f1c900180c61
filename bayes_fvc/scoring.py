"""What every model offers, so that validation and casework cannot tell one kind from another."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
import xarray as xr

from bayes_fvc.errors import RefusalError
from bayes_fvc.provenance import plain

if TYPE_CHECKING:
    from bayes_fvc.data.recordings import Kind, Recordings
    from bayes_fvc.data.table import Table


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
    # Each feature's log10 LR when it is used alone, times any weight that it has in the sum.
    by_feature: dict[str, float]
    # The summed log10 LR with the priors raised to each power. Empty for a model without priors.
    by_prior_power: dict[float, float] = field(default_factory=dict)


@dataclass(frozen=True)
class LeftOutDensity:
    """Natural log densities by speaker. Independent factors' densities add."""

    log_density: np.ndarray
    pareto_k: np.ndarray  # the worst of a speaker's factors; NaN where nothing was reweighted
    refitted: np.ndarray  # where a refit replaced weights that failed
    unreliable: np.ndarray  # where weights failed and no refit replaced them

    def __add__(self, other: LeftOutDensity) -> LeftOutDensity:
        return LeftOutDensity(
            self.log_density + other.log_density,
            np.fmax(self.pareto_k, other.pareto_k),
            self.refitted | other.refitted,
            self.unreliable | other.unreliable,
        )


class Fitted(ABC):
    """A model together with its reference corpus. The defaults suit a closed-form model."""

    reference: Recordings

    @abstractmethod
    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        """Score all pairs of samples. A pair's speakers are left out of that pair's reference."""

    @abstractmethod
    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        """Score one sample against one, neither from a speaker of the reference."""

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers' values for the rows, durations and conditions of `design`."""
        raise RefusalError("This system has no model to simulate from.")

    def left_out_density(self, seed: int) -> LeftOutDensity | None:
        """Return each speaker's density given the others, if it has one on the table's scale."""
        return None

    def with_feature(self, feature: str) -> Self:
        """Keep one feature, if the model's `features_alone` is true."""
        reference = self.reference.with_features((feature,))
        return replace(self, reference=reference)  # type: ignore[type-var]

    def diagnostics(self) -> dict[str, Any]:
        """Return figures about the fit, fit for JSON."""
        return {}

    def to_tree(self) -> xr.DataTree:
        """Return what `Model.restore` needs beside the reference."""
        return xr.DataTree()


class Model(ABC):
    """A way to turn a reference corpus into LRs. Making one is cheap.

    The defaults suit a closed-form model, whose reference is the whole of its fit.
    """

    name: ClassVar[str] = "custom"
    kind: ClassVar[Kind]
    # The hash of a model that is a function, and so has no class of its own.
    code_sha256: str = ""
    # Whether a fit is a set of posterior draws, and so a `SampledFit`.
    has_posterior: ClassVar[bool] = False
    # Whether it looks its LRs up in a table of another system's scores.
    needs_scores: ClassVar[bool] = False
    # Whether a feature's LR is the same whichever other features are fitted.
    features_alone: ClassVar[bool] = False

    @property
    def is_hierarchical(self) -> bool:
        """Whether a fit has a `pymc_model`."""
        return self.has_posterior

    @abstractmethod
    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> Fitted:
        """Fit to `reference`. Only with `leave_out` can its own speakers be scored."""

    def select(self, table: Table, features: str | Sequence[str] | None) -> Recordings:
        """Read from a table what this model works on."""
        return table.recordings(self.kind, features)

    def probe(self, reference: Recordings) -> np.ndarray:
        """Return numbers that change with what the model does, where its code's hash may not."""
        return np.empty(0)

    def restore(self, reference: Recordings, tree: xr.DataTree) -> Fitted:
        """Rebuild a fit from `Fitted.to_tree`, without sampling."""
        return self.fit(reference)

    def beside(self, fit: Fitted, others: Sequence[Recordings]) -> Fitted:
        """Return `fit` as one part of a fusion: without anything that the `others` count too."""
        return fit

    def options(self) -> dict[str, Any]:
        """Return the numbers, switches, words and lists that the object was made with."""
        kept = (np.number, float, int, str, list, tuple, np.ndarray)
        public = {name: each for name, each in vars(self).items() if not name.startswith("_")}
        return plain({name: each for name, each in public.items() if isinstance(each, kept)})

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


def fused_fits(models: Sequence[Model], fits: Sequence[Fitted]) -> tuple[Fitted, ...]:
    """Return the parts' fits as they score together, so that no evidence counts twice."""
    return tuple(
        model.beside(fit, [other.reference for other in fits if other is not fit])
        for model, fit in zip(models, fits, strict=True)
    )
