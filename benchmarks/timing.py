"""Clocks and scales for the benchmarks. They need Linux, to read memory and to choose cores."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

ROOT = Path(__file__).parents[1]
PYTHON = [sys.executable]
HSDDP, PAPERMILL = [*PYTHON, "-m", "hsddp"], [*PYTHON, "-m", "papermill"]
# Nothing was tuned on this population.
POPULATION = {"sex": "female", "age": 67, "sbp_mean": 166}
# A small go-between, since a child's peak memory starts from its parent's.
MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
print(status, time.perf_counter() - start, peak / 1e6)
"""


def best(*works, repeats=5):
    """The shortest time of each piece of work. They take turns, so that they meet the same machine."""
    times = [[] for _ in works]
    for _ in range(repeats):
        for work, record in zip(works, times, strict=True):
            start = time.perf_counter()
            work()
            record.append(time.perf_counter() - start)
    return [min(record) for record in times]


def process(command, cold=False, fails=False):
    """Seconds and peak MB (of its largest process) for a command in an empty folder. Cold: no compiled code."""
    with tempfile.TemporaryDirectory() as folder:
        environment = os.environ | ({"NUMBA_CACHE_DIR": str(Path(folder, "cache"))} if cold else {})
        words = [*PYTHON, "-c", MEASURE, *map(str, command)]
        result = subprocess.run(words, cwd=folder, env=environment, capture_output=True, text=True, check=True)
    status, seconds, megabytes = map(float, result.stdout.split())
    assert bool(status) == fails, result.stderr
    return seconds, megabytes


def flags(values):
    return [word for name, value in values.items() for word in (f"--{name}", value)]


def parameters(values):
    return [word for name, value in values.items() for word in ("-p", name, value)]


def duration(seconds):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6), ("ns", 1e-9)):
        if seconds >= size or unit == "ns":
            return f"{seconds / size:.3g} {unit}" if seconds < 999 * size else f"{seconds / size:,.0f} {unit}"


def ratio(work, ours, theirs):
    """A row of a table of ratios."""
    times = theirs / ours
    return work, duration(ours), duration(theirs), f"{times:,.{1 if times < 100 else 0}f}x"
