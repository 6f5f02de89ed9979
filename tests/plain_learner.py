"""Q-learning as a textbook writes it. Numba compiles it unchanged, which makes it the benchmarks' baseline."""

from collections import namedtuple

import numpy as np

Problem = namedtuple("Problem", "columns feasible kept row child probability reward start")
Switches = namedtuple(
    "Switches",
    "among_feasible zeroing half_greedy best_feasible expected gamma by_cases by_visits steps mean backward censor",
)


def problem(model, settings):
    """The tree as dense tables by node and option."""
    shape = model.space.shape
    size = len(shape.history), len(shape.members)
    feasible, child = np.zeros(size, bool), np.full((*size, 2), -1)
    probability, reward = np.zeros((*size, 4)), np.zeros((*size, 4))
    feasible[shape.node, shape.option] = True
    probability[shape.node, shape.option], reward[shape.node, shape.option] = model.probability, model.reward
    kept = np.full(size[0], -1)
    for node in range(1, size[0]):
        pair, success = shape.parent[node], shape.history[node] % 2
        child[shape.node[pair], shape.option[pair], success] = node
        kept[node] = shape.option[pair] if success else -1

    def largest(node):
        options = np.flatnonzero(feasible[node]) if node >= 0 else []
        onward = [reward[node, o] + [largest(child[node, o, 0]), largest(child[node, o, 1]), 0, 0] for o in options]
        return np.max(onward) if onward else 0.0

    row = np.arange(size[0]) if settings["rows"] == "drugs" else shape.history.astype(int) - 1
    start = largest(0) if settings["start"] == "optimistic" else 0.0
    return Problem(shape.columns.astype(int), feasible, kept, row, child, probability, reward, start)


def switches(s):
    return Switches(
        *(s["choice"] == "feasible", s["infeasible"] == "zero", s["exploration"] == "constant"),
        *(s["target"] != "columns", s["target"] == "expected", s["gamma"]),
        *(s["step_size"] == "cases", s["step_size"] == "visits", s["steps"], s["lookahead"] == "mean"),
        *(s["updates"] == "backward", s["early_end"] == "censor"),
    )


def learn(p, on, cases, random, log=None):
    """The Q-tables, stacked, and mDiscrepancy. `log` receives the tables after every case."""
    periods = len(p.columns) - 1
    q = np.full((p.row.max() + 1, p.feasible.shape[1]), p.start)
    visits, candidates = np.zeros(q.shape), np.zeros(q.shape[1], np.int64)
    total, count = np.zeros((cases + 99) // 100), np.zeros((cases + 99) // 100)

    def value(node, t):
        if node < 0:
            return 0.0
        if p.kept[node] >= 0:
            return q[p.row[node], p.kept[node]]
        best = -np.inf
        for option in range(p.columns[t]):
            if p.feasible[node, option] or not on.best_feasible:
                best = max(best, q[p.row[node], option])
        return best

    def choose(node, t, coin, greedy):
        row = p.row[node]
        while True:
            exploit, best, count = coin < greedy, -np.inf, 0
            for o in range(p.columns[t]):
                if p.feasible[node, o] or not on.among_feasible:
                    if exploit and q[row, o] > best:
                        best, count = q[row, o], 0
                    if not exploit or q[row, o] == best:
                        candidates[count] = o
                        count += 1
            option = candidates[int(random() * count) if count > 1 or not exploit else 0]
            if p.feasible[node, option]:
                return option
            if on.zeroing:
                q[row, option] = 0.0
            coin = random()

    nodes, options = np.zeros(periods, np.int64), np.zeros(periods, np.int64)
    rewards, before = np.zeros(periods), np.zeros(periods + 1)
    for n in range(1, cases + 1):
        greedy = 0.5 if on.half_greedy else 1 - 1 / np.log(n + 2)
        node, length, outcome = 0, 0, 0
        while node >= 0:
            before[length] = value(node, length)
            coin, u = random(), random()
            option = p.kept[node] if p.kept[node] >= 0 else choose(node, length, coin, greedy)
            outcome, cumulative = 0, p.probability[node, option, 0]
            while outcome < 3 and u >= cumulative:
                outcome += 1
                cumulative += p.probability[node, option, outcome]
            nodes[length], options[length], rewards[length] = node, option, p.reward[node, option, outcome]
            node, length = p.child[node, option, outcome] if outcome < 2 else -1, length + 1
        before[length] = 0.0
        learned = length - 1 if on.censor and outcome >= 2 else length
        for t in range(learned - 1, -1, -1):
            node, option = nodes[t], options[t]
            if on.expected:
                target = 0.0
                for outcome in range(4):
                    child = p.child[node, option, outcome] if outcome < 2 else -1
                    visited = t + 1 < length and child == nodes[t + 1]
                    later = before[t + 1] if visited and not on.backward else value(child, t + 1)
                    target += p.probability[node, option, outcome] * (
                        p.reward[node, option, outcome] + on.gamma * later
                    )
            else:
                horizon, returns = min(on.steps, periods - t), 0.0
                for k in range(1, horizon + 1):
                    end = min(t + k, learned)
                    target = value(nodes[end], end) if on.backward and end < learned else before[end]
                    for i in range(end - 1, t - 1, -1):
                        target = rewards[i] + on.gamma * target
                    returns += target
                if on.mean:
                    target = returns / horizon
            row = p.row[node]
            visits[row, option] += 1
            step = 1 / np.sqrt(n + 2) if on.by_cases else visits[row, option] ** -0.8 if on.by_visits else 1.0
            total[(n - 1) // 100] += abs(target - q[row, option])
            count[(n - 1) // 100] += 1
            q[row, option] += step * (target - q[row, option])
        if log is not None:
            log.append(q.copy())
    return q, total / count
