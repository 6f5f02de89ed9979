"""Every parameter that a notebook or command can take, and the check of those that it was given."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from difflib import SequenceMatcher
from pathlib import Path
from typing import Any

from hsddp.inputs.folder import FILES, Inputs, resolve
from hsddp.inputs.settings import DRAWS, SETTINGS
from hsddp.methods import LEARNING, MARGIN, REPEATS, preset
from hsddp.plumbing.kinds import Folder, InputError, Kind, fold, present, read

STRUCTURES = ("thesis", "clinical")
BASE = ("inputs", "age", "sex", "structure")  # these decide whether a folder of inputs will serve
PARAMETERS: dict[str, Kind] = {
    **SETTINGS,
    **LEARNING,
    "draws": DRAWS,
    "margin": MARGIN,
    "repeats": REPEATS,
    "out": Folder("folder to write to"),
}


def near_miss(name: str, known: Iterable[str]) -> str | None:
    """The known name that this one may be a slip for: much the same, shuffled, or out by a letter."""
    typed, likeness = fold(name), {}
    for each in known:
        ratio = SequenceMatcher(None, typed, fold(each)).ratio()
        one_letter = len(typed) == len(each) and sum(a != b for a, b in zip(typed, each, strict=True)) == 1
        if ratio >= 0.8 or one_letter or sorted(typed) == sorted(each):
            likeness[each] = ratio
    return max(likeness, key=likeness.__getitem__, default=None)


def base_inputs(given: Mapping[str, Any]) -> Inputs:
    return resolve(**{name: given.get(name) for name in BASE})


def snapshot(folder: str | Path | None) -> dict[str, bytes]:
    """An inputs folder as it is now, so that an edit made meanwhile cannot reach half of the runs."""
    paths = [Path(folder, name) for name in FILES] if folder else []
    return {path.name: path.read_bytes() for path in paths if path.exists()}


def checked(
    given: Mapping[str, Any], declared: Collection[str], base: Inputs, own: Collection[str]
) -> tuple[dict[str, Any], dict[str, Any]]:
    """A notebook's parameters as the values meant, and those that override an input, by the input's own name.

    A name is one that the notebook declares, or an input's. One of its `own` may resemble any other.
    """
    rows = {fold(row): row for row in base.rows}
    values, changes = {}, {}
    for name, value in given.items():
        row = None if fold(name) in PARAMETERS and name not in PARAMETERS else rows.get(fold(name))
        kind = base.rows[row].kind if row else PARAMETERS.get(name)
        if name in PARAMETERS and name not in declared and name != "out":
            raise InputError(f"{name} does not apply to this notebook, which takes {', '.join(sorted(declared))}")
        if kind is None and (name not in declared or name not in own):
            _refuse_unknown(name, declared, base)
        if kind and isinstance(value, tuple):
            raise InputError(f"{name} takes one value, and a comma makes it several: type 100000 or 0.8")
        values[name] = read(name, value, kind) if kind and value is not None else value
        if row or name == "structure":
            changes[row or name] = values[name]
    preset(**present({name: values[name] for name in LEARNING if name in values}))
    return values, present(changes)


def _refuse_unknown(name: str, declared: Collection[str], base: Inputs) -> None:
    if name not in declared:
        near = near_miss(name, [*declared, *base.rows])
        hint = f" Did you mean {near}?" if near else ""
        allowed = f"{', '.join(sorted(declared))}, or an input such as visit_cost"
        raise InputError(f"unknown parameter {name!r}.{hint} Allowed: {allowed}")
    if "." in name:
        base.spelling(name)  # only an input has a dot in its name
    if near := near_miss(name, [*PARAMETERS, *base.rows]):
        raise InputError(
            f"unknown parameter {name!r}. Did you mean {near}? If it is your own, say so: Study(..., own=[{name!r}])"
        )


def structures_using(base: Inputs, name: str) -> set[str]:
    return {each for each in STRUCTURES if name in SETTINGS or replace(base, structure=each).uses(name)}


def overridden(base: Inputs, changes: Mapping[str, Any], both_structures: bool) -> Inputs:
    """The inputs that `changes` give. Where both structures run, it is enough that one of them uses an input."""
    if not both_structures:
        return base.changed(changes)
    inputs = base.changed({name: value for name, value in changes.items() if name in SETTINGS or base.uses(name)})
    (other,) = set(STRUCTURES) - {base.structure}
    if rest := {name: value for name, value in changes.items() if name not in SETTINGS and not base.uses(name)}:
        inputs = inputs.changed(rest | {"structure": other}).changed({"structure": base.structure})
    return inputs
