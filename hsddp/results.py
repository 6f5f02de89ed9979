"""What a learner learned, measured against the exact optimum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hsddp import exact
from hsddp.hypertension.model import Model
from hsddp.tree import history_label


def checkpoints(cases: int) -> list[int]:
    """1,000, 2,000, 5,000, 10,000, ... and the last case."""
    return [n for power in range(3, 9) for digit in (1, 2, 5) if (n := digit * 10**power) < cases] + [cases]


@dataclass(frozen=True, repr=False)
class Run:
    """What was learned. `Q`, `OptSeq`, `MaxV` and `policy` are the first seed's; the rest covers every seed."""

    model: Model
    settings: dict[str, Any]
    q: np.ndarray  # [row, option]
    row: np.ndarray  # [node] its row
    plans: np.ndarray  # [seed, checkpoint, outcome history] the pair taken
    calls: np.ndarray  # [seed, checkpoint] one-period evaluations so far
    mDiscrepancy: np.ndarray  # [seed, window of 100 cases]

    @property
    def is_yardstick(self) -> bool:
        """Whether the learner read the model's probabilities."""
        return self.settings["target"] == "expected"

    @cached_property
    def optimum(self) -> float:
        return self.model.solve().optimum

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each seed at each checkpoint: what a run of that many cases would have ended with."""
        model, marks, periods = self.model, checkpoints(self.settings["cases"]), self.model.space.periods
        plans = self.plans.reshape(-1, self.plans.shape[-1])
        value = np.array([exact.plan_value(plan, model.probability, model.reward) for plan in plans])
        lines = np.array(model.space.options, object)[model.space.shape.option[plans[:, 2 ** np.arange(periods)]]]
        return pd.DataFrame(
            {
                "seed": np.repeat(self.settings["seed"] + np.arange(self.settings["seeds"]), len(marks)),
                "cases": np.tile(marks, self.settings["seeds"]),
                "first_line": lines[:, 0],
                "net_benefit": value,
                "regret": model.solve().regret(value),
                "sequence": [" > ".join(each) for each in lines],  # while every line fails
                "evaluations": self.calls.ravel(),
            }
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row for each seed, after the last case."""
        final = self.history[self.history.cases == self.settings["cases"]]
        return final.drop(columns="cases").set_index("seed").assign(mDiscrepancy=self.mDiscrepancy[:, -1])

    @property
    def summary(self) -> dict[str, Any]:
        """The commonest first line over seeds, and the medians of net benefit, regret and final mDiscrepancy."""
        medians = self.table[["net_benefit", "regret", "mDiscrepancy"]].median()
        return {"first_line": self.table.first_line.mode()[0], **{str(name): value for name, value in medians.items()}}

    @property
    def policy(self) -> pd.DataFrame:
        return self.model.describe(self.plans[0, -1])

    @cached_property
    def Q(self) -> list[pd.DataFrame]:
        """Q1, Q2, ...: the last is terminal and stays 0. Rows that remember drugs are labelled with them."""
        space, shape, tables = self.model.space, self.model.space.shape, []
        for period, columns in enumerate(space.search_spaces):
            labels = [history_label(history) for history in range(2**period, 2 ** (period + 1))]
            rows = self.q[2**period - 1 : 2 ** (period + 1) - 1, : len(columns)]
            if period == space.periods:
                rows = np.zeros((len(labels), len(columns)))
            elif self.settings["rows"] == "drugs":
                nodes = range(*shape.first_node[period : period + 2])
                labels, rows = [space.label(node) for node in nodes], self.q[nodes, : len(columns)]
            tables.append(pd.DataFrame(rows, pd.Index(labels, name="history"), columns))
        return tables

    def _along_histories(self, by_history: np.ndarray) -> pd.DataFrame:
        periods = self.model.space.periods
        last = np.arange(2 ** (periods - 1), 2**periods)
        index = pd.Index(map(history_label, last), name="history")
        return pd.DataFrame(
            by_history[last[:, None] >> np.arange(periods)[::-1]], index, [f"t{t + 1}" for t in range(periods)]
        )

    @property
    def OptSeq(self) -> pd.DataFrame:
        """The learned options, period by period, along every path to the last period."""
        return self._along_histories(np.array(["", *self.policy.option], object))

    @property
    def values(self) -> np.ndarray:
        """[outcome history] the Q-value of the option that the first seed takes there."""
        shape, plan = self.model.space.shape, self.plans[0, -1]
        return self.q[self.row[shape.node[plan]], shape.option[plan]]

    @property
    def MaxV(self) -> pd.DataFrame:
        """The Q-values of the options in OptSeq."""
        return self._along_histories(self.values)

    def __repr__(self) -> str:
        s, first, options = self.settings, self.table.iloc[0], ["", *self.policy.option]

        def branch(history: int, depth: int) -> list[str]:
            after = f"{'  ' * depth}{('Failure', 'Success')[history % 2]}: " if depth else ""
            children = (2 * history, 2 * history + 1) if 2 * history < len(options) else ()
            return [after + options[history], *(line for each in children for line in branch(each, depth + 1))]

        lines = [
            f"Method {s['method']}, {s['cases']:,} cases, {s['steps']}-step. Seed {s['seed']} learned:",
            *branch(1, 0),
        ]
        lines += [f"Net benefit {first.net_benefit:,.0f} GBP, optimum {self.optimum:,.0f}, regret {first.regret:,.0f}"]
        if s["seeds"] > 1:
            low, median, high = self.table.regret.quantile([0.1, 0.5, 0.9])
            spread = f"10th to 90th centile {low:,.0f} to {high:,.0f}"
            lines += [f"Over {s['seeds']} seeds: median regret {median:,.0f} GBP ({spread})"]
        if self.is_yardstick:
            lines += ["This learner reads the model's probabilities: take it as a yardstick for the model-free ones."]
        return "\n".join(lines)
