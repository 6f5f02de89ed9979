"""Figures of the learners. A set of runs is a dict from each run's label to the run."""

from typing import Any

import numpy as np
import pandas as pd

from hsddp import exact, qlearning
from hsddp.analysis.reported import reported
from hsddp.figures.style import (
    COLOURS,
    GREY,
    INK,
    Chart,
    bands,
    canvas,
    centiles,
    class_colours,
    class_key,
    counted,
    plain_numbers,
    regret_scale,
    styled,
)
from hsddp.hypertension.model import Model
from hsddp.results import Run

Runs = Run | dict[str, Run]
BAND = "Lines are medians over {}, and bands span the 10th to 90th centile."


def _named(runs: Runs) -> tuple[dict[str, Run], Run]:
    named = {f"{runs.settings['method']}, {runs.settings['steps']}-step": runs} if isinstance(runs, Run) else runs
    named = {f"{name} (a yardstick)" if run.is_yardstick else name: run for name, run in named.items()}
    return named, next(iter(named.values()))


def _seeds(run: Run) -> str:
    return counted(run.settings["seeds"], "seed")


def _histories(runs: dict[str, Run]) -> pd.DataFrame:
    return pd.concat([run.history.assign(run=label) for label, run in runs.items()])


def _regret(axes: Any, runs: dict[str, Run], model: Model) -> pd.DataFrame:
    table = centiles(_histories(runs), ["run", "cases"], "regret")
    bands(axes, table, "cases", "run")
    axes.axhline(exact.solve(model).table.regret.mean(), color=INK, linestyle=":", label="a random sequence")
    axes.set(xlabel="Cases")
    return table


@styled
def schedules(cases: int) -> Chart:
    n = np.unique(np.geomspace(1, cases, 60).round().astype(int))
    table = pd.DataFrame(
        {"case": n, "greedy": 1 - qlearning.EXPLORATION["decaying"](n), "step": qlearning.STEP_SIZE["cases"](n)}
    )
    figure, (left, right) = canvas(None, 3, columns=2)
    left.semilogx(n, table.greedy)
    right.loglog(n, table.step)
    left.set(title="Epsilon: 1 - 1/ln(n + 2)", xlabel="Case, n", ylabel="Probability of acting greedily", ylim=(0, 1))
    right.set(title="Alpha: 1/sqrt(n + 2)", xlabel="Case, n", ylabel="Step size")
    for axes in (left, right):
        axes.locator_params("x", numticks=4)
    plain_numbers(left.xaxis, right.xaxis, right.yaxis)
    return Chart(figure, table, "The chapter's two schedules. Both count cases, not visits to an entry.")


@styled
def q_tables(run: Run) -> Chart:
    """Rows that remember drugs are too many to draw: those that the learned policy visits stand for them."""
    tables, plan, space = run.Q, run.plan, run.tree.space
    if run.settings["rows"] == "drugs":
        visited = [space.label(node) for node in space.node[plan]]
        tables = [table[table.index.isin(visited)] for table in tables[:-1]] + tables[-1:]
    heights, widest = [*map(len, tables[:-1]), len(tables[-1]) / 4], len(space.options)
    figure, grid = canvas(
        run.tree,
        0.25 * sum(heights) + 0.62 * len(tables),
        len(tables),
        width=max(9, 0.6 * widest),
        height_ratios=heights,
    )
    low, high = min(table.min(axis=None) for table in tables), max(table.max(axis=None) for table in tables)
    for t, (axes, table) in enumerate(zip(grid, tables, strict=True)):
        image = axes.pcolormesh(
            table / 1000,
            cmap="viridis",
            vmin=low / 1000,
            vmax=max(high, low + 1) / 1000,
            edgecolors="white",
            linewidth=0.3,
        )
        labels = [label.split()[0] for label in table.index]
        axes.set_xticks(np.arange(table.shape[1]) + 0.5, table.columns, size=8)
        shown = np.arange(len(table)) if t < space.periods else np.array([0, len(table) - 1])
        axes.set_yticks(shown + 0.5, np.array(labels)[shown], size=8)
        axes.set(
            xlim=(0, widest), ylim=(len(table), 0), title=f"Q{t + 1}" + " (terminal: it stays 0)" * (t == space.periods)
        )
        axes.tick_params(length=0)
        axes.spines[:].set_visible(False)
        for (row, column), value in np.ndenumerate(table if t < space.periods else []):
            taken = table.columns[column] == run.policy.option[labels[row]]
            ink = "white" if value - low < 0.6 * (high - low) or high == low else "black"
            text = ("[{}]" if taken else "{}").format(f"{value / 1000:,.{int(abs(value) < 1000)}f}" if value else "")
            axes.text(
                column + 0.5,
                row + 0.55,
                text,
                ha="center",
                va="center",
                size=8,
                color=ink,
                weight="bold" if taken else None,
                in_layout=False,
            )
    figure.colorbar(image, ax=grid, label="Q-value, thousand GBP", shrink=0.5)
    data = pd.concat(
        {f"Q{t + 1}": table.stack() for t, table in enumerate(tables)}, names=["table", "history", "option"]
    )
    caption = f"The Q-tables of seed {run.settings['seed']}. Brackets mark the learned option, and a blank cell is 0."
    return Chart(figure, data.to_frame("q"), caption)


