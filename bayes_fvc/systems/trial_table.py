"""Scored trials as an xarray dataset, and as the table that `trials.csv` holds."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.evaluation.scored import Outcome
from bayes_fvc.evaluation.trials import TrialSet
from bayes_fvc.systems.system import System

INTERVAL = (0.025, 0.975)
_SIDES = ("known", "questioned")


def trial_dataset(trials: TrialSet, outcomes: Sequence[Outcome]) -> xr.Dataset:
    """Return the trials along `trial`, pointing into the `known` and `questioned` samples."""

    def joined(arrays: list) -> tuple[str, np.ndarray]:
        return "trial", np.concatenate(arrays)

    position = np.concatenate([each.position for each in outcomes])
    by_input = np.vstack([each.scored.log10_lr for each in outcomes])
    variables = {
        "known_index": ("trial", trials.x[position]),
        "questioned_index": ("trial", trials.y[position]),
        "same_speaker": joined([each.scored.same_speaker for each in outcomes]),
        "raw_log10_lr": ("trial", by_input.sum(axis=1)),
        "log10_lr": joined([each.calibrated for each in outcomes]),
        "mcse": joined([each.mcse for each in outcomes]),
        "part_log10_lr": (("trial", "part"), by_input),
    }
    if len(outcomes) > 1:
        for name in ("repeat", "fold"):
            variables[name] = joined(
                [
                    np.full(len(each.position), getattr(each, name) + 1, np.int16)
                    for each in outcomes
                ]
            )
    coords: dict[str, tuple] = {"part": ("part", list(outcomes[0].inputs))}
    for name, side in zip(_SIDES, (trials.known[0], trials.questioned[0]), strict=True):
        first = np.unique(side.sample, return_index=True)[1]
        coords[f"{name}_speaker"] = (name, side.sample_speaker)
        coords[f"{name}_recording"] = (name, side.sample_name)
        coords[f"{name}_condition"] = (name, side.condition[first])
    return xr.Dataset(variables, coords)


def trial_frame(dataset: xr.Dataset) -> pd.DataFrame:
    """Return a row for each trial."""

    def labels(side: str, name: str) -> pd.api.extensions.ExtensionArray:
        each = pd.array(dataset[f"{side}_{name}"].to_numpy(), dtype="str")
        return each.take(dataset[f"{side}_index"].to_numpy())

    columns: dict[str, object] = {}
    for side in _SIDES:
        columns |= {f"{side}_speaker": labels(side, "speaker"), side: labels(side, "recording")}
    frame = pd.DataFrame(columns)
    for name, values in dataset.data_vars.items():
        if values.dims == ("trial",) and not str(name).endswith("_index"):
            frame[name] = values.to_numpy().astype(int if values.dtype == bool else values.dtype)
    for side in _SIDES:
        if (dataset[f"{side}_condition"] != "").any():
            frame[f"{side}_condition"] = labels(side, "condition")
    return frame


def raw_intervals(system: System, trials: TrialSet, seed: int) -> dict[str, tuple[str, np.ndarray]]:
    """Return the 95% credible interval of each trial's raw log10 LR under single draws."""
    by_part = [
        fit.log10_lr_draws(known, questioned, trials.x, trials.y, seed + number)
        for number, (fit, known, questioned) in enumerate(
            zip(system.sampled("--intervals"), trials.known, trials.questioned, strict=True)
        )
    ]
    lower, upper = np.hstack(
        [np.quantile(sum(blocks), INTERVAL, axis=1) for blocks in zip(*by_part, strict=True)]
    )
    return {"raw_lower": ("trial", lower), "raw_upper": ("trial", upper)}
