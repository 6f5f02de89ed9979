"""Notebooks in a live kernel, run as a person runs them: twice, out of order, and with slips."""

import json
import re
from dataclasses import dataclass

import nbformat
import pytest
from helpers import PATIENCE, contents, edit, figure
from jupyter_client.manager import start_new_kernel

import hsddp
from hsddp.plumbing.files import HOME
from hsddp.runners.notebooks import shipped

CELLS = {
    "setup": "import hsddp\nstudy = hsddp.Study('99_test')",
    "parameters": "age: float = None\nsex = None\nperiods = 4\ninputs = None\ncases = 100\ntarget = None\nout = None",
    "start": "model = study.start()",
    "work": "run = hsddp.learn(model, **study.learning)\ntarget = run.table.regret.median()",
    "figure": figure("picture"),
    "answer": "study.conclude('{cases} cases at {age}.', regret=run.summary['regret'], best=model.solve().optimum)",
}
SMALL = {"cases": 1000, "seeds": 2, "draws": 40, "repeats": 2}


@dataclass
class Person:
    """Runs cells by name. What the kernel is told of a cell depends on the front end."""

    client: object
    cells: dict
    front_end: str = "lab"

    def execute(self, code, **metadata):
        content = {"code": code, "silent": False, "store_history": True, "allow_stdin": True, "stop_on_error": False}
        request = self.client.session.msg("execute_request", content, metadata=metadata)
        self.client.shell_channel.send(request)
        self.client.get_shell_msg(timeout=PATIENCE)
        outputs = []
        while True:
            message = self.client.get_iopub_msg(timeout=PATIENCE)
            if message["parent_header"].get("msg_id") == request["msg_id"]:
                if message["content"].get("execution_state") == "idle":
                    return outputs
                outputs.append(message["content"])

    def run(self, *names):
        """The Markdown that is shown, up to the first error. Then that error as it is shown."""
        shown = []
        for name in names or self.cells:
            metadata = {"cellId": name} if self.front_end != "bare" else {}
            if self.front_end == "lab" and name == "parameters":
                metadata["tags"] = ["parameters"]
            for output in self.execute(self.cells[name], **metadata):
                if "traceback" in output:
                    return "Error: " + "\n".join(output["traceback"])
                shown.append(output.get("data", {}).get("text/markdown", ""))
        return "\n".join(filter(None, shown))

    def type(self, line):
        self.cells["parameters"] += f"\n{line}"

    def inject(self, lines):
        cells = list(self.cells.items())
        self.cells = dict([*cells[:2], ("injected", f"# Parameters\n{lines}\n"), *cells[2:]])


@pytest.fixture(scope="module")
def client():
    manager, client = start_new_kernel(kernel_name="hsddp", extra_arguments=["--HistoryManager.hist_file=:memory:"])
    yield client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def person(client, tmp_path):
    person = Person(client, dict(CELLS))
    person.execute(f"import os\nos.chdir({str(tmp_path)!r})\nget_ipython().reset()")
    return person


@pytest.fixture(params=["lab", "ids only", "bare"])
def anyone(person, request):
    person.front_end = request.param
    return person


def answer(folder):
    (path,) = folder.rglob("*_answer.json")
    return json.loads(path.read_bytes())


@pytest.mark.parametrize("name", shipped())
def test_a_shipped_notebook_gives_the_same_twice(person, tmp_path, name):
    person.cells = {}
    for cell in nbformat.read(shipped()[name], 4).cells:
        if "parameters" in cell.metadata.get("tags", []):
            person.cells["parameters"] = cell.source
            for parameter in SMALL.keys() & set(re.findall(r"^\w+", cell.source, re.MULTILINE)):
                person.type(f"{parameter} = {SMALL[parameter]}")
        elif cell.cell_type == "code":
            person.cells[cell.id] = cell.source
    first, files = person.run(), contents(tmp_path)
    assert first.endswith("Saved in `output/figures`."), first
    assert (person.run(), contents(tmp_path)) == (first, files)


def test_other_variables_are_no_parameters(anyone, tmp_path):
    expected = anyone.run(), contents(tmp_path)
    assert "100 cases at 60." in expected[0]
    anyone.cells["mine"] = "gamma, steps, age = 'my own', [1], 75"
    anyone.cells["plot"] = "# Parameters\nwidth = 3"
    assert anyone.run("plot", "answer") in expected[0]
    assert anyone.run("mine", *CELLS) == expected[0]
    assert anyone.run("setup", "parameters", "mine", "start", "work", "figure", "answer") == expected[0]
    assert anyone.run("mine", "start", "work", "figure", "mine", "answer") == expected[0]  # "work" reused `target`
    assert contents(tmp_path) == expected[1]


def test_an_input_added_to_the_cell_is_used_until_it_is_removed(anyone, model, tmp_path):
    anyone.type("visit_cost = 5000\ndrug_price.D: float = 100  # GBP")
    assert "visit_cost \\= 5000" in anyone.run()
    meant = model.changed(visit_cost=5000, **{"drug_price.D": 100})
    assert answer(tmp_path)["results"]["best"] == pytest.approx(meant.solve().optimum)
    anyone.cells = CELLS
    anyone.run("parameters", "start", "work", "answer")
    assert answer(tmp_path / "output" / "figures")["results"]["best"] == pytest.approx(model.solve().optimum)


SLIPS = {
    "aeg = 70": "Did you mean age?",
    "Age = 40": "Did you mean age?",
    "case = 10": "Did you mean cases?",
    "visit_cots = 10": "Did you mean visit_cost?",
    "drug_price.Z = 10": "drug_price.Z",
    "cases = 100,000": "type 100000",
    "cases = 1000.5": "cases must be a whole number",
    "cases = None": "cases needs a value",
    "age = 200": "age must be a number from 30 to 90",
    "smoker = 'false'": "smoker must be a whole number from 0 to 1, not 'false'",
    "inputs = 'nowhere'": "{folder}",
    f"out = {str(HOME / 'notebooks' / '..')!r}": "runs never mix",
}


