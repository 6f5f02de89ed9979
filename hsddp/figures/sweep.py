"""A sweep's results against its parameters."""

from textwrap import fill
from typing import Any

import pandas as pd
from pandas.api.types import is_numeric_dtype

from hsddp.figures.style import COLOURS, GREY, Chart, canvas, plain_numbers, short, styled
from hsddp.inputs.folder import shipped
from hsddp.plumbing.kinds import InputError

FROM_ZERO = ("regret", "mDiscrepancy", "evpi")
WORDS = {"mDiscrepancy": "mDiscrepancy", "evpi": "EVPI", "qalys": "QALYs", "steps": "Look-ahead steps"}


def _words(name: str) -> str:
    try:
        return shipped().label(name)
    except InputError:  # a result, a learner's switch, or a parameter of the user's own
        return WORDS.get(name, name.replace("_", " ").capitalize())


def _panel(axes: Any, table: pd.DataFrame, x: str, y: str, others: list[str]) -> None:
    """A line for each combination of the other parameters, with bars from `y`_low to `y`_high if there are any."""
    groups = table.groupby(others or (lambda _: ""))
    if not 0 < groups.ngroups <= len(COLOURS):
        axes.plot(table[x], table[y], "o", color=GREY, markersize=4)
        return
    joined = is_numeric_dtype(table[x]) and is_numeric_dtype(table[y])
    for index, (values, part) in enumerate(groups):
        size = 4 if joined else 4 + 3 * (groups.ngroups - 1 - index)  # so that equal results all show
        label = ", ".join(short(str(value)) for value in values)
        axes.plot(part[x], part[y], "o-" if joined else "o", color=COLOURS[index], markersize=size, label=label)
        if f"{y}_low" in part:
            axes.vlines(part[x], part[f"{y}_low"], part[f"{y}_high"], COLOURS[index], alpha=0.3, linewidth=3)


@styled
def sweep_summary(results: pd.DataFrame, parameters: list[str], title: str) -> Chart:
    """A row of panels for each result that varies, and a column for each parameter that does."""
    table = results.apply(lambda column: column if is_numeric_dtype(column) else column.map(str))
    varying = [name for name in table if table[name].nunique() > 1 and not name.endswith(("_low", "_high"))]
    swept = [name for name in parameters if name in varying] or parameters[:1]
    measures = [name for name in varying if name not in parameters] or list(table.columns[-1:])
    height, width = 1.4 + 1.7 * len(measures), max(6, 3.6 * len(swept))
    figure, grid = canvas(None, height, len(measures), len(swept), width, squeeze=False, sharey="row", sharex="col")
    figure.suptitle(title, size=10, wrap=True)
    for column, x in zip(grid.T, swept, strict=True):
        others = [name for name in swept if name != x]
        for axes, y in zip(column, measures, strict=True):
            _panel(axes, table.sort_values(x), x, y, others)
        axes.set(xlabel=fill(_words(x), 40))
        if is_numeric_dtype(table[x]):
            axes.set(xscale="log" if 0 < 100 * table[x].min() <= table[x].max() else "linear")
            if table[x].nunique() <= 6:
                axes.set(xticks=table[x].unique())
            plain_numbers(axes.xaxis)
        if len(column[0].lines) > 1:
            heading = fill("; ".join(map(_words, others)), 45)
            column[0].legend(title=heading, title_fontsize=7, fontsize=7, loc=(0, 1), ncols=2)
    for axes, y in zip(grid[:, 0], measures, strict=True):
        unit = ", GBP" if y.endswith((*FROM_ZERO, "net_benefit")) else ""
        axes.set(ylabel=fill(_words(y) + unit, 20))
        if is_numeric_dtype(table[y]):
            plain_numbers(axes.yaxis)
        else:
            axes.margins(y=0.3)
        if y.endswith(FROM_ZERO):
            axes.set(ylim=(0, None))
    return Chart(figure, results, title, width=None)  # its panels set its width: a refusal would lose the results
