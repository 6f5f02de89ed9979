"""Any tree as a Gymnasium environment, with exact regret for any agent. It needs the extra `gym`."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np

from hsddp import exact
from hsddp.hypertension.model import Model
from hsddp.plumbing.kinds import InputError
from hsddp.space import DEATH, OUTCOMES
from hsddp.tree import Tree

MOST_STEPS = 1000  # an episode is cut short there, which only masked actions can bring about


class ProblemEnv(gymnasium.Env):
    """An episode is one patient's switching periods. Its rewards, undiscounted, sum to that patient's net benefit.

    An observation is a node of the tree (one more stands for the end), and an action is an index into
    `problem.space.options`. A masked action leaves the patient where they are, with no reward.
    """

    metadata = {"render_modes": ["ansi"], "render_fps": 1}  # noqa: RUF012

    def __init__(self, problem: Tree, render_mode: str | None = None) -> None:
        self.problem, self.space, self.node, self.steps = problem, problem.space, 0, 0
        # Libraries ask for "rgb_array" unbidden, and look at this attribute to see what they got.
        self.render_mode = render_mode if render_mode in self.metadata["render_modes"] else None
        self.observation_space = gymnasium.spaces.Discrete(self.space.end + 1)
        self.action_space = gymnasium.spaces.Discrete(len(self.space.options))

    def action_masks(self, node: int | None = None) -> np.ndarray:
        """1 for each feasible action, here or at `node`."""
        node = self.node if node is None else node
        if node == self.space.end:
            return np.zeros(len(self.space.options), np.int8)
        return (self.space.pair_at[node] >= 0).astype(np.int8)

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[int, dict]:
        super().reset(seed=seed)
        self.node = self.steps = 0
        return self.node, {"action_mask": self.action_masks()}

    def step(self, action: int) -> tuple[int, float, bool, bool, dict]:
        if not self.action_space.contains(action):
            raise InputError(f"an action is a whole number from 0 to {len(self.space.options) - 1}, not {action!r}")
        reward, result = 0.0, "infeasible"
        if self.action_masks()[action]:
            pair = self.space.pair_at[self.node, action]
            chances = self.problem.probability[pair, :DEATH].cumsum()
            outcome = int(np.searchsorted(chances, self.np_random.random(), "right"))
            self.node = int(self.space.child[pair, outcome])
            reward, result = float(self.problem.reward[pair, outcome]), OUTCOMES[outcome]
        self.steps += 1
        terminated, info = self.node == self.space.end, {"action_mask": self.action_masks(), "outcome": result}
        return self.node, reward, terminated, not terminated and self.steps >= MOST_STEPS, info

    def render(self) -> Any:
        return self.space.label(self.node) if self.render_mode else None

    def regret(self, agent: Callable[[int, np.ndarray], int]) -> float:
        """The optimum less the exact net benefit of a deterministic `agent(observation, mask) -> action`."""

        def choose(node: int) -> int:
            feasible = np.flatnonzero(self.action_masks(node)).tolist()
            if (action := int(agent(node, self.action_masks(node)))) not in feasible:
                raise InputError(
                    f"the agent chose action {action} at observation {node}, where only {feasible} are feasible"
                )
            return action

        plan = self.space.follow(lambda nodes: np.array([choose(node) for node in nodes.tolist()]))
        return float(exact.solve(self.problem).regret(self.problem.value(plan)))


class HypertensionEnv(ProblemEnv):
    """The same for the hypertension model. It takes a `Model`, or settings such as `age=70`, or both."""

    def __init__(self, model: Model | None = None, render_mode: str | None = None, **settings: Any) -> None:
        self.model = model.changed(**settings) if model else Model(**settings)
        super().__init__(self.model, render_mode)


gymnasium.register("hsddp/Hypertension-v0", f"{__name__}:HypertensionEnv", max_episode_steps=MOST_STEPS)
