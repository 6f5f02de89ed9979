"""Trees: of health states, of a plan's options, and of a set of sequences. Positions are in inches."""

from collections.abc import Iterable
from statistics import fmean
from typing import Any

import pandas as pd
from matplotlib.patches import Rectangle

from hsddp.exact import Solution
from hsddp.figures import style
from hsddp.figures.style import (
    GREY,
    INK,
    MOST_PERIODS_DRAWN,
    Chart,
    counted,
    inches,
    money,
    sheet,
    short,
    styled,
    write,
)
from hsddp.hypertension.model import Model
from hsddp.methods import MARGIN
from hsddp.plumbing.kinds import read
from hsddp.results import Run
from hsddp.tree import Tree

HEADING = 0.3  # the height of the columns' headings
TILE = 0.2


class _Tiles:
    """Options as their classes' coloured tiles: side by side, or one above another where names are long."""

    def __init__(self, tree: Tree, options: Iterable[str]) -> None:
        self.tree, self.colours = tree, style.class_colours(tree)
        self.drugs = {option: option.split("+") if isinstance(tree, Model) else [option] for option in options}
        self.widths = {drug: inches(short(drug), 9) + 0.12 for drugs in self.drugs.values() for drug in drugs}
        side_by_side = max(sum(self.widths[drug] for drug in drugs) for drugs in self.drugs.values())
        self.stacked = side_by_side > 1.4
        self.width = max(self.widths.values()) if self.stacked else side_by_side
        self.height = TILE * max(map(len, self.drugs.values())) if self.stacked else TILE

    def draw(self, axes: Any, x: float, y: float, option: str) -> float:
        """Centre an option on a point, and give its lower edge."""
        drugs = self.drugs[option]
        widths = [self.widths[drug] for drug in drugs]
        for index, drug in enumerate(drugs):
            if self.stacked:
                width = max(widths)
                left, top = x - width / 2, y + TILE * (index - len(drugs) / 2)
            else:
                width = widths[index]
                left, top = x - sum(widths) / 2 + sum(widths[:index]), y - TILE / 2
            colour = self.colours[drug]
            axes.add_artist(Rectangle((left, top), width, TILE, facecolor=colour, edgecolor="white", in_layout=False))
            write(axes, left + width / 2, top + TILE / 2, short(drug), size=9, color=style.ink_on(colour))
        return top + TILE

    def key(self, figure: Any) -> None:
        if isinstance(self.tree, Model):
            style.class_key(figure, self.tree, self.widths)


