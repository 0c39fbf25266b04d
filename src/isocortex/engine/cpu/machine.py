"""Run a program, on the number of threads that proves fastest."""

import time
from collections import defaultdict
from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.engine.cpu.schedule import schedule, useful_threads
from isocortex.engine.cpu.splits import SplitTables
from isocortex.engine.cpu.team import Team
from isocortex.engine.kernels.control import CLOCK, FAULT, PAUSE, STOP
from isocortex.engine.machine import Machine
from isocortex.engine.plan import Call, Record
from isocortex.engine.programs.program import Program
from isocortex.engine.recording import Recording

CHUNK_SECONDS = 0.02
TRIAL_SECONDS = 0.0004
# Seconds of running between trials of the team that is not in use; trials grow rarer while they change nothing.
FIRST_TRIAL, RAREST_TRIAL = 0.002, 0.25
STEPS_BETWEEN_TRIALS = 50
TIMED_STEPS = 16
STEPS_BEFORE_TIMING = 8


class CpuMachine(Machine):
    """Any team gives the same bits, so the fastest is chosen by measuring. With busy cores that is one thread."""

    log_room = 1 << 15

    def __init__(self, program: Program, arguments: np.ndarray, relocated: np.ndarray, threads: int) -> None:
        super().__init__(program)
        self._most_threads, self._kept = threads, dict[Any, Any]()
        self._splits = SplitTables(program.splits, self.workspace)
        self._arguments = arguments + relocated * self.workspace.ctypes.data
        self._tasks = [task for stage in program.stages for task in stage]
        sizes = np.array([len(task.words) for task in self._tasks], np.int64)
        blocks = self._arguments.ctypes.data + self._arguments.itemsize * (np.cumsum(sizes) - sizes)
        addresses = np.array([task.kernel.address(task.dtype) for task in self._tasks], np.int64)
        self._calls = np.column_stack([addresses, blocks])
        self._costs = np.array([task.nanoseconds for task in self._tasks], float)
        self._alone = self.team_of(1)
        self.team = self._together = self.team_of(useful_threads(self._tasks, self._costs, threads))
        self._step_seconds = max(10 * self._costs.sum() * 1e-9, 1e-6)
        self._steps_taken, self._timed = 0, False
        self._until_trial = self._trial_gap = FIRST_TRIAL

    def team_of(self, threads: int) -> Team:
        tables = schedule(self.program.stages, self._costs, threads)
        return Team(tables, self._calls, self.control, self.program.scratch_words)

    def present(self, part: np.ndarray) -> np.ndarray:
        return self._splits.join(part)

    def restart(self, seed: int) -> None:
        self._splits.claim_all()
        super().restart(seed)

    def lend(self, key: Any, array: np.ndarray, used: int | None = None) -> int:
        self._kept[key] = array
        return array.ctypes.data

    def reload(self, constant: np.ndarray) -> None:
        """Kernels read the array itself."""

    def install(self, op: Call, function: Callable[[float], Any]) -> None:
        self._kept[op], self.words[self.program.links[op].shared] = function, id(function)

    def record(self, op: Record, recording: Recording) -> None:
        recording.bind(self.words[self.program.links[op].shared :])

    def step(self) -> None:
        self._splits.share_out()
        self.team.run(1)

    def advance(self, most: int) -> None:
        self._splits.share_out()
        if not self._timed and self._steps_taken >= STEPS_BEFORE_TIMING:
            self._rebalance(min(most, TIMED_STEPS))
        elif self._together.size > 1 and self._until_trial <= 0 and most > 2 * self._steps_in(TRIAL_SECONDS):
            self._try_other_team()
        else:
            seconds = (
                min(CHUNK_SECONDS, max(self._until_trial, FIRST_TRIAL)) if self._together.size > 1 else CHUNK_SECONDS
            )
            steps = min(most, self._steps_in(seconds), most if self._timed else STEPS_BEFORE_TIMING)
            self._step_seconds = self._run(self.team, steps)
            self._until_trial -= steps * self._step_seconds

    def time_shares(self) -> dict[str, float]:
        shares: defaultdict[str, float] = defaultdict(float)
        for task, cost in zip(self._tasks, self._costs / self._costs.sum(), strict=True):
            shares[task.kind] += float(cost)
        return dict(shares)

    def _steps_in(self, seconds: float) -> int:
        return max(1, int(seconds / self._step_seconds))

    def _run(self, team: Team, steps: int) -> float:
        """Gives the seconds per step."""
        start, before = time.perf_counter(), self.control.item(CLOCK)
        team.run(steps)
        steps = max(self.control.item(CLOCK) - before, 1)
        self._steps_taken += steps
        return max((time.perf_counter() - start) / steps, 1e-9)

    def _rebalance(self, most: int) -> None:
        """Replace the estimated cost of each task by a measured one: the least of a few, as others may interrupt."""
        steps, ticks = min(most, 4 * self._steps_in(CHUNK_SECONDS)), []
        first_step = self.control[CLOCK]
        for done in range(steps):
            ticks.append(self.team.run_timed(1))
            if self.control[CLOCK] != first_step + done + 1 or self.control[PAUSE]:
                return
        measured = np.quantile(ticks, 0.25, axis=0, method="lower")
        self._timed = True
        if measured.sum() > 0:
            nanoseconds = min(self._step_seconds * 1e9 * self.team.size, 4 * self._costs.sum())
            self._costs = measured * (nanoseconds / measured.sum())
            self.team = self._together = self.team_of(useful_threads(self._tasks, self._costs, self._most_threads))

    def _try_other_team(self) -> None:
        other = self._alone if self.team is self._together else self._together
        # The first stretch wakes threads and moves data between caches.
        for _ in range(2):
            seconds = self._run(other, self._steps_in(TRIAL_SECONDS))
            if self.control[[FAULT, STOP, PAUSE]].any():
                return
        if seconds < self._step_seconds:
            self.team, self._step_seconds, self._trial_gap = other, seconds, FIRST_TRIAL
        else:
            self._trial_gap = min(4 * self._trial_gap, RAREST_TRIAL)
        self._until_trial = max(self._trial_gap, STEPS_BETWEEN_TRIALS * self._step_seconds)
