"""Signs that a transcript was tidied, so that its counts are no evidence."""

import numpy as np
from scipy.special import betainc

from bayes_fvc.data.recordings import Recordings

# A count looks tidied when one as low is less probable than this, and it is under this share of
# what is expected.
_TIDIED_PROBABILITY, _TIDIED_SHARE = 0.01, 0.2
# Hesitations come in bursts, so a stretch in which fewer than this are expected may well have none.
_LEAST_EXPECTED = 10
_FILLED_PAUSES = {"um", "uh"}
_TIDIED_AWAY = _FILLED_PAUSES | {"repetition", "partial"}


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
            is_low = probability < _TIDIED_PROBABILITY and count < _TIDIED_SHARE * expected
            if is_low and expected >= _LEAST_EXPECTED:
                return (
                    f"The {side} recording '{case.recording[recording]}' has {count:.0f} of "
                    f"{', '.join(np.array(case.features)[chosen])} where about {expected:.0f} are "
                    f"expected. The reference's rates give so few under {_TIDIED_PROBABILITY:.0%} "
                    "of the time, so it may have been tidied, and the counts are not used as "
                    "evidence."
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
