"""The switching periods: from a record of inputs to the probabilities and payoffs of every pair in the tree."""

import math
from typing import Any, NamedTuple

import numpy as np

from hsddp.hypertension import lifetime
from hsddp.hypertension.lifetime import DIABETIC, WELL
from hsddp.hypertension.mortality import other_deaths
from hsddp.hypertension.pressure import EVERYONE, pressures, responses
from hsddp.hypertension.quadrature import Basis, Rules, expect, fitted
from hsddp.hypertension.record import RECORD
from hsddp.hypertension.risk import CVD_EVENTS, DIABETES, OPTION, combine, cvd_hazard, exposure, utility
from hsddp.hypertension.rules import Menu
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS
from hsddp.tree import COST, LIFE_YEARS, QALYS

# A period has two prospects. That of leaving is the lifetime value of an Event (cost, QALYs, life years) times its
# hazard, and then the two hazards. That of ending Well is a lifetime value alone.
LEAVING, ENDING_WELL = range(2)
EVENT_HAZARD, DEATH_HAZARD = 3, 4


class Setting(NamedTuple):
    """What every menu is valued in."""

    box: np.ndarray  # [1] the record of inputs
    other_deaths: np.ndarray  # [year of age]
    cycles: np.ndarray  # [period, cycle]
    basis: Basis
    rules: Rules
    response: np.ndarray  # [classes - 1, point]

    @property
    def p(self) -> Any:
        return self.box[0]


class Valued(NamedTuple):
    options: np.ndarray  # [option]
    hazards: np.ndarray  # [condition, lane]
    sbp: np.ndarray  # [pair]
    probability: np.ndarray  # [pair, outcome]
    payoff: np.ndarray  # [pair, outcome, amount]


def setting(p: Any, basis: Basis, rules: Rules) -> Setting:
    box = np.empty(1, RECORD)
    box[0] = p
    others = other_deaths(box)
    return Setting(box, others, lifetime.cycles(box, others), basis, rules, responses(box["response_cv"][0], rules))


def evaluate(within: Setting, menu: Menu) -> Valued:
    box, points = within.box, within.basis.sbp
    options, pairs = np.zeros(len(menu.members), OPTION), len(menu.course)
    combine(box, menu.members, menu.price, options)
    sbp = pressures(box, options, menu, within.rules, within.response)

    hazards = np.empty((CVD_EVENTS + 1, len(options) * len(points)))
    lifetime.fill_hazards(box, options, points, hazards)
    prospects = np.zeros((menu.space.periods, 2, len(options) + 1, len(points), 5))
    after_event, before_event = lifetime.values(box, within.cycles, hazards)
    _fill_prospects(box, within.other_deaths, options, hazards, after_event, before_event, prospects)

    probability, payoff = np.empty((pairs, 4)), np.empty((pairs, 4, 3))
    polynomials = fitted(within.basis, prospects)
    _pay(box, options, menu.course, menu.first_pair, sbp, polynomials, np.empty((pairs, 2)), probability, payoff)
    return Valued(options, hazards, sbp, probability, payoff)


@compiled
def _fill_prospects(
    box: np.ndarray,
    other_deaths: np.ndarray,
    options: np.ndarray,
    h: np.ndarray,
    after_event: np.ndarray,
    before_event: np.ndarray,
    prospects: np.ndarray,
) -> None:
    """[period, prospect, option, SBP point, 5]. One more option stands for a random one: the mean of them all."""
    p = box[0]
    count, points = len(options), prospects.shape[3]
    mean_yearly = 0.0
    for o in range(count):
        mean_yearly += (options[o].price + options[o].check_up) / count
    for t in range(len(prospects)):
        cvd, other = cvd_hazard(p, p.age + t / 4), other_deaths[int(p.age + t / 4)]
        leaving, well = prospects[t, LEAVING], prospects[t, ENDING_WELL]
        for point in range(points):
            cost = qalys = life = 0.0  # of Diabetic, under a random option
            for o in range(count):
                yearly, lane = options[o].price + options[o].check_up, o * points + point
                for k in range(3):
                    well[o, point, k] = _with_drugs(before_event[t, WELL], k, lane, yearly)
                    well[count, point, k] += well[o, point, k] / count
                cost += _with_drugs(before_event[t, DIABETIC], COST, lane, yearly) / count
                qalys += before_event[t, DIABETIC, QALYS, lane] / count
                life += before_event[t, DIABETIC, LIFE_YEARS, lane] / count
            for o in range(count):
                # After an Event the option is kept for life under `clinical`, and otherwise is random.
                yearly, lane = options[o].price + options[o].check_up if p.clinical else mean_yearly, o * points + point
                leaving[o, point, EVENT_HAZARD], leaving[o, point, DEATH_HAZARD] = h[DIABETES, lane], other
                for k in range(3):
                    own = _with_drugs(before_event[t, DIABETIC], k, lane, yearly)
                    leaving[o, point, k] = h[DIABETES, lane] * (own if p.clinical else (cost, qalys, life)[k])
                for e in range(CVD_EVENTS):
                    survived = cvd * h[e, lane] * (1 - p.fatal_share[e])
                    leaving[o, point, EVENT_HAZARD] += survived
                    leaving[o, point, DEATH_HAZARD] += cvd * h[e, lane] * p.fatal_share[e]
                    leaving[o, point, COST] += survived * yearly * after_event[t, e, LIFE_YEARS]
                    for k in range(3):
                        leaving[o, point, k] += survived * after_event[t, e, k]


