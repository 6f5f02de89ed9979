"""Run notebooks with papermill, on local threads or on any executor. A job carries all it needs, and returns bytes."""

import ast
import json
import logging
import platform
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass, field
from importlib.metadata import version
from itertools import islice
from pathlib import Path
from typing import Any

from hsddp.inputs.folder import FILES
from hsddp.plumbing import progress
from hsddp.plumbing.compiling import cache_folder
from hsddp.plumbing.files import DATA, NOTEBOOKS, PACKAGE, digest, write_whole
from hsddp.plumbing.kinds import InputError, unknown

_COMPILING = threading.Lock()
_KERNELS: set = set()


@dataclass(frozen=True)
class Job:
    name: str
    notebook: str  # its JSON
    parameters: dict[str, Any]
    inputs: dict[str, bytes]  # the user's folder, if any
    software: dict[str, str]  # what the worker must have too


@dataclass(frozen=True)
class Outcome:
    notebook: bytes = b""
    files: dict[str, bytes] = field(default_factory=dict)  # by path under the notebook's `out`
    error: str = ""

    @property
    def answer(self) -> dict[str, Any]:
        found = (json.loads(content) for name, content in self.files.items() if name.endswith("_answer.json"))
        return next(found, {"text": "", "results": {}, "figures": {}})


def software() -> dict[str, str]:
    """What decides a result, beside its notebook, parameters and inputs. Read afresh, as a kernel would."""
    code = [*sorted(PACKAGE.rglob("*.py")), *sorted(DATA.rglob("*.csv"))]
    versions = {
        name: version(name) for name in ("hsddp", "numpy", "numba", "llvmlite", "pandas", "matplotlib", "papermill")
    }
    python = ".".join(platform.python_version_tuple()[:2])
    return {"code": digest(path.read_bytes() for path in code), "python": python, **versions}


