"""A tree from a one-period function and a switching rule: any sequential drug problem."""

import copy
import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from hsddp import exact
from hsddp.plumbing.kinds import InputError, Number, read
from hsddp.space import EVENT, MOST_PERIODS, OUTCOMES, Rule, Space, parts
from hsddp.tree import COST, LIFE_YEARS, QALYS, Tree


class Outcome(NamedTuple):
    """One way for a period to end. Its amounts are already discounted, and `state` goes on to the next period."""

    probability: float
    cost: float = 0
    qalys: float = 0
    state: Any = None


def not_tried(tried: tuple[str, ...], option: str) -> bool:
    return option not in tried


class Problem(Tree):
    """A problem of your own, for `.solve()`, `hsddp.learn`, the searches and `ProblemEnv`.

    `step(state, option, period)` gives a dict from "Success", "Failure", "Event" and "Death" to an `Outcome`; any
    may be left out. Success keeps the option, Failure moves to the next line, and the other two end the path.
    `period` counts from 0, and the last period's amounts include the rest of life. `state` is your own.

    `allowed(tried, option)` is the switching rule, where `tried` is the tuple of lines so far. Printed results
    and figures carry the `name`.
    """

    def __init__(
        self,
        options: Sequence[str],
        periods: int,
        step: Callable[[Any, str, int], Mapping[str, Outcome]],
        state: Any = None,
        wtp: float = 30_000,
        allowed: Rule = not_tried,
        name: str = "",
    ) -> None:
        self.name = name
        wtp = read("wtp", wtp, Number(0, 1e9))
        space = Space(_names(options), read("periods", periods, Number(1, MOST_PERIODS, whole=True)), allowed)
        probability, payoff = np.zeros((len(space.node), 4)), np.zeros((len(space.node), 4, 3))
        payoff[..., LIFE_YEARS] = np.nan
        states = {0: state}
        for pair, node in enumerate(space.node.tolist()):
            if node not in states:  # an outcome that was left out: nobody gets here
                probability[pair, EVENT] = 1
                continue
            option = space.options[space.option[pair]]
            # A copy, so that a step that changes its state in place cannot change it for the other options.
            outcomes = step(copy.deepcopy(states[node]), option, int(space.period[node]))
            if fault := _fault(outcomes):
                raise InputError(f"step, giving {option} in history {space.label(node)}: {fault}")
            for name, outcome in outcomes.items():
                index = OUTCOMES.index(name)
                probability[pair, index] = outcome.probability
                payoff[pair, index, COST], payoff[pair, index, QALYS] = outcome.cost, outcome.qalys
                states[int(space.child[pair, index])] = outcome.state
        super().__init__(space, probability, payoff, wtp)

    @property
    def title(self) -> str:
        return self.name or super().title

    def __repr__(self) -> str:
        return f"{self.title}: {len(self.space):,} sequences"

    def solve(self) -> exact.Solution:
        """Value every sequence, and find the optimum that may adapt to the history of outcomes."""
        return exact.solve(self)


def _names(options: Sequence[str]) -> list[str]:
    names = list(options)
    if isinstance(options, str) or not all(
        isinstance(name, str) and name.strip() and ">" not in name for name in names
    ):
        raise InputError(f"options must be a list of names without >, not {options!r}")
    if len({tuple(parts(name)) for name in names}) < len(names):
        raise InputError(f"an option is given twice among {', '.join(names)}")
    return names


def _fault(outcomes: Any) -> str:
    """What is wrong with a step's result, if anything."""
    if not isinstance(outcomes, Mapping) or not all(isinstance(each, Outcome) for each in outcomes.values()):
        return f"it must return a dict of hsddp.Outcome, not {outcomes!r}"
    for name, outcome in outcomes.items():
        if name not in OUTCOMES:
            return f"{name!r} is not one of {', '.join(OUTCOMES)}"
        for field, value in zip(("probability", "cost", "qalys"), outcome, strict=False):
            if not (isinstance(value, Real) and math.isfinite(value)):
                return f"{name} has {field}={value!r}, which is not a finite number"
        if outcome.probability < -1e-12:  # 1 - a - b may be a rounding error below 0
            return f"{name} has a negative probability, {outcome.probability:g}"
    total = sum(outcome.probability for outcome in outcomes.values())
    return f"the probabilities sum to {total:.12g}, not 1" if abs(total - 1) > 1e-9 else ""
