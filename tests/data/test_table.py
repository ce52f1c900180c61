"""Tables are checked on the way in, and selections account for what they leave out."""

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.data.recordings import Recordings
from bayes_fvc.systems.corpus import prepare
from bayes_fvc.systems.specs import resolve

GOOD = """speaker,recording,period,seconds,um,uh,age,sex
007,a,1,60,1,2,31,M
007,a,2,60,3,4,31,M
007,b,1,60,5,6,31,M
7,a,1,60,7,8,45,F
7,a,2,60,9,10,45,F
7,a,3,20,11,12,45,F
"""


@pytest.fixture
def written(tmp_path):
    def write(text=GOOD, name="counts.csv"):
        (tmp_path / name).write_text(text)
        return tmp_path / name

    return write


def selected(path, **selection):
    return prepare(resolve("poisson-gamma"), path, **selection)


def test_ids_are_text_and_only_known_names_are_default_features(written):
    recordings = fvc.read_table(written()).recordings("counts")
    assert recordings.speaker.tolist() == ["007", "007", "7"]
    assert recordings.features == ("um", "uh")
    assert recordings.duration.tolist() == [120, 60, 140]


def test_a_sum_of_columns_is_one_feature(written):
    recordings = fvc.read_table(written()).recordings("counts", "UM+uh,age")
    assert recordings.values[:2].tolist() == [[3, 31], [7, 31]]


def test_periods_last_a_minute_unless_the_table_says_otherwise():
    frame = pd.DataFrame({"speaker": [1, 1], "recording": [1, 1], "um": [0, 2]})
    assert fvc.read_table(frame).recordings("counts").duration.tolist() == [120]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("007,b,1,60,5", "007,b,1,60,-5", "row 4, column 'um': '-5' is not a count"),
        ("007,b,1,60,5", "007,b,1,60,5.5", "row 4, column 'um': '5.5' is not a count"),
        ("007,b,1,60,5", "007,b,1,60,", "row 4, column 'um': the cell is empty"),
        ("007,b,1,60,5", "007,b,1,60,NA", "row 4, column 'um': 'NA' is not a number"),
        ("007,b,1,60,5", "007,b,1,60,inf", "row 4, column 'um': 'inf' is not a number"),
        ("007,b,1,60", "007,b,1,0", "row 4, column 'seconds': '0' is not above zero"),
        ("007,b,1", "007,a,2.0", "row 4, column 'period': '2.0' repeats an earlier row"),
        ("007,b,1", ",b,1", "row 4, column 'speaker': the cell is empty"),
        ("speaker,", "talker,", "has no column 'speaker'.*--columns"),
        ("um,uh,age", "a,b,age", "has no column of counts with a known name"),
    ],
)
def test_a_fault_is_named_with_its_file_and_place(written, old, new, message):
    with pytest.raises(fvc.RefusalError, match=rf"counts\.csv,? {message}"):
        selected(written(GOOD.replace(old, new)))


@pytest.mark.parametrize(
    ("selection", "message"),
    [
        ({"features": "umm"}, "no column 'umm'. Did you mean 'um'"),
        ({"features": "um,um+uh"}, "use 'um' twice"),
        ({"features": "seconds"}, "cannot be a feature"),
        ({"where": "gender=M"}, "no column 'gender'"),
        ({"where": "sex=X"}, "No row .* has sex=X. Column 'sex' has: M, F"),
        ({"where": "sex"}, "is not a test"),
        ({"where": "sex>3"}, "compares numbers"),
        ({"seconds": 30}, "leaves no recording.*whole rows"),
        ({"seconds": 0}, "above zero"),
    ],
)
def test_an_impossible_selection_is_refused(written, selection, message):
    with pytest.raises(fvc.RefusalError, match=message):
        selected(written(), **selection)


@pytest.mark.parametrize(
    ("where", "speakers"),
    [
        ("sex=m", ["007"]),
        ("sex!=M", ["7"]),
        ("age>=45", ["7"]),
        ("age=31.0", ["007"]),
        ("speaker=7", ["7"]),
        ({"sex": ["M", "F"]}, ["007", "7"]),
    ],
)
def test_where(written, where, speakers):
    assert selected(written(), where=where).corpus[0].speakers.tolist() == speakers


def test_selections_say_what_they_left_out(written):
    prepared = selected(written(), where="sex=M", seconds=120)
    assert [(each.speakers, each.recordings) for each in prepared.left_out] == [(1, 1), (0, 1)]
    assert "without sex=M" in str(prepared.left_out[0])
    assert "under 120 s" in str(prepared.left_out[1])


