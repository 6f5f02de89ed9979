"""NumPy's SFC64 generator, written out so that compiled code can inline it. It gives NumPy's very stream."""

from typing import Any

import numpy as np

from hsddp.plumbing.compiling import inlined

STREAM = np.dtype([(word, "u8") for word in ("a", "b", "c", "counter")], align=True)


def seeded(seed: int) -> np.ndarray:
    """An array of one STREAM, in the state of `np.random.SFC64(seed)`."""
    return np.random.SFC64(seed).state["state"]["state"].view(STREAM)


@inlined
def uniform(stream: Any) -> float:
    """The stream's next number in [0, 1)."""
    word = stream.a + stream.b + stream.counter
    stream.a = stream.b ^ (stream.b >> np.uint64(11))
    stream.b = stream.c + (stream.c << np.uint64(3))
    stream.c = ((stream.c << np.uint64(24)) | (stream.c >> np.uint64(40))) + word
    stream.counter += np.uint64(1)
    return np.int64(word >> np.uint64(11)) * 2.0**-53


@inlined
def at_least(drawn: float, chance: float) -> Any:
    """drawn >= chance. Numbers from 0 up are in the same order as their bits, which are quicker to compare."""
    return np.float64(drawn).view(np.int64) >= np.float64(chance).view(np.int64)
