"""The switching year: from input values to the probabilities and payoffs of every pair in the tree."""

import math
from typing import Any, NamedTuple

import numpy as np

from hsddp import lifetime
from hsddp.compiling import compiled, inlined
from hsddp.quadrature import Basis, Rules, expect, normal
from hsddp.risk import COST, DIABETES, LIFE_YEARS, QALYS, combine, cvd_hazard, death_rate, exposure, sbp_effect, threshold, utility
from hsddp.schema import GROUP_OF_EVENT
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS, Shape

WHOLE = 2  # beside the Failure and Success children: the whole node after the fall
EMPTY = 1e-12  # a child with a smaller share takes the whole node's SBP


class Values(NamedTuple):
    probability: np.ndarray  # [pair, outcome]
    payoff: np.ndarray  # [pair, outcome, (cost, QALYs, life years)], discounted to the start
    sbp: np.ndarray  # [pair, (Failure, Success, whole node), (mean, variance)]
    condition: np.ndarray  # [pair, condition] the parts of Event's probability


def blank(shape: Shape) -> Values:
    pairs = len(shape.node)
    return Values(np.empty((pairs, 4)), np.empty((pairs, 4, 3)), np.empty((pairs, 3, 2)), np.empty((pairs, 5)))


@compiled
def responses(p: Any, rules: Rules) -> np.ndarray:
    """[classes - 1, point]: a patient's fall relative to the mean fall, a lognormal with mean 1."""
    response = np.empty((3, len(rules.z)))
    for size in range(3):
        sigma = math.sqrt(math.log(1 + p.response_cv**2 / (size + 1)))
        for point in range(len(rules.z)):
            response[size, point] = math.exp(sigma * rules.z[point] - sigma**2 / 2)
    return response


@compiled
def split_by_control(p: Any, shape: Shape, rules: Rules, options: np.ndarray, response: np.ndarray, t: int, out: Values) -> None:
    """Lower SBP and split each pair of period t at the threshold. The controlled share is left under Success."""
    goal, sbp = threshold(p, p.age + t / 4), out.sbp
    # Late periods hold nearly all the pairs and move a policy's value least, so they get the fewest points.
    points = (2.0, 3.5, 8.0)[min(int(p.periods) - 1 - t, 2)] if p.periods > 3 else 12.0
    for node in range(shape.first_node[t], shape.first_node[t + 1]):
        mean, variance, k, noise = p.sbp_mean, p.sbp_sd**2, 0, 0.0
        if t > 0:
            parent, outcome = shape.parent[node], shape.history[node] % 2
            mean, variance = sbp[parent, outcome, 0], sbp[parent, outcome, 1]
            if outcome == SUCCESS:
                k, noise = shape.streak[node], p.maintenance_sd**2
            elif p.clinical:  # the stopped option's effect washes out
                kept = 1 - options[shape.option[parent]].fall[shape.streak[node]]
                mean, variance = mean / kept, variance / kept**2
        for pair in range(shape.first_pair[node], shape.first_pair[node + 1]):
            option = options[shape.option[pair]]
            mean_fall, size = option.fall[k + 1] - option.fall[k], int(option["size"])
            # The integrand is steep where the response spreads SBP more than it was spread already.
            steepness = (mean * mean_fall * p.response_cv) ** 2 / (size * (variance + noise))
            order = points * (1 + 2 * steepness) if steepness else 1.0
            if mean_fall * (1 + 4 * p.response_cv / size) > p.largest_fall:  # the cap puts a kink in it
                order = max(order, 400.0)
            rule = 0
            while rules.order[rule] < order and rule + 1 < len(rules.order):
                rule += 1
            # Moments of SBP - goal: m over everyone, c over those below the goal.
            m1 = m2 = c0 = c1 = c2 = 0.0
            for point in range(rules.first[rule], rules.first[rule + 1]):
                left = 1 - min(mean_fall * response[size - 1, point], p.largest_fall)
                centre, spread = mean * left - goal, variance * left * left + noise
                sd, weight = math.sqrt(spread), rules.weight[point]
                below, density = normal(-centre / sd)
                partial = centre * below - sd * density
                m1, m2 = m1 + weight * centre, m2 + weight * (centre * centre + spread)
                c0, c1, c2 = c0 + weight * below, c1 + weight * partial, c2 + weight * (centre * partial + spread * below)
            tolerated = 1 - option.adverse if k == 0 else 1.0
            c0, c1, c2 = min(tolerated * c0, 1.0), tolerated * c1, tolerated * c2
            out.probability[pair, SUCCESS] = c0
            sbp[pair, WHOLE, 0], sbp[pair, WHOLE, 1] = goal + m1, m2 - m1 * m1
            sbp[pair, SUCCESS, 0], sbp[pair, SUCCESS, 1] = moments(goal, c0, c1, c2, m1, m2)
            sbp[pair, FAILURE, 0], sbp[pair, FAILURE, 1] = moments(goal, 1 - c0, m1 - c1, m2 - c2, m1, m2)


