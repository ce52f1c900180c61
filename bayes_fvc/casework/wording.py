"""An LR in words. They speak of the evidence, and never of who spoke."""

import math

from bayes_fvc.errors import RefusalError

TELLS_NOTHING = "The method tells nothing in this case, so it supports neither proposition."
# An interval of a log10 LR that is narrower than this supports one more digit.
_NARROW = math.log10(2)
_LARGEST_LOG10 = 300


def propositions(population: str | None) -> dict[str, str]:
    """Return the two propositions whose support the LR compares."""
    described = "the population that the reference corpus represents"
    if population:
        described = f"this population: {population.rstrip('.')}"
    return {
        "same_speaker": "The known speaker made the questioned recording.",
        "different_speaker": f"Someone else made it, from {described}.",
    }


def rounded_lr(
    log10_lr: float,
    interval: tuple[float, float],
    bounds: tuple[float, float] = (-math.inf, math.inf),
) -> float:
    """Return the LR to the digits that its interval supports. One below 1 is rounded as 1 / LR.

    That is one digit, or two where the interval spans less than a factor of 2, the LR is within a
    factor of 3 of 1, or one digit would turn 15 into 20. Rounding never passes the log10 `bounds`.
    Give the interval before any bounds: a bound narrows it without making the LR any surer.
    """
    size, limit = min(abs(log10_lr), _LARGEST_LOG10), abs(bounds[int(log10_lr > 0)])
    starts_with_one = 10 ** (size % 1) < 2
    digits = 2 if 10**size < 3 or starts_with_one or interval[1] - interval[0] < _NARROW else 1
    unit = 10.0 ** (math.floor(size) - digits + 1)
    units = round(10**size / unit)
    if math.log10(units * unit) > limit + 1e-9:
        units -= 1
    times = round(units * unit, 1)
    return times if log10_lr > 0 else 1 / times


def log10_decimals(interval: tuple[float, float]) -> int:
    """Return the decimals of a log10 LR that its interval, before any bounds, supports."""
    return 2 if interval[1] - interval[0] < _NARROW else 1


def statement(lr: float) -> str:
    """Return a rounded LR as a sentence."""
    times = max(lr, 1 / lr)
    same, other = (
        "the known speaker made the questioned recording",
        "someone else in the reference population did",
    )
    if times == 1:
        return f"The evidence is about as probable if {same} as if {other}."
    if lr < 1:
        same, other = (
            "someone else in the reference population made the questioned recording",
            "the known speaker did",
        )
    return f"The evidence is about {times:,.10g} times as probable if {same} as if {other}."


def posterior_probability(prior_odds: float, lr: float) -> float:
    """Return the probability of the same speaker, given odds such as `1 / 4` and an LR.

    This is for teaching. Prior odds belong to the court, so no report does this sum.
    """
    if not (0 <= prior_odds < math.inf and 0 <= lr < math.inf):
        raise RefusalError("Prior odds and an LR are finite numbers from 0 up.")
    return prior_odds * lr / (1 + prior_odds * lr)
