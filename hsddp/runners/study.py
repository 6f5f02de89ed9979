"""A notebook's dealings with the outside: its parameters in, its figures and its answer out."""

import json
import re
import string
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import Markdown, display

from hsddp.figures.style import Chart, counted
from hsddp.hypertension.model import Model
from hsddp.inputs.settings import SETTINGS
from hsddp.methods import LEARNING, SWITCHES
from hsddp.plumbing.files import HOME, label, write_whole
from hsddp.plumbing.kinds import InputError, present
from hsddp.plumbing.progress import live_notebook
from hsddp.runners.parameters import PARAMETERS, checked


class _Prose(string.Formatter):
    """Text is set as code, so that a drug's name stays text. Numbers are rounded to units unless told otherwise."""

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, str):
            return f"`{value.replace('`', '')}`"
        if spec.isalpha():  # {seeds:seed} gives "20 seeds"
            return counted(value, spec)
        return "unknown" if value != value else format(value, re.sub(r"^(\+?)", r"\1z", spec or ",.0f"))


class Study:
    """Make one above the `parameters` cell, and call `start` below it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.shell: Any = get_ipython()
        if self.shell is None:
            raise InputError("a Study belongs in a notebook. In a script, use hsddp.Model")
        self.captions: dict[str, str] = {}
        self.injected: list[str] = []
        self.earlier = set(self.shell.user_ns) - set(PARAMETERS)
        self.declared: set[str] | None = None
        self.shell.input_transformers_cleanup.append(self._note_injection)
        # Tables are shown whole, so that the tests compare every row, and never read as mathematics.
        pd.set_option("display.max_rows", None, "display.max_columns", None, "display.max_colwidth", None)
        pd.set_option("display.width", 200, "display.html.use_mathjax", False)

    def _note_injection(self, lines: list[str]) -> list[str]:
        """Papermill only warns of a name that the notebook lacks, and cannot assign to `drug_price.D`."""
        if lines[:1] != ["# Parameters\n"]:
            return lines
        if self.declared is None:
            self.declared = {name for name in self.shell.user_ns.keys() - self.earlier - {"study"} if name[0] != "_"}
        targets = [re.match(r"([^\s#][^=]*) = (.*)", line, re.DOTALL) for line in lines]
        self.injected = [target[1] for target in targets if target]
        return [f"globals()[{t[1]!r}] = {t[2]}" if t else line for t, line in zip(targets, lines, strict=True)]

    def start(self) -> Model:
        """Check the parameters, put each back as the value meant, and build the model."""
        names = self.shell.user_ns
        declared = self.declared or names.keys() & PARAMETERS.keys()
        for name in self.injected:
            if names[name] is None and name not in (*SETTINGS, *SWITCHES, "out"):
                raise InputError(f"{name} needs a value, not None")
        values, inputs = checked({name: names[name] for name in [*sorted(declared), *self.injected]}, declared)
        names.update({name: value for name, value in values.items() if name in declared})
        self.learning = present({name: values[name] for name in LEARNING if name in values})
        self.out = Path(values.get("out") or "output")
        varied = {name: values[name] for name in values.keys() & set(self.injected) - {"out"}}
        model = Model(inputs=inputs)
        if (varied or len(model.edits)) and self.out.resolve() == HOME:
            raise InputError(
                "out: a run with other parameters would overwrite the committed figures. Choose another folder"
            )
        if self.injected and not values.get("out"):
            self.out /= f"{self.name}_{label({name: names[name] for name in self.injected})}"
            self.say("The figures of this run go to {folder}.", folder=self.out.as_posix())
        if len(model.edits):
            display(
                Markdown("**These results come from edited inputs.** They differ from the shipped ones in:"),
                model.edits,
            )
        return model

    def show(self, chart: Chart, name: str) -> None:
        """Display a figure, and save it under the notebook's number."""
        stem = f"{self.name.split('_')[0]}_{name}"
        chart.save(self.out / "figures" / stem)
        self.captions[stem] = chart.caption
        display(chart, Markdown("*" + re.sub(r"([^\w\s.,:%()'])", r"\\\1", chart.caption) + "*"))

    def table(self, table: pd.DataFrame, decimals: int = 0, **by_column: int) -> None:
        """Display a table rounded, so that it reads well and the last bits of a double cannot fail a test."""
        text = table.astype(object)
        for column in table.select_dtypes("float"):
            places = by_column.get(str(column), decimals)
            text[column] = ["" if np.isnan(value) else f"{value:z,.{places}f}" for value in table[column]]
        display(text.fillna(""))

    def offer(self, widget: Callable[[], Any]) -> None:
        """Make and display a widget, for a person only: a stored notebook could not run it."""
        if live_notebook():
            display(widget())

    def say(self, text: str, **values: Any) -> None:
        """Display Markdown whose {fields} are computed."""
        display(Markdown(_Prose().format(text, **values)))

    def conclude(self, text: str, **results: Any) -> None:
        """Say the notebook's answer, and save it. A sweep's `results.csv` takes its columns from `results`."""
        given = {name: value for name, value in self.shell.user_ns.items() if name in PARAMETERS}
        plain = {name: value if isinstance(value, str) else float(f"{value:.12g}") for name, value in results.items()}
        answer = {"text": _Prose().format(text, **given | results), "results": plain, "figures": self.captions}
        display(Markdown(answer["text"]))
        number = self.name.split("_")[0]
        write_whole(self.out / "figures" / f"{number}_answer.json", json.dumps(answer, indent=1).encode() + b"\n")
