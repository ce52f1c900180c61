"""The defaults that keep a wrong number out of court."""

from contextlib import suppress

import numpy as np
import pytest

import bayes_fvc as fvc
from tests.casework.corpora import KNOWN, QUESTIONED, counts, f0, notes, said, voiced

CONDITIONS = ("call", "interview")


def refused(message):
    return pytest.raises(fvc.RefusalError, match=message)


def recording(frame, position=0):
    return list(frame.groupby(["speaker", "recording"]))[position][1]


@pytest.fixture(scope="module")
def two_conditions():
    return fvc.fit(counts(conditions=CONDITIONS), "poisson-gamma")


@pytest.mark.parametrize("side", [0, 1])
def test_a_speaker_of_the_reference_is_refused(plain_counts, side):
    sides = [KNOWN, QUESTIONED]
    sides[side] = sides[side].assign(speaker="sim07")
    with refused("'sim07'.*also in the reference"):
        fvc.compare(plain_counts, *sides)


def test_a_renamed_cut_of_a_reference_recording_is_refused(plain_f0):
    copy = recording(f0(), 5).iloc[1:3].assign(speaker="suspect", recording="exhibit")
    with refused("same values as the reference's"):
        fvc.compare(plain_f0, copy, voiced(115))


def test_few_counts_are_a_copy_only_if_the_recording_id_is_the_same():
    reference = counts(rows=2).eval("recording = speaker.str.cat(recording)")
    system = fvc.fit(reference, "poisson-gamma")
    richest = reference.groupby("recording")[["um", "uh"]].min().min(axis=1).idxmax()
    copy = reference[reference["recording"] == richest].drop(columns="speaker")
    with refused("same values as the reference's"):
        fvc.compare(system, copy, QUESTIONED)
    assert np.isfinite(fvc.compare(system, copy.assign(recording="new"), QUESTIONED).log10_lr)


def test_rounded_measurements_that_match_by_chance_are_no_copy():
    reference = f0().round()
    system = fvc.fit(reference, "two-level-normal")
    same_by_chance = reference.iloc[[0]][["mean", "sd", "seconds"]]
    assert np.isfinite(fvc.compare(system, same_by_chance, voiced(115)).log10_lr)


def test_a_recording_is_never_compared_with_itself(plain_counts, plain_f0, tmp_path):
    path = tmp_path / "call.csv"
    KNOWN.to_csv(path, index=False)
    named, whole = {"speaker": "x", "recording": "a"}, voiced(115, rows=6)
    for system, known, questioned in [
        (plain_counts, path, str(tmp_path / "." / "call.csv")),
        (plain_counts, KNOWN, KNOWN),
        (plain_counts, KNOWN.assign(**named), QUESTIONED.assign(**named)),
        (plain_f0, whole, whole.copy()),
        (plain_f0, whole[:4], whole[2:]),
    ]:
        with refused("never compared with itself"):
            fvc.compare(system, known, questioned)


def test_equal_small_counts_from_two_recordings_are_compared(plain_counts):
    assert fvc.compare(plain_counts, said([3], [5]), said([3], [5])).log10_lr > 0


def test_a_known_recording_counts_once(plain_f0):
    twice = [voiced(115, recording=name) for name in "ab"]
    with refused("Give that recording once"):
        fvc.compare(plain_f0, twice, voiced(115, seed=1))


@pytest.mark.parametrize(
    ("column", "side", "message"),
    [("speaker", 0, "one speaker's recordings"), ("recording", 1, "Compare each on its own")],
)
def test_a_side_that_may_hold_two_speakers_is_refused(plain_counts, column, side, message):
    sides = [KNOWN, QUESTIONED]
    sides[side] = sides[side].assign(**{column: ["a", "b"]})
    with refused(message):
        fvc.compare(plain_counts, *sides)


@pytest.mark.parametrize(("given", "missing"), [("known", "questioned"), ("questioned", "known")])
def test_conditions_are_never_guessed(two_conditions, given, missing):
    with refused(f"never guessed. Give --{missing}-condition"):
        fvc.compare(two_conditions, KNOWN, QUESTIONED, **{f"{given}_condition": "call"})


def test_the_validation_has_the_conditions_of_the_case(two_conditions):
    known = KNOWN.assign(condition="Interview")
    case = fvc.compare(two_conditions, known, QUESTIONED, questioned_condition="call")
    assert set(case.trials["known_condition"].values) == {"interview"}
    assert set(case.trials["questioned_condition"].values) == {"call"}
    with refused("labelled 'Interview'"):
        fvc.compare(two_conditions, known, QUESTIONED, known_condition="call")


