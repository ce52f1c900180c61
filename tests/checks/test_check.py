"""`check` as a whole: costs, predictive plots, reports and the command."""

import html
import json
import re
from pathlib import Path

import pytest
from matplotlib.figure import Figure

import bayes_fvc as fvc
from bayes_fvc.checks.consequences import COSTS, Consequences
from bayes_fvc.checks.contrasts import contrast_for
from bayes_fvc.checks.estimates import Effect
from bayes_fvc.checks.records import NAMES
from bayes_fvc.cli.main import main
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import resolve

FULL, CARNES = "hierarchical-poisson", "hierarchical-poisson:recording_level=false"
OWN = str(Path(__file__).parents[2] / "models" / "lognormal_rate.py")


@pytest.fixture(scope="module")
def checked(varying, one_core):
    return fvc.check(varying)


def test_every_name_appears_for_every_feature(checked):
    records = json.loads(json.dumps(checked.to_dict()))["checks"]
    assert [(r["name"], r["feature"]) for r in records] == [
        (name, feature) for name in NAMES for feature in ("um", "uh")
    ]
    assert [r["holds"] for r in records if r["name"] == "recordings"] == [False, True]
    assert all((r["cost"] is None) != (r["no_cost_reason"] is None) for r in records)
    assert "conditions" in checked._repr_html_()


def test_a_cost_is_the_difference_between_two_validations(checked, varying):
    cost = checked["recordings", "um"].cost
    both = fvc.validate(varying, [CARNES, FULL], features="um")
    for name in ("cllr_raw", "cllr"):
        figures = getattr(cost, name)
        assert [figures["assuming"], figures["without"]] == pytest.approx(list(both.summary[name]))
    first, second = (rows.reset_index() for _, rows in both.trials.groupby("system"))
    farther = first["raw_log10_lr"].abs() - second["raw_log10_lr"].abs()
    assert cost.log10_overstatement == pytest.approx(
        farther.groupby(first["same_speaker"]).mean().mean()
    )
    assert cost.cllr_raw["interval"][0] > 0 and cost.log10_overstatement > 0
    whole = checked.costs["recordings"]
    assert (whole.features, whole.beside) == (("um",), ("uh",))
    assert whole.cllr_raw["without"] == pytest.approx(
        fvc.validate(varying, FULL).summary.cllr_raw[0]
    )


def test_many_features_share_a_limited_effort_among_the_assumptions():
    features = [f"f{number}" for number in range(10)]
    failing = [
        fvc.Check(name, feature, False, "", 0.01 - 0.001 * number, Effect("", "", 0.0), ())
        for name in NAMES
        for number, feature in enumerate(features)
    ]
    corpus = fvc.design("counts", features, 30)
    plans = [Consequences(failing, resolve(FULL), corpus, Settings(), each) for each in COSTS]
    by_default, everything, nothing = (plan._chosen for plan in plans)
    assert (everything, nothing) == (failing, [])
    assert {each.name for each in by_default if each.feature == "f9"} == set(NAMES) - {"features"}
    assert len(by_default) == 11


def test_the_report_gives_each_cost(checked, tmp_path):
    checked.save(tmp_path)
    overstatement = 10 ** checked["recordings", "um"].cost.log10_overstatement
    assert f"&times; {overstatement:.2f}" in (tmp_path / "report.html").read_text()


def test_page_and_terminal_claim_evidence_only_beside_an_interval_that_shows_it(
    varying, tmp_path, capsys
):
    varying.to_csv(table := tmp_path / "t.csv", index=False)
    options = ["--model", "poisson-gamma", "--costs", "none", "-o", str(tmp_path)]
    assert main(["check", str(table), *options]) == 0
    records = json.loads((tmp_path / "checks.json").read_text())["checks"]
    failing = {each["verdict"]: each["effect"] for each in records if each["holds"] is False}
    page = " ".join(html.unescape((tmp_path / "report.html").read_text()).split())
    for text in (page, " ".join(capsys.readouterr().out.split())):
        claims = set(re.findall(r"(There is evidence .*?interval (\S+) to (\S+)\).*?\.)", text))
        assert failing and {claim for claim, _, _ in claims} == set(failing)
        for claim, lower, upper in claims:
            assert not float(lower) <= failing[claim]["expected"] <= float(upper)
    assert 'Where an assumption is true, its check still says "no" in up to 5%' in page
    assert 'not the chance that a given "no" is wrong' in page


