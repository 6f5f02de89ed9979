"""The exact solvers: enumeration of every sequence, and backward induction."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hsddp.methods import MARGIN
from hsddp.plumbing.compiling import compiled
from hsddp.plumbing.kinds import read
from hsddp.space import FAILURE, SUCCESS, Space
from hsddp.tree import AMOUNTS, COST, LIFE_YEARS, QALYS, Tree


@compiled
def backward_induction(
    first_pair: np.ndarray, child: np.ndarray, probability: np.ndarray, reward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """V(node) = max over its pairs of Q, where Q(pair) = E[reward + V(child)]. Gives V, and Q."""
    end = len(first_pair) - 1
    V, Q = np.zeros(end + 1), np.zeros(len(child))
    for node in range(end - 1, -1, -1):
        best = -np.inf
        for pair in range(first_pair[node], first_pair[node + 1]):
            expected = 0.0
            for outcome in range(4):
                expected += probability[pair, outcome] * (reward[pair, outcome] + V[child[pair, outcome]])
            Q[pair], best = expected, max(best, expected)
        V[node] = best
    return V, Q


def enumerate_sequences(space: Space, probability: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """[policy - 1, amount]: the expected total of each payoff under every sequence.

    A pair is reached only by the sequences that share its opening, and by all of them with the same probability.
    So one pass credits each pair's expected payoff to its opening, and a sequence sums its own openings.
    """
    earned = np.zeros((space.openings, len(AMOUNTS)))
    totals, reach = np.empty((len(space), len(AMOUNTS))), np.ones(space.end + 1)
    _enumerate(space.node, space.child, space.opening, space.paths, probability, payoff, reach, earned, totals)
    return totals


@compiled
def _enumerate(
    node: np.ndarray,
    child: np.ndarray,
    opening: np.ndarray,
    paths: np.ndarray,
    probability: np.ndarray,
    payoff: np.ndarray,
    reach: np.ndarray,
    earned: np.ndarray,
    totals: np.ndarray,
) -> None:
    for pair in range(len(node)):
        share = reach[node[pair]]
        reach[child[pair, FAILURE]] = share * probability[pair, FAILURE]
        reach[child[pair, SUCCESS]] = share * probability[pair, SUCCESS]
        for amount in range(len(AMOUNTS)):
            expected = 0.0
            for outcome in range(4):
                expected += probability[pair, outcome] * payoff[pair, outcome, amount]
            earned[opening[pair], amount] += share * expected
    for policy in range(len(paths)):
        for amount in range(len(AMOUNTS)):
            total = 0.0
            for line in range(paths.shape[1]):
                total += earned[paths[policy, line], amount]
            totals[policy, amount] = total


def solve(tree: Tree, remark: str = "") -> "Solution":
    """Value every sequence, and find the optimum that may adapt to the history of outcomes."""
    space = tree.space
    V, Q = backward_induction(space.first_pair, space.child, tree.probability, tree.reward)

    def best_options(nodes: np.ndarray) -> np.ndarray:
        pairs = space.pair_at[nodes]
        return np.where(pairs >= 0, Q[pairs], -np.inf).argmax(axis=1)

    return Solution(tree, float(V[0]), space.follow(best_options), V, Q, remark)


@dataclass(frozen=True, repr=False)
class Solution:
    tree: Tree
    optimum: float  # net benefit of the best adaptive plan: what regret is measured from
    plan: np.ndarray
    V: np.ndarray  # [node] the net benefit still to come, under the best plan from there
    Q: np.ndarray  # [pair] the same, once its option is given
    remark: str = ""

    def __repr__(self) -> str:
        closing = f"Adaptive optimum: {self.optimum:,.0f} GBP\n{self.remark}".strip()
        return f"{self.tree.heading}\n\n{printed(self.table)}\n\n{closing}"

    @cached_property
    def table(self) -> pd.DataFrame:
        """Every sequence, best first. Its success rate is the chance that the last period ends in Success."""
        tree, space = self.tree, self.tree.space
        totals = enumerate_sequences(space, tree.probability, tree.payoff)
        ends_well = np.zeros_like(tree.payoff)
        ends_well[space.period[space.node] == space.periods - 1, SUCCESS] = 1
        columns = {
            "sequence": space.sequences,
            "cost": totals[:, COST],
            "qalys": totals[:, QALYS],
            "net_benefit": tree.net_benefit(totals),
            "regret": self.regret(tree.net_benefit(totals)),
            "life_years": totals[:, LIFE_YEARS],
            "success_rate": enumerate_sequences(space, tree.probability, ends_well)[:, 0],
            "first_line": space.named(space.policies[:, 0]),
        }
        table = pd.DataFrame(columns, pd.RangeIndex(1, len(space) + 1, name="policy")).dropna(axis=1, how="all")
        return table.sort_values("net_benefit", ascending=False, kind="stable")

    @property
    def best(self) -> pd.Series:
        return self.table.iloc[0]

    def regret(self, net_benefit: Any) -> Any:
        return np.round(self.optimum - net_benefit, 6) + 0.0  # or rounding error alone would make it 1e-10, or -0

    def near_optimal(self, margin: float = 500) -> pd.DataFrame:
        """The sequences within `margin` GBP of the best."""
        return self.table[self.table.net_benefit >= self.best.net_benefit - read("margin", margin, MARGIN)]


def printed(table: pd.DataFrame) -> str:
    """A table's first ten rows, with money in whole pounds."""
    money: Any = dict.fromkeys(["cost", "net_benefit", "regret", "loss", "net_benefit_se", "loss_se"], "{:,.0f}".format)
    return table.head(10).round(3).to_string(formatters=money)