def test_a_condition_that_the_reference_lacks_is_refused(two_conditions, plain_counts):
    conditions = {"known_condition": "call", "questioned_condition": "shouting"}
    with refused("no recording in the condition 'shouting'"):
        fvc.compare(two_conditions, KNOWN, QUESTIONED, **conditions)
    with refused("no 'condition' column"):
        fvc.compare(plain_counts, KNOWN, QUESTIONED, **conditions)


def test_a_reference_without_conditions_is_not_said_to_match(plain_counts):
    case = fvc.compare(plain_counts, KNOWN.assign(condition="call"), QUESTIONED)
    assert "could not be matched on them" in notes(case)
    assert [side["stated_conditions"] for side in case.summary["match"]] == [["call"], []]
    with refused("call and interview, and the reference states none"):
        fvc.compare(
            plain_counts, KNOWN.assign(condition="call"), QUESTIONED.assign(condition="interview")
        )


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        (counts(recordings=1), "only one recording a speaker"),
        (counts(speakers=9), "only 9 of its speakers"),
        (counts().assign(occasion=1), "only 0 of its speakers.*later occasion"),
    ],
)
def test_a_reference_that_cannot_validate_gives_no_lr(reference, message):
    with refused(message):
        fvc.compare(fvc.fit(reference, "poisson-gamma"), KNOWN, QUESTIONED)


@pytest.mark.parametrize("semitone_sides", [[0], [1], [0, 1]])
@pytest.mark.parametrize("base_hertz", [1, 50, 100])
def test_semitones_for_hertz_are_refused(plain_f0, semitone_sides, base_hertz):
    sides = [voiced(115, seed=seed) for seed in range(2)]
    for side in semitone_sides:
        mean, sd = sides[side]["mean"], sides[side]["sd"]
        sides[side] = sides[side].assign(
            mean=12 * np.log2(mean / base_hertz), sd=12 * np.log2(1 + sd / mean)
        )
    with refused("hertz or semitones"):
        fvc.compare(plain_f0, *sides)


def test_two_sides_that_are_unusual_together_are_refused_and_one_is_not(plain_f0):
    high, also_high = voiced(170), voiced(170, seed=1)
    with refused("Both sides are unusual in the same way .high F0"):
        fvc.compare(plain_f0, high, also_high)
    assert fvc.compare(plain_f0, high, voiced(115, seed=1)).log10_lr < 0
    assert fvc.compare(plain_f0, high, voiced(78, seed=1)).log10_lr < 0


def test_most_real_women_are_refused_by_a_reference_of_men():
    rows = fvc.example("librispeech-30s").rows
    system = fvc.fit(rows[rows["sex"] == "M"], "mvkd")
    women = [own for _, own in rows[rows["sex"] == "F"].groupby("speaker")]
    repeated = [own for own in women if own["recording"].nunique() > 1]
    assert len(repeated) > 10
    answered = []
    for own in repeated:
        with suppress(fvc.RefusalError):
            answered.append(fvc.compare(system, recording(own, 0), recording(own, 1)))
    # One of these 15 men has as high a voice as most of the women, so not all can be told apart.
    assert len(answered) < 0.2 * len(repeated)


def test_counts_that_no_speaker_would_have_are_refused(plain_counts):
    with refused("'um'.*net speech"):
        fvc.compare(plain_counts, said([90, 100], [5, 6]), QUESTIONED)


def test_gross_for_net_speech_is_refused_by_the_speech_rate():
    system = fvc.fit(fvc.example("ami-men-120s"), "poisson-gamma", features="um,words")
    with refused("'words' at 42.*net speech"):
        fvc.compare(system, said([1, 2], 0, words=[40, 44]), said([2, 1], 0, words=[170, 180]))


def test_a_method_that_tells_nothing_gives_an_lr_of_1():
    # Each speaker's second recording is a copy of one list, so nothing can be learnt from it.
    reference = counts()
    later = reference["occasion"] == 2
    reference.loc[later, ["um", "uh"]] = np.tile([[3, 6], [2, 7], [4, 5], [3, 6]], (30, 1))
    case = fvc.compare(
        fvc.fit(reference, "poisson-gamma"), said([3, 3], [6, 5]), said([3, 3], [6, 7])
    )
    assert case.summary["validation"]["cllr"] == pytest.approx(1, abs=0.005)
    assert case.summary["raw_log10_lr"] > 0
    assert (case.log10_lr, case.interval) == (0, (0, 0))
    assert "tells nothing" in case.statement
    assert "Cllr is not below 1" in notes(case)
