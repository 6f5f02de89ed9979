"""The chapter's learner: for each case, choose and observe in each period, and then update.

    Q(s, a) += alpha (r + gamma max Q(s', .) - Q(s, a))

This one loop runs every method: `on` holds its switches (see methods.py). Edit it freely; it is compiled again on
the next start. Its records are defined at the foot:

    node   all that the patient has been given, and how it went
    row    that node's row of a Q-table
    pair   a node and an option: the chance and reward of each outcome (Failure, Success, Event, Death: 0 to 3)
    step   one period of the patient's path, kept for the update
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray as Array

from hsddp.methods import MOST_STEPS
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.plumbing.generator import at_least, uniform
from hsddp.qrows import any_option, best_option, best_value, holds, write
from hsddp.space import DEATH, EVENT, FAILURE, SUCCESS

WINDOW = 100  # cases in each mean of mDiscrepancy
MOST_TOSSES = 1000  # of the coin in one choice. Only a learner that all but never explores can use them up

# The named schedules: ordinary NumPy functions of n = 1, 2, 3, ...
EXPLORATION = {
    "decaying": lambda n: 1 / np.log(n + 2),  # 1 less the chapter's epsilon, which is the chance of being greedy
    "constant": lambda n: 0.5,
}
STEP_SIZE = {
    "cases": lambda n: 1 / np.sqrt(n + 2),  # the chapter's alpha
    "visits": lambda n: n**-0.8,
    "one": lambda n: 1.0,
}


@compiled
def run_cases(world: World, memory: Memory, on: Switches, exploration: Array, step_size: Array, done: int) -> None:
    """Learn from more cases, after the `done` so far: one for each entry of `exploration`."""
    nodes, pairs, weights = world
    rows, path, windows, streams = memory
    stream = streams[0]
    for case in range(len(exploration)):
        # Treat one patient: in each period, choose and observe.
        here, length, outcome = np.uint32(0), 0, FAILURE
        while length < on.periods and outcome < EVENT:
            node, step = nodes[here], path[length]
            row, coin, luck = rows[node.row], uniform(stream), uniform(stream)
            step.node, step.row = here, node.row
            step.value = best_value(row, node.targets)  # max Q(s, .), for the target of the period before

            option = choose(row, node, coin, exploration[case], stream)
            if not holds(node.feasible, option):
                option = choose_again(row, node, option, exploration[case], step_size, case, on, stream)
            pair = pairs[here, option]
            outcome = observe(pair, luck)

            step.option, step.outcome, step.reward = option, outcome, pair.reward[outcome]
            here, length = np.uint32(pair.child + outcome), length + 1  # Success is the node after Failure
        path[length].value = 0.0  # nothing follows the end
        window = windows[window_of(done + case)]  # sums for mDiscrepancy
        window.evaluations += length
        if on.censor and outcome >= EVENT:
            length -= 1

        # Update each entry that the patient passed through, last period first.
        path[length].returns[:] = path[length].value
        discrepancy = 0.0
        for t in range(length - 1, -1, -1):
            step, following = path[t], path[t + 1]
            row, option = rows[step.row], step.option

            target = step.reward + on.gamma * following.value  # r + gamma max Q(s', .)
            if on.multi_step:
                target = multi_step_return(step, following, weights[t], on.gamma)
            elif on.expected:
                target = expected_return(nodes, pairs[step.node, option], rows, step, following, on.gamma)
            alpha = step_size[row.visits[option] if on.by_visits else case]
            delta = target - row.q[option]
            write(row, option, row.q[option] + alpha * delta)  # the update

            row.visits[option] += 1
            discrepancy += abs(delta)
            if on.backward:
                step.value = best_value(row, nodes[step.node].targets)
        window.discrepancy += discrepancy
        window.updates += length


@inlined
def choose(row: Record, node: Record, coin: float, exploration: float, stream: Record) -> int:
    """Be greedy or explore, as the coin falls. After Success the kept option is the only choice."""
    greedy = (coin < 1 - exploration) | node.kept
    return best_option(row, node.choices, stream) if greedy else any_option(node.choices, stream)


@inlined
def choose_again(
    row: Record,
    node: Record,
    option: int,
    exploration: float,
    step_size: Array,
    case: int,
    on: Switches,
    stream: Record,
) -> int:
    """The switching rule forbids `option` to this patient. Toss the coin until it gives one that is allowed."""
    for _ in range(MOST_TOSSES):
        if on.zero:
            write(row, option, 0.0)
        elif on.penalty:
            alpha = step_size[row.visits[option] if on.by_visits else case]
            write(row, option, row.q[option] - alpha * row.q[option])
        option = choose(row, node, uniform(stream), exploration, stream)
        if holds(node.feasible, option):
            return option
    return best_option(row, node.feasible, stream)


@inlined
def observe(pair: Record, luck: float) -> int:
    """The outcome that a uniform number falls in: Failure, Success, Event or Death."""
    if luck < pair.cumulative[SUCCESS]:
        return FAILURE + at_least(luck, pair.cumulative[FAILURE])
    return EVENT + at_least(luck, pair.cumulative[EVENT])


@inlined
def multi_step_return(step: Record, following: Record, weights: Array, gamma: float) -> float:
    """A weighted mean of the 1- to 5-step returns. Each is the reward plus the next period's, of a step fewer."""
    target, shorter = 0.0, following.value
    for k in range(MOST_STEPS):
        step.returns[k] = k_step = step.reward + gamma * shorter
        target += weights[k] * k_step
        shorter = following.returns[k]
    return target


