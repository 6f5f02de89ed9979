"""The command line: the columns that scripts depend on, and what a mistake or an interruption leaves behind."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest
from helpers import PATIENCE, contents, edit, posix_only, run, started

import hsddp
from hsddp.plumbing import progress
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
    assert list(table.columns[-3:]) == ["structure", "inputs", "edits"]
    assert (set(table.structure), set(table.inputs)) == ({model.inputs.structure}, {"shipped"})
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


def test_a_trace_is_enough_to_recompute_the_net_benefit(model, capsys):
    best = model.solve().best
    t = written("trace", best.sequence)
    cost = t.running_cost * t.discount_middle + t.event_cost * t.discount_start
    assert (t.wtp * t.undiscounted_qalys * t.discount_middle - cost).sum() == pytest.approx(best.net_benefit, abs=10)
    assert t.equals(written(f"trace {best.name}"))
    assert t.equals(written("trace best"))
    assert model.inputs.population in capsys.readouterr().out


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
    "learn --steps 6": "steps must be",
    "learn --method best": "thesis, repaired",
    "learn --cases 1e8 --seeds 1000": "at most 10,000,000,000",
    "psa --draws 0": "draws must be",
    "psa --draws-csv draws.csv": "--policies",
    "psa --draws 2 --policies 1 --draws-csv table.csv": "table.csv",
    "psa --policies 99999 --draws-csv draws.csv": "from 1 to",
    "trace 99999": "from 1 to",
    "reproduce 99": "unknown notebook",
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
        main(line.split() if line.startswith(("reproduce", "sweep")) else [*line.split(), "--csv", "table.csv"])
    out, error = capsys.readouterr()
    assert caught.value.code == 2
    assert re.fullmatch(r"hsddp: .+\n", error)
    assert MISTAKES[line] in error
    assert (out, list(tmp_path.iterdir())) == ("", [])


def test_inputs_never_overwrites(tmp_path):
    main(["inputs", "mine"])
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


@pytest.mark.parametrize("path", ["mine/inputs.csv", "mine/../mine/classes.csv", "alias.csv", "new/", "mine"])
def test_csv_is_never_an_input_or_a_folder(path, tmp_path, capsys):
    os.link(hsddp.copy_inputs(tmp_path / "mine") / "inputs.csv", "alias.csv")
    before = contents(tmp_path)
    with pytest.raises(SystemExit) as caught:
        main(["solve", "--inputs", "mine", "--csv", path])
    assert (caught.value.code, contents(tmp_path)) == (2, before)
    assert re.search("is one of the inputs|is a folder", capsys.readouterr().err)


@posix_only
def test_csv_is_written_through_a_link_a_pipe_or_standard_output(tmp_path):
    (tmp_path / "link").symlink_to("real.csv")
    os.mkfifo("pipe")
    main(["solve", "--periods", "1", "--csv", "link"])
    with ThreadPoolExecutor() as pool:
        piped = pool.submit((tmp_path / "pipe").read_bytes)
        main(["solve", "--periods", "1", "--csv", "pipe"])
    with open("log", "ab") as log:
        log.write(b"earlier\n")
        log.flush()
        words = "-m hsddp solve --periods 1 --csv /dev/stdout"
        subprocess.run([sys.executable, *words.split()], stdout=log, check=True)
    assert (tmp_path / "link").is_symlink()
    assert (tmp_path / "pipe").is_fifo()
    assert piped.result() == (tmp_path / "real.csv").read_bytes()
    assert (tmp_path / "log").read_bytes() == b"earlier\n" + piped.result()


@posix_only
def test_ctrl_c_stops_a_long_run_and_leaves_no_file(model, tmp_path):
    import termios

    hsddp.learn(model, cases=1)  # so that the signal meets the learner and not the compiler
    screen, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (24, 80))
    line = "learn --cases 1e8 --seeds 100 --csv table.csv"
    with started(tmp_path, "hsddp", *line.split(), stderr=terminal) as process:
        os.close(terminal)
        shown = os.read(screen, 4096)  # the progress bar
        process.send_signal(signal.SIGINT)
        while b"hsddp: stopped" not in shown:
            shown += os.read(screen, 4096)
        process.wait(PATIENCE)
    os.close(screen)
    assert (process.returncode, list(tmp_path.iterdir())) == (130, [])
    assert b"cases" in shown
    assert b"Traceback" not in shown


def test_a_log_gets_no_progress_bar(capsys):
    with progress.bar(3, "things", delay=0) as bar:
        bar.update()
    assert capsys.readouterr() == ("", "")
