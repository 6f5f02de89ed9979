"""Black-box checks of a health-economic model, after the TECH-VER checklist."""

import csv
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from plain_model import DATA

import hsddp
from hsddp import Model
from hsddp.analysis import economics
from hsddp.space import DEATH, EVENT
from hsddp.tree import COST, LIFE_YEARS, QALYS

with (DATA / "inputs.csv").open(encoding="utf-8") as file:
    INPUTS = [".".join(filter(None, (row["parameter"], row["for"]))) for row in csv.DictReader(file)]
DRUGS = {"D": "D", "B": "B", "C": "C", "ACEI": "A", "ARB": "A"}
# Between them these reach every input: the other sex's equation, smoking, each goal and the threshold between them.
POPULATIONS = [{}, {"structure": "thesis"}, {"sex": "female", "smoker": 1}, {"age": 40}, {"age": 55}, {"smoker": 1}]


@pytest.fixture(scope="module", params=["thesis", "clinical"])
def either(request):
    return Model(structure=request.param)


def every(*beginnings, value):
    names = [name for name in INPUTS if name.startswith(beginnings)]
    assert all(any(name.startswith(each) for name in names) for each in beginnings)
    return dict.fromkeys(names, value)


def with_untreated(model):
    return model.totals().T


def test_with_utilities_of_one_qalys_are_life_years(either):
    ones = every("utility_constant", "utility_multiplier", value=1)
    zeros = every("utility_male", "utility_age", "adverse_effect_disutility", value=0)
    totals = with_untreated(either.changed(**ones, **zeros))
    assert_allclose(totals[QALYS], totals[LIFE_YEARS], rtol=1e-10)
    assert_allclose(totals[LIFE_YEARS], with_untreated(either)[LIFE_YEARS], rtol=1e-10)


def test_with_utilities_of_zero_there_are_no_qalys(either):
    zeros = every("utility_constant", "utility_male", "utility_age", value=0)
    assert not with_untreated(either.changed(**zeros))[QALYS].any()


def test_with_no_costs_cost_is_zero(either):
    totals = with_untreated(either.changed(**every("drug_price", "check_up_cost", "visit_cost", "cost_", value=0)))
    assert not totals[COST].any()
    assert_array_equal(totals[QALYS], with_untreated(either)[QALYS])


def test_with_no_discounting_totals_are_the_undiscounted_ones(either):
    trace = hsddp.trace(either, 3720)
    undiscounted = [(trace.running_cost + trace.event_cost), trace.undiscounted_qalys, trace.undiscounted_years]
    assert_allclose(either.changed(discount_rate=0).totals()[3720], np.sum(undiscounted, axis=1), rtol=1e-4)


def test_more_discounting_lowers_every_total(either):
    assert (with_untreated(either.changed(discount_rate=0.06)) < with_untreated(either)).all()


def test_a_quarter_is_discounted_by_a_quarter_of_the_yearly_rate(model):
    quarters = hsddp.trace(model, 1).query("phase == 'switching'").groupby("period").discount_middle.first().to_numpy()
    assert_allclose(quarters[1:] / quarters[:-1], 0.991437, atol=5e-7)


def test_identical_drugs_give_equal_policies(either):
    per_drug = [name for name in INPUTS if name.rpartition(".")[2] in {*DRUGS, *DRUGS.values()}]
    same = either.changed(
        **{name: either.inputs[f"{name.split('.')[0]}.D"] for name in per_drug if either.inputs.uses(name)}
    )
    table = same.solve().table
    stays = [str(np.diff(lines) == 0) for lines in same.space.policies[table.index - 1]]
    alike = table.groupby([table.sequence.str.replace("[DBCA]", "X", regex=True), np.array(stays)]).net_benefit
    assert (alike.max() - alike.min()).max() < 1e-6
    assert np.ptp(alike.mean()) > 100  # the number of drugs still matters


@pytest.mark.parametrize("drug", DRUGS)
def test_a_dearer_drug_never_raises_a_policys_value(either, drug):
    name = f"drug_price.{drug}"
    change = (either.changed(**{name: either.inputs[name] + 100}).totals() - either.totals())[1:].T
    uses = np.array([DRUGS[drug] in sequence for sequence in either.space.sequences])
    assert change[COST].min() >= 0
    assert change[COST, uses].min() > 0
    assert not change[[QALYS, LIFE_YEARS]].any()


def test_with_no_incidence_there_are_no_events(either):
    healthy = either.changed(**every("share_of_cvd", "diabetes_incidence", value=0))
    assert not healthy.probability[:, EVENT].any()
    assert np.ptp(healthy.totals()[:, LIFE_YEARS]) < 1e-9
    assert healthy.totals()[0, LIFE_YEARS] > either.totals()[0, LIFE_YEARS]


def test_when_every_event_is_fatal_the_events_become_deaths(thesis):
    before = thesis.changed(diabetes_incidence=0)  # under `clinical`, other deaths would fall to make up for it
    after = before.changed(**every("fatal_share", value=1))
    assert not after.probability[:, EVENT].any()
    assert_allclose(after.probability[:, DEATH], before.probability[:, [EVENT, DEATH]].sum(axis=1))


@cache
def population(index):
    return Model(**POPULATIONS[index])


def outputs(model, name):
    if name.startswith("scenario_"):
        model = model.changed(**economics.scenario_changes(model)[f"{name.split('_')[1]} products"])
    benefit = model.net_benefit(model.totals())[1:]
    return np.array([benefit.min(), benefit.mean(), benefit.max()])


@pytest.mark.parametrize("name", INPUTS)
def test_every_input_moves_some_output(name):
    """An input that moves nothing by a penny is dead or misread. A scenario's price acts through its scenario."""
    value = population(0).inputs[name]
    other = {"sex": "female", "smoker": 1, "periods": 3, "largest_fall": 0.3}.get(name) or 0.9 * value or 0.1
    models = (model for model in map(population, range(len(POPULATIONS))) if model.inputs.uses(name))
    assert any(np.abs(outputs(m.changed(**{name: other}), name) - outputs(m, name)).max() > 0.01 for m in models)
