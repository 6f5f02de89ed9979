"""The shape of a sequential drug problem: every history that a switching rule allows.

Success keeps an option, Failure moves to the next *line*, and an Event or Death ends the path. A *node* is all that
a patient has been given, with how each period ended. A *pair* is a node and an option that is feasible there. Both
are numbered period by period. A *history* is a node's outcomes alone: 0 is the start, 1 and 2 follow it, and so on.
"""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from itertools import product

import numpy as np

from hsddp.plumbing.kinds import InputError, Number, fold, read, unknown

FAILURE, SUCCESS, EVENT, DEATH = range(4)
OUTCOMES = ("Failure", "Success", "Event", "Death")
MOST_OPTIONS, MOST_PERIODS, MOST_PAIRS = 32, 10, 2_000_000

Rule = Callable[[tuple[str, ...], str], bool]  # (the lines tried so far, an option): may it be the next line?


def _openings(options: Sequence[str], periods: int, allowed: Rule) -> tuple[np.ndarray, np.ndarray]:
    """Every way to begin a sequence, shortest first: the opening that each extends, and by which option.

    Opening 0 is the empty one.
    """
    lines: list[tuple[str, ...]] = [()]
    extends, option, pairs = [-1], [-1], 0
    for opening, tried in enumerate(lines):  # the list grows as it is read
        if len(tried) == periods:
            break
        feasible = [index for index, name in enumerate(options) if allowed(tried, name)]
        if not feasible:
            history = f"after {' > '.join(tried)}" if tried else "to start with"
            raise InputError(f"the switching rule leaves no option {history}: allow one, or use fewer periods")
        pairs += len(feasible) * math.comb(periods, len(tried) + 1)  # Successes can fall in that many ways
        if pairs > MOST_PAIRS:
            raise InputError(f"the tree is past the limit of {MOST_PAIRS:,} pairs: use fewer options or periods")
        extends += [opening] * len(feasible)
        option += feasible
        if len(tried) + 1 < periods:
            lines += [(*tried, options[index]) for index in feasible]
    return np.array(extends), np.array(option)


def histories_in(period: int) -> slice:
    return slice(2**period - 1, 2 ** (period + 1) - 1)


