"""The cohort trace as a reviewer would check it in a spreadsheet, and the Gymnasium environment."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
from plain_model import Plain
from pytest import approx
from scipy import stats

import hsddp
from hsddp import InputError
from hsddp.environment import HypertensionEnv
from hsddp.runners import cli


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
@pytest.mark.parametrize(("policy", "number"), [("1", 1), ("A > D+A > D+C+A > D+B+A", 3720)])
def test_the_trace_file_sums_to_the_policys_net_benefit(model, tmp_path, structure, policy, number):
    cli.main(["trace", policy, "--structure", structure, "--csv", str(tmp_path / "trace.csv")])
    rows, expected = pd.read_csv(tmp_path / "trace.csv"), model.changed(structure=structure).solve().table.loc[number]
    middle = 1.035 ** -(rows.start + rows.phase.map({"switching": 1 / 8, "lifetime": 1 / 2}))
    cost = (rows.running_cost * middle + rows.event_cost * 1.035**-rows.start).sum(skipna=False)
    qalys = (rows.undiscounted_qalys * middle).sum(skipna=False)
    assert 30_000 * qalys - cost == approx(expected.net_benefit, abs=0.01)
    assert cost == approx(expected.cost, abs=0.01)
    assert (rows.undiscounted_years * middle).sum() == approx(expected.life_years)
    assert rows.net_benefit.sum() == approx(expected.net_benefit, abs=0.01)


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_the_untreated_cohort_starts_whole_dies_out_and_sums_to_its_value(model, structure):
    model = model.changed(structure=structure)
    trace = hsddp.trace(model, None)
    assert trace.cohort.iloc[0] == 1
    assert trace.query("phase == 'switching'").period.unique().tolist() == [1, 2, 3, 4]
    assert trace.deaths.sum() == approx(1, abs=0.001)
    assert not trace[["drug_cost", "monitoring_cost"]].to_numpy().any()
    assert [trace.cost.sum(), trace.qalys.sum()] == approx(model.totals()[0, :2])


def test_the_trace_loses_nobody_but_the_dead(model):
    trace, plan = hsddp.trace(model, 3720), model.space.plan(3720)
    entered = trace.query("phase == 'lifetime' and start == period / 4").cohort.sum()
    died = trace.query("phase == 'switching'").cohort.to_numpy() @ model.probability[plan, 3]
    assert entered + died == approx(1)


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_events_and_deaths_are_those_of_patients_simulated_one_by_one(structure):
    settings, n = {"structure": structure, "age": 75, "final_age": 81}, 200_000
    trace, plain = hsddp.trace(hsddp.Model(**settings), 3720), Plain(**settings)
    plain.simulate(("A", "D+A", "D+C+A", "D+B+A"), n, np.random.default_rng(0))
    for phase, counts in plain.tally.items():
        ours = trace[trace.phase == phase][["diabetes", "unstable_angina", "mi", "stroke", "heart_failure", "deaths"]]
        assert (np.abs(n * ours.sum() - counts) < 4.5 * np.sqrt(counts)).all(), phase
    kinds = trace[["unstable_angina", "mi", "stroke", "heart_failure"]].sum(axis=1)
    assert trace.cvd_events.to_numpy() == approx(kinds.to_numpy())
    assert trace[["drug_cost", "monitoring_cost", "care_cost"]].sum(axis=1).to_numpy() == approx(trace.cost.to_numpy())


def follower(model, plan):
    actions = dict(zip(model.space.node[plan], model.space.option[plan], strict=True))
    return lambda observation, mask: actions[observation]


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes():
    check_env(gymnasium.make("hsddp/Hypertension-v0", age=70).unwrapped)


def test_masks_follow_the_switching_rules(model):
    env, options = HypertensionEnv(model, age=85, structure="thesis"), np.array(model.space.options)
    env.action_space.seed(0)
    ends = set()
    for seed in range(500):
        (_, info), given, done = env.reset(seed=seed), [], False
        while not done:
            largest = 3 if any(option.count("+") == 1 for option in given) else 2 if given else 1
            allowed = [option for option in options if option not in given and option.count("+") < largest]
            assert options[info["action_mask"] == 1].tolist() == (
                given[-1:] if info.get("outcome") == "Success" else allowed
            )
            action = env.action_space.sample(info["action_mask"])
            given.append(options[action])
            _, _, done, _, info = env.step(action)
            assert done == (len(given) == 4 or info["outcome"] in ("Event", "Death"))
        ends.add(info["outcome"])
    assert ends == {"Failure", "Success", "Event", "Death"}


def test_a_masked_action_changes_nothing_and_has_no_regret_to_give(model):
    env = HypertensionEnv(model)
    start, _ = env.reset(seed=0)
    assert env.step(13)[:4] == (start, 0, False, False)
    with pytest.raises(InputError, match=r"only \[0, 1, 2, 3\] are feasible"):
        env.regret(lambda observation, mask: 13)


@pytest.mark.parametrize("action", [99, 14, -1, 1.5, "A", None])
def test_an_action_that_does_not_exist_is_refused(model, action):
    with pytest.raises(InputError, match="from 0 to 13"):
        HypertensionEnv(model).step(action)


def test_a_repeated_masked_action_ends_in_truncation(model):
    env = HypertensionEnv(model)
    env.reset(seed=0)
    assert [env.step(13)[3] for _ in range(1000)] == [False] * 999 + [True]
    env.reset()
    assert not env.step(13)[3]


@pytest.mark.filterwarnings("ignore:.*render_mode")
@pytest.mark.parametrize(("mode", "shown"), [(None, None), ("ansi", "1"), ("rgb_array", None)])
def test_any_render_mode_is_taken(mode, shown):
    """Stable-Baselines3 asks every environment that it makes for rgb_array."""
    env = gymnasium.make("hsddp/Hypertension-v0", render_mode=mode)
    env.reset(seed=0)
    assert env.unwrapped.render() == shown
    assert env.unwrapped.model.inputs.structure == "clinical"


def test_regret_is_exact(model):
    env, solution = HypertensionEnv(model), model.solve()
    assert env.regret(follower(model, solution.plan)) == approx(0, abs=1e-6)
    assert env.regret(follower(model, model.space.plan(3720))) == approx(solution.table.regret[3720])
    assert env.regret(lambda observation, mask: mask.argmax()) == approx(solution.table.regret[model.policy("D>D>D>D")])


def test_the_mean_return_is_the_policys_net_benefit(model):
    env, agent, returns = HypertensionEnv(model), follower(model, model.space.plan(3720)), np.zeros(20_000)
    env.reset(seed=0)
    for episode in range(len(returns)):
        (observation, info), done = env.reset(), False
        while not done:
            observation, reward, done, _, info = env.step(agent(observation, info["action_mask"]))
            returns[episode] += reward
    assert returns.mean() == approx(model.solve().table.net_benefit[3720], abs=4.5 * stats.sem(returns))
