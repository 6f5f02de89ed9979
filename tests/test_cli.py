"""The command line: the columns that scripts depend on, and what a mistake or an interruption leaves behind."""

import ast
import re
import shutil
import signal
import subprocess
import sys

import pandas as pd
import pytest
from helpers import PATIENCE, contents, edit, run, started

import hsddp
from hsddp.plumbing import compiling
from hsddp.plumbing.files import PACKAGE
from hsddp.runners.cli import main

POLICY = ["policy", "sequence", "cost", "qalys", "net_benefit"]


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def written(line, *more):
    main([*line.split(), *more, "--csv", "table.csv"])
    return pd.read_csv("table.csv")


def assert_same(table, expected, columns):
    pd.testing.assert_frame_equal(table[columns], expected.reset_index()[columns], check_dtype=False, rtol=1e-10)


def test_solve(model, capsys):
    table = written("solve")
    assert_same(table, model.solve().table, POLICY)
    assert set(table.inputs) == {"shipped"}
    assert model.solve().best.sequence in capsys.readouterr().out


def test_learn(model, capsys):
    table = written("learn --method repaired --cases 2e3 --steps 2 --seed 5 --seeds 3")
    expected = hsddp.learn(model, method="repaired", cases=2000, steps=2, seed=5, seeds=3)
    assert_same(table, expected.table, ["seed", "first_line", "net_benefit", "regret"])
    assert f"optimum {model.solve().optimum:,.0f}" in capsys.readouterr().out


def test_psa_and_its_draws(model):
    table = written("psa --draws 30 --seed 2 --draws-csv draws.csv --policies 7", "A > D+A > D+C+A > D+B+A")
    assert_same(table, hsddp.psa(model, 30, 2).table, [*POLICY, "p_best"])
    draws = pd.read_csv("draws.csv")
    assert set(draws.sequence) == {model.space.sequences[6], "A > D+A > D+C+A > D+B+A"}
    assert list(draws.groupby("policy").draw.apply(list)) == [list(range(1, 31))] * 2
    means = draws.groupby("policy")[POLICY[2:]].mean()
    assert means.to_numpy() == pytest.approx(table.set_index("policy").loc[means.index, POLICY[2:]].to_numpy())


def test_a_trace_is_enough_to_recompute_the_net_benefit(model):
    best = model.solve().best
    t = written("trace", best.sequence)
    cost = t.running_cost * t.discount_middle + t.event_cost * t.discount_start
    assert (t.wtp * t.undiscounted_qalys * t.discount_middle - cost).sum() == pytest.approx(best.net_benefit, abs=10)
    assert t.equals(written(f"trace {best.name}"))


def test_edited_inputs_are_used_and_declared(model, tmp_path, capsys):
    main(["inputs", "mine"])
    edit(tmp_path / "mine" / "inputs.csv", ["visit_cost"], value="80")
    edit(tmp_path / "mine" / "inputs.csv", ["age"], value="50")
    table = written("solve --inputs mine --set age=70 --set drug_price.D=10 --sbp-mean 165")
    expected = model.changed(age=70, visit_cost=80, sbp_mean=165, **{"drug_price.D": 10})
    assert_same(table, expected.solve().table, POLICY)
    assert set(table.inputs) == {"edited"}
    assert "drug_price.D: 10 (shipped: 11.86)" in table.edits[0]
    assert "From edited inputs" in capsys.readouterr().out


MISTAKES = {
    "solve --set agee=70": "Did you mean age?",
    "solve --set drug_price.Z=1": "drug_price.Z",
    "solve --set drug_price.D=-1": "drug_price.D must be",
    "solve --set age": "NAME=VALUE",
    "solve --age 50 --set age=60": "age is given twice",
    "solve --set age=50 --set AGE=60": "given twice",
    "solve --age 12": "age must be a number from 30 to 90",
    "solve --wtp nan": "wtp must be",
    "solve --discount-rate 3.5": "discount_rate must be",
    "solve --sex other": "male, female",
    "solve --periods 6": "from 1 to 5",
    "solve --inputs nowhere": "nowhere",
    "learn --casse 10": "Did you mean --cases?",
    "learn --cases 10.5": "cases must be a whole number",
    "learn --gamma 0,8": "gamma must be",
    "learn --steps 4": "steps must be",
    "learn --method best": "thesis, repaired",
    "learn --cases 1e8 --seeds 1000": "at most 10,000,000,000",
    "psa --draws 0": "draws must be",
    "psa --draws-csv draws.csv": "--policies",
    "psa --draws 2 --policies 1 --draws-csv table.csv": "table.csv",
    "psa --policies 0 --draws-csv draws.csv": "from 1 to 4,128",
    "psa --set rr_stroke.D=0.1": "rr_stroke.D",
    "trace 4129": "from 1 to 4,128",
    "trace A>Z>C>D": "'Z'",
    "reproduce --set agee=70": "Did you mean age?",
    "sweep 99 -p age 50 --out out": "unknown notebook",
    "sweep 04 -p age --out out": "a value",
    "sweep 04 --grid nothing.yaml --out out": "nothing.yaml",
    "slove": "solve",
}


