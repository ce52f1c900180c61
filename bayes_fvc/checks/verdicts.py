"""Each check's finding as one plain sentence."""

from __future__ import annotations

import math
from collections.abc import Sequence

from bayes_fvc.checks.dependence import BETWEEN, WITHIN
from bayes_fvc.checks.estimates import Effect
from bayes_fvc.checks.records import Cost
from bayes_fvc.checks.variation import CONDITION_EFFECT, OVERDISPERSION, RECORDING_SPREAD, SERIAL
from bayes_fvc.data.columns import SPEECH_RATE
from bayes_fvc.data.recordings import Recordings

# What is claimed when an assumption fails.
_CLAIMS = {
    "periods": "the {rows} of {feature} depend on each other",
    "recordings": "a speaker's {feature} changes between recordings",
    "features": "{feature} depends on another feature",
    "conditions": "the condition changes {feature}",
}
_OF_COUNTS = {
    OVERDISPERSION: "their variance is {size} times the Poisson variance",
    SERIAL: "adjacent ones correlate at {size}",
    RECORDING_SPREAD: "its rate has a coefficient of variation of {size}",
    BETWEEN: "between speakers, it correlates with {against} at {size}",
    WITHIN: "within speakers, it correlates with {against} at {size}",
    CONDITION_EFFECT: "in '{against}' its rate is {size} times the same speakers' rate elsewhere",
}
_OF_MEASUREMENTS = _OF_COUNTS | {
    RECORDING_SPREAD: "its sd between them is {size} times that of a replicate",
    CONDITION_EFFECT: "in '{against}' it lies {size} sds from the same speakers' value elsewhere",
}


def verdict(
    name: str,
    feature: str,
    holds: bool | None,
    effect: Effect | None,
    effects: Sequence[Effect],
    recordings: Recordings,
) -> str:
    """Say what was found, how large it is, and what could not be judged."""
    is_count = recordings.kind == "counts"
    claim = _CLAIMS[name].format(feature=feature, rows="periods" if is_count else "replicates")
    if effect is None:
        return (
            f"The data are too few to tell whether {claim}: {_why_not(name, effects, recordings)}."
        )
    phrase = (_OF_COUNTS if is_count else _OF_MEASUREMENTS)[effect.name]
    finding = phrase.format(size=_size(effect), against=effect.against)
    if holds is None:
        return (
            f"The data cannot tell whether {claim}: recordings differ more than independent rows "
            f"would, but serial correlation could explain that; with it allowed for, {finding}."
        )
    opening = "There is no clear sign" if holds else "There is evidence"
    caveats = "".join(f"; {each}" for each in _caveats(name, feature, holds, effects, recordings))
    return f"{opening} that {claim}: {finding}{caveats}."


def cost_sentence(cost: Cost) -> str:
    """Say what an assumption costs."""
    raw, calibrated = (
        "{:+.3f} ({:+.3f} to {:+.3f})".format(each["difference"], *each["interval"])
        for each in (cost.cllr_raw, cost.cllr)
    )
    beside = f" in a system that also has {', '.join(cost.beside)}" if cost.beside else ""
    return (
        f"Assuming it for {', '.join(cost.features)}{beside} ({cost.assuming} against "
        f"{cost.without}) changes raw Cllr by {raw} and calibrated Cllr by {calibrated}. It puts "
        f"a raw LR {factor(cost.log10_overstatement)} times as far from 1 on average, and over "
        f"{factor(cost.log10_overstatement_95)} times in one trial of twenty."
    )


def factor(log10: float) -> str:
    """Write a factor, which for a badly wrong model is beyond any floating-point number."""
    return f"{10**log10:.2f}" if abs(log10) < 2 else f"10^{log10:.1f}"


def _size(effect: Effect) -> str:
    """Write an effect, with enough decimals that rounding moves no end onto the expected value."""
    assert effect.interval is not None and effect.confidence is not None
    gap = max(effect.interval[0] - effect.expected, effect.expected - effect.interval[1])
    decimals = math.ceil(-math.log10(gap)) if 0 < gap < 0.01 else 2
    lower, upper = (f"{end:.{decimals}f}" for end in effect.interval)
    return f"{effect.estimate:.2f} ({100 * effect.confidence:.3g}% interval {lower} to {upper})"


def _why_not(name: str, effects: Sequence[Effect], recordings: Recordings) -> str:
    if name == "conditions" and not effects:
        return "the table has fewer than two conditions"
    if not effects:
        others = f" besides {SPEECH_RATE}" if len(recordings.features) > 1 else ""
        return f"there is no other feature{others}"
    nearest = max(effects, key=lambda each: each.n_speakers)
    return f"a test of {nearest.name} {nearest.reason}"


def _caveats(
    name: str, feature: str, holds: bool | None, effects: Sequence[Effect], recordings: Recordings
) -> list[str]:
    caveats, is_count = [], recordings.kind == "counts"
    untested = {each.name for each in effects} - {each.name for each in effects if not each.reason}
    for each in {each.name: each for each in effects if each.name in untested}.values():
        short = each.name == SERIAL and recordings.n_rows.max() < 3
        caveats.append(
            f"{each.name} needs three periods" if short else f"data are too few for {each.name}"
        )
    first = effects[0]
    if first.name == OVERDISPERSION and first.interval and first.interval[1] < 1:
        caveats.append("the counts are steadier than the Poisson counts that the models assume")
    if name == "recordings" and not holds and recordings.n_rows.max() < 3:
        caveats.append("with two rows a recording, serial correlation would look the same")
    if name == "features" and is_count and feature == SPEECH_RATE:
        caveats.append("it includes the other features' tokens, so some dependence is built in")
    return caveats
