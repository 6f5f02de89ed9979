"""The one Q-learning kernel. Every method is a setting of its switches (see `parameters.SWITCHES`).

Two things make it fast. NumPy's SFC64 generator is written inline, and gives NumPy's very stream. And each row
remembers its leader and a bound on its rivals, so that it is searched only when the lead may have changed.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numba.cpython.unsafe import numbers

from hsddp.exact import backup
from hsddp.inputs.schema import MOST_CLASSES
from hsddp.plumbing.compiling import compiled, inlined
from hsddp.tree import EVENT

trailing_zeros: Any = numbers.trailing_zeros

SCALE = 2.0**53  # random numbers and probabilities are compared as whole numbers, which is quicker and the same
WINDOW = 100  # cases in each mean of mDiscrepancy
VISITS_POWER = -0.8
MOST_OPTIONS = sum(math.comb(MOST_CLASSES, size) for size in (1, 2, 3))

# A set of options is an integer with a bit for each.
NODE = np.dtype(
    [
        ("row", "u4"),  # among the rows of all the tables
        ("choice", "u4"),  # the set that a choice ranges over
        ("target", "u4"),  # the set whose best enters a target
        ("either", "u4"),  # their union
        ("kept", "u4"),  # 1 after Success, and then:
        ("kept_option", "u4"),
        ("offers", "u4"),  # how many options `choice` holds
        ("pair", "i4", (MOST_OPTIONS,)),  # by option; -1 where it is infeasible
    ],
    align=True,
)
PAIR = np.dtype([("option", "u4"), ("child", "u4"), ("cumulative", "i8", (3,)), ("reward", "f8", (4,))], align=True)
ROW = np.dtype(
    [
        ("leader", "u4"),
        ("scope", "u4"),  # the set that was last searched
        ("rival", "f8"),  # no other option in it has a higher value than this
        ("q", "f8", (MOST_OPTIONS,)),
        ("visits", "u4", (MOST_OPTIONS,)),
    ],
    align=True,
)
BLEND = np.dtype([("one", "f8"), ("two", "f8"), ("three", "f8")], align=True)
STREAM = np.dtype([(word, "u8") for word in ("a", "b", "c", "counter")], align=True)
VISIT = np.dtype(
    [("node", "u4"), ("row", "u4"), ("option", "u4"), ("unusual", "u4"), ("value", "f8"), ("reward", "f8")], align=True
)


class Switches(NamedTuple):
    zero_infeasible: bool
    constant_exploration: bool
    expected_target: bool
    gamma: float
    step_by_cases: bool
    step_by_visits: bool
    backward: bool
    censor: bool


class World(NamedTuple):
    """What a case meets. Nodes and pairs are those of `space.Shape`."""

    blend: np.ndarray  # [period] the weights of the one-, two- and three-step returns in a target
    nodes: np.ndarray
    pairs: np.ndarray
    probability: np.ndarray  # [pair, outcome]
    reward: np.ndarray  # [pair, outcome]
    visit_step: np.ndarray  # [visits] ** VISITS_POWER, for as many as are tabulated


class Memory(NamedTuple):
    """What a learner carries from case to case."""

    rows: np.ndarray
    usual: np.ndarray  # [node] a copy of the PAIR that was last its greedy choice
    generator: np.ndarray  # [1] a STREAM
    discrepancy: np.ndarray  # [window] the sum of |target - old value|
    updates: np.ndarray  # [window] how many terms that sum has
    calls: np.ndarray  # [1] one-period evaluations so far


@inlined
def draw(stream: Any) -> Any:
    """The stream's next number in [0, 1), times SCALE."""
    word = stream.a + stream.b + stream.counter
    stream.a = stream.b ^ (stream.b >> np.uint64(11))
    stream.b = stream.c + (stream.c << np.uint64(3))
    stream.c = ((stream.c << np.uint64(24)) | (stream.c >> np.uint64(40))) + word
    stream.counter += np.uint64(1)
    return np.int64(word >> np.uint64(11))


@inlined
def leads(row: Any, among: int) -> bool:
    """Whether the row's leader is known, without a search, to be the one best option of the set `among`."""
    return (among & ~row.scope == 0) & (among >> row.leader & 1 == 1) & (row.q[row.leader] > row.rival)


@compiled
def search(row: Any, among: int) -> None:
    top = rival = -np.inf
    leader, left = np.uint32(0), np.int64(among)
    while left:
        option, left = np.uint32(trailing_zeros(left)), left & (left - 1)
        leader = option if row.q[option] > top else leader
        top, rival = max(top, row.q[option]), max(rival, min(top, row.q[option]))
    row.leader, row.rival, row.scope = leader, rival, among


@inlined
def best_value(row: Any, node: Any) -> float:
    """What a target takes from the row of the next node."""
    if not (node.kept | leads(row, node.target)):
        search(row, node.target)
    return row.q[np.uint32(node.kept_option | (node.kept - 1) & row.leader)]  # a branch here would be a coin toss


@inlined
def node_value(world: World, rows: np.ndarray, index: int) -> float:
    if index >= len(world.nodes):
        return 0.0
    node = world.nodes[np.uint32(index)]
    return best_value(rows[node.row], node)


@inlined
def note_rival(row: Any, option: int) -> None:
    """Keep the row's bound true after a change to this option's value."""
    row.rival = max(row.rival, -np.inf if option == row.leader else row.q[option])


@inlined
def any_of(options: int, count: int, stream: Any) -> Any:
    """One of a set of `count` options, at random."""
    for _ in range(int(draw(stream) / SCALE * count)):
        options &= options - 1
    return np.uint32(trailing_zeros(options))


