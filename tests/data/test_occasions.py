"""One day is one occasion, however it is written."""

import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.data.ordering import may_be_one_occasion, occasion_rank
from tests.casework.corpora import counts

ONE_DAY_THEN_ANOTHER = [
    ("2021-04-03 10:00", "2021-04-03 10:20", "2021-04-04 09:00"),
    ("2021-04-03T00:30:00+02:00", "2021-04-03T23:30:00+02:00", "2021-04-04T00:10:00Z"),
    ("2021-04-03", "2021/4/3 10:20:05", "2021-04-10"),
    ("13/04/2021 10:00", "13/04/2021 2:20 PM", "14/04/2021 09:00"),
    ("3 April 2021 at 10:00", "April 3, 2021, 16:00", "4 Apr 2021"),
    ("2021-04-03 10.00", "2021-04-03_1020", "2021-04-04 10am"),
    ("call_2021-04-03_10-00-00", "2021-04-03 10:20 CET", "2021-04-04 pm"),
    ("20210403T100000", "202104031020", "2021-04-04"),
    ("20210403", "3rd April 2021, 2pm", "20210404"),
    ("45356.42", "45356.9", "45357.1"),
    ("1", "1.0", "2"),
    ("Day 2 10am", "Day 2, 2:30 pm", "Day 3"),
    ("Day 2", "Day2", "Day 10"),
    ("day_02", "DAY-2 14:00", "day 3"),
]


@pytest.mark.parametrize("labels", ONE_DAY_THEN_ANOTHER)
def test_one_day_is_one_occasion(labels):
    assert occasion_rank(pd.Series(labels), "table").tolist() == [0, 0, 1]
    assert may_be_one_occasion(*labels[:2])
    assert not may_be_one_occasion(*labels[1:])


@pytest.mark.parametrize(
    ("first", "second", "is_one"),
    [
        ("03/04/2021", "2021-04-03", True),
        ("04/03/2021", "2021-04-03", True),
        ("03/04/2021", "04/03/2021", False),
        ("Day 2", "2021-04-02", False),
        ("1.2", "12", False),
    ],
)
def test_tables_may_write_their_dates_differently(first, second, is_one):
    assert may_be_one_occasion(first, second) == is_one


def test_two_recordings_of_one_sitting_are_no_trial():
    table = counts()
    table["occasion"] = table["occasion"].map({1: "2021-04-03 10:00", 2: "2021-04-03 10:20"})
    with pytest.raises(fvc.RefusalError, match="on a later occasion"):
        fvc.validate(table, "poisson-gamma")
