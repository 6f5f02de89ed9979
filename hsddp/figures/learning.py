"""Figures of the learners. A set of runs is a dict from each run's label to the run."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize

from hsddp import exact, qlearning
from hsddp.analysis.reported import in_our_names, reported
from hsddp.figures import style
from hsddp.figures.decision import replicates
from hsddp.figures.style import GREY, INK, Chart, bands, canvas, centiles, inches, key, money, short, styled, write
from hsddp.figures.trees import periods_drawn
from hsddp.hypertension.model import Model
from hsddp.inputs.folder import resolve
from hsddp.results import Run
from hsddp.tree import Tree

Runs = Run | dict[str, Run]
BAND = "Lines are medians over {}, and bands span the 10th to 90th centile."
CELL_WIDTH, CELL_HEIGHT = 0.56, 0.24  # of a Q-table, in inches


def _named(runs: Runs) -> tuple[dict[str, Run], Run]:
    named = {f"{runs.settings['method']}, {runs.settings['steps']}-step": runs} if isinstance(runs, Run) else runs
    named = {run.labelled(name): run for name, run in named.items()}
    return named, next(iter(named.values()))


def _seeds(run: Run) -> str:
    return style.counted(run.settings["seeds"], "seed")


def _regret(axes: Any, runs: dict[str, Run], first: Run) -> pd.DataFrame:
    histories = pd.concat([run.history.assign(run=label) for label, run in runs.items()])
    table = centiles(histories, ["run", "cases"], "regret")
    bands(axes, table, "cases", "run")
    axes.axhline(first.solution.table.regret.mean(), color=INK, linestyle=":", label="a random sequence")
    axes.set(xlabel="Cases")
    key(axes.figure, {}, marks=axes.lines)
    return table


@styled
def schedules(cases: int) -> Chart:
    n = np.unique(np.geomspace(1, cases, 60).round().astype(int))
    greedy, step = 1 - qlearning.EXPLORATION["decaying"](n), qlearning.STEP_SIZE["cases"](n)
    figure, (left, right) = canvas(None, 3, columns=2, sharex=True)
    left.semilogx(n, greedy)
    right.loglog(n, step)
    left.set(title="Epsilon: 1 - 1/ln(n + 2)", xlabel="Case, n", ylabel="Probability of acting greedily", ylim=(0, 1))
    right.set(title="Alpha: 1/sqrt(n + 2)", xlabel="Case, n", ylabel="Step size")
    left.locator_params("x", numticks=4)
    style.plain_numbers(left.xaxis, right.yaxis)
    table = pd.DataFrame({"case": n, "greedy": greedy, "step": step})
    return Chart(figure, table, "The chapter's two schedules. Both count cases, not visits to an entry.")


@styled
def q_tables(run: Run) -> Chart:
    """Rows that remember drugs are too many to draw: those that the learned policy visits stand for them."""
    tables, space, (periods, partly) = run.Q, run.tree.space, periods_drawn(run.tree)
    if run.settings["rows"] == "drugs":
        visited = [space.label(node) for node in space.node[run.plan]]
        tables = [table[table.index.isin(visited)] for table in tables[:-1]] + tables[-1:]
    stacked = {f"Q{t + 1}": table.stack() for t, table in enumerate(tables)}
    data = pd.concat(stacked, names=["table", "history", "option"]).to_frame("q")
    unit, units = (1000, "thousand GBP") if data.q.abs().max() >= 10_000 else (1, "GBP")
    low, high = data.q.min() / unit, data.q.max() / unit
    shades = ScalarMappable(Normalize(low, high if high > low else low + 1), "viridis")

    # Headings too wide for their column are turned on end, with a line for each part of a combination.
    headings = {option: short(option) for option in space.options}
    turned = max(map(inches, headings.values())) > CELL_WIDTH - 0.04
    if turned:
        headings = {option: style.parted(option) for option in space.options}
    gap = 0.25 + (max(map(inches, headings.values())) if turned else 0.13)
    margin, tables, learned = 0.25 + inches(space.histories[2**periods - 2]), tables[:periods], run.policy.option
    height = sum(gap + CELL_HEIGHT * len(table) for table in tables)
    width = margin + CELL_WIDTH * max(table.shape[1] for table in tables)
    figure, axes = style.sheet(run.tree, width + 0.9, max(height, 1.6))
    top = gap
    for t, table in enumerate(tables):
        xs = margin + CELL_WIDTH * np.arange(table.shape[1] + 1)
        ys = top + CELL_HEIGHT * np.arange(len(table) + 1)
        values = table.to_numpy() / unit
        colours = shades.to_rgba(values)
        axes.pcolormesh(xs, ys, colours, edgecolors="white", linewidth=0.3)
        write(axes, 0, top - 0.12, f"Q{t + 1}", size=10, ha="left")
        for x, option in zip(xs + CELL_WIDTH / 2, table.columns, strict=False):
            write(axes, x, top - 0.04, headings[option], va="bottom", rotation=90 if turned else 0)
        for y, label, row, shade in zip(ys + CELL_HEIGHT / 2, table.index, values, colours, strict=False):
            history = label.split()[0]
            write(axes, margin - 0.06, y, history, ha="right")
            for x, option, value, colour in zip(xs + CELL_WIDTH / 2, table.columns, row, shade, strict=False):
                text = money(round(value, 2 if high - low > 1 else 4)) if value else ""
                if option == learned[history]:
                    text = f"[{text or 0}]"
                if text:
                    write(axes, x, y, text, color=style.ink_on(colour))
        top = ys[-1] + gap
    bar = axes.inset_axes((width + 0.15, 0.2, 0.14, min(3, max(height, 1.6) - 0.3)), transform=axes.transData)
    figure.colorbar(shades, cax=bar, label=f"Q-value, {units}")
    title = f"The Q-tables of seed {run.settings['seed']}{partly}"
    axes.set(title=title)
    notes = f"Brackets mark the learned option, and a blank cell is 0. Q{space.periods + 1} is terminal, and stays 0."
    return Chart(figure, data, f"{title}. {notes}")


@styled
def convergence(runs: Runs) -> Chart:
    runs, first = _named(runs)
    parts = []
    for label, run in runs.items():
        windows = np.unique(np.geomspace(1, run.mDiscrepancy.shape[1], 60).round().astype(int))
        cases = np.minimum(windows * qlearning.WINDOW, run.settings["cases"])
        low, median, high = np.quantile(run.mDiscrepancy[:, windows - 1], [0.1, 0.5, 0.9], axis=0)
        parts.append(pd.DataFrame({"run": label, "cases": cases, "low": low, "median": median, "high": high}))
    discrepancy = pd.concat(parts)
    figure, (left, right) = canvas(first.tree, columns=2)
    bands(left, discrepancy, "cases", "run")
    regret = _regret(right, runs, first)
    left.set(title="How far the updates miss", xlabel="Cases", ylabel="mDiscrepancy, GBP", ylim=(0, None))
    right.set(title="How far the policy misses", ylabel="Regret, GBP per patient", ylim=(0, None))
    data = pd.concat([discrepancy.assign(measure="mDiscrepancy"), regret.assign(measure="regret")])
    return Chart(figure, data, f"mDiscrepancy and regret against cases. {BAND.format(_seeds(first))}")


@styled
def regret_by_cases(runs: Runs) -> Chart:
    runs, first = _named(runs)
    figure, axes = canvas(first.tree)
    table = _regret(axes, runs, first)
    style.regret_scale(axes)
    return Chart(figure, table, f"Regret against cases. {BAND.format(_seeds(first))}")


@styled
def regret_by_run(model: Tree, runs: dict[Any, Run], log: bool = False) -> Chart:
    """Every seed's final regret. A run's label may be a pair: its group, then its name within the group."""
    labels = [label if isinstance(label, tuple) else (label, "") for label in runs]
    groups = list(dict.fromkeys(group for group, _ in labels))
    names = list(dict.fromkeys(name for _, name in labels))
    colours = style.method_colours(names if any(names) else groups)
    figure, axes = canvas(model)
    parts, width = [], 0.8 / len(names)
    for (group, name), run in zip(labels, runs.values(), strict=True):
        regret = run.table.regret
        x = groups.index(group) + width * (names.index(name) - (len(names) - 1) / 2)
        jitter = np.linspace(-0.3, 0.3, len(regret) + 2)[1:-1] * width
        axes.scatter(x + jitter, regret, 9, colours[name if any(names) else group], alpha=0.7, linewidths=0)
        axes.plot([x - 0.4 * width, x + 0.4 * width], [regret.median()] * 2, color=INK)
        parts.append(regret.reset_index().assign(group=group, run=name))
    axes.set_xticks(range(len(groups)), [fill(str(group), max(90 // len(groups), 1)) for group in groups])
    axes.set(ylabel="Regret, GBP per patient", ylim=(0, None))
    style.plain_numbers(axes.yaxis)
    if log:
        style.regret_scale(axes)
    if any(names):
        key(figure, {str(name): colour for name, colour in colours.items()})
    return Chart(figure, pd.concat(parts), "Final regret: a dot for each seed, and a bar at the median.")


def _thesis_first_lines(run: Run) -> dict[int, str]:
    """The thesis's first drug by N, if this run repeats its experiment."""
    model, same_learner = run.tree, (run.settings["method"], run.settings["steps"]) == ("thesis", 1)
    if not (same_learner and isinstance(model, Model) and replicates(model)):
        return {}
    if model.inputs.population != resolve(structure="thesis").population:
        return {}
    return {int(cases): in_our_names(model, drug) for cases, drug in reported("first_line").items()}


