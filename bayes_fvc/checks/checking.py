"""`check`: a corpus against the independence assumptions, with what each one costs."""

from __future__ import annotations

from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

import pandas as pd

from bayes_fvc import report
from bayes_fvc.checks.assumptions import judge_assumptions
from bayes_fvc.checks.consequences import COSTS, Consequences
from bayes_fvc.checks.contrasts import usual_model
from bayes_fvc.checks.records import QUESTIONS, Check, Cost
from bayes_fvc.checks.verdicts import cost_sentence, factor
from bayes_fvc.data import columns as names
from bayes_fvc.data.recordings import Kind
from bayes_fvc.data.table import Table, files_among, parse_features, read_table
from bayes_fvc.errors import RefusalError, suggest
from bayes_fvc.features.register import EvidenceNames
from bayes_fvc.outputs import PAGE, checks_folder
from bayes_fvc.provenance import plain, save_json, versions
from bayes_fvc.systems.corpus import refuse_too_large
from bayes_fvc.systems.options import Options, plan, takes_options
from bayes_fvc.systems.parts import Features, Tables, as_list, choose_parts, names_its_evidence
from bayes_fvc.systems.specs import ModelLike

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Checks:
    """A record for each check and feature. `checks["periods", "um"]` gives one."""

    checks: tuple[Check, ...]
    # By check: the whole system's cost, when the features with a cost of their own change.
    costs: dict[str, Cost]
    # The model, selection, inputs, notes and versions, fit for JSON.
    about: dict[str, Any]

    def __repr__(self) -> str:
        return self.summary.drop(columns="verdict").to_string(float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        with pd.option_context("display.max_colwidth", None):
            return self.summary.to_html(float_format="{:.3f}".format, na_rep="")

    def __getitem__(self, key: tuple[str, str]) -> Check:
        found = {(check.name, check.feature): check for check in self.checks}
        if key not in found:
            raise RefusalError(f"There is no check {key}. {suggest(str(key), map(str, found))}")
        return found[key]

    @property
    def summary(self) -> pd.DataFrame:
        """The verdicts, leading effects and costs. `to_dict` has every effect and interval."""
        return pd.DataFrame(map(_summary_row, self.checks)).set_index(["name", "feature"])

    def to_dict(self) -> dict[str, Any]:
        """Return what `check --json` prints."""
        checks = [check.to_dict() for check in self.checks]
        return {"checks": checks, "costs": plain(self.costs), **self.about}

    def plot(self, name: str, feature: str, ax: Axes | None = None) -> Axes:
        """Draw one check's effect against its posterior predictive distribution."""
        return report.check_plots.plot_predictive(self._for_report(self[name, feature]), ax)

    def save(self, folder: str | Path, *, overwrite: bool = False) -> None:
        """Write `checks.json` and `report.html`. Without `overwrite`, only over earlier ones."""
        with checks_folder(folder, overwrite).writing() as scratch:
            save_json(self.to_dict(), scratch / "checks.json")
            checks = list(map(self._for_report, self.checks))
            totals = {name: cost_sentence(cost) for name, cost in self.costs.items()}
            report.checks.save_check_report(checks, QUESTIONS, totals, self.about, scratch / PAGE)

    def _for_report(self, check: Check) -> dict[str, Any]:
        """Return a record as plain data, with what the page says in words."""
        record, cost = asdict(check), check.cost
        record["title"] = check.effect and check.effect.title
        if cost and cost != self.costs.get(check.name):
            overstated = (cost.log10_overstatement, cost.log10_overstatement_95)
            record["own_cost"] = asdict(cost) | {"overstated": list(map(factor, overstated))}
        return record


@takes_options
def check(
    tables: Tables,
    model: ModelLike | None = None,
    *,
    evidence: EvidenceNames = None,
    features: Features = None,
    seconds: float | None = None,
    costs: str = COSTS[0],
    output: str | Path | None = None,
    overwrite: bool = False,
    **options: Unpack[Options],
) -> Checks:
    """Test the assumptions `periods`, `recordings`, `features` and `conditions`, by feature.

    The verdicts depend on the data alone. `model`, by default `hierarchical-poisson` or
    `hierarchical-ltf0`, gives the predictive plots and one side of each cost. `costs` says which
    checks get one: "failing", "all" or "none". The two sides' options choose a cost's trials.
    In a corpus folder, `evidence` chooses the table.
    """
    if costs not in COSTS:
        raise RefusalError(f"There is no --costs '{costs}'. {suggest(costs, COSTS)}")
    if output:
        checks_folder(output, overwrite).check(files_among(tables))
    if model is None and evidence is None and not names_its_evidence(tables):
        tables = read_table(as_list(tables), options.get("columns"))
        terms = _terms(tables, features)
        model = usual_model(_kind(tables, terms), terms)()
    parts = choose_parts(tables, model, evidence, features, options.get("columns"))
    spec = parts.spec
    if len(spec.models) > 1:
        raise RefusalError(
            f"{spec.name} is a fusion. Check each part on its own table, or choose one kind of "
            "evidence with --evidence."
        )
    prepared, settings = plan(parts, features, seconds, options)
    (corpus,) = prepared.corpus
    if names.is_vocabulary(corpus.features):
        raise RefusalError(
            "A vocabulary has too many items to check one by one. Use validate, which shows "
            "whether its raw LRs hold."
        )
    refuse_too_large(corpus)
    verdicts = judge_assumptions(corpus, settings.seed)
    checks, whole, notes = Consequences(verdicts, spec, corpus, settings, costs).find()
    about = prepared.describe() | {
        "settings": settings,
        "notes": [*map(str, prepared.left_out), *notes],
        "versions": versions(),
    }
    result = Checks(tuple(checks), whole, plain(about))
    if output:
        result.save(output, overwrite=overwrite)
    return result


def _terms(table: Table, features: Features) -> list[str]:
    terms = [term.strip() for feature in parse_features(features) for term in feature.split("+")]
    return terms or [*table.default_features("counts"), *table.default_features("measurements")]


def _kind(table: Table, terms: list[str]) -> Kind:
    """Tell counts from measurements: by known names, then by the layout, then by the values."""
    if set(terms) & set(names.COUNT_FEATURES):
        return "counts"
    if set(terms) & {*names.F0_FEATURES, *names.MODAL_FEATURES, *names.TIMING_FEATURES}:
        return "measurements"
    if "replicate" in table.rows:
        return "measurements"
    values = table.rows.filter(terms).apply(pd.to_numeric, errors="coerce").to_numpy(dtype=float)
    return "measurements" if ((values < 0) | (values % 1 > 0)).any() else "counts"


def _summary_row(check: Check) -> dict[str, Any]:
    effect, cost, missing = check.effect, check.cost, float("nan")
    lower, upper = effect.interval if effect and effect.interval else (missing, missing)
    return {
        "name": check.name,
        "feature": check.feature,
        "holds": check.holds,
        "p_value": missing if check.p_value is None else check.p_value,
        "effect": effect.title if effect else "",
        "estimate": effect.estimate if effect else missing,
        "lower": lower,
        "upper": upper,
        "confidence": effect.confidence if effect else missing,
        "cost_cllr_raw": cost.cllr_raw["difference"] if cost else missing,
        "cost_cllr": cost.cllr["difference"] if cost else missing,
        "log10_overstatement": cost.log10_overstatement if cost else missing,
        "verdict": check.verdict,
    }
