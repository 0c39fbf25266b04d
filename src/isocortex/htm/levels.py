"""A pooler and a memory as one level, and levels stacked into a hierarchy."""

import itertools
import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.errors import OptionError
from isocortex.htm.memory import TemporalMemory, Trace, checked_resets
from isocortex.htm.pooler import SpatialPooler
from isocortex.htm.saving import Model
from isocortex.htm.sdr import SDR, SDRs
from isocortex.htm.sharing import chunks
from isocortex.settings import thread_count


def _size(shape: Any) -> int:
    return math.prod(np.atleast_1d(shape).tolist())


@dataclass(eq=False)
class Level(Model):
    pooler: SpatialPooler
    memory: TemporalMemory
    threads: int | None = None

    def __post_init__(self) -> None:
        self._columns, self._threads = _size(self.pooler.column_shape), thread_count(self.threads)
        if self._columns != _size(self.memory.column_shape):
            raise OptionError("The pooler and the memory must have the same number of columns.")

    def step(self, pattern: Any, learn: bool = True) -> float:
        """The anomaly of one record."""
        return self.memory.step(self.pooler.step(pattern, learn), learn)

    def run(self, patterns: Any, learn: bool = True, resets: Any = None, cells: str | None = None) -> Trace:
        """As `TemporalMemory.run`. The pooler works ahead of the memory, on another core."""
        rows = SDRs.of(patterns, _size(self.pooler.input_shape))
        breaks, none = checked_resets(resets, len(rows)), self.memory.run([], learn, None, cells)
        parts = list(chunks(len(rows), 8 * self._columns))
        pool = ThreadPoolExecutor(1, "isocortex")
        # A pooler or a memory with a team of its own leaves no core free.
        is_free = self._threads >= len(self.pooler._team) + len(self.memory._shards) and len(parts) > 1
        try:
            pooled = (pool.map if is_free else map)(lambda part: self.pooler.run(rows[part], learn), parts)
            traces = [
                self.memory.run(each, learn, breaks[part], cells) for each, part in zip(pooled, parts, strict=True)
            ]
        finally:
            pool.shutdown(cancel_futures=True)
        return Trace.chained([none, *traces])

    def reset(self) -> None:
        self.memory.reset()

    @property
    def output(self) -> SDR:
        """The cells that are active or predictive, which is what the next level sees."""
        return self.memory.active_cells | self.memory.predictive_cells


@dataclass(eq=False)
class Hierarchy(Model):
    """Each level's pooler takes the cells of the one below."""

    levels: Sequence[Level]

    def __post_init__(self) -> None:
        if not self.levels:
            raise OptionError("A hierarchy needs at least one level.")
        for number, (lower, upper) in enumerate(itertools.pairwise(self.levels), 1):
            if _size(upper.pooler.input_shape) != (cells := lower.output).size:
                raise OptionError(f"The pooler of level {number} must take the cells below it, of shape {cells.shape}.")

    def step(self, pattern: Any, learn: bool = True) -> list[float]:
        """The anomaly at each level."""
        anomalies = []
        for level in self.levels:
            anomalies.append(level.step(pattern, learn))
            pattern = level.output
        return anomalies

    def run(self, patterns: Any, learn: bool = True, resets: Any = None) -> list[Trace]:
        """Each level's anomalies and output."""
        traces = []
        for level in self.levels:
            traces.append(level.run(patterns, learn, resets, "output"))
            patterns = traces[-1].cells
        return traces

    def reset(self) -> None:
        for level in self.levels:
            level.reset()