@pytest.mark.parametrize("line", MISTAKES)
def test_a_mistake_gives_one_message_and_writes_nothing(line, tmp_path, capsys):
    with pytest.raises(SystemExit) as caught:
        main(line.split() + ["--csv", "table.csv"] * line.startswith(("solve", "learn", "psa", "trace")))
    out, error = capsys.readouterr()
    assert caught.value.code not in (0, None)
    assert re.fullmatch(r"hsddp: .+\n", error)
    assert MISTAKES[line] in error
    assert (out, list(tmp_path.iterdir())) == ("", [])


def test_inputs_never_overwrites(tmp_path):
    assert run(tmp_path, "hsddp", "inputs", "mine").returncode == 0
    edit(tmp_path / "mine" / "inputs.csv", ["age"], value="50")
    before = contents(tmp_path)
    again = run(tmp_path, "hsddp", "inputs", "mine")
    assert (again.returncode, contents(tmp_path)) == (2, before)
    assert "already holds" in again.stderr


def test_a_name_that_the_output_cannot_encode_is_no_crash(tmp_path):
    edit(hsddp.copy_inputs(tmp_path / "mine") / "classes.csv", ["B"], name="β-blocker")
    done = run(tmp_path, "hsddp", "solve", "--inputs", "mine", PYTHONIOENCODING="cp1252")  # a pipe on Windows
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(("line", "status"), [("--help", 0), ("learn --help", 0), ("learn --casse 1", 2)])
def test_help_and_a_bad_flag_import_nothing_heavy(tmp_path, line, status):
    done = run(tmp_path, "hsddp", *line.split(), PYTHONPROFILEIMPORTTIME=1)
    imported = set(re.findall(r"\| +(\w+)", done.stderr))
    assert done.returncode == status
    assert "argparse" in imported
    assert not imported & {"numpy", "numba"}


@pytest.mark.skipif(sys.platform == "win32", reason="Windows cannot send Ctrl-C to one process")
def test_ctrl_c_stops_a_long_run_and_leaves_no_file(model, tmp_path):
    hsddp.learn(model, cases=1)  # so that the signal meets the learner and not the compiler
    line = "learn --cases 1e8 --seeds 100 --csv table.csv"
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit "ignore"
    try:
        with started(tmp_path, "hsddp", *line.split(), stderr=subprocess.PIPE) as process:
            assert process.stderr.read(1)  # the progress bar
            process.send_signal(signal.SIGINT)
            _, error = process.communicate(timeout=PATIENCE)
    finally:
        signal.signal(signal.SIGINT, earlier)
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])
    assert b"hsddp: stopped" in error
    assert b"Traceback" not in error


def test_it_works_where_no_cache_can_be_written(model, tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "file" / "cache"))
    assert compiling.cache_folder.__wrapped__() is None
    done = run(tmp_path, "hsddp", "solve", "--csv", "table.csv")
    assert (done.returncode, done.stderr) == (0, "")
    assert_same(pd.read_csv("table.csv"), model.solve().table, POLICY)


def compiled_sources():
    """The files that hold a kernel, and those from which a kernel's body takes a name."""
    for path in PACKAGE.glob("*.py"):
        body = ast.parse(path.read_bytes()).body
        kernels = [f for f in body if {"compiled", "inlined"} & set(map(ast.unparse, getattr(f, "decorator_list", [])))]
        used = {n.id for f in kernels for line in f.body for n in ast.walk(line) if isinstance(n, ast.Name)}
        yield from [path.name] * bool(kernels)
        for line in body:
            if isinstance(line, ast.ImportFrom) and line.module.startswith("hsddp"):
                yield from (f"{f'{line.module}.{n.name}'.split('.')[1]}.py" for n in line.names if n.name in used)


def test_the_cache_folder_changes_with_any_compiled_source(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(compiling, "PACKAGE", shutil.copytree(PACKAGE, tmp_path / "copy"))
    folder, names = compiling.cache_folder.__wrapped__, {"compiling.py", *compiled_sources()}
    assert {"kernel.py", "space.py"} < names
    assert folder() == folder()
    unnoticed = []
    for name in sorted(names):
        before = folder()
        with (compiling.PACKAGE / name).open("ab") as file:
            file.write(b"CHANGED = 1\n")
        unnoticed += [name] * (folder() == before)
    assert unnoticed == []
