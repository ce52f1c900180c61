"""A sampled hierarchical model: scores, intervals and simulation, with no further sampling."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.data.model_data import ModelData, observed_dataset
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.inference import storage
from bayes_fvc.inference.declared import joined
from bayes_fvc.inference.draws import Constants, Draws, FactorFit, Refit
from bayes_fvc.inference.ratios import SamplePairs, WeightedDraws, by_posterior
from bayes_fvc.integration.factor import Theta, count_draws, take_draws
from bayes_fvc.progress import track
from bayes_fvc.scoring import Evidence, Scores
from bayes_fvc.threads import blocks

if TYPE_CHECKING:
    from bayes_fvc.inference.model import SampledModel

PRIOR_POWERS = (0.8, 1.25)
_LN_10 = np.log(10)
_INTERVAL_DRAWS, _SPEAKER_DRAWS = 2000, 1000


@dataclass(frozen=True, eq=False)
class SampledFit:
    """The draws of every factor, which are independent, so their log LRs add."""

    model: SampledModel
    reference: Recordings
    constants: Constants
    fits: dict[str, FactorFit]
    can_leave_out: bool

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

    def simulate(self, design: Recordings, rng: np.random.Generator) -> Recordings:
        """Draw new speakers under one posterior draw."""
        theta = {
            label: take_draws(fit.draws.theta, rng.integers(len(fit.draws.log_prior)))
            for label, fit in self.fits.items()
        }
        return self._simulate(theta, design, rng)

    def predictive(self, draws: int, rng: np.random.Generator) -> dict[str, xr.Dataset]:
        """Return ArviZ's predictive groups: about so many corpora of new speakers in each."""
        chains, reference = self.model.chains, self.reference
        every = np.arange(self.diagnostics()["draws"]).reshape(chains, -1)
        kept = np.unique(np.linspace(0, every.shape[1] - 1, -(-draws // chains)).astype(int))
        posterior = [
            {label: take_draws(fit.draws.theta, draw) for label, fit in self.fits.items()}
            for draw in every[:, kept].ravel()
        ]
        prior = [self.model.choose_parameters(reference, {}, rng) for _ in posterior]
        groups, coords = {}, {"chain": np.arange(chains), "draw": kept}
        for name, thetas in (("posterior_predictive", posterior), ("prior_predictive", prior)):
            values = np.array([self._simulate(theta, reference, rng).values for theta in thetas])
            by_chain = values.reshape(chains, len(kept), *values.shape[1:])
            groups[name] = observed_dataset(reference, by_chain, *storage.SAMPLE).assign_coords(
                coords
            )
        return groups

    def pymc_model(self) -> Any:
        """Return the generative model, with the reference as its observed data."""
        if not self.model.is_declared:
            raise RefusalError(
                f"{self.model.name} has a density, but no PyMC declaration of its own. Give its "
                "class a `declare` method, or write the model as `def model(data)`."
            )
        return self.model.declare(ModelData(self.model.declared_on(self.reference, self.constants)))

    def posterior(self) -> xr.Dataset:
        """Return the population's parameters by "draw", as sampled and in the table's units."""
        theta = {label: fit.draws.theta for label, fit in self.fits.items()}
        coords = self.model.parameter_coords(self.reference, self.reference.conditions)
        sampled = {
            name: xr.DataArray(values, coords[name], ("draw", *coords[name]))
            for name, values in joined(theta, axis=1).items()
        }
        in_units = self.model.population_in_units(theta, self.reference, self.constants)
        # What is zero in every draw, such as the only condition's effect, has no R-hat.
        return xr.Dataset(
            {name: each for name, each in {**sampled, **in_units}.items() if each.any()}
        )

    def speaker_draws(self, rng: np.random.Generator) -> dict[tuple[str, str], np.ndarray]:
        """Draw the reference speakers' own values, as (draw, speaker) by quantity and feature."""
        reference, found = self.reference, {}
        views = self.model.encode(reference.by_speaker(), self.constants)
        for label, factor in self.model.factors(reference.features).items():
            theta = self.fits[label].draws.theta
            theta = take_draws(
                theta, np.linspace(0, count_draws(theta) - 1, _SPEAKER_DRAWS, dtype=int)
            )
            data = factor.observe(views[label], reference.conditions)
            values = factor.speaker_values(theta, data, rng)
            found |= self.model.speakers_in_units(label, values, reference, self.constants)
        return found

    def with_feature(self, feature: str) -> SampledFit:
        reference = self.reference.with_features((feature,))
        return replace(self, reference=reference, fits={feature: self.fits[feature]})

    def log_likelihood(self) -> dict[str, np.ndarray]:
        """Return each factor's (draw, speaker) log density. Their sum is on the table's scale."""
        reference = self.reference
        by_row = self.model.log_jacobian(reference, self.constants)
        jacobian = np.bincount(reference.speaker_index[reference.row_recording], by_row)
        return {
            label: fit.draws.log_likelihood + jacobian / len(self.fits)
            for label, fit in self.fits.items()
        }

    def diagnostics(self) -> dict[str, Any]:
        each = pd.DataFrame([fit.draws.diagnostics for fit in self.fits.values()])
        return {
            "draws": int(each["draws"].min()),
            "max_rhat": float(each["max_rhat"].max()),
            "min_ess_bulk": float(each["min_ess_bulk"].min()),
            "min_ess_tail": float(each["min_ess_tail"].min()),
            "divergences": int(each["divergences"].sum()),
            "refits": sum(len(fit.refits) for fit in self.fits.values()),
        }

    def to_tree(self) -> xr.DataTree:
        return storage.to_tree(self)

    def _simulate(
        self, theta: dict[str, Theta], design: Recordings, rng: np.random.Generator
    ) -> Recordings:
        conditions = self.reference.conditions
        return self.model.simulate_corpus(theta, design, rng, self.constants, conditions)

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
