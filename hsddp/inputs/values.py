"""A checked set of inputs: its values, those that override them, and how it differs from the shipped one."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import combinations
from typing import Any

from hsddp.inputs.life_table import LifeTable
from hsddp.inputs.limits import limits
from hsddp.inputs.schema import UNUSED, row_name, share_name
from hsddp.inputs.settings import SETTINGS
from hsddp.inputs.tables import Classes, Guideline, Offer, Row
from hsddp.plumbing.kinds import InputError, Number, fold, present, read, unknown


@dataclass(frozen=True)
class Inputs:
    rows: dict[str, Row]
    classes: Classes
    names: dict[str, str]  # each class in full
    life_table: LifeTable
    guideline: Guideline
    options: dict[str, Offer]  # those of options.csv, if there is one: see `offers`
    notes_by_structure: dict[str, list[str]]
    shipped: "Inputs | None" = field(default=None, repr=False)  # what `differences` compares with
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

    def label(self, name: str) -> str:
        """An input's name in words."""
        name = self.spelling(name)
        kind = SETTINGS[name] if name in SETTINGS else self.rows[name].kind
        words, subject = kind.meaning.partition(",")[0], name.partition(".")[2]
        words = words[0].upper() + words[1:]
        return f"{words}, {self.names.get(subject, subject)}" if subject else words

    def uses(self, name: str) -> bool:
        """Whether the structure uses a row, a parameter, or the life table's circulatory_share."""
        return not name.startswith(tuple(UNUSED[self.structure]))

    def changed(self, changes: Mapping[str, Any]) -> "Inputs":
        """These inputs with some values, or the structure, overridden."""
        changes = {self.spelling(typed): value for typed, value in present(changes).items()}
        structure = read("structure", changes.pop("structure", self.structure), SETTINGS["structure"])
        rows = dict(self.rows)
        for name, value in changes.items():
            for start, instead in UNUSED[structure].items():
                if name.startswith(start):
                    raise InputError(
                        f"the {structure} structure does not use {name}: set {instead}, or change structure"
                    )
            rows[name] = rows[name].overridden(read(name, value, rows[name].kind))
        result = replace(self, rows=rows, structure=structure)
        refuse([limit.words for limit in limits(result, {}) if not limit.holds])
        return result

    def covers(self, age: float, sex: str | None = None, structure: str | None = None) -> bool:
        """Whether the life table and the horizon allow a cohort of this age."""
        try:
            self.changed({"age": age, "sex": sex, "structure": structure})
        except InputError:
            return False
        return True

    def bounds(self, name: str) -> tuple[float, float]:
        """The range over which one input may move while the others are held."""
        name = self.spelling(name)
        if name == "structure" or not isinstance(kind := self.rows[name].kind, Number):
            raise InputError(f"{name} is not a number, so it has no range")

        def possible(value: float) -> bool:
            return all(limit.holds for limit in limits(self, {name: value}))

        def farthest(outside: float) -> float:
            if possible(outside):
                return outside
            inside = self[name]
            for _ in range(60):  # halvings, down to rounding error
                middle = (inside + outside) // 2 if kind.whole else (inside + outside) / 2
                inside, outside = (middle, outside) if possible(middle) else (inside, middle)
            return inside

        return farthest(kind.low), farthest(kind.high)

    @property
    def notes(self) -> list[str]:
        """What was supplied because the folder lacks it, for a result to say."""
        return list(self.notes_by_structure.get(self.structure, []))

    @property
    def population(self) -> str:
        """Whom the results describe, and under which structure."""
        people = "Men" if self["sex"] == "male" else "Women"
        return f"{people} of {self['age']:g}, SBP {self['sbp_mean']:g} mmHg, {self.structure} structure"

    @property
    def offers(self) -> dict[str, Offer]:
        """The options by name, in the order that numbers them: by size, then by class."""
        usual = [each for size in (1, 2, 3) for each in combinations(self.classes, size)]
        return self.options or {"+".join(each): Offer(each, len(each), None) for each in usual}

    def guideline_lines(self) -> list[str]:
        """The guideline's option for each line, at this age and under this structure; "" where it has none."""
        steps = {line: option for (line, age), option in self._guideline(self.structure).items() if age <= self["age"]}
        lines: list[str] = []
        for line in range(1, self["periods"] + 1):
            otherwise = lines[-1] if lines and self.structure == "clinical" else ""
            lines.append(steps.get(line, otherwise))
        return lines

    def _guideline(self, structure: str) -> dict[tuple[int, int], str]:
        return {(line, age): option for (line, age, only), option in self.guideline.items() if only in ("", structure)}

    def deaths(self, age: int) -> tuple[float, float]:
        """This sex's death rate in a year of age, and its circulatory share (NaN if none). The last row holds on."""
        for earlier in range(age, 0, -1):
            if (self["sex"], earlier) in self.life_table:
                rate, share = self.life_table[self["sex"], earlier]
                return rate, math.nan if share is None else share
        return math.nan, math.nan

    def mixture(self, parameter: str, drug_class: str, varied: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """The rows whose weighted mean is a class's value: its own, or else its members'. `varied` may move weights."""
        members = self.classes[drug_class]
        if row_name(parameter, drug_class) in self.rows or not members:
            return {row_name(parameter, drug_class): 1.0}
        names = [share_name(member, drug_class) for member in members[:-1]]
        shares = [(varied or {}).get(name, self[name]) for name in names]
        return dict(zip([row_name(parameter, each) for each in members], [*shares, 1 - sum(shares)], strict=True))

    def differences(self) -> list[tuple[str, str, str]]:
        """What differs from the shipped inputs, as (name, shipped, used)."""
        shipped, unused = self.shipped or self, f"; unused under {self.structure}"
        theirs, ours = shipped._described(self.structure), self._described(self.structure)
        borrowed = [name for name, row in self.rows.items() if row.borrowed and not row.stated]
        found = []
        for name in theirs | ours:
            if theirs.get(name) != ours.get(name) and name not in borrowed:
                used = ours.get(name, "none") + ("" if self.uses(name) else unused)
                found.append((name, theirs.get(name, "none"), used))
        if edited := {key for key, _ in shipped.life_table.items() ^ self.life_table.items()}:
            rates = [{key: rate for key, (rate, _) in each.life_table.items()} for each in (shipped, self)]
            matters = rates[0] != rates[1] or self.uses("circulatory_share")
            found.append(("life table", "as shipped", f"{len(edited)} rows differ" + ("" if matters else unused)))
        return found

    def _described(self, structure: str) -> dict[str, str]:
        steps = [f"{line}: {option} from {age}" for (line, age), option in self._guideline(structure).items()]
        options = []
        for name, (_, line, price) in self.options.items():
            options.append(f"{name} from line {line}" + ("" if price is None else f" at {price:.12g}"))
        described = {
            "classes": "; ".join(f"{each} ({name})" for each, name in self.names.items()),
            "options": "; ".join(options) or "every one, two or three classes",
            "guideline": "; ".join(steps),
        }
        for name, row in self.rows.items():
            value = row.value if isinstance(row.value, str) else f"{row.value:.12g}"
            interval = "" if row.low is None else f" {row.low:.6g} to {row.high:.6g}"
            described[name] = value + ("" if row.distribution == "fixed" else f" ({row.distribution}{interval})")
        return described


def refuse(problems: list[str]) -> None:
    if len(problems) > 1:
        raise InputError("\n  ".join([f"{len(problems)} faults in the inputs:", *problems]))
    if problems:
        raise InputError(problems[0])
