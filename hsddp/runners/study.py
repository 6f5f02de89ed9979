"""A notebook's dealings with the outside: its parameters in, its figures and its answer out."""

import re
import string
from collections.abc import Callable, Iterable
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
from hsddp.plumbing.files import HOME, digest, json_bytes, label
from hsddp.plumbing.kinds import InputError, present
from hsddp.plumbing.progress import live_notebook
from hsddp.runners.cells import watch
from hsddp.runners.outputs import Output
from hsddp.runners.parameters import PARAMETERS, base_inputs, checked, overridden, snapshot

_NEED_A_VALUE = PARAMETERS.keys() - {*SETTINGS, *SWITCHES, "out"}
_PATHS = ("PAPERMILL_INPUT_PATH", "PAPERMILL_OUTPUT_PATH")  # from --inject-paths


class _Prose(string.Formatter):
    """Text is set as code, so that a drug's name stays text. Numbers are rounded to units unless told otherwise."""

    def format_field(self, value: Any, spec: str) -> str:
        if isinstance(value, str):
            return f"`{value.replace('`', '')}`"
        if spec.isalpha() and len(spec) > 1:  # {seeds:seed} gives "20 seeds"
            return counted(value, spec)
        return "unknown" if value != value else format(value, re.sub(r"^(\+?)", r"\1z", spec or ",.0f"))


def _italic(text: str) -> str:
    return "*" + re.sub(r"([^\w\s.,:;%()'])", r"\\\1", text) + "*"


