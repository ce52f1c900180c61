"""A shared topic makes strangers alike. It is reported, matched, corrected for or refused."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.evaluation.scored import ScoredTrials
from bayes_fvc.evaluation.topic import DIFFERENT, TopicEffect, towards_one
from bayes_fvc.features.spoken import read_words

FEATURES = [f"w{number}" for number in range(8)]


def corpus(speakers=90, topics=12, own_topic=False):
    """Simulated measurements, of which a quarter of the variance is the topic's."""
    rng = np.random.default_rng(0)
    design = fvc.design("measurements", FEATURES, speakers, rows=3)
    topic = rng.integers(topics, size=len(design))
    topic[1::2] = (topic[::2] + (0 if own_topic else rng.integers(1, topics, speakers))) % topics
    level = rng.normal(size=(speakers, 8))[design.speaker_index]
    level += 0.7 * rng.normal(size=(topics, 8))[topic] + 0.6 * rng.normal(size=level.shape)
    frame = design.to_frame().assign(topic=[f"Secret {each}" for each in topic.repeat(3)])
    frame[FEATURES] = level.repeat(3, axis=0) + 0.5 * rng.normal(size=(len(frame), 8))
    return frame


def fitted(table):
    """Return a system that takes these measurements for vocabulary."""
    system = fvc.fit(table, "two-level-normal", features=FEATURES)
    return replace(system, spec=replace(system.spec, evidence=("vocabulary",)))


def side(level, seed):
    noise = np.random.default_rng(seed).normal(0, 0.3, (3, 8))
    return pd.DataFrame(level * np.array([1, -1] * 4) + noise, columns=FEATURES).assign(seconds=60)


ALIKE, UNLIKE = (side(0.6, 1), side(0.6, 2)), (side(1, 1), side(-1, 2))


@pytest.fixture(scope="module")
def system():
    return fitted(corpus())


def test_validate_reports_the_trials_that_share_a_topic():
    table = corpus()
    result = fvc.validate(table, "two-level-normal", features=FEATURES)
    found, trials = result.rows[0].summary["same_topic"], result.trials
    topic = table.groupby(["speaker", "recording"])["topic"].first()
    known, questioned = (
        topic.loc[list(zip(trials[f"{each}_speaker"], trials[each], strict=True))].to_numpy()
        for each in ("known", "questioned")
    )
    misleads, different = trials["log10_lr"] >= np.log10(3), trials["same_speaker"] == 0
    assert found["n_different"] == (different & (known == questioned)).sum()
    assert found["misleading"] == misleads[different & (known == questioned)].mean()
    assert found["misleading_other_topics"] == misleads[different & (known != questioned)].mean()
    assert found["misleading"] > found["misleading_other_topics"] + 0.08
    assert found["misleading_corrected"] < found["misleading_other_topics"] + 0.03


def test_the_shift_is_recovered_and_its_draws_cover_it():
    covered, errors = [], []
    for seed in range(60):
        rng = np.random.default_rng(seed)
        x, y = np.indices((40, 40)).reshape(2, -1)
        first, second = rng.integers(15, size=(2, 40))
        topic = np.where(first[x] == second[y], first[x], DIFFERENT)
        lead, by_topic = rng.normal(size=40), rng.normal(0.5, 0.4, 15)
        score = lead[x] + lead[y] + (topic >= 0) * by_topic[topic] + rng.normal(size=len(x))
        effect = TopicEffect.of(ScoredTrials(x, y, score[:, None]), topic)
        low, high = np.quantile(effect.shift_draws(400, rng), (0.025, 0.975))
        covered.append(low < 0.5 < high)
        errors.append(effect.shift.item() - 0.5)
    assert np.mean(errors) == pytest.approx(0, abs=0.05)
    assert np.mean(covered) >= 0.9


def test_a_correction_only_brings_an_lr_above_1_towards_1():
    before, corrected = np.array([2, 2, 0.3, -1, -1]), np.array([1.5, 2.5, -0.2, -1.5, -0.5])
    np.testing.assert_array_equal(towards_one(before, corrected), [1.5, 2, 0, -1, -1])


