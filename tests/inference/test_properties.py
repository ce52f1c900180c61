"""What must not change an LR."""

import numpy as np
import pytest

import bayes_fvc as fvc
from tests.truths import COUNT_TRUTH, F0_TRUTH, count_design, f0_design

CASES = {
    "counts": (
        "hierarchical-poisson",
        count_design,
        COUNT_TRUTH,
        "simulated_counts",
        "count_system",
    ),
    "f0": ("hierarchical-ltf0", f0_design, F0_TRUTH, "simulated_f0", "f0_system"),
}
KEY = ["known_speaker", "known", "questioned_speaker", "questioned"]


@pytest.fixture(params=CASES, scope="module")
def case(request):
    model, design, truth, table, system = CASES[request.param]
    strangers = fvc.simulate(model, design(3, "new"), truth, seed=8)
    system = request.getfixturevalue(system)
    return model, request.getfixturevalue(table), system, strangers, fvc.score(system, strangers)


def test_known_and_questioned_can_change_places(case):
    raw = case[-1].set_index(KEY)["raw_log10_lr"]
    swapped = raw.reorder_levels([2, 3, 0, 1]).rename_axis(KEY).reindex(raw.index)
    np.testing.assert_allclose(raw, swapped, atol=0.003)  # each order has nodes of its own


def test_row_order_changes_nothing(case):
    model, table, system, strangers, scores = case
    shuffled = fvc.fit(
        table.sample(frac=1, random_state=0), model, features=system.about["features"], seed=1
    )
    again = fvc.score(shuffled, strangers.sample(frac=1, random_state=1))
    assert again.equals(scores)


def test_renaming_speakers_stays_within_monte_carlo_error(case):
    model, table, system, strangers, scores = case
    renamed = table.assign(speaker=table["speaker"].str[::-1])
    again = fvc.score(fvc.fit(renamed, model, features=system.about["features"], seed=1), strangers)
    tolerance = 5 * np.hypot(scores["mcse"], again["mcse"]) + 0.003
    assert ((again["raw_log10_lr"] - scores["raw_log10_lr"]).abs() < tolerance).all()


def test_intervals_hold_the_lr_and_are_far_wider_than_its_monte_carlo_error(case):
    _, _, system, strangers, _ = case
    scores = fvc.score(system, strangers, intervals=True)
    assert scores["raw_log10_lr"].between(scores["raw_lower"], scores["raw_upper"]).mean() > 0.95
    assert ((scores["raw_upper"] - scores["raw_lower"]) / scores["mcse"]).median() > 20


def test_a_longer_replicate_counts_for_more(f0_system):
    pair = fvc.simulate(
        "hierarchical-ltf0",
        fvc.design("measurements", ["f1", "f2"], 1, 2, 1, conditions=["call"], prefix="new"),
    )
    pair[["f1", "f2"]] = [[2.5, 0.3], [2.5, 0.31]]
    short, long = (
        fvc.score(f0_system, pair.assign(seconds=each))["raw_log10_lr"][0] for each in (1, 100)
    )
    assert long > short + 0.2


def test_compensation_removes_a_shift_between_conditions(simulated_f0):
    sides = {"features": "f1,f2", "known_condition": "call", "questioned_condition": "interview"}
    with fvc.workers(jobs=1):
        result = fvc.validate(
            simulated_f0, ["hierarchical-ltf0", "models/ltf0-uncompensated.toml"], **sides
        )
    compensated, blind = result.summary["cllr_raw"]
    assert compensated < blind - 0.05
