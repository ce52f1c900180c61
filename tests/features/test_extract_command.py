import argparse
import json

import numpy as np
import pytest

from bayes_fvc.cli import extract
from bayes_fvc.data.files import read_frame
from bayes_fvc.errors import RefusalError
from bayes_fvc.features import f0
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.material import Medium, medium_of
from bayes_fvc.parallel import workers
from tests.features.counting import extract_like

SPEECH = {"Ann": [(0, 4, "um so uh then")]}


def run(*words):
    parser = argparse.ArgumentParser()
    extract.add_parser(parser.add_subparsers())
    args = parser.parse_args(["extract", *map(str, words)])
    return args.run(args)


def test_a_bad_file_is_named_and_the_rest_are_kept(tmp_path, textgrid, text_file, capsys):
    textgrid(SPEECH, "in/007_1.TextGrid")
    text_file("in/008_1.TextGrid", "")
    textgrid(SPEECH, "in/odd.TextGrid")
    output = tmp_path / "out.csv"
    status = run(
        "counts", tmp_path / "in", "--pattern", "{speaker:d}_{occasion}", "-o", output, "--json"
    )
    printed = capsys.readouterr()
    assert status == 1
    assert len(json.loads(printed.out)["failed"]) == 2
    assert "008_1.TextGrid is empty" in printed.err
    assert "odd.TextGrid does not fit" in printed.err
    row = read_frame(output, ("speaker",)).iloc[0]
    assert row[["speaker", "recording", "occasion"]].tolist() == ["007", "007_1", "1"]


def test_nothing_is_written_when_every_file_fails(tmp_path, text_file):
    with pytest.raises(RefusalError, match="is empty"):
        run("counts", text_file("a.eaf", ""), "-o", tmp_path / "out.csv")
    assert not (tmp_path / "out.csv").exists()


def test_an_input_is_never_overwritten(text_file):
    words = text_file("a.csv", "start,end,word\n0,1,um\n")
    with pytest.raises(RefusalError, match="also an input"):
        run("counts", words, "-o", words)


def test_manifest_labels_each_speaker_of_a_file(tmp_path, textgrid, text_file):
    path = textgrid(SPEECH | {"Bob": [(5, 7, "um um")]}, "call.TextGrid")
    manifest = text_file(
        "manifest.csv", "File;Talker;tier;Age;words\ncall.wav;=1e3;Ann;30;9\ncall;张伟;Bob;41;9\n"
    )
    output = tmp_path / "out.xlsx"
    assert (
        run("counts", path, "--manifest", manifest, "--columns", "Talker=speaker", "-o", output)
        == 0
    )
    table = read_frame(output, ("speaker",))
    assert table[["speaker", "um", "age", "words", "manifest_words"]].to_numpy().tolist() == [
        ["=1e3", "1", "30", "4", "9"],
        ["张伟", "2", "41", "2", "9"],
    ]


def test_files_of_one_name_are_told_apart_by_folder(tmp_path, textgrid, text_file):
    paths = [textgrid(SPEECH, f"{folder}/call.TextGrid") for folder in "abc"]
    with pytest.raises(RefusalError, match="would both be"):
        extract_counts(paths)
    assert extract_counts(paths, pattern="{speaker}/{recording}").table["speaker"].tolist() == list(
        "abc"
    )
    manifest = text_file("m.csv", "file,speaker\nb\\call.TextGrid,B\na/call.TextGrid,A\nd/x,D\n")
    result = extract_counts(paths, manifest=manifest)
    assert result.table["speaker"].tolist() == ["A", "B"]
    assert [failure.file for failure in result.failed] == [str(paths[2])]
    assert "d/x" in result.notes[0]


def test_like_copies_a_tables_settings(tmp_path, audio, voice):
    path, first, second = audio(voice(120, 3)), tmp_path / "1.csv", tmp_path / "2.csv"
    run("f0", path, "--ceiling", 400, "--replicate-seconds", 1, "-o", first)
    run("f0", path, "--like", first, "-o", second, "--plots", tmp_path / "plots")
    assert first.read_text() == second.read_text()
    assert (tmp_path / "plots" / "a.png").exists()


def test_processes_give_the_same_table(audio, voice, monkeypatch):
    monkeypatch.setattr(f0, "_BYTES_FOR_PROCESSES", 0)
    paths = [audio(voice(100 * n + 10, 5 + n), name=f"{n}.wav") for n in (1, 2)]
    with workers(jobs=1):
        alone = f0.extract_f0(paths).table
    with workers(jobs=2):
        assert f0.extract_f0(paths).table.equals(alone)
    assert alone["speaker"].tolist() == ["1", "2"]


def test_case_files_are_told_from_tables(textgrid, text_file, listing, audio):
    kinds = {
        textgrid(SPEECH): Medium.TRANSCRIPT,
        text_file("words.csv", "speaker,start,end,word\na,0,1,um\n"): Medium.TRANSCRIPT,
        text_file("talk.txt", "Well, the speaker on the recording said um.\n"): Medium.TRANSCRIPT,
        audio(np.zeros(10)): Medium.SOUND,
        listing([100, 0, 101]): Medium.SOUND,
        text_file("track.csv", "time,f0\n0,100\n"): Medium.SOUND,
    }
    assert {path: medium_of(path) for path in kinds} == kinds
    assert not medium_of(text_file("ours.csv", "speaker,recording,um,words\na,b,1,9\n"))
    assert not medium_of(
        text_file("ours.txt", "speaker\trecording\tmean\tNative language\na\tb\t1\tx\n")
    )
    assert not medium_of(text_file("bare.txt", "um\tuh\tseconds\n1\t2\t60\n"))


def test_case_is_measured_like_its_reference(textgrid, text_file):
    coded = textgrid(SPEECH | {"events": [(1, "click")]}, "reference.TextGrid")
    reference = extract_counts(coded, period_seconds=2, coded_tier="events").table
    settings = reference["extraction"][0]
    case = [textgrid(SPEECH | {"events": [(1, "")]}, f"{side}/a.TextGrid") for side in "xy"]
    table = extract_like(case, "counts", settings)
    assert list(table) == list(reference)
    assert set(table["extraction"]) == {settings}
    assert (len(table), table["recording"].nunique(), table["click"].sum()) == (4, 2, 0)
    with pytest.raises(RefusalError, match="no times"):
        extract_like([text_file("a.txt", "um so")], "counts", "counts v1 by_words=false")
    with pytest.raises(RefusalError, match="cannot be applied"):
        extract_like(text_file("a.Pitch", ""), "f0", settings)
