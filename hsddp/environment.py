"""The model as a Gymnasium environment, with exact regret for any agent. It needs the extra `gym`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from hsddp import exact
from hsddp.hypertension.model import Model
from hsddp.plumbing.kinds import InputError
from hsddp.tree import EVENT, OUTCOMES, child


class HypertensionEnv(gymnasium.Env):
    """An episode is one patient's switching year; its rewards, undiscounted, sum to that patient's net benefit.

    An observation is a node of the tree (one more stands for the end), and an action is an index into
    `model.space.options`. A masked action leaves the patient where they are, with no reward.
    """

    def __init__(self, model: Model | None = None, **settings: Any) -> None:
        self.model = model.changed(**settings) if model else Model(**settings)
        self.shape, self.node = self.model.space.shape, 0
        self.end = len(self.shape.history)
        self.observation_space = gymnasium.spaces.Discrete(self.end + 1)
        self.action_space = gymnasium.spaces.Discrete(len(self.model.space.options))

    def _offered(self, node: int) -> dict[int, int]:
        return {int(self.shape.option[pair]): pair for pair in self.model.space.pairs(node)} if node < self.end else {}

    def action_masks(self, node: int | None = None) -> np.ndarray:
        """1 for each feasible action, here or at `node`."""
        mask = np.zeros(len(self.model.space.options), np.int8)
        mask[list(self._offered(self.node if node is None else node))] = 1
        return mask

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.node = 0
        return self.node, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        pair, reward, result = self._offered(self.node).get(int(action)), 0.0, "infeasible"
        if pair is not None:
            outcome = int(np.searchsorted(self.model.probability[pair, :3].cumsum(), self.np_random.random(), "right"))
            self.node = min(child(pair, outcome), self.end) if outcome < EVENT else self.end
            reward, result = float(self.model.reward[pair, outcome]), OUTCOMES[outcome]
        return self.node, reward, self.node == self.end, False, {"action_mask": self.action_masks(), "outcome": result}

    def regret(self, agent: Callable[[int, np.ndarray], int]) -> float:
        """The optimum less the exact net benefit of a deterministic `agent(observation, mask) -> action`."""

        def choose(node: int) -> int:
            offered, action = self._offered(node), int(agent(node, self.action_masks(node)))
            if action not in offered:
                raise InputError(
                    f"the agent chose action {action} at observation {node}, where only {list(offered)} are feasible"
                )
            return offered[action]

        value = exact.plan_value(self.model.follow(choose), self.model.probability, self.model.reward)
        return float(self.model.solve().regret(value))


gymnasium.register("hsddp/Hypertension-v0", f"{__name__}:HypertensionEnv", max_episode_steps=1000)
