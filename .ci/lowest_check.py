"""Install the lowest versions that the package admits, and check that they give the pinned versions' numbers."""

import subprocess
import sys
import tempfile
from pathlib import Path

import pandas as pd
from installing import ROOT, install, run, uv
from test_notebooks import compare_figures

NOTEBOOK = "04"
COMMANDS = [
    ["solve"],
    ["learn", "--cases", "20000", "--seeds", "2"],
    ["psa", "--draws", "100"],
    ["trace", "guideline"],
]

with tempfile.TemporaryDirectory() as scratch:
    folder = Path(scratch)
    install(folder, "--resolution", "lowest-direct", "--only-binary", ":all:", "--requirements", "pyproject.toml")
    uv("pip", "install", "--python", folder / "env", "--no-deps", ROOT)
    for command in COMMANDS:
        lowest, pinned = folder / "lowest.csv", folder / "pinned.csv"
        run(folder, *command, "--csv", str(lowest))
        subprocess.run([sys.executable, "-m", "hsddp", *command, "--csv", pinned], check=True, capture_output=True)
        tables = [pd.read_csv(path) for path in (lowest, pinned)]
        if "policy" in tables[0]:  # rounding may reorder policies that tie
            tables = [table.sort_values("policy", kind="stable", ignore_index=True) for table in tables]
        pd.testing.assert_frame_equal(*tables, check_dtype=False, rtol=1e-8, atol=1e-5, obj=command[0])
    run(folder, "reproduce", NOTEBOOK)
    compare_figures(folder / "output" / "figures", NOTEBOOK)
    print("The lowest versions give the same numbers.")
