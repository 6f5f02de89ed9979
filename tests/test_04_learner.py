"""The Q-learning loop against a plain learner, and what a run promises."""

from functools import cache

import numpy as np
import plain_learner
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pytest import approx
from scipy import stats

from hsddp import InputError, Model, Tree, learn, qlearning
from hsddp.agent import Agent
from hsddp.methods import METHODS, SWITCHES, preset
from hsddp.plumbing.kinds import Choice

LOOKAHEADS = [(1, "mean"), (2, "mean"), (3, "mean"), (5, "mean"), (2, "plain"), (4, "plain")]
PRESETS = [(method, *each) for method in METHODS for each in LOOKAHEADS if method != "planning" or each[0] == 1]
INFEASIBLE = [{"infeasible": each} for each in ("zero", "penalty", "end")]
INFEASIBLE += [{"choice": "feasible", "target": "feasible"}]
cached_model = cache(Model)


def wavy(n):
    return 0.5 + 0.45 * np.sin(n / 7)


@st.composite
def switches(draw):
    on = {name: draw(st.sampled_from(kind.words)) for name, kind in SWITCHES.items() if isinstance(kind, Choice)}
    on |= {"gamma": draw(st.sampled_from([0, 0.5, 0.8, 1])), "steps": draw(st.integers(1, 5))}
    for name, others in {"exploration": [0.1, 1, wavy], "step_size": [0.1, wavy], "start": [-50, 4e5]}.items():
        on[name] = draw(st.sampled_from([on[name], *others]))
    on |= {"rows": "outcomes"} if on["infeasible"] == "end" else {}
    if on["start"] == "optimistic" and on["reward"] != "drawn":
        on["gamma"] = on["gamma"] or 0.5  # at 0 a target can equal the start, and rounding then decides a tie
    return on | {"steps": 1, "early_end": "learn"} if on["target"] == "expected" else on


def stream(seed):
    return np.random.Generator(np.random.SFC64(seed)).random


def plain_run(tree, chosen, log=None):
    problem, on = plain_learner.problem(tree, chosen), plain_learner.switches(chosen)
    schedules = plain_learner.schedules(chosen)
    return plain_learner.learn(problem, on, *schedules, chosen["cases"], stream(chosen["seed"]), log)


def assert_same_after_every_case(tree, chosen):
    agent, gaps = Agent(tree, chosen), []
    memory = agent.memory(chosen["seed"])

    class Log:
        """Takes the loop one case further whenever the plain learner logs one."""

        def append(self, q):
            agent.advance(memory, len(gaps), len(gaps) + 1)
            gaps.append(np.abs(memory.rows["q"][:, : q.shape[1]] - q).max())
            assert gaps[-1] < 1e-6, f"the tables differ after case {len(gaps)}"

    _, mDiscrepancy = plain_run(tree, chosen, Log())
    assert len(gaps) == chosen["cases"]
    assert_allclose(memory.windows["discrepancy"] / memory.windows["updates"], mDiscrepancy, atol=1e-6)


@pytest.mark.parametrize("steps", [1, 3])
@pytest.mark.parametrize("reward", ["drawn", "expected", "weighted"])
@pytest.mark.parametrize("infeasible", INFEASIBLE, ids=["zeroed", "penalised", "tested at the end", "masked"])
def test_each_reading_matches_the_plain_learner_update_for_update(thesis, infeasible, reward, steps):
    assert_same_after_every_case(thesis, preset(cases=1000, steps=steps, reward=reward, **infeasible))


def test_five_steps_match_the_plain_learner_over_five_periods():
    assert_same_after_every_case(Model(periods=5, age=85), preset(method="censored", cases=500, steps=5))


