"""Figures of the model and its exact solution."""

from contextlib import suppress
from statistics import NormalDist
from textwrap import fill

import numpy as np
import pandas as pd

from hsddp.analysis.reported import comparable, in_our_names, thesis_best
from hsddp.exact import Solution
from hsddp.figures import style
from hsddp.figures.style import COLOURS, GREY, INK, Chart, canvas, class_colours, class_key, key, money, styled
from hsddp.hypertension import risk
from hsddp.hypertension.model import EvModelDC, Model, State
from hsddp.plumbing.kinds import InputError
from hsddp.space import FAILURE, SUCCESS
from hsddp.tree import Tree


@styled
def control(model: Model, option: str) -> Chart:
    step, mean, sd = EvModelDC(model, State(), option), model.inputs["sbp_mean"], model.inputs["sbp_sd"]
    sbp = np.linspace(min(step.fSBP.min() - 3 * step.fSBPSD.max(), mean - 4 * sd), mean + 4 * sd, 200)
    chance = model.probability[model.space.pair(0, option)]
    parts = {
        "before treatment": (1, NormalDist(mean, sd), GREY),
        "Failure": (chance[FAILURE], NormalDist(step.fSBP[FAILURE], step.fSBPSD[FAILURE]), COLOURS[0]),
        "Success": (chance[SUCCESS], NormalDist(step.fSBP[SUCCESS], step.fSBPSD[SUCCESS]), COLOURS[2]),
    }
    table = pd.DataFrame(index=pd.Index(sbp, name="sbp"))
    figure, axes = canvas(model, 3.5)
    for name, (share, normal, colour) in parts.items():
        table[name] = [100 * share * normal.pdf(x) for x in sbp]
        axes.fill_between(sbp, table[name], color=colour, alpha=0.45, linewidth=0, label=f"{name}: {share:.0%}")
    threshold = risk.threshold(model.setting.p, model.inputs["age"])
    axes.axvline(threshold, color=INK, linestyle=":", label="threshold of control")
    axes.set(title=f"The first quarter on {option}", xlabel="SBP, mmHg", ylabel="Patients, % per mmHg", ylim=(0, None))
    key(figure, {}, marks=[*axes.collections, *axes.lines])
    return Chart(figure, table, "One quarter splits the cohort in two, and each part is carried forward as a Normal.")


@styled
def cohort(model: Model, trace: pd.DataFrame) -> Chart:
    switching, later = trace[trace.phase == "switching"], trace[trace.phase == "lifetime"]
    times = np.union1d(switching.start, later.start[later.period == switching.period.max()])
    table = switching.groupby("start").cohort.sum().reindex(times, fill_value=0).to_frame("Well")
    # Those who leave after an event count their years from that quarter, so they are read between their own steps.
    # The trace holds no shares at the horizon, so within their last step they stay as they began it.
    for _, entrants in later.groupby("period"):
        states = entrants.state.str.split(",").str[0]
        shares = entrants.groupby([entrants.start, states]).cohort.sum().unstack(fill_value=0)
        for state in shares:
            table[state] = table.get(state, 0) + np.interp(times, shares.index, shares[state], left=0)
    table = 100 * table.set_axis(pd.Index(model.inputs["age"] + times, name="age"))
    figure, axes = canvas(model)
    axes.stackplot(table.index, table.T, labels=table.columns, colors=COLOURS[5:6] + COLOURS[:5])
    axes.set(xlabel="Age, years", ylabel="Starting cohort, %", ylim=(0, 100), xmargin=0)
    key(figure, {}, 6, axes.collections)
    return Chart(figure, table, "The cohort's states at the start of each step. The white area is those who have died.")


def replicates(tree: Tree) -> bool:
    """Whether the thesis's own results belong on a figure of this tree."""
    return isinstance(tree, Model) and tree.inputs.structure == "thesis" and comparable(tree)


def _landmarks(exact: Solution) -> dict[str, int]:
    """The policies to mark, of those that the rules allow."""
    tree, marks = exact.tree, {"best": exact.table.index[0]}
    if isinstance(tree, Model):
        with suppress(InputError):
            marks["guideline"] = tree.guideline()
        if replicates(tree):
            with suppress(InputError):
                marks["the thesis's best"] = tree.space.number(in_our_names(tree, thesis_best()))
    return marks


@styled
def ranking(exact: Solution) -> Chart:
    tree, table = exact.tree, exact.table[["sequence", "first_line", "net_benefit"]]
    figure, (left, right) = canvas(tree, 4, columns=2, sharey=True, width_ratios=[2, 1])
    colours, area = table.first_line.map(class_colours(tree)), np.clip(3000 / len(table), 3, 20)
    left.scatter(table.index, table.net_benefit, area, colours, linewidths=0, rasterized=len(table) > 10_000)
    right.plot(np.arange(len(table)) + 1, table.net_benefit, color=INK)
    for (name, number), marker in zip(_landmarks(exact).items(), "oDs", strict=False):
        rank = table.index.get_loc(number) + 1
        ring = {"color": INK, "fillstyle": "none", "markersize": 8}
        left.plot(number, table.net_benefit[number], marker, label=f"{name}: rank {rank:,}", **ring)
        right.plot(rank, table.net_benefit[number], marker, **ring)
    left.set(title="By policy number", xlabel="Policy number", ylabel="Net benefit, GBP per patient")
    left.locator_params("x", integer=True, nbins=6)
    right.set(title="By rank", xlabel="Rank", xscale="log" if len(table) >= 10 else "linear")
    style.plain_numbers(left.xaxis, left.yaxis, right.xaxis)
    class_key(figure, tree, table.first_line, left.lines)
    return Chart(figure, table, f"All {style.counted(len(table), 'sequence')}, coloured by their first drug.")


@styled
def sequences(exact: Solution, count: int = 8) -> Chart:
    tree, table = exact.tree, exact.table.head(count)[["sequence", "first_line", "net_benefit"]]
    labels = [fill(sequence, 70) for sequence in table.sequence]
    lines = 1 + max(label.count("\n") for label in labels)
    figure, axes = canvas(tree, 1.4 + len(table) * (0.08 + 0.16 * lines))
    behind = (table.net_benefit.max() - table.net_benefit).round(6)
    bars = axes.barh(range(len(table)), behind, tick_label=labels, color=table.first_line.map(class_colours(tree)))
    axes.bar_label(bars, fmt=money, padding=3)
    axes.set(title=f"At {money(tree.wtp)} GBP per QALY", xlabel="Behind the best, GBP per patient")
    axes.set(xlim=(0, 1.15 * behind.max() or 1), ylim=(len(table) - 0.4, -0.6))
    axes.locator_params("x", nbins=5)
    style.plain_numbers(axes.xaxis)
    class_key(figure, tree, table.first_line)
    return Chart(figure, table, "The best sequences, coloured by their first drug.")
