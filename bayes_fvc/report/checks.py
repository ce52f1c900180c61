"""The HTML reports of `check` and `rank`."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from markupsafe import Markup
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bayes_fvc.report.check_plots import plot_differences, plot_predictive
from bayes_fvc.report.html import embed, plot_style, write_page

_MEASURES = {"elpd": "elpd", "cllr_raw": "Raw Cllr", "cllr": "Calibrated Cllr"}
# Fixed margins: finding them for each of forty panels would take longer than drawing them.
_PANEL = (4.4, 2.7), {"left": 0.14, "right": 0.97, "bottom": 0.23, "top": 0.9}


def save_check_report(
    checks: Sequence[Mapping[str, Any]],
    questions: Mapping[str, str],
    totals: Mapping[str, str],
    about: Mapping[str, Any],
    path: Path,
) -> None:
    """Write every verdict with its plot and cost. `questions` and `totals` are by check's name."""
    records = [
        {**check, "plot": _drawn(partial(plot_predictive, check), check["verdict"], *_PANEL)}
        if check["effect"]
        else check
        for check in checks
    ]
    write_page("check.html", path, records=records, questions=questions, totals=totals, about=about)


def save_ranking_report(ranking: Mapping[str, Any], path: Path) -> None:
    """Write the models' figures, their differences and their sensitivity to the priors."""
    models = ranking["models"]
    size, plot = (8.5, 0.9 + 0.3 * len(models)), partial(plot_differences, models)
    measures = {
        name: (title, _drawn(partial(plot, name), f"Differences in {title}", size))
        for name, title in _MEASURES.items()
        if any(row[name] is not None for row in models)
    }
    write_page("ranking.html", path, measures=measures, **ranking)


def _drawn(
    draw: Callable[[Axes], Axes],
    description: str,
    size: tuple[float, float],
    margins: dict[str, float] | None = None,
) -> Markup:
    with plot_style():
        figure = Figure(size, layout=None if margins else "constrained")
        draw(figure.subplots(gridspec_kw=margins))
        return embed(figure, description)
