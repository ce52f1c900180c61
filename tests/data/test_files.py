import datetime
import zipfile

import pandas as pd
import pytest
import xlsxwriter

from bayes_fvc.data import files
from bayes_fvc.data.files import read_frame, write_frame
from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError

KEY = ("speaker", "recording")
CLEAN = "speaker,recording,mean\n007,a,116.5\nNA,b,-0.25\n"
ROWS = [["007", "a", "116.5"], ["NA", "b", "-0.25"]]
IDS = ["007", "1e3", "NA", "张伟", "=1+1", "+44", "-5", "@a", "'=b", "'c", "1,5", "{=1}", 'a"b']


def read(tmp_path, content, columns=None, name="table.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_frame(path, KEY, columns)


def workbook(path, **sheets):
    with xlsxwriter.Workbook(path, {"default_date_format": "dd/mm/yyyy"}) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return path


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace("5\n", "5,\n"),
        CLEAN.replace("\n", "\n\n  \n,,\n"),
        CLEAN.replace("speaker,recording", "Speaker, RECORDING"),
        "F0 by speaker and recording, 2024\n\n" + CLEAN,
        '"A title\nin two lines",,\n' + CLEAN,
        "sep=;\n" + CLEAN.replace(",", ";"),
        'speaker,recording,mean\n007,a,"116,5"\nNA,b,"-0,25"\n',
        '"","speaker","recording","mean"\n"1","007","a",116.5\n"2","NA","b",-0.25\n',
        '"speaker" "recording" "mean"\n"1" "007" "a" 116.5\n"2" "NA" "b" -0.25\n',
    ],
)
def test_ways_of_saving_give_the_clean_table(tmp_path, content):
    frame = read(tmp_path, content)
    assert list(frame) == ["speaker", "recording", "mean"]
    assert frame.to_numpy().tolist() == ROWS


def test_index_is_the_row_in_the_file(tmp_path):
    frame = read(tmp_path, "Title\n\nspeaker,recording\na,1\n\n \nb,2\n")
    assert frame.index.tolist() == [4, 7]


def test_decimal_commas_leave_ids_and_prose_alone(tmp_path):
    frame = read(tmp_path, "speaker;recording;note;sd\n1,5;1.234;well, yes;1,234\n")
    assert frame.iloc[0].tolist() == ["1,5", "1.234", "well, yes", "1.234"]


def test_accents_have_one_spelling(tmp_path):
    frame = read(tmp_path, "speaker,recording\nJose\u0301,1\nJos\u00e9,2\n")
    assert frame["speaker"].nunique() == 1


@pytest.mark.parametrize("encoding", ["cp1252", "utf-8", "utf-8-sig", "utf-16", "utf-32"])
@pytest.mark.parametrize("name", ["Müller", "Hélène", "Søren", "João", "O\u2019Neil", "Åsa", "é"])
def test_accented_names_are_read_as_excel_saves_them(tmp_path, name, encoding):
    frame = read(tmp_path, f"speaker;recording\r\n{name};1\r\n".encode(encoding))
    assert frame["speaker"].tolist() == [name]


def test_spaces_that_look_alike_make_one_speaker(tmp_path):
    names = ["Ann Lee", "Ann\u00a0Lee", "Ann\u202fLee\u00a0", "Ann  Lee", "\u200bAnn Lee\ufeff"]
    given = pd.DataFrame({"speaker": names, "recording": list("abcde")})
    assert set(read(tmp_path, given.to_csv(index=False))["speaker"]) == {"Ann Lee"}
    assert set(read_table(given).rows["speaker"]) == {"Ann Lee"}


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (['"Uh, home.', 'Now," he said.'], ['"Uh, home.', 'Now," he said.']),
        (['"Uh, home.', 'Now."'], ['"Uh, home.', 'Now."']),
        (['"a ""b"""', '"c"'], ['a "b"', "c"]),
        (['"two\nlines"', '"a\ttab"'], ["two\nlines", "a tab"]),
    ],
)
def test_quotes_in_tsv_join_no_rows(tmp_path, cells, expected):
    content = "speaker\trecording\tnote\n" + "".join(f"a\tb\t{cell}\n" for cell in cells)
    assert read(tmp_path, content)["note"].tolist() == expected


