"""What a quarter and a lifetime share: what each option does, hazards per year, and utility by age."""

import math
from typing import Any

import numpy as np

from hsddp.inputs.schema import GROUP_OF_EVENT
from hsddp.plumbing.compiling import compiled, inlined

SBP_FLOOR = 60.0  # mmHg. Framingham takes the logarithm of SBP, and a Normal's tail reaches below 0
TINY = 1e-300  # stands for a total hazard of 0, so that each cause's share is 0 and not 0 / 0
CVD_EVENTS = DIABETES = 4  # every array by condition holds the four CVD events, and then diabetes
OPTION = np.dtype(
    [
        ("classes", "i8"),
        ("price", "f8"),  # of its drugs, for a year
        ("check_up", "f8"),  # for a year
        ("visit", "f8"),  # for each switching period
        ("adverse", "f8"),  # the chance of an adverse effect in its first quarter
        ("cvd", "f8", (CVD_EVENTS,)),  # each event's multiple of the CVD hazard
        ("diabetes", "f8"),  # hazard
        ("fall", "f8", (6,)),  # the mean relative fall in SBP after 0 to 5 quarters
    ],
    align=True,
)


@compiled
def combine(box: np.ndarray, members: np.ndarray, pill_price: np.ndarray, options: np.ndarray) -> None:
    """Fill in each option from its classes: the sum of falls and prices, the product of risks, any adverse effect."""
    p = box[0]
    for index in range(len(options)):
        option = options[index]
        option.diabetes = p.diabetes_incidence
        for event in range(CVD_EVENTS):
            option.cvd[event] = p.share_of_cvd[event]
        for c in range(members.shape[1]):
            if not members[index, c]:
                continue
            option.classes += 1
            option.price += p.drug_price[c]
            option.check_up, option.visit = p.check_up_cost, p.visit_cost
            option.adverse += (1 - option.adverse) * p.adverse_effect[c]
            option.diabetes *= p.rr_diabetes[c]
            if p.clinical:
                risk = p.class_effect_coronary[c], p.class_effect_stroke[c], p.class_effect_heart_failure[c]
                reached = 0.0, 1.0, 1.0, 1.0, 1.0, 1.0
            else:
                risk = p.rr_coronary[c], p.rr_stroke[c], p.rr_heart_failure[c]
                first, second = p.effect_reached_quarter_1[c], p.effect_reached_quarter_2[c]
                reached = 0.0, first, second, p.effect_reached_quarter_3[c], p.effect_reached_quarter_4[c], 1.0
            for event in range(CVD_EVENTS):
                option.cvd[event] *= risk[GROUP_OF_EVENT[event]]
            for quarters in range(len(reached)):
                option.fall[quarters] += p.sbp_fall[c] / p.trial_sbp * reached[quarters]
        if pill_price[index] >= 0:
            option.price = pill_price[index]


@inlined
def framingham(p: Any, age: float, sbp: float, cholesterol: float, hdl: float, smoker: float) -> float:
    """The cumulative hazard of CVD over the next ten years, without diabetes."""
    predictor = (
        p.framingham_ln_age * math.log(age)
        + p.framingham_ln_total_cholesterol * math.log(cholesterol)
        + p.framingham_ln_hdl * math.log(hdl)
        + p.framingham_ln_sbp * math.log(sbp)
        + p.framingham_smoker * smoker
    )
    return -math.log(p.framingham_survival) * math.exp(predictor - p.framingham_mean)


@inlined
def cvd_hazard(p: Any, age: float) -> float:
    """The yearly CVD hazard at the starting SBP. The equation's ten years centre on five years after its age."""
    return framingham(p, age - 5, p.sbp_mean, p.total_cholesterol, p.hdl_cholesterol, p.smoker) / 10


@inlined
def sbp_effect(p: Any, event: int, sbp: float) -> float:
    """An event's hazard at this SBP, relative to that at the starting SBP."""
    if p.clinical:
        return p.rr_per_10_mmhg[GROUP_OF_EVENT[event]] ** ((p.sbp_mean - sbp) / 10)
    return (max(sbp, SBP_FLOOR) / p.sbp_mean) ** p.framingham_ln_sbp


@inlined
def threshold(p: Any, age: float) -> float:
    """The SBP below which a patient is controlled: where ten-year risk turns high, kept between the two goals."""
    hazard = framingham(p, age, p.sbp_mean, p.total_cholesterol, p.hdl_cholesterol, p.smoker)
    turning = p.sbp_mean * (-math.log(1 - p.high_risk) / hazard) ** (1 / p.framingham_ln_sbp)
    return min(max(turning, p.sbp_goal[0]), p.sbp_goal[1])


@inlined
def utility(p: Any, age: float) -> float:
    return p.utility_constant + p.utility_male * p.male + p.utility_age * age + p.utility_age_squared * age * age


@inlined
def survival(hazard: float) -> float:
    """exp(-hazard), to within 1e-10. A short series and six squarings vectorise, where math.exp does not."""
    x = hazard / 64
    root = 1 / (1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120 + x * (1 / 720)))))))
    for _ in range(6):
        root *= root
    return root


@inlined
def exposure(free: float, total: float) -> float:
    """Competing hazards share 1 - free in proportion: each cause's probability is its hazard times this."""
    return (1 - free) / max(total, TINY)
