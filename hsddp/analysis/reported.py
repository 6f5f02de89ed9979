"""Results that others report, from `data/reported`. The model never reads them; they are only compared with."""

import csv

from hsddp.plumbing.files import DATA


def reported(result: str, source: str = "thesis") -> dict[str, str]:
    """The values of one result, by what each is for."""
    with (DATA / "reported" / f"{source}.csv").open(encoding="utf-8") as file:
        return {row["for"]: row["value"] for row in csv.DictReader(file) if row["result"] == result}


def thesis_best() -> str:
    """The sequence that the thesis's enumeration ranked first."""
    (number,) = reported("best")
    return reported("sequence")[number]
