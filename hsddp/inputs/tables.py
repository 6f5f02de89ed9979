"""Read the classes, rows, options and guideline of an inputs folder, noting every fault with its file and row."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from hsddp.inputs.schema import MONEY, MOST_CLASSES, allowed_rows, row_name
from hsddp.inputs.settings import SETTINGS
from hsddp.inputs.sheets import Sheet
from hsddp.plumbing.kinds import Choice, Kind, Number, fold, unknown

DISTRIBUTIONS = Choice(("fixed", "normal", "lognormal", "beta", "gamma"))

Classes = dict[str, tuple[str, ...]]  # the members of each
Guideline = dict[tuple[int, int, str], str]  # the option by line, age from which it applies, and structure if only one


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
    borrowed: bool = False  # whether it stands in for a row that the folder lacks
    stated: "Row | None" = None  # as it was before any override

    def overridden(self, value: Any) -> "Row":
        """This row with another value. Its interval keeps its width on the scale natural to its distribution."""
        stated = self.stated or self
        old, low, high = stated.value, stated.low, stated.high

        def moved(end: float) -> float:
            if self.distribution == "normal" or old <= 0 or (self.distribution == "beta" and old >= 1):
                return end + value - old
            if self.distribution == "beta":  # odds in proportion, so that it stays within 0 and 1
                up, down = end * value / old, (1 - end) * (1 - value) / (1 - old)
                return up / (up + down) if up + down else value
            return end * value / old

        if low is not None and high is not None and low <= old <= high and value != old:
            low, high = moved(low), moved(high)
        return replace(self, value=value, low=low, high=high, stated=stated)


class Offer(NamedTuple):
    """An option that may be prescribed."""

    classes: tuple[str, ...]  # in the classes' order
    from_line: int  # counted from 1
    price: float | None  # yearly, without the check-up; None for the sum of its classes'


def read_classes(folder: Path, problems: list[str]) -> tuple[Classes, dict[str, str]]:
    """The members and the full name of each class, in the classes' order."""
    sheet = Sheet(folder / "classes.csv", ["class", "name", "order", "members"], ["order"], problems)
    classes, names, seen = {}, {}, set()
    order = sheet.keyed(lambda number: sheet.cell(number, "order", Number(0, 1000, whole=True)))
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
        sheet.fault(None, f"there are {len(classes)} classes, and the limit is {MOST_CLASSES}: {', '.join(classes)}")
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
    for number, name in sheet.keyed(name_of):
        text, kind = sheet.rows[number], kinds[name]
        value = sheet.cell(number, "value", kind, name)
        low, high = (
            sheet.cell(number, end, kind, f"{end} of {name}") if text[end] else None for end in ("low", "high")
        )
        if bool(text["low"]) != bool(text["high"]) or (None not in (low, high) and low > high):  # type: ignore[operator]
            sheet.fault(number, f"{name} needs a low that is below its high, or neither")
        distribution = sheet.cell(number, "distribution", DISTRIBUTIONS)
        notes = text["unit"], text["status"].lower(), text["source"]
        rows[name] = Row(value, low, high, distribution, *notes, kind, sheet.place(number))
    return rows


def read_options(folder: Path, classes: Classes, problems: list[str]) -> dict[str, Offer]:
    """The options that `options.csv` lists, by size and then by class. There are none without the file."""
    if not (folder / "options.csv").exists():
        return {}
    sheet = Sheet(folder / "options.csv", ["option", "from_line"], ["from_line", "price"], problems)
    order, faults_before = [fold(each) for each in classes], len(problems)
    if "price" not in sheet.header and set(sheet.header) - {"option", "from_line", ""}:  # it may be misspelt
        sheet.fault(None, "beside other columns there must be one called price, which may be blank")

    def name_of(number: int) -> str | None:
        typed = sheet.rows[number]["option"]
        parts = [fold(part) for part in typed.split("+")]
        if strangers := [part.strip() for part in typed.split("+") if fold(part) not in order]:
            sheet.fault(number, str(unknown("class", strangers[0], classes)))
        elif len(set(parts)) < len(parts):
            sheet.fault(number, f"{typed} holds a class twice")
        else:
            return "+".join(each for each in classes if fold(each) in parts)
        return None

    offers = []
    for number, name in sheet.keyed(name_of):
        price = sheet.cell(number, "price", MONEY) if sheet.rows[number].get("price") else None
        offers.append(Offer(tuple(name.split("+")), sheet.cell(number, "from_line", SETTINGS["periods"]), price))
    offers.sort(key=lambda offer: (len(offer.classes), [order.index(fold(each)) for each in offer.classes]))
    if offers and len(problems) == faults_before:
        sizes = {len(offer.classes) for offer in offers}
        if not any(offer.from_line == 1 and len(offer.classes) <= 2 for offer in offers):
            sheet.fault(None, "there is no option for line 1: give one of one or two drugs a from_line of 1")
        for offer in offers:
            if (size := len(offer.classes)) >= 3 and size - 1 not in sizes:
                sheet.fault(None, f"{'+'.join(offer.classes)} must follow an option of {size - 1} drugs: list one")
    return {"+".join(offer.classes): offer for offer in offers}


def read_guideline(folder: Path, problems: list[str]) -> Guideline:
    sheet = Sheet(folder / "guideline.csv", ["line", "from_age", "option"], ["line", "from_age"], problems)

    def step_of(number: int) -> tuple[int, int, str]:
        line = sheet.cell(number, "line", SETTINGS["periods"])
        age = sheet.cell(number, "from_age", Number(0, 130, whole=True))
        limited = sheet.rows[number].get("structure")
        return line, age, sheet.cell(number, "structure", SETTINGS["structure"]) if limited else ""

    guideline = {}
    for number, step in sheet.keyed(step_of):
        guideline[step] = "+".join(part.strip() for part in sheet.rows[number]["option"].split("+"))
        if guideline[step][:1] in ("", "#"):  # whether it is feasible is asked only where the guideline is used
            sheet.fault(number, f"option must be classes joined by +, not {guideline[step]!r}")
    return dict(sorted(guideline.items()))
