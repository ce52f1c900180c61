"""Signs that a case's values are not the kind of thing that the reference describes."""

import numpy as np
from scipy.special import betainc

from bayes_fvc.data.recordings import Recordings
from bayes_fvc.errors import RefusalError
from bayes_fvc.hierarchical.standardise import bend, knees

# A measurement is refused when it is this many robust standard deviations from the reference's
# median, and also this many beyond all but the most extreme 1% of its recordings.
_FAR_FROM_CENTRE, _FAR_FROM_EDGE = 4.0, 1.5
_MAD_TO_SD = 1.4826
# A count looks tidied when fewer verbatim recordings than this would be as low, and it is under
# this share of what is expected.
_TIDIED_PROBABILITY, _TIDIED_SHARE = 0.01, 0.2
_FILLED_PAUSES = {"um", "uh"}
_TIDIED_AWAY = _FILLED_PAUSES | {"repetition", "partial"}


def refuse_outliers(known, questioned, reference):
    _one(known, reference, "known"); _one(questioned, reference, "questioned")


def _one(case: Recordings, reference: Recordings, side: str) -> None:
    """Refuse measurements far outside the reference, where a model would only extrapolate."""
    if case.kind != "measurements":
        return
    knee = knees(reference)
    for recording, values in enumerate(_means(case, knee)):
        # Short recordings scatter more, so the reference is read in stretches of the same length.
        usual = _stretch_means(reference, knee, case.condition[recording], case.duration[recording])
        low, centre, high = np.quantile(usual, (0.01, 0.5, 0.99), axis=0)
        spread = _MAD_TO_SD * np.median(np.abs(usual - centre), axis=0)
        spread = np.where(spread > 0, spread, usual.std(axis=0))
        far = np.abs(values - centre) > _FAR_FROM_CENTRE * spread
        far &= np.maximum(low - values, values - high) > _FAR_FROM_EDGE * spread
        for column in np.flatnonzero(far)[:1]:
            plain = _means(reference, np.zeros_like(knee))[:, column]
            raise RefusalError(
                f"The {side} recording '{case.recording[recording]}' has '{case.features[column]}' "
                f"{_means(case, np.zeros_like(knee))[recording, column]:.4g}, far outside the "
                f"reference's {np.quantile(plain, 0.01):.4g} to {np.quantile(plain, 0.99):.4g}, "
                "so it gives no LR. Check the units (hertz or semitones) and the pitch tracking, "
                "and that the reference is the right population."
            )


def tidied_note(case: Recordings, reference: Recordings, side: str) -> str | None:
    """Say so if a recording has improbably few hesitations for its length."""
    if case.kind != "counts":
        return None
    terms = [set(feature.split("+")) for feature in case.features]
    groups = {
        tuple(bool(each & names) for each in terms) for names in (_FILLED_PAUSES, _TIDIED_AWAY)
    } | {tuple(each != {"words"} for each in terms)}
    for chosen in (np.array(group) for group in sorted(groups) if any(group)):
        counts, totals = (
            each.sum_rows(each.values[:, chosen].sum(axis=1)) for each in (case, reference)
        )
        for recording, count in enumerate(counts):
            alike = reference.condition == case.condition[recording]
            expected, probability = _as_low(
                count, case.duration[recording], totals[alike], reference.duration[alike]
            )
            if probability < _TIDIED_PROBABILITY and count < _TIDIED_SHARE * expected:
                return (
                    f"The {side} recording '{case.recording[recording]}' has {count:.0f} of "
                    f"{', '.join(np.array(case.features)[chosen])} where about {expected:.0f} are "
                    f"expected. Under {_TIDIED_PROBABILITY:.0%} of verbatim transcripts are as low, "
                    "so it may have been tidied, and the counts are not used as evidence."
                )
    return None


def _as_low(
    count: float, duration: float, totals: np.ndarray, durations: np.ndarray
) -> tuple[float, float]:
    """Return the expected count, and the chance of one this low, with Gamma rates by moments."""
    rate = totals.sum() / durations.sum()
    if rate == 0:
        return 0.0, 1.0
    excess = ((totals - rate * durations) ** 2 - rate * durations).sum() / (durations**2).sum()
    shape = rate**2 / max(excess, 1e-4 * rate**2)
    return rate * duration, float(betainc(shape, count + 1, shape / (shape + rate * duration)))


def _means(recordings: Recordings, knee: np.ndarray) -> np.ndarray:
    weighted = bend(recordings.values, knee) * recordings.exposure[:, None]
    return recordings.sum_rows(weighted) / recordings.duration[:, None]


def _stretch_means(
    reference: Recordings, knee: np.ndarray, condition: str, duration: float
) -> np.ndarray:
    alike = reference.take(reference.condition == condition)
    rows = max(1, round(duration / np.median(alike.exposure)))
    place = np.arange(len(alike.values)) - alike.first_row[alike.row_recording]
    # A remainder shorter than a stretch joins the one before it.
    starts = np.flatnonzero(
        (place == 0) | (place % rows == 0) & (place + rows <= alike.n_rows[alike.row_recording])
    )
    weighted = np.add.reduceat(bend(alike.values, knee) * alike.exposure[:, None], starts)
    return weighted / np.add.reduceat(alike.exposure, starts)[:, None]
