"""Run every notebook, and leave the notebooks, their figures and a site to read them in."""

from pathlib import Path
from typing import Any

from hsddp.inputs.folder import resolve
from hsddp.inputs.settings import SETTINGS
from hsddp.plumbing.files import HOME, NOTEBOOKS, write_whole
from hsddp.plumbing.kinds import InputError, RunError, present
from hsddp.runners import running
from hsddp.runners.parameters import checked
from hsddp.runners.site import write_site


def reproduce(out: str | Path = "output", **settings: Any) -> Path:
    """Write `notebooks/`, `figures/`, `pages/` and `index.html` under `out`, and give the path of the index."""
    out, settings = Path(out), present(settings)
    resolve(**settings)
    settings, inputs = checked(settings, SETTINGS)
    if settings and out.resolve() == HOME:
        raise InputError("out: a run with other settings would overwrite the committed figures. Choose another folder")
    out.mkdir(parents=True, exist_ok=True)
    folder, parameters = running.snapshot(settings.get("inputs")), settings | {"out": "output"} if settings else {}
    # The later notebooks take longest, so they start first.
    paths = sorted(NOTEBOOKS.glob("*.ipynb"), reverse=True)
    jobs = [
        running.Job(path.stem, running.load_notebook(path)[0], parameters, folder, running.software()) for path in paths
    ]
    outcomes = {job.name: outcome for job, outcome in running.run_all(jobs, len(jobs))}
    done = {name: outcome for name, outcome in sorted(outcomes.items()) if not outcome.error}
    for name, outcome in done.items():
        for path, content in (outcome.files | {f"notebooks/{name}.ipynb": outcome.notebook}).items():
            write_whole(out / path, content)
    write_site(out, done, inputs.differences())
    if failures := [f"{name} failed: {outcome.error}" for name, outcome in sorted(outcomes.items()) if outcome.error]:
        raise RunError("\n".join(failures))
    return out / "index.html"
