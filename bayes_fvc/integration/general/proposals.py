"""Where to sample each unit's own values: Student-t's on its modes, and a wide one on its prior.

With heavy tails, a pair of different speakers has a mode near each side. So the search for modes
starts from the speaker that each recording alone suggests, and from the population's centre.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from scipy.special import gammaln

from bayes_fvc.integration.general.declaration import Point
from bayes_fvc.integration.general.density import Density
from bayes_fvc.integration.general.joint import WITHOUT_ROWS
from bayes_fvc.integration.general.modes import Peak, climb, diagonal, times, widened
from bayes_fvc.integration.kernels import kernel

_MOST_MODES = 6
# In natural logs of mass, below a unit's main mode.
_NEGLIGIBLE = 10.0
_MODE_FREEDOM, _PRIOR_FREEDOM = 6.0, 2.0
_PRIOR_SHARE, _RIDGE_SHARE = 0.05, 0.25
# In standard deviations of theta.
_NUDGE = 0.3
# A power of the rows' density under which heavy tails cannot explain them away as outliers.
_INSISTENT_ROWS = np.array(10.0)


class Landscape:
    """Each unit's prior and distinct modes at one theta."""

    def __init__(
        self,
        density: Density,
        theta: np.ndarray,
        rng: np.random.Generator,
        anchors: Sequence[np.ndarray] = (),
        n_random: int = 0,
        hard: bool = False,
    ) -> None:
        """Each of `anchors` is a (unit, value) guess at the speaker level."""
        self.density = density
        without_rows = partial(density.with_slope, theta, row_weight=WITHOUT_ROWS)
        prior = climb(without_rows, density.start, diagonal(density.present))
        self.prior = prior = widened(without_rows, prior, passes=10)
        target, level = partial(density.with_slope, theta), density.n_speaker_level
        peaks = [first := climb(target, prior.centre, prior.root)]
        below = np.linalg.norm(first.root, axis=2) * (np.arange(first.root.shape[1]) >= level)
        held = partial(target, row_weight=_INSISTENT_ROWS) if hard else target
        self._fitting: list[np.ndarray] = []
        for anchor in (*anchors, prior.centre[:, :level]):
            start = np.hstack([anchor, first.centre[:, level:]])
            # The speaker is held still until the lower levels have accounted for the rows.
            start = climb(held, start, diagonal(below)).centre if below.any() else start
            self._fitting.append(start)
            peaks.append(climb(target, start, first.root))
        for _ in range(n_random):
            start = prior.centre + times(prior.root, 1.5 * rng.standard_normal(prior.centre.shape))
            peaks.append(climb(target, start, first.root))
        self.peaks, self.is_real = _distinct(peaks)

    def ridges(self) -> list[Peak]:
        """Span the way between the recordings' speakers, and that way with all the modes.

        With heavy tails, much of the mass lies between the modes.
        """
        main, modes = self.peaks[0], [each.centre for each in self.peaks]
        return [_spanning(each, main) for each in (self._fitting, self._fitting + modes)]


