"""Measure everything, or the sections named, and rewrite their tables in docs/performance.md.

uv run --extra dev python benchmarks/run.py [rivals] [limits] [sweeps] [interfaces] [race]
"""

import re
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import rivals
from timing import HSDDP, PAPERMILL, POPULATION, PYTHON, ROOT, best, duration, flags, limit, parameters, process

import hsddp
from hsddp import search
from hsddp.methods import METHODS
from hsddp.plumbing.files import NOTEBOOKS
from hsddp.runners import explorer

megabytes = "{:,.0f} MB".format


def five_classes(folder):
    hsddp.copy_inputs(folder)
    with open(Path(folder, "classes.csv"), "a") as classes:
        classes.write("X,illustration,5,,illustration,made up\n")
    rows = pd.read_csv(Path(folder, "inputs.csv"), dtype=str, keep_default_na=False)
    pd.concat([rows, rows[rows["for"] == "B"].assign(**{"for": "X"})]).to_csv(Path(folder, "inputs.csv"), index=False)


def limits():
    yield "Work", "Measured", "Limit"
    harder = {"men of 40": {"age": 40}, "`clinical` structure": {"structure": "clinical"}}
    for name, settings in {"base case": {}, "women of 67": POPULATION, **harder}.items():
        model = hsddp.Model(**settings)
        seconds = best(partial(model.value_tree, model.record, model.values.copy()), repeats=500)[0]
        yield limit(f"Rebuild the tree and value all policies, {name}", seconds, 1e-3)
        yield limit(f"A probabilistic draw, {name}", best(partial(hsddp.psa, model, 2000), repeats=3)[0] / 2000, 1e-3)
    moves = [best(partial(explorer.best_sequences, model, age=age), repeats=1)[0] for age in range(30, 91)]
    yield limit("The explorer's slowest answer, ages 30 to 90", max(moves), 0.2)
    commands = [*HSDDP, "solve", *flags(POPULATION)], [*PYTHON, "-c", "import numba, pandas"]
    solving, importing = np.min([[process(command)[0] for command in commands] for _ in range(7)], axis=0)
    work = f"`hsddp solve`, warm ({duration(solving)}), over importing numba and pandas ({duration(importing)})"
    yield limit(work, solving / importing, 2.5, "{:.2f}x".format)
    yield limit("`hsddp --help`", min(process([*HSDDP, "--help"])[0] for _ in range(5)), 0.3)
    yield limit("A bad flag", min(process([*HSDDP, "learn", "--casse", "1"], fails=True)[0] for _ in range(5)), 0.3)
    yield limit("`hsddp reproduce`, cold", process([*HSDDP, "reproduce"], cold=True)[0], 180)
    for method in ("thesis", "repaired"):
        peak = process([*HSDDP, "learn", "--cases", "1e7", "--method", method])[1]
        yield limit(f"Memory, `{method}`, 10,000,000 cases", peak, 400, megabytes)
    yield limit("Memory, 100,000 draws", process([*HSDDP, "psa", "--draws", "1e5"])[1], 1000, megabytes)
    with tempfile.TemporaryDirectory() as folder:
        five_classes(folder)
        for command in (["solve", "--csv", "all.csv"], ["learn"], ["learn", "--method", "planning"]):
            seconds, peak = process([*HSDDP, *command, "--inputs", folder, "--periods", 5])
            yield limit(f"Memory, 637,620 policies, `{' '.join(command)}` ({duration(seconds)})", peak, 2000, megabytes)


def sweeps():
    yield "Work", "Measured", "Target"
    notebook, fixed = NOTEBOOKS / "04_one_step.ipynb", parameters(POPULATION | {"seeds": 1})
    with tempfile.TemporaryDirectory() as folder:

        def sweep(runs):
            return process([*HSDDP, "sweep", notebook, *fixed, "-p", "seed", *range(runs), "--out", f"{folder}/{runs}"])

        sweep(1)
        (small, small_peak), (resumed, _) = sweep(24), sweep(24)
        loop = sum(process([*PAPERMILL, notebook, "out.ipynb", *fixed, "-p", "seed", seed])[0] for seed in range(24))
        large, large_peak = sweep(240)
    verdict = "met" if loop / small >= 1.8 else "**missed**"
    yield (
        f"24 runs ({duration(small)}) against a papermill loop ({duration(loop)})",
        f"{loop / small:.1f}x",
        f"1.8x: {verdict}",
    )
    yield limit(f"Resuming it when finished ({duration(resumed)})", resumed / small, 0.1, "{:.1%}".format)
    yield f"240 runs ({duration(large)}) against 24", f"{large / small:.1f}x", "linear"
    yield "Largest process, 24 and 240 runs", f"{megabytes(small_peak)}, {megabytes(large_peak)}", "flat"
    huge = [*HSDDP, "sweep", notebook, "-p", "seed", *range(400), "-p", "wtp", *range(400), "--out", "none"]
    yield "Refusing a grid of 160,000 runs", duration(process(huge, fails=True)[0]), "at once"


