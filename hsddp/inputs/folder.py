"""A checked set of inputs: a folder, the values that override it, and how it differs from the shipped one."""

import math
import shutil
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations
from pathlib import Path
from typing import Any, NamedTuple

from hsddp.inputs import tables
from hsddp.inputs.schema import CLASSES, EVENTS, ROWS, row_name, share_name
from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.files import DATA
from hsddp.plumbing.kinds import InputError, fold, present, read, unknown

FORMAT = "1"
FILES = ("format.txt", "inputs.csv", "classes.csv", "life-table.csv", "guideline.csv")


class Offer(NamedTuple):
    """An option that may be prescribed."""

    classes: tuple[str, ...]  # in the classes' order
    from_line: int  # counted from 1
    price: float | None  # yearly, without the check-up; None for the sum of its classes'


@dataclass(frozen=True)
class Inputs:
    rows: dict[str, tables.Row]
    classes: tables.Classes
    names: dict[str, str]
    life_table: tables.LifeTable
    guideline: dict[tuple[int, int], str]
    structure: str = "clinical"

    def __getitem__(self, name: str) -> Any:
        return self.structure if name == "structure" else self.rows[name].value

    def values(self) -> dict[str, Any]:
        return {name: row.value for name, row in self.rows.items()}

    def spelling(self, name: str) -> str:
        """The input's own name, whatever the case and spacing."""
        if name in self.rows or name == "structure":
            return name
        for each in self.rows:
            if fold(each) == fold(name):
                return each
        kin = [each for each in self.rows if each.split(".")[0] == name.split(".")[0]]
        allowed = ", ".join(kin or [*SETTINGS, "or a row of inputs.csv as PARAMETER.FOR"])
        raise unknown("setting", name, kin or [*SETTINGS, *self.rows], allowed)

    def changed(self, changes: Mapping[str, Any]) -> "Inputs":
        rows, structure = dict(self.rows), self.structure
        for typed, value in present(changes).items():
            if (name := self.spelling(typed)) == "structure":
                structure = read(name, value, SETTINGS[name])
            else:
                rows[name] = replace(rows[name], value=read(name, value, rows[name].kind))
        result = replace(self, rows=rows, structure=structure)
        refuse(list(result._conflicts()))
        return result

    @property
    def offers(self) -> dict[str, Offer]:
        """The options by name, in the order that numbers them: by size, then by class."""
        return {
            "+".join(each): Offer(each, size, None) for size in (1, 2, 3) for each in combinations(self.classes, size)
        }

    def guideline_lines(self) -> list[str]:
        """The guideline's option for each line, at this age and under this structure."""
        steps = {line: option for (line, age), option in self.guideline.items() if age <= self["age"]}
        last = 3 if self.structure == "clinical" else self["periods"]
        return [steps.get(min(line + 1, last), "") for line in range(self["periods"])]

    def deaths(self, age: int) -> tuple[float, float]:
        """The life table's rate for this sex in a year of age, and its circulatory share (NaN if it has none)."""
        return self.life_table["male" if self["sex"] == "male" else "female", min(age, tables.OLDEST_TABULATED)]

    @property
    def population(self) -> str:
        """Whom the results describe, and under which structure."""
        people = "Men" if self["sex"] == "male" else "Women"
        return f"{people} of {self['age']:g}, SBP {self['sbp_mean']:g} mmHg, {self.structure} structure"

    def covers(self, age: float, sex: str | None = None) -> bool:
        """Whether the life table and the horizon allow a cohort of this age."""
        return (sex or self["sex"], int(age)) in self.life_table and age < self["final_age"]

    def mixture(self, parameter: str, drug_class: str) -> dict[str, float]:
        """The rows whose weighted mean is a class's value: its own row, or else its members'."""
        members = self.classes[drug_class]
        if row_name(parameter, drug_class) in self.rows or not members:
            return {row_name(parameter, drug_class): 1.0}
        return {row_name(parameter, m): share for m, share in zip(members, self._shares(drug_class), strict=True)}

    def _shares(self, drug_class: str) -> list[float]:
        shares = [self[share_name(member, drug_class)] for member in self.classes[drug_class][:-1]]
        return [*shares, 1 - sum(shares)]

    def _omissions(self) -> Iterator[str]:
        needed = [share_name(member, each) for each, members in self.classes.items() for member in members[:-1]]
        for parameter, (subjects, _) in ROWS.items():
            if subjects is not CLASSES:
                needed += [row_name(parameter, subject) for subject in subjects]
                continue
            for each, members in self.classes.items():
                own, theirs = row_name(parameter, each), [row_name(parameter, member) for member in members]
                if any(name in self.rows for name in theirs):
                    needed += theirs
                    if own in self.rows:
                        yield f"{own} is given both for the class and for its members"
                elif not parameter.startswith("scenario"):
                    needed.append(own)
        yield from (f"there is no row for {name}" for name in needed if name not in self.rows)

    def _conflicts(self) -> Iterator[str]:
        """Values that are possible alone, but not together."""
        age, count = self["age"], len(self.classes)
        if self["final_age"] <= age:
            yield f"final_age must be above age, {age:g}"
        if (self["sex"], int(age)) not in self.life_table:
            yield f"life-table.csv has no row for {self['sex']} at age {int(age)}"
        if self["sbp_goal.high risk"] > self["sbp_goal.otherwise"]:
            yield "sbp_goal.high risk must not be above sbp_goal.otherwise"
        if sum(self[f"share_of_cvd.{event}"] for event in EVENTS) > 1 + 1e-9:
            yield "the rows of share_of_cvd must sum to at most 1"
        if (options := sum(math.comb(count, size) for size in (1, 2, 3))) < self["periods"]:
            yield f"no policy is feasible: with these classes, periods must be at most {options}"
        yield from (f"the shares of {each} sum to over 1" for each in self.classes if self._shares(each)[-1] < -1e-9)
        base = self["utility_constant"] + self["utility_male"] * (self["sex"] == "male")
        ages = range(int(age), int(self["final_age"]) + 1)
        linear, square = self["utility_age"], self["utility_age_squared"]
        if impossible := [a for a in ages if abs(base + linear * a + square * a * a) > 1 + 1e-9]:
            yield f"utility_constant and its fellow rows give a utility outside -1 to 1 at age {impossible[0]}"

    def differences(self) -> list[tuple[str, str, str]]:
        """What differs from the shipped inputs, as (name, shipped, used)."""
        theirs, ours = shipped()._described(), self._described()
        found = [(n, theirs.get(n, "none"), ours.get(n, "none")) for n in theirs | ours if theirs.get(n) != ours.get(n)]
        if edits := {key for key, _ in shipped().life_table.items() ^ self.life_table.items()}:
            found.append(("life table", "as shipped", f"{len(edits)} rows differ"))
        return found

    def _described(self) -> dict[str, str]:
        described = {
            "classes": "; ".join(f"{each} ({name})" for each, name in self.names.items()),
            "guideline": "; ".join(f"{n}: {option} from {age}" for (n, age), option in self.guideline.items()),
        }
        for name, row in self.rows.items():
            value = row.value if isinstance(row.value, str) else f"{row.value:.12g}"
            interval = "" if row.low is None else f" {row.low:.12g} to {row.high:.12g}"
            described[name] = value + ("" if row.distribution == "fixed" else f" ({row.distribution}{interval})")
        return described