@inlined
def expected_return(nodes: Array, pair: Record, rows: Array, step: Record, following: Record, gamma: float) -> float:
    """The one-step return's mean over all four outcomes. It reads the model's probabilities."""
    total, below = 0.0, 0.0
    for outcome in range(4):
        later, child = 0.0, pair.child + outcome
        if outcome == step.outcome:
            later = following.value
        elif outcome < EVENT and child < len(nodes):
            later = best_value(rows[nodes[child].row], nodes[child].targets)
        up_to = pair.cumulative[outcome] if outcome < DEATH else 1.0
        total, below = total + (up_to - below) * (pair.reward[outcome] + gamma * later), up_to
    return total


@inlined
def window_of(case: int) -> Any:
    return np.uint32(case) // np.uint32(WINDOW)  # here and above, an unsigned index saves Numba a test


class Switches(NamedTuple):
    periods: int
    gamma: float
    zero: bool  # an infeasible choice sets its entry to 0,
    penalty: bool  # or takes it one step toward 0
    multi_step: bool  # a target looks more than one step ahead,
    expected: bool  # or averages over the outcomes
    by_visits: bool  # the step size counts the entry's visits, not cases
    backward: bool  # a target uses the next row as just updated
    censor: bool  # a period that ends in Event or Death is not learned from


class World(NamedTuple):
    """What a case meets."""

    nodes: Array  # [node] NODE
    pairs: Array  # [node, option] PAIR
    weights: Array  # [period, k - 1] of the k-step return in a target


class Memory(NamedTuple):
    """What one seed carries from case to case."""

    rows: Array  # ROW: all the Q-tables, stacked
    path: Array  # [period] STEP, of the latest case
    windows: Array  # TALLY
    streams: Array  # [1] the random generator


Record = Any  # an element of one of those arrays, whose fields are attributes
NODE = np.dtype(
    [
        ("row", "u4"),  # among the rows of all the tables
        ("kept", "u4"),  # whether it follows Success
        ("feasible", "u4"),  # the set of options that the switching rule allows
        ("choices", "u4"),  # the set that a choice ranges over
        ("targets", "u4"),  # the set whose best enters a target
    ],
    align=True,
)
PAIR = np.dtype(
    [
        ("cumulative", "f8", (3,)),  # the chance of this outcome or an earlier one
        ("child", "u4"),  # the node after Failure; that after Success is the next
        ("reward", "f8", (4,)),  # by outcome
    ],
    align=True,
)
STEP = np.dtype(
    [
        ("node", "u4"),
        ("row", "u4"),
        ("option", "u4"),
        ("outcome", "u4"),
        ("reward", "f8"),
        ("value", "f8"),  # max Q(s, .) of the state in which it began
        ("returns", "f8", (MOST_STEPS,)),
    ],
    align=True,
)
TALLY = np.dtype([("discrepancy", "f8"), ("updates", "u4"), ("evaluations", "u4")], align=True)  # of a window
