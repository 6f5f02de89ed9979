"""Set the kernel up for a model, and run it over many seeds."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from functools import cache
from typing import Any

import numpy as np

from hsddp import exact
from hsddp import qlearning as kernel
from hsddp.hypertension.model import Model
from hsddp.methods import preset
from hsddp.plumbing import progress
from hsddp.plumbing.kinds import Number, present, read
from hsddp.results import Run, checkpoints
from hsddp.tree import FAILURE, SUCCESS, Shape, child

CHUNK = 100_000  # cases between looks at Ctrl-C


@cache
def _visit_steps(bits: int) -> np.ndarray:
    table = np.arange(2.0**bits)
    table[1:] **= kernel.VISITS_POWER  # in place, since it can take 64 MB
    return table


def _nodes(shape: Shape, settings: dict[str, Any]) -> np.ndarray:
    nodes, options = np.zeros(len(shape.history), kernel.NODE), np.arange(kernel.MOST_OPTIONS)
    nodes["row"] = np.arange(len(nodes)) if settings["rows"] == "drugs" else shape.history - 1
    nodes["kept"] = (shape.history % 2 == SUCCESS) & (shape.history > 1)
    nodes["kept_option"] = nodes["kept"] * shape.option[shape.parent]
    nodes["pair"] = -1
    nodes["pair"][shape.node, shape.option] = np.arange(len(shape.node))
    columns, feasible = options < np.repeat(shape.columns[:-1], np.diff(shape.first_node))[:, None], nodes["pair"] >= 0
    choice, target = (columns if settings[switch] == "columns" else feasible for switch in ("choice", "target"))
    nodes["choice"], nodes["target"] = choice @ 2**options, target @ 2**options
    nodes["either"] = nodes["choice"] | nodes["target"]
    nodes["offers"] = choice.sum(axis=1)
    return nodes


def _blend(periods: int, settings: dict[str, Any]) -> np.ndarray:
    horizon, k = np.minimum(settings["steps"], periods - np.arange(periods))[:, None], np.arange(1, 4)
    weights = (k <= horizon) / horizon if settings["lookahead"] == "mean" else (k == horizon) * 1.0
    return weights.view(kernel.BLEND).ravel()


class Learner:
    """The kernel, set up for one model and one setting of the switches."""

    def __init__(self, model: Model, settings: dict[str, Any]) -> None:
        shape, s = model.space.shape, settings
        self.model, self.settings = model, settings
        self.switches = kernel.Switches(
            zero_infeasible=s["infeasible"] == "zero",
            constant_exploration=s["exploration"] == "constant",
            expected_target=s["target"] == "expected",
            gamma=s["gamma"],
            step_by_cases=s["step_size"] == "cases",
            step_by_visits=s["step_size"] == "visits",
            backward=s["updates"] == "backward",
            censor=s["early_end"] == "censor",
        )
        pairs = np.empty(len(shape.node), kernel.PAIR)
        pairs["cumulative"] = np.ceil(kernel.SCALE * model.probability[:, :3].cumsum(axis=1))
        pairs["reward"] = model.reward
        pairs["option"], pairs["child"] = shape.option, child(np.arange(len(pairs)), FAILURE)
        steps = _visit_steps(min(s["cases"].bit_length(), 23) if self.switches.step_by_visits else 0)
        self.world = kernel.World(
            _blend(model.space.periods, s), _nodes(shape, s), pairs, model.probability, model.reward, steps
        )
        self.start = exact.largest_total(shape, model.reward) if s["start"] == "optimistic" else 0.0

    def memory(self, seed: int) -> kernel.Memory:
        """Fresh tables, and the generator `np.random.SFC64(seed)`."""
        rows = np.zeros(self.world.nodes["row"].max() + 1, kernel.ROW)
        rows["q"] = self.start
        windows = -(-self.settings["cases"] // kernel.WINDOW)
        return kernel.Memory(
            rows=rows,
            usual=self.world.pairs[self.model.space.shape.first_pair[:-1]],
            generator=np.random.SFC64(seed).state["state"]["state"].view(kernel.STREAM),
            discrepancy=np.zeros(windows),
            updates=np.zeros(windows, np.uint16),
            calls=np.zeros(1, np.int64),
        )

    def advance(self, memory: kernel.Memory, done: int, until: int) -> None:
        kernel.run_cases(self.world, memory, self.switches, done, until)


def learn(model: Model, *, threads: int | None = None, **parameters: Any) -> Run:
    """Run Q-learning: Q(s, a) += alpha (reward + gamma max Q(s', .) - Q(s, a)) for each period of each case.

    Keywords: `method` (thesis), `cases` (1,000,000), `steps`, `gamma`, `seed` (0), `seeds` (1), and any switch of
    `parameters.SWITCHES`. A seed's result is the same alone, in a batch and on any number of `threads`.
    """
    settings = preset(**present(parameters))
    threads = progress.cores() if threads is None else read("threads", threads, Number(1, 1024, whole=True))
    agent, stop = Learner(model, settings), threading.Event()
    seeds, marks = range(settings["seed"], settings["seed"] + settings["seeds"]), checkpoints(settings["cases"])
    plans = np.zeros((len(seeds), len(marks), 2**model.space.periods), np.int64)
    calls, done = np.zeros(plans.shape[:2], np.int64), np.zeros(len(seeds), np.int64)
    mDiscrepancy = np.empty((len(seeds), -(-settings["cases"] // kernel.WINDOW)))

    def run_seed(index: int) -> np.ndarray | None:
        memory = agent.memory(seeds[index])
        order = np.random.default_rng([seeds[index], 1]).permutation(len(model.space.options))  # breaks ties
        for mark, cases in enumerate(marks):
            while done[index] < cases and not stop.is_set():
                until = min(int(done[index]) + CHUNK, cases)
                agent.advance(memory, int(done[index]), until)
                done[index] = until
            plans[index, mark] = kernel.greedy_plan(agent.world, memory.rows, order)
            calls[index, mark] = memory.calls[0]
        mDiscrepancy[index] = memory.discrepancy / np.maximum(memory.updates, 1)
        return memory.rows["q"][:, : len(order)] if index == 0 else None

    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(run_seed, index) for index in range(len(seeds))]
        with progress.bar(len(seeds) * settings["cases"], "cases", unit_scale=True) as bar:
            while wait(futures, timeout=0.2).not_done:
                bar.update(int(done.sum()) - bar.n)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    q, *_ = (future.result() for future in futures)
    return Run(model, settings, q, agent.world.nodes["row"], plans, calls, mDiscrepancy)  # type: ignore[arg-type]
