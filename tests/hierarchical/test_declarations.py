"""Each built-in integrated form against its PyMC declaration, integrated the general way."""

from xml.etree import ElementTree

import numpy as np
import pytest
import xarray as xr

import bayes_fvc as fvc
from bayes_fvc.data.model_data import observed_dataset
from bayes_fvc.integration.arrays import NUMPY
from bayes_fvc.integration.general import compiling
from bayes_fvc.integration.general.importance import log_marginal
from bayes_fvc.systems.simulate import hierarchy_of
from examples.model_graphs import declarations

FEWEST = "recording_level=false,condition_effects=false"
# Away from zero, where a level could be missing unnoticed. The rest are drawn from their priors.
TRUTH = {
    "rate": {"um": 3.0, "uh": 6.0, "total": 9.0, "total and share": 9.0, "words": 40.0},
    "speaker_cv": 0.6,
    "recording_cv": 0.35,
    "period_cv": 0.25,
    "preference_speaker_sd": 0.9,
    "preference_recording_spread": 0.3,
    "correlation": 0.7,
    "speaker_sd": [0.9, 0.4, 0.2],
}


@pytest.mark.parametrize(
    ("name", "features"),
    [
        ("hierarchical-poisson", "um,uh"),
        (f"hierarchical-poisson:period_level=true,{FEWEST}", "um"),
        (f"hierarchical-multinomial:{FEWEST}", "um,words,uh,like"),
        ("hierarchical-multinomial:correlated=true,period_level=true", "um,uh"),
        ("hierarchical-ltf0", "z,x,y"),
        (f"hierarchical-ltf0:{FEWEST}", "z,x,y"),
        ("hierarchical-timing", "long_pauses,length_spread,brief_pauses"),
    ],
)
def test_the_integrated_form_is_the_declaration(name, features, monkeypatch):
    monkeypatch.setattr(compiling, "MODE", "FAST_COMPILE")  # numba takes longer than it saves
    model, rng = hierarchy_of(name), np.random.default_rng(0)
    rows = np.array([1, 2] * 4)
    seconds = rng.choice([30.0, 60.0, 90.0], rows.sum())
    design = fvc.design(model.kind, features.split(","), 4, 1, rows, seconds, ("a", "b"))
    given = {name: value for name, value in TRUTH.items() if name in model.priors_in_force()}
    if len(model.factors(design.features)) > 1:
        given.pop("speaker_sd", None)
    theta, constants = model.choose_parameters(design, given, rng), model.neutral_constants(design)
    corpus = model.simulate_corpus(theta, design, rng, constants, design.conditions).by_speaker()

    integrated, views = 0.0, model.encode(corpus, constants)
    for label, factor in model.factors(corpus.features).items():
        one_draw = {name: np.array([value], float) for name, value in theta[label].items()}
        data = factor.observe(views[label], corpus.conditions)
        grid = factor.grid(one_draw, [data], None, 1e-4)
        integrated += factor.log_marginal(NUMPY, one_draw, data | grid)

    one_draw = {name: value[None] for name, value in model.joined(theta).items()}
    declared, error = log_marginal(model.declare, model.declared_on(corpus, constants), one_draw)
    assert error.max() < 0.02
    np.testing.assert_array_less(np.abs(declared - integrated), 4 * error + 1e-3)


class Narrow(fvc.HierarchicalPoisson):
    def speaker_nodes(self, xp, theta, grid):
        z, log_weight = grid.speaker.normal()
        return xp.log(theta.rate) + 0.1 * z, log_weight


class Tighter(fvc.HierarchicalPoisson):
    def default_priors(self):
        return super().default_priors() | {"speaker_cv": fvc.Prior("HalfNormal", sigma=0.1)}


class SameLevels(fvc.HierarchicalLtf0):
    def levels(self, xp, theta, shape):
        return super().levels(xp, theta, shape)


def test_a_changed_density_is_never_drawn_from_its_parents_declaration():
    assert Tighter().is_declared and not Narrow().is_declared
    with pytest.raises(fvc.RefusalError, match="nothing to draw from"):
        fvc.simulate(Narrow(), fvc.design("counts", ["um"], 5))


def test_a_changed_declaration_is_never_fitted_with_its_parents_density():
    class Redeclared(fvc.HierarchicalPoisson):
        def declare(self, data):
            return None

    with pytest.raises(fvc.RefusalError, match="its parent's density"):
        Redeclared()


def test_a_class_with_levels_alone_simulates_what_the_declaration_does():
    design = fvc.design(
        "measurements", ["x", "y"], 5, seconds=np.arange(1.0, 41), conditions=("a", "b")
    )
    by_levels, declared = (
        fvc.simulate(each, design) for each in (SameLevels(), "hierarchical-ltf0")
    )
    np.testing.assert_allclose(by_levels[["x", "y"]], declared[["x", "y"]])


def test_a_feature_may_have_a_name_that_pymc_refuses():
    design = fvc.design("counts", ["um/erm", "a::b"], 5)
    table = fvc.simulate("hierarchical-multinomial", design, {"rate": 20.0})
    observed = observed_dataset(design, table[list(design.features)].to_numpy())
    assert xr.DataTree(observed)["um_erm"].sum() == table["um/erm"].sum() > 0


def test_the_manuals_graphs_show_the_variables_that_are_declared():
    for name, model in declarations().items():
        drawn = ElementTree.parse(f"docs/graphs/{name}.svg").iterfind(
            ".//*[@class='node']/{*}title"
        )
        assert {title.text for title in drawn} == set(model.named_vars)