@styled
def first_lines(runs: Runs) -> Chart:
    runs, first = _named(runs)
    colours, parts = style.class_colours(first.tree), {}
    figure, grid = canvas(first.tree, 1.2 + 1.3 * len(runs), len(runs), sharex=True, squeeze=False)
    for axes, (label, run) in zip(grid[:, 0], runs.items(), strict=True):
        history = run.history[run.history.cases.isin([*10 ** np.arange(3, 9), run.settings["cases"]])]
        shares = pd.crosstab(history.cases, history.first_line, normalize="index")
        parts[label] = shares = shares.reindex(columns=run.tree.space.search_spaces[0], fill_value=0)
        theirs = _thesis_first_lines(run)
        ticks = [f"{n:,} (thesis: {short(theirs[n])})" if n in theirs else f"{n:,}" for n in shares.index]
        starts = shares.cumsum(axis=1) - shares
        for option in shares.columns[shares.any()]:
            axes.barh(ticks, 100 * shares[option], left=100 * starts[option], color=colours[option])
            for y, (start, share) in enumerate(zip(starts[option], shares[option], strict=True)):
                if 5 * share > inches(short(option)):  # it fits on its bar: the axes are at least 5 inches wide
                    write(axes, 100 * (start + share / 2), y, short(option), color=style.ink_on(colours[option]))
        axes.set(title=label, ylabel="Cases", xlim=(0, 100), ylim=(len(shares) - 0.5, -0.5))
    axes.set(xlabel="Seeds that choose it first, %")
    table = pd.concat(parts, names=["run"])
    style.class_key(figure, first.tree, table.columns[table.any()])
    return Chart(figure, table, f"The first drug at each N over {_seeds(first)}.")


