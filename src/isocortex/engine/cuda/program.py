"""A program for a GPU, with the tasks that it lays out in its own way."""

import numpy as np
from scipy import sparse

from isocortex.engine.cuda.cards import card
from isocortex.engine.cuda.kernels import linear
from isocortex.engine.cuda.kernels.populations import population_kernel
from isocortex.engine.cuda.machine import CudaMachine
from isocortex.engine.cuda.words import THREADS
from isocortex.engine.passes.fuse import PART
from isocortex.engine.passes.matrices import Deliver
from isocortex.engine.plan import Windowed
from isocortex.engine.programs.layout import CONTROL, WORD_BYTES, At, Layout, at
from isocortex.engine.programs.populations import Group, Member, alike
from isocortex.engine.programs.program import Kernels, Program

# A team of threads shares a sum, until each has about this many terms or the card has enough to do.
TERMS_PER_THREAD, LARGEST_TEAM, ENOUGH_THREADS = 4, 64, 1 << 18
ENOUGH_TILES = 1024


def _team_bits(terms: np.ndarray | float, most: float = LARGEST_TEAM) -> np.ndarray:
    return np.log2(np.clip(terms / TERMS_PER_THREAD, 1, max(min(most, LARGEST_TEAM, card().threads), 1))).astype(int)


def _add_rows(layout: Layout, stage: int, rows: sparse.csr_array, positions: np.ndarray, targets: np.ndarray) -> None:
    """Column `c` is the value at `positions[c]`. Rows of like length make one task."""
    team_bits = _team_bits(np.diff(rows.indptr))
    for bits in np.unique(team_bits).tolist():
        chosen = np.flatnonzero(team_bits == bits)
        chosen = chosen[np.argsort(targets[chosen], kind="stable")]
        own = rows[chosen]
        words = {"control": CONTROL, "values": At(0), "count": len(chosen), "team_bits": bits}
        words |= {"starts": own.indptr.astype(np.int64), "targets": targets[chosen].astype(np.int32)}
        words |= {"sources": positions[own.indices].astype(np.int32), "weights": own.data.astype(np.float64)}
        layout.add(stage, linear.sums, "Sums", 0, **words)


def add_sums(layout: Layout, stage: int, kind: str, rows: sparse.csr_array, targets: np.ndarray) -> None:
    _add_rows(layout, stage, rows, layout.position, targets)


def add_deliver(op: Deliver, layout: Layout, stage: int, inputs: list[int]) -> None:
    sources, targets = inputs[0] + np.arange(op.source.size), layout.of(op.output) + np.arange(op.output.size)
    _add_rows(layout, stage, op.weights.tocsr(), sources, targets)


def add_windowed(op: Windowed, layout: Layout, stage: int, inputs: list[int]) -> None:
    longest = (op.spans[..., 1] - op.spans[..., 0]).max()
    layout.add(
        stage,
        linear.windowed,
        "Transforms",
        0,
        inputs=at(inputs[0]),
        windows=op.spans.shape[1],
        spans=np.ascontiguousarray(op.spans, np.int32),
        weights=np.ascontiguousarray(op.weights, layout.dtype),
        width=op.weights.shape[1],
        team=1 << int(_team_bits(longest, ENOUGH_THREADS / op.output.size)),
        outputs=at(layout.of(op.output)),
        count=op.output.size,
    )


class Segments(Group):
    """Every array lists the neurons of all members in one row, so that neighbouring threads read neighbours."""

    def __init__(self, layout: Layout, members: list[Member]) -> None:
        super().__init__(layout, members)
        self.neuron_count, item = len(members) * self.size, self.dtype.itemsize
        self.state = at(layout.reserve(-(-len(self.model.state) * self.neuron_count * item // WORD_BYTES)))
        for index, member in enumerate(members):
            self._place_state(member, self.state + index * self.size * item, self.neuron_count, 1)
        self.decoded = layout.reserve(len(members) * self.decoded_size)
        self._place_decoded(self.decoded + np.arange(len(members) * self.decoded_size))

    def add_tasks(self) -> None:
        layout, members, level = self.layout, self.members, self.members[0].level
        inputs = layout.reserve(len(members) * self.dimensions)
        self._gather_encoded(inputs + np.arange(len(members) * self.dimensions))
        parts = -(-self.size // PART)
        firsts = np.arange(len(members))[:, None] * self.size + np.arange(parts) * self.size // parts
        # Larger tiles spend less time starting and decoding, once there are enough to fill the card.
        per_tile = max(1, int(np.clip(self.neuron_count // ENOUGH_TILES, THREADS, PART)) // self.size)
        shows_output = members[0].op.shows_output
        encoders = np.empty((1 + self.dimensions, self.neuron_count), self.dtype)
        encoders[0] = np.concatenate([member.bias for member in members])
        encoders[1:] = np.concatenate([member.encoders for member in members]).T
        layout.add(
            2 * level + 1,
            population_kernel(self._kernel_model()),
            "Neurons",
            0,
            self.dtype,
            control=CONTROL,
            values=At(0),
            parameters=np.array(self.neurons.parameters, self.dtype),
            streams=np.array([member.op.neurons.stream for member in members], np.uint32),
            size=self.size,
            neuron_count=self.neuron_count,
            state=self.state,
            segment_count=firsts.size,
            segments_per_tile=per_tile,
            bounds=np.append(firsts, self.neuron_count).astype(np.int32),
            dimensions=self.dimensions,
            inputs=at(inputs),
            encoders=encoders,
            has_currents=int(members[0].currents is not None),
            currents=np.array([layout.input(m.currents, level) for m in members if m.currents], np.int64),
            has_outputs=int(shows_output),
            neuron_outputs=np.array([layout.of(m.op.neurons.output) for m in members if shows_output], np.int64),
            decoded_count=self.decoded_count,
            team=1 << int(_team_bits(self.size / parts, THREADS / max(per_tile * self.decoded_count, 1))),
            decoders=np.ascontiguousarray(np.concatenate([m.op.decoders.T for m in members]), self.dtype),
            decoded=at(self.decoded),
        )


def group_populations(layout: Layout, members: list[Member]) -> list[Group]:
    return [Segments(layout, similar) for similar in alike(members)]


class CudaProgram(Program):
    kernels = Kernels(True, group_populations, add_sums, add_windowed, add_deliver)

    def machine(self, threads: int) -> CudaMachine:
        return CudaMachine(self)
