"""The HTML reports of `check` and `rank`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from markupsafe import Markup

from bayes_fvc.checks.records import QUESTIONS
from bayes_fvc.checks.verdicts import cost_sentence, factor
from bayes_fvc.report.html import embed, plot_style, write_page

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from bayes_fvc.checks.checking import Checks
    from bayes_fvc.checks.ranking import Ranking

_MEASURES = {"elpd": "elpd", "cllr_raw": "Raw Cllr", "cllr": "Calibrated Cllr"}
# Fixed margins: finding them for each of forty panels would take longer than drawing them.
_PANEL = {"left": 0.14, "right": 0.97, "bottom": 0.23, "top": 0.9}


def save_check_report(result: Checks, path: Path) -> None:
    """Write every verdict with its plot and its cost."""
    plots = {
        (check.name, check.feature): _drawn(
            partial(result.plot, check.name, check.feature), check.verdict, (4.4, 2.7), _PANEL
        )
        for check in result.checks
        if check.effect
    }
    write_page(
        "check.html",
        path,
        result=result,
        about=result.about,
        questions=QUESTIONS,
        plots=plots,
        factor=factor,
        totals={name: cost_sentence(cost) for name, cost in result.costs.items()},
    )


def save_ranking_report(result: Ranking, path: Path) -> None:
    """Write the models' figures, their differences and their sensitivity to the priors."""
    size = (8.5, 0.9 + 0.3 * len(result.models))
    measures = {
        name: (title, _drawn(partial(result.plot, name), f"Differences in {title}", size))
        for name, title in _MEASURES.items()
        if any(row[name] is not None for row in result.models)
    }
    write_page("ranking.html", path, measures=measures, **result.to_dict())


def _drawn(
    draw: Callable[[Axes], Axes],
    description: str,
    size: tuple[float, float],
    margins: dict[str, float] | None = None,
) -> Markup:
    from matplotlib.figure import Figure

    with plot_style():
        figure = Figure(size, layout=None if margins else "constrained")
        draw(figure.subplots(gridspec_kw=margins))
        return embed(figure, description)
