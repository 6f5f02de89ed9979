"""Deaths that no modelled event causes."""

import math

import numpy as np

from hsddp.hypertension.record import AGES
from hsddp.hypertension.risk import CVD_EVENTS, DIABETES, exposure, framingham
from hsddp.plumbing.compiling import compiled, inlined

HIGHEST_RATE = 8.0  # deaths per person-year: four times the highest that a life table may hold
HALVINGS = 36  # of that range, which find a rate to 1e-10


def other_deaths(box: np.ndarray) -> np.ndarray:
    """[year of age]: their rate."""
    if not box["clinical"][0]:
        return box["death_rate"][0] * (1 - box["circulatory_share"][0])
    rates = np.zeros(AGES)
    _calibrate(box, np.zeros(CVD_EVENTS), rates)
    return rates


@compiled
def _calibrate(box: np.ndarray, after_event: np.ndarray, rates: np.ndarray) -> None:
    """Follow a typical untreated cohort, and in each year find the rate at which it dies as the life table does."""
    p = box[0]
    well, diabetic, fatal, any_event = 1.0, 0.0, 0.0, 0.0
    for e in range(CVD_EVENTS):
        fatal += p.share_of_cvd[e] * p.fatal_share[e]
        any_event += p.share_of_cvd[e]
    for year in range(int(p.age), int(p.final_age) + 2):
        age = max(float(year), p.age)
        span, table = year + 1 - age, p.death_rate[year]
        cvd = framingham(p, age - 5, p.typical_sbp, p.typical_total_cholesterol, p.typical_hdl_cholesterol, 0.0) / 10
        diabetic_cvd, ratio = cvd * math.exp(p.framingham_diabetes), p.mortality_ratio[DIABETES]

        # The deaths that the table asks for, less those that follow earlier events, must come from the other states.
        wanted = (well + diabetic) * (1 - math.exp(-table * span))
        for e in range(CVD_EVENTS):
            surviving = math.exp(-table * p.mortality_ratio[e] * span)
            wanted += after_event[e] * (surviving - math.exp(-table * span))
            after_event[e] *= surviving
        rate, step = 0.0, HIGHEST_RATE
        for _ in range(HALVINGS):
            step /= 2
            other = rate + step
            deaths = well * _leaving(cvd * any_event + p.diabetes_incidence + other, span) * (cvd * fatal + other)
            other *= ratio
            deaths += diabetic * _leaving(diabetic_cvd * any_event + other, span) * (diabetic_cvd * fatal + other)
            rate += step if deaths < wanted else 0.0
        rates[year] = rate

        well_exits = cvd * any_event + p.diabetes_incidence + rate
        diabetic_exits = diabetic_cvd * any_event + rate * ratio
        from_well, from_diabetes = well * _leaving(well_exits, span), diabetic * _leaving(diabetic_exits, span)
        for e in range(CVD_EVENTS):
            events = (from_well * cvd + from_diabetes * diabetic_cvd) * p.share_of_cvd[e]
            after_event[e] += events * (1 - p.fatal_share[e])
        well *= math.exp(-well_exits * span)
        diabetic = diabetic * math.exp(-diabetic_exits * span) + from_well * p.diabetes_incidence


@inlined
def _leaving(total: float, span: float) -> float:
    return exposure(math.exp(-total * span), total)
