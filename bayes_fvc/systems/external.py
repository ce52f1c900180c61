"""Scores from any other system, given as a table, as one part of a fusion."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.score_tables import TRIAL_KEY, read_trial_scores
from bayes_fvc.scoring import Evidence, Fitted, Model, Scores

_SWAPPED = [*TRIAL_KEY[2:], *TRIAL_KEY[:2]]


@dataclass(frozen=True, eq=False)
class ExternalScores(Model):
    """Looks trials up in a table. That its own system kept them unseen is the user's care."""

    table: pd.DataFrame = field(default_factory=pd.DataFrame)

    name = "scores"
    kind = "scores"
    needs_scores = True

    @classmethod
    def read(cls, source: str | Path | pd.DataFrame) -> ExternalScores:
        return cls(read_trial_scores(source))

    def covers(self, layout: Recordings) -> np.ndarray:
        """Say which recordings the table mentions."""
        wanted = pd.MultiIndex.from_arrays([layout.speaker, layout.recording])
        sides = (pd.MultiIndex.from_frame(self.table[key[:2]]) for key in (TRIAL_KEY, _SWAPPED))
        return np.any([wanted.isin(side) for side in sides], axis=0)

    def fit(self, reference: Recordings, seed: int = 0, leave_out: bool = True) -> _Lookup:
        return _Lookup(self.table, reference)

    def restore(self, reference: Recordings, tree: xr.DataTree) -> _Lookup:
        return _Lookup(tree["scores"].to_dataset().to_dataframe(), reference)


def featureless(layout: Recordings) -> Recordings:
    """Return the same recordings with no values, which is all that a table of scores needs."""
    return replace(
        layout,
        kind="scores",
        features=(),
        unit="rows",
        n_rows=np.ones(len(layout), dtype=int),
        values=np.empty((len(layout), 0)),
        exposure=np.ones(len(layout)),
        extraction="",
    )


@dataclass(frozen=True, eq=False)
class _Lookup(Fitted):
    table: pd.DataFrame
    reference: Recordings

    def score(self, known: Recordings, questioned: Recordings) -> Scores:
        rows, columns = (
            pd.MultiIndex.from_arrays([side.sample_speaker, side.sample_name])
            for side in (known, questioned)
        )
        log10_lr = np.full((len(rows), len(columns), 1), np.nan)
        # A score given the other way round serves until one in this order overwrites it.
        for key in (_SWAPPED, TRIAL_KEY):
            x = rows.get_indexer(pd.MultiIndex.from_frame(self.table[key[:2]]))
            y = columns.get_indexer(pd.MultiIndex.from_frame(self.table[key[2:]]))
            found = (x >= 0) & (y >= 0)
            log10_lr[x[found], y[found], 0] = self.table["log10_lr"].to_numpy()[found]
        return Scores(("scores",), log10_lr, np.zeros(log10_lr.shape[:2]))

    def examine(self, known: Recordings, questioned: Recordings, seed: int) -> Evidence:
        return given_score(self.score(known, questioned).log10_lr.item())

    def diagnostics(self) -> dict[str, Any]:
        return {"scored_pairs": len(self.table)}

    def to_tree(self) -> xr.DataTree:
        columns = {name: ("trial", self.table[name].to_numpy(dtype=str)) for name in TRIAL_KEY}
        scores = {"log10_lr": ("trial", self.table["log10_lr"].to_numpy())}
        return xr.DataTree.from_dict({"scores": xr.Dataset(columns | scores)})


def given_score(score: float) -> Evidence:
    """Return another system's score for a case, whose own uncertainty is not known."""
    return Evidence(np.array([score]), 0.0, np.array([[score]]), {"other system": score})