@styled
def ablation(model: Tree, table: pd.DataFrame) -> Chart:
    figure, grid = canvas(model, 1.2 + 0.4 * len(table), 2, sharex=True)
    for axes, (start, colour) in zip(grid, style.method_colours(table.start).items(), strict=False):
        rows = table[table.start == start]
        base, part = rows.mean_regret.iloc[0], rows.iloc[1:]
        factors = part.factor.replace("zeroing", "no zeroing") if start == "thesis" else part.factor
        reach = (part.high - part.change).fillna(0)
        bars = axes.barh(factors + "\n" + part.switches, part.change, 0.65, color=colour, xerr=reach, ecolor=GREY)
        axes.bar_label(bars, [f"{round(change):+,}" for change in part.change], padding=3, size=8)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(title=f"From {start}, whose mean regret is {money(base)} GBP")
        axes.set(xmargin=0.14, ylim=(len(part) - 0.4, -0.6))
    grid[1].set(xlabel="Change in mean regret, GBP per patient")
    style.plain_numbers(grid[1].xaxis)
    return Chart(figure, table, "What one change does to regret, with 95% intervals over seeds. Left is better.")


@styled
def race(model: Tree, results: pd.DataFrame) -> Chart:
    table = centiles(results, ["method", "evaluations"], "regret")
    figure, axes = canvas(model, 4.6)
    bands(axes, table, "evaluations", "method")
    effort = len(model.space) * (2**model.space.periods - 1)
    axes.plot(effort, exact.solve(model).best.regret, "s", color=INK, label="enumeration, one by one")
    axes.plot(len(model.space.node), 0, "*", color=INK, markersize=9, label="backward induction", clip_on=False)
    axes.set(xlabel="One-period model evaluations")
    style.regret_scale(axes)
    key(figure, {}, marks=axes.lines)
    caption = "Every method's regret for the same effort: medians, with the 10th to 90th centile of runs."
    return Chart(figure, table, caption)
