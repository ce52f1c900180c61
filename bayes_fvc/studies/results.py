"""The results of a validation, in memory and on disk."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd
import xarray as xr

from bayes_fvc import report
from bayes_fvc.data.columns import in_short
from bayes_fvc.data.files import write_frame
from bayes_fvc.features.register import KINDS
from bayes_fvc.netcdf import load_tree, save_tree, stamped
from bayes_fvc.outputs import RESULTS, TRIALS, netcdf_file, study_folder
from bayes_fvc.studies.rows import Row
from bayes_fvc.systems.trial_table import trial_frame

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_LABELS = ("model", "features", "seconds", "known_condition", "questioned_condition")
_METRICS = (
    "cllr",
    "cllr_raw",
    "cllr_multiplied",
    "cllr_min",
    "cllr_cal",
    "eer",
    "error_same",
    "error_different",
    "expected_weight_decibans",
    "n_same",
    "n_different",
)


@dataclass(frozen=True, eq=False, repr=False)
class Validation:
    """A row for each system, with its figures and its trials."""

    rows: tuple[Row, ...]
    versions: dict[str, str]

    def __repr__(self) -> str:
        return self.summary.to_string(float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        return self.summary.to_html(float_format="{:.3f}".format, na_rep="")

    @property
    def filled(self) -> list[Row]:
        """The rows that have trials."""
        return [row for row in self.rows if "refusal" not in row.summary]

    @property
    def summary(self) -> pd.DataFrame:
        """The main figures. `cllr` is after calibration; `to_dict` has the intervals and notes."""
        frame = pd.DataFrame([row.summary for row in self.rows])
        frame["features"] = frame["features"].map(lambda features: in_short(features, ","))
        frame = frame.reindex(columns=[*_LABELS, *_METRICS, "refusal"])
        return frame.dropna(axis="columns", how="all").rename_axis("system")

    @property
    def trials(self) -> pd.DataFrame:
        """A row for each trial. With several systems, `system` is the row of `summary`."""
        if len(self.rows) == 1:
            return trial_frame(self.rows[0].trials)
        labels = self.summary.filter(["model", "features", "seconds"])
        frames = [
            trial_frame(row.trials).assign(system=number, **labels.loc[number])
            for number, row in enumerate(self.rows)
            if "refusal" not in row.summary
        ]
        return pd.concat(frames, ignore_index=True)

    def label(self, row: Row) -> str:
        """Name a row by its model and by whatever else sets it apart."""
        summary, pieces = row.summary, [_name(row.summary)]

        def varies(*keys: str) -> bool:
            return any(other.summary[key] != summary[key] for other in self.rows for key in keys)

        if varies("features"):
            features = summary["features"]
            pieces.append(
                ", ".join(features) if len(features) <= 3 else f"{len(features)} features"
            )
        if varies("seconds") and summary["seconds"]:
            pieces.append(f"{summary['seconds']:g} s")
        if varies("known_condition", "questioned_condition") and summary["known_condition"]:
            pieces.append(
                f"{summary['known_condition']} to {summary['questioned_condition'] or 'any'}"
            )
        return "; ".join(pieces)

    def to_dict(self) -> dict[str, Any]:
        """Return what `validate --json` prints."""
        return {"systems": [row.summary for row in self.rows], "versions": self.versions}

    def to_xarray(self) -> xr.DataTree:
        """Return `metrics` along `system`, and each row's trials as `trials_N`."""
        summary = self.summary
        metrics = summary.filter(_METRICS).astype(float).to_xarray()
        labels = summary.filter(_LABELS).astype(object).fillna("").astype(str)
        metrics = metrics.assign_coords(
            {name: ("system", labels[name].to_numpy(dtype=str)) for name in labels}
        )
        groups = {f"trials_{number}": row.trials for number, row in enumerate(self.rows)}
        return stamped(
            xr.DataTree.from_dict({"metrics": metrics} | groups), "results", self.to_dict()
        )

    def plot_tippett(self, ax: Axes | None = None) -> Axes:
        """Draw every system's calibrated LRs."""
        for row in self.filled:
            log10_lr, same = (row.trials[name].to_numpy() for name in ("log10_lr", "same_speaker"))
            ax = report.performance_plots.plot_tippett(log10_lr, same, ax=ax, label=self.label(row))
        assert ax is not None
        return ax

    def save_netcdf(self, path: str | Path, *, overwrite: bool = False) -> None:
        """Write `to_xarray`. Without `overwrite`, only a results file is replaced."""
        netcdf_file(path, "results", overwrite).write(partial(save_tree, self.to_xarray()))

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `results.nc`, `trials.csv`, `tippett.png` and `report.html`, all or none.

        Without `overwrite`, only an earlier validation's are replaced.
        """
        with study_folder(folder, overwrite).writing() as scratch:
            save_tree(self.to_xarray(), scratch / RESULTS)
            write_frame(self.trials, scratch / TRIALS)
            summaries = [row.summary | {"label": self.label(row)} for row in self.rows]
            trials = [row.trials for row in self.rows]
            report.validation.save_validation_report(summaries, trials, self.versions, scratch)


def _name(summary: dict[str, Any]) -> str:
    """Name a system by its models, or by its evidence if it fuses only recommended ones."""
    evidence = summary.get("evidence", ())
    recommended = "+".join(KINDS[name].models[0] for name in evidence if name in KINDS)
    is_usual = len(evidence) > 1 and summary["model"] == recommended
    return "+".join(evidence) if is_usual else summary["model"]


def load_validation(path: str | Path) -> Validation:
    """Open `results.nc`, or the folder that holds it."""
    tree, about = load_tree(Path(path, RESULTS) if Path(path).is_dir() else path, "results")
    rows = (
        Row(summary, tree[f"trials_{number}"].to_dataset())
        for number, summary in enumerate(about["systems"])
    )
    return Validation(tuple(rows), about["versions"])
