"""Divide columns among threads, records into chunks, and streams among cores."""

from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from isocortex.errors import OptionError
from isocortex.settings import thread_count

MOST_COLUMNS = 1 << 20
# With fewer columns each, threads spend their gain on meeting. A given thread count is followed further.
COLUMNS_PER_THREAD, FEWEST_COLUMNS_PER_THREAD = 4096, 256
# Records times columns in one call of a kernel, between which Ctrl-C is heard.
CHUNK = 1 << 22


def boundaries(columns: int, threads: int, unit: int = 1, asked: int | None = None) -> list[int]:
    """Where each thread's columns start, in whole units, and where the last one's end."""
    units = -(-columns // unit)
    count = max(1, min(threads, units, columns // (FEWEST_COLUMNS_PER_THREAD if asked else COLUMNS_PER_THREAD)))
    return [units * thread // count * unit for thread in range(count + 1)]


def chunks(records: int, columns: int) -> Iterator[slice]:
    each = min(max(CHUNK // columns, 16), 1024)
    return (slice(first, min(first + each, records)) for first in range(0, records, each))


def run_streams(models: Iterable[Any], streams: Iterable[Any], threads: int | None = None, **options: Any) -> list:
    """Call each model's `run` on its own stream, on all cores. The results are those of calling them in turn."""
    pairs = list(zip(models, streams, strict=True))
    if len({id(model) for model, _ in pairs}) < len(pairs):
        raise OptionError("Each stream needs a model of its own.")
    pool = ThreadPoolExecutor(thread_count(threads), "isocortex")
    try:
        return list(pool.map(lambda pair: pair[0].run(pair[1], **options), pairs))
    finally:
        pool.shutdown(cancel_futures=True)
