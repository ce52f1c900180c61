"""Refusal of values far outside the reference, where a model would only extrapolate."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import fdtrc, gammainc

from bayes_fvc.data.columns import SPEECH_RATE
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.data.scales import bend, knees
from bayes_fvc.errors import RefusalError

# One value is refused when it is this many standard deviations from the reference's median,
# and also this many beyond all but the most extreme 1% of its recordings.
_FAR_FROM_CENTRE, _FAR_FROM_EDGE = 4.0, 1.5
# Both sides are refused when each is rarer than this for a new speaker of the population. A
# minority of this size within the reference is spared.
_RARE, _MINORITY = 0.02, 0.05
# Another sex or age shows in the level of F0, which other features would dilute, so the first of
# these is also tested alone.
_F0_LEVELS = ("modal_log_mean", "mean", "median", "mode")
# A count is refused when even twice the reference's highest rate gives it less often than this.
_TOO_MANY = 0.001
_CHECK = "and that the reference is the right population."
_CHECK_MEASUREMENTS = f"Check the units (hertz or semitones) and the pitch tracking, {_CHECK}"
_CHECK_COUNTS = f"Check that 'seconds' is this one speaker's net speech in seconds, {_CHECK}"


@dataclass(frozen=True, eq=False)
class _Placed:
    """One recording of a case, beside stretches of the reference in its condition and length."""

    name: str
    features: tuple[str, ...]
    minutes: float
    plain: np.ndarray  # (feature,): means, or counts a minute
    usual_plain: np.ndarray  # (stretch, feature)
    values: np.ndarray  # the same two, on the scale where they are about normal
    usual: np.ndarray
    speaker: np.ndarray  # (stretch,)

    def only(self, feature: str) -> _Placed:
        at = [self.features.index(feature)]
        arrays = ("plain", "usual_plain", "values", "usual")
        kept = {name: getattr(self, name)[..., at] for name in arrays}
        return replace(self, features=(feature,), **kept)

    def refusal(self, column: int, cure: str) -> RefusalError:
        low, high = np.quantile(self.usual_plain[:, column], (0.01, 0.99))
        return RefusalError(
            f"The {self.name} has '{self.features[column]}' at {self.plain[column]:.4g}, far "
            f"outside the reference's {low:.4g} to {high:.4g}, so it gives no LR. {cure}"
        )


def refuse_outliers(known: Recordings, questioned: Recordings, reference: Recordings) -> None:
    """Refuse one side that is far out, or two that are out together, which looks like a match."""
    if reference.kind == "scores":
        return
    placed = [
        _place(side.take([at]), name, reference)
        for name, side in (("known", known), ("questioned", questioned))
        for at in range(len(side))
    ]
    for each in placed:
        if refusal := _refusal_if_far(each, reference):
            raise refusal
    if reference.kind == "counts":
        return
    _refuse_if_rare_together(placed)
    for name in [name for name in _F0_LEVELS if name in reference.features][:1]:
        _refuse_if_rare_together([each.only(name) for each in placed])


def outlier_notes(new: Recordings, reference: Recordings) -> list[str]:
    """Name the recordings that are far out. If most are, the whole table is refused."""
    if reference.kind == "scores":
        return []
    found = [
        _refusal_if_far(_place(new.take([at]), "new", reference), reference)
        for at in range(len(new))
    ]
    far = [at for at, refusal in enumerate(found) if refusal]
    for refusal in filter(None, found if len(far) > len(new) / 2 else ()):
        raise refusal
    names = ", ".join(f"{new.speaker[at]} ({new.recording[at]})" for at in far)
    return [f"Do not trust the LRs of {names}: their values are far outside the reference."] * bool(
        far
    )


def _refusal_if_far(placed: _Placed, reference: Recordings) -> RefusalError | None:
    far, cure = _is_far(placed), _CHECK_MEASUREMENTS
    if reference.kind == "counts":
        # Of the counts, only the speech rate is near enough to normal, and never near zero.
        far = (far & (np.array(placed.features) == SPEECH_RATE)) | _is_too_many(placed)
        cure = _CHECK_COUNTS
    return placed.refusal(int(far.argmax()), cure) if far.any() else None


def _is_far(placed: _Placed) -> np.ndarray:
    values, usual = placed.values, placed.usual
    low, centre, high = np.quantile(usual, (0.01, 0.5, 0.99), axis=0)
    spread = usual.std(axis=0)
    far_from_edge = np.maximum(low - values, values - high) > _FAR_FROM_EDGE * spread
    return far_from_edge & (np.abs(values - centre) > _FAR_FROM_CENTRE * spread)


def _is_too_many(placed: _Placed) -> np.ndarray:
    # One is added so that a word which the reference never uses may still occur.
    most = 2 * placed.usual_plain.max(axis=0) * placed.minutes + 1
    return gammainc(np.maximum(placed.plain * placed.minutes, 1), most) < _TOO_MANY


def _is_rare(placed: _Placed) -> bool:
    """Test all features at once, by Hotelling's prediction region for one more speaker."""
    centre, precision, weight = _normal(placed)
    n, p = len(np.unique(placed.speaker)), len(centre)
    if n <= p:
        return False
    offsets = np.vstack([placed.values, placed.usual]) - centre
    own, *others = np.vecdot(offsets @ precision, offsets)
    chance = fdtrc(p, n - p, own * n * (n - p) / ((n * n - 1) * p))
    return bool(chance < _RARE and weight[np.array(others) >= own].sum() < _MINORITY)


