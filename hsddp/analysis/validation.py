"""The model against the outside world: the life table and the Framingham equation."""

import math
from itertools import product

import pandas as pd

from hsddp.analysis.reported import reported
from hsddp.hypertension import risk
from hsddp.hypertension.model import Model
from hsddp.hypertension.tracing import trace
from hsddp.inputs.schema import EVENTS, SEXES

TYPICAL_SBP = 135  # assumed for the general population


def life_expectancy(model: Model) -> pd.DataFrame:
    """Undiscounted years with no treatment: on the life table alone, then with events at two levels of SBP."""
    no_events = {f"share_of_cvd.{event}": 0 for event in EVENTS} | {"diabetes_incidence": 0}
    rows = {}
    for sex in SEXES:
        for age, published in reported(f"life_expectancy_{sex}", "outside").items():
            if model.inputs.covers(int(age), sex):
                full = model.changed(sex=sex, age=age, discount_rate=0)
                bare = full.changed(**no_events)
                bare.mortality[:, 1] = bare.mortality[:, 0]  # with no events, no deaths are set aside for them
                variants = bare, full.changed(sbp_mean=TYPICAL_SBP), full
                rows[sex, int(age)] = [float(published), *(each.untreated()[risk.LIFE_YEARS] for each in variants)]
    columns = ["ONS", "life table alone", f"model, SBP {TYPICAL_SBP}", "model, this cohort"]
    return pd.DataFrame(rows.values(), pd.MultiIndex.from_tuples(rows, names=["sex", "age"]), columns)


def ten_year_incidence(model: Model) -> pd.DataFrame:
    """First CVD events in ten untreated years, beside the equation's risk of the kinds that are modelled."""
    rows = {}
    for sex, age, sbp in product(SEXES, (50, 60, 70), (140, 180)):
        if model.inputs.covers(age, sex):
            there = model.changed(sex=sex, age=age, sbp_mean=sbp, sbp_sd=2)
            hazard = risk.framingham(there.record, float(age), float(sbp)) * there.record["share_of_cvd"].sum()
            rows[sex, age, sbp] = [-math.expm1(-hazard), trace(there, None).query("start < 10").cvd_events.sum()]
    index = pd.MultiIndex.from_tuples(rows, names=["sex", "age", "SBP"])
    return pd.DataFrame(rows.values(), index, ["equation", "model"]).eval("ratio = model / equation")


def worked_example() -> tuple[float, float]:
    """The ten-year risk of the equation's published example: ours, and as printed."""
    p = Model(**reported("example", "outside")).record
    hazard = risk.framingham(p, p["age"], p["sbp_mean"]) * math.exp(p["framingham_diabetes"])
    return -math.expm1(-hazard), float(reported("example_risk", "outside")[""])
