"""What flow and stereo share: checked events go in, and each gives at most one result."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from isocortex.events.arrays import CHUNK, Gate, as_stream, joined

STEP = 8 * CHUNK


class Processor(ABC):
    dtype: np.dtype

    def __init__(self, gate: Gate) -> None:
        self.size, self._gate = gate.size, gate

    def run(self, events: Any) -> np.ndarray:
        """The results for one array of events, or for a stream of them. The next call goes on from there."""
        found = list(map(self._results, as_stream(events)))
        return found[0] if len(found) == 1 else joined(found, self.dtype)

    def _results(self, events: np.ndarray) -> np.ndarray:
        events = self._gate.admit(events)
        # Pages that no result reaches are never touched.
        results, count = np.empty(len(events), self.dtype), 0
        for start in range(0, len(events), STEP):
            count += self._process(events[start : start + STEP], results[count:])
        results.resize(count, refcheck=False)
        return results

    @abstractmethod
    def _process(self, events: np.ndarray, results: np.ndarray) -> int:
        """Fill the start of `results`, and give their number."""
