"""Each recording's F0 density with its replicates, as in Rose & Zhang's Figure 1."""

import re
import warnings
from collections.abc import Sequence
from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure

from bayes_fvc.features.f0_statistics import F0Density
from bayes_fvc.outputs import PLOT_MARK, density_plots
from bayes_fvc.parallel import run_all

_PLOTS_FOR_PROCESSES = 30


def plot_f0_density(density: F0Density) -> Figure:
    """Draw the whole recording in grey, each replicate as a line, and the limits of modal voice."""
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.subplots()
    axes.fill_between(density.hertz, density.overall, color="0.8", label="Whole recording")
    count = len(density.replicates)
    for place, curve in enumerate(density.replicates):
        axes.plot(
            density.hertz,
            curve,
            color=colormaps["viridis"](0.9 * place / max(count - 1, 1)),
            linewidth=0.9,
            label=None if place else f"Replicates ({count}), earliest darkest",
        )
    axes.axvline(density.mode, color="black", linewidth=1, label=f"Mode, {density.mode:.0f} Hz")
    if density.modal_range:
        low, high = density.modal_range
        axes.axvline(
            low,
            color="firebrick",
            linestyle="--",
            linewidth=1,
            label=f"Modal voice, {low:.0f} to {high:.0f} Hz",
        )
        axes.axvline(high, color="firebrick", linestyle="--", linewidth=1)
    hum = f" ({density.hum_seconds:.1f} s of hum left out)" if density.hum_seconds else ""
    axes.set_title(
        f"Speaker {density.speaker}, recording {density.recording}{hum}", parse_math=False
    )
    axes.set(xlabel="F0 (Hz)", ylabel="Probability density (per Hz)", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside lower center", ncols=4, frameon=False, fontsize="small")
    return figure


def save_f0_densities(
    densities: Sequence[F0Density], folder: str | Path, overwrite: bool = False
) -> list[Path]:
    """Write a PNG for each recording, all or none, and return the paths."""
    names: list[str] = []
    taken = set()
    for density in densities:
        ids = dict.fromkeys((density.speaker, density.recording))
        name = re.sub(r"[^\w-]+", "_", "_".join(ids))[:60]
        # Some file systems do not tell upper case from lower.
        while name.casefold() in taken:
            name += f"_{len(names) + 1}"
        taken.add(name.casefold())
        names.append(f"{name}.png")
    with density_plots(folder, names, overwrite).writing() as scratch:
        tasks = [(density, scratch / name) for density, name in zip(densities, names, strict=True)]
        run_all(_save, tasks, "Plotting", processes=len(tasks) >= _PLOTS_FOR_PROCESSES)
    return [Path(folder, name) for name in names]


def _save(task: tuple[F0Density, Path]) -> None:
    density, path = task
    with warnings.catch_warnings():
        # An id in a script that the font lacks is still legible in the file's name.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        plot_f0_density(density).savefig(path, dpi=110, metadata={"Title": PLOT_MARK})