def _branches(axes: Any, histories: Iterable[int], column: float, height: float) -> dict[int, tuple[float, float]]:
    """Join each history to the one before, by right angles that pass clear of the labels. Give their places."""
    places = {}
    for history in histories:
        period = (history + 1).bit_length() - 1
        x, y = (period + 0.5) * column, HEADING + height * (history + 1.5 - 2**period) / 2**period
        places[history] = x, y
        if history:
            _join(axes, places[(history - 1) // 2], (x, y), "--" if history % 2 else "-")
    return places


def _join(axes: Any, start: tuple[float, float], end: tuple[float, float], line: str = "-") -> None:
    xs, ys = zip(start, end, strict=True)
    axes.plot(xs, ys, line, drawstyle="steps-mid", color=GREY, linewidth=1, zorder=0, in_layout=False)


def periods_drawn(tree: Tree) -> tuple[int, str]:
    """How many periods a figure of every history can hold, and words to add if that is not all."""
    periods = min(tree.space.periods, MOST_PERIODS_DRAWN)
    return periods, f" (the first {periods} of {tree.space.periods} periods)" if periods < tree.space.periods else ""


@styled
def state_space(model: Tree) -> Chart:
    space, (periods, partly) = model.space, periods_drawn(model)
    names = {option: option if option == short(option) else style.parted(option) for option in space.options}
    listed = ["\n".join(names[option] for option in options) for options in space.search_spaces[: periods + 1]]
    column, height = max(1.5, max(map(inches, listed)) + 0.2), 0.22 * 2**periods
    lists = 0.45 + 0.14 * len(listed[-1].splitlines())
    figure, axes = sheet(model, column * (periods + 1), HEADING + height + lists)
    for history, place in _branches(axes, range(2 ** (periods + 1) - 1), column, height).items():
        colour = INK if history and history % 2 == 0 else "white"
        box = {"boxstyle": "round,pad=0.2", "facecolor": colour, "edgecolor": INK}
        write(axes, *place, space.histories[history], color=style.ink_on(colour), bbox=box)
    for t, options in enumerate(listed):
        x, y = (t + 0.5) * column, HEADING + height + 0.25
        write(axes, x, 0.1, f"HS{t + 1}: {counted(2**t, 'state')}", size=9)
        write(axes, x, y, f"SS{t + 1}: {counted(len(space.search_spaces[t]), 'option')}", size=9)
        write(axes, x, y + 0.15, options, va="top")
    axes.set(title=f"Health states and options by period{partly}")
    if isinstance(model, Model):
        classes = ";  ".join(f"{each}: {name}" for each, name in model.inputs.names.items())
        figure.supxlabel(classes, size=8, wrap=True)

    rows = []
    for t, (states, choices) in enumerate(zip(space.health_spaces, space.search_spaces, strict=True), 1):
        rows += [(f"HS{t}", ",".join(map(str, state))) for state in states]
        rows += [(f"SS{t}", option) for option in choices]
    caption = f"Health states and options by period{partly}. 1 (white, dashed) is Failure and 2 (black) is Success."
    return Chart(figure, pd.DataFrame(rows, columns=["space", "member"]), caption)


@styled
def policy_tree(result: Run | Solution) -> Chart:
    """The first seed's learned policy, or the adaptive optimum. Histories that nobody reaches are left out."""
    tree, (periods, partly) = result.tree, periods_drawn(result.tree)
    if isinstance(result, Run):
        title = f"Learned policy, seed {result.settings['seed']}: regret {money(result.table.regret.iloc[0])} GBP"
    else:
        title = f"The adaptive optimum: {money(result.optimum)} GBP"
    plan = tree.describe(result.plan)
    shown = plan.reset_index().head(2**periods - 1)
    shown = shown[shown.reach > 0]
    tiles = _Tiles(tree, shown.option)
    column, height = max(tiles.width + 0.4, 1.7), (tiles.height + 0.32) * 2 ** (periods - 1)
    figure, axes = sheet(tree, column * periods, HEADING + height + 0.1)
    places = _branches(axes, shown.index, column, height)
    for history, label, option, reach in shown.itertuples():
        x, y = places[history]
        bottom = tiles.draw(axes, x, y, option)
        share = f"{reach:.0%}" if reach > 0.005 else "<1%"
        write(axes, x, bottom + 0.1, f"{label}: {share} of patients", size=7)
    for t in range(periods):
        heading = f"Months {3 * t + 1} to {3 * t + 3}" if isinstance(tree, Model) else f"Period {t + 1}"
        write(axes, (t + 0.5) * column, 0.15, heading, size=9)
    axes.set(title=title + partly)
    tiles.key(figure)
    return Chart(figure, plan, f"{title}{partly}. Dashed lines lead up after Failure, solid lines down after Success.")


@styled
def sequence_tree(exact: Solution, margin: float, most: int = 16) -> Chart:
    tree, periods, near = exact.tree, exact.tree.space.periods, exact.near_optimal(margin)
    shown = near.head(most)
    lines = {number: tuple(tree.space.policies[number - 1]) for number in shown.index}
    shown = shown.loc[sorted(lines, key=lines.__getitem__)]  # so that branches do not cross
    sequences = [tuple(tree.space.named(tree.space.policies[number - 1])) for number in shown.index]
    tiles = _Tiles(tree, [option for sequence in sequences for option in sequence])
    column, row = max(tiles.width + 0.3, 4.8 / periods), tiles.height + 0.14
    figure, axes = sheet(tree, column * periods + 2.3, HEADING + row * len(shown))

    places: dict[tuple[str, ...], tuple[float, float]] = {}
    for t in range(periods):
        x = (t + 0.5) * column
        write(axes, x, 0.15, f"Line {t + 1}", size=9)
        for opening in dict.fromkeys(sequence[: t + 1] for sequence in sequences):
            middle = fmean(index for index, sequence in enumerate(sequences) if sequence[: t + 1] == opening)
            places[opening] = x, HEADING + row * (middle + 0.5)
            tiles.draw(axes, *places[opening], opening[-1])
            if t:
                _join(axes, places[opening[:-1]], places[opening])
    for sequence, (number, benefit) in zip(sequences, shown.net_benefit.items(), strict=True):
        behind = round(exact.best.net_benefit - benefit, 6)
        standing = f"{money(behind)} GBP behind" if behind else "best"
        write(axes, column * periods, places[sequence][1], f"policy {number}: {standing}", ha="left", size=9)

    title = f"{counted(len(near), 'sequence')} within {money(read('margin', margin, MARGIN))} GBP of the best"
    if len(near) > most:
        title += f": the top {most}"
    axes.set(title=title)
    tiles.key(figure)
    return Chart(figure, shown[["sequence", "net_benefit"]], f"{title}. A patient moves right on each Failure.")
