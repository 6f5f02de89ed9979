"""A sweep's grid: read from YAML, and checked whole before anything runs."""

import ast
import math
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from itertools import islice, product
from pathlib import Path
from typing import Any

import yaml

from hsddp.plumbing.files import NOTEBOOKS
from hsddp.plumbing.kinds import COMMA_NUMBER, InputError, fold
from hsddp.runners.parameters import BASE, PARAMETERS, base_inputs, checked, overridden

MOST_RUNS = 100_000
MOST_LEVELS = 5


class _Loader(yaml.BaseLoader):
    """Keeps every value as it was typed, and refuses what YAML would misread in silence."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        names = Counter(str(key.value) for key, _ in node.value)
        for key, values in node.value:
            if names[str(key.value)] > 1:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            typed = values.start_mark.buffer[values.start_mark.pointer : values.end_mark.pointer]
            if getattr(values, "flow_style", False) and (split := COMMA_NUMBER.search(typed)):
                problem = f"{key.value}: is {split[0]} one number or two? Drop the comma, or put a space after it"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=values.start_mark)
        return super().construct_mapping(node, deep)


def _check_size(path: Path) -> None:
    """Read as a stream, since a short file can hold more than memory does once it is built."""
    levels = values = 0
    with path.open("rb") as file:
        for event in yaml.parse(file, yaml.CBaseLoader):
            levels += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            values += isinstance(event, yaml.ScalarEvent) and levels > 1
            if isinstance(event, yaml.AliasEvent):
                raise InputError(f"{path}: write the values out, in place of *{event.anchor}")
            if levels > MOST_LEVELS:
                raise InputError(f"{path} nests its brackets more than {MOST_LEVELS} deep")
            if values > 2 * MOST_RUNS:
                raise InputError(f"{path} has over {2 * MOST_RUNS:,} values, and the limit is {MOST_RUNS:,} runs")


def read_grid(name: str | Path) -> dict[str, Any]:
    """A file with a line such as `age: [50, 60, 70]` for each parameter, or the name of a shipped one."""
    path = Path(name) if Path(name).exists() else NOTEBOOKS / Path(name).name
    if not path.is_file():
        raise InputError(f"there is no grid file {Path(name).absolute()}")
    try:
        _check_size(path)
        grid = yaml.load(path.read_bytes(), _Loader)
    except yaml.YAMLError as error:
        raise InputError(re.sub(r'\s+in ".*",', " at", f"{path}: {error}")) from None
    if not isinstance(grid, dict):
        raise InputError(f"{path} needs a line such as `age: [50, 60, 70]` for each parameter")
    return grid


def combinations(grid: Mapping[str, Any], defaults: dict[str, Any]) -> list[dict[str, Any]]:
    """Every distinct combination, as the values meant. `defaults` are the notebook's parameters."""
    axes = {
        name: [values] if isinstance(values, str) or not isinstance(values, Iterable) else values
        for name, values in grid.items()
    }
    axes = {
        name: values if hasattr(values, "__len__") else list(islice(values, MOST_RUNS + 1))
        for name, values in axes.items()
    }
    if (count := math.prod(map(len, axes.values()))) > MOST_RUNS:  # type: ignore[arg-type]
        raise InputError(f"the grid has {count:,} runs, and the limit is {MOST_RUNS:,}")
    if not axes or not count:
        raise InputError("the grid needs at least one parameter, and a value for each, as in -p age 50 60 70")
    if "out" in axes:
        raise InputError("out cannot be swept: each run gets a folder of its own under --out")
    if len({fold(name) for name in axes}) < len(axes):
        raise InputError(f"a parameter is given twice among {', '.join(axes)}")
    for name, values in axes.items():
        if any(value is None for value in values):
            raise InputError(f"{name} needs a value in every run, not None")
        if name in defaults and name not in PARAMETERS:  # one that the user added to the notebook
            axes[name] = [_literal(value) for value in values]
    bases, found = {}, {}
    for chosen in product(*axes.values()):
        given = defaults | dict(zip(axes, chosen, strict=True))
        if (key := repr([given.get(name) for name in BASE])) not in bases:
            bases[key] = base_inputs(given)
        values, changes = checked(given, defaults, bases[key], own=defaults)
        overridden(bases[key], changes, both_structures="structure" not in defaults)
        combination = {name: values[name] for name in axes}
        found[repr(combination)] = combination
    return list(found.values())


def _literal(value: Any) -> Any:
    value = value.item() if hasattr(value, "item") else value  # papermill cannot write a NumPy number
    if not isinstance(value, str):
        return value
    try:
        return ast.literal_eval({"true": "True", "false": "False"}.get(value, value))
    except (ValueError, SyntaxError):
        return value
