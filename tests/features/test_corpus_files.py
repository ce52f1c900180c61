"""A corpus as one word table, or as a folder."""

import io
import json
import os
import sys

import pytest

from bayes_fvc.cli.main import main
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.f0 import extract_f0
from tests.features.counting import extract_like, failure, spoken_words, totals

CORPUS = """speaker,recording,word,start,end,occasion,stress
007,r1,um,0,1,May,0
007,r1,yes,1,2,May,1
Bo,r1,uh,2.2,2.8,May,0
007,r1,yes,3,4,May,0
007,r2,yes,1,2,June,0
007,r2,yes,3,4,June,1
Cy,r3,um,2.2,2.8,July,0
"""
SPEECH = {"Ann": [(0, 2, "um so")]}


def rows(result, *names):
    return result.complete_table()[["speaker", "recording", *names]].to_numpy().tolist()


def test_every_speaker_of_every_recording_is_counted(text_file):
    result = extract_counts(text_file("words.csv", CORPUS))
    # Bo's word ends the turn in r1. Cy speaks at that time too, but not in r2.
    assert rows(result, "occasion", "um", "seconds", "repetition", "silent_pause") == [
        ["007", "r1", "May", 1, 3, 0, 0],
        ["Bo", "r1", "May", 0, 0.6, 0, 0],
        ["007", "r2", "June", 0, 2, 1, 1],
        ["Cy", "r3", "July", 1, 0.6, 0, 0],
    ]
    assert "stress" not in result.table
    assert not result.notes


def test_tier_keeps_one_speaker(text_file):
    path = text_file("words.csv", CORPUS)
    assert rows(extract_counts(path, tier="007")) == [["007", "r1"], ["007", "r2"]]
    assert "no tier or speaker 'Di'" in failure(path, tier="Di")


def test_a_manifest_names_recordings(text_file):
    path = text_file("words.csv", CORPUS.replace("word,", "Spelling,"))
    manifest = text_file("m.csv", "Call,speaker,sex\nr1,Bo,M\nr1,007,F\nr3,Di,F\nr9,Ed,M\n")
    columns = {"Call": "recording", "Spelling": "word"}
    result = extract_counts(path, manifest=manifest, columns=columns)
    assert result.table[["speaker", "recording", "sex", "uh"]].to_numpy().tolist() == [
        ["Bo", "r1", "M", 1],
        ["007", "r1", "F", 0],
    ]
    assert "row 4: recording 'r3'" in result.failed[0].message
    assert "chooses 2" in result.notes[0]
    assert "r9" in result.notes[1]
    with pytest.raises(RefusalError, match="no column 'Day'"):
        extract_counts(path, manifest=manifest, columns=columns | {"Day": "condition"})


def test_voices_that_are_only_numbered_need_a_manifest(text_file):
    path = text_file("words.csv", CORPUS.replace("007", "SPEAKER_00"))
    with pytest.raises(RefusalError, match="may be many people"):
        extract_counts(path)
    manifest = text_file(
        "m.csv", "file,speaker,tier\nr1.wav,Ann,SPEAKER_00\nr2.wav,Di,SPEAKER_00\n"
    )
    assert rows(extract_counts(path, manifest=manifest), "um") == [
        ["Ann", "r1", 1],
        ["Di", "r2", 0],
    ]


def test_a_table_that_names_no_speakers_needs_one_for_each_recording(text_file):
    path = text_file("words.csv", "recording,word\nr1,um\nr2,uh\n")
    with pytest.raises(RefusalError, match="whose words"):
        extract_counts(path)
    manifest = "recording,speaker\nr1,Ann\nr2,Bo\n"
    assert totals(path, "um", "exposure_words", manifest=text_file("m.csv", manifest)) == [1, 2]
    with pytest.raises(RefusalError, match="rows 3 and 4 would have the same words"):
        extract_counts(path, manifest=text_file("m.csv", manifest + "r2,Cy\n"))


