"""Q-learning as a textbook writes it. Numba compiles it unchanged, which makes it the benchmarks' baseline."""

from collections import namedtuple

import numpy as np

Problem = namedtuple("Problem", "columns feasible kept row child probability reward start")
Switches = namedtuple(
    "Switches",
    "among_feasible zeroing penalty best_feasible expected gamma by_visits steps mean backward censor drawn weighted",
)
EXPLORATION = {"decaying": lambda n: 1 / np.log(n + 2), "constant": lambda n: 0.5}
STEP_SIZE = {"cases": lambda n: 1 / np.sqrt(n + 2), "visits": lambda n: n**-0.8, "one": lambda n: 1.0}


def problem(tree, settings):
    """The tree as dense tables by node and option."""
    tree = tree.unruled() if settings["infeasible"] == "end" else tree
    space = tree.space
    size = space.end, len(space.options)
    feasible, child = np.zeros(size, bool), np.full((*size, 2), -1)
    probability, reward = np.zeros((*size, 4)), np.zeros((*size, 4))
    feasible[space.node, space.option] = True
    probability[space.node, space.option], reward[space.node, space.option] = tree.probability, tree.reward
    kept = np.full(size[0], -1)
    for node in range(1, size[0]):
        pair, success = space.parent[node], space.histories[space.history[node]].endswith("2")
        child[space.node[pair], space.option[pair], int(success)] = node
        kept[node] = space.option[pair] if success else -1

    def largest(node, cProb):
        totals = []
        for o in np.flatnonzero(feasible[node]):
            IR = probability[node, o] @ reward[node, o]
            paid = {"drawn": reward[node, o], "expected": [IR] * 4, "weighted": [IR * cProb] * 4}[settings["reward"]]
            for outcome in range(4):
                onward = child[node, o, outcome] if outcome < 2 else -1
                later = largest(onward, cProb * probability[node, o, outcome]) if onward >= 0 else 0
                totals.append(paid[outcome] + later)
        return max(totals)

    row = np.arange(size[0]) if settings["rows"] == "drugs" else space.history
    start = largest(0, 1) if settings["start"] == "optimistic" else {"zero": 0.0}.get(*[settings["start"]] * 2)
    return Problem(space.columns.sum(axis=1), feasible, kept, row, child, probability, reward, start)


def switches(s):
    return Switches(
        *(s["choice"] == "feasible", s["infeasible"] == "zero", s["infeasible"] == "penalty"),
        *(s["target"] != "columns", s["target"] == "expected", s["gamma"]),
        *(s["count"] == "visits", s["steps"], s["lookahead"] == "mean"),
        *(s["updates"] == "backward", s["early_end"] == "censor", s["reward"] == "drawn", s["reward"] == "weighted"),
    )


def schedules(s):
    """The chance of exploring and the step size, each as a function of one n."""
    pairs = (s["exploration"], EXPLORATION), (s["step_size"], STEP_SIZE)
    return [given if callable(given) else named.get(given, lambda n, x=given: x) for given, named in pairs]


def learn(p, on, exploration, step_size, cases, random, log=None):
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

    def choose(node, t, coin, greedy, n):
        row, tosses = p.row[node], 0
        while True:
            exploit, best, count = coin < greedy or tosses > 1000, -np.inf, 0
            for o in range(p.columns[t]):
                if p.feasible[node, o] or not (on.among_feasible or tosses > 1000):
                    if exploit and q[row, o] > best:
                        best, count = q[row, o], 0
                    if not exploit or q[row, o] == best:
                        candidates[count] = o
                        count += 1
            option = candidates[int(random() * count) if count > 1 or not exploit else 0]
            if p.feasible[node, option]:
                return option
            tosses += 1
            if tosses > 1000:  # give up, and take the best feasible option
                continue
            if on.zeroing:
                q[row, option] = 0.0
            if on.penalty:
                q[row, option] *= 1 - step_size(visits[row, option] + 1 if on.by_visits else n)
            coin = random()

    nodes, options = np.zeros(periods, np.int64), np.zeros(periods, np.int64)
    rewards, before = np.zeros(periods), np.zeros(periods + 1)
    for n in range(1, cases + 1):
        greedy = 1 - exploration(n)
        node, length, outcome, cProb = 0, 0, 0, 1.0
        while node >= 0:
            before[length] = value(node, length)
            coin, u = random(), random()
            option = p.kept[node] if p.kept[node] >= 0 else choose(node, length, coin, greedy, n)
            nodes[length], options[length] = node, option
            if on.drawn:
                outcome, cumulative = 0, p.probability[node, option, 0]
                while outcome < 3 and u >= cumulative:
                    outcome += 1
                    cumulative += p.probability[node, option, outcome]
                rewards[length] = p.reward[node, option, outcome]
            else:
                chance = p.probability[node, option]
                outcome = 0 if u < chance[0] / (chance[0] + chance[1]) else 1
                rewards[length] = cProb * (chance * p.reward[node, option]).sum()
                cProb *= chance[outcome] if on.weighted else 1.0
            node, length = p.child[node, option, outcome] if outcome < 2 else -1, length + 1
        before[length] = 0.0
        learned = length - 1 if on.censor and outcome >= 2 else length
        for t in range(learned - 1, -1, -1):
            node, option = nodes[t], options[t]
            if on.expected:
                target = 0.0
                for outcome in range(4 if on.drawn else 2):
                    child = p.child[node, option, outcome] if outcome < 2 else -1
                    visited = t + 1 < length and child == nodes[t + 1]
                    later = before[t + 1] if visited and not on.backward else value(child, t + 1)
                    share, reward = p.probability[node, option, outcome], p.reward[node, option, outcome]
                    if not on.drawn:
                        share, reward = share / p.probability[node, option, :2].sum(), rewards[t]
                    target += share * (reward + on.gamma * later)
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
            step = step_size(visits[row, option] if on.by_visits else n)
            total[(n - 1) // 100] += abs(target - q[row, option])
            count[(n - 1) // 100] += 1
            q[row, option] += step * (target - q[row, option])
        if log is not None:
            log.append(q.copy())
    return q, total / count
