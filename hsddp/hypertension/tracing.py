"""A cohort followed forward, step by step. The model values it backward, so each is a check on the other."""

import numpy as np
import pandas as pd

from hsddp.hypertension import lifetime, quadrature, risk
from hsddp.hypertension import quarter as evaluation
from hsddp.hypertension.model import Model
from hsddp.hypertension.risk import DIABETES
from hsddp.inputs.schema import EVENTS
from hsddp.tree import DEATH, EVENT, FAILURE, SUCCESS, history_label

STATES = ["Well", "Diabetes", *(f"{event}, {when}" for when in ("first year", "later") for event in EVENTS)]
WELL, DIABETIC, FIRST, LATER = 0, 1, slice(2, 6), slice(6, 10)


def _weights(model: Model, mean: float, variance: float) -> np.ndarray:
    """A Normal as weights on the basis's points, under which the model's polynomials have their true means."""
    cardinal = quadrature.fitted(model.basis, np.eye(len(model.basis.sbp))[:, :, None].repeat(3, axis=2))
    return np.array([quadrature.expect(each, mean, variance)[0] for each in cardinal])


def _years(model: Model, options: np.ndarray, cohort: np.ndarray, quarters: int) -> pd.DataFrame:
    """The rest of life of `cohort` [state, option, SBP point], which enters after so many quarters."""
    p, cohort = model.record, cohort.reshape(len(STATES), -1)
    h, price = lifetime.lane_hazards(p, options, model.basis.sbp), options["price"].repeat(len(model.basis.sbp))
    terms = np.array([lifetime.state_terms(p, diabetic) for diabetic in (False, True)]).T[..., None]
    quality = np.r_[terms[3, :, 0], p["utility_multiplier_first_year"], p["utility_multiplier_later"][:4]]
    care = np.r_[terms[4, :, 0], np.zeros(4), p["cost_later"][:4]]
    lump = np.r_[0, 0, p["cost_first_6_months"] + p["cost_later"][:4] / 2, np.zeros(4)]
    rows = []
    for year, (cvd, all_causes, other, utility) in enumerate(
        lifetime.cycles(p, model.mortality, p["age"] + quarters / 4)
    ):
        rates, onset = cvd * terms[0][:, None] * h[:4], terms[2] * h[DIABETES]
        total = rates.sum(axis=1) + onset + other * terms[1]
        leaving = cohort[:2] * -np.expm1(-total) / np.maximum(total, 1e-300)
        events = leaving[:, None] * rates  # [Well or Diabetes, event, lane]
        survived = events * (1 - p["fatal_share"])[:, None]
        surviving = np.tile(np.exp(-all_causes * p["mortality_ratio"][:4]), 2)[:, None]
        staying = cohort * np.vstack([np.exp(-total), surviving + 0 * price])
        alive = staying.copy()
        alive[:2] += survived.sum(axis=1) + leaving * onset
        lived, share = (cohort + alive) / 2, cohort.sum(axis=1)
        incidence, years = np.r_[events.sum(axis=(1, 2)), np.zeros(8)], lived.sum(axis=1)
        amounts = share, incidence, lived @ price + care * years, lump * share, utility * quality * years, years
        rows += [(quarters, quarters / 4 + year, state, *each) for state, *each in zip(STATES, *amounts, strict=True)]
        cohort = staying
        cohort[DIABETIC] += leaving[WELL] * onset[WELL]
        cohort[LATER] += cohort[FIRST]
        cohort[FIRST] = survived.sum(axis=0)
    names = ["cohort", "cvd_events", "running_cost", "event_cost", "undiscounted_qalys", "undiscounted_years"]
    table = pd.DataFrame(rows, columns=["period", "start", "state", *names])
    return table[table.cohort != 0].assign(phase="lifetime", length=1.0)


def _switching_year(model: Model, policy: int | str) -> list[pd.DataFrame]:
    p, space = model.record, model.space
    options, plan = risk.combine(p, space.shape.members), space.plan(policy)
    reach, own = model.describe(plan).reach.to_numpy(), np.eye(len(options))
    h = lifetime.lane_hazards(p, options, model.basis.sbp).reshape(5, len(options), -1)
    entering, rows = np.zeros((space.periods, len(STATES), *h.shape[1:])), []
    for history, (pair, share) in enumerate(zip(plan[1:], reach, strict=True), 1):
        t, o, this = history.bit_length() - 1, space.shape.option[pair], model.values[pair]
        flow, later = share * this["probability"], own[o] if p["clinical"] else own.mean(axis=0)
        sbp = [_weights(model, *moments) for moments in zip(this["sbp"], this["variance"], strict=True)]
        hazard = h[:, o] @ sbp[evaluation.WHOLE] * np.r_[[risk.cvd_hazard(p, p["age"] + t / 4)] * 4, 1]
        survived = hazard * np.r_[1 - p["fatal_share"], 1]
        kinds = flow[EVENT] * survived / max(survived.sum(), 1e-300)
        entering[t, [2, 3, 4, 5, DIABETIC]] += kinds[:, None, None] * np.outer(later, sbp[evaluation.WHOLE])
        if t + 1 == space.periods:
            entering[t, WELL] += flow[FAILURE] * np.outer(later, sbp[FAILURE]) + flow[SUCCESS] * np.outer(
                own[o], sbp[SUCCESS]
            )
        cost, qalys, years = (share - flow[DEATH] / 2) * np.array(
            evaluation.quarter(p, options[o], t, t == 0 or history % 2 == FAILURE)
        )
        state = f"history {history_label(history)}"
        rows.append((t + 1, t / 4, state, space.options[o], share, cost, qalys, years))
    names = ["period", "start", "state", "option", "cohort", "running_cost", "undiscounted_qalys", "undiscounted_years"]
    quarters = pd.DataFrame(rows, columns=names).assign(phase="switching", length=0.25, event_cost=0.0)
    return [quarters, *(_years(model, options, cohort, t + 1) for t, cohort in enumerate(entering))]


def trace(model: Model, policy: int | str | None) -> pd.DataFrame:
    """The cohort under a policy (None: no treatment), a row for each step and state.

    Amounts are per starting patient. `cost`, `qalys` and `net_benefit` are discounted, and sum to the policy's.
    """
    p = model.record
    if policy is None:
        cohort = np.zeros((len(STATES), len(model.basis.sbp)))
        cohort[WELL] = _weights(model, p["sbp_mean"], p["sbp_sd"] ** 2)
        parts = [_years(model, risk.combine(p, np.zeros((1, 1), bool)), cohort, 0)]
    else:
        parts = _switching_year(model, policy)
    t = pd.concat(parts, ignore_index=True).assign(age=lambda t: p["age"] + t.start, wtp=model.wtp)
    t["discount_start"], t["discount_middle"] = (
        (1 + p["discount_rate"]) ** -time for time in (t.start, t.start + t.length / 2)
    )
    t["cost"] = t.running_cost * t.discount_middle + t.event_cost * t.discount_start
    t["qalys"] = t.undiscounted_qalys * t.discount_middle
    t["net_benefit"] = t.wtp * t.qalys - t.cost
    first = ["phase", "period", "start", "age", "state", "option", "cohort", "cvd_events", "running_cost", "event_cost"]
    return t.reindex(columns=[*first, *t.columns.drop([*first, "length"], errors="ignore")])
