"""Measure everything, or the sections named, and rewrite their tables in docs/performance.md.

uv run --extra dev python benchmarks/run.py [waits] [features] [rivals]
"""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
import pandas as pd
import rivals
from timing import HSDDP, PAPERMILL, POPULATION, PYTHON, ROOT, best, duration, flags, parameters, process

import hsddp

IMPORTS = [*PYTHON, "-c", "import numba, pandas"]
PROBLEM = """
def step(state, option, period):
    success = 0.3 + int(option) / 100
    return {"Success": hsddp.Outcome(success, 200, 0.2), "Failure": hsddp.Outcome(1 - success, 300, 0.1)}
hsddp.Problem([str(n) for n in range(%d)], 4, step).solve().table
"""


def five_classes(folder, options=""):
    hsddp.copy_inputs(folder)
    with open(folder / "classes.csv", "a") as classes:
        classes.write("X,illustration,5,,illustration,made up\n")
    rows = pd.read_csv(folder / "inputs.csv", dtype=str, keep_default_na=False)
    pd.concat([rows, rows[rows["for"] == "B"].assign(**{"for": "X"})]).to_csv(folder / "inputs.csv", index=False)
    if options:
        (folder / "options.csv").write_text("option,from_line,price\n" + "".join(f"{o},1,\n" for o in options.split()))
    return folder


def wait(work, command, cold=False, beside=None):
    """A row for a command. `beside` words its time against something else's."""
    seconds, megabytes = process(command, cold)
    return work, duration(seconds), f"{megabytes:,.0f} MB", beside(seconds) if beside else ""


def waits(folder):
    yield "Command", "Time", "Largest process", "Beside it"
    solve = [*HSDDP, "solve", *flags(POPULATION)]
    importing = min(process(IMPORTS)[0] for _ in range(5))

    def over_imports(seconds):
        return f"{seconds / importing:.1f}x the time to import Numba and pandas"

    yield wait("`hsddp --help`", [*HSDDP, "--help"])
    yield wait("The first `hsddp solve`, which compiles", solve, cold=True, beside=over_imports)
    yield wait("`hsddp solve`", solve, beside=over_imports)
    largest = ["--inputs", five_classes(folder / "five"), "--periods", 5, "--csv", "all.csv"]
    yield wait("`hsddp solve --csv`, five classes and five periods", [*solve, *largest])
    yield wait(
        "`hsddp learn`, 100,000,000 cases of `repaired`", [*HSDDP, "learn", "--method", "repaired", "--cases", 1e8]
    )
    yield wait("`hsddp psa --evppi-csv`, 100,000 draws", [*HSDDP, "psa", "--draws", 1e5, "--evppi-csv", "evppi.csv"])
    yield wait("`hsddp reproduce`, compiling included", [*HSDDP, "reproduce"], cold=True)
    yield wait("`hsddp reproduce 04`", [*HSDDP, "reproduce", "04"])

    notebook, fixed = ROOT / "notebooks" / "04_one_step.ipynb", parameters(POPULATION | {"seeds": 1})

    def sweep(runs):
        return [*HSDDP, "sweep", notebook, *fixed, "-p", "seed", *range(runs), "--out", folder / str(runs)]

    process(sweep(1))
    loop = sum(process([*PAPERMILL, notebook, "out.ipynb", *fixed, "-p", "seed", seed])[0] for seed in range(24))
    faster = lambda seconds: f"{loop / seconds:.1f}x faster than a papermill loop"  # noqa: E731
    yield wait("A sweep of 24 runs of notebook 04, one seed each", sweep(24), beside=faster)
    yield wait("The same again, with nothing left to run", sweep(24))
    yield wait("A sweep of 240 runs", sweep(240))


def features(folder):
    """Each at its usual size, and at about ten times that."""
    yield "Feature", "Size", "Python", "Command line", "Notebook"
    listed = five_classes(folder / "listed", "A C D B X C+A D+A D+C+A D+C+A+X")
    pair = '"best", "guideline"'
    for periods in (4, 5):
        size, settings = f"{periods} periods", {"periods": periods}
        yield timed("solve", size, settings, "model.solve().table", ["solve"])
        yield timed(
            "solve, with `options.csv`", size, settings | {"inputs": str(listed)}, "model.solve().table", ["solve"]
        )
        yield timed("trace", size, settings, "hsddp.trace(model, 'best')", ["trace", "best"])
        words = ["compare", "best", "guideline", "none"]
        yield timed("compare", size, settings, f"hsddp.compare(model, [{pair}, 'none'])", words)
        words = ["threshold", "drug_price.ACEI", "best", "guideline"]
        yield timed("threshold", size, settings, f"hsddp.threshold(model, 'drug_price.ACEI', {pair})", words)
    for cases in (10**6, 10**7):
        reading = {"cases": cases, "infeasible": "end", "reward": "weighted", "step_size": 0.1, "steps": 4}
        call = f"hsddp.learn(model, **{reading}).table"
        yield timed("learn, with a reading and a step size", f"{cases:,} cases", {}, call, ["learn", *flags(reading)])
    for draws in (2000, 20_000):
        words = ["psa", "--draws", draws, "--evppi-csv", "evppi.csv", "--inputs-csv", "inputs.csv"]
        yield timed("psa and EVPPI", f"{draws:,} draws", {}, f"hsddp.psa(model, {draws}).evppi", words)
    for options in (8, 13):
        yield timed("`Problem`", f"{np.prod(options - np.arange(4)):,} sequences", {}, PROBLEM % options, None)


def timed(feature, size, settings, call, words):
    settings = POPULATION | settings
    script = f"import hsddp\nmodel = hsddp.Model(**{settings})\n{call}"
    with tempfile.TemporaryDirectory() as folder:
        kernel = {"kernelspec": {"name": "hsddp", "display_name": "hsddp", "language": "python"}}
        notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(script.strip() + ";")], metadata=kernel)
        nbformat.write(notebook, Path(folder, "feature.ipynb"))
        in_notebook = process([*PAPERMILL, Path(folder, "feature.ipynb"), "out.ipynb"])[0]
    in_python = best(partial(exec, script, {}), repeats=1 if in_notebook > 8 else 3)[0]
    command = duration(process([*HSDDP, *words, *flags(settings)])[0]) if words else ""
    return feature, size, duration(in_python), command, duration(in_notebook)


SECTIONS = {"waits": waits, "features": features, "rivals": lambda folder: rivals.measure()}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(__doc__)
    model = hsddp.Model()
    hsddp.psa(model, 1), repr(hsddp.learn(model, cases=1)), hsddp.trace(model, 1)  # compile
    for name in sys.argv[1:] or SECTIONS:
        lines = []
        with tempfile.TemporaryDirectory() as scratch:
            for row in SECTIONS[name](Path(scratch)):
                print(*row, sep=" | ", flush=True)
                lines.append(f"| {' | '.join(row)} |")
        lines.insert(1, "|---" * len(row) + "|")
        page = ROOT / "docs" / "performance.md"
        table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
        page.write_text(re.sub(f"<!-- {name} -->.*?<!-- end -->", table, page.read_text("utf-8"), flags=re.S), "utf-8")