def test_columns_are_renamed_and_find_the_header(tmp_path):
    content = "Study,one\nTalker ID,File,mean\n007,a,1\n"
    frame = read(tmp_path, content, {"talker id": "speaker", "FILE": "recording"})
    assert frame.to_dict("list") == {"speaker": ["007"], "recording": ["a"], "mean": ["1"]}
    with pytest.raises(RefusalError, match="Did you mean 'mean'"):
        read(tmp_path, CLEAN, {"maen": "median"})


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "is empty"),
        (b" \n\n", "is empty"),
        (b"RIFF\x00\x01\x02\x00WAVE\x00", "binary"),
        ("speaker,recording\nИлья,1\n".encode("cp1251"), "line 2.*UTF-8"),
        ("speaker,recording\nZoë,1\n".encode() + "Zoë,2\n".encode("cp1252"), "line 2.*UTF-8"),
        (CLEAN.encode("utf-16")[:-1], "binary"),
        (CLEAN + "c,", "row 4.*cut short"),
        (CLEAN + 'c,d,"1\ne,f,2\n', "row 4.*never closed"),
        (CLEAN.replace(".", ","), "row 2.*4 cells"),
        ('speaker,recording,words\na,b,"1,234"\n', "row 2, column 'words'.*thousands"),
        ("speaker;recording;words;sd\na;b;1.234;2,5\n", "'1.234'.*thousands"),
        ("speaker,recording,um,UM\na,b,1,2\n", "more than one column.*'um'"),
    ],
)
def test_bad_text_is_refused(tmp_path, content, message):
    with pytest.raises(RefusalError, match=message):
        read(tmp_path, content)


@pytest.mark.parametrize("name", ["table.xlsx", "table.parquet"])
def test_wrong_format_is_refused(tmp_path, name):
    with pytest.raises(RefusalError, match="cannot be read as"):
        read(tmp_path, CLEAN, name=name)


def test_missing_and_oversized_files_are_refused(tmp_path):
    path = tmp_path / "table.csv"
    with pytest.raises(RefusalError, match="does not exist"):
        read_frame(path, KEY)
    with path.open("wb") as file:
        file.truncate(files.MAX_TABLE_BYTES + 1)
    with pytest.raises(RefusalError, match="limit"):
        read_frame(path, KEY)


def test_workbook_cells_read_as_shown(tmp_path):
    rows = [["Title"], [], ["Speaker", "Recording", "Occasion", "mean"]]
    rows.append(["007", 12, datetime.date(2024, 1, 31), 116.5])
    frame = read_frame(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=rows), KEY)
    assert frame.loc[4].tolist() == ["007", "12", "2024-01-31", "116.5"]
    with pytest.raises(RefusalError, match="more than one sheet"):
        read_frame(workbook(tmp_path / "b.xlsx", men=rows, women=rows), KEY)


def test_parquet_ids_become_text(tmp_path):
    saved = {"speaker": [7], "recording": [1.0], "occasion": pd.to_datetime(["2024-01-31"])}
    pd.DataFrame(saved | {"mean": [1.5]}).set_index("speaker").to_parquet(tmp_path / "a.parquet")
    assert read_frame(tmp_path / "a.parquet", KEY).loc[1].to_dict() == {
        "speaker": "7",
        "recording": "1",
        "occasion": "2024-01-31",
        "mean": 1.5,
    }


@pytest.mark.parametrize("suffix", [".csv", ".tsv", ".xlsx", ".parquet"])
def test_ids_survive_a_round_trip(tmp_path, suffix):
    path = tmp_path / f"table{suffix}"
    write_frame(pd.DataFrame({"speaker": IDS, "recording": IDS, "skew": -0.5}), path)
    frame = read_frame(path, KEY)
    assert frame["speaker"].tolist() == frame["recording"].tolist() == IDS
    assert (frame["skew"].astype(float) == -0.5).all()


def test_no_cell_is_written_as_a_formula(tmp_path):
    frame = pd.DataFrame({"speaker": ["=1+1", "{=1}"], "=note": ["@x", "-1.5"], "skew": -0.5})
    write_frame(frame, tmp_path / "a.csv")
    lines = (tmp_path / "a.csv").read_text().splitlines()
    assert lines == ["speaker,'=note,skew", "'=1+1,'@x,-0.5", "{=1},-1.5,-0.5"]
    write_frame(frame, tmp_path / "a.xlsx")
    with zipfile.ZipFile(tmp_path / "a.xlsx") as book:
        assert b"<f" not in book.read("xl/worksheets/sheet1.xml")


def test_unknown_output_format_is_refused(tmp_path):
    with pytest.raises(RefusalError, match=r"\.csv"):
        write_frame(pd.DataFrame({"speaker": ["a"]}), tmp_path / "table.json")
