"""An LR in words and digits."""

import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

import bayes_fvc as fvc
from bayes_fvc.casework.wording import log10_decimals, rounded_lr, statement

WIDE, NARROW = (0.0, 1.0), (0.0, 0.1)


@pytest.mark.parametrize(
    ("lr", "interval", "rounded"),
    [
        (1.0, WIDE, 1),
        (1.74, WIDE, 1.7),
        (4.4, WIDE, 4),
        (4.44, NARROW, 4.4),
        (28.8, WIDE, 30),
        (28.8, NARROW, 29),
        (15.1, WIDE, 15),
        (1234, WIDE, 1200),
        (4321, WIDE, 4000),
        (1 / 28.8, WIDE, 1 / 30),
    ],
)
def test_an_lr_has_the_digits_that_its_interval_supports(lr, interval, rounded):
    assert rounded_lr(math.log10(lr), interval) == pytest.approx(rounded)


def test_a_log10_lr_has_the_decimals_that_its_interval_supports():
    assert (log10_decimals(WIDE), log10_decimals(NARROW)) == (1, 2)


@given(st.floats(-8, 8), st.floats(0, 1), st.sampled_from([WIDE, NARROW]))
def test_rounding_stays_near_and_never_passes_a_bound(log10_lr, room, interval):
    limit = abs(log10_lr) + room
    rounded = math.log10(rounded_lr(log10_lr, interval, (-limit, limit)))
    assert rounded * log10_lr >= 0
    assert abs(rounded) <= limit + 1e-9
    assert abs(rounded - log10_lr) <= math.log10(2) + 1e-9


def test_the_statement_speaks_of_the_evidence_given_each_proposition():
    assert statement(1200).startswith("The evidence is about 1,200 times as probable if the known")
    assert statement(1 / 49).startswith(
        "The evidence is about 49 times as probable if someone else"
    )
    assert statement(1).startswith("The evidence is about as probable if")


def test_posterior_probability_is_rose_and_zhangs_example():
    assert fvc.posterior_probability(1 / 4, 1.7) == pytest.approx(1.7 / 5.7)


@pytest.mark.parametrize(("odds", "lr"), [(-1, 2), (1, -2), (math.nan, 2), (1, math.inf)])
def test_posterior_probability_refuses_what_is_no_odds_or_lr(odds, lr):
    with pytest.raises(fvc.RefusalError, match="finite numbers"):
        fvc.posterior_probability(odds, lr)
