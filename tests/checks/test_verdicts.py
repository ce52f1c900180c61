"""The verdicts, on simulated corpora whose truth is known. None of this samples."""

import re
from dataclasses import replace

import numpy as np
import pytest

import bayes_fvc as fvc
from bayes_fvc.checks.records import NAMES
from bayes_fvc.checks.residuals import RowLayout, Series
from examples.check_error_rates import SCENARIOS, Scenario, alarms, simulate


def judged(scenario, speakers=104, seed=0):
    corpus = simulate(scenario, np.random.default_rng(seed), speakers)
    return by_key(corpus)


def by_key(corpus):
    return {(each.name, each.feature): each for each in fvc.judge_assumptions(corpus)}


@pytest.mark.parametrize(
    "title",
    [
        "recording Gamma of shape 6",
        "overdispersion 1.5",
        "speaker correlation 0.6",
        "serial correlation, 6 periods",
        "unequal durations, overdispersion, condition",
        "rare features, all hold",
        "measurements, correlation, condition",
    ],
)
def test_a_check_fires_on_its_own_fault_only(title):
    counts, faults = alarms(SCENARIOS[title], 40, seed=1), list(SCENARIOS[title].faults)
    # In 40 corpora, a rate of 5% exceeds 8, and one of 90% falls under 29, once in 2,500 times.
    assert (counts.drop(index=faults) <= 8).all(axis=None)
    assert (counts.loc[faults] >= 29).all(axis=None)


@pytest.mark.parametrize(
    ("scenario", "name", "effect", "truth", "tolerance"),
    [
        (Scenario(recording_cv=0.25, overdispersion=1.5, rows=4), "recordings", 0, 0.25, 0.03),
        (Scenario(overdispersion=1.5, rows=8), "periods", 0, 1.5, 0.06),
        (Scenario(condition_effect=np.log(1.3), unequal=True), "conditions", 0, 1.3, 0.04),
        (Scenario(kind="measurements", recording_cv=0.8, rows=5), "recordings", 0, 0.8, 0.08),
        (Scenario(kind="measurements", speaker_correlation=0.6), "features", 0, 0.6, 0.06),
        (Scenario(kind="measurements", row_correlation=-0.5), "features", 0, 0.0, 0.08),
        (Scenario(kind="measurements", row_correlation=-0.5), "features", 1, -0.5, 0.03),
    ],
)
def test_effects_recover_the_truth(scenario, name, effect, truth, tolerance):
    check = next(each for key, each in judged(scenario, 2000).items() if key[0] == name)
    lower, upper = check.effects[effect].interval
    assert check.effects[effect].estimate == pytest.approx(truth, abs=tolerance)
    assert lower < check.effects[effect].estimate < upper


def test_serial_correlation_is_not_biased_by_short_recordings():
    design = fvc.design("measurements", ["f"], 1500, rows=4)
    noise = np.random.default_rng(0).standard_normal(len(design.values) + 1)
    # Neighbours in this moving average correlate at 0.5 / 1.25.
    corpus = replace(design, values=(noise[1:] + 0.5 * noise[:-1])[:, None])
    assert by_key(corpus)["periods", "f"].effect.estimate == pytest.approx(0.4, abs=0.1)


