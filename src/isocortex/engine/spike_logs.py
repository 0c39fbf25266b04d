"""Python's side of an emitter's spike logs: keep room in them, record from them, and carry their contents over."""

import numpy as np

from isocortex.engine.cpu.network import Wiring
from isocortex.engine.kernels import spike_log
from isocortex.engine.kernels.membranes import MEMBRANES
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
from isocortex.engine.plan import Saved
from isocortex.engine.recording import Recording
from isocortex.engine.spiking import CellModel, Cells, Emitter, Poisson, row_count
from isocortex.memory import require_memory

LEAST_ROOM = 1 << 15


def _most_spikes(op: Emitter) -> int:
    """In one step. A scheduled source says so with each block."""
    if isinstance(op, Poisson):
        return op.size * row_count(op.tails, op.size)
    if isinstance(op, Cells):
        return op.size * (MEMBRANES[op.model.membrane].most_spikes if isinstance(op.model, CellModel) else 1)
    return 0


class BlockLog:
    def __init__(self, header: np.ndarray, depth: int, step: int, entries: np.ndarray, reserve: int) -> None:
        self._header, self._depth, self._reserve = header, depth, reserve
        self._taken = 0
        self._notes = header[NOTES : header[spike_log.SPACING]].reshape(-1, header[NOTE_WORDS])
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
        header, limit = self._header, 2 * len(entries) + LEAST_ROOM
        require_memory(8 * (limit + self._reserve), "Holding the spikes that are on their way")
        self._entries, self._taken = np.empty(limit + self._reserve, np.int64), len(entries)
        self._entries[: len(entries)] = entries
        steps = np.arange(step - header[STEP_MASK], step + 1)
        self._notes[steps % len(self._notes), END] = np.searchsorted(entries, (steps + 1) << CELL_BITS)
        self._notes[:, COUNT] = NOT_COPIED
        header[LOG], header[LIMIT] = self._entries.ctypes.data, limit


class SpikeLog:
    """The state is the recent spikes, as steps and cells, and the input that is due at each coming step."""

    def __init__(self, op: Emitter, wiring: Wiring, workspace: np.ndarray, step: int, state: Saved) -> None:
        self._op, self._blocks, self._ring = op, [], None
        entries = np.asarray(state.get("steps", ()), np.int64) << CELL_BITS | np.asarray(
            state.get("cells", ()), np.int64
        )
        for position, block in zip(wiring.headers, wiring.blocks, strict=True):
            header = workspace.view(np.int64)[position:]
            header[STEP_MASK], header[spike_log.SPACING] = wiring.notes - 1, NOTES + wiring.notes * wiring.note_words
            header[NOTE_WORDS] = wiring.note_words
            header[spike_log.BLOCKS] = len(wiring.blocks)
            own = entries[((entries & CELL_MASK) >= block.first) & ((entries & CELL_MASK) < block.end)]
            self._blocks.append(BlockLog(header, wiring.depth, step, own, _most_spikes(op) // op.size * block.size))
        if wiring.inbox is not None and not wiring.inbox.is_state:
            self._ring = np.ndarray(wiring.inbox.shape, wiring.inbox.dtype, workspace, wiring.inbox.offset)[
                ..., : op.size
            ]
            if "due" in state:
                self._ring[:, (step + 1 + np.arange(state["due"].shape[1])) % self._ring.shape[1]] = state["due"]

    def get_state(self, step: int) -> Saved:
        entries = _merged([block.recent(step) for block in self._blocks])
        state = {"steps": entries >> CELL_BITS, "cells": entries & CELL_MASK}
        if self._ring is not None:
            due = np.roll(self._ring, -(step + 1), axis=1)
            state["due"] = due[:, : np.flatnonzero(due.any(axis=(0, 2))).max(initial=-1) + 1]
        return state

    def record(self, step: int, recording: Recording | None, dt: float) -> None:
        """A sample is a spike's time in milliseconds, and its cell."""
        parts = [block.take(step) for block in self._blocks]
        if recording is not None and self._op.recorded is not None and any(map(len, parts)):
            entries = _merged(parts)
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
