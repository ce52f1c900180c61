"""The validation follows the case's durations and recordings, and the case is cut if it cannot."""

import numpy as np
import pytest

import bayes_fvc as fvc
from tests.casework.corpora import KNOWN, QUESTIONED, counts, f0, lengths, notes, said, voiced

SIDES = {"known_condition": "interview", "questioned_condition": "call"}


def unbounded(case):
    return case.summary["unbounded_log10_lr"]


def test_each_side_is_validated_at_its_own_duration(plain_counts):
    case = fvc.compare(plain_counts, said([6, 8, 7], [3, 2, 2]), said([7], [2]))
    same = fvc.validate(counts(), "poisson-gamma", known_seconds=180, questioned_seconds=60)
    assert lengths(case, "validated") == [180, 60]
    np.testing.assert_allclose(case.trials["log10_lr"], same.trials["log10_lr"])
    assert case.summary["validation"]["cllr"] == pytest.approx(same.summary["cllr"][0])


def test_a_longer_case_is_cut_to_its_first_rows(plain_counts):
    um, uh = [6, 8, 7, 5, 0, 1, 0, 2], [3, 2, 2, 4, 9, 9, 8, 9]
    case = fvc.compare(plain_counts, said(um, uh), QUESTIONED)
    assert (lengths(case, "given"), lengths(case, "used")) == ([480, 120], [240, 120])
    assert "cut from 480 to their first 240 seconds" in notes(case)
    assert unbounded(case) == unbounded(fvc.compare(plain_counts, said(um[:4], uh[:4]), QUESTIONED))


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
    assert lengths(case, "used")[0] == lengths(case, "validated")[0] <= 240
    assert "may flatter the method" in notes(case)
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
    assert lengths(case, "used")[0] <= 60
    np.testing.assert_allclose(lengths(case, "validated"), lengths(case, "used"), rtol=0.25)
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
    rows = said([9, 8, 9, 10], [2, 3, 2, 2], condition=["interview"] * 4)
    apart = rows.assign(recording=["a", "a", "b", "b"], condition=["interview"] * 2 + ["call"] * 2)
    call = said([10, 11], [3, 2], condition="call")
    one, two = (fvc.compare(count_system, known, call) for known in (rows, apart))
    assert two.summary["match"][0]["recordings"] == ["a", "b"]
    assert two.summary["raw_log10_lr"] > one.summary["raw_log10_lr"] > 0


def test_more_known_recordings_than_the_reference_has_are_cut_to_the_longest(plain_counts):
    known = [said([5], [3], recording="a"), KNOWN.assign(recording="b")]
    case = fvc.compare(plain_counts, known, QUESTIONED)
    assert "cut to the longest: b" in notes(case)
    assert unbounded(case) == unbounded(fvc.compare(plain_counts, KNOWN, QUESTIONED))


def test_rows_that_are_whole_recordings_of_unequal_length():
    seconds = np.random.default_rng(0).uniform(100, 400, 120)
    system = fvc.fit(counts(speakers=60, rows=1, seconds=seconds), "poisson-gamma")
    case = fvc.compare(system, said([25], [12], seconds=250), said([20], [9], seconds=200))
    assert lengths(case, "used") == [250, 200]
    # Too few speakers have both lengths closely, so the match widens, and says what that does.
    assert 1.25 * 200 < lengths(case, "validated")[1] < 2 * 200
    assert "questioned counts have 200 seconds" in notes(case)
    assert "may flatter the method" in notes(case)
    assert case.summary["validation"]["n_same"] >= 30
    for too_unlike in (said([2], [1], seconds=20), said([200], [90], seconds=2000)):
        with pytest.raises(fvc.RefusalError, match="cannot match this case's durations"):
            fvc.compare(system, said([25], [12], seconds=250), too_unlike)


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
