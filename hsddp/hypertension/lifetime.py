"""The rest of life: a Markov cohort in yearly cycles, valued backward from the last.

A value is (cost, QALYs, life years), discounted to the moment of entry, and leaves out the drugs and check-up,
which cost so much for each life year. A *lane* is an option at one SBP. The lanes lie along the last axis, so that
the loops over them vectorise.
"""

import math
from typing import Any

import numpy as np

from hsddp.hypertension.risk import CVD_EVENTS, DIABETES, cvd_hazard, exposure, sbp_effect, survival, utility
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.tree import COST, LIFE_YEARS, QALYS

DIABETIC, WELL = range(2)  # the two states before any CVD event
CYCLE = np.dtype(
    [
        ("weight", "f8"),  # the part of it that lies before final_age
        ("cvd", "f8"),  # hazard, at the starting SBP
        ("all_deaths", "f8"),  # rate
        ("other_deaths", "f8"),  # rate
        ("utility", "f8"),
    ],
    align=True,
)


def cycles(box: np.ndarray, other_deaths: np.ndarray) -> np.ndarray:
    """[period, cycle]: the years that lie ahead of a cohort that enters at the end of each switching period."""
    years = np.zeros((int(box["periods"][0]), math.ceil(box["final_age"][0] - box["age"][0])), CYCLE)
    _fill_cycles(box, other_deaths, years)
    return years


@compiled
def _fill_cycles(box: np.ndarray, other_deaths: np.ndarray, years: np.ndarray) -> None:
    p = box[0]
    for t in range(years.shape[0]):
        for y in range(years.shape[1]):
            year, age = years[t, y], p.age + (t + 1) / 4 + y
            if age < p.final_age:
                year.weight, year.cvd, year.utility = min(p.final_age - age, 1.0), cvd_hazard(p, age), utility(p, age)
                now, late = int(age), age - int(age)  # death rates are blended across the birthday in mid-cycle
                year.all_deaths = (1 - late) * p.death_rate[now] + late * p.death_rate[now + 1]
                year.other_deaths = (1 - late) * other_deaths[now] + late * other_deaths[now + 1]


@compiled
def fill_hazards(box: np.ndarray, options: np.ndarray, sbp: np.ndarray, hazards: np.ndarray) -> None:
    """[condition, lane]: each event's multiple of the cycle's CVD hazard, then the hazard of diabetes."""
    p = box[0]
    for point in range(len(sbp)):
        for e in range(CVD_EVENTS):
            effect = sbp_effect(p, e, sbp[point])
            for o in range(len(options)):
                hazards[e, o * len(sbp) + point] = options[o].cvd[e] * effect
        for o in range(len(options)):
            hazards[DIABETES, o * len(sbp) + point] = options[o].diabetes


@inlined
def state_terms(p: Any, state: int) -> tuple[float, float, float, float, float]:
    """Multiples of the CVD hazard, other deaths, the diabetes hazard and utility, then the yearly cost of care."""
    if state == DIABETIC:
        cvd, dying = math.exp(p.framingham_diabetes), p.mortality_ratio[DIABETES]
        return cvd, dying, 0.0, p.utility_multiplier_later[DIABETES], p.cost_later[DIABETES]
    return 1.0, 1.0, 1.0, 1.0, 0.0


def values(box: np.ndarray, years: np.ndarray, hazards: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The value of entering each state at the end of each period.

    First [period, event, amount], for an event's first year. Then [period, (Diabetic, Well), amount, lane], where
    Well is valued only after the last period, since nobody enters it sooner.
    """
    after = np.zeros((len(years), years.shape[1] + 1, CVD_EVENTS, 3))
    before = np.zeros((len(years), 2, 3, hazards.shape[1]))
    _after_events(box, years, after)
    _before_events(box, years, hazards, after, np.empty((3, hazards.shape[1])), before)
    return after[:, 0].copy(), before


@compiled
def _after_events(box: np.ndarray, years: np.ndarray, first: np.ndarray) -> None:
    """[period, cycle, event, amount]: the value of starting that cycle in an event's first year."""
    p = box[0]
    v = 1 / (1 + p.discount_rate)
    for t in range(len(years)):
        for e in range(CVD_EVENTS):
            cost = qalys = life = 0.0  # of the later years
            for y in range(years.shape[1] - 1, -1, -1):
                year = years[t, y]
                alive = math.exp(-year.all_deaths * p.mortality_ratio[e])
                lived, onward = year.weight * math.sqrt(v) * (1 + alive) / 2, v * alive
                first[t, y, e, COST] = year.weight * (p.cost_first_6_months[e] + p.cost_later[e] / 2) + onward * cost
                first[t, y, e, QALYS] = lived * year.utility * p.utility_multiplier_first_year[e] + onward * qalys
                first[t, y, e, LIFE_YEARS] = life = lived + onward * life
                cost = lived * p.cost_later[e] + onward * cost
                qalys = lived * year.utility * p.utility_multiplier_later[e] + onward * qalys


@compiled
def _before_events(
    box: np.ndarray, years: np.ndarray, h: np.ndarray, after: np.ndarray, scratch: np.ndarray, value: np.ndarray
) -> None:
    p = box[0]
    free, exposed, lived = scratch[0], scratch[1], scratch[2]
    v, lanes, fatal = 1 / (1 + p.discount_rate), h.shape[1], p.fatal_share
    for t in range(len(years)):
        for y in range(years.shape[1] - 1, -1, -1):
            year = years[t, y]
            # Well goes first, since it needs next year's value of Diabetic.
            for state in range(WELL if t + 1 == len(years) else DIABETIC, -1, -1):
                cvd, other, onset, quality, care = state_terms(p, state)
                cvd, other = cvd * year.cvd, other * year.other_deaths
                for i in range(lanes):
                    total = cvd * _over_events(h, i, 1.0, 1.0, 1.0, 1.0) + onset * h[DIABETES, i] + other
                    free[i] = survival(total)
                    exposed[i] = exposure(free[i], total)
                for i in range(lanes):
                    dying = exposed[i] * (cvd * _over_events(h, i, fatal[0], fatal[1], fatal[2], fatal[3]) + other)
                    lived[i] = year.weight * math.sqrt(v) * (1 - dying / 2)
                for k in range(3):
                    reward, next_year = (care, quality * year.utility, 1.0)[k], after[t, y + 1]
                    angina, mi = (1 - fatal[0]) * next_year[0, k], (1 - fatal[1]) * next_year[1, k]
                    stroke, heart_failure = (1 - fatal[2]) * next_year[2, k], (1 - fatal[3]) * next_year[3, k]
                    own = value[t, state, k]
                    diabetic = (
                        value[t, DIABETIC, k] if state == WELL else lived
                    )  # unused then; `own` would not vectorise
                    for i in range(lanes):
                        moved = cvd * _over_events(h, i, angina, mi, stroke, heart_failure)
                        moved += onset * h[DIABETES, i] * diabetic[i]
                        own[i] = reward * lived[i] + v * (free[i] * own[i] + exposed[i] * moved)


@inlined
def _over_events(h: np.ndarray, lane: int, angina: float, mi: float, stroke: float, heart_failure: float) -> float:
    return h[0, lane] * angina + h[1, lane] * mi + h[2, lane] * stroke + h[3, lane] * heart_failure
