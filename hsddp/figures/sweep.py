"""A sweep's results against its parameters."""

from itertools import islice
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hsddp.figures.style import COLOURS, GREY, Chart, canvas, plain_numbers, styled

FROM_ZERO = ("regret", "mDiscrepancy", "evpi")


def _panel(axes: Any, lines: list[tuple[str, pd.DataFrame]], x: str, y: str) -> None:
    """A line for each combination of the other parameters, with bars from `y`_low to `y`_high if there are any."""
    for index, (label, part) in enumerate(lines):
        joined = is_numeric_dtype(part[x]) and is_numeric_dtype(part[y]) and label != "many"
        colour, size = GREY if label == "many" else COLOURS[index], 4 if joined else 4 + 3 * (len(lines) - 1 - index)
        axes.plot(part[x], part[y], "o-" if joined else "o", color=colour, markersize=size, label=label)
        if f"{y}_low" in part:
            axes.vlines(part[x], part[f"{y}_low"], part[f"{y}_high"], colour, alpha=0.3, linewidth=3)
    plain_numbers(axes.yaxis) if is_numeric_dtype(part[y]) else axes.margins(y=0.3)


@styled
def sweep_summary(results: pd.DataFrame, parameters: list[str], title: str) -> Chart:
    """A row of panels for each result that varies, and a column for each parameter that does."""
    table = results.apply(lambda column: column if is_numeric_dtype(column) else column.map(str))
    varying = [name for name in table if table[name].nunique() > 1 and not name.endswith(("_low", "_high"))]
    swept = [name for name in parameters if name in varying] or parameters[:1]
    measures = [name for name in varying if name not in parameters] or list(table.columns[-1:])
    size = 1 + 1.7 * len(measures), len(measures), len(swept), max(6, 3.6 * len(swept))
    figure, grid = canvas(None, *size, squeeze=False, sharey="row", sharex="col")
    figure.suptitle(title, size=10)
    for column, x in zip(grid.T, swept, strict=True):
        others, ordered = [name for name in swept if name != x], table.sort_values(x)
        groups = ordered.groupby(others or (lambda _: ""))
        lines = [(", ".join(map("{} {}".format, others, key)), part) for key, part in islice(groups, len(COLOURS))]
        lines = lines if 0 < groups.ngroups <= len(COLOURS) else [("many", ordered)]
        for axes, y in zip(column, measures, strict=True):
            _panel(axes, lines, x, y)
        if is_numeric_dtype(table[x]):
            axes.set(xscale="log" if 0 < 100 * table[x].min() <= table[x].max() else "linear")
            axes.set(xticks=table[x].unique()) if table[x].nunique() <= 6 else None
            plain_numbers(axes.xaxis)
        axes.set(xlabel=x)
        if len(lines) > 1:
            column[0].legend(fontsize=7, loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    for axes, y in zip(grid[:, 0], measures, strict=True):
        axes.set(ylabel=y + ", GBP" * y.endswith((*FROM_ZERO, "net_benefit")))
        axes.set(ylim=(0, None)) if y.endswith(FROM_ZERO) else None
    return Chart(figure, results, title)
