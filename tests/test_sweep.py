"""Sweeps: right, recorded, resumable and harmless to other files, on this machine or on Dask."""

import json
import re
import shutil
import signal
import subprocess
import tempfile
from contextlib import ExitStack
from importlib.metadata import version
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import pytest
from helpers import ANSWER, PATIENCE, contents, edit, posix_only, run, started, wait_for, write_notebook, write_study

import hsddp
from hsddp import InputError
from hsddp.runners import grids, notebooks, running
from hsddp.runners.cli import main

# A run leaves its mark in the folder LOG, and waits while that folder has a file of the given name.
MARK = """import os, pathlib, time, uuid
log = pathlib.Path(os.environ["LOG"])
(log / f"ran_{%s}_{uuid.uuid4().hex}").touch()
while (log / %s).exists():
    time.sleep(0.05)
"""
# It does without hsddp.Study, to start in a third of the time.
SQUARE = """import json
assert not (log / f"fail_{n}").exists(), "told to fail"
pathlib.Path(out, "square_answer.json").write_text(json.dumps({"results": {"square": n * n}}))
"""


@pytest.fixture(autouse=True)
def log(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOG", str(tmp_path))
    return tmp_path


@pytest.fixture
def scratch():
    """For what killed processes leave behind. Its path is short, since it will hold sockets."""
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        yield folder


def write_square(folder, code=SQUARE):
    return write_notebook(folder / "square.ipynb", "", "n = 0\nout = None", MARK % ("n", 'f"hold_{n}"'), code)


@pytest.fixture
def square(tmp_path):
    return write_square(tmp_path)


def ran(log):
    """The marks of the runs since the last call."""
    marks = sorted(log.glob("ran_*"))
    for mark in marks:
        mark.unlink()
    return [mark.name.split("_")[1] for mark in marks]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    """A sweep of `square` over 1, 2 and 3, which nothing interrupted."""
    folder = tmp_path_factory.mktemp("finished")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("LOG", str(folder))
        hsddp.sweep(write_square(folder), {"n": [1, 2, 3]}, folder / "out")
    return folder / "out"


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture(scope="module")
def learned(tmp_path_factory):
    out = tmp_path_factory.mktemp("learned")
    grid = {"cases": ["1e3", "1,000"], "steps": np.arange(1, 3), "seeds": np.int64(1), "drug_price.D": np.float32(10)}
    return out, hsddp.sweep("04_one_step", grid, out)


def test_results_are_tidy_and_are_the_learner_s_own(learned, model):
    out, returned = learned
    cheaper = model.changed(structure="thesis", **{"drug_price.D": 10})
    expected = pd.DataFrame(
        {"cases": 1000, "steps": steps, "seeds": 1, "drug_price.D": 10}
        | hsddp.learn(cheaper, cases=1000, steps=steps).summary
        for steps in (1, 2)
    )
    for results in (pd.read_csv(out / "results.csv"), returned):
        pd.testing.assert_frame_equal(results[expected.columns], expected, check_dtype=False, rtol=1e-10)
    assert returned.attrs["title"] == "04_one_step: 2 runs, thesis structure"
    assert (out / "summary.png").read_bytes().startswith(b"\x89PNG")


def test_a_run_keeps_its_record_notebook_and_figures(learned):
    out, results = learned
    (folder,) = out.glob("runs/*steps=2*")
    record = json.loads((folder / "run.json").read_bytes())
    assert record["parameters"] == {"cases": 1000, "steps": 2, "seeds": 1, "drug_price.D": 10}
    assert (record["seed"], record["results"]["regret"]) == (0, results.regret[1])
    hashes = record["hashes"]["notebook"], record["hashes"]["inputs"], record["software"]["code"]
    assert all(re.fullmatch("[0-9a-f]{16}", each) for each in hashes)
    assert all(record["software"][name] == version(name) for name in ("hsddp", "numpy", "numba", "papermill"))
    assert all(cell.get("execution_count", 1) for cell in nbformat.read(folder / "04_one_step.ipynb", 4).cells)
    assert (folder / "figures" / "04_convergence.png").is_file()
    assert json.loads((out / "sweep.json").read_bytes())["format"] == 1


def test_the_chapter_s_grid():
    _, defaults = notebooks.load(notebooks.find_shipped("04"))
    expected = [{"cases": 10**power, "steps": steps} for power in (3, 4, 5, 6) for steps in (1, 2, 3)]
    assert grids.combinations(grids.read_grid("chapter.yaml"), defaults) == expected


def test_yaml_flags_and_numpy_name_the_same_runs(square, out, log):
    before = contents(out)
    (log / "grid.yaml").write_text("# a comment\nn:\n  - 1\n  - 2\n  - 3\n")
    main(["sweep", str(square), "--grid", "grid.yaml", "--out", "out"])
    main(["sweep", str(square), "-p", "n", "1", "2", "3", "--out", "out"])
    hsddp.sweep(square, {"n": np.arange(1, 4)}, out)
    assert (ran(log), contents(out)) == ([], before)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cases: [1,000, 10,000]", "one number or two"),
        ("gamma: [0,8]", "one number or two"),
        ("age: [50]\nage: [60]", "age is given twice"),
        ("age: [50, 60", "line 1"),
        ("- 50", "a line such as"),
        ("age:", "age must be"),
        ("seed: [&a [1, 1], &b [*a, *a], &c [*b, *b]]", "write the values out"),
        ("age: " + "[" * 2000 + "]" * 2000, "nest"),
        ("seed: [" + "1, " * 10**6 + "]", "the limit is 100,000 runs"),
    ],
    ids=lambda text: text[:20],
)
def test_yaml_that_could_be_misread_is_refused(log, text, message):
    (log / "grid.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        hsddp.sweep("04", "grid.yaml", "out")
    assert not (log / "out").exists()


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"age": [50, 60, 200]}, "age must be"),
        ({"cases": [1000, 10.5]}, "cases must be"),
        ({"casse": [1000]}, "Did you mean cases"),
        ({"draws": [10]}, "draws does not apply"),
        ({"drug_price.D": [10, -1]}, "drug_price.D must be"),
        ({"method": ["thesis", "planning"], "steps": [1, 2]}, "needs steps=1"),
        ({"age": [50, 80], "final_age": [110, 70]}, "final_age must be"),
        ({"inputs": ["nowhere"]}, "nowhere"),
        ({"out": ["a"]}, "out cannot be swept"),
        ({"age": []}, "a value for each"),
        ({"seed": range(100_001)}, "100,001 runs, and the limit is 100,000"),
        ({"seed": range(10**6), "wtp": range(10**6)}, "the limit is 100,000"),
    ],
)
def test_the_whole_grid_is_checked_before_anything_is_written(log, monkeypatch, grid, message):
    monkeypatch.delattr(running, "run_all")  # a grid that got through must not run
    with pytest.raises(InputError, match=message):
        hsddp.sweep("04", grid, "out")
    assert list(log.iterdir()) == []


