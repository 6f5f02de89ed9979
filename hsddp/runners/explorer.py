"""Sliders for the population, and the best sequences for it."""

import html
from typing import Any

import ipywidgets as widgets

from hsddp.hypertension.model import Model
from hsddp.inputs.schema import SEXES
from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.kinds import InputError


def best_sequences(model: Model, **settings: Any) -> str:
    """The eight best sequences as an HTML table."""
    try:
        table = model.changed(**settings).solve().table.head(8)
    except InputError as error:
        return html.escape(str(error))
    table = table[["sequence", "cost", "qalys", "net_benefit", "regret"]].reset_index()
    formats: Any = dict.fromkeys(["cost", "net_benefit", "regret"], "{:,.0f}".format) | {"qalys": "{:.3f}".format}
    return table.to_html(index=False, border=0, formatters=formats, classes="mathjax_ignore")


def explore(model: Model) -> widgets.VBox:
    def slider(name: str, label: str, step: float, high: float = 0) -> widgets.FloatSlider:
        kind: Any = SETTINGS[name]
        limits = {"min": kind.low, "max": high or kind.high, "step": step}
        return widgets.FloatSlider(
            model.inputs[name], description=label, readout_format=",.1f" if step % 1 else ",.0f", **limits
        )

    controls = {
        "age": slider("age", "Age", 1),
        "sex": widgets.Dropdown(options=SEXES, value=model.inputs["sex"], description="Sex"),
        "sbp_mean": slider("sbp_mean", "SBP, mmHg", 0.5),
        "wtp": slider("wtp", "GBP/QALY", 500, max(100_000, model.wtp)),
    }
    answer = widgets.HTML().add_class("jp-RenderedHTMLCommon")  # styled like the notebook's own tables

    def refresh(_: Any = None) -> None:
        answer.value = best_sequences(model, **{name: control.value for name, control in controls.items()})

    for control in controls.values():
        control.observe(refresh, "value")
    refresh()
    return widgets.VBox([*controls.values(), answer])
