"""A row of a Q-table. Read `row.q` freely, but change it only through `write`.

Each row remembers its leader, so that it is searched only when the lead may have changed. Callers need not know
that, nor that a set of options is an integer with a bit for each.
"""

from typing import Any

import numpy as np
from numba.cpython.unsafe import numbers

from hsddp.plumbing.compiling import inlined
from hsddp.plumbing.generator import uniform
from hsddp.space import MOST_OPTIONS

first_of: Any = numbers.trailing_zeros

ROW = np.dtype(
    [
        ("leader", "u4"),
        ("searched", "u4"),  # the set that it was found in
        ("rival", "f8"),  # no other option of that set has a higher value than this
        ("q", "f8", (MOST_OPTIONS,)),
        ("visits", "u4", (MOST_OPTIONS,)),
    ],
    align=True,
)


def as_sets(holds: np.ndarray) -> np.ndarray:
    """[row]: a set of options from each row of booleans."""
    return holds @ (1 << np.arange(holds.shape[1], dtype=np.uint32))


@inlined
def write(row: Any, option: int, value: float) -> None:
    """row.q[option] = value"""
    row.q[option] = value
    row.rival = max(row.rival, -np.inf if option == row.leader else value)


@inlined
def best_value(row: Any, among: int) -> float:
    """The highest value among a set of options."""
    _find_leader(row, among)
    return row.q[row.leader]


@inlined
def best_option(row: Any, among: int, stream: Any) -> int:
    """The option of highest value among a set. A tie is broken at random."""
    if best_value(row, among) > row.rival:
        return row.leader
    ties = 0
    for option in range(MOST_OPTIONS):
        if among >> option & 1 and row.q[option] == row.rival:
            ties |= 1 << option
    return any_option(ties, stream)


@inlined
def any_option(among: int, stream: Any) -> Any:
    """One of a set of options, at random."""
    count, left = 0, np.int64(among)
    while left:
        count, left = count + 1, left & (left - 1)
    left = np.int64(among)
    for _ in range(int(uniform(stream) * count)):
        left &= left - 1
    return np.uint32(first_of(left))


@inlined
def _find_leader(row: Any, among: int) -> None:
    if (among & ~row.searched == 0) & (among >> row.leader & 1 == 1) & (row.q[row.leader] > row.rival):
        return
    top = rival = -np.inf
    leader, left = np.uint32(0), np.int64(among)
    while left:
        option, left = np.uint32(first_of(left)), left & (left - 1)
        leader = option if row.q[option] > top else leader
        top, rival = max(top, row.q[option]), max(rival, min(top, row.q[option]))
    row.leader, row.rival, row.searched = leader, rival, among
