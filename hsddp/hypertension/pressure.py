"""Blood pressure through the switching periods: each quarter lowers a Normal, and splits it at the threshold."""

import math
from typing import Any

import numpy as np

from hsddp.hypertension.quadrature import Rules, normal
from hsddp.hypertension.risk import threshold
from hsddp.hypertension.rules import Menu
from hsddp.inputs.schema import MOST_CLASSES
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.space import FAILURE, SUCCESS

EVERYONE = 2  # beside the Failure and Success groups: the whole node after the fall
EMPTY = 1e-12  # a smaller group's moments would be rounding error, so it takes everyone's
LEAST_VARIANCE = 1e-6  # rounding could make it negative
SBP = np.dtype([("controlled", "f8"), ("mean", "f8", (3,)), ("variance", "f8", (3,))], align=True)  # by group
_WORK = np.dtype(
    [
        *((name, "f8") for name in ("mean", "sd", "noise", "fall")),  # SBP at the start, and what the quarter adds
        *((name, "u4") for name in ("first", "end")),  # the points to integrate over
        *((name, "f8") for name in ("m1", "m2")),  # moments of SBP - goal, over everyone
        *((name, "f8") for name in ("c0", "c1", "c2")),  # the same, over those below the goal
    ],
    align=True,
)


def responses(cv: float, rules: Rules) -> np.ndarray:
    """[classes - 1, point]: a patient's fall over the mean fall. It is lognormal, and narrower with more drugs."""
    variance = np.log1p(cv**2 / np.arange(1, MOST_CLASSES + 1))[:, None]
    return np.exp(np.sqrt(variance) * rules.z - variance / 2)


def pressures(box: np.ndarray, options: np.ndarray, menu: Menu, rules: Rules, response: np.ndarray) -> np.ndarray:
    """[pair]: the share that is controlled, and the SBP of each group."""
    sbp = np.empty(len(menu.course), SBP)
    _lower_all(box, options, menu.course, menu.first_pair, rules, response, np.empty(len(sbp), _WORK), sbp)
    return sbp


@compiled
def _lower_all(
    box: np.ndarray,
    options: np.ndarray,
    course: np.ndarray,
    first_pair: np.ndarray,
    rules: Rules,
    response: np.ndarray,
    work: np.ndarray,
    sbp: np.ndarray,
) -> None:
    """Each period takes three passes over its pairs, since short loops are quicker than one long one."""
    p = box[0]
    for period in range(len(first_pair) - 1):
        goal, effort = threshold(p, p.age + period / 4), _effort(p, rules, period)
        pairs = range(first_pair[period], first_pair[period + 1])

        # Where each pair starts from.
        for pair in pairs:
            this, option, w = course[pair], options[course[pair].option], work[pair]
            mean, variance, noise = p.sbp_mean, p.sbp_sd**2, 0.0
            if period > 0:
                before = course[this.parent]
                mean, variance = sbp[this.parent].mean[this.after], sbp[this.parent].variance[this.after]
                if this.after == SUCCESS:
                    noise = p.maintenance_sd**2
                elif p.clinical and this.quarters == 0:  # the stopped option's effect washes out
                    rebound = 1 / (1 - min(options[before.option].fall[before.quarters + 1], p.largest_fall))
                    mean, variance = mean * rebound, variance * rebound**2
            w.mean, w.sd, w.noise = mean, math.sqrt(variance), noise
            w.fall = option.fall[this.quarters + 1] - option.fall[this.quarters]
            w.first, w.end = _points(p, rules, option.classes, w.fall, mean, variance + noise, effort)

        # Given a patient's response to the drugs, SBP is Normal. Sum its moments over the responses.
        for pair in pairs:
            w, size = work[pair], np.uint32(max(options[course[pair].option].classes - 1, 0))
            m1 = m2 = c0 = c1 = c2 = 0.0
            for point in range(w.first, w.end):
                left = 1 - min(w.fall * response[size, point], p.largest_fall)
                centre, weight = w.mean * left - goal, rules.weight[point]
                sd = math.sqrt((w.sd * left) ** 2 + w.noise) if w.noise else w.sd * left
                below, shortfall = normal(-centre / sd)
                m1, m2 = m1 + weight * centre, m2 + weight * (centre * centre + sd * sd)
                c0, c1 = c0 + weight * below, c1 - weight * sd * shortfall
                c2 += weight * sd * (sd * below - centre * shortfall)
            w.m1, w.m2, w.c0, w.c1, w.c2 = m1, m2, c0, c1, c2

        # Split the patients in two. Under `thesis` an adverse effect is a Failure, whatever the SBP.
        for pair in pairs:
            this, w, groups = course[pair], work[pair], sbp[pair]
            tolerated = 1 - options[this.option].adverse if this.quarters == 0 and not p.clinical else 1.0
            m1, m2, c0, c1, c2 = w.m1, w.m2, min(tolerated * w.c0, 1.0), tolerated * w.c1, tolerated * w.c2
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
