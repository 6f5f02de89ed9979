"""The evaluation model against a second, plain implementation, and its properties over the accepted settings."""

from functools import cache
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from plain_model import Plain, compete, untreated
from pytest import approx
from scipy import stats

import hsddp
from hsddp import EvModelDC, InputError, Model, State, exact
from hsddp.hypertension import quadrature, risk
from hsddp.space import DEATH, FAILURE, SUCCESS

TOLERANCE = 10  # GBP of numerical error in a policy's net benefit
STRUCTURES = ["thesis", "clinical"]
THESIS_BEST = ("A", "D+A", "D+C+A", "D+B+A")
CORNERS = [
    {},
    {"sbp_sd": 2},
    {"sbp_sd": 40, "periods": 3},
    {"age": 30, "sex": "female", "sbp_mean": 220, "sbp_sd": 2, "discount_rate": 0, "periods": 2},
    {"age": 30, "sbp_mean": 120, "sbp_sd": 40, "discount_rate": 0, "periods": 1},
    {"age": 90, "sex": "female", "discount_rate": 0.2, "periods": 5},
    {"age": 64.6, "smoker": 1, "periods": 3},
    {"largest_fall": 0.08, "periods": 3},
    {"maintenance_sd": 0, "periods": 3},
    {"response_cv": 0, "periods": 3},
    {"sbp_fall.C": 20, "sbp_fall.D": 20, "sbp_fall.ACEI": 20, "sbp_mean": 200, "sbp_sd": 12, "periods": 3},
    {"final_age": 61},
    {"age": 80.3, "final_age": 84, "periods": 2},
]
accepted = st.fixed_dictionaries(
    {
        "age": st.floats(30, 90),
        "sex": st.sampled_from(["male", "female"]),
        "sbp_mean": st.floats(120, 220),
        "sbp_sd": st.floats(2, 40),
        "wtp": st.floats(0, 100_000),
        "discount_rate": st.floats(0, 0.2),
        "final_age": st.sampled_from([110, 91.6]),
        "periods": st.integers(1, 5),
        "structure": st.sampled_from(STRUCTURES),
    }
)


@cache
def base_case(structure):
    return Model(structure=structure), Plain(structure=structure)


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("changes", CORNERS, ids=lambda c: ",".join(f"{k}={v}" for k, v in c.items()) or "base")
def test_values_agree_with_the_plain_model(structure, changes):
    model, plain = Model(structure=structure, **changes), Plain(structure=structure, **changes)
    ranked = model.solve().table.index
    for policy in {1, ranked[0], ranked[-1], len(ranked)}:
        assert_close(model, model.totals()[policy], plain.value(model.sequence(policy).split(" > ")))
    assert_close(model, model.totals()[0], untreated(structure=structure, **changes))


def assert_close(model, totals, expected):
    assert model.net_benefit(totals) == approx(model.net_benefit(expected), abs=TOLERANCE)
    assert totals == approx(expected, rel=2e-4)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_outside_the_rules_a_repeated_option_counts_as_new(structure):
    tree, plain = Model(structure=structure).unruled(), Plain(structure=structure, staying=False)
    benefit = exact.solve(tree).table.set_index("sequence").net_benefit
    assert len(benefit) == 4 * 10 * 14 * 14
    for sequence in ("A > A > D+C+A > D+C+A", "B > C > B > D+B+C"):
        assert benefit[sequence] == approx(tree.net_benefit(plain.value(sequence.split(" > "))), abs=TOLERANCE)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_listed_options_agree_with_the_plain_model(tmp_path, structure):
    """Starting on a pair, a single pill's price, and four drugs."""
    folder = hsddp.copy_inputs(tmp_path)
    listed = "option,from_line,price\nA,1,\nC+A,1,150\nD+C+A,2,\nD+B+C+A,2,\nB,4,\nD,1,\nC,1,\n"
    (folder / "options.csv").write_text(listed)
    model, plain = Model(inputs=folder, structure=structure), Plain(folder, structure)
    for sequence in ("C+A > D+C+A > D+B+C+A > B", "A > C+A > D+C+A > D+B+C+A"):
        assert_close(model, model.totals()[model.policy(sequence)], plain.value(sequence.split(" > ")))
    for sequence in ("C+A > D+B+C+A > A > B", "A > D+C+A > C > B", "A > C+A > B > C"):
        with pytest.raises(InputError, match="infeasible"):
            model.policy(sequence)


