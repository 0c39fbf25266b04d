"""Networks of stages that are driven by events, with no time step."""

import copy
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from isocortex.checks import number, whole
from isocortex.engine.convolution import Axis
from isocortex.errors import OptionError, StateError
from isocortex.events.arrays import EVENT, LATEST, Gate, Size, as_events, checked_size
from isocortex.events.graph import Graph
from isocortex.events.kernels.network import COINCIDENCE, DELAY_LINE
from isocortex.events.stages import Coincidences, DelayLine, Link, Neurons, Shape, Stage, Synapses, finite, route

POLARITIES = np.arange(2)


class Network:
    """Add stages to `input`, `record` some, and `run` one array of events after another. Times are microseconds."""

    def __init__(self, size: Size, channels: int = 1) -> None:
        self._changed: set[Stage | Link] = set()
        self.input = Stage((*checked_size(size), channels), self._changed)
        self.stages, self.links, self._recorded = [self.input], list[Link](), list[Stage]()
        self._pools: dict[tuple[Stage, Stage], int] = {}
        self._graph: Graph | None = None
        self._gate, self._is_running, self._is_broken = Gate(self.input.shape[:2], channels), False, False

    def __deepcopy__(self, memo: dict) -> Self:
        """A copy is at rest."""
        other = memo[id(self)] = object.__new__(type(self))
        other.__dict__ = copy.deepcopy({**vars(self), "_graph": None, "_gate": None}, memo)
        other._gate = Gate(self._gate.size, self._gate.channels)
        other.reset()
        return other

    def neurons(
        self,
        shape: Shape,
        threshold: Any = 1.0,
        leak: Any = 0.0,
        refractory: Any = 0,
        signed: bool = True,
        reset: str = "zero",
        floor: float | None = None,
    ) -> Neurons:
        """Maps of (width, height, channels). Signed neurons also emit a negative event at minus the threshold.

        reset: "zero", or "subtract" to keep what exceeds the threshold.
        floor: the lowest state, so that inhibition is not stored without limit.
        """
        stage = Neurons(shape, self._changed, signed, reset)
        stage.threshold, stage.leak, stage.refractory, stage.floor = threshold, leak, refractory, floor
        return self._added(stage)

    def connect(self, source: Stage, target: Neurons, kernel: Any, stride: int = 1, padding: str = "valid") -> Synapses:
        """Each event adds the kernel around its address, or subtracts it if its polarity is 0.

        kernel: (height, width) or (height, width, source channels, target channels).
        """
        kernel, axes = _geometry(self._own(source), kernel, stride, padding)
        shape = axes[0].outputs, axes[1].outputs, kernel.shape[3]
        if not isinstance(self._own(target), Neurons) or target.shape != shape:
            raise OptionError(f"This convolution needs a target of neurons with the shape {shape}.")
        if self._reaches_at_once(target, source):
            raise OptionError("This connection would close a loop with no delay. Connect from a delay line instead.")
        return self._added(Synapses(source, target, kernel, axes))

    def convolve(self, source: Stage, kernel: Any, stride: int = 1, padding: str = "valid", **neurons: Any) -> Neurons:
        """New neurons, connected to the source. Other arguments are those of `neurons`."""
        kernel, (across, down) = _geometry(self._own(source), kernel, stride, padding)
        target = self.neurons((across.outputs, down.outputs, kernel.shape[3]), **neurons)
        self.connect(source, target, kernel, stride, padding)
        return target

    def pool(self, source: Stage, size: int = 2) -> Stage:
        """All events of each square of `size` take one address."""
        (width, height, channels), size = self._own(source).shape, whole("size", size, 1)
        x, y = np.arange(width) // size, np.arange(height) // size
        target = self._added(Stage((x[-1] + 1, y[-1] + 1, channels), self._changed))
        self._added(route(source, target, x, y, POLARITIES, np.arange(channels)[:, None]))
        self._pools[source, target] = size
        return target

    def crop(self, source: Stage, left: int, top: int, width: int, height: int) -> Stage:
        """A window, which may overhang the source."""
        x, y = (
            np.arange(side) - whole("A corner", at, -(2**15))
            for side, at in zip(self._own(source).shape, (left, top), strict=False)
        )
        target = self._added(Stage((width, height, source.shape[2]), self._changed))
        x[x >= width], y[y >= height] = -1, -1
        self._added(route(source, target, x, y, POLARITIES, np.arange(source.shape[2])[:, None]))
        return target

    def select(self, source: Stage, channel: int) -> Stage:
        """One channel."""
        channels = self._own(source).shape[2]
        is_chosen = np.arange(channels)[:, None] == whole("channel", channel, 0, channels - 1)
        return self._relabelled([source], POLARITIES, [np.where(is_chosen, 0, -1)], 1)

    def rectify(self, source: Stage, split: bool = False) -> Stage:
        """All events become positive. With `split`, channel c becomes 2c for OFF events and 2c + 1 for ON."""
        channels = np.arange(self._own(source).shape[2])[:, None]
        return self._relabelled([source], 1, [2 * channels + POLARITIES if split else channels], len(channels) << split)

    def stack(self, sources: Sequence[Stage]) -> Stage:
        """The channels of several stages, one after another."""
        if len({self._own(source).shape[:2] for source in sources}) != 1:
            raise OptionError("Stacked stages must have the same width and height.")
        ends = np.cumsum([0, *(source.shape[2] for source in sources)])
        channels = [np.arange(ends[at], ends[at + 1])[:, None] for at in range(len(sources))]
        return self._relabelled(sources, POLARITIES, channels, ends[-1])

    def delay(self, source: Stage, delay: int) -> DelayLine:
        """It holds any number of events."""
        line = DelayLine(self._own(source).shape, self._changed)
        line.delay = delay
        self._added(Link(DELAY_LINE, source, self._added(line)))
        return line

    def coincide(self, first: Stage, second: Stage, window: int, refractory: int = 0) -> Coincidences:
        """An event passes if the other source emitted the same address and polarity at most `window` before."""
        if self._own(first).shape != self._own(second).shape:
            raise OptionError(f"Coincidences need sources of one shape, not {first.shape} and {second.shape}.")
        stage = Coincidences(first.shape, self._changed)
        stage.window, stage.refractory = window, refractory
        self._added(stage)
        for side, source in enumerate((first, second)):
            self._added(Link(COINCIDENCE, source, stage, side=side))
        return stage

    def inhibit(
        self, stage: Neurons, strength: float, radius: int = 1, across: bool = False, delay: int = 1
    ) -> Synapses:
        """Lateral inhibition of the neighbours in a neuron's own map, or with `across` in all maps.

        The result's `gain` is the strength.
        """
        channels, radius = self._own(stage).shape[2], whole("radius", radius, 0, max(stage.shape[:2]))
        kernel = np.zeros((2 * radius + 1, 2 * radius + 1, channels, channels)) - (1 if across else np.eye(channels))
        np.fill_diagonal(kernel[radius, radius], 0)
        strength = number("strength", strength, 0)
        synapses = self.connect(self.delay(stage, delay), stage, kernel, padding="same")
        synapses.gain = strength
        return synapses

    def feed_back(self, upper: Neurons, lower: Neurons, gain: float, delay: int = 1) -> Synapses:
        """Top-down feedback through the present kernel from `lower` to `upper`, and any pooling between."""
        for forward in self.links:
            if (
                isinstance(forward, Synapses)
                and forward.target is upper
                and (size := self._pooling(lower, forward.source))
            ):
                kernel = forward.kernel.repeat(size, axis=0).repeat(size, axis=1)
                axes = [
                    Axis(side, axis.outputs, axis.kernel * size, axis.stride * size, axis.padding * size)
                    for side, axis in zip(lower.shape, forward.axes, strict=False)
                ]
                gain = number("gain", gain)
                synapses = self._added(Synapses(self.delay(upper, delay), lower, kernel, axes, backward=True))
                synapses.gain = gain
                return synapses
        raise OptionError("Feedback needs neurons that are connected upwards, directly or through one pooling.")

    def record(self, *stages: Stage) -> None:
        """`run` gives the events of these stages."""
        self._unbuild()
        self._recorded += [stage for stage in dict.fromkeys(map(self._own, stages)) if stage not in self._recorded]

    def run(self, events: Any, until: int | None = None) -> dict[Stage, np.ndarray]:
        """The recorded events up to the time of the last input, or up to `until`. Later ones wait for the next call."""
        if self._is_broken:
            raise StateError("The last run was interrupted. Call reset.")
        if not self._recorded:
            raise OptionError("Nothing is recorded. Call record first.")
        graph, events = self._built(), as_events(events)
        if until is not None:
            whole("until", until, int(events["t"][-1]) if len(events) else self._gate.time, LATEST)
        events = self._gate.admit(events)
        self._gate.time = max(self._gate.time, until or 0)
        self._is_running = self._is_broken = True
        found, self._is_broken = graph.run([events], self._gate.time), False
        return {stage: parts[0] for stage, parts in found.items()}

    def run_each(self, recordings: Sequence[Any]) -> dict[Stage, list[np.ndarray]]:
        """Run each array of events from rest, in one call of the kernel, and end at rest."""
        if self.has_delays:
            raise OptionError("run_each needs a network with no delay line.")
        parts, gate = [], copy.copy(self._gate)
        for events in recordings:
            gate.count = gate.time = 0
            parts.append(gate.admit(events))
        self.reset()
        try:
            return self._built().run(parts, 0) if parts else {stage: [] for stage in self._recorded}
        finally:
            self.reset()

    def finish(self) -> dict[Stage, np.ndarray]:
        """Go on with no input for as long as all delay lines take together."""
        delays = sum(stage.delay for stage in self.stages if isinstance(stage, DelayLine))
        return self.run(np.empty(0, EVENT), self._gate.time + delays)

    def reset(self) -> None:
        """Forget all events, and start again from time zero."""
        self._gate.count = self._gate.time = 0
        self._is_running = self._is_broken = False
        if self._graph:
            self._graph.reset()

    @property
    def time(self) -> int:
        """How far the network has run."""
        return self._gate.time

    @property
    def has_delays(self) -> bool:
        return any(isinstance(stage, DelayLine) for stage in self.stages)

    def emitted(self, stage: Stage) -> int:
        """How many events a stage has emitted since the last reset, recorded or not."""
        return self._built().emitted(self._own(stage))

    def _built(self) -> Graph:
        if self._graph is None:
            self._graph = Graph(self.stages, self.links, self._recorded)
        else:
            for part in self._changed & {*self.stages, *self.links} if self._changed else ():
                self._graph.update(part)
        self._changed.clear()
        return self._graph

    def _unbuild(self) -> None:
        if self._is_running:
            raise StateError("A network that has run cannot be extended. Call reset first.")
        self._graph = None

    def _added[Part: Stage | Link](self, part: Part) -> Part:
        self._unbuild()
        parts: list = self.stages if isinstance(part, Stage) else self.links
        parts.append(part)
        return part

    def _own(self, stage: Stage) -> Stage:
        if not isinstance(stage, Stage) or stage not in self.stages:
            raise OptionError(f"{stage!r} is not a stage of this network.")
        return stage

    def _relabelled(self, sources: Sequence[Stage], p: Any, channels: list[np.ndarray], count: int) -> Stage:
        width, height, _ = sources[0].shape
        target = self._added(Stage((width, height, count), self._changed))
        for source, c in zip(sources, channels, strict=True):
            self._added(route(source, target, np.arange(width), np.arange(height), p, c))
        return target

    def _pooling(self, lower: Stage, stage: Stage) -> int:
        """The size of the pooling that makes `stage` of `lower`, 1 if they are the same, or else 0."""
        if not isinstance(lower, Neurons):
            return 0
        return 1 if stage is lower else self._pools.get((lower, stage), 0)

    def _reaches_at_once(self, start: Stage, end: Stage) -> bool:
        reached = {start}
        while (
            more := {link.target for link in self.links if link.source in reached and link.kind != DELAY_LINE} - reached
        ):
            reached |= more
        return end in reached


def _geometry(source: Stage, kernel: Any, stride: int, padding: str) -> tuple[np.ndarray, list[Axis]]:
    kernel, stride = finite("A kernel", kernel), whole("stride", stride, 1)
    kernel = kernel[..., None, None] if kernel.ndim == 2 else kernel
    if kernel.ndim != 4 or kernel.shape[2] != source.shape[2]:
        raise OptionError(f"The kernel must be (height, width, {source.shape[2]}, maps), not {kernel.shape}.")
    if padding not in ("valid", "same"):
        raise OptionError(f"padding must be 'valid' or 'same', not {padding!r}.")
    axes = [
        Axis.padded(side, taps, stride, padding) for side, taps in zip(source.shape, kernel.shape[1::-1], strict=False)
    ]
    if min(axis.outputs for axis in axes) < 1:
        raise OptionError(f"A kernel of {kernel.shape[1]} x {kernel.shape[0]} does not fit in {source.shape[:2]}.")
    return kernel, axes
