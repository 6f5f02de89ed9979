"""The exact solution against QuantEcon, its comparators, the outside world and the scorecard."""

import re
from dataclasses import replace

import numpy as np
import pytest
from helpers import read_rows, write_rows
from numpy.testing import assert_allclose
from peers import quantecon_problem
from plain_model import Plain, untreated
from pytest import approx
from quantecon.markov import backward_induction

from hsddp import Model, copy_inputs, economics, learn, scorecard, search, validation

ONS = {"male": [31.04, 22.34, 14.55], "female": [34.18, 25.15, 16.79]}


@pytest.mark.parametrize("changes", [{}, {"structure": "thesis", "age": 75}, {"wtp": 0, "periods": 2}, {"periods": 1}])
def test_backward_induction_agrees_with_quantecon(model, changes):
    model = model.changed(**changes)
    space, solution = model.space, model.solve()
    values, actions = backward_induction(quantecon_problem(model), model.space.periods)
    assert_allclose(solution.V, values[0], atol=1e-6)
    assert solution.optimum == approx(values[0, 0], abs=1e-6)
    assert space.option[solution.plan].tolist() == actions[0, space.node[solution.plan]].tolist()


def test_the_table_ranks_every_sequence(model):
    solution = model.solve()
    table = solution.table
    assert sorted(table.index) == list(range(1, 5393))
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
    assert table.net_benefit["no treatment"] == approx(model.net_benefit(untreated()), abs=10)
    assert table.behind_best["best"] == 0 < table.behind_best["worst"] < table.behind_best["no treatment"]


def test_life_expectancy_is_that_of_the_national_life_table(model):
    table = validation.life_expectancy(model)
    assert table.ONS.tolist() == ONS["male"] + ONS["female"]
    assert_allclose(table["life table"], table.ONS, atol=0.1)
    assert_allclose(table["typical cohort"], table.ONS, atol=0.1)
    assert (table["this cohort"] < table["typical cohort"] - 0.5).all()


def test_ten_year_incidence_is_that_of_the_framingham_equation(model):
    """The equation knows no other cause of death, so the model falls a little short of it in old age."""
    table = validation.ten_year_incidence(model)
    assert len(table) == 12
    for (sex, age, sbp), row in table.iterrows():
        assert row.equation == approx(1 - np.exp(-0.84 * Plain(sex=sex).framingham(age, sbp)))
        assert row.model == approx(row.equation, rel=0.11 if age == 70 else 0.04)


def test_the_equations_published_example():
    assert validation.worked_example() == approx((0.156, 0.156), abs=0.0005)


@pytest.fixture(scope="module")
def evidence(thesis):
    return {steps: learn(thesis, cases=10_000, seeds=10, steps=steps) for steps in (1, 2)}, search.compare(thesis, 2)


def verdicts(thesis, runs, searches, margin=500):
    return scorecard.scorecard(thesis, runs, searches, margin, seed=0).verdict


def always(run, sequence):
    """The run as if every seed had learned this sequence at every checkpoint."""
    return replace(run, plans=np.broadcast_to(run.tree.space.plan(sequence), run.plans.shape))


def test_the_scorecard_puts_disagreements_first(thesis, evidence):
    found = verdicts(thesis, *evidence)
    assert (found.iloc[0], found.iloc[-1]) == ("not replicated", "replicated")
    assert found.tolist() == sorted(found, key=scorecard.VERDICTS.index)
    assert found["Number of policies"] == found["Printed policy numbers"] == "replicated"


@pytest.mark.parametrize(("gap", "verdict"), [(-0.05, "replicated"), (0.15, "partly"), (-0.3, "not replicated")])
def test_an_amount_is_judged_by_its_distance(thesis, evidence, gap, verdict):
    table = thesis.solve().table
    lead = table.net_benefit.max() - table.net_benefit.mean()
    moved = thesis.changed(wtp=30_000 * (330_080 - 319_265) * (1 + gap) / lead)
    assert verdicts(moved, *evidence)["The best's lead over the mean sequence, GBP"] == verdict