@pytest.mark.parametrize("changes", [{}, {"age": 47.4, "sex": "female", "typical_sbp": 150}], ids=str)
def test_calibrated_deaths_agree_with_the_plain_model(changes):
    rates, expected = Model(**changes).setting.other_deaths, Plain(**changes).calibrated
    years = range(min(expected), 111)
    assert rates[years] == approx([expected[year] for year in years], abs=1e-8)


def test_the_shipped_optimum_is_what_a_separate_calculation_found():
    solution = Model().solve()
    assert (solution.best.name, solution.best.sequence) == (5391, "A > C+A > D+C+A > D+C+A")
    assert [solution.best.net_benefit, solution.table.net_benefit.mean()] == approx([337_280, 330_580], abs=TOLERANCE)


def test_the_thesis_structure_values_sequences_as_release_0_1_0_did():
    released = Path(__file__).parent / "released" / "0.1.0"
    before = pd.read_csv(released / "solved.csv", index_col="policy")
    now = Model(inputs=released / "inputs", periods=2, structure="thesis").solve().table.loc[before.index]
    assert now.sequence.equals(before.sequence)
    assert now.net_benefit.to_numpy() == approx(before.net_benefit.to_numpy(), abs=2)  # the horizon is now exact


@pytest.mark.parametrize("structure", STRUCTURES)
def test_values_agree_with_patients_simulated_one_by_one(structure):
    model, plain = base_case(structure)
    patients = plain.simulate(THESIS_BEST, 100_000, np.random.default_rng(0))
    assert (np.abs(model.totals()[3720] - patients.mean(axis=0)) < 4.5 * stats.sem(patients)).all()


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("outcomes", [(1, 1, 1, 1), (1, 2, 2, 2), (1, 1, 2, 1)], ids=str)
def test_evmodeldc_agrees_with_sampled_patients(structure, outcomes):
    (model, plain), random, n = base_case(structure), np.random.default_rng(0), 200_000
    line, k, noisy, mean, sd, drugs = 0, 0, False, plain.p["sbp_mean"], plain.p["sbp_sd"], []
    for period, outcome in enumerate((*outcomes[1:], 1)):
        step = EvModelDC(model, State(outcomes[: period + 1], drugs), THESIS_BEST[line])
        drawn = plain.sample_quarter(random, n, period, mean, sd, THESIS_BEST[line], k, noisy)
        sizes = n * np.array([1 - drawn["controlled"], drawn["controlled"]])
        error = 5 * step.fSBPSD / np.sqrt(sizes)
        assert (np.abs(step.fSBP - [drawn["failure_mean"], drawn["success_mean"]]) < error).all()
        assert (np.abs(step.fSBPSD - [drawn["failure_sd"], drawn["success_sd"]]) < error).all()

        sbp = random.normal(*plain.quarter(period, mean, sd, THESIS_BEST[line], k, noisy)[1], n)
        other = plain.mortality(period / 4, whole_year=False)[1]
        leave = compete(plain.hazards(period / 4, sbp, plain.drug(THESIS_BEST[line]), other).mean(axis=1), 1 / 4)
        assert step.fProb[1] == approx((1 - leave.sum()) * drawn["controlled"], abs=5 * 0.5 / n**0.5)
        assert step.fProb[2] == approx(plain.fatal @ leave[1:5] + leave[5], rel=0.005)
        assert step.fProb.sum() == approx(1)

        drugs.append(THESIS_BEST[line])
        failure, success = zip(step.fSBP, step.fSBPSD, strict=True)
        line, k, noisy, mean, sd = plain.children(THESIS_BEST, line, k, success, failure)[outcome == 1]


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_immediate_reward_of_the_only_period_is_the_whole_net_benefit(structure):
    model, plain = Model(structure=structure, periods=1), Plain(structure=structure, periods=1)
    assert model.net_benefit(plain.value(["C"])) == approx(EvModelDC(model, State(), "C").IR, abs=TOLERANCE)


