"""Who is compared with whom, and who is kept out of a trial's reference and calibration."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.closed_form.poisson_gamma import PoissonGamma
from bayes_fvc.evaluation import protocols
from bayes_fvc.evaluation.calibration import fit_calibration
from bayes_fvc.evaluation.trials import TrialRules, make_trials


def listed(recordings, **rules):
    rows = [(speaker, *rest, period, 1) for speaker, *rest in recordings for period in (1, 2)]
    names = ["speaker", "recording", "condition", "occasion"][: len(recordings[0])]
    frame = pd.DataFrame(rows, columns=[*names, "period", "um"])[::-1]
    trials = make_trials((fvc.read_table(frame).recordings("counts"),), TrialRules(**rules))
    known, questioned = trials.known[0].sample_name, trials.questioned[0].sample_name
    return sorted(
        f"{a}-{b}" for a, b in zip(known[trials.x], questioned[trials.y], strict=True)
    ), trials


def test_each_first_recording_meets_all_the_other_recordings():
    names, _ = listed(
        [("a", "a2"), ("a", "a10"), ("b", "b1"), ("b", "b2"), ("b", "b3"), ("c", "c1")]
    )
    assert names == [f"{a}-{b}" for a in ("a2", "b1", "c1") for b in ("a10", "b2", "b3")]


def test_one_set_keeps_each_two_speakers_once():
    names, _ = listed([(each, each + number) for each in "ab" for number in "12"], pairs="one-set")
    assert names == ["a1-a2", "a1-b2", "b1-b2"]


def test_questioned_recordings_come_from_later_occasions():
    recordings = [("a", f"{condition}{day}", condition, day) for condition in "CI" for day in "12"]
    names, trials = listed(recordings, known_condition="c", questioned_condition="I")
    assert names == ["C1-I2"]
    assert "no later occasion" in trials.left_out[-1].reason


def test_a_corpus_with_only_same_day_pairs_has_no_trials():
    with pytest.raises(fvc.RefusalError, match="on a later occasion"):
        listed([("a", "x", "C", "1"), ("a", "y", "C", "1")])


def test_each_side_is_cut_on_its_own():
    _, trials = listed([("a", "x"), ("a", "y")], questioned_seconds=60)
    assert (trials.known[0].duration.item(), trials.questioned[0].duration.item()) == (120, 60)


@pytest.fixture(scope="module")
def corpus():
    return (fvc.example("ami-men-120s").recordings("counts", "um,uh"),)


@pytest.mark.parametrize("speakers", [(4, 4), (4, 30)])
def test_neither_speaker_is_in_a_trials_reference_or_calibration(corpus, speakers):
    model, trials = PoissonGamma(), make_trials(corpus, TrialRules())
    outcome = protocols.leave_pair_out([model.fit(corpus[0])], trials, "logistic")
    first, second = trials.speaker_numbers()
    trial = np.flatnonzero((first == speakers[0]) & (second == speakers[1])).item()
    others = np.delete(corpus[0].speakers, speakers)
    unseen = protocols.raw_scores([model.fit(corpus[0].of_speakers(others))], trials)
    raw = unseen.scored.log10_lr[[trial]]
    np.testing.assert_allclose(outcome.scored.log10_lr[[trial]], raw, atol=1e-6)
    kept = ~np.isin(first, speakers) & ~np.isin(second, speakers)
    without = fit_calibration(outcome.scored.take(kept), "logistic").apply(raw).item()
    with_them = fit_calibration(outcome.scored, "logistic").apply(raw).item()
    assert abs(outcome.calibrated[trial] - without) < 0.1 * abs(with_them - without)


def test_the_split_protocol_keeps_its_three_sets_of_speakers_apart(corpus):
    seen = []

    class Watched(PoissonGamma):
        def fit(self, reference, seed=0, leave_out=True):
            fitted = super().fit(reference)
            seen.append([set(reference.speakers)])
            return replace_score(fitted)

    def replace_score(fitted):
        class Scorer:
            def score(self, known, questioned):
                seen[-1].append({*known.speakers, *questioned.speakers})
                return fitted.score(known, questioned)

        return Scorer()

    protocols.split([Watched()], corpus, make_trials(corpus, TrialRules()), "logistic", 1, seed=0)
    assert len(seen) == 5
    for reference, calibration, test in seen:
        assert (
            len(reference | calibration | test)
            == len(reference) + len(calibration) + len(test)
            == 119
        )
        assert len(test) in (23, 24)
        assert {len(reference), len(calibration)} <= {47, 48}
    assert len(set().union(*(test for *_, test in seen))) == 119


def test_too_many_trials_are_refused_with_the_memory_they_need():
    design = fvc.design("counts", ["um"], 2500, recordings=3, rows=1)
    with pytest.raises(fvc.RefusalError, match=r"12,500,000 trials.*10 GB"):
        make_trials((replace(design, occasion=np.full(len(design), -1)),), TrialRules())
