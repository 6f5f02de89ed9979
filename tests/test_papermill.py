"""Plain papermill, run from another folder. NumPy values and many kernels at once are in test_sweep.py."""

import ast
import json
import sys

import nbformat
import papermill
import pytest
from helpers import contents, edit, run, write_study

import hsddp
from hsddp.inputs.settings import SETTINGS
from hsddp.methods import SWITCHES
from hsddp.plumbing.files import HOME, NOTEBOOKS
from hsddp.runners.parameters import PARAMETERS

SHIPPED = sorted(NOTEBOOKS.glob("*.ipynb"))
ONE_STEP = NOTEBOOKS / "04_one_step.ipynb"
each_notebook = pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)


def mill(folder, notebook, line, *more, **variables):
    return run(folder, "papermill", notebook, "run.ipynb", *line.split(), *more, **variables)


def parameters_cell(path):
    (cell,) = [cell for cell in nbformat.read(path, 4).cells if "parameters" in cell.metadata.get("tags", [])]
    return ast.parse(cell.source).body


def test_there_are_twelve_notebooks():
    assert [path.name[:2] for path in SHIPPED] == [f"{number:02}" for number in range(12)]


@each_notebook
def test_the_one_parameters_cell_holds_only_literals(path):
    lines = parameters_cell(path)
    assert all(isinstance(line, ast.AnnAssign) and isinstance(line.value, ast.Constant) for line in lines)
    assert [line.target.id for line in lines if line.target.id in SETTINGS | SWITCHES and line.value.value] == []


@each_notebook
def test_help_lists_every_parameter_with_its_meaning(path):
    listed = papermill.inspect_notebook(path)
    assert list(listed) == [line.target.id for line in parameters_cell(path)]
    assert {*SETTINGS, "out"} <= listed.keys() <= PARAMETERS.keys()
    assert [name for name, each in listed.items() if len(each["help"].split()) < 2] == []
    assert {each["default"] for name, each in listed.items() if name in {*SETTINGS, *SWITCHES, "out"}} == {"None"}


@each_notebook
def test_a_shipped_notebook_names_its_own_kernel_and_keeps_no_timings_or_paths(path):
    notebook = nbformat.read(path, 4)
    assert notebook.metadata.kernelspec.name == "hsddp"
    assert not any({"papermill", "execution"} & part.metadata.keys() for part in (notebook, *notebook.cells))
    assert not any(folder in path.read_text(encoding="utf-8") for folder in (f"{HOME}/", f"{sys.prefix}/"))


def test_values_work_as_typed_from_another_folder_beside_a_foreign_kernel(model, tmp_path):
    foreign = tmp_path / "jupyter" / "kernels" / "python3"
    foreign.mkdir(parents=True)
    spec = {"argv": [sys.executable, "-m", "no_such_kernel"], "display_name": "Foreign", "language": "python"}
    (foreign / "kernel.json").write_text(json.dumps(spec))
    edit(hsddp.copy_inputs(tmp_path / "mine") / "inputs.csv", ["age"], value="70")
    done = mill(
        tmp_path,
        ONE_STEP,
        "-p cases 1e3 -p seeds 1 -p steps 2.0 -p wtp 20,000 -p discount_rate 1.5% -p sex Female -p inputs mine "
        "-p drug_price.D 10 -p fatal_share.heart_failure 0.2 -p out here",
        JUPYTER_PATH=tmp_path / "jupyter",
    )
    assert done.returncode == 0, done.stderr
    rows = {"drug_price.D": 10, "fatal_share.heart failure": 0.2}
    meant = model.changed(age=70, wtp=20_000, discount_rate=0.015, sex="female", **rows)
    expected = hsddp.learn(meant, cases=1000, steps=2).summary
    answer = json.loads((tmp_path / "here" / "figures" / "04_answer.json").read_bytes())
    assert answer["results"]["first_line"] == expected.pop("first_line")
    assert {name: answer["results"][name] for name in expected} == pytest.approx(expected, rel=1e-10)
    assert "1,000 cases" in answer["text"]
    assert f"{expected['regret']:,.0f} GBP" in answer["text"]
    assert "edited inputs" in (tmp_path / "run.ipynb").read_text(encoding="utf-8")
    assert {path.name for path in tmp_path.iterdir()} == {"jupyter", "mine", "here", "run.ipynb"}


def test_each_parameterised_run_gets_a_folder_of_its_own(tmp_path):
    """Three seeds, and three ways to type a million. The notebook is 04, cut short before it learns."""
    notebook = nbformat.read(ONE_STEP, 4)
    last = next(n for n, cell in enumerate(notebook.cells) if "study.start()" in cell.source)
    notebook.cells = notebook.cells[: last + 1]
    notebook.cells[-1].source = "study.start()\nstudy.conclude('', typed=repr(cases))"
    nbformat.write(notebook, tmp_path / "short.ipynb")
    for seed, words in enumerate([("-p", "cases", "1e6"), ("-p", "cases", "1,000,000"), ("-y", "cases: 1e6")]):
        done = mill(tmp_path, "short.ipynb", f"-p seed {seed}", *words)
        assert done.returncode == 0, done.stderr
    answers = contents(tmp_path / "output")
    assert [json.loads(content)["results"] for content in answers.values()] == [{"typed": "1000000"}] * 3
    assert all(name.startswith("04_one_step_cases=") for name in answers)


MISTAKES = {
    ("04", "casse 1000"): "unknown parameter 'casse'. Did you mean cases?",
    ("04", "cases 1000.5"): "cases must be a whole number",
    ("04", "steps [1,2]"): "steps must be a whole number from 1 to 3, not '[1,2]'",
    ("04", "smoker false"): "smoker must be a whole number from 0 to 1, not 'false'",
    ("04", "age 200"): "age must be a number from 30 to 90",
    ("01", "cases 1000"): "cases does not apply to this notebook",
}


@pytest.mark.parametrize(("number", "typed"), MISTAKES)
def test_a_mistake_fails_the_run_by_name(tmp_path, number, typed):
    done = mill(tmp_path, SHIPPED[int(number)], f"-p {typed}")
    assert done.returncode != 0
    assert MISTAKES[number, typed] in done.stderr
    assert list(contents(tmp_path)) == ["run.ipynb"]


def test_a_parameterised_run_may_not_write_to_the_checkout(tmp_path):
    notebook = write_study(tmp_path / "99_silent.ipynb")  # it saves nothing, even if the guard fails
    done = mill(tmp_path, notebook, "-p age 70 -p out", HOME / "notebooks" / "..")
    assert done.returncode != 0
    assert "would overwrite the committed figures" in done.stderr
