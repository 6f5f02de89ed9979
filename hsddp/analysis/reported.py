"""Results that others report, from `data/reported`. The model never reads them; they are only compared with."""

import csv
import re

from hsddp.hypertension.model import Model
from hsddp.inputs.folder import shipped, shipped_class
from hsddp.plumbing.files import DATA


def reported(result: str, source: str = "thesis") -> dict[str, str]:
    """The values of one result, by what each is for."""
    with (DATA / "reported" / f"{source}.csv").open(encoding="utf-8") as file:
        return {row["for"]: row["value"] for row in csv.DictReader(file) if row["result"] == result}


def thesis_best() -> str:
    """The sequence that the thesis's enumeration ranked first."""
    (number,) = reported("best")
    return reported("sequence")[number]


def comparable(model: Model) -> bool:
    """Whether the model has each of the thesis's four classes, under whatever short name."""
    return set(shipped().classes) <= _our_names(model).keys()


def in_our_names(model: Model, sequence: str) -> str:
    """A reported class, option or sequence as the model spells it. A class that it lacks keeps its letter."""
    ours, order = _our_names(model), list(model.inputs.classes)

    def option(found: re.Match) -> str:
        classes = [ours.get(letter, letter) for letter in found[0].split("+")]
        return "+".join(sorted(classes, key=lambda each: order.index(each) if each in order else -1))

    return re.sub(r"[\w+]+", option, sequence)


def _our_names(model: Model) -> dict[str | None, str]:
    return {shipped_class(short, full): short for short, full in reversed(model.inputs.names.items())}
