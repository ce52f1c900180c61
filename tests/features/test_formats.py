"""What is a word, and when it was said, in each format."""

import json

import pytest

import bayes_fvc as fvc
from bayes_fvc.errors import RefusalError
from bayes_fvc.features.counts import extract_counts
from bayes_fvc.features.f0 import extract_f0
from bayes_fvc.features.spoken import read_words
from tests.features.counting import (
    extract_like,
    failure,
    from_recogniser,
    in_turn,
    spoken_words,
    srt,
    totals,
    vtt,
)

HIGHLIGHTED = [
    (0, 0.5, "<u>Um,</u> I went"),
    (0.5, 1.5, "Um, I went"),
    (1.5, 2, "Um, <u>I</u> went"),
    (2, 2.5, "Um, I <u>went</u>"),
]
SCROLLED = [
    (0, 1.99, " \num<00:00:00.500><c> i</c><00:00:01.000><c> went</c>"),
    (1.99, 2, "um i went\n "),
    (2, 3.99, "um i went\nuh<00:00:03.000><c> home</c>"),
    (3.99, 4, "uh home\n "),
    (4, 6, "uh home\nuh<00:00:05.000><c> home</c>"),
]
WHISPER = {
    "segments": [
        {
            "start": 0,
            "end": 3,
            "text": " Um, uh-huh, 20 times.",
            "speaker": "SPEAKER_00",
            "words": [
                {"word": " Um,", "start": 0, "end": 0.5},
                {"word": " uh", "start": 1.5, "end": 1.75},
                {"word": "-huh,", "start": 1.75, "end": 2},
                {"word": " 20"},
                {"word": " times.", "start": 2.5, "end": 3},
            ],
        }
    ]
}


def eaf(slots, *tiers, header=""):
    order = "".join(
        f'<TIME_SLOT TIME_SLOT_ID="{name}"' + ("/>" if ms is None else f' TIME_VALUE="{ms}"/>')
        for name, ms in slots.items()
    )
    return (
        f"<ANNOTATION_DOCUMENT><LICENSE>Ours</LICENSE><HEADER><PROPERTY>x</PROPERTY>{header}"
        f"</HEADER><TIME_ORDER>{order}</TIME_ORDER>{''.join(tiers)}</ANNOTATION_DOCUMENT>"
    )


def tier(attributes, *annotations):
    return f"<TIER {attributes}>{''.join(annotations)}</TIER>"


def annotation(kind, attributes, text):
    value = f"<ANNOTATION_VALUE>{text}</ANNOTATION_VALUE>"
    return f"<ANNOTATION><{kind} {attributes}>{value}</{kind}></ANNOTATION>"


def aligned(key, first, last, text):
    slots = f'TIME_SLOT_REF1="{first}" TIME_SLOT_REF2="{last}"'
    return annotation("ALIGNABLE_ANNOTATION", f'ANNOTATION_ID="{key}" {slots}', text)


def referring(key, parent, text, previous=None):
    after = f'PREVIOUS_ANNOTATION="{previous}"' if previous else ""
    attributes = f'ANNOTATION_ID="{key}" ANNOTATION_REF="{parent}" {after}'
    return annotation("REF_ANNOTATION", attributes, text)


def rows(path, *names, **options):
    (words,), _ = read_words(path, **options)
    return words.to_frame()[list(names)].to_numpy().tolist()


@pytest.mark.parametrize("tags", [("<u>", "</u>"), ('<font color="#0f0">', "</font>")])
@pytest.mark.parametrize("name", ["", "[SPEAKER_00]: ", "Ann: "])
def test_a_highlighted_subtitle_counts_once_and_times_its_words(text_file, tags, name):
    cues = [
        (start + shift, end + shift, name + text.replace("<u>", tags[0]).replace("</u>", tags[1]))
        for shift in (0, 2.5)
        for start, end, text in HIGHLIGHTED
    ]
    for path in (text_file("a.srt", srt(cues)), text_file("a.vtt", vtt(cues))):
        assert totals(path, "um", "words", "seconds", "silent_pause") == [2, 6, 3, 2]
        assert rows(path, "word", "start", "end", "own_times")[1] == ["i", 1.5, 2, True]


