"""The figures that case and validation reports share, drawn from datasets of trials."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_fvc.report.html import embed, plot_style
from bayes_fvc.report.performance_plots import (
    plot_by_speaker,
    plot_det,
    plot_ece,
    plot_pav,
    plot_tippett,
)

_HALF, _WHOLE = (3.9, 3.2), (8.0, 2.9)
_LISTED_SPEAKERS = 5
_CAPTIONS: dict[Callable[..., Axes], str] = {
    plot_tippett: "Tippett plot. The share of same-speaker LRs at or below each value, and of "
    "different-speaker LRs at or above it. The further apart the curves, the better.",
    plot_det: "DET plot. The two error rates as a threshold moves. They are equal (EER) on the "
    "diagonal, and the lower left is better.",
    plot_ece: "ECE plot. The uncertainty left at each prior odds. The LRs help wherever their "
    "curve is below that of LR = 1.",
    plot_pav: "PAV plot. Each LR against the one that these trials bear out. Well calibrated LRs "
    "follow the diagonal.",
}


@dataclass(frozen=True, eq=False)
class PlottedTrials:
    """Calibrated trials, with their speakers as positions in `ids`."""

    log10_lr: np.ndarray
    known: np.ndarray
    questioned: np.ndarray
    ids: np.ndarray

    @classmethod
    def of(cls, dataset: xr.Dataset) -> PlottedTrials:
        """Take the trials of the first repeat, since further repeats show the same ones again."""
        kept = dataset["repeat"].to_numpy() == 1 if "repeat" in dataset else slice(None)
        sides = {
            side: dataset[f"{side}_speaker"].to_numpy().astype(str)
            for side in ("known", "questioned")
        }
        ids = np.union1d(sides["known"], sides["questioned"])
        known, questioned = (
            np.searchsorted(ids, speakers)[dataset[f"{side}_index"].to_numpy()[kept]]
            for side, speakers in sides.items()
        )
        return cls(dataset["log10_lr"].to_numpy()[kept], known, questioned, ids)

    @property
    def same(self) -> np.ndarray:
        return self.known == self.questioned


def performance(
    systems: Mapping[str | None, PlottedTrials], case_log10_lr: float | None = None
) -> list[tuple[Markup, str]]:
    """Return the Tippett, DET, ECE and PAV plots of these labelled systems, with captions."""
    figures = []
    for plot, caption in _CAPTIONS.items():
        marks = {"case_log10_lr": case_log10_lr} if plot is plot_tippett else {}
        with plot_style():
            figure, ax = _axes(_HALF, bottom_inches=0.45)
            for label, trials in systems.items():
                plot(trials.log10_lr, trials.same, ax=ax, label=label, **marks)
        figures.append((embed(figure, caption.partition(".")[0]), caption))
    return figures


def by_speaker(trials: PlottedTrials) -> dict[str, Any]:
    """Return the plot of every speaker's LRs, and the most misleading trials of each class."""
    with plot_style():
        figure, ax = _axes(_WHOLE, bottom_inches=0.65)
        plot_by_speaker(trials.log10_lr, trials.known, trials.questioned, ax, trials.ids)
        if len(ax.get_xticks()) == len(trials.ids):
            figure.set_layout_engine("constrained")  # the ids need room
    same = trials.same
    return {
        "image": embed(figure, "LRs by speaker"),
        "same": _most_misleading(trials, same & (trials.log10_lr < 0)),
        "different": _most_misleading(trials, ~same & (trials.log10_lr > 0)),
    }


def _most_misleading(trials: PlottedTrials, misleading: np.ndarray) -> list[tuple[str, str, float]]:
    positions = np.flatnonzero(misleading)
    worst = np.argsort(-np.abs(trials.log10_lr[positions]), kind="stable")[:_LISTED_SPEAKERS]
    return [
        (trials.ids[trials.known[at]], trials.ids[trials.questioned[at]], trials.log10_lr[at])
        for at in positions[worst]
    ]


def _axes(size: tuple[float, float], bottom_inches: float) -> tuple[Figure, Axes]:
    # Margins are fixed because a layout engine draws everything twice.
    figure, (width, height) = Figure(figsize=size), size
    figure.subplots_adjust(0.6 / width, bottom_inches / height, 1 - 0.1 / width, 1 - 0.1 / height)
    return figure, figure.add_subplot()
