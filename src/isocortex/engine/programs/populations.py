"""Sort populations into groups that one kernel can step together."""

import abc
from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from isocortex.engine.kernels.neurons import MODELS, SHORT_STEP
from isocortex.engine.passes.fuse import Population
from isocortex.engine.passes.linear import ONE, LinearSystem
from isocortex.engine.programs.layout import WORD_BYTES, Layout, Place

MOST_SHARED_SOURCES = 8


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


def alike(members: list[Member]) -> list[list[Member]]:
    """Sets of one level, model and shape."""
    sets: defaultdict[tuple, list[Member]] = defaultdict(list)
    for member in members:
        op = member.op
        shape = *member.encoders.shape, len(op.decoders)
        shown = member.currents is not None, op.shows_output, op.shows_state
        sets[member.level, op.neurons.model, op.neurons.parameters, shape, shown].append(member)
    return list(sets.values())


class Group(abc.ABC):
    """Populations that are alike. A device's group places their state and decoded values on creation."""

    def __init__(self, layout: Layout, members: list[Member]) -> None:
        self.layout, self.members = layout, members
        first = members[0].op
        self.neurons, self.model = first.neurons, MODELS[first.neurons.model]
        # State that others read must be float64, like every value that is passed on.
        self.dtype = np.dtype(np.float64) if self.model.needs_double or first.shows_state else layout.neuron_dtype
        self.size, self.dimensions = members[0].encoders.shape
        self.decoded_count = len(first.decoders)
        self.decoded_size = first.decoded.size if first.decoded else 0

    @abc.abstractmethod
    def add_tasks(self) -> None: ...

    def _place_state(self, member: Member, offset: int, between_rows: int, between_neurons: int) -> None:
        """The offset is in bytes, and the distances in values."""
        for variable in member.op.neurons.state:
            self.layout.places[variable] = Place(offset, self.dtype, between_neurons * self.dtype.itemsize)
            if member.op.shows_state:
                first = self.layout.system.first[variable]
                self.layout.position[first : first + self.size] = offset // WORD_BYTES + np.arange(self.size)
            offset += between_rows * self.dtype.itemsize

    def _place_decoded(self, positions: np.ndarray) -> None:
        decoded = [member.op.decoded for member in self.members if member.op.decoded]
        self.layout.position[self.layout.system.elements(decoded)] = positions

    def _gather_encoded(self, positions: np.ndarray) -> None:
        encoded = np.concatenate([member.encoded for member in self.members])
        self.layout.gathers[2 * self.members[0].level].append((encoded, positions))

    def _kernel_model(self) -> str:
        if self.neurons.model == "lif" and self.dtype == np.float32:
            dt, tau_rc = self.neurons.parameters[:2]
            voltages = [member.op.neurons.state[0].initial for member in self.members]
            if dt <= SHORT_STEP * tau_rc and np.concatenate([[0], *(v for v in voltages if v is not None)]).max() <= 1:
                return "lif_short_step"
        return self.neurons.model
