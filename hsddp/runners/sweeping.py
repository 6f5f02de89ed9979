"""Run a notebook over a grid, into a folder that can be trusted and resumed. See docs/sweeps.md for its format."""

import json
import sys
from collections.abc import Collection, Mapping
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsddp.inputs.folder import shipped
from hsddp.plumbing.files import DATA, digest, json_bytes, label, write_whole
from hsddp.plumbing.kinds import InputError, RunError
from hsddp.runners import grids, notebooks, running
from hsddp.runners.outputs import Output
from hsddp.runners.parameters import snapshot

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 1
SUMMARIES = ("results.csv", "summary.png", "summary.pdf")


def _claim(out: Path, notebook: str) -> Output:
    """The folder, once it is known that the sweep would overwrite nothing but its own work."""
    output, path = Output(out), out / "sweep.json"
    if content := output.read(path.name):
        try:
            manifest = json.loads(content)
            version, earlier = manifest["format"], manifest["notebook"]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{path} was not written by a sweep: choose another --out") from None
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, and this hsddp reads format {FORMAT}")
        if earlier != notebook:
            raise InputError(f"{out} holds a sweep of {earlier}: choose another --out")
        written = manifest.get("written", [])  # release 0.1.0's ledger
        output.ours |= {name for name in SUMMARIES if digest([output.read(name)]) in written}
    output.check(SUMMARIES)
    if not content:
        write_whole(path, json_bytes({"format": FORMAT, "notebook": notebook, "written": []}))
    return output


def _row(folder: Path) -> dict[str, Any] | None:
    """A finished run's parameters and results. A record that was cut short counts as none."""
    try:
        run = json.loads((folder / "run.json").read_bytes())
        return run["parameters"] | run["results"] | run["parameters"]
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return None


def _tell_of_earlier(runs: Path, wanted: Collection[str], pending: list[str]) -> None:
    def parameters(name: str) -> str:
        return name.rsplit("-", 1)[0]

    others = {parameters(run.parent.name) for run in runs.glob("*/run.json") if run.parent.name not in wanted}
    if stale := sum(parameters(name) in others for name in pending):
        print(f"{stale} earlier run(s) came from other inputs or code, and will be run again.", file=sys.stderr)
    if left := len(others - set(map(parameters, wanted))):
        print(
            f"{left} earlier run(s) are not in this grid. They stay in runs/, but leave results.csv.", file=sys.stderr
        )


def _summarise(out: Path, notebook: str, about: str, rows: list[dict], parameters: list[str]) -> "pd.DataFrame":
    import pandas as pd

    from hsddp.figures.style import counted
    from hsddp.figures.sweep import sweep_summary

    results = pd.DataFrame(rows, columns=None if rows else parameters)
    title = results.attrs["title"] = f"{notebook}: {counted(len(results), 'run')}{about}"
    if "regret_low" in results:
        title += ". Medians over seeds, with the 10th to 90th centile"
    files = sweep_summary(results, parameters, title).files("summary")
    files["results.csv"] = files.pop("summary.csv")
    _claim(out, notebook).write(files)
    return results


def sweep(
    notebook: str | Path, grid: Mapping[str, Any] | str | Path, out: str | Path, scheduler: str | None = None
) -> "pd.DataFrame":
    """Run `notebook` for each combination in `grid` (a dict of lists, or a YAML file), and give `results.csv`.

    Finished runs in `out` are kept if their notebook, inputs and software are unchanged. If any run fails, the rest
    are saved before `RunError` is raised. `scheduler` is the address of a Dask scheduler.
    """
    path = Path(notebook).absolute() if Path(str(notebook)).is_file() else notebooks.find_shipped(notebook)
    beside = None if path.resolve() in notebooks.shipped().values() else path.parent
    out, runs = Path(out), Path(out, "runs")
    source, defaults = notebooks.load(path)
    combinations = grids.combinations(grid if isinstance(grid, Mapping) else grids.read_grid(grid), defaults)
    _claim(out, path.stem)
    software, inputs, source_hash = running.software(), cache(snapshot), digest([source.encode()])
    inputs_hash = cache(lambda folder: digest(inputs(folder or DATA).values()))
    records: dict[str, dict[str, Any]] = {}
    for parameters in combinations:
        given = defaults | parameters
        hashes = {"notebook": source_hash, "inputs": inputs_hash(given.get("inputs"))}
        record = {"parameters": parameters, "seed": given.get("seed"), "hashes": hashes, "software": software}
        records[label(parameters, repr(hashes), repr(software))] = record
    pending = [name for name in records if _row(runs / name) is None]
    _tell_of_earlier(runs, records, pending)

    def job(name: str) -> running.Job:
        parameters = records[name]["parameters"]
        folder = inputs((defaults | parameters).get("inputs"))
        return running.Job(name, source, parameters | {"out": "."}, folder, software, beside)

    failures = []
    with closing(running.run_all(map(job, pending), len(pending), scheduler)) as outcomes:
        for done, outcome in outcomes if pending else []:
            files = outcome.files | ({path.name: outcome.notebook} if outcome.notebook else {})
            Output(runs / done.name).write(files, replacing=["**/*"])
            if outcome.error:
                failures.append(f"{records[done.name]['parameters']} failed: {outcome.error}")
            else:  # last, since it marks the run as finished
                found = {name: outcome.answer.get(name) for name in ("describes", "results")}
                write_whole(runs / done.name / "run.json", json_bytes(records[done.name] | found))
    rows = [row for name in records if (row := _row(runs / name))]
    about = ""
    if "structure" in defaults and "structure" not in combinations[0]:  # if it is swept, it is a column
        about = f", {defaults['structure'] or shipped().structure} structure"
    results = _summarise(out, path.stem, about, rows, list(combinations[0]))
    if failures:
        heading = f"{len(failures)} of {len(records)} runs failed; the rest are in {out / 'results.csv'}"
        raise RunError("\n".join([heading, *sorted(failures)]))
    return results
