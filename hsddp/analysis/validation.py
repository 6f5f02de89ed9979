"""The model against the outside world: the life table, the Framingham equation and trials."""

import math
from functools import cache
from itertools import combinations, product

import numpy as np
import pandas as pd

from hsddp.analysis.reported import comparable, in_our_names, reported
from hsddp.hypertension import risk, rules
from hsddp.hypertension.model import Model
from hsddp.hypertension.tracing import trace, trace_menu
from hsddp.inputs.folder import shipped
from hsddp.inputs.schema import SEXES
from hsddp.plumbing.files import DATA
from hsddp.tree import LIFE_YEARS


def typical(model: Model) -> Model:
    """The non-smokers whom the life table is taken to describe, with as little spread in SBP as is allowed."""
    values = {name: model.inputs[f"typical_{name}"] for name in ("total_cholesterol", "hdl_cholesterol")}
    return model.changed(sbp_mean=np.clip(model.inputs["typical_sbp"], 120, 220), sbp_sd=2, smoker=0, **values)


def untreated_years(model: Model) -> float:
    return model.changed(discount_rate=0).totals()[0, LIFE_YEARS]


def table_years(model: Model) -> float:
    """Life expectancy up to final_age, from the life table alone."""
    age, final_age = model.inputs["age"], model.inputs["final_age"]
    birthdays = np.clip(np.arange(int(age), math.ceil(final_age) + 1), age, final_age)
    hazards = np.diff(birthdays) * [model.inputs.deaths(int(each))[0] for each in birthdays[:-1]]
    return float(np.trapezoid(np.exp(-np.r_[0, hazards.cumsum()]), birthdays))


def life_expectancy(model: Model) -> pd.DataFrame:
    """Years as published, from the life table in use, and with no treatment for the typical cohort and for this one."""
    rows = {}
    for sex in SEXES:
        for age, published in reported(f"life_expectancy_{sex}", "outside").items():
            if model.inputs.covers(int(age), sex):
                there = model.changed(sex=sex, age=age)
                ours = table_years(there), untreated_years(typical(there)), untreated_years(there)
                rows[sex, int(age)] = [float(published), *ours]
    index = pd.MultiIndex.from_tuples(rows, names=["sex", "age"])
    return pd.DataFrame(rows.values(), index, ["ONS", "life table", "typical cohort", "this cohort"])


def _ten_year_hazard(model: Model) -> float:
    p = model.setting.p
    return risk.framingham(p, p.age, p.sbp_mean, p.total_cholesterol, p.hdl_cholesterol, p.smoker)


def ten_year_incidence(model: Model) -> pd.DataFrame:
    """First CVD events in ten untreated years, beside the equation's risk of the kinds that are modelled."""
    rows = {}
    for sex, age, sbp in product(SEXES, (50, 60, 70), (140, 180)):
        if model.inputs.covers(age, sex):
            there = model.changed(sex=sex, age=age, final_age=age + 10, sbp_mean=sbp, sbp_sd=2)
            hazard = _ten_year_hazard(there) * there.setting.p.share_of_cvd.sum()
            rows[sex, age, sbp] = [-math.expm1(-hazard), trace(there, None).cvd_events.sum()]
    index = pd.MultiIndex.from_tuples(rows, names=["sex", "age", "SBP"])
    return pd.DataFrame(rows.values(), index, ["equation", "model"]).eval("ratio = model / equation")


def worked_example() -> tuple[float, float]:
    """The ten-year risk of the equation's published example: ours, and as printed."""
    man = Model().changed(**reported("example", "outside"))
    hazard = _ten_year_hazard(man) * math.exp(man.setting.p.framingham_diabetes)
    return -math.expm1(-hazard), float(reported("example_risk", "outside")[""])


def event_rates(model: Model, classes: tuple[str, ...]) -> dict[str, float]:
    """First events per person-year at risk, in an arm that stays on these classes until final_age."""
    t = trace_menu(model, rules.only(model.inputs, classes))
    well = (t.phase == "switching") | (t.state == "Well")
    free_of_cvd = t.undiscounted_years[well | (t.state == "Diabetes")].sum()
    return {
        "coronary": (t.unstable_angina + t.mi).sum() / free_of_cvd,
        "stroke": t.stroke.sum() / free_of_cvd,
        "diabetes": t.diabetes.sum() / t.undiscounted_years[well].sum(),
        "death": t.deaths.sum() / t.undiscounted_years.sum(),
    }


def trials(model: Model) -> pd.DataFrame:
    """Each reported ratio of event rates, with the model's for men like the trial's in the column `model`.

    It is blank where the model lacks the trial's drugs, or the life table its patients.
    """
    table = pd.read_csv(DATA / "reported" / "trials.csv")
    pooled = {"none": 0, "each single drug": 1, "each pair": 2}
    ours = [in_our_names(model, each) for each in shipped().classes]

    @cache
    def arm(named: str, age: int, sbp: float, years: float) -> pd.DataFrame:
        cohort = {"sex": "male", "age": age, "sbp_mean": sbp, "sbp_sd": shipped()["sbp_sd"]}
        there = model.changed(**cohort, final_age=age + years, periods=shipped()["periods"])
        options = combinations(ours, pooled[named]) if named in pooled else [in_our_names(model, named).split("+")]
        return pd.DataFrame([event_rates(there, tuple(classes)) for classes in options])

    table["model"] = np.nan
    for row, trial in table.iterrows():
        if comparable(model) and model.inputs.covers(trial.age, "male"):
            treated, control = (arm(each, trial.age, trial.sbp, trial.years) for each in (trial.treated, trial.control))
            table.loc[row, "model"] = treated[trial.event].mean() / control[trial.event].mean()
    return table
