"""The options that the five functions share."""

import inspect

import pytest

import bayes_fvc as fvc
from bayes_fvc.systems.options import Options

FUNCTIONS = [fvc.validate, fvc.fit, fvc.score, fvc.check, fvc.rank]


@pytest.mark.parametrize("function", FUNCTIONS)
def test_help_names_every_option(function):
    assert set(Options.__annotations__) < set(inspect.signature(function).parameters)


@pytest.mark.parametrize("function", FUNCTIONS)
@pytest.mark.parametrize("keyword", ["known_second", "bounded"])
def test_an_unknown_option_is_never_passed_over(function, keyword):
    with pytest.raises(TypeError, match=keyword):
        function("absent.csv", "mvkd", **{keyword: 1})
