"""The Q-learning kernel against a plain learner, and what a run promises."""

from functools import cache

import numpy as np
import plain_learner
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx

from hsddp import InputError, Model, exact, learn
from hsddp import qlearning as kernel
from hsddp.analysis import ablation
from hsddp.learning import Learner
from hsddp.methods import METHODS, SWITCHES, preset
from hsddp.plumbing.kinds import Choice

LOOKAHEADS = [(1, "mean"), (2, "mean"), (3, "mean"), (2, "plain"), (3, "plain")]
PRESETS = [(method, *each) for method in METHODS for each in LOOKAHEADS if method != "planning" or each[0] == 1]
cached_model = cache(Model)


@st.composite
def switches(draw):
    on = {name: draw(st.sampled_from(kind.words)) for name, kind in SWITCHES.items() if isinstance(kind, Choice)}
    on |= {"gamma": draw(st.sampled_from([0, 0.5, 0.8, 1])), "steps": draw(st.integers(1, 3))}
    return on | {"steps": 1, "early_end": "learn"} if on["target"] == "expected" else on


def stream(seed):
    return np.random.Generator(np.random.SFC64(seed)).random


def plain_run(model, chosen, log=None):
    problem, on = plain_learner.problem(model, chosen), plain_learner.switches(chosen)
    return plain_learner.learn(problem, on, chosen["cases"], stream(chosen["seed"]), log)


def assert_same_after_every_case(model, chosen):
    agent, gaps = Learner(model, chosen), []
    memory = agent.memory(chosen["seed"])

    class Log:
        """Takes the kernel one case further whenever the plain learner logs one."""

        def append(self, q):
            agent.advance(memory, len(gaps), len(gaps) + 1)
            gaps.append(np.abs(memory.rows["q"][:, : q.shape[1]] - q).max())
            assert gaps[-1] < 1e-6, f"the tables differ after case {len(gaps)}"

    _, mDiscrepancy = plain_run(model, chosen, Log())
    assert len(gaps) == chosen["cases"]
    assert_allclose(memory.discrepancy / memory.updates, mDiscrepancy, atol=1e-6)


@pytest.mark.parametrize(("method", "steps", "lookahead"), PRESETS)
def test_each_method_matches_the_plain_learner_update_for_update(model, method, steps, lookahead):
    assert_same_after_every_case(model, preset(method, 1000, seed=steps, steps=steps, lookahead=lookahead))


@settings(max_examples=100)
@given(
    switches(), st.integers(1, 3), st.sampled_from([0, 30_000]), st.sampled_from([60, 90]), st.integers(0, 2**32 - 1)
)
def test_any_switches_match_the_plain_learner_update_for_update(on, periods, wtp, age, seed):
    model = cached_model(periods=periods, wtp=wtp, age=age)
    assert_same_after_every_case(model, preset(cases=200, seed=seed, **on))


@pytest.mark.parametrize("method", ["thesis", "repaired"])
def test_a_run_reports_the_plain_learners_tables_and_mdiscrepancy(model, method):
    run = learn(model, method=method, cases=5050, seed=7)
    q, mDiscrepancy = plain_run(model, run.settings)
    assert run.mDiscrepancy.shape == (1, 51)
    assert_allclose(run.mDiscrepancy[0], mDiscrepancy)
    for period, table in enumerate(run.Q[:-1]):
        assert_allclose(table, q[2**period - 1 : 2 ** (period + 1) - 1, : table.shape[1]])


def test_the_defaults_are_the_chapters():
    chosen = preset()
    assert (chosen["method"], chosen["gamma"], chosen["steps"], chosen["cases"]) == ("thesis", 0.8, 1, 1_000_000)
    assert [round(kernel.greedy_probability(n), 3) for n in (1, 1000, 1_000_000)] == [0.090, 0.855, 0.928]
    assert [kernel.step_size(n) for n in (2, 98)] == approx([0.5, 0.1])


def test_tables_have_the_chapters_shapes(model):
    run = learn(model, cases=2000)
    assert [table.shape for table in run.Q] == [(1, 4), (2, 10), (4, 14), (8, 14), (16, 14)]
    assert not run.Q[-1].to_numpy().any()
    assert run.OptSeq.shape == run.MaxV.shape == (8, 4)


def test_optseq_is_the_best_feasible_option_and_maxv_its_value(model):
    run = learn(model, cases=20_000)
    for history, options in run.OptSeq.iterrows():
        given, outcomes = [], history.split(",")
        for t, option in enumerate(options):
            row = run.Q[t].loc[",".join(outcomes[: t + 1])]
            assert run.MaxV.loc[history].iloc[t] == row[option]
            assert row[option] == row[feasible(model, given, outcomes[t])].max()
            given.append(option)


