"""Gather a step's tasks into as few launches as their order allows."""

import math
from collections import Counter, defaultdict
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.cuda.cards import Card
from isocortex.engine.cuda.kernel import SHARE_BITS, DeviceKernel, Launch
from isocortex.engine.cuda.memory import Store
from isocortex.engine.cuda.twins import twin_of
from isocortex.engine.kernels import exchange
from isocortex.engine.programs.layout import WORD_BYTES, At, Task


class Stretch(NamedTuple):
    """Launches, and the arguments of the Python tasks that must wait for them."""

    launches: list[Launch]
    calls: list[dict[str, Any]]


class Launcher:
    def __init__(self, card: Card, store: Store, workspace: int) -> None:
        self._card, self._store, self._workspace = card, store, workspace

    def stretches(self, stages: list[list[Task]]) -> list[Stretch]:
        """The last has no Python tasks."""
        found = [Stretch([], [])]
        for stage in stages:
            batches: defaultdict[tuple, list[dict[str, Any]]] = defaultdict(list)
            taken = Counter[int]()
            for task in stage:
                # A kernel's precision comes from its pointers, so one that has no real array is given any.
                given = dict(zip(task.kernel.parameters, task.words, strict=True), precision=At(0))
                if task.kernel is exchange.python:
                    found[-1].calls.append(given)
                else:
                    kernel = twin_of(task.kernel, given)
                    batches[_turn(kernel, given, taken), kernel, kernel.precision(task.dtype)].append(given)
            for (_, kernel, dtype), calls in sorted(batches.items(), key=lambda batch: batch[0][0]):
                found[-1].launches.append(self.launch(kernel, dtype, calls))
            if found[-1].calls:
                found.append(Stretch([], []))
        return found

    def launch(self, kernel: DeviceKernel, dtype: np.dtype, calls: list[dict[str, Any]]) -> Launch:
        words = np.array([[self._word(given[name]) for name in kernel.parameters] for given in calls], np.int64)
        arguments = self._store.constant(words) + np.arange(len(calls)) * words.shape[1] * WORD_BYTES
        wanted = np.ceil([kernel.demand(given) / self._card.threads for given in calls])
        counts = wanted.clip(1, self._card.most_blocks).astype(np.int64)
        shares = np.concatenate([np.arange(count) | count << SHARE_BITS for count in counts])
        table = np.column_stack([np.repeat(arguments, counts), shares])
        return Launch(kernel, dtype, len(table), self._store.constant(table), self._workspace)

    def _word(self, word: Any) -> int:
        if type(word) is np.ndarray:
            return self._store.constant(word)
        return self._workspace + word if type(word) is At else word


def _turn(kernel: DeviceKernel, given: dict[str, Any], taken: Counter[int]) -> float:
    """Within a stage, cells wait for their input, and tasks on the same plastic synapses or totals for each other."""
    name = kernel.function.__name__
    if name != "plastic":
        return math.inf if name in ("cells", "own_cells") else 0
    shared = given["totals"] or given["state"]
    taken[shared] += 1
    return taken[shared] - 1
