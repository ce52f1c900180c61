"""Whose words they are, in subtitles and plain text."""

import pytest

from bayes_fvc.features.counts import extract_counts
from tests.features.counting import failure, in_turn, spoken_words, srt, totals, vtt

NAMES = ["Bo Tan (he/him)", "Tan, Bo", "[SPEAKER_01]", "Speaker 2", "07700 900123", "+44 20 7946"]
NAMES += ["Det. Sgt. Bo de Vries Jr.", "Bo's iPhone (2)", "bo tan", "Police officer", "张伟", "I"]
NAMES += ["bo@example.org", "Bo Tan [Acme] | Sales", "He Wei", "You", "Bo - he/him", "ЮЛЯ", "2"]
ANNS = ["um", "i", "went", "then", "home"]


@pytest.mark.parametrize("name", NAMES)
def test_a_name_of_any_shape_keeps_its_turns(text_file, name):
    turns = ["Ann Lee: Um, I went.", f"{name}: Uh, where?", "Ann Lee: Then home.", f"{name}: Uh."]
    for path in (
        text_file("a.vtt", vtt(in_turn(*turns))),
        text_file("a.srt", srt(in_turn(*turns[:3]))),
        text_file("a.txt", "\n".join(turns)),
    ):
        assert spoken_words(path, "Ann Lee") == ANNS
        assert spoken_words(path, name.removeprefix("[").removesuffix("]"))[0] == "uh"
        assert "several speakers" in failure(path)


@pytest.mark.parametrize(
    "said",
    ["He said:", "HE SAID:", "Mum said:", "And then I was like:", "Look:", "The thing is:", "u:m"],
)
def test_speech_before_a_colon_is_no_name(text_file, said):
    cues = in_turn("Ann: Um, so.", f"{said} uh, no.", f"{said.split(':')[0]} um", "Bo: fine.")
    assert totals(text_file("a.srt", srt(cues)), "seconds", "uh", tier="Ann") == [6, 1]
    alone = text_file("b.srt", srt(in_turn("Um, so.", f"{said} uh, no.")))
    assert totals(alone, "seconds", "uh") == [4, 1]


@pytest.mark.parametrize(
    ("turns", "shown"),
    [
        (["Ann: Um.", "then", "Police officer: uh", "Bo: no"], "'Police officer: uh'"),
        (["Ann: Um.", "Man who is driving: uh", "Man who is driving: uh"], "Man who is"),
        (["Um, I went.", "Bo: Uh, where?"], "'Bo: Uh, where?'"),
        (["Ann: Um.", "Ann: So.", "Uh, where?", "Bo: no"], "who says 'Uh, where?'"),
        (["- Um, I went.\n- Uh, where?"], "who says '- Uh, where?'"),
        (["Um, I went.", ">> Uh, where?"], "who says '>> Uh, where?'"),
        (["Ann: Um, I went. Bo: Uh, where?"], "'Bo: Uh, where?'"),
    ],
)
def test_an_unclear_speaker_is_refused_with_the_line(text_file, turns, shown):
    assert shown in failure(text_file("a.srt", srt(in_turn(*turns))), tier="Ann")


@pytest.mark.parametrize(
    "turn",
    [
        "[00:00:0{0}] {name}: {text}",
        "00:00:0{0} {name}: {text}",
        "(00:0{0}) - {name}: {text}",
        "{name} [00:00:0{0}]: {text}",
        "{name} (00:0{0}):\n{text}\n",
        "{name}  0:0{0}\n{text}\n",
        "[{name}] 10:00:0{0}\n{text}\n",
        "00:00:0{0} {name}\n{text}",
        "00:00:0{0}\t{name}\t{text}",
        "{name}\t00:00:0{0}\t{text}",
        "{name}: {text} #00:00:0{0}-5#",
        "[12/03/2024, 10:00:0{0}] {name}: {text}",
        "{0}. {name}: {text}",
        "{0}\t{name}\t{text}",
        "{name}:{text}",
        "{name}\uff1a{text}",
        "{name} : {text}",
        "{name}:\n{text}",
        "**{name}:** {text}",
        "- {name}: {text}",
        ">> {name}: {text}",
        "[{name}] {text}",
        "({name}) {text}",
        "{name} - {text}",
        "{name}\t{text}",
        "{name}\n{text}\n",
        "{name}\n{text}",
    ],
)
def test_untimed_layouts(text_file, turn):
    turns = [("Ann", "um, I went."), ("Bo Tan", "uh, where?"), ("Ann", "Then home.")]
    text = "\n".join(turn.format(n, name=who, text=said) for n, (who, said) in enumerate(turns, 1))
    path = text_file("a.txt", text)
    assert spoken_words(path, "Ann") == ANNS
    assert spoken_words(path, "Bo Tan") == ["uh", "where"]
    assert totals(path, "exposure_words", tier="Ann") == [5]
    assert "several speakers" in failure(path)


