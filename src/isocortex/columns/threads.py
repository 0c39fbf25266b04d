"""Share independent jobs among threads."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from itertools import pairwise

from isocortex.engine.cpu.calls import lasting_threads


def in_order[Item, Result](function: Callable[[Item], Result], items: Iterable[Item], threads: int) -> Iterator[Result]:
    """Like `map`. It takes only a few items ahead, so they may be large."""
    if threads == 1:
        yield from map(function, items)
        return
    pool, waiting = ThreadPoolExecutor(threads, "isocortex"), deque[Future[Result]]()
    try:
        for item in items:
            waiting.append(pool.submit(function, item))
            if len(waiting) > 8 * threads:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_parts(work: Callable[[int, int], object], count: int, threads: int, least: int) -> None:
    """Call `work(first, last)` on parts of `range(count)`, of `least` or more each. The caller's thread joins in."""
    parts = max(1, min(4 * threads if threads > 1 else 1, count // least))
    waiting = deque(pairwise(count * part // parts for part in range(parts + 1)))

    def take() -> None:
        while True:
            try:
                part = waiting.popleft()
            except IndexError:
                return
            work(*part)

    futures = [lasting_threads().submit(take) for _ in range(min(threads, parts) - 1)]
    try:
        take()
    finally:
        waiting.clear()
        wait(futures)
    for future in futures:
        future.result()
