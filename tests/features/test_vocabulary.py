"""What `extract vocabulary` counts, and what it must not be moved by."""

import hashlib
import json

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.cli.main import main
from bayes_fvc.data.columns import vocabulary_features
from bayes_fvc.features.vocabulary import VocabularySettings
from bayes_fvc.features.word_list import WordList
from tests.spoken_words import word_corpus

GERMAN = """
words = ["der", "die", "und", "es", "gibt", "halt", "für"]
pairs = ["und die", "die *", "gibt es"]
numbers = ["zwei", "drei"]
[spellings]
"gibt es" = ["gibt's", "gibts"]
"""


def totals(tmp_path, text, **options):
    path = tmp_path / "a.txt"
    path.write_text(text, encoding="utf-8")
    table = fvc.extract_vocabulary(path, **options).complete_table()
    summed = table[list(vocabulary_features(table))].sum()
    return summed[summed > 0].to_dict()


def test_counts_by_hand(tmp_path):
    assert totals(tmp_path, "Um, I I think the, uh, ze- zebra ate 42.") == {
        "n_words": 6,
        **dict.fromkeys(["um", "uh", "repetition", "partial", "w_i", "w_think", "w_the"], 1),
        **dict.fromkeys(["w_i_think", "w_think_the", "w_the_x", "w_x_x", "w_x_123", "w_123"], 1),
        "w_x": 2,
    }


@pytest.mark.parametrize(
    "typings",
    [
        ("I'm gonna go, OK?", "i am going to go okay", "Im GONNA go. O.K."),
        ("We can't, we won't, I dunno", "we cannot we will not i don't know"),
        ("He's been there and she'd gone", "he has been there and she had gone"),
        ("it\u2019s kinda odd 'cause they've left", "it is kind of odd because they have left"),
        (
            "It was $1,250 or 3.5%",
            "it was twelve hundred and fifty dollars or three point five percent",
        ),
        ("about 100 on the 21st", "about a hundred on the twenty-first"),
        ("a part-time T.V. job", "a part time TV job"),
        ("Mm-hmm, uh-huh, alright", "um-hum uh huh all right", "mhm uhhuh Alright"),
        ("I- I don't, I don't see", "I, I do not -- I do not see", "I-I don't I don't see"),
        ("Erm, nothin' at all", "um nothing at all"),
        ("I think\nthat is. So", "I think that is so"),
    ],
)
def test_who_typed_it_does_not_show(tmp_path, typings):
    first, *others = (totals(tmp_path, text) for text in typings)
    assert all(other == first for other in others)


def test_tidying_changes_only_the_disfluencies(tmp_path):
    verbatim = totals(tmp_path, "and um the the, uh, th- thing is, it's it's you uh know fine")
    tidy = totals(tmp_path, "And the thing is, it's, you know, fine.")
    assert verbatim == tidy | {"um": 1, "uh": 2, "repetition": 2, "partial": 1}


def test_a_listeners_answers_are_no_stumbles(tmp_path):
    assert totals(tmp_path, "Yeah. Yeah. Yeah.") == {"n_words": 3, "w_yeah": 3}


def test_times_change_the_periods_and_not_the_counts(tmp_path):
    words = word_corpus(1, recordings=1)
    words.to_csv(tmp_path / "words.csv", index=False)
    timed = fvc.extract_vocabulary(tmp_path / "words.csv").complete_table()
    assert timed["seconds"].round().tolist() == [30, 30, 30, 10]
    summed = timed[list(vocabulary_features(timed))].sum()
    assert summed[summed > 0].to_dict() == totals(tmp_path, " ".join(words["word"]))


def test_the_table_holds_no_other_word(tmp_path):
    for name, text in (
        ("a", "Meet Zebedee at the docks at 9"),
        ("b", "Feed Tiddles at the vet at 4"),
    ):
        (tmp_path / f"{name}.txt").write_text(text)
    table = fvc.extract_vocabulary(sorted(tmp_path.iterdir())).complete_table()
    first, second = table.drop(columns=["speaker", "recording", "file"], errors="ignore").to_numpy()
    np.testing.assert_array_equal(first, second)


def test_another_list_stays_with_the_table(tmp_path):
    (tmp_path / "de.toml").write_text(GERMAN, encoding="utf-8")
    text = "Für die Katze gibt's halt zwei"
    (tmp_path / "b.txt").write_text(text, encoding="utf-8")
    out = tmp_path / "out.csv"
    options = ["--word-list", str(tmp_path / "de.toml"), "-o", str(out)]
    assert main(["extract", "vocabulary", str(tmp_path / "b.txt"), *options]) == 0
    (tmp_path / "de.toml").unlink()
    found = totals(tmp_path, text, like=pd.read_csv(out)["extraction"][0])
    once = ["für", "die", "x", "gibt", "es", "halt", "123", "die_x", "gibt_es"]
    assert found == {"n_words": 7} | {f"w_{name}": 1 for name in once}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('word = ["der"]', "unknown key 'word'"),
        ('words = "der die"', "must be a list"),
        ("pairs = []", "needs a line"),
        ('words = ["der die"]', "cannot list 'der die'"),
        ('words = ["der"]\npairs = ["der die"]', "'der die' is not a pair"),
        ('words = ["der"]\nspellings = ["dr"]', r"\[spellings\] must have"),
        ("words = [", "TOML word list"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, content, message):
    (tmp_path / "list.toml").write_text(content)
    with pytest.raises(fvc.RefusalError, match=message):
        totals(tmp_path, "der die", word_list=tmp_path / "list.toml")


def test_the_english_list_changes_only_with_the_version():
    rules = json.dumps(WordList.english().rules, sort_keys=True).encode()
    assert (VocabularySettings.label, hashlib.sha256(rules).hexdigest()[:12]) == (
        "vocabulary v1",
        "4516457deb31",
    )
