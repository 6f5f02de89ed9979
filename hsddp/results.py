"""What a learner learned, measured against the exact optimum."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hsddp import exact
from hsddp.agent import row_of
from hsddp.methods import METHODS
from hsddp.space import EVENT, OUTCOMES, histories_in
from hsddp.tree import Tree


def checkpoints(cases: int) -> list[int]:
    """1,000, 2,000, 5,000, 10,000, ... and the last case."""
    return [n for power in range(3, 9) for digit in (1, 2, 5) if (n := digit * 10**power) < cases] + [cases]


@dataclass(frozen=True, repr=False)
class Run:
    """What was learned. `Q`, `OptSeq`, `MaxV`, `policy` and `last_case` are the first seed's; the rest covers all."""

    tree: Tree
    settings: dict[str, Any]
    q: np.ndarray  # [row, option]
    path: np.ndarray  # [period] the steps of the last case
    plans: np.ndarray  # [seed, checkpoint, history] the pair taken
    evaluations: np.ndarray  # [seed, checkpoint] of the one-period model, so far
    mDiscrepancy: np.ndarray  # [seed, window of 100 cases]

    def labelled(self, name: str) -> str:
        """A name for this run, which warns if the learner reads the model's probabilities or is biased."""
        if self.settings["target"] == "expected":
            return f"{name} (a yardstick)"
        return f"{name} (biased)" if self.settings["early_end"] == "censor" else name

    @cached_property
    def solution(self) -> exact.Solution:
        return exact.solve(self.tree)

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each seed at each checkpoint: what a run of that many cases would have ended with."""
        space, marks = self.tree.space, checkpoints(self.settings["cases"])
        plans = self.plans.reshape(-1, self.plans.shape[-1])
        value = self.tree.value(plans)
        all_failed = [histories_in(period).start for period in range(space.periods)]
        lines = space.named(space.option[plans[:, all_failed]])
        return pd.DataFrame(
            {
                "seed": np.repeat(self.settings["seed"] + np.arange(self.settings["seeds"]), len(marks)),
                "cases": np.tile(marks, self.settings["seeds"]),
                "first_line": lines[:, 0],
                "net_benefit": value,
                "regret": self.solution.regret(value),
                "sequence": [" > ".join(each) for each in lines],
                "evaluations": self.evaluations.ravel(),
            }
        )

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each seed, after the last case."""
        final = self.history[self.history.cases == self.settings["cases"]]
        return final.drop(columns="cases").set_index("seed").assign(mDiscrepancy=self.mDiscrepancy[:, -1])

    @property
    def summary(self) -> dict[str, Any]:
        """The commonest first line over seeds, and the medians of net benefit, regret and final mDiscrepancy."""
        medians = self.table[["net_benefit", "regret", "mDiscrepancy"]].median()
        return {"first_line": self.table.first_line.mode()[0], **{str(name): value for name, value in medians.items()}}

    def change_from(self, base: "Run") -> dict[str, float]:
        """The change in mean regret from a run on the same seeds, with a 95% interval from their differences."""
        from scipy.special import stdtrit  # Student's t; SciPy is slow to import, and little else needs it

        difference = self.table.regret - base.table.regret
        mean, reach = difference.mean(), stdtrit(len(difference) - 1, 0.975) * difference.sem()
        return {"change": mean, "low": mean - reach, "high": mean + reach}

    @property
    def plan(self) -> np.ndarray:
        return self.plans[0, -1]

    @property
    def policy(self) -> pd.DataFrame:
        """The learned option in each history, the share of patients who get there, and its Q-value."""
        space = self.tree.space
        rows = row_of(space, self.settings["rows"])[space.node[self.plan]]
        return self.tree.describe(self.plan).assign(q=self.q[rows, space.option[self.plan]])

    @cached_property
    def Q(self) -> list[pd.DataFrame]:
        """Q1, Q2, ...: the last is terminal and stays 0. Rows that remember drugs are labelled with them."""
        space, tables = self.tree.space, []
        for period, columns in enumerate(space.columns):
            labels, rows = space.histories[histories_in(period)], self.q[histories_in(period)]
            if period == space.periods:
                rows = np.zeros((len(labels), len(columns)))
            elif self.settings["rows"] == "drugs":
                nodes = np.flatnonzero(space.period == period)
                labels, rows = [space.label(node) for node in nodes.tolist()], self.q[nodes]
            tables.append(pd.DataFrame(rows[:, columns], pd.Index(labels, name="history"), space.named(columns)))
        return tables

    def _along_histories(self, by_history: pd.Series) -> pd.DataFrame:
        last = self.Q[-1].index[::2].str[:-2]
        return pd.DataFrame(
            {f"t{t + 1}": by_history[last.str[: 2 * t + 1]].to_numpy() for t in range(len(self.Q) - 1)}, last
        )

    @property
    def OptSeq(self) -> pd.DataFrame:
        """The learned options, period by period, along every path to the last period."""
        return self._along_histories(self.policy.option)

    @property
    def MaxV(self) -> pd.DataFrame:
        """The Q-values of the options in OptSeq."""
        return self._along_histories(self.policy.q)

    @property
    def last_case(self) -> pd.DataFrame:
        """What the last patient was given in each period, and what came of it."""
        history, rows = "1", []
        for step in self.path[:-1]:
            rows.append((history, self.tree.space.options[step["option"]], OUTCOMES[step["outcome"]], step["reward"]))
            history += f",{step['outcome'] + 1}"
            if step["outcome"] >= EVENT:
                break
        periods = pd.RangeIndex(1, len(rows) + 1, name="period")
        return pd.DataFrame(rows, periods, ["history", "option", "outcome", "reward"])

    def __repr__(self) -> str:
        s, first = self.settings, self.table.iloc[0]
        method = [s["method"]]
        for name, usual in METHODS[s["method"]].items():
            if name != "steps" and s[name] != usual:
                method.append(f"{name}={'a function' if callable(s[name]) else s[name]}")
        lines = [
            self.tree.heading,
            f"Method {', '.join(method)}, {s['cases']:,} cases, {s['steps']}-step. Seed {s['seed']} learned:",
        ]
        for history, option in self.policy.option.sort_index().items():
            outcomes = str(history).split(",")[1:]
            lines.append(f"{'  ' * len(outcomes)}{OUTCOMES[int(outcomes[-1]) - 1]}: {option}" if outcomes else option)
        optimum = self.solution.optimum
        lines.append(f"Net benefit {first.net_benefit:,.0f} GBP, optimum {optimum:,.0f}, regret {first.regret:,.0f}")
        if s["seeds"] > 1:
            low, median, high = self.table.regret.quantile([0.1, 0.5, 0.9])
            spread = f"10th to 90th centile {low:,.0f} to {high:,.0f}"
            lines.append(f"Over {s['seeds']} seeds: median regret {median:,.0f} GBP ({spread})")
        if s["target"] == "expected":
            lines.append("This learner reads the model's probabilities: it is a yardstick for the model-free ones.")
        if s["early_end"] == "censor":
            lines.append("This learner is biased: it ignores a period that ends in an Event or Death.")
        return "\n".join(lines)
