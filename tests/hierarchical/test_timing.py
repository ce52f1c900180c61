"""`hierarchical-timing`, from simulated word times to a case."""

import numpy as np
import pandas as pd
import pytest

import bayes_fvc as fvc
from bayes_fvc.data.columns import TIMING_FEATURES, TIMING_GROUPS
from tests.timed_speech import timed_corpus

# Groups of three, one and two.
FEATURES = (*TIMING_GROUPS["word_lengths"], "filler_length", "brief_pauses", "long_pauses")


def tallied(words, path):
    words.to_csv(path, index=False)
    return fvc.extract_timing(path).complete_table()


@pytest.fixture(scope="module")
def system(tmp_path_factory):
    folder = tmp_path_factory.mktemp("timing")
    table = tallied(timed_corpus(40), folder / "words.csv")
    fvc.fit(table, features=FEATURES).save(folder / "system.nc")
    return fvc.load_system(folder / "system.nc")


def test_a_stored_system_tells_new_speakers_apart(system, tmp_path):
    assert system.spec.name == "hierarchical-timing"
    new = fvc.read_table(tallied(timed_corpus(20, seed=1), tmp_path / "new.csv"))
    new = new.against(system.corpus[0]).recordings("measurements", FEATURES)
    first = np.char.endswith(new.recording, "_1")
    lr = 10 ** system.fits[0].score(new.take(first), new.take(~first)).log10_lr[..., 0]
    same = np.eye(20, dtype=bool)
    assert (np.log2(1 + 1 / lr[same]).mean() + np.log2(1 + lr[~same]).mean()) / 2 < 0.55


def test_the_posterior_finds_the_spread_of_tempo(system):
    posterior = system.to_xarray()["posterior"].to_dataset()
    assert set(posterior["feature"].to_numpy()) == set(FEATURES)
    assert posterior.sizes["feature_pair"] == 3 + 0 + 1
    spread = posterior.sel(feature="long_word_length").mean()
    assert spread["sd_between_speakers"] == pytest.approx(0.12, abs=0.03)
    assert spread["sd_between_recordings"] == pytest.approx(0.03, abs=0.012)


def test_a_case_is_the_same_from_transcripts_and_from_a_table(system, tmp_path):
    words = timed_corpus(1, seed=2)
    paths = [tmp_path / f"{side}.csv" for side in ("known", "questioned")]
    sides = (own for _, own in words.groupby("recording"))
    tables = [tallied(own, path) for own, path in zip(sides, paths, strict=True)]
    from_words, from_tables = (fvc.compare(system, *each) for each in (paths, tables))
    assert from_words.log10_lr == from_tables.log10_lr != 0
    groups = from_words.to_dict()["contributions"]
    assert list(groups) == ["word_lengths", "lengthening", "pausing"]


def test_scored_speech_does_not_shape_the_usual_lengths(system, tmp_path):
    table = tallied(timed_corpus(6, seed=3), tmp_path / "new.csv")
    two = table[table["speaker"].isin(["sim3_00", "sim3_01"])]
    among, alone = (fvc.score(system, each) for each in (table, two))
    both = pd.merge(alone, among, on=["known", "questioned"])
    assert len(both) == len(alone)
    np.testing.assert_allclose(both["raw_log10_lr_x"], both["raw_log10_lr_y"], atol=1e-9)


def test_every_feature_is_in_one_group():
    factors = fvc.HierarchicalTiming().factors(TIMING_FEATURES[::-1])
    assert list(factors) == list(TIMING_GROUPS)
