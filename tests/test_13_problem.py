"""A problem of one's own, against a plain recursion over the user's very function."""

import re

import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from test_04_learner import assert_same_after_every_case

import hsddp
from hsddp import InputError, Outcome, Problem
from hsddp.environment import ProblemEnv
from hsddp.methods import preset

OPTIONS, WTP = ["SSRI", "SNRI", "CBT", "CBT + SSRI"], 20_000
RULES = {
    "never again": lambda tried, option: option not in tried,
    "anything": lambda tried, option: True,
    "therapy later": lambda tried, option: option not in tried and (bool(tried) or "CBT" not in option),
}


def random_step(seed, names):
    """Its outcomes depend on the whole history, which is its state."""

    def step(state, option, period):
        random = np.random.default_rng([seed, *state, OPTIONS.index(option), period])
        chances, amounts = random.dirichlet(np.ones(len(names))), random.normal(size=(len(names), 2))
        return {
            name: Outcome(chances[i], 500 * amounts[i, 0], amounts[i, 1] / 10, (*state, OPTIONS.index(option), i))
            for i, name in enumerate(names)
        }

    return step


def plain_value(step, periods, offered, state=(), tried=(), kept=False, period=0):
    """The best value over the options that `offered(tried)` gives."""
    if period == periods:
        return 0.0
    values = []
    for option in tried[-1:] if kept else offered(tried):
        lines, total = tried if kept else (*tried, option), 0.0
        for name, outcome in step(state, option, period).items():
            later = 0.0
            if name in ("Success", "Failure"):
                later = plain_value(step, periods, offered, outcome.state, lines, name == "Success", period + 1)
            total += outcome.probability * (WTP * outcome.qalys - outcome.cost + later)
        values.append(total)
    return max(values)


@given(
    st.integers(0, 1000),
    st.integers(1, 3),
    st.sampled_from(list(RULES)),
    st.lists(st.sampled_from(["Success", "Failure", "Event", "Death"]), min_size=1, unique=True),
)
def test_solutions_agree_with_a_plain_recursion(seed, periods, rule, names):
    step, allowed = random_step(seed, names), RULES[rule]
    solution = Problem(OPTIONS, periods, step, (), WTP, allowed).solve()
    optimum = plain_value(step, periods, lambda tried: [option for option in OPTIONS if allowed(tried, option)])
    assert solution.optimum == approx(optimum, abs=1e-6)
    for row in solution.table.iloc[[0, len(solution.table) // 2, -1]].itertuples():
        lines = row.sequence.split(" > ")
        value = plain_value(step, periods, lambda tried, lines=lines: [lines[len(tried)]])
        assert (row.net_benefit, row.regret) == approx((value, optimum - value), abs=1e-5)


@pytest.fixture(scope="module")
def problem():
    return Problem(OPTIONS, 3, random_step(1, ["Success", "Failure", "Death"]), (), WTP)


@pytest.mark.parametrize("parameters", [{}, {"method": "planning"}, {"method": "censored", "steps": 2}], ids=str)
def test_the_learner_matches_the_plain_one(problem, parameters):
    assert_same_after_every_case(problem, preset(cases=300, **parameters))


def test_a_sound_learner_finds_the_optimum_and_every_option_is_a_column(problem):
    run = hsddp.learn(problem, method="repaired", rows="drugs", exploration=0.5, cases=200_000, seeds=20)
    assert run.table.regret.median() < 0.01 * problem.solve().table.regret.mean()
    assert [list(table) for table in run.Q] == [OPTIONS] * 4
    assert "life_years" not in problem.solve().table


def test_a_reading_that_draws_only_failure_or_success_copes_where_neither_can_happen():
    ends = Problem(["a", "b"], 2, lambda state, option, period: {"Death": Outcome(1, qalys=(option == "b") * 1.0)})
    assert hsddp.learn(ends, cases=1000, reward="expected").table.regret.item() == 0


def test_the_searches_and_the_environment_have_exact_regret(problem):
    solution, searches = problem.solve(), hsddp.search.compare(problem, repeats=2)
    assert searches.query("method == 'random search'").regret.tolist() == [solution.best.regret] * 2
    env = ProblemEnv(problem)
    check_env(env, skip_render_check=True)
    assert env.regret(lambda observation, mask: mask.argmax()) == approx(solution.table.regret[1])


def test_a_step_that_changes_its_state_in_place_does_not_leak_between_options():
    def step(state, option, period):
        state.append(option)
        return {"Failure": Outcome(1, cost=len(state), state=state)}

    assert set(Problem(["a", "b", "c"], 2, step, state=[]).solve().table.cost) == {1 + 2}


@pytest.mark.parametrize(
    ("faulty", "message"),
    [
        ({"Success": Outcome(0.5), "Failure": Outcome(0.4)}, "the probabilities sum to 0.9, not 1"),
        ({"Success": Outcome(1.5), "Failure": Outcome(-0.5)}, "Failure has a negative probability"),
        ({"Success": Outcome(1, qalys=np.nan)}, "Success has qalys=nan, which is not a finite number"),
        ({"Success": Outcome(1, cost="12")}, "Success has cost='12', which is not a finite number"),
        ({"Remission": Outcome(1)}, "'Remission' is not one of Failure, Success, Event, Death"),
        (None, "it must return a dict of hsddp.Outcome"),
    ],
)
def test_a_faulty_step_is_named_with_its_history(faulty, message):
    def step(state, option, period):
        return faulty if (state, option) == ("b", "c") else {"Failure": Outcome(1, state=option)}

    with pytest.raises(InputError, match=re.escape(f"giving c in history 1,1 after b: {message}")):
        Problem(["a", "b", "c"], 2, step)


@pytest.mark.parametrize(
    ("options", "periods", "message"),
    [
        (["a", "b"], 3, "leaves no option after a > b"),
        (["a", "A"], 1, "given twice"),
        (["a > b"], 1, "names without >"),
        ("abc", 1, "a list of names"),
        ([], 1, "from 1 to 32"),
        ([f"o{n}" for n in range(33)], 1, "33 options, and there must be from 1 to 32"),
        (["a"], 11, "periods must be a whole number from 1 to 10"),
        ([f"o{n}" for n in range(30)], 10, "past the limit of 2,000,000 pairs"),
    ],
)
def test_a_tree_that_cannot_be_built_is_refused_before_any_step(options, periods, message):
    with pytest.raises(InputError, match=message):
        Problem(options, periods, step=None)


def test_learning_outside_the_rules_needs_a_model(problem):
    with pytest.raises(InputError, match="needs a Model"):
        hsddp.learn(problem, infeasible="end")