@compiled
def choose(row: Any, node: Any, coin: int, n: int, least: int, most: int, zeroing: bool, stream: Any) -> int:
    """Toss the coin until it yields a feasible option. Ties break at random."""
    while True:
        if coin < least or (coin < most and coin < SCALE * greedy_probability(n)):
            if not leads(row, node.choice):
                search(row, node.choice)
            option = row.leader
            if row.q[option] == row.rival:
                ties, count = 0, 0
                for each in range(MOST_OPTIONS):
                    if node.choice >> each & 1 and row.q[each] == row.rival:
                        ties, count = ties | 1 << each, count + 1
                option = any_of(ties, count, stream)
        else:
            option = any_of(np.int64(node.choice), node.offers, stream)
        if node.pair[option] >= 0:
            return option
        if zeroing:
            row.q[option] = 0.0
            note_rival(row, option)
        coin = draw(stream)


@inlined
def greedy_probability(n: int) -> float:
    """The chapter's epsilon: the probability of acting greedily in case n."""
    return 1 - 1 / math.log(n + 2)


@inlined
def step_size(n: int) -> float:
    """The chapter's alpha."""
    return 1 / math.sqrt(n + 2)


@inlined
def expected_target(world: World, rows: np.ndarray, pair: int, gamma: float, met: int, value_met: float) -> float:
    """The one-step return's expectation over the four outcomes. The node that the case `met` has its value at hand."""
    failed = value_met if met == 2 * pair + 1 else node_value(world, rows, 2 * pair + 1)
    succeeded = value_met if met == 2 * pair + 2 else node_value(world, rows, 2 * pair + 2)
    return backup(world.probability, world.reward, pair, gamma * failed, gamma * succeeded)


@compiled
def run_cases(world: World, memory: Memory, on: Switches, done: int, until: int) -> None:
    """Learn from cases n = done + 1 to `until`."""
    rows, usual, path = memory.rows, memory.usual, np.zeros(len(world.blend), VISIT)
    stream = memory.generator[0]
    for window in range(done // WINDOW, (until - 1) // WINDOW + 1):
        # Bounds on the chance of being greedy, so that a logarithm is needed only for a coin between them.
        least = math.ceil(SCALE * greedy_probability(window * WINDOW + 1))
        most = math.ceil(SCALE * greedy_probability((window + 1) * WINDOW))
        if on.constant_exploration:
            least = most = int(SCALE / 2)
        discrepancy, updates, calls = 0.0, 0, 0
        for n in range(max(done, window * WINDOW) + 1, min(until, (window + 1) * WINDOW) + 1):
            # One patient's path. A row's value is read on arrival, before any zeroing can change it.
            index, length, outcome = np.uint32(0), 0, 0
            while length < len(world.blend) and outcome < EVENT:
                node, visit = world.nodes[index], path[np.uint32(length)]
                row = rows[node.row]
                coin, u, pair = draw(stream), draw(stream), usual[index]
                visit.value = row.q[pair.option]
                clear = (pair.option == row.leader) & (node.either & ~row.scope == 0) & (visit.value > row.rival)
                visit.unusual = False
                if not node.kept | (clear & (coin < least)):  # else the node's usual choice stands
                    visit.unusual = True
                    visit.value = best_value(row, node)
                    option = choose(row, node, coin, n, least, most, on.zero_infeasible, stream)
                    pair = world.pairs[np.uint32(node.pair[option])]
                    if option == row.leader:
                        usual[index] = pair
                outcome = (u >= pair.cumulative[0]) + (u >= pair.cumulative[1]) + (u >= pair.cumulative[2])
                visit.node, visit.row, visit.option, visit.reward = index, node.row, pair.option, pair.reward[outcome]
                index, length = np.uint32(pair.child + outcome), length + 1
            calls += length
            later = 0.0
            if on.censor and outcome >= EVENT:
                length -= 1
                later = path[length].value

            # Its updates, last period first. The k-step return is the reward plus the next (k - 1)-step return.
            step, one, two = step_size(n) if on.step_by_cases else 1.0, later, later
            for t in range(length - 1, -1, -1):
                visit, blend = path[np.uint32(t)], world.blend[np.uint32(t)]
                row, option, reward = rows[visit.row], visit.option, visit.reward
                one, two, three = reward + on.gamma * later, reward + on.gamma * one, reward + on.gamma * two
                target = blend.one * one + blend.two * two + blend.three * three
                if on.expected_target:
                    met = path[t + 1].node if t + 1 < length else 0
                    target = expected_target(world, rows, world.nodes[visit.node].pair[option], on.gamma, met, later)
                if on.step_by_visits:
                    visits = row.visits[option] = np.uint32(row.visits[option] + 1)
                    step = world.visit_step[visits] if visits < len(world.visit_step) else visits**VISITS_POWER
                error = target - row.q[option]
                row.q[option] += step * error
                if visit.unusual:
                    note_rival(row, option)
                discrepancy += abs(error)
                later = best_value(row, world.nodes[visit.node]) if on.backward else visit.value
            updates += length
        memory.discrepancy[window] += discrepancy
        memory.updates[window] += updates
        memory.calls[0] += calls


@compiled
def greedy_plan(world: World, rows: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The best feasible pair in each outcome history. Of options that tie, the first in `order`."""
    plan = np.zeros(1 << len(world.blend), np.int64)
    for history in range(1, len(plan)):
        node, top = world.nodes[2 * plan[history // 2] + 1 + history % 2 if history > 1 else 0], -np.inf
        for option in order:
            if node.pair[option] >= 0 and rows[node.row].q[option] > top:
                top, plan[history] = rows[node.row].q[option], node.pair[option]
    return plan