@inlined
def _with_drugs(value: np.ndarray, amount: int, lane: int, yearly: float) -> float:
    return value[amount, lane] + (yearly * value[LIFE_YEARS, lane] if amount == COST else 0.0)


@inlined
def quarter_qalys(p: Any, option: Any, period: int, is_new: bool) -> float:
    """Of a quarter that is lived in full, before discounting."""
    return utility(p, p.age + period / 4) * (1 - is_new * option.adverse * p.adverse_effect_disutility) / 4


@compiled
def _pay(
    box: np.ndarray,
    options: np.ndarray,
    course: np.ndarray,
    first_pair: np.ndarray,
    sbp: np.ndarray,
    prospects: np.ndarray,
    rates: np.ndarray,
    probability: np.ndarray,
    payoff: np.ndarray,
) -> None:
    """Give each outcome its payoffs, discounted to the start, and its probability. Short loops are quicker than one."""
    p = box[0]
    for period in range(len(prospects)):
        middle, end = (1 + p.discount_rate) ** (-(period + 0.5) / 4), (1 + p.discount_rate) ** (-(period + 1) / 4)
        for pair in range(first_pair[period], first_pair[period + 1]):
            this, option, groups = course[pair], options[course[pair].option], sbp[pair]
            leaving = expect(prospects[period, LEAVING, this.option], groups.mean[EVERYONE], groups.variance[EVERYONE])
            rates[pair, 0], rates[pair, 1] = leaving[EVENT_HAZARD], leaving[DEATH_HAZARD]
            given_event = end / leaving[EVENT_HAZARD] if leaving[EVENT_HAZARD] > 0 else 0.0
            cost = (option.price + option.check_up) / 4 + option.visit
            lived = middle * cost, middle * quarter_qalys(p, option, period, this.quarters == 0), middle / 4
            for k in range(3):
                payoff[pair, FAILURE, k] = payoff[pair, SUCCESS, k] = lived[k]
                payoff[pair, EVENT, k] = lived[k] + given_event * leaving[k]
                payoff[pair, DEATH, k] = lived[k] / 2

    # Whoever ends the last period free of events has the rest of life too.
    last = len(prospects) - 1
    for pair in range(first_pair[last], first_pair[last + 1]):
        for outcome in range(EVENT):
            lifelong = course[pair].option if p.clinical or outcome == SUCCESS else np.uint32(len(options))
            rest = expect(prospects[last, ENDING_WELL, lifelong], sbp[pair].mean[outcome], sbp[pair].variance[outcome])
            for k in range(3):
                payoff[pair, outcome, k] += end * rest[k]

    # The hazards compete for a quarter of a year.
    for pair in range(len(course)):
        event, death = max(rates[pair, 0], 0.0), max(rates[pair, 1], 0.0)  # a polynomial can dip below 0
        free = math.exp(-(event + death) / 4)
        exposed = exposure(free, event + death)
        probability[pair, FAILURE] = free * (1 - sbp[pair].controlled)
        probability[pair, SUCCESS] = free * sbp[pair].controlled
        probability[pair, EVENT], probability[pair, DEATH] = exposed * event, exposed * death