@pytest.mark.parametrize(
    "turn",
    [
        "0:0:{0}.0 --> 0:0:{1}.500\n{name}\n{text}",
        "{0}\n00:00:0{0},000 --> 00:00:0{1},500\n{name}: {text}\n",
        "[00:0{0}.000 --> 00:0{1}.500]  [{name}]: {text}",
        "[{0}.00s -> {1}.50s] {name}: {text}",
        "{name} [00:0{0} - 00:0{1}.5]: {text}",
        "0:00:0{0}.000,0:00:0{1}.500\n{name}: {text}\n",
        "tier {name}\t{name}\t00:00:0{0}.000\t{0}.0\t00:00:0{1}.500\t{1}.5\t00:00:01.500\t{text}",
        "{name}\t\t{0}.0\t{1}.5\t1.5\t{text}",
        "{0}.0\t{1}.5\t{name}\t{text}",
        "{0}\t{1}.5\t{name}\t{text}",
        "{0}.0\t{1}.5\t{name}: {text}",
    ],
)
def test_timed_layouts(text_file, turn):
    turns = [(1, "Ann", "um, I went."), (4, "Bo", "uh, where?"), (7, "Ann", "Then home.")]
    text = "\n".join(turn.format(at, at + 1, name=who, text=said) for at, who, said in turns)
    path = text_file("a.txt", text)
    assert spoken_words(path, "Ann") == ANNS
    assert totals(path, "seconds", tier="Ann") == [3]
    assert "several speakers" in failure(path)


@pytest.mark.parametrize(
    ("text", "n_words"),
    [
        ("Um, we met at 10:30 and left.\nI was - well - late.\nYes\nLondon\nYes", 15),
        ("[Music] Um, so\n[Applause] then\n[UM] home", 5),
        ("[00:00:01] Um, so\n[00:00:05] then home [00:00:09]\n0:12\nYes", 5),
        ("Um, see http://example.org\nwe:ll no:: rea:lly", 8),
        ("Yes - um, so\nNo - then", 5),
    ],
)
def test_a_monologue_stays_one_speakers(text_file, text, n_words):
    assert totals(text_file("a.txt", text), "exposure_words") == [n_words]


def test_times_in_an_unknown_layout_are_refused(text_file):
    path = text_file("a.txt", "from;to;who said\nx;0.5;1.5;um\nx;2.0;2.5;uh\n")
    assert "layout that is not known" in failure(path)


@pytest.mark.parametrize("label", ["00:00:0{} {}:", "[00:0{}] {}:", "{1} (00:0{0}):"])
def test_a_subtitles_name_may_come_with_a_time(text_file, label):
    turns = enumerate([("Ann", "um, I went."), ("Bo", "uh, where?"), ("Ann", "Then home.")])
    cues = in_turn(*(f"{label.format(at, name)} {text}" for at, (name, text) in turns))
    assert spoken_words(text_file("a.srt", srt(cues)), "Ann") == ANNS


def test_one_tier_for_several_speakers_is_refused(textgrid):
    assert "'Bo: uh'" in failure(textgrid({"talk": in_turn("Ann: um", "so", "Bo: uh")}))
    assert totals(textgrid({"Ann": in_turn("He said: um", "Look: no", "Mum: uh")}), "um") == [1]


def test_turns_that_run_on_in_one_line(text_file):
    path = text_file("a.txt", "Ann: Um, I went. Bo: Uh? Ann: Then home. Bo: Uh.")
    assert spoken_words(path, "Ann") == ANNS


def test_one_name_however_it_is_spaced_and_others_like_it_are_noted(text_file):
    turns = ["Zoë Lee: um", "Zoe\u0308\u00a0Lee: um", "Zoë Lee (2): um", "Bo Tan (he/him): uh"]
    path = text_file("a.vtt", vtt(in_turn(*turns)))
    result = extract_counts(path, tier="zoë lee")
    assert result.table["um"].sum() == 2
    assert any("'Zoë Lee (2)' was not taken" in note for note in result.notes)
    assert totals(path, "uh", tier="Bo Tan") == [1]


@pytest.mark.parametrize(
    ("turn", "shown"),
    [
        ("Ann: to London. Bo: Uh, why?", "Bo: Uh, why?"),
        ("Ann: home BO: uh why", "BO: uh why"),
        ("Bo: why, Ann: um", "Ann: um"),
        ("Bo; Uh, why?", "Bo; Uh, why?"),
        ("Bo - Uh, why?", "Bo - Uh, why?"),
        ("Ann: Home. Bo - Uh, why?", "Bo - Uh, why?"),
        ("Ann: So. [SPEAKER_TURN] Uh?", "[SPEAKER_TURN] Uh?"),
        ("Problem: um, the car", "Problem: um, the car"),
        ("Snag: Um, the car", "Snag: Um, the car"),
    ],
)
def test_a_turn_that_may_be_anothers_is_refused(text_file, turn, shown):
    lines = ["Bo: Well?", "Ann: Um, I went.", turn, "Bo: So?", "Ann: Then home."]
    assert shown in failure(text_file("a.txt", "\n".join(lines)), tier="Ann")