def test_a_learner_that_picks_at_random_gets_no_credit_for_the_thesiss_single_runs(thesis, evidence):
    runs = {k: learn(thesis, cases=10_000, seed=1000 * k, seeds=200, step_size=0) for k in (1, 2)}
    runs[2] = replace(runs[1], plans=runs[2].plans)
    found = verdicts(thesis, runs, evidence[1])
    assert set(found[found.index.str.contains("line at N|Weaker")]) == {"not replicated"}


def renamed(folder, letters, keep_full_names):
    for table in ("classes.csv", "inputs.csv", "guideline.csv"):
        header, *rows = read_rows(folder / table)
        for row in rows:
            row[:3] = [re.sub(r"(?<![A-Za-z])[DBCA](?![A-Za-z])", lambda found: letters[found[0]], c) for c in row[:3]]
            row[1] = row[0] if table == "classes.csv" and not keep_full_names else row[1]
        write_rows(folder / table, [header, *rows])
    model = Model(inputs=folder, structure="thesis")
    return model, {steps: learn(model, cases=10_000, seeds=10, steps=steps) for steps in (1, 2)}


@pytest.mark.parametrize(("letters", "keep_full_names"), [("dbca", False), ("WXYZ", True), ("BDAC", True)])
def test_renamed_classes_get_the_same_verdicts(thesis, evidence, tmp_path, letters, keep_full_names):
    model, runs = renamed(copy_inputs(tmp_path), dict(zip("DBCA", letters, strict=True)), keep_full_names)
    assert verdicts(model, runs, evidence[1]).equals(verdicts(thesis, *evidence))


def test_other_drugs_are_not_comparable(evidence, tmp_path):
    model, runs = renamed(copy_inputs(tmp_path), dict(zip("DBCA", "WXYZ", strict=True)), False)
    assert set(verdicts(model, runs, evidence[1])) == {"not comparable"}


def test_the_winner_is_judged_by_the_margin(thesis, evidence):
    behind = thesis.solve().best.net_benefit - thesis.solve().table.net_benefit[3720]
    assert verdicts(thesis, *evidence, margin=behind - 1)["Best sequence"] == "not replicated"
    assert verdicts(thesis, *evidence, margin=behind + 1)["Best sequence"] == "partly"


def test_another_tree_fails_the_printed_numbers(thesis, evidence):
    found = verdicts(thesis.changed(periods=3), *evidence)
    assert found["Number of policies"] == found["Printed policy numbers"] == "not replicated"


def test_the_learners_verdicts_follow_what_it_learned(thesis, evidence):
    (runs, searches), like, unlike = evidence, "B > B+A > C > D", thesis.solve().best.sequence
    results = [
        "Q-learning misses the best sequence at every N",
        "Its first line at N = 1,000",
        "Its second line at N = 10,000",
        "Weaker pull to fast drugs with 2 steps",
    ]
    for one, two, verdict in ((like, unlike, "replicated"), (unlike, like, "not replicated")):
        found = verdicts(thesis, {1: always(runs[1], one), 2: always(runs[2], two)}, searches)
        assert found[results].tolist() == [verdict] * 4
        assert found["Its later lines vary with N"] == "not replicated"


@pytest.mark.parametrize(
    ("misses", "verdict"), [(1, "replicated"), (2, "partly"), (9, "partly"), (10, "not replicated")]
)
def test_a_share_is_judged_by_how_often_it_holds(thesis, evidence, misses, verdict):
    runs, searches = evidence
    genetic = searches.query("method == 'genetic'").index
    assert len(genetic) == 18
    searches = searches.assign(behind_best=1000 * searches.index.isin(genetic[:misses]))
    assert verdicts(thesis, runs, searches)["Genetic search finds the best or a tie"] == verdict
