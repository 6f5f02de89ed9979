"""Run the learner over many seeds, on all cores."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from typing import Any

import numpy as np

from hsddp.agent import Agent, row_of
from hsddp.methods import Schedule, preset
from hsddp.plumbing import progress
from hsddp.plumbing.kinds import InputError, Number, read
from hsddp.qlearning import WINDOW, Memory
from hsddp.results import Run, checkpoints
from hsddp.space import Space
from hsddp.tree import Tree


def learn(
    model: Tree,
    *,
    method: str | None = "thesis",
    cases: int | None = 1_000_000,
    seed: int | None = 0,
    seeds: int | None = 1,
    steps: int | None = None,
    gamma: float | None = None,
    exploration: Schedule | None = None,
    step_size: Schedule | None = None,
    count: str | None = None,
    start: str | float | None = None,
    threads: int | None = None,
    **switches: str | None,
) -> Run:
    """Q-learning on a `Model` or a `Problem`. The loop itself is in hsddp/qlearning.py.

    `method` is a preset of switches, and any that is given beats it. `steps` is the chapter's FR and `gamma` its DR.
    `exploration` (the chance of exploring) and `step_size` take a name, a number, or a function of a NumPy array of
    n = 1, 2, ... That n is the case. With `count="visits"`, as in `repaired`, the step size's n is the entry's visits.
    `start` is the tables' first value. The other switches are `rows`, `choice`, `infeasible`, `reward`, `target`,
    `lookahead`, `updates` and `early_end`: see docs/learners.md.

    A seed's result is the same alone, in a batch and on any number of `threads`.
    """
    if not isinstance(model, Tree):
        raise InputError(f"learn needs a Model or a Problem, not {type(model).__name__}")
    schedules = {"exploration": exploration, "step_size": step_size, "count": count, "start": start}
    settings = preset(
        method=method, cases=cases, seed=seed, seeds=seeds, steps=steps, gamma=gamma, **schedules, **switches
    )
    threads = progress.cores() if threads is None else read("threads", threads, Number(1, 1024, whole=True))
    return _run_seeds(model, settings, threads)


def greedy_plan(space: Space, q: np.ndarray, row: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The feasibility test: the best feasible option in each history. Of those that tie, the first in `order`."""

    def best_options(nodes: np.ndarray) -> np.ndarray:
        values = np.where(space.pair_at[nodes] >= 0, q[row[nodes], : len(order)], -np.inf)
        return order[values[:, order].argmax(axis=1)]

    return space.follow(best_options)


def _run_seeds(tree: Tree, settings: dict[str, Any], threads: int) -> Run:
    agent, space, stop = Agent(tree, settings), tree.space, threading.Event()
    seeds, marks = range(settings["seed"], settings["seed"] + settings["seeds"]), checkpoints(settings["cases"])
    row, done = row_of(space, settings["rows"]), [0] * len(seeds)
    plans = np.zeros((len(seeds), len(marks), 2**space.periods - 1), np.int32)
    evaluations = np.zeros((len(seeds), len(marks)), np.int64)
    mDiscrepancy = np.empty((len(seeds), -(-settings["cases"] // WINDOW)))

    def run_seed(index: int) -> Memory | None:
        memory = agent.memory(seeds[index])
        order = np.random.default_rng([seeds[index], 1]).permutation(len(space.options))
        for mark, cases in enumerate(marks):
            while done[index] < cases and not stop.is_set():
                done[index] = agent.advance(memory, done[index], cases)
            plans[index, mark] = greedy_plan(space, memory.rows["q"], row, order)
            evaluations[index, mark] = memory.windows["evaluations"].sum()
        if not np.isfinite(memory.rows["q"]).all():
            raise InputError(
                f"the Q-values of seed {seeds[index]} are not finite: has an edit made the update diverge?"
            )
        mDiscrepancy[index] = memory.windows["discrepancy"] / np.maximum(memory.windows["updates"], 1)
        return memory if index == 0 else None

    pool = ThreadPoolExecutor(threads)
    try:
        futures = [pool.submit(run_seed, index) for index in range(len(seeds))]
        with progress.bar(len(seeds) * settings["cases"], "cases", unit_scale=True) as bar:
            while wait(futures, timeout=0.01).not_done:
                agent.look_ahead(max(done))
                bar.update(sum(done) - bar.n)
    finally:
        stop.set()
        pool.shutdown(cancel_futures=True)
    first: Any = [future.result() for future in futures][0]  # noqa: RUF015 (any seed's error must surface)
    q = first.rows["q"][:, : len(space.options)]
    return Run(tree, settings, q, first.path, plans, evaluations, mDiscrepancy)
