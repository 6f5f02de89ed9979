"""What both parts of the model share: hazards per year, utility by age, and what each option does."""

import math
from typing import Any

import numpy as np

from hsddp.inputs.schema import GROUP_OF_EVENT
from hsddp.plumbing.compiling import compiled, inlined

COST, QALYS, LIFE_YEARS = range(3)
SBP_FLOOR = 60.0
DIABETES = 4  # after the four CVD events, in every array by condition
OPTION = np.dtype(
    [("classes", "i8"), ("price", "f8"), ("adverse", "f8"), ("hazard", "f8", (5,)), ("fall", "f8", (6,))], align=True
)


@compiled
def combine(p: Any, members: np.ndarray) -> np.ndarray:
    """Each option from its classes: the sum of falls and prices, the product of risks, any of the adverse effects.

    `price` includes the check-up. `hazard` is each event's multiple of the CVD hazard, then the hazard of diabetes.
    `fall[q]` is the mean relative fall reached after q quarters.
    """
    options = np.zeros(len(members), OPTION)
    for index in range(len(members)):
        option = options[index]
        for event in range(4):
            option.hazard[event] = p.share_of_cvd[event]
        option.hazard[DIABETES] = p.diabetes_incidence
        for c in range(members.shape[1]):
            if members[index, c]:
                option.price += p.drug_price[c] + (p.check_up_cost if option.classes == 0 else 0.0)
                option.classes += 1
                option.adverse += (1 - option.adverse) * p.adverse_effect[c]
                option.hazard[DIABETES] *= p.rr_diabetes[c]
                relative_risk = (p.rr_coronary[c], p.rr_stroke[c], p.rr_heart_failure[c])
                for event in range(0 if p.clinical else 4):
                    option.hazard[event] *= relative_risk[GROUP_OF_EVENT[event]]
                early = (0.0, p.effect_reached_quarter_1[c], p.effect_reached_quarter_2[c])
                reached = (*early, p.effect_reached_quarter_3[c], p.effect_reached_quarter_4[c], 1.0)
                for quarters in range(6):
                    option.fall[quarters] += p.sbp_fall[c] / p.trial_sbp * reached[quarters]
    return options


@compiled
def framingham(p: Any, age: float, sbp: float) -> float:
    """H(age, SBP): the cumulative hazard of CVD over the next ten years, without diabetes."""
    predictor = (
        p.framingham_ln_age * math.log(age)
        + p.framingham_ln_total_cholesterol * math.log(p.total_cholesterol)
        + p.framingham_ln_hdl * math.log(p.hdl_cholesterol)
        + p.framingham_ln_sbp * math.log(max(sbp, SBP_FLOOR))
        + p.framingham_smoker * p.smoker
    )
    return -math.log(p.framingham_survival) * math.exp(predictor - p.framingham_mean)


@inlined
def cvd_hazard(p: Any, age: float) -> float:
    """The yearly CVD hazard at the starting SBP. The equation's ten years centre on five years after its age."""
    return framingham(p, age - 5, p.sbp_mean) / 10


@inlined
def sbp_effect(p: Any, group: int, sbp: float) -> float:
    """The hazard of a group of events at this SBP, relative to that at the starting SBP."""
    if p.clinical:
        return p.rr_per_10_mmhg[group] ** ((p.sbp_mean - sbp) / 10)
    return (max(sbp, SBP_FLOOR) / p.sbp_mean) ** p.framingham_ln_sbp


@compiled
def threshold(p: Any, age: float) -> float:
    """The SBP below which a patient is controlled: where ten-year risk turns high, kept between the two goals."""
    ratio = -math.log(1 - p.high_risk) / framingham(p, age, p.sbp_mean)
    return min(max(p.sbp_mean * ratio ** (1 / p.framingham_ln_sbp), p.sbp_goal[0]), p.sbp_goal[1])


@inlined
def utility(p: Any, age: float) -> float:
    return p.utility_constant + p.utility_male * p.male + p.utility_age * age + p.utility_age_squared * age * age


@inlined
def death_rate(mortality: np.ndarray, age: float, column: int) -> float:
    return mortality[min(int(age), len(mortality) - 1), column]


@inlined
def exposure(free: float, total: float) -> float:
    """Competing hazards share 1 - free in proportion: each cause's probability is its hazard times this."""
    return (1 - free) / max(total, 1e-300)
