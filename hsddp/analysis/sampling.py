"""Draws of the uncertain inputs, and the model valued at each of them on all cores."""

from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np

from hsddp.hypertension import record
from hsddp.hypertension.model import Model
from hsddp.inputs.distributions import BLOCK, draw_block
from hsddp.inputs.values import Inputs

PAIRS_A_TASK = 100_000  # about a hundredth of a second: long beside the cost of a task, and short for Ctrl-C
PAIRS_AT_ONCE = 4_000_000  # in all threads together, each of which holds a tree: about 1 GB


class Sample:
    """So many draws from a seed. They are made again when wanted, and not stored."""

    def __init__(self, inputs: Inputs, draws: int, seed: int) -> None:
        self.inputs, self.draws, self.seed, self.redrawn = inputs, draws, seed, 0

    def records(self) -> Iterator[np.ndarray]:
        """The draws as the model reads them, in blocks."""
        self.redrawn = 0
        for block, first in enumerate(range(0, self.draws, BLOCK)):
            drawn, redrawn = draw_block(self.inputs, self.seed, block)
            self.redrawn += redrawn
            yield np.resize(record.records(self.inputs, drawn), BLOCK)[: self.draws - first]


def valued(model: Model, blocks: Iterable[np.ndarray], threads: int) -> Iterator[np.ndarray]:
    """`model.totals` of each record in the blocks. They come in order, so no sum depends on the number of threads."""
    pairs = len(model.space.node)
    size, threads = min(PAIRS_A_TASK // pairs + 1, 25), min(threads, PAIRS_AT_ONCE // pairs)

    def task(records: np.ndarray) -> list[np.ndarray]:
        return [model.totals(each) for each in records]

    pool, waiting = ThreadPoolExecutor(threads), deque[Future]()
    try:
        for records in blocks:
            for first in range(0, len(records), size):
                waiting.append(pool.submit(task, records[first : first + size]))
                if len(waiting) > 2 * threads:
                    yield from waiting.popleft().result()
        while waiting:
            yield from waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
