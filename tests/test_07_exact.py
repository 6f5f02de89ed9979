"""The exact solution against QuantEcon, its comparators, the outside world and the scorecard."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from peers import quantecon_problem
from plain_model import Plain
from pytest import approx
from quantecon.markov import backward_induction

from hsddp import exact, learn, search
from hsddp.analysis import economics, scorecard, validation

ONS = {"male": [31.04, 22.34, 14.55], "female": [34.18, 25.15, 16.79]}


@pytest.mark.parametrize(
    "changes", [{}, {"structure": "clinical", "age": 75}, {"wtp": 0, "periods": 2}, {"periods": 1}]
)
def test_backward_induction_agrees_with_quantecon(model, changes):
    model = model.changed(**changes)
    shape, solution = model.space.shape, model.solve()
    values, actions = backward_induction(quantecon_problem(model), model.space.periods)
    ours, _ = exact.backward_induction(shape.first_pair, model.probability, model.reward)
    assert_allclose(ours, values[0, :-1], atol=1e-6)
    assert solution.optimum == approx(values[0, 0], abs=1e-6)
    assert shape.option[solution.plan[1:]].tolist() == actions[0, shape.node[solution.plan[1:]]].tolist()


def test_the_table_ranks_every_sequence(model):
    solution = model.solve()
    table = solution.table
    assert sorted(table.index) == list(range(1, 4129))
    assert table.net_benefit.is_monotonic_decreasing
    assert table.sequence[3720] == "A > D+A > D+C+A > D+B+A"
    assert_allclose(table.net_benefit, 30_000 * table.qalys - table.cost)
    assert_allclose(table.regret + table.net_benefit, solution.optimum)
    assert len(solution.near_optimal(0)) == 1
    assert len(solution.near_optimal()) == (table.net_benefit.max() - table.net_benefit <= 500).sum() > 1


def test_success_rate_is_the_chance_that_the_last_period_ends_in_success(model):
    plan = model.space.plan(3720)
    last = model.describe(plan).reach.to_numpy()[-8:] @ model.probability[plan[-8:], 1]
    assert model.solve().table.success_rate[3720] == approx(last)


@pytest.mark.parametrize(("age", "first"), [(54, "A"), (55, "C")])
def test_the_guideline_starts_by_age(model, age, first):
    sequence = economics.comparators(model.changed(age=age)).sequence["guideline"]
    assert sequence.startswith(f"{first} > C+A > D+C+A > ")


def test_no_treatment_is_a_comparator(model):
    table = economics.comparators(model)
    assert table.net_benefit["no treatment"] == approx(model.net_benefit(Plain().untreated()), abs=10)
    assert table.behind_best["best"] == 0 < table.behind_best["worst"] < table.behind_best["no treatment"]


def test_life_expectancy_is_that_of_the_national_life_table(model):
    table = validation.life_expectancy(model)
    assert table.ONS.tolist() == ONS["male"] + ONS["female"]
    assert_allclose(table["life table alone"], table.ONS, atol=0.1)
    assert_allclose(table["model, SBP 135"], table.ONS, rtol=0.05)
    assert (table["model, this cohort"] < table[["ONS", "model, SBP 135"]].min(axis=1)).all()


def test_ten_year_incidence_is_that_of_the_framingham_equation(model):
    """The equation knows no other cause of death, so the model falls a little short of it in old age."""
    table = validation.ten_year_incidence(model)
    assert len(table) == 12
    for (sex, age, sbp), row in table.iterrows():
        assert row.equation == approx(1 - np.exp(-0.84 * Plain(sex=sex).framingham(age, sbp)))
        assert row.model == approx(row.equation, rel=0.1 if age == 70 else 0.04)


def test_the_equations_published_example():
    assert validation.worked_example() == approx((0.156, 0.156), abs=0.0005)


@pytest.fixture(scope="module")
def evidence(model):
    return {steps: learn(model, cases=10_000, seeds=10, steps=steps) for steps in (1, 2)}, search.compare(model, 2)


def verdicts(model, runs, searches, margin=500):
    return scorecard.scorecard(model, runs, searches, margin, seed=0).verdict


def always(run, sequence):
    """The run as if every seed had learned this sequence at every checkpoint."""
    return replace(run, plans=np.broadcast_to(run.model.space.plan(sequence), run.plans.shape))


def test_the_scorecard_puts_disagreements_first(model, evidence):
    found = verdicts(model, *evidence)
    assert list(dict.fromkeys(found)) == ["not replicated", "partly", "replicated"]
    assert found.tolist() == sorted(found, key=scorecard.VERDICTS.index)
    assert found["Number of policies"] == found["Printed policy numbers"] == "replicated"


@pytest.mark.parametrize(("gap", "verdict"), [(-0.015, "replicated"), (0.03, "partly"), (-0.11, "not replicated")])
def test_an_amount_is_judged_by_its_distance(model, evidence, gap, verdict):
    best = model.solve().best
    moved = model.changed(wtp=(330_080 * (1 + gap) + best.cost) / best.qalys)
    assert verdicts(moved, *evidence)["Best net benefit, GBP"] == verdict


def test_the_winner_is_judged_by_the_margin(model, evidence):
    behind = model.solve().best.net_benefit - model.solve().table.net_benefit[3720]
    assert verdicts(model, *evidence, margin=behind - 1)["Best sequence"] == "not replicated"
    assert verdicts(model, *evidence, margin=behind + 1)["Best sequence"] == "partly"


def test_another_tree_fails_the_printed_numbers(model, evidence):
    found = verdicts(model.changed(periods=3), *evidence)
    assert found["Number of policies"] == found["Printed policy numbers"] == "not replicated"


def test_the_learners_verdicts_follow_what_it_learned(model, evidence):
    (runs, searches), like, unlike = evidence, "B > B+A > C > D", model.solve().best.sequence
    results = [
        "Q-learning misses the best sequence at every N",
        "Its first line at N = 1,000",
        "Its second line at N = 10,000",
        "Weaker pull to fast drugs with 2 steps",
    ]
    for one, two, verdict in ((like, unlike, "replicated"), (unlike, like, "not replicated")):
        found = verdicts(model, {1: always(runs[1], one), 2: always(runs[2], two)}, searches)
        assert found[results].tolist() == [verdict] * 4
        assert found["Its later lines vary with N"] == "not replicated"


@pytest.mark.parametrize(
    ("misses", "verdict"), [(1, "replicated"), (2, "partly"), (9, "partly"), (10, "not replicated")]
)
def test_a_share_is_judged_by_how_often_it_holds(model, evidence, misses, verdict):
    runs, searches = evidence
    genetic = searches.query("method == 'genetic'").index
    assert len(genetic) == 18
    searches = searches.assign(behind_best=1000 * searches.index.isin(genetic[:misses]))
    assert verdicts(model, runs, searches)["Genetic search finds the best or a tie"] == verdict
