"""A sweep's results against its parameters."""

import pandas as pd

from hsddp.figures.style import GREY, Chart, canvas, plain_numbers, styled

POUNDS = ("net_benefit", "regret", "mDiscrepancy", "evpi", "cost")


@styled
def sweep_summary(results: pd.DataFrame, parameters: list[str]) -> Chart:
    """A row of panels for each result, and a column for each parameter that varies."""
    swept = [name for name in parameters if results[name].nunique(dropna=False) > 1] or parameters[:1]
    measures = list(results.columns.drop(parameters)) or swept[:1]
    figure, grid = canvas(
        None,
        0.8 + 1.7 * len(measures),
        len(measures),
        len(swept),
        max(6, 3.6 * len(swept)),
        squeeze=False,
        sharey="row",
        sharex="col",
    )
    plotted = results.apply(lambda column: column if pd.api.types.is_numeric_dtype(column) else column.map(str))
    for column, name in enumerate(swept):
        others, x = [each for each in swept if each != name], plotted[name]
        numeric = pd.api.types.is_numeric_dtype(x)
        lines = (plotted.sort_values(name) if numeric else plotted).groupby(others or (lambda _: ""), dropna=False)
        for axes, measure in zip(grid[:, column], measures, strict=True):
            amount = pd.api.types.is_numeric_dtype(plotted[measure])
            if lines.ngroups > 10:
                axes.plot(x, plotted[measure], ".", color=GREY)
            for values, part in lines if lines.ngroups <= 10 else []:
                label = ", ".join(f"{other} {value}" for other, value in zip(others, values, strict=False))
                axes.plot(
                    part[name], part[measure], "o-" if amount and numeric else "o", markersize=4, alpha=0.8, label=label
                )
            axes.set(ylabel=(measure + ", GBP" * (measure in POUNDS)) * (column == 0))
            axes.set(xscale="log") if numeric and 0 < 100 * x.min() <= x.max() else None
            plain_numbers(*[axes.xaxis] * numeric, *[axes.yaxis] * amount)
        grid[-1, column].set(xlabel=name)
        if 1 < lines.ngroups <= 10:
            grid[0, column].legend(fontsize=7, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return Chart(figure, results, "The sweep's results against each parameter.")
