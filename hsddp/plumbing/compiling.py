"""Numba compilation, with a cache that cannot go stale and need not be inside the package."""

import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import platformdirs

from hsddp.plumbing.files import PACKAGE, digest

# "contract" fuses a multiplication with an addition, which only adds precision.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "fastmath": {"contract"}}


@cache
def cache_folder() -> Path | None:
    """A folder named after the source, since Numba alone misses a change to a function or constant in another file."""
    name = digest(path.read_bytes() for path in sorted(PACKAGE.rglob("*.py")))
    folder = Path(os.environ.get("NUMBA_CACHE_DIR") or platformdirs.user_cache_dir("hsddp"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        return None
    return folder


def _jit(function: Callable, **options: Any) -> Any:
    import numba

    users = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(cache_folder() or "")  # type: ignore[attr-defined]
    try:
        return numba.njit(cache=bool(cache_folder()), **_OPTIONS, **options)(function)
    finally:
        numba.config.CACHE_DIR = users  # type: ignore[attr-defined]


def compiled(function: Callable) -> Any:
    """Compile to machine code that releases the GIL, so that threads use every core."""
    return _jit(function)


def inlined(function: Callable) -> Any:
    """Compile into any compiled caller: for small steps of an inner loop. Called from Python, it stays Python."""
    from numba.extending import register_jitable

    return register_jitable(forceinline=True, **_OPTIONS)(function)
