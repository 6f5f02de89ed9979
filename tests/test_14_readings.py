"""The findings of notebooks 14 and 08, on seeds that neither of them uses."""

from functools import partial

import pytest

import hsddp
from hsddp import Outcome

learn = partial(hsddp.learn, seed=700_000, seeds=20, cases=100_000)

MASKED, AT_THE_END = {"choice": "feasible", "target": "feasible"}, {"infeasible": "end"}
ZEROED, PENALISED = {"infeasible": "zero"}, {"infeasible": "penalty"}


def regret(model, **switches):
    return learn(model, **switches).table.regret.median()


def keeps_its_first_drug(run):
    return (run.history.groupby("seed").first_line.nunique() == 1).mean()


@pytest.mark.parametrize("reward", ["drawn", "expected", "weighted"])
@pytest.mark.parametrize("reading", [ZEROED, PENALISED, MASKED, AT_THE_END], ids=str)
def test_every_reading_misses_and_sticks_to_an_early_leader(thesis, reading, reward):
    assert regret(thesis, reward=reward, **reading) > 2000
    short = partial(learn, thesis, cases=10_000, seeds=40, reward=reward, **reading)
    assert keeps_its_first_drug(short()) > keeps_its_first_drug(short(count="visits")) + 0.25


def test_the_pull_to_b_and_c_and_the_huge_discrepancy_come_from_zeroing(thesis):
    zeroed, masked = (learn(thesis, cases=300_000, seeds=40, **reading).table for reading in (ZEROED, MASKED))
    assert zeroed.first_line.isin(["B", "C"]).mean() > 0.85
    assert masked.first_line.isin(["B", "C"]).mean() < 0.7
    assert zeroed.mDiscrepancy.median() > 10 * masked.mDiscrepancy.median()


@pytest.mark.parametrize("reward", ["drawn", "expected"])
@pytest.mark.parametrize("reading", [MASKED, AT_THE_END], ids=str)
def test_a_step_size_by_visits_mends_the_readings_that_wipe_nothing(thesis, reading, reward):
    assert regret(thesis, step_size="visits", reward=reward, **reading) < 1000


@pytest.mark.parametrize("reading", [ZEROED, PENALISED], ids=str)
def test_the_others_also_need_rows_that_remember_drugs(thesis, reading):
    assert regret(thesis, step_size="visits", **reading) > 2500
    assert regret(thesis, rows="drugs", **reading) > 2500
    assert regret(thesis, step_size="visits", rows="drugs", **reading) < 1700


def test_even_planning_misses_when_the_reward_is_weighted(thesis):
    assert regret(thesis, method="planning", reward="weighted", seeds=5) > 5000


def test_without_noise_forgetting_drugs_costs_only_under_clinical(model, thesis):
    assert regret(model, method="planning", rows="outcomes", step_size="visits", start="zero") > 300
    assert regret(thesis, method="planning", rows="outcomes", step_size="visits", start="zero") < 50
    assert regret(model, method="planning", seeds=5) == 0


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
def test_remembering_is_near_the_optimum_under_both_structures(structure):
    women = hsddp.Model(structure=structure, sex="female", age=65, sbp_mean=180)
    assert regret(women, method="remembering", cases=1_000_000) < 150


@pytest.mark.parametrize("method", ["censored", "remembering"])
def test_censoring_cannot_see_that_an_option_kills(method):
    def step(state, option, period):
        dies, qalys = (0.3, 11) if option == "risky" else (0, 10)
        return {
            "Success": Outcome(probability=1 - dies, cost=0, qalys=qalys),
            "Death": Outcome(probability=dies, cost=0, qalys=0),
        }

    problem = hsddp.Problem(options=["safe", "risky"], periods=1, step=step, state=None, wtp=1000)
    assert regret(problem, method=method, cases=5000) == pytest.approx(1000 * (10 - 0.7 * 11))
    assert regret(problem, method=method, cases=5000, early_end="learn") == 0
