"""What all three closed-form models must do alike, on simulated speakers."""

import json
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from bayes_fvc import threads
from bayes_fvc.closed_form.mvkd import Mvkd
from bayes_fvc.closed_form.poisson_gamma import PoissonGamma
from bayes_fvc.closed_form.reference import RESAMPLES, PairReferences
from bayes_fvc.closed_form.two_level_normal import TwoLevelNormal
from bayes_fvc.data.table import read_table
from bayes_fvc.errors import RefusalError
from bayes_fvc.parallel import workers
from tests.closed_form import brute_force
from tests.closed_form.corpora import as_strangers, counts, measurements, row_speaker, sides

ROOT = Path(__file__).parents[2]

pytestmark = pytest.mark.parametrize(
    "model", [PoissonGamma(), Mvkd(), TwoLevelNormal()], ids=lambda model: model.name
)
seeds = pytest.mark.parametrize("seed", range(3))


def simulated(model, seed, **layout):
    return (counts if model.kind == "counts" else measurements)(seed, **layout)


def score(model, reference, known, questioned):
    return model.fit(reference, seed=0).score(known, questioned).log10_lr


def assert_same(found, expected):
    assert_allclose(found, expected, rtol=0, atol=1e-8, equal_nan=False)


def case(model, seed):
    strangers = as_strangers(simulated(model, seed))
    return strangers.take([0]), strangers.take([1])


@pytest.mark.parametrize("pooled", [False, True])
def test_leaves_out_two_speakers_one_or_none_as_a_refit_does(model, pooled):
    corpus = simulated(model, 1, speakers=14, recordings=3)
    reference = corpus.of_speakers(corpus.speakers[:12])
    first, later = sides(corpus.of_speakers(corpus.speakers[10:]))
    known, questioned = (later.by_speaker(), first) if pooled else (first, later)
    expected = brute_force.score(model.name, reference, known, questioned)
    assert_same(score(model, reference, known, questioned), expected)


def test_samples_may_be_shorter_than_their_speakers_reference_recordings(model):
    corpus = simulated(model, 2, rows=3, seconds=30.0)
    known, questioned = sides(corpus.of_speakers(corpus.speakers[:3]))
    known, questioned = known.cut(60), questioned.cut(30)
    expected = brute_force.score(model.name, corpus, known, questioned)
    assert_same(score(model, corpus, known, questioned), expected)


@pytest.mark.parametrize("pair", [(2, 7), (4, 4)])
def test_neither_speaker_of_a_trial_is_in_its_reference(model, pair):
    corpus = simulated(model, 3)
    known, questioned = sides(corpus)
    in_pair = np.isin(row_speaker(corpus), pair)[:, None]
    altered = replace(corpus, values=np.where(in_pair, 5 * corpus.values + 20, corpus.values))
    before, after = (score(model, reference, known, questioned) for reference in (corpus, altered))
    without = corpus.of_speakers(np.delete(corpus.speakers, pair))
    assert_same(after[pair], before[pair])
    assert_same(after[pair], score(model, without, known, questioned)[pair])
    assert np.abs(after[0, 1] - before[0, 1]).max() > 1e-4


@seeds
def test_known_and_questioned_can_change_places(model, seed):
    corpus = simulated(model, seed)
    known, questioned = sides(corpus)
    swapped = score(model, corpus, questioned, known).swapaxes(0, 1)
    assert_same(swapped, score(model, corpus, known, questioned))


@seeds
def test_row_order_and_speaker_names_make_no_difference(model, seed):
    corpus = simulated(model, seed)
    rng = np.random.default_rng(seed)
    rank = rng.permutation(len(corpus.speakers))
    names = {old: f"new{new:02d}" for old, new in zip(corpus.speakers, rank, strict=True)}
    frame = corpus.to_frame().drop(columns=["period", "replicate"], errors="ignore")
    frame = frame.assign(speaker=frame["speaker"].map(names)).sample(frac=1, random_state=rng)
    shuffled = read_table(frame).recordings(model.kind, corpus.features)
    found = score(model, shuffled, *sides(shuffled))[np.ix_(rank, rank)]
    assert_same(found, score(model, corpus, *sides(corpus)))


