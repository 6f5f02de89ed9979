"""A cohort followed forward, step by step. The model values it backward, so each is a check on the other."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from hsddp.hypertension import lifetime, quadrature, quarter, risk, rules
from hsddp.hypertension.model import Model, Policy
from hsddp.hypertension.pressure import EVERYONE
from hsddp.hypertension.risk import CVD_EVENTS, DIABETES
from hsddp.inputs.schema import CONDITIONS, EVENTS
from hsddp.plumbing.kinds import fold
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS

FIRST_YEAR = [f"{event}, first year" for event in EVENTS]
LATER = [f"{event}, later" for event in EVENTS]
STATES = ["Well", "Diabetes", *FIRST_YEAR, *LATER]
EVENT_COLUMNS = [fold(condition) for condition in CONDITIONS]
COST_COLUMNS = ["drug_cost", "monitoring_cost", "care_cost"]
COLUMNS = [
    *("phase", "period", "start", "age", "state", "option", "cohort", "cvd_events", "running_cost", "event_cost"),
    *("undiscounted_qalys", "undiscounted_years", "wtp", "discount_start", "discount_middle"),
    *("cost", "qalys", "net_benefit", *COST_COLUMNS, *EVENT_COLUMNS, "deaths"),
]

Cohort = dict[str, np.ndarray]  # by state, the share of the starting cohort in each lane


def trace(model: Model, policy: Policy) -> pd.DataFrame:
    """The cohort under a policy, with a row for each step and state.

    `policy` is a number, a sequence, "best", "guideline" or "none". Amounts are per starting patient. `cost`,
    `qalys` and `net_benefit` are discounted, and sum to the policy's.
    """
    number = model.policy(policy)
    return trace_menu(model, model.menu, number) if number else trace_menu(model, model.no_treatment)


def trace_menu(model: Model, menu: rules.Menu, number: int = 1) -> pd.DataFrame:
    """The same for a policy of any menu, such as one of `rules.only`."""
    p, valued = model.setting.p, quarter.evaluate(model.setting, menu)
    entering = [{state: np.zeros(valued.hazards.shape[1]) for state in STATES} for _ in range(menu.space.periods)]
    rows = list(_switching_periods(model, p, menu, number, valued, entering))
    for period, cohort in enumerate(entering):
        rows += _rest_of_life(p, valued, model.setting.cycles[period], period + 1, cohort)

    t = pd.DataFrame(rows)
    t["age"], t["wtp"] = p.age + t.start, model.wtp
    t["cvd_events"] = t[EVENT_COLUMNS[:CVD_EVENTS]].sum(axis=1)
    t["running_cost"] = t.drugs + t.monitoring + t.care
    t["discount_start"] = (1 + p.discount_rate) ** -t.start
    t["discount_middle"] = (1 + p.discount_rate) ** -(t.start + t.length / 2)
    t["drug_cost"], t["monitoring_cost"] = t.drugs * t.discount_middle, t.monitoring * t.discount_middle
    t["care_cost"] = t.care * t.discount_middle + t.event_cost * t.discount_start
    t["cost"] = t.running_cost * t.discount_middle + t.event_cost * t.discount_start
    t["qalys"] = t.undiscounted_qalys * t.discount_middle
    t["net_benefit"] = t.wtp * t.qalys - t.cost
    return t[COLUMNS]


def _switching_periods(
    model: Model, p: Any, menu: rules.Menu, number: int, valued: quarter.Valued, entering: list[Cohort]
) -> Iterator[dict[str, Any]]:
    """A row for each history. Those who leave alive are added to `entering`."""
    space, basis, options = menu.space, model.setting.basis, valued.options.view(np.recarray)
    plan, reach = space.plan(number), {0: 1.0}
    for history, pair in zip(space.histories, plan, strict=False):
        period, o, quarters = (int(menu.course[field][pair]) for field in ("period", "option", "quarters"))
        share, groups = reach[space.node[pair]], valued.sbp[pair]
        flow = share * valued.probability[pair]
        reach |= dict(zip(space.child[pair], flow, strict=True))

        sbp = [quadrature.weights(basis, *each) for each in zip(groups["mean"], groups["variance"], strict=True)]
        hazard = valued.hazards.reshape(len(CONDITIONS), len(options), -1)[:, o] @ sbp[EVERYONE]
        hazard[:CVD_EVENTS] *= risk.cvd_hazard(p, p.age + period / 4)
        not_fatal = np.append(1 - p.fatal_share, 1)
        other = model.setting.other_deaths[int(p.age + period / 4)]
        events = hazard * (flow[EVENT] + flow[DEATH]) / max(hazard.sum() + other, 1e-300)

        own = np.eye(len(options))[o]
        lifelong = own if p.clinical else np.full(len(options), 1 / len(options))
        for state, survivors in zip([*FIRST_YEAR, "Diabetes"], events * not_fatal, strict=True):
            entering[period][state] += survivors * np.outer(lifelong, sbp[EVERYONE]).ravel()
        if period + 1 == space.periods:
            entering[period]["Well"] += flow[FAILURE] * np.outer(lifelong, sbp[FAILURE]).ravel()
            entering[period]["Well"] += flow[SUCCESS] * np.outer(own, sbp[SUCCESS]).ravel()

        lived = share - flow[DEATH] / 2
        yield {
            **{"phase": "switching", "period": period + 1, "start": period / 4, "length": 1 / 4},
            **{"state": f"history {history}", "option": space.options[o], "cohort": share},
            "drugs": lived * options[o].price / 4,
            "monitoring": lived * (options[o].check_up / 4 + options[o].visit),
            "care": 0.0,
            "event_cost": 0.0,
            "undiscounted_qalys": lived * quarter.quarter_qalys(p, options[o], period, quarters == 0),
            "undiscounted_years": lived / 4,
            "deaths": flow[DEATH],
            **dict(zip(EVENT_COLUMNS, events, strict=True)),
        }


def _rest_of_life(
    p: Any, valued: quarter.Valued, cycles: np.ndarray, period: int, cohort: Cohort
) -> Iterator[dict[str, Any]]:
    """A row for each cycle and state of the cohort that enters after so many periods."""
    points = valued.hazards.shape[1] // len(valued.options)
    price, check_up = valued.options["price"].repeat(points), valued.options["check_up"].repeat(points)
    for y, (weight, *rates, utility) in enumerate(cycles[cycles["weight"] > 0].tolist()):
        moved = {state: np.zeros_like(price) for state in STATES}
        for state, share in cohort.items():
            if not share.any():
                continue
            onward, events, quality, care, lump = _exits(p, valued.hazards, state, *rates)
            for destination, chance in onward.items():
                moved[destination] += share * chance
            dying = share * (1 - sum(onward.values()))
            lived = weight * (share - dying / 2)
            yield {
                **{"phase": "lifetime", "period": period, "start": period / 4 + y, "length": 1},
                **{"state": state, "cohort": share.sum()},
                "drugs": lived @ price,
                "monitoring": lived @ check_up,
                "care": lived.sum() * care,
                "event_cost": weight * share.sum() * lump,
                "undiscounted_qalys": lived.sum() * utility * quality,
                "undiscounted_years": lived.sum(),
                "deaths": weight * dying.sum(),
                **dict(zip(EVENT_COLUMNS, weight * events @ share, strict=True)),
            }
        cohort = moved


def _exits(
    p: Any, hazards: np.ndarray, state: str, cvd: float, all_deaths: float, other_deaths: float
) -> tuple[dict[str, Any], np.ndarray, float, float, float]:
    """A state's chances of each living state next year, and of each first event [condition, lane].

    Then its utility multiplier, its yearly cost of care, and its cost on entry.
    """
    if state not in ("Well", "Diabetes"):
        e = EVENTS.index(state.split(",")[0])
        onward, no_events = {LATER[e]: np.exp(-all_deaths * p.mortality_ratio[e])}, np.zeros_like(hazards)
        if state in FIRST_YEAR:
            lump = p.cost_first_6_months[e] + p.cost_later[e] / 2
            return onward, no_events, p.utility_multiplier_first_year[e], 0.0, lump
        return onward, no_events, p.utility_multiplier_later[e], p.cost_later[e], 0.0
    terms = lifetime.state_terms(p, lifetime.WELL if state == "Well" else lifetime.DIABETIC)
    cvd_multiple, dying, onset, quality, care = terms
    rates = hazards * np.array([*[cvd * cvd_multiple] * CVD_EVENTS, onset])[:, None]
    total = rates.sum(axis=0) + dying * other_deaths
    events = rates * -np.expm1(-total) / np.maximum(total, 1e-300)
    onward = {
        "Diabetes": events[DIABETES],
        **dict(zip(FIRST_YEAR, events[:CVD_EVENTS] * (1 - p.fatal_share[:, None]), strict=True)),
    }
    onward[state] = np.exp(-total)
    return onward, events, quality, care, 0.0
