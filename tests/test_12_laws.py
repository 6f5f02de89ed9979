"""Seven laws that any believable model obeys, over populations and inputs. docs/model.md states their scope."""

from dataclasses import replace

import numpy as np
import pytest
from helpers import read_rows, write_rows
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import hsddp
from hsddp import InputError, Model, validation
from hsddp.hypertension.tracing import EVENT_COLUMNS
from hsddp.inputs.folder import shipped
from hsddp.tree import LIFE_YEARS, QALYS

MEMBERS = {"D": "D", "B": "B", "C": "C", "ACEI": "A", "ARB": "A", "A": "A"}
PER_CLASS = [name for name in shipped().rows if name.partition(".")[2] in MEMBERS and "scenario" not in name]
RISKS = ("rr_coronary", "rr_stroke", "rr_heart_failure", "rr_diabetes", "class_effect")
COHORT = {
    "age": st.floats(30, 90),
    "sex": st.sampled_from(["male", "female"]),
    "smoker": st.integers(0, 1),
    "total_cholesterol": st.floats(150, 320),
    "hdl_cholesterol": st.floats(30, 80),
    "discount_rate": st.floats(0, 0.2),
    "sbp_fall.C": st.floats(4, 16),
    "fatal_share.MI": st.floats(0.1, 0.5),
}
PRESSURE = {"sbp_mean": st.floats(120, 220), "sbp_sd": st.floats(2, 40)}
PERIODS = {"periods": st.integers(1, 4)}
populations = st.fixed_dictionaries(COHORT | PRESSURE | PERIODS)
horizons = st.one_of(st.sampled_from([1, 1.1, 5]), st.floats(1, 40))
structures = st.sampled_from(["thesis", "clinical"])


def benefit(model):
    """By policy, from no treatment."""
    return model.net_benefit(model.totals())


def placebo(model):
    nothing = {name: 0 for name in PER_CLASS if name.startswith(("sbp_fall", "adverse_effect"))}
    neutral = {name: 1 for name in PER_CLASS if name.startswith(RISKS) and model.inputs.uses(name)}
    return model.changed(**nothing, **neutral)


@settings(max_examples=25)
@given(populations, horizons, structures, st.data())
def test_1_drugs_with_no_effect_give_the_health_of_no_treatment(population, years, structure, data):
    model = placebo(Model(**population, final_age=population["age"] + years + 1e-9, structure=structure))
    totals = model.totals()
    assert totals[:, QALYS] == approx(totals[0, QALYS], abs=0.003)
    treated, untreated = (hsddp.trace(model, policy) for policy in (data.draw(st.integers(1, len(model.space))), 0))
    for column in (*EVENT_COLUMNS, "cvd_events", "deaths"):
        assert treated[column].sum() == approx(untreated[column].sum(), rel=0.01)
        assert untreated[column].sum() > 0


@given(populations, horizons, structures)
def test_2_nobody_outlives_the_horizon(population, years, structure):
    model = Model(**population | {"discount_rate": 0}, final_age=population["age"] + years + 1e-9, structure=structure)
    assert 0 < model.totals()[:, LIFE_YEARS].min() <= model.totals()[:, LIFE_YEARS].max() <= years


@pytest.mark.parametrize("structure", ["thesis", "clinical"])
@pytest.mark.parametrize("years", [1, 1.3, 7.75])
def test_2_with_no_deaths_everyone_lives_exactly_the_horizon(structure, years):
    immortal = replace(shipped(), life_table=dict.fromkeys(shipped().life_table, (0.0, 0.0)))
    harmless = {name: 0 for name in shipped().rows if name.startswith("fatal_share")}
    model = Model(inputs=immortal, final_age=60 + years, discount_rate=0, structure=structure, **harmless)
    assert model.totals()[:, LIFE_YEARS] == approx(years, abs=1e-6)


def test_2_a_horizon_shorter_than_the_switching_periods_is_refused():
    with pytest.raises(InputError, match="final_age"):
        Model(final_age=60.9)


@given(populations, st.sampled_from([name for name in PER_CLASS if shipped().uses(name)]), st.floats(0.1, 0.9))
def test_3_a_class_moves_only_the_sequences_that_use_it(population, name, factor):
    model = Model(**population)
    change = benefit(model.changed(**{name: factor * model.inputs[name] or 0.1})) - benefit(model)
    uses = np.array([False] + [MEMBERS[name.partition(".")[2]] in sequence for sequence in model.space.sequences])
    assert not change[~uses].any()
    assert change[uses].any()