def test_seconds_keeps_whole_rows_from_the_start(written):
    assert selected(written(), seconds=130).corpus[0].values[:, 0].tolist() == [7, 9]


def test_a_recording_has_one_condition():
    frame = pd.DataFrame({"speaker": "a", "recording": "1", "condition": ["call", "read"], "um": 1})
    with pytest.raises(fvc.RefusalError, match=r"row 2.*second condition"):
        fvc.read_table(frame)


@pytest.mark.parametrize(
    "occasions",
    [
        ("2", "10"),
        ("2023-12-31", "2024-1-2"),
        ("31.12.2023", "02.01.2024"),
        ("12/31/23", "1/2/24"),
        ("30 Apr 2024", "1 Aug 2024"),
        ("day 9", "Day 10"),
    ],
)
def test_occasions_are_ordered_in_time(occasions):
    frame = pd.DataFrame({"speaker": "a", "recording": ["z", "b"], "occasion": occasions, "um": 1})
    assert fvc.read_table(frame[::-1]).recordings("counts").recording.tolist() == ["z", "b"]


def test_dates_whose_order_depends_on_the_reading_are_refused():
    frame = pd.DataFrame(
        {"speaker": "a", "recording": ["x", "y"], "occasion": ["01/02/2024", "02/01/2024"], "um": 1}
    )
    with pytest.raises(fvc.RefusalError, match="day/month or month/day"):
        fvc.read_table(frame)


def test_several_tables_stack_but_may_not_repeat_a_row(written):
    first = written()
    other = written(GOOD.replace("007", "8").replace("\n7,", "\n9,"), "more.csv")
    assert len(fvc.read_table([first, other]).recordings("counts").speakers) == 4
    with pytest.raises(fvc.RefusalError, match="repeats an earlier row"):
        fvc.read_table([first, first])


def test_tables_without_period_numbers_may_not_share_a_recording():
    frame = pd.DataFrame({"speaker": "a", "recording": "x", "um": [1, 2]})
    with pytest.raises(fvc.RefusalError, match="recording 'x' of 'a'"):
        fvc.read_table([frame, frame])


def test_timed_and_untimed_tables_never_mix(written):
    untimed = written(GOOD.replace("seconds", "exposure_words").replace("7", "8"), "words.csv")
    with pytest.raises(fvc.RefusalError, match="same kind of exposure"):
        fvc.read_table([written(), untimed])


def test_recordings_survive_xarray_and_a_frame():
    recordings = fvc.example("ami").recordings("counts")
    for again in (
        Recordings.from_dataset(recordings.to_dataset()),
        fvc.read_table(recordings.to_frame()).recordings("counts"),
    ):
        for name in ("speaker", "recording", "condition", "n_rows", "values", "exposure"):
            np.testing.assert_array_equal(getattr(again, name), getattr(recordings, name))


def test_one_day_is_one_occasion_however_it_is_spelt():
    spellings = [
        "2024-01-31",
        "2024-01-31 00:00:00",
        "2024.1.31",
        "31 Jan 2024",
        "1 Feb 2024 10:00 +0100",
    ]
    frame = pd.DataFrame(
        {"speaker": "a", "recording": list("vwxyz"), "occasion": spellings, "um": 1}
    )
    assert fvc.read_table(frame).recordings("counts").occasion.tolist() == [0, 0, 0, 0, 1]
    with pytest.raises(fvc.RefusalError, match="'pilot' is not a date"):
        fvc.read_table(frame.assign(occasion=[*spellings[:4], "pilot"]))


def test_a_respelt_speaker_is_not_taken_for_another():
    with pytest.raises(fvc.RefusalError, match=r"'s1' differs .* only in letter case"):
        fvc.read_table(pd.DataFrame({"speaker": ["S1", "s1"], "recording": [1, 2], "um": 1}))


def test_an_empty_cell_passes_no_test(written):
    path = written(GOOD.replace("31,M", "31,") + "8,a,1,60,1,1,20,M\n")
    assert selected(path, where="sex!=F").corpus[0].speakers.tolist() == ["8"]


def test_a_recording_that_is_there_twice_is_refused():
    rows = fvc.example("ami-men-120s").rows
    copy = rows.head(2).assign(recording="again")
    with pytest.raises(fvc.RefusalError, match="'again' of 'MEE006' have the same values"):
        selected(pd.concat([rows, copy]))
    with pytest.raises(fvc.RefusalError, match="are there twice"):
        selected(pd.concat([rows, rows]).drop(columns="period"))