@pytest.mark.parametrize(
    ("cues", "expected"),
    [
        (SCROLLED, "um i went uh home uh home"),
        (in_turn("um so", "um so\ni went", "i went\nhome"), "um so i went home"),
        (in_turn("a b", "a b\nc", "a b\nc\nd e", "c\nd e\nf"), "a b c d e f"),
        (in_turn("Ann: Um", "Ann: Um I", "Ann: Um I went"), "um i went"),
        (in_turn("<v Ann>um so\ni went", "<v Ann>i went\nhome"), "um so i went home"),
        (in_turn("No.", "No.", "No."), "no no no"),
        (in_turn("<u>No.</u>", "<u>No.</u>"), "no no"),
        (in_turn("<i>um so</i>", "um so"), "um so um so"),
        (in_turn("I", "I went"), "i i went"),
        (
            in_turn("Um", "I was", "I was late", "and", "then", "home"),
            "um i was i was late and then home",
        ),
    ],
)
def test_scrolled_text_counts_once_and_repeated_speech_twice(text_file, cues, expected):
    assert spoken_words(text_file("a.vtt", vtt(cues))) == expected.split()


@pytest.mark.parametrize(("end", "seconds"), [("2.500", 2.5), ("2.5", 2.5), ("2.80", 2.08)])
def test_teams_times_without_zeros(text_file, end, seconds):
    other = "0:0:3.0 --> 0:0:4.120\n<v Bo>Uh.</v>" if end == "2.80" else ""
    path = text_file("a.vtt", f"WEBVTT\n \n0:0:0.0 --> 0:0:{end}\n<v Ann>Um, so.</v>\n\n{other}")
    assert totals(path, "seconds", "um", tier="Ann") == [seconds, 1]


def test_whisper_words_are_joined_and_timed(text_file):
    path = text_file("a.json", json.dumps(WHISPER))
    assert rows(path, "word", "start", "end", "own_times") == [
        ["um", 0, 0.5, True],
        ["uh-huh", 1.5, 2, True],
        ["20", 2, 2.5, False],
        ["times", 2.5, 3, True],
    ]
    corrected = text_file("b.json", json.dumps(WHISPER).replace("20 times", "um, 20 times"))
    assert "has words that its list of 'words' lacks" in failure(corrected)


@pytest.mark.parametrize(
    "content",
    [
        {"segments": [{"start": 1, "end": 3, "text": " Um, so", "words": []}]},
        [{"start": 1, "end": 3, "text": "Um, so"}],
        {"chunks": [{"text": "[UM]", "timestamp": [1, 2]}, {"text": "so", "timestamp": [2, 3]}]},
        {"transcription": [{"offsets": {"from": 1000, "to": 3000}, "text": " Um, so"}]},
        {
            "segments": [{"start": 0, "end": 9, "text": "Um, so"}],
            "words": [{"word": "Um", "start": 1, "end": 2}, {"word": "so", "start": 2, "end": 3}],
        },
    ],
)
def test_the_json_of_whispers_ports(text_file, content):
    assert totals(text_file("a.json", json.dumps(content)), "um", "words", "seconds") == [1, 2, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"name": "x"}', "no list of 'segments'"),
        (json.dumps(WHISPER)[:-9], "cut short"),
        ('{"words": [{"text": "um", "start": 0, "end": 300}]}', "milliseconds"),
    ],
)
def test_other_json_is_refused(text_file, text, message):
    assert message in failure(text_file("a.json", text))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.tsv", 'start\tend\ttext\n0\t1000\t"Um, so\n1000\t2000\ther," \n'),
        ("a.tsv", 'start\tend\ttext\n0\t1\t"Um, so\n1\t2\ther"\n'),
        ("a.csv", "start_ms,end_ms,word\n0,500,[UM]\n500,1000,so\n1000,2000,her\n"),
        ("a.txt", "Start Time\tEnd Time\tText\n00:00:00.000\t00:00:02,000\tum so her\n"),
        ("a.csv", "Begin,End,Label,Type,Speaker\n0,2,um so her,words,s\n1,2,ER,phones,s\n"),
        ("a.csv", "tmin,tier,text,tmax\n0,words,um so her,2\n1,phones,er,2\n"),
        ("a.csv", "start,end,text,tier,speaker\n0,2,um so her,words,s\n1,2,er,phones,s\n"),
    ],
)
def test_word_tables(text_file, name, text):
    assert totals(text_file(name, text), "um", "uh", "words", "seconds") == [1, 0, 3, 2]


