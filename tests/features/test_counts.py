import pandas as pd
import pytest
from pympi.Elan import Eaf

from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.transcripts import MAX_TRANSCRIPT_BYTES
from tests.features.counting import failure, totals

ANN = [(1.0, 4.0, "Erm, I was, uh, at the café"), (8.0, 10.0, "Um...yes")]
BOB = [(5.0, 7.0, "Uh-huh, um, um, um")]
CHAT = """@UTF8
@Begin
@Participants:\tANN Participant, BOB Investigator
*ANN:\t&-erm I was &-uh &*BOB:um at the café &=laughs . \x151000_4000\x15
%wor:\term I was uh at the café .
*BOB:\tuh-huh um um um . \x155000_7000\x15
*ANN:\tum \x158000_9000\x15 yes [= um] . \x159000_10000\x15
@End
"""
VTT = """WEBVTT

00:01.000 --> 00:04.000
<v Ann>Erm, I was, <i>uh</i>,
at the café

00:05.000 --> 00:07.000
<v Bob>Uh-huh, um, um, um

00:08.000 --> 00:10.000
<v Ann>Um...yes
"""
SRT = """1
00:00:01,000 --> 00:00:04,000
ANN: Erm, I was, uh,
at the café

2
00:00:05,000 --> 00:00:07,000
BOB: Uh-huh, um, um, um

3
00:00:08,000 --> 00:00:10,000
ANN: Um...yes
"""
WORDS = """Speaker;Onset;Duration;Word
Ann;1,0;3,0;Erm, I was, uh, at the café
Bob;5,0;2,0;um
Ann;8,0;1,0;Um
ANN.;9,0;1,0;yes
"""
PROSE = "Ann: Erm, I was, uh,\nat the café\nBob: um\nAnn: Um...yes\n"


def assert_is_ann(path):
    assert totals(path, "um", "uh", "words", "seconds", tier="ann") == [2, 1, 9, 5]
    assert "several speakers" in failure(path)


@pytest.mark.parametrize("short", [False, True])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_textgrid(textgrid, short, encoding):
    assert_is_ann(textgrid({"Ann": ANN, "Bob": BOB}, short=short, encoding=encoding))


def test_elan(tmp_path):
    document = Eaf()
    for name, segments in {"Ann": ANN, "Bob": BOB}.items():
        document.add_tier(f"{name}-speech", part=name)
        for start, end, text in segments:
            document.add_annotation(f"{name}-speech", int(start * 1000), int(end * 1000), text)
    document.to_file(tmp_path / "a.eaf")
    assert_is_ann(tmp_path / "a.eaf")


@pytest.mark.parametrize(
    ("name", "text"), [("a.cha", CHAT), ("a.vtt", VTT), ("a.srt", SRT), ("a.csv", WORDS)]
)
def test_other_formats(text_file, name, text):
    assert_is_ann(text_file(name, text))


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("UM uhm Erm u:m um- <UNSURE>umm</UNSURE>", {"um": 6, "partial": 0, "repetition": 0}),
        ("uh-huh uh huh uh-oh umbrella her <um> h[er]- (um) {er} ah", {"um": 0, "uh": 0}),
        ("[UM] so [UH], [um] [noise] [summer]", {"um": 2, "uh": 1, "words": 4}),
        ("you know, I mean, y\u2019know", {"you_know": 2, "i_mean": 1, "words": 5}),
        ("well I like sort of kind of likely", {"well": 1, "like": 1, "sort_kind_of": 2}),
        ("I I I w- th[e]- went -- day-to-day", {"repetition": 2, "partial": 2, "words": 7}),
        ("\uff35\uff4d u\u200bm to\u00adday you\u00a0know", {"um": 2, "you_know": 1, "words": 5}),
        ("I do n't xxx know", {"words": 3}),
    ],
)
def test_what_counts(textgrid, text, expected):
    assert totals(textgrid({"Ann": [(0, 5, text)]}), *expected) == list(expected.values())


