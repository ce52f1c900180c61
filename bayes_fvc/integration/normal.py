"""Factors in which replicate, recording and speaker are all normal, and so integrate exactly."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from types import SimpleNamespace

import numpy as np

from bayes_fvc import integration
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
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
from bayes_fvc.integration.priors import Prior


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

    def along(self, directions: np.ndarray) -> list[np.ndarray]:
        """Return the mean and the three levels' sds, each as (draw, direction, condition)."""
        sds = (
            np.linalg.norm(np.einsum("ki,dijc->dkjc", directions, root), axis=2)
            for root in (self.speaker, self.recording, self.replicate)
        )
        return [np.einsum("ki,dic->dkc", directions, self.mean), *sds]


class NormalFactor(Factor):
    """A model of measurements, given as its `Levels`."""

    @abstractmethod
    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
        """Return the levels. `shape.unit_triangle(values)` fills one from "feature_pair" values."""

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
        operation: Array = integration.normal_op.NormalMarginal()
        outputs = operation(*levels, *(data[name] for name in KERNEL_DATA))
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

    def levels_at(self, theta: Theta, size: int, conditions: int) -> Levels:
        """Return the levels of `size` features under each draw."""
        levels = self._levels(NUMPY, theta, _triangle(size))
        return levels.for_every_draw(count_draws(theta), size, conditions)

    def simulate(self, rng: np.random.Generator, theta: Named, design: Recordings) -> np.ndarray:
        size, row = len(design.features), design.row_recording
        one_draw = {name: np.asarray(value)[None] for name, value in vars(theta).items()}
        # Parameters arrive by recording, so the condition axis runs over recordings here.
        levels = self.levels_at(one_draw, size, len(design))
        speaker, recording, replicate = (
            np.broadcast_to(root[0], (size, size, len(design))).transpose(2, 0, 1)
            for root in (levels.speaker, levels.recording, levels.replicate)
        )
        own = rng.standard_normal((len(design.speakers), size))[design.speaker_index]
        centre = levels.mean[0].T + _times(speaker, own)
        centre += _times(recording, rng.standard_normal(centre.shape))
        noise = rng.standard_normal((len(row), size)) / np.sqrt(design.exposure)[:, None]
        return centre[row] + _times(replicate[row], noise)

    def speaker_values(self, theta: Theta, data: Data, rng: np.random.Generator) -> Theta:
        """Draw each speaker's mean, averaged over the conditions."""
        levels = self._kernel_levels(NUMPY, theta, data)
        evidence, (mean, root, _, _) = SampleEvidence(levels, data), levels
        values = []
        for draw, (pull, precision) in enumerate(
            zip(evidence.pull.T, evidence.precision.T, strict=True)
        ):
            # Only the lower triangle is filled, which is all that Cholesky's method reads.
            lower = np.linalg.cholesky(np.tril(precision.T) + np.eye(len(pull)))
            scaled = np.linalg.solve(lower, pull.T[..., None])
            own = np.linalg.solve(lower.mT, scaled + rng.standard_normal(scaled.shape))
            values.append((mean[draw].mean(axis=2) + root[draw].mean(axis=2) @ own)[..., 0])
        return {"speaker_mean": np.array(values)}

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
class Margin(NormalFactor):
    """One direction of the standardised features, under the whole model's parameters."""

    whole: NormalFactor
    direction: np.ndarray

    def default_priors(self) -> dict[str, Prior]:
        return self.whole.default_priors()

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        along = replace(recordings, values=recordings.values @ self.direction[:, None])
        return super().observe(along, conditions) | {"triangle": _triangle(len(self.direction))}

    def levels(self, xp: Arrays, theta: Named, shape: Named) -> Levels:
        levels = self.whole.levels(xp, theta, shape)
        mean, *sds = levels.along(self.direction[None])
        return Levels(mean, *(sd[:, None] for sd in sds))


def _times(matrices: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    return np.einsum("nij,nj->ni", matrices, vectors)


def _triangle(size: int) -> np.ndarray:
    """Mark the place of each "feature_pair" value in a matrix, as (row, column, pair)."""
    rows, columns = np.tril_indices(size, -1)
    places = np.zeros((size, size, len(rows)))
    places[rows, columns, np.arange(len(rows))] = 1.0
    return places
