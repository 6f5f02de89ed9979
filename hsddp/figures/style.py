"""The colours, keys and scales that all figures share."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from itertools import cycle
from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import color_sequences
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.patches import Patch
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, NullLocator

from hsddp.figures.chart import COLOURS as COLOURS
from hsddp.figures.chart import Chart as Chart
from hsddp.figures.chart import styled as styled
from hsddp.hypertension.model import Model
from hsddp.methods import METHODS
from hsddp.tree import Tree

# Okabe and Ito's colours come first. No palette is colour-blind safe for as many as 32 options.
CLASS_COLOURS = ["#0072B2", "#E69F00", "#009E73", "#CC79A7", "#D55E00", *COLOURS]
CLASS_COLOURS += map(to_hex, color_sequences["tab20b"])
INK, GREY = "#222222", "#999999"
LONGEST_NAME = 32  # characters
MOST_PERIODS_DRAWN = 5  # histories double with each period


def canvas(model: Any, height: float = 3.8, rows: int = 1, columns: int = 1, width: float = 9, **options: Any) -> Any:
    """A figure and its axes. It says which problem it describes."""
    figure = Figure((width, height), layout="constrained")
    if model is not None:
        figure.suptitle(model.title, x=0.99, ha="right", size=8, color="#555555", wrap=True)
    return figure, figure.subplots(rows, columns, **options)


def sheet(tree: Tree, width: float, height: float) -> Any:
    """A figure and blank axes to draw on, in inches from the top left. Its labels are placed by `write`."""
    figure, axes = canvas(tree, height + 0.65, width=max(width + 0.1, 6))
    axes.set(xlim=(0, width), ylim=(height, 0))
    axes.axis("off")
    return figure, axes


def write(axes: Any, x: float, y: float, text: str, **style: Any) -> None:
    axes.text(x, y, text, in_layout=False, **{"ha": "center", "va": "center", "size": 8, "color": INK} | style)


@lru_cache(4096)
def inches(text: str, size: float = 8) -> float:
    """The width of a text's longest line."""
    font = FontProperties(family="DejaVu Sans", size=size)
    return max(text_to_path.get_text_width_height_descent(line, font, False)[0] for line in text.split("\n")) / 72


def short(name: str) -> str:
    """A name that is too long loses its middle, since names that are alike tend to differ at one end."""
    half = LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[:half]}\N{HORIZONTAL ELLIPSIS}{name[1 - half :]}"


def parted(option: str) -> str:
    """A combination with a line for each of its drugs."""
    return "+\n".join(map(short, option.split("+", 3)))


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def money(amount: float) -> str:
    """Whole pounds, or three figures of a small amount."""
    if abs(amount) >= 100:
        return f"{amount:,.0f}"
    return np.format_float_positional(amount + 0.0, precision=3, fractional=False, trim="-")


def plain_numbers(*axes: Any) -> None:
    """Tick labels such as 10,000, on logarithmic axes too."""
    for axis in axes:
        axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value + 0:,.10g}"))
        axis.set_minor_locator(NullLocator())


def ink_on(colour: Any) -> str:
    """Whichever of black and white reads better on a colour."""
    luminance = np.dot(to_rgb(colour), (0.3, 0.59, 0.11))
    return "black" if luminance > 0.52 else "white"


def class_colours(tree: Tree) -> dict[str, str]:
    """A colour for each drug class and each combination that may come first, or for each option of a Problem."""
    names = tree.space.options
    if isinstance(tree, Model):
        names = [*tree.inputs.classes, *tree.space.search_spaces[0]]
    return dict(zip(dict.fromkeys(names), cycle(CLASS_COLOURS)))


def method_colours(labels: Iterable[str]) -> dict[str, str]:
    """The first label to name a method takes that method's colour, and the others take spare ones."""
    unclaimed, colours = dict(zip(METHODS, COLOURS, strict=False)), dict.fromkeys(labels, "")
    for label in colours:
        if named := [word for word in re.findall(r"\w+", str(label)) if word in unclaimed]:
            colours[label] = unclaimed.pop(named[0])
    spare = cycle([colour for colour in COLOURS + CLASS_COLOURS[:5] if colour not in colours.values()])
    return {label: colour or next(spare) for label, colour in colours.items()}


def key(figure: Figure, colours: dict[str, str], columns: int = 5, marks: Iterable[Any] = ()) -> None:
    """A legend below the figure, which grows to hold it. `marks` are labelled lines or points to add."""
    entries = {label: Patch(color=colour) for label, colour in colours.items()}
    entries |= {mark.get_label(): mark for mark in marks}
    widths = sorted((inches(label) + 0.3 for label in entries), reverse=True)
    fitting = np.searchsorted(np.cumsum(widths), 0.9 * figure.get_figwidth())
    rows = math.ceil(len(entries) / np.clip(fitting, 1, columns))
    figure.set_figheight(figure.get_figheight() + 0.18 * (rows - 1))
    spacing: Any = {"ncols": math.ceil(len(entries) / rows), "handlelength": 1.2, "columnspacing": 1.2, "fontsize": 8}
    figure.legend(list(entries.values()), list(entries), loc="outside lower center", **spacing)


def class_key(figure: Figure, tree: Tree, only: Iterable[str] | None = None, marks: Iterable[Any] = ()) -> None:
    """The key to `class_colours`, or to `only` some of them."""
    colours = class_colours(tree)
    shown = set(colours if only is None else only)
    full = tree.inputs.names if isinstance(tree, Model) else {}
    labels = {name: f"{name}: {full[name]}" if full.get(name, name) != name else name for name in colours}
    key(figure, {fill(labels[name], 60): colour for name, colour in colours.items() if name in shown}, 8, marks)


def centiles(table: pd.DataFrame, by: Iterable[str], column: str) -> pd.DataFrame:
    groups = table.groupby(list(by), sort=False)[column]
    columns = {"low": groups.quantile(0.1), "median": groups.median(), "high": groups.quantile(0.9)}
    return pd.DataFrame(columns).reset_index()


def bands(axes: Any, table: pd.DataFrame, x: str, by: str) -> None:
    """For each group, a line for the median and a band from the 10th to the 90th centile."""
    for label, colour in method_colours(table[by]).items():
        part = table[table[by] == label]
        axes.plot(part[x], part["median"], color=colour, label=label, marker="." if len(part) < 15 else None)
        axes.fill_between(part[x], part.low, part.high, color=colour, alpha=0.15, linewidth=0)
    axes.set_xscale("log")
    if table[x].max() < 10 * table[x].min():  # or there might be no tick at all
        axes.set_xticks(table[x].unique())
    plain_numbers(axes.xaxis, axes.yaxis)


def regret_scale(axes: Any) -> None:
    """Logarithmic, but linear near 0 so that it shows: below 10 GBP, the model's tolerance, or less for small sums."""
    top = axes.dataLim.y1 if axes.dataLim.y1 > 0 else 1
    linear = min(10, 10 ** (math.floor(math.log10(top)) - 1))
    axes.set_yscale("symlog", linthresh=linear, linscale=0.5)
    axes.set(ylabel="Regret, GBP per patient", ylim=(-linear / 10, top * 1.6))
    plain_numbers(axes.yaxis)
