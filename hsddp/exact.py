"""Exact solvers. They see a tree of probabilities and rewards, and nothing of blood pressure.

The children of pair i are the nodes 2i + 1 and 2i + 2; the last period's children are past the end of the tree.
"""

import numpy as np

from hsddp.compiling import compiled, inlined
from hsddp.space import FAILURE, SUCCESS, Shape


@compiled
def enumerate_policies(shape: Shape, probability: np.ndarray, payoff: np.ndarray) -> np.ndarray:
    """[payoff, policy]: the expected total of each of the three payoffs under every sequence.

    A sequence's first i lines fix where its cohort can be before the i-th Failure: a handful of nodes, the `front`.
    Neighbouring sequences share those lines, so only the lines that differ from the last sequence are valued anew.
    """
    policies, periods = shape.paths.shape
    nodes, totals = len(shape.history), np.empty((3, policies))
    pair_of = pair_table(shape)
    front, share = np.zeros((periods + 1, 2**periods), np.int64), np.ones((periods + 1, 2**periods))
    width, running = np.ones(periods + 1, np.int64), np.zeros((periods + 1, 3))
    for policy in range(policies):
        for line in range(periods):
            if policy and shape.paths[policy, line] == shape.paths[policy - 1, line]:
                continue
            option, count = shape.option[shape.paths[policy, line]], 0
            cost, qalys, life = running[line, 0], running[line, 1], running[line, 2]
            for entry in range(width[line]):
                node, reach = front[line, entry], share[line, entry]
                while node < nodes:  # stay on the line for as long as it succeeds
                    pair = pair_of[node, option]
                    for outcome in range(4):
                        weight = reach * probability[pair, outcome]
                        cost += weight * payoff[pair, outcome, 0]
                        qalys += weight * payoff[pair, outcome, 1]
                        life += weight * payoff[pair, outcome, 2]
                    front[line + 1, count], share[line + 1, count] = 2 * pair + 1, reach * probability[pair, FAILURE]
                    count += 2 * pair + 1 < nodes
                    node, reach = 2 * pair + 2, reach * probability[pair, SUCCESS]
            width[line + 1] = count
            running[line + 1, 0], running[line + 1, 1], running[line + 1, 2] = cost, qalys, life
        for k in range(3):
            totals[k, policy] = running[periods, k]
    return totals


@compiled
def pair_table(shape: Shape) -> np.ndarray:
    """[node, option]: the pair, or -1 where the option is infeasible."""
    table = np.full((len(shape.history), len(shape.members)), -1, np.int32)
    for pair in range(len(shape.node)):
        table[shape.node[pair], shape.option[pair]] = pair
    return table


@inlined
def backup(probability: np.ndarray, reward: np.ndarray, pair: int, failed: float, succeeded: float) -> float:
    """A pair's expected reward, plus the expected value of its children."""
    total = probability[pair, FAILURE] * failed + probability[pair, SUCCESS] * succeeded
    for outcome in range(4):
        total += probability[pair, outcome] * reward[pair, outcome]
    return total


@compiled
def backward_induction(first_pair: np.ndarray, probability: np.ndarray, reward: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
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
