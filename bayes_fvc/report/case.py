"""The report of a case."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import xarray as xr

from bayes_fvc.report.figures import PlottedTrials, by_speaker, performance
from bayes_fvc.report.html import write_page


def save_case_report(
    summary: dict[str, Any], validation: xr.Dataset, decimals: int, folder: str | Path
) -> None:
    """Write `report.html`, giving log10 LRs that many decimals."""
    trials = PlottedTrials.of(validation)
    write_page(
        "case.html",
        Path(folder, "report.html"),
        case=summary,
        decimals=decimals,
        plots=performance({None: trials}, summary["log10_lr"]),
        speakers=by_speaker(trials),
        as_strong=_as_strong(trials, summary["log10_lr"]),
    )


def _as_strong(trials: PlottedTrials, log10_lr: float) -> dict[str, int]:
    """Count the trials of each class that go at least as far as the case, in its direction."""
    reached = trials.log10_lr >= log10_lr if log10_lr > 0 else trials.log10_lr <= log10_lr
    same = trials.same
    return {"same": int(reached[same].sum()), "different": int(reached[~same].sum())}
