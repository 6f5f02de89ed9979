"""Deterministic cost-effectiveness analysis: the frontier, the base case, one-way sensitivity and scenarios."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hsddp.analysis.reported import reported
from hsddp.hypertension import record, tracing
from hsddp.hypertension.model import Model, Policy
from hsddp.inputs import distributions
from hsddp.inputs.folder import shipped_class
from hsddp.inputs.schema import row_name
from hsddp.plumbing.kinds import InputError
from hsddp.tree import COST, QALYS

TIE = 1e-6  # GBP: anything smaller is rounding
NO_TREATMENT = "no treatment"
BY_SUCCESS = "success rate as objective"


def frontier(strategies: pd.DataFrame) -> pd.DataFrame:
    """Add to a table of `cost` and `qalys` each strategy's `status`, and on the frontier its `icer`.

    Status is frontier, dominated or extendedly dominated. Exact ties share a status and an ICER. The increments
    are over the last strategy on the frontier that comes before, in order of cost.
    """
    if missing := {"cost", "qalys"} - set(strategies):
        raise InputError(f"the table of strategies has no column {min(missing)}")
    given = strategies[["cost", "qalys"]].apply(pd.to_numeric, errors="coerce").astype(float)
    if len(faulty := given.index[~np.isfinite(given).all(axis=1)]):
        raise InputError(f"strategy {faulty[0]} needs a finite number for both its cost and its qalys")
    points, which = np.unique(np.c_[given.cost.round(6), -given.qalys.round(10)], axis=0, return_inverse=True)
    cost, qalys = points[:, 0], -points[:, 1]
    undominated = np.flatnonzero(qalys > np.r_[-np.inf, np.maximum.accumulate(qalys)[:-1]])

    def icer(a: Any, b: Any) -> Any:
        return (cost[b] - cost[a]) / (qalys[b] - qalys[a])

    hull: list[int] = []
    for point in undominated.tolist():
        while len(hull) > 1 and icer(hull[-2], hull[-1]) > icer(hull[-1], point) * (1 + 1e-9):
            hull.pop()
        hull.append(point)
    status, icers = np.full(len(points), "dominated", object), np.full(len(points), np.nan)
    status[undominated], status[hull] = "extendedly dominated", "frontier"
    icers[hull[1:]] = icer(hull[:-1], hull[1:])
    before = np.array([0, *hull])[np.searchsorted(hull, which)]
    result = strategies.assign(
        cost=given.cost,
        qalys=given.qalys,
        incremental_cost=np.where(which > 0, cost[which] - cost[before], np.nan),
        incremental_qalys=np.where(which > 0, qalys[which] - qalys[before], np.nan),
        icer=icers[which],
        status=status[which],
    )
    return result.sort_index().sort_values(["cost", "qalys"], ascending=[True, False], kind="stable")


def compare(model: Model, policies: Policy | Iterable[Policy] = ("none", "guideline", "best")) -> pd.DataFrame:
    """The base-case table, cheapest first: the incremental analysis, costs by kind, and first events by kind.

    All are per patient. Costs and QALYs are discounted, and events are not.
    """
    numbers = numbered(model, policies)
    if not numbers:
        raise InputError("compare needs at least one policy")
    totals = model.totals()[numbers]
    columns = {
        "sequence": [model.sequence(number) for number in numbers],
        "cost": totals[:, COST],
        "qalys": totals[:, QALYS],
        "net_benefit": model.net_benefit(totals),
    }
    kinds = [*tracing.COST_COLUMNS, *tracing.EVENT_COLUMNS, "deaths"]
    parts = pd.DataFrame([tracing.trace(model, number)[kinds].sum() for number in numbers], numbers)
    return frontier(pd.DataFrame(columns, numbers)).join(parts).rename_axis("policy")


def numbered(model: Model, policies: Policy | Iterable[Policy]) -> list[int]:
    """The numbers of one policy or several, each once."""
    policies = [policies] if isinstance(policies, str) or not isinstance(policies, Iterable) else policies
    return list(dict.fromkeys(map(model.policy, policies)))


def comparators(model: Model) -> pd.DataFrame:
    """The best sequence beside the guideline's, the average and worst sequences, and no treatment."""
    table, nothing = model.solve().table[["sequence", "cost", "qalys", "net_benefit"]], model.totals()[0]
    rows = {
        "best": table.iloc[0].tolist(),
        "guideline": table.loc[model.guideline()].tolist(),
        "mean of all sequences": ["", *table.mean(numeric_only=True)],
        "worst": table.iloc[-1].tolist(),
        NO_TREATMENT: ["", nothing[COST], nothing[QALYS], model.net_benefit(nothing)],
    }
    result = pd.DataFrame.from_dict(rows, "index", columns=table.columns)
    return result.assign(behind_best=table.net_benefit.max() - result.net_benefit)


