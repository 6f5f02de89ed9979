"""Build the wheel, install it outside the checkout, and check that it reproduces the committed figures."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT / "tests"))
from test_notebooks import NOTEBOOKS, compare_figures  # noqa: E402

with tempfile.TemporaryDirectory(prefix="hsddp é ") as scratch:
    folder = Path(scratch)
    environment, programs = folder / "env", folder / "env" / ("Scripts" if os.name == "nt" else "bin")
    subprocess.run(["uv", "build", "--quiet", "--out-dir", folder], cwd=ROOT, check=True)
    subprocess.run(["uv", "venv", "--quiet", "--python", sys.executable, environment], cwd=ROOT, check=True)
    subprocess.run(
        ["uv", "pip", "install", "--quiet", "--python", environment, *folder.glob("*.whl")], cwd=ROOT, check=True
    )

    def installed():
        return {path: path.stat().st_mtime_ns for path in environment.rglob("*") if path.is_file()}

    before = installed()
    settings = {"NUMBA_CACHE_DIR": str(folder / "cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    subprocess.run([programs / "hsddp", "reproduce"], cwd=folder, env=os.environ | settings, check=True)
    assert installed() == before, "it wrote inside its own installation"
    for notebook in NOTEBOOKS:
        compare_figures(folder / "output" / "figures", notebook.name[:2])
        assert (folder / "output" / "pages" / f"{notebook.stem}.html").is_file()
    print(f"The wheel reproduces all {len(NOTEBOOKS)} notebooks.")
