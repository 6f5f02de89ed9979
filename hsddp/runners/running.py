"""Run notebooks with papermill, on local threads or on Dask. A job carries all it needs, and returns bytes."""

import json
import logging
import os
import platform
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hsddp.plumbing import progress
from hsddp.plumbing.compiling import announce, cache_folder
from hsddp.plumbing.files import DATA, PACKAGE, digest, write_whole
from hsddp.plumbing.kinds import InputError, RunError
from hsddp.runners.outputs import LEDGER

if TYPE_CHECKING:
    from hsddp.runners.kernels import Kernels

# Each script compiles what its module needs. The learner's needs no model, so the two can run side by side.
_WARM_UPS = {
    "analysis/uncertainty.py": "model = hsddp.Model(); repr(model.solve()); hsddp.psa(model, 1); hsddp.trace(model, 1)",
    "learning.py": "step = lambda *_: {'Success': hsddp.Outcome(probability=1, cost=0, qalys=1)}\n"
    "repr(hsddp.learn(hsddp.Problem(options=['a', 'b'], periods=2, step=step, wtp=1), cases=1))",
}
_COMPILING = threading.Lock()


@dataclass(frozen=True)
class Job:
    name: str
    notebook: str  # its JSON
    parameters: dict[str, Any]  # `inputs` and `out` are folders within the job's own
    inputs: dict[str, bytes]  # the user's folder, if any
    software: dict[str, str]  # what the worker must have too
    beside: Path | None = None  # the folder of a user's own notebook, which runs there in a fresh kernel


@dataclass(frozen=True)
class Outcome:
    notebook: bytes = b""
    files: dict[str, bytes] = field(default_factory=dict)  # by path within the job's folder
    error: str = ""

    @property
    def answer(self) -> dict[str, Any]:
        return next((json.loads(self.files[name]) for name in self.files if name.endswith("_answer.json")), {})


def software() -> dict[str, str]:
    """What decides a result, beside its notebook, parameters and inputs. Read afresh, as a kernel would."""
    code = [*sorted(PACKAGE.rglob("*.py")), *sorted(DATA.rglob("*.csv"))]
    versions = {
        name: version(name) for name in ("hsddp", "numpy", "numba", "llvmlite", "pandas", "matplotlib", "papermill")
    }
    python = ".".join(platform.python_version_tuple()[:2])
    return {
        "code": digest(path.read_bytes() for path in code),
        "python": python,
        "figures": figure_choices(),
        **versions,
    }


def figure_choices() -> str:
    """What `figures.configure` has set, if anything. A style file goes by its content."""
    choices = []
    for name, value in sorted(os.environ.items()):
        if name.startswith("HSDDP_FIGURE_") and value:
            choices.append(f"{name}={digest([Path(value).read_bytes()]) if Path(value).is_file() else value}")
    return " ".join(choices)


def _compile_once() -> None:
    """Fill Numba's cache before any kernel starts, so that no two kernels compile the same code."""
    with _COMPILING, ExitStack() as stack:
        compiling = {}
        for module, script in _WARM_UPS.items():
            if (folder := cache_folder(PACKAGE / module)) and not (folder / "ready").exists():
                announce()
                command = [sys.executable, "-P", "-c", f"import hsddp\n{script}"]
                compiling[folder] = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
                stack.callback(compiling[folder].kill)
        for folder, process in compiling.items():
            if process.wait() == 0:  # if not, the notebooks will say why
                (folder / "ready").touch()


