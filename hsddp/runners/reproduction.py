"""Run the shipped notebooks, and leave them, their figures and a site to read them in."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hsddp.inputs.folder import Inputs
from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.files import HOME, digest
from hsddp.plumbing.kinds import InputError, RunError, present
from hsddp.runners import running
from hsddp.runners.notebooks import find_shipped, load, shipped
from hsddp.runners.outputs import Output
from hsddp.runners.parameters import STRUCTURES, base_inputs, checked, overridden, snapshot, structures_using
from hsddp.runners.site import site_files

RUN = "pages/run.txt"  # a hash of the settings, inputs and software that a site came from
LONGEST = {"14": 0, "08": 1, "10": 2, "12": 3, "00": 4}  # they start first, so that the cores finish together
# The notebooks of release 0.1.0, which kept no ledger, as `_cells` hashes them.
RELEASED = (
    "8ce6043f58d55932", "c0a599c6e8ea0349", "826a25155079c0cc", "74a8cefac1082d3d", "e17ec5fa7fde4fc7",
    "1da9b425f1636ed4", "5fb3b4afba062b39", "2f2a20edf1de9c71", "4f89e722d2c9c911", "ed900356c19fe1e1",
    "05f2f0a764d0a266", "73690a4ef978d364",
)  # fmt: skip


def _cells(notebook: bytes | str) -> str:
    """A hash of what a person wrote in a notebook."""
    try:
        cells = json.loads(notebook)["cells"]
        written = [cell for cell in cells if "injected-parameters" not in cell["metadata"].get("tags", [])]
        return digest("".join(cell["source"]).encode() for cell in written)
    except (ValueError, KeyError, TypeError):
        return ""


def _open(out: Path, jobs: list[running.Job]) -> Output:
    """The folder. A notebook there is ours too if its cells are those being run, as in a clone, or release 0.1.0's."""
    output = Output(out)
    sources = {job.name: _cells(job.notebook) for job in jobs}
    for path in out.glob("notebooks/*.ipynb"):
        cells = _cells(path.read_bytes())
        if cells == sources.get(path.stem) or (cells in RELEASED and f"pages/{path.stem}.html" in output.ours):
            output.ours.add(f"notebooks/{path.name}")
    return output


def _job(path: Path, settings: dict[str, Any], base: Inputs, inputs: dict[str, bytes]) -> running.Job:
    """With those settings that the notebook declares, and those inputs that its structure uses."""
    source, declared = load(path)
    structures = set()  # none, if it has no hypertension model
    if "structure" in declared:
        structures = {settings.get("structure") or declared["structure"] or base.structure}
    elif "inputs" in declared:
        structures = set(STRUCTURES)
    parameters = {}
    for name, value in settings.items():
        if structures & structures_using(base, name) and (name in declared or name not in SETTINGS):
            parameters[name] = value
    if parameters:
        parameters["out"] = "output"
    return running.Job(path.stem, source, parameters, inputs if "inputs" in parameters else {}, running.software())


def reproduce(out: str | Path = "output", notebooks: Iterable[str | int] = (), **settings: Any) -> Path:
    """Write `notebooks/`, `figures/`, `pages/` and `index.html` under `out`, and give the path of the index.

    `notebooks` names or numbers those to run, if not all. They join the others of the same run in `out`.
    """
    out, settings, clone = Path(out), present(settings), Path(out).resolve() == HOME
    base = base_inputs(settings)
    named = {name if name in SETTINGS else base.spelling(name): value for name, value in settings.items()}
    settings, changes = checked(named, SETTINGS, base, own=())
    inputs, folder = overridden(base, changes, "structure" not in settings), snapshot(settings.get("inputs"))
    if clone and (settings or running.figure_choices()):
        raise InputError("out: a run with other settings would overwrite the committed figures. Choose another folder")
    chosen = [notebooks] if isinstance(notebooks, str | int) else notebooks
    paths = set(map(find_shipped, chosen)) or set(shipped().values())
    order = sorted(paths, key=lambda path: (LONGEST.get(path.name[:2], len(LONGEST)), path))
    jobs = [_job(path, settings, base, folder) for path in order]
    run = digest([repr((sorted(settings.items()), running.software())).encode(), *folder.values()]).encode()

    output = _open(out, jobs)
    others = [name for name, path in shipped().items() if path not in paths]
    earlier = clone or "index.html" in output.ours
    kept = [name for name in others if clone or f"pages/{name}.html" in output.ours]
    if kept and not clone and output.read(RUN) != run:
        raise InputError(f"{out} holds a run with other settings or code: run every notebook, or choose another --out")
    replaced = ["pages/*", *(f"{part}/{job.name[:2]}_*" for job in jobs for part in ("figures", "notebooks"))]
    figures = [name for name in output.recorded if any(map(Path(name).match, replaced))]
    output.check(["index.html", *figures, *(f"notebooks/{job.name}.ipynb" for job in jobs)])

    outcomes = {job.name: outcome for job, outcome in running.run_all(jobs, len(jobs))}
    failures = [f"{name} failed: {outcome.error}" for name, outcome in sorted(outcomes.items()) if outcome.error]
    if failures and (earlier or len(failures) == len(jobs)):
        raise RunError("\n".join([*failures, f"{out} is left as it was"]))
    output = _open(out, jobs)  # afresh, since a file may have been edited meanwhile
    files = _gather(outcomes)
    files |= site_files(_kept(output, kept) | files, inputs)
    output.write(files if clone else files | {RUN: run}, replaced, record=not clone)  # git changes a clone's files too
    if failures:
        raise RunError("\n".join(failures))
    return out / "index.html"


def _gather(outcomes: dict[str, running.Outcome]) -> dict[str, bytes]:
    files = {}
    for name, outcome in outcomes.items():
        if not outcome.error:
            files[f"notebooks/{name}.ipynb"] = outcome.notebook
            for path, content in outcome.files.items():
                if Path(path).parent.name == "figures":
                    files[f"figures/{Path(path).name}"] = content
    return files


def _kept(output: Output, names: list[str]) -> dict[str, bytes]:
    """What the site needs of the notebooks that were not run again."""
    files: dict[str, bytes] = {}
    for name in names:
        paths = [f"notebooks/{name}.ipynb", *(path for path in output.ours if path.startswith(f"figures/{name[:2]}_"))]
        files |= {path: content for path in paths if (content := output.read(path))}
    return files