def test_utterances_beside_their_words_are_not_counted_again(text_file):
    rows = "begin,end,label,type\n0,1,um,words\n3,4,hi,words\n0,4,um hi,utterances\n"
    assert totals(text_file("a.csv", rows), "words", "seconds") == [2, 2]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("start,end,word,level\n0,2,her,w\n0,1,h,p\n1,2,er,p\n", "same time more than once"),
        ("start,end,word,phone\n0,1,her,h\n1,2,her,er\n", "a row for each phone"),
        ('start,end,text\n0,1,"um so\n1,2,then"\n', "(?s)row 2.*holds later rows"),
        ("start,end,text\n0,1,Ann: um\n1,2,Bo: uh\n", "several speakers"),
        ("start,end,text,spk\n0,1,um,Ann\n1,2,uh,Bo\n", "several speakers"),
        ("start,end,text,tier,speaker\n0,1,um,words,Ann\n1,2,uh,words,Bo\n", "several speakers"),
    ],
)
def test_word_tables_that_would_be_miscounted(text_file, text, message):
    with pytest.raises(RefusalError, match=message):
        extract_counts(text_file("a.csv", text)).complete_table()


@pytest.mark.parametrize(
    ("utterance", "expected"),
    [
        ("&-um I went \x150_1000\x15\n\t&-uh home . \x159000_10000\x15", [2, 5]),
        ("<&-um I \x150_1000\x15 went> [/] I went . \x159000_10000\x15", [2, 5]),
        ('&-um &{l=laughs I &}l=laughs &+w . \x15%snd:"a_1"_500_2000\x15', [1.5, 3]),
        ("&-um [x 2] so . [+ bch] \x150_1000\x15\n%wor:\tum \x150_10\x15 .", [1, 3]),
    ],
)
def test_chat_bullets_time_the_words_before_them(text_file, utterance, expected):
    path = text_file("a.cha", f"@UTF8\n@Begin\n*PAR:\t{utterance}\n@End\n")
    assert totals(path, "seconds", "words") == expected


def test_elan_subdivisions_share_their_parents_time(text_file):
    content = eaf(
        {"start": 1000, "x": None, "y": None, "z": None, "end": 4000},
        tier(
            'TIER_ID="parts" PARENT_REF="timed"',
            aligned("p", "x", "z", "to"),
            aligned("q", "z", "y", "day"),
        ),
        tier('TIER_ID="A" PARTICIPANT="Ann"', aligned("all", "start", "end", "um today home")),
        tier(
            'TIER_ID="timed" PARENT_REF="A"',
            aligned("c", "y", "end", "home"),
            aligned("a", "start", "x", "um"),
            aligned("b", "x", "y", "today"),
        ),
        tier(
            'TIER_ID="symbolic" PARENT_REF="A"',
            referring("f", "all", "home", "e"),
            referring("d", "all", "um"),
            referring("e", "all", "today", "d"),
        ),
    )
    path = text_file("a.eaf", content)
    expected = [["um", 1, 2, False], ["today", 2, 3, False], ["home", 3, 4, False]]
    for name in ("A", "timed", "symbolic"):
        assert rows(path, "word", "start", "end", "own_times", tier=name) == expected
        assert "silent_pause" not in extract_counts(path, tier=name).table
    assert rows(path, "start", "end", tier="parts") == [[2, 2.5], [2.5, 3]]


