"""Factors whose speaker-level value is integrated out on quadrature nodes.

Arrays here have the axes (recording or sample, draw, *nodes). A model sees its parameters, nodes
and data already shaped to broadcast, so it writes plain elementwise formulas.
"""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Sequence
from types import SimpleNamespace
from typing import ClassVar

import numpy as np

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.integration.arrays import NUMPY, Array, Arrays, log_dot
from bayes_fvc.integration.factor import (
    Data,
    Factor,
    Named,
    Pairing,
    Theta,
    condition_index,
    count_draws,
    outer_draws,
    take_draws,
)
from bayes_fvc.integration.grid import Axis, refine, starting_nodes
from bayes_fvc.threads import blocks

_DISTINCT = ("totals", "minutes", "condition")
_VALUE_TOLERANCE, _DRAWS_A_SHIFT = 0.003, 8


class QuadratureFactor(Factor):
    """A model of counts, given as nodes for the speaker and the likelihood of a recording."""

    # A likelihood that never reads `minutes` is shared by recordings of any length.
    is_timed: ClassVar[bool] = True

    def columns(self) -> tuple[str, ...]:
        """Name the columns of values, as the likelihood reads them."""
        return ("count",)

    def axes(self) -> tuple[str, ...]:
        """Name the latent values. One called "recording" is summed out by `log_likelihood`."""
        return ("speaker",)

    @abstractmethod
    def speaker_nodes(self, xp: Arrays, theta: Named, grid: Named) -> tuple[Array, Array]:
        """Return the speaker's latent value at each node, and log weights that sum to 1."""

    @abstractmethod
    def log_likelihood(self, xp: Arrays, theta: Named, latent: Array, recording: Named) -> Array:
        """Return the log probability of a recording's totals, given the speaker's latent value.

        `recording` has the totals by column name, `minutes` and `grid`.
        """

    def named_latent(self, latent: Array) -> Theta:
        """Return the speaker's latent value as users would see it, under its name."""
        return {"speaker_value": latent}

    def log_split_constant(self, rows: Named) -> np.ndarray:
        """Return f, where a total's split over periods has log probability sum(f) - f(total).

        By default, the total falls on the periods in proportion to their length.
        """
        return rows.count * np.log(rows.minutes) - NUMPY.gammaln(rows.count + 1)

    def log_split_term(self, xp: Arrays, theta: Named, rows: Named) -> Array | None:
        """Return the part of that f which depends on `theta`, if there is one."""
        return None

    def observe(self, recordings: Recordings, conditions: Sequence[str]) -> Data:
        totals, minutes = map(recordings.sum_rows, (recordings.values, recordings.minutes))
        condition = condition_index(recordings, conditions)
        # Recordings of one length share few distinct totals, and each is evaluated once.
        distinct, which = _distinct(totals, minutes * self.is_timed, condition)
        rows, which_row = _distinct(
            recordings.values, recordings.minutes, condition[recordings.row_recording]
        )
        split = recordings.sum_rows(
            self.log_split_constant(self._named(recordings.values, recordings.minutes, 0))
        ) - self.log_split_constant(self._named(totals, minutes, 0))
        return {
            **dict(zip(_DISTINCT, distinct, strict=True)),
            **{f"row_{name}": array for name, array in zip(_DISTINCT, rows, strict=True)},
            "which": which,
            "sample": recordings.sample,
            "which_row": which_row,
            "row_sample": recordings.sample[recordings.row_recording],
            "split": NUMPY.sum_by(split, recordings.sample),
            **_alike(which, recordings.sample),
        }

    def log_marginal(self, xp: Arrays, theta: Theta, data: Data) -> Array:
        once = data | {"which": data["group_which"], "sample": data["group"]}
        log_weight, log_likelihood = self._on_nodes(xp, theta, once)
        integral = xp.logsumexp(log_weight + log_likelihood, axis=self._node_axes())
        return xp.take_rows(integral, data["sample_group"]) + self._log_split(xp, theta, data)

    def pairing(self, theta: Theta, known: Data, questioned: Data) -> Pairing:
        sides = []
        for data in (known, questioned):
            log_weight, log_likelihood = self._on_nodes(NUMPY, theta, data)
            # Half the weight on each side makes m(x, y) a plain inner product.
            half_weight = _draws_last(
                np.broadcast_to(0.5 * log_weight, (1, *log_likelihood.shape[1:]))
            )
            side = _draws_last(log_likelihood)
            side += half_weight
            side += self._log_split(NUMPY, theta, data)[:, None]
            sides.append(side)
        return _NodePairing(half_weight, *sides)

    def grid(
        self,
        theta: Theta | None = None,
        data: Sequence[Data] = (),
        start: Data | None = None,
        tolerance: float = 0.0,
        paired: bool = False,
    ) -> Data:
        grid = start or {f"{axis}_nodes": starting_nodes() for axis in self.axes()}
        if theta is None:
            return grid

        def evaluate(nodes: Data) -> np.ndarray:
            values = []
            for each in data:
                log_weight, log_likelihood = self._on_nodes(NUMPY, theta, each | nodes)
                # No pair has a narrower or more remote integrand than a sample with itself.
                for power in (1, 2) if paired else (1,):
                    integrand = log_weight + power * log_likelihood
                    values.append(NUMPY.logsumexp(integrand, axis=self._node_axes()))
            return np.concatenate(values)

        return refine(grid, evaluate, tolerance)

    def numbers_per_draw(self, data: Data) -> int:
        nodes = [len(data[f"{axis}_nodes"]) for axis in self.axes() if axis != "recording"]
        return len(data["which"]) * int(np.prod(nodes)) + len(data["which_row"])

    def speaker_values(self, theta: Theta, data: Data, rng: np.random.Generator) -> Theta:
        grid, found = self.grid(outer_draws(theta), [data], None, _VALUE_TOLERANCE), []
        for start in range(0, count_draws(theta), _DRAWS_A_SHIFT):
            some = take_draws(theta, slice(start, start + _DRAWS_A_SHIFT))
            # Shifted at random, so that the values fall between the nodes as often as they should.
            shifted = data | {name: z + rng.random() * (z[1] - z[0]) for name, z in grid.items()}
            log_posterior = np.add(*self._on_nodes(NUMPY, some, shifted))
            flat = (*log_posterior.shape[:2], -1)
            noisy = log_posterior + rng.gumbel(size=log_posterior.shape)
            chosen = noisy.reshape(flat).argmax(axis=2, keepdims=True)
            _, latent, _ = self._nodes(NUMPY, some, shifted)
            named = self.named_latent(latent)
            for name, values in named.items():
                at_nodes = np.broadcast_to(values, noisy.shape).reshape(flat)
                named[name] = np.take_along_axis(at_nodes, chosen, axis=2)[..., 0].T
            found.append(named)
        return {name: np.concatenate([each[name] for each in found]) for name in found[0]}

    def _nodes(self, xp: Arrays, theta: Theta, data: Data) -> tuple[Named, Array, Array]:
        grid = SimpleNamespace()
        for position, axis in enumerate(self.axes(), start=2):
            shape = [slice(None) if each == position else None for each in range(self._ndim())]
            setattr(grid, axis, Axis(xp, data[f"{axis}_nodes"][tuple(shape)], position))
        return grid, *self.speaker_nodes(xp, self._shaped(xp, theta, None), grid)

    def _on_nodes(self, xp: Arrays, theta: Theta, data: Data) -> tuple[Array, Array]:
        grid, latent, log_weight = self._nodes(xp, theta, data)

        def of_distinct(block: slice) -> Array:
            recording = self._named(data["totals"][block], data["minutes"][block], self._ndim() - 1)
            recording.grid = grid
            shaped = self._shaped(xp, theta, data["condition"][block])
            return self.log_likelihood(xp, shaped, latent, recording)

        if xp is NUMPY:
            width = count_draws(theta) * np.prod([axis.z.size for axis in vars(grid).values()])
            slices = blocks(len(data["minutes"]), int(width), elements=60_000)
            distinct = np.concatenate([of_distinct(block) for block in slices])
        else:
            distinct = of_distinct(slice(None))
        return log_weight, xp.sum_by(distinct, data["sample"], data["which"])

    def _log_split(self, xp: Arrays, theta: Theta, data: Data) -> Array:
        total = data["split"][:, None]
        for prefix, which, sample, sign in (
            ("row_", "which_row", "row_sample", 1),
            ("", "which", "sample", -1),
        ):
            values, minutes, condition = (data[prefix + name] for name in _DISTINCT)
            shaped = self._shaped(xp, theta, condition, with_nodes=False)
            term = self.log_split_term(xp, shaped, self._named(values, minutes, 1))
            if term is not None:
                total = total + sign * xp.sum_by(term, data[sample], data[which])
        return total

    def _shaped(
        self, xp: Arrays, theta: Theta, condition: Array | None, with_nodes: bool = True
    ) -> Named:
        shaped = {name: values[None] for name, values in theta.items() if values.ndim == 1}
        if condition is not None:
            shaped |= {
                name: xp.take_rows(each.T, condition)
                for name, each in theta.items()
                if each.ndim == 2
            }
        if with_nodes:
            shaped = {name: self._expand(values) for name, values in shaped.items()}
        return SimpleNamespace(**shaped)

    def _named(self, values: Array, minutes: Array, new_axes: int) -> Named:
        expand = (slice(None), *[None] * new_axes)
        named = {name: values[:, column][expand] for column, name in enumerate(self.columns())}
        return SimpleNamespace(minutes=minutes[expand], **named)

    def _expand(self, array: Array) -> Array:
        return array[(..., *[None] * len(self.axes()))]

    def _ndim(self) -> int:
        return 2 + len(self.axes())

    def _node_axes(self) -> tuple[int, ...]:
        return tuple(range(2, self._ndim()))