def interfaces():
    yield "Feature", "Size", "Python, cold", "warm", "Command line, cold", "warm", "Notebook, cold", "warm"
    features = [
        ("solve", "model.solve().table", "07_exact_optimum", {"periods": 4}, {"periods": 5}),
        ("learn", "hsddp.learn(model, **size).table", "04_one_step", {"cases": 10**6}, {"cases": 10**7}),
        ("psa", "hsddp.psa(model, **size).table", "10_uncertainty", {"draws": 5000}, {"draws": 50_000}),
        ("trace", "hsddp.trace(model, 1)", "02_evaluation_model", {"periods": 4}, {"periods": 5}),
    ]
    for feature, call, notebook, *sizes in features:
        for size in sizes:
            settings = POPULATION | (size if "periods" in size else {})
            script = f"import hsddp; size = {size}; model = hsddp.Model(**{settings}); {call}"
            command = [*HSDDP, feature, *["1"] * (feature == "trace"), *flags(POPULATION | size)]
            given = POPULATION | size | ({"seeds": 1} if feature in ("solve", "learn") else {})
            papermill = [*PAPERMILL, NOTEBOOKS / f"{notebook}.ipynb", "out.ipynb", *parameters(given)]
            times = [process([*PYTHON, "-c", script], cold=True)[0]]
            times += best(partial(exec, script, {}), repeats=1 if feature == "psa" else 3)
            times += [process(each, cold)[0] for each in (command, papermill) for cold in (True, False)]
            yield (
                f"`{feature}`, notebook {notebook[:2]}",
                *(f"{n:,} {name}" for name, n in size.items()),
                *map(duration, times),
            )


def race():
    yield "Method", "Model evaluations", "Wall time of one run", "Median regret, GBP"
    model = hsddp.Model()
    optimum, value = model.solve().optimum, model.net_benefit(model.totals)
    valuing = best(partial(model.value_tree, model.record, model.values.copy()), repeats=100)[0]
    solving = best(model.solve, repeats=100)[0]
    yield "enumeration, sharing pairs", f"{len(model.values):,}", duration(valuing), f"{optimum - value.max():,.0f}"
    yield "backward induction", f"{len(model.values):,}", duration(valuing + solving), "0"
    for method, runs in search.compare(model).groupby("method", sort=False):
        works = [
            partial(search.SEARCHES[method], value, np.random.default_rng(0), **s) for s in search.SETTINGS[method]
        ]
        effort = runs.policies.mean() * (2**model.space.periods - 1)
        yield method, f"{effort:,.0f}", duration(valuing + np.mean(best(*works))), f"{runs.regret.median():,.0f}"
    for method in METHODS:
        table = hsddp.learn(model, method=method, seeds=20).table
        seconds = valuing + best(partial(hsddp.learn, model, method=method))[0]
        name = f"`{method}`" + " (a yardstick)" * (method == "planning")
        yield name, f"{table.evaluations.mean():,.0f}", duration(seconds), f"{table.regret.median():,.0f}"


SECTIONS = {"rivals": rivals.measure, "limits": limits, "sweeps": sweeps, "interfaces": interfaces, "race": race}

if __name__ == "__main__":
    if set(sys.argv[1:]) - SECTIONS.keys():
        sys.exit(__doc__)
    hsddp.psa(hsddp.Model(), 1), repr(hsddp.learn(hsddp.Model(), cases=1)), hsddp.trace(hsddp.Model(), 1)  # compile
    for name in sys.argv[1:] or SECTIONS:
        lines = []
        for row in SECTIONS[name]():
            lines += [f"| {' | '.join(row)} |"] + ["|---" * len(row) + "|"] * (not lines)
            print(*row, sep=" | ", flush=True)
        page = ROOT / "docs" / "performance.md"
        table = "\n".join([f"<!-- {name} -->", *lines, "<!-- end -->"])
        page.write_text(re.sub(f"<!-- {name} -->.*?<!-- end -->", table, page.read_text("utf-8"), flags=re.S), "utf-8")