@pytest.mark.parametrize("kernel_name", ["neighbours", "drift"])
def test_kernels_agree_with_dense_matrices(kernel_name):
    rng = np.random.default_rng(0)
    design = fvc.design("measurements", ["f"], 1, 2, np.array([3, 5]), rng.uniform(5, 30, 8))
    layout = RowLayout(design)
    kernel, residual = (
        getattr(layout, kernel_name),
        Series("f", rng.normal(size=8), layout).residual,
    )
    dense = kernel.matrix.toarray()
    assert not dense[:3, 3:].any()
    for recording, rows in enumerate((slice(0, 3), slice(3, 8))):
        block, root = dense[rows, rows], layout.root_share[rows]
        centre = np.eye(len(root)) - np.outer(root, root)
        form = centre @ block @ centre - np.trace(centre @ block) / (len(root) - 1) * centre
        assert kernel.response[recording] == pytest.approx(np.trace(form @ block))
        assert kernel.contrast(residual)[recording] == pytest.approx(
            residual[rows] @ form @ residual[rows]
        )


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", ["counts", "measurements"])
@pytest.mark.parametrize(
    ("speakers", "recordings", "rows", "constant"),
    [(4, 2, 3, False), (40, 1, 1, False), (40, 2, 3, True)],
)
def test_too_few_data_give_no_verdict(kind, speakers, recordings, rows, constant):
    design = fvc.design(kind, ["a", "b"], speakers, recordings, rows)
    values = np.random.default_rng(0).poisson(0 if constant else 5, design.values.shape)
    checks = fvc.judge_assumptions(replace(design, values=values.astype(float)))
    assert [(each.name, each.holds) for each in checks] == [(n, None) for n in NAMES for _ in "ab"]
    assert all("too few" in each.verdict for each in checks)


def test_serial_correlation_needs_three_rows():
    counts = judged(Scenario(overdispersion=3))["periods", "um"]
    assert counts.holds is False and "needs three periods" in counts.verdict
    assert judged(Scenario(kind="measurements"))["periods", "first"].holds is None


def test_serial_correlation_leaves_recordings_open():
    check = judged(Scenario(rows=6, drift=0.5))["recordings", "um"]
    assert check.holds is None and "serial correlation could explain" in check.verdict


def test_a_condition_is_not_confused_with_its_speakers():
    corpus = simulate(Scenario(), np.random.default_rng(0))
    talkative = np.bincount(corpus.speaker_index, corpus.sum_rows(corpus.values[:, 0])) > 12
    labelled = corpus.relabelled(np.where(talkative[corpus.speaker_index], "a", "b"))
    assert by_key(labelled)["conditions", "um"].holds is None


def test_words_are_steady_and_fail_no_other_feature():
    corpus = simulate(Scenario(rows=4), np.random.default_rng(0))
    um = corpus.values[:, 0]
    words = um + np.random.default_rng(1).binomial(200, 0.9, len(um))
    checks = by_key(replace(corpus, features=("um", "words"), values=np.column_stack([um, words])))
    assert "steadier" in checks["periods", "words"].verdict
    assert checks["features", "um"].holds is None
    assert checks["features", "words"].holds is False
    assert "built in" in checks["features", "words"].verdict


@pytest.mark.parametrize("kind", ["counts", "measurements"])
@pytest.mark.parametrize("speakers", [12, 60])
def test_a_check_fails_just_when_its_printed_interval_excludes_no_effect(kind, speakers):
    # Small faults, so that many checks are near their limit.
    faults = {"recording_cv": 0.15, "speaker_correlation": 0.3, "condition_effect": 0.1}
    verdicts = set()
    for seed in range(25):
        for check in judged(Scenario(kind=kind, rows=3, **faults), speakers, seed).values():
            if check.effect is None:
                continue
            lower, upper = map(
                float, re.search(r"interval (\S+) to (\S+)\)", check.verdict).groups()
            )
            below = upper < check.effect.expected and check.effect.name != "overdispersion"
            assert (lower > check.effect.expected or below) == (check.holds is False)
            assert check.effect.interval[0] <= check.effect.estimate <= check.effect.interval[1]
            verdicts.add(check.holds)
    assert verdicts >= {True, False}


@pytest.mark.parametrize(
    ("scenario", "name", "truth"),
    [
        (Scenario(kind="measurements", speaker_correlation=0.6), "features", 0.6),
        (Scenario(condition_effect=np.log(1.3)), "conditions", 1.3),
    ],
)
def test_intervals_hold_an_effect_that_is_there(scenario, name, truth):
    found = [
        next(each for key, each in judged(scenario, 60, seed).items() if key[0] == name).effects[0]
        for seed in range(60)
    ]
    assert sum(each.interval[0] < truth < each.interval[1] for each in found) >= 53
    assert np.median([np.ptp(each.interval) for each in found]) < 0.9
