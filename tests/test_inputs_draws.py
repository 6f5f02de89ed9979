"""Draws of the inputs: always possible, and as stated or else refused."""

import numpy as np
import pytest
from helpers import edit
from numpy.testing import assert_array_equal
from scipy import stats

from hsddp import InputError, copy_inputs
from hsddp.inputs.distributions import BLOCK, draw_block, interval, uncertain
from hsddp.inputs.folder import resolve
from hsddp.inputs.schema import EVENTS


@pytest.fixture
def table(tmp_path):
    return copy_inputs(tmp_path / "mine") / "inputs.csv"


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_the_shipped_rows_in_use_are_drawn_and_none_again(structure):
    inputs = resolve(structure=structure)
    drawn, redrawn = draw_block(inputs, 0, 0)
    assert redrawn == 0 and {len(values) for values in drawn.values()} == {BLOCK}
    assert ("rr_stroke.C" in drawn, "class_effect_stroke.C" in drawn) == (structure == "thesis", structure != "thesis")


def test_a_row_s_draws_depend_on_the_seed_and_block_and_not_on_other_rows(table):
    edit(table, ["drug_price", "D"], distribution="gamma")
    before, after = draw_block(resolve(), 3, 1)[0], draw_block(resolve(table.parent), 3, 1)[0]
    assert after.keys() - before.keys() == {"drug_price.D"}
    for name in before:
        assert_array_equal(before[name], after[name])
    for seed, block in [(3, 2), (4, 1), (1, 3)]:
        assert not np.isin(draw_block(resolve(), seed, block)[0]["visit_cost"], before["visit_cost"]).any()


def test_a_wide_row_follows_its_truncated_distribution(table):
    edit(table, ["sbp_fall", "C"], low="2", high="30")
    inputs = resolve(table.parent)
    blocks = [draw_block(inputs, 0, block) for block in range(20)]
    falls = np.concatenate([drawn["sbp_fall.C"] for drawn, _ in blocks])
    stated = stats.lognorm(np.log(15) / 3.92, scale=8.8)
    assert falls.max() <= 40
    assert stats.kstest(falls, lambda fall: stated.cdf(fall) / stated.cdf(40)).pvalue > 0.001
    assert sum(redrawn for _, redrawn in blocks) / len(falls) == pytest.approx(stated.sf(40), abs=0.006)


def test_every_draw_and_interval_end_is_accepted_as_an_override(table):
    edit(table, ["utility_constant"], distribution="normal", low="0.79", high="1.11")
    for event in EVENTS:
        edit(table, ["share_of_cvd", event], distribution="beta", value="0.225")
    edit(table, ["share_of_cvd", "MI"], low="0.2", high="0.25")
    inputs = resolve(table.parent)
    drawn, redrawn = draw_block(inputs, 1, 0)
    assert redrawn > 0
    for draw in range(BLOCK):
        inputs.changed({name: values[draw] for name, values in drawn.items()})
    tight = inputs.changed({"share_of_cvd.stroke": 0.315})
    assert interval(tight, "share_of_cvd.MI") == pytest.approx((0.2, 0.235))
    for name in uncertain(tight):
        for end in interval(tight, name):
            tight.changed({name: end})


@pytest.mark.parametrize("seed", range(3))
def test_distributions_that_are_often_impossible_are_refused(table, seed):
    for event in EVENTS:
        edit(table, ["share_of_cvd", event], distribution="beta", value="0.25")
    with pytest.raises(InputError, match=r"at most 5% .*: the rows of share_of_cvd must sum to at most 1\."):
        draw_block(resolve(table.parent), seed, 0)


@pytest.mark.parametrize("distribution", ["normal", "lognormal", "beta", "gamma"])
def test_a_price_of_zero_with_an_interval_is_refused(table, distribution):
    edit(table, ["drug_price", "D"], value="0", low="0", high="10", distribution=distribution)
    with pytest.raises(InputError, match=r"drug_price\.D"):
        draw_block(resolve(table.parent), 0, 0)


def test_the_interval_moves_with_an_override():
    inputs = resolve(structure="thesis", **{"rr_coronary.C": 0.5})
    assert interval(inputs, "rr_coronary.C") == pytest.approx((0.55 * 0.5 / 0.77, 1.08 * 0.5 / 0.77))
    assert np.median(draw_block(inputs, 0, 0)[0]["rr_coronary.C"]) == pytest.approx(0.5, rel=0.05)
    assert inputs.changed({"rr_coronary.C": 0.77}).differences() == []


@pytest.mark.parametrize("name", ["adverse_effect.B", "adverse_effect.ACEI"])
@pytest.mark.parametrize("value", [0, 0.001, 0.5, 1])
def test_a_probability_s_interval_stays_around_any_override(name, value):
    inputs = resolve(**{name: value})
    assert 0 <= inputs.rows[name].low <= value <= inputs.rows[name].high <= 1
    assert draw_block(inputs, 0, 0)[0].get(name, np.array(value)).mean() == pytest.approx(value, rel=0.15)
    assert inputs.changed({name: resolve()[name]}).differences() == []


def test_no_message_names_a_file_inside_the_package():
    with pytest.raises(InputError, match=r"^the shipped inputs: fatal_share\.MI has a standard error"):
        uncertain(resolve(**{"fatal_share.MI": 1}))