@seeds
def test_units_make_no_difference(model, seed):
    corpus = simulated(model, seed)
    if model.kind == "counts":
        rescaled = replace(corpus, exposure=corpus.exposure * 37.0 ** (2 * seed - 1))
    else:
        origin, unit = np.array([[1e4, 0, -50], [1e9, -1, 1e-9]])
        rescaled = replace(corpus, values=(corpus.values + origin) * unit)
    found = score(model, rescaled, *sides(rescaled))
    assert_same(found, score(model, corpus, *sides(corpus)))


def test_only_the_conditions_compared_are_used(model):
    corpus = simulated(model, 4, recordings=1, conditions=("call", "interview", "reading"))
    known, questioned = (corpus.take(corpus.condition == name) for name in ("call", "interview"))
    compared = corpus.take(corpus.condition != "reading")
    expected = brute_force.score(model.name, compared, known.take([0]), questioned.take([0, 1]))
    assert_same(score(model, corpus, known, questioned)[:1, :2], expected)


def test_many_samples_in_small_blocks_on_threads_give_the_same_scores(model, monkeypatch):
    corpus = simulated(model, 5, speakers=55, recordings=3)
    corpus = corpus.take(np.random.default_rng(5).random(len(corpus)) < 0.85)
    reference = corpus.of_speakers(corpus.speakers[:12])
    known, questioned = sides(corpus)
    whole = score(model, reference, known, questioned)
    monkeypatch.setattr(threads, "_ELEMENTS_IN_BLOCK", 600)
    with workers(jobs=1):
        serial = score(model, reference, known, questioned)
    with workers(jobs=3):
        assert_array_equal(score(model, reference, known, questioned), serial)
    assert_same(serial, whole)
    rows, columns = [0, len(known) - 1], [1, len(questioned) // 2, len(questioned) - 1]
    expected = brute_force.score(model.name, reference, known.take(rows), questioned.take(columns))
    assert_same(whole[np.ix_(rows, columns)], expected)


def test_scores_have_their_parts_and_say_when_speakers_were_left_out(model):
    corpus = simulated(model, 6, speakers=30)
    fitted = model.fit(corpus, seed=0)
    scores = fitted.score(*sides(corpus))
    assert scores.names == (corpus.features if model.kind == "counts" else (model.name,))
    assert scores.log10_lr.shape == (30, 30, len(scores.names))
    assert_array_equal(scores.mcse, np.zeros((30, 30)))
    assert ["without that trial's speakers" in note for note in scores.notes] == [True]
    assert fitted.score(*case(model, 7)).notes == ()


def test_no_samples_give_no_scores(model):
    corpus = simulated(model, 6)
    nothing = corpus.take(np.zeros(len(corpus), dtype=bool))
    assert score(model, corpus, corpus, nothing).shape[:2] == (len(corpus), 0)
    assert score(model, corpus, nothing, corpus).shape[:2] == (0, len(corpus))


def test_examine_gives_the_score_and_each_feature_alone(model):
    corpus, (known, questioned) = simulated(model, 8), case(model, 9)
    evidence = model.fit(corpus, seed=0).examine(known, questioned, seed=1)
    assert_same(evidence.log10_lr, brute_force.score(model.name, corpus, known, questioned)[0, 0])
    assert evidence.mcse == 0
    assert tuple(evidence.by_feature) == corpus.features
    for feature, found in evidence.by_feature.items():
        alone = (side.with_features((feature,)) for side in (corpus, known, questioned))
        assert_same(found, brute_force.score(model.name, *alone).item())


def test_each_draw_is_a_refit_to_resampled_speakers(model):
    corpus, (known, questioned) = simulated(model, 8), case(model, 9)
    evidence = model.fit(corpus, seed=0).examine(known, questioned, seed=1)
    weights = PairReferences.of(corpus, known, questioned).resampled_weights(seed=1)
    assert evidence.log10_lr_draws.shape == (RESAMPLES, len(evidence.log10_lr))
    assert_array_equal(weights.sum(axis=1), len(corpus.speakers))
    frame = corpus.to_frame()
    for draw in (0, 1, RESAMPLES - 1):
        copies = frame.loc[frame.index.repeat(weights[draw, row_speaker(corpus)].astype(int))]
        suffix = copies.groupby(level=0).cumcount().astype(str).to_numpy()
        copies = copies.assign(speaker=copies["speaker"].to_numpy() + "_" + suffix)
        resample = read_table(copies).recordings(model.kind, corpus.features)
        expected = brute_force.score(model.name, resample, known, questioned)
        assert_same(evidence.log10_lr_draws[draw], expected[0, 0])


def test_draws_follow_the_seed_and_narrow_as_the_reference_grows(model):
    def draws(speakers, seed):
        fitted = model.fit(simulated(model, 10, speakers=speakers), seed=0)
        return fitted.examine(*case(model, 11), seed=seed).log10_lr_draws.sum(axis=1)

    assert_array_equal(draws(15, seed=1), draws(15, seed=1))
    assert not np.array_equal(draws(15, seed=1), draws(15, seed=2))
    assert draws(400, seed=1).std() < draws(15, seed=1).std() / 2


def test_resamples_never_draw_the_samples_own_speakers(model):
    corpus = simulated(model, 12)
    known, questioned = corpus.take([0]), corpus.take([5])
    without = corpus.of_speakers(np.delete(corpus.speakers, [0, 2]))
    found, expected = (
        model.fit(reference, seed=0).examine(known, questioned, seed=1).log10_lr_draws
        for reference in (corpus, without)
    )
    assert_same(found, expected)


def test_a_restored_fit_is_the_same_and_its_figures_suit_json(model):
    corpus = simulated(model, 13)
    fitted = model.fit(corpus, seed=0)
    restored = model.restore(corpus, fitted.to_tree())
    assert_array_equal(restored.score(corpus, corpus).log10_lr, score(model, *[corpus] * 3))
    assert json.loads(json.dumps(restored.diagnostics(), allow_nan=False)) == fitted.diagnostics()
    assert model.settings() == {}


def test_too_few_speakers_are_refused(model):
    with pytest.raises(RefusalError, match="only 2 speakers, and the model needs at least 3"):
        model.fit(simulated(model, 0, speakers=2), seed=0)
    corpus = simulated(model, 0, speakers=4, rows=4)
    assert np.isfinite(score(model, corpus, corpus.take([0]), corpus.take([1]))).all()
    with pytest.raises(RefusalError, match="only 2 speakers once a trial's own are left out"):
        score(model, corpus, *sides(corpus))


def test_samples_that_do_not_fit_the_reference_are_refused(model):
    corpus, (known, questioned) = simulated(model, 0, conditions=("call",)), case(model, 1)
    fitted = model.fit(corpus, seed=0)
    with pytest.raises(RefusalError, match=r"no recording in the condition 'cal'.*'call'"):
        fitted.score(corpus, replace(questioned, condition=np.array(["cal"])))
    with pytest.raises(RefusalError, match="known recordings have the features"):
        fitted.score(known.with_features(known.features[::-1]), corpus)
    with pytest.raises(RefusalError, match="one known sample and one questioned sample"):
        fitted.examine(corpus, corpus, seed=0)


def test_scoring_imports_nothing_heavy(model):
    program = f"""
import sys
from {type(model).__module__} import {type(model).__name__} as Model
from tests.closed_form.corpora import {model.kind}
assert not {{"numba", "scipy.stats"}} & set(sys.modules)
corpus = {model.kind}(0)
Model().fit(corpus).score(corpus, corpus)
print(sorted({{"pymc", "pytensor", "arviz", "matplotlib", "scipy.stats"}} & set(sys.modules)))
"""
    result = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, cwd=ROOT, check=False
    )
    assert result.stdout == "[]\n", result.stderr
