"""Find a notebook, and read its parameters without running it."""

import ast
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from hsddp.plumbing.files import NOTEBOOKS
from hsddp.plumbing.kinds import InputError, unknown


def shipped() -> dict[str, Path]:
    """By name. A copy such as `04_one_step-Copy1`, made beside them in a clone, is not one."""
    paths = sorted(NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    return {path.stem: path for path in paths if f"_{path.stem}".isidentifier()}


def find_shipped(name: str | int | Path) -> Path:
    for stem, path in shipped().items():
        if Path(str(name)).as_posix() in (stem, stem[:2], str(int(stem[:2])), path.name, f"notebooks/{path.name}"):
            return path
    raise unknown("notebook", str(name), shipped())


def load(path: Path) -> tuple[str, dict[str, Any]]:
    """A notebook's JSON without its outputs, and its parameters with those defaults that are plain values."""
    defaults: dict[str, Any] = {}
    try:
        notebook = json.loads(path.read_bytes())
        for cell in notebook["cells"]:
            tags = cell["metadata"].get("tags", [])
            cell["metadata"] = {"tags": tags} if tags else {}
            if cell["cell_type"] == "code":
                cell.update(outputs=[], execution_count=None)
            if "injected-parameters" in tags:
                raise InputError(f"{path} already has injected parameters: use the notebook that it was made from")
            if "parameters" in tags:
                defaults |= _defaults("".join(cell["source"]))
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a notebook with a plain parameters cell: {error}") from None
    notebook["metadata"] = {"kernelspec": {"display_name": "Python (hsddp)", "language": "python", "name": "hsddp"}}
    return json.dumps(notebook, sort_keys=True), defaults


def _defaults(code: str) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for line in ast.parse(code).body:
        if isinstance(line, ast.Assign | ast.AnnAssign) and line.value:
            name = ast.unparse(line.targets[0] if isinstance(line, ast.Assign) else line.target)
            defaults[name] = None
            with suppress(ValueError):
                defaults[name] = ast.literal_eval(line.value)
    return defaults
