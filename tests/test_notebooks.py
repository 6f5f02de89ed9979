"""The committed notebooks and figures are what the code makes now."""

import base64
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest

ROOT = Path(__file__).parents[1]
NOTEBOOKS = sorted((ROOT / "notebooks").glob("*.ipynb"))
FIGURES = ROOT / "figures"
every_notebook = pytest.mark.parametrize("notebook", NOTEBOOKS, ids=lambda path: path.stem)


def nbval(notebook, folder, **environment):
    shutil.copy(notebook, folder)
    command = [sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", "--color=no", notebook.name]
    return subprocess.run(command, cwd=folder, env=os.environ | environment, capture_output=True, encoding="utf-8")


def compare_figures(made, number):
    """nbval compares no files, so this compares the numbers behind each figure. Pixels are left to CI."""
    names = sorted(path.name for path in made.glob(f"{number}_*"))
    assert names == sorted(path.name for path in FIGURES.glob(f"{number}_*"))
    for name in names:
        new, old = made / name, FIGURES / name
        if name.endswith(".csv"):
            pd.testing.assert_frame_equal(pd.read_csv(new), pd.read_csv(old), check_dtype=False, rtol=1e-8, atol=1e-5)
        elif name.endswith(".json"):
            new, old = (json.loads(path.read_bytes()) for path in (new, old))
            numbers = {key: value for key, value in old["results"].items() if not isinstance(value, str)}
            close = {key: pytest.approx(value, rel=1e-8, abs=1e-5) for key, value in numbers.items()}
            assert new == old | {"results": old["results"] | close}


@every_notebook
def test_outputs_and_figures_are_current(notebook, tmp_path):
    result = nbval(notebook, tmp_path)
    assert result.returncode == 0, result.stdout
    compare_figures(tmp_path / "output" / "figures", notebook.name[:2])


def test_a_changed_input_fails_both_checks(tmp_path):
    copy, run = tmp_path / "copy", tmp_path / "run"
    for folder in ("hsddp", "data"):
        shutil.copytree(ROOT / folder, copy / folder)
    inputs = copy / "data" / "inputs.csv"
    inputs.write_bytes(inputs.read_bytes().replace(b"maintenance_sd,,5,", b"maintenance_sd,,6,"))
    run.mkdir()
    result = nbval(NOTEBOOKS[2], run, PYTHONPATH=str(copy), NUMBA_CACHE_DIR=str(tmp_path / "cache"))
    assert result.returncode == 1
    assert "Cell outputs differ" in result.stdout
    with pytest.raises(AssertionError):
        compare_figures(run / "output" / "figures", "02")


@every_notebook
def test_is_committed_whole_and_clean(notebook):
    """A notebook with its outputs cleared would pass nbval."""
    cells = [cell for cell in nbformat.read(notebook, 4).cells if cell.cell_type == "code"]
    outputs = [output for cell in cells for output in cell.outputs]
    assert [cell.execution_count for cell in cells] == list(range(1, len(cells) + 1))
    assert not [output for output in outputs if output.output_type == "error" or output.get("name") == "stderr"]
    assert set(nbformat.read(notebook, 4).metadata) == {"kernelspec", "language_info"}
    assert all(set(cell.metadata) <= {"tags"} for cell in cells)
    answer = json.loads((FIGURES / f"{notebook.name[:2]}_answer.json").read_bytes())
    assert outputs[-2].data["text/markdown"] == answer["text"]
    shown = [base64.b64decode(output.data["image/png"]) for output in outputs if "image/png" in output.get("data", {})]
    assert shown == [(FIGURES / f"{stem}.png").read_bytes() for stem in answer["figures"]]


QUOTED = {
    "06": ["it is {regret:,.0f} GBP, and a random sequence loses {random_regret:,.0f} GBP"],
    "07": ["here, `{best}`,", "{replicated:.0f} are replicated, {partly:.0f} partly, and {not_replicated:.0f} not"],
    "08": ["that adds {step_size_cost:,.0f} GBP", "wiping adds {zeroing:,.0f} GBP", "regret is {regret:,.0f} GBP"],
    "09": ["{annealing:,.0f} GBP and {genetic:,.0f} GBP, against {random_like_genetic:,.0f} GBP"],
    "10": [
        "The best sequence is `{best}`",
        "{gain_over_no_treatment:,.0f} GBP on no treatment, and {gain_over_guideline:,.0f} GBP on",
        "with {first_line} is best in {p_first_line:.0%}",
        "worth {evpi:,.0f} GBP",
        "events {top_group_evppi:,.0f} GBP",
    ],
    "11": ["by {nice_behind_best:,.0f} GBP"],
    "12": ["{clinical_trials:.0f} of {trials:.0f} trial", "breaks {thesis_broken:.0f} and matches {thesis_trials:.0f}"],
    "14": ["{regret_low:,.0f} GBP to {regret_high:,.0f} GBP", "cures only {mended_by_step_size:.0f} readings"],
}


@pytest.mark.parametrize("number", QUOTED)
def test_the_readme_quotes_current_results(number):
    results = json.loads((FIGURES / f"{number}_answer.json").read_bytes())["results"]
    for quotation in QUOTED[number]:
        assert quotation.format(**results) in (ROOT / "README.md").read_text("utf-8")