def _execute(job: Job, kernels: "Kernels") -> Outcome:
    """Run one notebook, which writes to a scratch folder."""
    if differing := [name for name, value in software().items() if job.software[name] != value]:
        return Outcome(error=f"the worker differs from what the run began with in: {', '.join(differing)}")
    import nbformat
    import papermill

    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are reported once, in the outcome
    with tempfile.TemporaryDirectory(prefix="hsddp", ignore_cleanup_errors=True) as scratch:
        folder, executed, error = Path(scratch, "job").resolve(), Path(scratch, "run.ipynb"), ""
        folder.mkdir()
        for name, content in job.inputs.items():
            write_whole(folder / "inputs" / name, content)
        # Black, which papermill uses if it is installed, cannot parse a name with a space.
        parameters = {name.replace(" ", "_"): value for name, value in job.parameters.items()}
        if job.inputs:
            parameters["inputs"] = f"{folder.as_posix()}/inputs" if job.beside else "inputs"
        if job.beside:
            parameters["out"] = folder.as_posix()
        try:
            with kernels.lend(job.beside or folder, shared=not job.beside) as kernel:
                papermill.execute_notebook(
                    nbformat.reads(job.notebook, 4), executed, parameters, km=kernel, progress_bar=False,
                    request_save_on_cell_execute=False, record_timing=False, coalesce_streams=True,
                )  # fmt: skip
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
        except RuntimeError as failure:  # the kernel died
            return Outcome(error=str(failure))
        notebook = nbformat.reads(executed.read_text("utf-8").replace(folder.as_posix(), "."), 4)
        paths = [path for path in sorted(folder.rglob("*")) if path.is_file() and path.name != LEDGER]
        files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}
    if not error and not Outcome(files=files).answer:
        error = "it ended without an answer from study.conclude"
    return Outcome(nbformat.writes(_repeatable(notebook)).encode() + b"\n", files, error)


def _repeatable(notebook: Any) -> Any:
    """Without timings, paths or random ids."""
    for part in (notebook, *notebook.cells):
        part.metadata.pop("papermill", None)
        if not part.metadata.get("tags"):
            part.metadata.pop("tags", None)
        elif "injected-parameters" in part.metadata.tags:
            part.id = "injected-parameters"
    notebook.metadata.language_info = {"name": "python"}
    return notebook


def _execute_on_worker(job: Job) -> Outcome:
    """In a kernel of its own, since a worker outlives the sweep, and away from any folder of the user's."""
    from hsddp.runners.kernels import Kernels

    _compile_once()
    kernels = Kernels()
    try:
        outcome = _execute(replace(job, beside=None), kernels)
    finally:
        kernels.stop()
    if job.beside and outcome.error.startswith(("FileNotFoundError", "ModuleNotFoundError")):
        return replace(outcome, error=f"{outcome.error}. Files beside a notebook do not travel to a cluster")
    return outcome


@contextmanager
def _locally() -> Iterator[tuple[Callable[[Job], Future], int]]:
    """How to submit a job, and how many to keep in flight. Threads suffice: each kernel is a process."""
    from hsddp.runners.kernels import Kernels

    _compile_once()
    kernels = Kernels()
    with ThreadPoolExecutor(progress.cores()) as pool:
        try:
            yield lambda job: pool.submit(_execute, job, kernels), 2 * progress.cores()
        finally:
            kernels.stop()


@contextmanager
def _on_dask(scheduler: str) -> Iterator[tuple[Callable[[Job], Future], int]]:
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError('--scheduler needs the extra "dask": pip install ".[dask]" in the project\'s folder') from None
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks for a lost scheduler
    with client:
        executor, room = client.get_executor(pure=False), max(2 * sum(client.nthreads().values()), 64)
        try:
            yield lambda job: executor.submit(_execute_on_worker, job), room
        except Exception:
            if client.status == "running":
                raise
            raise RunError(f"the Dask scheduler at {scheduler} was lost. Run the sweep again to resume") from None


def run_all(jobs: Iterable[Job], count: int, scheduler: str | None = None) -> Generator[tuple[Job, Outcome]]:
    """Each job with its outcome, as it finishes. Only a few are in flight, so memory does not grow with `count`."""
    waiting = iter(jobs)
    flying: dict[Future, Job] = {}
    place = _on_dask(scheduler) if scheduler else _locally()
    with place as (submit, room), progress.bar(count, "notebooks", delay=0) as bar:
        while flying := flying | {submit(job): job for job in islice(waiting, room - len(flying))}:
            for future in wait(flying, 0.5, FIRST_COMPLETED).done:
                failure = future.exception()
                yield flying.pop(future), Outcome(error=repr(failure)) if failure else future.result()
                bar.update()
