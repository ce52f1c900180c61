import io
import subprocess
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy.special import ndtr

from bayes_fvc.errors import RefusalError
from bayes_fvc.evaluation.metrics import cllr, cllr_min_and_eer
from bayes_fvc.report.performance_plots import (
    plot_by_speaker,
    plot_det,
    plot_ece,
    plot_pav,
    plot_tippett,
)
from tests.evaluation.simulated_scores import golden_scores, simulate

PLOTS = [plot_tippett, plot_det, plot_ece, plot_pav]
BAD_MATHTEXT = r"_$\nonsense{$"
pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture
def ax():
    return Figure(layout="constrained").subplots()


def svg(ax):
    file = io.StringIO()
    ax.figure.savefig(file, format="svg")
    return file.getvalue()


def curves(ax):
    return [line for line in ax.lines if len(line.get_xdata()) > 3]


def test_tippett_shows_both_cumulative_shares_and_the_case(ax):
    scores, same = golden_scores("gaussian")
    plot_tippett(scores, same, ax, case_log10_lr=40.0)
    rising, falling = (line.get_xydata() for line in curves(ax))
    np.testing.assert_allclose(rising[:, 1], [np.mean(scores[same] <= x) for x in rising[:, 0]])
    np.testing.assert_allclose(falling[:, 1], [np.mean(scores[~same] >= x) for x in falling[:, 0]])
    assert [line.get_xdata()[0] for line in ax.lines if line.get_label() == "this case"] == [40]
    assert ax.get_xlim()[1] > 40


def test_det_crosses_the_diagonal_at_the_eer(ax):
    trials = golden_scores("skewed")
    false_alarm, miss = ndtr(curves(plot_det(*trials, ax))[0].get_xydata().T)
    assert np.interp(0, miss - false_alarm, miss) == pytest.approx(cllr_min_and_eer(*trials)[1])


def test_ece_at_even_odds_is_cllr(ax):
    trials = golden_scores("skewed")
    at_even = [np.interp(0, *line.get_data()) for line in curves(plot_ece(*trials, ax))]
    assert at_even == pytest.approx([cllr(*trials), cllr_min_and_eer(*trials)[0], 1], abs=1e-4)


def test_pav_curve_of_true_lrs_follows_the_diagonal(ax):
    trials = simulate(400)
    given, pooled = curves(plot_pav(trials.raw_log10_lr, trials.same_speaker, ax))[0].get_data()
    assert np.median(np.abs(given - pooled)) < 0.15


def test_by_speaker_puts_the_worst_first_and_keeps_names_as_text(ax):
    trials = simulate(6)
    names = np.array(["007", "7", BAD_MATHTEXT, "é", "b", "only questioned"], dtype=object)
    trials = trials.take(trials.known_speaker < 5)
    scores, own = trials.raw_log10_lr, trials.raw_log10_lr[trials.same_speaker]
    plot_by_speaker(scores, names[trials.known_speaker], names[trials.questioned_speaker], ax)
    assert [tick.get_text() for tick in ax.get_xticklabels()] == [*names[np.argsort(own)], names[5]]
    dots = next(line for line in ax.lines if line.get_marker() == "o")
    np.testing.assert_allclose(dots.get_ydata(), np.sort(own))
    assert "nonsense" in svg(ax)


@pytest.mark.parametrize("plot", PLOTS)
def test_awkward_systems_share_one_axes(plot, ax):
    scores, same = golden_scores("skewed")
    extreme = scores.copy()
    extreme[np.flatnonzero(same)[:3]] = -np.inf, np.inf, -8000
    extreme[np.flatnonzero(~same)[:3]] = -np.inf, np.inf, -8000
    systems = [extreme, 0 * scores, np.where(same, np.inf, -np.inf), -scores]
    for system in systems:
        assert plot(system, same, ax, label=BAD_MATHTEXT) is ax
    keys = [line for line in ax.lines if BAD_MATHTEXT in line.get_label()]
    assert len({key.get_marker() for key in keys}) == len({key.get_color() for key in keys}) == 4
    assert sum(BAD_MATHTEXT in text.get_text() for text in ax.get_legend().get_texts()) == 4
    assert np.abs([ax.get_xlim(), ax.get_ylim()]).max() < 50
    assert "nonsense" in svg(ax)


@pytest.mark.parametrize("plot", PLOTS)
def test_a_million_trials_make_a_small_file(plot, ax):
    same = np.arange(1_000_000) < 100_000
    plot(np.random.default_rng(0).normal(2.0 * same - 1), same, ax)
    assert len(svg(ax)) < 100_000


def test_many_speakers_make_a_small_file(ax):
    known, step = np.divmod(np.arange(20_000), 10)
    trials = simulate(2000, pairs=(known, (known + step) % 2000))
    plot_by_speaker(trials.raw_log10_lr, known.astype(str), trials.questioned_speaker, ax)
    assert len(svg(ax)) < 200_000


def test_refusals(ax):
    with pytest.raises(RefusalError, match="NaN"):
        plot_det([np.nan, 0], [1, 0], ax)
    with pytest.raises(RefusalError, match="finite"):
        plot_tippett([1, 0], [1, 0], ax, case_log10_lr=np.nan)


def test_pyplot_is_imported_only_without_axes():
    script = """
import sys
from bayes_fvc.report.performance_plots import plot_det
import matplotlib.figure
matplotlib.use("agg")
plot_det([1, 0], [1, 0], matplotlib.figure.Figure().subplots())
print("matplotlib.pyplot" in sys.modules, len(plot_det([1, 0], [1, 0]).figure.axes))
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert done.stdout == "False 1\n", done.stderr