@styled
def convergence(runs: Runs) -> Chart:
    runs, first = _named(runs)
    windows = np.unique(np.geomspace(1, first.mDiscrepancy.shape[1], 60).round().astype(int))
    cases, parts = np.minimum(windows * qlearning.WINDOW, first.settings["cases"]), []
    for label, run in runs.items():
        low, median, high = np.quantile(run.mDiscrepancy[:, windows - 1], [0.1, 0.5, 0.9], axis=0)
        parts.append(pd.DataFrame({"run": label, "cases": cases, "low": low, "median": median, "high": high}))
    figure, (left, right) = canvas(first.tree, columns=2)
    bands(left, discrepancy := pd.concat(parts), "cases", "run")
    regret = _regret(right, runs, first.tree)
    left.set(title="How far the updates miss", xlabel="Cases", ylabel="mDiscrepancy, GBP", ylim=(0, None))
    right.set(title="How far the policy misses", ylabel="Regret, GBP per patient", ylim=(0, None))
    right.legend(loc="best")
    data = pd.concat([discrepancy.assign(measure="mDiscrepancy"), regret.assign(measure="regret")])
    return Chart(figure, data, f"mDiscrepancy and regret against cases. {BAND.format(_seeds(first))}")


@styled
def regret_by_cases(runs: Runs) -> Chart:
    runs, first = _named(runs)
    figure, axes = canvas(first.tree)
    table = _regret(axes, runs, first.tree)
    regret_scale(axes)
    figure.legend(loc="outside right center")
    return Chart(figure, table, f"Regret against cases. {BAND.format(_seeds(first))}")


@styled
def regret_by_run(model: Model, runs: dict, log: bool = False) -> Chart:
    """Every seed's final regret. A run's label may be a pair: its group, then its name within the group."""
    labels = [label if isinstance(label, tuple) else (label, "") for label in runs]
    groups, names = (list(dict.fromkeys(part)) for part in zip(*labels, strict=True))
    figure, axes = canvas(model)
    parts, width = [], 0.8 / len(names)
    for (group, name), run in zip(labels, runs.values(), strict=True):
        regret, x = run.table.regret, groups.index(group) + width * (names.index(name) - (len(names) - 1) / 2)
        jitter = np.linspace(-0.3, 0.3, len(regret) + 2)[1:-1] * width
        axes.scatter(
            x + jitter,
            regret,
            9,
            COLOURS[names.index(name) + 1],
            alpha=0.6,
            linewidths=0,
            label=name if group == groups[0] else "",
        )
        axes.plot([x - 0.4 * width, x + 0.4 * width], [regret.median()] * 2, color=INK)
        parts.append(regret.reset_index().assign(group=group, run=name))
    axes.set_xticks(range(len(groups)), [group.replace(", ", ",\n") for group in groups])
    axes.set(ylabel="Regret, GBP per patient", ylim=(0, None))
    regret_scale(axes) if log else plain_numbers(axes.yaxis)
    if len(names) > 1:
        figure.legend(loc="outside lower center", ncols=len(names), markerscale=2)
    return Chart(figure, pd.concat(parts), "Final regret: a dot for each seed, and a bar at the median.")


