"""Blood pressure through the switching periods: each quarter lowers a Normal, and splits it at the threshold."""

import math
from typing import Any

import numpy as np

from hsddp.hypertension.quadrature import Rules, normal
from hsddp.hypertension.risk import threshold
from hsddp.hypertension.rules import Menu
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.space import FAILURE, SUCCESS

EVERYONE = 2  # beside the Failure and Success groups: the whole node after the fall
EMPTY = 1e-12  # a smaller group's moments would be rounding error, so it takes everyone's
LEAST_VARIANCE = 1e-6  # rounding could make it negative
SBP = np.dtype([("controlled", "f8"), ("mean", "f8", (3,)), ("variance", "f8", (3,))], align=True)  # by group


def pressures(p: Any, options: np.ndarray, menu: Menu, rules: Rules) -> np.ndarray:
    """[pair]: the share that is controlled, and the SBP of each group."""
    # [classes, point]: a patient's fall over the mean fall. It is lognormal with mean 1, and narrower with more drugs.
    variance = np.log1p(p.response_cv**2 / np.arange(1, options["classes"].max(initial=1) + 1))[:, None]
    response = np.exp(np.sqrt(variance) * rules.z - variance / 2)
    sbp = np.empty(len(menu.course), SBP)
    _lower_all(p, options, menu.course, menu.first_pair, rules, response, np.empty((len(sbp), 5)), sbp)
    return sbp


@compiled
def _lower_all(
    p: Any,
    options: np.ndarray,
    course: np.ndarray,
    first_pair: np.ndarray,
    rules: Rules,
    response: np.ndarray,
    moments: np.ndarray,
    sbp: np.ndarray,
) -> None:
    for period in range(len(first_pair) - 1):
        goal, effort = threshold(p, p.age + period / 4), _effort(p, rules, period)
        for pair in range(first_pair[period], first_pair[period + 1]):
            this, option = course[pair], options[course[pair].option]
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
            spread, size = math.sqrt(variance), np.uint32(max(option.classes - 1, 0))
            m1 = m2 = c0 = c1 = c2 = 0.0
            for point in range(first, end):
                left = 1 - min(fall * response[size, point], p.largest_fall)
                centre, weight = mean * left - goal, rules.weight[point]
                sd = math.sqrt(variance * left * left + noise) if noise else spread * left
                below, shortfall = normal(-centre / sd)
                m1, m2 = m1 + weight * centre, m2 + weight * (centre * centre + sd * sd)
                c0, c1 = c0 + weight * below, c1 - weight * sd * shortfall
                c2 += weight * sd * (sd * below - centre * shortfall)
            # Under `thesis` an adverse effect is a Failure, whatever the SBP.
            tolerated = 1 - option.adverse if this.quarters == 0 and not p.clinical else 1.0
            moments[pair, 0], moments[pair, 1], moments[pair, 2] = tolerated * c0, tolerated * c1, tolerated * c2
            moments[pair, 3], moments[pair, 4] = m1, m2

        for pair in range(first_pair[period], first_pair[period + 1]):  # apart, so that its divisions hold nothing up
            c0, c1, c2 = min(moments[pair, 0], 1.0), moments[pair, 1], moments[pair, 2]
            m1, m2, groups = moments[pair, 3], moments[pair, 4], sbp[pair]
            groups.controlled = c0
            groups.mean[EVERYONE], groups.variance[EVERYONE] = goal + m1, m2 - m1 * m1
            groups.mean[SUCCESS], groups.variance[SUCCESS] = _group(goal, c0, c1, c2, m1, m2)
            groups.mean[FAILURE], groups.variance[FAILURE] = _group(goal, 1 - c0, m1 - c1, m2 - c2, m1, m2)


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