def _refuse_if_rare_together(placed: list[_Placed]) -> None:
    if not all(map(_is_rare, placed)):
        return
    questioned = placed[-1]
    *known, offset = (each.values - _normal(each)[0] for each in placed)
    if all(each @ _normal(questioned)[1] @ offset > 0 for each in known):
        column = int(np.argmax(np.abs(offset) / questioned.usual.std(axis=0)))
        raise RefusalError(
            f"Both sides are far outside the reference in the same way: under {_RARE:.0%} of its "
            f"population would be as unusual. The {questioned.name} has "
            f"'{questioned.features[column]}' at {questioned.plain[column]:.4g}, where the "
            f"reference's median is {np.median(questioned.usual_plain[:, column]):.4g}. Any two "
            f"speakers from elsewhere would seem to match, so it gives no LR. {_CHECK_MEASUREMENTS}"
        )


def _normal(placed: _Placed) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the stretches' mean, precision and weights, with every speaker weighing the same."""
    weight = 1 / np.bincount(placed.speaker)[placed.speaker]
    weight /= weight.sum()
    covariance = np.atleast_2d(np.cov(placed.usual, rowvar=False, aweights=weight))
    scale = np.sqrt(np.outer(np.diag(covariance), np.diag(covariance))).clip(min=1e-300)
    return weight @ placed.usual, np.linalg.pinv(covariance / scale) / scale, weight


def _place(case: Recordings, side: str, reference: Recordings) -> _Placed:
    knee = knees(reference) if reference.kind == "measurements" else np.zeros(len(case.features))
    alike = reference.take(reference.condition == case.condition[0])
    # Short recordings scatter more, so the reference is read in stretches of the case's length.
    rows = max(1, round(case.duration[0] / np.median(alike.exposure)))
    place = np.arange(len(alike.values)) - alike.first_row[alike.row_recording]
    # A remainder shorter than a stretch joins the one before it.
    fits = place + rows <= alike.n_rows[alike.row_recording]
    starts = np.flatnonzero((place == 0) | ((place % rows == 0) & fits))
    if case.kind == "counts":
        case, alike = (
            replace(each, values=each.values / each.minutes[:, None]) for each in (case, alike)
        )

    def means(recordings: Recordings, starts: np.ndarray, knee: np.ndarray) -> np.ndarray:
        weight = recordings.exposure[:, None]
        total = np.add.reduceat(bend(recordings.values, knee) * weight, starts)
        return total / np.add.reduceat(weight, starts)

    # A last few seconds of speech can have any rate, and say nothing of what is usual.
    kept = np.add.reduceat(alike.exposure, starts) >= np.median(alike.exposure) / 2
    return _Placed(
        f"{side} recording '{case.recording[0]}'",
        case.features,
        case.minutes.sum(),
        means(case, case.first_row, 0 * knee)[0],
        means(alike, starts, 0 * knee)[kept],
        means(case, case.first_row, knee)[0],
        means(alike, starts, knee)[kept],
        alike.speaker_index[alike.row_recording[starts]][kept],
    )
