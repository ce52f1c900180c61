"""The result of a case."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayes_fvc.casework.wording import log10_decimals
from bayes_fvc.data.files import write_frame
from bayes_fvc.provenance import save_json
from bayes_fvc.systems.trial_table import trial_frame


@dataclass(frozen=True, eq=False, repr=False)
class Case:
    """A case's LR with all that supports it. `trials` is the validation that matches the case."""

    summary: dict[str, Any]
    trials: xr.Dataset

    def __repr__(self) -> str:
        return f"{self.statement}\nlog10 LR {self._rounded()}"

    def _rounded(self) -> str:
        form = f".{log10_decimals(self.summary['unbounded_interval'])}f"
        lower, upper = self.interval
        return f"{self.log10_lr:z{form}} (95% interval {lower:z{form}} to {upper:z{form}})"

    def _repr_html_(self) -> str:
        rows = {
            "statement": self.statement,
            "log10 LR": self._rounded(),
            "validation Cllr": f"{self.summary['validation']['cllr']:.2f}",
            "notes": " ".join(self.summary["notes"]),
        }
        with pd.option_context("display.max_colwidth", None):
            return pd.Series(rows).to_frame().to_html(header=False)

    @property
    def log10_lr(self) -> float:
        """The calibrated and bounded log10 LR."""
        return self.summary["log10_lr"]

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of `log10_lr`, from the reference, calibration and Monte Carlo error."""
        lower, upper = self.summary["interval"]
        return lower, upper

    @property
    def statement(self) -> str:
        return self.summary["statement"]

    @property
    def features(self) -> pd.DataFrame:
        """Each feature's values, typicality, similarity and raw log10 LR."""
        return pd.DataFrame(self.summary["features"])

    def to_dict(self) -> dict[str, Any]:
        """Return what `compare --json` prints."""
        return self.summary

    def save(self, folder: str | Path) -> None:
        """Write `report.html`, `case.json`, and the validation's `trials.csv`."""
        from bayes_fvc.report.case import save_case_report

        save_json(self.summary, Path(folder, "case.json"))
        write_frame(trial_frame(self.trials), Path(folder, "trials.csv"))
        save_case_report(self, Path(folder))
