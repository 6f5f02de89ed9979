"""The rest of life: a Markov cohort in yearly cycles, valued backward from the last.

A value is (cost, QALYs, life years), discounted to the moment of entry. A lane is an option at one SBP; the lanes
lie along the last axis, so that the loops over them vectorise.
"""

import math
from typing import Any

import numpy as np

from hsddp.hypertension.quadrature import Basis, expect, fitted
from hsddp.hypertension.risk import (
    COST,
    DIABETES,
    LIFE_YEARS,
    QALYS,
    combine,
    cvd_hazard,
    death_rate,
    exposure,
    sbp_effect,
    utility,
)
from hsddp.inputs.schema import GROUP_OF_EVENT
from hsddp.plumbing.compiling import compiled

CVD, ALL_CAUSES, OTHER_CAUSES, UTILITY = range(4)


@compiled
def cycles(p: Any, mortality: np.ndarray, entry: float) -> np.ndarray:
    """[cycle, (CVD hazard, all-cause rate, other-cause rate, utility)] for a cohort that enters at age `entry`."""
    years = np.empty((math.ceil(p.final_age - p.age), 4))
    late = entry % 1
    for y in range(len(years)):
        age = entry + y
        years[y, CVD], years[y, UTILITY] = cvd_hazard(p, age), utility(p, age)
        for cause in range(2):
            this, next_ = death_rate(mortality, age, cause), death_rate(mortality, age + 1, cause)
            years[y, ALL_CAUSES + cause] = (1 - late) * this + late * next_
    return years


@compiled
def lane_hazards(p: Any, options: np.ndarray, sbp: np.ndarray) -> np.ndarray:
    """[condition, lane]: each event's multiple of the cycle's CVD hazard, then the hazard of diabetes."""
    hazards = np.empty((5, len(options) * len(sbp)))
    for point in range(len(sbp)):
        for condition in range(5):
            effect = 1.0 if condition == DIABETES else sbp_effect(p, GROUP_OF_EVENT[condition], sbp[point])
            for o in range(len(options)):
                hazards[condition, o * len(sbp) + point] = options[o].hazard[condition] * effect
    return hazards


@compiled
def after_events(p: Any, years: np.ndarray) -> np.ndarray:
    """[cycle, event, payoff]: the value of entering an event's first year, before the cost of drugs."""
    first = np.zeros((len(years) + 1, 4, 3))
    v = 1 / (1 + p.discount_rate)
    for e in range(4):
        cost = qalys = life = 0.0  # of the later years
        for y in range(len(years) - 1, -1, -1):
            alive = math.exp(-years[y, ALL_CAUSES] * p.mortality_ratio[e])
            lived, onward = math.sqrt(v) * (1 + alive) / 2, v * alive
            healthy = lived * years[y, UTILITY]
            first[y, e, COST] = p.cost_first_6_months[e] + p.cost_later[e] / 2 + onward * cost
            first[y, e, QALYS] = healthy * p.utility_multiplier_first_year[e] + onward * qalys
            first[y, e, LIFE_YEARS] = life = lived + onward * life
            cost = lived * p.cost_later[e] + onward * cost
            qalys = healthy * p.utility_multiplier_later[e] + onward * qalys
    return first


@compiled
def state_terms(p: Any, diabetic: bool) -> tuple[float, float, float, float, float]:
    """Multiples of the CVD hazard, other deaths, the diabetes hazard and utility, then the yearly cost."""
    if diabetic:
        cvd, dying = math.exp(p.framingham_diabetes), p.mortality_ratio[DIABETES]
        return cvd, dying, 0.0, p.utility_multiplier_later[DIABETES], p.cost_later[DIABETES]
    return 1.0, 1.0, 1.0, 1.0, 0.0


@compiled
def before_events(p: Any, years: np.ndarray, h: np.ndarray, after: np.ndarray, states: int) -> np.ndarray:
    """[(Diabetes, Well), payoff, lane]: the value of each state, before the cost of drugs. One state skips Well."""
    lanes = h.shape[1]
    value, free, leave = np.zeros((2, 3, lanes)), np.empty(lanes), np.empty(lanes)
    lived, any_event, fatal = np.empty(lanes), np.zeros(lanes), np.zeros(lanes)
    for e in range(4):
        for i in range(lanes):
            any_event[i] += h[e, i]
            fatal[i] += h[e, i] * p.fatal_share[e]
    v = 1 / (1 + p.discount_rate)
    for y in range(len(years) - 1, -1, -1):
        for state in range(states - 1, -1, -1):  # Well first: it needs next year's value of Diabetes
            cvd, other, onset, quality, care = state_terms(p, state == 0)
            cvd, other = cvd * years[y, CVD], other * years[y, OTHER_CAUSES]
            for i in range(lanes):
                leave[i] = cvd * any_event[i] + onset * h[DIABETES, i] + other
            for i in range(lanes):
                free[i] = math.exp(-leave[i])
            for i in range(lanes):
                leave[i] = exposure(free[i], leave[i])
                lived[i] = math.sqrt(v) * (1 - leave[i] * (cvd * fatal[i] + other) / 2)
            for k in range(3):
                reward = (care, quality * years[y, UTILITY], 1.0)[k]
                angina, mi = (1 - p.fatal_share[0]) * after[y + 1, 0, k], (1 - p.fatal_share[1]) * after[y + 1, 1, k]
                stroke, hf = (1 - p.fatal_share[2]) * after[y + 1, 2, k], (1 - p.fatal_share[3]) * after[y + 1, 3, k]
                own, diabetes = value[state, k], value[0, k] if state else lived
                for i in range(lanes):
                    events = cvd * (h[0, i] * angina + h[1, i] * mi + h[2, i] * stroke + h[3, i] * hf)
                    onward = free[i] * own[i] + leave[i] * (events + onset * h[DIABETES, i] * diabetes[i])
                    own[i] = reward * lived[i] + v * onward
    return value


@compiled
def with_drugs(value: np.ndarray, options: np.ndarray) -> np.ndarray:
    """[option, point, payoff]: a state's value once its drugs are paid for. One more row is for a random option."""
    count = len(options)
    points = value.shape[1] // count
    result = np.zeros((count + 1, points, 3))
    for o in range(count):
        for point in range(points):
            lane = o * points + point
            for k in range(3):
                result[o, point, k] = value[k, lane] + (k == COST) * options[o].price * value[LIFE_YEARS, lane]
                result[count, point, k] += result[o, point, k] / count
    return result


@compiled
def untreated(p: Any, mortality: np.ndarray, basis: Basis) -> np.ndarray:
    """The value of Well for the cohort as diagnosed, if it is never treated or checked."""
    nothing = combine(p, np.zeros((1, 1), np.bool_))
    years = cycles(p, mortality, p.age)
    value = before_events(p, years, lane_hazards(p, nothing, basis.sbp), after_events(p, years), 2)
    return np.array(expect(fitted(basis, with_drugs(value[1], nothing))[0], p.sbp_mean, p.sbp_sd**2))