def test_only_the_generating_model_predicts_the_effect(checked):
    check = checked["recordings", "um"]
    assert check.predictive[FULL].min() < check.effect.estimate < check.predictive[FULL].max()
    assert check.predictive[CARNES].max() < check.effect.estimate
    ax = Figure().subplots()
    assert checked.plot("recordings", "um", ax) is ax
    assert ax.lines[0].get_xdata()[0] == check.effect.estimate
    with pytest.raises(fvc.RefusalError, match="fewer than two conditions"):
        checked.plot("conditions", "um", ax)


def test_the_command_checks_a_closed_form_model_and_keeps_names_as_text(varying, tmp_path, capsys):
    name = "<b>$um_^$"
    varying.rename(columns={"um": name}).to_csv(tmp_path / "t.csv", index=False)
    words = ["check", str(tmp_path / "t.csv"), "--model", "poisson-gamma", "--features", name]
    assert main([*words, "--jobs", "1", "-o", str(tmp_path)]) == 0
    assert f"poisson-gamma against {FULL}" in " ".join(capsys.readouterr().out.split())
    page = (tmp_path / "report.html").read_text()
    assert "<b>" not in page and "&lt;b&gt;" in page and page.count("<img") == 2
    assert len(json.loads((tmp_path / "checks.json").read_text())["checks"]) == len(NAMES)


def test_measurements_need_no_model(simulated_f0):
    result = fvc.check(simulated_f0, features="f1,f2", costs="none")
    assert [result[name, "f1"].holds for name in NAMES] == [True, False, False, False]
    assert list(result["recordings", "f1"].predictive) == ["hierarchical-ltf0"]


def test_verdicts_survive_when_there_are_no_trials_or_no_fit(varying):
    once = varying[varying["recording"] == "r1"]
    result = fvc.check(once, "poisson-gamma", costs="all")
    assert result["periods", "um"].holds is not None
    assert "no same-speaker trial" in result["periods", "um"].no_cost_reason
    assert all(each.holds is None for each in fvc.check(varying.head(8)).checks)


@pytest.mark.parametrize(
    ("model", "name", "assuming", "without"),
    [
        (FULL, "periods", FULL, f"{FULL}:period_level=true"),
        (CARNES, "recordings", CARNES, FULL),
        (FULL, "conditions", f"{FULL}:condition_effects=false", FULL),
        (FULL, "features", FULL, "hierarchical-multinomial"),
        (OWN, "recordings", CARNES, FULL),
        (OWN, "features", "lognormal-rate", "hierarchical-multinomial"),
        (
            fvc.HierarchicalPoisson(priors={"recording_cv": {"sigma": 1}}),
            "recordings",
            CARNES,
            FULL,
        ),
    ],
)
def test_a_model_meets_its_counterpart(model, name, assuming, without):
    contrast = contrast_for(name, resolve(model), fvc.design("counts", ["um", "uh"], 5))
    assert (contrast.assuming.name, contrast.without.name) == (assuming, without)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model": "poisson-gamma+mvkd"}, "fusion"),
        ({"costs": "some"}, "Choose from"),
        ({"features": "umm"}, "Did you mean 'um'"),
        ({"known_condition": "call"}, "no 'condition' column"),
    ],
)
def test_refusals(varying, options, message):
    with pytest.raises(fvc.RefusalError, match=message):
        fvc.check(varying, **options)
