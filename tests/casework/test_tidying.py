"""Transcripts that look tidied are refused, and their counts are never set aside."""

import json

import numpy as np
import pytest

import bayes_fvc as fvc
from tests.casework.corpora import KNOWN, QUESTIONED, counts, notes, said, voiced


def looks_tidied(*arguments, **options):
    try:
        fvc.compare(*arguments, **options)
    except fvc.RefusalError as error:
        return "may favour either side" in str(error)
    return False


@pytest.mark.parametrize("tidied_sides", [[0], [1], [0, 1]])
def test_a_tidied_transcript_is_refused_unless_stated_verbatim(
    plain_counts, tidied_sides, tmp_path
):
    sides = [said([3] * 4, [6] * 4), said([4] * 4, [5] * 4)]
    for side in tidied_sides:
        sides[side] = sides[side].assign(um=0, uh=0)
    with pytest.raises(fvc.RefusalError, match=r"has 0, where about \d+.*may favour either side"):
        fvc.compare(plain_counts, *sides)
    case = fvc.compare(plain_counts, *sides, verbatim=True, output=tmp_path)
    assert case.summary["tidied"]
    assert (case.log10_lr > 0.5) if len(tidied_sides) == 2 else (case.log10_lr < -0.5)
    assert "states that the transcripts are verbatim" in (tmp_path / "report.html").read_text()


def test_counts_that_speak_for_the_suspect_stay_in_a_fusion(fused, plain_f0):
    voices = [voiced(130, seed=seed) for seed in range(2)]
    sides = [said([5] * 4, 9), voices[0]], [said([0, 0, 0, 1], 0), voices[1]]
    assert fvc.compare(plain_f0, *voices).log10_lr > 0
    assert looks_tidied(fused, *sides)
    assert fvc.compare(fused, *sides, verbatim=True).log10_lr < 0


def test_two_low_sides_can_look_tidied_although_neither_does_alone():
    system = fvc.fit(counts(speakers=100, speaker_shape=30.0), "poisson-gamma")
    low, usual = said([1], [2]), said([3], [7])
    assert not looks_tidied(system, low, usual)
    assert looks_tidied(system, low, said([2], [1]))


def test_two_sides_without_any_filled_pause_are_refused_however_short(plain_counts):
    with pytest.raises(fvc.RefusalError, match="Neither side has any filled pause"):
        fvc.compare(plain_counts, said([0], [0], seconds=30), said([0], [0], seconds=20))


def test_cutting_a_tidied_transcript_does_not_hide_it(plain_counts):
    assert looks_tidied(plain_counts, said([2] + [0] * 9, 0), QUESTIONED, known_seconds=60)


def test_40_seconds_without_a_filled_pause_are_ordinary():
    system = fvc.fit(fvc.example("ami-men-120s"), "poisson-gamma", features="um,uh")
    case = fvc.compare(system, said([1, 3], [4, 2]), said([0], [0], seconds=40))
    assert not case.summary["tidied"]
    assert "verbatim" not in notes(case)


def test_a_recognisers_own_file_needs_the_statement(plain_counts, tmp_path):
    words = [
        "um",
        "so",
        "we",
        "uh",
        "went",
        "up",
        "uh",
        "to",
        "the",
        "um",
        "old",
        "mill",
        "uh",
        "and",
        "back",
        "um",
        "again",
        "uh",
        "later",
    ]
    timed = [
        {"word": f" {word}", "start": at, "end": at + 1.0} for at, word in enumerate(words * 3)
    ]
    segment = {"start": 0, "end": len(timed), "text": " ".join(words * 3), "words": timed}
    (path := tmp_path / "call.json").write_text(json.dumps({"segments": [segment]}))
    with pytest.raises(fvc.RefusalError, match=r"recogniser's own format.*--verbatim"):
        fvc.compare(plain_counts, KNOWN, path)
    assert np.isfinite(fvc.compare(plain_counts, KNOWN, path, verbatim=True).log10_lr)
    extracted = fvc.extract_counts(path).table.drop(columns="extraction")
    extracted.to_csv(path := tmp_path / "call.csv", index=False)
    with pytest.raises(fvc.RefusalError, match=r"call\.csv was extracted from a.*--verbatim"):
        fvc.compare(plain_counts, KNOWN, path)
    assert np.isfinite(fvc.compare(plain_counts, KNOWN, path, verbatim=True).log10_lr)