class Proposal:
    """A mixture for a group of similar draws. Its modes follow theta along straight lines."""

    def __init__(self, landscape: Landscape, points: np.ndarray, with_ridge: bool) -> None:
        density, middle = landscape.density, points.mean(axis=0)
        peaks = [peak_at(density, middle, each) for each in landscape.peaks]
        self._scores, axes = _principal(points - middle)
        ridges = landscape.ridges() if with_ridge else []
        components = [*peaks, *ridges, landscape.prior]
        responses = [response(density, middle, each, axes) for each in peaks]
        self._response = np.stack(responses + [np.zeros_like(responses[0])] * len(ridges), axis=1)
        log_volume = np.column_stack([each.log_volume for each in components])
        log_mass = np.column_stack([each.height for each in peaks]) + log_volume[:, : len(peaks)]
        # Shares are flatter than masses, which are rough and change with theta.
        log_mass = np.maximum(log_mass, np.finfo(float).min)
        share = np.exp(np.maximum(log_mass - log_mass.max(axis=1, keepdims=True), -_NEGLIGIBLE) / 2)
        share *= landscape.is_real
        fixed = [*[_RIDGE_SHARE] * len(ridges), _PRIOR_SHARE]
        share *= (1 - sum(fixed)) / share.sum(axis=1, keepdims=True)
        self._share = np.column_stack([share, np.tile(fixed, (len(share), 1))])
        self._freedom = freedom = np.array(
            [*[_MODE_FREEDOM] * (len(components) - 1), _PRIOR_FREEDOM]
        )
        self._sizes, half = density.sizes, density.sizes[:, None] / 2
        constant = (
            gammaln(freedom / 2 + half) - gammaln(freedom / 2) - half * np.log(freedom * np.pi)
        )
        with np.errstate(divide="ignore"):
            self._log_factor = np.log(self._share) + constant - log_volume
        self._centre = np.stack([each.centre for each in components], axis=1)
        self._root = np.stack([each.full_root for each in components], axis=1)
        self._inverse = np.linalg.inv(self._root)

    def draw(self, number: int, rng: np.random.Generator, own: np.ndarray) -> np.ndarray:
        """Fill `own` for the group's draw `number`, and return the samples' log densities.

        `own` holds any number of copies of all the units, one after another.
        """
        return _draw(
            rng,
            own,
            self._scores[number],
            self._sizes,
            self._share,
            self._freedom,
            self._log_factor,
            self._centre,
            self._response,
            self._root,
            self._inverse,
        )


def information_of(density: Density, theta: np.ndarray) -> Point:
    """Return the precision that a typical unit's rows add to each of its own variables."""
    layout, places = density.joint.layout, density.declaration.roles.own
    information = {name: np.zeros(shape) for name, shape in layout.entry_shapes.items()}
    density.use(None)
    landscape = Landscape(density, theta, np.random.default_rng(0))
    unit_of, column_of = np.nonzero(density.present)
    for name, place in places.items():
        entries = np.moveaxis(layout.index[name], place.axis, 0).reshape(-1, information[name].size)
        entries = entries[entries[:, 0] < len(unit_of)]  # the witnesses come last
        before, after = (
            np.linalg.pinv(rows @ rows.mT, hermitian=True)
            for peak in (landscape.prior, landscape.peaks[0])
            for rows in [peak.root[unit_of[entries], column_of[entries]]]
        )
        information[name].flat = np.maximum(
            np.median(np.linalg.diagonal(after - before), axis=0), 0
        )
    return information


def peak_at(density: Density, theta: np.ndarray, near: Peak) -> Peak:
    """Follow a mode to another theta, and measure its spread there."""
    target = partial(density.with_slope, theta)
    return widened(target, climb(target, near.centre, near.root), passes=1)


def response(density: Density, theta: np.ndarray, peak: Peak, axes: np.ndarray) -> np.ndarray:
    """Return how far a mode moves as theta moves by each of `axes`, as (unit, value, axis)."""
    slope = density.with_slope(theta, peak.centre)[1]
    rises = np.zeros((*slope.shape, len(axes)))
    for number, axis in enumerate(axes):
        rises[..., number] = density.with_slope(theta + _NUDGE * axis, peak.centre)[1] - slope
    return peak.root @ peak.root.mT @ rises / _NUDGE