def test_a_killed_sweep_resumes_to_the_same_results(square, finished, log, scratch):
    (log / "hold_3").touch()
    with started(log, "hsddp", "sweep", square, "-p", "n", 1, 2, 3, "--out", "out", TMPDIR=scratch) as process:
        wait_for(lambda: len(list(log.glob("out/runs/*/run.json"))) == 2 and any(log.glob("ran_3_*")), process)
        process.kill()
    (log / "hold_3").unlink()
    assert ran(log) == ["1", "2", "3"]
    assert not (log / "out" / "results.csv").exists()
    hsddp.sweep(square, {"n": [1, 2, 3]}, "out")
    assert ran(log) == ["3"]
    assert (log / "out" / "results.csv").read_bytes() == (finished / "results.csv").read_bytes()


def test_adding_values_runs_only_the_new_ones(square, out, log):
    hsddp.sweep(square, {"n": [4, 1, 3]}, out)
    assert ran(log) == ["4"]
    assert (out / "results.csv").read_bytes() == b"n,square\n4,16\n1,1\n3,9\n"


def test_an_edited_notebook_is_run_again(out, log, capsys):
    results = hsddp.sweep(write_square(log, SQUARE.replace("n * n", "-n")), {"n": [2]}, out)
    assert list(results.square) == [-2]
    assert "will be run again" in capsys.readouterr().err


