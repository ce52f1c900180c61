"""The report of a validation, of one system or of many."""

from __future__ import annotations

import math
import textwrap
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr
from markupsafe import Markup
from matplotlib.figure import Figure

from bayes_fvc.report.figures import PlottedTrials, by_speaker, performance
from bayes_fvc.report.html import embed, plot_style, write_page
from bayes_fvc.report.performance_plots import plot_tippett

# More systems than this cannot be told apart on one plot.
_MOST_OVERLAID = 4
_PANELS_ACROSS = 4
_SETTINGS = {
    "model": "Model",
    "features": "Features",
    "n_speakers": "Speakers",
    "n_recordings": "Recordings",
    "where": "Rows selected",
    "seconds": "Seconds of each recording",
    "known_condition": "Known condition",
    "questioned_condition": "Questioned condition",
    "known_seconds": "Known seconds",
    "questioned_seconds": "Questioned seconds",
    "protocol": "Protocol",
    "repeats": "Repeats",
    "pairs": "Pairs",
    "calibration": "Calibration",
    "seed": "Seed",
}

type _Summary = dict[str, Any]


def save_validation_report(
    summaries: Sequence[_Summary],
    datasets: Sequence[xr.Dataset],
    versions: Mapping[str, str],
    folder: str | Path,
) -> None:
    """Write `report.html` and `tippett.png`, from each system's labelled figures and its trials."""
    rows: list[_Summary] = [
        summary | {"number": number} for number, summary in enumerate(summaries)
    ]
    one_model = all(row["label"].startswith(f"{rows[0]['model']}; ") for row in rows)
    for row in rows:
        row["short_label"] = row["label"].removeprefix(f"{row['model']}; " if one_model else "")
    filled = [row for row in rows if "refusal" not in row]
    trials = {row["number"]: PlottedTrials.of(datasets[row["number"]]) for row in filled}
    ranked = sorted(filled, key=lambda row: row["cllr"])
    is_many = len(filled) > _MOST_OVERLAID
    shown = [ranked[0], ranked[len(ranked) // 2], ranked[-1]] if is_many else filled
    panels = _save_tippett(filled, trials, Path(folder, "tippett.png"))
    keyed = {
        f"system {row['number']}" if len(rows) > 1 else None: trials[row["number"]] for row in shown
    }
    write_page(
        "validation.html",
        Path(folder, "report.html"),
        rows=rows,
        one_model=one_model,
        groups=_groups(rows),
        filled=filled,
        best=ranked[0],
        shown=shown,
        panels=panels,
        plots=performance(keyed),
        speakers=[(row, by_speaker(trials[row["number"]])) for row in shown],
        notes=_shared(rows, lambda row: row["notes"]),
        diagnostics=_shared(filled, _diagnostics),
        models=[model for model, _ in _shared(rows, lambda row: row["models"])],
        settings={
            title: _shared(rows, lambda row, key=key: [row[key]])
            for key, title in _SETTINGS.items()
            if any(row[key] not in (None, []) for row in rows)
        },
        inputs=[each for each, _ in _shared(rows, lambda row: row["inputs"])],
        versions=versions,
    )


def _groups(rows: list[_Summary]) -> dict[str, list[_Summary]]:
    """Set matched conditions apart from mismatched ones, as Rose & Zhang's Table 1 does."""
    groups: dict[str, list[_Summary]] = {"Matched conditions": [], "Mismatched conditions": []}
    for row in rows:
        known, questioned = row["known_condition"], row["questioned_condition"]
        if not (known and questioned):
            return {"": rows}
        groups["Matched conditions" if known == questioned else "Mismatched conditions"].append(row)
    return groups if all(groups.values()) else {"": rows}


def _diagnostics(row: _Summary) -> list[dict[str, Any]]:
    return [
        {"model": model["model"], "figures": figures}
        for model, figures in zip(row["models"], row["diagnostics"], strict=False)
    ]


def _shared(rows: list[_Summary], items_of: Callable[..., list[Any]]) -> list[tuple[Any, str]]:
    """Return each distinct item once, with the systems that have it, or "" if all have."""
    items: list[Any] = []
    owners: list[list[int]] = []
    for row in rows:
        for item in items_of(row):
            if item not in items:
                items.append(item)
                owners.append([])
            owners[items.index(item)].append(row["number"])
    return [
        (item, "" if len(set(numbers)) == len(rows) else _name_systems(numbers))
        for item, numbers in zip(items, owners, strict=True)
    ]


def _name_systems(numbers: list[int]) -> str:
    distinct = np.unique(numbers)
    runs = np.split(distinct, np.flatnonzero(np.diff(distinct) > 1) + 1)
    named = [f"{run[0]} to {run[-1]}" if len(run) > 2 else ", ".join(map(str, run)) for run in runs]
    return f"system{'s' if len(distinct) > 1 else ''} {', '.join(named)}"


def _save_tippett(
    rows: list[_Summary], trials: Mapping[int, PlottedTrials], path: Path
) -> Markup | None:
    """Save every system's Tippett plot. If each needs a panel, return those for the page too."""
    is_many = len(rows) > _MOST_OVERLAID
    with plot_style():
        figure = _panels(rows, trials) if is_many else _overlaid(rows, trials)
        figure.savefig(path, dpi=150)
    return embed(figure, "Tippett plots of every system") if is_many else None


def _overlaid(rows: list[_Summary], trials: Mapping[int, PlottedTrials]) -> Figure:
    figure = Figure(figsize=(7, 4.5), layout="constrained")
    ax = figure.add_subplot()
    for row in rows:
        own = trials[row["number"]]
        plot_tippett(own.log10_lr, own.same, ax, textwrap.fill(row["label"], 40))
    return figure


def _panels(rows: list[_Summary], trials: Mapping[int, PlottedTrials]) -> Figure:
    down = math.ceil(len(rows) / _PANELS_ACROSS)
    height = 1.4 * down + 0.45
    figure = Figure(figsize=(8, height))
    figure.subplots_adjust(0.07, 0.45 / height, 0.99, 1 - 0.35 / height, wspace=0.08, hspace=0.65)
    axes = []
    for place, row in enumerate(rows):
        own, ax = trials[row["number"]], figure.add_subplot(down, _PANELS_ACROSS, place + 1)
        plot_tippett(own.log10_lr, own.same, ax)
        if legend := ax.get_legend():
            legend.remove()
        title = f"{row['number']}: {row['short_label']}"
        ax.set_title(textwrap.fill(title, 32, max_lines=2, placeholder="\u2026"), size=7, pad=2)
        ax.set(xlabel="", ylabel="", yticks=[0, 0.5, 1])
        ax.tick_params(labelsize=7, labelleft=place % _PANELS_ACROSS == 0)
        axes.append(ax)
    limits = np.array([ax.get_xlim() for ax in axes])
    for ax in axes:
        ax.set_xlim(limits.min(), limits.max())
        ax.locator_params("x", nbins=5)
    figure.supxlabel("log10 LR (solid: same speaker, dashed: different)", y=0.05 / height, size=9)
    figure.supylabel("cumulative share of trials", x=0.005, size=9)
    return figure
