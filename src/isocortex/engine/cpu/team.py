"""The threads that walk one schedule. They persist between runs, spinning briefly and then sleeping."""

import ctypes
import functools
import os
import threading
import weakref

import numpy as np

from isocortex.engine.alignment import aligned_zeros
from isocortex.engine.cpu.schedule import Meeting
from isocortex.engine.kernels import control
from isocortex.engine.kernels.control import LENGTH, LINE, STEP, TABLE, TICKET, TICKS, TIMED
from isocortex.engine.native.kernel import SIGNATURE
from isocortex.engine.programs.tasks import function_address, waiting_functions

SCRATCH_MARGIN = 1024


@functools.cache
def system_functions() -> np.ndarray:
    """How a thread waits, and how the leader lets go of Python."""
    python = ctypes.pythonapi.PyEval_SaveThread, ctypes.pythonapi.PyEval_RestoreThread
    return np.array([*waiting_functions(), *map(function_address, python)], np.int64)


class Team:
    """`calls` holds each task's kernel address and argument address. The calling thread leads."""

    def __init__(
        self, tables: list[list[int | Meeting]], calls: np.ndarray, control_words: np.ndarray, scratch_words: int
    ) -> None:
        self.size, self._task_count = len(tables), len(calls)
        self._words = aligned_zeros((self.size + 1) * LINE, np.int64)
        self._numbers = [np.array([-1 if isinstance(e, Meeting) else e for e in table], int) for table in tables]
        self._ticks = [aligned_zeros(len(table), np.int64) for table in tables]
        self._kept: list[np.ndarray] = []
        for thread, table in enumerate(tables):
            entries = [self._barrier(thread, e) if isinstance(e, Meeting) else calls[e] for e in table]
            own = self._words[(thread + 1) * LINE :]
            own[[TABLE, LENGTH, TICKS]] = self._keep(entries), len(entries), self._ticks[thread].ctypes.data
        self._scratch = [aligned_zeros(scratch_words + SCRATCH_MARGIN, np.int64) for _ in tables]
        self._lead = functools.partial(
            ctypes.PYFUNCTYPE(*SIGNATURE)(control.lead.address()),
            self._keep([control_words.ctypes.data, self._words.ctypes.data, system_functions().ctypes.data]),
        )
        self._leader_scratch = self._scratch[0].ctypes.data
        self._process = 0
        self._wanted = threading.Event()

    def _keep(self, words: list) -> int:
        self._kept.append(np.array(words, np.int64))
        return self._kept[-1].ctypes.data

    def _barrier(self, thread: int, meeting: Meeting) -> list[int]:
        return [
            control.barrier.address(),
            self._keep([self._words.ctypes.data, system_functions().ctypes.data, thread, *meeting]),
        ]

    def _start(self) -> None:
        """Threads do not survive a fork, so each process starts its own."""
        self._process, self._wanted = os.getpid(), threading.Event()
        arguments = np.array([self._words.ctypes.data, system_functions().ctypes.data], np.int64)
        for thread in range(1, self.size):
            work = control.follow.address(), arguments, thread, self._scratch[thread], self._words, self._wanted
            threading.Thread(target=_follow, args=(*work, self._kept), name="isocortex", daemon=True).start()
        weakref.finalize(self, _dismiss, self._words, self._wanted)

    def run(self, steps: int) -> None:
        if self.size == 1:
            self._lead(steps, self._leader_scratch)
            return
        if self._process != os.getpid():
            self._start()
        self._wanted.set()
        try:
            self._lead(steps, self._leader_scratch)
        finally:
            self._wanted.clear()

    def run_timed(self, steps: int) -> np.ndarray:
        """Run, and give the processor ticks that each task took."""
        for ticks in self._ticks:
            ticks[:] = 0
        self._words[TIMED] = 1
        try:
            self.run(steps)
        finally:
            self._words[TIMED] = 0
        spent = np.zeros(self._task_count + 1)
        for numbers, ticks in zip(self._numbers, self._ticks, strict=True):
            spent[numbers] = ticks
        return spent[:-1]


def _follow(
    address: int,
    arguments: np.ndarray,
    thread: int,
    scratch: np.ndarray,
    words: np.ndarray,
    wanted: threading.Event,
    *_: object,
) -> None:
    follow = ctypes.CFUNCTYPE(*SIGNATURE)(address)
    while wanted.wait() and words[STEP] >= 0:
        follow(arguments.ctypes.data, thread, scratch.ctypes.data)


def _dismiss(words: np.ndarray, wanted: threading.Event) -> None:
    words[STEP] = -1
    words[TICKET] += 1
    wanted.set()
