"""The report of a case."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from bayes_fvc.casework import wording
from bayes_fvc.report.figures import PlottedTrials, by_speaker, performance
from bayes_fvc.report.html import write_page

if TYPE_CHECKING:
    from bayes_fvc.casework.result import Case


def save_case_report(case: Case, folder: str | Path) -> None:
    """Write `report.html`."""
    summary, trials = case.summary, PlottedTrials.of(case.trials)
    write_page(
        "case.html",
        Path(folder, "report.html"),
        case=summary,
        decimals=wording.log10_decimals(summary["unbounded_interval"]),
        plots=performance({None: trials}, case.log10_lr),
        speakers=by_speaker(trials),
        as_strong=_as_strong(trials, case.log10_lr),
    )


def _as_strong(trials: PlottedTrials, log10_lr: float) -> dict[str, int]:
    """Count the trials of each class that go at least as far as the case, in its direction."""
    reached = trials.log10_lr >= log10_lr if log10_lr > 0 else trials.log10_lr <= log10_lr
    same = trials.same
    return {"same": int(reached[same].sum()), "different": int(reached[~same].sum())}