@pytest.mark.parametrize(
    ("origins", "hertz"),
    [
        ({"my%20call.wav": 2000}, 120),
        ({"film.mp4": 2000, "My%20Call.WAV": None}, 210),
        ({"film.mp4": None, "my%20call.wav": 2000}, 120),
        ({"film.mp4": 2000}, 120),
        ({"film.mp4": 2000, "other.wav": None}, None),
    ],
)
def test_elan_times_start_at_the_recordings_origin(text_file, audio, voice, origins, hertz):
    media = "".join(
        f'<MEDIA_DESCRIPTOR MEDIA_URL="file:///C:/x/{name}"'
        + (f' TIME_ORIGIN="{origin}"/>' if origin else "/>")
        for name, origin in origins.items()
    )
    speech = tier('TIER_ID="A"', aligned("a", "s", "e", "um"))
    text_file("a.eaf", eaf({"s": 0, "e": 2000}, speech, header=media))
    path = audio(voice(210, 2), voice(120, 2), name="my call.wav")
    manifest = text_file("m.csv", "file,speaker,textgrid\nmy call.wav,A,a.eaf\n")
    result = extract_f0(path, manifest=manifest, min_seconds=0.5)
    if hertz is None:
        assert "different offsets" in result.failed[0].message
    else:
        assert result.table["median"].item() == pytest.approx(hertz, rel=0.05)


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.json", json.dumps(WHISPER), True),
        ("a.tsv", "start\tend\ttext\n0\t2000\tSo I went\n", True),
        ("a.csv", "word,start,end,probability\nso,0,1,0.9\n", True),
        ("a.srt", srt(HIGHLIGHTED), True),
        ("a.srt", srt(in_turn("[SPEAKER_00]: So")), True),
        ("a.vtt", vtt(SCROLLED), True),
        ("a.vtt", "WEBVTT\n\n1\n00:00:00.000 --> 00:00:02.000\nAnn Lee: So\n", True),
        ("GMT20240101_Recording.transcript.vtt", vtt(in_turn("So")), True),
        ("a.vtt", "WEBVTT\n\n0:0:0.0 --> 0:0:2.500\n<v Ann>So</v>\n", True),
        (
            "a.vtt",
            "WEBVTT\n\n0c1f9a52-7d3e-4b6a-9e11-5a2b3c4d5e6f/9-0\n"
            "00:00.000 --> 00:02.000\n<v A>So\n",
            True,
        ),
        ("a.txt", "0:0:0.0 --> 0:0:2.820\nAnn\nSo I went\n", True),
        ("a.txt", "[00:00.000 --> 00:02.000]  So I went\n", True),
        ("a.txt", "Ann  0:03\nSo I went\n\nTranscribed by https://otter.ai\n", True),
        ("a.txt", "Ann: So I went\n", False),
        ("a.srt", srt(in_turn("Ann: So <i>I</i> went")), False),
        ("a.vtt", vtt(in_turn("<v Ann>So")), False),
        ("a.csv", "word,start,end\nso,0,1\n", False),
        ("a.csv", "speaker,recording,um\na,b,1\n", False),
        ("a.wav", "RIFF", False),
    ],
)
def test_recognisers_formats_are_known(text_file, name, text, expected):
    path = text_file(name, text)
    assert from_recogniser(path) is expected
    if expected:
        assert "delete filled pauses" in extract_counts(path).notes[-1]


def test_an_older_reference_takes_only_transcripts_that_count_as_they_did(text_file, textgrid):
    old = "counts v1 by_words=false period_seconds=10 max_pause=0.5"
    plain = textgrid({"Ann": [(0, 4, "um so")]})
    assert extract_counts(plain).table["extraction"][0] == old.replace("v1", "v2")
    hesitant = textgrid({"Ann": [(0, 4, "uh, oh yes")]}, "c.TextGrid")
    assert (totals(hesitant, "uh"), totals(hesitant, "uh", like=old)) == ([1], [0])
    for path in (plain, text_file("a.srt", srt(in_turn("Ann: um", "Ann: so")))):
        assert extract_like(path, "counts", old)["extraction"].tolist() == [old]
    for path in (
        textgrid({"Ann": [(0, 4, "[UM] so")]}, "b.TextGrid"),
        text_file("b.srt", srt(HIGHLIGHTED)),
        text_file("c.srt", srt(in_turn("Lee, Ann: um", "Lee, Ann: so"))),
        text_file("b.csv", "begin,end,label,type\n0,2,her,words\n1,2,ER,phones\n"),
        text_file("b.cha", "@Begin\n*A:\tum \x150_1000\x15 so . \x155000_6000\x15\n@End\n"),
    ):
        with pytest.raises(RefusalError, match="fit the system again"):
            extract_like(path, "counts", old)


def test_fillers_in_other_brackets_are_named(textgrid):
    result = extract_counts(textgrid({"Ann": [(0, 4, "(um) so <uh> then")]}))
    assert result.table[["um", "uh"]].sum().tolist() == [0, 0]
    assert "Fillers in brackets (2)" in result.notes[0]


@pytest.mark.parametrize("extract", [fvc.extract_counts, fvc.extract_timing])
def test_a_table_says_which_recordings_are_a_recognisers(text_file, extract):
    typed = text_file("typed.csv", "start,end,word\n0,0.3,um\n0.4,0.6,so\n")
    heard = text_file("heard.csv", "start,end,word,probability\n0,0.3,um,0.9\n0.4,0.6,so,0.8\n")
    both = extract([typed, heard]).complete_table()
    assert both["from_recogniser"].tolist() == ["no", "yes"]
    assert both.columns[-1] == "extraction"
    apart = [extract(path).complete_table() for path in (typed, heard)]
    assert "from_recogniser" not in apart[0]
    assert fvc.read_table(apart).rows["from_recogniser"].eq("yes").tolist() == [True, False]
