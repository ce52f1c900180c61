"""A sampled hierarchical model: scores and intervals, with no further sampling."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference import storage
from bayes_fvc.inference.draws import Draws, Refit
from bayes_fvc.inference.population import FittedPopulation
from bayes_fvc.inference.ratios import SamplePairs, WeightedDraws, by_posterior
from bayes_fvc.progress import track
from bayes_fvc.scoring import Evidence, Scores
from bayes_fvc.threads import blocks

PRIOR_POWERS = (0.8, 1.25)
_LN_10 = np.log(10)
_INTERVAL_DRAWS = 2000


@dataclass(frozen=True, eq=False)
class SampledFit(FittedPopulation):
    """The draws of every factor, which are independent, so their log LRs add."""

    def score(self, known: Recordings, questioned: Recordings, prior_power: float = 1.0) -> Scores:
        """Score all pairs. A `prior_power` other than 1 reweights the draws to scaled priors."""
        shape = (len(known.sample_speaker), len(questioned.sample_speaker))
        x, y = (axis.ravel() for axis in np.indices(shape))
        log_lr, variance = np.zeros((2, len(x)))
        left_out = np.zeros(len(x), dtype=int)
        for label, trials in track(
            self._trials(known, questioned, x, y), "Scoring", len(self.fits)
        ):
            for chosen, draws, source in self._draws(label, trials):
                value, error = draws.log_lr([prior_power])
                log_lr[chosen] += value[0]
                variance[chosen] += error[0]
                if isinstance(source, Refit):
                    left_out[chosen] = np.maximum(left_out[chosen], max(len(source.left_out), 1))
        return Scores(
            (self.model.name,),
            log_lr.reshape(*shape, 1) / _LN_10,
            np.sqrt(variance).reshape(shape) / _LN_10,
            _refit_notes(left_out),
        )

    def log10_lr_draws(
        self, known: Recordings, questioned: Recordings, x: np.ndarray, y: np.ndarray, seed: int
    ) -> Iterator[np.ndarray]:
        """Yield the log10 LR under single draws, as (trial, draw), for one block after another."""
        rng = np.random.default_rng(seed)
        for block in track(blocks(len(x), _INTERVAL_DRAWS, 8_000_000), "Intervals"):
            total = np.zeros((len(x[block]), _INTERVAL_DRAWS))
            for label, trials in self._trials(known, questioned, x[block], y[block]):
                for chosen, draws, _ in self._draws(label, trials):
                    total[chosen] += draws.log_lr_draws(_INTERVAL_DRAWS, rng)
            yield total / _LN_10

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        rng, only = np.random.default_rng(seed), np.zeros(1, dtype=int)
        by_factor, variance, per_draw = {}, 0.0, np.zeros(_INTERVAL_DRAWS)
        for label, trials in self._trials(known, questioned, only, only):
            ((_, draws, _),) = self._draws(label, trials)
            value, error = draws.log_lr((1.0, *PRIOR_POWERS))
            by_factor[label] = value[:, 0] / _LN_10
            variance += error[0, 0]
            per_draw += draws.log_lr_draws(_INTERVAL_DRAWS, rng)[0]
        total = np.sum(list(by_factor.values()), axis=0)
        return Evidence(
            total[:1],
            float(np.sqrt(variance) / _LN_10),
            per_draw[:, None] / _LN_10,
            self._by_feature(known, questioned)
            or {label: float(values[0]) for label, values in by_factor.items()},
            dict(zip(PRIOR_POWERS, total[1:].tolist(), strict=True)),
        )

    def to_tree(self) -> xr.DataTree:
        return storage.to_tree(self)

    def _trials(
        self, known: Recordings, questioned: Recordings, x: np.ndarray, y: np.ndarray
    ) -> Iterator[tuple[str, SamplePairs]]:
        speakers = pd.Index(self.reference.speakers)
        positions = [speakers.get_indexer(side.sample_speaker) for side in (known, questioned)]
        if not self.can_leave_out and max(each.max() for each in positions) >= 0:
            raise RefusalError(
                "This fit was made without leave-out, so it cannot score its own speakers."
            )
        views = [self.model.encode(side, self.constants) for side in (known, questioned)]
        for label in self.fits:
            yield (
                label,
                SamplePairs(views[0][label], views[1][label], positions[0], positions[1], x, y),
            )

    def _draws(
        self, label: str, trials: SamplePairs
    ) -> Iterator[tuple[np.ndarray, WeightedDraws, Draws | Refit]]:
        factor = self.model.factors(self.reference.features)[label]
        for chosen, source in by_posterior(self.fits[label], trials):
            draws = WeightedDraws(factor, self.reference.conditions, source, trials.take(chosen))
            yield chosen, draws, source

    def _by_feature(self, known: Recordings, questioned: Recordings) -> dict[str, float]:
        """Score each feature alone, for a model in which they share one factor."""
        only, by_feature = np.zeros(1, dtype=int), {}
        for feature, alone in self.model.margins(self.reference, self.constants).items():
            ((label, trials),) = self._trials(known, questioned, only, only)
            draws = WeightedDraws(alone, self.reference.conditions, self.fits[label].draws, trials)
            by_feature[feature] = float(draws.log_lr()[0].item() / _LN_10)
        return by_feature


def _refit_notes(left_out: np.ndarray) -> tuple[str, ...]:
    if not left_out.any():
        return ()
    note = (
        f"Reweighting could not leave out {np.sum(left_out > 0):,} of {len(left_out):,} pairs, "
        "so they use refits."
    )
    if left_out.max() > 2:
        note += (
            f" For {np.sum(left_out > 2):,} the refit leaves out a fold of up to "
            f"{left_out.max()} speakers, the pair among them."
        )
    return (note,)
