"""Read the four tables of an inputs folder, noting every fault with its file and row."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hsddp.inputs.schema import MOST_CLASSES, SEXES, SHARE, allowed_rows, row_name
from hsddp.inputs.settings import SETTINGS
from hsddp.inputs.sheets import Sheet
from hsddp.plumbing.kinds import Choice, Kind, Number, fold, unknown

DISTRIBUTIONS = Choice(("fixed", "normal", "lognormal", "beta", "gamma"))
YEARS = Number(0, 130, whole=True)
OLDEST_TABULATED = 100

Classes = dict[str, tuple[str, ...]]
LifeTable = dict[tuple[str, int], tuple[float, float]]


@dataclass(frozen=True)
class Row:
    value: Any
    low: float | None
    high: float | None
    distribution: str
    unit: str
    status: str
    source: str
    kind: Kind
    place: str  # for messages


def _once(sheet: Sheet, key: Callable[[int], Any]) -> Iterator[tuple[int, Any]]:
    """Each row's number and key, leaving out rows whose key is faulty or was given before."""
    first: dict[Hashable, int] = {}
    for number in sheet.rows:
        found = key(number)
        if found is None or (isinstance(found, tuple) and None in found):
            continue
        if first.setdefault(found, number) == number:
            yield number, found
        else:
            sheet.fault(number, f"{found} is given twice, first in row {first[found]}")


def read_classes(folder: Path, problems: list[str]) -> tuple[Classes, dict[str, str]]:
    """The members and the full name of each class, in the classes' order."""
    sheet = Sheet(folder / "classes.csv", ["class", "name", "order", "members"], ["order"], problems)
    classes, names, seen = {}, {}, set()
    order = _once(sheet, lambda number: sheet.cell(number, "order", Number(0, 1000, whole=True)))
    for number, _ in sorted(order, key=lambda found: found[1]):
        row = sheet.rows[number]
        members = tuple(member.strip() for member in row["members"].split("/") if member.strip())
        for code in (row["class"], *members):
            if not code or set(code) & set("+>`") or not code.isprintable():
                sheet.fault(number, f"a class or member needs a short name without +, > or `, not {code!r}")
            elif fold(code) in seen:
                sheet.fault(number, f"{code} is given twice")
            seen.add(fold(code))
        classes[row["class"]], names[row["class"]] = members, row["name"] or row["class"]
    if len(classes) > MOST_CLASSES:
        sheet.fault(None, f"there are {len(classes)} classes, and the limit is {MOST_CLASSES}")
    return classes, names


def read_rows(folder: Path, classes: Classes, problems: list[str]) -> dict[str, Row]:
    columns = ["parameter", "for", "value", "low", "high", "distribution", "unit", "status", "source"]
    sheet = Sheet(folder / "inputs.csv", columns, ["value", "low", "high"], problems)
    kinds = allowed_rows(classes)
    spelt = {fold(name): name for name in kinds}

    def name_of(number: int) -> str | None:
        typed = row_name(sheet.rows[number]["parameter"], sheet.rows[number]["for"])
        if fold(typed) not in spelt:
            sheet.fault(number, str(unknown("input", typed, kinds, "the shipped rows, for the classes in classes.csv")))
        return spelt.get(fold(typed))

    rows = {}
    for number, name in _once(sheet, name_of):
        text, kind = sheet.rows[number], kinds[name]
        value = sheet.cell(number, "value", kind, name)
        low, high = (
            sheet.cell(number, end, kind, f"{end} of {name}") if text[end] else None for end in ("low", "high")
        )
        if bool(text["low"]) != bool(text["high"]) or (None not in (low, high) and low > high):  # type: ignore[operator]
            sheet.fault(number, f"{name} needs a low that is below its high, or neither")
        distribution = sheet.cell(number, "distribution", DISTRIBUTIONS)
        notes = text["unit"], text["status"].lower(), text["source"]
        rows[name] = Row(value, low, high, distribution, *notes, kind, f"{sheet.path}, row {number}")
    return dict(sorted(rows.items()))  # so that the order of rows changes no draw


def read_life_table(folder: Path, problems: list[str]) -> LifeTable:
    numbers = ["age", "mortality_rate", "circulatory_share"]
    sheet = Sheet(folder / "life-table.csv", ["sex", *numbers], numbers, problems)
    table = {
        key: (sheet.cell(number, "mortality_rate", Number(0, 2)), sheet.cell(number, "circulatory_share", SHARE))
        for number, key in _once(sheet, lambda n: (sheet.cell(n, "sex", SETTINGS["sex"]), sheet.cell(n, "age", YEARS)))
    }
    for sex in SEXES:
        ages = [age for each, age in table if each == sex]
        if ages and (gaps := [str(age) for age in range(min(ages), OLDEST_TABULATED + 1) if age not in ages]):
            sheet.fault(None, f"there is a gap: no row for {sex} at age {', '.join(gaps)}")
    return table


def read_guideline(folder: Path, problems: list[str]) -> dict[tuple[int, int], str]:
    """The option of each line, by the age from which it applies."""
    sheet = Sheet(folder / "guideline.csv", ["line", "from_age", "option"], ["line", "from_age"], problems)
    steps = _once(sheet, lambda n: (sheet.cell(n, "line", SETTINGS["periods"]), sheet.cell(n, "from_age", YEARS)))
    guideline = {}
    for number, step in steps:
        guideline[step] = "+".join(part.strip() for part in sheet.rows[number]["option"].split("+"))
        if guideline[step][:1] in ("", "#"):  # whether it is feasible is asked only where the guideline is used
            sheet.fault(number, f"option must be classes joined by +, not {guideline[step]!r}")
    return dict(sorted(guideline.items()))