def test_other_code_is_run_again(square, out, log, monkeypatch):
    other = running.software() | {"code": "another"}
    monkeypatch.setattr(running, "software", lambda: other)
    hsddp.sweep(square, {"n": [2]}, out)
    assert ran(log) == ["2"]


def test_edited_inputs_are_run_again(model, log):
    notebook, folder = write_study(log / "optimum.ipynb", ANSWER), hsddp.copy_inputs(log / "mine")
    for cost in (50, 500):
        edit(folder / "inputs.csv", ["visit_cost"], value=cost)
        results = hsddp.sweep(notebook, {"inputs": "mine"}, "out")
        assert list(results.optimum) == pytest.approx([model.changed(visit_cost=cost).solve().optimum], rel=1e-10)


def test_one_failure_loses_no_other_run_and_is_tried_again(square, finished, log):
    (log / "fail_1").touch()
    done = run(log, "hsddp", "sweep", square, "-p", "n", 1, 2, 3, "--out", "out")
    assert done.returncode == 1
    assert re.search(r"1 of 3 runs failed.*\n.*'n': 1.*told to fail", done.stderr)
    assert (log / "out" / "results.csv").read_bytes() == b"n,square\n2,4\n3,9\n"
    (log / "fail_1").unlink()
    hsddp.sweep(square, {"n": [1, 2, 3]}, "out")
    assert ran(log) == ["1", "1", "2", "3"]
    assert (log / "out" / "results.csv").read_bytes() == (finished / "results.csv").read_bytes()


@pytest.mark.parametrize("resumed", [False, True])
@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("results.csv", b"n,square,my note\n", "results.csv .*will not be overwritten"),
        ("summary.png", b"mine", "summary.png .*will not be overwritten"),
        ("sweep.json", b"mine", "not written by a sweep"),
        ("sweep.json", b'{"project": "mine"}', "not written by a sweep"),
        ("sweep.json", b'{"format": 99, "notebook": "square", "written": []}', "has format 99"),
        ("sweep.json", b'{"format": 1, "notebook": "other", "written": []}', "holds a sweep of other"),
    ],
)
def test_a_file_that_the_sweep_did_not_write_is_left_alone(square, out, log, resumed, name, content, message):
    folder = out if resumed else log / "new"
    folder.mkdir(exist_ok=True)
    (folder / name).write_bytes(content)
    before = contents(folder)
    with pytest.raises(InputError, match=message):
        hsddp.sweep(square, {"n": [1, 5]}, folder)
    assert (ran(log), contents(folder)) == ([], before)


def test_a_folder_of_release_0_1_0_opens_resumes_and_loses_nothing(log):
    shutil.copytree(Path(__file__).parent / "released" / "0.1.0", log, dirs_exist_ok=True)
    before, grid = contents(log / "sweep" / "runs"), {"periods": [1, 2], "inputs": "inputs"}
    earlier = pd.read_csv("sweep/results.csv")
    results = hsddp.sweep("01_state_space", grid, "sweep")
    assert list(results.policies) == list(earlier.policies)
    assert before.items() < contents(log / "sweep" / "runs").items()
    after = contents(log / "sweep")
    hsddp.sweep("01_state_space", grid, "sweep")
    assert contents(log / "sweep") == after


@pytest.mark.parametrize("content", [b"", b'{"parameters": {"n"'])
def test_a_damaged_record_is_redone(square, out, finished, log, content):
    (record,) = out.glob("runs/n=2-*/run.json")
    record.write_bytes(content)
    hsddp.sweep(square, {"n": [1, 2, 3]}, out)
    assert (ran(log), contents(out)) == (["2"], contents(finished))


