"""Set the loop up for a tree. Most switches change only what the loop is given, and need no branch in it."""

from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np

from hsddp import qlearning
from hsddp.methods import MOST_STEPS, Schedule
from hsddp.plumbing.generator import seeded
from hsddp.plumbing.kinds import InputError
from hsddp.qlearning import Memory, Switches, World
from hsddp.qrows import ROW, as_sets
from hsddp.space import EVENT, FAILURE, Space
from hsddp.tree import Tree

CHUNK = 16_000  # cases between looks at Ctrl-C, and whose schedules are made at once: few enough to stay in cache
AHEAD = 32  # chunks, which last the loop some 30 ms


class Agent:
    """The loop with one tree and one setting of the switches. All seeds share it, each with its own memory."""

    def __init__(self, tree: Tree, settings: dict[str, Any]) -> None:
        self.settings, cases = settings, settings["cases"]
        self.tree = tree.unruled() if settings["infeasible"] == "end" else tree
        space, (probability, reward) = self.tree.space, experience(self.tree, settings["reward"])
        self.world = World(
            _nodes(space, settings), _pairs(space, probability, reward), _weights(space.periods, settings)
        )
        self.on = Switches(
            periods=tree.space.periods,
            zero=settings["infeasible"] == "zero",
            penalty=settings["infeasible"] == "penalty",
            expected=settings["target"] == "expected",
            gamma=settings["gamma"],
            by_visits=settings["count"] == "visits",
            multi_step=settings["steps"] > 1,
            backward=settings["updates"] == "backward",
            censor=settings["early_end"] == "censor",
        )
        self.exploration = _chunks("exploration", settings["exploration"], qlearning.EXPLORATION, cases)
        self.step_size = _chunks("step_size", settings["step_size"], qlearning.STEP_SIZE, cases)
        # An entry may have had any number of visits so far, so their step sizes are kept as they are reached.
        self.by_visits, self.tabulated = np.empty(cases if self.on.by_visits else 0), 0
        self.start = 0.0 if settings["start"] == "zero" else settings["start"]
        if self.start == "optimistic":
            self.start = _largest_total(space, reward)

    def memory(self, seed: int) -> Memory:
        """Fresh tables, and the seed's own stream of random numbers."""
        rows = np.zeros(self.world.nodes["row"].max() + 1, ROW)
        rows["q"] = self.start
        windows = np.zeros(-(-self.settings["cases"] // qlearning.WINDOW), qlearning.TALLY)
        return Memory(rows, np.zeros(self.on.periods + 1, qlearning.STEP), windows, seeded(seed))

    def advance(self, memory: Memory, done: int, until: int) -> int:
        """Learn from case `done` + 1 up to `until` or the end of a chunk, and give the number of cases done by then."""
        first = done - done % CHUNK
        part = slice(done - first, min(until - first, CHUNK))
        if self.tabulated <= first < len(self.by_visits):
            self.by_visits[first : first + CHUNK] = self.step_size(first)[: len(self.by_visits) - first]
            self.tabulated = max(self.tabulated, first + CHUNK)
        step_size = self.by_visits if self.on.by_visits else self.step_size(first)[part]
        qlearning.run_cases(self.world, memory, self.on, self.exploration(first)[part], step_size, done)
        return first + part.stop

    def look_ahead(self, done: int) -> None:
        """Make the schedules that come after case `done`, so that the loop need not wait for them."""
        for first in range(done - done % CHUNK, self.settings["cases"], CHUNK)[1:AHEAD]:
            self.exploration(first), self.step_size(first)


def row_of(space: Space, rows: str) -> np.ndarray:
    """[node]: its row among those of all the tables."""
    return np.arange(space.end) if rows == "drugs" else space.history


def _nodes(space: Space, settings: dict[str, Any]) -> np.ndarray:
    nodes = np.zeros(space.end, qlearning.NODE)
    nodes["row"], nodes["kept"] = row_of(space, settings["rows"]), space.kept
    nodes["feasible"] = as_sets(space.pair_at >= 0)
    columns = np.where(space.kept, nodes["feasible"], as_sets(space.columns)[space.period])
    nodes["choices"] = columns if settings["choice"] == "columns" else nodes["feasible"]
    nodes["targets"] = columns if settings["target"] == "columns" else nodes["feasible"]
    return nodes


def experience(tree: Tree, reading: str) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities that a case draws from and the rewards that it gets, under each reading of the chapter."""
    space, probability, reward = tree.space, tree.probability, tree.reward
    if reading != "drawn":
        # Only Failure or Success is drawn, if either can happen, and the reward is IR whichever it is.
        going_on = probability * (np.arange(4) < EVENT)
        total = going_on.sum(axis=1, keepdims=True)
        probability = np.divide(going_on, total, out=probability.copy(), where=total > 0)
        reward = tree.expected_reward[:, None]
    if reading == "weighted":
        cProb = np.ones(space.end + 1)
        for period in range(space.periods):
            now = space.period[space.node] == period
            cProb[space.child[now]] = cProb[space.node[now], None] * tree.probability[now]
        reward = reward * cProb[space.node, None]
    return probability, reward


def _pairs(space: Space, probability: np.ndarray, reward: np.ndarray) -> np.ndarray:
    """[node, option]"""
    pairs = np.empty(len(space.node), qlearning.PAIR)
    pairs["cumulative"] = probability[:, :-1].cumsum(axis=1)
    pairs["reward"], pairs["child"] = reward, space.child[:, FAILURE]
    return pairs.take(space.pair_at)


def _weights(periods: int, settings: dict[str, Any]) -> np.ndarray:
    """[period, k - 1]: the weight of the k-step return in a target. FR is first cut to the periods that remain."""
    horizon, k = np.minimum(settings["steps"], periods - np.arange(periods))[:, None], np.arange(1, MOST_STEPS + 1)
    return (k <= horizon) / horizon if settings["lookahead"] == "mean" else (k == horizon) * 1.0


def _largest_total(space: Space, reward: np.ndarray) -> float:
    """The largest total reward along any path, however unlikely."""
    ahead = np.zeros(space.end + 1)
    for _ in range(space.periods):  # each pass settles one more period, from the last
        ahead[:-1] = np.maximum.reduceat((reward + ahead[space.child]).max(axis=1), space.first_pair[:-1])
    return float(ahead[0])


def _chunks(name: str, schedule: Schedule, named: dict[str, Any], cases: int) -> Callable[[int], np.ndarray]:
    """A function that gives the schedule for the CHUNK values of n after `first`."""
    if isinstance(schedule, str):
        return lambda first: _named_chunk(name, named[schedule], first)
    if callable(schedule):  # called once, on every n, in case it looks at more than one at a time
        whole = _tabulate(name, schedule, 0, cases)
        return lambda first: whole[first : first + CHUNK]
    constant = np.full(CHUNK, schedule)
    return lambda first: constant


@lru_cache(maxsize=256)  # the chapter's million cases, for each named schedule
def _named_chunk(name: str, function: Callable, first: int) -> np.ndarray:
    return _tabulate(name, function, first, CHUNK)


def _tabulate(name: str, function: Callable, first: int, count: int) -> np.ndarray:
    values = np.empty(count)
    try:
        values[:] = function(np.arange(first + 1.0, first + count + 1))
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must take a NumPy array of n, and give a number for each: {error}") from error
    if not 0 <= values.min() <= values.max() <= 1:
        wrong = np.argmin((values >= 0) & (values <= 1))
        raise InputError(f"{name} must stay from 0 to 1, and is {values[wrong]:g} at n = {first + wrong + 1:,}")
    return values
