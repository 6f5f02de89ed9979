"""Figures of the probabilistic analysis."""

from typing import Any

import pandas as pd

from hsddp.analysis.uncertainty import Analysis
from hsddp.figures.style import (
    COLOURS,
    GREY,
    INK,
    Chart,
    canvas,
    class_colours,
    class_key,
    counted,
    plain_numbers,
    styled,
)
from hsddp.inputs.distributions import Z95

WTP = "Willingness to pay, GBP per QALY"


def _curve(axes: Any, values: pd.Series, error: Any, **style: Any) -> None:
    (line,) = axes.plot(values.index, values, **style)
    axes.fill_between(
        values.index, values - Z95 * error, values + Z95 * error, color=line.get_color(), alpha=0.2, linewidth=0
    )
    plain_numbers(axes.xaxis, axes.yaxis)


@styled
def plane(analysis: Analysis, rival: int, most: int = 1000) -> Chart:
    """The kept policies' first draws, each less the rival's in the same draw."""
    model, draws = (
        analysis.model,
        analysis.draws.query("draw <= @most").set_index(["policy", "sequence", "draw"])[["qalys", "cost"]],
    )
    extra = draws.sub(draws.loc[rival].droplevel("sequence"), level="draw").query("policy != @rival").reset_index()
    figure, axes = canvas(model, 4.2)
    for sequence, part in extra.groupby("sequence", sort=False):
        dots = axes.scatter(part.qalys, part.cost, 5, alpha=0.5, linewidths=0, label=sequence, rasterized=True)
        mean = part[["qalys", "cost"]].mean()
        axes.plot(*mean, "D", color=dots.get_facecolor()[0], alpha=1, markeredgecolor="white", markersize=7)
    axes.set(
        xlabel="Extra QALYs per patient",
        ylabel="Extra cost, GBP per patient",
        title=f"Against {model.space.sequences[rival - 1]}",
    )
    axes.autoscale_view()
    axes.autoscale(False)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.axline((0, 0), slope=model.wtp, color=INK, linestyle=":", label=f"{model.wtp:,.0f} GBP per QALY")
    marks = [*axes.collections, axes.lines[-1]]
    figure.legend(marks, [mark.get_label() for mark in marks], loc="outside right center", markerscale=3)
    shown = counted(min(most, len(analysis.kept)), "draw")
    caption = f"The first {shown}, with their means as diamonds. Right of the dotted line, the sequence wins."
    return Chart(figure, extra, caption)


@styled
def frontier(analysis: Analysis) -> Chart:
    model, table = analysis.model, analysis.frontier
    treated, edge = table.drop(0).sort_index(), table[table.status == "frontier"]
    figure, grid = canvas(model, 4.2, columns=2, width_ratios=[2, 3])
    for axes in grid:
        colours = pd.Series(model.space.first_lines).map(class_colours(model))
        axes.scatter(treated.qalys, treated.cost, 4, colours, linewidths=0, rasterized=True)
        axes.set(xlabel="Mean QALYs per patient", ylabel="Mean cost, GBP per patient")
        axes.autoscale_view()
        axes.autoscale(axes is grid[0])
        axes.plot(edge.qalys, edge.cost, "o-", color=INK, markersize=4, linewidth=1)
        plain_numbers(axes.yaxis)
    for row in edge.drop(0, errors="ignore").tail(4).itertuples():
        box = {"facecolor": "white", "alpha": 0.8, "edgecolor": "none", "pad": 1}
        grid[1].annotate(
            row.sequence,
            (row.qalys, row.cost),
            (-6, 0),
            textcoords="offset points",
            ha="right",
            va="center",
            size=7,
            bbox=box,
        )
    grid[0].annotate("no treatment", (table.qalys[0], table.cost[0]), (8, -2), textcoords="offset points")
    grid[0].set(title="With no treatment")
    grid[1].set(title="The sequences alone")
    class_key(figure, model)
    return Chart(
        figure, table, "Every sequence's mean cost and QALYs, coloured by first drug. The black line is the frontier."
    )


@styled
def acceptability(analysis: Analysis, near: pd.DataFrame, most: int = 5) -> Chart:
    model, by_first = analysis.model, analysis.acceptability()
    singly = pd.DataFrame(
        {near.sequence[number]: analysis.p_best[:, number - 1] for number in near.index[:most]}, by_first.index
    )
    together = pd.Series(
        analysis.p_best[:, near.index - 1].sum(axis=1), by_first.index, name=f"any of the {len(near):,} near-optimal"
    )
    figure, (left, right) = canvas(model, 4.6, columns=2, sharey=True)
    for axes, table, colours in (
        (left, by_first, class_colours(model).values()),
        (right, singly.join(together), [*COLOURS[: singly.shape[1]], GREY]),
    ):
        for (name, share), colour in zip(table.items(), colours, strict=True):
            _curve(axes, share, analysis.error_of_share(share.to_numpy()), color=colour, label=name)
        axes.set(xlabel=WTP, ylim=(0, 1))
    right.plot(
        analysis.curves.p_best,
        "o",
        color=INK,
        markersize=4,
        fillstyle="none",
        label="frontier: highest mean net benefit",
    )
    left.set(title="By first drug", ylabel="Probability of being the best")
    right.set(title="By sequence")
    left.legend(left.lines, [f"{each}: {model.inputs.names[each]}" for each in by_first])
    figure.legend(
        right.lines, [line.get_label() for line in right.lines], loc="outside lower right", ncols=3, fontsize=8
    )
    data = pd.concat(
        [by_first.add_suffix(" first"), singly, together, analysis.curves.p_best.rename("frontier")], axis=1
    )
    return Chart(figure, data, "Acceptability curves and their frontier. Bands are 95% Monte Carlo intervals.")


@styled
def evpi(analysis: Analysis) -> Chart:
    figure, axes = canvas(analysis.model, 3.2)
    _curve(axes, analysis.curves.evpi, analysis.curves.evpi_se)
    axes.set(xlabel=WTP, ylabel="EVPI, GBP per patient", ylim=(0, None), xmargin=0)
    return Chart(
        figure, analysis.curves, "The expected value of perfect information, with its 95% Monte Carlo interval."
    )
