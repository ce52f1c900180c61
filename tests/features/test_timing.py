"""`extract timing`, and the levels that follow from its tallies. All speech is simulated."""

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.data.columns import TIMING_FEATURES
from bayes_fvc.data.scales import plain_levels
from tests.timed_speech import timed_corpus, timed_words


def tallied(words, folder, **options):
    words.to_csv(folder / "words.csv", index=False)
    return fvc.extract_timing(folder / "words.csv", **options).complete_table()


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    return tallied(timed_corpus(20), tmp_path_factory.mktemp("timing"))


@pytest.fixture(scope="module")
def reference(table):
    return fvc.read_table(table).recordings("measurements")


@pytest.fixture
def levels(reference, tmp_path):
    def measure(words, seconds=None):
        case = fvc.read_table(tallied(words, tmp_path)).against(reference)
        case = case.recordings("measurements", TIMING_FEATURES)
        return pd.Series(plain_levels(case.cut(seconds) if seconds else case)[0], TIMING_FEATURES)

    return measure


def test_the_tallies_of_a_turn_worked_by_hand(textgrid):
    said = [
        (0.0, 0.14, "I"),
        (0.14, 0.5, "think"),  # before a filled pause, so not fluent
        (0.5, 1.1, "um"),
        (1.4, 1.7, "the"),
        (2.7, 3.0, "cat-"),
        (3.0, 3.2, "cat's"),
        (3.2, 3.6, "gone"),
        (9.0, 9.3, "uh"),
    ]
    (row,) = fvc.extract_timing(textgrid({"words": said})).table.to_dict("records")
    expected = {
        "letters1_n": 1,
        "letters1_length": np.log(2),
        "letters4_n": 1,
        "letters4_length": np.log(0.2 / 0.07 / 4**0.8),
        "fluent_n": 2,
        "fluent_spread": np.log(2) - np.log(0.2 / 0.07 / 4**0.8),
        "initial_short_n": 1,
        "initial_short_length": np.log(2),
        "final_short_n": 1,
        "final_short_length": np.log(0.3 / 0.07 / 3**0.8),
        "final_long_n": 1,
        "final_long_length": np.log(0.4 / 0.07 / 4**0.8),
        "short_n": 2,
        "short_pause_after": 1,
        "um_n": 1,
        "um_length": np.log(2),
        "um_pause_after": 1,
        "uh_n": 1,
        "uh_pause_before": 1,
        "uh_pause_after": 1,
        "gap_n": 6,
        "gap_brief": 1,
        "gap_long": 1,
        "gap_open": 1,
        "gap_even": 1,
        "period": 1,
        "seconds": 2.9,
    }
    found = {name: value for name, value in row.items() if value and not isinstance(value, str)}
    assert found == pytest.approx(expected, abs=1e-3)


def test_periods_are_those_of_the_counts(tmp_path):
    timing = tallied(timed_words(0), tmp_path)
    assert timing["seconds"].equals(fvc.extract_counts(tmp_path / "words.csv").table["seconds"])


def test_the_clocks_origin_and_other_recordings_play_no_part(table, tmp_path):
    words = timed_corpus(20).query("recording == 'sim0_03_2'")
    alone = tallied(words.assign(start=words["start"] + 1234, end=words["end"] + 1234), tmp_path)
    among = table.query("recording == 'sim0_03_2'").reset_index(drop=True)
    pd.testing.assert_frame_equal(alone, among)


def test_what_was_said_is_not_in_the_table(tmp_path):
    words = timed_words(0)
    others = words.replace({"word": {"marzipan": "homicide", "the": "gun", "about": "knife"}})
    pd.testing.assert_frame_equal(tallied(words, tmp_path), tallied(others, tmp_path))


@pytest.mark.parametrize(
    ("habit", "moved"),
    [
        ({"tempo": 1.2}, {"long_word_length": 0.17, "short_word_length": 0.17}),
        ({"filler_seconds": 0.35 * 1.2}, {"filler_length": 0.16, "long_word_length": 0.0}),
        ({"pausing": 0.25}, {"pause_after_short_word": 0.09, "long_word_length": 0.0}),
    ],
)
def test_levels_follow_the_habits(levels, habit, moved):
    change = levels(timed_words(1, 6000, **habit)) - levels(timed_words(1, 6000))
    assert change[list(moved)].to_dict() == pytest.approx(moved, abs=0.025)


def test_the_rate_of_fillers_is_no_evidence(levels, reference):
    at_fillers = ["filler_length", "pause_before_filler", "pause_after_filler"]
    assert not levels(timed_words(1, fillers=0))[at_fillers].any()
    usual_seconds = 0.3 * np.exp(reference.usual["uh_length"])
    for fillers in (0.02, 0.2):
        words = timed_words(1, 6000, fillers=fillers, filler_seconds=usual_seconds)
        assert levels(words)[at_fillers].abs().max() < 0.04


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("slip", ["stretched", "overlapping", "squeezed"])
def test_a_few_misaligned_words_do_not_move_it(levels, reference, slip, seed):
    words = timed_words(seed)
    wrong, chosen = words.copy(), np.isin(words.index, [40, 130, 220, 310])
    if slip == "squeezed":
        wrong.loc[chosen, "end"] = wrong["start"] + 0.005
    else:
        wrong["end"] += 3.0 * (chosen.cumsum() if slip == "stretched" else chosen)
        wrong["start"] += 3.0 * (chosen.cumsum() - chosen) * (slip == "stretched")
    change = (levels(wrong) - levels(words)) / plain_levels(reference).std(axis=0)
    assert change.abs().max() < 0.6 and change[:3].abs().max() < 0.15