def test_a_case_on_one_topic_is_corrected_with_that_uncertainty(system, tmp_path):
    same = fvc.compare(system, *ALIKE, topic="same", output=tmp_path).summary
    different = fvc.compare(system, *ALIKE, topic="different").summary
    correction = same["topic_correction"]
    assert correction["uncorrected_log10_lr"] == different["unbounded_log10_lr"]
    assert same["unbounded_log10_lr"] - different["unbounded_log10_lr"] == pytest.approx(
        correction["log10"]
    )
    low, high = same["uncertainty"]["topic"]
    assert 0 <= low < same["unbounded_log10_lr"] < high < different["unbounded_log10_lr"]
    assert "only bring an LR above 1 towards 1" in (tmp_path / "report.html").read_text()
    below = [fvc.compare(system, *UNLIKE, topic=each).log10_lr for each in ("same", "different")]
    assert below[0] == below[1] < 0


def test_the_topic_is_never_guessed(system):
    with pytest.raises(fvc.RefusalError, match="give --topic same"):
        fvc.compare(system, *ALIKE)
    with pytest.raises(fvc.RefusalError, match="both sides have the topic 'theft'"):
        fvc.compare(system, *(each.assign(topic="Theft") for each in ALIKE), topic="different")


def test_a_reference_that_shows_nothing_about_topic_is_refused():
    system = fitted(corpus(30).drop(columns="topic"))
    with pytest.raises(fvc.RefusalError, match="without vocabulary, with --evidence"):
        fvc.compare(system, *ALIKE, topic="same")
    assert fvc.compare(system, *ALIKE, topic="different").log10_lr > 0


def test_same_speaker_pairs_on_one_topic_are_matched_in_the_validation():
    system = fitted(corpus(40, topics=4, own_topic=True))
    case = fvc.compare(system, *ALIKE, topic="same").summary
    assert case["topic_correction"] is None
    assert case["validation"]["n_different"] < 40 * 39 / 3
    with pytest.raises(fvc.RefusalError, match="does not show what another topic does"):
        fvc.compare(system, *ALIKE, topic="different")


def test_a_saved_system_keeps_its_topics_but_not_their_names(system, tmp_path):
    system.save(path := tmp_path / "system.nc")
    np.testing.assert_array_equal(fvc.load_system(path).topics, system.topics)
    assert b"ecret" not in path.read_bytes()


def words_of(tmp_path, *utterances):
    rows = [(text, 4 * at, 4 * at + 4) for at, text in enumerate(utterances)]
    pd.DataFrame(rows, columns=["text", "start", "end"]).to_csv(tmp_path / "a.csv", index=False)
    return read_words(tmp_path / "a.csv")


def test_a_marked_quotation_is_neither_words_nor_time(tmp_path):
    (spoken,), work = words_of(tmp_path, "he said [quoted] um give", "it here [/Quoted] and left")
    assert spoken.words == ["he", "said", "and", "left"]
    assert spoken.spans(max_gap=0.5).seconds == 4
    assert spoken.turns() == [["he", "said"], ["and", "left"]]
    assert "4 words are marked as quoted" in work.notes[0]


@pytest.mark.parametrize("text", ["so [quoted] give it", "so give it [/quoted]"])
def test_a_mark_without_its_partner_is_refused(tmp_path, text):
    assert "has no partner" in words_of(tmp_path, text)[1].failed[0].message


def test_a_shared_run_of_words_is_refused_until_it_is_marked(plain_counts, tmp_path, monkeypatch):
    monkeypatch.setattr("bayes_fvc.casework.topic._FOLLOWS_TOPIC", "counts")
    rng = np.random.default_rng(0)
    lexicon = [a + b + c for a in "bdfgklmn" for b in "aeiou" for c in "pt"] + ["um", "uh"] * 2
    call, interview = (rng.choice(lexicon, 300).tolist() for _ in range(2))

    def compared(quotation):
        for name, words in (("call", call), ("interview", interview + quotation)):
            rows = pd.DataFrame({"word": words, "start": np.arange(len(words)) * 0.4})
            rows.eval("end = start + 0.4").to_csv(tmp_path / f"{name}.csv", index=False)
        sides = tmp_path / "interview.csv", tmp_path / "call.csv"
        return fvc.compare(plain_counts, *sides, topic="different").summary["raw_log10_lr"]

    with pytest.raises(fvc.RefusalError, match=r"habit in common.*put \[quoted\] before"):
        compared(call[50:65])
    assert compared(["[quoted]", *call[50:65], "[/quoted]"]) == pytest.approx(compared([]))
