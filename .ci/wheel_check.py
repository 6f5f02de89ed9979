"""Build the wheel, install it outside the checkout, and check that it reproduces the committed outputs.

Pixels are compared only here, since text is drawn a little differently on other systems.
"""

import tempfile
from pathlib import Path

import nbformat
import numpy as np
from installing import ROOT, install, run, uv
from matplotlib.image import imread
from test_notebooks import NOTEBOOKS, compare_figures


def modification_times(folder: Path) -> dict[Path, int]:
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def shown_text(notebook: Path) -> list[str]:
    outputs = [output for cell in nbformat.read(notebook, 4).cells for output in cell.get("outputs", [])]
    shown = [output.get("data", {"text/plain": output.get("text")}) for output in outputs]
    return [each.get("text/markdown") or each["text/plain"] for each in shown]


def compare_pixels(made: Path) -> None:
    committed = sorted((ROOT / "figures").glob("*.png"))
    assert [path.name for path in committed] == sorted(path.name for path in made.glob("*.png"))
    for path in committed:
        new, old = imread(made / path.name), imread(path)
        assert new.shape == old.shape and np.abs(new - old).mean() < 1e-4, f"{path.name} looks different"


with tempfile.TemporaryDirectory(prefix="hsddp é ") as scratch:
    folder = Path(scratch)
    uv("build", "--out-dir", folder)
    # As constraints, the pinned versions add no package, so one that the wheel fails to ask for is missed.
    uv("export", "--no-hashes", "--no-emit-project", "--output-file", folder / "pinned.txt")
    install(folder, "--constraints", (folder / "pinned.txt").as_uri(), *folder.glob("*.whl"))
    before = modification_times(folder / "env")
    run(folder, "reproduce")
    assert modification_times(folder / "env") == before, "it wrote inside its own installation"
    for notebook in NOTEBOOKS:
        compare_figures(folder / "output" / "figures", notebook.name[:2])
        assert shown_text(folder / "output" / "notebooks" / notebook.name) == shown_text(notebook), notebook.name
        assert (folder / "output" / "pages" / f"{notebook.stem}.html").is_file()
    compare_pixels(folder / "output" / "figures")
    print(f"The wheel reproduces all {len(NOTEBOOKS)} notebooks.")
