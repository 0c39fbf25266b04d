"""Python's side of an emitter's spike logs: keep room in them, record from them, and carry their contents over."""

import numpy as np

from isocortex.engine.kernels import spike_log
from isocortex.engine.kernels.spike_log import (
    CELL_BITS,
    CELL_MASK,
    COUNT,
    END,
    LIMIT,
    LOG,
    NOT_COPIED,
    NOTE_WORDS,
    NOTES,
    STEP_MASK,
)
from isocortex.engine.machine import Machine
from isocortex.engine.plan import Saved
from isocortex.engine.programs.layout import WORD_BYTES
from isocortex.engine.programs.pathways import Wiring
from isocortex.engine.recording import Recording
from isocortex.engine.spiking import Emitter
from isocortex.memory import require_memory


class BlockLog:
    def __init__(
        self, machine: Machine, wiring: Wiring, position: int, step: int, entries: np.ndarray, reserve: int
    ) -> None:
        self._machine, self._position, self._depth, self._reserve = machine, position, wiring.depth, reserve
        header = self._header = machine.array(position * WORD_BYTES, wiring.header_words, np.int64)
        header[STEP_MASK], header[spike_log.SPACING] = wiring.notes - 1, wiring.header_words
        header[NOTE_WORDS], header[spike_log.BLOCKS] = wiring.note_words, len(wiring.blocks)
        self._taken = 0
        self._notes = header[NOTES:].reshape(wiring.notes, wiring.note_words)
        self._start_with(entries, step)

    def end(self, step: int) -> int:
        return self._notes.item(step % len(self._notes), END)

    def recent(self, step: int) -> np.ndarray:
        """The spikes that synapses may still read."""
        entries = self._entries[: self.end(step)]
        return entries[np.searchsorted(entries, (step - self._depth) << CELL_BITS) :]

    def take(self, step: int) -> np.ndarray:
        """The spikes since this was last called."""
        first, self._taken = self._taken, self.end(step)
        return self._entries[first : self._taken]

    def is_tight(self, step: int, reserve: int) -> bool:
        return self.end(step) > self._header.item(LIMIT) or reserve > self._reserve

    def make_room(self, step: int, reserve: int) -> None:
        """Any spike that has not been taken is forgotten."""
        self._reserve = max(reserve, self._reserve)
        self._start_with(self.recent(step), step)

    def append(self, step: int, cells: np.ndarray) -> None:
        self._start_with(np.concatenate([self.recent(step), step << CELL_BITS | cells]), step)
        self._taken -= len(cells)

    def _start_with(self, entries: np.ndarray, step: int) -> None:
        header, limit = self._header, 2 * len(entries) + self._machine.log_room
        require_memory(8 * (limit + self._reserve), "Holding the spikes that are on their way")
        self._entries, self._taken = np.empty(limit + self._reserve, np.int64), len(entries)
        self._entries[: len(entries)] = entries
        steps = np.arange(step - header[STEP_MASK], step + 1)
        self._notes[steps % len(self._notes), END] = np.searchsorted(entries, (steps + 1) << CELL_BITS)
        self._notes[:, COUNT] = NOT_COPIED
        header[LOG], header[LIMIT] = self._machine.lend(self._position, self._entries, len(entries)), limit


class SpikeLog:
    """The state is the recent spikes of this rank's cells, and the input that is due to them at each coming step."""

    def __init__(self, op: Emitter, machine: Machine, step: int, state: Saved) -> None:
        wiring = machine.program.wiring[op]
        self._op, self._machine, self._inbox = op, machine, wiring.inbox
        steps, cells = (np.asarray(state.get(key, ()), np.int64) for key in ("steps", "cells"))
        self._blocks, self._own = [], []
        for position, block in zip(wiring.headers, wiring.blocks, strict=True):
            kept = (cells >= block.first) & (cells < block.end) & (steps >= step - wiring.depth)
            reserve = op.most_spikes * block.size * (1 if block.is_own else wiring.window)
            log = BlockLog(machine, wiring, position, step, steps[kept] << CELL_BITS | cells[kept], reserve)
            self._blocks.append(log)
            self._own += [log] * block.is_own
        if "due" in state and (ring := self._ring()) is not None:
            due = state["due"][..., op.owned.start : op.owned.stop]
            ring[:, (step + 1 + np.arange(due.shape[1])) % ring.shape[1]] = due

    def _ring(self) -> np.ndarray | None:
        if (inbox := self._inbox) is None or inbox.is_state:
            return None
        cells = self._op.owned
        return self._machine.array(inbox.offset, inbox.shape, inbox.dtype)[..., cells.start : cells.stop]

    def _of_own_cells(self, parts: list[np.ndarray]) -> np.ndarray:
        """Every rank runs the whole of a scheduled source."""
        entries, cells = _merged(parts), self._op.owned
        if len(cells) == self._op.size:
            return entries
        return entries[(entries & CELL_MASK >= cells.start) & (entries & CELL_MASK < cells.stop)]

    def get_state(self, step: int, whole: bool = False) -> Saved:
        """With `whole`, in the form that this same rank takes back: with other ranks' spikes, and input from cell 0."""
        parts = [block.recent(step) for block in (self._blocks if whole else self._own)]
        entries = _merged(parts) if whole else self._of_own_cells(parts)
        state = {"steps": entries >> CELL_BITS, "cells": entries & CELL_MASK}
        if (ring := self._ring()) is not None:
            due, cells = np.roll(ring, -(step + 1), axis=1), self._op.owned
            due = due[:, : np.flatnonzero(due.any(axis=(0, 2))).max(initial=-1) + 1]
            state["due"] = np.pad(due, ((0, 0), (0, 0), (cells.start * whole, 0)))
        return state

    def record(self, step: int, recording: Recording | None, dt: float) -> None:
        """A sample is a spike's time in milliseconds, and its cell."""
        parts = [block.take(step) for block in self._own]
        if recording is not None and self._op.recorded is not None and any(map(len, parts)):
            entries = self._of_own_cells(parts)
            entries = entries[self._op.recorded[entries & CELL_MASK]]
            recording.append(np.column_stack([milliseconds(entries >> CELL_BITS, dt), entries & CELL_MASK]))

    def make_room(self, step: int, reserve: int = 0) -> None:
        """Spikes must have been recorded up to this step."""
        for block in self._blocks:
            if block.is_tight(step, reserve):
                block.make_room(step, reserve)

    def add_overdue(self, step: int, cells: np.ndarray) -> None:
        """Add spikes to the step just ended, for cells that had none in it."""
        if len(cells):
            (block,) = self._blocks
            recent = block.recent(step)
            block.append(step, cells[~np.isin(cells, recent[recent >> CELL_BITS == step] & CELL_MASK)])


def milliseconds(steps: np.ndarray | int, dt: float) -> np.ndarray | float:
    """Dividing gives the nearest number to a decimal time, which multiplying by 0.1 does not."""
    return steps / round(1e-3 / dt, 9) if round(1e-3 / dt, 9).is_integer() else steps * round(dt * 1e3, 12)


def _merged(parts: list[np.ndarray]) -> np.ndarray:
    return parts[0] if len(parts) == 1 else np.sort(np.concatenate([np.empty(0, np.int64), *parts]))