@pytest.mark.parametrize("count", ["cases", "visits"])
def test_a_schedule_of_any_shape_is_followed_exactly(thesis, monkeypatch, count):
    monkeypatch.setattr("hsddp.agent.CHUNK", 700)
    bursts = {"exploration": lambda n: (n % 10 == 3) * 0.9 + 0.05, "step_size": wavy, "count": count}
    run = learn(thesis, cases=2500, **bursts)
    assert_allclose(run.q, plain_run(thesis, run.settings)[0])


def test_a_schedule_sees_every_n_at_once(thesis):
    by_share, by_count = (
        learn(thesis, cases=40_000, exploration=f) for f in (lambda n: n / n.max(), lambda n: n / 4e4)
    )
    assert_array_equal(by_share.q, by_count.q)


def test_a_named_schedule_carries_on_from_chunk_to_chunk(thesis):
    named = learn(thesis, method="repaired", cases=40_000)
    written = learn(thesis, method="repaired", cases=40_000, exploration=lambda n: 1 / np.log(n + 2))
    assert_array_equal(named.q, written.q)
    own = learn(thesis, method="repaired", cases=40_000, step_size=lambda n: n**-0.8)
    assert_array_equal(named.q, own.q)
    assert "Method repaired, step_size=a function, 40,000 cases" in repr(own)


def test_a_step_size_counts_what_its_method_does_unless_it_is_named_or_told_otherwise():
    given = [{}, {"step_size": 0.1}, {"step_size": "cases"}, {"step_size": "visits"}]
    assert [preset(method="repaired", **each)["count"] for each in given] == ["visits", "visits", "cases", "visits"]
    assert [preset(**each)["count"] for each in given] == ["cases", "cases", "cases", "visits"]
    assert preset(step_size="cases", count="visits")["count"] == "visits"


def test_an_edited_schedule_is_followed(thesis, monkeypatch):
    before = learn(thesis, cases=2000).q
    monkeypatch.setitem(qlearning.STEP_SIZE, "cases", lambda n: 0.1)
    assert_array_equal(learn(thesis, cases=2000).q, learn(thesis, cases=2000, step_size="0.1").q)
    assert not np.allclose(learn(thesis, cases=2000).q, before)


@pytest.mark.parametrize("infeasible", ["zero", "keep", "penalty"])
@pytest.mark.parametrize("wtp", [0, 30_000])
def test_a_learner_that_never_explores_does_not_hang_on_an_infeasible_leader(infeasible, wtp):
    tree = cached_model(structure="thesis", periods=3, wtp=wtp)
    assert_same_after_every_case(tree, preset(cases=30, exploration=0, infeasible=infeasible))
    assert np.isfinite(learn(tree, cases=3000, exploration=0, infeasible=infeasible).summary["regret"])


def test_the_last_case_is_the_one_that_made_the_last_updates(thesis):
    for cases in range(50, 70):
        before, after = (
            learn(thesis.changed(age=90), method="repaired", step_size=0.1, cases=n) for n in (cases, cases + 1)
        )
        changed = [(new - old).stack().loc[lambda x: x != 0] for old, new in zip(before.Q, after.Q, strict=True)]
        assert [key for each in changed for key in each.index] == list(zip(*after.last_case.T.values[:2], strict=True))


@pytest.mark.parametrize(("method", "steps", "lookahead"), PRESETS)
def test_each_method_matches_the_plain_learner_update_for_update(thesis, method, steps, lookahead):
    assert_same_after_every_case(
        thesis, preset(method=method, cases=1000, seed=steps, steps=steps, lookahead=lookahead)
    )


@settings(max_examples=100)
@given(
    switches(), st.integers(1, 3), st.sampled_from([0, 30_000]), st.sampled_from([60, 90]), st.integers(0, 2**32 - 1)
)
def test_any_switches_match_the_plain_learner_update_for_update(on, periods, wtp, age, seed):
    thesis = cached_model(periods=periods, wtp=wtp, age=age, structure=("thesis", "clinical")[seed % 2])
    assert_same_after_every_case(thesis, preset(cases=200, seed=seed, **on))


