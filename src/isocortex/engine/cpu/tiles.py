"""Pack populations into tiles for the population kernel."""

from typing import Any

import numpy as np

from isocortex.engine.alignment import aligned, aligned_zeros
from isocortex.engine.kernels.neurons import MODELS
from isocortex.engine.kernels.populations import LOWEST_VOLTAGE, RESTING_MODELS, population_kernel, scratch_values
from isocortex.engine.native.lanes import WIDTH
from isocortex.engine.passes.fuse import PART
from isocortex.engine.programs.layout import ANY_LANE, CONTROL, DEALT, WORD_BYTES, At, Layout, at
from isocortex.engine.programs.populations import Group, Member, alike

LARGEST_SIDE_BY_SIDE = 512
# Below this many decoded values, multiplying every neuron beats listing those that fired.
FEWEST_DECODED_BY_ACTIVITY = 6
# What a tile of its own costs a population, counted in rows of neurons.
TILE_OVERHEAD_ROWS = 6
MOST_RESTING_DIMENSIONS = 16
# Far more than the relative error of a current in float32.
ROUNDING = 1e-4


class Tiles(Group):
    def __init__(self, layout: Layout, members: list[Member], side_by_side: bool) -> None:
        super().__init__(layout, members)
        self.side_by_side = side_by_side
        self.blocks = -(-len(members) // WIDTH) if side_by_side else len(members)
        self.length = self.size * WIDTH if side_by_side else self.size + -self.size % WIDTH
        self.stride = self.blocks * WIDTH if side_by_side else 0
        self.state_bytes = len(self.model.state) * self.length * self.dtype.itemsize
        self.state = layout.reserve(self.blocks * self.state_bytes // WORD_BYTES) * WORD_BYTES
        for index, member in enumerate(members):
            block, lane = divmod(index, WIDTH) if side_by_side else (index, 0)
            offset = self.state + block * self.state_bytes + lane * self.dtype.itemsize
            self._place_state(member, offset, self.length, WIDTH if side_by_side else 1)
        self.decoded, positions = self._reserve(self.decoded_size)
        self._place_decoded(positions)

    def _reserve(self, count: int) -> tuple[int, np.ndarray]:
        """Room for `count` values per member: its start, and their positions, member by member."""
        start = self.layout.reserve(count * (self.stride or len(self.members)))
        members, values = np.arange(len(self.members))[:, None], np.arange(count)
        return start, (start + (members + values * self.stride if self.stride else members * count + values)).ravel()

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

    def _streams(self, block: int, first_neuron: int) -> np.ndarray:
        streams = np.zeros((2, WIDTH), np.uint32)
        if self.side_by_side:
            members = self.members[block * WIDTH : (block + 1) * WIDTH]
            streams[0, : len(members)] = [member.op.neurons.stream for member in members]
        else:
            streams[0], streams[1] = self.members[block].op.neurons.stream, first_neuron + np.arange(WIDTH)
        return streams

    def _limits(self, encoders: np.ndarray) -> np.ndarray | None:
        """What bounds the currents of each lane, as [block, bound, lane], if anything can silence all its neurons.

        Only the sign of a neuron's current above its lowest voltage matters, so each is scaled to a common size.
        """
        first = self.members[0]
        if self.neurons.model not in RESTING_MODELS or first.currents is not None or first.op.shows_state:
            return None
        lowest, weights = self.neurons.parameters[LOWEST_VOLTAGE], encoders[:, :, 1:]
        if not (-np.inf < lowest < 1 and 0 < self.dimensions <= MOST_RESTING_DIMENSIONS):
            return None
        if not ((weights.max(axis=1) <= 0) | (weights.min(axis=1) >= 0)).any():
            return None
        sizes = np.abs(weights).sum(axis=2, keepdims=True)
        # A neuron with no encoders, as padding has, counts only if its bias is above its lowest voltage.
        deaf, excess = sizes == 0, encoders[:, :, :1] - lowest
        sizes[deaf] = 1
        biases = np.where(deaf, np.where(excess > 0, np.inf, -np.inf), excess / sizes).max(axis=1)
        scaled = weights / sizes
        least, most = np.where(deaf, 1, scaled).min(axis=1), np.where(deaf, -1, scaled).max(axis=1)
        extremes = np.stack([least - ROUNDING, most + ROUNDING], axis=2).reshape(self.blocks, -1, WIDTH)
        slack = ROUNDING * ((np.abs(encoders[:, :, :1]) + abs(lowest)) / sizes).max(axis=1)
        return aligned(np.concatenate([biases + slack, extremes], axis=1), self.dtype)

    def add_tasks(self) -> None:
        layout, members, level = self.layout, self.members, self.members[0].level
        inputs, positions = self._reserve(self.dimensions)
        self._gather_encoded(positions)
        biases, weights = self._rows([m.bias[:, None] for m in members]), self._rows([m.encoders for m in members])
        encoders = aligned(np.concatenate([biases, weights], axis=2), self.dtype)
        decoders = self._rows([member.op.decoders.T for member in members])
        by_activity = self.model.spiking and not self.side_by_side and self.decoded_count >= FEWEST_DECODED_BY_ACTIVITY
        currents = [member.currents and layout.input(member.currents, level) for member in members]
        model = self._kernel_model()
        nanoseconds = (MODELS[model].nanoseconds + 0.03 * self.dimensions + 0.02 * self.decoded_count) * (
            self.dtype.itemsize / 4
        )
        limits = self._limits(encoders)
        shared: dict[str, Any] = {
            "can_rest": int(limits is not None),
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
                    lane=ANY_LANE if limits is None else DEALT,
                    limits=0 if limits is None else limits[block],
                    resting=0 if limits is None else at(layout.reserve(1)),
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
    groups: list[Group] = []
    for similar in alike(members):
        op, size, count = similar[0].op, len(similar[0].bias), 0
        shown = similar[0].currents is not None or op.shows_output or op.shows_state
        if size <= LARGEST_SIDE_BY_SIDE and len(op.decoders) < FEWEST_DECODED_BY_ACTIVITY and not shown:
            left_over = len(similar) % WIDTH
            count = len(similar) - (0 if left_over * (size // WIDTH + TILE_OVERHEAD_ROWS) > size else left_over)
        groups += [
            Tiles(layout, part, side) for part, side in ((similar[:count], True), (similar[count:], False)) if part
        ]
    return groups
