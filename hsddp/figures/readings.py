"""The readings of the chapter's learner, side by side."""

import pandas as pd

from hsddp.figures.style import (
    COLOURS,
    INK,
    Chart,
    canvas,
    centiles,
    class_colours,
    class_key,
    counted,
    plain_numbers,
    styled,
)
from hsddp.results import Run


@styled
def readings(runs: dict[tuple[str, int], Run]) -> Chart:
    """Regret, first drug and mDiscrepancy after the last case. `runs` goes by a reading's name and its steps."""
    first, by = next(iter(runs.values())), ["reading", "steps"]
    seeds = pd.concat({label: run.table for label, run in runs.items()}, names=by).reset_index()
    names, looks, colours = seeds.reading.unique().tolist(), seeds.steps.unique().tolist(), class_colours(first.tree)
    shares = 100 * pd.crosstab([seeds.reading, seeds.steps], seeds.first_line, normalize="index")
    shares = shares.reindex(index=list(runs), columns=list(colours), fill_value=0)
    spreads = {measure: centiles(seeds, by, measure).set_index(by) for measure in ("regret", "mDiscrepancy")}

    figure, (left, middle, right) = canvas(first.tree, 1.6 + 0.45 * len(names), columns=3, sharey=True)
    thickness = 0.76 / len(looks)
    for place, steps in enumerate(looks):
        labels = [(name, steps) for name in names]
        y = [row + thickness * (place - (len(looks) - 1) / 2) for row in range(len(names))]
        for axes, spread in zip((left, right), spreads.values(), strict=True):
            part = spread.loc[labels]
            axes.hlines(y, part.low, part.high, color=COLOURS[place], linewidth=1)
            axes.plot(part["median"], y, "os^"[place % 3], color=COLOURS[place], ms=4, label=counted(steps, "step"))
        part = shares.loc[labels]
        for drug, colour in colours.items():
            middle.barh(y, part[drug], 0.9 * thickness, left=part.cumsum(axis=1)[drug] - part[drug], color=colour)

    left.axvline(first.solution.table.regret.mean(), color=INK, linestyle=":")
    left.set_yticks(range(len(names)), names)
    left.set(title="Regret", xlabel="GBP per patient", xlim=(0, None), ylim=(len(names) - 0.5, -0.5))
    middle.set(title="First drug", xlabel="Seeds that choose it, %", xlim=(0, 100))
    right.set(title="mDiscrepancy", xlabel="GBP", xlim=(0, None))
    right.legend(loc="lower right")
    for axes in (left, right):
        axes.locator_params("x", nbins=4)
        plain_numbers(axes.xaxis)
    class_key(figure, first.tree)

    columns = [spread.add_prefix(f"{measure}_") for measure, spread in spreads.items()]
    caption = (
        f"Each reading after {counted(first.settings['cases'], 'case')}, over "
        f"{counted(first.settings['seeds'], 'seed')}: medians, with the 10th to 90th centile. Within a reading, "
        "fewer steps are above. The dotted line is the regret of a sequence picked at random."
    )
    return Chart(figure, pd.concat([*columns, shares.add_prefix("opens_with_")], axis=1), caption)