@pytest.mark.parametrize("method", ["thesis", "repaired"])
def test_a_run_reports_the_plain_learners_tables_and_mdiscrepancy(thesis, method):
    run = learn(thesis, method=method, cases=5050, seed=7)
    q, mDiscrepancy = plain_run(thesis, run.settings)
    assert run.mDiscrepancy.shape == (1, 51)
    assert_allclose(run.mDiscrepancy[0], mDiscrepancy)
    for period, table in enumerate(run.Q[:-1]):
        assert_allclose(table, q[2**period - 1 : 2 ** (period + 1) - 1, : table.shape[1]])


def test_the_defaults_are_the_chapters():
    chosen = preset()
    assert (chosen["method"], chosen["gamma"], chosen["steps"], chosen["cases"]) == ("thesis", 0.8, 1, 1_000_000)
    assert [round(1 - qlearning.EXPLORATION["decaying"](n), 3) for n in (1, 1000, 1_000_000)] == [0.090, 0.855, 0.928]
    assert [qlearning.STEP_SIZE["cases"](n) for n in (2, 98)] == approx([0.5, 0.1])


def test_tables_have_the_chapters_shapes(thesis):
    run = learn(thesis, cases=2000)
    assert [table.shape for table in run.Q] == [(1, 4), (2, 10), (4, 14), (8, 14), (16, 14)]
    assert not run.Q[-1].to_numpy().any()
    assert run.OptSeq.shape == run.MaxV.shape == (8, 4)


def test_optseq_is_the_best_feasible_option_and_maxv_its_value(thesis):
    run = learn(thesis, cases=20_000)
    for history, options in run.OptSeq.iterrows():
        given, outcomes = [], history.split(",")
        for t, option in enumerate(options):
            row = run.Q[t].loc[",".join(outcomes[: t + 1])]
            assert run.MaxV.loc[history].iloc[t] == row[option]
            assert row[option] == row[feasible(thesis, given, outcomes[t])].max()
            given.append(option)


def feasible(thesis, given, last_outcome):
    if last_outcome == "2":
        return given[-1:]
    largest = 3 if any(option.count("+") == 1 for option in given) else 2 if given else 1
    return [option for option in thesis.space.options if option not in given and option.count("+") < largest]


@given(switches(), st.integers(1, 4), st.sampled_from([0, 30_000]), st.integers(1, 3000), st.integers(0, 1000))
def test_a_learned_policy_is_feasible_and_never_beats_the_optimum(on, periods, wtp, cases, seed):
    thesis = cached_model(periods=periods, wtp=wtp, structure="thesis")
    run = learn(thesis, cases=cases, seed=seed, **on)
    for history, options in run.OptSeq.iterrows():
        for t, outcome in enumerate(history.split(",")):
            assert options.iloc[t] in feasible(thesis, list(options.iloc[:t]), outcome)
    shortfall = thesis.solve().optimum - run.history.net_benefit
    assert shortfall.min() > -1e-6
    assert_allclose(run.history.regret, shortfall, atol=1e-6)


@pytest.mark.parametrize("method", METHODS)
def test_learning_ends_when_every_value_is_negative(thesis, method):
    """With no willingness to pay, an infeasible option's zero is the best entry of its row for ever."""
    run = learn(thesis.changed(wtp=0), method=method, cases=20_000)
    assert -np.inf < run.table.net_benefit.item() < 0


@pytest.mark.parametrize("method", METHODS)
def test_a_seed_gives_one_result_alone_in_a_batch_and_on_any_threads(thesis, method):
    alone = learn(thesis, method=method, cases=3000, seed=12)
    for threads in (1, 2, 5):
        batch = learn(thesis, method=method, cases=3000, seed=10, seeds=5, threads=threads)
        assert_array_equal(batch.plans[2], alone.plans[0])
        assert_array_equal(batch.mDiscrepancy[2], alone.mDiscrepancy[0])
        assert batch.table.loc[12].equals(alone.table.loc[12])
    assert len(np.unique(batch.mDiscrepancy, axis=0)) == 5


