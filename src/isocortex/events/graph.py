"""A network laid out in arrays for the kernel, with its state."""

from typing import Any

import numpy as np

from isocortex.engine.cpu.calls import Call
from isocortex.engine.native.lanes import WIDTH
from isocortex.errors import DivergedError, StateError
from isocortex.events.arrays import EVENT, joined
from isocortex.events.kernels import network as k
from isocortex.events.kernels.addresses import aligned, packed
from isocortex.events.stages import Coincidences, DelayLine, Link, Neurons, Stage, Synapses
from isocortex.memory import require_memory

FIRST_ROOM, MOST_WAITING = 1 << 14, 1 << 26
NEURON_ARRAYS, DETECTOR_WORDS = ("state", "updated", "threshold", "leak", "refractory", "ready"), 6


class Graph:
    def __init__(self, stages: list[Stage], links: list[Link], recorded: list[Stage]) -> None:
        self._numbers, self._recorded = {stage: number for number, stage in enumerate(stages)}, recorded
        self._stages: Any = np.zeros((len(stages), k.STAGE_WORDS), np.int64)
        self._status: Any = np.zeros(k.STATUS_WORDS, np.int64)
        self._link_words: dict[Link, np.ndarray] = {}
        links = sorted(links, key=lambda link: self._numbers[link.source])
        neurons, memory = self._lay_out_stages(links)
        require_memory(4 * neurons * len(NEURON_ARRAYS) + 8 * memory, "This network")
        link_words, tables, weight_count = self._lay_out_links(links)
        lines: Any = np.flatnonzero([isinstance(stage, DelayLine) for stage in stages]).astype(np.int64)
        burst = max(sum(link.reach for link in links if link.source is stage) for stage in stages)
        arrays: dict[str, Any] = {
            "status": self._status,
            "stages": self._stages,
            "links": link_words,
            "tables": tables,
            "weights": aligned(weight_count + WIDTH, np.float32),
            "signs": np.repeat(np.array([-1, 0, 1, 0], np.float32), WIDTH),
            "queue": np.zeros((FIRST_ROOM + burst, 2), np.int64),
            "delayed": np.zeros((len(lines), 3), np.int64),
            "log": np.zeros((FIRST_ROOM, 2), np.int64),
            "log_sources": np.zeros((FIRST_ROOM, 2), np.int64),
            "floors": np.zeros(len(stages), np.float32),
            "memory": np.zeros(memory, np.int64),
            **{name: aligned(neurons, np.float32) for name in NEURON_ARRAYS},
        }
        counts: Any = {"line_count": len(lines), "burst": burst, "neuron_count": neurons, "log_room": FIRST_ROOM}
        self._call = Call(
            k.carry_events, k.Graph(lines=lines, memory_size=memory, queue_room=FIRST_ROOM + burst, **counts, **arrays)
        )
        self.reset()
        parts: list[Stage | Link] = [*stages, *links]
        for part in parts:
            self.update(part)

    def _lay_out_stages(self, links: list[Link]) -> tuple[int, int]:
        sources, neurons, memory = [self._numbers[link.source] for link in links], 0, 0
        for stage, number in self._numbers.items():
            words = self._stages[number]
            words[[k.FIRST_LINK, k.END_LINK]] = np.searchsorted(sources, [number, number + 1])
            words[[k.ROW, k.CHANNELS]] = stage.shape[0] * stage.shape[2], stage.shape[2]
            words[[k.IS_RECORDED, k.FIRST_NEURON, k.MEMORY]] = stage in self._recorded, neurons, memory
            if isinstance(stage, Neurons):
                # The last lanes may overhang the stage.
                neurons += (stage.count // WIDTH + 2) * WIDTH
            memory += DETECTOR_WORDS * stage.count * isinstance(stage, Coincidences)
        return neurons, memory

    def _lay_out_links(self, links: list[Link]) -> tuple[np.ndarray, np.ndarray, int]:
        rows, tables, used, weights = np.zeros((len(links), k.LINK_WORDS), np.int64), [np.zeros(0, np.int64)], 0, 0
        for stage, number in self._numbers.items():
            if isinstance(stage, Neurons):
                x, c = np.divmod(np.arange(stage.shape[0] * stage.shape[2]), stage.shape[2])
                self._stages[number, k.PLACES], used = used, used + len(x)
                tables.append(packed(x, 0, 0, c))
        for words, link in zip(rows, links, strict=True):
            words[[k.KIND, k.TARGET, k.SIDE]] = link.kind, self._numbers[link.target], link.side
            for word, table in zip((k.COLUMNS, k.ROWS, k.KINDS), link.tables, strict=False):
                words[word], used = used, used + table.size
                tables.append(table.ravel())
            if isinstance(link, Synapses):
                row = link.shape[1] * link.target.shape[2]
                words[[k.WEIGHTS, k.WEIGHT_ROW, k.WEIGHT_PLANE]] = weights, row, row * link.shape[0]
                self._link_words[link], weights = words, weights - -link.kernel.size // WIDTH * WIDTH
        return rows, np.concatenate(tables), weights

    def update(self, part: Stage | Link) -> None:
        """Copy a part's parameters to where the kernel reads them."""
        if isinstance(part, Synapses):
            words = self._link_words[part]
            start, words[k.RECTIFIES] = words[k.WEIGHTS], part.rectifies
            self._call.record.weights[start : start + part.kernel.size] = part.arranged().ravel()
        elif isinstance(part, Neurons):
            values = {"threshold": part.threshold, "leak": part.leak, "refractory": np.ceil(part.refractory)}
            for name, value in values.items():
                self._of_neurons(part, name)[:] = value
            flags = part.signed, part.reset == "subtract", part.refractory.any()
            self._stages[self._numbers[part], [k.IS_SIGNED, k.SUBTRACTS, k.REFRACTORY]] = flags
            self._call.record.floors[self._numbers[part]] = -np.inf if part.floor is None else part.floor
        elif isinstance(part, Coincidences):
            self._stages[self._numbers[part], [k.WINDOW, k.REFRACTORY]] = part.window, part.refractory
        elif isinstance(part, DelayLine):
            words = self._stages[self._numbers[part]]
            if words[k.OLDEST] >= 0 and part.delay < words[k.DELAY]:
                raise StateError("A delay cannot be shortened while events are in its line. Call reset or finish.")
            words[k.DELAY] = part.delay

    def _of_neurons(self, stage: Neurons, name: str) -> np.ndarray:
        start, (width, height, channels) = self._stages[self._numbers[stage], k.FIRST_NEURON], stage.shape
        return getattr(self._call.record, name)[start : start + stage.count].reshape(height, width, channels)

    def emitted(self, stage: Stage) -> int:
        return int(self._stages[self._numbers[stage], k.EMITTED])

    def reset(self) -> None:
        record = self._call.record
        for array in (record.state, record.updated, record.ready, self._status):
            array.fill(0)
        record.memory.fill(k.LONG_AGO)
        self._stages[:, k.EMITTED], self._stages[:, k.OLDEST], self._status[k.DUE] = 0, -1, k.NEVER
        self._free(record.delayed, 0)

    def _free(self, delayed: np.ndarray, first: int) -> None:
        """Put the entries from `first` on at the front of the list of free ones."""
        if first < len(delayed):
            delayed[first:, 2] = np.append(np.arange(first + 1, len(delayed)), self._status[k.FREE])
            self._status[k.FREE] = first
            self._status[k.FREE_COUNT] += len(delayed) - first

    def run(self, parts: list[np.ndarray], until: int) -> dict[Stage, list[np.ndarray]]:
        """Each recorded stage's events for each part. The parts must have passed a gate."""
        inputs, status = np.array([(events.ctypes.data, len(events)) for events in parts], np.int64), self._status
        status[: k.NOW] = inputs.ctypes.data, 0, 0, until, 0
        logs, logged = {stage: list[np.ndarray]() for stage in self._recorded}, 0
        counts = {stage: np.zeros(len(parts), np.int64) for stage in self._recorded}
        while not status[k.IS_DONE]:
            self._call(len(parts))
            record, count = self._call.record, int(status[k.LOGGED])
            stages, owners = record.log_sources[:count].T
            for stage, log in logs.items():
                is_own = stages == self._numbers[stage]
                log.append(record.log[:count].compress(is_own, axis=0).view(EVENT).ravel())
                counts[stage] += np.bincount(owners[is_own], minlength=len(parts))
            status[k.LOGGED], logged = 0, logged + count
            if not status[k.IS_DONE]:
                require_memory(logged * EVENT.itemsize, "Recording these events", "Give fewer at a time.")
                self._make_room(record)
        if len(parts) == 1:
            return {stage: log if len(log) == 1 else [joined(log)] for stage, log in logs.items()}
        return {stage: np.split(joined(log), counts[stage].cumsum()[:-1]) for stage, log in logs.items()}

    def _make_room(self, record: k.Graph) -> None:
        if self._status[k.TAIL] + record.burst > record.queue_room:
            queue = _doubled(record.queue)
            record = record._replace(queue=queue, queue_room=len(queue))
        if self._status[k.FREE_COUNT] < record.line_count:
            delayed = _doubled(record.delayed)
            self._free(delayed, len(record.delayed))
            record = record._replace(delayed=delayed)
        if record is not self._call.record:
            self._call = Call(k.carry_events, record)


def _doubled(buffer: np.ndarray) -> Any:
    if len(buffer) >= MOST_WAITING:
        raise DivergedError(
            f"Over {MOST_WAITING:,} events are waiting. Does a loop with no refractory period run away?"
        )
    require_memory(2 * buffer.nbytes, "Holding the events that are waiting")
    return np.concatenate([buffer, np.empty_like(buffer)])
