"""Run a notebook over a grid, into a folder that can be trusted and resumed. See docs/sweeps.md for its format."""

import json
import sys
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsddp.plumbing.files import DATA, digest, label, write_whole
from hsddp.plumbing.kinds import InputError, RunError
from hsddp.runners import grids, running

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
SUMMARIES = ("results.csv", "summary.png", "summary.pdf")


def _json(content: Any) -> bytes:
    return json.dumps(content, indent=1).encode() + b"\n"


def _claim(out: Path, notebook: str) -> dict[str, Any]:
    """The folder's manifest, once it is known that the sweep would overwrite nothing but its own work."""
    manifest: Any = {"format": FORMAT, "notebook": notebook, "written": []}
    if (path := out / "sweep.json").exists():
        try:
            manifest = json.loads(path.read_bytes())
            version, earlier = manifest["format"], manifest["notebook"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} was not written by a sweep: choose another --out") from None
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, and this hsddp reads format {FORMAT}")
        if earlier != notebook:
            raise InputError(f"{out} holds a sweep of {earlier}: choose another --out")
    for name in SUMMARIES:
        if (out / name).exists() and digest([(out / name).read_bytes()]) not in manifest["written"]:
            raise InputError(
                f"{out / name} is not as a sweep left it, and will not be overwritten: move it, or choose another --out"
            )
    return manifest


def _summarise(out: Path, notebook: str, rows: list[dict[str, Any]], parameters: list[str]) -> "pd.DataFrame":
    import pandas as pd

    from hsddp.figures.style import counted
    from hsddp.figures.sweep import sweep_summary

    results = pd.DataFrame(rows, columns=None if rows else parameters)
    spread = ". Medians over seeds, with the 10th to 90th centile" * ("regret_low" in results)
    files = sweep_summary(results, parameters, f"{notebook}: {counted(len(results), 'run')}{spread}").files("summary")
    files["results.csv"] = files.pop("summary.csv")
    manifest = _claim(out, notebook)
    manifest["written"] = sorted({*manifest["written"], *(digest([content]) for content in files.values())})
    write_whole(out / "sweep.json", _json(manifest))  # first, so that a kill leaves no file unaccounted for
    for name, content in files.items():
        write_whole(out / name, content)
    return results


def sweep(
    notebook: str | Path, grid: Mapping[str, Any] | str | Path, out: str | Path, scheduler: str | None = None
) -> "pd.DataFrame":
    """Run `notebook` for each combination in `grid` (a dict of lists, or a YAML file), and give `results.csv`.

    Finished runs in `out` are kept if their notebook, inputs and software are unchanged. If any run fails, the rest
    are saved before `RunError` is raised. `scheduler` is the address of a Dask scheduler.
    """
    path, out = running.find_notebook(notebook), Path(out)
    source, defaults = running.load_notebook(path)
    combinations = grids.combinations(grid if isinstance(grid, Mapping) else grids.read_grid(grid), defaults)
    manifest, software, snapshot = _claim(out, path.stem), running.software(), cache(running.snapshot)
    source_hash = digest([source.encode()])
    inputs_hash = cache(lambda folder: digest(snapshot(folder or DATA).values()))
    records = {}
    for parameters in combinations:
        given = defaults | parameters
        hashes = {"notebook": source_hash, "inputs": inputs_hash(given.get("inputs"))}
        record = {"parameters": parameters, "seed": given.get("seed"), "hashes": hashes, "software": software}
        records[label(parameters, repr(hashes), repr(software))] = record
    pending = [name for name in records if not (out / "runs" / name / "run.json").exists()]
    others = {
        run.parent.name.rsplit("-", 1)[0] for run in out.glob("runs/*/run.json") if run.parent.name not in records
    }
    if stale := sum(name.rsplit("-", 1)[0] in others for name in pending):
        print(f"{stale} earlier run(s) came from other inputs or code, and will be run again.", file=sys.stderr)
    if outside := len(others - {name.rsplit("-", 1)[0] for name in records}):
        print(
            f"{outside} earlier run(s) are not in this grid. They stay in runs/, but leave results.csv.",
            file=sys.stderr,
        )
    write_whole(out / "sweep.json", _json(manifest))

    def job(name: str) -> running.Job:
        parameters: Any = records[name]["parameters"]
        told = parameters | ({"out": "output"} if "out" in defaults else {})
        return running.Job(name, source, told, snapshot((defaults | parameters).get("inputs")), software)

    failures = []
    for done, outcome in running.run_all(map(job, pending), len(pending), scheduler) if pending else []:
        folder = out / "runs" / done.name
        files = outcome.files | {f"inputs/{name}": content for name, content in done.inputs.items()}
        for name, content in (files | ({path.name: outcome.notebook} if outcome.notebook else {})).items():
            write_whole(folder / name, content)
        if outcome.error:
            failures.append(f"{records[done.name]['parameters']} failed: {outcome.error}")
        else:  # last, since it marks the run as finished
            write_whole(folder / "run.json", _json(records[done.name] | {"results": outcome.answer["results"]}))
    finished = (
        json.loads(file.read_bytes()) for name in records if (file := out / "runs" / name / "run.json").exists()
    )
    rows = [run["parameters"] | run["results"] | run["parameters"] for run in finished]
    results = _summarise(out, path.stem, rows, list(combinations[0]))
    if failures:
        heading = f"{len(failures)} of {len(records)} runs failed; the rest are in {out / 'results.csv'}"
        raise RunError("\n".join([heading, *sorted(failures)]))
    return results
