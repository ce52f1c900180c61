"""`hierarchical-timing`: `hierarchical-ltf0`, with no loading between features of different groups.

Standardising takes out of each feature what the earlier ones predict, so the groups are nearly
independent. Each is then a factor of its own with few parameters. With all 55 loadings at each
level, a pair of speakers could not be left out without a refit.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any

import numpy as np
import xarray as xr

from bayes_fvc.data.columns import TIMING_GROUPS
from bayes_fvc.data.model_data import ModelData
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.hierarchical.ltf0 import HierarchicalLtf0
from bayes_fvc.hierarchical.measurements import LABEL, in_modelled_order
from bayes_fvc.inference.draws import Constants
from bayes_fvc.integration.arrays import Array
from bayes_fvc.integration.factor import Coords, Factor, Theta
from bayes_fvc.integration.priors import NO_OPTION
from bayes_fvc.lazy import Library

pt = Library("pytensor.tensor")

_GROUP_OF = {feature: group for group, features in TIMING_GROUPS.items() for feature in features}


@dataclass(frozen=True, kw_only=True)
class HierarchicalTiming(HierarchicalLtf0):
    """Three normal levels, with full covariances within each group of features."""

    name = "hierarchical-timing"
    draws: int = field(default=500, metadata=NO_OPTION)

    def declare(self, data: ModelData) -> Any:
        return super().declare(data)  # which takes its loadings from `loadings`

    def loadings(self, values: Array, features: tuple[str, ...]) -> Array:
        is_free = _within_a_group(features)
        return pt.zeros(len(is_free))[np.flatnonzero(is_free)].set(values)

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        each = HierarchicalLtf0(**self.options(), priors=self.priors)
        return dict.fromkeys(_groups(features), each)

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        whole = self.declared_on(recordings, constants)
        return {label: whole.with_features(own) for label, own in _groups(whole.features).items()}

    def declared_on(self, recordings: Recordings, constants: Constants) -> Recordings:
        return super().encode(recordings, constants)[LABEL]

    def margins(self, reference: Recordings, constants: Constants) -> dict[str, Factor]:
        return {}  # a case is told what each group adds

    def parameter_coords(
        self, recordings: Recordings, conditions: Sequence[str]
    ) -> dict[str, Coords]:
        groups = list(self._parameters(recordings, conditions).values())
        found = {}
        for name, coords in groups[0].items():
            first = next(iter(coords))
            found[name] = coords | {first: [label for own in groups for label in own[name][first]]}
        return found

    def joined(self, theta: Mapping[str, Theta], axis: int = 0) -> Theta:
        names = next(iter(theta.values()))
        return {name: np.concatenate([own[name] for own in theta.values()], axis) for name in names}

    def population_in_units(
        self, theta: Mapping[str, Theta], reference: Recordings, constants: Constants
    ) -> xr.Dataset:
        whole, is_free = self.joined(theta, axis=1), _within_a_group(reference.features)
        for name, prior in self.priors_in_force().items():
            if prior.dims == ("feature_pair",):
                free, whole[name] = whole[name], np.zeros((len(whole[name]), len(is_free)))
                whole[name][:, is_free] = free
        return super().population_in_units({LABEL: whole}, reference, constants)

    def speakers_in_units(
        self, label: str, values: Theta, reference: Recordings, constants: Constants
    ) -> dict[tuple[str, str], np.ndarray]:
        return {
            (f"standardised_{name}", feature): each[..., column]
            for name, each in values.items()
            for column, feature in enumerate(_groups(reference.features)[label])
        }


def _groups(features: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    """Return each group's features, in the modelled order. Any other feature stands alone."""
    grouped = groupby(in_modelled_order(features), lambda name: _GROUP_OF.get(name, name))
    return {label: tuple(own) for label, own in grouped}


def _within_a_group(features: tuple[str, ...]) -> np.ndarray:
    """Mark the places below a matrix's diagonal whose two features share a group."""
    group = np.array([label for label, own in _groups(features).items() for _ in own])
    rows, columns = np.tril_indices(len(group), -1)
    return group[rows] == group[columns]
