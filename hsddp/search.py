"""The thesis's simulated annealing and genetic algorithm, with random search as the control.

Each searches the policy numbers and returns those it evaluated, in order, counted from 0. They are written out
because a library would need more code to be given these neighbourhoods, stopping rules and replacement.
"""

import math
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from numpy.random import Generator

from hsddp import exact
from hsddp.methods import LEARNING, REPEATS
from hsddp.plumbing.kinds import read
from hsddp.results import Run
from hsddp.tree import Tree

MOST_EVALUATIONS = 2730  # of any search that the thesis reports


def anneal(value: np.ndarray, random: Generator, cooling: float, iterations: int) -> np.ndarray:
    """From the worst policy, step within 50 numbers, or about every 30th time within 1,000."""
    current = int(value.argmin())
    tried, best, temperature, rejections = [current], value[current], 1.0, 0
    while temperature > 1e-8 and rejections < 1000:
        survived = 0
        for jump, where, luck in random.random((iterations, 3)).tolist():
            reach = 1000 if jump < 1 / 30 else 50
            low, high = max(current - reach, 0), min(current + reach, len(value) - 1)
            candidate = low + int(where * (high - low))
            tried.append(candidate := min(candidate + (candidate >= current), high))
            accepted = luck < math.exp(min(value[candidate] - value[current], 0) / temperature)
            current, rejections = (candidate, 0) if accepted else (current, rejections + 1)
            best, survived = (value[current], 0) if value[current] > best else (best, survived + 1)
            if survived >= 0.8 * iterations or rejections >= 1000:
                break
        temperature *= cooling
    return np.array(tried)


def evolve(value: np.ndarray, random: Generator, population: int, generations: int) -> np.ndarray:
    """Policy numbers as bits. The fittest tenth stays, and the rest are children of tournament winners."""
    bits, fresh = max((len(value) - 1).bit_length(), 2), population * 9 // 10
    tried = [members := random.integers(len(value), size=population)]
    for _ in range(generations):
        members = members[np.argsort(-value[members], kind="stable")]
        mother, father = members[random.integers(population, size=(2, fresh, 2)).min(axis=2)]
        tail = np.where(random.random(fresh) < 0.7, 2 ** random.integers(1, bits, fresh) - 1, 0)
        mutation = (random.random((fresh, bits)) < 0.1) @ 2 ** np.arange(bits)
        tried.append(((mother & ~tail | father & tail) ^ mutation) % len(value))
        members = np.r_[members[:-fresh], tried[-1]]
    return np.concatenate(tried)


def at_random(value: np.ndarray, random: Generator, evaluations: int) -> np.ndarray:
    return random.permutation(len(value))[:evaluations]


TRIED: dict[str, list[dict[str, Any]]] = {
    "annealing": [{"cooling": c, "iterations": n} for c, n in product((0.9, 0.7, 0.5), (10, 30, 50))],
    # The thesis ran nine of these twelve, and exactly nine stay within its largest count of evaluations.
    "genetic": [
        {"population": size, "generations": n}
        for size, n in product((10, 30, 50, 100), (25, 50, 100))
        if size + size * 9 // 10 * n <= MOST_EVALUATIONS
    ],
    "random search": [{"evaluations": MOST_EVALUATIONS}],
}
SEARCHES: dict[str, Any] = {"annealing": anneal, "genetic": evolve, "random search": at_random}


def compare(model: Tree, repeats: int = 20, seed: int = 0) -> pd.DataFrame:
    """A row for each search, setting and repeat. `path` is the regret of the best so far, after each policy."""
    solution, rows = exact.solve(model), []
    value = solution.table.net_benefit.sort_index().to_numpy()
    for index, (method, search) in enumerate(SEARCHES.items()):
        for (number, setting), repeat in product(enumerate(TRIED[method]), range(read("repeats", repeats, REPEATS))):
            tried = search(
                value, np.random.default_rng([read("seed", seed, LEARNING["seed"]), index, number, repeat]), **setting
            )
            best, label = np.maximum.accumulate(value[tried]), ", ".join(f"{k} {v}" for k, v in setting.items())
            path = solution.regret(best)
            rows.append((method, label, repeat, len(tried), value.max() - best[-1], path[-1], path))
    return pd.DataFrame(rows, columns=["method", "setting", "repeat", "policies", "behind_best", "regret", "path"])


def race(model: Tree, searches: pd.DataFrame, learners: dict[str, Run]) -> pd.DataFrame:
    """Regret against one-period evaluations, a row for each run at each point.

    Valuing a sequence takes one evaluation for each outcome history; a case takes one for each period it lives.
    """
    each, rows = 2**model.space.periods - 1, []
    for name, run in learners.items():
        effort = run.history.groupby("cases").evaluations.transform("mean").round()
        method = run.labelled(f"Q-learning, {name}")
        rows += [(method, *point) for point in zip(effort, run.history.regret, strict=True)]
    for method, runs in searches.groupby("method", sort=False):
        for count in np.unique(np.geomspace(1, runs.policies.max(), 25).round().astype(int)):
            rows += [(method, count * each, path[min(count, len(path)) - 1]) for path in runs.path]
    return pd.DataFrame(rows, columns=["method", "evaluations", "regret"])
