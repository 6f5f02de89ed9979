"""A sequential drug problem as plain data. This is all that the solvers know."""

from functools import cached_property

import numpy as np
import pandas as pd

from hsddp.plumbing.kinds import InputError
from hsddp.space import EVENT, Space, histories_in

COST, QALYS, LIFE_YEARS = range(3)
AMOUNTS = ("cost", "qalys", "life_years")


class Tree:
    """For each pair of a `Space` and each of the four outcomes, a probability and a payoff.

    `probability` is [pair, outcome]. `payoff` is [pair, outcome, amount], discounted to the start: cost, QALYs and
    life years, which are NaN if unknown. `wtp` is the willingness to pay for a QALY.
    """

    def __init__(self, space: Space, probability: np.ndarray, payoff: np.ndarray, wtp: float) -> None:
        self.space, self.probability, self.payoff, self.wtp = space, probability, payoff, wtp

    @property
    def title(self) -> str:
        """What the tree describes. Figures carry it."""
        return f"A {self.space.periods}-period problem with {len(self.space.options)} options"

    @property
    def heading(self) -> str:
        """The title, and anything more that a printed result should say."""
        return self.title

    def net_benefit(self, amounts: np.ndarray) -> np.ndarray:
        """From amounts along the last axis."""
        return self.wtp * amounts[..., QALYS] - amounts[..., COST]

    @cached_property
    def reward(self) -> np.ndarray:
        """[pair, outcome]: the period's net benefit."""
        return self.net_benefit(self.payoff)

    @cached_property
    def expected_reward(self) -> np.ndarray:
        """[pair]: the chapter's IR."""
        return np.einsum("po,po->p", self.probability, self.reward)

    def reach(self, plan: np.ndarray) -> np.ndarray:
        """[history]: the share of patients who get there under a plan, or under each of an array of plans."""
        reach = np.ones(plan.shape)
        for period in range(self.space.periods - 1):
            now = histories_in(period)
            onward = reach[..., now, None] * self.probability[plan[..., now], :EVENT]
            reach[..., histories_in(period + 1)] = onward.reshape(*plan.shape[:-1], -1)
        return reach

    def value(self, plan: np.ndarray) -> np.ndarray:
        """The exact net benefit of a plan, or of each of an array of plans."""
        return (self.reach(plan) * self.expected_reward[plan]).sum(axis=-1)

    def describe(self, plan: np.ndarray) -> pd.DataFrame:
        """A plan's option in each history, and the share of patients who get there."""
        histories = pd.Index(self.space.histories[: len(plan)], name="history")
        return pd.DataFrame({"option": self.space.named(self.space.option[plan]), "reach": self.reach(plan)}, histories)

    def unruled(self) -> "Tree":
        """The same problem, where any option of the search space may follow a Failure."""
        raise InputError("infeasible=end needs a Model, which can value the options that its rules forbid")
