"""Marginal sampling against plain PyMC, and leaving out by weights against refits."""

from functools import partial

import arviz_stats as azs
import numpy as np
import nutpie

import bayes_fvc as fvc
from bayes_fvc.data.columns import COUNT_FEATURES
from bayes_fvc.evaluation.trials import TrialRules, make_trials
from bayes_fvc.studies.rows import Task, run_task
from bayes_fvc.systems.corpus import prepare
from bayes_fvc.systems.settings import Settings
from bayes_fvc.systems.specs import resolve
from bayes_fvc.systems.system import fit_prepared
from tests.benchmarks.common import counts, f0, row, timed
from tests.inference.latent_model import latent_model

SPEAKERS, REFITS = 120, 4
PARAMETERS = ["rate", "speaker_cv", "recording_cv"]


def run(seed):
    for model, table in (
        ("hierarchical-poisson", counts(20, seed)),
        ("hierarchical-ltf0", f0(60, seed)),
    ):
        fvc.validate(table, model, features=list(table)[-1:])  # compiles, outside every timing
    yield from against_latent_variables(seed)
    table = counts(127, seed, features=COUNT_FEATURES)
    yield whole("ten count features, 127 speakers", table, "hierarchical-poisson")
    table = f0(90, seed, conditions=("a", "b", "c"))
    yield whole("nine cells, 90 x 3 x 2", table, "hierarchical-ltf0", all_conditions=True)
    for ragged in (False, True):
        yield from against_refits("hierarchical-poisson", counts(SPEAKERS, seed, ragged), ragged)
        yield from against_refits("hierarchical-ltf0", f0(SPEAKERS, seed, ragged), ragged)


def against_latent_variables(seed):
    for feature in ("um", "uh", "words"):
        reference = fvc.read_table(counts(127, seed, features=[feature])).recordings("counts")
        model = fvc.HierarchicalPoisson()
        seconds, fit = timed(partial(model.fit, reference, seed, leave_out=False))
        compiled = nutpie.compile_pymc_model(latent_model(reference), var_names=PARAMETERS)
        peer_seconds, trace = timed(
            partial(nutpie.sample, compiled, chains=4, seed=seed, progress_bar=False)
        )
        ours, theirs = (
            azs.summary(each, var_names=PARAMETERS, round_to="none")
            for each in (fit.to_tree(), trace)
        )
        gap = (np.abs(ours["mean"] - theirs["mean"]) / ours["sd"]).max()
        rate, peer_rate = ours["ess_bulk"].min() / seconds, theirs["ess_bulk"].min() / peer_seconds
        yield row(
            f"effective samples a second, {feature}, against sampling every latent rate",
            rate / peer_rate,
            "at least 10",
            f"{rate:,.0f} against {peer_rate:,.0f}; means agree within {gap:.2f} sd",
        )


def against_refits(model, table, ragged):
    fit_seconds, system = timed(lambda: fvc.fit(table, model))
    fit, trials = system.fits[0], make_trials(system.corpus, TrialRules())
    known, questioned = trials.known[0], trials.questioned[0]
    seconds, scores = timed(lambda: fit.score(known, questioned))

    def refit(x, y):
        reference = fit.reference.of_speakers(np.delete(known.speakers, [x, y]))
        without = system.spec.models[0].fit(reference, 1, False, fit.constants)
        return (
            without.score(known.take([x]), questioned.take([y])).log10_lr.item()
            - scores.log10_lr[x, y, 0]
        )

    refit_seconds, gaps = timed(lambda: [refit(2 * pair, 2 * pair + 1) for pair in range(REFITS)])
    name = f"leave-pair-out, {model}, {'unequal' if ragged else 'equal'} durations"
    every_pair = refit_seconds / REFITS * SPEAKERS * (SPEAKERS + 1) / 2
    yield row(
        f"{name}, with its fit, against a refit for each pair",
        every_pair / (fit_seconds + seconds),
        "at least 1,000",
        f"{REFITS} refits timed; they agree within {np.abs(gaps).max():.3f} in log10 LR",
    )
    one_fit = refit_seconds / REFITS
    yield row(
        f"{name}, with its fit, over one plain fit",
        (fit_seconds + seconds) / one_fit,
        "at most 2",
        f"plain fit {one_fit:.2f} s; fit with {fit.diagnostics()['refits']} stored refits "
        f"{fit_seconds:.2f} s; all pairs {seconds:.2f} s",
    )


def whole(name, table, model, all_conditions=False):
    """Time the two steps of `validate`: the fit with its stored refits, and all that follows."""
    task = Task(prepare(resolve(model), table), Settings(), all_conditions)
    fit_seconds, system = timed(lambda: fit_prepared(task.prepared, task.settings))
    seconds, _ = timed(lambda: run_task(task, system))
    (model,), (reference,) = task.prepared.spec.models, task.prepared.corpus
    plain_seconds, _ = timed(lambda: model.fit(reference, task.settings.seed, leave_out=False))
    refits = system.fits[0].diagnostics()["refits"]
    return row(
        f"validate over one plain fit, {name}",
        (fit_seconds + seconds) / plain_seconds,
        "at most 3",
        f"plain fit {plain_seconds:.1f} s; fit with {refits} stored refits {fit_seconds:.1f} s; "
        f"the rest {seconds:.1f} s",
    )
