"""The guards' false alarms, their effect on the validation, and what they catch."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.stats import chi2

import bayes_fvc as fvc
from bayes_fvc.casework.limits import upper_limit
from bayes_fvc.casework.typicality import Typicality
from bayes_fvc.evaluation.stretches import Stretches
from bayes_fvc.evaluation.trials import TrialRules, make_trials
from tests.casework.corpora import KNOWN, QUESTIONED, counts, f0, notes, said, voiced


def refused(message):
    return pytest.raises(fvc.RefusalError, match=message)


@pytest.mark.parametrize(("speakers", "share"), [(10, 0.06), (20, 0.06), (100, 0.05)])
def test_a_limit_is_passed_by_about_one_new_speaker_in_twenty(speakers, share):
    samples = np.random.default_rng(0).chisquare(4, (2000, speakers))
    limits = [upper_limit(each) for each in samples]
    assert chi2.sf(limits, 4).mean() == pytest.approx(share, abs=0.01)


def share_atypical(reference, new):
    """Return the share of the new speakers' own pairs, and of their others, that are refused."""
    corpus, cases = (
        (fvc.read_table(a).recordings("counts"), fvc.read_table(b).recordings("measurements"))
        for a, b in (reference, new)
    )
    guard = Typicality(corpus, make_trials(corpus, TrialRules()))
    pairs = make_trials(cases, TrialRules())

    def one(side, at):
        return Stretches(tuple(part.take([at]) for part in side), np.ones((2, 1)))

    n = len(pairs.known[0])
    return [
        np.mean(
            [
                bool(guard.shared_oddities(one(pairs.known, x), one(pairs.questioned, y)))
                for x, y in enumerate(np.roll(np.arange(n), step))
            ]
        )
        for step in (0, 1)
    ]


@pytest.mark.parametrize("speakers", [10, 60])
def test_about_5_percent_of_true_matches_are_too_unusual(speakers):
    shares = [
        share_atypical(*([counts(n, s), f0(n, s)] for n, s in ((speakers, seed), (40, 99 + seed))))
        for seed in range(20)
    ]
    same, different = np.mean(shares, axis=0)
    assert 0.02 < same < 0.08
    assert different < 0.02


def test_strangers_who_are_a_little_odd_in_every_part_are_refused():
    table = counts(40, 1, speaker_shape=30.0)
    foreign = [
        table.assign(um=table["um"] * 3, uh=table["uh"] * 3),
        f0(40, 1).eval("mean = mean * 1.4").eval("sd = sd * 0.65"),
    ]
    assert share_atypical([counts(60), f0(60)], foreign)[1] > 0.8


def test_the_validation_has_only_the_trials_that_would_be_accepted():
    reference = counts(speakers=60)
    reference.loc[reference["speaker"] == "sim01", ["um", "uh"]] = 0
    system = fvc.fit(reference, "poisson-gamma")
    plain, stated = (fvc.compare(system, KNOWN, QUESTIONED, verbatim=v) for v in (False, True))
    for case, kept in ((plain, False), (stated, True)):
        validation, trials = case.summary["validation"], case.trials
        assert validation["n_same"] == round(60 * (1 - validation["refused"]["same"]))
        assert validation["n_different"] == round(
            60 * 59 * (1 - validation["refused"]["different"])
        )
        own = trials["known_speaker"].values[trials["known_index"][trials["same_speaker"]]]
        assert ("sim01" in own) == kept
    assert plain.summary["validation"]["refused"]["tidied"]["same"] > 0
    assert stated.summary["validation"]["refused"]["tidied"] == {"same": 0, "different": 0}


@pytest.mark.parametrize(
    ("column", "factor"), [("mean", 10), ("mean", 0), ("mean", 0.5), ("sd", -1), ("sd", 100)]
)
def test_one_bad_cell_of_a_case_is_refused_by_name(plain_f0, column, factor):
    questioned = voiced(115, seed=1)
    questioned.loc[2, column] *= factor
    with refused(f"row 3, column '{column}'"):
        fvc.compare(plain_f0, voiced(115), questioned)


def test_one_known_recording_an_octave_low_is_refused(plain_f0):
    known = [voiced(hertz, seed=hertz, recording=f"r{hertz}") for hertz in (150, 75, 146)]
    with refused("'r75' of 'known' has 'mean' at 7"):
        fvc.compare(plain_f0, known, voiced(115))


def test_a_slip_in_a_count_or_a_length_is_refused_by_name(plain_counts):
    with refused("row 2, column 'uh': 66 in 60 seconds"):
        fvc.compare(plain_counts, KNOWN, said([7, 6, 5], [5, 66, 6]))
    with refused("row 3: its 600 seconds"):
        fvc.compare(plain_counts, KNOWN, said([7, 6, 5], [5, 6, 6], [60, 60, 600]))


