"""Deterministic cost-effectiveness analysis: the frontier, comparators, one-way sensitivity and scenarios."""

from collections.abc import Iterable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from hsddp.analysis.reported import reported
from hsddp.hypertension import record
from hsddp.hypertension.model import Model
from hsddp.inputs import distributions

TIE = 1e-6  # GBP: anything smaller is rounding
NO_TREATMENT = "no treatment"


def frontier(strategies: pd.DataFrame) -> pd.DataFrame:
    """Add to a table of `cost` and `qalys` each strategy's `status`, and on the frontier its `icer`.

    Status is frontier, dominated or extendedly dominated. Exact ties share a status and an ICER.
    """
    points, which = np.unique(np.c_[strategies.cost.round(6), -strategies.qalys.round(10)], axis=0, return_inverse=True)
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
    status[undominated], status[hull], icers[hull[1:]] = "extendedly dominated", "frontier", icer(hull[:-1], hull[1:])
    result = strategies.assign(status=status[which], icer=icers[which])
    return result.sort_index().sort_values(["cost", "qalys"], ascending=[True, False], kind="stable")


def comparators(model: Model) -> pd.DataFrame:
    """The best sequence beside the guideline's, the average and worst sequences, and no treatment."""
    table = model.solve().table[["sequence", "cost", "qalys", "net_benefit"]]
    nothing = model.totals()[0]
    rows = {
        "best": table.iloc[0].tolist(),
        "guideline": table.loc[model.guideline()].tolist(),
        "mean of all sequences": ["", *table.mean(numeric_only=True)],
        "worst": table.iloc[-1].tolist(),
        "no treatment": ["", *nothing[:2], model.net_benefit(nothing)],
    }
    result = pd.DataFrame.from_dict(rows, "index", columns=table.columns)
    return result.assign(behind_best=table.net_benefit.max() - result.net_benefit)


def tornado(model: Model, policy: int | str, rival: int | str) -> pd.DataFrame:
    """The policy's net benefit less the rival's, with each uncertain input at each end of its 95% interval."""
    both, scratch = [model.space.number(each) - 1 for each in (policy, rival)], model.values.copy()

    def advantage(**varied: float) -> float:
        totals = model.value_tree(record.records(model.inputs, varied)[0], scratch)
        return float(np.subtract(*model.net_benefit(totals[:, both])))

    rows = {}
    for name, row in distributions.uncertain(model.inputs).items():
        ends = distributions.interval(name, row)
        rows[name] = [model.status(name), *ends, *(advantage(**{name: end}) for end in ends)]
    table = pd.DataFrame.from_dict(rows, "index", columns=["status", "low", "high", "at_low", "at_high"])
    table = table.assign(base=advantage(), swing=(table.at_high - table.at_low).abs()).rename_axis("input")
    return table.sort_values("swing", ascending=False, kind="stable")


def scenario_changes(model: Model) -> dict[str, dict[str, Any]]:
    """The thesis's scenarios, and the other structure, as changes to the inputs."""
    inputs = model.inputs
    sex, structure = (
        "female" if inputs["sex"] == "male" else "male",
        "clinical" if inputs.structure == "thesis" else "thesis",
    )
    changes: dict[str, dict[str, Any]] = {"as set": {}, f"sex {sex}": {"sex": sex}}
    changes |= {
        f"age {age}": {"age": age} for age in (40, 50, 60, 70, 80) if age != inputs["age"] and inputs.covers(age)
    }
    for which in ("cheapest", "dearest"):
        prices = {
            name.replace(f"scenario_{which}", "drug"): inputs[name] for name in inputs.rows if f"_{which}_" in name
        }
        changes[f"{which} products"] = {name: price for name, price in prices.items() if name in inputs.rows}
    if (slow := reported("slow_acting")["1"]) in inputs.classes:
        course = [name for name in inputs.rows if name.startswith("effect_reached")]
        changes["gradual SBP effect"] = {name: inputs[f"{name.split('.')[0]}.{slow}"] for name in course}
    if not inputs.covers(inputs["age"], sex):
        del changes[f"sex {sex}"]
    return changes | {f"structure {structure}": {"structure": structure}}


def scenarios(model: Model) -> pd.DataFrame:
    """The best sequence in each scenario, and what keeping the model's own best would lose there."""
    usual, rows = model.solve().table.index[0], {}
    for name, changes in [*scenario_changes(model).items(), ("success rate as objective", {})]:
        table = model.changed(**changes).solve().table
        best = table.loc[table["success_rate" if name.startswith("success") else "net_benefit"].idxmax()]
        rows[name] = [best.sequence, best.net_benefit, best.success_rate, best.net_benefit - table.net_benefit[usual]]
    return pd.DataFrame.from_dict(
        rows, "index", columns=["best", "net_benefit", "success_rate", "gain_over_usual_best"]
    )


def openings(
    model: Model, ages: Iterable[int] = range(30, 91, 10), sbps: Iterable[int] = range(140, 221, 10)
) -> pd.DataFrame:
    """The best sequence's first two lines by age and mean starting SBP, and its lead over any other first line."""
    rows, first = [], model.space.policies[:, 0]
    for age, sbp in product(filter(model.inputs.covers, ages), sbps):
        there = model.changed(age=age, sbp_mean=sbp)
        benefit = there.net_benefit(there.totals)
        best = int(benefit.argmax())
        lines, others = (
            [model.space.options[each] for each in model.space.policies[best]],
            benefit[first != first[best]],
        )
        rows.append(
            (age, sbp, lines[0], " > ".join(lines[:2]), benefit[best] - others.max() if len(others) else np.nan)
        )
    return pd.DataFrame(rows, columns=["age", "sbp_mean", "first_line", "opening", "lead"])