@pytest.mark.parametrize("injected", [False, True])
@pytest.mark.parametrize("line", SLIPS)
def test_a_slip_is_refused_at_the_start_with_the_message_alone(person, tmp_path, line, injected):
    person.inject(line) if injected else person.type(line)
    shown = person.run(*list(person.cells)[:-3])
    assert re.fullmatch(r"Error: .+", shown)
    assert SLIPS[line].format(folder=tmp_path / "nowhere") in shown


def test_an_injected_name_must_be_the_notebook_s(person):
    person.inject("draws = 10")
    assert "draws does not apply to this notebook" in person.run()


def test_parameters_of_one_s_own(person, tmp_path):
    person.type("budget = 7\naeg = 'x'")
    person.cells["setup"] = "import hsddp\nstudy = hsddp.Study('99_test', own=['aeg'])"
    person.cells["answer"] = "study.conclude('{budget} {aeg} {cases}', unused=budget)"
    person.inject("budget = 8\ncases = '1,000,000'")
    assert "8 `x` 1,000,000" in person.run("setup", "parameters", "injected", "start", "answer")
    assert answer(tmp_path)["results"] == {"unused": 8}


@pytest.mark.parametrize("rerun", [["parameters"], ["parameters", "start"], ["setup", "parameters", "start"]])
def test_old_numbers_are_never_saved_under_new_parameters(anyone, tmp_path, rerun):
    anyone.run()
    before = contents(tmp_path)
    anyone.type("cases = 200")
    assert re.fullmatch("Error: .* run all cells", anyone.run(*rerun, "answer"))
    assert contents(tmp_path) == before
    assert "200 cases at 60." in anyone.run("start", "work", "answer")


def test_a_result_stays_stale_through_other_cells_and_failures(person):
    person.cells |= {"derive": "regret = run.summary['regret']", "answer": "study.conclude('', regret=regret)"}
    person.run("setup", "parameters", "start", "work", "derive", "answer")
    person.type("cases = 200")
    assert "regret came from earlier" in person.run("parameters", "start", "derive", "answer")
    person.cells["work"] = f"raise KeyboardInterrupt\n{CELLS['work']}"
    person.run("work")
    assert "regret came from earlier" in person.run("derive", "answer")


def test_a_refused_start_leaves_nothing_to_conclude_from(person):
    person.run()
    person.type("age = 200")
    person.run("parameters", "start")
    assert "run all cells" in person.run("answer")
    assert "parameters cell has not run" in person.run("setup", "start")


def test_a_parameters_cell_that_fails_is_not_half_used(anyone):
    anyone.run()
    anyone.type("sex = female")
    assert "NameError" in anyone.run("parameters")
    assert "has not run to its end" in anyone.run("start")
    anyone.cells["parameters"] = anyone.cells["parameters"].replace("female", "'female'")
    assert "Women of 60" in anyone.run("parameters", "start", "work", "answer")


def test_rerunning_cells_with_nothing_changed_is_no_fault(anyone, tmp_path):
    anyone.run()
    before = contents(tmp_path)
    for names in (["parameters"], ["start"], ["figure"], ["setup", "parameters", "start"]):
        assert "Error" not in anyone.run(*names, "answer")
        assert contents(tmp_path) == before


def test_another_population_is_named_and_saved_apart(person, tmp_path):
    assert "Men of 60" in person.run()
    men = contents(tmp_path)
    person.type("age, sex = 70, 'female'")
    shown = person.run()
    saved = answer(tmp_path / re.search("Saved in `(output/.*)`", shown)[1])
    assert saved["text"] in shown
    assert re.search("Women of 70.*clinical structure", saved["text"])
    assert men.items() < contents(tmp_path).items()


def test_an_edited_inputs_folder_gets_another_output_folder(person, tmp_path):
    person.inject("inputs = 'mine'")
    hsddp.copy_inputs(tmp_path / "mine")
    for cost in (50, 500):
        edit(tmp_path / "mine" / "inputs.csv", ["visit_cost"], value=cost)
        person.run()
    assert len(list(tmp_path.glob("output/*/figures/99_answer.json"))) == 2


def test_a_run_replaces_the_last_whole_but_not_a_file_of_one_s_own(person, tmp_path):
    figures = tmp_path / "output" / "figures"
    person.run()
    (figures / "99_notes.txt").write_text("mine")
    person.type("cases = 200")
    person.cells["figure"] = figure("other")
    person.run("parameters", "start", "figure")
    assert set(contents(figures)) == {"99_notes.txt", "99_other.csv", "99_other.pdf", "99_other.png"}
    (figures / "99_other.csv").write_text("edited")
    before = contents(figures)
    assert "99_other.csv is not as hsddp left it" in person.run()
    assert contents(figures) == before


def test_a_study_of_something_else_and_one_of_both_structures(person, tmp_path):
    person.cells["answer"] = "study.conclude('Done.', none=model is None)"
    person.cells["setup"] = "import hsddp\nstudy = hsddp.Study('99_test', about='A made-up example')"
    assert "Done.\n\n*A made\\-up example.*" in person.run("setup", "parameters", "start", "answer")
    assert answer(tmp_path)["results"] == {"none": 1}
    person.cells["setup"] = "import hsddp\nstudy = hsddp.Study('99_test', both_structures=True)"
    assert "mmHg, both structures." in person.run("setup", "parameters", "start", "answer")