def test_rows_in_common_are_found_in_any_order_and_in_unused_columns():
    rows = fvc.example("ami").rows.query("speaker == 'FEE005' and recording == 'ES2002b'")
    rows = rows.drop(columns=["speaker", "recording", "period", "condition"], errors="ignore")
    rows = rows.drop(columns="occasion", errors="ignore")
    system = fvc.fit(fvc.example("ami-men-120s"), "poisson-gamma", features="um,uh")
    with refused("rows in common"):
        fvc.compare(system, rows.iloc[[0, 1, 2]], rows.iloc[[3, 1]])


def test_identical_files_are_refused_however_little_they_hold(plain_counts, tmp_path):
    paths = [tmp_path / name for name in ("interview.csv", "call.csv")]
    for path in paths:
        said([3], [5]).to_csv(path, index=False)
    with refused("are identical"):
        fvc.compare(plain_counts, *paths)


def test_an_excerpt_of_a_transcript_is_refused_and_a_stock_phrase_is_not(plain_counts, tmp_path):
    rng = np.random.default_rng(0)
    lexicon = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "pt"] + ["um", "uh"] * 2

    def transcript(name, words):
        rows = pd.DataFrame({"word": words, "start": np.arange(len(words)) * 0.4})
        rows.eval("end = start + 0.4").to_csv(tmp_path / name, index=False)
        return tmp_path / name

    phrase = ["i", "do", "not", "know", "what", "you", "are", "talking", "about"]
    first, second = (phrase + rng.choice(lexicon, 300).tolist() for _ in range(2))
    known = transcript("interview.csv", first)
    assert np.isfinite(fvc.compare(plain_counts, known, transcript("call.csv", second)).log10_lr)
    edited = [*second, *first[100:120], "well", *first[121:150]]
    with refused(f"share the passage '{' '.join(first[100:108])}"):
        fvc.compare(plain_counts, known, transcript("call.csv", edited))


def test_an_excerpt_of_a_pitch_listing_is_refused(plain_f0, tmp_path):
    wander = np.convolve(np.random.default_rng(0).normal(size=8000), np.hanning(30), "same")
    listing = pd.DataFrame({"time": np.arange(8000) / 100, "f0": 115 * np.exp(0.05 * wander)})
    listing.to_csv(tmp_path / "whole.csv", index=False)
    listing[1234:4567].eval("time = time - 12.34").to_csv(tmp_path / "part.csv", index=False)
    with refused("the same speech: 12 to 46 s of"):
        fvc.compare(plain_f0, tmp_path / "whole.csv", tmp_path / "part.csv")


@pytest.mark.parametrize(
    "labels", [("2024-03-05 10:00", "2024-03-05T10:20"), ("Day 2", "Day2"), (1, 1)]
)
def test_two_recordings_of_one_occasion_are_refused(plain_counts, labels):
    with refused("from one occasion"):
        fvc.compare(
            plain_counts, KNOWN.assign(occasion=labels[0]), QUESTIONED.assign(occasion=labels[1])
        )


def test_a_selection_of_rows_is_applied_to_the_case(plain_f0, tmp_path):
    def with_other_style(rows):
        return pd.concat([rows.assign(style="read"), rows.assign(style="sung").eval("mean = 300")])

    reference = with_other_style(f0()).drop(columns="replicate")
    fvc.fit(reference, "two-level-normal", where="style=read").save(tmp_path / "system.nc")
    sides = [voiced(120), voiced(125, seed=1)]
    case = fvc.compare(tmp_path / "system.nc", *map(with_other_style, sides))
    assert case.log10_lr == pytest.approx(fvc.compare(plain_f0, *sides).log10_lr)
    assert "4 of the 8 rows" in notes(case)
    with refused("only rows with style=read.*no column 'style'"):
        fvc.compare(tmp_path / "system.nc", *sides)
    new = pd.concat(rows.assign(speaker=f"s{at}", recording="a") for at, rows in enumerate(sides))
    assert fvc.score(tmp_path / "system.nc", with_other_style(new)).equals(fvc.score(plain_f0, new))


def test_a_case_that_says_it_is_outside_the_population_is_refused():
    system = fvc.fit(counts().assign(sex="M"), "poisson-gamma", where=["sex=M", "speaker!=sim01"])
    with refused("has sex=F, and the reference has only sex=M"):
        fvc.compare(system, KNOWN.assign(sex="F"), QUESTIONED)
    case = fvc.compare(system, KNOWN.assign(sex="m", speaker="sim01"), QUESTIONED)
    assert case.summary["selection"] == [
        "sex=M: not stated for the questioned side, so not checked.",
        "speaker!=sim01: this shapes only the reference.",
    ]


