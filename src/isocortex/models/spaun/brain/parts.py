"""Populations that hold values, and threshold units that hold facts. Either can be shut off by inhibition."""

from collections.abc import Callable, Iterable
from typing import Any, Self

import nengo
import numpy as np
from nengo.dists import Choice, Exponential, Uniform

# Anything that a connection can start from or end at.
type Signal = Any

# Synaptic time constants in seconds.
USUAL, FAST = 0.005, 0.003
# In radii: enough to silence neurons whose input is twice their range.
INHIBITION = 6.0
RATES, UNIT_RATES = Uniform(100, 200), Uniform(350, 450)
UNIT_NEURONS = 80
# A unit's output reaches a half this far above the input at which its first neuron fires.
UNIT_LAG = 0.1
# Through a faster synapse, a unit's neurons would fall into step, and it would die out between their volleys.
PERSISTENCE, PERSISTENCE_SYNAPSE = 1.3, 0.008


def link(pre: Signal, post: Signal, transform: Any = None, synapse: float | None = None, **options: Any) -> Any:
    return nengo.Connection(pre, post, transform=transform, synapse=synapse, **options)


def total(*terms: tuple[Signal, Any], size: int = 1) -> nengo.Node:
    """Where the weighted signals meet. It has no neurons and takes no time."""
    node = nengo.Node(size_in=size)
    for signal, weights in terms:
        link(signal, node, weights)
    return node


def summed(signal: Signal) -> nengo.Node:
    return total((signal, np.ones((1, signal.size_out))))


def filtered(signal: Signal, synapse: float) -> nengo.Node:
    node = nengo.Node(size_in=signal.size_out)
    link(signal, node, synapse=synapse)
    return node


class Array(nengo.Network):
    """`count` like ensembles side by side, whose input passes one synapse. `options` are those of an ensemble."""

    def __init__(
        self,
        label: str,
        count: int,
        neurons: int,
        radius: float = 1.0,
        *,
        synapse: float | None = USUAL,
        width: int = 1,
        function: Callable | None = None,
        regularisation: float = 0.05,
        **options: Any,
    ) -> None:
        super().__init__(label=label)
        options = {"max_rates": RATES, "n_eval_points": 250 * width**2, **options}
        solver = nengo.solvers.LstsqL2(reg=regularisation)
        with self:
            self.input, self.output = nengo.Node(size_in=count * width), nengo.Node(size_in=count * width)
            self.drive = nengo.Node(size_in=count * width)
            link(self.input, self.drive, synapse=synapse)
            for index in range(count):
                ensemble = nengo.Ensemble(neurons, width, radius, **options)
                # Not a slice with a step, on which Nengo's optimizer fails.
                own = index if width == 1 else list(range(index, count * width, count))
                link(self.drive[own], ensemble)
                link(ensemble, self.output[own], function=function, solver=solver)

    def fed(self, signal: Signal, transform: Any = None) -> Self:
        link(signal, self.input, transform)
        return self

    def silenced_by(self, signal: Signal, ensembles: Iterable[nengo.Ensemble] | None = None) -> Self:
        inhibition = filtered(signal, FAST)
        for ensemble in self.ensembles if ensembles is None else ensembles:
            link(inhibition, ensemble.neurons, np.full((ensemble.n_neurons, 1), -INHIBITION))
        return self

    def open_while(self, *signals: Signal) -> Self:
        """Silent unless one of the signals is on."""
        return self.silenced_by(none_of(f"{self.label} gate", *signals))


def _one(_: np.ndarray) -> float:
    return 1.0


class Units(Array):
    """Each output is 0 while its input is below the threshold, and 1 above it. `gain` sharpens the step."""

    def __init__(self, label: str, count: int, threshold: Any = 0.5, gain: float = 1.0, synapse: float = FAST) -> None:
        super().__init__(
            label,
            count,
            UNIT_NEURONS,
            2 / gain,
            synapse=synapse,
            function=_one,
            regularisation=0.2,
            max_rates=UNIT_RATES,
            encoders=Choice([[1]]),
            intercepts=Exponential(0.08, 0, 0.9),
            eval_points=Uniform(0.05, 1),
        )
        with self:
            link(nengo.Node(np.zeros(count) + UNIT_LAG / gain - threshold), self.drive)

    def competing(self, inhibition: float) -> Self:
        with self:
            link(self.output, self.drive, inhibition * (np.eye(len(self.ensembles)) - 1), FAST)
        return self

    def persistent(self) -> Self:
        """Let units excite themselves, so that they stay on until they are inhibited."""
        with self:
            link(self.output, self.drive, PERSISTENCE, PERSISTENCE_SYNAPSE)
        return self


def unit(label: str, threshold: float, *terms: tuple[Signal, Any], synapse: float = FAST) -> nengo.Node:
    single = Units(label, 1, threshold, synapse=synapse)
    for signal, weight in terms:
        single.fed(signal, weight)
    return single.output


def any_of(label: str, *signals: Signal) -> nengo.Node:
    return unit(label, 0.5, *((signal, 1) for signal in signals))


def all_of(label: str, *signals: Signal, unless: Iterable[Signal] = ()) -> nengo.Node:
    return unit(label, len(signals) - 0.5, *((signal, 1) for signal in signals), *((veto, -1.5) for veto in unless))


def none_of(label: str, *signals: Signal) -> nengo.Node:
    return unit(label, -0.5, *((signal, -1) for signal in signals))


def passed_while(label: str, facts: Signal, gate: Signal) -> nengo.Node:
    """Each of the facts, but only while the gate is on."""
    return Units(label, facts.size_out, 1.5).fed(facts).fed(gate, np.ones((facts.size_out, 1))).output


class Latch(Units):
    """Keeps one of several alternatives, or none, until another is proposed."""

    def __init__(self, label: str, names: Iterable[Any]) -> None:
        self.names = list(names)
        super().__init__(label, len(self.names))
        self.persistent()
        with self:
            self.proposal, self.clear = nengo.Node(size_in=len(self.names)), nengo.Node(size_in=1)
            self.fed(self.proposal, 4 * np.eye(len(self.names)) - 2.5)
            self.fed(self.clear, np.full((len(self.names), 1), -2.5))

    def __getitem__(self, name: Any) -> Signal:
        return self.output[self.names.index(name)]

    def set(self, name: Any) -> Signal:
        return self.proposal[self.names.index(name)]


class Sequence(Units):
    """Phases that follow one another, once `start` is pulsed. Each lasts until its trace ignites the next.

    The last has no duration, and lasts until `stop` is pulsed.
    """

    # A phase lasts about this long, plus this share of its trace's time constant.
    HANDOVER, SHARE = 0.008, 0.55

    def __init__(self, label: str, *seconds: float) -> None:
        super().__init__(label, len(seconds) + 1)
        self.start, self.phases = self.input[0], [self.output[index] for index in range(len(seconds) + 1)]
        with self:
            self.stop = total()
            link(self.stop, self.input[-1], -4)
            self.persistent().fed(self.output, -3.5 * np.eye(len(seconds) + 1, k=1))
            for index, duration in enumerate(seconds):
                link(self.output[index], self.drive[index + 1], synapse=(duration - self.HANDOVER) / self.SHARE)