def feasible(model, given, last_outcome):
    if last_outcome == "2":
        return given[-1:]
    largest = 3 if any(option.count("+") == 1 for option in given) else 2 if given else 1
    return [option for option in model.space.options if option not in given and option.count("+") < largest]


@given(switches(), st.integers(1, 4), st.sampled_from([0, 30_000]), st.integers(1, 3000), st.integers(0, 1000))
def test_a_learned_policy_is_feasible_and_never_beats_the_optimum(on, periods, wtp, cases, seed):
    model = cached_model(periods=periods, wtp=wtp)
    run = learn(model, cases=cases, seed=seed, **on)
    for history, options in run.OptSeq.iterrows():
        for t, outcome in enumerate(history.split(",")):
            assert options.iloc[t] in feasible(model, list(options.iloc[:t]), outcome)
    shortfall = model.solve().optimum - run.history.net_benefit
    assert shortfall.min() > -1e-6
    assert_allclose(run.history.regret, shortfall, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_learning_ends_when_every_value_is_negative(model, method):
    """With no willingness to pay, an infeasible option's zero is the best entry of its row for ever."""
    run = learn(model.changed(wtp=0), method=method, cases=20_000)
    assert -np.inf < run.table.net_benefit.item() < 0


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_gives_one_result_alone_in_a_batch_and_on_any_threads(model, method):
    alone = learn(model, method=method, cases=3000, seed=12)
    for threads in (1, 2, 5):
        batch = learn(model, method=method, cases=3000, seed=10, seeds=5, threads=threads)
        assert_array_equal(batch.plans[2], alone.plans[0])
        assert_array_equal(batch.mDiscrepancy[2], alone.mDiscrepancy[0])
        assert batch.table.loc[12].equals(alone.table.loc[12])
    assert len(np.unique(batch.mDiscrepancy, axis=0)) == 5


@pytest.mark.parametrize("method", METHODS)
def test_a_checkpoint_is_the_shorter_run(model, method):
    short, long = (learn(model, method=method, cases=cases, seeds=3) for cases in (2000, 250_000))
    assert long.history.query("cases <= 2000").reset_index(drop=True).equals(short.history)
    assert_array_equal(long.mDiscrepancy[:, :20], short.mDiscrepancy)


def test_the_repaired_learner_is_near_the_optimum_at_a_million_cases(model):
    assert learn(model, method="repaired", cases=1e6, seeds=30).table.regret.median() <= 150


def test_the_censored_learner_gets_there_in_a_tenth_of_the_cases(model):
    assert learn(model, method="censored", cases=1e5, seeds=100).table.regret.median() <= 150


def test_planning_finds_the_optimum_on_every_seed(model):
    run = learn(model, method="planning", cases=1e5, seeds=100)
    assert run.table.regret.max() <= 5
    assert run.MaxV.iloc[0, 0] == approx(exact.plan_value(run.plans[0, -1], model.probability, model.reward), abs=5)


def test_the_chapters_learner_stays_far_from_the_optimum(model):
    assert learn(model, cases=1e5, seeds=30).table.regret.median() > 2000


def test_each_ablation_is_its_own_run_less_the_unchanged_one(model):
    table = ablation.ablate(model, cases=1000, seeds=4).set_index(["start", "factor"])
    for method, gamma in (("thesis", 1), ("repaired", 0.8)):
        base, changed = (learn(model, method=method, cases=1000, seeds=4, gamma=g).table.regret for g in (None, gamma))
        row = table.loc[method, "gamma"]
        assert row.change == approx(changed.mean() - base.mean())
        assert row.low < row.change < row.high
        assert table.change[method, "nothing"] == 0
    for both in ablation.CHANGES.values():
        for method, change in zip(("thesis", "repaired"), both, strict=True):
            assert preset(method, **change) != preset(method)


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "sarsa"}, "method must be one of thesis, repaired, censored, planning"),
        ({"cases": 0}, "cases must be a whole number from 1 to"),
        ({"cases": 10.5}, "cases must be a whole number from 1 to"),
        ({"steps": 4}, "steps must be a whole number from 1 to 3"),
        ({"gamma": 1.1}, "gamma must be a number from 0 to 1"),
        ({"gamma": float("nan")}, "gamma must be a number from 0 to 1"),
        ({"seed": -1}, "seed must be a whole number from 0 to"),
        ({"seeds": 0}, "seeds must be a whole number from 1 to"),
        ({"threads": 0}, "threads must be a whole number from 1 to"),
        ({"lookahead": "sum"}, "lookahead must be one of mean, plain"),
        ({"casse": 1000}, r"Did you mean cases\? Allowed: method, cases"),
        ({"method": "planning", "steps": 2}, "needs steps=1"),
        ({"cases": 1e8, "seeds": 1000}, "at most 10,000,000,000"),
    ],
)
def test_a_bad_parameter_is_refused_with_what_is_allowed(model, parameters, message):
    with pytest.raises(InputError, match=message):
        learn(model, **parameters)
