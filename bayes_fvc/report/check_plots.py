"""Plots of checks, rankings and simulation-based calibration. Each draws on the Axes given."""

import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.report.performance_plots import COLOURS, or_new, with_legend

_BLUE, _ORANGE, _GREEN = COLOURS[:3]
_LEGEND = ("upper left", "x-small", 0.9)
# Outlines repeat what colour says, for print in grey.
_MODEL_STYLES: tuple[dict[str, Any], ...] = (
    {"histtype": "stepfilled", "color": _BLUE, "alpha": 0.45},
    {"histtype": "step", "color": _ORANGE, "linewidth": 1.5},
    {"histtype": "step", "color": _GREEN, "linewidth": 1.5, "linestyle": "--"},
)
_DIFFERENCES = {
    "elpd": "difference in elpd (higher is better)",
    "cllr_raw": "difference in raw Cllr (lower is better)",
    "cllr": "difference in calibrated Cllr (lower is better)",
}


def plot_predictive(check: Mapping[str, Any], ax: Axes | None = None) -> Axes:
    """Draw a check's effect in the corpus, and in corpora simulated from each fitted model."""
    effect = check["effect"]
    if effect is None or effect["estimate"] is None or effect["interval"] is None:
        raise RefusalError(f"There is nothing to plot. {check['verdict']}")
    ax = or_new(ax)
    shown = np.concatenate(
        [[effect["expected"], *effect["interval"]], *check["predictive"].values()]
    )
    shown = shown[np.isfinite(shown)]
    edges = np.histogram_bin_edges(shown, 30).tolist()
    for (model, effects), style in zip(check["predictive"].items(), _MODEL_STYLES, strict=False):
        ax.hist(effects, edges, label=f"simulated: {model}", **style)
    lower, upper = np.clip(effect["interval"], edges[0], edges[-1])
    ax.axvspan(lower, upper, color="0.9", zorder=0)
    ax.axvline(
        effect["estimate"], color="black", linewidth=2, label="this corpus, with its interval"
    )
    ax.axvline(effect["expected"], color="0.3", linestyle=":", label="if the assumption holds")
    ax.set_title(f"{check['feature']}: {check['title']}", fontsize="medium", parse_math=False)
    ax.set_xlabel(textwrap.fill(effect["measure"], 50))
    ax.set_ylabel("simulated corpora")
    ax.set_ylim(0, 1.6 * ax.get_ylim()[1])
    return with_legend(ax, *_LEGEND)


def plot_differences(
    models: Sequence[Mapping[str, Any]], measure: str, ax: Axes | None = None
) -> Axes:
    """Draw each ranked model's paired difference, with its 95% interval."""
    if measure not in _DIFFERENCES:
        raise RefusalError(f"There is no measure '{measure}'. {suggest(measure, _DIFFERENCES)}")
    ax = or_new(ax)
    for position, row in enumerate(models):
        gap = row[f"{measure}_difference"]
        if gap and gap["interval"] and None not in gap["interval"]:
            ax.hlines(position, *gap["interval"], color=_BLUE, linewidth=2)
            ax.plot(gap["difference"], position, "o", color=_BLUE)
    ax.axvline(0, color="0.45", linewidth=0.8, zorder=1)
    ax.set_yticks(range(len(models)), [row["model"] for row in models], parse_math=False)
    ax.set(xlabel=_DIFFERENCES[measure], ylim=(len(models) - 0.5, -0.5))
    return ax


def plot_ranks(
    shares: pd.DataFrame, band: pd.DataFrame, n: int, level: float, ax: Axes | None = None
) -> Axes:
    """Draw how far each quantity's ranks are from uniform, and name those that leave the band.

    Both frames hold cumulative shares of `n` ranks, indexed by the share that uniform ranks have.
    """
    ax, expected = or_new(ax), shares.index.to_numpy()
    lowest, highest = band["lowest"], band["highest"]
    label = f"simultaneous {level:.0%} band"
    ax.fill_between(expected, lowest - expected, highest - expected, color="0.88", label=label)
    for name, share in shares.items():
        style: dict[str, Any] = {"color": _BLUE, "linewidth": 0.7, "alpha": 0.6}
        if not share.between(lowest, highest).all():
            style = {"color": _ORANGE, "linewidth": 1.8, "label": f" {name}"}
        ax.plot(expected, share - expected, **style)
    ax.set(xlabel="rank of the true value, as a share", ylabel="cumulative share minus uniform")
    ax.set_title(f"{shares.shape[1]} quantities in {n} simulated corpora", fontsize="medium")
    return with_legend(ax, *_LEGEND)