def test_a_notebook_that_exits_early_has_failed(log):
    notebook = write_square(log, f"import sys\nif n == 2: sys.exit()\n{SQUARE}")
    with pytest.raises(hsddp.RunError, match=r"'n': 2.*without an answer"):
        hsddp.sweep(notebook, {"n": [1, 2]}, "out")
    assert (log / "out" / "results.csv").read_bytes() == b"n,square\n1,1\n"
    assert not list(log.glob("out/runs/n=2-*/run.json"))


def test_a_notebook_of_one_s_own_reads_a_file_beside_it_and_leaves_no_trace(log, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(log / "ipython"))
    notebook = write_square(log / "work", f"n *= int(open('factor.txt').read())\n{SQUARE}")
    (log / "work" / "factor.txt").write_text("10")
    assert list(hsddp.sweep(notebook, {"n": [2]}, "out").square) == [400]
    assert set(contents(log / "work")) == {"square.ipynb", "factor.txt"}
    assert not list(log.glob("ipython/**/history.sqlite"))


def test_a_shared_kernel_gives_the_files_of_a_fresh_one_whatever_ran_before(log, monkeypatch):
    monkeypatch.setattr("hsddp.plumbing.progress.cores", lambda: 1)

    def job(number, **parameters):
        source, _ = notebooks.load(notebooks.find_shipped(number))
        return running.Job(number, source, parameters | {"out": "."}, {}, running.software())

    wanted = job("04", cases=1000, seeds=2, periods=2)
    others = [job("04", cases=500, seeds=1, periods=1, age=70, visit_cost=9, gamma=1), job("01", periods=1)]
    jobs = [wanted, *others, wanted, job("04", age=200), wanted]
    outcomes = [(done, outcome) for done, outcome in running.run_all(jobs, len(jobs))]
    fresh, *later = [outcome for done, outcome in outcomes if done is wanted]
    assert sum(bool(outcome.error) for _, outcome in outcomes) == 1
    assert "figures/04_convergence.pdf" in fresh.files
    assert later == [fresh, fresh]


@pytest.mark.parametrize(("shipped", "kernels"), [(True, 1), (False, 2)])
def test_only_shipped_notebooks_share_a_kernel(log, monkeypatch, shipped, kernels):
    monkeypatch.setattr("hsddp.plumbing.progress.cores", lambda: 1)
    notebook = write_square(log, SQUARE.replace("n * n", "os.getpid()"))
    monkeypatch.setattr(notebooks, "shipped", lambda: {"square": notebook} if shipped else {})
    assert hsddp.sweep(notebook, {"n": [1, 2]}, "out").square.nunique() == kernels


@posix_only
@pytest.mark.parametrize("moment", ["out/sweep.json", "scratch/hsddp*", "ran_*"])
def test_ctrl_c_stops_it_at_any_moment(square, log, moment):
    """Before any kernel, as they start, and as they run. A run that went on would be held for ever."""
    (log / "hold_1").touch()
    (log / "scratch").mkdir()
    words = "sweep", square, "-p", "n", 1, 2, 3, "--out", "out"
    with started(log, "hsddp", *words, stderr=subprocess.PIPE, TMPDIR=log / "scratch") as process:
        wait_for(lambda: any(log.glob(moment)), process)
        process.send_signal(signal.SIGINT)
        _, error = process.communicate(timeout=PATIENCE)  # kernels hold this pipe too, so they have ended
    assert (process.returncode, error.splitlines()[-1]) == (130, b"hsddp: stopped")
    assert b"Traceback" not in error


def test_many_kernels_started_at_once_all_finish(square, monkeypatch):
    monkeypatch.setattr("hsddp.plumbing.progress.cores", lambda: 8)
    assert list(hsddp.sweep(square, {"n": range(8)}, "out").square) == [n * n for n in range(8)]


def test_a_long_temporary_path_is_no_obstacle(square, log):
    """A socket's path is limited to about 100 characters, and a cluster's scratch folder can be as long."""
    deep = log / ("scratch" * 12)
    deep.mkdir()
    done = run(log, "hsddp", "sweep", square, "-p", "n", 2, "--out", "out", TMPDIR=deep)
    assert done.returncode == 0, done.stderr


