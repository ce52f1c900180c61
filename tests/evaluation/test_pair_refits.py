import numpy as np
import pytest

from bayes_fvc.evaluation import pair_refits
from bayes_fvc.evaluation.calibration import METHODS, calibrate_leaving_pairs_out, fit_calibration
from bayes_fvc.evaluation.scored import ScoredTrials
from tests.evaluation.simulated_scores import involving, rescored, simulate


def refit(trials, trial, method):
    calibration = fit_calibration(trials.take(~involving(trials, trial)), method)
    return calibration.apply(trials.log10_lr[[trial]])[0]


def ragged():
    """Repeated pairs, missing pairs, and two speakers who are only ever questioned."""
    first, second = simulate(11, (1.0, 0.7), seed=1), simulate(11, (1.0, 0.7), seed=2)
    trials = ScoredTrials(
        np.tile(first.known_speaker, 2),
        np.tile(first.questioned_speaker, 2),
        np.vstack([first.log10_lr, second.log10_lr]),
    )
    return trials.take((trials.known_speaker < 9) & (np.random.default_rng(0).random(242) < 0.8))


def one_set(trials):
    return trials.take(trials.known_speaker <= trials.questioned_speaker)


def with_outlier(trials, score=-8000):
    trials.log10_lr[0] = score
    return trials


def with_rare_part(trials):
    """Add a part that varies for one speaker alone, and so is constant without them."""
    rare = (trials.known_speaker == 0) * np.random.default_rng(0).normal(size=len(trials.log10_lr))
    rare[0] = 0
    return rescored(trials, np.column_stack([trials.log10_lr, rare]))


LARGE = {
    "weak": lambda: simulate(60, (0.7,)),
    "down to -8000": lambda: simulate(60, (60.0,)),
    "nearly separated": lambda: simulate(60, (4.0, 4.0, 4.0)),
    "ten parts": lambda: simulate(60, (0.9,) * 10),
    "one set": lambda: one_set(simulate(70, (1.5, 1.0))),
    "same-speaker outlier": lambda: with_outlier(simulate(60)),
    "nearer outlier": lambda: with_outlier(simulate(60), -6),
    "strong": lambda: simulate(70, (12.0, 12.0)),
    "rare part": lambda: with_rare_part(simulate(60)),
}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("trials", [ragged(), one_set(simulate(12))], ids=["ragged", "one set"])
def test_small_references_match_refits_on_every_trial(trials, method):
    expected = [refit(trials, trial, method) for trial in range(len(trials.log10_lr))]
    np.testing.assert_allclose(calibrate_leaving_pairs_out(trials, method), expected, atol=1e-6)


@pytest.mark.parametrize("method", ["logistic", "bayesian"])
@pytest.mark.parametrize("name", LARGE)
def test_thinning_stays_within_a_hundredth_on_every_trial(name, method, monkeypatch):
    trials = LARGE[name]()
    found = calibrate_leaving_pairs_out(trials, method)
    for trial in (0, 1, found.argmin(), found.argmax()):
        assert found[trial] == pytest.approx(refit(trials, trial, method), abs=0.01)
    monkeypatch.setattr(pair_refits, "_SMALL", np.inf)
    np.testing.assert_allclose(found, calibrate_leaving_pairs_out(trials, method), 0, 0.01)


def test_an_influential_speaker_gets_a_new_starting_fit(monkeypatch):
    method = "logistic"
    trials, restarts, fit_whole = with_outlier(simulate(150)), [], pair_refits.fit_whole

    def recorded(design, with_prior):
        restarts.append(np.flatnonzero(~design.has_same).tolist())
        return fit_whole(design, with_prior)

    monkeypatch.setattr(pair_refits, "fit_whole", recorded)
    found = calibrate_leaving_pairs_out(trials, method)
    assert [0] in restarts
    for trial in (0, 1, 77, 150, 151, 300, 5000):
        assert found[trial] == pytest.approx(refit(trials, trial, method), abs=0.01)


def test_bi_gaussian_ranks_from_thinned_trials_stay_near_a_refit():
    trials = simulate(60, (1.5, 1.0))
    found = calibrate_leaving_pairs_out(trials, "bi-gaussian")
    for trial in np.argsort(found)[np.linspace(0, 3599, 30).astype(int)]:
        assert found[trial] == pytest.approx(refit(trials, trial, "bi-gaussian"), abs=0.05)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("n_speakers", "tolerance"), [(15, 1e-6), (45, 0.005)])
@pytest.mark.parametrize("trial", [0, 3], ids=["same", "different"])
def test_a_trial_is_untouched_by_its_speakers_other_trials(trial, n_speakers, tolerance, method):
    trials = simulate(n_speakers, (1.5, 1.0))
    others = involving(trials, trial)
    others[trial] = False
    scores = trials.log10_lr.copy()
    scores[others] = np.random.default_rng(0).normal(0, 2, size=(others.sum(), 2))
    before = calibrate_leaving_pairs_out(trials, method)
    after = calibrate_leaving_pairs_out(rescored(trials, scores), method)
    assert after[trial] == pytest.approx(before[trial], abs=tolerance)
    assert np.abs(after - before)[~others].max() > 0.1
