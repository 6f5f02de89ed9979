"""Q-learning on a model, over many seeds, always measured against the exact optimum."""

import threading
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from hsddp import exact, kernel, progress
from hsddp.model import Model
from hsddp.parameters import Number, learner, present, read
from hsddp.space import FAILURE, SUCCESS, Shape, child, history_label

CHUNK = 100_000  # cases between looks at Ctrl-C


def checkpoints(cases: int) -> list[int]:
    """1,000, 2,000, 5,000, 10,000, ... and the last case."""
    return [n for power in range(3, 9) for digit in (1, 2, 5) if (n := digit * 10**power) < cases] + [cases]


@cache
def _visit_steps(bits: int) -> np.ndarray:
    return np.maximum(np.arange(2.0**bits), 1) ** kernel.VISITS_POWER


def _rows(shape: Shape, settings: dict[str, Any]) -> np.ndarray:
    return np.arange(len(shape.history)) if settings["rows"] == "drugs" else shape.history - 1


def _nodes(shape: Shape, settings: dict[str, Any]) -> np.ndarray:
    nodes, options = np.zeros(len(shape.history), kernel.NODE), np.arange(kernel.MOST_OPTIONS)
    nodes["row"] = _rows(shape, settings)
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
        pairs["cumulative"], pairs["reward"] = (
            np.ceil(kernel.SCALE * model.probability[:, :3].cumsum(axis=1)),
            model.reward,
        )
        pairs["option"], pairs["child"] = shape.option, child(np.arange(len(pairs)), FAILURE)
        steps = _visit_steps(min(s["cases"].bit_length(), 24) if self.switches.step_by_visits else 0)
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


def learn(model: Model, *, threads: int | None = None, **parameters: Any) -> "Run":
    """Run Q-learning: Q(s, a) += alpha (reward + gamma max Q(s', .) - Q(s, a)) for each period of each case.

    Keywords: `method` (thesis), `cases` (1,000,000), `steps`, `gamma`, `seed` (0), `seeds` (1), and any switch of
    `parameters.SWITCHES`. A seed's result is the same alone, in a batch and on any number of `threads`.
    """
    settings = learner(**present(parameters))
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
            plans[index, mark], calls[index, mark] = (
                kernel.greedy_plan(agent.world, memory.rows, order),
                memory.calls[0],
            )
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
    return Run(model, settings, q, plans, calls, mDiscrepancy)  # type: ignore[arg-type]