@inlined
def moments(goal: float, share: float, first: float, second: float, m1: float, m2: float) -> tuple[float, float]:
    """A child's mean and variance, from its partial moments about the goal."""
    if share > EMPTY:
        m1, m2 = first * (1 / share), second * (1 / share)
    return goal + m1, max(m2 - m1 * m1, 1e-6)


@compiled
def pay(p: Any, mortality: np.ndarray, shape: Shape, basis: Basis, options: np.ndarray, t: int, out: Values) -> None:
    """Turn period t's controlled shares into outcome probabilities, and give each outcome its payoffs."""
    age, last, count = p.age + t / 4, t + 1 == p.periods, len(options)
    years = lifetime.cycles(p, mortality, age + 0.25)
    after = lifetime.after_events(p, years)
    value = lifetime.before_events(p, years, lifetime.lane_hazards(p, options, basis.sbp), after, 1 + last)
    diabetes, well = lifetime.polynomials(value[0], options, basis.fit), lifetime.polynomials(value[1], options, basis.fit)
    cvd, other, mean_price = cvd_hazard(p, age), death_rate(mortality, age, 1), 0.0
    hazard = np.zeros((1, len(basis.sbp), 3))  # of each group of events, as a polynomial in SBP
    for point in range(len(basis.sbp)):
        for group in range(3):
            at_point = cvd * sbp_effect(p, group, basis.sbp[point])
            for power in range(len(basis.sbp)):
                hazard[0, power, group] += basis.fit[power, point] * at_point
    for o in range(count):
        mean_price += options[o].price / count
    middle, end = (1 + p.discount_rate) ** (-(t + 0.5) / 4), (1 + p.discount_rate) ** (-(t + 1) / 4)
    probability, payoff, sbp, condition = out
    for pair in range(shape.first_pair[shape.first_node[t]], shape.first_pair[shape.first_node[t + 1]]):
        own = shape.option[pair]
        option, later = options[own], own if p.clinical else count
        mean, variance = sbp[pair, WHOLE, 0] - basis.lowest, sbp[pair, WHOLE, 1]
        by_group = expect(hazard, 0, mean, variance)
        onset = option.hazard[DIABETES]
        cost, qalys, life = expect(diabetes, later, mean, variance)
        cost, qalys, life, survived, fatal = onset * cost, onset * qalys, onset * life, onset, other
        price = option.price if p.clinical else mean_price
        condition[pair, DIABETES] = onset
        for e in range(4):
            rate = option.hazard[e] * max(by_group[GROUP_OF_EVENT[e]], 0.0)
            condition[pair, e] = survives = rate * (1 - p.fatal_share[e])
            survived, fatal = survived + survives, fatal + rate * p.fatal_share[e]
            cost += survives * (after[0, e, COST] + price * after[0, e, LIFE_YEARS])
            qalys, life = qalys + survives * after[0, e, QALYS], life + survives * after[0, e, LIFE_YEARS]
        free = math.exp(-(survived + fatal) / 4)
        leave, controlled = exposure(free, survived + fatal), probability[pair, SUCCESS]
        probability[pair, FAILURE], probability[pair, SUCCESS] = free * (1 - controlled), free * controlled
        probability[pair, EVENT], probability[pair, DEATH] = leave * survived, leave * fatal
        for c in range(5):
            condition[pair, c] *= leave

        started = t == 0 or shape.history[shape.node[pair]] % 2 == FAILURE
        quality = utility(p, age) * (1 - started * option.adverse * p.adverse_effect_disutility)
        quarter = (middle * (option.price / 4 + p.visit_cost), middle * quality / 4, middle / 4)
        failed = succeeded = (0.0, 0.0, 0.0)
        if last:
            failed = expect(well, later, sbp[pair, FAILURE, 0] - basis.lowest, sbp[pair, FAILURE, 1])
            succeeded = expect(well, own, sbp[pair, SUCCESS, 0] - basis.lowest, sbp[pair, SUCCESS, 1])
        given_event = end / max(survived, 1e-300)
        for k in range(3):
            payoff[pair, FAILURE, k] = quarter[k] + end * failed[k]
            payoff[pair, SUCCESS, k] = quarter[k] + end * succeeded[k]
            payoff[pair, EVENT, k] = quarter[k] + given_event * (cost, qalys, life)[k]
            payoff[pair, DEATH, k] = quarter[k] / 2


@compiled
def evaluate(p: Any, mortality: np.ndarray, shape: Shape, basis: Basis, rules: Rules, out: Values) -> None:
    """Fill `out` with the tree's values for the record of inputs `p`."""
    options, response = combine(p, shape.members), responses(p, rules)
    for t in range(len(shape.first_node) - 1):
        split_by_control(p, shape, rules, options, response, t, out)
        pay(p, mortality, shape, basis, options, t, out)
