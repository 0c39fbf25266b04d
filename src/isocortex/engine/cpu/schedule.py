"""Share each stage's tasks among threads."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from isocortex.engine.programs.layout import ANY_LANE, DEALT, Task

# What it costs to hand work to another core and fetch the results back.
HANDOVER_NANOSECONDS = 350
LEAST_NANOSECONDS_PER_THREAD = 2500
FEWEST_DEALT, DEALT_TOGETHER = 16, 2


class Meeting(NamedTuple):
    """A barrier at which a thread waits for threads `first` to `last`."""

    first: int
    last: int


def useful_threads(tasks: Sequence[Task], costs: np.ndarray, most: int) -> int:
    lanes = max((task.lane for task in tasks), default=0) + 1
    return int(np.clip(lanes if lanes > 1 else costs.sum() // LEAST_NANOSECONDS_PER_THREAD, 1, most))


def schedule(stages: Sequence[Sequence[Task]], costs: np.ndarray, threads: int) -> list[list[int | Meeting]]:
    """For each thread, its tasks by number, with meetings between them. Thread 0 leads.

    Each thread takes neighbouring tasks, and the same ones every step, so that their data stays in its cache.
    """
    tables: list[list[int | Meeting]] = [[] for _ in range(threads)]
    first, was_shared = 0, False
    for stage in stages:
        numbers = np.arange(first, first + len(stage))
        owners = _owners(costs[numbers], np.array([task.lane for task in stage]), threads)
        is_shared = bool(owners.any())
        if first and (was_shared or is_shared):
            _meet(tables, was_shared, is_shared)
        for number, owner in zip(numbers.tolist(), owners.tolist(), strict=True):
            tables[owner].append(number)
        first, was_shared = first + len(stage), is_shared
    if was_shared:
        _meet(tables, was_shared, False)
    return tables if any(tables[1:]) else tables[:1]


def _owners(costs: np.ndarray, lanes: np.ndarray, threads: int) -> np.ndarray:
    # Neighbours rest and wake together, so they are dealt out in turn, which keeps the shares even at all times.
    dealt = lanes == DEALT
    dealt &= dealt.sum() >= FEWEST_DEALT * threads
    bound = lanes > ANY_LANE
    total, free = costs[~dealt].sum(), np.where(bound | dealt, 0.0, costs)
    middles = total - free.sum() + np.cumsum(free) - free / 2
    owners = np.where(bound, lanes % threads, np.minimum(middles * threads // max(total, 1), threads - 1)).astype(int)
    owners[dealt] = np.arange(dealt.sum()) // DEALT_TOGETHER % threads
    if lanes.max() > 0:
        return owners
    longest = np.bincount(owners, costs).max()
    return owners if longest + HANDOVER_NANOSECONDS < costs.sum() else np.zeros_like(owners)


def _meet(tables: list[list[int | Meeting]], was_shared: bool, is_shared: bool) -> None:
    """Only threads with work ahead wait, and only for threads that had work."""
    awaited = Meeting(0, len(tables) - 1 if was_shared else 0)
    for thread, table in enumerate(tables):
        table.append(awaited if is_shared or thread == 0 else Meeting(0, -1))
