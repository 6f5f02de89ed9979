"""What the interface tests share: programs, edited inputs and tiny notebooks."""

import csv
import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import nbformat
import pytest
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

PATIENCE = 240  # seconds: only so that a hang ends

ANSWER = "study.conclude('', optimum=model.solve().optimum)"
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="Windows lacks these signals, pipes and links")


def _options(folder, variables):
    return {"cwd": folder, "env": os.environ | {name: str(value) for name, value in variables.items()}}


def run(folder, module, *words, **variables):
    """Run `python -m module` in a folder, with some more environment variables."""
    command = [sys.executable, "-m", module, *map(str, words)]
    return subprocess.run(
        command, capture_output=True, text=True, errors="replace", timeout=PATIENCE, **_options(folder, variables)
    )


@contextmanager
def started(folder, module, *words, stderr=None, **variables):
    """The same in the background, until the block ends."""
    command = [sys.executable, "-m", module, *map(str, words)]
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)  # a child would inherit "ignore"
    process = subprocess.Popen(command, stderr=stderr, **_options(folder, variables))
    signal.signal(signal.SIGINT, earlier)
    with process:
        try:
            yield process
        finally:
            process.kill()


def wait_for(condition, *processes):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert all(process.poll() is None for process in processes), "a process ended early"
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.05)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def read_rows(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))


def write_rows(path, rows, encoding="utf-8", **dialect):
    with path.open("w", encoding=encoding, newline="") as file:
        csv.writer(file, **dialect).writerows(rows)


def edit(path, start, **cells):
    """Change cells of the row that starts with `start`, and give its number as a spreadsheet shows it."""
    rows = read_rows(path)
    (index,) = [index for index, row in enumerate(rows) if row[: len(start)] == start]
    for column, text in cells.items():
        rows[index][rows[0].index(column)] = text
    write_rows(path, rows)
    return index + 1


def write_notebook(path, setup, parameters, *code):
    cells = [
        new_markdown_cell("# A test\n\nDoes it work?"),
        new_code_cell(setup),
        new_code_cell(parameters, metadata={"tags": ["parameters"]}),
        *map(new_code_cell, code),
    ]
    for number, cell in enumerate(cells):
        cell.id = f"cell-{number}"
    kernel = {"name": "hsddp", "display_name": "Python (hsddp)", "language": "python"}
    path.parent.mkdir(exist_ok=True)
    nbformat.write(new_notebook(cells=cells, metadata={"kernelspec": kernel}), path)
    return path


def write_study(path, *code, parameters="age = None\nperiods = None\nstructure = None\ninputs = None\nout = None"):
    """The least notebook that takes its parameters as the shipped ones do."""
    setup = f"import hsddp\nstudy = hsddp.Study({path.stem!r})"
    return write_notebook(path, setup, parameters, "model = study.start()", *code)


def figure(name):
    """Code that shows a figure of the model's optimum, and takes no time to draw."""
    chart = "Chart(Figure((1, 1)), pd.DataFrame({'optimum': [model.solve().optimum]}), 'A caption')"
    imports = "import pandas as pd\nfrom matplotlib.figure import Figure\nfrom hsddp.figures import Chart"
    return f"{imports}\nstudy.show({chart}, {name!r})"
