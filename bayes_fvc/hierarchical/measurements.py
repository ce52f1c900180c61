"""The base of models of measurements: replicate within recording within speaker, all normal."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

import numpy as np

from bayes_fvc.data.columns import F0_FEATURES, MODAL_FEATURES
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical import standardise
from bayes_fvc.inference.draws import Constants
from bayes_fvc.inference.model import FactorSimulator, SampledModel
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays
from bayes_fvc.integration.factor import (
    Data,
    Factor,
    Named,
    Pairing,
    Theta,
    condition_index,
    count_draws,
)
from bayes_fvc.integration.normal_pairing import (
    KERNEL_DATA,
    NormalPairing,
    SampleEvidence,
    layouts,
)
from bayes_fvc.integration.priors import NO_OPTION, Prior

MAX_FEATURES = 16
_LABEL = "measurements"


@dataclass(frozen=True)
class Levels:
    """The mean, and a root L of each level's covariance L L', on the standardised scale.

    The mean is (draw, feature, condition), and roots are (draw, feature, feature, condition). The
    first or last axis may have length 1. The replicate level is that of a typical replicate.
    """

    mean: Array
    speaker: Array
    recording: Array
    replicate: Array

    def for_every_draw(self, draws: int, size: int, conditions: int) -> Levels:
        """Repeat any constant level, and refuse other shapes: the kernels check no bounds."""
        repeated = {}
        for name, level in vars(self).items():
            features = (size,) if name == "mean" else (size, size)
            shapes = [(first, *features, last) for first in (draws, 1) for last in (conditions, 1)]
            if np.shape(level) not in shapes:
                raise RefusalError(
                    f"The model's level '{name}' has the shape {np.shape(level)}. For {draws} "
                    f"draws it needs {shapes[0]}, where the first or last axis may have length 1."
                )
            repeated[name] = np.broadcast_to(level, (draws, *level.shape[1:]))
        return Levels(**repeated)


@dataclass(frozen=True, kw_only=True)
class MeasurementModel(SampledModel, Factor):
    """Extend this with `default_priors` and `levels`."""

    kind = "measurements"
    # These models have many more parameters than those of counts, each with its own R-hat.
    draws: int = field(default=1000, metadata=NO_OPTION)

    @abstractmethod
    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
        """Return the levels. `shape.unit_triangle(values)` fills one from "feature_pair" values."""

    def factors(self, features: tuple[str, ...]) -> dict[str, Factor]:
        if len(features) > MAX_FEATURES:
            raise RefusalError(
                f"{self.name} takes at most {MAX_FEATURES} features, not {len(features)}. "
                "Choose fewer with --features, or fuse two systems."
            )
        return {_LABEL: self}

    def constants(self, reference: Recordings) -> Constants:
        return standardise.fit_constants(_in_modelled_order(reference))

    def neutral_constants(self, design: Recordings) -> Constants:
        return standardise.neutral_constants(design)

    def encode(self, recordings: Recordings, constants: Constants) -> dict[str, Recordings]:
        ordered = _in_modelled_order(recordings)
        values = standardise.standardise(ordered.values, constants)
        weight = ordered.exposure / constants["typical_exposure"]
        return {_LABEL: replace(ordered, values=values, exposure=weight)}

    def margins(self, reference: Recordings, constants: Constants) -> dict[str, Factor]:
        rows = zip(_in_modelled_order(reference).features, constants["root"], strict=True)
        return {feature: _Margin(whole=self, direction=direction) for feature, direction in rows}

    def log_jacobian(self, recordings: Recordings, constants: Constants) -> np.ndarray:
        return standardise.log_jacobian(_in_modelled_order(recordings).values, constants)

    def assemble(
        self, simulate: FactorSimulator, design: Recordings, constants: Constants
    ) -> np.ndarray:
        view = self.encode(design, constants)[_LABEL]
        values = standardise.restore(simulate(_LABEL, view), constants)
        return replace(view, values=values).with_features(design.features).values

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        values, weight = recordings.values, recordings.exposure
        size, total = values.shape[1], recordings.duration
        centre = recordings.sum_rows(weight[:, None] * values) / total[:, None]
        residual = values - centre[recordings.row_recording]
        scatter = recordings.sum_rows(np.einsum("r,ri,rj->rij", weight, residual, residual))
        log_scale = 0.5 * size * (recordings.sum_rows(np.log(weight)) - np.log(total))
        condition = condition_index(recordings, conditions)
        order = np.argsort(condition, kind="stable")
        return {
            "centre": np.ascontiguousarray(centre[order]),
            "scatter": scatter[order].reshape(len(order), -1),
            "weight": total[order],
            "freedom": recordings.n_rows[order] - 1.0,
            "sample": recordings.sample[order],
            "edges": np.searchsorted(condition[order], np.arange(len(conditions) + 1)),
            "log_scale": NUMPY.sum_by(log_scale, recordings.sample),
            "layout": layouts(recordings.sample, condition, total),
            "triangle": _triangle(size),
        }

    def log_marginal(self, xp: Arrays, theta: Theta, data: Data) -> Array:
        levels = self._kernel_levels(xp, theta, data)
        if xp is NUMPY:
            return SampleEvidence(levels, data).log_marginal
        from bayes_fvc.integration.normal_op import NormalMarginal

        outputs: Array = NormalMarginal()(*levels, *(data[name] for name in KERNEL_DATA))
        return outputs[0][:, None]

    def pairing(self, theta: Theta, known: Data, questioned: Data) -> Pairing:
        levels = self._kernel_levels(NUMPY, theta, known)
        # The evidence is the recordings' means. Their scatter is the same under both propositions,
        # and as a weight on the draws, one noisy recording's would leave only a few that count.
        sides = (
            side | {name: np.zeros_like(side[name]) for name in ("scatter", "freedom")}
            for side in (known, questioned)
        )
        return NormalPairing(*(SampleEvidence(levels, side) for side in sides))

    def numbers_per_draw(self, data: Data) -> int:
        size = data["centre"].shape[1]
        return len(data["log_scale"]) * (size**2 + size + 2)

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        size, row = len(design.features), design.row_recording
        one_draw = {name: np.asarray(value)[None] for name, value in vars(theta).items()}
        # Parameters arrive by recording, so the condition axis runs over recordings here.
        levels = self._levels(NUMPY, one_draw, _triangle(size))

        def spread(root: np.ndarray, noise: np.ndarray, recording: np.ndarray) -> np.ndarray:
            roots = np.broadcast_to(root[0], (size, size, len(design)))[..., recording]
            return np.einsum("ijn,nj->ni", roots, noise)

        each = np.arange(len(design))
        speakers = rng.standard_normal((len(design.speakers), size))[design.speaker_index]
        centre = (
            np.broadcast_to(levels.mean[0].T, (len(design), size))
            + spread(levels.speaker, speakers, each)
            + spread(levels.recording, rng.standard_normal((len(design), size)), each)
        )
        noise = rng.standard_normal((len(row), size)) / np.sqrt(design.exposure)[:, None]
        return centre[row] + spread(levels.replicate, noise, row)

    def _levels(self, xp: Arrays, theta: Theta, triangle: Array) -> Levels:
        def unit_triangle(values: Array) -> Array:
            below = (values[:, None, None] * triangle).sum(axis=3)
            return below + xp.eye(triangle.shape[0])

        shape = SimpleNamespace(unit_triangle=unit_triangle)
        return self.levels(xp, SimpleNamespace(**theta), shape)

    def _kernel_levels(self, xp: Arrays, theta: Theta, data: Data) -> list[Array]:
        levels = self._levels(xp, theta, data["triangle"])
        if xp is NUMPY:
            size, conditions = data["centre"].shape[1], len(data["edges"]) - 1
            levels = levels.for_every_draw(count_draws(theta), size, conditions)
        arrays = (levels.mean[:, :, None], levels.speaker, levels.recording, levels.replicate)
        return [array.astype(float) for array in arrays]


@dataclass(frozen=True, kw_only=True)
class _Margin(MeasurementModel):
    """One direction of the standardised features, under the whole model's parameters."""

    whole: MeasurementModel
    direction: np.ndarray

    def default_priors(self) -> dict[str, Prior]:
        return self.whole.default_priors()

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        along = replace(recordings, values=recordings.values @ self.direction[:, None])
        return super().observe(along, conditions) | {"triangle": _triangle(len(self.direction))}

    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
        levels = self.whole.levels(xp, theta, shape)
        roots = [
            np.linalg.norm(np.einsum("i,dijc->djc", self.direction, root), axis=1)[:, None, None]
            for root in (levels.speaker, levels.recording, levels.replicate)
        ]
        return Levels(np.einsum("i,dic->dc", self.direction, levels.mean)[:, None], *roots)


def _in_modelled_order(recordings: Recordings) -> Recordings:
    """Put F0's level first, so that the other features count for what they add to it."""
    usual = (*MODAL_FEATURES, *F0_FEATURES)
    known = [feature for feature in usual if feature in recordings.features]
    return recordings.with_features((*known, *sorted(set(recordings.features) - set(known))))


def _triangle(size: int) -> np.ndarray:
    """Mark the place of each "feature_pair" value in a matrix, as (row, column, pair)."""
    rows, columns = np.tril_indices(size, -1)
    places = np.zeros((size, size, len(rows)))
    places[rows, columns, np.arange(len(rows))] = 1.0
    return places
