"""The inputs as compiled code reads them: one record of doubles, with a field for each input."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from hsddp.inputs.folder import Inputs
from hsddp.inputs.schema import ALONE, CLASSES, MOST_CLASSES, ROWS, SEXES, row_name
from hsddp.inputs.tables import OLDEST_TABULATED

_FIELDS = {name: subjects for name, (subjects, _) in ROWS.items() if name != "sex" and not name.startswith("scenario")}
_SIZES = {ALONE: (), SEXES: (), CLASSES: (MOST_CLASSES,)}
RECORD = np.dtype(
    [(name, "f8", _SIZES.get(subjects, (len(subjects),))) for name, subjects in _FIELDS.items()]
    + [("male", "f8"), ("clinical", "f8")],
    align=True,
)


def records(inputs: Inputs, varied: Mapping[str, Any] | None = None) -> np.ndarray:
    """One record of the inputs, or one for each element of the arrays in `varied`."""
    values = inputs.values() | dict(varied or {})
    result = np.zeros(max(map(np.size, (varied or {}).values()), default=1), RECORD)
    result["male"], result["clinical"] = inputs["sex"] == "male", inputs.structure == "clinical"
    for name, subjects in _FIELDS.items():
        if subjects is CLASSES:
            for index, each in enumerate(inputs.classes):
                result[name][:, index] = sum(share * values[row] for row, share in inputs.mixture(name, each).items())
        elif subjects in (ALONE, SEXES):
            result[name] = values[name if subjects is ALONE else row_name(name, inputs["sex"])]
        else:
            for index, subject in enumerate(subjects):
                result[name][:, index] = values[row_name(name, subject)]
    return result


def mortality(inputs: Inputs) -> np.ndarray:
    """[year of age, (all causes, other than circulatory)] death rates."""
    rate, circulatory = np.array(
        [inputs.life_table.get((inputs["sex"], age), (np.nan, np.nan)) for age in range(OLDEST_TABULATED + 1)]
    ).T
    return np.stack([rate, rate * (1 - circulatory)], axis=1)
