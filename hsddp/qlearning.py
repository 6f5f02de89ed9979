"""The chapter's learner: for each case, choose and observe in each period, and then update.

    Q(s, a) += alpha (r + gamma max Q(s', .) - Q(s, a))

This one loop runs every method: `on` holds its switches (see methods.py). Edit it freely; it is compiled again on
the next start. Inside it, `row` is a row of a Q-table, and `node`, `pair` and `step` are the records at the foot.
"""

from typing import Any

import numpy as np

from hsddp.plumbing.compiling import compiled, inlined
from hsddp.plumbing.generator import uniform
from hsddp.qrows import any_option, best_option, best_value, write
from hsddp.space import EVENT, MOST_OPTIONS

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
def run_cases(world: Any, memory: Any, on: Any, done: int, exploration: np.ndarray, step_size: np.ndarray) -> None:
    """Learn from one more case for each entry of `exploration`, after the `done` cases so far."""
    nodes, pairs = world
    rows, path, windows, streams = memory
    stream = streams[0]
    for case in range(len(exploration)):
        # Treat one patient.
        here, length = np.uint32(0), 0
        while here < len(nodes):
            node, step = nodes[here], path[length]
            row, coin, luck = rows[node.row], uniform(stream), uniform(stream)
            step.node, step.value = here, value(row, node)
            step.option = node.last if node.kept else choose(row, node, coin, exploration, step_size, case, on, stream)
            pair = pairs[np.uint32(node.pair[step.option])]
            step.outcome = observe(pair, luck)
            step.reward = pair.reward[step.outcome]
            here, length = pair.child[step.outcome], length + 1
        path[length].value = 0.0  # nothing follows the end
        window = windows[(done + case) // WINDOW]
        window.evaluations += length
        if on.censor and path[length - 1].outcome >= EVENT:
            length -= 1

        # Learn from that patient, last period first.
        for t in range(length - 1, -1, -1):
            step = path[t]
            node, option = nodes[step.node], step.option
            row = rows[node.row]
            if on.expected:
                target = expected_return(nodes, pairs[node.pair[option]], rows, step, path[t + 1], on.gamma)
            else:
                target = sampled_return(path, t, length, on)

            alpha = step_size[row.visits[option] if on.by_visits else case]
            delta = target - row.q[option]
            write(row, option, row.q[option] + alpha * delta)  # the update

            row.visits[option] += 1
            window.discrepancy += abs(delta)
            if on.backward:
                step.value = value(row, node)
        window.updates += length


@inlined
def choose(
    row: Any, node: Any, coin: float, exploration: np.ndarray, step_size: np.ndarray, case: int, on: Any, stream: Any
) -> int:
    """Be greedy or explore, as the coin falls. If the option is infeasible for this patient, toss again."""
    for _ in range(MOST_TOSSES):
        greedy = coin < 1 - exploration[case]
        option = best_option(row, node.choices, stream) if greedy else any_option(node.choices, stream)
        if node.pair[option] >= 0:
            return option
        if on.zero:
            write(row, option, 0.0)
        elif on.penalty:
            alpha = step_size[row.visits[option] if on.by_visits else case]
            write(row, option, row.q[option] - alpha * row.q[option])
        coin = uniform(stream)
    return best_option(row, node.feasible, stream)


@inlined
def observe(pair: Any, luck: float) -> int:
    """The outcome that a uniform number falls in: Failure, Success, Event or Death."""
    return (luck >= pair.cumulative[0]) + (luck >= pair.cumulative[1]) + (luck >= pair.cumulative[2])


@inlined
def value(row: Any, node: Any) -> float:
    """max Q(s, .). After Success there is no choice, so it is the value of the option that is kept."""
    return row.q[node.last] if node.kept else best_value(row, node.targets)


@inlined
def sampled_return(path: np.ndarray, t: int, length: int, on: Any) -> float:
    """The k-step return is k rewards, then the value of the state reached. Gives that for FR, or the mean up to it."""
    horizon = min(on.steps, on.periods - t)
    rewards, discount, k_step, total = 0.0, 1.0, 0.0, 0.0
    for k in range(horizon):
        if t + k < length:  # past the patient's last period, a longer return is the same
            rewards += discount * path[t + k].reward
            discount *= on.gamma
            k_step = rewards + discount * path[t + k + 1].value
        total += k_step
    return total / horizon if on.mean else k_step


@inlined
def expected_return(nodes: np.ndarray, pair: Any, rows: np.ndarray, step: Any, following: Any, gamma: float) -> float:
    """The one-step return's mean over all four outcomes. It reads the model's probabilities."""
    total = 0.0
    for outcome in range(4):
        later, child = 0.0, pair.child[outcome]
        if outcome == step.outcome:
            later = following.value
        elif child < len(nodes):
            later = value(rows[nodes[child].row], nodes[child])
        total += pair.probability[outcome] * (pair.reward[outcome] + gamma * later)
    return total


NODE = np.dtype(
    [
        ("row", "u4"),  # among the rows of all the tables
        ("kept", "u4"),  # whether it follows Success
        ("last", "u4"),  # the option given last
        ("feasible", "u4"),  # the set of options that the switching rule allows
        ("choices", "u4"),  # the set that a choice ranges over
        ("targets", "u4"),  # the set whose best enters a target
        ("pair", "i4", (MOST_OPTIONS,)),  # by option; -1 where it is infeasible
    ],
    align=True,
)
PAIR = np.dtype(  # each field is by outcome
    [("cumulative", "f8", (4,)), ("child", "u4", (4,)), ("reward", "f8", (4,)), ("probability", "f8", (4,))], align=True
)
STEP = np.dtype([("node", "u4"), ("option", "u4"), ("outcome", "u4"), ("reward", "f8"), ("value", "f8")], align=True)
TALLY = np.dtype([("discrepancy", "f8"), ("updates", "u4"), ("evaluations", "u4")], align=True)  # of a window
