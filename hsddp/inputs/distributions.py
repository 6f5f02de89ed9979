"""The distributions of the uncertain inputs, cut off where a draw would be impossible."""

import math
import zlib
from collections.abc import Iterator

import numpy as np

from hsddp.inputs.limits import Limit, limits
from hsddp.inputs.tables import Row
from hsddp.inputs.values import Inputs, refuse
from hsddp.plumbing.kinds import InputError, Number

Z95 = 1.959964
BLOCK = 250  # draws are made in blocks, each with its own streams, so a draw does not depend on how many follow
MOST_IMPOSSIBLE = 0.05  # cutting off this share of a normal distribution moves its mean by a tenth of its SD
TRIAL_DRAWS = 4000  # on which that share is judged


def spread(name: str, row: Row) -> float:
    """The standard error: on the log scale for a lognormal. Without an interval it is this project's assumption."""
    if row.low is not None and row.high is not None:
        if row.low == row.high:
            return 0.0
        return (math.log(row.high / row.low) if row.distribution == "lognormal" else row.high - row.low) / (2 * Z95)
    if row.distribution == "lognormal":
        return 0.1 if row.value else 0.0
    return 2.0 if name == "sbp_mean" else 0.1 * abs(1 - row.value if "utility_multiplier" in name else row.value)


def _faults(name: str, row: Row) -> Iterator[str]:
    kind, value, low, high = row.kind, row.value, row.low, row.high
    if not isinstance(kind, Number) or kind.whole or name in ("age", "final_age", "wtp", "discount_rate"):
        yield "is a setting, and must be fixed"
    elif low is not None and high is not None and not low <= value <= high:
        yield f"is {value:g}, outside its interval of {low:g} to {high:g}: edit low and high"
    elif row.distribution == "lognormal" and low is not None and low <= 0 and low != high:
        yield "needs an interval above 0 for a lognormal distribution"
    elif (se := spread(name, row)) and row.distribution != "normal" and value <= 0:
        yield f"is {value:g}, and a {row.distribution} distribution can vary only around a value above 0"
    elif se and row.distribution == "beta" and se**2 >= value * (1 - value):
        yield f"has a standard error of {se:g}, which no beta distribution with a mean of {value:g} can have"


def uncertain(inputs: Inputs) -> dict[str, Row]:
    """The rows that vary and that the structure uses, once each is known to have a distribution."""
    rows = {
        name: row
        for name, row in inputs.rows.items()
        if row.distribution != "fixed" and inputs.uses(name) and not name.startswith("scenario_")
    }
    refuse([f"{row.place}: {name} {fault}" for name, row in rows.items() for fault in _faults(name, row)])
    return {name: row for name, row in rows.items() if spread(name, row)}


def interval(inputs: Inputs, name: str) -> tuple[float, float]:
    """An input's 95% interval, as stated or from its standard error, cut to what is possible with the others held."""
    row = inputs.rows[name]
    if row.low is not None and row.high is not None:
        low, high = row.low, row.high
    else:
        ends = np.array([-Z95, Z95]) * spread(name, row)
        low, high = row.value * np.exp(ends) if row.distribution == "lognormal" else row.value + ends
    least, most = inputs.bounds(name)
    return float(max(low, least)), float(min(high, most))


def draw_block(inputs: Inputs, seed: int, block: int, size: int = BLOCK) -> tuple[dict[str, np.ndarray], int]:
    """A block's first `size` draws of every uncertain input, all possible, and how many had to be drawn again."""
    rows = uncertain(inputs)
    attempts = _attempts(rows, seed, block, BLOCK)
    drawn = next(attempts)
    impossible = _impossible(inputs, drawn, BLOCK)
    redrawn = int(impossible[:size].sum())
    if impossible.any():
        _refuse_if_often_impossible(inputs, rows)
    while impossible.any():
        again = next(attempts)
        drawn = {name: np.where(impossible, again[name], drawn[name]) for name in rows}
        impossible = _impossible(inputs, drawn, BLOCK)
    return {name: values[:size] for name, values in drawn.items()}, redrawn


def _attempts(rows: dict[str, Row], seed: int, block: int, size: int) -> Iterator[dict[str, np.ndarray]]:
    """Draws without end. Each input has a stream of its own, so that adding one does not move the others."""
    streams = {name: np.random.default_rng([seed, block, zlib.crc32(name.encode())]) for name in rows}
    while True:
        yield {name: _sample(row, spread(name, row), streams[name], size) for name, row in rows.items()}


def _sample(row: Row, se: float, random: np.random.Generator, size: int) -> np.ndarray:
    """The row's value is the mean, or for a lognormal the median."""
    mean = row.value
    if row.distribution == "beta":
        count = mean * (1 - mean) / se**2 - 1
        return random.beta(mean * count, (1 - mean) * count, size)
    if row.distribution == "gamma":
        return random.gamma((mean / se) ** 2, se**2 / mean, size)
    noise = random.normal(0, se, size)
    return mean * np.exp(noise) if row.distribution == "lognormal" else mean + noise


def _limits_on(inputs: Inputs, drawn: dict[str, np.ndarray]) -> Iterator[Limit]:
    for name, values in drawn.items():
        if isinstance(kind := inputs.rows[name].kind, Number):
            yield Limit(kind.spans(values), f"{name} must be {kind}")
    yield from limits(inputs, drawn)


def _impossible(inputs: Inputs, drawn: dict[str, np.ndarray], size: int) -> np.ndarray:
    possible = np.ones(size, bool)
    for limit in _limits_on(inputs, drawn):
        possible &= limit.holds
    return ~possible


def _refuse_if_often_impossible(inputs: Inputs, rows: dict[str, Row]) -> None:
    """Judged on draws of its own, so that the verdict does not depend on the user's seed."""
    trial = next(_attempts(rows, 0, 0, TRIAL_DRAWS))
    if (share := _impossible(inputs, trial, TRIAL_DRAWS).mean()) > MOST_IMPOSSIBLE:
        broken = "; ".join(limit.words for limit in _limits_on(inputs, trial) if not np.all(limit.holds))
        raise InputError(
            f"{share:.1%} of draws are impossible, and at most {MOST_IMPOSSIBLE:.0%} may be drawn again: {broken}. "
            "Move the value from its limit, or narrow or fix its distribution in an inputs folder of your own"
        )
