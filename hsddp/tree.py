"""Options, health spaces, switching rules and policies: the shape of the decision tree.

A node is all that a patient has been given, with how each quarter ended. A pair is a node and an option that is
feasible there. Both are numbered period by period, and within a period in lexicographic order of their histories.
"""

from functools import cached_property, lru_cache
from itertools import combinations, pairwise, product
from typing import Any, NamedTuple

import numpy as np

from hsddp.plumbing.kinds import InputError, Number, fold, read, unknown

FAILURE, SUCCESS, EVENT, DEATH = range(4)
OUTCOMES = ("Failure", "Success", "Event", "Death")


class Shape(NamedTuple):
    """The tree as flat arrays."""

    members: np.ndarray  # [option, class] whether the option holds the class
    columns: np.ndarray  # [period] size of the search space
    first_node: np.ndarray  # [period], with one more entry for the end
    first_pair: np.ndarray  # [node], likewise: a node's pairs lie together
    parent: np.ndarray  # [node] the pair that leads here
    history: np.ndarray  # [node] outcome history in binary: 1, then 0 for each Failure and 1 for each Success
    streak: np.ndarray  # [node] quarters on the last option, that which led here included
    node: np.ndarray  # [pair]
    option: np.ndarray  # [pair]
    line: np.ndarray  # [pair] the pair that gives the same lines so far, after nothing but Failures
    paths: np.ndarray  # [policy, line] the pairs of a sequence that fails every time


@lru_cache(maxsize=4)
def grow(classes: int, periods: int) -> Shape:
    """Build the tree. The children of pair i are the nodes 2i + 1 (Failure) and 2i + 2 (Success)."""
    options = [chosen for size in (1, 2, 3) for chosen in combinations(range(classes), size)]
    members = np.array([[each in chosen for each in range(classes)] for chosen in options])
    size = members.sum(axis=1)
    used = np.zeros((1, len(options)), bool)
    last, streak, history, parent = np.array([-1]), np.array([0]), np.array([1]), np.array([0])
    first_node, pairs, levels = [0], 0, []
    for period in range(periods):
        # The switching rules: start with a single, never return, and give a triple only after some pair.
        largest = np.where((used & (size == 2)).any(axis=1), 3, min(period + 1, 2))
        switch = ~used & (size <= largest[:, None])
        keep = np.arange(len(options)) == last[:, None]
        kept = (history % 2 == SUCCESS) & (period > 0)
        node, option = np.nonzero(np.where(kept[:, None], keep, switch))
        levels.append((parent, history, streak, first_node[-1] + node, option))
        first_node.append(first_node[-1] + len(history))
        if period + 1 < periods:
            used = np.repeat(used[node] | np.eye(len(options), dtype=bool)[option], 2, axis=0)
            streak = np.repeat(np.where(kept[node], streak[node], 0) + 1, 2)
            history = (2 * history[node, None] + [FAILURE, SUCCESS]).ravel()
            last, parent = np.repeat(option, 2), np.repeat(pairs + np.arange(len(node)), 2)
            pairs += len(node)
    parent, history, streak, node, option = (np.concatenate(part) for part in zip(*levels, strict=True))
    first_pair = np.searchsorted(node, np.arange(first_node[-1] + 1))
    line = np.arange(len(node))
    for start, end in pairwise(first_pair[first_node[1:]]):
        at = node[start:end]
        before = line[parent[at]]
        switched = history[at] % 2 == FAILURE
        before[switched] = first_pair[child(before[switched], FAILURE)] + (line[start:end] - first_pair[at])[switched]
        line[start:end] = before
    paths = [np.flatnonzero(history[node] == 2 ** (periods - 1))]
    while len(paths) < periods:
        paths.insert(0, parent[node[paths[0]]])
    columns = [(size <= period + 1).sum() for period in range(periods + 1)]
    indices = columns, first_node, first_pair, parent, history, streak, node, option, line, np.stack(paths, 1)
    return Shape(members, *(np.array(each, np.uint32) for each in indices))  # unsigned indices compile to less


def child(pair: Any, outcome: int) -> Any:
    return 2 * pair + 1 + outcome


class Space:
    """The tree with its names. Policies are numbered from 1, as in the thesis; options are indices from 0."""

    def __init__(self, classes: list[str], periods: int) -> None:
        self.classes, self.periods = classes, periods
        self.shape = grow(len(classes), periods)
        self.options = ["+".join(np.array(classes)[holds]) for holds in self.shape.members]

    def __len__(self) -> int:
        return len(self.shape.paths)

    @property
    def health_spaces(self) -> list[list[tuple[int, ...]]]:
        """HS1, HS2, ...: every outcome history, where 1 is Failure and 2 is Success."""
        return [[(1, *rest) for rest in product((1, 2), repeat=period)] for period in range(self.periods + 1)]

    @property
    def search_spaces(self) -> list[list[str]]:
        """SS1, SS2, ...: the options of each period, before a patient's own history rules some out."""
        return [self.options[:count] for count in self.shape.columns]

    @cached_property
    def policies(self) -> np.ndarray:
        """[policy - 1, line]: the option of each line."""
        return self.shape.option[self.shape.paths]

    @cached_property
    def sequences(self) -> list[str]:
        return [" > ".join(lines) for lines in np.array(self.options, object)[self.policies].tolist()]

    @cached_property
    def first_lines(self) -> np.ndarray:
        return np.array(self.options, object)[self.policies[:, 0]]

    def label(self, node: int) -> str:
        """A node's outcome history, and the options that led to it."""
        outcomes, drugs = history_label(self.shape.history[node]), list[str]()
        while node:
            drugs.insert(0, self.options[self.shape.option[self.shape.parent[node]]])
            node = self.shape.node[self.shape.parent[node]]
        return f"{outcomes} after {' > '.join(drugs)}" if drugs else outcomes

    def pairs(self, node: int) -> range:
        return range(self.shape.first_pair[node], self.shape.first_pair[node + 1])

    def pair(self, node: int, option: str) -> int:
        """The pair that gives `option` at `node`. Its classes may be in any order and case."""
        offered = {self.options[self.shape.option[pair]]: pair for pair in self.pairs(node)}
        for name, pair in offered.items():
            if sorted(map(fold, name.split("+"))) == sorted(map(fold, str(option).split("+"))):
                return pair
        raise unknown("or infeasible option", str(option).strip(), offered)

    def number(self, policy: int | str) -> int:
        """The number of a policy that is given by its number or by its sequence."""
        if ">" not in str(policy) and str(policy).strip().lstrip("-")[:1].isdigit() and policy not in self.classes:
            return read("policy", policy, Number(1, len(self), whole=True))
        lines, node = str(policy).split(">"), 0
        if len(lines) != self.periods:
            raise InputError(
                f"a policy is a number or {self.periods} lines, in quotes like {self.sequences[0]!r}, not {policy!r}"
            )
        for line in lines:
            pair = self.pair(node, line)
            node = child(pair, FAILURE)
        return int(np.searchsorted(self.shape.paths[:, -1], pair)) + 1

    def plan(self, policy: int | str) -> np.ndarray:
        """The pair that a sequence takes in each outcome history, indexed as `Shape.history` (0 is unused)."""
        pairs = np.flatnonzero(np.isin(self.shape.line, self.shape.paths[self.number(policy) - 1]))
        return np.array([0, *pairs[np.argsort(self.shape.history[self.shape.node[pairs]])]])


def history_label(history: int) -> str:
    """The chapter's form of an outcome history: 1,1,2 for the start, a Failure and a Success."""
    return ",".join(["1", *(str(int(bit) + 1) for bit in f"{history:b}"[1:])])