def test_periods_follow_net_speech(textgrid):
    words = [(0, 1, "um"), (1.5, 2.5, "you"), (2.5, 3, "know"), (4, 5, "uh"), (9, 10.5, "um")]
    table = extract_counts(textgrid({"words": words}), period_seconds=2).table
    assert table["seconds"].tolist() == [2, 2, 1.5]
    assert table["um"].tolist() == [1, 0, 1]
    assert table["uh"].tolist() == [0, 1, 0]
    assert table[["you_know", "silent_pause"]].sum().tolist() == [1, 2]


def test_a_gap_that_holds_anothers_speech_is_no_pause(textgrid):
    path = textgrid({"Ann": [(0, 1, "yes"), (2, 3, "yes")], "Bob": [(1.2, 1.8, "really")]})
    assert totals(path, "silent_pause", "repetition", tier="Ann") == [0, 0]


def test_a_heading_with_no_speaker_is_noted(text_file):
    result = extract_counts(text_file("a.txt", "First meeting\nAnn: um\nBo: uh\n"), tier="Ann")
    assert result.table["exposure_words"].sum() == 1
    assert any("no speaker's name (1)" in note for note in result.notes)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("I um-um went uh-uh-uh home I-I-I think the-the end", [2, 3, 3, 0, 15]),
        ("and-um it's-it's very-very-very um-I", [2, 0, 3, 0, 9]),
        ("th-the b-b-boy I-I- I'm-I'm", [0, 0, 1, 4, 9]),
        ("uh-huh mm-hmm um-hum uh-uh huh-uh uh-oh mm-mm-mm so-so bye-bye", [0, 0, 0, 0, 9]),
        ("fifty-fifty re-read t-test do-er one-on-one ha-ha-ha 1-10 no-nonsense", [0, 0, 0, 0, 8]),
    ],
)
def test_a_hyphen_may_join_a_stumble(textgrid, text, expected):
    path = textgrid({"Ann": [(0, 5, text)]})
    assert totals(path, "um", "uh", "repetition", "partial", "words") == expected


@pytest.mark.parametrize(
    ("labels", "n_words"),
    [
        (["um hi", "pause", "there", "SILENCE"], 3),
        (["um hi", "Pause.", "press pause"], 5),
        (["um", "press", "pause", "now"], 4),
        (["UM", "PRESS", "PAUSE", "NOW"], 4),
        (["um", "PAUSE", "now"], 2),
        (["um", "pause", "so", "pause", "now", "pause"], 3),
    ],
)
def test_a_label_for_a_pause_is_no_word(textgrid, labels, n_words):
    intervals = [(place / 2, place / 2 + 0.5, text) for place, text in enumerate(labels)]
    assert totals(textgrid({"Ann": intervals}), "words") == [n_words]


@pytest.mark.parametrize("said", ["I-I went", "pause"])
def test_what_the_first_version_miscounted_is_not_given_its_label(textgrid, said):
    ordinary = textgrid({"Ann": [(0, 2, "um a so-so pause")]})
    like = extract_counts(ordinary).table["extraction"][0].replace("v2", "v1")
    assert totals(ordinary, "words", like=like) == [4]
    with pytest.raises(RefusalError, match="earlier version"):
        extract_counts(textgrid({"Ann": [(0, 2, "um so"), (2, 4, said)]}), like=like)


def test_phone_tiers_are_never_counted(textgrid):
    phones = [(0, 0.1, "HH"), (0.1, 0.2, "ER")]
    path = textgrid({"Ann - phones": phones, "Ann - words": [(0, 0.2, "her")]})
    assert totals(path, "uh", "words") == totals(path, "uh", "words", tier="Ann") == [0, 1]
    assert "holds phones" in failure(path, tier="Ann - phones")


def test_look_alikes_are_named_and_can_be_counted(textgrid):
    path = textgrid({"Ann": [(0, 5, "ah so ah then ah um")]})
    plain, respelt = extract_counts(path), extract_counts(path, count_as={"ah": "uh"})
    assert "'ah' (3)" in plain.notes[0]
    assert respelt.table["uh"].sum() == 3
    assert not respelt.notes
    with pytest.raises(RefusalError, match="same settings"):
        read_table([plain.table, respelt.table.assign(recording="b")])


