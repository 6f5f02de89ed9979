"""Every parameter that a notebook or command can take, and the check of those that it was given."""

from collections.abc import Collection, Mapping
from typing import Any

from hsddp.inputs.folder import Inputs, resolve
from hsddp.inputs.settings import DRAWS, SETTINGS
from hsddp.methods import LEARNING, MARGIN, REPEATS, preset
from hsddp.plumbing.kinds import Folder, InputError, Kind, fold, present, read, unknown

PARAMETERS: dict[str, Kind] = {
    **SETTINGS,
    **LEARNING,
    "draws": DRAWS,
    "margin": MARGIN,
    "repeats": REPEATS,
    "out": Folder("folder to write to"),
}


def checked(
    given: Mapping[str, Any], declared: Collection[str], base: Inputs | None = None
) -> tuple[dict[str, Any], Inputs]:
    """A notebook's parameters as the values meant, and the inputs that they give.

    A name is one that the notebook declares, or an input's. `base` saves reading the folder `inputs` again.
    """
    base, values, changes = base or resolve(given.get("inputs")), {}, {}
    for name, value in given.items():
        if name in declared and name not in base.rows:
            values[name] = read(name, value, PARAMETERS[name]) if name in PARAMETERS and value is not None else value
        elif name in PARAMETERS and name not in declared:
            raise InputError(f"{name} does not apply to this notebook, which takes {', '.join(sorted(declared))}")
        elif name not in base.rows and fold(name) not in map(fold, base.rows):
            raise unknown(
                "parameter",
                name,
                [*declared, *base.rows],
                f"{', '.join(sorted(declared))}, or an input such as visit_cost",
            )
        elif value is not None:
            row = base.spelling(name)
            values[name] = changes[row] = read(name, value, base.rows[row].kind)
        else:
            values[name] = None
    preset(**present({name: values[name] for name in LEARNING if name in values}))
    return values, base.changed(changes | {"structure": values.get("structure")})
