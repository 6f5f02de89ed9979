"""Trees: of health states, of a plan's options, and of a set of sequences."""

from statistics import fmean
from typing import Any

import numpy as np
import pandas as pd

from hsddp.exact import Solution
from hsddp.figures.style import GREY, INK, Chart, canvas, class_colours, class_key, counted, styled
from hsddp.hypertension.model import Model
from hsddp.results import Run


def _place(history: int) -> tuple[int, float]:
    period = history.bit_length() - 1
    return period, 1 - (history - 2**period + 0.5) / 2**period


def _branches(axes: Any, end: int) -> None:
    for history in range(2, end):
        (x0, y0), (x1, y1) = _place(history // 2), _place(history)
        axes.plot([x0, x1], [y0, y1], "-" if history % 2 else "--", color=GREY, linewidth=1, zorder=0)
    axes.axis("off")


def _option(axes: Any, model: Model, x: float, y: float, option: str, note: str = "") -> None:
    """An option as a row of its classes' coloured tiles."""
    colours = class_colours(model)
    drugs = [option] if option in colours else option.split("+")
    widths = np.array([7 + 7 * len(drug) for drug in drugs])
    for drug, offset in zip(drugs, widths.cumsum() - widths / 2 - widths.sum() / 2, strict=True):
        tile = {"boxstyle": "square,pad=0.35", "facecolor": colours[drug], "edgecolor": "white"}
        axes.annotate(
            drug,
            (x, y),
            (offset, 0),
            textcoords="offset points",
            ha="center",
            va="center",
            color="white",
            weight="bold",
            bbox=tile,
        )
    blank = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    axes.annotate(
        note, (x, y), (0, -10), textcoords="offset points", ha="center", va="top", size=7, color=INK, bbox=blank
    )


@styled
def state_space(model: Model) -> Chart:
    space = model.space
    figure, (top, bottom) = canvas(
        model, 3 + 0.22 * 2**space.periods, 2, sharex=True, height_ratios=[2**space.periods + 2, 6]
    )
    _branches(top, 2 ** (space.periods + 1))
    for history in range(1, 2 ** (space.periods + 1)):
        success = history > 1 and history % 2
        box = {"boxstyle": "round,pad=0.2", "facecolor": INK if success else "white", "edgecolor": INK}
        top.text(
            *_place(history),
            space.histories[history - 1],
            ha="center",
            va="center",
            size=8,
            color="white" if success else INK,
            bbox=box,
        )
    rows = []
    for t, (states, options) in enumerate(zip(space.health_spaces, space.search_spaces, strict=True)):
        top.text(t, 1.04, f"HS{t + 1}: {counted(len(states), 'state')}", ha="center", weight="bold")
        bottom.text(t, 1, f"SS{t + 1}: {len(options)} options", ha="center", va="top", weight="bold")
        listed = "\n".join("   ".join(options[first : first + 2]) for first in range(0, len(options), 2))
        bottom.text(t, 0.84, listed, ha="center", va="top", size=8, linespacing=1.4)
        rows += [(f"HS{t + 1}", ",".join(map(str, state))) for state in states] + [
            (f"SS{t + 1}", each) for each in options
        ]
    top.set(xlim=(-0.5, space.periods + 0.5), ylim=(0, 1.08))
    bottom.axis("off")
    figure.supxlabel("     ".join(f"{each}: {name}" for each, name in model.inputs.names.items()), size=8)
    caption = "Health states and options by period. 1 (white, dashed) is Failure and 2 (black) is Success."
    return Chart(figure, pd.DataFrame(rows, columns=["space", "member"]), caption)


@styled
def policy_tree(result: Run | Solution) -> Chart:
    """The first seed's learned policy, or the adaptive optimum."""
    model, periods = result.tree, result.tree.space.periods
    if isinstance(result, Run):
        plan, title = (
            result.policy.drop(columns="q"),
            f"Learned policy, seed {result.settings['seed']}: regret {result.table.regret.iloc[0]:,.0f} GBP",
        )
    else:
        plan, title = model.describe(result.plan), f"The adaptive optimum: {result.optimum:,.0f} GBP"
    figure, axes = canvas(model, 1.6 + 0.25 * 2**periods)
    _branches(axes, 2**periods)
    for history, (label, option, reach) in enumerate(plan.itertuples(), 1):
        _option(axes, model, *_place(history), option, f"{label}: {reach:.0%} of patients")
    for t in range(periods):
        axes.text(t, 1.02, f"Months {3 * t + 1} to {3 * t + 3}", ha="center", color=INK)
    axes.set(xlim=(-0.4, periods - 0.6), ylim=(-0.03, 1.08), title=title)
    class_key(figure, model)
    return Chart(figure, plan, f"{title}. Dashed lines lead up after Failure, solid lines down after Success.")


@styled
def sequence_tree(exact: Solution, margin: float, most: int = 16) -> Chart:
    model, near = exact.tree, exact.near_optimal(margin)
    shown = near.head(most).sort_index()
    figure, axes = canvas(model, 1.4 + 0.42 * len(shown))
    lines, rows = [tuple(each.split(" > ")) for each in shown.sequence], {}
    for start in sorted(
        {each[: t + 1] for each in lines for t in range(len(each))}, key=lambda each: (len(each), each)
    ):
        rows[start] = -fmean([row for row, each in enumerate(lines) if each[: len(start)] == start])
        if len(start) > 1:
            axes.plot([len(start) - 1, len(start)], [rows[start[:-1]], rows[start]], color=GREY, linewidth=1, zorder=0)
        _option(axes, model, len(start), rows[start], start[-1])
    for row, (number, benefit) in enumerate(shown.net_benefit.items()):
        behind = exact.best.net_benefit - benefit
        axes.text(
            model.space.periods + 0.35,
            -row,
            f"policy {number}: " + (f"{behind:,.0f} GBP behind" if behind else "best"),
            va="center",
        )
    for t in range(model.space.periods):
        axes.text(t + 1, 0.7, f"Line {t + 1}", ha="center")
    title = f"{counted(len(near), 'sequence')} within {margin:,.0f} GBP of the best" + f": the top {most}" * (
        len(near) > most
    )
    axes.set(xlim=(0.6, model.space.periods + 1.7), ylim=(0.4 - len(shown), 1.1), title=title)
    axes.axis("off")
    class_key(figure, model)
    return Chart(figure, shown[["sequence", "net_benefit"]], f"{title}. A patient moves right on each Failure.")
