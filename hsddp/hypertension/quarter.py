"""The switching year: from input values to the probabilities and payoffs of every pair in the tree."""

import math
from typing import Any

import numpy as np

from hsddp.hypertension import lifetime
from hsddp.hypertension.quadrature import Basis, Rules, expect, fitted, normal
from hsddp.hypertension.risk import (
    COST,
    DIABETES,
    LIFE_YEARS,
    combine,
    cvd_hazard,
    death_rate,
    exposure,
    threshold,
    utility,
)
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.tree import DEATH, EVENT, FAILURE, SUCCESS, Shape

WHOLE = 2  # beside the Failure and Success children: the whole node after the fall
EMPTY = 1e-12  # a child with a smaller share takes the whole node's SBP

PAIR = np.dtype(
    [
        ("probability", "f8", (4,)),  # [outcome]
        ("payoff", "f8", (4, 3)),  # [outcome, (cost, QALYs, life years)], discounted to the start
        ("sbp", "f8", (3,)),  # its mean in the Failure child, the Success child and the whole node
        ("variance", "f8", (3,)),
    ],
    align=True,
)


@compiled
def responses(p: Any, rules: Rules) -> np.ndarray:
    """[classes - 1, point]: a patient's fall relative to the mean fall, a lognormal with mean 1."""
    response = np.empty((3, len(rules.z)))
    for size in range(3):
        sigma = math.sqrt(math.log(1 + p.response_cv**2 / (size + 1)))
        for point in range(len(rules.z)):
            response[size, point] = math.exp(sigma * rules.z[point] - sigma**2 / 2)
    return response


@inlined
def rule_order(p: Any, option: Any, mean_fall: float, mean: float, precision: float, points: float) -> float:
    """How many points a response needs: more where it spreads SBP more than it was spread already."""
    steepness = (mean * mean_fall * p.response_cv) ** 2 * precision * (1.0, 1 / 2, 1 / 3)[option.classes - 1]
    kinked = mean_fall * (option.classes + 4 * p.response_cv) > option.classes * p.largest_fall  # by the cap
    return max(points * (3 + 8 * steepness) + 0.5, 400.0 * kinked) if steepness else 1.0


@compiled
def lower_sbp(
    p: Any, shape: Shape, rules: Rules, options: np.ndarray, response: np.ndarray, t: int, out: np.ndarray
) -> None:
    """Lower SBP in each pair of period t, and split it at the threshold. The controlled share is left under Success."""
    goal = threshold(p, p.age + t / 4)
    # The last periods hold nearly all the pairs, and an error there reaches fewest patients: they get fewest points.
    points = rules.effort * (1.0, 1.5, 4.0)[min(int(p.periods) - 1 - t, 2) if t > 1 else 2]
    for node in range(shape.first_node[t], shape.first_node[t + 1]):
        mean, variance, k, noise = p.sbp_mean, p.sbp_sd**2, 0, 0.0
        if t > 0:
            parent, outcome = shape.parent[node], shape.history[node] % 2
            mean, variance = out[parent].sbp[outcome], out[parent].variance[outcome]
            if outcome == SUCCESS:
                k, noise = shape.streak[node], p.maintenance_sd**2
            elif p.clinical:  # the stopped option's effect washes out
                kept = 1 - options[shape.option[parent]].fall[shape.streak[node]]
                mean, variance = mean / kept, variance / kept**2
        spread, precision = math.sqrt(variance), 1 / (variance + noise)
        for pair in range(shape.first_pair[node], shape.first_pair[node + 1]):
            this, option = out[pair], options[shape.option[pair]]
            mean_fall = option.fall[k + 1] - option.fall[k]
            rule = np.uint32(min(rule_order(p, option, mean_fall, mean, precision, points), len(rules.span) - 1.0))
            # Moments of SBP - goal: m over everyone, c over those below the goal.
            m1 = m2 = c0 = c1 = c2 = 0.0
            for point in range(rules.span[rule, 0], rules.span[rule, 1]):
                left = 1 - min(mean_fall * response[np.uint32(option.classes - 1), point], p.largest_fall)
                centre, weight = mean * left - goal, rules.weight[point]
                sd = math.sqrt(variance * left * left + noise) if noise else spread * left
                below, shortfall = normal(-centre / sd)
                m1, m2 = m1 + weight * centre, m2 + weight * (centre * centre + sd * sd)
                c0, c1 = c0 + weight * below, c1 - weight * sd * shortfall
                c2 += weight * sd * (sd * below - centre * shortfall)
            tolerated = 1 - option.adverse if k == 0 else 1.0
            this.probability[SUCCESS], this.sbp[SUCCESS], this.variance[SUCCESS] = (
                tolerated * c0,
                tolerated * c1,
                tolerated * c2,
            )
            this.sbp[WHOLE], this.variance[WHOLE] = m1, m2
    for pair in pairs_of(shape, t):  # apart, so that the divisions do not hold up the loop above
        this = out[pair]
        c0 = this.probability[SUCCESS] = min(this.probability[SUCCESS], 1.0)
        c1, c2, m1, m2 = this.sbp[SUCCESS], this.variance[SUCCESS], this.sbp[WHOLE], this.variance[WHOLE]
        this.sbp[WHOLE], this.variance[WHOLE] = goal + m1, m2 - m1 * m1
        this.sbp[SUCCESS], this.variance[SUCCESS] = moments(goal, c0, c1, c2, m1, m2)
        this.sbp[FAILURE], this.variance[FAILURE] = moments(goal, 1 - c0, m1 - c1, m2 - c2, m1, m2)