def find_notebook(name: str | Path) -> Path:
    """A file, or else a shipped notebook by its name or number."""
    shipped = {path.stem: path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    if Path(name).is_file():
        return Path(name)
    for stem, path in shipped.items():
        if Path(name).as_posix() in (stem, stem[:2], str(int(stem[:2])), path.name, f"notebooks/{path.name}"):
            return path
    raise unknown("notebook", str(name), shipped, f"a file, or {', '.join(shipped)}")


def load_notebook(path: Path) -> tuple[str, dict[str, Any]]:
    """A notebook's JSON without its outputs, and its parameters with those defaults that are plain values."""
    try:
        notebook, defaults = json.loads(path.read_bytes()), {}
        for cell in notebook["cells"]:
            cell |= {"outputs": [], "execution_count": None} if cell["cell_type"] == "code" else {}
            cell["metadata"] = {"tags": tags} if (tags := cell["metadata"].get("tags")) else {}
            if "injected-parameters" in (tags or []):
                raise InputError(f"{path} already has injected parameters: use the notebook that it was made from")
            for line in ast.parse("".join(cell["source"])).body if "parameters" in (tags or []) else []:
                if isinstance(line, ast.Assign | ast.AnnAssign):
                    target = line.targets[0] if isinstance(line, ast.Assign) else line.target
                    defaults[ast.unparse(target)] = line.value.value if isinstance(line.value, ast.Constant) else None
    except (json.JSONDecodeError, UnicodeDecodeError, KeyError, TypeError, SyntaxError) as error:
        raise InputError(f"{path} is not a notebook with a plain parameters cell: {error}") from None
    notebook["metadata"] = {"kernelspec": {"display_name": "Python (hsddp)", "language": "python", "name": "hsddp"}}
    return json.dumps(notebook, sort_keys=True), defaults


def snapshot(folder: str | None) -> dict[str, bytes]:
    """An inputs folder as it is now, so that an edit made meanwhile cannot reach half of the runs."""
    return {name: (Path(folder) / name).read_bytes() for name in FILES} if folder else {}


def _compile_once() -> None:
    """Fill Numba's cache before any kernel starts, so that no run compiles."""
    with _COMPILING:
        if (folder := cache_folder()) and not (done := folder / digest([repr(software()).encode()])).exists():
            import hsddp

            model = hsddp.Model()
            repr(hsddp.learn(model, cases=1))
            hsddp.psa(model, 1)
            hsddp.trace(model, 1)
            done.touch()


def execute(job: Job) -> Outcome:
    """Run one notebook in a scratch folder, in this very Python environment."""
    if differing := [name for name, value in software().items() if job.software[name] != value]:
        return Outcome(error=f"the worker differs from what the run began with in: {', '.join(differing)}")
    import nbformat
    import papermill
    import zmq
    from jupyter_client.manager import AsyncKernelManager

    _compile_once()
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # failures are reported once, in the outcome
    with tempfile.TemporaryDirectory(prefix="hsddp", ignore_cleanup_errors=True) as scratch:
        folder, error, managers = Path(scratch), "", []
        # Kernels that start together race for TCP ports. Sockets in a folder cannot collide, but need a short path.
        sockets = {"transport": "ipc", "ip": str(folder / "k")} if zmq.has("ipc") and len(bytes(folder)) < 90 else {}

        class Manager(AsyncKernelManager):
            def __init__(self, **options: Any) -> None:
                super().__init__(**options, **sockets)
                self.kernel_spec.argv[0] = sys.executable  # type: ignore[union-attr]
                managers.append(self)
                _KERNELS.add(self)

        for name, content in job.inputs.items():
            write_whole(folder / "inputs" / name, content)
        parameters = job.parameters | ({"inputs": "inputs"} if job.inputs else {})
        try:
            papermill.execute_notebook(
                nbformat.reads(job.notebook, 4), folder / "run.ipynb", parameters,
                progress_bar=False, request_save_on_cell_execute=False, kernel_manager_class=Manager,
                resources={"metadata": {"path": scratch}}, record_timing=False, shutdown_kernel="immediate",
            )  # fmt: skip
        except papermill.PapermillExecutionError as failure:
            error = f"{failure.ename}: {failure.evalue}"
        except RuntimeError as failure:  # the kernel died
            return Outcome(error=str(failure))
        finally:
            _KERNELS.difference_update(managers)
        notebook, out = nbformat.read(folder / "run.ipynb", 4), folder / "output"
        for part in (notebook, *notebook.cells):
            part.metadata.pop("papermill", None)  # timings and paths
            part.metadata.get("tags") or part.metadata.pop("tags", None)
        notebook.metadata.language_info = {"name": "python"}
        files = {
            path.relative_to(out).as_posix(): path.read_bytes() for path in sorted(out.rglob("*")) if path.is_file()
        }
        return Outcome(nbformat.writes(notebook).encode() + b"\n", files, error)


@contextmanager
def _executor(scheduler: str | None) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many jobs to keep in its hands."""
    if scheduler is None:
        pool = ThreadPoolExecutor(progress.cores())  # threads suffice: each notebook has a process of its own
        try:
            yield pool, 2 * progress.cores()
        except BaseException:  # Ctrl-C above all, which the kernels do not see
            pool.shutdown(wait=False, cancel_futures=True)
            for manager in list(_KERNELS):
                if process := getattr(manager.provisioner, "process", None):
                    process.kill()
            raise
        pool.shutdown()
        return
    try:
        from distributed import Client

        client = Client(scheduler, timeout=10, set_as_default=False)
    except ImportError:
        raise InputError('--scheduler needs the extra "dask": pip install ".[dask]" in the project\'s folder') from None
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {scheduler}: {error}") from None
    with client:
        yield client.get_executor(pure=False), max(2 * sum(client.nthreads().values()), 64)


def run_all(jobs: Iterable[Job], count: int, scheduler: str | None = None) -> Iterator[tuple[Job, Outcome]]:
    """Each job with its outcome, as it finishes. Only a few are in flight, so memory does not grow with `count`."""
    waiting = iter(jobs)
    flying: dict[Future, Job] = {}
    with _executor(scheduler) as (executor, room), progress.bar(count, "notebooks", delay=0) as bar:
        while flying := flying | {executor.submit(execute, job): job for job in islice(waiting, room - len(flying))}:
            for future in wait(flying, 0.5, FIRST_COMPLETED).done:
                failure = future.exception()
                yield flying.pop(future), Outcome(error=repr(failure)) if failure else future.result()
                bar.update()
