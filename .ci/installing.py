"""A new environment outside the checkout, for the checks of what users install."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))  # for the tests' comparison of figures


def uv(*words: str | Path) -> None:
    subprocess.run(["uv", "--quiet", *words], cwd=ROOT, check=True)


def install(folder: Path, *what: str | Path) -> None:
    uv("venv", "--python", sys.executable, folder / "env")
    uv("pip", "install", "--python", folder / "env", *what)


def run(folder: Path, *words: str) -> None:
    """Run the `hsddp` command that was installed in the folder."""
    program = folder / "env" / ("Scripts" if os.name == "nt" else "bin") / "hsddp"
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([program, *words], cwd=folder, env=os.environ | settings, check=True)
