"""Plots of a validation. Each draws on the Axes given, and again for every further system."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy.special import ndtr, ndtri

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.metrics import cost_bits
from bayes_fvc.evaluation.pav import checked, pav_curve, pool_sorted, sorted_classes
from bayes_fvc.evaluation.resampling import number_speakers
from bayes_fvc.lazy import Library

pyplot = Library("matplotlib.pyplot")

# Okabe and Ito's colours. Markers repeat what colour says, for print in grey.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#000000", "#CC79A7", "#E69F00", "#56B4E9")
_MARKERS = ("o", "s", "^", "D", "v", "P", "X", "*")
_DASHES = ("-", "--", "-.")
_GUIDE: dict[str, Any] = {"color": "0.45", "linewidth": 0.8, "zorder": 1}
# The hidden label of an empty line that each system leaves on the Axes, to be counted.
_SYSTEM = "_system"
_ON_THE_EDGE: dict[str, Any] = {"clip_on": False, "in_layout": False}
_MOST_POINTS = 400
# Beyond this log10 LR, an axis stops following a tail that few trials are in.
_USUAL_LOG10_LR = 6.0
_FAR_LOG10_LR = 1e6
_NAMED_SPEAKERS = 40
_LOG10_LR = "log10 LR"


def plot_tippett(
    log10_lr: np.ndarray,
    same_speaker: np.ndarray,
    ax: Axes | None = None,
    label: str | None = None,
    case_log10_lr: float | None = None,
) -> Axes:
    """Draw the share of same-speaker LRs at or below each value, and of the others at or above."""
    same, different = sorted_classes(log10_lr, same_speaker)
    if case_log10_lr is not None and not np.isfinite(case_log10_lr):
        raise RefusalError(f"The case's log10 LR is {case_log10_lr}. Give a finite one, or none.")
    ax, style, first = _begin(ax, _LOG10_LR, "cumulative share of trials")
    limits = _limits(same, different, ax.get_xlim() if not first else (), case_log10_lr)
    for scores, sign, line in ((same, 1, "-"), (-different[::-1], -1, "--")):
        rank = _spaced(len(scores))
        x = np.concatenate([[-np.inf], scores[rank], [np.inf]])
        share = np.concatenate([[0], rank + 1, [len(scores)]]) / len(scores)
        ax.plot(sign * _drawable(x), share, line, drawstyle="steps-post", color=style["color"])
        marks = np.linspace(0.15, 0.85, 3)
        ax.plot(sign * _drawable(_at_share(scores, marks)), marks, linestyle="none", **style)
    if first:
        ax.axvline(0, **_GUIDE)
        _key(ax, "same speaker", color="0.2")
        _key(ax, "different speakers", color="0.2", linestyle="--")
    _key(ax, label, **style)
    if case_log10_lr is not None:
        ax.axvline(case_log10_lr, color="black", linestyle=":", linewidth=2, label="this case")
    ax.set(xlim=limits, ylim=(-0.02, 1.02))
    return with_legend(ax)


def plot_det(
    log10_lr: np.ndarray, same_speaker: np.ndarray, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the two error rates of the ROC convex hull against each other, on probit axes."""
    same, different = sorted_classes(log10_lr, same_speaker)
    blocks = pool_sorted(same, different)
    ax, style, first = _begin(ax, "different-speaker errors (%)", "same-speaker errors (%)")
    miss = np.append(0, np.cumsum(blocks.same))
    false_alarm = 1 - np.append(0, np.cumsum(blocks.different))
    # The hull's straight edges are curves on these axes, so each is followed in small steps.
    corner, grid = np.arange(len(miss)), ndtr(np.linspace(-4.5, 4.5, _MOST_POINTS // 2))
    along = [np.interp(grid, miss, corner), np.interp(-grid, -false_alarm, corner)]
    steps = np.unique(np.concatenate([corner[_spaced(len(corner))], *along]))
    x, y = (_probit(np.interp(steps, corner, rate)) for rate in (false_alarm, miss))
    style["linestyle"] = _DASHES[(_count_systems(ax) - 1) % len(_DASHES)]
    ax.plot(x, y, style["linestyle"], color=style["color"])

    eer = float(blocks.eer()[0])
    lowest = min(_probit(0.001 if eer > 0.01 else 0.0001), np.inf if first else ax.get_xlim()[0])
    # An EER off the axes is marked in their corner, so that a perfect system still shows.
    ax.plot(*[max(_probit(eer), lowest)] * 2, **_ON_THE_EDGE, **style)
    percents = np.array([0.01, 0.1, 1, 5, 10, 20, 40, 60, 80])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(_probit(percents / 100), [f"{percent:g}" for percent in percents])
    if first:
        ax.axline((0, 0), slope=1, linestyle=":", **_GUIDE)
    _key(ax, f"{label + ', ' if label else ''}EER {100 * eer:.1f}%", **style)
    ax.set(xlim=(lowest, _probit(0.9)), ylim=(lowest, _probit(0.9)))
    return with_legend(ax)


def plot_ece(
    log10_lr: np.ndarray, same_speaker: np.ndarray, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw empirical cross-entropy against prior odds. At even odds it is Cllr, or Cllr_min."""
    same, different = sorted_classes(log10_lr, same_speaker)
    blocks = pool_sorted(same, different)
    ax, style, first = _begin(ax, "log10 prior odds", "empirical cross-entropy (bits)")
    log10_odds = np.linspace(-3, 3, 61)
    observed = _cross_entropy(log10_odds, *_grouped(same), *_grouped(different))
    pooled = _cross_entropy(
        log10_odds, blocks.log10_lr, blocks.same, blocks.log10_lr, blocks.different
    )
    ax.plot(log10_odds, observed, markevery=(5, 10), **style)
    ax.plot(log10_odds, pooled, "--", markevery=(10, 10), fillstyle="none", **style)
    if first:
        neutral = _cross_entropy(log10_odds, *[np.zeros(1), np.ones(1)] * 2)
        ax.plot(log10_odds, neutral, ":", color="0.2", label="LR = 1")
        _key(ax, "as given", color="0.2")
        _key(ax, "after PAV", color="0.2", linestyle="--")
    top = max(1.05 * float(np.clip(observed.max(), 1, 3)), 0 if first else ax.get_ylim()[1])
    if observed.min() > top:
        label = f"{label or 'as given'}: off the scale"
    _key(ax, label, **style)
    ax.set(xlim=(-3, 3), ylim=(0, top))
    return with_legend(ax)


def plot_pav(
    log10_lr: np.ndarray, same_speaker: np.ndarray, ax: Axes | None = None, label: str | None = None
) -> Axes:
    """Draw the LRs after PAV against those given. Calibrated LRs follow the diagonal."""
    same, different = sorted_classes(log10_lr, same_speaker)
    scores, pooled = pav_curve(same, different)
    ax, style, first = _begin(ax, f"{_LOG10_LR} as given", f"{_LOG10_LR} after PAV")
    finite = np.isfinite(pooled)
    limits = _limits(same, different, ax.get_xlim() if not first else (), *pooled[finite])
    if finite.any():
        shown = np.flatnonzero(finite)[_spaced(int(finite.sum()))]
        every = max(1, len(shown) // 5)
        ax.plot(_drawable(scores[shown]), pooled[shown], markevery=every, **style)
    # Where only one class occurs, PAV's LR is 0 or infinite. Those ranges lie along the edges.
    edge = 0.015 * _count_systems(ax)
    for side, height in ((-np.inf, edge), (np.inf, 1 - edge)):
        if len(span := _drawable(scores[pooled == side])):
            ends = span[[0, -1]]
            ax.plot(ends, [height] * 2, ":", transform=ax.get_xaxis_transform(), **style)
    if first:
        ax.axline((0, 0), slope=1, label="perfect calibration", **_GUIDE)
        _key(ax, "one class only", color="0.2", linestyle=":")
    _key(ax, label, **style)
    ax.set(xlim=limits, ylim=limits)
    return with_legend(ax)


def plot_by_speaker(
    log10_lr: np.ndarray,
    known_speaker: np.ndarray,
    questioned_speaker: np.ndarray,
    ax: Axes | None = None,
    ids: np.ndarray | None = None,
) -> Axes:
    """Draw each speaker's same-speaker LR beside their different-speaker LRs, worst first.

    A speaker's different-speaker trials are those with them on either side. With `ids`, the
    speakers are given as positions in it, which is far quicker for many trials.
    """
    sides = [np.asarray(side) for side in (known_speaker, questioned_speaker)]
    if ids is None:
        sides = [side.astype(str) for side in sides]
    known, questioned, n = number_speakers(*sides)
    scores, same = checked(log10_lr, known == questioned)
    names = np.empty(n, dtype=sides[0].dtype if ids is not None else np.result_type(*sides))
    names[known], names[questioned] = sides
    names = names if ids is None else ids[names]
    own = _shares_by_speaker(scores[same], known[same], n, [0.5])[:, 0]
    both_sides = np.concatenate([known[~same], questioned[~same]])
    others = _shares_by_speaker(np.tile(scores[~same], 2), both_sides, n, [0.05, 0.5, 0.95])

    ax, _, _ = _begin(ax, "speaker, by same-speaker LR", _LOG10_LR)
    low, high = _limits(np.sort(scores[same]), np.sort(scores[~same]), ())
    ranking, place = np.argsort(own, kind="stable"), _spaced(n) + 1
    order = ranking[place - 1]
    own, others = own[order], others[order]
    size = float(np.clip(200 / len(order), 2, 5))
    # One broken line for all the ranges keeps the file small.
    ranges = np.column_stack([others[:, 0], others[:, 2], np.full(len(order), np.nan)]).ravel()
    ax.plot(np.repeat(place, 3), ranges, color="0.72", linewidth=size / 3)
    ax.plot(place, others[:, 1], "_", color=COLOURS[1], markersize=size + 1)
    beyond = {"v": own < low, "^": own > high}
    for marker, chosen in {"o": (own >= low) & (own <= high), **beyond}.items():
        at = np.clip(own[chosen], low, high)
        ax.plot(place[chosen], at, marker, color=COLOURS[0], markersize=size, **_ON_THE_EDGE)
    ax.axhline(0, **_GUIDE)
    _key(ax, "same speaker (median)", color=COLOURS[0], marker="o", linestyle="none")
    _key(ax, "different: median, 5% to 95%", color="0.72", marker="|", mec=COLOURS[1], mew=1.5)
    if n <= _NAMED_SPEAKERS:
        shown = [_shortened(name) for name in names[order]]
        ax.set_xticks(place, shown, rotation=90, fontsize="x-small", parse_math=False)
    else:
        worst = ", ".join(_shortened(name) for name in names[ranking[:3]])
        ax.set_xlabel(f"speakers, by same-speaker LR\nlowest: {worst}", parse_math=False)
    ax.set(xlim=(0.5 - 0.01 * n, 0.5 + 1.01 * n), ylim=(low, high))
    return with_legend(ax)


def or_new(ax: Axes | None) -> Axes:
    """Return the Axes, or those of a new figure."""
    return pyplot.subplots(layout="constrained")[1] if ax is None else ax


def with_legend(ax: Axes, place: Any = "best", size: str = "small", alpha: float = 0.85) -> Axes:
    """Add a legend in which a `$` is text."""
    for text in ax.legend(loc=place, fontsize=size, framealpha=alpha).get_texts():
        text.set_parse_math(False)
    return ax


def _begin(ax: Axes | None, x_label: str, y_label: str) -> tuple[Axes, dict[str, Any], bool]:
    """Return the Axes, the style of the next system on them, and whether it is the first."""
    ax = or_new(ax)
    index = _count_systems(ax)
    ax.plot([], [], label=_SYSTEM)
    ax.set(xlabel=x_label, ylabel=y_label)
    ax.grid(color="0.92", linewidth=0.6)
    ax.set_axisbelow(True)
    style = {"color": COLOURS[index % len(COLOURS)], "marker": _MARKERS[index % len(_MARKERS)]}
    return ax, {**style, "markersize": 5}, index == 0


def _count_systems(ax: Axes) -> int:
    return sum(line.get_label() == _SYSTEM for line in ax.lines)


def _key(ax: Axes, text: str | None, **style: Any) -> None:
    if text:
        # Matplotlib hides a label that begins with an underscore.
        ax.plot([], [], label=f" {text}" if text.startswith("_") else text, **style)


def _limits(
    same: np.ndarray, different: np.ndarray, earlier: tuple[float, ...], *marked: float | None
) -> tuple[float, float]:
    """Return an axis for ascending log10 LRs that shows where the classes meet, not a far tail."""
    quartiles = np.concatenate([_at_share(same, [0.25, 0.75]), _at_share(different, [0.75])])
    bulk = 1.5 * quartiles[np.abs(quartiles) < _FAR_LOG10_LR]
    reach = bulk.min(initial=-_USUAL_LOG10_LR), bulk.max(initial=_USUAL_LOG10_LR)
    ends = np.clip([same[0], same[-1], different[0], different[-1]], *reach)
    wanted = [*ends, -0.5, 0.5, *(value for value in marked if value is not None)]
    margin = 0.04 * np.ptp(wanted)
    return min([min(wanted) - margin, *earlier]), max([max(wanted) + margin, *earlier])


def _spaced(count: int) -> np.ndarray:
    """Return up to `_MOST_POINTS` positions among `count`, closest together near both ends."""
    if count <= _MOST_POINTS:
        return np.arange(count)
    share = (1 - np.cos(np.linspace(0, np.pi, _MOST_POINTS))) / 2
    return np.unique(np.rint(share * (count - 1)).astype(int))


def _at_share(ascending: np.ndarray, shares: Any) -> np.ndarray:
    return ascending[(np.asarray(shares) * len(ascending)).astype(int)]


def _shares_by_speaker(
    scores: np.ndarray, speaker: np.ndarray, n_speakers: int, shares: list[float]
) -> np.ndarray:
    """Return (speaker, share) quantiles, which are NaN for a speaker without scores."""
    ends = np.cumsum(np.bincount(speaker, minlength=n_speakers))[:-1]
    groups = np.split(_drawable(scores)[np.argsort(speaker, kind="stable")], ends)
    return np.array([np.quantile(group if len(group) else np.nan, shares) for group in groups])


def _grouped(ascending: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean and share of the log10 LRs in each step of 0.01, to spare a pass for each."""
    steps = np.floor(100 * np.clip(ascending, -10, 10))
    starts = np.flatnonzero(np.diff(steps, prepend=-np.inf))
    counts = np.diff(starts, append=len(ascending))
    return np.add.reduceat(ascending, starts) / counts, counts / len(ascending)


def _cross_entropy(
    log10_odds: np.ndarray,
    same: np.ndarray,
    same_share: np.ndarray,
    different: np.ndarray,
    different_share: np.ndarray,
) -> np.ndarray:
    total = np.zeros(len(log10_odds))
    for scores, share, sign in ((same, same_share, 1), (different, different_share, -1)):
        cost = cost_bits(sign * (scores[share > 0] + log10_odds[:, None])) @ share[share > 0]
        total += cost / (1 + 10.0 ** (-sign * log10_odds))
    return total


def _drawable(log10_lr: np.ndarray) -> np.ndarray:
    return np.clip(log10_lr, -_FAR_LOG10_LR, _FAR_LOG10_LR)


def _probit(rate: Any) -> Any:
    return ndtri(np.clip(rate, 1e-9, 1 - 1e-9))


def _shortened(name: str) -> str:
    return name if len(name) <= 16 else f"{name[:7]}\N{HORIZONTAL ELLIPSIS}{name[-8:]}"
