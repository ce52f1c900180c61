"""A timed transcript of any format says when the speaker talks."""

import json

import pytest

import bayes_fvc as fvc
from bayes_fvc.features.case_files import CaseFiles
from tests.features.counting import srt, vtt

TURNS = [(0, 6, "ANN"), (6, 12, "BO")]
BULLETS = "".join(f"*{who}:\tso . \x15{a * 1000}_{b * 1000}\x15\n" for a, b, who in TURNS)
SEGMENTS = [{"start": a, "end": b, "text": "so", "speaker": who} for a, b, who in TURNS]
FOUND_BESIDE = {
    "a.VTT": vtt([(a, b, f"<v {who}>so") for a, b, who in TURNS]),
    "a.srt": srt([(a, b, f"{who}: so") for a, b, who in TURNS]),
    "a.cha": f"@UTF8\n@Begin\n{BULLETS}@End\n",
    "a.json": json.dumps({"segments": SEGMENTS}),
}
TEXTS = FOUND_BESIDE | {
    "a.csv": "start,end,speaker,text\n0,6,ANN,um so\n6,12,BO,uh yes\n",
    "a.txt": "[00:00 - 00:06] ANN: um so\n[00:06 - 00:12] BO: uh yes\n",
}


@pytest.fixture
def sound(audio, voice):
    return audio(0.05 * voice(110, 6), voice(210, 6))


def hertz(table):
    return table["mean"].tolist()


@pytest.mark.parametrize("name", TEXTS)
def test_a_transcript_picks_the_quieter_voice(tmp_path, sound, text_file, name):
    files = [sound, text_file(name, TEXTS[name])]
    anns = pytest.approx([110], abs=3)
    assert hertz(fvc.extract_f0(files, tier="ann").complete_table()) == anns
    assert hertz(fvc.extract_all(files, tier="ann", evidence="f0").tables["f0"]) == anns
    assert hertz(CaseFiles(files, "ann").measure("f0", "")) == anns
    if name in FOUND_BESIDE:
        assert hertz(fvc.extract_f0(tmp_path, tier="ann").complete_table()) == anns
        assert "several speakers" in fvc.extract_f0(sound).failed[0].message


def test_one_speakers_subtitles_leave_out_the_rest(tmp_path, sound, text_file):
    text_file("elsewhere/a.srt", srt([(0, 6, "um so")]))
    text_file("a.json", '{"device": "phone"}')
    table = fvc.extract_f0(sound, textgrids=tmp_path / "elsewhere").complete_table()
    assert hertz(table) == pytest.approx([110], abs=3)
    assert fvc.extract_f0(sound).complete_table()["seconds"].sum() > 5.8


def test_an_untimed_transcript_cannot_pick_a_voice(audio, voice, text_file):
    sound = audio(voice(110, 6))
    alone = fvc.extract_f0([sound, text_file("a.txt", "um so then")])
    assert hertz(alone.complete_table()) == pytest.approx([110], abs=3)
    both = fvc.extract_f0([sound, text_file("a.txt", "Ann: um so\nBo: yes")], tier="Ann")
    assert "several speakers and no times" in both.failed[0].message
