"""Exact solvers. They see a tree of probabilities and rewards, and nothing of blood pressure.

The children of pair i are the nodes 2i + 1 and 2i + 2; the last period's children are past the end of the tree.
"""

from itertools import pairwise

import numpy as np

from hsddp.plumbing.compiling import compiled, inlined
from hsddp.tree import FAILURE, SUCCESS, Shape


@compiled
def enumerate_policies(shape: Shape, values: np.ndarray) -> np.ndarray:
    """[payoff, policy]: the expected total of each payoff under every sequence.

    A pair is reached only by the sequences that start with its lines, and by all of them with the same
    probability. So one pass credits each pair's expected payoff to those lines, and a sequence sums its own.
    """
    reach, earned = np.ones(len(shape.history)), np.zeros((len(values), 3))
    for pair in range(len(values)):
        this, share, line = values[pair], reach[shape.node[pair]], shape.line[pair]
        if 2 * pair + 2 < len(reach):
            reach[2 * pair + 1], reach[2 * pair + 2] = (
                share * this.probability[FAILURE],
                share * this.probability[SUCCESS],
            )
        for k in range(3):
            expected = 0.0
            for outcome in range(4):
                expected += this.probability[outcome] * this.payoff[outcome, k]
            earned[line, k] += share * expected
    totals = np.empty((3, len(shape.paths)))
    for policy in range(len(shape.paths)):
        cost = qalys = life = 0.0
        for period in range(shape.paths.shape[1]):
            line = shape.paths[policy, period]
            cost, qalys, life = cost + earned[line, 0], qalys + earned[line, 1], life + earned[line, 2]
        totals[0, policy], totals[1, policy], totals[2, policy] = cost, qalys, life
    return totals


@inlined
def backup(probability: np.ndarray, reward: np.ndarray, pair: int, failed: float, succeeded: float) -> float:
    """A pair's expected reward, plus the expected value of its children."""
    total = probability[pair, FAILURE] * failed + probability[pair, SUCCESS] * succeeded
    for outcome in range(4):
        total += probability[pair, outcome] * reward[pair, outcome]
    return total


@compiled
def backward_induction(
    first_pair: np.ndarray, probability: np.ndarray, reward: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each node's optimal value V = max over its pairs of E[reward + V(child)], and the pair that attains it."""
    nodes = len(first_pair) - 1
    value, best = np.empty(nodes), np.empty(nodes, np.int64)
    for node in range(nodes - 1, -1, -1):
        top, chosen = -np.inf, 0
        for pair in range(first_pair[node], first_pair[node + 1]):
            failed, succeeded = (value[2 * pair + 1], value[2 * pair + 2]) if 2 * pair + 2 < nodes else (0.0, 0.0)
            q = backup(probability, reward, pair, failed, succeeded)
            if q > top:
                top, chosen = q, pair
        value[node], best[node] = top, chosen
    return value, best


@compiled
def plan_value(plan: np.ndarray, probability: np.ndarray, reward: np.ndarray) -> float:
    """The expected total reward of a plan: the pair taken in each outcome history."""
    value = np.zeros(2 * len(plan))
    for history in range(len(plan) - 1, 0, -1):
        value[history] = backup(probability, reward, plan[history], value[2 * history], value[2 * history + 1])
    return value[1]


def largest_total(shape: Shape, reward: np.ndarray) -> float:
    """The largest total reward along any path, however unlikely."""
    first, after = shape.first_pair[shape.first_node], np.zeros(2 * len(reward) + 1)
    for start, end in reversed(list(pairwise(first))):
        total = reward[start:end].copy()
        total[:, :2] += after[2 * start + 1 : 2 * end + 1].reshape(-1, 2)
        nodes, starts = np.unique(shape.node[start:end], return_index=True)
        after[nodes] = np.maximum.reduceat(total.max(axis=1), starts)
    return float(after[0])
