"""Pack populations into tiles for the population kernel."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from isocortex.engine.cpu.layout import CONTROL, WORD_BYTES, At, Layout, Place, aligned, aligned_zeros, at
from isocortex.engine.kernels.neurons import MODELS, SHORT_STEP
from isocortex.engine.kernels.populations import population_kernel, scratch_values
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.passes.fuse import PART, Population
from isocortex.engine.passes.linear import ONE, LinearSystem

LARGEST_SIDE_BY_SIDE = 512
MOST_SHARED_SOURCES = 8
# Below this many decoded values, multiplying every neuron beats listing those that fired.
FEWEST_DECODED_BY_ACTIVITY = 6
# What a tile of its own costs a population, counted in rows of neurons.
TILE_OVERHEAD_ROWS = 6


@dataclass(slots=True)
class Member:
    """A population, with the elements that it encodes and those that give its other currents."""

    op: Population
    level: int
    bias: np.ndarray
    encoders: np.ndarray
    encoded: np.ndarray
    currents: range | None


def as_member(op: Population, inputs: list[range], level: int, system: LinearSystem) -> Member:
    size = op.neurons.output.size
    encoded = inputs[0] if op.encoded else range(0)
    bias = np.zeros(size) if op.bias is None else op.bias
    member = Member(op, level, bias, op.encoders, np.arange(encoded.start, encoded.stop), None)
    if op.currents:
        member.currents = inputs[-1]
        if system.is_port[inputs[-1].start]:
            _absorb_currents(member, inputs[-1], system)
    return member


def _absorb_currents(member: Member, rows: range, system: LinearSystem) -> None:
    """Currents that all come from a few values, as even inhibition does, become further encoded dimensions."""
    starts = system.matrix.indptr[rows.start : rows.stop + 1]
    entries = slice(starts[0], starts[-1])
    if starts[-1] - starts[0] > MOST_SHARED_SOURCES * len(rows):
        return
    sources, columns = np.unique(system.matrix.indices[entries], return_inverse=True)
    if len(sources) > MOST_SHARED_SOURCES:
        return
    table = np.zeros((len(rows), len(sources)))
    table[np.repeat(np.arange(len(rows)), np.diff(starts)), columns] = system.matrix.data[entries]
    if len(sources) and sources[0] == ONE:
        member.bias, table, sources = member.bias + table[:, 0], table[:, 1:], sources[1:]
    member.encoders = np.hstack([member.encoders, table])
    member.encoded = np.concatenate([member.encoded, sources])
    member.currents = None


class Group:
    """Populations of one level, model and shape. Their state and decoded values are placed on creation."""

    def __init__(self, layout: Layout, members: list[Member], side_by_side: bool) -> None:
        self.layout, self.members, self.side_by_side = layout, members, side_by_side
        first = members[0].op
        self.neurons, self.model = first.neurons, MODELS[first.neurons.model]
        # State that others read must be float64, like every value that is passed on.
        self.dtype = np.dtype(np.float64) if self.model.needs_double or first.shows_state else layout.neuron_dtype
        self.size, self.dimensions = members[0].encoders.shape
        self.decoded_count = len(first.decoders)
        self.blocks = -(-len(members) // WIDTH) if side_by_side else len(members)
        self.length = self.size * WIDTH if side_by_side else self.size + -self.size % WIDTH
        self.stride = self.blocks * WIDTH if side_by_side else 0
        self.state_bytes = len(self.model.state) * self.length * self.dtype.itemsize
        self.state = layout.reserve(self.blocks * self.state_bytes // WORD_BYTES) * WORD_BYTES
        self._place_state()
        self.decoded_size = first.decoded.size if first.decoded else 0
        self.decoded, positions = self._reserve(self.decoded_size)
        elements = layout.system.elements([member.op.decoded for member in members if member.op.decoded])
        layout.position[elements] = positions

    def _reserve(self, count: int) -> tuple[int, np.ndarray]:
        """Room for `count` values per member: its start, and their positions, member by member."""
        start = self.layout.reserve(count * (self.stride or len(self.members)))
        members, values = np.arange(len(self.members))[:, None], np.arange(count)
        return start, (start + (members + values * self.stride if self.stride else members * count + values)).ravel()

    def _place_state(self) -> None:
        item = self.dtype.itemsize
        for index, member in enumerate(self.members):
            block, lane = divmod(index, WIDTH) if self.side_by_side else (index, 0)
            for which, variable in enumerate(member.op.neurons.state):
                offset = self.state + block * self.state_bytes + (which * self.length + lane) * item
                self.layout.places[variable] = Place(offset, self.dtype, item * (WIDTH if self.side_by_side else 1))
                if member.op.shows_state:
                    first = self.layout.system.first[variable]
                    self.layout.position[first : first + self.size] = offset // WORD_BYTES + np.arange(self.size)

    def _rows(self, tables: list[np.ndarray]) -> np.ndarray:
        """Tables of neurons by columns, as [block, row, column, lane]."""
        columns = tables[0].shape[1]
        if self.side_by_side:
            padded = np.zeros((self.blocks * WIDTH, self.size, columns), self.dtype)
            padded[: len(tables)] = tables
            return padded.reshape(self.blocks, WIDTH, self.size, columns).transpose(0, 2, 3, 1)
        padded = np.zeros((self.blocks, self.length, columns), self.dtype)
        padded[:, : self.size] = tables
        return padded.reshape(self.blocks, self.length // WIDTH, WIDTH, columns).transpose(0, 1, 3, 2)

    def _decoders(self, rows: np.ndarray, by_activity: bool) -> np.ndarray:
        """Decoders as [block, row, value, lane], in the order that the kernel reads them."""
        if not by_activity:
            return aligned(rows.transpose(0, 2, 1, 3), self.dtype)
        panels = aligned_zeros((self.blocks, -(-self.decoded_count // WIDTH), rows.shape[1] * WIDTH, WIDTH), self.dtype)
        for panel in range(panels.shape[1]):
            values = rows[:, :, panel * WIDTH : (panel + 1) * WIDTH].transpose(0, 1, 3, 2)
            panels[:, panel, :, : values.shape[3]] = values.reshape(self.blocks, -1, values.shape[3])
        return panels

    def _kernel_model(self) -> str:
        if self.neurons.model == "lif" and self.dtype == np.float32:
            dt, tau_rc = self.neurons.parameters[:2]
            voltages = [member.op.neurons.state[0].initial for member in self.members]
            if dt <= SHORT_STEP * tau_rc and np.concatenate([[0], *(v for v in voltages if v is not None)]).max() <= 1:
                return "lif_short_step"
        return self.neurons.model

    def _streams(self, block: int, first_neuron: int) -> np.ndarray:
        streams = np.zeros((2, WIDTH), np.uint32)
        if self.side_by_side:
            members = self.members[block * WIDTH : (block + 1) * WIDTH]
            streams[0, : len(members)] = [member.op.neurons.stream for member in members]
        else:
            streams[0], streams[1] = self.members[block].op.neurons.stream, first_neuron + np.arange(WIDTH)
        return streams

    def add_tasks(self) -> None:
        layout, members, level = self.layout, self.members, self.members[0].level
        inputs, positions = self._reserve(self.dimensions)
        layout.gathers[2 * level].append((np.concatenate([member.encoded for member in members]), positions))
        biases, weights = self._rows([m.bias[:, None] for m in members]), self._rows([m.encoders for m in members])
        encoders = aligned(np.concatenate([biases, weights], axis=2), self.dtype)
        decoders = self._rows([member.op.decoders.T for member in members])
        by_activity = self.model.spiking and not self.side_by_side and self.decoded_count >= FEWEST_DECODED_BY_ACTIVITY
        currents = [member.currents and layout.input(member.currents, level) for member in members]
        model = self._kernel_model()
        nanoseconds = (MODELS[model].nanoseconds + 0.03 * self.dimensions + 0.02 * self.decoded_count) * (
            self.dtype.itemsize / 4
        )
        shared: dict[str, Any] = {
            "control": CONTROL,
            "parameters": aligned(np.repeat(self.neurons.parameters, WIDTH), self.dtype),
            "state_stride": self.length,
            "stride": self.stride,
            "dimensions": self.dimensions,
            "has_currents": int(members[0].currents is not None),
            "has_outputs": int(members[0].op.shows_output),
            "decoded_count": self.decoded_count,
            "by_activity": int(by_activity),
        }
        part_length = self.length if self.side_by_side else _part_length(self.size)
        layout.scratch_words = max(layout.scratch_words, scratch_values(part_length // WIDTH, self.dimensions))
        parts = [slice(first // WIDTH, (first + part_length) // WIDTH) for first in range(0, self.length, part_length)]
        part_decoders = [self._decoders(decoders[:, rows], by_activity) for rows in parts]
        for block in range(self.blocks):
            outputs = layout.of(members[block].op.neurons.output) if shared["has_outputs"] else 0
            for part, rows in enumerate(parts):
                first = part * part_length
                length = min(part_length, self.length - first)
                layout.add(
                    2 * level + 1,
                    population_kernel(model),
                    "Neurons",
                    20 + nanoseconds * length,
                    self.dtype,
                    streams=self._streams(block, first),
                    state=At(self.state + block * self.state_bytes + first * self.dtype.itemsize),
                    length=length,
                    size=length if self.side_by_side else min(length, self.size - first),
                    inputs=at(inputs + block * (WIDTH if self.side_by_side else self.dimensions)),
                    encoders=encoders[block, rows],
                    currents=at((currents[block] or 0) + first),
                    neuron_outputs=at(outputs + first),
                    decoders=part_decoders[part][block],
                    decoded=at(
                        self.decoded
                        + block * (WIDTH if self.side_by_side else self.decoded_size)
                        + part * self.decoded_count
                    ),
                    **shared,
                )


def _part_length(size: int) -> int:
    """Parts are as equal as whole rows allow."""
    rows, parts = -(-size // WIDTH), -(-size // PART)
    return -(-rows // parts) * WIDTH


def group_populations(layout: Layout, members: list[Member]) -> list[Group]:
    alike: defaultdict[tuple, list[Member]] = defaultdict(list)
    for member in members:
        op = member.op
        shape = *member.encoders.shape, len(op.decoders)
        shown = member.currents is not None, op.shows_output, op.shows_state
        alike[member.level, op.neurons.model, op.neurons.parameters, shape, shown].append(member)
    groups = []
    for (*_, (size, _, decoded_count), shown), similar in alike.items():
        count = 0
        if size <= LARGEST_SIDE_BY_SIDE and decoded_count < FEWEST_DECODED_BY_ACTIVITY and not any(shown):
            left_over = len(similar) % WIDTH
            count = len(similar) - (0 if left_over * (size // WIDTH + TILE_OVERHEAD_ROWS) > size else left_over)
        groups += [
            Group(layout, part, side) for part, side in ((similar[:count], True), (similar[count:], False)) if part
        ]
    return groups
