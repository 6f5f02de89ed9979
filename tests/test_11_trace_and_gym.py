"""The cohort trace as a reviewer would check it in a spreadsheet, and the Gymnasium environment."""

import gymnasium
import numpy as np
import pandas as pd
import pytest
from gymnasium.utils.env_checker import check_env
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
    alive = trace.groupby("start").cohort.sum()
    assert alive.iloc[0] == approx(1) and alive.iloc[-1] < 0.001
    assert alive.is_monotonic_decreasing
    assert [trace.cost.sum(), trace.qalys.sum()] == approx(model.untreated()[:2])


def test_the_trace_loses_nobody_but_the_dead(model):
    trace, plan = hsddp.trace(model, 3720), model.space.plan(3720)
    entered = trace.query("phase == 'lifetime' and start == period / 4").cohort.sum()
    died = trace.query("phase == 'switching'").cohort.to_numpy() @ model.probability[plan[1:], 3]
    assert entered + died == approx(1)


def follower(model, plan):
    actions = dict(zip(model.space.shape.node[plan[1:]], model.space.shape.option[plan[1:]], strict=True))
    return lambda observation, mask: actions[observation]


@pytest.mark.filterwarnings("error")
def test_gymnasiums_checker_passes():
    check_env(gymnasium.make("hsddp/Hypertension-v0", age=70).unwrapped)


def test_masks_follow_the_switching_rules(model):
    env, options = HypertensionEnv(model, age=85), np.array(model.space.options)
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


def test_regret_is_exact(model):
    env, solution = HypertensionEnv(model), model.solve()
    assert env.regret(follower(model, solution.plan)) == approx(0, abs=1e-6)
    assert env.regret(follower(model, model.space.plan(3720))) == approx(solution.table.regret[3720])
    assert env.regret(lambda observation, mask: mask.argmax()) == approx(solution.table.regret[1])


def test_the_mean_return_is_the_policys_net_benefit(model):
    env, agent, returns = HypertensionEnv(model), follower(model, model.space.plan(3720)), np.zeros(20_000)
    env.reset(seed=0)
    for episode in range(len(returns)):
        (observation, info), done = env.reset(), False
        while not done:
            observation, reward, done, _, info = env.step(agent(observation, info["action_mask"]))
            returns[episode] += reward
    assert returns.mean() == approx(model.solve().table.net_benefit[3720], abs=4.5 * stats.sem(returns))
