"""Call kernels whose one argument is a named tuple of arrays and numbers, on one thread or as a team."""

import ctypes
import functools
import os
import struct
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from isocortex.engine.kernels.control import LINE, meet
from isocortex.engine.native.kernel import SIGNATURE, Kernel
from isocortex.engine.native.lanes import ELEMENTS, Longs, inlined
from isocortex.settings import MOST_THREADS


class RecordKernel(Kernel):
    """A function `(count, option, record)`. It may call the engine's helpers, and those in its own folder."""

    def __init__(self, function: Callable[..., None], name: str | None = None) -> None:
        super().__init__(function, name)
        folder = os.path.relpath(Path(function.__code__.co_filename).parent, Path(__file__).parent.parent)
        self.sources = f"{Path(folder).as_posix()}/*.py", "cpu/calls.py"

    @functools.cached_property
    def callable(self) -> Callable[[int, int, int], None]:
        return ctypes.CFUNCTYPE(*SIGNATURE)(self.address())


class Block:
    """A named tuple as words in memory. It keeps the arrays alive."""

    address: int

    def __init__(self, record: Any) -> None:
        self.record, self._inner, words = record, list[Block](), []
        for (name, kind), value in zip(type(record).__annotations__.items(), record, strict=True):
            if kind in ELEMENTS:
                if value.dtype != ELEMENTS[kind] or not value.flags.c_contiguous:
                    raise TypeError(f"{name} must be a contiguous array of {ELEMENTS[kind].__name__}.")
                value = value.ctypes.data
            elif kind is float:
                value = struct.unpack("q", struct.pack("d", value))[0]
            elif kind is not int:
                self._inner.append(Block(value))
                value = self._inner[-1].address
            words.append(value)
        self._words = np.array(words, np.int64)
        self.address = self._words.ctypes.data


class Call:
    """A kernel with its record. `run(count)` lets go of the GIL."""

    def __init__(self, kernel: RecordKernel, record: Any) -> None:
        self._block = Block(record)
        self.record, self._argument = record, np.array([self._block.address], np.int64)
        self.run = functools.partial(kernel.callable, self._argument.ctypes.data)

    def __call__(self, count: int, option: int = 0) -> None:
        self.run(count, option)


class Member(NamedTuple):
    """One thread of a team."""

    number: int
    members: int
    words: Longs
    system: Longs


def team_of(size: int) -> list[Member]:
    from isocortex.engine.cpu.team import system_functions  # brings in SciPy, which a lone kernel can do without

    words: Any = np.zeros((size + 1) * LINE, np.int64)
    system: Any = system_functions()
    return [Member(number, size, words, system) for number in range(size)]


@inlined
def wait_for_all(member: Member) -> None:
    if member.members > 1:
        meet(member.words, member.system, member.number, 0, member.members - 1)


@functools.cache
def _helpers(process: int, thread: int) -> ThreadPoolExecutor:
    """Threads that last, since a new one starts out on its maker's core. Each caller has its own."""
    return ThreadPoolExecutor(MOST_THREADS, "isocortex")


def run_together(calls: Sequence[Call], count: int, option: int = 0) -> None:
    """Each call has a thread. They wait for each other, so none may be left out, even by Ctrl-C."""
    if len(calls) == 1:
        calls[0](count, option)
        return
    start, helpers = threading.Barrier(len(calls)), _helpers(os.getpid(), threading.get_ident())

    def work(call: Call) -> None:
        start.wait()
        call(count, option)

    futures: list[Any] = []
    try:
        futures += (helpers.submit(work, call) for call in calls)
        wait(futures)
    finally:
        if len(futures) < len(calls):
            start.abort()
        wait(futures)