@pytest.mark.parametrize("method", METHODS)
def test_a_checkpoint_is_the_shorter_run(thesis, method):
    short, long = (learn(thesis, method=method, cases=cases, seeds=3) for cases in (2000, 250_000))
    assert long.history.query("cases <= 2000").reset_index(drop=True).equals(short.history)
    assert_array_equal(long.mDiscrepancy[:, :20], short.mDiscrepancy)


def test_the_repaired_learner_is_near_the_optimum_at_a_million_cases(thesis):
    assert learn(thesis, method="repaired", cases=1e6, seeds=30).table.regret.median() <= 150


def test_the_censored_learner_gets_there_in_a_tenth_of_the_cases(thesis):
    assert learn(thesis, method="censored", cases=1e5, seeds=100).table.regret.median() <= 150


def test_planning_finds_the_optimum_on_every_seed(thesis):
    run = learn(thesis, method="planning", cases=1e5, seeds=100)
    assert run.table.regret.max() <= 5
    assert run.MaxV.iloc[0, 0] == approx(thesis.value(run.plan), abs=5)


def test_the_chapters_learner_stays_far_from_the_optimum(thesis):
    assert learn(thesis, cases=1e5, seeds=30).table.regret.median() > 2000


def test_values_that_are_not_finite_are_reported_and_crash_nothing(thesis):
    """As after an edit that makes the update diverge. The loop does not check its indices."""
    with pytest.raises(InputError, match="not finite"):
        learn(Tree(thesis.space, thesis.probability, thesis.payoff * np.nan, 1), cases=2000)


def test_a_biased_learner_or_a_yardstick_says_so(thesis):
    runs = {method: learn(thesis, method=method, cases=10) for method in METHODS}
    assert [method for method, run in runs.items() if "biased" in repr(run)] == ["censored", "remembering"]
    assert [run.labelled("it") for run in runs.values()] == ["it"] * 2 + ["it (biased)"] * 2 + ["it (a yardstick)"]


def test_a_change_in_regret_is_paired_seed_by_seed(thesis):
    base, changed = (learn(thesis, cases=1000, seeds=30, gamma=gamma) for gamma in (0.8, 1))
    found, interval = changed.change_from(base), stats.ttest_rel(changed.table.regret, base.table.regret)
    assert found["change"] == approx(changed.table.regret.mean() - base.table.regret.mean())
    low, high = interval.confidence_interval()
    assert [found["low"], found["high"]] == approx([low, high])


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"method": "sarsa"}, "method must be one of thesis, repaired, censored, remembering, planning"),
        ({"cases": 0}, "cases must be a whole number from 1 to"),
        ({"cases": 10.5}, "cases must be a whole number from 1 to"),
        ({"steps": 6}, "steps must be a whole number from 1 to 5"),
        ({"step_size": 1.5}, "step_size must be one of cases, visits, one, or a number from 0 to 1"),
        ({"exploration": -0.1}, "exploration must be one of decaying, constant, or a number from 0 to 1"),
        ({"start": np.inf}, "start must be"),
        ({"step_size": lambda n: n / 100}, "step_size must stay from 0 to 1, and is 1.01 at n = 101"),
        ({"exploration": lambda n: np.where(n == 7, np.nan, 0.1)}, "exploration must stay .* is nan at n = 7"),
        ({"exploration": lambda n: 0.5 if n < 10 else 0.1}, "exploration must take a NumPy array"),
        ({"step_size": lambda n: None}, "step_size must stay from 0 to 1"),
        ({"infeasible": "end", "rows": "drugs"}, "needs rows=outcomes"),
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
def test_a_bad_parameter_is_refused_with_what_is_allowed(thesis, parameters, message):
    with pytest.raises(InputError, match=message):
        learn(thesis, **parameters)