@styled
def first_lines(runs: Runs) -> Chart:
    runs, first = _named(runs)
    theirs, history = {int(cases): drug for cases, drug in reported("first_line").items()}, _histories(runs)
    history = history[history.cases.isin([*theirs, first.settings["cases"]])]
    colours = class_colours(first.tree)
    shares = pd.crosstab([history.run, history.cases], history.first_line, normalize="index").reindex(
        columns=list(colours), fill_value=0
    )
    figure, grid = canvas(first.tree, 3.6, columns=len(runs), sharey=True, squeeze=False)
    for axes, (label, run) in zip(grid[0], runs.items(), strict=True):
        part = 100 * shares.loc[label]
        chapters = (run.settings["method"], run.settings["steps"]) == ("thesis", 1) and run.tree.title == Model(
            structure="thesis"
        ).title
        ticks = [f"{n:,}" + (f"\nthesis: {theirs[n]}" if chapters and n in theirs else "") for n in part.index]
        for drug, colour in colours.items():
            bars = axes.bar(ticks, part[drug], bottom=part.cumsum(axis=1)[drug] - part[drug], color=colour)
            axes.bar_label(
                bars, [drug * (share >= 6) for share in part[drug]], label_type="center", color="white", weight="bold"
            )
        axes.set(title=label, xlabel="Cases", ylim=(0, 100))
        axes.tick_params(axis="x", labelsize=8)
    grid[0, 0].set(ylabel="Seeds that choose it first, %")
    class_key(figure, first.tree)
    return Chart(
        figure,
        shares,
        f"The first drug at each N over {_seeds(first)}.",
    )


@styled
def ablation(model: Model, table: pd.DataFrame) -> Chart:
    figure, grid = canvas(model, 8, 2, sharex=True)
    for axes, (start, part), colour in zip(grid, table.groupby("start", sort=False), COLOURS, strict=False):
        base, part = part.mean_regret.iloc[0], part.iloc[1:]
        bars = axes.barh(
            np.where((part.factor == "zeroing") & (start == "thesis"), "no zeroing", part.factor)
            + "\n"
            + part.switches,
            part.change,
            0.65,
            color=colour,
            xerr=(part.high - part.change).fillna(0),
            ecolor=GREY,
        )
        axes.bar_label(bars, [f"{round(change):+,}" for change in part.change], padding=3, size=8)
        axes.axvline(0, color=INK, linewidth=0.8)
        axes.set(
            title=f"From {start}, whose mean regret is {base:,.0f} GBP", xmargin=0.14, ylim=(len(part) - 0.4, -0.6)
        )
    grid[1].set(xlabel="Change in mean regret, GBP per patient")
    plain_numbers(grid[1].xaxis)
    return Chart(
        figure,
        table,
        "What one change does to regret, with 95% intervals over seeds. Left is better.",
    )


@styled
def race(model: Model, results: pd.DataFrame) -> Chart:
    table = centiles(results, ["method", "evaluations"], "regret")
    figure, axes = canvas(model, 4.6)
    bands(axes, table, "evaluations", "method")
    effort, floor = len(model.space) * (2**model.space.periods - 1), exact.solve(model).best.regret
    axes.plot(effort, floor, "s", color=INK, label="enumeration, one by one")
    axes.plot(len(model.space.node), 0, "*", color=INK, markersize=11, label="backward induction")
    axes.set(xlabel="One-period model evaluations")
    regret_scale(axes)
    figure.legend(loc="outside right center")
    return Chart(
        figure, table, "Every method's regret for the same effort: medians, with the 10th to 90th centile of runs."
    )
