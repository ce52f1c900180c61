"""Layouts of corpora that have no values yet, for simulation."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike

from bayes_fvc.data.recordings import Kind, Recordings


def design(
    kind: Kind,
    features: Sequence[str],
    speakers: int,
    recordings: int = 2,
    rows: int | np.ndarray = 2,
    seconds: float | np.ndarray = 60.0,
    conditions: Sequence[str] = ("",),
    prefix: str = "sim",
    covariates: Mapping[str, ArrayLike] | None = None,
) -> Recordings:
    """Lay out `recordings` occasions in each condition for each speaker, with zeros for values.

    `rows` may differ by recording, and `seconds` by row. Each of `covariates` is a column that a
    model reads: its values are repeated until every row has one.
    """
    speaker, occasion, condition = (
        axis.ravel() for axis in np.indices((speakers, recordings, len(conditions)))
    )
    n_rows = np.broadcast_to(rows, len(speaker)).copy()
    labels = np.array(conditions)[condition]
    given = {name: np.asarray(each) for name, each in (covariates or {}).items()}
    return Recordings(
        kind=kind,
        features=tuple(features),
        unit="seconds",
        speaker=np.array([f"{prefix}{index + 1:0{len(str(speakers))}d}" for index in speaker]),
        recording=np.char.add(np.where(labels == "", "r", labels), (occasion + 1).astype(str)),
        condition=labels,
        occasion=occasion,
        n_rows=n_rows,
        values=np.zeros((n_rows.sum(), len(features))),
        exposure=np.broadcast_to(seconds, n_rows.sum()).astype(float),
        covariates={
            name: np.resize(
                column if column.dtype.kind == "U" else column.astype(float), n_rows.sum()
            )
            for name, column in given.items()
        },
    )
