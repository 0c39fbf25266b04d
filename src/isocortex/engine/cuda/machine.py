"""Run a program on a GPU. Steps are replayed from graphs, and Python hears from the card once in a batch of them."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from isocortex.engine.cuda.cards import card
from isocortex.engine.cuda.kernel import Launch
from isocortex.engine.cuda.kernels.blocks import tick
from isocortex.engine.cuda.launches import Launcher
from isocortex.engine.cuda.memory import Mirror, Store
from isocortex.engine.kernels.control import CLOCK, CONTROL_WORDS, FAULT, LAST_STEP, PAUSE, RAISED, STOP
from isocortex.engine.kernels.exchange import BUFFER, SAMPLES
from isocortex.engine.kernels.spike_log import COUNT, END, NOT_COPIED, NOTES
from isocortex.engine.machine import Machine
from isocortex.engine.plan import Call, Feed, Op, Record
from isocortex.engine.programs.layout import CONTROL
from isocortex.engine.programs.program import Program
from isocortex.engine.recording import Recording

BATCH_SECONDS, FIRST_BATCH_STEPS = 0.02, 8
MOST_BATCH_STEPS, MOST_BATCH_VALUES = 4096, 1 << 23
LAUNCHES_PER_GRAPH = 192


class CudaMachine(Machine):
    log_room = 1 << 20

    def __init__(self, program: Program) -> None:
        super().__init__(program)
        self._card = card()
        self._mirror, self._store = Mirror(self._card, self.workspace), Store(self._card)
        # Ctrl-C writes to the control words at any moment, so Python's are kept apart from the card's.
        self.control, self._control = self.control.copy(), self.words[:CONTROL_WORDS]
        self._functions: dict[Call, Callable[[float], Any]] = {}
        self._recordings: dict[Record, Recording] = {}
        self._notes = {
            header: self.words[header + NOTES : header + wiring.header_words].reshape(wiring.notes, -1)
            for wiring in program.wiring.values()
            for header in wiring.headers
        }
        self._counters = {
            op: self.words[link.shared :][: SAMPLES + 2] for op, link in program.links.items() if isinstance(op, Record)
        }
        headers = [self.words[header : header + NOTES] for header in self._notes]
        self._watched = self._mirror.pages_of(
            [self._control, *headers, *self._notes.values(), *self._counters.values()]
        )
        values_per_step = sum(op.source.size / max(op.period, 1) for op in self._counters)
        self._most_steps = int(np.clip(MOST_BATCH_VALUES / max(values_per_step, 1), 1, MOST_BATCH_STEPS))
        self._batch_steps = FIRST_BATCH_STEPS
        self._make_graphs()

    def _make_graphs(self) -> None:
        launcher = Launcher(self._card, self._store, self._mirror.address)
        *early, last = launcher.stretches(self.program.stages)

        def graph(launches: list[Launch], steps: int) -> Callable[[], None]:
            ticking = launcher.launch(tick, np.dtype(np.float64), [{"control": CONTROL, "steps": steps}])
            repeated = [launch._replace(ahead=step + 1) for step in range(steps) for launch in launches]
            return self._card.graph([*repeated, ticking._replace(ahead=0)])

        self.launch_count = sum(len(stretch.launches) for stretch in (*early, last))
        self._before_python = []
        for launches, calls in early:
            ops: list[Any] = [self.program.blamed[given["blame"] - 1] for given in calls]
            pages = self._mirror.pages_of(
                [self._control, *(part for op in ops for side in self.ends_of(op) for part in side)]
            )
            start = self._card.graph(launches) if launches else None
            self._before_python.append((start, pages, list(zip(ops, calls, strict=True))))
        self._one_step, self._graph_steps = (
            graph(last.launches, 1),
            max(1, LAUNCHES_PER_GRAPH // max(self.launch_count, 1)),
        )
        self._many_steps = None if early else graph(last.launches, self._graph_steps)

    def present(self, part: np.ndarray) -> np.ndarray:
        self._mirror.fetch(self._mirror.pages_of([part]))
        return part

    def restart(self, seed: int) -> None:
        self._mirror.claim_all()
        self.control[:] = 0
        super().restart(seed)

    def supply(self, op: Op, table: np.ndarray, rows: np.ndarray, first_step: int) -> None:
        """A long table sends only the rows that this block shows."""
        if isinstance(op, Feed) and table.size > len(rows) * op.output.size:
            shown, rows = np.unique(rows, return_inverse=True)
            table = table.reshape(-1, op.output.size)[shown]
        super().supply(op, table, rows, first_step)

    def lend(self, key: Any, array: np.ndarray, used: int | None = None) -> int:
        return self._store.put(("lent", key), array, used)

    def reload(self, constant: np.ndarray) -> None:
        if id(constant) in self._store.arrays:
            self._store.put(id(constant), constant)

    def install(self, op: Call, function: Callable[[float], Any]) -> None:
        self._functions[op] = function

    def record(self, op: Record, recording: Recording) -> None:
        rows = min(self._most_steps, int(self._most_steps / max(op.period, 1)) + 2)
        self.present(self._counters[op])[BUFFER] = self._store.reserve(op, 8 * rows * op.source.size)
        self._recordings[op] = recording

    def time_shares(self) -> dict[str, float]:
        return {}

    def step(self) -> None:
        self._run(1)

    def advance(self, most: int) -> None:
        steps, start = min(most, self._batch_steps, self._most_steps), time.perf_counter()
        self._run(steps - steps % self._graph_steps if self._graph_steps < steps < most else steps)
        if steps == self._batch_steps:
            self._batch_steps = int(np.clip(steps * BATCH_SECONDS / (time.perf_counter() - start), 1, 4 * steps))

    def _run(self, steps: int) -> None:
        first = self.control.item(CLOCK)
        self._mirror.fetch(self._watched)
        self._control[:], self._control[LAST_STEP] = self.control, first + steps
        for notes in self._notes.values():
            notes[(first + 1) % len(notes), [END, COUNT]] = 0, NOT_COPIED
        for counters in self._counters.values():
            counters[SAMPLES:] = 0
        log_ends = {header: notes.item(first % len(notes), END) for header, notes in self._notes.items()}
        self._mirror.send()
        try:
            if self._many_steps is None:
                self._run_with_python(first, steps)
            else:
                for start in [self._many_steps] * (steps // self._graph_steps) + [self._one_step] * (
                    steps % self._graph_steps
                ):
                    start()
        finally:
            self._collect(log_ends)

    def _run_with_python(self, first: int, steps: int) -> None:
        for step in range(first + 1, first + steps + 1):
            for start, pages, calls in self._before_python:
                if start is not None:
                    start()
                self._mirror.fetch(pages)
                if self._control[FAULT] or step > self._control[LAST_STEP]:
                    return
                self.control[CLOCK] = step - 1
                for op, given in calls:
                    if not self._call(op, given, step):
                        return
                self._mirror.send()
            self._one_step()
            if self.control[STOP]:
                return

    def _call(self, op: Call, given: dict[str, Any], step: int) -> bool:
        """Says whether the run can go on."""
        self._control[FAULT], self._control[LAST_STEP], last = RAISED, step, self._control[LAST_STEP]
        self._functions[op](step * self.program.dt)
        output = np.ndarray(given["count"], np.float64, self.workspace, given["out"])
        if not (finite := np.isfinite(output)).all():
            output[~finite], self._control[FAULT] = 0.0, given["blame"]
            return False
        self._control[FAULT], self._control[LAST_STEP] = 0, last
        return True

    def _collect(self, log_ends: dict[int, int]) -> None:
        self._mirror.fetch(self._watched)
        now = self._control.item(LAST_STEP) - 1 if self._control[FAULT] else self._control.item(CLOCK)
        self.control[CLOCK], self.control[[FAULT, PAUSE]] = now, self._control[[FAULT, PAUSE]]
        for header, notes in self._notes.items():
            spikes = self._store.arrays["lent", header][log_ends[header] : notes.item(now % len(notes), END)]
            self._store.fetch(("lent", header), spikes, log_ends[header])
            spikes.sort()
        for op, recording in self._recordings.items():
            samples = np.empty((self._counters[op].item(SAMPLES + (~now & 1)), *op.shape))
            self._store.fetch(op, samples)
            recording.append(samples)