def _principal(offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Write (draw, value) offsets as scores of unit variance times axes."""
    scores, spread, axes = np.linalg.svd(offsets / np.sqrt(len(offsets)), full_matrices=False)
    kept = spread > 1e-10
    scores = np.ascontiguousarray(scores[:, kept] * np.sqrt(len(offsets)))
    return scores, spread[kept, None] * axes[kept]


def _spanning(places: Sequence[np.ndarray], main: Peak) -> Peak:
    """Return the mean and spread of (unit, value) places, each as wide as the main mode."""
    centre = np.mean(places, axis=0)
    offsets = np.stack(places, axis=2) - centre[:, :, None]
    spreads, axes = np.linalg.eigh(offsets @ offsets.mT / len(places) + main.root @ main.root.mT)
    root, free = (axes * np.sqrt(np.abs(spreads))[:, None]) @ axes.mT, main.root.any(axis=2)
    return Peak(centre, root * (free[:, :, None] & free[:, None]), main.height)


def _distinct(peaks: list[Peak]) -> tuple[list[Peak], np.ndarray]:
    """Put each unit's distinct modes first, by mass, and mark them as (unit, mode)."""
    centre, root, height = (
        np.array([getattr(each, name) for each in peaks]) for name in ("centre", "root", "height")
    )
    log_mass = height + np.array([each.log_volume for each in peaks])
    unit, main = np.arange(height.shape[1]), log_mass.argmax(axis=0)
    left = log_mass >= log_mass.max(axis=0) - _NEGLIGIBLE
    chosen: list[Peak] = []
    is_real = []
    while left.any() and len(chosen) < _MOST_MODES:
        is_real.append(left.any(axis=0))
        best = np.where(is_real[-1], np.where(left, log_mass, -np.inf).argmax(axis=0), main)
        chosen.append(peak := Peak(centre[best, unit], root[best, unit], height[best, unit]))
        apart = np.einsum("uij,puj->pui", np.linalg.inv(peak.full_root), centre - peak.centre)
        left &= np.square(apart).sum(axis=2) > 1
    return chosen, np.column_stack(is_real)


@kernel
def _draw(
    rng: np.random.Generator,
    own: np.ndarray,
    scores: np.ndarray,
    sizes: np.ndarray,
    share: np.ndarray,
    freedom: np.ndarray,
    log_factor: np.ndarray,
    centre: np.ndarray,
    response: np.ndarray,
    root: np.ndarray,
    inverse: np.ndarray,
) -> np.ndarray:
    n_units, n_components, widest = centre.shape
    length = sizes.sum()
    log_proposal = np.empty((len(own) // length, n_units))
    mean, work, terms = np.empty((n_components, widest)), np.empty(widest), np.empty(n_components)
    start = 0
    for unit in range(n_units):
        size = sizes[unit]
        for component in range(n_components):
            for i in range(size):
                total = centre[unit, component, i]
                if share[unit, component] > 0 and component < n_components - 1:
                    for k in range(len(scores)):
                        total += response[unit, component, i, k] * scores[k]
                mean[component, i] = total
        for copy in range(len(log_proposal)):
            at, level, chosen = copy * length + start, rng.random(), 0
            while chosen < n_components - 1 and level >= share[unit, chosen]:
                level -= share[unit, chosen]
                chosen += 1
            # Half a chi-square with an even number of degrees of freedom is a sum of exponentials.
            half_square = 0.0
            for _ in range(int(freedom[chosen]) // 2):
                half_square += rng.standard_exponential()
            stretch = math.sqrt(freedom[chosen] / (2 * half_square))
            for i in range(size):
                work[i] = stretch * rng.standard_normal()
            for i in range(size):
                total = mean[chosen, i]
                for j in range(size):
                    total += root[unit, chosen, i, j] * work[j]
                own[at + i] = total
            top = -np.inf
            for component in range(n_components):
                if share[unit, component] > 0:
                    distance = 0.0
                    for i in range(size):
                        total = 0.0
                        for j in range(size):
                            total += inverse[unit, component, i, j] * (
                                own[at + j] - mean[component, j]
                            )
                        distance += total * total
                    power = (freedom[component] + size) / 2
                    terms[component] = log_factor[unit, component] - power * math.log(
                        1 + distance / freedom[component]
                    )
                    top = max(top, terms[component])
            total = 0.0
            for component in range(n_components):
                if share[unit, component] > 0:
                    total += math.exp(terms[component] - top)
            log_proposal[copy, unit] = top + math.log(total)
        start += size
    return log_proposal
