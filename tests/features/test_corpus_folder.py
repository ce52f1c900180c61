"""From a folder of simulated transcripts and recordings to a case, through `extract all`."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import soundfile

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.errors import RefusalError
from bayes_fvc.features import spoken
from bayes_fvc.features.case_files import CaseFiles
from bayes_fvc.features.register import KINDS
from bayes_fvc.systems.parts import choose_parts
from tests.features.conftest import RATE, _textgrid_text

SPEAKERS, NEW = 18, 2
PAPERS = "poisson-gamma+mvkd"
FEATURES = "um,uh,modal_log_mean"
WORDS = ["the", "a", "and", "to", "it", "we", "so", "that", "was", "in", "house", "road"]


def write_recording(path, rng, um, uh, hertz):
    chances = np.array([um, uh, *[(1 - um - uh) / len(WORDS)] * len(WORDS)])
    words = rng.choice(["um", "uh", *WORDS], 80, p=chances)
    tier = [(place / 4, (place + 1) / 4, word) for place, word in enumerate(words)]
    path.with_suffix(".TextGrid").write_text(_textgrid_text({"words": tier}, short=True))
    time = np.arange(20 * RATE) / RATE
    glide = np.interp(time, np.linspace(0, 20, 60), rng.normal(0, 0.08, 60))
    phase = 2 * np.pi * np.cumsum(hertz * np.exp(glide)) / RATE
    soundfile.write(path.with_suffix(".wav"), 0.3 * np.sin(phase) + 0.1 * np.sin(2 * phase), RATE)


@pytest.fixture(scope="module")
def place(tmp_path_factory):
    """`files/` and `new/` hold recordings, and `corpus/` the tables of the first."""
    place, rng, rows = tmp_path_factory.mktemp("simulated"), np.random.default_rng(3), []
    for speaker in range(SPEAKERS + NEW):
        folder = place / ("files" if speaker < SPEAKERS else "new")
        folder.mkdir(exist_ok=True)
        um, uh, hertz = *rng.uniform(0.05, 0.3, 2), rng.uniform(100, 170)
        for day in (1, 2):
            name = f"s{speaker}_{day}"
            write_recording(folder / name, rng, um, uh, hertz * rng.lognormal(0, 0.04))
            rows.append((f"{name}.wav", f"s{speaker}", f"2020-01-0{day}", "pets", speaker % 9))
    manifest = pd.DataFrame(rows, columns=["file", "speaker", "occasion", "topic", "site"])
    manifest[: 2 * SPEAKERS].to_csv(place / "manifest.csv", index=False)
    command = ["extract", "all", place / "files", "--manifest", place / "manifest.csv"]
    assert run(*command, "--evidence", "counts,f0", "-o", place / "corpus") == 0
    return place


@pytest.fixture(scope="module")
def system(place):
    return fvc.fit(place / "corpus", PAPERS, features=FEATURES)


@pytest.fixture
def reads(monkeypatch):
    paths, read = [], spoken.read_transcript
    monkeypatch.setattr(spoken, "read_transcript", lambda path: paths.append(path) or read(path))
    return paths


def run(*words):
    return main([*map(str, words), "--jobs", "1"])


def test_the_tables_are_those_of_the_single_commands(place):
    files = sorted((place / "files").glob("s0_*"))
    result = fvc.extract_all(files, manifest=place / "manifest.csv")
    counts = fvc.extract_counts(files[::2], manifest=place / "manifest.csv")
    f0 = fvc.extract_f0(files, manifest=place / "manifest.csv")
    pd.testing.assert_frame_equal(result.tables["counts"], counts.table)
    pd.testing.assert_frame_equal(result.tables["f0"], f0.table)
    assert not result.failed
    for table in result.tables.values():
        assert {"occasion", "topic", "site"} <= set(table)


def test_each_transcript_is_read_once_and_a_missing_table_is_explained(place, reads):
    files = sorted((place / "files").glob("s1_*.TextGrid"))
    result = fvc.extract_all(files)
    assert sorted(reads) == files
    assert "needs audio" in result.not_made["f0"]
    with pytest.raises(RefusalError, match="no table of f0"):
        fvc.extract_all(files, evidence="f0")


def test_a_bad_file_costs_only_its_own_rows(place, tmp_path, capsys):
    folder = shutil.copytree(place / "new", tmp_path / "in")
    (folder / "s18_1.wav").write_bytes(b"not a sound")
    command = ["extract", "all", folder, "--pattern", "{speaker}_{recording}", "--json"]
    assert run(*command, "-o", tmp_path / "out") == 1
    result = json.loads(capsys.readouterr().out)
    assert [result["tables"][name]["recordings"] for name in ("counts", "f0")] == [4, 3]
    assert any("f0 lacks 1 of the 4" in note for note in result["notes"])


def test_a_transcript_of_a_conversation_picks_the_voice(tmp_path, audio, voice, text_file):
    sound = audio(voice(110, 8), voice(210, 8), name="ann_1.wav")
    cues = [("00:00.000 --> 00:08.000", "ann"), ("00:08.000 --> 00:16.000", "bo")]
    text = "\n\n".join(["WEBVTT", *(f"{times}\n<v {name}>um so yes" for times, name in cues)])
    transcript = text_file("ann_1.vtt", text + "\n")
    table = fvc.extract_all(tmp_path, pattern="{speaker}_{recording}").tables["f0"]
    assert table["mean"].tolist() == pytest.approx([110], abs=3)
    table = CaseFiles([sound, transcript], "bo").measure("f0", "")
    assert table["mean"].tolist() == pytest.approx([210], abs=5)


def test_a_textgrid_never_serves_another_speakers_file(tmp_path, audio, voice, textgrid):
    textgrid({"words": [(0, 6, "um so")]}, "ann/1.TextGrid")
    (tmp_path / "bo").mkdir()
    for name in ("ann", "bo"):
        audio(voice(110, 9), name=f"{name}/1.wav")
    table = fvc.extract_all(tmp_path, pattern="{speaker}/{recording}").tables["f0"]
    assert table["seconds"].tolist() == pytest.approx([6, 9], abs=0.2)


def test_untimed_transcripts_give_what_they_can(place, text_file):
    files = [place / "new" / "s18_1.TextGrid", text_file("b.txt", "um so we went uh there")]
    assert "--exposure words" in fvc.extract_all(files).failed[0].message
    result = fvc.extract_all(files, exposure="words", evidence="counts,vocabulary")
    assert [table["recording"].nunique() for table in result.tables.values()] == [2, 2]
    assert "each word its own times" in fvc.extract_all(files[1]).not_made["timing"]


def test_a_table_of_the_users_own_is_neither_replaced_nor_hidden(place, tmp_path):
    files = sorted((place / "new").glob("*.TextGrid"))
    for name in ("counts.csv", "f0.csv"):
        (tmp_path / name).write_text("speaker,recording,um\na,1,2\n")
    with pytest.raises(RefusalError, match=r"counts\.csv exists"):
        fvc.extract_all(files, output=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["counts.csv", "f0.csv"]
    notes = fvc.extract_all(files, output=tmp_path, overwrite=True).notes
    assert any("f0.csv was there already" in note for note in notes)
    assert fvc.extract_all(files, output=tmp_path).tables


@pytest.mark.parametrize(
    ("table", "model", "evidence", "expected"),
    [
        ("", None, None, "hierarchical-poisson+hierarchical-ltf0"),
        ("", None, "F0, counts", "hierarchical-poisson+hierarchical-ltf0"),
        ("", None, ["f0"], "hierarchical-ltf0"),
        ("", "mvkd", None, "mvkd"),
        ("", "mvkd", "counts,f0", "mvkd+hierarchical-poisson"),
        ("counts.csv", None, None, "hierarchical-poisson"),
        ("f0.csv", None, None, "hierarchical-ltf0"),
    ],
)
def test_each_table_gets_its_model(place, table, model, evidence, expected):
    assert choose_parts(place / "corpus" / table, model, evidence).spec.name == expected


def test_what_cannot_be_told_is_refused(place, tmp_path):
    with pytest.raises(RefusalError, match="no kind of evidence 'count'"):
        fvc.validate(place / "corpus", evidence="count")
    with pytest.raises(RefusalError, match="no table of f0, only of counts"):
        fvc.validate(place / "corpus" / "counts.csv", evidence="f0")
    with pytest.raises(RefusalError, match="extract all"):
        fvc.validate(place / "files")
    with pytest.raises(RefusalError, match="--model"):
        fvc.validate(pd.DataFrame({"speaker": ["a"], "recording": ["1"], "iron": [0.3]}))
    folder = shutil.copytree(place / "corpus", tmp_path / "corpus")
    shutil.copy(folder / "f0.csv", folder / "F0.tsv")
    with pytest.raises(RefusalError, match="could both be"):
        fvc.validate(folder)


@pytest.mark.parametrize("protocol", ["leave-pair-out", "split"])
def test_the_parts_figures_are_those_of_separate_validations(place, protocol):
    def validated(model, features):
        options = {"features": features, "where": "site!=0", "seconds": 10, "protocol": protocol}
        return fvc.validate(place / "corpus", model, **options).rows[0].summary

    fused = validated(PAPERS, FEATURES)
    alone = [validated("poisson-gamma", "um,uh"), validated("mvkd", "modal_log_mean")]
    assert fused["n_speakers"] == SPEAKERS - 2
    assert [(each["speakers"], each["recordings"]) for each in fused["left_out"]] == [(2, 4)]
    assert [part["evidence"] for part in fused["parts"]] == ["counts", "f0"]
    for part, own, other in zip(fused["parts"], alone, alone[::-1], strict=True):
        assert (part["cllr"], part["cllr_without"]) == pytest.approx((own["cllr"], other["cllr"]))


def test_um_and_uh_count_once_in_a_fusion_and_still_count_alone(place):
    tables = fvc.extract_all(
        place / "files", manifest=place / "manifest.csv", evidence="counts,vocabulary"
    ).tables
    fused = fvc.validate(tables, "poisson-gamma", evidence="counts,vocabulary").rows[0]
    alone = fvc.validate(tables, evidence="vocabulary").rows[0].summary
    counts, vocabulary = fused.summary["parts"]
    assert vocabulary["cllr"] == counts["cllr_without"] == pytest.approx(alone["cllr"])
    system = fvc.fit(tables, "poisson-gamma", evidence="counts,vocabulary")
    new = fvc.extract_all(place / "new", pattern="{speaker}_{recording}", evidence="vocabulary")
    rows = new.tables["vocabulary"]
    sides = [
        fvc.read_table(each).recordings("counts", system.corpus[1].features)
        for each in (rows, rows.assign(um=rows["um"] // 3, uh=rows["uh"] + 5))
    ]

    def change(fit):
        return np.abs(np.subtract(*(fit.score(side, sides[0]).log10_lr for side in sides))).max()

    assert change(system.fits[1]) == 0
    assert change(system.own_fits[1]) > 0.1


def test_rank_sets_the_kinds_beside_their_fusion(place, monkeypatch):
    for name, model in (("counts", "poisson-gamma"), ("f0", "mvkd")):
        monkeypatch.setitem(KINDS, name, replace(KINDS[name], models=(model,)))
    ranking = fvc.rank(place / "corpus", features=FEATURES)
    fused = fvc.validate(place / "corpus", features=FEATURES).rows[0].summary
    expected = {PAPERS: fused["cllr"]} | {part["model"]: part["cllr"] for part in fused["parts"]}
    assert ranking.ranked_by == "cllr"
    assert ranking.summary["cllr"].to_dict() == pytest.approx(expected)


def test_recordings_without_one_kind_are_accounted_for(place, tmp_path):
    folder = shutil.copytree(place / "corpus", tmp_path / "corpus")
    pd.read_csv(folder / "f0.csv").query("speaker != 's3'").to_csv(folder / "f0.csv", index=False)
    shutil.copy(folder / "f0.csv", folder / "pitch.csv")
    summary = fvc.validate(folder, PAPERS, features=FEATURES).rows[0].summary
    assert [(each["speakers"], each["recordings"]) for each in summary["left_out"]] == [(1, 2)]
    notes = " ".join(summary["notes"])
    assert "f0.csv lacks 2 of the 36" in notes
    assert "pitch.csv" in notes
    assert str(tmp_path) not in json.dumps(summary)


def test_a_case_is_the_same_from_files_and_from_folders(place, system, tmp_path, reads):
    known, questioned = (sorted((place / "new").glob(f"s18_{day}.*")) for day in (1, 2))
    case = fvc.compare(system, known, questioned, verbatim=True)
    assert reads == [known[0], questioned[0]]
    for name, files in (("known", known), ("questioned", questioned)):
        fvc.extract_all(files, like=place / "corpus", output=tmp_path / name)
    from_tables = fvc.compare(system, tmp_path / "known", tmp_path / "questioned", verbatim=True)
    assert from_tables.summary["raw_log10_lr"] == pytest.approx(case.summary["raw_log10_lr"])
    assert str(tmp_path) not in json.dumps(from_tables.to_dict())
    with pytest.raises(RefusalError, match="No known file has the system's f0"):
        fvc.compare(system, known[0], questioned)


def test_a_case_measures_only_what_the_system_needs(place):
    system = fvc.fit(place / "corpus", "poisson-gamma", features="um,uh")
    known, questioned = (sorted((place / "new").glob(f"s18_{day}.*")) for day in (1, 2))
    case = fvc.compare(system, known, questioned, verbatim=True)
    assert any("no use for s18_1.wav" in note for note in case.summary["notes"])
    with pytest.raises(RefusalError, match=r"s19_1\.wav has none"):
        fvc.compare(system, [*known, place / "new" / "s19_1.wav"], questioned)


def test_score_takes_a_folder(place, system, tmp_path):
    fvc.extract_all(place / "new", pattern="{speaker}_{recording}", output=tmp_path)
    by_name = fvc.score(system, [tmp_path / "counts.csv", tmp_path / "f0.csv"])
    pd.testing.assert_frame_equal(fvc.score(system, tmp_path), by_name)
    assert len(by_name) == 12
