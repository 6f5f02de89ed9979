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

_first: Any = numbers.trailing_zeros

ROW = np.dtype(
    [
        ("leader", "u4"),
        ("led", "u4"),  # the set in which it is known to be the one best, or 0
        ("rival", "f8"),  # no other option of that set has a higher value than this
        ("q", "f8", (MOST_OPTIONS,)),
        ("visits", "u4", (MOST_OPTIONS,)),
    ],
    align=True,
)


def as_sets(members: np.ndarray) -> np.ndarray:
    """[row]: a set of options from each row of booleans."""
    return members @ (1 << np.arange(members.shape[1], dtype=np.uint32))


@inlined
def holds(among: int, option: int) -> bool:
    """Whether an option is in a set."""
    return among >> option & 1 == 1


@inlined
def write(row: Any, option: int, value: float) -> None:
    """row.q[option] = value"""
    row.q[option] = value
    if (value > row.rival) != (option == row.leader) or value == row.rival:  # the lead may have changed
        row.led = 0


@inlined
def best_value(row: Any, among: int) -> float:
    """The highest value among a set of options."""
    if among != row.led:
        _search(row, among)
    return row.q[row.leader]


@inlined
def best_option(row: Any, among: int, stream: Any) -> int:
    """The option of highest value among a set. A tie is broken at random."""
    if among != row.led:
        _search(row, among)
        if among != row.led:
            return any_option(_tied(row, among) or among, stream)  # none is tied if an edit to the loop has made NaNs
    return row.leader


@inlined
def any_option(among: int, stream: Any) -> Any:
    """One of a set of options, at random."""
    skip, option = int(uniform(stream) * _size(np.int64(among))), 0
    for half in (16, 8, 4, 2, 1):  # a binary search for the option with `skip` others before it
        before = _size((np.int64(among) >> option) & ((1 << half) - 1))
        option, skip = (option + half, skip - before) if before <= skip else (option, skip)
    return np.uint32(option)


@inlined
def _size(among: int) -> int:
    count = 0
    while among:
        count, among = count + 1, among & (among - 1)
    return count


@inlined
def _search(row: Any, among: int) -> None:
    top = rival = -np.inf
    leader, left = np.uint32(0), np.int64(among)
    while left:
        option, left = np.uint32(_first(left)), left & (left - 1)
        leader = option if row.q[option] > top else leader
        top, rival = max(top, row.q[option]), max(rival, min(top, row.q[option]))
    row.leader, row.rival, row.led = leader, rival, among if top > rival else 0


@inlined
def _tied(row: Any, among: int) -> int:
    ties, left = 0, np.int64(among)
    while left:
        option, left = _first(left), left & (left - 1)
        if row.q[option] == row.rival:
            ties |= 1 << option
    return ties
