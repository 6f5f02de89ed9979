"""A cohort followed forward, step by step. The model values it backward, so each is a check on the other."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from hsddp.hypertension import lifetime, quadrature, quarter, risk, rules
from hsddp.hypertension.model import Model, Policy
from hsddp.hypertension.pressure import EVERYONE
from hsddp.hypertension.risk import CVD_EVENTS, DIABETES, TINY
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
    parts = [pd.DataFrame(_switching_periods(model, p, menu, number, valued, entering))]
    for period, (cycles, cohort) in enumerate(zip(model.setting.cycles, entering, strict=True), 1):
        parts.append(_rest_of_life(p, valued, period, cycles[cycles["weight"] > 0], cohort))

    t = pd.concat([part for part in parts if len(part)], ignore_index=True)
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
        events = hazard * (flow[EVENT] + flow[DEATH]) / max(hazard.sum() + other, TINY)

        own = np.eye(len(options))[o]
        lifelong = own if p.clinical else np.full(len(options), 1 / len(options))
        for state, survivors in zip([*FIRST_YEAR, "Diabetes"], events * not_fatal, strict=True):
            entering[period][state] += survivors * np.outer(lifelong, sbp[EVERYONE]).ravel()
        if period + 1 == space.periods:
            entering[period]["Well"] += flow[FAILURE] * np.outer(lifelong, sbp[FAILURE]).ravel()
            entering[period]["Well"] += flow[SUCCESS] * np.outer(own, sbp[SUCCESS]).ravel()

        lived = share - flow[DEATH] / 2
        yield {
            "phase": "switching",
            "period": period + 1,
            "start": period / 4,
            "length": 1 / 4,
            "state": f"history {history}",
            "option": space.options[o],
            "cohort": share,
            "drugs": lived * options[o].price / 4,
            "monitoring": lived * (options[o].check_up / 4 + options[o].visit),
            "care": 0.0,
            "event_cost": 0.0,
            "undiscounted_qalys": lived * quarter.quarter_qalys(p, options[o], period, quarters == 0),
            "undiscounted_years": lived / 4,
            "deaths": flow[DEATH],
            **dict(zip(EVENT_COLUMNS, events, strict=True)),
        }


class _State(NamedTuple):
    onward: dict[str, np.ndarray]  # the chance of each living state next year, [cycle, lane]
    events: np.ndarray  # the chance of each first event, [condition, cycle, lane]
    quality: float  # the multiplier of utility
    care: float  # cost per year
    lump: float = 0.0  # cost on entry


def _rest_of_life(p: Any, valued: quarter.Valued, period: int, cycles: np.ndarray, entering: Cohort) -> pd.DataFrame:
    """A row for each cycle and state of the cohort that enters after so many periods."""
    states, lanes = _states(p, valued.hazards, cycles), valued.hazards.shape[1]
    cohort = {name: np.vstack([share, np.zeros((len(cycles), lanes))]) for name, share in entering.items()}
    for y in range(len(cycles)):
        for name, state in states.items():
            for destination, chance in state.onward.items():
                cohort[destination][y + 1] += cohort[name][y] * chance[y]

    options, weight, parts = valued.options.repeat(lanes // len(valued.options)), cycles["weight"], []
    for name, state in states.items():
        share = cohort[name][:-1]
        dying = share * (1 - sum(state.onward.values()))
        lived = weight[:, None] * (share - dying / 2)
        columns = {
            "start": period / 4 + np.arange(len(cycles)),
            "state": np.full(len(cycles), name),
            "cohort": share.sum(axis=1),
            "drugs": lived @ options["price"],
            "monitoring": lived @ options["check_up"],
            "care": lived.sum(axis=1) * state.care,
            "event_cost": weight * share.sum(axis=1) * state.lump,
            "undiscounted_qalys": lived.sum(axis=1) * cycles["utility"] * state.quality,
            "undiscounted_years": lived.sum(axis=1),
            "deaths": weight * dying.sum(axis=1),
        }
        parts.append(columns | dict(zip(EVENT_COLUMNS, weight * (state.events * share).sum(axis=2), strict=True)))
    table = pd.DataFrame({column: np.stack([part[column] for part in parts], axis=1).ravel() for column in parts[0]})
    return table[table.cohort != 0].assign(phase="lifetime", period=period, length=1.0)


def _states(p: Any, hazards: np.ndarray, cycles: np.ndarray) -> dict[str, _State]:
    states = {}
    for name, index in (("Well", lifetime.WELL), ("Diabetes", lifetime.DIABETIC)):
        cvd, dying, onset, quality, care = lifetime.state_terms(p, index)
        multiples = np.array([*[cvd * cycles["cvd"]] * CVD_EVENTS, np.full(len(cycles), onset)])
        rates = multiples[:, :, None] * hazards[:, None]
        total = rates.sum(axis=0) + dying * cycles["other_deaths"][:, None]
        events = rates * -np.expm1(-total) / np.maximum(total, TINY)
        onward = {first: events[e] * (1 - p.fatal_share[e]) for e, first in enumerate(FIRST_YEAR)}
        states[name] = _State(onward | {"Diabetes": events[DIABETES]} | {name: np.exp(-total)}, events, quality, care)
    no_events = np.zeros_like(events)
    for e, (first, later) in enumerate(zip(FIRST_YEAR, LATER, strict=True)):
        onward = {later: np.exp(-cycles["all_deaths"][:, None] * p.mortality_ratio[e])}
        lump = p.cost_first_6_months[e] + p.cost_later[e] / 2
        states[first] = _State(onward, no_events, p.utility_multiplier_first_year[e], 0.0, lump)
        states[later] = _State(onward, no_events, p.utility_multiplier_later[e], p.cost_later[e])
    return {name: states[name] for name in STATES}