@inlined
def pairs_of(shape: Shape, t: int) -> range:
    return range(shape.first_pair[shape.first_node[t]], shape.first_pair[shape.first_node[t + 1]])


@inlined
def moments(goal: float, share: float, first: float, second: float, m1: float, m2: float) -> tuple[float, float]:
    """A child's mean and variance, from its partial moments about the goal."""
    if share > EMPTY:
        m1, m2 = first * (1 / share), second * (1 / share)
    return goal + m1, max(m2 - m1 * m1, 1e-6)


@compiled
def prospects(
    p: Any, mortality: np.ndarray, basis: Basis, options: np.ndarray, t: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """What period t can lead to under each option, as polynomials in SBP.

    They are the hazards of (Event, Death), the lifetime value of each Event times its hazard, and the value of Well.
    """
    age, count, points = p.age + t / 4, len(options), len(basis.sbp)
    years, h = lifetime.cycles(p, mortality, age + 0.25), lifetime.lane_hazards(p, options, basis.sbp)
    after = lifetime.after_events(p, years)
    value = lifetime.before_events(p, years, h, after, 2 if t + 1 == p.periods else 1)
    diabetes, cvd, other = lifetime.with_drugs(value[0], options), cvd_hazard(p, age), death_rate(mortality, age, 1)
    mean_price = 0.0
    for o in range(count):
        mean_price += options[o].price / count
    rates, worth = np.zeros((count, points, 3)), np.zeros((count, points, 3))
    for o in range(count):
        later, price = (o, options[o].price) if p.clinical else (count, mean_price)
        for point in range(points):
            lane = o * points + point
            rates[o, point, 0], rates[o, point, 1] = h[DIABETES, lane], other
            for k in range(3):
                worth[o, point, k] = h[DIABETES, lane] * diabetes[later, point, k]
            for e in range(4):
                survived = cvd * h[e, lane] * (1 - p.fatal_share[e])
                rates[o, point, 0] += survived
                rates[o, point, 1] += cvd * h[e, lane] * p.fatal_share[e]
                worth[o, point, COST] += survived * price * after[0, e, LIFE_YEARS]
                for k in range(3):
                    worth[o, point, k] += survived * after[0, e, k]
    return fitted(basis, rates), fitted(basis, worth), fitted(basis, lifetime.with_drugs(value[1], options))


@inlined
def quarter(p: Any, option: Any, t: int, started: bool) -> tuple[float, float, float]:
    """The payoffs of a quarter that is lived in full, before discounting."""
    quality = utility(p, p.age + t / 4) * (1 - started * option.adverse * p.adverse_effect_disutility)
    return option.price / 4 + p.visit_cost, quality / 4, 1 / 4


@compiled
def pay(
    p: Any, mortality: np.ndarray, shape: Shape, basis: Basis, options: np.ndarray, t: int, out: np.ndarray
) -> None:
    """Turn period t's controlled shares into outcome probabilities, and give each outcome its payoffs."""
    rates, worth, well = prospects(p, mortality, basis, options, t)
    middle, end = (1 + p.discount_rate) ** (-(t + 0.5) / 4), (1 + p.discount_rate) ** (-(t + 1) / 4)
    for pair in pairs_of(shape, t):
        this, own = out[pair], shape.option[pair]
        event, death, _ = expect(rates[own], this.sbp[WHOLE], this.variance[WHOLE])
        this.probability[EVENT], this.probability[DEATH] = max(event, 0.0), max(death, 0.0)  # hazards, until below
        entered = expect(worth[own], this.sbp[WHOLE], this.variance[WHOLE])
        given_event = end / event if event > 0 else 0.0
        lived = quarter(p, options[own], t, t == 0 or shape.history[shape.node[pair]] % 2 == FAILURE)
        for k in range(3):
            this.payoff[FAILURE, k] = this.payoff[SUCCESS, k] = middle * lived[k]
            this.payoff[EVENT, k] = middle * lived[k] + given_event * entered[k]
            this.payoff[DEATH, k] = middle * lived[k] / 2
    for pair in pairs_of(shape, t):
        chance = out[pair].probability
        total = chance[EVENT] + chance[DEATH]
        free = math.exp(-total / 4)
        leave = exposure(free, total)
        chance[FAILURE], chance[SUCCESS] = free * (1 - chance[SUCCESS]), free * chance[SUCCESS]
        chance[EVENT], chance[DEATH] = leave * chance[EVENT], leave * chance[DEATH]
    if t + 1 == p.periods:
        for pair in pairs_of(shape, t):
            this, own = out[pair], shape.option[pair]
            for outcome in (FAILURE, SUCCESS):
                later = own if p.clinical or outcome == SUCCESS else np.uint32(len(options))
                rest = expect(well[later], this.sbp[outcome], this.variance[outcome])
                for k in range(3):
                    this.payoff[outcome, k] += end * rest[k]


@compiled
def evaluate(p: Any, mortality: np.ndarray, shape: Shape, basis: Basis, rules: Rules, out: np.ndarray) -> None:
    """Fill `out` with the tree's values for the record of inputs `p`."""
    options, response = combine(p, shape.members), responses(p, rules)
    for t in range(len(shape.first_node) - 1):
        lower_sbp(p, shape, rules, options, response, t, out)
        pay(p, mortality, shape, basis, options, t, out)