class Space:
    """The nodes and pairs as flat arrays. Policies are numbered from 1, as in the thesis; all else counts from 0.

    `from_period` says when each option joins the search space. By default all are in it from the start.
    """

    def __init__(self, options: Sequence[str], periods: int, allowed: Rule, from_period: Sequence[int] = (0,)) -> None:
        if not 0 < len(options) <= MOST_OPTIONS:
            raise InputError(f"there are {len(options)} options, and there must be from 1 to {MOST_OPTIONS}")
        self.options, self.periods = list(options), periods
        self.columns = np.arange(periods + 1)[:, None] >= np.resize(from_period, len(options))  # [period, option]
        extends, last_option = _openings(options, periods, allowed)
        self.openings = len(extends)

        nodes, pairs = [], []
        tried, history = np.array([0]), np.array([0])  # of each node in the period
        for period in range(periods):
            kept = (history > 0) & (history % 2 == 0)
            first, end = np.searchsorted(extends, [tried, tried + 1])
            first, count = np.where(kept, tried, first), np.where(kept, 1, end - first)
            opening = np.repeat(first - count.cumsum() + count, count) + np.arange(count.sum())
            nodes.append((np.full_like(history, period), history, kept, count))
            pairs.append(opening)
            tried = np.repeat(opening, 2)
            history = (2 * np.repeat(history, count)[:, None] + [1, 2]).ravel()

        # By node: its period, its history, whether it follows Success, and where its pairs start.
        self.period, self.history, self.kept, count = map(np.concatenate, zip(*nodes, strict=True))
        self.first_pair = np.r_[0, count.cumsum()]
        self.end = len(count)  # stands for the node after a path's last
        self.parent = np.arange(-1, self.end - 1) // 2  # the pair that leads here; -1 at the start

        # By pair: its node, the lines so far, its option, and the node that each outcome leads to.
        self.node = np.repeat(np.arange(self.end), count)
        self.opening = np.concatenate(pairs)
        self.option = last_option[self.opening]
        self.child = np.full((len(self.node), 4), self.end)
        self.child[: self.end // 2, :EVENT] = np.arange(1, self.end).reshape(-1, 2)

        # By policy and line: its opening so far, and its option. Sequences that repeat a line are numbered last.
        paths = [np.arange(extends[-1] + 1, len(extends))]
        while len(paths) < periods:
            paths.insert(0, extends[paths[0]])
        lexical = np.stack(paths, axis=1)
        repeats = (np.diff(last_option[lexical]) == 0).any(axis=1)
        self.paths = lexical[np.argsort(repeats, kind="stable")]
        self.policies = last_option[self.paths]
        for name in ("first_pair", "node", "opening", "child", "paths"):  # unsigned indices compile to less
            setattr(self, name, getattr(self, name).astype(np.uint32))

    def __len__(self) -> int:
        return len(self.policies)

    @property
    def health_spaces(self) -> list[list[tuple[int, ...]]]:
        """HS1, HS2, ...: every history in the chapter's form, which is 1 and then 1 for Failure, 2 for Success."""
        return [[(1, *rest) for rest in product((1, 2), repeat=period)] for period in range(self.periods + 1)]

    @property
    def search_spaces(self) -> list[list[str]]:
        """SS1, SS2, ...: the options of each period, before a patient's own history rules some out."""
        return [self.named(columns).tolist() for columns in self.columns]

    @cached_property
    def histories(self) -> list[str]:
        """The label of each history, such as 1,1,2."""
        return [",".join(map(str, state)) for states in self.health_spaces for state in states]

    @cached_property
    def sequences(self) -> list[str]:
        return [" > ".join(lines) for lines in self.named(self.policies).tolist()]

    @cached_property
    def pair_at(self) -> np.ndarray:
        """[node, option]: their pair, or -1 where the option is infeasible."""
        table = np.full((self.end, len(self.options)), -1, np.int32)
        table[self.node, self.option] = np.arange(len(self.node))
        return table

    def named(self, options: np.ndarray) -> np.ndarray:
        return np.array(self.options, object)[options]

    def label(self, node: int) -> str:
        """A node's history, and the options that led to it."""
        if node == self.end:
            return "the end"
        history, given = self.histories[self.history[node]], list[str]()
        while node:
            given.insert(0, self.options[self.option[self.parent[node]]])
            node = self.node[self.parent[node]]
        return f"{history} after {' > '.join(given)}" if given else history

    def pair(self, node: int, option: str) -> int:
        """The pair that gives `option` at `node`. The parts of a combination may be in any order and case."""
        offered = {name: int(pair) for name, pair in zip(self.options, self.pair_at[node], strict=True) if pair >= 0}
        for name, pair in offered.items():
            if parts(name) == parts(str(option)):
                return pair
        raise unknown("or infeasible option", str(option).strip(), offered)

    def number(self, policy: int | str) -> int:
        """The number of a policy that is given by its number or by its sequence."""
        lines, node = str(policy).split(">"), 0
        if len(lines) == 1 and lines[0].strip(" -")[:1].isdigit() and policy not in self.options:
            return read("policy", policy, Number(1, len(self), whole=True))
        if len(lines) != self.periods:
            example = self.sequences[0]
            raise InputError(
                f"a policy is a number or {self.periods} lines, in quotes like {example!r}, not {policy!r}"
            )
        for line in lines:
            pair = self.pair(node, line)
            node = self.child[pair, FAILURE]
        return int(np.argmax(self.paths[:, -1] == self.opening[pair])) + 1

    def follow(self, choose: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """A *plan* is the pair taken in each history. This gives that of `choose`, from nodes to their options."""
        plan, nodes = [], np.array([0])
        for _ in range(self.periods):
            plan.append(self.pair_at[nodes, choose(nodes)])
            nodes = self.child[plan[-1], :EVENT].ravel()
        return np.concatenate(plan)

    def plan(self, policy: int | str) -> np.ndarray:
        """The plan of a sequence: in each history, the line after as many as have failed."""
        failures = np.array([label.count("1") - 1 for label in self.histories])
        lines = self.policies[self.number(policy) - 1]
        return self.follow(lambda nodes: lines[failures[self.history[nodes]]])


def parts(option: str) -> list[str]:
    """What makes two spellings the same option."""
    return sorted(map(fold, option.split("+")))