def test_a_table_of_one_recording_can_be_labelled_as_a_file(text_file):
    path = text_file("ann_1.csv", CORPUS[: CORPUS.index("007,r2")])
    assert rows(extract_counts(path)) == [["007", "r1"], ["Bo", "r1"]]
    named = extract_counts(path, pattern="{speaker}_{recording}", tier="007")
    listed = text_file("m.csv", "file,speaker,recording,tier\nann_1.csv,ann,1,007\n")
    assert rows(named) == rows(extract_counts(path, manifest=listed)) == [["ann", "1"]]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("Bo,r1", ",r1", "row 4, column 'speaker'"),
        ("Bo,r1", "Bo,", "row 4, column 'recording'"),
        ("3,4,June", "3,4,May", "more than one occasion"),
        ("3,4,June", "4,3,June", "Recording 'r2'"),
    ],
)
def test_a_bad_row_is_named(text_file, old, new, message):
    assert message in failure(text_file("words.csv", CORPUS.replace(old, new)))


def test_a_case_never_pools_a_tables_speakers(text_file):
    path = text_file("words.csv", CORPUS)
    for read in (spoken_words, lambda path: extract_like(path, "counts", "")):
        with pytest.raises(RefusalError, match="several speakers"):
            read(path)
    assert spoken_words(path, "Bo") == ["uh"]
    assert extract_like(path, "counts", "", "007")["recording"].tolist() == ["r1", "r2"]


def test_a_folder_names_what_it_passes_over(tmp_path, textgrid, text_file):
    draft = json.dumps({"segments": [{"start": 0, "end": 1, "text": "uh"}]})
    textgrid(SPEECH, "in/a.TEXTGRID")
    textgrid(SPEECH, "elsewhere/b.TextGrid")
    (tmp_path / "in/linked").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "in/loop").symlink_to(tmp_path / "in")
    text_file("in/c.json", draft)
    skipped = {"a.json": draft, "meta.json": "{}", "d.txt": "um", "e.docx": "x", "._a.eaf": "x"}
    for name, text in skipped.items():
        text_file(f"in/{name}", text)
    result = extract_counts(tmp_path / "in")
    assert sorted(result.complete_table()["speaker"]) == ["a", "b", "c"]
    (note,) = [note for note in result.notes if "Passed over" in note]
    assert all(name in note for name in skipped)


@pytest.mark.parametrize("way", ["beside", "folder", "manifest"])
def test_a_companion_is_found_in_any_case_or_form(tmp_path, textgrid, text_file, audio, voice, way):
    audio(voice(120, 2), voice(210, 2), name="CAF\u00c9.WAV")
    textgrid(SPEECH, ("" if way == "beside" else "grids/") + "cafe\u0301.textgrid")
    text_file("notes.pdf", "x")
    options = {"textgrids": tmp_path / "grids"} if way == "folder" else {}
    if way == "manifest":
        listed = "file,speaker,textgrid\ncafe\u0301.wav,Ann,Grids\\Caf\u00e9.TextGrid\n"
        options = {"manifest": text_file("m.csv", listed)}
    result = extract_f0(tmp_path, min_seconds=0.5, **options)
    assert result.complete_table()["mean"].item() == pytest.approx(120, rel=0.05)
    assert "given: notes.pdf. To read" in " ".join(result.notes)


@pytest.mark.skipif(sys.platform != "linux", reason="needs names that differ only in case")
def test_names_that_differ_only_in_case(tmp_path, textgrid, text_file, audio, voice):
    paths = [textgrid(SPEECH, f"{name}.TextGrid") for name in ("Call", "call")]
    manifest = text_file("m.csv", "file,speaker\ncall,b\nCall,a\n")
    assert rows(extract_counts(paths, manifest=manifest)) == [["a", "Call"], ["b", "call"]]
    with pytest.raises(RefusalError, match="could both be"):
        extract_f0(audio(voice(120, 2), name="CALL.wav"))
    assert totals(textgrid(SPEECH, os.fsdecode(b"caf\xe9.TextGrid")), "um") == [1]


def test_redirected_output_is_utf8(tmp_path, textgrid, monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), encoding="cp1252", write_through=True)
    monkeypatch.setattr(sys, "stdout", output)
    path, table = textgrid(SPEECH, "Řeka.TextGrid"), str(tmp_path / "Řeka.csv")
    assert main(["extract", "counts", str(path), "-o", table, "--json"]) == 0
    assert json.loads(output.buffer.getvalue().decode())["table"] == table
