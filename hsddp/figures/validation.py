"""The model beside common sense and trials."""

import numpy as np
import pandas as pd

from hsddp.figures.style import COLOURS, GREY, INK, Chart, canvas, plain_numbers, styled
from hsddp.hypertension.model import Model


@styled
def trials(table: pd.DataFrame, title: str) -> Chart:
    """A forest plot, from `validation.trials` with a column for each structure."""
    figure, axes = canvas(None, 4.8)
    rows = np.arange(len(table))
    interval = [table.ratio - table.low, table.high - table.ratio]
    axes.errorbar(table.ratio, rows - 0.22, xerr=interval, fmt="s", color=INK, label="trial, with its 95% interval")
    for structure, marker, colour, shift in (("thesis", "^", COLOURS[0], 0), ("clinical", "o", COLOURS[2], 0.22)):
        inside = table[structure].between(table.low, table.high).to_numpy()
        axes.plot(table[structure], rows + shift, marker, color=colour, fillstyle="none")
        axes.plot(table[structure][inside], rows[inside] + shift, marker, color=colour, label=f"{structure} structure")
    axes.axvline(1, color=GREY, linewidth=0.8)
    axes.set_yticks(rows, table.trial + ": " + table.event)
    axes.set_yticks(rows[1:] - 0.5, minor=True)
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", which="minor", color="#e6e6e6")
    axes.set(title=title, xlabel="Ratio of event rates, treated to control", xscale="log")
    axes.set(xticks=[0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 1, 1.2], ylim=(len(table) - 0.5, -0.5))
    plain_numbers(axes.xaxis)
    figure.legend(loc="outside lower center", ncols=3)
    caption = "Trials beside the model. A filled mark lies inside the trial's interval, and a hollow one misses it."
    return Chart(figure, table, caption)


@styled
def optimum_by_sbp(model: Model, optima: pd.DataFrame) -> Chart:
    """A line for each column of optima, by mean starting SBP."""
    figure, axes = canvas(model)
    axes.plot(optima, label=optima.columns)
    axes.set(xlabel="Mean starting SBP, mmHg", ylabel="Best net benefit, GBP per patient")
    plain_numbers(axes.yaxis)
    axes.legend()
    return Chart(figure, optima, "The optimum against starting SBP. Where a line rises, starting higher is better.")