@pytest.mark.parametrize(
    ("turn", "n_words"),
    [
        ("Ann: I told Bo: no", 9),
        ("Ann: Bo - wait", 7),
        ("Ann: I saw Bo - he left", 10),
        ("Ann: so [Bo: uh] yes", 7),
        ("Solicitor: No comment.", 5),
        ("Cy Tan: No.", 5),
        ("[Cy]: No.", 5),
        ("Bo: Well.\nSnag: the car", 5),
    ],
)
def test_ordinary_uses_of_a_name_are_read(text_file, turn, n_words):
    lines = ["Bo: Well?", "Ann: Um, I went.", turn, "Bo: So?", "Ann: Then home."]
    assert len(spoken_words(text_file("a.txt", "\n".join(lines)), "Ann")) == n_words


def test_subtitles_that_name_every_cue_may_have_a_speaker_of_one_cue(text_file):
    cues = in_turn("Bo: Well?", "Ann: Um, I went.", "Cy: No.", "Bo: So?", "Ann: Then home.")
    assert spoken_words(text_file("a.vtt", vtt(cues)), "Ann") == ANNS


NUMBERED = ["[SPEAKER_00]: Um.", "Uh, where?", "[SPEAKER_01]: Why?", "[SPEAKER_00]: Home."]


@pytest.mark.parametrize(
    ("name", "text", "tier"),
    [
        ("a.srt", srt(in_turn(*NUMBERED)), "SPEAKER_00"),
        ("a.srt", srt(in_turn(*NUMBERED[1:])), "SPEAKER_00"),
        ("a.txt", "\n".join(NUMBERED), "SPEAKER_00"),
        ("a.vtt", vtt(in_turn("<v Ann>Um.", "Uh, where?", "<v Bo>Why?")), "Ann"),
        ("a.vtt", vtt(in_turn("<v Ann>Um. Bo: Uh, where?", "<v Bo>Why?")), "Ann"),
        ("a.csv", "speaker,text\nAnn,Um.\n,'Uh, where?'\n".replace("'", '"'), "Ann"),
        ("a.srt", srt(in_turn("Um. [SPEAKER_TURN]", "Uh, where?")), None),
        ("a.tsv", "start\tend\ttext\n0\t2\tUh, where? [SPEAKER_TURN]\n2\t4\tHome.\n", None),
        ("a.json", '{"transcription": [{"text": "Uh, where?", "speaker_turn_next": true}]}', None),
    ],
)
def test_speech_that_nobody_is_named_for_is_refused(text_file, name, text, tier):
    assert "Uh, where?" in failure(text_file(name, text), tier=tier)


def test_teams_own_lines_are_not_words(text_file):
    turns = "Ann Lee   0:03\nUm, I went.\n\nBo Tan   0:09\nUh.\n\nAnn Lee   0:12\nThen home.\n\n"
    events = "Cy joined the meeting\n\nAnn Lee stopped transcription\n"
    path = text_file("a.txt", f"Ann Lee started transcription\n\n{turns}{events}")
    assert spoken_words(path, "Ann Lee") == ANNS


def table_with(header, cells, texts=("uh where to", "um home", "uh why so", "to eat")):
    rows = (f"{n},{n + 1},{a},{b}" for n, (a, b) in enumerate(zip(cells, texts, strict=True)))
    return "\n".join([f"start,end,{header},text", *rows])


@pytest.mark.parametrize("header", ["role", "Speaker #", "Spkr No."])
def test_a_speakers_column_may_have_another_name(text_file, header):
    path = text_file("a.csv", table_with(header, "1212"))
    assert spoken_words(path, "2") == ["um", "home", "to", "eat"]
    assert "several speakers" in failure(path)


@pytest.mark.parametrize("cells", ["ABAB", "AABB", "0101", ["Ann", "", "Bo", ""]])
def test_a_column_that_takes_turns_is_asked_about(text_file, cells):
    assert "column 'wer'" in failure(text_file("a.csv", table_with("wer", cells)))


@pytest.mark.parametrize(
    ("header", "cells"),
    [("line", "1122"), ("level", [0.5, 0.7, 0.5, 0.7]), ("role", "AAAA"), ("class", "FNFV")],
)
def test_a_tables_other_columns_are_no_speakers(text_file, header, cells):
    path = text_file("a.csv", table_with(header, cells, ["um", "tea", "uh", "go"]))
    assert totals(path, "words") == [4]
