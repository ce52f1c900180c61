"""The result of a case."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import xarray as xr

from bayes_fvc import report
from bayes_fvc.casework.wording import log10_decimals
from bayes_fvc.data.files import write_frame
from bayes_fvc.outputs import CASE, TRIALS, Output, case_folder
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

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `report.html`, `case.json`, and the validation's `trials.csv`, all or none.

        Without `overwrite`, only an earlier report on this same case is replaced.
        """
        with output_of(self.summary, folder, overwrite).writing() as scratch:
            save_json(self.summary, scratch / CASE)
            write_frame(trial_frame(self.trials), scratch / TRIALS)
            decimals = log10_decimals(self.summary["unbounded_interval"])
            report.case.save_case_report(self.summary, self.trials, decimals, scratch)


def output_of(summary: Mapping[str, Any] | None, folder: str | Path, overwrite: bool) -> Output:
    """Describe a case's folder, from its summary's `inputs`, `options` and `system`.

    Before those are known, None passes any earlier case.
    """
    own = summary and _identity(summary)
    return case_folder(folder, lambda earlier: own in (None, _identity(earlier)), overwrite)


def _identity(summary: Mapping[str, Any]) -> tuple:
    """Return what makes a case the same: its speech, whose that is, and what it is weighed by."""
    # A system file's bytes differ at each fit, so its model and its reference's hashes stand in.
    system, options = summary["system"], summary["options"]
    speech = {(each["side"], each["sha256"]) for each in summary["inputs"]}
    return (
        {(side, sha256) for side, sha256 in speech if side != "system"},
        {name: str(options[name]) for name in options if name.endswith(("_tier", "_channel"))},
        (system["model"], system["features"], {each["sha256"] for each in system["inputs"]}),
    )