def test_later_speech_does_not_reach_into_the_first_seconds(levels):
    first, later = timed_words(0), timed_words(1, tempo=1.4, filler_seconds=0.6)
    later[["start", "end"]] += 1000
    pd.testing.assert_series_equal(levels(pd.concat([first, later]), 60), levels(first, 60))


def test_another_speakers_turn_is_no_pause_and_a_listeners_word_changes_nothing(textgrid):
    own = [(0, 0.3, "well"), (1.8, 2.2, "yes"), (2.6, 3.1, "quite"), (4.0, 4.2, "so")]

    def with_other(*said):
        tiers = {"Ann": own} | ({"Bob": list(said)} if said else {})
        return fvc.extract_timing(textgrid(tiers), tier="Ann").complete_table()

    alone = with_other()
    pd.testing.assert_frame_equal(with_other((2.3, 2.6, "mhm"), (3.3, 3.7, "right")), alone)
    answered = with_other((0.4, 1.7, "did you see it"))
    assert list(alone.columns[(answered != alone).any()]) == ["gap_n", "gap_long"]
    assert (alone["gap_long"].item(), answered["gap_long"].item()) == (2, 1)


def test_times_of_utterances_or_none_are_refused(textgrid, text_file, tmp_path, capsys):
    path = textgrid({"Ann": [(0, 2, "well I think so"), (3, 5, "um yes it was")]})
    assert main(["extract", "timing", str(path), "-o", str(tmp_path / "timing.csv")])
    assert "only times of utterances" in capsys.readouterr().err
    (failure,) = fvc.extract_timing(text_file("a.txt", "well I think so")).failed
    assert "words without times" in failure.message


@pytest.mark.parametrize("by_letter", [False, True])
def test_times_that_share_out_an_utterance_are_refused(levels, by_letter):
    words = timed_words(0)
    share = words["word"].str.len() ** by_letter
    utterance = (words["start"] > words["end"].shift()).cumsum()
    start = words["start"].groupby(utterance).transform("min")
    span = words["end"].groupby(utterance).transform("max") - start
    each = span / share.groupby(utterance).transform("sum")
    end = start + each * share.groupby(utterance).cumsum()
    with pytest.raises(fvc.RefusalError, match="shares of an utterance"):
        levels(words.assign(start=(end - each * share).round(3), end=end.round(3)))


def closed(words):
    following = words["start"].shift(-1)
    closes = (following - words["end"]).between(0, 0.6)
    return words.assign(end=words["end"].mask(closes, following))


def test_an_aligner_that_closes_gaps_is_not_compared_with_one_that_leaves_them(levels, tmp_path):
    with pytest.raises(fvc.RefusalError, match="has 0 short silences"):
        levels(closed(timed_words(0)))
    gapless = fvc.read_table(tallied(closed(timed_corpus(6)), tmp_path)).recordings("measurements")
    assert "brief_pauses" not in gapless.features and "long_pauses" in gapless.features
    case = fvc.read_table(tallied(timed_words(0), tmp_path)).against(gapless)
    with pytest.raises(fvc.RefusalError, match="where the reference would have 0"):
        case.recordings("measurements", gapless.features)


@pytest.mark.parametrize(
    ("column", "cell"), [("gap_long", 400), ("um_length", 35.0), ("gap_n", 2.5), ("uh_n", -1)]
)
def test_an_impossible_cell_is_named(table, column, cell):
    wrong = table.astype({column: float})
    wrong.loc[4, column] = cell
    with pytest.raises(fvc.RefusalError, match=f"row 5, column '{column}'"):
        fvc.read_table(wrong).recordings("measurements")


def test_timing_is_checked_as_measurements_and_never_modelled_as_counts(table):
    with pytest.raises(fvc.RefusalError, match="no count"):
        fvc.validate(table, "poisson-gamma", features="long_pauses")
    checks = fvc.check(table, features="long_word_length,long_pauses", costs="none")
    assert checks.about["model"] == "hierarchical-timing"


def test_settings_stay_with_the_table(tmp_path):
    words = timed_words(0)
    usual = tallied(words, tmp_path, period_seconds=20)
    respelt = words.replace({"word": {"uh": "ah"}})
    table = tallied(respelt, tmp_path, period_seconds=20, count_as={"ah": "uh"})
    assert table["uh_length"].equals(usual["uh_length"])
    assert usual["extraction"][0] == "timing v1 period_seconds=20 max_pause=0.5"
    pd.testing.assert_frame_equal(tallied(respelt, tmp_path, like=table["extraction"][0]), table)