def tornado(model: Model, policy: Policy, rival: Policy) -> pd.DataFrame:
    """The policy's net benefit less the rival's, with each uncertain input at each end of its 95% interval."""
    first, second = model.policy(policy), model.policy(rival)

    def advantage(varied: dict[str, float]) -> float:
        benefit = model.net_benefit(model.totals(record.records(model.inputs, varied)[0]))
        return float(benefit[first] - benefit[second])

    rows = {}
    for name in distributions.uncertain(model.inputs):
        low, high = distributions.interval(model.inputs, name)
        rows[name] = [model.status(name), low, high, advantage({name: low}), advantage({name: high})]
    table = pd.DataFrame.from_dict(rows, "index", columns=["status", "low", "high", "at_low", "at_high"])
    table = table.assign(base=advantage({}), swing=(table.at_high - table.at_low).abs()).rename_axis("input")
    return table.sort_values("swing", ascending=False, kind="stable")


def scenario_changes(model: Model) -> dict[str, dict[str, Any]]:
    """The thesis's scenarios, and the other structure, as changes to the inputs."""
    inputs = model.inputs
    sex = "female" if inputs["sex"] == "male" else "male"
    changes: dict[str, dict[str, Any]] = {"as set": {}, f"sex {sex}": {"sex": sex}}
    changes |= {f"age {age}": {"age": age} for age in (40, 50, 60, 70, 80) if age != inputs["age"]}
    for which in ("cheapest", "dearest"):
        listed = {name: name.replace("drug_price", f"scenario_{which}_price") for name in inputs.rows}
        if prices := {name: inputs[row] for name, row in listed.items() if row != name and row in inputs.rows}:
            changes[f"{which} products"] = prices
    course = [name for name in inputs.rows if name.startswith("effect_reached")]
    for each, full_name in inputs.names.items():
        if shipped_class(each, full_name) == reported("slow_acting")["1"] and not inputs.classes[each]:
            changes["gradual SBP effect"] = {name: inputs[row_name(name.split(".")[0], each)] for name in course}
    structure = "clinical" if inputs.structure == "thesis" else "thesis"
    return changes | {f"structure {structure}": {"structure": structure}}


def scenarios(model: Model) -> pd.DataFrame:
    """The best sequence in each scenario that the inputs and the structure allow, and what it gains there.

    Its gain over the model's own best is blank where that sequence is not allowed.
    """
    usual, rows = model.sequence("best"), {}
    for name, changes in [*scenario_changes(model).items(), (BY_SUCCESS, {})]:
        try:
            there = model.changed(**changes)
        except InputError:  # such as an age that the life table lacks, or rows that the structure does not use
            continue
        table = there.solve().table.set_index("sequence")
        best = table["success_rate" if name == BY_SUCCESS else "net_benefit"].idxmax()
        rows[name] = {
            "best": best,
            "net_benefit": table.net_benefit[best],
            "success_rate": table.success_rate[best],
            "gain_over_usual_best": table.net_benefit[best] - table.net_benefit.get(usual, np.nan),
            "gain_over_no_treatment": table.net_benefit[best] - there.net_benefit(there.totals()[0]),
        }
    return pd.DataFrame.from_dict(rows, "index")


def openings(
    model: Model, ages: Iterable[int] = range(30, 91, 10), sbps: Iterable[int] = range(140, 221, 10)
) -> pd.DataFrame:
    """The best sequence's first two lines by age and mean starting SBP, and its lead over any other first line."""
    rows, first = [], model.space.policies[:, 0]
    for age, sbp in product(filter(model.inputs.covers, ages), sbps):
        there = model.changed(age=age, sbp_mean=sbp)
        nothing, benefit = np.split(there.net_benefit(there.totals()), [1])
        best = benefit.argmax()
        lines, others = model.space.named(model.space.policies[best]), benefit[first != first[best]]
        lead = benefit[best] - others.max() if len(others) else np.nan
        rows.append((age, sbp, lines[0], " > ".join(lines[:2]), lead, benefit[best] - nothing[0]))
    return pd.DataFrame(rows, columns=["age", "sbp_mean", "first_line", "opening", "lead", "gain_over_no_treatment"])