@pytest.fixture(scope="module")
def five_classes(tmp_path_factory):
    folder = hsddp.copy_inputs(tmp_path_factory.mktemp("five"))
    write_rows(folder / "classes.csv", [*read_rows(folder / "classes.csv"), ["X", "made up", 5]])
    rows = read_rows(folder / "inputs.csv")
    write_rows(folder / "inputs.csv", rows + [[row[0], "X", *row[2:]] for row in rows if row[1] == "B"])
    return folder


@settings(max_examples=10)
@given(population=populations)
def test_3_adding_a_class_moves_no_other_sequence(five_classes, population):
    four, five = Model(**population), Model(inputs=five_classes, **population, **{"drug_price.X": 5000})
    before, after = (each.solve().table.set_index("sequence").net_benefit for each in (four, five))
    assert after[before.index].to_numpy() == approx(before.to_numpy(), abs=1e-6)


@settings(max_examples=150)
@given(
    populations,
    st.floats(5000, 100_000),
    st.sampled_from([n for n in PER_CLASS if n.startswith(("drug_price", "adverse", *RISKS)) and shipped().uses(n)]),
    st.floats(1.05, 10),
)
def test_4_a_worse_drug_is_never_better(population, wtp, name, factor):
    model = Model(**population, wtp=wtp)
    change = benefit(model.changed(**{name: factor * model.inputs[name] or 0.5})) - benefit(model)
    assert change.max() < 1e-6 < -change.min()


@settings(max_examples=25)
@given(st.fixed_dictionaries(COHORT | PERIODS))
def test_5_higher_pressure_is_worse(population):
    optima = [Model(**population, sbp_mean=sbp).solve().optimum for sbp in range(120, 221, 10)]
    assert (np.diff(optima) < 0).all()


@settings(max_examples=25)
@given(st.fixed_dictionaries(COHORT | PRESSURE | {"wtp": st.floats(0, 30_000), "visit_cost": st.floats(0, 200)}))
def test_6_one_more_period_costs_little_more_than_its_visit(population):
    models = [Model(**population, periods=periods) for periods in range(1, 6)]
    gains = [model.solve().optimum - benefit(model)[0] for model in models]
    assert np.diff(gains).min() > -(population["visit_cost"] + 70)


@given(st.fixed_dictionaries(COHORT | PERIODS), st.floats(0.5, 2))
def test_7_the_typical_cohort_lives_as_the_life_table_says(population, factor):
    table = {key: (factor * rate, share) for key, (rate, share) in shipped().life_table.items()}
    model = Model(inputs=replace(shipped(), life_table=table), **population)
    ages = np.linspace(population["age"], 110, 4001)
    rates = np.array([table[population["sex"], min(int(age), 100)][0] for age in (ages[1:] + ages[:-1]) / 2])
    expected = np.trapezoid(np.exp(-np.r_[0, (rates * np.diff(ages)).cumsum()]), ages)
    assert validation.untreated_years(validation.typical(model)) == approx(expected, abs=0.1)
    assert validation.table_years(model) == approx(expected, abs=0.1)


def test_a_drug_that_nobody_tolerates_is_not_the_best_first_line():
    model = Model(**{"adverse_effect.B": 1})
    assert model.solve().best.first_line != "B"
    assert model.solve().optimum <= Model().solve().optimum


def test_untreated_hypertensives_live_less_long_than_the_population_whatever_its_table():
    table = {key: (1.7 * rate, 0.6) for key, (rate, _) in shipped().life_table.items()}
    model = Model(inputs=replace(shipped(), life_table=table))
    assert validation.untreated_years(model) < validation.table_years(model) - 0.5


def test_solve_says_when_no_treatment_wins():
    dear = Model(**{name: 3000 for name in PER_CLASS if name.startswith("drug_price")})
    assert "better than every sequence" in repr(dear.solve())
    assert "better than every sequence" not in repr(Model().solve())


@pytest.mark.parametrize(("structure", "expected"), [("clinical", [0.71, 0.57]), ("thesis", [0.54, 0.35])])
def test_two_drugs_give_the_hazard_ratios_of_a_separate_calculation(structure, expected):
    table = validation.trials(Model(structure=structure))
    assert table.model[table.treated == "each pair"].tolist() == approx(expected, abs=0.02)


def test_a_trial_of_placebos_finds_nothing():
    assert validation.trials(placebo(Model())).model.tolist() == approx([1] * 8, abs=1e-6)