class _NodePairing(Pairing):
    def __init__(self, half_weight: np.ndarray, known: np.ndarray, questioned: np.ndarray) -> None:
        self._known, self._questioned = known, questioned  # (sample, node, draw)
        self.known = NUMPY.logsumexp(known + half_weight, axis=1)
        self.questioned = NUMPY.logsumexp(questioned + half_weight, axis=1)

    def log_joint(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        joint = np.empty((len(x), self.known.shape[1]))
        for block in blocks(len(x), self._known[0].size):
            terms = self._known[x[block]] + self._questioned[y[block]]
            joint[block] = NUMPY.logsumexp(terms, axis=1)
        return joint

    def log_weighted_sum(
        self, known_weight: np.ndarray, questioned_weight: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> np.ndarray:
        left = (self._known + known_weight[:, None]).reshape(len(self.known), -1)
        right = (self._questioned + questioned_weight[:, None]).reshape(len(self.questioned), -1)
        return log_dot(left, right, x, y)


def _draws_last(array: np.ndarray) -> np.ndarray:
    """Copy to (sample, node, draw). NumPy sums over a short axis slowly when it is the last."""
    return array.reshape(*array.shape[:2], -1).transpose(0, 2, 1).copy()


def _alike(which: np.ndarray, sample: np.ndarray) -> Data:
    """Group the samples whose recordings have the same totals, as they share one integral."""
    own = [tuple(sorted(each)) for each in np.split(which, np.flatnonzero(np.diff(sample)) + 1)]
    groups = {each: number for number, each in enumerate(dict.fromkeys(own))}
    return {
        "group_which": np.concatenate(list(groups)),
        "group": np.repeat(np.arange(len(groups)), list(map(len, groups))),
        "sample_group": np.array([groups[each] for each in own]),
    }


def _distinct(
    values: np.ndarray, minutes: np.ndarray, condition: np.ndarray
) -> tuple[tuple[np.ndarray, ...], np.ndarray]:
    keys = np.column_stack([values, minutes.round(9), condition])
    _, first, which = np.unique(keys, axis=0, return_index=True, return_inverse=True)
    return (values[first], minutes[first], condition[first]), which
