"""The switching periods: from a record of inputs to the probabilities and payoffs of every pair in the tree."""

import math
from typing import Any, NamedTuple

import numpy as np

from hsddp.hypertension import lifetime
from hsddp.hypertension.lifetime import DIABETIC, WELL
from hsddp.hypertension.mortality import other_deaths
from hsddp.hypertension.pressure import EVERYONE, pressures
from hsddp.hypertension.quadrature import Basis, Rules, expect, fitted
from hsddp.hypertension.risk import CVD_EVENTS, DIABETES, OPTION, combine, cvd_hazard, exposure, utility
from hsddp.hypertension.rules import Menu
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS
from hsddp.tree import COST, LIFE_YEARS, QALYS

# What a period can lead to: the hazards of (Event, Death), the lifetime value of an Event times its hazard, and the
# lifetime value of Well.
HAZARDS, EVENT_VALUE, WELL_VALUE = range(3)


class Setting(NamedTuple):
    """What every menu is valued in."""

    p: Any  # the record of inputs
    other_deaths: np.ndarray  # [year of age]
    cycles: np.ndarray  # [period, cycle]
    basis: Basis
    rules: Rules


class Valued(NamedTuple):
    options: np.ndarray  # [option]
    hazards: np.ndarray  # [condition, lane]
    sbp: np.ndarray  # [pair]
    probability: np.ndarray  # [pair, outcome]
    payoff: np.ndarray  # [pair, outcome, amount]


def setting(p: Any, basis: Basis, rules: Rules) -> Setting:
    others = other_deaths(p)
    return Setting(p, others, lifetime.cycles(p, others), basis, rules)


def evaluate(within: Setting, menu: Menu) -> Valued:
    p, points = within.p, within.basis.sbp
    options, pairs = np.zeros(len(menu.members), OPTION), len(menu.course)
    combine(p, menu.members, menu.price, options)
    sbp = pressures(p, options, menu.course, within.rules)

    hazards = np.empty((CVD_EVENTS + 1, len(options) * len(points)))
    lifetime.fill_hazards(p, options, points, hazards)
    prospects = np.zeros((menu.space.periods, 3, len(options) + 1, len(points), 3))
    _fill_prospects(p, within.other_deaths, options, hazards, *lifetime.values(p, within.cycles, hazards), prospects)

    probability, payoff = np.empty((pairs, 4)), np.empty((pairs, 4, 3))
    _pay(p, options, menu.course, sbp, fitted(within.basis, prospects), probability, payoff)
    return Valued(options, hazards, sbp, probability, payoff)


@compiled
def _fill_prospects(
    p: Any,
    other_deaths: np.ndarray,
    options: np.ndarray,
    h: np.ndarray,
    after_event: np.ndarray,
    before_event: np.ndarray,
    prospects: np.ndarray,
) -> None:
    """[period, prospect, option, SBP point, 3]. One more option stands for a random one: the mean of them all."""
    count, points = len(options), prospects.shape[3]
    mean_yearly = 0.0
    for o in range(count):
        mean_yearly += (options[o].price + options[o].check_up) / count
    for t in range(len(prospects)):
        cvd, other = cvd_hazard(p, p.age + t / 4), other_deaths[int(p.age + t / 4)]
        hazards, event, well = prospects[t, HAZARDS], prospects[t, EVENT_VALUE], prospects[t, WELL_VALUE]
        for point in range(points):
            # For now, `event` holds the value of Diabetic under each lifelong option.
            for o in range(count):
                yearly, lane = options[o].price + options[o].check_up, o * points + point
                for k in range(3):
                    well[o, point, k] = _with_drugs(before_event[t, WELL], k, lane, yearly)
                    well[count, point, k] += well[o, point, k] / count
                    event[count, point, k] += _with_drugs(before_event[t, DIABETIC], k, lane, yearly) / count
            for o in range(count):
                # After an Event the option is kept for life under `clinical`, and otherwise is random.
                yearly, lane = options[o].price + options[o].check_up if p.clinical else mean_yearly, o * points + point
                hazards[o, point, 0], hazards[o, point, 1] = h[DIABETES, lane], other
                for k in range(3):
                    own = _with_drugs(before_event[t, DIABETIC], k, lane, yearly)
                    event[o, point, k] = h[DIABETES, lane] * (own if p.clinical else event[count, point, k])
                for e in range(CVD_EVENTS):
                    survived = cvd * h[e, lane] * (1 - p.fatal_share[e])
                    hazards[o, point, 0] += survived
                    hazards[o, point, 1] += cvd * h[e, lane] * p.fatal_share[e]
                    event[o, point, COST] += survived * yearly * after_event[t, e, LIFE_YEARS]
                    for k in range(3):
                        event[o, point, k] += survived * after_event[t, e, k]


@inlined
def _with_drugs(value: np.ndarray, amount: int, lane: int, yearly: float) -> float:
    return value[amount, lane] + (yearly * value[LIFE_YEARS, lane] if amount == COST else 0.0)


@inlined
def quarter_qalys(p: Any, option: Any, period: int, is_new: bool) -> float:
    """Of a quarter that is lived in full, before discounting."""
    return utility(p, p.age + period / 4) * (1 - is_new * option.adverse * p.adverse_effect_disutility) / 4


@compiled
def _pay(
    p: Any,
    options: np.ndarray,
    course: np.ndarray,
    sbp: np.ndarray,
    prospects: np.ndarray,
    probability: np.ndarray,
    payoff: np.ndarray,
) -> None:
    """Let the hazards compete for a quarter, and give each outcome its payoffs, discounted to the start."""
    period, middle, end = -1, 0.0, 0.0
    for pair in range(len(course)):
        this, option, groups = course[pair], options[course[pair].option], sbp[pair]
        if this.period != period:
            period = this.period
            middle, end = (1 + p.discount_rate) ** (-(period + 0.5) / 4), (1 + p.discount_rate) ** (-(period + 1) / 4)
        mean, variance = groups.mean[EVERYONE], groups.variance[EVERYONE]

        event, death, _ = expect(prospects[period, HAZARDS, this.option], mean, variance)
        event, death = max(event, 0.0), max(death, 0.0)  # a polynomial can dip below 0
        free = math.exp(-(event + death) / 4)
        exposed = exposure(free, event + death)
        probability[pair, FAILURE] = free * (1 - groups.controlled)
        probability[pair, SUCCESS] = free * groups.controlled
        probability[pair, EVENT], probability[pair, DEATH] = exposed * event, exposed * death

        cost = (option.price + option.check_up) / 4 + option.visit
        lived = middle * cost, middle * quarter_qalys(p, option, period, this.quarters == 0), middle / 4
        entered, given_event = expect(prospects[period, EVENT_VALUE, this.option], mean, variance), end / event if event else 0.0
        for k in (COST, QALYS, LIFE_YEARS):
            payoff[pair, FAILURE, k] = payoff[pair, SUCCESS, k] = lived[k]
            payoff[pair, EVENT, k] = lived[k] + given_event * entered[k]
            payoff[pair, DEATH, k] = lived[k] / 2
        if period + 1 == p.periods:
            for outcome in (FAILURE, SUCCESS):
                lifelong = this.option if p.clinical or outcome == SUCCESS else np.uint32(len(options))
                rest = expect(prospects[period, WELL_VALUE, lifelong], groups.mean[outcome], groups.variance[outcome])
                for k in (COST, QALYS, LIFE_YEARS):
                    payoff[pair, outcome, k] += end * rest[k]