@dataclass(frozen=True, repr=False)
class Run:
    """What was learned. `Q`, `OptSeq`, `MaxV` and `policy` are the first seed's; the rest covers every seed."""

    model: Model
    settings: dict[str, Any]
    q: np.ndarray  # [row, option]
    plans: np.ndarray  # [seed, checkpoint, outcome history] the pair taken
    calls: np.ndarray  # [seed, checkpoint] one-period evaluations so far
    mDiscrepancy: np.ndarray  # [seed, window of 100 cases]

    @property
    def is_yardstick(self) -> bool:
        """Whether the learner read the model's probabilities."""
        return self.settings["target"] == "expected"

    @cached_property
    def optimum(self) -> float:
        return self.model.solve().optimum

    @cached_property
    def history(self) -> pd.DataFrame:
        """A row for each seed at each checkpoint: what a run of that many cases would have ended with."""
        model, marks, periods = self.model, checkpoints(self.settings["cases"]), self.model.space.periods
        plans = self.plans.reshape(-1, self.plans.shape[-1])
        value = np.array([exact.plan_value(plan, model.probability, model.reward) for plan in plans])
        lines = np.array(model.space.options, object)[model.space.shape.option[plans[:, 2 ** np.arange(periods)]]]
        return pd.DataFrame(
            {
                "seed": np.repeat(self.settings["seed"] + np.arange(self.settings["seeds"]), len(marks)),
                "cases": np.tile(marks, self.settings["seeds"]),
                "first_line": lines[:, 0],
                "net_benefit": value,
                "regret": (self.optimum - value).clip(min=0),  # rounding alone can make it -1e-10
                "sequence": [" > ".join(each) for each in lines],  # while every line fails
                "evaluations": self.calls.ravel(),
            }
        )

    @property
    def table(self) -> pd.DataFrame:
        """A row for each seed, after the last case."""
        final = self.history[self.history.cases == self.settings["cases"]]
        return final.drop(columns="cases").set_index("seed").assign(mDiscrepancy=self.mDiscrepancy[:, -1])

    @property
    def summary(self) -> dict[str, Any]:
        """The commonest first line over seeds, and the medians of net benefit, regret and final mDiscrepancy."""
        medians = self.table[["net_benefit", "regret", "mDiscrepancy"]].median()
        return {"first_line": self.table.first_line.mode()[0], **{str(name): value for name, value in medians.items()}}

    @property
    def policy(self) -> pd.DataFrame:
        return self.model.describe(self.plans[0, -1])

    @cached_property
    def Q(self) -> list[pd.DataFrame]:
        """Q1, Q2, ...: the last is terminal and stays 0. Rows that remember drugs are labelled with them."""
        space, shape, tables = self.model.space, self.model.space.shape, []
        for period, columns in enumerate(space.search_spaces):
            labels = [history_label(history) for history in range(2**period, 2 ** (period + 1))]
            rows = self.q[2**period - 1 : 2 ** (period + 1) - 1, : len(columns)]
            if period == space.periods:
                rows = np.zeros((len(labels), len(columns)))
            elif self.settings["rows"] == "drugs":
                nodes = range(*shape.first_node[period : period + 2])
                labels, rows = [space.label(node) for node in nodes], self.q[nodes, : len(columns)]
            tables.append(pd.DataFrame(rows, pd.Index(labels, name="history"), columns))
        return tables

    def _along_histories(self, by_history: np.ndarray) -> pd.DataFrame:
        periods = self.model.space.periods
        last = np.arange(2 ** (periods - 1), 2**periods)
        index = pd.Index(map(history_label, last), name="history")
        return pd.DataFrame(
            by_history[last[:, None] >> np.arange(periods)[::-1]], index, [f"t{t + 1}" for t in range(periods)]
        )

    @property
    def OptSeq(self) -> pd.DataFrame:
        """For each outcome history of the last period, the best feasible option at each period along it."""
        return self._along_histories(np.array(["", *self.policy.option], object))

    @property
    def values(self) -> np.ndarray:
        """[outcome history] the Q-value of the option that the first seed takes there."""
        shape, plan = self.model.space.shape, self.plans[0, -1]
        return self.q[_rows(shape, self.settings)[shape.node[plan]], shape.option[plan]]

    @property
    def MaxV(self) -> pd.DataFrame:
        """The Q-values of the options in OptSeq."""
        return self._along_histories(self.values)

    def __repr__(self) -> str:
        s, first, options = self.settings, self.table.iloc[0], ["", *self.policy.option]

        def branch(history: int, depth: int) -> list[str]:
            after = f"{'  ' * depth}{('Failure', 'Success')[history % 2]}: " if depth else ""
            children = (2 * history, 2 * history + 1) if 2 * history < len(options) else ()
            return [after + options[history], *(line for each in children for line in branch(each, depth + 1))]

        lines = [
            f"Method {s['method']}, {s['cases']:,} cases, {s['steps']}-step. Seed {s['seed']} learned:",
            *branch(1, 0),
        ]
        lines += [f"Net benefit {first.net_benefit:,.0f} GBP, optimum {self.optimum:,.0f}, regret {first.regret:,.0f}"]
        if s["seeds"] > 1:
            low, median, high = self.table.regret.quantile([0.1, 0.5, 0.9])
            spread = f"10th to 90th centile {low:,.0f} to {high:,.0f}"
            lines += [f"Over {s['seeds']} seeds: median regret {median:,.0f} GBP ({spread})"]
        if self.is_yardstick:
            lines += ["This learner reads the model's probabilities: it is a yardstick, not a model-free rival."]
        return "\n".join(lines)
