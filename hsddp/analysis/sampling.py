"""Draws of the uncertain inputs, and the model valued at each of them on all cores."""

from collections import deque
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
import pandas as pd

from hsddp.hypertension import record
from hsddp.hypertension.model import Model
from hsddp.inputs.distributions import BLOCK, draw_block
from hsddp.inputs.values import Inputs

PAIRS_A_TASK = 200_000  # some 50 ms: long beside the cost of handing over a task, and short for Ctrl-C
PAIRS_AT_ONCE = 4_000_000  # in all threads together, each of which holds a tree: about 1 GB


class Sample:
    """So many draws from a seed. They are made again when wanted, and not stored."""

    def __init__(self, inputs: Inputs, draws: int, seed: int) -> None:
        self.inputs, self.draws, self.seed = inputs, draws, seed
        self.redrawn = 0  # counted by `records`

    def _blocks(self, draws: int) -> Iterator[tuple[int, dict[str, np.ndarray], int]]:
        for block, first in enumerate(range(0, draws, BLOCK)):
            size = min(BLOCK, draws - first)
            yield size, *draw_block(self.inputs, self.seed, block, size)

    def records(self) -> Iterator[np.ndarray]:
        """The draws as the model reads them, in blocks."""
        for size, drawn, redrawn in self._blocks(self.draws):
            self.redrawn += redrawn
            yield np.resize(record.records(self.inputs, drawn), size)  # with every input fixed there is just one

    def table(self, draws: int) -> pd.DataFrame:
        """[draw, uncertain input], for the first so many draws."""
        blocks = [drawn for _, drawn, _ in self._blocks(draws)]
        columns = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        return pd.DataFrame(columns, pd.RangeIndex(1, draws + 1, name="draw"))


def valued(model: Model, blocks: Iterable[np.ndarray], threads: int) -> Generator[np.ndarray, None, None]:
    """`model.totals` of each record in the blocks. They come in order, so no sum depends on the number of threads."""
    pairs = len(model.space.node)
    size, threads = min(PAIRS_A_TASK // pairs + 1, 25), min(threads, PAIRS_AT_ONCE // pairs)

    def task(records: np.ndarray) -> list[np.ndarray]:
        return [model.totals(each) for each in records]

    pool, waiting = ThreadPoolExecutor(threads, "draws"), deque[Future]()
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
