"""The validation follows the case's durations and recordings, and all of the case counts."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom

import bayes_fvc as fvc
from bayes_fvc.systems.trial_table import trial_frame
from tests.casework.corpora import KNOWN, QUESTIONED, counts, f0, lengths, notes, said, voiced

SIDES = {"known_condition": "interview", "questioned_condition": "call"}


def unbounded(case):
    return case.summary["unbounded_log10_lr"]


def test_each_side_is_validated_at_its_own_duration(plain_counts):
    case = fvc.compare(plain_counts, said([4, 5, 4], [3, 4, 5]), said([4], [4]))
    same = fvc.validate(counts(), "poisson-gamma", known_seconds=180, questioned_seconds=60)
    assert lengths(case, "validated") == [180, 60]
    own = trial_frame(case.trials)
    shared = own.merge(same.trials, on=["known_speaker", "questioned_speaker"])
    assert len(shared) == len(own) > 0.9 * len(same.trials)
    np.testing.assert_allclose(shared["raw_log10_lr_x"], shared["raw_log10_lr_y"])


def raw(case):
    return case.summary["raw_log10_lr"]


LONG = said([6, 8, 7, 5, 2, 1, 3], [3, 2, 2, 4, 9, 7, 8])


def test_a_longer_case_gets_the_mean_of_all_its_stretches(plain_counts):
    case = fvc.compare(plain_counts, LONG, QUESTIONED)
    assert lengths(case, "given") == lengths(case, "used") == [420, 120]
    assert lengths(case, "stretch") == pytest.approx(lengths(case, "validated")) == [240, 120]
    assert "the validation used shorter speech" in notes(case)
    stretches = pd.concat(
        LONG.iloc[list(rows)].assign(speaker=f"k{number}", recording="a")
        for number, rows in enumerate(combinations(range(7), 4))
    )
    sides = (stretches, QUESTIONED.assign(speaker="q", recording="b"))
    every = plain_counts.fits[0].score(*(fvc.read_table(s).recordings("counts") for s in sides))
    by_stretch = every.log10_lr.sum(axis=2)
    assert np.ptp(by_stretch) > 1
    assert raw(case) == pytest.approx(by_stretch.mean(), abs=0.03)
    assert sum(case.summary["contributions"].values()) == pytest.approx(raw(case))
    lower, upper = case.summary["stretches"]["spread"]
    assert lower < unbounded(case) < upper


@pytest.mark.parametrize("row", range(7))
def test_every_row_counts(plain_counts, row):
    changed = LONG.assign(um=LONG["um"].mask(LONG.index == row, LONG["um"] + 3))
    assert raw(fvc.compare(plain_counts, changed, QUESTIONED)) > raw(
        fvc.compare(plain_counts, LONG, QUESTIONED)
    )


def test_neither_names_nor_order_decide_the_lr(fused):
    known = [
        pd.concat([LONG.assign(recording="a"), said([5, 9], [4, 1], recording="b")]),
        pd.concat([voiced(118, 9, recording="a"), voiced(131, 5, seed=3, recording="b")]),
    ]
    questioned = [said([7, 6, 2, 5, 8], [2, 4, 6, 3, 1]), voiced(125, 7, seed=1)]
    expected = unbounded(fvc.compare(fused, known, questioned))
    for seed, ids in enumerate([{"a": "z"}, {"a": "b", "b": "a"}]):
        sides = [
            [rows.sample(frac=1, random_state=seed).replace({"recording": ids}) for rows in side]
            for side in (known, questioned)
        ]
        assert unbounded(fvc.compare(fused, *sides)) == pytest.approx(expected, abs=1e-9)


def test_a_last_short_row_counts_too(plain_counts):
    few, many = (
        fvc.compare(plain_counts, said([6, 8, 7, 5, um], 3, [60] * 4 + [20]), QUESTIONED)
        for um in (0, 3)
    )
    assert raw(many) > raw(few)


def test_the_user_can_cut_the_case(plain_counts):
    case = fvc.compare(plain_counts, KNOWN, QUESTIONED, known_seconds=60)
    assert (lengths(case, "given"), lengths(case, "used")) == ([120, 120], [60, 120])
    assert unbounded(case) == unbounded(fvc.compare(plain_counts, KNOWN[:1], QUESTIONED))
    assert case.summary["options"] == {"known_seconds": 60}
    with pytest.raises(fvc.RefusalError, match="300"):
        fvc.compare(plain_counts, KNOWN, QUESTIONED, known_seconds=300)


def test_a_short_call_against_a_long_interview_on_counts(count_system, tmp_path):
    interview, call = said([5, 4] * 10, [3, 2] * 10), said([4], [2], seconds=40)
    case = fvc.compare(count_system, interview, call, **SIDES, output=tmp_path)
    assert lengths(case, "given") == [1200, 40]
    assert lengths(case, "used") == [1200, 40]
    assert lengths(case, "stretch") == pytest.approx(lengths(case, "validated"))
    assert case.interval[0] <= case.log10_lr <= case.interval[1]
    assert 0 < case.summary["mcse"] < 0.05
    assert case.summary["prior_sensitivity"]["largest"] < 0.1
    assert "Prior of speaker_cv" in (tmp_path / "report.html").read_text()


def test_a_short_call_against_a_long_interview_on_f0(f0_system, tmp_path):
    rng = np.random.default_rng(0)
    interview, call = (
        voiced(1, rows)[["seconds"]].assign(
            f1=rng.normal(level, 0.6, rows), f2=rng.normal(0, 0.8, rows)
        )
        for level, rows in ((0.8, 120), (1.2, 4))
    )
    case = fvc.compare(f0_system, interview, call, **SIDES, output=tmp_path)
    assert lengths(case, "given") == [1200, 40]
    assert lengths(case, "stretch")[0] <= 60
    np.testing.assert_allclose(lengths(case, "validated"), lengths(case, "stretch"), rtol=0.25)
    assert case.summary["informative"]
    assert "R-hat is at most" in (tmp_path / "report.html").read_text()


def test_several_known_recordings_are_matched_by_as_many():
    system = fvc.fit(counts(recordings=3), "poisson-gamma")
    known = [KNOWN.assign(recording="a"), said([9, 5], [1, 3], recording="b")]
    case = fvc.compare(system, known, QUESTIONED)
    assert set(case.trials["known_recording"].values) == {"r1+r2"}
    assert set(case.trials["questioned_recording"].values) == {"r3"}
    assert lengths(case, "used") == lengths(case, "validated") == [240, 120]


def test_known_recordings_count_separately_in_a_hierarchy(count_system):
    # Two recordings show the speaker better than one of the same total length does.
    rows = said([5, 4, 5, 6], [2, 3, 2, 2], condition=["interview"] * 4)
    apart = rows.assign(recording=["a", "a", "b", "b"], condition=["interview"] * 2 + ["call"] * 2)
    call = said([5, 6], [3, 2], condition="call")
    one, two = (fvc.compare(count_system, known, call) for known in (rows, apart))
    assert two.summary["match"][0]["recordings"] == ["a", "b"]
    assert two.summary["raw_log10_lr"] > one.summary["raw_log10_lr"] > 0


def test_more_known_recordings_than_the_reference_has_weigh_by_their_lengths(plain_counts):
    short, long = said([2], [5], recording="a"), said([6, 8, 7], [3, 2, 2], recording="b")
    case = fvc.compare(plain_counts, [short, long], QUESTIONED)
    alone = [raw(fvc.compare(plain_counts, each, QUESTIONED)) for each in (short, long)]
    assert raw(case) == pytest.approx(np.average(alone, weights=[1, 3]))


def test_known_recordings_of_one_sitting_count_as_one():
    system = fvc.fit(counts(recordings=3), "poisson-gamma")
    known, questioned = said([4, 5], [3, 4]), said([3, 5], [5, 4])
    parted = known.assign(recording=["a", "b"], occasion=["Day 2", "day2"])
    case = fvc.compare(system, parted, questioned)
    assert set(case.trials["known_recording"].values) == {"r1"}
    assert unbounded(case) == unbounded(fvc.compare(system, known, questioned))


def test_counts_in_rows_of_any_length_are_matched_by_thinning():
    seconds = np.random.default_rng(0).uniform(100, 400, 120)
    system = fvc.fit(counts(speakers=60, rows=1, seconds=seconds), "poisson-gamma")
    known = said([25], [12], seconds=250)
    short = fvc.compare(system, known, said([3], [1], seconds=30))
    assert lengths(short, "validated")[1] == pytest.approx(30)
    long = [fvc.compare(system, known, said([200], [90], 2000), seed=seed) for seed in range(2)]
    assert lengths(long[0], "stretch")[1] == pytest.approx(lengths(long[0], "validated")[1], 0.25)
    assert raw(long[0]) == pytest.approx(raw(long[1]), abs=0.03)


def test_thinning_is_binomial():
    recordings = fvc.read_table(counts(rows=1, seconds=600.0)).recordings("counts")
    rng = np.random.default_rng(0)
    shares, luck = rng.random(len(recordings)), rng.random(recordings.values.shape)
    expected = binom.ppf(luck, recordings.values, shares[:, None])
    np.testing.assert_array_equal(recordings.thinned(shares, luck).values, expected)


def test_measurements_are_never_validated_on_much_longer_speech(plain_f0):
    with pytest.raises(fvc.RefusalError, match="cannot match this case's durations"):
        fvc.compare(plain_f0, voiced(120), voiced(120, rows=1, seed=1).assign(seconds=3.0))


def test_score_matches_lengths_as_compare_does(plain_counts):
    table = pd.concat([LONG.assign(speaker="k"), QUESTIONED.assign(speaker="q")])
    scored = fvc.score(plain_counts, table.assign(recording="a")).iloc[0]
    case = fvc.compare(plain_counts, LONG, QUESTIONED)
    # The calibrations differ by the few trials that a case's guards refuse.
    assert scored["log10_lr"] == pytest.approx(unbounded(case), abs=0.1)


def test_replicates_of_unknown_length_are_noted(plain_f0):
    case = fvc.compare(plain_f0, voiced(120).drop(columns="seconds"), voiced(120, seed=1))
    assert "no 'seconds' column" in notes(case)
    assert lengths(case, "used") == [40, 40]


def test_a_shared_validation_changes_no_result(monkeypatch):
    system, calls = fvc.fit(f0(), "two-level-normal"), []
    score = type(system.fits[0]).score

    def counted(fit, known, questioned):
        calls.append(len(known))
        return score(fit, known, questioned)

    monkeypatch.setattr(type(system.fits[0]), "score", counted)
    cases = [
        (voiced(120), voiced(125, seed=1), {}),
        (voiced(100), voiced(125, seed=1), {}),
        (voiced(100), voiced(125, rows=2, seed=1), {}),
        (voiced(100), voiced(125, seed=1), {"calibration": "logistic"}),
    ]
    shared = [fvc.compare(system, a, b, **options).summary for a, b, options in cases]
    assert sum(size > 1 for size in calls) == 3
    for (a, b, options), summary in zip(cases, shared, strict=True):
        fresh = fvc.fit(f0(), "two-level-normal")
        assert fvc.compare(fresh, a, b, **options).summary == summary