def test_no_run_compiles_even_from_an_empty_cache(log):
    notebook = write_study(
        log / "count.ipynb",
        "from numba.core import event\n"
        "with event.install_recorder('numba:compile') as compiled:\n"
        "    model.solve().table, hsddp.psa(model, 2).table, hsddp.trace(model, 1)\n"
        "    [hsddp.learn(model, method=method, cases=10).table for method in hsddp.methods.METHODS]\n"
        "study.conclude('', compiled=len(compiled.buffer))",
    )
    done = run(log, "hsddp", "sweep", notebook, "-p", "periods", 3, "--out", "out", NUMBA_CACHE_DIR=log / "cache")
    assert done.returncode == 0, done.stderr
    assert done.stderr.count("Compiling") == 1
    assert (log / "out" / "results.csv").read_bytes() == b"periods,compiled\n3,0\n"


def test_dask_gives_the_local_results_though_a_worker_is_killed_and_says_what_goes_wrong(log, scratch):
    distributed = pytest.importorskip("distributed")
    notebook = write_study(log / "optimum.ipynb", MARK % ("os.environ.get('WORKER')", "'hold'"), ANSWER)
    edit(hsddp.copy_inputs(log / "mine") / "inputs.csv", ["visit_cost"], value="500")
    hsddp.sweep(notebook, {"age": [50, 70], "inputs": "mine"}, "local")
    ran(log)
    (log / "hold").touch()
    with ExitStack() as stack:

        def dask(name, role, *words):
            (log / name).mkdir()
            quiet = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
            module = f"distributed.cli.dask_{role}"
            return stack.enter_context(started(log / name, module, *words, *quiet, WORKER=name, TMPDIR=scratch))

        card = log / "scheduler.json"
        scheduler = dask("scheduler", "scheduler", "--port", 0, "--scheduler-file", card)
        wait_for(lambda: card.exists() and card.read_text().rstrip().endswith("\n}"), scheduler)
        address = json.loads(card.read_text())["address"]
        workers = [dask(name, "worker", address, "--no-nanny", "--nthreads", 1) for name in ("a", "b")]
        with distributed.Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, PATIENCE)
        line = f"sweep optimum.ipynb -p age 50 70 --inputs mine --out remote --scheduler {address}"
        sweep = stack.enter_context(started(log, "hsddp", *line.split()))
        wait_for(lambda: any(log.glob("ran_a_*")) and any(log.glob("ran_b_*")), sweep, *workers)
        workers[0].kill()
        workers[0].wait()
        (log / "hold").unlink()
        assert sweep.wait(PATIENCE) == 0
        assert ran(log) == ["a", "b", "b"]

        with pytest.raises(hsddp.RunError, match="do not travel to a cluster"):
            hsddp.sweep(write_square(log, "open('optimum.ipynb')"), {"n": [1]}, "beside", address)

        (log / "hold_2").touch()
        line = f"sweep square.ipynb -p n 2 --out lost --scheduler {address}"
        sweep = stack.enter_context(started(log, "hsddp", *line.split(), stderr=subprocess.PIPE))
        wait_for(lambda: any(log.glob("ran_2_*")), sweep)
        scheduler.kill()
        _, error = sweep.communicate(timeout=PATIENCE)
        (log / "hold_2").unlink()
    assert sweep.returncode == 1
    assert re.fullmatch(rb"hsddp: the Dask scheduler at .* was lost.*\n", error)
    assert (log / "remote" / "results.csv").read_bytes() == (log / "local" / "results.csv").read_bytes()


def test_an_edit_to_the_code_is_noticed_within_one_process(tmp_path, monkeypatch):
    monkeypatch.setattr(running, "PACKAGE", tmp_path)
    before = running.software()
    (tmp_path / "model.py").write_text("CHANGED = 1\n")
    assert running.software()["code"] != before["code"]
