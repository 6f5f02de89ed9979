"""Read a life table as statistics offices publish it."""

import math
import re
from pathlib import Path

from hsddp.inputs.schema import SEXES, SHARE
from hsddp.inputs.sheets import Sheet
from hsddp.plumbing.kinds import Number

YOUNGEST, OLDEST = 30, 100  # no other rows are used: no cohort is younger, and older ages take the rate at 100
RATES = ("mortality_rate", "mx", "qx")  # the first of these columns that the table has is used
MISSING = ("", ".", "..", "...", ":", "-")
SEX_OF = dict.fromkeys(["male", "males", "men", "m"], "male")
SEX_OF |= dict.fromkeys(["female", "females", "women", "f"], "female")
BOTH_SEXES = ("total", "t", "both", "both sexes", "persons")
OPEN = r" ?\+| (and|or|&) (over|older|above|more)"
# 60, 60 years, 60-61, under 1, 100+, 90 and over
AGE = re.compile(rf"(< ?|under |less than )?(?P<years>\d+)([.,]0+| ?[-\N{{EN DASH}}] ?\d+)?( years?)?({OPEN})?")

# By sex and age: deaths per person-year, and the circulatory share of them if it is given.
LifeTable = dict[tuple[str, int], tuple[float, float | None]]


class _LifeSheet(Sheet):
    def is_note(self, row: dict[str, str]) -> bool:
        """Footnotes, and rows for both sexes together. A row wrongly left out leaves a gap, which is refused."""
        has_rate = any(re.fullmatch(r"[\d.,]+", row.get(column, "")) for column in RATES)
        sex = row["sex"].lower()
        return sex in BOTH_SEXES or (sex not in SEX_OF and not has_rate)

    def sex_and_age(self, number: int) -> tuple[str, int] | None:
        sex, age = self.rows[number]["sex"], self.rows[number]["age"]
        if sex.lower() not in SEX_OF:
            self.fault(number, f"sex must be male or female, not {sex!r}")
        elif not (found := AGE.fullmatch(age.lower())):
            self.fault(number, f"age must be a whole number, or an open last age such as 100+, not {age!r}")
        elif YOUNGEST <= int(found["years"]) <= OLDEST:
            return SEX_OF[sex.lower()], int(found["years"])
        return None


def read_life_table(folder: Path, problems: list[str], notes: list[str]) -> LifeTable:
    """The ages that have a rate. Whether they are enough depends on the cohort, and is asked later."""
    sheet = _LifeSheet(folder / "life-table.csv", ["sex", "age"], [*RATES, "circulatory_share"], problems)
    column = next((name for name in RATES if name in sheet.header), None)
    if column is None:
        if sheet.header:
            sheet.fault(None, "the header has no column mortality_rate, mx or qx")
        return {}
    numbers = {key: number for number, key in sheet.keyed(sheet.sex_and_age)}
    table: LifeTable = {}
    for sex in SEXES:
        rows = {age: number for (each, age), number in sorted(numbers.items()) if each == sex}
        rates, shares = _column(sheet, column, rows, Number()), _column(sheet, "circulatory_share", rows, SHARE)
        if not rates or not _are_death_rates(sheet, column, rows, rates):
            continue
        last = max(rates)
        open_ages = [age for age in rates if re.search(OPEN, sheet.rows[rows[age]]["age"].lower())]
        if open_ages and open_ages[0] < last:
            sheet.fault(rows[open_ages[0]], "only the last age may be open")
        if column == "qx":
            rates = {age: -math.log1p(-chance) for age, chance in rates.items() if chance < 1}
        if last in rates and open_ages:
            rates |= dict.fromkeys(range(last, OLDEST + 1), rates[last])
        elif last not in rates and last - 1 in rates and rates.get(last - 11):
            # A last qx of 1 says that all die in the end, and not how fast.
            growth = (rates[last - 1] / rates[last - 11]) ** (1 / 10)
            rates |= {age: rates[last - 1] * growth ** (age - last + 1) for age in range(last, OLDEST + 1)}
            notes.append(f"life-table.csv has a qx of 1 for {sex} at {last}: the last ten years' rise is carried on.")
        table |= {(sex, age): (rate, shares.get(min(age, last))) for age, rate in rates.items()}
    return table


def _column(sheet: Sheet, column: str, rows: dict[int, int], kind: Number) -> dict[int, float]:
    """A column's numbers by age, given the row of each age."""
    filled = {age: number for age, number in rows.items() if sheet.rows[number].get(column, "") not in MISSING}
    cells = {age: sheet.cell(number, column, kind) for age, number in filled.items()}
    return {age: value for age, value in cells.items() if value is not None}


def _are_death_rates(sheet: Sheet, column: str, rows: dict[int, int], rates: dict[int, float]) -> bool:
    """Another quantity or unit is one fault, not one for each row."""
    most, first, last = 1 if column == "qx" else 2, rates[min(rates)], rates[max(rates)]
    if outside := [rows[age] for age, rate in rates.items() if not 0 <= rate <= most]:
        cause = f"{column} must be {Number(0, most)}, not {sheet.rows[outside[0]][column]!r}"
        sheet.fault(outside[0], f"{cause}: give it per person, not per 100 or 1,000")
        return False
    if first > 0.5 and last < first:
        sheet.fault(None, f"{column} starts at {first:g} and falls with age: give deaths, not the chance of surviving")
        return False
    return True