def test_the_report_shows_both_descriptions_of_the_population(plain_counts, tmp_path):
    fvc.compare(plain_counts, KNOWN, QUESTIONED, population="Men of Leeds", output=tmp_path)
    page = (tmp_path / "report.html").read_text()
    assert "Men of Leeds" in page and "Simulated speakers" in page


def test_two_models_on_one_table_both_get_every_recording():
    system = fvc.fit(f0(), "mvkd+two-level-normal")
    known = [voiced(118, recording="a"), voiced(126, seed=2, recording="b")]
    cases = [fvc.compare(system, each, voiced(120, seed=1)) for each in (known, known[::-1])]
    assert cases[0].log10_lr == cases[1].log10_lr
    assert [side["used"] for side in cases[0].summary["match"]] == [80, 80, 40, 40]


def test_a_cell_is_judged_by_its_row_where_a_recording_has_only_one():
    def with_median(rows):
        noise = np.random.default_rng(len(rows)).normal(1, 0.02, len(rows))
        return rows.assign(median=rows["mean"] * noise, vowel="FLEECE")

    system, one = fvc.fit(with_median(f0()), "mvkd"), with_median(voiced(110, rows=1, seed=1))
    assert fvc.compare(system, with_median(voiced(110)), one).log10_lr > 0
    with refused("row 1, column 'mean': 159.*does not fit the rest of its row"):
        fvc.compare(system, with_median(voiced(110)), one.eval("mean = 1.5 * mean"))


def test_halves_and_rounded_copies_of_one_recording_are_refused(plain_f0):
    whole = voiced(115, rows=8, recording="exhibit 4")
    with refused("both have the recording 'exhibit 4'"):
        fvc.compare(plain_f0, whole[:4].assign(speaker="suspect"), whole[4:])
    with refused("rows in common"):
        fvc.compare(plain_f0, whole, whole.round(2).assign(recording="call"))


def test_an_empty_cell_does_not_make_a_population_a_selection_of_rows(plain_f0):
    system = fvc.fit(f0().assign(sex=[""] + ["M"] * 239), "two-level-normal", where="sex=M")
    known, questioned = voiced(120), voiced(125, seed=1)
    case = fvc.compare(system, known.assign(sex=["M", "", "", ""]), questioned)
    assert [side["used"] for side in case.summary["match"]] == [40, 40]
    with refused("has sex=F"):
        fvc.compare(system, known.assign(sex=["M", "F", "F", "F"]), questioned)


def test_counts_without_seconds_are_minutes_only_if_the_references_are():
    system = fvc.fit(counts(seconds=30.0), "poisson-gamma")
    with refused("no 'seconds' column, and the reference's rows typically last 30 s"):
        fvc.compare(system, said([2, 1], [3, 2], 30), said([2], [3]).drop(columns="seconds"))


def test_a_stored_reference_that_was_never_checked_is_checked_for_a_case(plain_f0):
    values = plain_f0.corpus[0].values.copy()
    values[16, 0] *= 10
    about = {key: value for key, value in plain_f0.about.items() if key != "outliers"}
    system = replace(plain_f0, corpus=(replace(plain_f0.corpus[0], values=values),), about=about)
    with refused("The system's reference, row 17, column 'mean'"):
        fvc.compare(system, voiced(120), voiced(125, seed=1))


def test_a_vocabulary_is_judged_by_its_commonest_items_per_word():
    rng = np.random.default_rng(0)
    items = [f"w_{number}" for number in range(300)]

    def speakers(prefix, count, habit, words=100):
        design = fvc.design("counts", ["n_words", *items], count, rows=4, prefix=prefix)
        rates = habit * 0.1 / np.arange(1, 301) * rng.gamma(20, 1 / 20, (count, 300))
        own = rng.poisson(words * rates[design.speaker_index[design.row_recording]])
        return (replace(design, values=np.column_stack([np.full(len(own), words), own]) * 1.0),)

    reference = speakers("ref", 60, 1)
    guard = Typicality(reference, make_trials(reference, TrialRules()))

    def share_refused(cases):
        def one(at):
            return Stretches((cases[0].take([at]),), np.ones((1, 1)))

        return np.mean([bool(guard.shared_oddities(one(at), one(at + 2))) for at in range(30)])

    assert share_refused(speakers("quick", 16, 1, words=150)) < 0.1
    assert share_refused(speakers("foreign", 16, rng.lognormal(0, 0.8, 300))) > 0.9
