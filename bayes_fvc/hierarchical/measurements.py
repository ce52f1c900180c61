"""The base of models of measurements: replicate within recording within speaker, all normal."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
import xarray as xr

from bayes_fvc.data.columns import F0_FEATURES, MODAL_FEATURES, TIMING_FEATURES
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical import standardise
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import SampledModel
from bayes_fvc.integration.factor import Factor, Theta
from bayes_fvc.integration.normal import Margin, NormalFactor
from bayes_fvc.integration.priors import NO_OPTION

MAX_FEATURES = 16
LABEL = "measurements"
_SPREADS = ("sd_between_speakers", "sd_between_recordings", "sd_within_recording")


@dataclass(frozen=True, kw_only=True)
class MeasurementModel(SampledModel, NormalFactor):
    """Extend this with `default_priors` and `levels`."""

    kind = "measurements"
    # These models have many more parameters than those of counts, each with its own R-hat.
    draws: int = field(default=1000, metadata=NO_OPTION)

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        if len(features) > MAX_FEATURES:
            raise RefusalError(
                f"{self.name} takes at most {MAX_FEATURES} features, not {len(features)}. "
                "Choose fewer with --features, or fuse two systems."
            )
        return {LABEL: self}

    def constants(self, reference: Recordings) -> Constants:
        return standardise.fit_constants(_in_modelled_order(reference))

    def neutral_constants(self, design: Recordings) -> Constants:
        return standardise.neutral_constants(design)

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        ordered = _in_modelled_order(recordings)
        values = standardise.standardise(ordered.values, constants)
        weight = ordered.exposure / constants["typical_exposure"]
        return {LABEL: replace(ordered, values=values, exposure=weight)}

    def margins(self, reference: Recordings, constants: Constants) -> dict[str, Factor]:
        rows = zip(_in_modelled_order(reference).features, constants["root"], strict=True)
        return {feature: Margin(whole=self, direction=direction) for feature, direction in rows}

    def log_jacobian(self, recordings: Recordings, constants: Constants) -> np.ndarray:
        return standardise.log_jacobian(_in_modelled_order(recordings).values, constants)

    def declared_on(self, recordings: Recordings, constants: Constants) -> Recordings:
        return self.encode(recordings, constants)[LABEL]

    def decode(self, drawn: Theta, design: Recordings, constants: Constants) -> np.ndarray:
        values = standardise.restore(drawn[LABEL], constants)
        ordered = replace(_in_modelled_order(design), values=values)
        return ordered.with_features(design.features).values

    def population_in_units(
        self, theta: Mapping[str, Theta], reference: Recordings, constants: Constants
    ) -> xr.Dataset:
        features, conditions = _in_modelled_order(reference).features, reference.conditions
        levels = self.levels_at(theta[LABEL], len(features), len(conditions))
        mean, *sds = (each.mT for each in np.broadcast_arrays(*levels.along(constants["root"])))

        def at(offset: np.ndarray | float) -> np.ndarray:
            values = standardise.unbend(mean + offset + constants["centre"], constants["knee"])
            return np.broadcast_to(values.mT, (len(values), len(features), len(conditions)))

        found = {"typical_value": at(0.0)}
        found |= {name: (at(sd) - at(-sd)) / 2 for name, sd in zip(_SPREADS, sds, strict=True)}
        dataset = xr.Dataset(
            {name: (("draw", "feature", "condition"), each) for name, each in found.items()},
            {"feature": list(features), "condition": list(conditions)},
        )
        return dataset.squeeze("condition", drop=True) if len(conditions) == 1 else dataset

    def speakers_in_units(
        self, label: str, values: Theta, reference: Recordings, constants: Constants
    ) -> dict[tuple[str, str], np.ndarray]:
        return {
            (name, feature): restored[..., column]
            for name, each in values.items()
            for restored in [standardise.restore(each, constants)]
            for column, feature in enumerate(_in_modelled_order(reference).features)
        }


def in_modelled_order(features: tuple[str, ...]) -> tuple[str, ...]:
    """Put F0's level or the speech rate first, so that the others count for what they add to it."""
    usual = (*MODAL_FEATURES, *F0_FEATURES, *TIMING_FEATURES)
    known = [feature for feature in usual if feature in features]
    return (*known, *sorted(set(features) - set(known)))


def _in_modelled_order(recordings: Recordings) -> Recordings:
    return recordings.with_features(in_modelled_order(recordings.features))
