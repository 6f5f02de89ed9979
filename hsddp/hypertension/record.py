"""The inputs as compiled code reads them: one record of doubles, called `p`, with a field for each input.

Python hands it over in a `box`, an array of one, which Numba takes in twenty times faster than a bare record.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hsddp.inputs.schema import ALONE, CLASSES, MOST_CLASSES, ROWS, SEXES, row_name
from hsddp.inputs.values import Inputs

AGES = 133  # the highest final_age is 130, and a last cycle may reach into two more years of age

_FIELDS = {name: row[0] for name, row in ROWS.items() if name != "sex" and not name.startswith("scenario")}
_SIZES = {ALONE: (), SEXES: (), CLASSES: (MOST_CLASSES,)}
_LAYOUT = np.dtype(
    [(name, "f8", _SIZES.get(subjects, (len(subjects),))) for name, subjects in _FIELDS.items()]
    + [("male", "f8"), ("clinical", "f8"), ("death_rate", "f8", (AGES,)), ("circulatory_share", "f8", (AGES,))],
    align=True,
)
RECORD = np.dtype((np.record, _LAYOUT))  # whose fields are attributes in Python too


def records(inputs: Inputs, varied: Mapping[str, Any] | None = None) -> np.ndarray:
    """One record of the inputs, or one for each element of the arrays in `varied`."""
    values = inputs.values() | dict(varied or {})
    result = np.zeros(max(map(np.size, (varied or {}).values()), default=1), RECORD)
    result["male"], result["clinical"] = inputs["sex"] == "male", inputs.structure == "clinical"
    start = int(inputs["age"])
    life_table = np.array([inputs.deaths(age) for age in range(start, AGES)])
    result["death_rate"][:, start:], result["circulatory_share"][:, start:] = life_table.T
    for name, subjects in _FIELDS.items():
        if subjects is CLASSES:
            for index, each in enumerate(inputs.classes):
                shares = inputs.mixture(name, each, varied)
                result[name][:, index] = sum(share * values[row] for row, share in shares.items())
        elif subjects in (ALONE, SEXES):
            result[name] = values[name if subjects is ALONE else row_name(name, inputs["sex"])]
        else:
            for index, subject in enumerate(subjects):
                result[name][:, index] = values[row_name(name, subject)]
    return result
