"""Plain papermill, run from another folder. NumPy values and many kernels at once are in test_sweep.py."""

import ast
import json
import sys

import nbformat
import papermill
import pytest
from helpers import ANSWER, contents, edit, run, write_study

import hsddp
from hsddp.inputs.settings import SETTINGS
from hsddp.methods import SWITCHES
from hsddp.plumbing.files import HOME, NOTEBOOKS

SHIPPED = sorted(NOTEBOOKS.glob("*.ipynb"))
ONE_STEP = NOTEBOOKS / "04_one_step.ipynb"
each_notebook = pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)


def mill(folder, notebook, line, *more, **variables):
    return run(folder, "papermill", notebook, "run.ipynb", *line.split(), *more, **variables)


def parameters_cell(path):
    (cell,) = [cell for cell in nbformat.read(path, 4).cells if "parameters" in cell.metadata.get("tags", [])]
    return ast.parse(cell.source).body


def test_there_are_fifteen_notebooks():
    assert [path.name[:2] for path in SHIPPED] == [f"{number:02}" for number in range(15)]


@each_notebook
def test_the_one_parameters_cell_holds_only_literals(path):
    lines = parameters_cell(path)
    assert all(isinstance(line, ast.AnnAssign) and isinstance(line.value, ast.Constant) for line in lines)
    given = {line.target.id for line in lines if line.value.value is not None}
    assert given & {*SETTINGS, *SWITCHES, "out"} <= {"structure"} or path.stem.startswith("13")


@each_notebook
def test_help_lists_every_parameter_with_its_meaning(path):
    listed = papermill.inspect_notebook(path)
    assert list(listed) == [line.target.id for line in parameters_cell(path)]
    assert "out" in listed
    assert SETTINGS.keys() - {"structure"} <= listed.keys() or path.stem.startswith("13")
    assert [name for name, each in listed.items() if len(each["help"].split()) < 2] == []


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
        "-p drug_price.D 10 -p fatal_share.heart_failure 0.2 -p out here --inject-paths",
        JUPYTER_PATH=tmp_path / "jupyter",
    )
    assert done.returncode == 0, done.stderr
    rows = {"drug_price.D": 10, "fatal_share.heart failure": 0.2}
    meant = model.changed(structure="thesis", age=70, wtp=20_000, discount_rate=0.015, sex="female", **rows)
    expected = hsddp.learn(meant, cases=1000, steps=2).summary
    answer = json.loads((tmp_path / "here" / "figures" / "04_answer.json").read_bytes())
    assert answer["results"]["first_line"] == expected.pop("first_line")
    assert {name: answer["results"][name] for name in expected} == pytest.approx(expected, rel=1e-10)
    assert "1,000 " in answer["text"]
    assert f"{expected['regret']:,.0f} GBP" in answer["text"]
    assert "edited inputs" in (tmp_path / "run.ipynb").read_text(encoding="utf-8")
    assert {path.name for path in tmp_path.iterdir()} == {"jupyter", "mine", "here", "run.ipynb"}


def test_a_mistake_fails_the_run_by_name(tmp_path):
    """The other mistakes meet the same check in test_study.py."""
    done = mill(tmp_path, ONE_STEP, "-p casse 1000")
    assert done.returncode != 0
    assert "unknown parameter 'casse'. Did you mean cases?" in done.stderr
    assert "in checked" not in done.stderr.split("Exception encountered at")[1]
    assert list(contents(tmp_path)) == ["run.ipynb"]


def test_a_name_with_a_space_and_an_input_in_the_parameters_cell(model, tmp_path):
    parameters = "visit_cost = 5000\ndrug_price.D = 100\nout = None"
    notebook = write_study(tmp_path / "99_own.ipynb", ANSWER, parameters=parameters)
    done = mill(tmp_path, notebook, "-p out here -p", "fatal_share.heart failure", 0.2)
    assert done.returncode == 0, done.stderr
    meant = model.changed(visit_cost=5000, **{"drug_price.D": 100, "fatal_share.heart failure": 0.2})
    answer = json.loads((tmp_path / "here" / "figures" / "99_answer.json").read_bytes())
    assert answer["results"]["optimum"] == pytest.approx(meant.solve().optimum, rel=1e-10)
