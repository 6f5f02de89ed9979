"""Experiments on the learner: one switch changed at a time, and methods tried on other populations."""

from typing import Any

import numpy as np
import pandas as pd

from hsddp.hypertension.model import Model
from hsddp.learning import learn
from hsddp.results import Run
from hsddp.tree import OUTCOMES

# What is changed, from `thesis` and from `repaired`. Zeroing needs an infeasible choice, so `repaired` must allow one.
CHANGES: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "zeroing": ({"infeasible": "keep"}, {"choice": "columns"}),
    "choice among feasible options": ({"choice": "feasible"}, {"choice": "columns", "infeasible": "keep"}),
    "target among feasible options": ({"target": "feasible"}, {"target": "columns"}),
    "gamma": ({"gamma": 1}, {"gamma": 0.8}),
    "step size": ({"step_size": "visits"}, {"step_size": "cases"}),
    "exploration": ({"exploration": "constant"},) * 2,
    "memory of drugs": ({"rows": "drugs"},) * 2,
    "look-ahead, mean": ({"steps": 3},) * 2,
    "look-ahead, plain": ({"steps": 3, "lookahead": "plain"},) * 2,
}
HELD_OUT: dict[str, dict[str, Any]] = {
    "women of 70": {"sex": "female", "age": 70},
    "men of 45, SBP 160": {"sex": "male", "age": 45, "sbp_mean": 160},
    "women of 50, SBP 190": {"sex": "female", "age": 50, "sbp_mean": 190},
    "men of 85": {"sex": "male", "age": 85},
    "smokers of 65": {"age": 65, "smoker": 1},
    "clinical structure": {"structure": "clinical"},
}


def change(run: Run, base: Run) -> dict[str, float]:
    """The change in mean regret, with a 95% interval from the differences seed by seed."""
    difference = run.table.regret - base.table.regret
    mean, reach = difference.mean(), 1.96 * difference.sem()
    return {"change": mean, "low": mean - reach, "high": mean + reach}


def ablate(model: Model, **learning: Any) -> pd.DataFrame:
    """A row for each of CHANGES in each direction, after one for the method unchanged."""
    rows = []
    for side, method in enumerate(("thesis", "repaired")):
        base = learn(model, method=method, **learning)
        for factor, both in {"nothing": ({}, {}), **CHANGES}.items():
            run = learn(model, method=method, **learning, **both[side]) if both[side] else base
            switches = ", ".join(f"{name}={value}" for name, value in both[side].items())
            row = {"start": method, "factor": factor, "switches": switches, "first_line": run.summary["first_line"]}
            rows.append(row | {"mean_regret": run.table.regret.mean()} | change(run, base))
    return pd.DataFrame(rows)


def regrets(runs: dict[Any, Run], margin: float) -> pd.DataFrame:
    """How each run's final regret is spread over its seeds."""
    rows = {}
    for name, run in runs.items():
        regret = run.table.regret
        rows[name] = {"cases": run.settings["cases"], "median": regret.median(), "90th centile": regret.quantile(0.9)}
        rows[name] |= {"worst": regret.max(), f"% within {margin:g}": 100 * (regret <= margin).mean()}
    return pd.DataFrame.from_dict(rows, "index")


def held_out(model: Model, learners: dict[str, dict[str, Any]], **learning: Any) -> dict[tuple[str, str], Run]:
    """Each learner on populations that played no part in choosing any of them."""
    covered = {
        name: c for name, c in HELD_OUT.items() if model.inputs.covers(c.get("age", model.inputs["age"]), c.get("sex"))
    }
    models = {name: model.changed(**changes) for name, changes in covered.items()}
    return {(where, name): learn(models[where], **learning, **s) for where in models for name, s in learners.items()}


def row_errors(run: Run) -> pd.DataFrame:
    """The first seed's Q-values along its own policy, beside the same policy's true values at the same gamma."""
    model, plan, gamma = run.model, run.plans[0, -1], run.settings["gamma"]
    true = np.zeros(2 * len(plan))
    for history in range(len(plan) - 1, 0, -1):
        p = model.probability[plan[history]]
        true[history] = p @ model.reward[plan[history]] + gamma * p[:2] @ true[2 * history : 2 * history + 2]
    table = run.policy.assign(learned=run.values[1:], true=true[1 : len(plan)])
    periods = [f"period {label.count(',') + 1}" for label in table.index]
    kinds = ["start" if label == "1" else f"after {OUTCOMES[int(label[-1]) - 1]}" for label in table.index]
    sums = table[["learned", "true"]].mul(table.reach, axis=0).assign(reach=table.reach).groupby([periods, kinds]).sum()
    return sums[["learned", "true"]].div(sums.reach, axis=0).eval("error = learned - true")