class Study:
    """Make one above the `parameters` cell, and call `start` below it.

    `own` lists parameters of your own that look like slips for known names. `about` says what is studied, if it is
    not the hypertension model. `both_structures` is for a notebook that compares them, and so takes no `structure`.
    """

    def __init__(self, name: str, own: Iterable[str] = (), about: str = "", both_structures: bool = False) -> None:
        self.shell: Any = get_ipython()
        if not hasattr(self.shell, "kernel"):
            raise InputError("a Study belongs in a notebook. In a script, use hsddp.Model")
        self.name, self.own, self.about, self.both_structures = name, list(own), about, both_structures
        self.number = name.split("_")[0] if name[:1].isdigit() else name
        self.cells = watch(self.shell)
        InputError._render_traceback_ = lambda error: [str(error)]  # type: ignore[attr-defined]  # IPython's hook
        self.given: dict[str, Any] | None = None
        # Tables are shown whole, so that the tests compare every row, and never read as mathematics.
        pd.set_option("display.max_rows", None, "display.max_columns", None, "display.max_colwidth", None)
        pd.set_option("display.width", 200, "display.html.use_mathjax", False)

    def _parameters(self) -> dict[str, Any]:
        return {
            name: value for name, value in (self.cells.declared | self.cells.injected).items() if name not in _PATHS
        }

    def start(self) -> Model | None:
        """Check the parameters, put each back as the value meant, and build the model unless `about` was given."""
        given, declared, self.given = self._parameters(), self.cells.declared, None
        if not self.cells.complete:
            raise InputError(
                "the parameters cell has not run to its end. It goes between hsddp.Study(...) and study.start()"
            )
        for name in _NEED_A_VALUE & given.keys():
            if given[name] is None:
                raise InputError(f"{name} needs a value, not None")
        base = base_inputs(given)
        self.values, changes = checked(given, declared, base, self.own)
        model = None if self.about else Model(inputs=overridden(base, changes, self.both_structures))
        if model is None and (unused := changes.keys() - declared.keys()):
            raise InputError(f"{min(unused)} does not apply to this notebook, which takes {', '.join(declared)}")
        folder = snapshot(self.values.get("inputs"))
        fingerprint = digest([repr((self.name, self.values)).encode(), *folder.values()])
        self.edits = [] if model is None else list(model.edits.index)
        self.out = self._folder(fingerprint)
        self.shell.user_ns.update({name: self.values[name] for name in declared})
        myself = {name for name, value in self.shell.user_ns.items() if value is self}
        self.cells.start(fingerprint, {*declared, *myself})
        self.given, self.describes = given, self.about
        if model is not None:
            self._describe(model)
        return model

    def _folder(self, fingerprint: str) -> Path:
        """Where to save. Unless told, a run with injected parameters or other inputs has a folder of its own."""
        out = Path(self.values.get("out") or "output")
        published = out.resolve() == HOME or "index.html" in Output(out).ours
        if self.values.get("out") and published:
            raise InputError(f"out: {out} holds the results of hsddp reproduce, and runs never mix. Choose another")
        varied = {name: self.values[name] for name in self.values if name in (*self.cells.injected, *self.edits)}
        if not self.values.get("out") and (varied or self.edits or published):
            return out / f"{self.name}_{label(varied, fingerprint)}"
        return out

    def _describe(self, model: Model) -> None:
        self.values |= {name: model.inputs[name] for name in SETTINGS if name != "inputs"}
        self.describes = model.title
        if self.both_structures:
            self.describes = self.describes.replace(f"{model.inputs.structure} structure", "both structures")
        if self.edits:
            heading = "**These results come from edited inputs.** They differ from the shipped ones in:"
            display(Markdown(heading), model.edits)
        for note in model.inputs.notes:
            display(Markdown(_italic(note)))

    def _check_current(self) -> None:
        """A result is never shown or saved under parameters that it did not come from."""
        if self.given is None or repr(self.given) != repr(self._parameters()):
            raise InputError("the parameters have changed, or were refused where study.start() stands: run all cells")
        if stale := self.cells.running.needs & self.cells.stale:
            raise InputError(f"{', '.join(sorted(stale))} came from earlier parameters: run all cells")

    def _save(self, files: dict[str, bytes]) -> None:
        """Add to this run's files, which take the place of all that an earlier run of the notebook saved."""
        Output(self.out).write(self.cells.files | files, replacing=[f"figures/{self.number}_*"])
        self.cells.files |= files

    @property
    def learning(self) -> dict[str, Any]:
        """Those parameters that `hsddp.learn` takes."""
        self._check_current()
        return present({name: self.values[name] for name in LEARNING if name in self.values})

    def show(self, chart: Chart, name: str) -> None:
        """Display a figure, and save it under the notebook's number."""
        self._check_current()
        stem = f"{self.number}_{name}"
        self._save(chart.files(f"figures/{stem}"))
        self.cells.captions[stem] = chart.caption
        display(chart)
        display(Markdown(_italic(chart.caption)), metadata={"figure": stem})

    def table(self, table: pd.DataFrame, decimals: int = 0, **by_column: int) -> None:
        """Display a table rounded, so that it reads well and the last bits of a double cannot fail a test."""
        text = table.astype(object)
        for column in table.select_dtypes("float"):
            places = by_column.get(str(column), decimals)
            text[column] = ["" if np.isnan(value) else f"{value:z,.{places}f}" for value in table[column]]
        display(text.fillna(""))

    def offer(self, widget: Callable[[], Any], otherwise: Callable[[], None] | None = None) -> None:
        """Make and display a widget for a person. A stored notebook could not run it, and calls `otherwise`."""
        if live_notebook():
            display(widget())
        elif otherwise:
            otherwise()

    def say(self, text: str, **values: Any) -> None:
        """Display Markdown whose {fields} are computed."""
        display(Markdown(_Prose().format(text, **values)))

    def conclude(self, text: str, **results: Any) -> None:
        """Say the notebook's answer, and save it. `text` may name parameters and `results`, a sweep's columns."""
        self._check_current()
        said = f"{_Prose().format(text, **self.values | results)}\n\n{_italic(self.describes.rstrip('.') + '.')}"
        plain = {name: value if isinstance(value, str) else float(f"{value:.12g}") for name, value in results.items()}
        answer = {"text": said, "describes": self.describes, "results": plain, "figures": self.cells.captions}
        self._save({f"figures/{self.number}_answer.json": json_bytes(answer)})
        folder = self.out.absolute() / "figures"
        folder = folder.relative_to(Path.cwd()) if folder.is_relative_to(Path.cwd()) else folder
        display(Markdown(said))
        display(Markdown(_Prose().format("Saved in {}.", folder.as_posix())), metadata={"saved": True})
