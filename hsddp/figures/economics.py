"""Figures of single inputs and of other populations."""

from textwrap import fill
from typing import Any

import numpy as np
import pandas as pd

from hsddp.analysis.uncertainty import Analysis
from hsddp.figures import style
from hsddp.figures.chart import COLOURS, Chart, styled
from hsddp.figures.style import GREY, INK, canvas, class_colours, class_key, key, money, plain_numbers
from hsddp.hypertension.model import Model
from hsddp.plumbing.kinds import InputError


def _status(model: Model, name: str) -> str:
    """A value may have a source when its interval has none."""
    status, stated = model.status(name), model.inputs.rows[name].low is not None
    return status if stated or status == "assumed" else f"{status}, with an assumed interval"


def _rows_of_inputs(model: Model, notes: dict[str, str]) -> Any:
    """A figure and axes with a row for each input, named in words above a note."""
    if not notes:
        raise InputError("every input is fixed, so there is nothing to draw")
    labels = [f"{fill(model.inputs.label(name), 70)}\n{note}" for name, note in notes.items()]
    lines = 1 + max(label.count("\n") for label in labels)
    figure, axes = canvas(model, 1.4 + len(labels) * (0.08 + 0.14 * lines))
    axes.set_yticks(range(len(labels)), labels, size=8)
    axes.set(ylim=(len(labels) - 0.4, -0.6))
    axes.locator_params("x", nbins=5)
    plain_numbers(axes.xaxis)
    return figure, axes


@styled
def tornado(model: Model, table: pd.DataFrame, title: str, count: int = 12) -> Chart:
    top = table.head(count)
    notes = {}
    for name, low, high in zip(top.index, top.low, top.high, strict=True):
        notes[name] = f"{money(low)} to {money(high)}; {_status(model, name)}"
    figure, axes = _rows_of_inputs(model, notes)
    for end, colour, shift in (("low", COLOURS[5], -0.18), ("high", COLOURS[1], 0.18)):
        axes.barh(np.arange(len(top)) + shift, top[f"at_{end}"] - top.base, 0.36, left=top.base, color=colour)
    axes.axvline(0, color=INK, linestyle=":")
    axes.set(title=fill(title, 60), xlabel="Advantage in net benefit, GBP per patient")
    key(figure, {"input at its lower limit": COLOURS[5], "input at its upper limit": COLOURS[1]})
    caption = "The inputs that move the advantage most, with interval and status. Left of the dotted line it is lost."
    return Chart(figure, table, caption)


@styled
def evppi(analysis: Analysis, count: int = 10) -> Chart:
    model, top = analysis.model, analysis.evppi.evppi.head(count)
    figure, axes = _rows_of_inputs(model, {name: _status(model, name) for name in top.index})
    axes.bar_label(axes.barh(range(len(top)), top, color=COLOURS[1]), fmt="{:,.0f}", padding=3)
    axes.set(title=f"At {money(model.wtp)} GBP per QALY", xlabel="EVPPI, GBP per patient")
    axes.set(xlim=(0, max(1.15 * top.max(), 1)))
    return Chart(figure, analysis.evppi, "What knowing one input alone would be worth, with each input's status.")


@styled
def openings(model: Model, table: pd.DataFrame) -> Chart:
    (rows, ages), (columns, sbps) = pd.factorize(table.age), pd.factorize(table.sbp_mean)
    treated = table.gain_over_no_treatment >= 0
    colours = table.first_line.map(class_colours(model)).where(treated, GREY)
    texts = []
    for opening, lead, treat in zip(table.opening, table.lead.fillna(0), treated, strict=True):
        wrapped = fill(opening.replace("+", "+ "), 13).replace("+ ", "+")  # a long pair breaks between its drugs
        texts.append(f"{wrapped}\n+{lead:,.0f}" if treat else "no\ntreatment")
    lines = 1 + max(text.count("\n") for text in texts)
    figure, axes = canvas(model, 1.3 + len(ages) * (0.16 + 0.14 * lines))
    axes.bar(columns, 0.95, 0.97, rows - 0.475, color=colours)
    for x, y, text, colour in zip(columns, rows, texts, colours, strict=True):
        style.write(axes, x, y, text, color=style.ink_on(colour))
    axes.set_xticks(range(len(sbps)), sbps)
    axes.set_yticks(range(len(ages)), ages)
    axes.set(xlabel="Mean starting SBP, mmHg", xlim=(-0.5, len(sbps) - 0.5))
    axes.set(ylabel="Age, years", ylim=(-0.5, len(ages) - 0.5))
    axes.spines[:].set_visible(False)
    if treated.any():
        class_key(figure, model, table.first_line[treated])
    caption = "The best sequence's opening by age and SBP, with its lead in GBP over any other first line."
    return Chart(figure, table, caption)
