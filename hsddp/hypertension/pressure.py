"""Blood pressure through the switching periods: each quarter lowers a Normal, and splits it at the threshold."""

import math
from typing import Any

import numpy as np

from hsddp.hypertension.quadrature import Rules, normal
from hsddp.hypertension.risk import threshold
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.space import FAILURE, SUCCESS

EVERYONE = 2  # beside the Failure and Success groups: the whole node after the fall
EMPTY = 1e-12  # a smaller group's moments would be rounding error, so it takes everyone's
LEAST_VARIANCE = 1e-6  # rounding could make it negative
SBP = np.dtype([("controlled", "f8"), ("mean", "f8", (3,)), ("variance", "f8", (3,))], align=True)  # by group


def pressures(p: Any, options: np.ndarray, course: np.ndarray, rules: Rules) -> np.ndarray:
    """[pair]: the share that is controlled, and the SBP of each group."""
    sbp = np.empty(len(course), SBP)
    _lower_all(p, options, course, rules, np.empty((options["classes"].max() + 1, len(rules.z))), sbp)
    return sbp


@compiled
def _lower_all(
    p: Any, options: np.ndarray, course: np.ndarray, rules: Rules, response: np.ndarray, sbp: np.ndarray
) -> None:
    # [classes, point]: a patient's fall over the mean fall. It is a lognormal with mean 1, and narrower with more drugs.
    for classes in range(len(response)):
        sigma = math.sqrt(math.log(1 + p.response_cv**2 / max(classes, 1)))
        for point in range(len(rules.z)):
            response[classes, point] = math.exp(sigma * rules.z[point] - sigma**2 / 2)

    period, goal, effort = -1, 0.0, 0.0
    for pair in range(len(course)):
        this, option = course[pair], options[course[pair].option]
        if this.period != period:
            period, goal, effort = this.period, threshold(p, p.age + this.period / 4), _effort(p, rules, this.period)

        mean, variance, noise = p.sbp_mean, p.sbp_sd**2, 0.0
        if period > 0:
            before = course[this.parent]
            mean, variance = sbp[this.parent].mean[this.after], sbp[this.parent].variance[this.after]
            if this.after == SUCCESS:
                noise = p.maintenance_sd**2
            elif p.clinical and this.quarters == 0:  # the stopped option's effect washes out
                rebound = 1 / (1 - min(options[before.option].fall[before.quarters + 1], p.largest_fall))
                mean, variance = mean * rebound, variance * rebound**2
        fall = option.fall[this.quarters + 1] - option.fall[this.quarters]

        # Given the response, SBP is Normal. Sum the moments of SBP - goal: m over everyone, c over those below it.
        first, end = _points(p, rules, option.classes, fall, mean, variance + noise, effort)
        m1 = m2 = c0 = c1 = c2 = 0.0
        spread = math.sqrt(variance)
        for point in range(first, end):
            left = 1 - min(fall * response[np.uint32(option.classes), point], p.largest_fall)
            centre, weight = mean * left - goal, rules.weight[point]
            sd = math.sqrt(variance * left * left + noise) if noise else spread * left
            below, shortfall = normal(-centre / sd)
            m1, m2 = m1 + weight * centre, m2 + weight * (centre * centre + sd * sd)
            c0, c1 = c0 + weight * below, c1 - weight * sd * shortfall
            c2 += weight * sd * (sd * below - centre * shortfall)
        if this.quarters == 0 and not p.clinical:  # an adverse effect is a Failure, whatever the SBP
            c0, c1, c2 = (1 - option.adverse) * c0, (1 - option.adverse) * c1, (1 - option.adverse) * c2

        out = sbp[pair]
        out.controlled = c0 = min(c0, 1.0)
        out.mean[EVERYONE], out.variance[EVERYONE] = goal + m1, m2 - m1 * m1
        out.mean[SUCCESS], out.variance[SUCCESS] = _group(goal, c0, c1, c2, m1, m2)
        out.mean[FAILURE], out.variance[FAILURE] = _group(goal, 1 - c0, m1 - c1, m2 - c2, m1, m2)


@inlined
def _group(goal: float, share: float, first: float, second: float, m1: float, m2: float) -> tuple[float, float]:
    """A group's mean and variance, from its partial moments about the goal."""
    if share > EMPTY:
        m1, m2 = first * (1 / share), second * (1 / share)
    return goal + m1, max(m2 - m1 * m1, LEAST_VARIANCE)


# The numbers below set only how finely the response is integrated. Each is about the least that keeps every policy
# within 10 GBP of the tests' brute-force model.


@inlined
def _effort(p: Any, rules: Rules, period: int) -> float:
    """The last two periods hold nearly all the pairs, and an error there reaches fewest patients: they get least."""
    remaining = p.periods - 1 - period
    if period < 2 or remaining > 1:
        return 4 * rules.effort
    return 1.5 * rules.effort if remaining else rules.effort


@inlined
def _points(
    p: Any, rules: Rules, classes: int, fall: float, mean: float, variance: float, effort: float
) -> tuple[int, int]:
    """The span of the rule to use. It has more points where the response spreads SBP more than it was spread."""
    order = 1.0
    if fall * p.response_cv != 0:
        steepness = (mean * fall * p.response_cv) ** 2 / (classes * variance)
        order = effort * (3 + 8 * steepness) + 0.5
        if fall * (classes + 4 * p.response_cv) > classes * p.largest_fall:  # the cap puts a kink within reach
            order = max(order, 400.0)
    rule = np.uint32(min(order, len(rules.span) - 1.0))
    return rules.span[rule, 0], rules.span[rule, 1]
