"""Figures of the probabilistic analysis."""

from textwrap import fill
from typing import Any

import pandas as pd

from hsddp.analysis.economics import NO_TREATMENT
from hsddp.analysis.uncertainty import Analysis
from hsddp.figures.chart import COLOURS, Chart, styled
from hsddp.figures.style import GREY, INK, canvas, class_colours, class_key, counted, key, plain_numbers
from hsddp.hypertension.model import Policy
from hsddp.inputs.distributions import Z95
from hsddp.plumbing.kinds import InputError

WTP = "Willingness to pay, GBP per QALY"
WRAP = 60  # characters of a sequence in a key


def _curve(axes: Any, values: pd.Series, error: Any, **style: Any) -> None:
    (line,) = axes.plot(values.index, values, **style)
    axes.fill_between(values.index, values - Z95 * error, values + Z95 * error, color=line.get_color(), alpha=0.2, lw=0)
    axes.locator_params("x", nbins=5)
    plain_numbers(axes.xaxis, axes.yaxis)


@styled
def plane(analysis: Analysis, rival: Policy, most: int = 1000) -> Chart:
    """The kept policies' first draws, each less the rival's in the same draw."""
    model, number = analysis.model, analysis.model.policy(rival)
    if number not in analysis.numbers:
        raise InputError(f"the plane needs the draws of {model.sequence(number)}: give it to psa in keep")
    draws = analysis.draws.query("draw <= @most").set_index(["policy", "sequence", "draw"])[["qalys", "cost"]]
    extra = draws.sub(draws.loc[number].droplevel("sequence"), level="draw").query("policy != @number").reset_index()
    figure, axes = canvas(model, 4.6)
    colours = {}
    for sequence, part in extra.groupby("sequence", sort=False):
        (mean,) = axes.plot(part.qalys.mean(), part.cost.mean(), "D", markeredgecolor="white", markersize=7)
        axes.scatter(part.qalys, part.cost, 5, mean.get_color(), alpha=0.5, linewidths=0, rasterized=True)
        colours[fill(str(sequence), WRAP)] = mean.get_color()
    axes.set(xlabel="Extra QALYs per patient", ylabel="Extra cost, GBP per patient")
    axes.set(title=fill(f"Against {model.sequence(number)}", 100))
    axes.autoscale_view()
    axes.autoscale(False)
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.axvline(0, color=GREY, linewidth=0.6)
    line = axes.axline((0, 0), slope=model.wtp, color=INK, linestyle=":", label=f"{model.wtp:,.0f} GBP per QALY")
    key(figure, colours, 3, [line])
    shown = counted(min(most, len(analysis.kept)), "draw")
    caption = f"The first {shown}, with their means as diamonds. Below and right of the dotted line, the sequence wins."
    return Chart(figure, extra, caption)


@styled
def frontier(analysis: Analysis) -> Chart:
    model, table = analysis.model, analysis.frontier
    treated, edge = table.drop(0).sort_index(), table[table.status == "frontier"]
    first_lines = pd.Series(model.space.named(model.space.policies[:, 0]))
    colours, size = first_lines.map(class_colours(model)), 4 if len(treated) > 500 else 16
    figure, (left, right) = canvas(model, 4.4, columns=2, width_ratios=[2, 3])
    for axes, title in ((left, "With no treatment"), (right, "The sequences alone")):
        axes.scatter(treated.qalys, treated.cost, size, colours, linewidths=0, rasterized=True)
        axes.set(title=title, xlabel="Mean QALYs per patient", ylabel="Mean cost, GBP per patient")
        axes.autoscale_view()
        axes.autoscale(axes is left)
        axes.plot(edge.qalys, edge.cost, color=INK, linewidth=1)
        axes.locator_params("x", nbins=5)
        plain_numbers(axes.xaxis, axes.yaxis)
        # Points are named in the key, where no name can hide one.
        marks = []
        for number, marker in zip([0, *edge.drop(0, errors="ignore").index[-4:]], "soD^v", strict=False):
            label = fill(table.sequence[number], WRAP)
            marks += axes.plot(table.qalys[number], table.cost[number], marker, color=INK, mfc="none", label=label)
    class_key(figure, model, first_lines, marks)
    caption = "Every sequence's mean cost and QALYs, coloured by its first line. The black line is the frontier."
    return Chart(figure, table, caption)


@styled
def acceptability(analysis: Analysis, near: pd.DataFrame, most: int = 5) -> Chart:
    model, by_first = analysis.model, analysis.acceptability()
    likeliest = analysis.table.loc[near.index].nlargest(most, "p_best")
    singly = pd.DataFrame(analysis.p_best[:, likeliest.index], by_first.index, likeliest.sequence.tolist())
    singly[f"any of the {len(near):,} near-optimal"] = analysis.p_best[:, near.index].sum(axis=1)
    figure, (left, right) = canvas(model, 4.4, columns=2, sharey=True)
    colours = class_colours(model) | {NO_TREATMENT: INK}
    for name, share in by_first.items():
        _curve(left, share, analysis.error_of_share(share.to_numpy()), color=colours[str(name)], label=name)
    for (name, share), colour in zip(singly.items(), [*COLOURS[: singly.shape[1] - 1], GREY], strict=False):
        _curve(right, share, analysis.error_of_share(share.to_numpy()), color=colour, label=fill(str(name), WRAP))
    right.plot(by_first[NO_TREATMENT], color=INK, label=NO_TREATMENT)
    right.plot(analysis.curves.p_best, "o", color=INK, ms=4, mfc="none", label="frontier: highest mean net benefit")
    left.set(title="By first line", xlabel=WTP, ylabel="Probability of being the best", ylim=(-0.02, 1.02))
    right.set(title="By sequence: the likeliest of the near-optimal", xlabel=WTP)
    class_key(figure, model, by_first.columns, [left.lines[0], *right.lines])
    by_first = by_first.rename(columns=lambda name: name if name == NO_TREATMENT else f"{name} first")
    data = pd.concat([by_first, singly, analysis.curves.p_best.rename("frontier")], axis=1)
    return Chart(figure, data, "Acceptability curves and their frontier. Bands are 95% Monte Carlo intervals.")


@styled
def evpi(analysis: Analysis) -> Chart:
    figure, axes = canvas(analysis.model, 3.2)
    _curve(axes, analysis.curves.evpi, analysis.curves.evpi_se)
    axes.set(xlabel=WTP, ylabel="EVPI, GBP per patient", ylim=(0, max(axes.get_ylim()[1], 1)), xmargin=0)
    caption = "The expected value of perfect information, with its 95% Monte Carlo interval."
    return Chart(figure, analysis.curves, caption)