def test_lexicon_replaces_english_and_travels_with_the_table(textgrid, text_file):
    lexicon = text_file("x.toml", '[features]\num = ["Ähm"]\nnage = ["那个"]\n')
    path = textgrid({"Ann": [(0, 5, "ähm um well 我那个那个")]})
    table = extract_counts(path, lexicon=lexicon).table
    assert table[["um", "nage"]].sum().tolist() == [1, 2]
    assert "well" not in table
    assert extract_counts(path, like=table["extraction"][0]).table.equals(table)


@pytest.mark.parametrize(
    "content",
    ["um = [", 'um = ["a"]', '[features]\num = "a"', '[features]\num = ["a"]\nuh = ["a"]'],
)
def test_bad_lexicon_is_refused(textgrid, text_file, content):
    with pytest.raises(RefusalError, match=r"x\.toml"):
        extract_counts(textgrid({"Ann": ANN}), lexicon=text_file("x.toml", content))


def test_coded_labels_get_a_column_in_every_recording(textgrid):
    first = textgrid({"Ann": ANN, "events": [(0.5, "Click"), (9.5, "click"), (9.6, "um")]})
    second = textgrid({"Ann": ANN, "events": [(1, 2, "prolongation")]}, "b.TextGrid")
    table = extract_counts([first, second], coded_tier="events", period_seconds=3).table
    assert table["click"].tolist() == [1, 1, 0, 0]
    assert table["prolongation"].tolist() == [0, 0, 1, 0]
    assert table["coded_um"].tolist() == [0, 1, 0, 0]


def test_untimed_transcripts_use_words_and_never_join_timed_ones(textgrid, text_file):
    untimed, timed = text_file("b.txt", PROSE), textgrid({"Ann": ANN})
    table = extract_counts(untimed, tier="Ann", period_words=5).table
    assert table["exposure_words"].tolist() == [5, 4]
    assert "seconds" not in table
    assert "--exposure words" in failure([timed, untimed], tier="Ann")
    assert totals([timed, untimed], "um", "exposure_words", tier="Ann", exposure="words") == [4, 18]


def test_an_untimed_utterance_brings_its_time_with_its_fillers(text_file):
    path = text_file("a.cha", CHAT.replace("@End", "*ANN:\tum no .\n@End"))
    result = extract_counts(path, tier="ANN")
    assert result.table["um"].sum() == 3
    assert result.table["seconds"].sum() == pytest.approx(5 * 11 / 9)
    assert "no times" in result.notes[0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.TextGrid", "", "is empty"),
        ("a.TextGrid", VTT, "cannot be read as a TextGrid"),
        ("a.eaf", "<ANNOTATION_DOCUMENT>", "cannot be read as an ELAN"),
        ("a.cha", CHAT[:-30], "no @End"),
        ("a.vtt", SRT, "cannot be read as a WebVTT"),
        ("a.vtt", VTT[:-25], "cut short"),
        ("a.vtt", "WEBVTT\n", "no transcribed speech"),
        ("a.srt", SRT[:-25], "cut short"),
        ("a.csv", "start,end,word\n0,300,um\n", "milliseconds"),
        ("a.csv", "start,end,word\n2,1,um\n", "must end after"),
        ("a.csv", "speaker,recording,um\na,b,1\n", "no column 'word'"),
        ("a.wav", "RIFF", "not a transcript"),
    ],
)
def test_bad_files_are_named(text_file, name, text, message):
    assert message in failure(text_file(name, text))


@pytest.mark.parametrize("short", [False, True])
def test_textgrid_cut_between_intervals_is_refused(textgrid, short):
    path = textgrid({"Ann": ANN}, short=short)
    path.write_bytes(b"".join(path.read_bytes().splitlines(keepends=True)[: -3 if short else -4]))
    assert "cut short" in failure(path)


def test_oversized_transcript_is_refused(tmp_path):
    with (tmp_path / "a.eaf").open("wb") as file:
        file.truncate(MAX_TRANSCRIPT_BYTES + 1)
    assert "limit" in failure(tmp_path / "a.eaf")


def test_table_is_one_that_models_read(textgrid):
    table = extract_counts(textgrid({"Ann": ANN})).table
    recordings = read_table(table).recordings("counts")
    assert len(recordings.features) == 10
    assert recordings.duration.tolist() == [5]
    assert pd.api.types.is_integer_dtype(table["um"])
