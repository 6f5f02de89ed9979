"""The distributions of the uncertain inputs."""

import math
from collections.abc import Iterator

import numpy as np

from hsddp.inputs.folder import Inputs, refuse
from hsddp.inputs.tables import Row
from hsddp.plumbing.kinds import Number

Z95 = 1.959964
BLOCK = 250  # draws are made in blocks, each with its own stream, so a draw does not depend on how many follow


def spread(name: str, row: Row) -> float:
    """The standard error: on the log scale for a lognormal. Without an interval it is this project's assumption."""
    if row.low is not None and row.high is not None:
        return (math.log(row.high / row.low) if row.distribution == "lognormal" else row.high - row.low) / (2 * Z95)
    if row.distribution == "lognormal":
        return 0.1
    return 2.0 if name == "sbp_mean" else 0.1 * abs(1 - row.value if "utility_multiplier" in name else row.value)


def _faults(name: str, row: Row) -> Iterator[str]:
    kind, value = row.kind, row.value
    if not isinstance(kind, Number) or kind.whole or name in ("age", "final_age", "wtp", "discount_rate"):
        yield "is a setting, and must be fixed"
    elif row.low is not None and row.high is not None and not row.low <= value <= row.high:
        yield f"is {value:g}, outside its interval of {row.low:g} to {row.high:g}: edit low and high in inputs.csv"
    elif row.distribution != "normal" and (value < 0 or (row.distribution == "lognormal" and row.low == 0)):
        yield f"needs a value and an interval above 0 for a {row.distribution} distribution"
    elif row.distribution != "beta" and kind.high <= 1:
        yield "must stay within 0 and 1, so its distribution must be beta or fixed"
    elif (se := spread(name, row)) and row.distribution == "beta" and se**2 >= value * (1 - value):
        yield f"has a standard error of {se:g}, which no beta distribution with a mean of {value:g} can have"
    elif row.distribution == "normal" and kind.low >= 0 and value < 6 * se:
        yield "could be drawn below 0 from a normal distribution: use gamma or lognormal"


def uncertain(inputs: Inputs) -> dict[str, Row]:
    """The rows that vary, once each is known to be drawable."""
    rows = {name: row for name, row in inputs.rows.items() if row.distribution != "fixed" and "scenario" not in name}
    refuse([f"{row.place}: {name} {fault}" for name, row in rows.items() for fault in _faults(name, row)])
    return {name: row for name, row in rows.items() if spread(name, row) and row.value}


def interval(name: str, row: Row) -> tuple[float, float]:
    """The row's 95% interval: as stated, or else from its standard error."""
    if row.low is not None and row.high is not None:
        return row.low, row.high
    ends = np.array([-Z95, Z95]) * spread(name, row)
    low, high = row.value * np.exp(ends) if row.distribution == "lognormal" else row.value + ends
    return low, min(high, 1.0) if row.distribution == "beta" else high


def draw_block(rows: dict[str, Row], seed: int, block: int) -> dict[str, np.ndarray]:
    """BLOCK independent draws of each row. Its value is the mean, or for a lognormal the median."""
    random, drawn = np.random.default_rng([seed, block]), {}
    for name, row in rows.items():
        mean, se = row.value, spread(name, row)
        if row.distribution == "beta":
            size = mean * (1 - mean) / se**2 - 1
            drawn[name] = random.beta(mean * size, (1 - mean) * size, BLOCK)
        elif row.distribution == "gamma":
            drawn[name] = random.gamma((mean / se) ** 2, se**2 / mean, BLOCK)
        else:
            noise = random.normal(0, se, BLOCK)
            drawn[name] = mean * np.exp(noise) if row.distribution == "lognormal" else mean + noise
    return drawn
