"""Numba compilation, with a cache that cannot go stale and need not be inside the package."""

import ast
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from hsddp.plumbing.files import PACKAGE, digest
from hsddp.plumbing.progress import live_notebook

# "contract" fuses a multiplication with an addition, which only adds precision.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


@cache
def _imports(source: Path) -> list[Path]:
    """The files of this package that a file imports."""
    modules = []
    for line in ast.parse(source.read_bytes()).body:
        if isinstance(line, ast.ImportFrom):
            modules += [str(line.module), *(f"{line.module}.{each.name}" for each in line.names)]
        elif isinstance(line, ast.Import):
            modules += [each.name for each in line.names]
    paths = (PACKAGE.parent / f"{module.replace('.', '/')}.py" for module in modules if module.startswith("hsddp."))
    return [path for path in paths if path.is_file()]


@cache
def cache_folder(source: Path) -> Path | None:
    """A folder named after a file and all that it imports, since Numba alone misses a change in another file."""
    sources = [source]
    for each in sources:  # the list grows as it is read
        sources += sorted(set(_imports(each)) - set(sources))
    name = digest(path.read_bytes() for path in sources)
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hsddp"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
        for pickled in folder.glob("*/*.nb[ic]"):
            if not pickled.read_bytes().endswith(b"."):  # cut short, as by a full disk: Numba would crash on it
                pickled.unlink(missing_ok=True)
    except OSError:
        return None
    return folder


@cache
def announce() -> None:
    """Explain the wait, once."""
    if live_notebook() is not False:
        print("Compiling to machine code. Later runs will reuse it.", file=sys.stderr, flush=True)


@cache
def _listen() -> None:
    from numba.core import event

    class Listener(event.Listener):
        def on_start(self, started: Any) -> None:  # only for a function that the cache lacks
            if str(started.data["dispatcher"].py_func.__module__).startswith("hsddp."):
                announce()

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Listener())


def compiled(function: Callable) -> Any:
    """Compile to machine code that releases the GIL, so that threads use every core."""
    import numba

    _listen()
    source = Path(function.__code__.co_filename)
    folder = cache_folder(source) if source.is_file() else None
    users = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(folder or "")  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=bool(folder), **_OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users  # type: ignore[attr-defined]


def inlined(function: Callable) -> Any:
    """Compile into any compiled caller: for small steps of an inner loop. Called from Python, it stays Python."""
    from numba.extending import register_jitable

    return register_jitable(forceinline=True, **_OPTIONS)(function)