@pytest.mark.parametrize(
    ("state", "option", "message"),
    [
        (State(), "D+A", "Allowed: D, B, C, A$"),
        (State((1, 2), ["A"]), "D", "Allowed: A$"),
        (State((1, 3), ["A"]), "D", "outcomes must be"),
        (State((1, 2, 2, 2, 2), ["A"] * 4), "A", "at most 3"),
        (State((1, 1)), "D", "need 1 drug"),
    ],
)
def test_evmodeldc_refuses_what_is_not_in_the_tree(model, state, option, message):
    with pytest.raises(InputError, match=message):
        EvModelDC(model, state, option)


@pytest.mark.parametrize("structure", STRUCTURES)
def test_the_rewards_of_a_path_sum_to_its_net_benefit(structure):
    """Each patient who stays free of events, and each who dies in the last period, is valued from first principles."""
    model, plain = base_case(structure)
    for outcomes in product(*[(FAILURE, SUCCESS)] * 3, (FAILURE, SUCCESS, DEATH)):
        node, state, rewards, total = 0, (0, 0, False, plain.p["sbp_mean"], plain.p["sbp_sd"]), 0, np.zeros(3)
        for period, outcome in enumerate(outcomes):
            line, k, noisy, mean, sd = state
            option = THESIS_BEST[line]
            pair = model.space.pair(node, option)
            rewards, node = rewards + model.reward[pair, outcome], model.space.child[pair, outcome]
            total += plain.quarter_value(period, option, plain.adverse(option, k)) / (2 if outcome == DEATH else 1)
            *_, success, failure = plain.quarter(period, mean, sd, option, k, noisy)
            state = plain.children(THESIS_BEST, line, k, success, failure)[outcome == FAILURE]
        if outcome == SUCCESS:
            total += plain.average(plain.well(1.0, option), *success)
        elif outcome == FAILURE:
            total += plain.average(np.mean([plain.well(1.0, o) for o in plain.later(option)], axis=0), *failure)
        # TOLERANCE bounds the mean over paths. One path may be further out, since the last period has fewest points.
        assert rewards == approx(model.net_benefit(total), rel=1e-4), outcomes


def test_survival_is_the_exponential():
    hazards = np.r_[0, np.geomspace(1e-12, 1e6, 2000)]
    assert risk.survival(hazards.copy()) == approx(np.exp(-hazards), abs=1e-10)


def test_the_tabulated_normal_agrees_with_scipy():
    z = np.r_[np.linspace(-9, 9, 5003), -8, 8, np.nextafter(8, 0), np.nextafter(-8, 0), -1e9, 1e9]
    below, shortfall = np.array([quadrature.normal(each) for each in z]).T
    assert below == approx(stats.norm.cdf(z), abs=4e-6)
    assert shortfall == approx(z * stats.norm.cdf(z) + stats.norm.pdf(z), abs=4e-6)


@given(accepted)
def test_probabilities_are_probabilities(changes):
    probability = Model(**changes).probability
    assert probability.min() >= 0 and probability.max() <= 1
    assert np.abs(probability.sum(axis=1) - 1).max() < 1e-12


@given(accepted, st.data())
def test_enumeration_values_a_sequence_as_its_plan_does(changes, data):
    model = Model(**changes)
    number = data.draw(st.integers(1, len(model.space)))
    value = model.value(model.space.plan(number))
    assert model.net_benefit(model.totals())[number] == approx(value, abs=1e-6)


@given(accepted)
def test_the_optimum_is_attained_and_no_sequence_beats_it(changes):
    model = Model(**changes)
    solution = model.solve()
    assert model.value(solution.plan) == approx(solution.optimum, abs=1e-6)
    assert model.net_benefit(model.totals())[1:].max() <= solution.optimum + 1e-6


@settings(max_examples=20)
@given(accepted, st.data())
def test_a_cohort_followed_forward_earns_the_value_found_backward(changes, data):
    model = Model(**changes)
    number = data.draw(st.integers(0, len(model.space)))
    trace = hsddp.trace(model, number)
    assert trace.net_benefit.sum() == approx(model.net_benefit(model.totals())[number], abs=0.01)