def refuse(problems: list[str]) -> None:
    if problems:
        raise InputError("\n  ".join([f"{len(problems)} faults in the inputs:"] * (len(problems) > 1) + problems))


def load(folder: str | Path) -> Inputs:
    folder = Path(folder)
    if not folder.is_dir():
        raise InputError(f"inputs: there is no folder {folder}. `hsddp inputs DIR` makes one")
    if not (folder / FILES[0]).is_file():
        raise InputError(f"inputs: {folder} is not a folder of inputs (no {FILES[0]}). `hsddp inputs DIR` makes one")
    if (version := (folder / FILES[0]).read_text("utf-8-sig", "replace").strip()) != FORMAT:
        raise InputError(f"{folder / FILES[0]}: this hsddp reads format {FORMAT}, not {version!r}")
    problems: list[str] = []
    classes, names = tables.read_classes(folder, problems)
    rows = {} if problems else tables.read_rows(folder, classes, problems)
    inputs = Inputs(
        rows, classes, names, tables.read_life_table(folder, problems), tables.read_guideline(folder, problems)
    )
    if rows:
        problems += [f"{folder / 'inputs.csv'}: {cause}" for cause in inputs._omissions()]
    refuse(problems)
    return inputs


@cache
def shipped() -> Inputs:
    return load(DATA)


def resolve(inputs: str | Path | Inputs | None = None, **changes: Any) -> Inputs:
    """The shipped inputs or a folder of them, with explicit values laid over."""
    if not isinstance(inputs, Inputs):
        inputs = shipped() if inputs is None else load(read("inputs", inputs, SETTINGS["inputs"]))
    return inputs.changed(changes)


def copy_inputs(folder: str | Path, source: str | Path = DATA) -> Path:
    """Make an editable copy of the inputs. It never overwrites."""
    folder = Path(folder)
    if taken := [name for name in FILES if (folder / name).exists()]:
        raise InputError(f"{folder} already holds {', '.join(taken)}: choose another folder")
    folder.mkdir(parents=True, exist_ok=True)
    for name in reversed(FILES):  # format.txt last, since it marks the copy as whole
        shutil.copyfile(Path(source) / name, folder / name)
    return folder
